//! Which of another engine's deletes apply to which files.

use rowmark_table::*;
use serde_json::{Value as Json, json};

use crate::foreign::{FILE_PATH, both, bounds};
use crate::support::*;

async fn deletes_of(lake: &Lake, name: &str) -> Vec<String> {
    let deletes = lake.live(name).await.deletes.into_iter().map(|delete| match delete {
        Delete::Vector { path, .. } | Delete::Positions { path, .. } => path,
        Delete::Equality(equality) => equality.path.clone(),
        Delete::Inline(_) => panic!("Iceberg has no inline vectors"),
    });
    deletes.map(|path| name_of(&path).to_owned()).collect()
}

fn keys(lake: &Lake, name: &str, extra: Json) -> Json {
    lake.entry(2, name, both(json!({ "equality_ids": [ID] }), extra))
}

fn vector(lake: &Lake, name: &str, extra: Json) -> Json {
    let vector = json!({
        "file_format": "puffin",
        "referenced_data_file": lake.path("f"),
        "content_offset": 4,
        "content_size_in_bytes": 40,
    });
    lake.entry(1, name, both(vector, extra))
}

fn in_region(region: &str) -> Json {
    json!({ "partition": { "region": region } })
}

#[tokio::test]
async fn positions_reach_files_of_their_own_commit_and_keys_only_older_ones() {
    let lake = Lake::new(2).await;
    for name in ["older", "same", "newer"] {
        lake.append(name, 0..8, &[]).await;
    }
    let second = || json!({ "sequence_number": 2 });
    lake.commit_foreign(0, vec![keys(&lake, "keys", second()), lake.entry(1, "rows", second())]);
    assert_eq!(deletes_of(&lake, "older").await, ["rows", "keys"]);
    assert_eq!(deletes_of(&lake, "same").await, ["rows"]);
    assert!(deletes_of(&lake, "newer").await.is_empty());
}

#[tokio::test]
async fn only_keys_under_an_unpartitioned_spec_reach_other_partitions() {
    let lake = Lake::by_region(2).await;
    lake.append("x", 0..8, &[text("x")]).await;
    lake.append("y", 0..8, &[text("y")]).await;
    lake.alter([drop_field("region", Transform::Identity)]).await.unwrap();
    lake.append("flat", 0..8, &[]).await;
    let scoped =
        vec![keys(&lake, "x_keys", in_region("x")), lake.entry(1, "x_rows", in_region("x"))];
    lake.commit_foreign(0, scoped);
    lake.commit_foreign(
        1,
        vec![keys(&lake, "all_keys", json!({})), lake.entry(1, "flat_rows", json!({}))],
    );

    assert_eq!(deletes_of(&lake, "x").await, ["x_rows", "all_keys", "x_keys"]);
    assert_eq!(deletes_of(&lake, "y").await, ["all_keys"]);
    assert_eq!(deletes_of(&lake, "flat").await, ["flat_rows", "all_keys"]);
    let x = lake.live("x").await;
    let scopes: Vec<_> = x.equality_deletes().map(|delete| delete.scope.clone()).collect();
    assert_eq!(scopes, [None, Some(x.file.partition.clone())]);
}

#[tokio::test]
async fn position_deletes_skip_files_outside_their_path_bounds() {
    let lake = Lake::new(2).await;
    for name in ["a", "b", "c"] {
        lake.append(name, 0..8, &[]).await;
    }
    let between = |name, first, last| {
        lake.entry(1, name, bounds(FILE_PATH, lake.path(first), lake.path(last)))
    };
    let named = lake.entry(1, "names_a", json!({ "referenced_data_file": lake.path("a") }));
    lake.commit_foreign(0, vec![between("a_to_b", "a", "b"), between("only_c", "c", "c"), named]);
    assert_eq!(deletes_of(&lake, "a").await, ["a_to_b", "names_a"]);
    assert_eq!(deletes_of(&lake, "b").await, ["a_to_b"]);
    assert_eq!(deletes_of(&lake, "c").await, ["only_c"]);
}

