//! Creating, finding and dropping namespaces.

use rowmark_catalog::{Namespace, TableName};
use rowmark_table::ErrorKind::*;
use rowmark_table::NameCase;

use crate::support::*;

#[tokio::test]
async fn namespaces_nest_and_keep_their_spelling_and_properties() {
    let warehouse = Warehouse::new().await;
    let catalog = &warehouse.catalog;
    let properties = with(&[("comment", "it's; -- text")]).properties;
    assert!(catalog.create_namespace(&levels("DB.Sales.eu"), &properties, CASE).await.unwrap());
    assert!(!warehouse.create_namespace("db.sales").await.unwrap());

    assert_eq!(catalog.list_namespaces(&[], CASE).await.unwrap(), [["db"], ["default"]]);
    assert_eq!(catalog.list_namespaces(&levels("Db"), CASE).await.unwrap(), [["db", "Sales"]]);
    let loaded = catalog.load_namespace(&levels("db.sales.EU"), CASE).await.unwrap();
    assert_eq!(loaded, Namespace { name: levels("db.Sales.eu"), properties });
    assert!(catalog.namespace_exists(&levels("DB"), CASE).await.unwrap());
    assert!(!catalog.namespace_exists(&levels("DB"), NameCase::Exact).await.unwrap());
    assert_fails(
        catalog.list_tables(&levels("defualt"), CASE).await,
        NotFound,
        "did you mean `default`",
    );
}

#[tokio::test]
async fn only_an_empty_namespace_can_be_dropped() {
    let warehouse = Warehouse::new().await;
    let drop = async |name: &str| warehouse.catalog.drop_namespace(&levels(name), CASE).await;
    warehouse.create_namespace("db.eu").await.unwrap();
    warehouse.add("db.eu.t").await;
    assert_fails(drop("db").await, InvalidInput, "holds the namespace db.eu");
    assert_fails(drop("db.eu").await, InvalidInput, "holds the table db.eu.t");
    assert_fails(drop("default").await, InvalidInput, "cannot be dropped");
    warehouse.catalog.drop_table(&table("db.eu.t"), false, CASE).await.unwrap();
    drop("DB.EU").await.unwrap();
    drop("db").await.unwrap();
    assert_fails(drop("db").await, NotFound, "no namespace db");
}

#[tokio::test]
async fn names_that_the_catalog_cannot_keep_are_refused() {
    let warehouse = Warehouse::new().await;
    for (name, words) in [("Workspace", "reserved"), ("a.b", "dot"), ("..", "dot"), ("", "empty")] {
        let (namespace, none) = ([name.to_owned()], Default::default());
        assert_fails(
            warehouse.catalog.create_namespace(&namespace, &none, CASE).await,
            InvalidInput,
            words,
        );
    }
    warehouse.create_namespace("a.b").await.unwrap();
    warehouse.add("a.b.t").await;
    let one_level = TableName { namespace: vec!["a.b".into()], name: "t".into() };
    assert!(warehouse.catalog.find_table(&one_level, CASE).await.unwrap().is_none());
}

#[tokio::test]
async fn a_table_needs_its_namespace_until_it_is_committed() {
    let warehouse = Warehouse::new().await;
    let created = warehouse.create(&table("sales.t"), with(&[])).await;
    assert_fails(created, NotFound, "CREATE NAMESPACE sales");
    let draft =
        warehouse.catalog.stage_create(&table("db.t"), None, &with(&[]), CASE).await.unwrap();
    warehouse.catalog.drop_namespace(&levels("db"), CASE).await.unwrap();
    assert_fails(warehouse.commit(draft, vec![]).await, NotFound, "no namespace db");
    assert!(warehouse.stored().await.is_empty());
}
