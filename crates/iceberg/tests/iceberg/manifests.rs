//! What a commit writes, as other readers see it.

use rowmark_table::*;
use serde_json::{Value as Json, json};

use crate::foreign::{both, bounds, set_current};
use crate::support::*;

fn manifest_header(lake: &Lake, at: usize) -> Json {
    header(lake.manifest_list()[at]["manifest_path"].as_str().unwrap())
}

fn data_file_fields(header: &Json) -> &Vec<Json> {
    let data_file = header["avro.schema"]["fields"].as_array().unwrap().last().unwrap();
    data_file["type"]["fields"].as_array().unwrap()
}

#[tokio::test]
async fn each_version_has_its_own_fields() {
    let metrics = [108, 109, 110, 137, 125, 128];
    let cases: [(u8, &[i32], &[i32]); 3] = [
        (1, &[100, 101, 102, 103, 104, 105], &[131, 132, 140]),
        (2, &[134, 100, 101, 102, 103, 104], &[131, 132, 135, 140, 143]),
        (3, &[134, 100, 101, 102, 103, 104], &[131, 132, 135, 140, 142, 143, 144, 145]),
    ];
    for (version, before, after) in cases {
        let lake = Lake::new(version).await;
        lake.append("f", 0..8, &[]).await;
        let header = manifest_header(&lake, 0);
        let ids = pluck(data_file_fields(&header), "/field-id");
        assert_eq!(ids, json!([before, &metrics, after].concat()));
        assert_eq!(data_file_fields(&header)[6]["type"][1]["logicalType"], "map");
        assert_eq!(header["format-version"], version.to_string());
        assert_eq!(header["content"], json!((version > 1).then_some("data")));
        assert_eq!(header["schema"], lake.metadata()["schemas"][0]);

        let (metadata, manifest) = (lake.metadata(), &lake.manifest_list()[0]);
        let has = |json: &Json, key: &str| json.get(key).is_some();
        assert_eq!([has(&metadata, "schema"), has(&metadata, "partition-spec")], [version == 1; 2]);
        let sequenced = [
            has(&metadata, "last-sequence-number"),
            has(&lake.snapshot(), "sequence-number"),
            has(manifest, "sequence_number"),
        ];
        assert_eq!(sequenced, [version > 1; 3]);
        assert_eq!(
            [has(&metadata, "next-row-id"), has(manifest, "first_row_id")],
            [version == 3; 2]
        );
    }
}

#[tokio::test]
async fn a_delete_manifest_says_so_in_its_header() {
    let lake = Lake::by_region(3).await;
    lake.append("f", 0..8, &[text("x")]).await;
    lake.mark("f", &[0]).await;
    let header = manifest_header(&lake, 1);
    assert_eq!(
        (&header["content"], &header["partition-spec-id"]),
        (&json!("deletes"), &json!("0"))
    );
    assert_eq!(header["partition-spec"], lake.metadata()["partition-specs"][0]["fields"]);
}

#[tokio::test]
async fn partition_values_and_bounds_of_every_type_come_back_as_they_went() {
    let decimal = |precision| Type::Decimal { precision, scale: 2 };
    let cases = [
        (Type::Boolean, Value::Boolean(true)),
        (Type::Int, Value::Int(i32::MIN.into())),
        (Type::Long, Value::Int(i64::MAX)),
        (Type::Float, Value::Float(1.5)),
        (Type::Double, Value::Float(-1e300)),
        (decimal(9), Value::Decimal(-999_999_999)),
        (decimal(9), Value::Decimal(128)),
        (decimal(38), Value::Decimal(10_i128.pow(38) - 1)),
        (Type::Date, Value::Int(-1)),
        (Type::Time, Value::Int(1)),
        (Type::TIMESTAMP, Value::Int(-5)),
        (Type::Timestamp { unit: TimeUnit::Nanos, zoned: false }, Value::Int(7)),
        (Type::String, text("x/y é%20")),
        (Type::Uuid, Value::Bytes(vec![0xf7; 16])),
        (Type::Fixed(3), Value::Bytes(vec![0, 1, 255])),
        (Type::Binary, Value::Bytes(vec![])),
    ];
    let name = |at: usize| format!("{at} é");
    let columns = cases.iter().enumerate().map(|(at, case)| column(&name(at), case.0.clone()));
    let partitioned_by = (0..cases.len()).map(|at| term(&name(at), Transform::Identity)).collect();
    let lake =
        Lake::of(TableDefinition { partitioned_by, ..with_columns(3, columns.collect()) }).await;
    let values = cases.map(|(_, value)| value);
    let mut file = lake.file("values", 0..1, &values).await;
    let exactly = |it: &Value| ColumnMetrics {
        lower: Some(it.clone()),
        upper: Some(it.clone()),
        ..Default::default()
    };
    file.metrics = (1..).zip(values.iter().map(exactly)).collect();
    let mut nulls = lake.file("nulls", 0..1, &[]).await;
    (nulls.partition.values, nulls.metrics) = (vec![None; values.len()], Metrics::new());
    lake.change(Edit::default().add(file.clone()).add(nulls.clone())).await.unwrap();

    for (read, written) in lake.files().await.iter().zip([file, nulls]) {
        assert_eq!(
            (&read.file.partition, &read.file.metrics),
            (&written.partition, &written.metrics)
        );
    }
    for (id, value) in (1..).zip(values) {
        let plan = lake.cold().plan(&Filter::one_of(id, vec![value])).await.unwrap();
        assert_eq!(names(&plan.files), ["values"]);
    }
    let header = manifest_header(&lake, 0);
    let tuple = &data_file_fields(&header)[3]["type"]["fields"];
    let zoned = json!({ "type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": true });
    let expected = json!({
        "name": "_10_x20_xE9",
        "iceberg-field-name": "10 é",
        "field-id": 1010,
        "type": ["null", zoned],
        "default": null,
    });
    assert_eq!(tuple[10], expected);
    assert_eq!([5, 7, 13].map(|at| tuple[at]["type"][1]["size"].clone()), [4, 16, 16]);
    assert_eq!(tuple[13]["type"][1]["logicalType"], "uuid");
}

