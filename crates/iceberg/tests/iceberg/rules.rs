//! Defaults and `NOT NULL`, and the rules for rows that Iceberg has no place for.

use rowmark_table::ErrorKind::Unsupported;
use rowmark_table::*;
use serde_json::json;

use crate::support::*;

fn set_default(name: &str, sql: Option<&str>, value: Option<i64>) -> Alteration {
    let (sql, value) = (sql.map(Into::into), value.map(Value::Int));
    Alteration::SetDefault { column: dotted(name), sql, value }
}

fn not_null(name: &str) -> Alteration {
    Alteration::SetNotNull { column: dotted(name) }
}

fn with_formula(formula: Formula) -> Field {
    Field { formula: Some(formula), ..column("n", Type::Long) }
}

#[tokio::test]
async fn a_new_default_is_for_new_rows_only() {
    let lake = Lake::new(3).await;
    let field = with_formula(Formula::Default("1".into()));
    let field = Field { write_default: Some(Value::Int(1)), ..field };
    lake.alter([Alteration::AddColumn { parent: vec![], field, position: None }]).await.unwrap();
    for (sql, value) in [
        (Some("2"), Some(2)),
        (None, None),
        (Some("3"), Some(3)),
        (Some("CAST(null AS BIGINT)"), None),
    ] {
        lake.alter([set_default("n", sql, value)]).await.unwrap();
        let field = lake.cold().info().await.schema.fields[2].clone();
        assert_eq!(
            (field.initial_default, field.write_default, field.formula),
            (Some(Value::Int(1)), value.map(Value::Int), None)
        );
    }
}

#[tokio::test]
async fn a_default_needs_version_3_and_a_fixed_value() {
    let lake = Lake::new(2).await;
    let fixed = set_default("id", Some("1"), Some(1));
    assert_fails(lake.alter([fixed]).await, Unsupported, "format version 3");
    lake.set("format-version", "3").await.unwrap();
    let varying = set_default("id", Some("nullif(year(now()), 1)"), None);
    assert_fails(lake.alter([varying]).await, Unsupported, "not made of literals");
}

#[tokio::test]
async fn what_only_delta_stores_is_refused_by_name() {
    let lake = Lake::new(3).await;
    let identity = Identity { start: 1, step: 1, allows_explicit: false, last: None };
    for (formula, words) in [
        (Formula::Generated("id + 1".into()), "generated column `n`"),
        (Formula::Identity(identity), "identity column `n`"),
        (Formula::Default("unix_timestamp()".into()), "not made of literals"),
    ] {
        let field = with_formula(formula);
        assert_fails(lake.stage(with_columns(3, vec![field.clone()])), Unsupported, words);
        let add = Alteration::AddColumn { parent: vec![], field, position: None };
        assert_fails(lake.alter([add]).await, Unsupported, words);
    }
    let check = Constraint { name: "c".into(), condition: "id > 0".into() };
    for (alteration, words) in [
        (Alteration::AddConstraint(check), "ADD CONSTRAINT"),
        (Alteration::DropConstraint { name: "c".into(), if_exists: false }, "DROP CONSTRAINT"),
        (Alteration::ClusterBy(vec![dotted("id")]), "CLUSTER BY"),
    ] {
        assert_fails(lake.alter([alteration]).await, Unsupported, words);
    }
    let clustered = TableDefinition { clustered_by: vec![dotted("id")], ..definition(3) };
    assert_fails(lake.replace(clustered).await, Unsupported, "CLUSTER BY");
}

#[tokio::test]
async fn not_null_has_to_be_proved_of_every_row_that_can_be_read() {
    let columns = vec![
        column("id", Type::Int).with_required(true),
        column("a`b", Type::Int),
        column("s", Type::Struct(vec![column("x", Type::Int)])),
        column("list", Type::List(Box::new(column("element", Type::Int)))),
    ];
    let lake = Lake::of(with_columns(2, columns)).await;
    let draft = async |names: &[&str]| {
        let alterations: Vec<_> = names.iter().map(|name| not_null(name)).collect();
        lake.head().await.alter(&alterations, NameCase::Ignore)
    };
    assert_eq!(draft(&["list.element"]).await.unwrap().unproven(), []);

    lake.append("f", 0..8, &[]).await;
    assert_eq!(
        conditions(draft(&["id", "a`b", "s.x"]).await.unwrap().as_ref()),
        ["`a``b` IS NOT NULL", "`s` IS NULL OR `s`.`x` IS NOT NULL"]
    );
    assert_fails(draft(&["list.element"]).await, Unsupported, "within an array");
    lake.alter([not_null("s.x")]).await.unwrap();
    assert!(lake.cold().info().await.schema.fields[2].children()[0].required);

    let id = lake.info().await.version;
    lake.edit_metadata(|it| it["refs"]["side"] = json!({ "snapshot-id": id, "type": "branch" }));
    assert_fails(draft(&["s"]).await, Unsupported, "the branch `side`");
}

#[tokio::test]
async fn new_columns_and_a_change_of_rows_are_one_commit() {
    for version in [2, 3] {
        let partitioned_by = vec![term("id", Transform::Identity)];
        let lake = Lake::of(TableDefinition { partitioned_by, ..definition(version) }).await;
        let partition = [Value::Int(1)];
        for name in ["a", "b"] {
            lake.append(name, 1..2, &partition).await;
        }
        let other = lake.cold();
        lake.expect(Mishap::Before(Box::pin(async move { other.mark("b", &[3]).await })));
        let alterations = [add_column("note", Type::String), widen("id", Type::Long)];
        let draft = lake.head().await.alter(&alterations, NameCase::Ignore).unwrap();
        let mut file = lake.file("c", 1..2, &partition).await;
        file.partition.spec = draft.info().partition_spec.clone();
        let edit = Edit::default().altering(alterations).add(file);
        lake.change(edit.remove("a").mark("b", &[0])).await.unwrap();

        assert_eq!((lake.names().await, lake.dead("b").await), (dotted("b.c"), vec![0, 3]));
        assert_eq!(lake.info().await.schema.fields.len(), 3);
        let metadata = lake.metadata();
        assert_eq!(
            pluck(metadata["snapshots"].as_array().unwrap(), "/schema-id"),
            json!([0, 0, 0, 1])
        );
        assert_eq!(metadata["metadata-log"].as_array().unwrap().len(), 4);
        assert_eq!(lake.plan(&id_is(1)).await.unwrap().files.len(), 2);
    }
}
