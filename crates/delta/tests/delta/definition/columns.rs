//! Schemas, and how they evolve.

use rowmark_table::Alteration::*;
use rowmark_table::{ColumnPosition, Constraint, Formula, TimeUnit};

use super::*;

const MAPPED: Entries = &[("delta.columnMapping.mode", "name")];

fn add(parent: &[&str], field: Field) -> Alteration {
    AddColumn { parent: parent.iter().map(|it| it.to_string()).collect(), field, position: None }
}

fn drop_column(name: &str) -> Alteration {
    DropColumn { column: path(name), if_exists: false }
}

fn rename(from: &str, to: &str) -> Alteration {
    RenameColumn { column: path(from), name: to.into() }
}

fn widen(name: &str, to: Type) -> Alteration {
    WidenColumn { column: path(name), to }
}

#[tokio::test]
async fn what_we_do_not_know_of_a_schema_is_carried_over() {
    let udt = json!({"type": "udt", "class": "Point", "sqlType": "binary"});
    let columns = [
        column("id", "decimal(10,2)", json!({"own": {"deep": [1, 9007199254740993_i64]}})),
        column("point", udt, json!({})),
        column("v", "variant", json!({})),
        column("s", "string", json!({"__COLLATIONS": {"s": "spark.UTF8_LCASE"}})),
    ];
    let table = Scratch::foreign(legacy(1, 2), &columns, json!({"name": "n", "novelty": [1]}));
    assert_eq!(table.field("id").await.data_type, decimal(10, 2));
    for (name, spelling) in [("point", "udt"), ("v", "variant"), ("s", "string collate UTF8_LCASE")]
    {
        assert_eq!(table.field(name).await.data_type, Type::Unsupported(spelling.into()));
    }
    refused(table.head().await.write_rules(), "`point` has the type udt");

    table.alter(add(&[], Field { comment: Some("new".into()), ..field("n", Type::Byte) })).await;
    let expected = [&columns[..], &[column("n", "byte", json!({"comment": "new"}))]].concat();
    assert_eq!(table.stored_columns(), json!(expected));
    let metadata = table.latest("metaData");
    assert_eq!((&metadata["name"], &metadata["novelty"]), (&json!("n"), &json!([1])));
}

#[tokio::test]
async fn a_broken_schema_is_an_error_that_names_the_table_and_the_fault() {
    let mapped = json!({"configuration": {"delta.columnMapping.mode": "name"}});
    let numbered = |name: &str| {
        column(
            name,
            "long",
            json!({"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": name}),
        )
    };
    let narrowed = json!({"delta.typeChanges": [{"fromType": "long", "toType": "integer"}]});
    let stuck = json!({"delta.identity.start": 1, "delta.identity.step": 0});
    for (columns, extra, words) in [
        (vec![], json!({"schemaString": "{"}), "cannot read t: its schema is not valid JSON"),
        (vec![json!({"name": "a"})], json!({}), "`a` has no type"),
        (vec![column("a", "long", json!({}))], mapped.clone(), "physicalName"),
        (vec![numbered("a"), numbered("b")], mapped, "`b` has no usable delta.columnMapping.id"),
        (vec![numbered("a")], json!({"partitionColumns": ["p"]}), "partitioned by `p`"),
        (vec![column("a", "integer", narrowed)], json!({}), "typeWidening"),
        (vec![column("a", "long", stuck)], json!({}), "delta.identity.step"),
    ] {
        refused(Scratch::foreign(legacy(2, 6), &columns, extra).try_head().await, words);
    }
}

#[tokio::test]
async fn definitions_that_delta_cannot_hold_are_refused() {
    let of = |data_type| table_of(vec![field("c", data_type)], &[]);
    let bucketed = vec![PartitionTerm { column: path("id"), transform: Transform::Bucket(4) }];
    let clustered = |name| TableDefinition { clustered_by: vec![path(name)], ..plain(&[]) };
    let not_null = Type::Struct(vec![field("a", Type::Int).with_required(true)]);
    let feed = [("delta.enableChangeDataFeed", "true")];
    let unindexed = entries(&[("delta.dataSkippingNumIndexedCols", "1")]);
    for (definition, words) in [
        (of(Type::Time), "`c` has the type time"),
        (of(list(Type::Uuid)), "`c.element` has the type uuid"),
        (of(Type::Timestamp { unit: TimeUnit::Nanos, zoned: true }), "timestamp(9)"),
        (of(decimal(39, 0)), "decimal(39,0)"),
        (of(Type::Struct(vec![])), "at least one field"),
        (of(list(not_null)), "no NOT NULL"),
        (of((0..40).fold(Type::Int, |inner, _| list(inner))), "levels deep"),
        (table_of(vec![], &[]), "at least one column"),
        (table_of(vec![field("a", Type::Int), field("A", Type::Int)], &[]), "already a column"),
        (table_of(vec![field("a b", Type::Int)], &[]), "needs column mapping"),
        (table_of(vec![field("_Change_Type", Type::Int)], &feed), "`_change_type`"),
        (partitioned(of(Type::Int), "c"), "no partition column"),
        (partitioned(plain(&[]), "s.a"), "nested field"),
        (TableDefinition { partitioned_by: bucketed, ..plain(&[]) }, "no transform bucket"),
        (partitioned(clustered("id"), "name"), "cannot have partition columns"),
        (clustered("s"), "cannot cluster by `s`"),
        (TableDefinition { properties: unindexed, ..clustered("name") }, "has no statistics"),
    ] {
        refused(Scratch::empty().stage(definition), words);
    }
    Scratch::create(table_of(vec![field("a b", Type::Int)], MAPPED)).await;
}

