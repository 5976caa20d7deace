//! The change feed has each changed row once, and nothing else.

use itertools::Itertools;

use crate::change_feed;
use crate::configuration::Configuration;
use crate::delta_log::DeltaLog;
use crate::warehouse::{Connection, Warehouse};

on_delta!(
    each_statement_feeds_the_rows_that_it_changes,
    a_merge_that_adds_a_column_feeds_rows_that_have_it,
    the_columns_of_the_feed_are_reserved,
);

const ENABLE: &str = "ALTER TABLE t SET TBLPROPERTIES ('delta.enableChangeDataFeed' = true)";

/// Accounts of which 0 is already gone.
async fn with_feed(on: Configuration) -> (Warehouse, Connection) {
    let (warehouse, db) = Warehouse::with_accounts(on).await;
    db.run("DELETE FROM t WHERE id = 0").await;
    db.run(ENABLE).await;
    (warehouse, db)
}

async fn feed_of(sql: &str, warehouse: &Warehouse, db: &Connection) -> Vec<String> {
    let log = DeltaLog::of(warehouse, "t");
    let base = log.head();
    db.run(sql).await;
    change_feed::since(base, &log, db).await.iter().map(|row| row.join(" ")).sorted().collect()
}

async fn each_statement_feeds_the_rows_that_it_changes(on: Configuration) {
    let merge = |keys: &str, clauses: &str| {
        format!("MERGE INTO t USING (VALUES {keys}) AS s(id) ON t.id = s.id {clauses}")
    };
    let insert = "WHEN NOT MATCHED THEN INSERT (id, branch) VALUES (s.id, 'd')";
    let branch_a = ["1 a 100 delete", "2 a 100 delete", "3 a 100 delete"];
    for (sql, feed) in [
        ("DELETE FROM t WHERE id IN (0, 1)", &branch_a[..1]),
        ("DELETE FROM t WHERE branch = 'a'", &branch_a),
        ("DELETE FROM t WHERE id * 2 < 8", &branch_a),
        // One file goes whole, and another in part.
        ("DELETE FROM t WHERE id <= 4", &[&branch_a[..], &["4 b 100 delete"]].concat()),
        (
            "UPDATE t SET branch = NULL WHERE id = 1",
            &["1 NULL 100 update_postimage", "1 a 100 update_preimage"],
        ),
        // A row that two source rows delete is deleted once.
        (&merge("(1), (1)", "WHEN MATCHED THEN DELETE"), &branch_a[..1]),
        (&merge("(0), (1)", insert), &["0 d NULL insert"]),
        (
            &merge("(1), (20)", &format!("WHEN MATCHED AND false THEN DELETE {insert}")),
            &["20 d NULL insert"],
        ),
        (
            &merge(
                "(1), (2), (3), (20)",
                &format!(
                    "WHEN MATCHED AND s.id = 1 THEN DELETE
                     WHEN MATCHED AND s.id = 2 THEN UPDATE SET balance = 0 {insert}
                     WHEN NOT MATCHED BY SOURCE AND t.id = 9 THEN DELETE"
                ),
            ),
            &[
                "1 a 100 delete",
                "2 a 0 update_postimage",
                "2 a 100 update_preimage",
                "20 d NULL insert",
                "9 c 100 delete",
            ],
        ),
        (
            "INSERT OVERWRITE t PARTITION (branch = 'a') VALUES (30, 5)",
            &[&branch_a[..], &["30 a 5 insert"]].concat(),
        ),
    ] {
        let (warehouse, db) = with_feed(on).await;
        assert_eq!(feed_of(sql, &warehouse, &db).await, feed, "{sql}");
    }
}

async fn a_merge_that_adds_a_column_feeds_rows_that_have_it(on: Configuration) {
    let (warehouse, db) = with_feed(on).await;
    let merge = "MERGE WITH SCHEMA EVOLUTION INTO t USING (VALUES (1, 'x'), (2, 'y')) AS s(id, note)
                 ON t.id = s.id WHEN MATCHED AND s.id = 2 THEN DELETE WHEN MATCHED THEN UPDATE SET *";
    assert_eq!(
        feed_of(merge, &warehouse, &db).await,
        ["1 a 100 NULL update_preimage", "1 a 100 x update_postimage", "2 a 100 NULL delete"]
    );
}

async fn the_columns_of_the_feed_are_reserved(on: Configuration) {
    let add = "ALTER TABLE t ADD COLUMN _change_type STRING";
    for [first, second] in [[ENABLE, add], [add, ENABLE]] {
        let (_warehouse, db) = Warehouse::with_accounts(on).await;
        db.run(first).await;
        let error = db.error(second).await;
        assert!(error.to_string().contains("_change_type"), "{second}: {error}");
    }
}
