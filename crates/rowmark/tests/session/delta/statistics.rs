//! Bounds that other writers cut, round or compute without NaN must neither hide a row nor vouch
//! for one; and ours must not mislead their readers.

use serde_json::{Value, json};

use crate::configuration::Configuration;
use crate::delta_log::{DeltaLog, statistics};
use crate::warehouse::Warehouse;

on_delta!(
    a_text_bound_that_was_cut_short_hides_no_row,
    a_time_bound_that_was_cut_to_milliseconds_hides_no_row,
    float_bounds_that_leave_out_nan_hide_no_row,
    missing_or_broken_statistics_rule_nothing_in_or_out,
);

fn bounds(min: impl Into<Value>, max: impl Into<Value>) -> Value {
    let (min, max) = (min.into(), max.into());
    let statistics = json!({
        "numRecords": 2, "minValues": {"x": min}, "maxValues": {"x": max}, "nullCount": {"x": 0}
    });
    statistics.to_string().into()
}

/// A file has the row 1 with `values[0]`, the row 2 with `values[1]`, and `statistics`. Each case
/// is a condition and the one row that meets it.
async fn assert_found(
    on: Configuration,
    values: [&str; 2],
    statistics: Value,
    cases: &[(&str, u8)],
) {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    let [first, second] = values;
    for (number, (condition, id)) in cases.iter().enumerate() {
        let (table, case) = (format!("t{number}"), format!("{condition} with {statistics}"));
        let rows = format!("SELECT * FROM VALUES (1, {first}), (2, {second}) AS v(id, x)");
        db.run(&format!("CREATE TABLE {table} {} AS {rows}", on.using())).await;
        DeltaLog::of(&warehouse, &table).edit_adds(|add| add["stats"] = statistics.clone());

        let db = warehouse.connect().await;
        let found = db.rows(&format!("SELECT id FROM {table} WHERE {condition}")).await;
        assert_eq!(found, [id.to_string()], "{case}");
        let counts = db.rows(&format!("DELETE FROM {table} WHERE {condition}")).await;
        assert_eq!(counts, ["1 0 1 0"], "{case}");
        let left = db.rows(&format!("SELECT id FROM {table}")).await;
        assert_eq!(left, [(3 - id).to_string()], "{case}");
    }
}

async fn a_text_bound_that_was_cut_short_hides_no_row(on: Configuration) {
    let (stem, long) = ("k".repeat(32), "concat(repeat('k', 32), '😀')");
    let cases = [
        (&*format!("x = {long}"), 2),
        ("x > concat(repeat('k', 32), '\u{FFFD}')", 2),
        ("x <= concat(repeat('k', 32), '\u{FFFD}')", 1),
    ];
    // Writers mark the cut with a character that they take for the highest, or not at all.
    for mark in ["", "\u{FFFD}", "\u{10FFFF}"] {
        assert_found(on, ["'a'", long], bounds("a", format!("{stem}{mark}")), &cases).await;
    }
    // Spark uses the highest ASCII character where the next one is lower.
    let ascii = "concat(repeat('k', 32), 'z😀')";
    let cases = [(&*format!("x = {ascii}"), 2), (&*format!("x < {ascii}"), 1)];
    assert_found(on, ["'a'", ascii], bounds("a", format!("{stem}\u{7F}")), &cases).await;
    // Equal bounds do not make the rows equal.
    let values = ["repeat('k', 32)", long];
    let cases = [("x = repeat('k', 32)", 1), ("x <> repeat('k', 32)", 2)];
    assert_found(on, values, bounds(&*stem, &*stem), &cases).await;
}

