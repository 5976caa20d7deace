//! How far an erasure reaches: to earlier versions of a row, and not to other rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{COMPLETE, People, SUBJECT, WHERE, erase_now};
use crate::configuration::Configuration;
use crate::intercept::{Step, intercept};
use crate::warehouse::assert_has;

on_every_configuration!(earlier_versions_of_a_row_go_too);
on_both_formats!(
    the_key_of_a_merge_may_be_renamed,
    a_value_may_live_on_in_another_row,
    a_row_that_arrives_meanwhile_is_found,
    a_column_that_the_table_has_lost_is_searched,
    a_number_goes_from_before_a_replacement,
    a_request_keeps_its_columns_when_their_names_are_swapped,
    a_key_list_is_the_same_in_a_reordered_table,
    a_restored_row_without_its_column_keeps_the_request_open,
    a_request_outlives_its_column
);

/// By then the row's first file has left the table, so that only the history leads to it.
async fn earlier_versions_of_a_row_go_too(configuration: Configuration) {
    for change in [
        format!("UPDATE t SET email = '{SUBJECT}' WHERE id = 5"),
        format!(
            "MERGE INTO t USING (SELECT 5 AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET email = '{SUBJECT}'"
        ),
    ] {
        let people = People::new(configuration).await;
        people.connection.run("INSERT INTO t VALUES (5, 'maiden@example.org', 1)").await;
        people.connection.run(&change).await;
        people.erase(&format!("{WHERE}, now => true")).await;
        people.assert_gone().await;
        assert_eq!(people.files_with("maiden").await, [""; 0], "{change}");
    }
}

async fn the_key_of_a_merge_may_be_renamed(configuration: Configuration) {
    // Version 3 would go by row ids.
    let on = if configuration.is_delta() { configuration } else { Configuration::V2_MERGE_ON_READ };
    let people = People::new(on).await;
    let change = format!("UPDATE SET email = '{SUBJECT}'");
    for sql in [
        MAP_COLUMNS,
        "INSERT INTO t VALUES (5, 'maiden@example.org', 1)",
        &format!("MERGE INTO t USING (SELECT 5 AS id) s ON t.id = s.id WHEN MATCHED THEN {change}"),
        "ALTER TABLE t RENAME COLUMN id TO number",
    ] {
        people.connection.run(sql).await;
    }
    people.erase(&format!("{WHERE}, now => true")).await;
    assert_eq!(people.files_with("maiden").await, [""; 0]);
}

async fn a_value_may_live_on_in_another_row(configuration: Configuration) {
    let people = People::new(configuration).await;
    people.connection.run(&format!("INSERT INTO t VALUES (5, '{SUBJECT}', 2)")).await;
    let request =
        people.erase(&format!("where => \"email = '{SUBJECT}' AND seq = 1\", now => true")).await;
    assert_eq!(request["state"], "verified");
    assert_eq!(people.connection.rows("SELECT id FROM t").await, ["1", "3", "4", "5"]);
}

async fn a_row_that_arrives_meanwhile_is_found(configuration: Configuration) {
    for moment in ["/hidden.", "/purged.", "/cleaned."] {
        let people = Arc::new(People::new(configuration).await);
        let (rival, is_first) = (people.clone(), Arc::new(AtomicBool::new(true)));
        let is_pending = is_first.clone();
        let storage = intercept(move |step, location| {
            let is_due = step == Step::Publish
                && location.contains(moment)
                && is_first.swap(false, Ordering::SeqCst);
            let rival = rival.clone();
            async move {
                if is_due {
                    rival
                        .connection
                        .run(&format!("INSERT INTO t VALUES (6, '{SUBJECT}', 1)"))
                        .await;
                }
                Ok(())
            }
        });
        assert_eq!(
            people.warehouse.connect_through(storage).await.run(&erase_now()).await.failure(),
            None
        );
        assert!(!is_pending.load(Ordering::SeqCst));
        people.assert_gone().await;
    }
}

const MAP_COLUMNS: &str = "ALTER TABLE t SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')";

