//! Time travel, the logs, and metadata that is not ours.

use rowmark_iceberg::MetadataFile;
use rowmark_table::*;
use serde_json::json;

use crate::support::*;

/// The files and the number of columns at some point.
async fn state(lake: &Lake, at: AsOf) -> (Vec<String>, usize) {
    let snapshot = lake.at(at).await.unwrap();
    (names(&snapshot.plan(&Filter::True).await.unwrap().files), snapshot.info().schema.fields.len())
}

#[tokio::test]
async fn a_fixed_point_has_its_own_schema_and_a_branch_the_tables() {
    let lake = Lake::new(2).await;
    lake.append("a", 0..8, &[]).await;
    let first = lake.snapshot();
    let (id, time) =
        (first["snapshot-id"].as_i64().unwrap(), first["timestamp-ms"].as_i64().unwrap());
    lake.alter([add_column("note", Type::String)]).await.unwrap();
    lake.append("b", 8..16, &[]).await;
    lake.edit_metadata(|metadata| {
        metadata["refs"]["audited"] = json!({ "snapshot-id": id, "type": "tag" });
        metadata["refs"]["side"] = json!({ "snapshot-id": id, "type": "branch" });
    });
    let named = |name: &str| AsOf::Reference(name.into());
    for at in [AsOf::Version(id), AsOf::Time(time), AsOf::Time(time + 1), named("audited")] {
        assert_eq!(state(&lake, at).await, (dotted("a"), 2));
    }
    assert_eq!(state(&lake, named("side")).await, (dotted("a"), 3));
    assert_eq!(state(&lake, named("main")).await, (dotted("a.b"), 3));

    assert_fails(lake.at(AsOf::Version(5)).await, ErrorKind::NotFound, "no snapshot with the id 5");
    assert_fails(
        lake.at(AsOf::Time(time - 1)).await,
        ErrorKind::NotFound,
        "its oldest is from 2023-",
    );
    assert_fails(lake.at(named("audted")).await, ErrorKind::NotFound, "did you mean `audited`");
    let past = lake.at(AsOf::Version(id)).await.unwrap();
    assert_fails(past.write_rules(), ErrorKind::InvalidInput, "present state");
}

#[tokio::test]
async fn a_replaced_table_has_no_rows_and_all_of_its_past() {
    let lake = Lake::by_region(2).await;
    lake.set("owner", "ops").await.unwrap();
    lake.alter([order_by("id")]).await.unwrap();
    lake.append("old", 0..8, &[text("x")]).await;
    let (before, uuid) = (lake.info().await, lake.metadata()["table-uuid"].clone());
    let columns = vec![column("note", Type::String), column("id", Type::String)];
    lake.replace(with_columns(3, columns)).await.unwrap();

    let info = lake.info().await;
    assert_eq!(
        info.schema.fields,
        [Field::new(3, "note", Type::String), Field::new(1, "id", Type::String)]
    );
    assert!(
        info.version.is_none()
            && info.partition_spec.fields.is_empty()
            && info.sort_order.fields.is_empty()
    );
    assert_eq!((info.properties["owner"].as_str(), &lake.metadata()["table-uuid"]), ("ops", &uuid));
    assert!(lake.files().await.is_empty());
    let past = lake.at(AsOf::Version(before.version.unwrap())).await.unwrap();
    assert_eq!(past.plan(&id_is(3)).await.unwrap().files.len(), 1);
    assert_eq!(past.plan(&id_is(9)).await.unwrap().files_pruned, 1);
    assert_fails(lake.replace(definition(2)).await, ErrorKind::InvalidInput, "downgrade");
}

#[tokio::test]
async fn a_table_and_its_first_rows_are_one_commit() {
    let lake = Lake::empty();
    let file = DataFile { path: lake.path("f"), row_count: 3, ..DataFile::default() };
    lake.run(move |lake| {
        let change = Change { add: vec![file.clone()], ..Change::default() };
        async move { Ok(proposal(lake.stage(definition(3))?, Reads::default(), change)) }
    })
    .await
    .unwrap();
    assert_eq!(lake.names().await, ["f"]);
    assert!(name_of(&lake.metadata_location()).starts_with("00000-"));
}

