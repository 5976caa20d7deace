//! Delta tables in a catalog.

use std::fs;

use rowmark_catalog::Format;
use rowmark_delta::ENABLE_VECTORS;
use rowmark_table::ErrorKind::*;
use rowmark_table::{AsOf, TableInfo};

use crate::support::*;

fn vectors(info: &TableInfo) -> Option<&str> {
    info.properties.get(ENABLE_VECTORS).map(String::as_str)
}

#[tokio::test]
async fn new_tables_have_deletion_vectors_unless_they_say_otherwise() {
    let workspace = Warehouse::new().await.workspace();
    let cases: [(&[_], _); 6] = [
        (&[], Some("true")),
        (&[(ENABLE_VECTORS, "false")], Some("false")),
        (&[("delta.enabledeletionvectors", "false")], Some("false")),
        (&[("delta.minReaderVersion", "1")], None),
        (&[("delta.minWriterVersion", "4")], None),
        (&[("delta.minReaderVersion", "3"), ("delta.minWriterVersion", "7")], Some("true")),
    ];
    for (at, (properties, expected)) in cases.into_iter().enumerate() {
        let name = format!("default.t{at}");
        workspace.create(&table(&name), with(properties)).await.unwrap();
        let head = workspace.head(&name).await.unwrap();
        assert_eq!(vectors(head.info()), expected, "{properties:?}");
        let reader = head.details().await.unwrap().reader_version;
        assert_eq!(reader == 3, expected == Some("true"), "{properties:?}");
    }
}

#[tokio::test]
async fn replacing_neither_forces_deletion_vectors_nor_loses_them() {
    let workspace = Warehouse::new().await.workspace();
    let replace = async |name, properties| workspace.replace(name, with(properties)).await.unwrap();
    assert_eq!(vectors(&replace("default.t", &[]).await), Some("true"));
    assert_eq!(vectors(&replace("default.t", &[]).await), Some("true"));
    assert_eq!(vectors(&replace("default.t", &[(ENABLE_VECTORS, "false")]).await), Some("false"));
    assert_eq!(vectors(&replace("default.t", &[]).await), Some("false"));
    replace("default.old", &[("delta.minReaderVersion", "1")]).await;
    assert_eq!(vectors(&replace("default.old", &[]).await), None);
}

#[tokio::test]
async fn replacing_keeps_the_history_the_format_and_the_folder() {
    let local = Warehouse::new().await;
    let (name, home) = (table("db.t"), local.folder().join("db/t"));
    let draft = local.catalog.stage_create(&name, Some(Format::Delta), &with(&[]), CASE).await;
    local.commit(draft.unwrap(), vec![]).await.unwrap();
    local.append("db.t", &home.join("f")).await;

    let replaced = local.replace("DB.T", located(&home)).await.unwrap();
    assert_eq!((replaced.format, replaced.version), ("delta", Some(2)));
    assert_eq!(local.file_count("db.t").await, 0);
    let handle = local.catalog.load_table(&name, CASE).await.unwrap().table;
    let earlier = handle.snapshot(&AsOf::Version(1)).await.unwrap();
    assert_eq!(earlier.details().await.unwrap().files, 1);

    let other = Some(Format::Iceberg);
    let changed = local.catalog.stage_create_or_replace(&name, other, &with(&[]), CASE).await;
    assert_fails(changed, InvalidInput, "db.t is a table USING delta");
    let moved = local.replace("db.t", located(&local.folder().join("db/u"))).await;
    assert_fails(moved, InvalidInput, "cannot move it");
}

#[tokio::test]
async fn a_table_that_is_created_again_never_sees_the_old_files() {
    let workspace = Warehouse::new().await.workspace();
    let (catalog, name) = (&workspace.catalog, table("default.t"));
    let home = workspace.folder().join(workspace.add("default.t").await);
    workspace.append("default.t", &home.join("f")).await;
    let old = catalog.load_table(&name, CASE).await.unwrap().table;
    catalog.drop_table(&name, false, CASE).await.unwrap();

    assert!(workspace.add("default.t").await.starts_with("workspace/default/t-"));
    assert_eq!(workspace.file_count("default.t").await, 0);
    assert_fails(old.snapshot(&AsOf::Head).await, NotFound, "workspace.default.t");
}

#[tokio::test]
async fn a_purge_deletes_only_the_tables_own_files() {
    let workspace = Warehouse::new().await.workspace();
    let home = workspace.folder().join(workspace.add("default.t").await);
    workspace.append("default.t", &home.join("own")).await;
    fs::write(home.join("notes"), "").unwrap();
    workspace.catalog.drop_table(&table("default.t"), true, CASE).await.unwrap();
    assert_eq!(workspace.stored().await, ["notes"]);
    fs::remove_file(home.join("notes")).unwrap();
    assert_eq!(workspace.add("default.t").await, "workspace/default/t");
}

#[tokio::test]
async fn a_table_whose_folder_is_gone_can_still_be_dropped() {
    let workspace = Warehouse::new().await.workspace();
    fs::remove_dir_all(workspace.folder().join(workspace.add("default.t").await)).unwrap();
    assert_fails(workspace.head("default.t").await, NotFound, "workspace/default/t");
    workspace.catalog.drop_table(&table("default.t"), false, CASE).await.unwrap();
    assert!(workspace.tables("default").await.is_empty());
}

#[tokio::test]
async fn the_formats_share_their_names_and_namespaces() {
    let workspace = Warehouse::new().await.workspace();
    let catalog = &workspace.catalog;
    let iceberg = async |name| {
        catalog.stage_create(&table(name), Some(Format::Iceberg), &with(&[]), CASE).await
    };
    workspace.create_namespace("db").await.unwrap();
    workspace.commit(iceberg("default.i").await.unwrap(), vec![]).await.unwrap();
    let home = workspace.folder().join(workspace.add("default.d").await);
    workspace.append("default.d", &home.join("f")).await;

    assert_fails(iceberg("default.D").await, InvalidInput, "workspace.default.d already exists");
    let rename = async |from, to| catalog.rename_table(&table(from), &table(to), CASE).await;
    assert_fails(rename("default.d", "default.i").await, InvalidInput, "already exists");
    assert_fails(rename("default.i", "default.d").await, InvalidInput, "already exists");
    rename("default.d", "db.e").await.unwrap();
    assert_eq!(workspace.file_count("db.e").await, 1);
    let dropped = catalog.drop_namespace(&levels("db"), CASE).await;
    assert_fails(dropped, InvalidInput, "holds the table workspace.db.e");
}

#[tokio::test]
async fn a_folder_can_be_registered_under_one_name() {
    let local = Warehouse::new().await;
    let folder = local.root.path().join("t");
    local.create_at(&folder).await.unwrap();
    let register = async |warehouse: &Warehouse, name| {
        warehouse.catalog.register_table(&table(name), folder.to_str().unwrap(), CASE).await
    };
    assert!(register(&local, "db.t").await.unwrap());
    assert_eq!(local.head("db.t").await.unwrap().info().version, Some(0));
    assert!(!register(&local, "db.T").await.unwrap());
    assert_fails(register(&local.workspace(), "default.t").await, InvalidInput, "db.t is at");
}
