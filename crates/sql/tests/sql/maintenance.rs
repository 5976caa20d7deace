use rowmark_sql::*;
use rowmark_table::{ErrorKind, ReferenceKind, ReferenceRetention};

use crate::errors::failure;
use crate::{parsed, path};

const DAY_MS: i64 = 86_400_000;

#[track_caller]
fn maintenance(sql: &str) -> Maintain {
    let Statement::Maintain(statement) = parsed(sql) else { panic!("{sql}") };
    statement
}

#[track_caller]
fn reference(clause: &str) -> (ReferenceKind, String, ReferenceAction) {
    let Statement::Define(Define::AlterReference(it)) =
        parsed(&format!("ALTER TABLE db.t {clause}"))
    else {
        panic!("{clause}")
    };
    assert_eq!(it.table.parts, path("db.t"));
    (it.kind, it.name.parts.concat(), it.action)
}

#[test]
fn a_call_has_arguments_by_position_and_then_by_name() {
    for (sql, arguments) in [
        ("CALL c.system.p()", vec![]),
        ("call c.system.p('t', -1);", vec!["'t'", "-1"]),
        ("CALL c.system.p('t', where => 'a = 1', `to` => 2)", vec!["'t'", "where 'a = 1'", "to 2"]),
        ("CALL c.system.p(table => map('a', 'b'))", vec!["table map('a', 'b')"]),
    ] {
        let Maintain::Call(call) = maintenance(sql) else { panic!("{sql}") };
        let spelt = call.arguments.iter().map(|Argument { name, value }| match name {
            Some(name) => format!("{name} {value}"),
            None => value.to_string(),
        });
        assert_eq!(call.procedure.parts, path("c.system.p"));
        assert_eq!(Vec::from_iter(spelt), arguments, "{sql}");
    }
}

#[test]
fn optimize_and_reorg_take_a_name_or_a_path_and_a_condition() {
    for (sql, table, is_full, condition, z_order) in [
        ("OPTIMIZE db.t", "db.t", false, None, vec![]),
        ("OPTIMIZE '/x' FULL", "delta./x", true, None, vec![]),
        ("OPTIMIZE t WHERE a = 1 ZORDER BY (b, s.c)", "t", false, Some("a = 1"), vec!["b", "s.c"]),
        ("OPTIMIZE delta.`/x` ZORDER BY b, c", "delta./x", false, None, vec!["b", "c"]),
    ] {
        let Maintain::Optimize(it) = maintenance(sql) else { panic!("{sql}") };
        assert_eq!((it.table.parts, it.is_full), (path(table), is_full), "{sql}");
        assert_eq!(it.condition.map(|it| it.to_string()).as_deref(), condition, "{sql}");
        assert_eq!(Vec::from_iter(it.z_order.iter().map(Name::to_string)), z_order, "{sql}");
    }
    let purge = maintenance("REORG TABLE db.t WHERE a > 1 APPLY (PURGE)");
    let Maintain::Purge { table, condition: Some(condition) } = purge else { panic!("{purge:?}") };
    assert_eq!((table.parts, condition.to_string()), (path("db.t"), "a > 1".into()));
}

#[test]
fn the_clauses_of_vacuum_come_in_any_order() {
    for (sql, expected) in [
        ("VACUUM t", (None, false, false)),
        ("VACUUM t FULL RETAIN 0 HOURS", (Some(0.0), false, false)),
        ("VACUUM t DRY RUN RETAIN 1.5 HOURS LITE", (Some(1.5), true, true)),
    ] {
        let Maintain::Vacuum(it) = maintenance(sql) else { panic!("{sql}") };
        assert_eq!((it.retain_hours, it.is_lite, it.is_dry_run), expected, "{sql}");
    }
}

