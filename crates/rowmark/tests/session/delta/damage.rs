//! Damage to the log, its checkpoints and its vectors.

use std::fs;

use rowmark::ErrorKind;

use crate::configuration::Configuration;
use crate::damage::places;
use crate::delta_log::DeltaLog;
use crate::warehouse::{Warehouse, file_name};

const READ: &str = "SELECT count(*), sum(id) FROM t";
const WRITE: &str = "DELETE FROM t WHERE id % 4 = 3";

/// Each of the versions 2 to 7 deletes one of the ids 0 to 5. 3 and 6 have checkpoints.
async fn with_checkpoints() -> (Warehouse, DeltaLog) {
    let (warehouse, db) = Warehouse::with_accounts(Configuration::DELTA_MERGE_ON_READ).await;
    db.run("ALTER TABLE t SET TBLPROPERTIES ('delta.checkpointInterval' = 3)").await;
    for id in 0..6 {
        db.run(&format!("DELETE FROM t WHERE id = {id}")).await;
    }
    let log = DeltaLog::of(&warehouse, "t");
    (warehouse, log)
}

async fn assert_blames(warehouse: &Warehouse, file: &str, case: &str) {
    let before = warehouse.files().await;
    for sql in [READ, WRITE] {
        let error = warehouse.connect().await.try_rows(sql).await.expect_err(case);
        assert!(error.to_string().contains(file_name(file)), "{case}: {error}");
        assert_eq!(error.kind(), ErrorKind::Corrupt, "{case}: {error}");
        assert_eq!(warehouse.files().await, before, "{case}");
    }
}

#[tokio::test]
async fn a_stale_or_broken_pointer_to_the_last_checkpoint_is_only_a_hint() {
    let (warehouse, log) = with_checkpoints().await;
    let pointer = log.folder().join("_last_checkpoint");
    let hints = [
        "",
        "{\"vers",
        r#"{"version":3,"size":5}"#,
        r#"{"version":4,"size":5}"#,
        r#"{"version":6,"size":5,"parts":2}"#,
        r#"{"version":99,"size":5}"#,
    ];
    for hint in hints {
        fs::write(&pointer, hint).unwrap();
        assert_eq!(warehouse.connect().await.rows(READ).await, ["6 51"], "{hint}");
    }
    assert_eq!(warehouse.connect().await.rows(WRITE).await, ["2 0 2 0"]);
    fs::remove_file(pointer).unwrap();
    assert_eq!(warehouse.connect().await.rows(READ).await, ["4 33"]);
}

#[tokio::test]
async fn a_checkpoint_stands_in_for_the_commits_that_were_cleaned_away() {
    let (warehouse, log) = with_checkpoints().await;
    (0..6).for_each(|version| fs::remove_file(log.entry(version)).unwrap());
    let db = warehouse.connect().await;
    assert_eq!(db.rows(WRITE).await, ["2 0 2 0"]);
    assert_eq!(db.rows(READ).await, ["4 33"]);
    assert_eq!(db.records("DESCRIBE HISTORY t").await.len(), 3);
    assert_eq!(db.rows(&format!("{READ} VERSION AS OF 6")).await, ["7 56"]);
    let error = db.error(&format!("{READ} VERSION AS OF 2")).await;
    assert_eq!(error.kind(), ErrorKind::NotFound, "{error}");
}

#[tokio::test]
async fn an_unreadable_checkpoint_is_passed_over_or_else_named() {
    let (warehouse, log) = with_checkpoints().await;
    let file = log.folder().join("00000000000000000006.checkpoint.parquet");
    let content = fs::read(&file).unwrap();
    fs::write(&file, &content[..content.len() / 2]).unwrap();
    assert_eq!(warehouse.connect().await.rows(READ).await, ["6 51"]);

    (0..6).for_each(|version| fs::remove_file(log.entry(version)).unwrap());
    assert_blames(&warehouse, file.to_str().unwrap(), "nothing else has version 5").await;
}

/// Parquet has no checksum here, so the change can make the checkpoint tell of another table.
#[tokio::test]
async fn a_changed_byte_in_a_checkpoint_never_causes_a_panic() {
    let (warehouse, log) = with_checkpoints().await;
    let file = log.folder().join("00000000000000000006.checkpoint.parquet");
    let content = fs::read(&file).unwrap();
    for place in places(&content) {
        let mut changed = content.clone();
        changed[place] ^= 0xA5;
        fs::write(&file, changed).unwrap();
        if let Err(error) = warehouse.connect().await.try_rows(READ).await {
            assert_ne!(error.kind(), ErrorKind::Internal, "byte {place}: {error}");
        }
    }
}

#[tokio::test]
async fn a_gap_after_the_last_checkpoint_is_named_and_never_filled() {
    let (warehouse, log) = with_checkpoints().await;
    warehouse.connect().await.run("DELETE FROM t WHERE id = 6").await;
    fs::remove_file(log.entry(7)).unwrap();
    assert_blames(&warehouse, log.entry(7).to_str().unwrap(), "a gap").await;
}

#[tokio::test]
async fn a_vector_with_any_byte_changed_is_an_error() {
    let (warehouse, db) = Warehouse::with_accounts(Configuration::DELTA_MERGE_ON_READ).await;
    db.run("DELETE FROM t WHERE id IN (1, 2, 5)").await;
    let file = warehouse.files().await.into_iter().find(|file| file.ends_with(".bin")).unwrap();
    let content = fs::read(&file).unwrap();
    assert!(content.len() > 60, "two vectors take more than {} bytes", content.len());

    // The first byte is the file's version, and belongs to no vector.
    for place in 1..content.len() {
        let mut changed = content.clone();
        changed[place] ^= 0x02;
        fs::write(&file, changed).unwrap();
        assert_blames(&warehouse, &file, &format!("byte {place}")).await;
    }
}
