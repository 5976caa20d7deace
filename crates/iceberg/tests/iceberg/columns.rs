//! Defining columns, and evolving them.

use rowmark_table::*;
use serde_json::json;

use crate::support::*;

fn list(element: Type) -> Type {
    Type::List(Box::new(column("item", element)))
}

fn map(key: Type, value: Type) -> Type {
    Type::Map { key: Box::new(column("k", key)), value: Box::new(column("v", value)) }
}

fn point() -> Type {
    Type::Struct(vec![column("x", Type::Float), column("y", Type::Short)])
}

async fn nested(version: u8) -> Lake {
    let columns = vec![
        column("id", Type::Byte).with_required(true),
        column("at", point()),
        column("trail", list(point())),
        column("by", map(point(), Type::Decimal { precision: 9, scale: 2 })),
    ];
    Lake::of(with_columns(version, columns)).await
}

async fn spelt(lake: &Lake) -> String {
    let schema = lake.cold().info().await.schema;
    assert_eq!(schema, lake.info().await.schema);
    Type::Struct(schema.fields.clone()).to_string()
}

fn with_default(name: &str, data_type: Type, default: Value) -> Alteration {
    let field = Field { write_default: Some(default), ..column(name, data_type) };
    Alteration::AddColumn { parent: vec![], field: field.with_required(true), position: None }
}

#[tokio::test]
async fn fields_are_numbered_as_java_numbers_them() {
    let lake = nested(2).await;
    let schema = lake.cold().info().await.schema;
    let ids = schema.fields.iter().flat_map(Field::descendants).map(|field| field.id);
    assert_eq!(Vec::from_iter(ids), [1, 2, 5, 6, 3, 7, 8, 9, 4, 10, 12, 13, 11]);
    assert_eq!(lake.metadata()["last-column-id"], 13);
    assert_eq!(
        spelt(&lake).await,
        "struct<id:int,at:struct<x:float,y:int>,trail:array<struct<x:float,y:int>>,\
         by:map<struct<x:float,y:int>,decimal(9,2)>>"
    );
}

#[tokio::test]
async fn several_alterations_make_one_new_schema() {
    let lake = nested(2).await;
    let after = |name: &str| ColumnPosition::After(name.into());
    let z = column("z", Type::Int);
    lake.alter([
        Alteration::AddColumn { parent: dotted("AT"), field: z, position: Some(after("X")) },
        add_column("trail.seen", Type::Date),
        drop_column("trail.element.y"),
        Alteration::DropColumn { column: dotted("at.nothing"), if_exists: true },
        rename("at.y", "Y"),
        widen("id", Type::Long),
        widen("at.x", Type::Double),
        widen("by.value", Type::Decimal { precision: 20, scale: 2 }),
        Alteration::MoveColumn { column: dotted("by"), position: ColumnPosition::First },
        Alteration::MoveColumn { column: dotted("id"), position: after("at") },
        Alteration::CommentColumn { column: dotted("id"), comment: "the key".into() },
        Alteration::DropNotNull { column: dotted("id") },
    ])
    .await
    .unwrap();
    assert_eq!(
        spelt(&lake).await,
        "struct<by:map<struct<x:float,y:int>,decimal(20,2)>,at:struct<x:double,z:int,Y:int>,\
         id:bigint,trail:array<struct<x:float,seen:date>>>"
    );
    let id = Field { comment: Some("the key".into()), ..Field::new(1, "id", Type::Long) };
    assert_eq!(lake.info().await.schema.fields[2], id);
    assert_eq!(pluck(lake.metadata()["schemas"].as_array().unwrap(), "/schema-id"), json!([0, 1]));
    assert_eq!(lake.metadata()["snapshots"], json!([]));
}

#[tokio::test]
async fn a_column_that_is_added_again_is_a_new_column() {
    let lake = Lake::new(1).await;
    lake.alter([drop_column("region")]).await.unwrap();
    lake.alter([add_column("region", Type::String)]).await.unwrap();
    assert_eq!(lake.metadata()["schema"]["fields"][1]["id"], 3);
    lake.alter([drop_column("region")]).await.unwrap();
    assert_eq!(lake.metadata()["current-schema-id"], 1);
}