#[test]
fn branches_and_tags_are_created_replaced_and_dropped() {
    use ReferenceKind::{Branch, Tag};
    let set = |creation, version| ReferenceAction::Set {
        creation,
        version,
        retention: Default::default(),
    };
    let drop = |if_exists| ReferenceAction::Drop { if_exists };
    for (clause, kind, name, action) in [
        ("CREATE BRANCH `a-b`", Branch, "a-b", set(Creation::Create, None)),
        ("create tag if not exists V1", Tag, "V1", set(Creation::CreateIfNotExists, None)),
        ("CREATE OR REPLACE BRANCH tag", Branch, "tag", set(Creation::CreateOrReplace, None)),
        ("REPLACE TAG x AS OF VERSION -7", Tag, "x", set(Creation::Replace, Some(-7))),
        (
            "CREATE TAG x AS OF VERSION 9223372036854775807",
            Tag,
            "x",
            set(Creation::Create, Some(i64::MAX)),
        ),
        ("DROP BRANCH x", Branch, "x", drop(false)),
        ("DROP TAG IF EXISTS x", Tag, "x", drop(true)),
    ] {
        assert_eq!(reference(clause), (kind, name.into(), action), "{clause}");
    }
}

#[test]
fn retention_is_in_milliseconds() {
    for (clauses, max_age_ms, min_snapshots, max_snapshot_age_ms) in [
        ("RETAIN 2147483647 DAYS", Some(2_147_483_647 * DAY_MS), None, None),
        ("WITH SNAPSHOT RETENTION 3 SNAPSHOTS", None, Some(3), None),
        ("WITH SNAPSHOT RETENTION 2 MINUTES", None, None, Some(120_000)),
        (
            "AS OF VERSION 1 RETAIN 48 HOURS WITH SNAPSHOT RETENTION 3 SNAPSHOTS 1 DAYS",
            Some(2 * DAY_MS),
            Some(3),
            Some(DAY_MS),
        ),
    ] {
        let (.., action) = reference(&format!("CREATE BRANCH b {clauses}"));
        let ReferenceAction::Set { retention, .. } = action else { panic!("{clauses}") };
        let expected = ReferenceRetention { max_age_ms, min_snapshots, max_snapshot_age_ms };
        assert_eq!(retention, expected, "{clauses}");
    }
}

#[test]
fn a_wrong_clause_is_an_error_at_its_place() {
    for (sql, culprit, message) in [
        ("CALL system.p(a => 1, 2)", "2", "without a name cannot follow"),
        ("OPTIMIZE t ZORDER (a)", "(", "expected BY"),
        ("REORG TABLE t APPLY (ALL)", "ALL", "expected PURGE"),
        ("VACUUM t RETAIN -1 HOURS", "-", "a number of hours"),
        ("VACUUM t RETAIN 7 DAYS", "DAYS", "expected HOURS"),
        ("VACUUM t RETAIN 9 HOURS RETAIN 0 HOURS", "RETAIN", "the end of the statement"),
        ("VACUUM t LITE FULL", "FULL", "the end of the statement"),
        ("ALTER TABLE t CREATE BRANCH a.b", ".", "the end of the statement"),
        ("ALTER TABLE t CREATE BRANCH 'b'", "'b'", "a name"),
        ("ALTER TABLE t CREATE INDEX i", "INDEX", "BRANCH or TAG"),
        ("ALTER TABLE t CREATE TAG x AS OF VERSION main", "main", "a snapshot id"),
        ("ALTER TABLE t CREATE TAG x RETAIN 0 DAYS", "0", "from 1 to"),
        ("ALTER TABLE t CREATE TAG x RETAIN 1 YEARS", "YEARS", "DAYS, HOURS or MINUTES"),
        ("ALTER TABLE t CREATE TAG x WITH SNAPSHOT RETENTION 1 DAYS", "WITH", "the end"),
        ("ALTER TABLE t CREATE BRANCH b WITH SNAPSHOT RETENTION 0 SNAPSHOTS", "0", "from 1 to"),
    ] {
        let (error, found) = failure(sql);
        assert_eq!((error.kind(), found.as_str()), (ErrorKind::InvalidInput, culprit), "{sql}");
        assert!(error.message().contains(message), "{sql}: {error}");
    }
}
