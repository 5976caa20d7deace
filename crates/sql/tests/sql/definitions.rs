use std::collections::BTreeMap;

use rowmark_sql::{AlterStep, CreateTable, Creation, Define, RestorePoint, Statement, ViewBody};
use rowmark_table::{
    Alteration, AsOf, ColumnPosition, Formula, Identity, PartitionTerm, SortTerm, Transform, Type,
    WriteDistribution,
};

use crate::{parsed, path};

fn define(sql: &str) -> Define {
    let Statement::Define(define) = parsed(sql) else { panic!("{sql} defines nothing") };
    define
}

pub fn create(sql: &str) -> CreateTable {
    let Define::CreateTable(table) = define(sql) else { panic!("{sql} creates no table") };
    *table
}

pub fn alterations(action: &str) -> Vec<Alteration> {
    let Define::AlterTable(alter) = define(&format!("ALTER TABLE t {action}")) else {
        panic!("{action}")
    };
    let alteration = |step| match step {
        AlterStep::Ready(alteration, _) => alteration,
        AlterStep::AddColumn { parent, column, position } => {
            Alteration::AddColumn { parent, field: column.field, position }
        }
        AlterStep::SetDefault { column, default } => {
            Alteration::SetDefault { column: column.parts, sql: Some(default.text), value: None }
        }
    };
    alter.steps.into_iter().map(alteration).collect()
}

fn term(transform: Transform, column: &str) -> PartitionTerm {
    PartitionTerm { column: path(column), transform }
}

fn properties<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

#[test]
fn create_table_takes_its_clauses_in_any_order() {
    let table = create(
        "CREATE TABLE db.t (id BIGINT COMMENT 'key' NOT NULL, check INT DEFAULT 1 + 1 NOT NULL)
         TBLPROPERTIES ('format-version' = 2, a.b TRUE) LOCATION '/x' COMMENT 'why' USING iceberg",
    );
    let [id, check] = table.columns.as_slice() else { panic!("{:?}", table.columns) };
    assert_eq!(
        (&id.field.data_type, id.field.required, id.field.comment.as_deref()),
        (&Type::Long, true, Some("key"))
    );
    assert_eq!(
        (check.default.as_ref().unwrap().text.as_str(), check.field.required),
        ("1 + 1", true)
    );
    assert_eq!(
        table.properties,
        properties([("format-version", "2"), ("a.b", "true"), ("comment", "why")])
    );
    assert_eq!(
        (table.location.unwrap(), table.format.unwrap().to_string()),
        ("/x".into(), "iceberg".into())
    );
}

#[test]
fn every_way_to_create_a_table_takes_a_query() {
    for (start, creation) in [
        ("CREATE TABLE t AS", Creation::Create),
        ("CREATE EXTERNAL TABLE IF NOT EXISTS t USING iceberg", Creation::CreateIfNotExists),
        ("CREATE OR REPLACE TABLE t AS", Creation::CreateOrReplace),
        ("REPLACE TABLE t", Creation::Replace),
    ] {
        let table = create(&format!("{start} (SELECT 1)"));
        assert_eq!(
            (table.creation, table.query.unwrap().to_string().as_str()),
            (creation, "(SELECT 1)")
        );
    }
}

#[test]
fn every_transform_has_its_synonyms() {
    use Transform::*;
    let table = create(
        "CREATE TABLE t (a INT) PARTITIONED BY (s.x, identity(a), BUCKET(16, a), truncate(4, a),
         truncate(a, 5), year(a), months(a), date(a), days(a), date_hour(a), hive STRING)
         CLUSTERED BY (a) INTO 8 BUCKETS",
    );
    let of_a = [Identity, Bucket(16), Truncate(4), Truncate(5), Year, Month, Day, Day, Hour];
    let mut expected = vec![term(Identity, "s.x")];
    expected.extend(of_a.map(|transform| term(transform, "a")));
    expected.extend([term(Identity, "hive"), term(Bucket(8), "a")]);
    assert_eq!(
        table.partitioned_by.into_iter().map(|(term, _)| term).collect::<Vec<_>>(),
        expected
    );
    assert_eq!(table.columns[1].field.name, "hive");
}

