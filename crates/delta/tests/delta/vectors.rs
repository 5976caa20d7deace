//! Deletion vectors, read and written.

use std::collections::BTreeSet;

use crate::foreign::*;
use crate::support::*;

#[tokio::test]
async fn vectors_are_found_wherever_they_lie() {
    // The name and its encoding are the specification's example.
    let (name, id) =
        ("deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin", "^-aqEH.-t@S}K{vb[*k^");
    let [first, second] = [[1, 2], [3, 4]].map(|it| RowSet::from_iter(it).encode().unwrap());
    let lake = Lake::empty();
    lake.write_file(name, [&[1], &first[..], &second].concat());
    lake.write_file(&format!("ab/{name}"), [&[1], &second[..]].concat());
    let file = |path, kind, vector: String, offset: Option<usize>| {
        let vector = json!({
            "storageType": kind, "pathOrInlineDv": vector, "offset": offset,
            "sizeInBytes": first.len() - 8, "cardinality": 2,
        });
        with(add(path), "deletionVector", vector)
    };
    let files = [
        file("first", "u", id.into(), Some(1)),
        file("second", "u", id.into(), Some(1 + first.len())),
        file("prefixed", "u", format!("ab{id}"), Some(1)),
        file("absolute", "p", format!("{}/{name}", lake.root.replace(' ', "%20")), None),
        marked(add("inline"), &[9]),
    ];
    lake.write_commit(0, &defined(&files));
    let expected = ["first-1,2", "second-3,4", "prefixed-3,4", "absolute-1,2", "inline-9"];
    assert_eq!(lake.state().await, expected);
}

#[tokio::test]
async fn a_bad_descriptor_names_its_data_file() {
    let faults = [
        ("storageType", json!("x"), "storage type"),
        ("storageType", json!("u"), ""),
        ("pathOrInlineDv", json!("short"), "cut short"),
        ("pathOrInlineDv", json!("é"), "cannot be decoded"),
        ("cardinality", json!(2), "not 2 as recorded"),
        ("cardinality", json!(11), "11 of its 10 rows"),
    ];
    for (field, value, words) in faults {
        let mut file = marked(add("victim"), &[1]);
        file["add"]["deletionVector"][field] = value;
        if words.is_empty() {
            file["add"]["deletionVector"]["pathOrInlineDv"] = json!("too-short");
        }
        let error = Lake::foreign(&[file]).failure().await;
        assert_error(&error, ErrorKind::Corrupt, words);
        assert_error(&error, ErrorKind::Corrupt, "victim");
    }
}

#[tokio::test]
async fn the_vectors_of_a_commit_share_one_file() {
    let lake = Lake::with(&[VECTORS]).await;
    lake.insert("a", 0).await;
    lake.insert("b", 10).await;
    lake.delete(&[1, 12, 13]).await;
    assert_eq!(lake.other().state().await, ["a-1", "b-2,3"]);

    let mut files = lake.on_disk().await;
    files.retain(|name| name.starts_with("deletion_vector_"));
    let [name] = files.try_into().unwrap();
    let content = std::fs::read(lake.path(&name)).unwrap();
    let mut offset = 1;
    for add in lake.actions(3, "add") {
        let vector = &add["deletionVector"];
        let size = u32::from_be_bytes(*content[offset..].first_chunk().unwrap());
        assert_eq!((&vector["offset"], &vector["sizeInBytes"]), (&json!(offset), &json!(size)));
        let stats = embedded(&add["stats"]);
        assert_eq!((&stats["numRecords"], &stats["tightBounds"]), (&json!(10), &json!(false)));
        offset += size as usize + 8;
    }
    assert_eq!((content[0], content.len()), (1, offset));
}

#[tokio::test]
async fn every_remove_names_the_path_and_vector_of_its_add() {
    let lake = Lake::foreign(&[marked(add("x%20y/%c3%a9+1"), &[0])]);
    lake.delete(&[2]).await;
    lake.delete(&[4]).await;
    lake.insert("g", 10).await;
    lake.delete(&[1, 11]).await;
    assert_eq!(lake.state().await, ["x y/é+1-0,1,2,4", "g-1"]);
    lake.delete(&Vec::from_iter(0..20)).await;

    let key = |action: &Json| format!("{} {}", action["path"], action["deletionVector"]);
    let (mut live, mut counts) = (BTreeSet::new(), Vec::new());
    for version in 0..=5 {
        for remove in lake.actions(version, "remove") {
            assert!(live.remove(&key(&remove)), "{remove}");
        }
        live.extend(lake.actions(version, "add").iter().map(key));
        counts.push(live.len());
    }
    assert_eq!(counts, [1, 1, 1, 2, 2, 0]);
}

#[tokio::test]
async fn a_file_that_is_marked_keeps_everything_else() {
    let lake = Lake::empty();
    let file = json!({ "add": {
        "path": "f", "partitionValues": { "part": "" }, "size": lake.write_rows("f", 10),
        "modificationTime": 7, "dataChange": false, "tags": { "kept": "yes", "null": null },
        "baseRowId": 40, "defaultRowCommitVersion": 0, "clusteringProvider": "liquid",
        "fromTheFuture": { "a": [1] },
    }});
    let metadata = metadata(&["part"], json!({ VECTORS.0: "true" }));
    lake.write_commit(0, &[protocol(), metadata, file.clone()]);
    lake.delete(&[3]).await;

    let (mut added, removed) = (lake.action(1, "add"), lake.action(1, "remove"));
    let fields = added.as_object_mut().unwrap();
    assert_eq!(fields.remove("deletionVector").unwrap()["cardinality"], 1);
    assert_eq!(embedded(&fields.remove("stats").unwrap())["numRecords"], 10);
    assert_eq!(added, with(file, "dataChange", json!(true))["add"]);
    for field in ["path", "partitionValues", "size", "tags", "baseRowId", "dataChange"] {
        assert_eq!(removed[field], added[field]);
    }
    assert_eq!(removed["extendedFileMetadata"], true);
}

#[tokio::test]
async fn no_vector_is_written_unless_they_are_enabled() {
    let lake = Lake::with(&[VECTORS]).await;
    lake.insert("a", 0).await;
    lake.delete(&[1]).await;
    lake.set(VECTORS.0, "false").await;
    let before = lake.on_disk().await;
    assert_error(&lake.try_delete(&[2]).await.unwrap_err(), ErrorKind::InvalidInput, VECTORS.0);
    assert_eq!(lake.on_disk().await, before);
    lake.delete(&Vec::from_iter(0..10)).await;
    assert_eq!(lake.state().await, [""; 0]);
}

#[tokio::test]
async fn a_change_that_does_not_fit_the_table_is_refused() {
    let lake = Lake::with(&[VECTORS]).await;
    lake.insert("a", 0).await;
    let stale = lake.files().await;
    lake.delete(&[1]).await;
    let file = lake.files().await.remove(0);
    let beyond = RowSet::from_iter([1, 10]);
    let marks = Marks { file: file.clone(), newly_dead: beyond.clone(), all_dead: beyond };
    for change in [
        Change { remove: stale, ..Change::default() },
        Change { remove: vec![file.clone(), file], ..Change::default() },
        Change { mark: vec![marks], ..Change::default() },
    ] {
        let error = lake.commit(lake.head().await, change).await.unwrap_err();
        assert!(error.message().contains("a table/a"), "{error}");
    }
    assert_eq!(lake.state().await, ["a-1"]);
}
