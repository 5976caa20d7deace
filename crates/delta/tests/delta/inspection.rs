//! The records behind the metadata tables.

use crate::foreign::*;
use crate::support::*;

const EVERYTHING: FileSelection =
    FileSelection { span: SnapshotSpan::This, data: true, deletes: true, dated: true };

#[tokio::test]
async fn a_file_is_dated_by_its_own_commit_and_never_by_a_checkpoint() {
    let lake = Lake::with(&[VECTORS, ("delta.checkpointInterval", "4")]).await;
    lake.insert("a", 0).await;
    lake.insert("b", 10).await;
    lake.insert("c", 20).await;
    lake.delete(&[21]).await;
    assert!(lake.log_path(&checkpoint_name(4)).exists());
    lake.delete_commits(0..=1);

    let head = lake.other().head().await;
    let records = head.file_records(EVERYTHING).await.unwrap();
    let dates: Vec<_> = records.iter().map(|it| (it.content as i32, it.snapshot_id)).collect();
    assert_eq!(dates, [(0, None), (0, Some(2)), (0, Some(4)), (1, Some(4))]);

    let snapshots = head.chronicle().await.unwrap().snapshots;
    assert_eq!(Vec::from_iter(snapshots.iter().map(|it| it.id)), [2, 3, 4]);
    assert_eq!(records[1].snapshot_time_ms, Some(snapshots[0].time_ms));
}

#[tokio::test]
async fn an_inline_vector_is_a_delete_file_without_a_path() {
    let lake = Lake::foreign(&[marked(add("inline"), &[3, 9]), add("plain")]);
    let records = lake.head().await.file_records(FileSelection { data: false, ..EVERYTHING }).await;
    let [vector] = records.unwrap().try_into().unwrap();
    assert_eq!((vector.path, vector.file.row_count), (None, 2));
    assert_eq!(vector.referenced_data_file, Some(format!("{}/inline", lake.root)));
    assert_eq!(vector.vector, Some(Delete::Inline(RowSet::from_iter([3, 9]).into())));
}
