//! Each signal alone brings about its action: once, with its reason in the audit, and no row changed.

use std::fs;
use std::time::Duration;

use rowmark_ops::health::{Debt, Scan, Usage};
use rowmark_table::{Clock, Environment, OwnFolder};

use super::MAINTAIN;
use crate::configuration::Configuration;
use crate::iceberg_files::IcebergFiles;
use crate::warehouse::{Connection, Warehouse, assert_has};

on_every_marking_table!(dead_rows, small_files);
on_both_formats!(
    retention,
    orphans,
    a_due_erasure,
    a_slowdown,
    a_slowdown_lasts_while_its_cure_is_put_off,
    a_slowdown_without_debt,
    rewrites_sort_by_the_filtered_column
);

const DAY: Duration = Duration::from_secs(86_400);

struct Table {
    warehouse: Warehouse,
    connection: Connection,
}

impl Table {
    /// Of the ids 0 to 99, in one file.
    async fn new(configuration: Configuration, properties: &str) -> Self {
        let warehouse = Warehouse::new();
        let connection = warehouse.connect().await;
        let using = configuration.using_with(&format!("'a' = 'b'{properties}"));
        connection
            .run(&format!("CREATE TABLE t {using} AS SELECT id, 99 - id AS down FROM range(100)"))
            .await;
        Self { warehouse, connection }
    }

    async fn insert(&self, files: i64) {
        for _ in 0..files {
            self.connection.run("INSERT INTO t SELECT max(id) + 1, min(down) - 1 FROM t").await;
        }
    }

    async fn assert_nothing(&self) {
        let files = self.warehouse.files().await;
        assert_eq!(self.connection.rows(MAINTAIN).await, [""; 0]);
        assert_eq!(self.warehouse.files().await, files);
    }

    async fn assert_only(&self, action: &str, reason: &str) {
        let (connection, all) = (&self.connection, "SELECT * FROM t");
        let (rows, taken) = (connection.rows(all).await, connection.records(MAINTAIN).await);
        assert_eq!(
            taken.iter().map(|it| [&it["action"], &it["status"]]).collect::<Vec<_>>(),
            [[action, "done"]],
            "{taken:?}"
        );
        assert_has(&taken[0]["reason"], reason);
        assert_eq!(connection.rows(all).await, rows);
        let audited =
            connection.rows("SELECT reason FROM t.audit WHERE agent = 'rowmark maintain'").await;
        assert!(
            audited.contains(&taken[0]["reason"])
                || action == "finish_erasures" && !audited.is_empty(),
            "{audited:?}"
        );
        self.assert_nothing().await;
    }

    /// Five scans, as a server records them.
    async fn scanned(&self, millis: f64, rows: u64) {
        let detail = self.connection.records("DESCRIBE DETAIL t").await.remove(0);
        let own = OwnFolder::at("t", &detail["location"], &detail["id"], &Environment::system());
        let scan = |_| {
            let time_ms = self.warehouse.clock.now_ms();
            Scan {
                time_ms,
                shape: "q".into(),
                millis: Some(millis),
                rows,
                columns: vec!["down".into()],
            }
        };
        let scans = (0..5).map(scan).collect();
        Usage::update(&own, |usage| usage.add(scans, Debt::default())).await.unwrap();
    }

    async fn is_sorted_downwards(&self) -> bool {
        let steps =
            "SELECT down - lag(down) OVER (PARTITION BY _file ORDER BY _pos) AS step FROM t";
        self.connection.rows(&format!("SELECT min(step) > 0 FROM ({steps})")).await == ["true"]
    }
}

async fn dead_rows(configuration: Configuration) {
    let table = Table::new(configuration, "").await;
    table.connection.run("DELETE FROM t WHERE id < 19").await;
    table.assert_nothing().await;
    table.connection.run("DELETE FROM t WHERE id = 19").await;
    table.assert_only("purge", "20% dead rows").await;
}

async fn small_files(configuration: Configuration) {
    let table = Table::new(configuration, "").await;
    table.insert(8).await;
    table.assert_nothing().await;
    table.insert(1).await;
    table.assert_only("bin_pack", "10 files are small").await;
}

#[tokio::test]
async fn piled_up_deletes() {
    let table =
        Table::new(Configuration::V3_MERGE_ON_READ, ", 'rowmark.maintenance.delete-files' = '3'")
            .await;
    for id in 0..3 {
        table.assert_nothing().await;
        IcebergFiles::of(&table.warehouse, "t").delete_equal(&[id]).await;
    }
    table.assert_only("restate_deletes", "3 or more equality delete files").await;
    assert_eq!(
        table.connection.rows("SELECT deletion_vectors, equality_delete_files FROM t.health").await,
        ["1 0"]
    );
}

#[tokio::test]
async fn dangling_deletes() {
    let table = Table::new(Configuration::V2_MERGE_ON_READ, "").await;
    IcebergFiles::of(&table.warehouse, "t").delete_equal(&[7]).await;
    table.assert_nothing().await;
    let gone = [("file:///gone.parquet", 1)];
    IcebergFiles::of(&table.warehouse, "t").delete_positions(&gone).await;
    table.assert_only("drop_dangling_deletes", "no data file").await;
}

#[tokio::test]
async fn small_manifests() {
    let table = Table::new(
        Configuration::V3_MERGE_ON_READ,
        ", 'rowmark.maintenance.small-manifests' = '4'",
    )
    .await;
    table.insert(2).await;
    table.assert_nothing().await;
    table.insert(1).await;
    table.assert_only("rewrite_manifests", "4 manifests").await;
}

