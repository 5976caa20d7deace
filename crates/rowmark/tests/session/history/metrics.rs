//! What `DESCRIBE HISTORY` and `DESCRIBE DETAIL` tell.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::configuration::Configuration;
use crate::warehouse::{Connection, Warehouse};

on_every_configuration!(
    the_history_lists_each_commit_newest_first,
    a_delete_and_an_update_count_their_rows_files_and_vectors,
    a_merge_counts_the_rows_of_each_kind_of_clause,
    the_detail_describes_the_present_state,
);
on_both_formats!(the_history_keeps_no_value_of_a_statement);

async fn columns(db: &Connection, sql: &str) -> String {
    db.run(sql).await.schema().fields().iter().map(|field| field.name()).join(" ")
}

fn assert_has(metrics: &BTreeMap<String, u64>, expected: &[(&str, u64)], sql: &str) {
    for (name, value) in expected {
        assert_eq!(metrics.get(*name), Some(value), "{name} of {sql}: {metrics:?}");
    }
}

async fn data_bytes(db: &Connection) -> u64 {
    let files = db.rows("SELECT DISTINCT _file FROM t").await;
    files
        .iter()
        .map(|file| rowmark_table::local_path(file).unwrap().metadata().unwrap().len())
        .sum()
}

async fn the_history_lists_each_commit_newest_first(on: Configuration) {
    let (_warehouse, db) = Warehouse::with_accounts(on).await;
    for sql in [
        "INSERT INTO t VALUES (20, 'd', 0), (21, 'd', 0)",
        "DELETE FROM t WHERE id = 1",
        "UPDATE t SET balance = 0 WHERE id = 2",
        // Its new column and its rows are one commit.
        "MERGE WITH SCHEMA EVOLUTION INTO t USING (SELECT 30 AS id, 'x' AS note) s ON t.id = s.id
         WHEN NOT MATCHED THEN INSERT *",
    ] {
        db.run(sql).await;
    }
    assert_eq!(
        columns(&db, "DESCRIBE HISTORY t").await,
        "version timestamp userId userName operation operationParameters job notebook clusterId \
         readVersion isolationLevel isBlindAppend operationMetrics userMetadata engineInfo"
    );

    let history = db.records("DESCRIBE HISTORY t").await;
    assert_eq!(history.len(), 5, "{history:?}");
    let expected = [("MERGE", "14"), ("UPDATE", "13"), ("DELETE", "13"), ("WRITE", "14")];
    for ((commit, before), (operation, rows)) in history.iter().tuple_windows().zip(expected) {
        assert_eq!(commit["operation"], operation);
        assert!(commit["timestamp"] > before["timestamp"], "{commit:?} after {before:?}");
        // Iceberg records neither.
        if on.is_delta() {
            assert_eq!(commit["readVersion"], before["version"], "{commit:?}");
            assert_eq!(commit["isBlindAppend"], (operation == "WRITE").to_string(), "{commit:?}");
        }
        assert!(commit["engineInfo"].starts_with("rowmark/"), "{commit:?}");
        let count = format!("SELECT count(*) FROM t VERSION AS OF {}", commit["version"]);
        assert_eq!(db.rows(&count).await, [rows], "{commit:?}");
    }
    assert_eq!(db.records("DESCRIBE HISTORY t LIMIT 2").await, history[..2]);
}

async fn a_delete_and_an_update_count_their_rows_files_and_vectors(on: Configuration) {
    const NAMES: [&str; 6] = [
        "numCopiedRows",
        "numAddedFiles",
        "numRemovedFiles",
        "numDeletionVectorsAdded",
        "numDeletionVectorsRemoved",
        "numDeletionVectorsUpdated",
    ];
    let (_warehouse, db) = Warehouse::with_accounts(on).await;
    let (deleted, updated) = ("numDeletedRows", "numUpdatedRows");
    for (sql, rows, copying, marking) in [
        ("DELETE FROM t WHERE id IN (1, 5)", (deleted, 2), [6, 2, 2, 0, 0, 0], [0, 0, 0, 2, 0, 0]),
        // A vector that is replaced also counts as added and as removed.
        ("DELETE FROM t WHERE id IN (2, 9)", (deleted, 2), [5, 2, 2, 0, 0, 0], [0, 0, 0, 2, 1, 1]),
        ("UPDATE t SET id = 7 WHERE id = 6", (updated, 1), [2, 1, 1, 0, 0, 0], [0, 1, 0, 1, 1, 1]),
        ("DELETE FROM t WHERE branch = 'a'", (deleted, 2), [0, 0, 1, 0, 0, 0], [0, 0, 1, 0, 1, 0]),
        ("UPDATE t SET id = 0 WHERE id > 7", (updated, 3), [0, 1, 1, 0, 0, 0], [0, 1, 1, 0, 1, 0]),
    ] {
        let bytes = data_bytes(&db).await;
        db.run(sql).await;
        let metrics = db.metrics("t").await;
        let counts = if on.marks_rows() { marking } else { copying };
        assert_has(&metrics, &NAMES.into_iter().zip(counts).collect_vec(), sql);
        assert_has(&metrics, &[rows, ("numAddedChangeFiles", 0)], sql);
        let left = bytes + metrics["numAddedBytes"] - metrics["numRemovedBytes"];
        assert_eq!(left, data_bytes(&db).await, "{sql}");
        for time in ["executionTimeMs", "scanTimeMs", "rewriteTimeMs"] {
            assert!(metrics.contains_key(time), "{sql}: {metrics:?}");
        }
    }
}

