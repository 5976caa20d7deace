//! The second built-in catalog.

use rowmark_catalog::Format;
use rowmark_table::ErrorKind::*;

use crate::support::*;

#[tokio::test]
async fn each_catalog_has_its_own_names_folder_and_default_format() {
    let local = Warehouse::new().await;
    let workspace = local.workspace();
    assert_eq!(workspace.catalog.list_namespaces(&[], CASE).await.unwrap(), [["default"]]);
    assert_eq!(local.add("default.t").await, "default/t");
    assert_eq!(workspace.add("default.t").await, "workspace/default/t");
    for (catalog, name, format) in
        [(&local, "default.t", "iceberg"), (&workspace, "workspace.default.t", "delta")]
    {
        let head = catalog.head("default.t").await.unwrap();
        assert_eq!((head.info().name.as_str(), head.info().format), (name, format));
    }

    local.catalog.drop_table(&table("default.t"), true, CASE).await.unwrap();
    assert_eq!(workspace.tables("default").await, ["default.t"]);
    assert_fails(local.head("default.t").await, NotFound, "did you mean `workspace.default.t`");
    let unplaced = workspace.create(&table("db.t"), with(&[])).await;
    assert_fails(unplaced, NotFound, "CREATE NAMESPACE workspace.db");
}

#[tokio::test]
async fn both_hold_either_format_under_ids_of_their_own() {
    let local = Warehouse::new().await;
    let mut ids = std::collections::BTreeSet::new();
    for warehouse in [&local, &local.workspace()] {
        for format in [Format::Delta, Format::Iceberg] {
            let name = table(&format!("default.{format}"));
            let draft = warehouse.catalog.stage_create(&name, Some(format), &with(&[]), CASE).await;
            warehouse.commit(draft.unwrap(), vec![]).await.unwrap();
            let head = warehouse.head(&name.to_string()).await.unwrap();
            assert_eq!(head.info().format, format.to_string());
            assert!(ids.insert(warehouse.catalog.load_table(&name, CASE).await.unwrap().id));
        }
        assert_eq!(warehouse.tables("default").await, ["default.delta", "default.iceberg"]);
    }
}

#[tokio::test]
async fn no_table_lies_inside_one_of_the_other_catalog() {
    let local = Warehouse::new().await;
    let (workspace, folder) = (local.workspace(), local.folder());
    local.add("db.t").await;
    workspace.add("default.t").await;
    for path in ["db/t", "db/t/inner", "db"] {
        let created = workspace.create(&table("default.u"), located(&folder.join(path))).await;
        assert_fails(created, InvalidInput, "the table db.t is at");
    }
    for path in ["workspace/default/t", "workspace/default/t/inner", "workspace/default"] {
        let created = local.create(&table("default.t"), located(&folder.join(path))).await;
        assert_fails(created, InvalidInput, "the table workspace.default.t is at");
    }
    let around = local.create(&table("db.u"), located(&folder.join("workspace"))).await;
    assert_fails(around, InvalidInput, "the whole catalog workspace");
}
