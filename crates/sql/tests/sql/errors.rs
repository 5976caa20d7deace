use rowmark_sql::parse;
use rowmark_table::{Error, ErrorKind};

/// The error of `sql`, and the text that it points at.
#[track_caller]
fn failure(sql: &str) -> (Error, String) {
    let error = parse(sql).expect_err(sql);
    let culprit = error.place().map(|place| {
        let line = sql.lines().nth(place.line - 1).unwrap();
        line.chars().skip(place.column - 1).take(place.length).collect()
    });
    (error, culprit.unwrap_or_default())
}

#[test]
fn a_misspelt_keyword_suggests_the_right_one() {
    for (sql, culprit, keyword) in [
        ("SELEC 1", "SELEC", "SELECT"),
        ("delet from t", "delet", "DELETE"),
        ("DELETE FORM t", "FORM", "FROM"),
        ("DELETE FROM t\n  WHER id = 1", "id", "WHERE"),
        ("SELECT a FORM t", "t", "FROM"),
        ("SELECT * FROM t ORDR BY a", "BY", "ORDER"),
        ("CREATE TABEL t (a INT)", "TABEL", "TABLE"),
        ("CREATE TABLE t (é INT) PARTITONED BY (é)", "PARTITONED", "PARTITIONED"),
        ("MERGE INTO t USING s ON a = b WHEN MATCHD THEN DELETE", "MATCHD", "MATCHED"),
        ("ALTER TABLE t SET TBLPROPERTY ('a' = 'b')", "TBLPROPERTY", "TBLPROPERTIES"),
        ("SHOW TABELS", "TABELS", "TABLES"),
        ("CREATE TABLE t (a INT) PARTITIONED BY (buckt(4, a))", "buckt", "bucket"),
    ] {
        let (error, found) = failure(sql);
        assert_eq!((error.kind(), found.as_str()), (ErrorKind::InvalidInput, culprit), "{sql}");
        assert!(error.hint().is_some_and(|hint| hint.contains(keyword)), "{sql}: {error}");
    }
}

#[test]
fn a_statement_that_stops_short_points_at_its_end() {
    for sql in ["DELETE FROM t WHERE", "UPDATE t SET", "CREATE TABLE t", "SELECT 1 +", "DROP"] {
        let (error, _) = failure(sql);
        assert_eq!(error.place().map(|place| place.column), Some(sql.len() + 1), "{sql}");
        assert!(error.message().ends_with("found the end of the statement"), "{error}");
    }
}

#[test]
fn what_cannot_be_meant_is_an_error_at_its_place() {
    let merge = |clauses| format!("MERGE INTO t USING s ON a = b {clauses}");
    for (sql, culprit, message) in [
        ("SELECT 1; SELECT 2".into(), "SELECT", "only one statement"),
        ("DELETE FROM t LIMIT 1".into(), "LIMIT", "the end of the statement"),
        ("DELETE FROM t VERSION AS OF 1".into(), "VERSION", "only the newest version"),
        ("DELETE FROM \"t\"".into(), "\"t\"", "expected a name"),
        ("CREATE TABLE t (a INT) AS SELECT 1".into(), "AS", "not both"),
        ("CREATE OR REPLACE TABLE IF NOT EXISTS t (a INT)".into(), "IF NOT EXISTS", "contradict"),
        ("CREATE TABLE t (a INT) LOCATION 'a' LOCATION 'b'".into(), "LOCATION", "twice"),
        ("CREATE TABLE t (a INT) TBLPROPERTIES (k = 1, 'k' = 2)".into(), "'k'", "twice"),
        ("CREATE TABLE t (a INT) PARTITIONED BY (bucket(0, a))".into(), "0", "from 1 to"),
        ("CREATE TABLE t (a INT) PARTITIONED BY (bucket(a))".into(), "bucket(a)", "count, column"),
        (
            "CREATE TABLE t (a DATE) PARTITIONED BY (days(2, a))".into(),
            "days(2, a)",
            "days(column)",
        ),
        ("CREATE TEMP VIEW db.v AS SELECT 1".into(), "db.v", "one part"),
        (merge("WHEN MATCHED THEN INSERT *"), "INSERT", "DELETE or UPDATE"),
        (merge("WHEN NOT MATCHED THEN DELETE"), "DELETE", "expected INSERT"),
        (merge("WHEN NOT MATCHED BY SOURCE THEN UPDATE SET *"), "*", "needs a source row"),
        (merge("WHEN NOT MATCHED THEN INSERT (a, b) VALUES (1)"), "VALUES (1)", "2 named, 1 given"),
        (merge("WHEN MATCHED THEN DELETE when matched THEN DELETE"), "when matched", "never apply"),
        (merge(""), " ", "expected WHEN"),
        ("-- nothing".into(), "", "no statement"),
    ] {
        let (error, found) = failure(&sql);
        assert_eq!((error.kind(), found.as_str()), (ErrorKind::InvalidInput, culprit), "{sql}");
        assert!(error.message().contains(message), "{sql}: {error}");
    }
}

