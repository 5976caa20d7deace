use std::fs::File;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::{ArrowWriter, PARQUET_FIELD_ID_META_KEY};
use rowmark::ErrorKind;

use super::{Limited, MEGABYTES};
use crate::configuration::Configuration;
use crate::iceberg_files::IcebergFiles;
use crate::warehouse::Warehouse;

/// Two tables whose keys overlap in part, repeat, and are at times NULL.
async fn two_tables() -> Warehouse {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    for (table, ids) in [("a", "0, 16000"), ("b", "8000, 28000")] {
        db.run(&format!(
            "CREATE TABLE {table} AS SELECT id, if(id % 4000 = 0, NULL, id DIV 2) AS k,
                    concat(md5(string(id)), repeat('x', 50)) AS s,
                    named_struct('tags', array(md5(string(-id)), NULL)) AS nested
             FROM range({ids})"
        ))
        .await;
    }
    warehouse
}

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_join_gives_the_same_rows_when_it_spills() {
    let warehouse = two_tables().await;
    let (limited, ample) =
        (Limited::to(&warehouse, MEGABYTES).await, Limited::to(&warehouse, 1024).await);
    let of = |t: &str| {
        format!(
            "count({t}.id), sum({t}.id), sum(ascii({t}.s) * {t}.id), sum(ascii({t}.nested.tags[0]) * {t}.id)"
        )
    };
    let (a, b) = (of("a"), of("b"));
    let queries = [
        format!("SELECT {a}, {b} FROM a JOIN b ON a.k <=> b.k"),
        format!("SELECT {a}, {b} FROM a LEFT JOIN b ON a.k = b.k AND a.s < b.s"),
        format!("SELECT {a}, {b} FROM a RIGHT JOIN b ON a.s = b.s AND a.k = b.k"),
        format!("SELECT {a}, {b} FROM a FULL JOIN b ON a.k = b.k"),
        format!("SELECT {a} FROM a LEFT SEMI JOIN b ON a.k = b.k"),
        format!("SELECT {a} FROM a LEFT ANTI JOIN b ON a.k = b.k"),
        "SELECT count(*), max(s), max(n) FROM (SELECT a.s, a.nested AS n0, a.nested.tags[0] AS n FROM a JOIN b ON a.k = b.k LIMIT 99999)".into(),
    ];
    for query in queries {
        assert_eq!(limited.spilling(&query).await, ample.rows(&query).await, "{query}");
    }
    assert_eq!(ample.spilled(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_join_that_spills_keeps_the_order_the_grouping_and_the_limit_that_its_plan_counts_on() {
    let warehouse = two_tables().await;
    let db = Limited::to(&warehouse, MEGABYTES).await;

    let ordered =
        "SELECT r.id, a.s, a.nested FROM a JOIN range(50000) r ON a.id = r.id ORDER BY r.id";
    let rows = db.try_cells(ordered).await.unwrap();
    assert!(rows.iter().map(|row| row[0].parse::<u32>().unwrap()).eq(0..16_000));
    assert!(db.spilled() > 0);

    let grouped = "SELECT count(*), max(n), count(s), count(t) FROM (
        SELECT g.k, count(*) AS n, max(a.s) AS s, max(a.nested.tags[0]) AS t
        FROM a JOIN (SELECT id % 8000 AS k FROM b GROUP BY 1) g ON a.id DIV 2 = g.k GROUP BY g.k)";
    assert_eq!(db.spilling(grouped).await, ["8000 2 8000 8000"]);
    assert_eq!(db.spilling("SELECT * FROM a JOIN b ON a.k = b.k LIMIT 700").await.len(), 700);
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_with_a_null_key_are_spread_over_a_join() {
    let warehouse = Warehouse::new();
    let db = Limited::to(&warehouse, MEGABYTES).await;
    let side = |rows| {
        format!(
            "(SELECT if(id < 5, id, NULL) AS k, lpad(string(id), 200, 'x') AS s FROM range({rows}))"
        )
    };
    let query = format!(
        "SELECT count(a.s), count(b.s), count(*) FROM {} a FULL JOIN {} b ON a.k = b.k",
        side(30_000),
        side(30_001)
    );
    assert_eq!(db.spilling(&query).await, ["30000 30001 59996"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sort_spills_runs_and_merges_them_in_several_passes() {
    let warehouse = Warehouse::new();
    let db = Limited::to(&warehouse, MEGABYTES).await;
    let rows = "SELECT id * 7919 % 60000 AS n, array(lpad(string(id * 7919 % 60000), 60, '0')) AS s FROM range(60000)";
    let sorted = db.try_cells(&format!("{rows} ORDER BY n DESC")).await.unwrap();
    assert!(
        sorted.into_iter().eq((0..60_000).rev().map(|n| [n.to_string(), format!("[{n:060}]")]))
    );
    assert!(db.spilled() > 0);
    db.assert_tidy().await;

    // With the memory taken, each of 70 batches is a run.
    let mut taken = db.memory.reserve(0);
    taken.resize(db.memory.for_work());
    let rows = "SELECT id % 70 * 1000 + id DIV 8192 AS n, repeat('x', 500) AS s FROM range(573440) WHERE id % 8192 < 280";
    let sorted = db.try_cells(&format!("{rows} ORDER BY n")).await.unwrap();
    let sorted: Vec<u32> = sorted.iter().map(|row| row[0].parse().unwrap()).collect();
    assert!(sorted.is_sorted() && sorted.len() == 70 * 280);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_aggregate_spills() {
    let warehouse = Warehouse::new();
    let db = Limited::to(&warehouse, MEGABYTES).await;
    let groups = "SELECT count(*) AS n, sum(id) AS total FROM range(300000) GROUP BY id % 150000";
    let query = format!("SELECT count(*), min(n), max(n), sum(total) FROM ({groups})");
    assert_eq!(db.spilling(&query).await, ["150000 2 2 44999850000"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_spill_fails_and_names_the_limit() {
    let warehouse = Warehouse::new();
    let db = Limited::to(&warehouse, MEGABYTES).await;
    let side = |rows| {
        format!(
            "(SELECT id, id DIV 99999 AS k, lpad(string(id), 300, 'x') AS s FROM range({rows}))"
        )
    };
    let join = |on| {
        format!("SELECT max(a.s), max(b.s) FROM {} a JOIN {} b ON {on}", side(40_000), side(40_001))
    };
    let cases = [
        (join("a.id < b.id"), "a join without an equality"),
        (join("a.k = b.k"), "a join in which so many rows have the same key"),
        (
            format!("SELECT * FROM {} ORDER BY s LIMIT 39999", side(40_000)),
            "ORDER BY with so large a LIMIT",
        ),
    ];
    for (query, work) in cases {
        let error = db.error(&query).await;
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert_eq!(error.message(), format!("{work} needs more memory than the limit of 8MB"));
        assert!(error.to_string().contains("--memory-limit"), "{error}");
        db.assert_tidy().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn statements_that_run_at_once_share_the_limit() {
    let warehouse = two_tables().await;
    let db = Limited::to(&warehouse, 4 * MEGABYTES).await;
    let sorted = "SELECT * FROM a ORDER BY s";
    let expected = db.try_cells(sorted).await.unwrap();
    assert_eq!(db.spilled(), 0, "one fits");

    // A sort holds its memory until its last row has been read.
    let mut waiting = Vec::new();
    while db.spilled() == 0 {
        assert!(waiting.len() < 8, "they hold more than the limit");
        let mut output = db.run(sorted).await;
        futures::StreamExt::next(&mut output).await.unwrap().unwrap();
        waiting.push(output);
    }
    assert_eq!(db.try_cells(sorted).await.unwrap(), expected);
    drop(waiting);
    db.assert_tidy().await;
}

/// Keys are pairs of a number's quotient and remainder by 1,000, with NULL for a remainder of 7.
async fn delete_pairs(table: &IcebergFiles, numbers: impl Iterator<Item = i64> + Clone) {
    let field = |name, id: &str| {
        let id = [(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_owned())];
        Field::new(name, DataType::Int64, true).with_metadata(id.into())
    };
    let columns: Vec<ArrayRef> = vec![
        Arc::new(Int64Array::from_iter_values(numbers.clone().map(|n| n / 1000))),
        Arc::new(Int64Array::from_iter(numbers.map(|n| Some(n % 1000).filter(|b| *b != 7)))),
    ];
    let schema = Arc::new(Schema::new(vec![field("a", "1"), field("b", "2")]));
    let keys = RecordBatch::try_new(schema.clone(), columns).unwrap();
    let write = |file: &std::path::Path| {
        let mut writer = ArrowWriter::try_new(File::create(file).unwrap(), schema, None).unwrap();
        writer.write(&keys).unwrap();
        writer.close().unwrap();
    };
    table.commit_deletes(None, vec![1.into(), 2.into()], keys.num_rows(), write).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_million_composite_equality_deletes_are_applied_within_the_limit() {
    let warehouse = Warehouse::new();
    let db = Limited::to(&warehouse, 4 * MEGABYTES).await;
    let rows =
        |ids| format!("SELECT id DIV 1000 AS a, nullif(id % 1000, 7) AS b, id FROM range({ids})");
    db.run(&format!(
        "CREATE TABLE t {} AS {}",
        Configuration::V2_MERGE_ON_READ.using(),
        rows("20000")
    ))
    .await;
    db.run("DELETE FROM t WHERE id = 0").await;

    let table = IcebergFiles::of(&warehouse, "t");
    delete_pairs(&table, 10..1_000_010).await;
    // These rows are newer than their deletes, but for one that is deleted again.
    db.run(&format!("INSERT INTO t {}", rows("1005, 1009"))).await;
    delete_pairs(&table, [3, 1006].into_iter()).await;

    let left = ["1", "1005", "1007", "1008", "2", "4", "5", "6", "7", "8", "9"];
    assert_eq!(db.spilling("SELECT id FROM t").await, left);
}
