//! A subject stays the same, whatever becomes of the types of its values.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{COMPLETE, erase};
use crate::configuration::Configuration;
use crate::intercept::{Step, intercept};
use crate::warehouse::{Connection, Warehouse, assert_has};

on_both_formats!(
    a_condition_in_another_time_zone_is_another_subject,
    a_float_that_does_not_match_gets_no_tombstone,
    a_stream_refuses_a_key_that_its_tombstones_would_miss,
    a_key_list_follows_its_column_into_a_replaced_table,
);

const DELTA: Configuration = Configuration::DELTA_MERGE_ON_READ;

/// Its column `k` has the `keys`, and `n` counts them from 0.
async fn table(on: Configuration, of: &str, keys: &[&str]) -> (Warehouse, Connection) {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    let using = on.using_with("'delta.enableTypeWidening' = 'true'");
    db.run(&format!("CREATE TABLE t (k {of}, n INT) {using}")).await;
    for (n, key) in keys.iter().enumerate() {
        db.run(&format!("INSERT INTO t VALUES (CAST('{key}' AS {of}), {n})")).await;
    }
    (warehouse, db)
}

fn key_list(warehouse: &Warehouse, key: &str) -> String {
    format!("keys => '{}'", warehouse.input("keys.csv", format!("k\n{key}\n")))
}

fn apply(warehouse: &Warehouse, event: &str) -> String {
    let path = warehouse.input("events.csv", format!("k,n\n{event}\n"));
    format!("CALL system.apply('t', '{path}', 'k', 'n')")
}

#[tokio::test]
async fn a_key_list_follows_its_column_to_a_wider_type() {
    for (from, to, subject, other) in [
        ("DECIMAL(5,2)", "DECIMAL(9,4)", "300", "3"),
        ("INT", "DECIMAL(12,2)", "300", "3"),
        ("INT", "DOUBLE", "300", "3"),
        ("INT", "BIGINT", "300", "3"),
        ("DATE", "TIMESTAMP_NTZ", "2024-01-02", "1970-01-01"),
    ] {
        let (warehouse, db) = table(DELTA, from, &[subject, other]).await;
        let request = db.records(&erase(&key_list(&warehouse, subject))).await.remove(0);
        db.run(&format!("INSERT INTO t VALUES (CAST('{subject}' AS {from}), 2)")).await;
        db.run(&format!("ALTER TABLE t ALTER COLUMN k TYPE {to}")).await;
        assert_eq!(db.run(COMPLETE).await.failure(), None);
        assert_eq!(db.rows("SELECT n FROM t").await, ["1"], "{from} to {to}");

        let id = &request["request"];
        let verify =
            |key| format!("CALL system.verify('t', '{id}', {})", key_list(&warehouse, key));
        assert_eq!(db.run(&verify(subject)).await.failure(), None);
        db.assert_refused(&verify(other), "another subject").await;
    }
}

#[tokio::test]
async fn a_column_that_is_widened_during_an_erasure_stops_it() {
    let (warehouse, rival) = table(DELTA, "DECIMAL(5,2)", &["300", "3"]).await;
    let (rival, is_first) = (Arc::new(rival), Arc::new(AtomicBool::new(true)));
    let db = rival.clone();
    let storage = intercept(move |step, location| {
        let is_due = step == Step::Publish
            && location.contains("/hidden.")
            && is_first.swap(false, Ordering::SeqCst);
        let rival = rival.clone();
        async move {
            if is_due {
                rival.run("ALTER TABLE t ALTER COLUMN k TYPE DECIMAL(9,4)").await;
            }
            Ok(())
        }
    });
    let call = erase(&format!("{}, now => true", key_list(&warehouse, "300")));
    warehouse.connect_through(storage).await.assert_refused(&call, "another type meanwhile").await;
    assert_eq!(db.run(COMPLETE).await.failure(), None);
    assert_eq!(db.rows("SELECT n FROM t").await, ["1"]);
}

async fn a_condition_in_another_time_zone_is_another_subject(on: Configuration) {
    let (_warehouse, db) = table(on, "TIMESTAMP", &["2024-01-01 00:00", "2024-01-01 09:00"]).await;
    let condition = "where => \"k = '2024-01-01 09:00:00'\"";
    db.run("SET TIME ZONE 'Asia/Tokyo'").await;
    db.run(&erase(condition)).await;
    db.run("SET TIME ZONE 'UTC'").await;
    db.run("INSERT INTO t VALUES (TIMESTAMP '2024-01-01 00:00:00', 2)").await;
    db.run(&erase(condition)).await;
    assert_eq!(db.run(COMPLETE).await.failure(), None);
    assert_eq!(db.rows("SELECT n FROM t").await, [""; 0]);
    let requests = db.records("CALL system.erasures('t')").await;
    assert_eq!(requests.len(), 2);
    assert_has(&requests[0]["subject"], "in the time zone Asia/Tokyo");
}

async fn a_float_that_does_not_match_gets_no_tombstone(on: Configuration) {
    let (warehouse, db) = table(on, "FLOAT", &[]).await;
    db.run(&apply(&warehouse, "0.1,1")).await;
    db.run(&erase("where => 'k = 0.1'")).await;
    db.run(&apply(&warehouse, "0.1,2")).await;
    assert_eq!(db.rows("SELECT n FROM t").await, ["2"]);
}

fn replace(on: Configuration, of: &str) -> String {
    format!("CREATE OR REPLACE TABLE t {} AS SELECT CAST(k AS {of}) AS K, n FROM t", on.using())
}

async fn a_stream_refuses_a_key_that_its_tombstones_would_miss(on: Configuration) {
    for (from, to) in [("FLOAT", "DOUBLE"), ("STRING", "INT"), ("INT", "STRING")] {
        let (warehouse, db) = table(on, from, &[]).await;
        db.run(&apply(&warehouse, "7,1")).await;
        db.run(&replace(on, to)).await;
        db.assert_refused(&apply(&warehouse, "7,2"), "would not stop events").await;
    }
    for (from, to, key) in [("INT", "DECIMAL(12,2)", "7"), ("DATE", "TIMESTAMP_NTZ", "2024-01-02")]
    {
        let (warehouse, db) = table(on, from, &[]).await;
        db.run(&apply(&warehouse, &format!("{key},1"))).await;
        db.run(&erase(&key_list(&warehouse, key))).await;
        db.run(&replace(on, to)).await;
        db.run(&apply(&warehouse, &format!("{key},2"))).await;
        assert_eq!(db.rows("SELECT n FROM t").await, [""; 0], "{to}");
    }
}

async fn a_key_list_follows_its_column_into_a_replaced_table(on: Configuration) {
    for (from, to, subject, left) in [
        ("INT", "STRING", "7", &["1"][..]),
        ("STRING", "BIGINT", "7", &["1"]),
        ("DECIMAL(3,1)", "INT", "3.2", &["1", "2"]),
    ] {
        let (warehouse, db) = table(on, from, &[subject, "3"]).await;
        db.run(&erase(&key_list(&warehouse, subject))).await;
        db.run(&format!("INSERT INTO t VALUES (CAST('{subject}' AS {from}), 2)")).await;
        db.run(&replace(on, to)).await;
        assert_eq!(db.run(COMPLETE).await.failure(), None);
        assert_eq!(db.rows("SELECT n FROM t").await, left, "{from} to {to}");
    }
}
