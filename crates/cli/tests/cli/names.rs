use std::fs;

use serde_json::json;

use crate::{Home, assert_has};

#[test]
fn a_name_is_completed_by_the_catalog_and_the_current_namespace() {
    let home = Home::new();
    home.print(
        "json",
        "CREATE NAMESPACE db; CREATE TABLE db.t AS SELECT 1 AS n; CREATE TABLE t AS SELECT 2 AS n",
    );
    for (sql, n) in [
        ("SELECT * FROM t", 2),
        ("USE local.DB; SELECT * FROM T", 1),
        ("USE db; SELECT * FROM LOCAL.default.t", 2),
    ] {
        assert_eq!(home.rows(sql), json!([{"n": n}]), "{sql}");
    }
    assert_has(&home.error("SELECT * FROM local.t"), "did you mean `local.default.t`");
    assert_has(&home.error("SELECT * FROM db.t.snapshot"), "did you mean `snapshots`");
}

#[test]
fn use_chooses_the_catalog_that_completes_names() {
    let home = Home::new();
    home.print(
        "json",
        "CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE workspace.default.t AS SELECT 2 AS n;
         USE workspace; CREATE NAMESPACE db; CREATE TABLE db.t AS SELECT 3 AS n",
    );
    for (sql, n) in [
        ("USE workspace; SELECT * FROM t", 2),
        ("USE CATALOG Workspace; SELECT * FROM db.t", 3),
        ("USE workspace.db; USE workspace; SELECT * FROM t", 3),
        ("USE workspace.db; USE local; SELECT * FROM t", 1),
        ("USE workspace; SELECT * FROM local.default.t", 1),
        ("USE workspace; CREATE TEMP VIEW v AS SELECT * FROM t; USE local; SELECT * FROM v", 2),
    ] {
        assert_eq!(home.rows(sql), json!([{"n": n}]), "{sql}");
    }
    assert_eq!(home.print("csv", "SHOW CATALOGS"), "catalog\nlocal\nworkspace\n");
    assert_eq!(home.print("csv", "SHOW NAMESPACES IN workspace"), "namespace\ndb\ndefault\n");
    assert_eq!(
        home.rows("USE workspace.db; SHOW CURRENT NAMESPACE"),
        json!([{"catalog": "workspace", "namespace": "db"}])
    );
    assert_has(&home.error("USE CATALOG default"), "there is no catalog default");
    assert_has(&home.error("SELECT * FROM db.t"), "did you mean `workspace.db.t`");
    let shown = home.print("table", "USE workspace; SHOW CREATE TABLE local.default.t");
    assert_has(&shown, "CREATE TABLE local.default.t (");
}

#[test]
fn a_table_is_renamed_within_its_own_catalog() {
    let home = Home::new();
    home.print(
        "json",
        "CREATE NAMESPACE workspace.db; CREATE TABLE workspace.default.t AS SELECT 1 AS n;
         ALTER TABLE workspace.default.t RENAME TO db.u",
    );
    let error = home.error("ALTER TABLE workspace.db.u RENAME TO local.default.u");
    assert_has(&error, "another catalog");
    assert_eq!(home.rows("SELECT * FROM workspace.db.u"), json!([{"n": 1}]));
    let left =
        home.print("csv", "DROP NAMESPACE workspace.db CASCADE; SHOW NAMESPACES IN workspace");
    assert_eq!(left, "namespace\ndefault\n");
}

#[test]
fn a_namespace_may_be_called_like_a_format() {
    let home = Home::new();
    fs::write(home.path("t.csv"), "n\n2\n").unwrap();
    home.print("json", "CREATE NAMESPACE csv; CREATE TABLE csv.t AS SELECT 1 AS n");
    assert_eq!(
        home.rows("SELECT a.n AS a, b.n AS b FROM csv.t a, csv.`t.csv` b"),
        json!([{"a": 1, "b": 2}])
    );
    assert_has(&home.error("SELECT * FROM orc.`/t`"), "orc is not supported");
    assert_has(&home.error("DROP TABLE csv.`t.csv`"), "a path can only be read");
}

