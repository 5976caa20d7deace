use rowmark_sql::{
    Assignment, Dml, DmlAction, ExplainSubject, Insert, InsertColumns, Merge, MergeAction,
    MergeRows, Statement,
};

use crate::{parsed, path};

fn dml(sql: &str) -> Dml {
    let Statement::Dml(dml) = parsed(sql) else { panic!("{sql} is not DML") };
    dml
}

fn insert(sql: &str) -> Insert {
    let DmlAction::Insert(insert) = dml(sql).action else { panic!("{sql} is no INSERT") };
    *insert
}

fn merge(sql: &str) -> Merge {
    let DmlAction::Merge(merge) = dml(sql).action else { panic!("{sql} is no MERGE") };
    *merge
}

fn deleted(sql: &str) -> Option<String> {
    let DmlAction::Delete { condition } = dml(sql).action else { panic!("{sql} is no DELETE") };
    condition.map(|condition| condition.to_string())
}

fn spelt(assignments: &[Assignment]) -> Vec<String> {
    assignments.iter().map(|it| format!("{} = {}", it.target, it.value)).collect()
}

#[test]
fn a_target_may_have_an_alias() {
    for (sql, alias) in [
        ("DELETE FROM db.t", None),
        ("DELETE FROM db.t WHERE a = 1;", None),
        ("DELETE FROM db.t AS x WHERE a = 1", Some("x")),
        ("update `db`.t `where` set a = 1", Some("where")),
        ("UPDATE db.t SET a = 1", None),
        ("MERGE INTO db.t target USING s ON a = b WHEN MATCHED THEN DELETE", Some("target")),
        ("MERGE INTO db.t USING s ON a = b WHEN MATCHED THEN DELETE", None),
    ] {
        let dml = dml(sql);
        assert_eq!((dml.table.parts, dml.alias.as_deref()), (path("db.t"), alias), "{sql}");
    }
}

#[test]
fn truncate_is_a_delete_of_everything() {
    assert_eq!(deleted("TRUNCATE TABLE t"), None);
    assert_eq!(deleted("DELETE FROM t WHERE a = 1").unwrap(), "a = 1");
}

#[test]
fn update_assigns_columns_and_fields() {
    let DmlAction::Update { assignments, condition } =
        dml("UPDATE t SET t.s.x = a + 1, b = DEFAULT WHERE c").action
    else {
        panic!("no UPDATE")
    };
    assert_eq!(spelt(&assignments), ["t.s.x = a + 1", "b = DEFAULT"]);
    assert_eq!(condition.unwrap().to_string(), "c");
}

#[test]
fn insert_tells_a_list_of_columns_from_a_query_in_parentheses() {
    assert_eq!(insert("INSERT INTO t ((SELECT 1))").columns, InsertColumns::ByPosition);
    assert_eq!(insert("INSERT INTO TABLE t BY NAME SELECT 1").columns, InsertColumns::ByName);
    let InsertColumns::Listed(columns) = insert("INSERT INTO t (values, b) (SELECT 1, 2)").columns
    else {
        panic!("no list")
    };
    assert_eq!(columns.iter().map(ToString::to_string).collect::<Vec<_>>(), ["values", "b"]);
}

#[test]
fn insert_overwrite_takes_static_and_dynamic_partitions() {
    let insert = insert("INSERT OVERWRITE TABLE t PARTITION (a = 1, b) VALUES (2, 3)");
    let values = insert
        .partition
        .iter()
        .map(|(name, value)| (name.to_string(), value.as_ref().map(ToString::to_string)));
    assert_eq!(values.collect::<Vec<_>>(), [("a".into(), Some("1".into())), ("b".into(), None)]);
    assert!(insert.overwrite);
}

#[test]
fn merge_keeps_its_clauses_in_order() {
    let merge = merge(
        "MERGE INTO t USING (SELECT 1 AS a) s ON t.a = s.a
         WHEN MATCHED AND s.a > 1 THEN UPDATE SET *
         WHEN MATCHED THEN DELETE
         WHEN NOT MATCHED BY TARGET AND s.a > 2 THEN INSERT (a, b) VALUES (s.a, 0)
         WHEN NOT MATCHED THEN INSERT *
         WHEN NOT MATCHED BY SOURCE THEN UPDATE SET b = 1",
    );
    let clauses = merge.clauses.iter().map(|clause| {
        let action = match &clause.action {
            MergeAction::Update(assignments) | MergeAction::Insert(assignments) => {
                spelt(assignments).join(", ")
            }
            other => format!("{other:?}"),
        };
        (clause.rows, clause.condition.is_some(), action)
    });
    assert_eq!(
        clauses.collect::<Vec<_>>(),
        [
            (MergeRows::Matched, true, "UpdateAll".into()),
            (MergeRows::Matched, false, "Delete".into()),
            (MergeRows::NotMatched, true, "a = s.a, b = 0".into()),
            (MergeRows::NotMatched, false, "InsertAll".into()),
            (MergeRows::NotMatchedBySource, false, "b = 1".into()),
        ]
    );
}

#[test]
fn a_with_before_a_write_reaches_each_of_its_queries() {
    const WITH: &str = "WITH c AS (SELECT 1)";
    let query = |rest| insert(&format!("{WITH} INSERT INTO t {rest}")).query.to_string();
    assert_eq!(query("SELECT * FROM c"), format!("{WITH} SELECT * FROM c"));
    let shadowing = "WITH c AS (SELECT 2) SELECT * FROM c";
    assert_eq!(query(shadowing), format!("{WITH} ({shadowing})"));

    assert_eq!(
        deleted(&format!("{WITH} DELETE FROM t WHERE a IN (SELECT (SELECT 2) FROM c)")).unwrap(),
        format!("a IN ({WITH} SELECT (SELECT 2) FROM c)")
    );

    let source = |name| {
        merge(&format!("{WITH} MERGE INTO t USING {name} ON a WHEN MATCHED THEN DELETE"))
            .source
            .to_string()
    };
    assert_eq!(source("C"), format!("({WITH} SELECT * FROM C) AS C"));
    assert_eq!(source("c AS s"), format!("({WITH} SELECT * FROM c) AS s"));
    assert_eq!(source("other AS s"), "other AS s");
}

#[test]
fn explain_takes_a_query_or_a_write() {
    assert!(matches!(
        parsed("EXPLAIN (SELECT 1)"),
        Statement::Explain { analyze: false, subject: ExplainSubject::Query(_) }
    ));
    assert!(matches!(
        parsed("EXPLAIN ANALYZE DELETE FROM t"),
        Statement::Explain { analyze: true, subject: ExplainSubject::Dml(_) }
    ));
}

#[test]
fn only_a_merge_that_says_so_evolves_the_schema() {
    for (words, expected) in [("", false), ("WITH SCHEMA EVOLUTION", true)] {
        let sql = format!("MERGE {words} INTO t USING s ON a = b WHEN MATCHED THEN UPDATE SET *");
        let Statement::Dml(Dml { action: DmlAction::Merge(merge), .. }) = parsed(&sql) else {
            panic!("{sql}")
        };
        assert_eq!(merge.evolves_schema, expected);
    }
}