#[tokio::test]
async fn without_a_mapping_fields_keep_their_ids_and_files_get_none() {
    let table = Scratch::create(plain(&[])).await;
    let before = table.field("s").await;
    let first = Some(ColumnPosition::First);
    table
        .alter(AddColumn { parent: vec![], field: field("a", list(Type::Int)), position: first })
        .await;
    assert_eq!(table.field("s").await, before);

    let head = table.head().await;
    let ids = head.info().schema.fields.iter().flat_map(Field::descendants).map(|it| it.id);
    let stored = head.write_rules().unwrap().layout.columns;
    assert_eq!(ids.unique().filter(|id| stored.unnumbered.contains(id)).count(), 7);
    assert!(stored.names.is_empty() && head.info().ignores_field_ids);
}

#[tokio::test]
async fn column_mapping_lets_columns_be_renamed_and_dropped() {
    let listed = [("delta.dataSkippingStatsColumns", "id, S.a, s.`b`")];
    let table = Scratch::create(partitioned(plain(&listed), "name")).await;
    table.refuses(rename("id", "key"), "'delta.columnMapping.mode' = 'name'").await;
    table.refuses(drop_column("id"), "no column mapping").await;

    table.alter(set("delta.columnMapping.mode", "name")).await;
    for alteration in
        [rename("name", "the name"), rename("s", "t"), drop_column("t.b"), drop_column("id")]
    {
        table.alter(alteration).await;
    }
    table.alter(add(&[], field("id", Type::Int))).await;
    table.refuses(drop_column("the name"), "partition column").await;
    table.refuses(drop_column("t.a"), "at least one field").await;
    table.refuses(rename("id", "T"), "already a column").await;
    table
        .refuses(UnsetProperties(vec!["delta.columnMapping.mode".into()]), "can only change")
        .await;

    assert_eq!(table.latest("metaData")["partitionColumns"], json!(["the name"]));
    assert_eq!(table.configuration()["delta.dataSkippingStatsColumns"], "t.a");
    assert_eq!(table.configuration()["delta.columnMapping.maxColumnId"], "6");
    let head = table.head().await;
    let [t, id] = &head.info().name_mapping.as_ref().unwrap()[..] else { panic!("{head:?}") };
    assert_eq!((&t.names[0][..], &t.children[0].names[0][..]), ("s", "a"));
    assert!(id.id == Some(6) && id.names[0].starts_with("col-"), "{id:?}");
    assert_eq!(head.write_rules().unwrap().layout.columns.names[&6], id.names[0]);
}

#[tokio::test]
async fn in_id_mode_only_ids_count_and_elements_have_none() {
    let by_id = [("delta.columnMapping.mode", "id")];
    let table = Scratch::create(table_of(vec![field("l", list(Type::Int))], &by_id)).await;
    let head = table.head().await;
    assert!(head.info().name_mapping.is_none() && !head.info().ignores_field_ids);
    let unnumbered = head.write_rules().unwrap().layout.columns.unnumbered;
    assert_eq!(table.field("l").await.id, 1);
    assert!(!unnumbered.contains(&1) && unnumbered.contains(&table.field("l.element").await.id));
}