#[tokio::test]
async fn summaries_label_and_count_what_a_snapshot_holds() {
    let lake = Lake::by_region(3).await;
    let summary = |expected: Json| {
        let mut summary = lake.snapshot()["summary"].clone();
        summary.as_object_mut().unwrap().retain(|key, value| {
            let is_counter = !key.starts_with("engine") && !key.starts_with("rowmark.");
            is_counter && !key.contains("size") && value != "0"
        });
        assert_eq!(summary, expected);
    };
    let (x, y) =
        (lake.file("x", 0..8, &[text("x")]).await, lake.file("y", 8..10, &[text("y")]).await);
    lake.change(Edit::default().add(x).add(y)).await.unwrap();
    summary(json!({
        "operation": "append", "changed-partition-count": "2",
        "added-data-files": "2", "total-data-files": "2",
        "added-records": "10", "total-records": "10",
    }));
    lake.mark("x", &[0]).await;
    assert_eq!(lake.snapshot()["summary"]["operation"], "delete");
    let z = lake.file("z", 1..2, &[text("x")]).await;
    lake.change(Edit::default().mark("x", &[1]).add(z)).await.unwrap();
    summary(json!({
        "operation": "overwrite", "changed-partition-count": "1",
        "added-data-files": "1", "total-data-files": "3",
        "added-records": "1", "total-records": "11",
        "added-delete-files": "1", "removed-delete-files": "1", "total-delete-files": "1",
        "added-dvs": "1", "removed-dvs": "1",
        "added-position-deletes": "2", "removed-position-deletes": "1",
        "total-position-deletes": "2",
    }));
    lake.change(Edit::default().remove("x")).await.unwrap();
    summary(json!({
        "operation": "delete", "changed-partition-count": "1",
        "deleted-data-files": "1", "total-data-files": "2",
        "deleted-records": "8", "total-records": "3",
        "removed-delete-files": "1", "removed-dvs": "1", "removed-position-deletes": "2",
    }));
    assert_eq!(lake.snapshot()["summary"]["total-files-size"], "300");
}

#[tokio::test]
async fn totals_that_the_parent_lacks_are_left_out() {
    let lake = Lake::new(2).await;
    lake.commit_foreign(0, vec![lake.entry(0, "theirs", json!({}))]);
    lake.append("ours", 0..8, &[]).await;
    assert_eq!(lake.snapshot()["summary"].get("total-records"), None);
    assert_eq!(pluck(&lake.manifest_list(), "/added_rows_count"), json!([8, 10]));
}

#[tokio::test]
async fn a_rewrite_keeps_what_we_cannot_read_ourselves() {
    let lake = Lake::by_region(2).await;
    let odd =
        json!({ "file_format": "ORC", "key_metadata": [1, 2], "partition": { "region": "x" } });
    let odd = lake.entry(0, "odd", both(odd, bounds(REGION, [0xc3], [0xff, 0xff])));
    let gone = lake.entry(0, "gone", json!({ "partition": { "region": "y" } }));
    lake.commit_foreign(0, vec![odd.clone(), gone]);
    lake.change(Edit::reading(region_is("y")).remove("gone")).await.unwrap();
    let carried = &lake.entries(0)[0]["data_file"];
    for (key, value) in odd.as_object().unwrap() {
        assert_eq!(&carried[key], value);
    }
}

