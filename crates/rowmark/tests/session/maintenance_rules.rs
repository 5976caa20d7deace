//! What holds for every maintenance statement alike.

use arrow::datatypes::{DataType, Fields};
use itertools::Itertools;
use rowmark::ErrorKind;
use serde_json::{Value, json};

use crate::configuration::Configuration;
use crate::delta_log::DeltaLog;
use crate::iceberg_files::{IcebergFiles, items};
use crate::intercept::{Log, Step};
use crate::warehouse::{Connection, Warehouse};

on_both_formats!(a_table_that_we_cannot_write_is_refused_before_any_write_or_deletion);

const SPARKS_RESULTS: &str = include_str!("../../../../tests/interop/maintenance_results.txt");

/// In this order, each has work to do on an Iceberg table that [`untidy`] made.
const STATEMENTS: [&str; 13] = [
    "CALL system.rewrite_position_delete_files('t', map('rewrite-all', 'true'))",
    "CALL system.rewrite_manifests('t')",
    "CALL system.rewrite_equality_delete_files('t')",
    "REORG TABLE t APPLY (PURGE)",
    "OPTIMIZE t",
    "OPTIMIZE t ZORDER BY (id)",
    "CALL system.rewrite_data_files('t', 'sort', 'id', map('rewrite-all', 'true'))",
    "CALL system.rollback_to_snapshot('t', $previous)",
    "CALL system.set_current_snapshot('t', $previous)",
    "CALL system.rollback_to_timestamp('t', TIMESTAMP '2040-01-01')",
    "CALL system.expire_snapshots('t', TIMESTAMP '2040-01-01', 2)",
    "CALL system.remove_orphan_files('t', TIMESTAMP '2040-01-01')",
    "VACUUM t RETAIN 0 HOURS",
];
const OF_ICEBERG: [&str; 5] = [
    "ALTER TABLE t CREATE TAG kept",
    "ALTER TABLE t CREATE BRANCH side",
    "CALL system.fast_forward('t', 'other', 'main')",
    "ALTER TABLE t DROP TAG kept",
    "ALTER TABLE t DROP BRANCH side",
];

/// Several files, deletes of each kind, and a stray file. The ids 3 to 8 are left.
async fn untidy(on: Configuration) -> (Warehouse, Connection) {
    let warehouse = Warehouse::new();
    let db = warehouse.connect().await;
    db.run(&format!("CREATE TABLE t {} AS SELECT * FROM range(4)", on.using())).await;
    db.run("INSERT INTO t SELECT * FROM range(4, 8)").await;
    db.run("INSERT INTO t VALUES (8)").await;
    db.run("DELETE FROM t WHERE id < 2").await;
    match on.is_delta() {
        true => drop(db.run("DELETE FROM t WHERE id = 2").await),
        false => IcebergFiles::of(&warehouse, "t").delete_equal(&[2]).await,
    }
    std::fs::write(warehouse.path().join("default/t/stray.parquet"), "").unwrap();
    warehouse.stamp_files().await;
    db.run("SET rowmark.retention_check = false").await;
    (warehouse, db)
}

async fn version(db: &Connection, steps_back: usize) -> String {
    db.records("DESCRIBE HISTORY t").await[steps_back]["version"].clone()
}

async fn a_table_that_we_cannot_write_is_refused_before_any_write_or_deletion(on: Configuration) {
    let (warehouse, db) = untidy(on).await;
    let previous = version(&db, 1).await;
    let (cause, more) = if on.is_delta() {
        let log = DeltaLog::of(&warehouse, "t");
        let mut protocol = log.latest("protocol");
        protocol["writerFeatures"].as_array_mut().unwrap().push("futureLedger".into());
        log.commit(&[json!({ "protocol": protocol })]);
        ("futureLedger", &["CALL system.checkpoint('t')"][..])
    } else {
        IcebergFiles::of(&warehouse, "t").commit(|it| it["format-version"] = 9.into()).await;
        ("version 9", &OF_ICEBERG[..])
    };

    let log = Log::default();
    let db = warehouse.connect_through(log.storage()).await;
    db.run("SET rowmark.retention_check = false").await;
    // On Delta, the newest version has nothing to go back from.
    let statements = STATEMENTS.iter().chain(more).filter(|sql| !sql.contains("to_timestamp"));
    for sql in statements.map(|sql| sql.replace("$previous", &previous)) {
        let error = db.error(&sql).await;
        assert!(error.to_string().contains(cause), "{sql}: {error}");
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{sql}: {error}");
        let steps = log.take();
        let only_reads = steps.iter().all(|(step, _)| matches!(step, Step::Read(_) | Step::List));
        assert!(only_reads, "{sql}: {steps:?}");
    }
}

