//! The records behind the metadata tables, of tables that other writers left.

use rowmark_table::*;
use serde_json::json;

use crate::support::*;

const EVERYTHING: FileSelection =
    FileSelection { span: SnapshotSpan::This, data: true, deletes: true, dated: true };

#[tokio::test]
async fn files_that_cannot_be_read_are_still_listed() {
    let lake = Lake::new(2).await;
    lake.commit_foreign(0, vec![lake.entry(0, "rows", json!({ "file_format": "orc" }))]);
    let head = lake.head().await;
    let [record] = head.file_records(EVERYTHING).await.unwrap().try_into().unwrap();
    assert_eq!((record.format.as_str(), record.file.row_count), ("ORC", 10));
    assert_eq!(record.read_refusal.unwrap().kind(), ErrorKind::Unsupported);

    let [manifest] = head.manifest_records(SnapshotSpan::This).await.unwrap().try_into().unwrap();
    assert_eq!((manifest.length, manifest.file_counts), (5000, None));
}

#[tokio::test]
async fn an_expired_snapshot_is_no_ancestor_and_dates_no_file() {
    let lake = Lake::new(2).await;
    lake.append("old", 0..4, &[]).await;
    lake.append("new", 4..8, &[]).await;
    lake.forget_history();

    let head = lake.head().await;
    let history = head.chronicle().await.unwrap().history;
    assert_eq!(Vec::from_iter(history.iter().map(|it| it.is_current_ancestor)), [false, true]);
    let records = head.file_records(EVERYTHING).await.unwrap();
    let dates = records.iter().map(|it| (name_of(&it.file.path), it.snapshot_time_ms));
    assert_eq!(Vec::from_iter(dates), [("new", Some(history[1].time_ms)), ("old", None)]);
}

#[tokio::test]
async fn the_main_branch_is_listed_even_if_the_metadata_has_no_references() {
    let lake = Lake::new(1).await;
    assert!(lake.head().await.chronicle().await.unwrap().references.is_empty());
    lake.append("rows", 0..4, &[]).await;
    lake.edit_metadata(|metadata| metadata["refs"] = json!({}));

    let head = lake.head().await;
    let [(name, main)] = head.chronicle().await.unwrap().references.try_into().unwrap();
    assert_eq!((name.as_str(), main.version), ("main", head.info().version));
}
