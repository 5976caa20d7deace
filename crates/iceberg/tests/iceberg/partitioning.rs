//! Partition specs and sort orders, and how they evolve.

use rowmark_table::Transform::*;
use rowmark_table::*;
use serde_json::json;

use crate::support::*;

fn events(version: u8, partitioned_by: Vec<PartitionTerm>) -> TableDefinition {
    let tags = Type::List(Box::new(column("element", Type::Int)));
    let columns =
        [("id", Type::Int), ("region", Type::String), ("at", Type::TIMESTAMP), ("tags", tags)];
    let columns = columns.map(|(name, data_type)| column(name, data_type)).into();
    TableDefinition { partitioned_by, ..with_columns(version, columns) }
}

/// The spec's id, and its fields.
async fn spec(lake: &Lake) -> (i32, String) {
    let spec = lake.cold().info().await.partition_spec;
    let fields = spec.fields.iter().map(|it| format!("{} {} {}", it.id, it.name, it.transform));
    (spec.id, fields.collect::<Vec<_>>().join(", "))
}

#[tokio::test]
async fn fields_get_the_names_that_spark_gives_them() {
    let terms = vec![
        term("AT", Day),
        term("id", Bucket(4)),
        term("id", Bucket(8)),
        term("region", Truncate(2)),
    ];
    let lake = Lake::of(events(2, terms)).await;
    let named = Alteration::AddPartitionField { term: term("at", Hour), name: Some("h".into()) };
    lake.alter([add_field("id", Truncate(10)), named]).await.unwrap();
    let expected = "1000 at_day day, 1001 id_bucket bucket[4], 1002 id_bucket_8 bucket[8], \
                    1003 region_trunc truncate[2], 1004 id_trunc_10 truncate[10], 1005 h hour";
    assert_eq!(spec(&lake).await, (1, expected.into()));
    assert_eq!(lake.metadata()["last-partition-id"], 1005);
}

#[tokio::test]
async fn a_field_or_spec_that_comes_back_has_its_old_id() {
    let lake = Lake::of(events(2, vec![term("region", Identity), term("at", Day)])).await;
    lake.alter([drop_field("at_day", Identity), add_field("id", Bucket(2))]).await.unwrap();
    lake.alter([add_field("at", Day)]).await.unwrap();
    let all = "1000 region identity, 1002 id_bucket_2 bucket[2], 1001 at_day day";
    assert_eq!(spec(&lake).await, (2, all.into()));
    lake.alter([drop_field("id", Bucket(2))]).await.unwrap();
    assert_eq!(spec(&lake).await.0, 0);
    lake.replace(events(2, vec![term("at", Day), term("at", Identity)])).await.unwrap();
    assert_eq!(spec(&lake).await, (3, "1001 at_day day, 1003 at identity".into()));
}

#[tokio::test]
async fn version_1_voids_a_field_in_place() {
    let lake = Lake::of(events(1, vec![term("region", Identity), term("at", Day)])).await;
    lake.alter([drop_field("region", Identity)]).await.unwrap();
    lake.alter([add_field("region", Identity)]).await.unwrap();
    let readded = "1000 region_1000 void, 1001 at_day day, 1002 region identity";
    assert_eq!(spec(&lake).await, (2, readded.into()));
    lake.replace(events(1, vec![term("id", Bucket(2)), term("at", Day)])).await.unwrap();
    let replaced =
        "1000 region_1000 void, 1001 at_day day, 1002 region void, 1003 id_bucket bucket[2]";
    assert_eq!(spec(&lake).await, (3, replaced.into()));
    assert_eq!(lake.metadata()["partition-spec"], lake.metadata()["partition-specs"][3]["fields"]);
}

#[tokio::test]
async fn files_of_a_spec_whose_column_is_gone_are_still_read_and_changed() {
    for version in 1..=3 {
        let lake = Lake::by_region(version).await;
        let (x, y) =
            (lake.file("x", 0..8, &[text("x")]).await, lake.file("y", 0..8, &[text("y")]).await);
        lake.change(Edit::default().add(x).add(y)).await.unwrap();
        lake.alter([drop_field("region", Identity), drop_column("region")]).await.unwrap();
        assert!(lake.head().await.write_rules().is_ok());
        lake.change(Edit::default().remove("x")).await.unwrap();
        assert_eq!(lake.live("y").await.file.partition.values, [Some(text("y"))]);
        let header = header(lake.manifest_list()[0]["manifest_path"].as_str().unwrap());
        assert_eq!(header["schema"]["fields"][1]["name"], "region");
    }
}

#[tokio::test]
async fn illegal_partitioning_says_why() {
    let lake = Lake::of(events(2, vec![term("at", Day)])).await;
    let named = |name: &str| Alteration::AddPartitionField {
        term: term("id", Bucket(2)),
        name: Some(name.into()),
    };
    let cases = [
        (add_field("at", Day), "already partitioned"),
        (add_field("id", Hour), "hour does not apply to int"),
        (add_field("id", Bucket(0)), "must be from 1"),
        (add_field("id", Truncate(u32::MAX)), "must be from 1"),
        (add_field("tags", Identity), "does not apply to array<int>"),
        (add_field("tags.element", Identity), "within an array"),
        (add_field("regoin", Identity), "did you mean `region`"),
        (named("at_day"), "already a partition field"),
        (named("region"), "cannot name both"),
        (add_column("at_day", Type::Int), "cannot name both"),
        (drop_field("at", Hour), "not partitioned by hour of `at`"),
        (drop_field("at_dy", Identity), "did you mean `at_day`"),
        (order_by("tags"), "cannot sort by `tags`"),
    ];
    for (alteration, words) in cases {
        assert_fails(lake.alter([alteration]).await, ErrorKind::InvalidInput, words);
    }
    for terms in [[term("at", Day), term("at", Hour)], [term("id", Identity), term("ID", Identity)]]
    {
        assert_fails(
            Lake::empty().stage(events(2, terms.into())),
            ErrorKind::InvalidInput,
            "redundant",
        );
    }
}

#[tokio::test]
async fn sort_orders_keep_their_ids_and_zero_is_unsorted() {
    let lake = Lake::new(2).await;
    let unordered = Alteration::WriteOrder { terms: vec![], distribution: None };
    for (alteration, id) in
        [(order_by("id"), 1), (order_by("region"), 2), (unordered, 0), (order_by("id"), 1)]
    {
        lake.alter([alteration]).await.unwrap();
        assert_eq!(lake.cold().info().await.sort_order.id, id);
    }
    let field = json!({
        "transform": "identity", "source-id": 1, "direction": "desc", "null-order": "nulls-last",
    });
    assert_eq!(lake.metadata()["sort-orders"][1], json!({ "order-id": 1, "fields": [field] }));
    let info = lake.cold().info().await;
    assert!(info.sort_order.fields[0].descending && !info.sort_order.fields[0].nulls_first);
    assert_eq!(info.properties["write.distribution-mode"], "range");
}
