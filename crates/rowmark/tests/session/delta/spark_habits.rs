//! What Spark means by a table's metadata, where the protocol leaves it unsaid.

use serde_json::json;

use crate::configuration::Configuration;
use crate::delta_log::DeltaLog;
use crate::warehouse::Warehouse;

on_delta!(
    a_partition_timestamp_without_a_zone_keeps_its_spelling,
    a_char_column_is_padded_and_compared_so,
    a_generated_column_keeps_its_value_while_its_inputs_do,
);

async fn a_partition_timestamp_without_a_zone_keeps_its_spelling(on: Configuration) {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    let rows = "SELECT id, TIMESTAMP '2020-01-01 10:00:00' AS at FROM range(3)";
    db.run(&format!("CREATE TABLE t {} PARTITIONED BY (at) AS {rows}", on.using())).await;
    let (log, local) = (DeltaLog::of(&warehouse, "t"), json!({"at": "2020-01-01 10:00:00"}));
    log.edit_adds(|add| add["partitionValues"] = local.clone());

    let db = warehouse.connect().await;
    db.run("UPDATE t SET id = 9 WHERE id = 1 AND at = TIMESTAMP '2020-01-01 10:00:00'").await;
    assert_eq!(log.head(), 1);
    assert!(log.replay().iter().all(|add| add["partitionValues"] == local));

    db.run("SET TIME ZONE 'America/Los_Angeles'").await;
    for sql in ["SELECT * FROM t", "DELETE FROM t WHERE at = TIMESTAMP '2020-01-01 10:00:00'"] {
        assert!(db.error(sql).await.message().contains("only in UTC"), "{sql}");
    }
}

async fn a_char_column_is_padded_and_compared_so(on: Configuration) {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    db.run(&format!("CREATE TABLE t (id INT, c STRING) {}", on.using())).await;
    let log = DeltaLog::of(&warehouse, "t");
    let mut schema = log.schema();
    schema["fields"][1]["metadata"] = json!({"__CHAR_VARCHAR_TYPE_STRING": "char(3)"});
    log.commit_schema(&schema);
    db.run("ALTER TABLE t ADD CONSTRAINT not_z CHECK (c <> 'z')").await;

    db.run("INSERT INTO t VALUES (1, 'a'), (2, 'b     '), (3, 'é'), (4, 'ddd')").await;
    assert_eq!(db.rows("SELECT concat(c, '|') FROM t").await, ["a  |", "b  |", "ddd|", "é  |"]);
    for (value, cause) in [("z", "not_z"), ("four", "char(3)")] {
        let error = db.error(&format!("INSERT INTO t VALUES (5, '{value}')")).await;
        assert!(error.message().contains(cause), "{error}");
    }
    for (query, expected) in [
        ("SELECT id FROM t WHERE c = 'b'", "2"),
        ("SELECT id FROM t WHERE 'b      ' = c", "2"),
        ("SELECT id FROM t WHERE c IN ('é', 'x', 'y', 'longer')", "3"),
        ("SELECT count_if(c <= 'b') FROM (SELECT c FROM t) AS renamed", "2"),
        ("SELECT id FROM range(9) WHERE id IN (SELECT id FROM t WHERE c = 'a')", "1"),
        ("SELECT count(*) FROM (SELECT c FROM t UNION ALL SELECT 'x') GROUP BY c = 'q'", "5"),
    ] {
        assert_eq!(db.rows(query).await, [expected], "{query}");
    }
    let merge = "MERGE INTO t USING range(9) s ON t.id = s.id WHEN MATCHED AND c = 'a' THEN DELETE";
    assert_eq!(db.rows(merge).await, ["1 0 1 0"]);
    db.run("DELETE FROM t WHERE c <> 'b'").await;
    assert_eq!(db.rows("SELECT id FROM t").await, ["2"]);
}

async fn a_generated_column_keeps_its_value_while_its_inputs_do(on: Configuration) {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    let columns = "v INT, at TIMESTAMP, day DATE GENERATED ALWAYS AS (CAST(at AS DATE))";
    db.run(&format!("CREATE TABLE t ({columns}) {}", on.using())).await;
    db.run("SET TIME ZONE 'America/Los_Angeles'").await;
    db.run("INSERT INTO t (v, at) VALUES (0, TIMESTAMP '2020-01-01 20:00:00')").await;

    db.run("SET TIME ZONE 'UTC'").await;
    db.run("UPDATE t SET v = 1").await;
    assert_eq!(db.rows("SELECT v, day FROM t").await, ["1 2020-01-01"]);
    db.run("UPDATE t SET at = at + INTERVAL 1 HOUR").await;
    assert_eq!(db.rows("SELECT v, day FROM t").await, ["1 2020-01-02"]);
}

#[tokio::test]
async fn a_checkpoint_keeps_statistics_in_one_form_at_least() {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    let properties =
        "'delta.checkpoint.writeStatsAsJson' = 'false', 'delta.checkpointInterval' = '1'";
    let using = Configuration::DELTA_MERGE_ON_READ.using_with(properties);
    db.run(&format!("CREATE TABLE t {using} AS SELECT id FROM range(3)")).await;
    db.run("DELETE FROM t WHERE id = 1").await;
    let report = warehouse.connect().await.report("DELETE FROM t WHERE id = 7").await;
    assert_eq!((report.files_read, report.files_skipped), (0, 1));
}
