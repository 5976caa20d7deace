//! `maintain`: what it leaves alone, its budget, and its failures.

mod signals;

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rowmark::Session;
use rowmark_table::{Environment, LocalStorage};

use crate::configuration::Configuration;
use crate::iceberg_files::IcebergFiles;
use crate::intercept::{Step, intercept};
use crate::warehouse::{Connection, Warehouse, assert_has};

on_every_marking_table!(
    only_the_partition_with_deletes_is_rewritten,
    two_maintainers_at_once_are_safe
);
on_both_formats!(
    the_hot_and_dense_come_first_within_the_budget,
    one_failing_table_does_not_stop_the_others,
    a_table_can_opt_out
);

const MAINTAIN: &str = "CALL system.maintain('t')";

/// Each as its action, partition and status.
async fn actions(connection: &Connection, call: &str) -> Vec<String> {
    let rows = connection.records(call).await;
    rows.iter()
        .map(|row| format!("{} {} {}", row["action"], row["partition"], row["status"]))
        .collect()
}

async fn partitions(configuration: Configuration) -> (Warehouse, Connection) {
    let warehouse = Warehouse::new();
    let connection = warehouse.connect().await;
    create_partitions(&connection, configuration).await;
    (warehouse, connection)
}

/// 100 of them, with 10 rows each.
async fn create_partitions(connection: &Connection, configuration: Configuration) {
    let rows = "SELECT id, id DIV 10 AS p FROM range(1000)";
    connection
        .run(&format!("CREATE TABLE t {} PARTITIONED BY (p) AS {rows}", configuration.using()))
        .await;
}

async fn only_the_partition_with_deletes_is_rewritten(configuration: Configuration) {
    let (warehouse, connection) = partitions(configuration).await;
    connection.run("DELETE FROM t WHERE id IN (420, 421)").await;
    let (paths, files) = ("SELECT file_path FROM t.data_files", warehouse.files().await);
    let before = connection.rows(paths).await;
    assert_eq!(
        actions(&connection, "CALL system.maintain('t', dry_run => true)").await,
        ["purge p=42 planned"]
    );
    assert_eq!(warehouse.files().await, files);

    assert_eq!(actions(&connection, MAINTAIN).await, ["purge p=42 done"]);
    let new: Vec<_> =
        connection.rows(paths).await.into_iter().filter(|path| !before.contains(path)).collect();
    assert!(matches!(&new[..], [only] if only.contains("/p=42/")), "{new:?}");
    assert_eq!(
        connection.rows("SELECT sum(live_rows), sum(dead_rows) FROM t.health").await,
        ["998 0"]
    );
}

async fn two_maintainers_at_once_are_safe(configuration: Configuration) {
    // By the test's own clock, the files of a maintainer in flight would be old orphans.
    let warehouse = Warehouse::new();
    let connect = async |storage| {
        let env = Environment { storage, ..Environment::system() };
        Connection(Session::open_in(warehouse.path(), env).await.unwrap())
    };
    let rival = connect(Arc::new(LocalStorage)).await;
    create_partitions(&rival, configuration).await;
    rival.run("DELETE FROM t WHERE id % 10 < 3 AND p < 2").await;
    let (rival, is_first) = (Arc::new(rival), Arc::new(AtomicBool::new(true)));
    let (second, is_pending) = (rival.clone(), is_first.clone());
    let storage = intercept(move |step, location| {
        let is_due = step == Step::Finish
            && location.ends_with(".parquet")
            && is_first.swap(false, Ordering::SeqCst);
        let rival = second.clone();
        async move {
            if is_due {
                rival.run(MAINTAIN).await;
                rival.run("DELETE FROM t WHERE id = 5").await;
            }
            Ok(())
        }
    });
    assert_eq!(connect(storage).await.run(MAINTAIN).await.failure(), None);
    assert!(!is_pending.load(Ordering::SeqCst));
    assert_eq!(rival.rows("SELECT count(*), count(DISTINCT id) FROM t").await, ["993 993"]);
}

