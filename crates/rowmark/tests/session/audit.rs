//! What commits record of who made them, and why.

use std::fs;
use std::time::Duration;

use crate::configuration::Configuration;
use crate::warehouse::{Connection, Warehouse};

on_both_formats!(
    the_audit_outlives_the_commits,
    no_metadata_has_a_literal,
    a_table_can_require_a_reason_and_a_requester,
    hashes_tell_which_commits_touched_a_key,
);

const YEAR: Duration = Duration::from_secs(365 * 86_400);

async fn expire_all(warehouse: &Warehouse, connection: &Connection) {
    connection.run("INSERT INTO t VALUES (99, 'z', 0)").await;
    warehouse.pass_time(YEAR).await;
    connection.run("CALL system.expire_snapshots('t')").await;
    let deletes = connection.records("DESCRIBE HISTORY t").await;
    assert!(deletes.iter().all(|commit| commit["operation"] != "DELETE"), "{deletes:?}");
}

async fn the_audit_outlives_the_commits(configuration: Configuration) {
    let (warehouse, connection) = Warehouse::with_accounts(configuration).await;
    connection.run("UPDATE t SET balance = 0 WHERE id < 3").await;
    for (fact, text) in
        [("requested_by", "dpo"), ("reason", r"it\'s; wrong"), ("ticket", "T-1"), ("agent", "bot")]
    {
        connection.run(&format!("SET rowmark.audit.{fact} = '{text}'")).await;
    }
    connection.run("DELETE FROM t WHERE id IN (1, 5)").await;
    let query = "SELECT operation, requested_by, reason, ticket, agent, rows_updated, rows_deleted, statement
                 FROM t.audit WHERE operation IN ('UPDATE', 'DELETE') AND length(user_name) > 0";
    let expected = [
        "DELETE dpo it's; wrong T-1 bot 0 2 DELETE FROM t WHERE id IN (?)",
        "UPDATE NULL NULL NULL NULL 3 0 UPDATE t SET balance = ? WHERE id < ?",
    ];
    assert_eq!(connection.rows(query).await, expected);

    expire_all(&warehouse, &connection).await;
    connection.run("VACUUM t").await;
    assert_eq!(warehouse.connect().await.rows(query).await, expected);
}

async fn no_metadata_has_a_literal(configuration: Configuration) {
    let (warehouse, connection) = Warehouse::with_accounts(configuration).await;
    for sql in [
        "DELETE FROM t WHERE id = 1 OR branch IN ('hush', \"hush\") -- hush",
        "UPDATE t SET balance = length(/* hush */ r'hush') WHERE id < 735735735",
        "MERGE INTO t USING (SELECT 'hush' AS v) s ON branch <> v AND id = 4 WHEN MATCHED AND v LIKE 'hush%' THEN DELETE",
    ] {
        assert_ne!(connection.records(sql).await[0]["num_affected_rows"], "0", "{sql}");
    }
    for file in warehouse.files().await {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert!(!text.contains("hush") && !text.contains("735735735"), "{file}");
    }
}

async fn a_table_can_require_a_reason_and_a_requester(configuration: Configuration) {
    let (_warehouse, connection) = Warehouse::with_accounts(configuration).await;
    connection.run("ALTER TABLE t SET TBLPROPERTIES ('rowmark.audit.required' = 'true')").await;
    connection.run("SET rowmark.audit.reason = 'a correction'").await;
    for sql in [
        "DELETE FROM t WHERE id = 1",
        "INSERT INTO t VALUES (1, 'a', 1)",
        "TRUNCATE TABLE t",
        "ALTER TABLE t UNSET TBLPROPERTIES ('rowmark.audit.required')",
        "CREATE OR REPLACE TABLE t AS SELECT 1 AS id",
    ] {
        connection.assert_refused(sql, "needs a reason and a requester").await;
    }
    connection.run("OPTIMIZE t FULL ZORDER BY (id)").await;

    connection.run("SET rowmark.audit.requested_by = finance").await;
    connection.run("DELETE FROM t WHERE id = 1").await;
    assert_eq!(connection.rows("SELECT count(*) FROM t").await, ["11"]);
}

async fn hashes_tell_which_commits_touched_a_key(configuration: Configuration) {
    let (warehouse, connection) = Warehouse::with_accounts(configuration).await;
    connection.assert_refused("CALL system.audit('t', map('id', '1'))", "keeps no hashes").await;
    connection.run("ALTER TABLE t SET TBLPROPERTIES ('rowmark.audit.key-columns' = 'id')").await;
    connection.run("UPDATE t SET balance = 0 WHERE id < 2").await;
    connection.run("DELETE FROM t WHERE id IN (1, 5)").await;
    connection.run("DELETE FROM t WHERE branch = 'c'").await;
    expire_all(&warehouse, &connection).await;

    let operations = async |id: u32| {
        let records =
            connection.records(&format!("CALL system.audit('t', map('id', '{id}'))")).await;
        records.into_iter().map(|record| record["operation"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(operations(0).await, ["UPDATE"]);
    assert_eq!(operations(1).await, ["UPDATE", "DELETE"]);
    assert_eq!(operations(2).await, [""; 0]);
    assert_eq!(operations(9).await, ["DELETE"]);
    assert_eq!(operations(99).await.len(), 1);
}
