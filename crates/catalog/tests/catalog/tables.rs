//! Creating, finding, renaming and dropping tables.

use rowmark_table::ErrorKind::*;
use rowmark_table::WriteMode::*;
use rowmark_table::{AsOf, NameCase};

use crate::support::*;

#[tokio::test]
async fn new_tables_are_version_3_and_merge_on_read_unless_they_say_otherwise() {
    let warehouse = Warehouse::new().await;
    let cases = [
        (with(&[]), "3", [MergeOnRead; 3]),
        (with(&[("format-version", "2")]), "2", [MergeOnRead; 3]),
        (with(&[("format-version", "1")]), "1", [CopyOnWrite; 3]),
        (
            with(&[("write.update.mode", "copy-on-write")]),
            "3",
            [MergeOnRead, CopyOnWrite, MergeOnRead],
        ),
    ];
    for (at, (definition, version, modes)) in cases.into_iter().enumerate() {
        let name = format!("db.t{at}");
        warehouse.create(&table(&name), definition).await.unwrap();
        let head = warehouse.head(&name).await.unwrap();
        let rules = head.write_rules().unwrap();
        assert_eq!(head.info().properties["format-version"], version);
        assert_eq!([rules.delete_mode, rules.update_mode, rules.merge_mode], modes);
    }
}

#[tokio::test]
async fn replacing_creates_a_table_or_keeps_its_folder_and_format_version() {
    let warehouse = Warehouse::new().await;
    let replace = async |name: &str, definition| warehouse.replace(name, definition).await.unwrap();
    let first = replace("db.t", with(&[("format-version", "1")])).await;
    warehouse.append("db.t", &warehouse.folder().join("f")).await;
    let second = replace("DB.T", with(&[])).await;
    assert_eq!((second.name, second.location), (first.name, first.location));
    assert_eq!(second.properties["format-version"], "1");
    assert_eq!(second.properties.get("write.delete.mode"), None);
    assert_eq!(replace("db.new", with(&[])).await.properties["format-version"], "3");
    assert_eq!(warehouse.file_count("db.t").await, 0);
}

#[tokio::test]
async fn names_ignore_case_unless_told_otherwise_or_spelt_exactly() {
    let warehouse = Warehouse::new().await;
    let catalog = &warehouse.catalog;
    warehouse.add("DB.Orders").await;
    assert_eq!(warehouse.head("db.ORDERS").await.unwrap().info().name, "db.Orders");
    assert!(catalog.find_table(&table("db.orders"), NameCase::Exact).await.unwrap().is_none());
    let again = warehouse.create(&table("db.orders"), with(&[])).await;
    assert_fails(again, InvalidInput, "the table db.Orders already exists");

    let draft = catalog.stage_create(&table("db.orders"), None, &with(&[]), NameCase::Exact).await;
    warehouse.commit(draft.unwrap(), vec![]).await.unwrap();
    assert_eq!(warehouse.head("DB.orders").await.unwrap().info().name, "db.orders");
    assert_fails(warehouse.head("db.ORDERS").await, InvalidInput, "ambiguous");
}

#[tokio::test]
async fn a_missing_table_suggests_the_near_name() {
    let warehouse = Warehouse::new().await;
    warehouse.add("db.orders").await;
    assert_fails(warehouse.head("db.odrers").await, NotFound, "did you mean `orders`");
    assert_fails(warehouse.head("default.orders").await, NotFound, "did you mean `db.orders`");
    assert_fails(warehouse.head("nowhere.t").await, NotFound, "no namespace nowhere");
    assert_fails(warehouse.catalog.drop_table(&table("db.t"), true, CASE).await, NotFound, "db.t");
}

#[tokio::test]
async fn a_renamed_table_keeps_its_rows_and_never_takes_anothers_name() {
    let warehouse = Warehouse::new().await;
    let rename =
        async |from, to| warehouse.catalog.rename_table(&table(from), &table(to), CASE).await;
    warehouse.add("db.a").await;
    warehouse.add("db.b").await;
    warehouse.append("db.a", &warehouse.folder().join("f")).await;
    assert_fails(rename("db.a", "db.B").await, InvalidInput, "db.b already exists");
    assert_fails(rename("db.a", "db.a").await, InvalidInput, "db.a already exists");
    assert_fails(rename("db.a", "nowhere.a").await, NotFound, "no namespace nowhere");
    rename("db.a", "db.A").await.unwrap();
    assert_eq!(warehouse.tables("db").await, ["db.A", "db.b"]);
    rename("db.a", "DEFAULT.c").await.unwrap();
    assert_eq!(warehouse.file_count("default.c").await, 1);
    assert_eq!(warehouse.tables("db").await, ["db.b"]);
}

#[tokio::test]
async fn of_two_drafts_for_one_name_only_the_first_commits() {
    for (rival, kind) in [("db.t", Conflict), ("db.T", InvalidInput)] {
        let warehouse = Warehouse::new().await;
        let draft =
            warehouse.catalog.stage_create(&table(rival), None, &with(&[]), CASE).await.unwrap();
        warehouse.add("db.t").await;
        assert_fails(warehouse.commit(draft, vec![]).await, kind, "db.t");
        assert_eq!(warehouse.stored().await.len(), 1);
    }
}

#[tokio::test]
async fn a_handle_asks_the_catalog_every_time() {
    let warehouse = Warehouse::new().await;
    warehouse.add("db.t").await;
    let handle = warehouse.catalog.load_table(&table("db.t"), CASE).await.unwrap().table;
    let other = Warehouse::open(warehouse.root.clone()).await.unwrap();
    other.append("db.t", &other.folder().join("f")).await;
    assert!(handle.snapshot(&AsOf::Head).await.unwrap().info().version.is_some());
    other.catalog.drop_table(&table("db.t"), false, CASE).await.unwrap();
    assert_fails(handle.snapshot(&AsOf::Head).await, NotFound, "db.t");
}
