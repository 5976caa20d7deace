//! What the history and the details of a table say.

use std::collections::BTreeMap;
use std::time::Duration;

use rowmark_table::*;
use serde_json::{Value as Json, json};

use crate::support::*;

async fn newest(lake: &Lake) -> CommitRecord {
    let mut history = lake.cold().head().await.history(Some(1)).await.unwrap();
    assert_eq!(history.len(), 1);
    history.remove(0)
}

fn spelt(pairs: &Option<BTreeMap<String, String>>) -> String {
    let pairs = pairs.iter().flatten().map(|(name, value)| format!("{name}={value}"));
    pairs.collect::<Vec<_>>().join(" ")
}

/// The record of a snapshot that has this summary.
async fn told_by(summary: Json) -> CommitRecord {
    let lake = Lake::new(2).await;
    lake.append("f", 0..8, &[]).await;
    lake.edit_metadata(|metadata| metadata["snapshots"][0]["summary"] = summary);
    newest(&lake).await
}

#[tokio::test]
async fn our_commits_report_the_metrics_of_their_change() {
    // No two numbers are alike, and most are not what the files imply.
    let rows = RowCounts { inserted: 11, updated: 13, deleted: 17 };
    let work = Work {
        copied: 19,
        source_rows: 23,
        updated_unmatched: 5,
        deleted_unmatched: 7,
        planning: Duration::from_micros(29_700),
        scanning: Duration::from_micros(31_700),
        rewriting: Duration::from_micros(37_700),
    };
    for version in [2, 3] {
        for (operation, name, mode) in [
            (Operation::Define, "CREATE OR REPLACE TABLE AS SELECT", ""),
            (Operation::Insert, "WRITE", "mode=Append"),
            (Operation::Overwrite, "WRITE", "mode=Overwrite"),
            (Operation::Delete, "DELETE", ""),
            (Operation::Update, "UPDATE", ""),
            (Operation::Merge, "MERGE", ""),
        ] {
            let lake = Lake::new(version).await;
            for name in ["a", "b", "c"] {
                lake.append(name, 0..8, &[]).await;
            }
            lake.change(Edit::default().mark("a", &[0]).mark("b", &[0])).await.unwrap();
            let edit = Edit::default().add(lake.file("d", 0..3, &[]).await);
            let edit = edit.remove("a").mark("b", &[1]).mark("c", &[1]);
            let change = lake.change(edit.counted(operation, rows, work)).await.unwrap().change;

            let record = newest(&lake).await;
            let expected = change.metrics().into_iter();
            let expected = expected.map(|(name, it)| (name.to_owned(), it.to_string())).collect();
            assert_eq!(record.metrics, Some(expected));
            assert_eq!(
                (record.operation.unwrap(), spelt(&record.parameters)),
                (name.into(), mode.into())
            );
            assert_eq!(record.engine.as_deref(), Some(ENGINE));
            let snapshot = lake.snapshot();
            assert_eq!(
                (&snapshot["snapshot-id"], &snapshot["timestamp-ms"]),
                (&json!(record.version), &json!(record.time_ms))
            );
        }
    }
}

#[tokio::test]
async fn a_summary_gains_only_what_its_counters_do_not_imply() {
    let lake = Lake::new(3).await;
    let ours = || {
        let summary = lake.snapshot()["summary"].as_object().unwrap().clone();
        Json::Object(summary.into_iter().filter(|(key, _)| key.starts_with("rowmark.")).collect())
    };
    let insert = Edit::default().add(lake.file("f", 0..8, &[]).await);
    let rows = RowCounts { inserted: 8, ..RowCounts::default() };
    lake.change(insert.counted(Operation::Insert, rows, Work::default())).await.unwrap();
    assert_eq!(ours(), json!({}));

    let update = Edit::default().add(lake.file("g", 0..2, &[]).await).mark("f", &[0, 1]);
    let rows = RowCounts { updated: 2, ..RowCounts::default() };
    let work = Work { scanning: Duration::from_millis(4), ..Work::default() };
    lake.change(update.counted(Operation::Update, rows, work)).await.unwrap();
    assert_eq!(
        ours(),
        json!({ "rowmark.statement": "update", "rowmark.metrics": "bytes=200,ms=4,scan-ms=4" })
    );
}

