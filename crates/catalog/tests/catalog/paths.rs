//! Delta tables that are named by their folder.

use std::fs;
use std::sync::Arc;

use rowmark_table::AsOf;
use rowmark_table::ErrorKind::InvalidInput;
use tempfile::TempDir;

use crate::support::*;

#[tokio::test]
async fn a_path_table_needs_no_warehouse_and_gets_no_defaults() {
    let warehouse = Warehouse::open(Arc::new(TempDir::new().unwrap())).await.unwrap();
    let folder = warehouse.root.path().join("t");
    assert!(warehouse.paths().find(folder.to_str().unwrap()).await.unwrap().is_none());
    warehouse.create_at(&folder).await.unwrap();
    let found = warehouse.paths().find(folder.to_str().unwrap()).await.unwrap().unwrap();
    let head = found.table.snapshot(&AsOf::Head).await.unwrap();
    assert_eq!(head.details().await.unwrap().reader_version, 1);
    assert!(!warehouse.folder().exists());
}

#[tokio::test]
async fn every_way_to_a_table_gives_one_id() {
    let workspace = Warehouse::new().await.workspace();
    let home = workspace.folder().join(workspace.add("default.t").await);
    let id = workspace.catalog.load_table(&table("DEFAULT.T"), CASE).await.unwrap().id;
    let plain = home.display();
    let mut paths = vec![format!("{plain}/"), format!("file:{plain}"), format!("{plain}/../t/.")];
    #[cfg(unix)]
    {
        let link = workspace.root.path().join("link");
        std::os::unix::fs::symlink(home.parent().unwrap(), &link).unwrap();
        paths.push(format!("{}/t", link.display()));
        let inside = workspace.create_at(&link.join("t/inner")).await;
        assert_fails(inside, InvalidInput, "the table workspace.default.t is at");
    }
    for path in paths {
        assert_eq!(workspace.paths().open(&path).unwrap().id, id, "{path}");
    }
}

#[tokio::test]
async fn no_table_lies_inside_a_path_table_or_around_it() {
    let local = Warehouse::new().await;
    let folder = local.root.path().join("outer/t");
    local.create_at(&folder).await.unwrap();
    for path in [folder.clone(), folder.join("a/b"), local.root.path().join("outer")] {
        assert_fails(local.create_at(&path).await, InvalidInput, "a Delta table is");
        for warehouse in [&local, &local.workspace()] {
            let created = warehouse.create(&table("default.t"), located(&path)).await;
            assert_fails(created, InvalidInput, "a Delta table is");
        }
    }
    local.create_at(&local.folder().join("db")).await.unwrap();
    assert_fails(local.create(&table("db.t"), with(&[])).await, InvalidInput, "a Delta table is");
}

#[tokio::test]
async fn a_path_table_keeps_clear_of_the_catalogs_tables() {
    let local = Warehouse::new().await;
    local.add("db.t").await;
    for path in ["db/t", "db/t/data/inner", "db"] {
        let created = local.create_at(&local.folder().join(path)).await;
        assert_fails(created, InvalidInput, "the table db.t is at");
    }
    assert_fails(local.create_at(&local.folder()).await, InvalidInput, "the whole warehouse");
}

#[tokio::test]
async fn a_new_table_tolerates_a_killed_attempts_files_and_no_others() {
    let warehouse = Warehouse::new().await;
    let holding = |folder: &str, file: &str| {
        let folder = warehouse.root.path().join(folder);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join(file), "").unwrap();
        folder
    };
    let theirs = holding("theirs", "6f1c2a9e-3b7d-4e55-9a10-c4d2e8f07b32.parquet");
    assert_fails(warehouse.create_at(&theirs).await, InvalidInput, "7b32.parquet");
    let created = warehouse.workspace().create(&table("default.t"), located(&theirs)).await;
    assert_fails(created, InvalidInput, "not empty");
    let ours = holding("ours", "6f1c2a9e-3b7d-4e55-9a10-c4d2e8f07b31.rowmark.parquet");
    warehouse.create_at(&ours).await.unwrap();
}
