//! Where tables lie.

use rowmark_catalog::TableName;
use rowmark_table::ErrorKind::InvalidInput;

use crate::support::*;

fn is_suffixed(location: &str, plain: &str) -> bool {
    location.strip_prefix(plain).is_some_and(|suffix| suffix.len() == 33 && suffix.starts_with('-'))
}

#[tokio::test]
async fn a_folder_is_used_again_only_once_it_holds_no_files() {
    let warehouse = Warehouse::new().await;
    let catalog = &warehouse.catalog;
    assert_eq!(warehouse.add("db.t").await, "db/t");
    catalog.drop_table(&table("db.t"), true, CASE).await.unwrap();
    assert_eq!(warehouse.add("db.t").await, "db/t");
    catalog.rename_table(&table("db.t"), &table("db.u"), CASE).await.unwrap();
    assert!(is_suffixed(&warehouse.add("db.t").await, "db/t"));

    assert_eq!(warehouse.add("db.v").await, "db/v");
    catalog.drop_table(&table("db.v"), false, CASE).await.unwrap();
    assert!(is_suffixed(&warehouse.add("db.v").await, "db/v"));
}

#[tokio::test]
async fn a_folder_is_taken_even_while_its_table_keeps_every_file_elsewhere() {
    let warehouse = Warehouse::new().await;
    let elsewhere = warehouse.root.path().join("meta");
    let definition = with(&[("write.metadata.path", elsewhere.to_str().unwrap())]);
    warehouse.create(&table("db.t"), definition).await.unwrap();
    warehouse.catalog.rename_table(&table("db.t"), &table("db.u"), CASE).await.unwrap();
    assert!(is_suffixed(&warehouse.add("db.t").await, "db/t"));
}

#[tokio::test]
async fn odd_names_get_plain_folders_of_their_own() {
    let warehouse = Warehouse::new().await;
    let long = "é".repeat(200);
    let cases = [
        ("db", "..", "db/_.."),
        ("db", "../../x", "db/_.._.._x"),
        ("db", "a/b", "db/a_b"),
        ("db", "5% #1?", "db/5_ _1_"),
        ("db", long.as_str(), &format!("db/{}", &long[..200])),
        ("catalog.db", "t", "_catalog.db/t"),
        ("/", "t", "_/t"),
        ("db", "t", "db/t"),
        ("db.t", "inner", "db.t/inner"),
    ];
    for (namespace, name, folder) in cases {
        warehouse.create_namespace(namespace).await.unwrap();
        let name = TableName { namespace: levels(namespace), name: name.into() };
        assert_eq!(warehouse.create(&name, with(&[])).await.unwrap(), folder);
        assert!(warehouse.catalog.find_table(&name, CASE).await.unwrap().is_some());
    }
    assert!(is_suffixed(&warehouse.add("db.a_b").await, "db/a_b"));
}

#[tokio::test]
async fn no_table_lies_inside_another() {
    let warehouse = Warehouse::new().await;
    let folder = warehouse.folder();
    warehouse.add("db.t").await;
    for path in ["db/t", "db/t/data/", "db", "db/u/../t"] {
        let created = warehouse.create(&table("db.u"), located(&folder.join(path))).await;
        assert_fails(created, InvalidInput, "the table db.t is at");
    }
    let around_all = warehouse.create(&table("db.u"), located(warehouse.root.path())).await;
    assert_fails(around_all, InvalidInput, "the whole warehouse");
    assert_eq!(
        warehouse.create(&table("db.u"), located(&folder.join("db/t2"))).await.unwrap(),
        "db/t2"
    );
    let (name, inside) = (table("db.u"), located(&folder.join("db/t/u")));
    let moved = warehouse.catalog.stage_create_or_replace(&name, None, &inside, CASE).await;
    assert_fails(moved, InvalidInput, "the table db.t is at");

    warehouse.create(&table("db.wide"), located(&folder.join("default"))).await.unwrap();
    assert_fails(warehouse.create(&table("default.t"), with(&[])).await, InvalidInput, "db.wide");
}

#[tokio::test]
async fn a_location_is_checked_again_when_the_table_is_committed() {
    let warehouse = Warehouse::new().await;
    let (name, inner) = (table("db.inner"), located(&warehouse.folder().join("db/t/inner")));
    let draft = warehouse.catalog.stage_create(&name, None, &inner, CASE).await.unwrap();
    warehouse.add("db.t").await;
    assert_fails(warehouse.commit(draft, vec![]).await, InvalidInput, "the table db.t is at");
}

#[tokio::test]
async fn a_namespaces_location_holds_its_tables() {
    let warehouse = Warehouse::new().await;
    let elsewhere = warehouse.root.path().join("else where");
    let properties = with(&[("location", elsewhere.to_str().unwrap())]).properties;
    warehouse.catalog.create_namespace(&levels("far"), &properties, CASE).await.unwrap();
    assert_eq!(warehouse.add("far.t").await, format!("file://{}/t", elsewhere.display()));
}