#[tokio::test]
async fn commits_without_a_checkpoint() {
    let table = Table::new(
        Configuration::DELTA_MERGE_ON_READ,
        ", 'rowmark.maintenance.checkpoint-commits' = '4'",
    )
    .await;
    table.insert(2).await;
    table.assert_nothing().await;
    table.insert(1).await;
    table.assert_only("checkpoint", "4 commits").await;
}

#[tokio::test]
async fn rows_that_are_not_clustered() {
    let table = Table::new(Configuration::DELTA_MERGE_ON_READ, "").await;
    table.connection.run("INSERT INTO t SELECT id, -id FROM range(100, 140000)").await;
    table.assert_nothing().await;
    table.connection.run("ALTER TABLE t CLUSTER BY (down)").await;
    table.assert_only("cluster", "not clustered").await;
    assert!(table.is_sorted_downwards().await);
}

async fn retention(configuration: Configuration) {
    let month = ", 'history.expire.max-snapshot-age-ms' = '2592000000', 'delta.deletedFileRetentionDuration' = 'interval 30 days'";
    let table = Table::new(configuration, month).await;
    table.connection.run("INSERT OVERWRITE t VALUES (1, 1)").await;
    table.warehouse.pass_time(29 * DAY).await;
    table.assert_nothing().await;
    table.warehouse.pass_time(2 * DAY).await;
    table.assert_only("expire", "retention").await;
}

async fn orphans(configuration: Configuration) {
    let table = Table::new(configuration, "").await;
    let stray = table.warehouse.path().join("default/t/data/stray.parquet");
    fs::create_dir_all(stray.parent().unwrap()).unwrap();
    fs::write(&stray, "left behind").unwrap();
    table.warehouse.pass_time(4 * DAY).await;
    table.assert_nothing().await;
    table.warehouse.pass_time(4 * DAY).await;
    table.assert_only("remove_orphans", "no version names").await;
    assert!(!stray.exists());
}

#[tokio::test]
async fn a_file_beside_the_folders_of_an_iceberg_table_is_no_signal() {
    let table = Table::new(Configuration::V3_MERGE_ON_READ, "").await;
    fs::write(table.warehouse.path().join("default/t/notes.txt"), "somebody's").unwrap();
    table.warehouse.pass_time(30 * DAY).await;
    table.assert_nothing().await;
}

async fn a_due_erasure(configuration: Configuration) {
    let table = Table::new(configuration, "").await;
    table
        .connection
        .run("CALL system.erase('t', 'id = 5', reason => 'r', requested_by => 'w', due => '2d')")
        .await;
    table.assert_nothing().await;
    table.warehouse.pass_time(DAY).await;
    table.assert_only("finish_erasures", "1 erasure request is due").await;
    assert_eq!(table.connection.records("CALL system.erasures('t')").await[0]["state"], "verified");
}

async fn a_slowdown(configuration: Configuration) {
    let table = Table::new(configuration, "").await;
    table.connection.run("DELETE FROM t WHERE id < 5").await;
    table.scanned(100.0, 1000).await;
    for (millis, rows) in [(140.0, 1000), (300.0, 3000)] {
        table.scanned(millis, rows).await;
        table.assert_nothing().await;
    }
    table.scanned(300.0, 1000).await;
    table.assert_only("purge", "scans take 3.0 times as long").await;
}

async fn a_slowdown_lasts_while_its_cure_is_put_off(configuration: Configuration) {
    let table = Table::new(configuration, ", 'rowmark.maintenance.small-file-bytes' = '0'").await;
    table.connection.run("INSERT INTO t SELECT id, 99 - id FROM range(100, 200)").await;
    table.connection.run("DELETE FROM t WHERE id % 100 < 5").await;
    for millis in [100.0, 300.0] {
        table.scanned(millis, 1000).await;
    }
    let plan = table.connection.records("CALL system.maintain('t', dry_run => true)").await;
    let most = plan[0]["cost_bytes"].parse::<u64>().unwrap() * 3 / 4;
    let call = format!("CALL system.maintain('t', max_bytes => {most})");
    let taken = table.connection.records(&call).await;
    assert_eq!(taken.iter().map(|it| &it["status"]).collect::<Vec<_>>(), ["done", "deferred"]);
    table.assert_only("purge", "scans take 3.0 times as long").await;
}

async fn a_slowdown_without_debt(configuration: Configuration) {
    let table = Table::new(configuration, ", 'rowmark.maintenance.small-file-bytes' = '0'").await;
    table.insert(9).await;
    table.scanned(100.0, 1000).await;
    table.assert_nothing().await;
    table.scanned(200.0, 1000).await;
    // What is put off is still due.
    table.connection.run("CALL system.maintain('t', max_time => '0s')").await;
    table.assert_only("cluster", "look into 10 files").await;
    assert!(table.is_sorted_downwards().await);

    table.insert(9).await;
    table.scanned(100.0, 1000).await;
    table.scanned(200.0, 1000).await;
    table.assert_nothing().await;
}

async fn rewrites_sort_by_the_filtered_column(configuration: Configuration) {
    let table = Table::new(configuration, "").await;
    table.scanned(1.0, 100).await;
    table.connection.run("DELETE FROM t WHERE id % 2 = 0").await;
    assert!(!table.is_sorted_downwards().await);
    table.assert_only("purge", "50% dead rows").await;
    assert!(table.is_sorted_downwards().await);
}