#[test]
fn columns_are_added_changed_and_dropped() {
    use Alteration::*;
    let field = |name| rowmark_table::Field::new(0, name, Type::Int);
    let added = [
        AddColumn { parent: path("s"), field: field("x"), position: Some(ColumnPosition::First) },
        AddColumn {
            parent: vec![],
            field: field("y"),
            position: Some(ColumnPosition::After("a".into())),
        },
    ];
    assert_eq!(alterations("ADD COLUMNS (s.x INT FIRST, y INT AFTER a)"), added);
    assert_eq!(alterations("ADD COLUMN s.x INT FIRST, y INT AFTER a"), added);
    assert_eq!(
        alterations("DROP COLUMNS IF EXISTS (a, s.x)"),
        ["a", "s.x"].map(|column| DropColumn { column: path(column), if_exists: true })
    );
    assert_eq!(
        alterations("RENAME COLUMN s.x TO y"),
        [RenameColumn { column: path("s.x"), name: "y".into() }]
    );
    assert_eq!(
        alterations("CHANGE a TYPE BIGINT, b COMMENT 'c', c DROP NOT NULL, d FIRST"),
        [
            WidenColumn { column: path("a"), to: Type::Long },
            CommentColumn { column: path("b"), comment: "c".into() },
            DropNotNull { column: path("c") },
            MoveColumn { column: path("d"), position: ColumnPosition::First },
        ]
    );
}

#[test]
fn replacing_a_partition_field_drops_one_and_adds_one() {
    assert_eq!(
        alterations("REPLACE PARTITION FIELD ts_day WITH hours(ts) AS h"),
        [
            Alteration::DropPartitionField(term(Transform::Identity, "ts_day")),
            Alteration::AddPartitionField {
                term: term(Transform::Hour, "ts"),
                name: Some("h".into())
            },
        ]
    );
}

#[test]
fn a_write_order_implies_the_distribution_that_it_does_in_iceberg() {
    use WriteDistribution::{ByPartition, ByRange};
    for (clause, sorted_by, expected) in [
        ("ORDERED BY (a, b)", 2, Some(ByRange)),
        ("LOCALLY ORDERED BY a", 1, None),
        ("UNORDERED", 0, Some(WriteDistribution::None)),
        ("DISTRIBUTED BY PARTITION", 0, Some(ByPartition)),
        ("DISTRIBUTED BY PARTITION LOCALLY ORDERED BY a", 1, Some(ByPartition)),
        ("ORDERED BY a DISTRIBUTED BY PARTITION", 1, Some(ByPartition)),
    ] {
        let found = alterations(&format!("WRITE {clause}"));
        let [Alteration::WriteOrder { terms, distribution }] = found.as_slice() else {
            panic!("{found:?}")
        };
        assert_eq!((terms.len(), *distribution), (sorted_by, expected), "{clause}");
    }
}

#[test]
fn nulls_sort_as_the_smallest_value_unless_told_otherwise() {
    let terms =
        rowmark_sql::parse_sort_order("a, b DESC, c ASC NULLS LAST, days(d) DESC NULLS FIRST")
            .unwrap();
    let directions =
        terms.iter().map(|SortTerm { descending, nulls_first, .. }| (*descending, *nulls_first));
    assert_eq!(
        directions.collect::<Vec<_>>(),
        [(false, true), (true, false), (false, false), (true, true)]
    );
}

#[test]
fn properties_are_set_and_unset() {
    assert_eq!(
        alterations("SET TBLPROPERTIES ('a' = 'b')"),
        [Alteration::SetProperties(properties([("a", "b")]))]
    );
    assert_eq!(
        alterations("UNSET TBLPROPERTIES IF EXISTS ('a', b.c)"),
        [Alteration::UnsetProperties(vec!["a".into(), "b.c".into()])]
    );
}

#[test]
fn namespaces_have_three_names() {
    for keyword in ["NAMESPACE", "DATABASE", "SCHEMA"] {
        let created = define(&format!(
            "CREATE {keyword} IF NOT EXISTS a COMMENT 'c' WITH DBPROPERTIES (k = 'v')"
        ));
        let expected = properties([("comment", "c"), ("k", "v")]);
        assert!(
            matches!(created, Define::CreateNamespace { if_not_exists: true, properties, .. } if properties == expected)
        );
        assert!(matches!(
            define(&format!("DROP {keyword} a CASCADE")),
            Define::DropNamespace { if_exists: false, cascade: true, .. }
        ));
    }
    assert!(matches!(
        define("DROP SCHEMA IF EXISTS a RESTRICT"),
        Define::DropNamespace { if_exists: true, cascade: false, .. }
    ));
}

