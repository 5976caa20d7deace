//! Giving a name to an Iceberg table that exists.

use std::fs;
use std::path::{Path, PathBuf};

use rowmark_table::ErrorKind::*;
use rowmark_table::{Result, local_path};

use crate::support::*;

/// Creates `db.t` at `folder` with one data file, and returns its metadata file.
async fn create(warehouse: &Warehouse, folder: &Path) -> PathBuf {
    warehouse.create(&table("db.t"), located(folder)).await.unwrap();
    warehouse.append("db.t", &folder.join("data/a")).await;
    local_path(&sql(&warehouse.root, "SELECT metadata_location FROM iceberg_tables").await[0])
        .unwrap()
}

async fn forget(warehouse: &Warehouse, name: &str) {
    warehouse.catalog.drop_table(&table(name), false, CASE).await.unwrap();
}

async fn register(warehouse: &Warehouse, name: &str, file: &Path) -> Result<bool> {
    warehouse.catalog.register_table(&table(name), file.to_str().unwrap(), CASE).await
}

#[tokio::test]
async fn a_metadata_file_gets_one_name_and_then_takes_commits() {
    let warehouse = Warehouse::new().await;
    let folder = warehouse.root.path().join("t");
    let file = create(&warehouse, &folder).await;
    assert_fails(register(&warehouse, "db.u", &file).await, InvalidInput, "db.t is at");
    let elsewhere = register(&warehouse.workspace(), "default.u", &file).await;
    assert_fails(elsewhere, InvalidInput, "db.t is at");

    forget(&warehouse, "db.t").await;
    let stored = warehouse.stored().await;
    assert_fails(register(&warehouse, "nowhere.u", &file).await, NotFound, "no namespace");
    assert!(register(&warehouse, "db.u", &file).await.unwrap());
    assert!(!register(&warehouse, "db.U", &file).await.unwrap());
    assert_eq!(warehouse.stored().await, stored);
    warehouse.append("db.u", &folder.join("data/b")).await;
    assert_eq!(warehouse.file_count("db.u").await, 2);
}

#[tokio::test]
async fn a_table_within_or_around_another_is_refused() {
    for other in ["outer", "outer/t/inner"] {
        let warehouse = Warehouse::new().await;
        let file = create(&warehouse, &warehouse.root.path().join("outer/t")).await;
        forget(&warehouse, "db.t").await;
        let definition = located(&warehouse.root.path().join(other));
        warehouse.create(&table("db.other"), definition).await.unwrap();
        assert_fails(register(&warehouse, "db.t", &file).await, InvalidInput, "inside another");
        assert_eq!(warehouse.tables("db").await, ["db.other"]);
    }
}

#[tokio::test]
async fn a_copied_damaged_or_missing_metadata_file_is_refused() {
    let warehouse = Warehouse::new().await;
    let file = create(&warehouse, &warehouse.root.path().join("t")).await;
    forget(&warehouse, "db.t").await;
    let copy = warehouse.root.path().join("copy/metadata/v1.metadata.json");
    assert_fails(register(&warehouse, "db.t", &copy).await, NotFound, "v1.metadata.json");
    fs::create_dir_all(copy.parent().unwrap()).unwrap();
    fs::copy(&file, &copy).unwrap();
    assert_fails(register(&warehouse, "db.t", &copy).await, InvalidInput, "its table is at");
    fs::write(&file, "{").unwrap();
    assert_fails(register(&warehouse, "db.t", &file).await, Corrupt, "metadata.json");
    assert_eq!(warehouse.tables("db").await, [""; 0]);
}

#[tokio::test]
async fn a_file_name_that_was_used_before_is_read_afresh() {
    let warehouse = Warehouse::new().await;
    let newest = create(&warehouse, &warehouse.root.path().join("t")).await;
    let files = fs::read_dir(newest.parent().unwrap()).unwrap().map(|it| it.unwrap().path());
    let oldest = files.min().unwrap();
    let reused = newest.with_file_name("v1.metadata.json");
    for (content, file_count) in [(oldest, 0), (newest, 1)] {
        forget(&warehouse, "db.t").await;
        fs::copy(content, &reused).unwrap();
        assert!(register(&warehouse, "db.t", &reused).await.unwrap());
        assert_eq!(warehouse.file_count("db.t").await, file_count);
    }
}
