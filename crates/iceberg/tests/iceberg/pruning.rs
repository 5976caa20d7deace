//! Skipping manifests and files.

use rowmark_table::*;
use serde_json::json;

use crate::foreign::bounds;
use crate::support::*;

async fn kept(lake: &Lake, filter: Filter) -> Vec<String> {
    names(&lake.cold().plan(&filter).await.unwrap().files)
}

#[tokio::test]
async fn a_manifest_outside_the_filter_is_opened_neither_to_plan_nor_to_commit() {
    let lake = Lake::by_region(3).await;
    lake.append("x", 0..8, &[text("x")]).await;
    lake.mark("x", &[0]).await;
    let unrelated = lake.manifest_list();
    lake.append("y1", 0..8, &[text("y")]).await;
    lake.append("y2", 8..16, &[text("y")]).await;
    for manifest in unrelated {
        std::fs::remove_file(on_disk(manifest["manifest_path"].as_str().unwrap())).unwrap();
    }
    let lake = lake.cold();
    let plan = lake.plan(&Filter::And(vec![region_is("y"), id_is(9)])).await.unwrap();
    assert_eq!((names(&plan.files), plan.files_pruned), (vec!["y2".into()], 2));
    lake.change(Edit::reading(region_is("y")).remove("y1").mark("y2", &[0])).await.unwrap();
}

#[tokio::test]
async fn what_was_just_committed_is_not_read_back() {
    let lake = Lake::new(3).await;
    lake.append("f", 0..8, &[]).await;
    lake.mark("f", &[0]).await;
    std::fs::remove_dir_all(on_disk(&lake.location()).join("metadata")).unwrap();
    assert_eq!(lake.plan(&Filter::True).await.unwrap().files[0].deletes.len(), 1);
}

#[tokio::test]
async fn null_nan_and_negative_zero_partitions_are_found() {
    let columns = vec![column("id", Type::Int), column("x", Type::Double)];
    let partitioned_by = vec![term("x", Transform::Identity)];
    let lake = Lake::of(TableDefinition { partitioned_by, ..with_columns(3, columns) }).await;
    for (name, value) in
        [("null", None), ("nan", Some(f64::NAN)), ("-0", Some(-0.0)), ("0", Some(0.0))]
    {
        let mut file = lake.file(name, 0..8, &[]).await;
        file.partition.values = vec![value.map(Value::Float)];
        lake.change(Edit::default().add(file)).await.unwrap();
    }
    assert_eq!(kept(&lake, Filter::IsNull(2)).await, ["null"]);
    assert_eq!(
        kept(&lake, Filter::Compare(2, Comparison::Greater, Value::Float(9.0))).await,
        ["nan"]
    );
    let zeros = kept(&lake, Filter::one_of(2, vec![Value::Float(-0.0)])).await;
    assert!(zeros.ends_with(&dotted("-0.0")), "{zeros:?}");
    let zero = &lake.manifest_list()[0]["partitions"][0];
    assert_eq!(zero["lower_bound"], json!((-0.0_f64).to_le_bytes()));

    for name in ["null", "nan", "-0", "0"] {
        lake.mark(name, &[1]).await;
        lake.mark(name, &[2]).await;
        assert_eq!(lake.dead(name).await, [1, 2]);
        lake.change(Edit::default().remove(name)).await.unwrap();
    }
    assert!(lake.files().await.is_empty());
}

#[tokio::test]
async fn bounds_and_partitions_hold_after_a_column_is_widened() {
    let partitioned_by = vec![term("id", Transform::Truncate(10))];
    let lake = Lake::of(TableDefinition { partitioned_by, ..definition(2) }).await;
    lake.append("narrow", -8..-2, &[Value::Int(-10)]).await;
    lake.alter([widen("id", Type::Long)]).await.unwrap();
    lake.append("wide", 1 << 40..(1 << 40) + 2, &[Value::Int((1 << 40) - 6)]).await;
    assert_eq!(kept(&lake, id_is(-3)).await, ["narrow"]);
    assert_eq!(kept(&lake, id_is(1 << 40)).await, ["wide"]);
    assert!(kept(&lake, id_is(-1)).await.is_empty());
    lake.change(Edit::default().mark("narrow", &[0]).remove("wide")).await.unwrap();
    assert_eq!(lake.dead("narrow").await, [0]);
}

#[tokio::test]
async fn the_bounds_of_a_date_that_became_a_timestamp_are_scaled() {
    let lake = Lake::of(with_columns(3, vec![column("at", Type::Date)])).await;
    lake.append("f", 2..4, &[]).await;
    lake.edit_metadata(|it| it["schemas"][0]["fields"][0]["type"] = "timestamp".into());
    assert_eq!(names(&lake.plan(&id_is(3 * 86_400_000_000)).await.unwrap().files), ["f"]);
    assert!(kept(&lake, id_is(3)).await.is_empty());
}

#[tokio::test]
async fn bounds_that_make_no_sense_prune_nothing() {
    let lake = Lake::new(2).await;
    lake.commit_foreign(0, vec![lake.entry(0, "f", bounds(ID, [9, 9, 9], []))]);
    assert_eq!(kept(&lake, id_is(1)).await, ["f"]);
}

#[tokio::test]
async fn an_unknown_transform_prunes_nothing_but_still_scopes_deletes() {
    let lake = Lake::by_region(2).await;
    lake.append("x", 0..8, &[text("x")]).await;
    lake.append("y", 0..8, &[text("y")]).await;
    let keys = json!({ "equality_ids": [ID], "partition": { "region": "x" } });
    lake.commit_foreign(0, vec![lake.entry(2, "keys", keys)]);
    lake.edit_metadata(|it| it["partition-specs"][0]["fields"][0]["transform"] = "zorder".into());

    let plan = lake.plan(&region_is("z")).await.unwrap();
    assert_eq!(Vec::from_iter(plan.files.iter().map(|live| live.deletes.len())), [1, 0]);
    assert_fails(lake.head().await.write_rules(), ErrorKind::Unsupported, "zorder");
    lake.alter([drop_field("region", Transform::Identity)]).await.unwrap();
    lake.append("flat", 0..8, &[]).await;
    assert_fails(lake.change(Edit::default().remove("x")).await, ErrorKind::Unsupported, "zorder");
}
