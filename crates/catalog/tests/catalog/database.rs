//! The SQLite file, which other engines and other versions open too.

use std::sync::Arc;

use rowmark_table::ErrorKind;
use tempfile::TempDir;

use crate::support::*;

#[tokio::test]
async fn reading_a_warehouse_that_does_not_exist_creates_nothing() {
    let reader = Warehouse::open(Arc::new(TempDir::new().unwrap())).await.unwrap();
    assert_eq!(reader.catalog.list_namespaces(&[], CASE).await.unwrap(), [["default"]]);
    assert_fails(reader.head("default.t").await, ErrorKind::NotFound, "no table default.t");
    assert!(!reader.folder().exists());

    Warehouse::open(reader.root.clone()).await.unwrap().add("default.t").await;
    assert_eq!(reader.tables("default").await, ["default.t"]);
}

#[tokio::test]
async fn the_rows_are_those_of_the_jdbc_catalog() {
    let warehouse = Warehouse::new().await;
    warehouse.create_namespace("db.eu").await.unwrap();
    warehouse.add("db.eu.t").await;
    warehouse.append("db.eu.t", &warehouse.folder().join("f")).await;
    let root = &warehouse.root;
    let tables = "SELECT concat_ws(' ', catalog_name, table_namespace, table_name, iceberg_type,
        metadata_location LIKE 'file:///%/00001-%', previous_metadata_location LIKE '%/00000-%')
        FROM iceberg_tables";
    assert_eq!(sql(root, tables).await, ["local db.eu t TABLE 1 1"]);
    let namespaces = "SELECT concat_ws(' ', catalog_name, namespace, property_key, property_value)
        FROM iceberg_namespace_properties ORDER BY 1";
    let expected = ["local db", "local db.eu", "local default", "workspace default"];
    let expected = expected.map(|name| format!("{name} exists true"));
    assert_eq!(sql(root, namespaces).await, expected);
    assert_eq!(sql(root, "PRAGMA journal_mode").await, ["delete"]);
    assert_eq!(sql(root, "SELECT '' || user_version FROM pragma_user_version").await, ["1"]);
}

#[tokio::test]
async fn a_catalog_in_the_older_jdbc_layout_is_taken_over() {
    let root = Arc::new(TempDir::new().unwrap());
    let older = "CREATE TABLE iceberg_tables (catalog_name TEXT, table_namespace TEXT,
            table_name TEXT, metadata_location TEXT, previous_metadata_location TEXT);
        INSERT INTO iceberg_tables VALUES ('local', 'a.b', 'theirs', '/x/metadata/1.json', NULL),
            ('another', 'a.b', 'hidden', '/y/metadata/1.json', NULL)";
    sql(&root, older).await;
    let warehouse = Warehouse::open(root).await.unwrap();
    warehouse.add("a.b.ours").await;
    assert_eq!(warehouse.tables("a.b").await, ["a.b.ours", "a.b.theirs"]);
    assert_eq!(warehouse.workspace().add("default.t").await, "workspace/default/t");
}

#[tokio::test]
async fn a_newer_or_damaged_catalog_is_refused() {
    let Warehouse { root, .. } = Warehouse::new().await;
    sql(&root, "PRAGMA user_version = 2").await;
    assert_fails(Warehouse::open(root.clone()).await, ErrorKind::Unsupported, "format version 2");
    std::fs::write(folder_in(&root).join("catalog.db"), "not a database".repeat(99)).unwrap();
    assert_fails(Warehouse::open(root).await, ErrorKind::Corrupt, "catalog.db");
}

#[tokio::test]
async fn another_engines_view_keeps_its_name_and_is_no_table() {
    let warehouse = Warehouse::new().await;
    let view = "INSERT INTO iceberg_tables VALUES ('local', 'db', 'v', '/v.json', NULL, 'VIEW')";
    sql(&warehouse.root, view).await;
    assert!(warehouse.tables("db").await.is_empty());
    assert_fails(warehouse.head("db.v").await, ErrorKind::Unsupported, "view");
    let created = warehouse.create(&table("db.v"), with(&[])).await;
    assert_fails(created, ErrorKind::InvalidInput, "the view db.v already exists");
    let dropped = warehouse.catalog.drop_namespace(&levels("db"), CASE).await;
    assert_fails(dropped, ErrorKind::InvalidInput, "holds the view db.v");
}

#[tokio::test]
async fn other_engines_neither_see_a_delta_table_nor_can_take_its_name() {
    let workspace = Warehouse::new().await.workspace();
    let root = &workspace.root;
    workspace.add("default.t").await;
    assert!(sql(root, "SELECT table_name FROM iceberg_tables").await.is_empty());

    let beside =
        "INSERT INTO iceberg_tables VALUES ('workspace', 'default', 'u', '/u', NULL, NULL),
        ('local', 'default', 't', '/t', NULL, NULL)";
    sql(root, beside).await;
    for clash in [
        "INSERT INTO iceberg_tables VALUES ('workspace', 'default', 't', '/t', NULL, 'TABLE')",
        "UPDATE iceberg_tables SET table_name = 't' WHERE table_name = 'u'",
    ] {
        let error = sqlx::query(clash).execute(&mut connect(root).await).await.unwrap_err();
        assert!(error.to_string().contains("a Delta table has this name"), "{error}");
    }
    assert_eq!(workspace.head("default.t").await.unwrap().info().format, "delta");
}

#[tokio::test]
async fn a_name_that_both_formats_have_means_neither() {
    let workspace = Warehouse::new().await.workspace();
    workspace.add("default.t").await;
    let clash = "DROP TRIGGER rowmark_guard_create;
        INSERT INTO iceberg_tables VALUES ('workspace', 'default', 't', '/t', NULL, 'TABLE')";
    sql(&workspace.root, clash).await;
    let both = "both an Iceberg table and a Delta table";
    for name in ["default.t", "DEFAULT.T"] {
        assert_fails(workspace.head(name).await, ErrorKind::InvalidInput, both);
        assert_fails(workspace.replace(name, with(&[])).await, ErrorKind::InvalidInput, both);
        let dropped = workspace.catalog.drop_table(&table(name), true, CASE).await;
        assert_fails(dropped, ErrorKind::InvalidInput, both);
    }
}

#[tokio::test]
async fn a_delta_table_moves_with_its_warehouse() {
    let before = Warehouse::new().await.workspace();
    before.add("default.t").await;
    let root = Arc::new(TempDir::new().unwrap());
    std::fs::rename(before.folder(), folder_in(&root)).unwrap();
    let after = Warehouse::open(root).await.unwrap().workspace();
    let location = format!("file://{}/workspace/default/t", after.folder().display());
    assert_eq!(after.head("default.t").await.unwrap().info().location, location);
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_that_start_on_a_new_warehouse_together_lose_nothing() {
    let root = Arc::new(TempDir::new().unwrap());
    let mut writers = tokio::task::JoinSet::new();
    for writer in 0..4 {
        let root = root.clone();
        writers.spawn(async move {
            let warehouse = Warehouse::open(root).await.unwrap();
            let created = warehouse.create(&table("default.t"), with(&[])).await.is_ok();
            for file in 0..5 {
                warehouse
                    .append("default.t", &warehouse.folder().join(format!("{writer}-{file}")))
                    .await;
            }
            usize::from(created)
        });
    }
    assert_eq!(writers.join_all().await.into_iter().sum::<usize>(), 1);
    assert_eq!(Warehouse::open(root).await.unwrap().file_count("default.t").await, 20);
}
