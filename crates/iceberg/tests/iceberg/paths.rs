//! Tables that are opened by their path.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rowmark_iceberg::{PathOptions, open_path};
use rowmark_table::*;
use serde_json::json;

use crate::support::*;

async fn open(path: &Path, allow_moved_paths: bool) -> Result<Arc<dyn Snapshot>> {
    let (options, env) = (PathOptions { allow_moved_paths }, Environment::system());
    open_path(path.to_str().unwrap(), options, &env).await?.snapshot(&AsOf::Head).await
}

async fn files_at(path: &Path, allow_moved_paths: bool) -> Result<Vec<LiveFile>> {
    Ok(open(path, allow_moved_paths).await?.plan(&Filter::True).await?.files)
}

/// A table with the files `a` and then `b`, and its three metadata files.
async fn two_commits() -> (Lake, Vec<std::path::PathBuf>) {
    let lake = Lake::new(2).await;
    lake.append("a", 0..8, &[]).await;
    lake.append("b", 0..8, &[]).await;
    let versions = lake.store.requests.lock().unwrap().iter().map(|it| on_disk(it)).collect();
    (lake, versions)
}

#[tokio::test]
async fn a_folder_is_its_newest_metadata_file_and_a_file_is_itself() {
    let (lake, versions) = two_commits().await;
    let folder = on_disk(&lake.location());
    assert_eq!(names(&files_at(&folder.join("metadata/.."), false).await.unwrap()), ["a", "b"]);
    assert_eq!(names(&files_at(&versions[1], false).await.unwrap()), ["a"]);
    assert_fails(open(lake.folder.path(), false).await, ErrorKind::NotFound, "no Iceberg table");

    let head = open(&folder, false).await.unwrap();
    assert_fails(head.write_rules(), ErrorKind::Unsupported, "read-only");
    assert_fails(
        head.alter(&[drop_column("id")], NameCase::Ignore),
        ErrorKind::Unsupported,
        "read-only",
    );
    let change = Arc::new(Change::default());
    assert_fails(head.begin(change, lake.env.storage.clone()), ErrorKind::Unsupported, "read-only");
}

#[tokio::test]
async fn a_version_hint_decides_unless_it_lags_behind() {
    let (lake, versions) = two_commits().await;
    let folder = on_disk(&lake.location());
    let hinted = async |hint: &str| {
        fs::write(folder.join("metadata/version-hint.text"), hint).unwrap();
        files_at(&folder, false).await.map(|files| files.len())
    };
    let stem =
        versions[1].file_name().unwrap().to_str().unwrap().trim_end_matches(".metadata.json");
    assert_eq!(hinted(stem).await.unwrap(), 1);
    for (from, to) in versions.iter().zip([9, 10, 12]) {
        fs::rename(from, folder.join(format!("metadata/v{to}.metadata.json"))).unwrap();
    }
    assert_eq!(hinted("9\n").await.unwrap(), 1);
    assert_eq!(hinted("12").await.unwrap(), 2);
    assert_fails(hinted("11").await, ErrorKind::Corrupt, "version-hint.text");
}

#[tokio::test]
async fn a_folder_with_two_possible_heads_is_refused() {
    let (lake, versions) = two_commits().await;
    let folder = on_disk(&lake.location());
    for name in ["00002-rival.metadata.json", "rival.metadata.json"] {
        let rival = folder.join("metadata").join(name);
        fs::copy(&versions[1], &rival).unwrap();
        assert_fails(open(&folder, false).await, ErrorKind::InvalidInput, name);
        fs::remove_file(rival).unwrap();
    }
    *lake.store.pointer.lock().unwrap() = None;
    lake.create(definition(2)).await.unwrap();
    assert_fails(open(&folder, false).await, ErrorKind::InvalidInput, "different tables");
}

#[tokio::test]
async fn a_moved_table_is_read_from_its_new_folder_only_when_that_is_allowed() {
    let lake = Lake::new(2).await;
    lake.append("f", 0..8, &[]).await;
    lake.mark("f", &[3]).await;
    let moved = lake.folder.path().join("new home %20");
    fs::rename(on_disk(&lake.location()), &moved).unwrap();
    assert_fails(files_at(&moved, false).await, ErrorKind::NotFound, "allow_moved_paths");

    let live = files_at(&moved, true).await.unwrap().remove(0);
    assert_eq!(on_disk(&live.file.path), moved.join("data/f.parquet"));
    assert!(
        matches!(&live.deletes[0], Delete::Positions { target, .. } if *target == lake.path("f"))
    );
    assert_eq!(lake.dead_rows(&live), [3].into_iter().collect());
}

#[tokio::test]
async fn every_recorded_path_is_mapped_under_the_folder_or_refused() {
    let cases = [
        ("s3a://bucket/db/t/part=1/f.parquet", Some("part=1/f.parquet")),
        ("/db/t/data/f.parquet", Some("data/f.parquet")),
        ("hdfs://host:1/earlier/data/t/data/f.parquet", Some("data/f.parquet")),
        ("s3://bucket/db/t2/f.parquet", None),
        ("s3://bucket/db/t/../f.parquet", None),
    ];
    for (recorded, expected) in cases {
        let lake = Lake::new(2).await;
        lake.commit_foreign(0, vec![lake.entry(0, "f", json!({ "file_path": recorded }))]);
        lake.edit_metadata(|metadata| metadata["location"] = "s3://bucket/db/t/".into());
        let files = files_at(&on_disk(&lake.metadata_location()), true).await;
        match expected {
            Some(rest) => {
                assert_eq!(files.unwrap()[0].file.path, format!("{}/{rest}", lake.location()))
            }
            None => assert_fails(files, ErrorKind::NotFound, recorded),
        }
    }
}

#[test]
fn locations_are_absolute_raw_and_compared_by_their_parts() {
    assert_eq!(absolute_location("file:/no/./a b%/c/../d/").unwrap(), "file:///no/a b%/d");
    let here = std::env::current_dir().unwrap();
    assert_eq!(absolute_location("w").unwrap(), format!("file://{}/w", here.display()));
    assert!(lies_within("file:/w//t/data/f", "file:///w/t/") && lies_within("/w/t", "file:///w/t"));
    for (location, folder) in
        [("/w/t2/f", "/w/t"), ("/w/t/../u/f", "/w/t"), ("s3://w/t/f", "/w/t"), ("f", "")]
    {
        assert!(!lies_within(location, folder), "{location}");
    }
}