async fn a_time_bound_that_was_cut_to_milliseconds_hides_no_row(on: Configuration) {
    let cases = [
        ("x = '2030-01-01 12:00:00.000900'", 2),
        ("x > '2030-01-01 12:00:00.000500'", 2),
        ("x <= '2030-01-01 12:00:00.000'", 1),
    ];
    for (kind, bound) in [
        ("TIMESTAMP", "2030-01-01T12:00:00.000Z"),
        ("TIMESTAMP", "2030-01-01T04:00:00.000-08:00"),
        ("TIMESTAMP_NTZ", "2030-01-01T12:00:00.000"),
    ] {
        let values = ["00", "00.000900"].map(|end| format!("{kind} '2030-01-01 12:00:{end}'"));
        assert_found(on, [&values[0], &values[1]], bounds(bound, bound), &cases).await;
    }
}

async fn float_bounds_that_leave_out_nan_hide_no_row(on: Configuration) {
    let cases = [("x > 9", 2), ("x <> 2", 2), ("x = 2", 1), ("x <= 2", 1)];
    for max in [json!(2.0), json!("NaN"), Value::Null] {
        assert_found(on, ["2.0D", "double('NaN')"], bounds(2.0, max), &cases).await;
    }
    // A FLOAT's bound is written in the digits that suffice for a FLOAT.
    assert_found(
        on,
        ["0.1F", "0.7F"],
        bounds(0.1, 0.7),
        &[("x = 0.1F", 1), ("x < 0.7D AND x > 0.5", 2)],
    )
    .await;
}

async fn missing_or_broken_statistics_rule_nothing_in_or_out(on: Configuration) {
    let cases = [("x = 5", 1), ("x IS NULL", 2)];
    for statistics in [Value::Null, "".into(), "{\"numRec".into(), "{\"numRecords\":2}".into()] {
        assert_found(on, ["5", "NULL"], statistics, &cases).await;
    }
}

/// Without `numRecords` the count has to come from the file, and a vector needs it.
#[tokio::test]
async fn a_file_without_statistics_is_counted_when_it_is_marked_or_dropped() {
    let (warehouse, _) = Warehouse::with_accounts(Configuration::DELTA_MERGE_ON_READ).await;
    let log = DeltaLog::of(&warehouse, "t");
    log.edit_adds(|add| drop(add.as_object_mut().unwrap().remove("stats")));

    let db = warehouse.connect().await;
    assert_eq!(db.rows("SELECT count(*) FROM t").await, ["12"]);
    assert_eq!(db.rows("DELETE FROM t WHERE id = 1").await, ["1 0 1 0"]);
    assert_eq!(statistics(&log.latest("add"))["numRecords"], 4);
    assert_eq!(db.rows("DELETE FROM t WHERE branch < 'c'").await, ["7 0 7 0"]);
    assert_eq!(db.rows("SELECT count(*) FROM t").await, ["4"]);
}

#[tokio::test]
async fn our_own_bounds_hold_every_value() {
    let warehouse = Warehouse::new();
    let long = format!("{}😀z", "k".repeat(32));
    let create = format!(
        "CREATE TABLE t USING delta AS SELECT * FROM VALUES
         ('{long}', TIMESTAMP '1969-12-31 23:59:59.999900', 2.0D, 1),
         ('{long}', TIMESTAMP '2030-01-01 12:00:00.000900', double('NaN'), NULL) AS v(s, at, x, n)"
    );
    warehouse.connect().await.run(&create).await;
    let written = statistics(&DeltaLog::of(&warehouse, "t").latest("add"));
    let (min, max) = (&written["minValues"], &written["maxValues"]);

    assert!(min["s"].as_str().unwrap() <= long.as_str(), "{written}");
    assert!(max["s"].as_str().is_none_or(|max| max >= long.as_str()), "{written}");
    assert_eq!(min["at"], "1969-12-31T23:59:59.999900Z");
    assert_eq!(max["at"], "2030-01-01T12:00:00.000900Z");
    assert!(!max["x"].is_number(), "{written}");
    assert_eq!(written["nullCount"], json!({"s": 0, "at": 0, "x": 0, "n": 1}));
}