async fn the_hot_and_dense_come_first_within_the_budget(configuration: Configuration) {
    let (warehouse, connection) = partitions(configuration).await;
    connection.run("DELETE FROM t WHERE id BETWEEN 10 AND 17").await;
    warehouse.pass_time(std::time::Duration::from_secs(2 * 86_400)).await;
    connection.run("DELETE FROM t WHERE id IN (20, 21) OR id BETWEEN 30 AND 34").await;
    warehouse.stamp_files().await;
    let plan = connection.records("CALL system.maintain('t', dry_run => true)").await;
    assert_eq!(
        plan.iter().map(|it| it["partition"].as_str()).collect::<Vec<_>>(),
        ["p=3", "p=2", "p=1"]
    );

    let no_time = actions(&connection, "CALL system.maintain('t', max_time => '0s')").await;
    assert_eq!(no_time, ["purge p=3 deferred", "purge p=2 deferred", "purge p=1 deferred"]);
    let call = format!("CALL system.maintain('t', max_bytes => {})", plan[0]["cost_bytes"]);
    assert_eq!(
        actions(&connection, &call).await,
        ["purge p=3 done", "purge p=2 deferred", "purge p=1 deferred"]
    );
}

async fn one_failing_table_does_not_stop_the_others(configuration: Configuration) {
    let warehouse = Warehouse::new();
    let connection = warehouse.connect().await;
    assert_has(&connection.run("CALL system.maintain()").await.warnings().concat(), "no table");
    connection.run("CREATE NAMESPACE db").await;
    connection.run("CREATE NAMESPACE db.inner").await;
    for table in ["db.a", "db.b", "db.inner.c", "outside"] {
        connection.create_accounts(table, configuration).await;
        connection.run(&format!("DELETE FROM {table} WHERE id = 0")).await;
    }
    let lost = connection.rows("SELECT _file FROM db.a WHERE id = 1").await.remove(0);
    fs::remove_file(rowmark_table::local_path(&lost).unwrap()).unwrap();

    let (fresh, call) = (warehouse.connect().await, "CALL system.maintain('db')");
    let rows = fresh.records(call).await;
    let seen: Vec<_> =
        rows.iter().map(|row| format!("{} {}", row["table"], row["status"])).collect();
    assert_eq!(seen, ["local.db.a failed", "local.db.b done", "local.db.inner.c done"]);
    assert_has(&fresh.failure(call).await, "cannot maintain local.db.a");
    fresh.assert_refused("CALL system.maintain('nowhere')", "nowhere").await;
}

async fn a_table_can_opt_out(configuration: Configuration) {
    let (_warehouse, connection) = Warehouse::with_accounts(configuration).await;
    connection.run("DELETE FROM t WHERE id = 0").await;
    connection
        .run("ALTER TABLE t SET TBLPROPERTIES ('rowmark.maintenance.enabled' = 'false')")
        .await;
    assert_eq!(actions(&connection, MAINTAIN).await, [""; 0]);
    for start in ["ALTER TABLE t SET", "CREATE TABLE u (id INT)"] {
        let misspelt = format!("{start} TBLPROPERTIES ('rowmark.maintenance.enable' = 'true')");
        connection.assert_refused(&misspelt, "did you mean `enabled`").await;
    }
}

#[tokio::test]
async fn a_property_that_another_engine_has_misspelt_stops_maintenance() {
    let (warehouse, _) = Warehouse::with_accounts(Configuration::V3_MERGE_ON_READ).await;
    IcebergFiles::of(&warehouse, "t")
        .commit(|metadata| metadata["properties"]["rowmark.maintenance.enable"] = "false".into())
        .await;
    warehouse.connect().await.assert_refused(MAINTAIN, "did you mean `enabled`").await;
}
