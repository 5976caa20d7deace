//! Files that are damaged, and tables that we cannot honour.

use std::fs;

use rowmark_table::*;
use serde_json::json;

use crate::foreign::edit_avro;
use crate::support::*;

/// The metadata file, the manifest list, the data manifest and the delete manifest.
async fn table_and_files() -> (Lake, Vec<String>) {
    let lake = Lake::by_region(3).await;
    lake.append("f", 0..8, &[text("x")]).await;
    lake.mark("f", &[1]).await;
    let manifests = lake.manifest_list().into_iter().map(|it| it["manifest_path"].clone());
    let avro = [lake.snapshot()["manifest-list"].clone()].into_iter().chain(manifests);
    let files =
        [lake.metadata_location()].into_iter().chain(avro.map(|it| it.as_str().unwrap().into()));
    let files = files.collect();
    (lake, files)
}

#[tokio::test]
async fn a_file_that_is_missing_or_cut_short_is_named() {
    let (lake, files) = table_and_files().await;
    for file in files {
        let whole = read(&file);
        let marker = &whole[whole.len() - 16..];
        let header_end = whole.windows(16).position(|window| window == marker).unwrap() + 16;
        let cuts = (0..whole.len()).step_by(251).chain(header_end - 2..header_end + 4);
        for length in cuts.chain([whole.len() - 1]).filter(|length| *length < whole.len()) {
            fs::write(on_disk(&file), &whole[..length]).unwrap();
            assert_fails(lake.cold().plan(&Filter::True).await, ErrorKind::Corrupt, &file);
        }
        fs::remove_file(on_disk(&file)).unwrap();
        assert_fails(lake.cold().plan(&Filter::True).await, ErrorKind::NotFound, &file);
        fs::write(on_disk(&file), whole).unwrap();
    }
}

#[tokio::test]
async fn a_flipped_byte_is_never_a_panic_or_an_internal_error() {
    let (lake, files) = table_and_files().await;
    for file in files {
        let whole = read(&file);
        let mut noticed = 0;
        for at in (0..whole.len()).step_by(61) {
            let mut damaged = whole.clone();
            damaged[at] ^= 1 << (at % 8);
            fs::write(on_disk(&file), damaged).unwrap();
            if let Err(error) = lake.cold().plan(&Filter::True).await {
                assert_ne!(error.kind(), ErrorKind::Internal, "{error}");
                noticed += 1;
            }
        }
        assert!(noticed > 0);
        fs::write(on_disk(&file), whole).unwrap();
    }
}

#[tokio::test]
async fn no_changed_byte_of_our_avro_files_goes_unnoticed_unless_it_is_harmless() {
    let (lake, files) = table_and_files().await;
    let expected = lake.files().await;
    for file in &files[1..] {
        let whole = read(file);
        // Each byte of the blocks, and a sample of the header, which is much longer.
        for at in (0..whole.len()).filter(|at| at % 29 == 0 || at + 200 > whole.len()) {
            let mut damaged = whole.clone();
            damaged[at] ^= 1 << (at % 8);
            fs::write(on_disk(file), damaged).unwrap();
            match lake.cold().plan(&Filter::True).await {
                Ok(plan) => {
                    assert_eq!(format!("{:?}", plan.files), format!("{expected:?}"), "{at}")
                }
                failed => assert_fails(failed, ErrorKind::Corrupt, file),
            }
        }
        fs::write(on_disk(file), whole).unwrap();
    }
}

#[tokio::test]
async fn a_checksum_that_a_tool_copied_into_another_file_does_not_count() {
    let (lake, files) = table_and_files().await;
    let (content, checksum) = (read(&files[1]), header(&files[1])["rowmark.crc32"].clone());
    let reader = apache_avro::Reader::new(content.as_slice()).unwrap();
    let schema = reader.writer_schema().clone();
    let mut writer = apache_avro::Writer::new(&schema, Vec::new()).unwrap();
    writer.add_user_metadata("rowmark.crc32".into(), checksum.as_str().unwrap()).unwrap();
    for record in reader {
        writer.append_value(record.unwrap()).unwrap();
    }
    fs::write(on_disk(&files[1]), writer.into_inner().unwrap()).unwrap();
    assert_eq!(lake.names().await, ["f"]);
}