#[tokio::test]
async fn keys_are_skipped_only_where_bounds_and_nulls_rule_them_out() {
    let lake = Lake::new(2).await;
    let ids = |lower: i32, upper: i32, nulls: Option<i64>| {
        let counts =
            json!({ "null_value_counts": nulls.map(|it| json!([{ "key": ID, "value": it }])) });
        both(bounds(ID, lower.to_le_bytes(), upper.to_le_bytes()), counts)
    };
    let data = [("plain", Some(0)), ("nullable", Some(1))];
    lake.commit_foreign(0, data.map(|(name, nulls)| lake.entry(0, name, ids(0, 9, nulls))).into());
    let deletes = [
        keys(&lake, "touching", ids(9, 20, Some(0))),
        keys(&lake, "apart", ids(10, 20, Some(0))),
        keys(&lake, "apart_or_null", ids(10, 20, None)),
        keys(&lake, "only_null", json!({ "null_value_counts": [{ "key": ID, "value": 10 }] })),
        keys(&lake, "inverted", ids(30, 20, Some(0))),
    ];
    lake.commit_foreign(0, deletes.into());
    assert_eq!(deletes_of(&lake, "plain").await, ["touching", "inverted"]);
    let with_null = ["touching", "apart_or_null", "only_null", "inverted"];
    assert_eq!(deletes_of(&lake, "nullable").await, with_null);
}

#[tokio::test]
async fn a_filter_never_hides_a_delete_of_a_file_that_it_keeps() {
    let lake = Lake::new(2).await;
    lake.append("f", 0..8, &[]).await;
    let five = 5_i32.to_le_bytes();
    lake.commit_foreign(0, vec![keys(&lake, "five", bounds(ID, five, five))]);
    assert_eq!(lake.plan(&id_is(3)).await.unwrap().files[0].deletes.len(), 1);
}

#[tokio::test]
async fn keys_outlive_their_columns_and_are_cut_out_of_structs() {
    let address = Type::Struct(vec![column("street", Type::String), column("zip", Type::Int)]);
    let columns =
        vec![column("id", Type::Int), column("old", Type::Long), column("address", address)];
    let lake = Lake::of(with_columns(2, columns)).await;
    lake.append("f", 0..8, &[]).await;
    lake.commit_foreign(0, vec![keys(&lake, "keys", json!({ "equality_ids": [5, 2] }))]);
    lake.alter([drop_column("old")]).await.unwrap();

    let zip_only = Type::Struct(vec![Field::new(5, "zip", Type::Int)]);
    let expected = [Field::new(2, "old", Type::Long), Field::new(3, "address", zip_only)];
    assert_eq!(lake.live("f").await.equality_deletes().next().unwrap().keys, expected);
}

#[tokio::test]
async fn a_vector_hides_position_deletes_but_not_keys() {
    let lake = Lake::new(3).await;
    lake.append("f", 0..8, &[]).await;
    lake.commit_foreign(0, vec![lake.entry(1, "rows", json!({})), keys(&lake, "keys", json!({}))]);
    lake.commit_foreign(0, vec![vector(&lake, "vector", json!({}))]);
    assert_eq!(deletes_of(&lake, "f").await, ["vector", "keys"]);
}

#[tokio::test]
async fn deletes_that_break_the_rules_fail_the_scans_that_they_touch() {
    type Deletes = fn(&Lake) -> Vec<Json>;
    let cases: [(Deletes, ErrorKind, &str); 6] = [
        (
            |lake| ["one", "two"].map(|name| vector(lake, name, in_region("x"))).into(),
            ErrorKind::Corrupt,
            "f.parquet has two deletion vectors",
        ),
        (
            |lake| vec![vector(lake, "v", both(in_region("x"), json!({ "sequence_number": 0 })))],
            ErrorKind::Corrupt,
            "older than it",
        ),
        (|lake| vec![vector(lake, "v", in_region("z"))], ErrorKind::Corrupt, "another partition"),
        (
            |lake| vec![keys(lake, "k", both(in_region("x"), json!({ "equality_ids": [77] })))],
            ErrorKind::Corrupt,
            "field 77",
        ),
        (|lake| vec![lake.entry(2, "k", in_region("x"))], ErrorKind::Corrupt, "no key columns"),
        (
            |lake| vec![lake.entry(1, "p", both(in_region("x"), json!({ "file_format": "avro" })))],
            ErrorKind::Unsupported,
            "AVRO",
        ),
    ];
    for (deletes, kind, words) in cases {
        let lake = Lake::by_region(3).await;
        lake.append("f", 0..8, &[text("x")]).await;
        lake.append("g", 0..8, &[text("y")]).await;
        lake.commit_foreign(0, deletes(&lake));
        assert_fails(lake.plan(&Filter::True).await, kind, words);
        assert_eq!(names(&lake.plan(&region_is("y")).await.unwrap().files), ["g"]);
    }
}
