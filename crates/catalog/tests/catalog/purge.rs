//! Dropping a table together with its files.

use std::fs;

use rowmark_table::ErrorKind::*;
use rowmark_table::{Result, local_path};

use crate::support::*;

async fn purge(warehouse: &Warehouse) -> Result<()> {
    let other = Warehouse::open(warehouse.root.clone()).await?;
    other.catalog.drop_table(&table("db.t"), true, CASE).await
}

async fn metadata_file(warehouse: &Warehouse) -> std::path::PathBuf {
    local_path(&sql(&warehouse.root, "SELECT metadata_location FROM iceberg_tables").await[0])
        .unwrap()
}

#[tokio::test]
async fn a_purge_deletes_what_any_version_reaches_inside_the_tables_own_folders() {
    let warehouse = Warehouse::new().await;
    let (home, own_data) = (warehouse.folder().join("db/t"), warehouse.root.path().join("data"));
    let definition = with(&[
        ("write.data.path", own_data.to_str().unwrap()),
        ("write.metadata.previous-versions-max", "1"),
    ]);
    warehouse.create(&table("db.t"), definition).await.unwrap();
    warehouse.append("db.t", &home.join("data/replaced")).await;
    let draft =
        warehouse.catalog.stage_create_or_replace(&table("db.t"), None, &with(&[]), CASE).await;
    warehouse.commit(draft.unwrap(), vec![]).await.unwrap();
    for path in
        [own_data.join("own"), home.join("../t2/imported"), warehouse.root.path().join("outside")]
    {
        warehouse.append("db.t", &path).await;
    }
    let (file, statistics) = (metadata_file(&warehouse).await, home.join("metadata/statistics"));
    let mut metadata: serde_json::Value =
        serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    metadata["statistics"] = serde_json::json!([{ "statistics-path": statistics }]);
    fs::write(file, metadata.to_string()).unwrap();
    fs::write(statistics, "").unwrap();
    fs::write(home.join("data/notes"), "").unwrap();

    purge(&warehouse).await.unwrap();
    assert!(warehouse.tables("db").await.is_empty());
    assert_eq!(warehouse.stored().await, ["outside", "notes", "imported"]);
}

#[tokio::test]
async fn a_table_that_shares_its_files_is_not_purged() {
    let warehouse = Warehouse::new().await;
    warehouse.create(&table("db.t"), with(&[("gc.enabled", "false")])).await.unwrap();
    assert_fails(purge(&warehouse).await, InvalidInput, "gc.enabled");
    warehouse.catalog.drop_table(&table("db.t"), false, CASE).await.unwrap();
    assert_eq!(warehouse.stored().await.len(), 1);
}

#[tokio::test]
async fn a_damaged_table_can_still_be_dropped() {
    let warehouse = Warehouse::new().await;
    warehouse.add("db.t").await;
    let home = warehouse.folder().join("db/t");
    warehouse.append("db.t", &home.join("unreachable")).await;
    let manifest = warehouse.stored().await.into_iter().find(|name| name.ends_with("-m0.avro"));
    fs::write(home.join("metadata").join(manifest.unwrap()), "damaged").unwrap();
    purge(&warehouse).await.unwrap();
    assert_eq!(warehouse.stored().await, ["unreachable"]);

    warehouse.add("db.t").await;
    fs::remove_file(metadata_file(&warehouse).await).unwrap();
    assert_fails(purge(&warehouse).await, NotFound, "without PURGE");
    warehouse.catalog.drop_table(&table("db.t"), false, CASE).await.unwrap();
}
