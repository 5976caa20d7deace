//! Branches, rollbacks and registration, where a test needs a snapshot's id, a file or a rival.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rowmark::ErrorKind;
use rowmark_table::local_path;

use crate::configuration::Configuration;
use crate::intercept::{Step, intercept};
use crate::warehouse::{Connection, Warehouse};

on_every_configuration!(
    a_rollback_brings_back_the_rows_of_a_version,
    a_rollback_to_a_time_goes_to_the_last_commit_before_it,
    a_rollback_that_needs_a_lost_file_changes_nothing,
    a_dropped_table_can_be_registered_and_written_again,
);

const ICEBERG: [Configuration; 2] =
    [Configuration::V2_COPY_ON_WRITE, Configuration::V3_MERGE_ON_READ];

async fn version(db: &Connection, table: &str) -> String {
    db.try_cells(&format!("DESCRIBE HISTORY {table} LIMIT 1")).await.unwrap()[0][0].clone()
}

async fn count(db: &Connection, table: &str) -> String {
    db.rows(&format!("SELECT count(*) FROM {table}")).await.concat()
}

async fn assert_fails(db: &Connection, sql: &str, kind: ErrorKind, words: &str) {
    let error = db.error(sql).await;
    assert!(error.kind() == kind && error.to_string().contains(words), "{sql}: {error}");
}

/// A connection that a rival overtakes with `script`, just before it writes its first file.
async fn overtaken(warehouse: &Warehouse, script: &str) -> Connection {
    let rival = Arc::new(Mutex::new(Some((warehouse.connect().await, script.to_owned()))));
    let storage = intercept(move |step, _| {
        let due = rival.lock().take_if(|_| step == Step::Create);
        async move {
            if let Some((rival, script)) = due {
                for sql in script.split(';') {
                    rival.run(sql).await;
                }
            }
            Ok(())
        }
    });
    warehouse.connect_through(storage).await
}

async fn a_rollback_brings_back_the_rows_of_a_version(on: Configuration) {
    for procedure in ["rollback_to_snapshot", "set_current_snapshot"] {
        let (warehouse, db) = Warehouse::with_accounts(on).await;
        let call = |version: &str| format!("CALL system.{procedure}('t', {version})");
        db.run("DELETE FROM t WHERE id = 1").await;
        let (earlier, rows) = (version(&db, "t").await, db.rows("SELECT * FROM t").await);
        db.run("UPDATE t SET balance = 0 WHERE id IN (2, 9)").await;
        let (later, files) = (version(&db, "t").await, warehouse.files().await);

        assert_eq!(db.rows(&call(&later)).await, [format!("{later} {later}")]);
        assert_fails(&db, &call("77"), ErrorKind::NotFound, "77").await;
        assert_eq!(warehouse.files().await, files);

        assert_eq!(db.rows(&format!("SELECT * FROM t.snapshot_id_{earlier}")).await, rows);
        let write = format!("DELETE FROM t.snapshot_id_{later}");
        assert_fails(&db, &write, ErrorKind::InvalidInput, "only the present state").await;
        assert_eq!(db.rows(&call(&earlier)).await, [format!("{later} {earlier}")]);
        assert_eq!(db.rows("SELECT * FROM t").await, rows);
    }
}

async fn a_rollback_to_a_time_goes_to_the_last_commit_before_it(on: Configuration) {
    // The clock starts at midnight, and a row goes at each of the next two hours.
    let (warehouse, db) = Warehouse::with_accounts(on).await;
    let mut versions = Vec::new();
    for id in [1, 2] {
        warehouse.pass_time(Duration::from_secs(3600)).await;
        db.run(&format!("DELETE FROM t WHERE id = {id}")).await;
        versions.push(version(&db, "t").await);
    }
    warehouse.stamp_files().await;
    let call = |time| format!("CALL system.rollback_to_timestamp('t', TIMESTAMP '{time}')");
    assert_eq!(count(&db, "t.at_timestamp_1893461400000").await, "11");
    assert_fails(&db, &call("2029-12-31 23:00:00"), ErrorKind::NotFound, "older than 2029").await;
    for (time, to, rows) in [("2031-01-01", 1, "10"), ("2030-01-01 01:30:00", 0, "11")] {
        assert_eq!(db.rows(&call(time)).await, [format!("{} {}", versions[1], versions[to])]);
        assert_eq!(count(&db, "t").await, rows);
    }
}

