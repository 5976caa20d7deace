//! Bounds must hold whoever wrote them, and for whoever reads ours.

use rowmark_table::Value::{self, Boolean, Bytes, Decimal, Float, Int};
use rowmark_table::{ColumnMetrics, Comparison, Match};

use super::*;

fn string(text: &str) -> Value {
    Value::String(text.into())
}

/// A file of a column `c` that has had the `types`, with these bounds as JSON.
async fn file_with(types: &[&str], least: &str, most: &str) -> (i32, Arc<DataFile>) {
    let changes = types.windows(2).map(|pair| json!({"fromType": pair[0], "toType": pair[1]}));
    let c =
        column("c", *types.last().unwrap(), json!({"delta.typeChanges": changes.collect_vec()}));
    let table = Scratch::foreign(listing(&["timestampNtz", "typeWidening"], &[]), &[c], json!({}));
    let bounds = format!(r#""minValues":{{"c":{least}}},"maxValues":{{"c":{most}}}"#);
    table.add(json!({}), &format!(r#"{{"numRecords":2,{bounds},"nullCount":{{"c":0}}}}"#));
    (table.field("c").await.id, table.newest_file().await.unwrap())
}

#[tokio::test]
async fn no_value_that_a_writer_may_have_meant_is_ruled_out() {
    let prefix = "k".repeat(32);
    let [cut, tied, old_tied] = ["", "\u{7f}", "\u{fffd}"].map(|end| format!("\"{prefix}{end}\""));
    let long = |end: &str| string(&format!("{prefix}{end}"));
    let (epoch, before) = (r#""1970-01-01T00:00:00.000Z""#, r#""1969-12-31T23:59:59.999Z""#);
    let cases: &[(&[&str], &str, Value)] = &[
        (&["string"], &cut, long("\u{10ffff}\u{10ffff}\u{10ffff}")),
        (&["string"], &old_tied, long("😀")),
        (&["string"], r#""ab""#, string("ab😀")),
        // In UTF-16, U+FF5E sorts above the emoji.
        (&["string"], "\"a\u{ff5e}\"", string("a😀")),
        (&["string"], r#""a😀""#, string("a\u{ff5e}")),
        (&["string"], r#""a\ud83d""#, string("a😀")),
        (&["timestamp"], epoch, Int(999)),
        (&["timestamp"], epoch, Int(-999)),
        (&["timestamp"], before, Int(-1)),
        (&["timestamp"], before, Int(-1999)),
        (&["timestamp"], r#""1970-01-01T00:00:00.000-00:44""#, Int(2_670_000_000)),
        (&["timestamp"], r#""1970-01-01T00:00:00.000""#, Int(3_600_000_000)),
        (&["timestamp_ntz"], r#""1970-01-01T00:00:01.000""#, Int(1_000_999)),
        (&["date", "timestamp_ntz"], r#""1970-01-02""#, Int(86_400_000_000)),
        (&["double"], "2.0", Float(f64::NAN)),
        (&["double"], r#""NaN""#, Float(f64::NAN)),
        (&["float"], "3.4", Float(3.4_f32.into())),
        (&["float", "double"], "3.4", Float(3.4_f32.into())),
        (&["float", "double"], "0.7", Float(0.7_f32.into())),
        (&["float", "double"], "3.4", Float(3.4)),
        (&["long"], "9007199254740993", Int(9_007_199_254_740_993)),
        (&["long"], "9.007199254740992E15", Int(9_007_199_254_740_993)),
        (&["integer", "decimal(12,2)"], "3", Decimal(300)),
        (&["decimal(5,2)", "decimal(10,5)"], "-67.89", Decimal(-6_789_000)),
        (&["decimal(5,2)"], "123.44999999999999", Decimal(12345)),
        (&["decimal(38,18)"], "1.0", Decimal(10_i128.pow(18) + 1)),
        (
            &["decimal(38,0)"],
            "1.2345678901234568e29",
            Decimal(123_456_789_012_345_678_901_234_567_890),
        ),
        (&["binary"], r#""\\u0001""#, Bytes(vec![1])),
    ];
    for (types, stated, value) in cases {
        let (id, file) = file_with(types, stated, stated).await;
        let test = |filter: Filter| filter.test(file.as_ref());
        let case = format!("{types:?} {stated} {value:?}");
        assert_ne!(test(Filter::one_of(id, vec![value.clone()])), Match::None, "{case}");
        for comparison in [Comparison::Less, Comparison::Greater] {
            assert_ne!(test(Filter::Compare(id, comparison, value.clone())), Match::All, "{case}");
        }
    }
    for (types, least, most, value) in [
        (["string"], &*cut, &*tied, long("z")),
        (["decimal(38,0)"], "0", "9223372036854775807", Decimal(10_i128.pow(30))),
    ] {
        let (id, file) = file_with(&types, least, most).await;
        assert_eq!(Filter::one_of(id, vec![value]).test(file.as_ref()), Match::Some);
    }
}

#[tokio::test]
async fn bounds_stay_close_enough_to_prune() {
    let (second, later) = (r#""1970-01-01T01:00:01.000Z""#, r#""1970-01-01T01:00:02.000Z""#);
    for (name, least, most, below, above) in [
        ("integer", "3", "5", Int(2), Int(6)),
        ("string", r#""b""#, r#""c""#, string("a"), string("d")),
        ("date", r#""1970-01-02""#, r#""1970-01-03""#, Int(0), Int(3)),
        ("timestamp", second, later, Int(3_600_999_999), Int(3_602_001_000)),
        ("decimal(12,2)", "-1.5", "1E+3", Decimal(-151), Decimal(100_001)),
    ] {
        let (id, file) = file_with(&[name], least, most).await;
        let outside = vec![below, above];
        assert_eq!(Filter::one_of(id, outside.clone()).test(file.as_ref()), Match::None, "{name}");
        assert_eq!(Filter::none_of(id, outside).test(file.as_ref()), Match::All, "{name}");
    }
}

#[tokio::test]
async fn a_null_count_is_believed_only_where_it_is_certain() {
    let table = Scratch::create(plain(&[])).await;
    for (name, stats, expected) in [
        ("id", r#""nullCount":{"id":2}"#, Some(2)),
        ("id", r#""nullCount":{"id":2},"tightBounds":false"#, None),
        ("id", r#""nullCount":{"id":0},"tightBounds":false"#, Some(0)),
        ("id", r#""nullCount":{"id":4},"tightBounds":false"#, Some(4)),
        ("id", r#""nullCount":{"id":5}"#, None),
        ("id", r#""nullCount":{"id":-1},"minValues":7"#, None),
        ("s.a", r#""nullCount":{"s":{"a":0}}"#, None),
        ("s.a", r#""nullCount":{"s":{"a":4}}"#, Some(4)),
        ("s.a", r#""nullCount":{"s":4,"s.a":4,"a":4}"#, None),
    ] {
        table.add(json!({}), &format!(r#"{{"numRecords":4,{stats}}}"#));
        let (id, file) = (table.field(name).await.id, table.newest_file().await.unwrap());
        assert_eq!(file.metrics.get(&id).and_then(|it| it.null_count), expected, "{stats}");
    }
}

#[tokio::test]
async fn a_new_column_does_not_inherit_the_statistics_of_a_dropped_one() {
    let table = Scratch::create(plain(&[])).await;
    table.add(json!({}), r#"{"numRecords":1,"minValues":{"id":1,"name":"a"}}"#);
    table.alter(set("delta.columnMapping.mode", "name")).await;
    table.alter(Alteration::DropColumn { column: path("id"), if_exists: false }).await;
    table.alter(Alteration::RenameColumn { column: path("name"), name: "title".into() }).await;
    table
        .alter(Alteration::AddColumn {
            parent: vec![],
            field: field("id", Type::Int),
            position: None,
        })
        .await;
    let file = table.newest_file().await.unwrap();
    assert_eq!(file.metrics.keys().collect_vec(), [&table.field("title").await.id]);
}

/// Bounds of each type, and the JSON that they are written as.
fn written_bounds() -> Vec<(Type, Value, Option<&'static str>)> {
    vec![
        (Type::Byte, Int(-128), Some("-128")),
        (Type::Long, Int(i64::MAX), Some("9223372036854775807")),
        (Type::Float, Float(3.4_f32.into()), Some("3.4000000953674316")),
        (Type::Double, Float(f64::INFINITY), None),
        (
            decimal(38, 20),
            Decimal(10_i128.pow(37) + 1),
            Some("100000000000000000.00000000000000000001"),
        ),
        (Type::String, string("a\"\n"), Some(r#""a\"\n""#)),
        (Type::Date, Int(2_932_896), Some(r#""9999-12-31""#)),
        (Type::Date, Int(2_932_897), None),
        (Type::TIMESTAMP, Int(-1), Some(r#""1969-12-31T23:59:59.999999Z""#)),
        (Type::TIMESTAMP, Int(i64::MIN), None),
        (Type::TIMESTAMP_NTZ, Int(1000), Some(r#""1970-01-01T00:00:00.001""#)),
        (Type::Boolean, Boolean(true), None),
        (Type::Binary, Bytes(vec![1]), None),
    ]
}

async fn insert_bounded(table: &Scratch, value: &Value, nans: u64) {
    let (lower, upper) = (Some(value.clone()), Some(value.clone()));
    let metrics = ColumnMetrics {
        lower,
        upper,
        null_count: Some(1),
        nan_count: Some(nans),
        ..Default::default()
    };
    let metrics = [(table.field("s.c").await.id, metrics)].into();
    table.insert(DataFile { metrics, ..DataFile::default() }).await.unwrap();
}

async fn nested(data_type: Type, properties: Entries<'_>) -> Scratch {
    Scratch::create(table_of(
        vec![field("s", Type::Struct(vec![field("c", data_type)]))],
        properties,
    ))
    .await
}

#[tokio::test]
async fn a_bound_is_written_exactly_or_not_at_all() {
    let expected = |json: Option<&str>| {
        let bound = json.map_or("{}".into(), |json| format!(r#"{{"s":{{"c":{json}}}}}"#));
        let rest = r#""nullCount":{"s":{"c":1}},"tightBounds":true"#;
        format!(r#"{{"numRecords":4,"minValues":{bound},"maxValues":{bound},{rest}}}"#)
    };
    for (data_type, value, json) in written_bounds() {
        let table = nested(data_type, &[]).await;
        insert_bounded(&table, &value, 0).await;
        assert_eq!(table.latest("add")["stats"], expected(json));
    }
    let table = nested(Type::Double, &[]).await;
    insert_bounded(&table, &Float(2.0), 1).await;
    assert_eq!(table.latest("add")["stats"], expected(None));
}

#[tokio::test]
async fn bounds_survive_a_checkpoint_that_has_them_only_as_a_struct() {
    let properties = [
        ("delta.checkpointInterval", "1"),
        ("delta.checkpoint.writeStatsAsJson", "false"),
        ("delta.checkpoint.writeStatsAsStruct", "true"),
    ];
    for (data_type, value, _) in written_bounds() {
        let (from_json, table) =
            (nested(data_type.clone(), &[]).await, nested(data_type, &properties).await);
        insert_bounded(&from_json, &value, 0).await;
        insert_bounded(&table, &value, 0).await;
        assert!(table.entry(1).with_extension("checkpoint.parquet").exists());
        fs::remove_file(table.entry(0)).unwrap();
        let (expected, file) =
            (from_json.newest_file().await.unwrap(), table.newest_file().await.unwrap());
        assert_eq!((file.row_count, &file.metrics), (4, &expected.metrics));
    }
}
