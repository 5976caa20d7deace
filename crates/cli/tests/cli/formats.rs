use serde_json::json;

use crate::{Home, assert_has};

#[test]
fn json_is_one_line_for_each_statement() {
    let printed = Home::new().print(
        "json",
        "CREATE TABLE t (b INT, A STRING); INSERT INTO t VALUES (1, NULL), (2, 'x\\n\"y');
         SELECT * FROM t ORDER BY b; SELECT * FROM t WHERE false",
    );
    let counts = r#"[{"num_affected_rows":2,"num_updated_rows":0,"num_deleted_rows":0,"num_inserted_rows":2}]"#;
    let rows = r#"[{"b":1,"A":null},{"b":2,"A":"x\n\"y"}]"#;
    assert_eq!(printed, format!("[]\n{counts}\n{rows}\n[]\n"));
}

#[test]
fn json_has_a_form_for_every_type() {
    let cases = [
        ("true", json!(true)),
        ("NULL", json!(null)),
        ("9223372036854775807", json!(i64::MAX)),
        ("CAST('0.1' AS FLOAT)", json!(0.1)),
        ("1e300", json!(1e300)),
        ("CAST('NaN' AS DOUBLE)", json!("NaN")),
        ("CAST('-Infinity' AS DOUBLE)", json!("-Infinity")),
        ("'inf'", json!("inf")),
        ("1.50", json!("1.50")),
        ("DATE '2024-02-29'", json!("2024-02-29")),
        ("TIMESTAMP '2024-02-29 01:02:03.000004'", json!("2024-02-29T01:02:03.000004Z")),
        ("TIMESTAMP_NTZ '2024-02-29 01:02:03'", json!("2024-02-29T01:02:03")),
        ("CAST(9223372036854 AS TIMESTAMP)", json!("+294247-01-10T04:00:54Z")),
        ("X'00ff'", json!("AP8=")),
        ("array(1, NULL)", json!([1, null])),
        ("map(1, 'a', 2, NULL)", json!({"1": "a", "2": null})),
        (
            "named_struct('m', map('k', array(1.5)), 'n', NULL)",
            json!({"m": {"k": ["1.5"]}, "n": null}),
        ),
    ];
    let columns: Vec<_> =
        cases.iter().enumerate().map(|(at, (sql, _))| format!("{sql} AS c{at}")).collect();
    let rows = Home::new().rows(&format!("SELECT {}", columns.join(", ")));
    for (at, (sql, expected)) in cases.iter().enumerate() {
        assert_eq!(rows[0].get(format!("c{at}")), Some(expected), "{sql}");
    }
}

#[test]
fn many_batches_are_one_result() {
    let (home, sql) = (Home::new(), "SELECT id FROM range(25000) ORDER BY id");
    let ids = || 0..25000;
    assert_eq!(home.rows(sql), json!(ids().map(|id| json!({"id": id})).collect::<Vec<_>>()));
    assert!(home.print("csv", sql).lines().skip(1).eq(ids().map(|id| id.to_string())));
    let table = home.print("table", sql);
    assert!(
        table
            .lines()
            .filter_map(|line| line.trim_matches(['|', ' ']).parse::<i32>().ok())
            .eq(ids())
    );
}

#[test]
fn csv_keeps_null_apart_from_the_empty_string() {
    let home = Home::new();
    let sql = "SELECT NULL AS a, '' AS b, 'x,\"y\"\\n' AS `c,d`, array('p') AS e, 1.50 AS f";
    assert_eq!(
        home.print("csv", sql),
        "a,b,\"c,d\",e,f\n,\"\",\"x,\"\"y\"\"\n\",\"[\"\"p\"\"]\",1.50\n"
    );
    assert_eq!(home.print("csv", "CREATE NAMESPACE db; SELECT 1 AS n WHERE false"), "n\n");
}

#[test]
fn a_table_aligns_numbers_right_and_escapes_control_characters() {
    let sql = r"SELECT * FROM VALUES (1, '日本'), (1000, 'a\n\u001b'), (NULL, NULL) AS t(n, text)";
    let expected = r"
+------+-----------+
|    n | text      |
+------+-----------+
|    1 | 日本      |
| 1000 | a\n\u{1b} |
| NULL | NULL      |
+------+-----------+
";
    assert_eq!(Home::new().print("table", sql), expected.trim_start());
}

#[test]
fn a_plan_is_plain_text_but_a_column_called_plan_is_not() {
    let home = Home::new();
    let plan = home.print("table", "EXPLAIN SELECT count(*) FROM range(9) WHERE id > 2");
    assert!(plan.lines().count() > 1 && !plan.contains("+--") && !plan.contains("\\n"), "{plan}");
    assert_has(&home.print("table", "SELECT 'gold' AS plan"), "| gold |");
}
