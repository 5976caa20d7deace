//! `t.health`, `t.file_health` and the procedure `health`. The random test checks their counts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rowmark_table::{Error, ErrorKind};

use crate::configuration::Configuration;
use crate::intercept::{Step, intercept};
use crate::warehouse::{Connection, Warehouse, assert_has};

on_every_marking_table!(
    the_lag_is_that_of_the_first_delete,
    a_lag_beyond_the_latest_commits_is_marked,
    a_file_lists_its_deletes
);
on_both_formats!(
    a_check_fails_once_a_threshold_is_crossed,
    a_probe_is_remembered,
    copying_shows_as_write_amplification
);

const HOUR: Duration = Duration::from_secs(3600);

async fn figures(connection: &Connection, arguments: &str) -> BTreeMap<String, String> {
    let lines = connection.records(&format!("CALL system.health('t'{arguments})")).await;
    let text = |line: &BTreeMap<String, String>| {
        line[if line["detail"] == "NULL" { "value" } else { "detail" }].clone()
    };
    lines.iter().map(|line| (line["metric"].clone(), text(line))).collect()
}

/// A Delta commit without a timestamp of its own goes by its file's.
async fn pass(warehouse: &Warehouse, hours: u32) {
    warehouse.pass_time(hours * HOUR).await;
}

async fn the_lag_is_that_of_the_first_delete(configuration: Configuration) {
    let (warehouse, connection) = Warehouse::with_accounts(configuration).await;
    pass(&warehouse, 100).await;
    connection.run("DELETE FROM t WHERE id = 0").await;
    pass(&warehouse, 30).await;
    connection.run("DELETE FROM t WHERE id IN (1, 2, 4)").await;
    pass(&warehouse, 2).await;

    let sql = "SELECT partition.branch, dead_rows, delete_density, compaction_lag_seconds DIV 3600, recent_churn, estimates FROM t.health";
    assert_eq!(
        connection.rows(sql).await,
        [
            "a 3 0.75 32 2 [reclaimable_bytes]",
            "b 1 0.25 2 1 [reclaimable_bytes]",
            "c 0 0.0 NULL 0 []"
        ]
    );
}

async fn a_lag_beyond_the_latest_commits_is_marked(configuration: Configuration) {
    let (warehouse, connection) = Warehouse::with_accounts(configuration).await;
    connection.run("DELETE FROM t WHERE id = 0").await;
    pass(&warehouse, 5).await;
    for _ in 0..100 {
        connection.run("INSERT INTO t VALUES (20, 'z', 0)").await;
    }
    pass(&warehouse, 2).await;
    let sql = "SELECT compaction_lag_seconds DIV 3600, array_contains(estimates, 'compaction_lag_seconds') FROM t.health WHERE dead_rows > 0";
    assert_eq!(connection.rows(sql).await, ["2 true"]);
}

#[tokio::test]
async fn a_commit_may_expire_while_health_is_read() {
    let (warehouse, connection) =
        Warehouse::with_accounts(Configuration::DELTA_MERGE_ON_READ).await;
    connection.run("DELETE FROM t WHERE id = 0").await;
    let version = connection.records("DESCRIBE HISTORY t").await[0]["version"].clone();
    connection.run("INSERT INTO t VALUES (20, 'z', 0)").await;
    let (reads, last) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(usize::MAX)));
    let (counted, failing, name) = (reads.clone(), last.clone(), format!("/{version:0>20}.json"));
    let storage = intercept(move |step, location| {
        let is_gone = matches!(step, Step::Read(_))
            && location.ends_with(&name)
            && counted.fetch_add(1, Ordering::SeqCst) + 1 == failing.load(Ordering::SeqCst);
        async move { if is_gone { Err(Error::new(ErrorKind::NotFound, location)) } else { Ok(()) } }
    });
    let sql = "SELECT array_contains(estimates, 'compaction_lag_seconds') FROM t.health WHERE dead_rows > 0";
    assert_eq!(warehouse.connect_through(storage.clone()).await.rows(sql).await, ["false"]);
    last.store(reads.swap(0, Ordering::SeqCst), Ordering::SeqCst);
    assert_eq!(warehouse.connect_through(storage).await.rows(sql).await, ["true"]);
}

