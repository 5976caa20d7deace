//! `table_changes`, `diff` and views of a changelog.

use crate::configuration::Configuration;
use crate::warehouse::{Connection, Warehouse};

on_every_configuration!(
    each_statement_gives_its_own_rows,
    a_changelog_view_pairs_updates_or_nets_them_out,
    a_range_that_cannot_be_read_is_refused,
);

#[tokio::test]
async fn a_change_feed_gives_the_same_rows() {
    each_statement_gives_its_own_rows(Configuration::DELTA_WITH_FEATURES).await;
}

async fn head(connection: &Connection) -> String {
    connection.records("DESCRIBE HISTORY t LIMIT 1").await[0]["version"].clone()
}

async fn changes_of(connection: &Connection, sql: &str) -> Vec<String> {
    let before = head(connection).await;
    connection.run(sql).await;
    let version = head(connection).await;
    assert_ne!(version, before, "{sql}");
    let changes = format!("table_changes('t', {version}, {version})");
    connection.rows(&format!("SELECT id, balance, _change_type FROM {changes}")).await
}

async fn each_statement_gives_its_own_rows(configuration: Configuration) {
    let (_warehouse, connection) = Warehouse::with_accounts(configuration).await;
    let first = head(&connection).await;
    let changes = |sql| changes_of(&connection, sql);

    assert_eq!(changes("DELETE FROM t WHERE id = 1").await, ["1 100 delete"]);
    assert_eq!(changes("DELETE FROM t WHERE id = 2").await, ["2 100 delete"]);
    assert_eq!(
        changes("UPDATE t SET balance = 7 WHERE id = 3").await,
        ["3 100 update_preimage", "3 7 update_postimage"]
    );
    let merge = "MERGE INTO t USING (VALUES (4), (5), (20)) s(id) ON t.id = s.id
         WHEN MATCHED AND s.id = 4 THEN DELETE
         WHEN MATCHED THEN UPDATE SET balance = 8
         WHEN NOT MATCHED THEN INSERT (id, branch, balance) VALUES (s.id, 'b', 9)";
    assert_eq!(
        changes(merge).await,
        ["20 9 insert", "4 100 delete", "5 100 update_preimage", "5 8 update_postimage"]
    );
    assert_eq!(changes("OPTIMIZE t FULL ZORDER BY (id)").await, [""; 0]);

    // `diff` leaves out the version that it starts from.
    assert_eq!(connection.rows(&format!("CALL system.diff('t', '{first}')")).await.len(), 8);
    assert_eq!(
        connection.rows(&format!("SELECT * FROM table_changes('t', {first})")).await.len(),
        20
    );
}

async fn a_changelog_view_pairs_updates_or_nets_them_out(configuration: Configuration) {
    let (_warehouse, connection) = Warehouse::with_accounts(configuration).await;
    let start = format!("options => map('start-snapshot-id', '{}')", head(&connection).await);
    connection.run("UPDATE t SET balance = 1 WHERE id = 3").await;
    connection.run("UPDATE t SET balance = 2 WHERE id = 3").await;
    let view = async |arguments: &str| {
        connection
            .run(&format!("CALL system.create_changelog_view('t', {start}{arguments})"))
            .await;
        connection.rows("SELECT _change_ordinal, balance, _change_type FROM t_changes").await
    };

    assert_eq!(view("").await, ["0 1 INSERT", "0 100 DELETE", "1 1 DELETE", "1 2 INSERT"]);
    assert_eq!(
        view(", identifier_columns => array('id')").await,
        ["0 1 UPDATE_AFTER", "0 100 UPDATE_BEFORE", "1 1 UPDATE_BEFORE", "1 2 UPDATE_AFTER"]
    );
    assert_eq!(view(", net_changes => true").await, ["0 100 DELETE", "1 2 INSERT"]);
}

async fn a_range_that_cannot_be_read_is_refused(configuration: Configuration) {
    let (_warehouse, connection) = Warehouse::with_accounts(configuration).await;
    let first = head(&connection).await;
    connection.run("DELETE FROM t WHERE id = 1").await;
    let second = head(&connection).await;

    connection.assert_refused("SELECT * FROM table_changes('t', 4711)", "4711").await;
    connection
        .assert_refused(&format!("SELECT * FROM table_changes('t', {second}, {first})"), &second)
        .await;
    connection.assert_refused("SELECT * FROM table_changes('t')", "table_changes").await;
}
