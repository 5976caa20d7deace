//! How dead rows are recorded.

use parquet::basic::Encoding;
use parquet::file::reader::{FileReader, SerializedFileReader};
use rowmark_table::*;
use serde_json::{Value as Json, json};

use crate::foreign::FILE_PATH;
use crate::support::*;

fn live_deletes(lake: &Lake) -> Vec<Json> {
    lake.entries(1).into_iter().filter(|entry| entry["status"] != 2).collect()
}

#[tokio::test]
async fn each_statement_replaces_the_deletes_of_the_one_before() {
    for version in [2, 3] {
        let lake = Lake::new(version).await;
        lake.append("f", 0..8, &[]).await;
        for row in 0..4 {
            lake.mark("f", &[row]).await;
            assert_eq!(pluck(&live_deletes(&lake), "/data_file/record_count"), json!([row + 1]));
        }
        assert_eq!(lake.dead("f").await, [0, 1, 2, 3]);
        assert_eq!(lake.snapshot()["summary"]["total-position-deletes"], "4");
    }
}

#[tokio::test]
async fn the_vectors_of_a_commit_share_one_valid_puffin_file() {
    let lake = Lake::new(3).await;
    lake.append("f", 0..8, &[]).await;
    lake.append("g", 8..16, &[]).await;
    lake.change(Edit::default().mark("f", &[1, 2]).mark("g", &[7])).await.unwrap();

    let entries = pluck(&live_deletes(&lake), "/data_file");
    assert_eq!(entries[0]["file_path"], entries[1]["file_path"]);
    let file = read(entries[0]["file_path"].as_str().unwrap());
    let (body, tail) = file.split_at(file.len() - 12);
    let (body, footer) =
        body.split_at(body.len() - u32::from_le_bytes(tail[..4].try_into().unwrap()) as usize);
    assert!(body.starts_with(b"PFA1") && body.ends_with(b"PFA1"));
    assert_eq!(&tail[4..], b"\0\0\0\0PFA1");
    let footer: Json = serde_json::from_slice(footer).unwrap();
    // The shorter vector comes first in the file.
    for (at, name, cardinality) in [(0, "f", "2"), (1, "g", "1")] {
        let entry = &entries[at];
        let expected = json!({
            "type": "deletion-vector-v1",
            "fields": [2_147_483_645],
            "snapshot-id": -1,
            "sequence-number": -1,
            "offset": entry["content_offset"],
            "length": entry["content_size_in_bytes"],
            "properties": { "referenced-data-file": lake.path(name), "cardinality": cardinality },
        });
        assert_eq!(footer["blobs"][1 - at], expected);
        assert_eq!(entry["file_format"], "PUFFIN");
        assert_eq!(entry["file_size_in_bytes"], file.len());
        assert_eq!(entry["referenced_data_file"], lake.path(name));
    }

    lake.mark("f", &[3]).await;
    assert_eq!((lake.dead("f").await, lake.dead("g").await), (vec![1, 2, 3], vec![7]));
}

#[tokio::test]
async fn position_deletes_have_reserved_ids_whole_path_bounds_and_plain_encodings() {
    let lake = Lake::new(2).await;
    let name = "long".repeat(30);
    lake.append(&name, 0..30_000, &[]).await;
    let rows: Vec<u64> = (0..20_000).collect();
    lake.mark(&name, &rows).await;
    assert_eq!(lake.dead(&name).await, rows);

    let entry = &live_deletes(&lake)[0]["data_file"];
    let bound = json!({ "key": FILE_PATH, "value": lake.path(&name).as_bytes() });
    assert_eq!((&entry["lower_bounds"][1], &entry["upper_bounds"][1]), (&bound, &bound));
    assert_eq!(entry["sort_order_id"], Json::Null);
    let content = bytes::Bytes::from(read(entry["file_path"].as_str().unwrap()));
    let reader = SerializedFileReader::new(content).unwrap();
    let columns = reader.metadata().row_group(0).columns();
    for (column, id) in columns.iter().zip([FILE_PATH, FILE_PATH - 1]) {
        assert_eq!(column.column_descr().self_type().get_basic_info().id(), id);
        assert_eq!(column.column_descr().max_def_level(), 0);
        let known = [Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY];
        assert!(column.encodings().all(|encoding| known.contains(&encoding)));
    }
}