async fn a_rollback_that_needs_a_lost_file_changes_nothing(on: Configuration) {
    let (warehouse, db) = Warehouse::with_accounts(on).await;
    let first = version(&db, "t").await;
    let file = db.rows("SELECT _file FROM t WHERE id = 0").await.concat();
    db.run("DELETE FROM t WHERE branch = 'a'").await;
    std::fs::remove_file(local_path(&file).unwrap()).unwrap();

    let mut statements = vec![format!("CALL system.rollback_to_snapshot('t', {first})")];
    if !on.is_delta() {
        statements.push(format!("ALTER TABLE t REPLACE BRANCH main AS OF VERSION {first}"));
    }
    let files = warehouse.files().await;
    for sql in statements {
        assert_fails(&db, &sql, ErrorKind::NotFound, &file).await;
    }
    assert_eq!((warehouse.files().await, count(&db, "t").await), (files, "8".into()));
}

async fn a_dropped_table_can_be_registered_and_written_again(on: Configuration) {
    let (warehouse, db) = Warehouse::with_accounts(on).await;
    let (first, files) = (version(&db, "t").await, warehouse.files().await);
    let folder = format!("{}/default/t", warehouse.path().display());
    let path = files.iter().rfind(|file| file.ends_with(".metadata.json")).unwrap_or(&folder);
    let call = |name| format!("CALL system.register_table('{name}', metadata_file => '{path}')");
    assert_fails(&db, &call("u"), ErrorKind::InvalidInput, "default.t is at").await;

    db.run("DROP TABLE t").await;
    assert_eq!(db.rows(&call("u")).await, [format!("{first} 12 3")]);
    assert_fails(&db, &call("u"), ErrorKind::InvalidInput, "u already exists").await;
    assert_eq!(warehouse.files().await, files);
    db.run("DELETE FROM u WHERE id = 1").await;
    assert_eq!(count(&warehouse.connect().await, "u").await, "11");
}

#[tokio::test]
async fn only_set_current_snapshot_leaves_the_line_of_ancestors() {
    let (_warehouse, db) = Warehouse::with_accounts(Configuration::V3_MERGE_ON_READ).await;
    let first = version(&db, "t").await;
    db.run("ALTER TABLE t CREATE BRANCH x").await;
    db.run("DELETE FROM t.branch_x WHERE id = 1").await;
    let aside = version(&db, "t.branch_x").await;

    let rollback = format!("CALL system.rollback_to_snapshot('t', {aside})");
    assert_fails(&db, &rollback, ErrorKind::InvalidInput, "not an ancestor").await;
    let by_time = db.rows("CALL system.rollback_to_timestamp('t', '2031-01-01')").await;
    assert_eq!(by_time, [format!("{first} {first}")]);
    let by_name = db.rows("CALL system.set_current_snapshot('t', ref => 'x')").await;
    assert_eq!((by_name, count(&db, "t").await), (vec![format!("{first} {aside}")], "11".into()));
}

#[tokio::test]
async fn a_fast_forward_tells_where_the_branch_was() {
    let (warehouse, db) = Warehouse::with_accounts(Configuration::V3_MERGE_ON_READ).await;
    let first = version(&db, "t").await;
    db.run("DELETE FROM t WHERE id = 1").await;
    let second = version(&db, "t").await;
    db.run(&format!("ALTER TABLE t CREATE BRANCH x AS OF VERSION {first}")).await;
    assert_eq!(count(&db, "t.branch_x").await, "12");

    let call = |branch| format!("CALL system.fast_forward('t', '{branch}', 'main')");
    assert_eq!(db.rows(&call("x")).await, [format!("x {first} {second}")]);
    assert_eq!(db.rows(&call("new")).await, [format!("new NULL {second}")]);
    let files = warehouse.files().await;
    assert_eq!(db.rows(&call("x")).await, [format!("x {second} {second}")]);
    db.run("ALTER TABLE t REPLACE BRANCH x").await;
    db.run("ALTER TABLE t DROP TAG IF EXISTS y").await;
    assert_eq!((warehouse.files().await, count(&db, "t.branch_x").await), (files, "11".into()));
}