#[test]
fn what_would_be_ignored_is_refused_by_name() {
    for (sql, name) in [
        ("CALL local.system.expire_snapshots('t')", "CALL"),
        ("OPTIMIZE t", "OPTIMIZE"),
        ("VACUUM t RETAIN 0 HOURS", "VACUUM"),
        ("REORG TABLE t APPLY (PURGE)", "REORG"),
        ("BEGIN", "BEGIN"),
        ("DESCRIBE HISTORY t", "DESCRIBE HISTORY"),
        ("EXPLAIN COST SELECT 1", "EXPLAIN COST"),
        ("SHOW PARTITIONS t", "SHOW PARTITIONS"),
        ("CREATE VIEW v AS SELECT 1", "CREATE VIEW"),
        ("CREATE TABLE t (a INT PRIMARY KEY)", "PRIMARY KEY"),
        ("CREATE TABLE t (a INT, CHECK (a > 0))", "CHECK"),
        ("CREATE TABLE t (a INT GENERATED ALWAYS AS IDENTITY)", "GENERATED ALWAYS"),
        ("CREATE TABLE t (a INT) CLUSTER BY (a)", "CLUSTER BY"),
        ("CREATE TABLE t LIKE u", "LIKE"),
        ("CREATE TABLE t (a DATE DEFAULT current_date)", "not made of literals"),
        ("ALTER TABLE t ADD COLUMN a ARRAY<DOUBLE> DEFAULT array(rand())", "not made of literals"),
        ("FROM t SELECT a", "FROM"),
        ("CREATE TABLE t (a VARIANT)", "VARIANT"),
        ("ALTER TABLE t CREATE BRANCH b", "CREATE BRANCH"),
        ("ALTER TABLE t ALTER COLUMN a SET NOT NULL", "SET NOT NULL"),
        ("ALTER TABLE t DROP PARTITION (a = 1)", "DROP PARTITION"),
        ("TRUNCATE TABLE t PARTITION (a = 1)", "PARTITION"),
        ("INSERT INTO t REPLACE WHERE a = 1 SELECT 1", "REPLACE WHERE"),
        ("DELETE FROM t USING s WHERE t.a = s.a", "USING"),
        ("DELETE FROM t RETURNING a", "RETURNING"),
        ("UPDATE t SET a = 1 FROM s", "FROM"),
        ("MERGE WITH SCHEMA EVOLUTION INTO t USING s ON a = b", "SCHEMA EVOLUTION"),
        ("SELECT a INTO u FROM t", "INTO"),
        ("SELECT a FROM t FOR UPDATE", "FOR"),
        ("WITH d AS (DELETE FROM t) SELECT 1", "a write within a query"),
    ] {
        let (error, _) = failure(sql);
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{sql}: {error}");
        assert!(error.message().contains(name), "{sql}: {error}");
    }
}

#[test]
fn a_statement_cut_anywhere_parses_or_fails_with_a_place() {
    for sql in [
        "CREATE TABLE é.t (a INT NOT NULL DEFAULT 1, s STRUCT<x: INT>) PARTITIONED BY (bucket(4, a))",
        "WITH s AS (SELECT 1) MERGE INTO t USING s ON a = b WHEN NOT MATCHED THEN INSERT (a) VALUES (1)",
        "ALTER TABLE t REPLACE PARTITION FIELD days(ts) WITH hours(ts) AS h",
        "SET é.`x` = 'é' é\n é",
    ] {
        for (end, _) in sql.char_indices().skip(1) {
            let error = parse(&sql[..end]).err();
            assert!(error.as_ref().is_none_or(|error| error.place().is_some()), "{error:?}");
        }
    }
}
