use std::path::Path;

use rowmark_table::{Attempt, ErrorKind, LocalStorage, Storage, local_path};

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

#[tokio::test(flavor = "multi_thread")]
async fn of_many_that_publish_one_file_exactly_one_wins() {
    let folder = tempfile::tempdir().unwrap();
    let log = format!("{}/log", folder.path().display());
    let location = format!("{log}/entry");
    let racers = (0..16).map(|racer| LocalStorage.publish(&location, racer.to_string().into()));
    let attempts = futures::future::try_join_all(racers).await.unwrap();

    let winner = attempts.iter().position(|it| matches!(it, Attempt::Committed)).unwrap();
    assert_eq!(attempts.iter().filter(|it| matches!(it, Attempt::Lost)).count(), 15);
    assert_eq!(LocalStorage.read(&location).await.unwrap(), winner.to_string());
    assert_eq!(LocalStorage.list(&log).await.unwrap(), [location], "no draft is left behind");
}

#[tokio::test]
async fn publishing_below_a_file_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let file = format!("{}/file", folder.path().display());
    LocalStorage.write(&file, "".into()).await.unwrap();
    assert!(LocalStorage.publish(&format!("{file}/entry"), "".into()).await.is_err());
}

#[tokio::test]
async fn a_listing_starts_at_a_name_and_stays_in_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().display().to_string();
    for name in ["c", "a", "b", "d/inner"] {
        LocalStorage.write(&format!("{folder}/{name}"), "old".into()).await.unwrap();
    }
    LocalStorage.replace(&format!("{folder}/c"), "longer".into()).await.unwrap();

    let listed = LocalStorage.list_from(&folder, "b").await.unwrap();
    let sizes: Vec<_> = listed.iter().map(|file| (file.name.as_str(), file.size)).collect();
    assert_eq!(sizes, [("b", 3), ("c", 6)]);
    assert_eq!(LocalStorage.list_from(&format!("{folder}/none"), "").await.unwrap(), []);
}
