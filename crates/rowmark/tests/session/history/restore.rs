//! What `RESTORE` reports, records and refuses.

use std::fs;

use rowmark::ErrorKind;

use crate::configuration::Configuration;
use crate::warehouse::{Connection, Warehouse, file_name};

on_every_configuration!(
    a_restore_counts_the_files_that_it_swaps,
    a_state_whose_files_are_gone_is_not_restored,
);

async fn restore_to_present(db: &Connection) -> String {
    let version = &db.records("DESCRIBE HISTORY t").await[0]["version"];
    format!("RESTORE TABLE t TO VERSION AS OF {version}")
}

async fn a_restore_counts_the_files_that_it_swaps(on: Configuration) {
    let (_warehouse, db) = Warehouse::with_accounts(on).await;
    let size =
        async || db.records("DESCRIBE DETAIL t").await[0]["sizeInBytes"].parse::<u64>().unwrap();
    let (restore, size_then) = (restore_to_present(&db).await, size().await);
    db.run("DELETE FROM t WHERE id = 1 OR branch = 'b'").await;
    db.run("INSERT INTO t VALUES (20, 'd', 0), (21, 'e', 0)").await;
    let size_now = size().await;

    let result = db.records(&restore).await.remove(0);
    let number = |column: &str| result[column].parse::<u64>().unwrap();
    // A file whose deletes differ counts on both sides.
    let files = ["num_of_files_after_restore", "num_removed_files", "num_restored_files"];
    assert_eq!(files.map(number), [3, 3, 2]);
    assert_eq!(number("table_size_after_restore"), size_then);
    assert_eq!(size_now + number("restored_files_size") - number("removed_files_size"), size_then);

    let history = db.records("DESCRIBE HISTORY t").await;
    assert_eq!((history.len(), &*history[0]["operation"]), (4, "RESTORE"));
    assert_eq!(db.rows("SELECT count(*), sum(id) FROM t").await, ["12 66"]);
}

async fn a_state_whose_files_are_gone_is_not_restored(on: Configuration) {
    let (warehouse, db) = Warehouse::with_accounts(on).await;
    let before = warehouse.files().await;
    db.run("DELETE FROM t WHERE id = 1").await;
    // The file with the mark, or the copy without the row.
    let is_metadata = |file: &&String| file.ends_with(".avro") || file.ends_with(".json");
    let after = warehouse.files().await;
    let needed = after.difference(&before).find(|file| !is_metadata(file)).unwrap();
    let restore = restore_to_present(&db).await;
    db.run("DELETE FROM t WHERE branch = 'a'").await;
    fs::remove_file(needed).unwrap();

    let files = warehouse.files().await;
    let error = warehouse.connect().await.error(&restore).await;
    assert!(error.to_string().contains(file_name(needed)), "{error}");
    assert_eq!(error.kind(), ErrorKind::NotFound, "{error}");
    assert_eq!(warehouse.files().await, files);
    assert_eq!(db.rows("SELECT count(*) FROM t").await, ["8"]);
}

#[tokio::test]
async fn restored_rows_have_their_old_ids_and_new_rows_unused_ones() {
    for on in [Configuration::V3_MERGE_ON_READ, Configuration::DELTA_WITH_FEATURES] {
        let (_warehouse, db) = Warehouse::with_accounts(on).await;
        let ids = "SELECT id, _row_id FROM t";
        let (restore, old_ids) = (restore_to_present(&db).await, db.rows(ids).await);
        db.run("UPDATE t SET balance = 0 WHERE id = 1").await;
        db.run("INSERT OVERWRITE t PARTITION (branch = 'b') VALUES (20, 0)").await;
        let highest = db.rows("SELECT max(_row_id) FROM t").await.remove(0);

        db.run(&restore).await;
        assert_eq!(db.rows(ids).await, old_ids, "{on}");
        db.run("INSERT INTO t VALUES (21, 'd', 0)").await;
        assert_eq!(db.rows(&format!("SELECT id FROM t WHERE _row_id > {highest}")).await, ["21"]);
    }
}