async fn a_merge_counts_the_rows_of_each_kind_of_clause(on: Configuration) {
    let (_warehouse, db) = Warehouse::with_accounts(on).await;
    let sql =
        "MERGE INTO t USING (VALUES (0), (1), (2), (3), (20), (21), (22)) AS s(id) ON t.id = s.id
               WHEN MATCHED AND s.id = 0 THEN DELETE
               WHEN MATCHED AND s.id < 3 THEN UPDATE SET balance = 0
               WHEN NOT MATCHED AND s.id < 22 THEN INSERT (id, branch) VALUES (s.id, 'a')
               WHEN NOT MATCHED BY SOURCE AND t.id = 4 THEN UPDATE SET balance = 0
               WHEN NOT MATCHED BY SOURCE AND t.id IN (5, 6) THEN DELETE";
    db.run(sql).await;
    let (copied, marked) = if on.marks_rows() { (0, 2) } else { (2, 0) };
    let expected = [
        ("numSourceRows", 7),
        ("numOutputRows", 5 + copied),
        ("numTargetRowsInserted", 2),
        ("numTargetRowsUpdated", 3),
        ("numTargetRowsMatchedUpdated", 2),
        ("numTargetRowsNotMatchedBySourceUpdated", 1),
        ("numTargetRowsDeleted", 3),
        ("numTargetRowsMatchedDeleted", 1),
        ("numTargetRowsNotMatchedBySourceDeleted", 2),
        ("numTargetRowsCopied", copied),
        ("numTargetFilesAdded", 2),
        ("numTargetFilesRemoved", 2 - marked),
        ("numTargetDeletionVectorsAdded", marked),
    ];
    assert_has(&db.metrics("t").await, &expected, sql);

    // Each source row counts, and each target row once.
    let sql = "MERGE INTO t USING (VALUES (9), (9), (99)) AS s(id) ON t.id = s.id
               WHEN MATCHED THEN DELETE";
    db.run(sql).await;
    assert_has(&db.metrics("t").await, &[("numSourceRows", 3), ("numTargetRowsDeleted", 1)], sql);

    // An insert alone leaves the files of matched rows as they are.
    let sql = "MERGE INTO t USING (VALUES (8), (99)) AS s(id) ON t.id = s.id
               WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)";
    db.run(sql).await;
    let expected = [("numSourceRows", 2), ("numOutputRows", 1), ("numTargetFilesRemoved", 0)];
    assert_has(&db.metrics("t").await, &expected, sql);
}

async fn the_detail_describes_the_present_state(on: Configuration) {
    let (_warehouse, db) = Warehouse::with_accounts(on).await;
    let first = db.records("DESCRIBE DETAIL t").await.remove(0);
    db.run("COMMENT ON TABLE t IS 'who has what'").await;
    db.run("ALTER TABLE t SET TBLPROPERTIES ('team' = 'audit')").await;
    db.run("DELETE FROM t WHERE id = 1 OR branch = 'c'").await;
    assert_eq!(
        columns(&db, "DESCRIBE DETAIL t").await,
        "format id name description location createdAt lastModified partitionColumns \
         clusteringColumns numFiles sizeInBytes properties minReaderVersion minWriterVersion \
         tableFeatures"
    );

    let detail = db.records("DESCRIBE DETAIL t").await.remove(0);
    for (column, value) in [
        ("format", on.provider()),
        ("id", &first["id"]),
        ("name", "local.default.t"),
        ("description", "who has what"),
        ("partitionColumns", "[branch]"),
        ("clusteringColumns", "[]"),
        ("numFiles", "2"),
        ("sizeInBytes", &data_bytes(&db).await.to_string()),
    ] {
        assert_eq!(detail[column], value, "{column}");
    }
    assert_eq!((&*first["numFiles"], first["id"].len()), ("3", 36), "{first:?}");
    assert!(detail["location"].ends_with("/default/t"), "{detail:?}");
    assert!(detail["properties"].contains("team: audit"), "{detail:?}");
    assert!(detail["lastModified"] > first["lastModified"], "{detail:?} after {first:?}");
    if on.is_delta() {
        let versions = [&detail["minReaderVersion"], &detail["minWriterVersion"]];
        assert_eq!(versions, if on.marks_rows() { ["3", "7"] } else { ["1", "2"] });
        assert_eq!(detail["tableFeatures"].contains("deletionVectors"), on.marks_rows());
    }
}

/// An erased person's identifier must not live on in the record of the erasure.
async fn the_history_keeps_no_value_of_a_statement(on: Configuration) {
    let (_warehouse, db) = Warehouse::with_accounts(on).await;
    for sql in [
        "DELETE FROM t WHERE id = 1 OR branch = 'private'",
        "UPDATE t SET balance = length('private') WHERE branch <> 'private'",
        "MERGE INTO t USING (SELECT 2 AS id) s ON t.id = s.id AND t.branch <> 'private'
         WHEN MATCHED AND t.branch <> 'private' THEN DELETE",
    ] {
        db.run(sql).await;
    }
    let history = db.rows("DESCRIBE HISTORY t").await;
    assert_eq!(history.len(), 4);
    assert!(!history.concat().contains("private"), "{history:?}");
}