#[tokio::test]
async fn a_stored_summary_keeps_its_meaning() {
    let record = told_by(json!({
        "operation": "overwrite", "added-data-files": "1", "deleted-data-files": "2",
        "added-records": "30", "deleted-records": "40", "added-delete-files": "3",
        "removed-delete-files": "4", "added-position-deletes": "9", "removed-position-deletes": "5",
        "added-files-size": "700", "removed-files-size": "800",
        "rowmark.statement": "merge",
        "rowmark.metrics": "bytes=600,source=50,copied=10,inserted=6,unmatched-deleted=1,ms=8,later=1",
    }));
    assert_eq!(
        spelt(&record.await.metrics).replace("numTarget", ""),
        "executionTimeMs=8 materializeSourceTimeMs=0 numOutputRows=30 numSourceRows=50 \
         BytesAdded=600 BytesRemoved=800 ChangeFilesAdded=0 DeletionVectorsAdded=3 \
         DeletionVectorsRemoved=4 DeletionVectorsUpdated=4 FilesAdded=1 FilesRemoved=2 \
         RowsCopied=10 RowsDeleted=20 RowsInserted=6 RowsMatchedDeleted=19 RowsMatchedUpdated=14 \
         RowsNotMatchedBySourceDeleted=1 RowsNotMatchedBySourceUpdated=0 RowsUpdated=14 \
         rewriteTimeMs=0 scanTimeMs=0"
    );
}

#[tokio::test]
async fn of_other_commits_nothing_is_guessed() {
    let marks = |total: &str| {
        json!({ "operation": "delete", "added-delete-files": "1", "added-dvs": "1",
                "added-position-deletes": "3", "added-files-size": "46", "total-delete-files": total })
    };
    for (summary, operation, details) in [
        (
            json!({ "operation": "append", "added-data-files": "2", "added-records": "9" }),
            Some("WRITE"),
            "mode=Append|numFiles=2 numOutputRows=9",
        ),
        (marks("1"), Some("DELETE"), "|numDeletedRows=3 numDeletionVectorsAdded=1"),
        (marks("2"), Some("DELETE"), "|numDeletionVectorsAdded=1"),
        (
            json!({ "operation": "overwrite", "deleted-data-files": "1", "removed-files-size": "7" }),
            Some("WRITE"),
            "|numRemovedBytes=7 numRemovedFiles=1",
        ),
        (
            json!({ "operation": "overwrite", "spark.merge-into.num-target-rows-updated": "4" }),
            Some("MERGE"),
            "|numTargetRowsUpdated=4",
        ),
        (json!({ "operation": "replace", "added-data-files": "-1" }), Some("OPTIMIZE"), "|"),
        (
            json!({ "operation": "delete", "rowmark.statement": "merge", "rowmark.metrics": "ms" }),
            Some("DELETE"),
            "|",
        ),
        (json!({ "operation": "shuffle", "added-data-files": "1" }), None, "|"),
        (json!(null), None, "|"),
    ] {
        let record = told_by(summary).await;
        let found = format!("{}|{}", spelt(&record.parameters), spelt(&record.metrics));
        assert_eq!((record.operation.as_deref(), found.as_str()), (operation, details));
        assert_eq!((record.engine, record.isolation_level), (None, None));
    }
}

#[tokio::test]
async fn the_history_is_the_log_or_else_the_line_of_ancestors() {
    let lake = Lake::new(2).await;
    let versions = async |at| {
        let history = lake.at(at).await.unwrap().history(None).await.unwrap();
        history.into_iter().map(|record| record.version).collect::<Vec<_>>()
    };
    assert!(versions(AsOf::Head).await.is_empty());
    let mut ids = Vec::new();
    for name in ["a", "b", "c"] {
        lake.append(name, 0..8, &[]).await;
        ids.insert(0, lake.info().await.version.unwrap());
    }
    assert_eq!(versions(AsOf::Version(ids[1])).await, ids[1..]);
    lake.forget_history();
    assert_eq!(versions(AsOf::Head).await, ids);
    lake.edit_metadata(|metadata| metadata["snapshot-log"] = json!(null));
    assert_eq!(versions(AsOf::Head).await, ids[..1]);
}

#[tokio::test]
async fn the_details_count_live_data_files() {
    let lake = Lake::new(3).await;
    let created_ms = lake.metadata()["last-updated-ms"].as_i64();
    assert_eq!(lake.head().await.details().await.unwrap().created_ms, created_ms);
    for (name, rows) in [("a", 2), ("b", 3), ("c", 5)] {
        lake.append(name, 0..rows, &[]).await;
    }
    lake.change(Edit::default().remove("a").mark("b", &[0])).await.unwrap();
    let metadata = lake.metadata();
    let expected = Details {
        id: metadata["table-uuid"].as_str().map(Into::into),
        created_ms,
        modified_ms: metadata["last-updated-ms"].as_i64(),
        files: 2,
        bytes: 800,
        reader_version: 3,
        writer_version: 3,
        features: Vec::new(),
    };
    assert_eq!(lake.cold().head().await.details().await.unwrap(), expected);
    lake.set("write.metadata.previous-versions-max", "1").await.unwrap();
    assert_eq!(lake.head().await.details().await.unwrap().created_ms, None);
}