#[tokio::test]
async fn metadata_that_we_do_not_know_is_carried_over_at_every_level() {
    let tags = Type::List(Box::new(column("element", Type::Struct(vec![column("k", Type::Int)]))));
    let columns = vec![column("id", Type::Int), column("tags", tags)];
    let partitioned_by = vec![term("id", Transform::Bucket(2))];
    let lake = Lake::of(TableDefinition { partitioned_by, ..with_columns(3, columns) }).await;
    lake.alter([order_by("id")]).await.unwrap();
    lake.append("a", 0..8, &[Value::Int(0)]).await;
    let in_schema = [
        "",
        "/fields/0",
        "/fields/1/type",
        "/fields/1/type/element",
        "/fields/1/type/element/fields/0",
    ];
    let elsewhere = [
        "",
        "/partition-specs/0",
        "/partition-specs/0/fields/0",
        "/sort-orders/1",
        "/sort-orders/1/fields/0",
        "/snapshots/0",
        "/snapshots/0/summary",
        "/refs/main",
        "/snapshot-log/0",
        "/metadata-log/0",
    ];
    let places = |schema: usize| {
        let in_schema = in_schema.map(|place| format!("/schemas/{schema}{place}"));
        in_schema.into_iter().chain(elsewhere.map(str::to_owned))
    };
    let novelty = json!({ "large": u64::MAX, "list": [0.1, null] });
    lake.edit_metadata(|it| {
        places(0).for_each(|place| it.pointer_mut(&place).unwrap()["new"] = novelty.clone())
    });

    lake.alter([rename("id", "key"), add_column("tags.v", Type::Int)]).await.unwrap();
    lake.append("b", 0..8, &[Value::Int(1)]).await;
    let metadata = lake.metadata();
    for place in places(0).chain(places(1)) {
        assert_eq!(metadata.pointer(&place).unwrap()["new"], novelty, "{place}");
    }
}

#[tokio::test]
async fn earlier_metadata_leaves_the_cache_however_short_the_log() {
    for most in ["1", "2", "100"] {
        let lake = Lake::new(2).await;
        lake.set("write.metadata.previous-versions-max", most).await.unwrap();
        let mut versions = Vec::new();
        for name in ["a", "b", "c", "d"] {
            lake.append(name, 0..8, &[]).await;
            versions.push(lake.metadata_location());
        }
        for (index, is_cached) in [(0, false), (1, false), (3, true)] {
            lake.env.storage.delete(&versions[index]).await.unwrap();
            assert_eq!(MetadataFile::load(&versions[index], &lake.env).await.is_ok(), is_cached);
        }
    }
}

#[tokio::test]
async fn the_metadata_log_is_bounded_and_deletes_only_when_told_to() {
    for (deletes, expected) in [("false", 6), ("true", 3)] {
        let lake = Lake::new(2).await;
        let settings = properties(&[
            ("write.metadata.previous-versions-max", "2"),
            ("write.metadata.delete-after-commit.enabled", deletes),
        ]);
        lake.alter([Alteration::SetProperties(settings)]).await.unwrap();
        let mut versions = Vec::new();
        for name in ["a", "b", "c", "d"] {
            versions.push(lake.metadata_location());
            lake.append(name, 0..8, &[]).await;
        }
        let metadata = lake.metadata();
        let log = metadata["metadata-log"].as_array().unwrap();
        assert_eq!(pluck(log, "/metadata-file"), json!(versions[2..]));
        assert_eq!(metadata["snapshot-log"].as_array().unwrap().len(), 4);
        assert_eq!(lake.stored().await.iter().filter(|it| it.ends_with(".json")).count(), expected);
    }
}

#[tokio::test]
async fn old_metadata_outside_the_table_is_never_deleted() {
    let lake = Lake::new(2).await;
    let outside = lake.folder.path().join("anothers.metadata.json");
    std::fs::write(&outside, "{}").unwrap();
    lake.edit_metadata(|metadata| {
        metadata["metadata-log"][0]["metadata-file"] = json!(outside);
        metadata["properties"]["write.metadata.previous-versions-max"] = "1".into();
    });
    lake.set("write.metadata.delete-after-commit.enabled", "true").await.unwrap();
    assert!(outside.exists() && !lake.metadata().to_string().contains("anothers"));
}
