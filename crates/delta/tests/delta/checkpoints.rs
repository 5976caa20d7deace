//! The checkpoints that we write.

use std::fs;

use crate::foreign::*;
use crate::support::*;

const EVERY_THIRD: (&str, &str) = ("delta.checkpointInterval", "3");
const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// A table at version 3, which only its checkpoint can tell.
async fn checkpointed(properties: &[(&str, &str)]) -> Lake {
    let lake = Lake::with(&[&[VECTORS, EVERY_THIRD], properties].concat()).await;
    lake.insert("a", 0).await;
    lake.insert("b", 10).await;
    lake.delete(&[1]).await;
    let (files, head) = (lake.files().await, lake.head().await);
    lake.delete_commits(0..3);
    let lake = lake.other();
    assert_eq!(lake.files().await, files);
    let read = lake.head().await;
    assert_eq!(
        (&read.info().schema, &read.info().properties),
        (&head.info().schema, &head.info().properties)
    );
    lake
}

#[tokio::test]
async fn a_checkpoint_is_written_at_the_interval() {
    let lake = Lake::with(&[EVERY_THIRD]).await;
    lake.write_log("._last_checkpoint.crc", "of an older hint");
    for version in 1..=7 {
        lake.insert(&version.to_string(), 0).await;
    }
    let mut names = lake.on_disk().await;
    names.retain(|name| name.contains("checkpoint"));
    let expected = [checkpoint_name(3), checkpoint_name(6), "_last_checkpoint".into()];
    assert_eq!(names, expected.map(|name| format!("_delta_log/{name}")));

    let hint: Json =
        serde_json::from_slice(&fs::read(lake.log_path("_last_checkpoint")).unwrap()).unwrap();
    let bytes = fs::metadata(lake.log_path(&checkpoint_name(6))).unwrap().len();
    assert_eq!(hint, json!({ "version": 6, "size": 8, "sizeInBytes": bytes, "numOfAddFiles": 6 }));
    let [protocol] = lake.checkpointed(6, "protocol").try_into().unwrap();
    assert_eq!(protocol, lake.action(0, "protocol"));
    assert_eq!(lake.checkpointed(6, "checkpointMetadata"), [Json::Null; 0]);
    lake.delete_commits(0..6);
    assert_eq!(lake.other().state().await, ["1", "2", "3", "4", "5", "6", "7"]);
}

#[tokio::test]
async fn a_checkpoint_keeps_what_a_remove_has_to_repeat() {
    let lake = checkpointed(&[("delta.enableRowTracking", "true")]).await;
    assert!(lake.checkpointed(3, "add").iter().all(|add| add["dataChange"] == false));
    lake.delete(&[2]).await;
    let (added, removed) = (lake.action(3, "add"), lake.action(4, "remove"));
    for field in ["path", "deletionVector", "baseRowId", "defaultRowCommitVersion", "stats"] {
        assert!(!added[field].is_null() && added[field] == removed[field], "{field}");
    }
    lake.insert("c", 20).await;
    assert_eq!(lake.action(5, "add")["baseRowId"], 20);
}

#[tokio::test]
async fn a_v2_checkpoint_describes_itself() {
    let lake = checkpointed(&[("delta.checkpointPolicy", "v2")]).await;
    let described = json!({ "version": 3, "tags": { "numOfAddFiles": "2" } });
    assert_eq!(lake.checkpointed(3, "checkpointMetadata"), [described]);
}

#[tokio::test]
async fn statistics_take_the_form_that_the_table_asks_for() {
    let as_struct = ("delta.checkpoint.writeStatsAsStruct", "true");
    let lake = checkpointed(&[as_struct, ("delta.checkpoint.writeStatsAsJson", "false")]).await;
    let add = lake.checkpointed(3, "add").remove(1);
    assert_eq!((&add["stats"], &add["stats_parsed"]["minValues"]["id"]), (&Json::Null, &json!(10)));

    let add = checkpointed(&[as_struct]).await.checkpointed(3, "add").remove(1);
    assert_eq!(embedded(&add["stats"])["numRecords"], add["stats_parsed"]["numRecords"]);
}

#[tokio::test]
async fn a_checkpoint_carries_what_other_engines_committed() {
    let configuration = json!({
        "delta.checkpointInterval": "2", "delta.checkpoint.writeStatsAsStruct": "true",
        "delta.setTransactionRetentionDuration": "interval 2 days",
    });
    let txn = |app, days: i64| json!({ "txn": { "appId": app, "version": 4, "lastUpdated": START_MS - days * DAY_MS } });
    let domain = |name, removed| json!({ "domainMetadata": { "domain": name, "configuration": "{}", "removed": removed } });
    let removed =
        |name, days: i64| with(remove(name), "deletionTimestamp", json!(START_MS - days * DAY_MS));
    let file = |name, part: Json| {
        with(
            with(add(name), "partitionValues", json!({ "part": part })),
            "tags",
            json!({ "k": "v" }),
        )
    };
    let lake = Lake::empty();
    let rest = [
        protocol(),
        metadata(&["part"], configuration),
        txn("fresh", 1),
        txn("stale", 3),
        domain("kept", false),
        domain("dropped", false),
        removed("recent", 6),
        removed("old", 8),
        removed("back", 1),
        file("a", json!("x")),
    ];
    lake.write_commit(0, &rest);
    lake.write_commit(1, &[domain("dropped", true), file("back", Json::Null)]);
    lake.set("owner", "ops").await;
    // The second checkpoint is made from the first.
    lake.delete_commits(0..2);
    let lake = lake.other();
    lake.set("owner", "one").await;
    lake.set("owner", "two").await;

    assert_eq!(lake.checkpointed(4, "txn"), [txn("fresh", 1)["txn"].clone()]);
    assert_eq!(
        lake.checkpointed(4, "domainMetadata"),
        [domain("kept", false)["domainMetadata"].clone()]
    );
    let tombstone = with(removed("recent", 6), "dataChange", json!(false));
    assert_eq!(lake.checkpointed(4, "remove"), [tombstone["remove"].clone()]);
    let [a, _] = lake.checkpointed(4, "add").try_into().unwrap();
    assert_eq!(
        (&a["tags"], &a["partitionValues_parsed"]),
        (&json!({ "k": "v" }), &json!({ "part": "x" }))
    );
    let files = lake.other().files().await;
    let parts: Vec<_> = files.iter().map(|live| live.file.partition.values[0].clone()).collect();
    assert_eq!(parts, [Some(Value::String("x".into())), None]);
}

#[tokio::test]
async fn a_checkpoint_that_fails_does_not_fail_its_commit() {
    let lake = Lake::with(&[("delta.checkpointInterval", "1")]).await;
    lake.expect(Mishap::Before(nothing()));
    lake.expect(Mishap::Refused);
    lake.insert("a", 0).await;
    assert!(!lake.on_disk().await.iter().any(|name| name.contains("checkpoint")));
    assert_eq!(lake.other().state().await, ["a"]);
}

#[tokio::test]
async fn a_checkpoint_of_many_files_keeps_their_order() {
    let names: Vec<_> = (0..9000).map(|number| (number * 7 % 9000).to_string()).collect();
    let lake = Lake::foreign(&names.iter().map(|name| add(name)).collect::<Vec<_>>());
    lake.set("delta.checkpointInterval", "1").await;
    lake.delete_commits(0..2);
    assert_eq!(lake.other().state().await, names);
}