#[tokio::test]
async fn replacing_a_branch_keeps_the_retention_that_it_does_not_mention() {
    let (_warehouse, db) = Warehouse::with_accounts(Configuration::V2_COPY_ON_WRITE).await;
    db.run("ALTER TABLE t CREATE BRANCH x RETAIN 1 HOURS WITH SNAPSHOT RETENTION 3 SNAPSHOTS")
        .await;
    db.run("ALTER TABLE t REPLACE BRANCH x WITH SNAPSHOT RETENTION 4 SNAPSHOTS 1 MINUTES").await;
    db.run("DELETE FROM t WHERE id = 1").await;
    db.run("CALL system.fast_forward('t', 'x', 'main')").await;
    db.run("DELETE FROM t.branch_x WHERE id = 2").await;
    let retention = "SELECT max_reference_age_in_ms, min_snapshots_to_keep, max_snapshot_age_in_ms
                     FROM t.refs WHERE name = 'x'";
    assert_eq!(db.rows(retention).await, ["3600000 4 60000"]);
}

#[tokio::test]
async fn what_a_statement_read_of_its_branch_counts_under_every_name() {
    for on in ICEBERG {
        for (target, source) in [
            ("t", "t.branch_main"),
            ("t.branch_main", "t VERSION AS OF 'main'"),
            ("t.branch_x", "t VERSION AS OF 'x'"),
            ("t.branch_x", "local.default.T.branch_x"),
        ] {
            let (warehouse, db) = Warehouse::with_accounts(on).await;
            db.run("ALTER TABLE t CREATE BRANCH x").await;
            let ours = overtaken(&warehouse, &format!("DELETE FROM {target} WHERE id = 9")).await;
            let in_c = format!("SELECT count(*) FROM {source} WHERE branch = 'c'");
            ours.run(&format!("UPDATE {target} SET balance = ({in_c}) WHERE id = 1")).await;
            let balance = db.rows(&format!("SELECT balance FROM {target} WHERE id = 1")).await;
            assert_eq!(balance, ["3"], "{target} from {source} on {on}");
        }
    }
}

#[tokio::test]
async fn a_write_to_the_same_rows_of_another_branch_costs_no_second_run() {
    for on in ICEBERG {
        for (target, other) in [("t", "t.branch_x"), ("t.branch_x", "t")] {
            let (warehouse, db) = Warehouse::with_accounts(on).await;
            db.run("ALTER TABLE t CREATE BRANCH x").await;
            let add = |table, n| format!("UPDATE {table} SET balance = balance + {n} WHERE id = 1");
            let ours = overtaken(&warehouse, &add(other, 10)).await;
            assert_eq!(ours.report(&add(target, 1)).await.retries, 0);
            for (table, balance) in [(target, "101"), (other, "110")] {
                let found = db.rows(&format!("SELECT balance FROM {table} WHERE id = 1")).await;
                assert_eq!(found, [balance], "{table} on {on}");
            }
        }
    }
}

#[tokio::test]
async fn a_rival_can_take_away_what_a_statement_relies_on() {
    let (warehouse, db) = Warehouse::with_accounts(Configuration::V3_MERGE_ON_READ).await;
    db.run("ALTER TABLE t CREATE BRANCH x").await;
    db.run("DELETE FROM t.branch_x WHERE id = 1").await;

    let ours = overtaken(&warehouse, "INSERT INTO t VALUES (12, 'c', 0)").await;
    let publish = "CALL system.fast_forward('t', 'main', 'x')";
    assert_fails(&ours, publish, ErrorKind::InvalidInput, "not an ancestor").await;
    let ours = overtaken(&warehouse, "ALTER TABLE t DROP BRANCH x").await;
    let insert = "INSERT INTO t.branch_x VALUES (13, 'c', 0)";
    assert_fails(&ours, insert, ErrorKind::NotFound, "no branch or tag `x`").await;
    assert_eq!(count(&db, "t").await, "13");
}