#[tokio::test]
async fn widening_is_recorded_on_the_nearest_struct_field() {
    let (key, value) = (field("key", Type::Byte).into(), field("value", decimal(6, 2)).into());
    let s = Type::Struct(vec![field("m", list(Type::Map { key, value }))]);
    let fields = vec![
        field("s", s),
        field("d", Type::Date),
        field("v", Type::Void),
        field("p", Type::Float),
    ];
    let table = Scratch::create(partitioned(table_of(fields, &[]), "p")).await;
    table.alter(widen("v", list(Type::Int))).await;
    table.refuses(widen("d", Type::TIMESTAMP_NTZ), "'delta.enableTypeWidening' = 'true'").await;
    table.alter(set("delta.enableTypeWidening", "true")).await;
    table.refuses(widen("d", Type::TIMESTAMP), "from date to timestamp").await;
    table.refuses(widen("p", Type::Double), "would misread its partition values").await;
    table.refuses(widen("s.m.element.value", decimal(7, 4)), "cannot change").await;
    table.refuses(widen("s.m.element.key", decimal(9, 0)), "cannot change").await;

    table.alter(widen("d", Type::TIMESTAMP_NTZ)).await;
    table.alter(widen("s.m.element.value", decimal(8, 4))).await;
    table.alter(widen("s.m.element.key", Type::Double)).await;
    let columns = table.stored_columns();
    assert_eq!(
        columns[0]["type"]["fields"][0]["metadata"]["delta.typeChanges"],
        json!([
            {"fromType": "decimal(6,2)", "toType": "decimal(8,4)", "fieldPath": "element.value"},
            {"fromType": "byte", "toType": "double", "fieldPath": "element.key"},
        ])
    );
    let change = json!({"delta.typeChanges": [{"fromType": "date", "toType": "timestamp_ntz"}]});
    assert_eq!((&columns[1]["metadata"], &columns[2]["metadata"]), (&change, &json!({})));
    assert_eq!(table.latest("protocol")["readerFeatures"], json!(["timestampNtz", "typeWidening"]));
}

#[tokio::test]
async fn defaults_bring_their_feature_and_cannot_come_with_a_new_column() {
    let table = Scratch::create(plain(&[])).await;
    let default = |name, sql: Option<&str>| SetDefault {
        column: path(name),
        sql: sql.map(Into::into),
        value: None,
    };
    let formula = Some(Formula::Default("1 + 1".into()));
    table
        .refuses(
            add(&[], Field { formula: formula.clone(), ..field("n", Type::Int) }),
            "SET DEFAULT",
        )
        .await;
    table.refuses(add(&["s"], field("n", Type::Int).with_required(true)), "NOT NULL").await;
    table.refuses(default("s.a", Some("1")), "nested field").await;
    table.alter(default("id", Some("1 + 1"))).await;
    assert_eq!(table.field("id").await.formula, formula);
    assert_eq!(table.latest("protocol")["writerFeatures"][0], "allowColumnDefaults");
    table.alter(default("id", None)).await;
    assert_eq!(table.stored_columns()[0]["metadata"], json!({}));
}

#[tokio::test]
async fn only_new_demands_on_rows_are_unproven() {
    let table = Scratch::create(plain(&[("delta.constraints.old", "id > 0")])).await;
    let check =
        |name: &str| AddConstraint(Constraint { name: name.into(), condition: "id < 9".into() });
    let all = [
        check("Small"),
        SetNotNull { column: path("s.a") },
        set(MAPPED[0].0, MAPPED[0].1),
        rename("s", "a b"),
    ];
    let draft = table.head().await.alter(&all, NameCase::Ignore).unwrap();
    assert_eq!(
        draft.unproven().iter().map(|it| (it.name.as_str(), it.condition.as_str())).collect_vec(),
        [
            ("the CHECK constraint `small`", "id < 9"),
            ("NOT NULL on `a b.a`", "`a b`.a IS NOT NULL")
        ]
    );
    table.commit(&draft, Change::default()).await.unwrap();
    table.refuses(check("OLD"), "already a constraint").await;
    table.refuses(DropConstraint { name: "smal".into(), if_exists: false }, "`small`?").await;
    let draft =
        table.draft(DropConstraint { name: "SMALL".into(), if_exists: false }).await.unwrap();
    assert_eq!(draft.unproven(), []);
    let left = draft.write_rules().unwrap().constraints.into_iter().map(|it| it.condition);
    assert_eq!(left.collect_vec(), ["id > 0", "`a b` IS NOT NULL"]);
}

#[tokio::test]
async fn clustering_goes_by_physical_paths() {
    let table =
        Scratch::create(TableDefinition { clustered_by: vec![path("s.a")], ..plain(MAPPED) }).await;
    let paths =
        || embedded(&table.latest("domainMetadata")["configuration"])["clusteringColumns"].clone();
    let physical = |column: &Json| column["metadata"]["delta.columnMapping.physicalName"].clone();
    let s = table.stored_columns()[2].clone();
    assert_eq!(paths(), json!([[physical(&s), physical(&s["type"]["fields"][0])]]));
    table.alter(rename("s", "t")).await;
    assert_eq!(table.head().await.info().clustering, [table.field("t.a").await.id]);
    table.refuses(drop_column("t"), "clustered by it").await;
    table.alter(ClusterBy(vec![])).await;
    assert_eq!(paths(), json!([]));
    table.alter(drop_column("t")).await;
}