#[tokio::test]
async fn a_vector_replaces_its_files_own_position_deletes_and_leaves_shared_ones() {
    let lake = Lake::new(2).await;
    lake.append("f", 0..8, &[]).await;
    lake.append("g", 8..16, &[]).await;
    lake.mark("f", &[5]).await;
    lake.commit_foreign(0, vec![lake.position_deletes("shared", &[("f", 0), ("g", 3)], json!({}))]);
    lake.set("format-version", "3").await.unwrap();
    lake.mark("f", &[1]).await;

    assert!(matches!(lake.live("f").await.deletes[..], [Delete::Vector { cardinality: 3, .. }]));
    assert_eq!((lake.dead("f").await, lake.dead("g").await), (vec![0, 1, 5], vec![3]));
    assert_eq!(pluck(&live_deletes(&lake), "/data_file/file_format"), json!(["PUFFIN", "parquet"]));
    assert_eq!(lake.snapshot()["summary"]["removed-position-delete-files"], "1");
}

#[tokio::test]
async fn a_removed_file_takes_only_its_own_deletes_with_it() {
    for version in [2, 3] {
        let lake = Lake::new(version).await;
        lake.append("f", 0..8, &[]).await;
        lake.append("g", 8..16, &[]).await;
        lake.change(Edit::default().mark("f", &[1]).mark("g", &[2])).await.unwrap();
        lake.commit_foreign(0, vec![lake.entry(2, "keys", json!({ "equality_ids": [ID] }))]);
        lake.change(Edit::default().remove("f")).await.unwrap();

        let targets = pluck(&live_deletes(&lake), "/data_file/referenced_data_file");
        assert_eq!(targets, json!([lake.path("g"), null]));
        assert_eq!(lake.dead("g").await, [2]);

        let new = lake.file("h", 0..8, &[]).await;
        lake.change(Edit::default().remove("g").add(new)).await.unwrap();
        assert_eq!((lake.names().await, live_deletes(&lake)), (vec!["h".into()], vec![]));
    }
}

#[tokio::test]
async fn shared_deletes_stay_while_any_older_file_of_the_same_manifest_does() {
    let lake = Lake::new(2).await;
    let (f, g) = (lake.file("f", 0..8, &[]).await, lake.file("g", 8..16, &[]).await);
    lake.change(Edit::default().add(f).add(g)).await.unwrap();
    lake.commit_foreign(0, vec![lake.position_deletes("shared", &[("f", 0), ("g", 3)], json!({}))]);
    lake.change(Edit::default().remove("f")).await.unwrap();
    assert_eq!(lake.dead("g").await, [3]);
}

#[tokio::test]
async fn deletes_carry_the_spec_and_partition_of_their_data_file() {
    for version in [2, 3] {
        let lake = Lake::by_region(version).await;
        lake.append("old", 0..8, &[text("north")]).await;
        let bucket = add_field("id", Transform::Bucket(4));
        lake.alter([drop_field("region", Transform::Identity), bucket]).await.unwrap();
        lake.append("new", 8..16, &[Value::Int(3)]).await;
        lake.change(Edit::default().mark("old", &[1]).mark("new", &[2])).await.unwrap();

        let manifests = lake.manifest_list().into_iter().filter(|it| it["content"] == 1);
        let manifests: Vec<_> = manifests.collect();
        assert_eq!(pluck(&manifests, "/partition_spec_id"), json!([1, 0]));
        assert_eq!(pluck(&manifests, "/first_row_id"), json!([null, null]));
        let partitions = pluck(&lake.entries(1), "/data_file/partition");
        assert_eq!(partitions, json!([{ "id_bucket_4": 3 }, { "region": "north" }]));
        assert_eq!((lake.dead("old").await, lake.dead("new").await), (vec![1], vec![2]));
    }
}

#[tokio::test]
async fn version_1_refuses_marks_with_the_statement_that_upgrades_it() {
    let lake = Lake::new(1).await;
    let refusal = lake.head().await.write_rules().unwrap().marks_refusal.unwrap();
    assert!(
        refusal.message().ends_with("ALTER TABLE db.t SET TBLPROPERTIES ('format-version' = '2')")
    );
    lake.set("format-version", "2").await.unwrap();
    assert!(lake.head().await.write_rules().unwrap().marks_refusal.is_none());
}

#[tokio::test]
async fn two_sets_of_marks_for_one_file_commit_nothing() {
    let lake = Lake::new(3).await;
    lake.append("f", 0..8, &[]).await;
    let outcome = lake.change(Edit::default().mark("f", &[1]).mark("f", &[2])).await;
    assert_fails(outcome, ErrorKind::Corrupt, "f.parquet twice");
    assert!(lake.dead("f").await.is_empty());
}

#[tokio::test]
async fn a_one_row_delete_writes_four_small_files() {
    let lake = Lake::new(3).await;
    lake.append("f", 0..1_000_000, &[]).await;
    let before = lake.stored().await.len();
    let committed = lake.change(Edit::default().mark("f", &[43])).await.unwrap();
    assert_eq!(lake.stored().await.len() - before, 4);
    assert!(committed.bytes_written < 10_000, "{}", committed.bytes_written);
}
