use serde_json::json;

use crate::{Home, assert_has};

#[test]
fn show_create_table_makes_the_same_table_again() {
    let home = Home::new();
    home.print(
        "json",
        r"CREATE TABLE `my t` (
            id BIGINT NOT NULL COMMENT 'it\'s \\ the key', `a``b` STRING DEFAULT 'x\'y',
            price DECIMAL(9, 2) DEFAULT -1.5, ratio DOUBLE DEFAULT 1e-7, raw BINARY DEFAULT X'00ff',
            day DATE DEFAULT DATE '2024-02-29', ts TIMESTAMP DEFAULT TIMESTAMP '2024-02-29 01:02:03.4',
            s STRUCT<x: INT NOT NULL COMMENT 'inner', y: MAP<STRING, ARRAY<TIMESTAMP_NTZ>>>)
          PARTITIONED BY (bucket(4, id), truncate(2, `a``b`), hours(ts), day)
          COMMENT 'why' TBLPROPERTIES ('k' = 'v;');
          ALTER TABLE `my t` WRITE ORDERED BY s.x DESC, months(day) NULLS LAST;
          INSERT INTO `my t` (id) VALUES (1)",
    );
    let (show, select) = ("SHOW CREATE TABLE `my t`", "SELECT * FROM `my t`");
    let (definition, rows) = (home.print("table", show), home.rows(select));
    for part in [
        r"id BIGINT NOT NULL COMMENT 'it\'s \\ the key'",
        "STRUCT<x: INT NOT NULL COMMENT 'inner', y: MAP<STRING, ARRAY<TIMESTAMP_NTZ>>>",
        "PARTITIONED BY (bucket(4, id), truncate(2, `a``b`), hours(ts), day)\nCOMMENT 'why'",
        "'sort-order' = 's.x DESC NULLS LAST, months(day) ASC NULLS LAST'",
    ] {
        assert_has(&definition, part);
    }

    home.print(
        "json",
        &format!("DROP TABLE `my t` PURGE; {definition}; INSERT INTO `my t` (id) VALUES (1)"),
    );
    assert_eq!((home.print("table", show), home.rows(select)), (definition, rows));
}

#[test]
fn describe_lists_columns_and_then_partitions() {
    let home = Home::new();
    home.print("json", "CREATE TABLE t (id INT COMMENT 'key', day DATE) PARTITIONED BY (day)");
    let columns = "col_name,data_type,comment\nid,int,key\nday,date,\n";
    let by_value = "# Partition Information,\"\",\"\"\n# col_name,data_type,comment\nday,date,\n";
    assert_eq!(home.print("csv", "DESCRIBE t"), format!("{columns}{by_value}"));

    let transformed =
        home.print("csv", "ALTER TABLE t ADD PARTITION FIELD bucket(2, id); DESCRIBE t");
    assert_has(
        &transformed,
        "# Partitioning,\"\",\"\"\nPart 0,day,\"\"\nPart 1,\"bucket(2, id)\",\"\"\n",
    );
    assert_has(&home.print("csv", "DESCRIBE EXTENDED t"), "Provider,iceberg");
    assert_eq!(
        home.rows("DESCRIBE SELECT 1.5 AS d"),
        json!([{"col_name": "d", "data_type": "decimal(2,1)", "comment": null}])
    );
}

#[test]
fn a_taken_name_is_kept_replaced_or_an_error() {
    let home = Home::new();
    assert_has(&home.error("REPLACE TABLE t AS SELECT 0 AS n"), "default.t");
    assert_has(
        &home.error("CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE T (m INT)"),
        "already exists",
    );
    assert_eq!(
        home.rows("CREATE TABLE IF NOT EXISTS t AS SELECT 2 AS n; SELECT * FROM t"),
        json!([{"n": 1}])
    );
    assert_eq!(
        home.rows("REPLACE TABLE t AS SELECT n + 2 AS m FROM t; SELECT * FROM t"),
        json!([{"m": 3}])
    );
}

#[test]
fn a_new_columns_default_fills_the_old_rows() {
    let rows = Home::new().rows("CREATE TABLE t AS SELECT 1 AS n; ALTER TABLE t ADD COLUMN m INT DEFAULT 2 + 3 FIRST; SELECT * FROM t");
    assert_eq!(rows.to_string(), r#"[{"m":5,"n":1}]"#);
}

#[test]
fn the_step_that_fails_is_pointed_at_and_no_step_is_committed() {
    let home = Home::new();
    home.print("json", "CREATE TABLE t (a INT, b INT, price INT)");
    let error = home.error("ALTER TABLE t DROP COLUMNS a, prise, b");
    assert_has(&error, "line 1, column 31");
    assert_has(&error, "did you mean `price`");
    assert_eq!(home.print("csv", "SHOW COLUMNS IN t"), "col_name\na\nb\nprice\n");
}

#[test]
fn a_default_has_to_suit_its_column() {
    let home = Home::new();
    for column in [
        "n INT DEFAULT 'x'",
        "n INT DEFAULT NULL NOT NULL",
        "n ARRAY<INT> DEFAULT 'x'",
        "n ARRAY<INT> DEFAULT NULL NOT NULL",
        "n ARRAY<INT> DEFAULT no_such_function()",
    ] {
        for format in ["iceberg", "delta"] {
            let error = home.error(&format!("CREATE TABLE t ({column}) USING {format}"));
            assert_has(&error, "the default of `n`");
        }
    }
    let nested = "CREATE TABLE t (n ARRAY<INT> NOT NULL DEFAULT array(1, 2)) USING delta;
        INSERT INTO t VALUES (DEFAULT); SELECT * FROM t";
    assert_eq!(home.rows(nested), json!([{"n": [1, 2]}]));
}