#[tokio::test]
async fn a_file_that_is_out_of_reach_comes_with_the_file_that_names_it() {
    for (wrong, kind) in
        [("/nowhere.avro", ErrorKind::NotFound), ("odd://t/m.avro", ErrorKind::Unsupported)]
    {
        let (lake, files) = table_and_files().await;
        let assert_blames = async |namer: &str| {
            let outcome = lake.cold().plan(&Filter::True).await;
            assert_fails(outcome.clone(), kind, wrong);
            assert_fails(outcome, kind, namer);
        };
        edit_avro(&files[1], |list| list[0]["manifest_path"] = wrong.into());
        assert_blames(&files[1]).await;
        lake.edit_metadata(|it| it["snapshots"][1]["manifest-list"] = wrong.into());
        assert_blames(&lake.metadata_location()).await;
    }
}

#[tokio::test]
async fn a_wrong_partition_summary_never_leaves_a_file_or_a_vector_in_twice() {
    for (manifest, edit) in [(0, Edit::default().remove("f")), (1, Edit::default().mark("f", &[2]))]
    {
        let (lake, files) = table_and_files().await;
        edit_avro(&files[1], |list| {
            list[manifest]["partitions"][0] = json!({ "contains_null": true })
        });
        assert_fails(lake.cold().change(edit).await, ErrorKind::Corrupt, "lists that file");
        assert_eq!(lake.metadata_location(), files[0]);
    }
}

#[tokio::test]
async fn metadata_that_contradicts_itself_is_corrupt() {
    let cases = [
        ("current-schema-id", json!(9), "current schema, 9"),
        ("default-spec-id", json!(9), "partition spec, 9"),
        ("current-snapshot-id", json!(9), "current snapshot, 9"),
        ("last-sequence-number", json!(null), "last-sequence-number"),
        ("last-sequence-number", json!(i64::MAX), "out of range"),
    ];
    for (key, value, words) in cases {
        let lake = Lake::new(2).await;
        lake.edit_metadata(|metadata| metadata[key] = value);
        assert_fails(lake.at(AsOf::Head).await, ErrorKind::Corrupt, words);
    }
}

#[tokio::test]
async fn a_newer_format_version_is_refused_whatever_its_shape() {
    for location in [json!("/t"), json!(null)] {
        let lake = Lake::new(3).await;
        lake.edit_metadata(|it| (it["format-version"], it["location"]) = (4.into(), location));
        assert_fails(lake.at(AsOf::Head).await, ErrorKind::Unsupported, "format version 4");
    }
}

#[tokio::test]
async fn other_file_formats_and_encryption_are_refused_by_name() {
    let cases = [
        (json!({ "file_format": "orc" }), "f.parquet is in the ORC format"),
        (json!({ "file_format": "AVRO" }), "AVRO"),
        (json!({ "key_metadata": [1] }), "f.parquet uses encryption"),
    ];
    for (extra, words) in cases {
        let lake = Lake::new(2).await;
        lake.commit_foreign(0, vec![lake.entry(0, "f", extra)]);
        assert_fails(lake.plan(&Filter::True).await, ErrorKind::Unsupported, words);
    }
    let lake = Lake::new(3).await;
    lake.append("f", 0..8, &[]).await;
    lake.edit_metadata(|metadata| {
        metadata["snapshots"][0]["key-id"] = "k".into();
        metadata["properties"]["encryption.key-id"] = "k".into();
    });
    assert_fails(lake.plan(&Filter::True).await, ErrorKind::Unsupported, "db.t uses encryption");
    assert_fails(lake.head().await.write_rules(), ErrorKind::Unsupported, "encryption");
}

#[tokio::test]
async fn a_column_of_an_unknown_type_blocks_writes_until_it_is_dropped() {
    for name in ["variant", "geometry(srid:4326)", "geography"] {
        let lake = Lake::new(3).await;
        lake.append("f", 0..8, &[]).await;
        lake.edit_metadata(|it| it["schemas"][0]["fields"][1]["type"] = name.into());
        assert_eq!(lake.names().await, ["f"]);
        lake.alter([rename("region", "shape")]).await.unwrap();
        assert_eq!(lake.info().await.schema.fields[1].data_type, Type::Unsupported(name.into()));
        assert_fails(lake.head().await.write_rules(), ErrorKind::Unsupported, name);
        lake.alter([drop_column("shape")]).await.unwrap();
        assert!(lake.head().await.write_rules().is_ok());
    }
}
