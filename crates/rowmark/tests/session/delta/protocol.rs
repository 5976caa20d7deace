//! What a table asks of its readers and writers.

use rowmark::ErrorKind;
use serde_json::{Value, json};

use crate::configuration::Configuration;
use crate::delta_log::DeltaLog;
use crate::intercept::{Log, Step};
use crate::warehouse::Warehouse;

const PLAIN: Configuration = Configuration::DELTA_COPY_ON_WRITE;
const WRITES: [&str; 9] = [
    "INSERT INTO t VALUES (20, 'a', 7)",
    "INSERT OVERWRITE t VALUES (20, 'a', 7)",
    "DELETE FROM t WHERE id = 1",
    "TRUNCATE TABLE t",
    "UPDATE t SET balance = 0",
    "MERGE INTO t USING (SELECT 1 AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET balance = 0",
    "ALTER TABLE t ADD COLUMN note STRING",
    "CREATE OR REPLACE TABLE t USING delta AS SELECT 1 AS id",
    "RESTORE TABLE t TO VERSION AS OF 0",
];

fn protocol(readers: &[&str], writers: &[&str]) -> Value {
    let mut protocol =
        json!({"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": writers});
    if !readers.is_empty() {
        protocol["minReaderVersion"] = 3.into();
        protocol["readerFeatures"] = readers.into();
    }
    protocol
}

async fn assert_refused_unwritten(warehouse: &Warehouse, statements: &[&str], name: &str) {
    let log = Log::default();
    let db = warehouse.connect_through(log.storage()).await;
    for sql in statements {
        let error = db.error(sql).await;
        assert!(error.to_string().contains(name), "{sql}: {error}");
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{sql}: {error}");
        let steps = log.take();
        let only_reads = steps.iter().all(|(step, _)| matches!(step, Step::Read(_) | Step::List));
        assert!(only_reads, "{sql} under {name}: {steps:?}");
    }
}

#[tokio::test]
async fn turning_vectors_on_raises_the_protocol_and_says_so_once() {
    let (warehouse, db) = Warehouse::with_accounts(PLAIN).await;
    let log = DeltaLog::of(&warehouse, "t");
    assert_eq!(log.latest("protocol")["minReaderVersion"], 1);
    let turn =
        |on| format!("ALTER TABLE t SET TBLPROPERTIES ('delta.enableDeletionVectors' = {on})");

    let notice = db.run(&turn(true)).await.warnings().join("\n");
    assert!(notice.contains("reader") && notice.to_lowercase().contains("vectors"), "{notice}");
    let raised = log.latest("protocol");
    assert_eq!((&raised["minReaderVersion"], &raised["minWriterVersion"]), (&3.into(), &7.into()));
    assert_eq!(raised["readerFeatures"], json!(["deletionVectors"]));
    assert_eq!(db.report("DELETE FROM t WHERE id = 1").await.data_files_marked, 1);

    // The protocol is never lowered: earlier versions still have their vectors.
    for sql in [&turn(false), &turn(true), "RESTORE TABLE t TO VERSION AS OF 0", WRITES[7]] {
        assert_eq!(db.run(sql).await.warnings(), [""; 0], "{sql}");
        assert_eq!(log.latest("protocol"), raised, "{sql}");
    }
}

#[tokio::test]
async fn a_table_that_asks_too_much_of_a_writer_is_read_but_not_written() {
    for (protocol, name) in [
        (protocol(&[], &["appendOnly", "futureLedger"]), "futureLedger"),
        (json!({"minReaderVersion": 1, "minWriterVersion": 8}), "version 8"),
    ] {
        let (warehouse, db) = Warehouse::with_accounts(PLAIN).await;
        DeltaLog::of(&warehouse, "t").commit(&[json!({ "protocol": protocol })]);
        assert_refused_unwritten(&warehouse, &WRITES, name).await;
        assert_eq!(db.rows("SELECT count(*) FROM t").await, ["12"]);
    }
}

#[tokio::test]
async fn a_table_that_is_also_published_as_iceberg_is_not_written() {
    let (warehouse, _) = Warehouse::with_accounts(PLAIN).await;
    let log = DeltaLog::of(&warehouse, "t");
    let mut metadata = log.latest("metaData");
    metadata["configuration"]["delta.universalFormat.enabledFormats"] = "iceberg".into();
    log.commit(&[json!({ "metaData": metadata })]);
    assert_refused_unwritten(&warehouse, &WRITES, "universalFormat").await;
}

#[tokio::test]
async fn a_table_that_asks_too_much_of_a_reader_is_neither_read_nor_written() {
    for name in ["futureEncoding", "catalogManaged"] {
        let (warehouse, _) = Warehouse::with_accounts(PLAIN).await;
        DeltaLog::of(&warehouse, "t").commit(&[json!({ "protocol": protocol(&[name], &[name]) })]);
        assert_refused_unwritten(&warehouse, &WRITES, name).await;
        assert_refused_unwritten(&warehouse, &["SELECT * FROM t"], name).await;
    }
}

#[tokio::test]
async fn every_numbered_writer_version_is_written_and_stays_as_it_is() {
    for (reader, writer) in [(1, 2), (1, 3), (1, 4), (2, 5), (2, 6)] {
        let (warehouse, db) = Warehouse::with_accounts(PLAIN).await;
        let log = DeltaLog::of(&warehouse, "t");
        let protocol = json!({"minReaderVersion": reader, "minWriterVersion": writer});
        log.commit(&[json!({ "protocol": protocol })]);
        for sql in [WRITES[0], WRITES[5], WRITES[6]] {
            db.run(sql).await;
        }
        assert_eq!(db.rows("SELECT count(*), sum(balance) FROM t").await, ["13 1107"]);
        assert_eq!(log.latest("protocol"), protocol);
    }
}
