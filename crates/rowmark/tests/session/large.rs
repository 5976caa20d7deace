//! Statements that span many batches, files and threads.

use crate::configuration::Configuration;
use crate::memory::Limited;
use crate::warehouse::Warehouse;

#[tokio::test(flavor = "multi_thread")]
async fn unique_keys_in_many_iceberg_files_are_not_taken_for_duplicates() {
    merge_unique_keys_in_many_files(Configuration::V2_COPY_ON_WRITE).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn unique_keys_in_many_delta_files_are_not_taken_for_duplicates() {
    merge_unique_keys_in_many_files(Configuration::DELTA_MERGE_ON_READ).await;
}

async fn merge_unique_keys_in_many_files(on: Configuration) {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    db.run(&format!(
        "CREATE TABLE t {} PARTITIONED BY (block) AS
         SELECT id, id DIV 100000 AS block, 0 AS n FROM range(500000)",
        on.using()
    ))
    .await;

    let merge = |source| {
        format!("MERGE INTO t USING {source} s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = 1")
    };
    assert_eq!(db.rows(&merge("t")).await, ["500000 500000 0 0"]);
    assert_eq!(
        db.rows("SELECT count(*), sum(id), sum(n) FROM t").await,
        ["500000 124999750000 500000"]
    );

    let one_repeated = "(SELECT id FROM range(400000, 500000) UNION ALL SELECT 499999)";
    let error = db.error(&merge(one_repeated)).await;
    assert!(error.to_string().contains("more than one row of the source"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_million_composite_keys_are_merged_within_the_memory_limit() {
    let warehouse = Warehouse::new();
    let db = Limited::to(&warehouse, 32).await;
    let keys = |range| format!("SELECT id DIV 1000 AS a, id % 1000 AS b FROM range({range})");
    let using = Configuration::V3_MERGE_ON_READ.using();
    db.run(&format!("CREATE TABLE t {using} AS {}", keys("1000000"))).await;

    let merge = format!(
        "MERGE INTO t USING ({}) s ON t.a = s.a AND t.b = s.b
         WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *",
        keys("1500, 1001500")
    );
    assert_eq!(db.spilling(&merge).await, ["1000000 0 998500 1500"]);
    let left = "SELECT a, count(*), max(b) FROM t GROUP BY a";
    assert_eq!(db.rows(left).await, ["0 1000 999", "1 500 499", "1000 1000 999", "1001 500 499"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_list_of_thousands_of_keys_does_not_overflow_the_stack() {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    db.run("CREATE TABLE t AS SELECT id FROM range(30000)").await;

    let listed: Vec<_> = (0..10_000).map(|n| (n * 3).to_string()).collect();
    let delete = format!("DELETE FROM t WHERE id IN ({})", listed.join(", "));
    assert_eq!(db.rows(&delete).await, ["10000 0 10000 0"]);
    let chained: Vec<_> = (0..500).map(|n| format!("id = {}", n * 3 + 1)).collect();
    let delete = format!("DELETE FROM t WHERE {}", chained.join(" OR "));
    assert_eq!(db.rows(&delete).await, ["500 0 500 0"]);
    assert_eq!(db.rows("SELECT count(*), min(id) FROM t").await, ["19500 2"]);
}

/// A vector stores few, many and consecutive positions in three ways, for each 65,536 of them.
#[tokio::test(flavor = "multi_thread")]
async fn a_delta_vector_grows_over_several_row_groups() {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    db.run("CREATE TABLE t USING delta AS SELECT id FROM range(200000) ORDER BY id").await;

    let mut left: Vec<u64> = (0..200_000).collect();
    type Test = fn(&u64) -> bool;
    let deletes: [(&str, Test); 3] = [
        ("id % 40000 = 7", |id| id % 40_000 == 7),
        ("id < 70000 AND id % 3 = 0", |id| *id < 70_000 && id % 3 == 0),
        ("id BETWEEN 120000 AND 199990", |id| (120_000..=199_990).contains(id)),
    ];
    for (condition, holds) in deletes {
        let report = db.report(&format!("DELETE FROM t WHERE {condition}")).await;
        let deleted = left.extract_if(.., |id| holds(id)).count() as u64;
        assert_eq!((report.rows_deleted, report.data_files_added), (deleted, 0), "{condition}");
        let totals = warehouse.connect().await.rows("SELECT count(*), sum(id) FROM t").await;
        assert_eq!(totals, [format!("{} {}", left.len(), left.iter().sum::<u64>())]);
    }
}