#[tokio::test]
async fn illegal_alterations_say_why() {
    let lake = nested(2).await;
    lake.edit_metadata(|it| it["schemas"][0]["identifier-field-ids"] = json!([1]));
    lake.alter([add_field("at.y", Transform::Bucket(2)), order_by("at.x")]).await.unwrap();
    let required = column("n", Type::Int).with_required(true);
    let cases = [
        (add_column("ID", Type::Int), "already a column named `ID`"),
        (add_column("at.X", Type::Int), "already a column named `X`"),
        (add_column("_Pos", Type::Int), "metadata column"),
        (add_column("id.n", Type::Int), "no struct"),
        (add_column("by.key.n", Type::Int), "keys cannot change"),
        (add_column("n", Type::Struct(vec![])), "at least one field"),
        (Alteration::AddColumn { parent: vec![], field: required, position: None }, "NOT NULL"),
        (rename("trail", "at"), "already a column"),
        (rename("trail", "at.x"), "full name `at.x`"),
        (rename("trail", "_row_id"), "metadata column"),
        (rename("trail", ""), "empty"),
        (rename("trail.element", "e"), "part of the type"),
        (drop_column("trial"), "did you mean `trail`"),
        (drop_column("id"), "identifies rows"),
        (drop_column("at"), "partition field `at.y_bucket_2`"),
        (drop_column("at.x"), "sort order"),
        (drop_column("by.value"), "part of the type"),
        (Alteration::DropNotNull { column: dotted("id") }, "identifies rows"),
        (widen("id", Type::String), "from int to string"),
        (widen("id", Type::Double), "from int to double"),
        (widen("by.value", Type::Decimal { precision: 8, scale: 2 }), "decimal(8,2)"),
        (widen("by.value", Type::Decimal { precision: 20, scale: 3 }), "decimal(20,3)"),
        (widen("by.key.x", Type::Double), "keys cannot change"),
    ];
    let head = lake.head().await;
    for (alteration, words) in cases {
        assert_fails(head.alter(&[alteration], NameCase::Ignore), ErrorKind::InvalidInput, words);
    }
    assert!(head.alter(&[add_column("ID", Type::Int)], NameCase::Exact).is_ok());
    let both = [drop_column("id"), drop_column("region")];
    assert_fails(
        Lake::new(2).await.alter(both).await,
        ErrorKind::InvalidInput,
        "at least one column",
    );
}

#[tokio::test]
async fn a_schema_that_could_not_be_read_back_is_refused() {
    let deep =
        |levels| (1..levels).fold(Type::Int, |inner, _| Type::Struct(vec![column("s", inner)]));
    let lake = Lake::new(1).await;
    lake.alter([add_column("deep", deep(32))]).await.unwrap();
    assert!(spelt(&lake).await.contains(&deep(32).to_string()));
    assert_fails(
        lake.alter([add_column("deeper", deep(33))]).await,
        ErrorKind::Unsupported,
        "32 levels",
    );
    lake.edit_metadata(|metadata| metadata["last-column-id"] = i32::MAX.into());
    assert_fails(
        lake.alter([add_column("n", Type::Int)]).await,
        ErrorKind::Unsupported,
        "none is left",
    );
}

#[tokio::test]
async fn what_version_3_added_needs_version_3() {
    let nanos = Type::Timestamp { unit: TimeUnit::Nanos, zoned: true };
    let newer = [
        add_column("nothing", list(Type::Void)),
        add_column("precise", nanos),
        with_default("n", Type::Int, Value::Int(1)),
    ];
    let lake = Lake::new(2).await;
    for alteration in newer.clone() {
        assert_fails(lake.alter([alteration]).await, ErrorKind::Unsupported, "format version 3");
    }
    lake.set("format-version", "3").await.unwrap();
    lake.alter(newer).await.unwrap();
    assert!(spelt(&lake).await.ends_with("nothing:array<void>,precise:timestamp(9),n:int>"));
}

