use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

use rowmark::{Control, ErrorKind};

use super::{Limited, MEGABYTES};
use crate::configuration::Configuration;
use crate::intercept::{Step, intercept};
use crate::warehouse::Warehouse;

/// Rows of about 120 bytes, whose text tells their id and their `version`.
fn rows(ids: &str, version: char) -> String {
    format!("SELECT id, lpad(string(id), 100, '{version}') AS v FROM range({ids})")
}

const VERSIONS: &str = "SELECT left(v, 1), count(*), min(id), max(id) FROM t
    WHERE v = lpad(string(id), 100, left(v, 1)) GROUP BY 1";

async fn table(configuration: Configuration, ids: &str) -> Warehouse {
    let warehouse = Warehouse::new();
    let create = format!("CREATE TABLE t {} AS {}", configuration.using(), rows(ids, 'a'));
    warehouse.connect().await.run(&create).await;
    warehouse
}

fn upsert(source: &str) -> String {
    format!(
        "MERGE INTO t USING ({source}) s ON t.id = s.id
         WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_source_beyond_the_limit_spills() {
    for configuration in [Configuration::V2_COPY_ON_WRITE, Configuration::DELTA_WITH_FEATURES] {
        let warehouse = table(configuration, "30000").await;
        let db = Limited::to(&warehouse, MEGABYTES).await;
        let merge = format!(
            "MERGE INTO t USING ({}) s ON t.id = s.id + 0
             WHEN MATCHED AND s.id < 11000 THEN DELETE
             WHEN MATCHED THEN UPDATE SET *
             WHEN NOT MATCHED THEN INSERT *
             WHEN NOT MATCHED BY SOURCE AND t.id >= 500 THEN DELETE",
            rows("10000, 40000", 'b')
        );
        assert_eq!(db.spilling(&merge).await, ["39500 19000 10500 10000"]);
        assert_eq!(db.rows(VERSIONS).await, ["a 500 0 499", "b 29000 11000 39999"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_keys_of_a_subquery_beyond_the_limit_spill() {
    let warehouse = table(Configuration::V3_MERGE_ON_READ, "30000").await;
    let db = Limited::to(&warehouse, MEGABYTES).await;
    let keys = format!("SELECT v FROM ({}) WHERE id != 20000", rows("100, 40000", 'a'));
    let delete = format!("DELETE FROM t WHERE v IN ({keys})");
    assert_eq!(db.spilling(&delete).await, ["29899 0 29899 0"]);
    assert_eq!(db.rows(VERSIONS).await, ["a 101 0 20000"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_subquery_may_repeat_a_key_more_often_than_memory_holds() {
    let warehouse = Warehouse::new();
    let db = Limited::to(&warehouse, MEGABYTES).await;
    db.run("CREATE TABLE t AS SELECT id % 3 AS k FROM range(450000)").await;
    let delete = "DELETE FROM t WHERE k IN (SELECT id % 2 FROM range(400000))";
    assert_eq!(db.rows(delete).await, ["300000 0 300000 0"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_statement_that_fails_or_is_cancelled_leaves_no_spilled_file() {
    let warehouse = table(Configuration::V3_MERGE_ON_READ, "30000").await;
    let (files, source) = (warehouse.files().await, rows("30000", 'b'));

    let db = Limited::to(&warehouse, MEGABYTES).await;
    let error = db.error(&upsert(&format!("{source} UNION ALL SELECT 77, 'again'"))).await;
    assert!(error.message().contains("more than one row of the source"), "{error}");
    assert!(db.spilled() > 0);
    db.assert_tidy().await;

    let control = Control::new();
    let cancelling = control.clone();
    let storage = intercept(move |step, _| {
        if step == Step::Create {
            cancelling.cancel();
        }
        async { Ok(()) }
    });
    let db = Limited::through(&warehouse, MEGABYTES, storage).await;
    let error = db.0.execute_with(&upsert(&source), &control).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert!(db.spilled() > 0);
    db.assert_tidy().await;
    assert_eq!(warehouse.files().await, files);
}

#[tokio::test(flavor = "multi_thread")]
async fn memory_follows_the_change_and_not_the_table() {
    // Ten times the limit.
    let warehouse = table(Configuration::V3_MERGE_ON_READ, "700000").await;
    let db = Limited::to(&warehouse, MEGABYTES).await;

    let nothing = db.report(&upsert(&rows("0", 'b'))).await;
    assert_eq!((nothing.files_read, nothing.rows_updated), (0, 0));
    assert_eq!(db.rows(&upsert(&rows("5, 6", 'b'))).await, ["1 1 0 0"]);
    db.run("SET rowmark.write_mode = 'copy-on-write'").await;
    let update = "UPDATE t SET v = replace(v, 'a', 'c') WHERE id = 699999";
    assert_eq!(db.rows(update).await, ["1 1 0 0"]);
    db.run("RESET").await;
    let usage = db.memory.usage();
    assert!(usage.spilled == 0 && usage.peak < 100_000, "{usage:?}");

    assert_eq!(db.spilling(&upsert(&rows("300000, 400000", 'd'))).await, ["100000 100000 0 0"]);
    let versions = db.rows("SELECT ascii(v), count(*), min(id) FROM t GROUP BY 1").await;
    assert_eq!(versions, ["100 100000 300000", "97 599998 0", "98 1 5", "99 1 699999"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn thousands_of_partitions_get_one_file_each_and_few_are_open_at_once() {
    let warehouse = Warehouse::new();
    let (open, most) = (Arc::new(AtomicI64::new(0)), Arc::new(AtomicI64::new(0)));
    let seen = most.clone();
    let storage = intercept(move |step, _| {
        let change = i64::from(step == Step::Create) - i64::from(step == Step::Finish);
        seen.fetch_max(open.fetch_add(change, SeqCst) + change, SeqCst);
        async { Ok(()) }
    });
    let db = Limited::through(&warehouse, MEGABYTES, storage).await;
    let rows = format!("SELECT *, id % 2000 AS p FROM ({})", rows("40000", 'a'));
    db.spilling(&format!("CREATE TABLE t USING delta PARTITIONED BY (p) AS {rows}")).await;
    assert!(most.load(SeqCst) <= 20, "{most:?} files were open");

    let check = "SELECT count(DISTINCT _file), count(*), sum(id) FROM t
        WHERE p = id % 2000 AND _pos = id DIV 2000 AND v = lpad(string(id), 100, 'a')";
    assert_eq!(warehouse.connect().await.rows(check).await, ["2000 40000 799980000"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn partitions_that_come_in_turn_or_mixed_keep_the_order_of_their_rows() {
    // In turn, the files of the first are closed to let later ones in, and nothing spills.
    for (partition, spills) in [("id DIV 70000", false), ("id % 5", true)] {
        let warehouse = Warehouse::new();
        let db = Limited::to(&warehouse, MEGABYTES).await;
        let using = Configuration::V2_MERGE_ON_READ
            .using_with("'write.parquet.row-group-size-bytes' = '100000'");
        let rows = format!("SELECT id, {partition} AS p FROM range(350000)");
        db.run(&format!("CREATE TABLE t {using} PARTITIONED BY (p) AS {rows}")).await;
        assert_eq!(db.spilled() > 0, spills);
        db.assert_tidy().await;

        let place = if spills { "id DIV 5" } else { "id % 70000" };
        let check = format!("SELECT count(DISTINCT _file), count(*) FROM t WHERE _pos = {place}");
        assert_eq!(db.rows(&check).await, ["5 350000"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_z_order_beyond_the_limit_spills() {
    let warehouse = table(Configuration::DELTA_MERGE_ON_READ, "40000").await;
    let db = Limited::to(&warehouse, MEGABYTES).await;
    db.spilling("OPTIMIZE t ZORDER BY (v, id)").await;
    assert_eq!(db.rows(VERSIONS).await, ["a 40000 0 39999"]);
}