#[tokio::test]
async fn what_version_3_and_later_writers_add_to_the_metadata_survives() {
    let (warehouse, db) = untidy(Configuration::V3_MERGE_ON_READ).await;
    let files = IcebergFiles::of(&warehouse, "t");
    files
        .commit(|metadata| {
            metadata["added-later"] = json!({"kept": true});
            metadata["schemas"][0]["fields"][0]["write-default"] = 7.into();
        })
        .await;
    let rows = "SELECT id, _row_id, _last_updated_sequence_number FROM t";
    let (lineage, mut before) = (db.rows(rows).await, files.metadata().await);

    for sql in STATEMENTS.iter().chain(&OF_ICEBERG) {
        let history = db.records("DESCRIBE HISTORY t").await;
        let previous = history.get(1).map_or("", |commit| &commit["version"]);
        let on_disk = warehouse.files().await;
        db.run(&sql.replace("$previous", previous)).await;
        let is_idle = sql.contains("to_timestamp");
        assert_eq!(warehouse.files().await == on_disk, is_idle, "{sql}");

        let after = files.metadata().await;
        for key in ["format-version", "table-uuid", "added-later", "schemas"] {
            assert_eq!(after[key], before[key], "{key} after {sql}");
        }
        let number = |value: &Value| value.as_u64().unwrap_or_else(|| panic!("lost by {sql}"));
        let next = number(&after["next-row-id"]);
        assert!(next >= number(&before["next-row-id"]), "{sql}");
        for snapshot in items(&after["snapshots"]) {
            assert!(number(&snapshot["first-row-id"]) + number(&snapshot["added-rows"]) <= next);
        }
        assert_eq!(warehouse.connect().await.rows(rows).await, lineage, "{sql}");
        before = after;
    }
}

#[tokio::test]
async fn results_have_sparks_columns_on_either_format() {
    for on in [Configuration::V3_MERGE_ON_READ, Configuration::DELTA_MERGE_ON_READ] {
        let (warehouse, db) = untidy(on).await;
        for line in SPARKS_RESULTS.lines().filter(|line| !line.starts_with('#')) {
            let [_, sql, expected] = line.split(" | ").collect_array().unwrap();
            if on.is_delta() && sql.contains("fast_forward") {
                continue;
            }
            let metadata = match on.is_delta() {
                true => DeltaLog::of(&warehouse, "t").table,
                false => IcebergFiles::of(&warehouse, "t").metadata_file().await,
            };
            let sql = sql.replace("$metadata", metadata.to_str().unwrap());
            // No two tables of a catalog share a folder.
            if sql.contains("register_table") {
                db.run("DROP TABLE t").await;
                assert_eq!(spelt(db.run(&sql).await.schema().fields()), expected, "{sql}");
                db.run("ALTER TABLE t_again RENAME TO t").await;
                continue;
            }
            let sql = sql.replace("$version", &version(&db, 0).await);
            assert_eq!(spelt(db.run(&sql).await.schema().fields()), expected, "{sql} on {on}");
        }
    }
}

/// As Spark prints a type.
fn spelt(fields: &Fields) -> String {
    let spell = |data_type: &DataType| match data_type {
        DataType::Struct(fields) => spelt(fields),
        DataType::Int32 => "int".to_owned(),
        DataType::Int64 => "bigint".to_owned(),
        DataType::Float64 => "double".to_owned(),
        DataType::Utf8 | DataType::Utf8View => "string".to_owned(),
        other => other.to_string().to_lowercase(),
    };
    let mut fields = fields.iter().map(|it| format!("{}:{}", it.name(), spell(it.data_type())));
    format!("struct<{}>", fields.join(","))
}
