//! Statements and files at the limits, and beyond them. These tests run on Tokio's default stacks.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::time::Duration;

use rowmark::ErrorKind;
use rowmark_table::limits;

use crate::configuration::Configuration;
use crate::warehouse::{Connection, Warehouse};

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    format!("{}{core}{}", open.repeat(depth), close.repeat(depth))
}

fn numbered(count: usize, part: impl Fn(usize) -> String) -> String {
    (1..=count).map(part).collect()
}

/// Each named query is `step` on the one before it, which is called `$`.
fn named_queries(count: usize, step: &str) -> String {
    let query = |n| format!(", c{n} AS ({})", step.replace('$', &format!("c{}", n - 1)));
    format!("WITH c0 AS (SELECT id FROM t){} SELECT * FROM c{count}", numbered(count, query))
}

fn delete_unless_in(subqueries: usize) -> String {
    format!(
        "DELETE FROM t WHERE true{}",
        numbered(subqueries, |n| format!(" AND id NOT IN (SELECT {n})"))
    )
}

async fn one_row() -> (Warehouse, Connection) {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    db.run("CREATE TABLE t AS SELECT id FROM range(1)").await;
    (warehouse, db)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_statement_near_the_limits_runs() {
    let (_warehouse, db) = one_row().await;
    let run_of_operators = format!("){}", " + id".repeat(95));
    let cases = [
        (format!("SELECT {} FROM t", nested("abs(", "id - 1", ")", 95)), "1"),
        (format!("SELECT {} FROM t", nested("1 + (", "id", &run_of_operators, 2)), "2"),
        (format!("SELECT 1{} FROM t", " + id".repeat(195)), "1"),
        (nested("SELECT id + 1 AS id FROM (", "SELECT id FROM t", ")", 47), "47"),
        (format!("SELECT 1{}", " UNION SELECT 1".repeat(200)), "1"),
        (format!("SELECT 0{}", numbered(60, |n| format!(" EXCEPT SELECT {n}"))), "0"),
        (named_queries(95, "SELECT id + 1 AS id FROM $ LIMIT 5"), "95"),
        (delete_unless_in(70), "1 0 1 0"),
    ];
    for (sql, row) in cases {
        assert_eq!(db.rows(&sql).await, [row], "{sql:.60}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_statement_beyond_the_limits_is_refused() {
    let (_warehouse, db) = one_row().await;
    let run_of_operators = format!("){}", " + id".repeat(95));
    let (nesting, depth) = ("nested too deeply", "more than 400 steps on top of one another");
    let cases = [
        (format!("SELECT 1{}", " ".repeat(limits::SQL_BYTES)), "more than 16MB"),
        (format!("SELECT {} FROM t", nested("1 + (", "id", &run_of_operators, 45)), nesting),
        (format!("SELECT 1 FROM t{}", " PIVOT (sum(id) FOR id IN (1))".repeat(5000)), nesting),
        (format!("SELECT id::INT{} FROM t", "[]".repeat(50_000)), nesting),
        (format!("SELECT 1{}", " EXCEPT SELECT 2".repeat(1000)), depth),
        (format!("SELECT 1 FROM t{}", numbered(5000, |n| format!(", t t{n}"))), depth),
        (named_queries(2000, "SELECT id + 1 AS id FROM $"), depth),
        (named_queries(40, "SELECT a.id FROM $ a, $ b"), "more than 20000 steps"),
        (delete_unless_in(200), depth),
    ];
    for (sql, cause) in cases {
        let error = db.error(&sql).await;
        assert!(error.message().contains(cause), "{sql:.60}: {error}");
    }
}

#[tokio::test]
async fn a_parquet_footer_that_claims_too_much_is_refused_unread() {
    let warehouse = Warehouse::new();
    let (path, claimed) = (warehouse.path().join("huge.parquet"), limits::PARQUET_FOOTER.most + 1);
    let mut file = File::create(&path).unwrap();
    file.seek(SeekFrom::Start(claimed + 4)).unwrap();
    file.write_all(&[&(claimed as u32).to_le_bytes()[..], b"PAR1"].concat()).unwrap();

    let query = format!("SELECT * FROM parquet.`{}`", path.display());
    let error = warehouse.connect().await.error(&query).await;
    assert_eq!(error.kind(), ErrorKind::Corrupt);
    assert!(error.message().contains("huge.parquet is corrupt: a Parquet footer of"), "{error}");
}

#[tokio::test]
async fn a_vector_that_claims_too_much_is_refused_unread() {
    let (warehouse, db) = Warehouse::with_accounts(Configuration::DELTA_MERGE_ON_READ).await;
    db.run("DELETE FROM t WHERE id = 1").await;
    let commit = warehouse.files().await.into_iter().find(|it| it.ends_with("001.json")).unwrap();
    let claim = format!(r#""sizeInBytes":{},"was":"#, limits::VECTOR.most);
    fs::write(&commit, fs::read_to_string(&commit).unwrap().replace(r#""sizeInBytes":"#, &claim))
        .unwrap();

    let error = warehouse.connect().await.error("SELECT * FROM t").await;
    assert_eq!(error.kind(), ErrorKind::Corrupt);
    assert!(error.message().contains(".bin is corrupt: a deletion vector of"), "{error}");
}

#[test]
fn text_is_read_on_a_runtime_with_one_blocking_thread() {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.max_blocking_threads(1).enable_all().build().unwrap().block_on(async {
        let warehouse = Warehouse::new();
        let path =
            warehouse.input("ids.csv", "id".to_owned() + &numbered(999, |id| format!("\n{id}")));
        let (db, sql) =
            (warehouse.connect().await, format!("CREATE TABLE t AS SELECT * FROM csv.`{path}`"));
        let ended = tokio::time::timeout(Duration::from_secs(120), db.run(&sql)).await;
        ended.expect("the reader waits for the thread that it holds");
        assert_eq!(db.rows("SELECT count(*) FROM t").await, ["999"]);
    });
}