#[tokio::test]
async fn small_manifests_merge_once_there_are_enough() {
    for (enabled, expected) in [("true", [1, 2, 1, 2, 1]), ("false", [1, 2, 3, 4, 5])] {
        let lake = Lake::new(2).await;
        lake.set("commit.manifest.min-count-to-merge", "3").await.unwrap();
        lake.set("commit.manifest-merge.enabled", enabled).await.unwrap();
        for (name, count) in ["a", "b", "c", "d", "e"].into_iter().zip(expected) {
            lake.append(name, 0..8, &[]).await;
            assert_eq!(lake.manifest_list().len(), count);
        }
        let numbers = lake.files().await.into_iter().map(|live| live.file.sequence_number);
        assert_eq!(Vec::from_iter(numbers), [1, 2, 3, 4, 5]);
    }
}

#[tokio::test]
async fn a_large_commit_is_divided_at_the_target_size() {
    let lake = Lake::new(3).await;
    lake.set("commit.manifest.target-size-bytes", "8000").await.unwrap();
    let mut edit = Edit::default();
    for at in 0..400 {
        edit = edit.add(lake.file(&lake.env.ids.uuid().to_string(), at..at + 1, &[]).await);
    }
    lake.change(edit).await.unwrap();
    let list = lake.manifest_list();
    assert!(list.len() > 1);
    for manifest in &list {
        assert_eq!(
            manifest["manifest_length"],
            read(manifest["manifest_path"].as_str().unwrap()).len()
        );
    }
    let row_ids = lake.files().await.into_iter().map(|live| live.file.first_row_id.unwrap());
    assert_eq!(Vec::from_iter(row_ids), Vec::from_iter(0..400));
}

#[tokio::test]
async fn replacing_one_of_many_vectors_writes_a_share_of_their_entries() {
    let lake = Lake::new(3).await;
    lake.set("commit.manifest.min-count-to-merge", "2").await.unwrap();
    let (mut files, mut marks) = (Edit::default(), Edit::default());
    for at in 0..1200 {
        files = files.add(lake.file(&format!("f{at}"), 0..8, &[]).await);
        marks = marks.mark(&format!("f{at}"), &[0]);
    }
    lake.change(files).await.unwrap();
    lake.change(marks).await.unwrap();
    assert_eq!(pluck(&lake.manifest_list()[1..], "/added_files_count"), json!([600, 600]));

    lake.mark("f7", &[1]).await;
    assert_eq!(pluck(&lake.manifest_list()[1..], "/existing_files_count"), json!([599, 0]));
    assert_eq!(lake.cold().dead("f7").await, [0, 1]);
    assert!(lake.cold().files().await.iter().all(|live| live.deletes.len() == 1));
}

#[tokio::test]
async fn a_manifest_of_deleted_entries_lasts_one_snapshot() {
    let lake = Lake::new(2).await;
    lake.append("f", 0..8, &[]).await;
    lake.change(Edit::default().remove("f")).await.unwrap();
    assert_eq!(pluck(&lake.entries(0), "/status"), json!([2]));
    lake.append("g", 0..8, &[]).await;
    assert_eq!(pluck(&lake.entries(0), "/status"), json!([1]));
}

#[tokio::test]
async fn the_earliest_form_of_version_1_is_read_and_written_to() {
    let lake = Lake::by_region(1).await;
    let manifest =
        lake.write_manifest(0, &[lake.entry(0, "old", json!({ "partition": { "region": "x" } }))]);
    lake.edit_metadata(|metadata| {
        *metadata = json!({
            "format-version": 1,
            "location": metadata["location"],
            "last-updated-ms": 1,
            "last-column-id": 2,
            "schema": { "type": "struct", "fields": metadata["schema"]["fields"] },
            "partition-spec": [{ "name": "region", "transform": "identity", "source-id": REGION }],
            "snapshots": [{ "snapshot-id": 7, "timestamp-ms": 1, "manifests": [manifest] }],
        });
        set_current(metadata, 7.into());
    });
    assert_eq!(lake.plan(&region_is("y")).await.unwrap().files_pruned, 1);
    lake.append("new", 0..8, &[text("y")]).await;
    lake.set("format-version", "2").await.unwrap();
    lake.mark("old", &[1]).await;
    assert_eq!((lake.names().await, lake.dead("old").await), (dotted("old.new"), vec![1]));
    let metadata = lake.metadata();
    assert!(metadata["table-uuid"].is_string());
    assert_eq!(metadata["partition-specs"][0]["fields"][0]["field-id"], 1000);
    assert_eq!(
        pluck(metadata["snapshots"].as_array().unwrap(), "/sequence-number"),
        json!([0, 0, 1])
    );
}
