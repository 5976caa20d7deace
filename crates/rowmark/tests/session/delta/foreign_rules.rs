//! Rules in a table's metadata that only another engine can have put there.

use rowmark::ErrorKind;
use serde_json::json;

use crate::configuration::Configuration;
use crate::delta_log::DeltaLog;
use crate::warehouse::Warehouse;

on_delta!(
    an_invariant_holds_for_every_new_row,
    a_rule_that_cannot_be_evaluated_stops_the_rows_that_it_would_check,
);

async fn an_invariant_holds_for_every_new_row(on: Configuration) {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    db.run(&format!(
        "CREATE TABLE t {} AS SELECT id, named_struct('kg', 1) AS box FROM range(1, 4)",
        on.using()
    ))
    .await;
    let log = DeltaLog::of(&warehouse, "t");
    let invariant = |sql: &str| json!({"delta.invariants": json!({"expression": {"expression": sql}}).to_string()});
    let mut schema = log.schema();
    schema["fields"][0]["metadata"] = invariant("id > 0");
    schema["fields"][1]["type"]["fields"][0]["metadata"] = invariant("box.kg < 10");
    log.commit_schema(&schema);
    // An invariant outlasts our own changes of the schema.
    db.run("ALTER TABLE t ADD COLUMN note STRING").await;

    let before = warehouse.files().await;
    for (sql, broken) in [
        ("INSERT INTO t VALUES (0, named_struct('kg', 1), NULL)", "id > 0"),
        ("INSERT INTO t VALUES (NULL, named_struct('kg', 1), NULL)", "id > 0"),
        ("UPDATE t SET box.kg = 10 WHERE id = 2", "box.kg < 10"),
        (
            "MERGE INTO t USING t s ON t.id = s.id WHEN MATCHED THEN UPDATE SET id = s.id - 1",
            "id > 0",
        ),
    ] {
        let error = db.error(sql).await;
        assert!(error.to_string().contains(broken), "{sql}: {error}");
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{sql}: {error}");
        assert_eq!(warehouse.files().await, before, "{sql}");
    }
    assert_eq!(db.rows("UPDATE t SET box.kg = 9 WHERE id = 2").await, ["1 1 0 0"]);
}

/// A `DELETE` makes no new row, so an erasure still works.
async fn a_rule_that_cannot_be_evaluated_stops_the_rows_that_it_would_check(on: Configuration) {
    let (warehouse, db) = Warehouse::with_accounts(on).await;
    db.run("ALTER TABLE t ADD CONSTRAINT audited CHECK (balance > 0)").await;
    let log = DeltaLog::of(&warehouse, "t");
    let mut metadata = log.latest("metaData");
    metadata["configuration"]["delta.constraints.audited"] = "house_rule(balance)".into();
    log.commit(&[json!({ "metaData": metadata })]);

    let before = warehouse.files().await;
    for sql in ["INSERT INTO t VALUES (20, 'a', 7)", "UPDATE t SET balance = 7 WHERE id = 1"] {
        let error = db.error(sql).await.to_string();
        assert!(error.contains("audited") && error.contains("house_rule"), "{sql}: {error}");
        assert_eq!(warehouse.files().await, before, "{sql}");
    }
    assert_eq!(db.rows("DELETE FROM t WHERE id = 1").await, ["1 0 1 0"]);
    db.run("ALTER TABLE t DROP CONSTRAINT audited").await;
    assert_eq!(db.rows("UPDATE t SET balance = 7 WHERE id = 2").await, ["1 1 0 0"]);
}