#[test]
fn a_view_keeps_the_meaning_that_its_names_had() {
    let rows = Home::new().rows(
        "CREATE NAMESPACE db; CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE db.t AS SELECT 100 AS n;
         CREATE TEMP VIEW t (m) AS SELECT n + 1 FROM t;
         USE db; INSERT INTO default.t VALUES (10);
         SELECT * FROM t ORDER BY m",
    );
    assert_eq!(rows, json!([{"m": 2}, {"m": 11}]));
}

#[test]
fn a_view_follows_the_views_that_it_reads_but_never_to_itself() {
    let home = Home::new();
    let views = "CREATE TEMP VIEW a AS SELECT 1 AS n; CREATE TEMP VIEW b AS SELECT * FROM a";
    let rows = home
        .rows(&format!("{views}; CREATE OR REPLACE TEMP VIEW A AS SELECT 2 AS n; SELECT * FROM b"));
    assert_eq!(rows, json!([{"n": 2}]));
    assert_has(
        &home.error(&format!("{views}; CREATE OR REPLACE TEMP VIEW a AS SELECT * FROM b")),
        "would read itself",
    );
    assert_has(&home.error(&format!("{views}; CREATE TEMP VIEW B AS SELECT 1")), "already exists");
}

#[test]
fn a_view_protects_the_table_that_it_hides() {
    let home = Home::new();
    home.print("json", "CREATE TABLE t AS SELECT 1 AS n");
    let view = "CREATE TEMP VIEW t AS SELECT 2 AS n";
    assert_has(&home.error(&format!("{view}; ALTER TABLE t RENAME TO u")), "temporary view");
    assert_has(&home.error(&format!("{view}; DELETE FROM t")), "view");
    assert_eq!(
        home.rows(&format!("{view}; DROP TABLE t PURGE; SELECT * FROM t")),
        json!([{"n": 1}])
    );
}

#[test]
fn a_view_of_files_takes_options_and_is_checked_at_once() {
    let home = Home::new();
    fs::write(home.path("in.txt"), "a;b\n1;x\n").unwrap();
    let view = "CREATE TEMPORARY VIEW v USING csv OPTIONS (PATH 'in.txt', sep ';', header true, inferSchema true)";
    assert_eq!(home.rows(&format!("{view}; SELECT * FROM v")), json!([{"a": 1, "b": "x"}]));
    assert_eq!(
        home.rows(&format!("{view}; SHOW COLUMNS IN v")),
        json!([{"col_name": "a"}, {"col_name": "b"}])
    );
    assert_has(
        &home.error("CREATE TEMPORARY VIEW v USING csv OPTIONS (path 'gone.csv')"),
        "gone.csv",
    );
}

#[test]
fn show_tables_filters_by_pattern() {
    let home = Home::new();
    home.print("json", "CREATE TABLE aba (n INT); CREATE TABLE a (n INT); CREATE TABLE b (n INT)");
    let listed = home.print("csv", "CREATE TEMP VIEW bv AS SELECT 1; SHOW TABLES LIKE 'A*a|b*'");
    assert_eq!(
        listed,
        "namespace,tableName,isTemporary\ndefault,aba,false\ndefault,b,false\n\"\",bv,true\n"
    );
}

#[test]
fn only_cascade_drops_a_namespace_with_its_contents() {
    let home = Home::new();
    home.print(
        "json",
        "CREATE NAMESPACE a; CREATE NAMESPACE a.b; CREATE TABLE a.b.t (n INT); CREATE NAMESPACE ab",
    );
    home.error("DROP NAMESPACE a");
    let left = home.rows("DROP NAMESPACE a CASCADE; SHOW NAMESPACES");
    assert_eq!(left, json!([{"namespace": "ab"}, {"namespace": "default"}]));
}

#[test]
fn a_cascade_that_is_refused_drops_nothing() {
    let home = Home::new();
    let error = home.error("CREATE TABLE t AS SELECT 1 AS n; DROP NAMESPACE DEFAULT CASCADE");
    assert_has(&error, "cannot be dropped");
    assert_eq!(home.rows("SELECT * FROM t"), json!([{"n": 1}]));
}