#[tokio::test]
async fn defaults_are_stored_as_the_specification_spells_them() {
    let instant = Value::Int(1_510_871_468_123_456);
    let uuid = "f79c3e09-677c-4bbd-a479-3f349cb785e7";
    let cases = [
        (Type::Boolean, Value::Boolean(true), json!(true)),
        (Type::Long, Value::Int(34), json!(34)),
        (Type::Float, Value::Float(1.5), json!(1.5)),
        (Type::Decimal { precision: 9, scale: 2 }, Value::Decimal(-1420), json!("-14.20")),
        (Type::Date, Value::Int(17_486), json!("2017-11-16")),
        (Type::Time, Value::Int(81_068_123_456), json!("22:31:08.123456")),
        (Type::TIMESTAMP_NTZ, instant.clone(), json!("2017-11-16T22:31:08.123456")),
        (Type::TIMESTAMP, instant, json!("2017-11-16T22:31:08.123456+00:00")),
        (Type::String, text("ice"), json!("ice")),
        (Type::Uuid, Value::Bytes(uuid.parse::<uuid::Uuid>().unwrap().into()), json!(uuid)),
        (Type::Binary, Value::Bytes(vec![0, 1, 255]), json!("0001FF")),
    ];
    let lake = Lake::new(3).await;
    for (at, (data_type, value, stored)) in cases.into_iter().enumerate() {
        lake.alter([with_default(&format!("c{at}"), data_type, value.clone())]).await.unwrap();
        let json = &lake.metadata()["schemas"][at + 1]["fields"][at + 2];
        assert_eq!((&json["initial-default"], &json["write-default"]), (&stored, &stored));
        assert_eq!(lake.cold().info().await.schema.fields[at + 2].initial_default, Some(value));
    }
    let misfit = with_default("bad", Type::Int, Value::Int(1 << 40));
    assert_fails(lake.alter([misfit]).await, ErrorKind::InvalidInput, "default for `bad`");
}

#[tokio::test]
async fn a_structs_default_is_made_of_its_fields_defaults_as_they_change() {
    let lake = nested(3).await;
    lake.edit_metadata(|metadata| {
        let at = &mut metadata["schemas"][0]["fields"][1];
        at["initial-default"] = json!({ "6": 7 });
        at["type"]["fields"][0]["initial-default"] = json!(0.1);
    });
    lake.alter([add_column("at.z", Type::Int), widen("at.x", Type::Double)]).await.unwrap();
    let values = vec![Some(Value::Float(0.1_f32.into())), Some(Value::Int(7)), None];
    let at = lake.cold().info().await.schema.fields[1].clone();
    assert_eq!((at.initial_default, at.write_default), (Some(Value::Sequence(values)), None));
}

#[tokio::test]
async fn a_name_mapping_follows_the_schema_and_never_moves_a_name() {
    let lake = Lake::new(2).await;
    let mapping =
        json!([{ "field-id": 1, "names": ["id"] }, { "field-id": 2, "names": ["region"] }]);
    lake.set("schema.name-mapping.default", &mapping.to_string()).await.unwrap();
    lake.alter([rename("region", "area"), add_column("region", list(Type::Int))]).await.unwrap();
    let mapped = |id, names: &[&str], children| MappedField {
        id: Some(id),
        names: names.iter().map(|it| it.to_string()).collect(),
        children,
    };
    let expected = [
        mapped(1, &["id"], vec![]),
        mapped(2, &["region", "area"], vec![]),
        mapped(3, &[], vec![mapped(4, &["element"], vec![])]),
    ];
    assert_eq!(lake.cold().info().await.name_mapping.unwrap()[..], expected);

    lake.edit_metadata(|it| it["properties"]["schema.name-mapping.default"] = "[{".into());
    assert_fails(lake.plan(&Filter::True).await, ErrorKind::InvalidInput, "no name mapping");
}