async fn a_column_that_the_table_has_lost_is_searched(configuration: Configuration) {
    let replace = format!(
        "CREATE OR REPLACE TABLE t {} AS SELECT id, 'x' AS note FROM t",
        configuration.using()
    );
    for loss in ["ALTER TABLE t DROP COLUMN email", &replace] {
        let people = People::new(configuration).await;
        for sql in [MAP_COLUMNS, loss, "ALTER TABLE t ADD COLUMN email STRING"] {
            people.connection.run(sql).await;
        }
        assert_eq!(people.erase(&format!("{WHERE}, now => true")).await["state"], "verified");
        assert_eq!(people.files_with(SUBJECT).await, [""; 0], "{loss}");
        assert_eq!(people.connection.rows("SELECT id FROM t").await, ["1", "2", "3", "4"]);
    }
}

async fn a_number_goes_from_before_a_replacement(configuration: Configuration) {
    let people = People::new(configuration).await;
    let using = configuration.using_with("'delta.columnMapping.mode' = 'name'");
    let replace = format!("CREATE OR REPLACE TABLE t {using} AS SELECT * FROM t WHERE id <> 2");
    people.connection.run(&replace).await;
    people.erase("where => 'id = 2', now => true").await;
    people.assert_gone().await;
}

async fn a_request_keeps_its_columns_when_their_names_are_swapped(configuration: Configuration) {
    let people = People::new(configuration).await;
    people.connection.run(MAP_COLUMNS).await;
    people.erase("where => 'id = 2'").await;
    people.connection.run("INSERT INTO t VALUES (2, 'late', 1), (5, 'other', 2)").await;
    for (from, to) in [("id", "spare"), ("seq", "id"), ("spare", "seq")] {
        people.connection.run(&format!("ALTER TABLE t RENAME COLUMN {from} TO {to}")).await;
    }
    people.erase("where => 'id = 2', now => true").await;
    assert_eq!(people.connection.rows("SELECT seq FROM t").await, ["1", "2", "3", "4"]);
    people.complete().await;
    assert_eq!(people.connection.rows("SELECT seq FROM t").await, ["1", "3", "4"]);
}

async fn a_key_list_is_the_same_in_a_reordered_table(configuration: Configuration) {
    let people = People::new(configuration).await;
    let keys = format!("keys => '{}'", people.warehouse.input("keys.csv", "id,seq\n2,1\n"));
    let request = people.erase(&format!("{keys}, now => true")).await;
    people.connection.run("ALTER TABLE t ALTER COLUMN seq FIRST").await;
    let verify = format!("CALL system.verify('t', '{}', {keys})", request["request"]);
    assert_eq!(people.connection.run(&verify).await.failure(), None);
}

async fn a_restored_row_without_its_column_keeps_the_request_open(configuration: Configuration) {
    let people = People::new(configuration).await;
    let db = &people.connection;
    db.run(MAP_COLUMNS).await;
    let version = db.records("DESCRIBE HISTORY t").await[0]["version"].clone();
    people.erase(WHERE).await;
    db.run(&format!("RESTORE t VERSION AS OF {version}")).await;
    people.warehouse.stamp_files().await;
    db.run("ALTER TABLE t DROP COLUMN email").await;
    assert_has(&db.failure(COMPLETE).await, "a RESTORE may have brought the rows back");

    db.run("ALTER TABLE t ADD COLUMN email STRING").await;
    db.run(&format!("UPDATE t SET email = '{SUBJECT}' WHERE id = 2")).await;
    people.complete().await;
    assert_eq!(people.files_with(SUBJECT).await, [""; 0]);
    assert_eq!(db.rows("SELECT id FROM t").await, ["1", "3", "4"]);
}

async fn a_request_outlives_its_column(configuration: Configuration) {
    let people = People::new(configuration).await;
    people.connection.run(MAP_COLUMNS).await;
    let request = people.erase(WHERE).await;
    people.connection.run("ALTER TABLE t DROP COLUMN email").await;
    let report = people
        .connection
        .records(&format!("CALL system.verify('t', '{}')", request["request"]))
        .await;
    assert!(report.iter().any(|line| line["item"] == "later rows"));
    people.complete().await;
    assert_eq!(people.states().await, ["verified"]);
    assert_eq!(people.files_with(SUBJECT).await, [""; 0]);
    assert_eq!(people.connection.rows("SELECT id FROM t").await, ["1", "3", "4"]);
}