async fn a_file_lists_its_deletes(configuration: Configuration) {
    let (_warehouse, connection) = Warehouse::with_accounts(configuration).await;
    let first = connection.records("DESCRIBE HISTORY t").await[0]["version"].clone();
    connection.run("DELETE FROM t WHERE id = 5").await;
    let kind = if configuration == Configuration::V2_MERGE_ON_READ { "position" } else { "vector" };
    let marked = "SELECT partition.branch, live_rows, deletes[0].kind, deletes[0].file_path FROM t.file_health WHERE size(deletes) > 0";
    let path = connection.rows("SELECT file_path FROM t.delete_files").await.remove(0);
    assert_eq!(connection.rows(marked).await, [format!("b 3 {kind} {path}")]);
    assert_eq!(
        connection
            .rows(&format!("SELECT sum(dead_rows) FROM t.file_health VERSION AS OF {first}"))
            .await,
        ["0"]
    );
}

async fn a_check_fails_once_a_threshold_is_crossed(configuration: Configuration) {
    let (warehouse, connection) = Warehouse::with_accounts(configuration).await;
    let (check, files) = ("CALL system.health('t', check => true)", warehouse.files().await);
    assert_eq!(connection.run(check).await.failure(), None);
    let healthy = figures(&connection, "").await;
    assert_has(&healthy["advice"], "healthy");
    assert_has(
        &healthy["shuts_out"],
        if configuration.is_delta() { "deletion vectors" } else { "version 3" },
    );
    assert_eq!(warehouse.files().await, files);

    connection.run("DELETE FROM t WHERE id = 5").await;
    assert_has(&connection.failure(check).await, "in branch=b, 1 file has 25% dead rows");
    connection
        .run("ALTER TABLE t SET TBLPROPERTIES ('rowmark.maintenance.purge-density' = '0.6')")
        .await;
    assert_eq!(connection.run(check).await.failure(), None);

    connection
        .run("CALL system.erase('t', 'id = 0', reason => 'r', requested_by => 'w', due => '1h')")
        .await;
    pass(&warehouse, 2).await;
    assert_has(&connection.failure(check).await, "overdue");
    assert_eq!(figures(&connection, "").await["overdue_erasures"], "1.0");
}

async fn a_probe_is_remembered(configuration: Configuration) {
    let (_warehouse, connection) = Warehouse::with_accounts(configuration).await;
    connection.run("DELETE FROM t WHERE id = 5").await;
    assert!(
        figures(&connection, ", probe => true").await["scan_cost_of_deletes"]
            .parse::<f64>()
            .unwrap()
            > 0.0
    );
    let history = connection.records("CALL system.health_history('t')").await;
    let seen: Vec<_> = history
        .iter()
        .map(|it| ["kind", "live_rows", "dead_rows"].map(|name| it[name].as_str()))
        .collect();
    assert_eq!(seen, [["scan", "11", "NULL"], ["debt", "11", "1"]]);
}

async fn copying_shows_as_write_amplification(configuration: Configuration) {
    let warehouse = Warehouse::new();
    let connection = warehouse.connect().await;
    connection
        .run(&format!(
            "CREATE TABLE t {} AS SELECT id, md5(string(id)) AS v FROM range(5000)",
            configuration.using()
        ))
        .await;
    let amplification = async || {
        figures(&connection, "").await["write_amplification"].parse::<f64>().unwrap().round()
    };
    connection.run("DELETE FROM t WHERE id = 1").await;
    assert_eq!(amplification().await, 1.0);
    connection.run("SET rowmark.write_mode = 'copy-on-write'").await;
    for id in [2, 3] {
        connection.run(&format!("DELETE FROM t WHERE id = {id}")).await;
    }
    assert_eq!(amplification().await, 3.0);
}
