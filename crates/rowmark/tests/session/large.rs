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

/// Few groups are gathered by us, and many by DataFusion, which takes over in mid-stream.
#[tokio::test(flavor = "multi_thread")]
async fn strings_group_as_the_numbers_that_they_stand_for() {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    for (table, number) in [("few", "id % 7"), ("more", "id % 900"), ("many", "id DIV 20")] {
        db.run(&format!(
            "CREATE TABLE {table} PARTITIONED BY (part) AS
             SELECT *, concat(repeat('x', CAST(k % 3 AS INT) * 9), CAST(k AS STRING)) AS name
             FROM (SELECT id, id % 3 AS part, nullif({number}, 5) AS k, md5(CAST(id AS STRING)) AS v
                   FROM range(60000))"
        ))
        .await;
        db.run(&format!("DELETE FROM {table} WHERE id % 11 = 0")).await;
        let figures = "count(*), min(k), max(k), sum(id), max(v)";
        let by = |key| format!("SELECT {figures} FROM {table} GROUP BY {key} ORDER BY 2");
        let plan = db.rows(&format!("EXPLAIN {}", by("name"))).await.concat();
        assert!(plan.contains("mode=Partial"), "{plan}");
        assert_eq!(db.rows(&by("name")).await, db.rows(&by("k")).await, "{table}");
    }
}

/// Each share of rows is picked in another way, and so is each kind of column.
#[tokio::test(flavor = "multi_thread")]
async fn any_share_of_a_row_group_is_read_exactly() {
    const ROWS: &str = "SELECT id, CAST(id * 7919 % 100003 AS DECIMAL(12, 2)) AS price,
        CAST(nullif(id % 9, 4) - 5 AS DECIMAL(18, 3)) AS fee, CAST(id % 100 AS TINYINT) AS tiny,
        concat('one of a few long names ', CAST(id % 13 AS STRING)) AS name,
        if(id < 9000 OR id % 5 = 0, NULL, CAST(id % 3 AS STRING)) AS sparse,
        md5(CAST(id AS STRING)) AS text, named_struct('a', array(id), 'b', 'same') AS nested
        FROM range(26001)";
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    db.run(&format!("CREATE TABLE t USING delta AS {ROWS} ORDER BY id")).await;

    let wanted = ["id % 97 != 0", "id % 10 != 3", "id % 3 = 1", "id % 40 = 1"];
    let gap = "id % 7 != 0 AND (id < 8000 OR id > 17000)";
    for condition in wanted.into_iter().chain([gap]) {
        let read = |from: &str| format!("SELECT * FROM {from} WHERE {condition} ORDER BY id");
        let expected = db.rows(&read(&format!("({ROWS})"))).await;
        assert!(db.rows(&read("t")).await == expected, "{condition}");
        db.run(&format!("DELETE FROM t WHERE NOT ({condition})")).await;
        assert!(db.rows("SELECT * FROM t ORDER BY id").await == expected, "only {condition}");
        db.run("RESTORE TABLE t TO VERSION AS OF 0").await;
    }
}
