use std::path::Path;

use rowmark_table::{ErrorKind, LocalStorage, Storage, local_path};

#[test]
fn every_spelling_of_a_local_path_is_the_same_and_none_is_decoded() {
    for location in
        ["/a b/x%20y", "file:/a b/x%20y", "file:///a b/x%20y", "file://localhost/a b/x%20y"]
    {
        assert_eq!(local_path(location).unwrap(), Path::new("/a b/x%20y"));
    }
    assert_eq!(local_path("s3://bucket/key").unwrap_err().kind(), ErrorKind::Unsupported);
}

#[tokio::test]
async fn a_file_is_never_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let location = format!("{}/new/folder/file", folder.path().display());
    LocalStorage.write(&location, "first".into()).await.unwrap();

    assert!(LocalStorage.write(&location, "second".into()).await.is_err());
    assert!(LocalStorage.create(&location).await.is_err());
    assert_eq!(LocalStorage.read(&location).await.unwrap(), "first");
}

#[tokio::test]
async fn a_range_past_the_end_says_that_the_file_is_truncated() {
    let folder = tempfile::tempdir().unwrap();
    let location = format!("{}/file", folder.path().display());
    LocalStorage.write(&location, "0123456789".into()).await.unwrap();

    assert_eq!(LocalStorage.read_ranges(&location, &[1..3, 8..10]).await.unwrap(), ["12", "89"]);
    let error = LocalStorage.read_ranges(&location, &[0..1, 8..u64::MAX]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt);
    assert!(error.message().starts_with(&format!("{location} is corrupt: it is truncated")));
}