#[test]
fn only_purge_purges() {
    assert!(matches!(
        define("DROP TABLE purge"),
        Define::DropTable { if_exists: false, purge: false, .. }
    ));
    assert!(matches!(
        define("DROP TABLE IF EXISTS t PURGE"),
        Define::DropTable { if_exists: true, purge: true, .. }
    ));
}

#[test]
fn a_view_is_a_query_or_files() {
    let Define::CreateView(view) = define("CREATE OR REPLACE TEMP VIEW v (a, b) AS SELECT 1, 2")
    else {
        panic!("no view")
    };
    assert!(
        view.or_replace
            && matches!(view.body, ViewBody::Query { columns, .. } if columns == ["a", "b"])
    );

    let Define::CreateView(view) =
        define("CREATE TEMPORARY VIEW v USING csv OPTIONS (path 'p', header true)")
    else {
        panic!("no view")
    };
    let expected = properties([("path", "p"), ("header", "true")]);
    assert!(matches!(view.body, ViewBody::Files { options, .. } if options == expected));
}

#[test]
fn a_location_alone_names_a_table_that_is_there() {
    let table = create("CREATE TABLE IF NOT EXISTS t USING delta LOCATION '/x'");
    assert_eq!((table.columns, table.query, table.location), (vec![], None, Some("/x".into())));
}

#[test]
fn clustering_is_a_list_of_columns_or_none() {
    let table = create("CREATE TABLE t CLUSTER BY (a, s.x) AS SELECT 1");
    let columns = vec![path("a"), path("s.x")];
    assert_eq!(table.clustered_by.into_iter().map(|it| it.parts).collect::<Vec<_>>(), columns);
    assert_eq!(alterations("CLUSTER BY (a, s.x)"), [Alteration::ClusterBy(columns)]);
    assert_eq!(alterations("CLUSTER BY NONE"), [Alteration::ClusterBy(vec![])]);
    assert_eq!(alterations("CLUSTER BY (none)"), [Alteration::ClusterBy(vec![path("none")])]);
}

#[test]
fn an_identity_counts_from_one_by_one_unless_told_otherwise() {
    for (clause, start, step, allows_explicit) in [
        ("ALWAYS AS IDENTITY", 1, 1, false),
        ("BY DEFAULT AS IDENTITY (START WITH 0)", 0, 1, true),
        ("ALWAYS AS IDENTITY (INCREMENT BY -2 START WITH 10L)", 10, -2, false),
        ("ALWAYS AS IDENTITY (START WITH -9223372036854775808 INCREMENT BY 3)", i64::MIN, 3, false),
    ] {
        let table = create(&format!("CREATE TABLE t (id BIGINT GENERATED {clause} NOT NULL)"));
        let identity = Identity { start, step, allows_explicit, last: None };
        assert_eq!(table.columns[0].field.formula, Some(Formula::Identity(identity)), "{clause}");
        assert!(table.columns[0].field.required);
    }
}

#[test]
fn defaults_and_constraints_come_and_go() {
    use Alteration::*;
    assert_eq!(
        alterations("ALTER COLUMN a SET DEFAULT 1+1, b DROP DEFAULT, s.x SET NOT NULL"),
        [
            SetDefault { column: path("a"), sql: Some("1+1".into()), value: None },
            SetDefault { column: path("b"), sql: None, value: None },
            SetNotNull { column: path("s.x") },
        ]
    );
    for (clause, if_exists) in [("c", false), ("IF EXISTS `c`", true)] {
        let expected = [DropConstraint { name: "c".into(), if_exists }];
        assert_eq!(alterations(&format!("DROP CONSTRAINT {clause}")), expected);
    }
}

#[test]
fn restore_goes_to_a_version_a_reference_or_a_time() {
    let restored = |sql: &str| match define(sql) {
        Define::RestoreTable { name, to } => (name.parts.join("."), to),
        other => panic!("{other:?}"),
    };
    for (sql, name, version) in [
        ("RESTORE TABLE db.t TO VERSION AS OF 3", "db.t", AsOf::Version(3)),
        ("RESTORE delta.`/x` FOR SYSTEM_VERSION AS OF '0'", "delta./x", AsOf::Version(0)),
        ("restore table.t to for version as of 'v1';", "table.t", AsOf::Reference("v1".into())),
    ] {
        assert_eq!(restored(sql), (name.into(), RestorePoint::Version(version)));
    }
    let (_, to) = restored("RESTORE t TIMESTAMP AS OF '2024-05-01'");
    assert!(matches!(to, RestorePoint::Time(time) if time.to_string() == "'2024-05-01'"));
}
