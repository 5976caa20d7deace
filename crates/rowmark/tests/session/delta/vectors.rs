//! Deletion vectors, as the log records them.

use itertools::Itertools;
use serde_json::Value;

use crate::configuration::Configuration;
use crate::delta_log::{DeltaLog, statistics};
use crate::warehouse::Warehouse;

const VECTORS: Configuration = Configuration::DELTA_MERGE_ON_READ;

/// How many rows the vector of each live file marks, in rising order.
fn marked(log: &DeltaLog) -> Vec<u64> {
    let marks = |add: &Value| add["deletionVector"]["cardinality"].as_u64().unwrap_or(0);
    log.replay().iter().map(marks).sorted().collect()
}

#[tokio::test]
async fn erasing_one_customer_marks_rows_and_adds_no_file() {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    let table = "workspace.default.purchases";
    db.run(&format!(
        "CREATE OR REPLACE TABLE {table} AS
         SELECT id AS purchase, id % 100 AS buyer, id * 1.5 AS price FROM range(100000)"
    ))
    .await;
    let properties = db.rows(&format!("SHOW TBLPROPERTIES {table}")).await;
    assert!(properties.contains(&"delta.enableDeletionVectors true".into()), "{properties:?}");
    db.run(&format!(
        "ALTER TABLE {table} SET TBLPROPERTIES ('delta.enableDeletionVectors' = true)"
    ))
    .await;

    assert_eq!(db.rows(&format!("DELETE FROM {table} WHERE buyer = 17")).await, ["1000 0 1000 0"]);
    assert_eq!(db.records(&format!("DESCRIBE HISTORY {table}")).await[0]["operation"], "DELETE");
    let metrics = db.metrics(table).await;
    assert!(metrics["numDeletionVectorsAdded"] > 0, "{metrics:?}");
    assert_eq!((metrics["numAddedFiles"], metrics["numCopiedRows"]), (0, 0), "{metrics:?}");
    let left = format!("SELECT count(*), count(DISTINCT buyer) FROM {table}");
    assert_eq!(db.rows(&left).await, ["99000 99"]);
}

/// A `remove` without its file's vector would leave the file live, and its rows twice.
#[tokio::test]
async fn every_remove_names_the_vector_of_the_add_that_it_cancels() {
    for last in [
        "DELETE FROM t",
        "DELETE FROM t WHERE id * 2 > 0",
        "INSERT OVERWRITE t SELECT * FROM t WHERE false",
        "CREATE OR REPLACE TABLE t (id INT) USING delta",
        "RESTORE TABLE t TO VERSION AS OF 0",
    ] {
        let warehouse = Warehouse::new();
        let (db, log) = (warehouse.connect().await, DeltaLog::of(&warehouse, "t"));
        db.run(&format!("CREATE TABLE t (id INT) {}", VECTORS.using())).await;
        for (sql, rows, marks) in [
            ("INSERT INTO t SELECT * FROM range(1, 7)", "6", &[0][..]),
            ("INSERT INTO t VALUES (7)", "7", &[0, 0]),
            ("DELETE FROM t WHERE id = 2", "6", &[0, 1]),
            ("DELETE FROM t WHERE id = 4", "5", &[0, 2]),
            ("UPDATE t SET id = 8 WHERE id = 1", "5", &[0, 0, 3]),
            ("OPTIMIZE t", "5", &[0]),
            ("DELETE FROM t WHERE id = 3", "4", &[1]),
            (last, "0", &[]),
        ] {
            db.run(sql).await;
            assert_eq!(marked(&log), marks, "{sql}");
            let count = warehouse.connect().await.rows("SELECT count(*) FROM t").await;
            assert_eq!(count, [rows], "{sql}");
        }
    }
}

#[tokio::test]
async fn the_vectors_of_a_commit_share_a_file_and_loosen_their_bounds() {
    let (warehouse, db) = Warehouse::with_accounts(VECTORS).await;
    let before = warehouse.files().await;
    db.run("DELETE FROM t WHERE id IN (0, 4, 5, 11)").await;
    let created = warehouse.files().await.difference(&before).cloned().collect_vec();
    assert_eq!(created.len(), 2, "a commit and one file of vectors: {created:?}");

    let log = DeltaLog::of(&warehouse, "t");
    assert_eq!(marked(&log), [1, 1, 2]);
    for statistics in log.replay().iter().map(statistics) {
        assert_eq!(
            (&statistics["numRecords"], &statistics["tightBounds"]),
            (&4.into(), &false.into())
        );
    }
    // Replacing one of the vectors leaves the others where they are.
    db.run("DELETE FROM t WHERE id = 1").await;
    let left = warehouse.connect().await.rows("SELECT count(*), min(id), max(id) FROM t").await;
    assert_eq!(left, ["7 2 10"]);
}

#[tokio::test]
async fn with_vectors_turned_off_old_ones_hold_until_their_file_is_rewritten() {
    for sql in [
        "DELETE FROM t WHERE id = 2",
        "UPDATE t SET id = -2 WHERE id = 2",
        "MERGE INTO t USING (SELECT 2 AS id) s ON t.id = s.id WHEN MATCHED THEN DELETE",
    ] {
        let (warehouse, db) = Warehouse::with_accounts(VECTORS).await;
        db.run("DELETE FROM t WHERE id IN (1, 5)").await;
        db.run("ALTER TABLE t SET TBLPROPERTIES ('delta.enableDeletionVectors' = false)").await;

        let report = db.report(sql).await;
        assert_eq!((report.data_files_removed, report.data_files_marked), (1, 0), "{sql}");
        assert_eq!(marked(&DeltaLog::of(&warehouse, "t")), [0, 0, 1], "{sql}");
        let metrics = db.metrics("t").await;
        let removed = metrics.iter().find(|(name, _)| name.ends_with("DeletionVectorsRemoved"));
        assert_eq!(removed.unwrap().1, &1, "{sql}");
        let rows = db.rows("SELECT id FROM t WHERE id BETWEEN 0 AND 6").await;
        assert_eq!(rows, ["0", "3", "4", "6"], "{sql}");
    }
}
