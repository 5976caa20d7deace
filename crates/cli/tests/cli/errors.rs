use std::fs;

use crate::{Home, assert_has};

#[test]
fn an_error_shows_its_line_in_the_script_with_a_caret_and_a_hint() {
    let home = Home::new();
    fs::write(
        home.path("s.sql"),
        "CREATE TABLE orders (id INT);\n\n-- why\nSELECT 1,\n\t'日本' FROM ordrs;",
    )
    .unwrap();
    let finished = home.run(&["sql", "-f", "s.sql"]);
    let (message, rest) = finished.err.split_once('\n').unwrap();
    assert!(message.starts_with("error: ") && message.contains("ordrs"), "{message}");
    let expected = " --> s.sql:5:12
5 |     '日本' FROM ordrs
  |                 ^^^^^
hint: did you mean `orders`?
";
    assert_eq!((finished.status, finished.out.as_str(), rest), (Some(1), "", expected));
}

#[test]
fn a_column_counts_from_the_start_of_the_line_not_of_the_statement() {
    assert_has(&Home::new().error("SELECT 1; SHOW TABELS"), "--> line 1, column 16\n");
}

#[test]
fn a_long_line_is_cut_around_the_error() {
    let filler = "1, ".repeat(500);
    let error = Home::new().error(&format!("SELECT {filler}) {filler}"));
    let lines: Vec<_> = error.lines().collect();
    assert_eq!(lines[2].find(')'), lines[3].find('^'));
    assert!(lines[2].len() < 200, "{error}");
}

#[test]
fn an_error_without_a_place_names_its_statement() {
    let error = Home::new().error("SELECT 1;\nSELECT 1 / (id - id) FROM range(1)");
    assert_has(&error, "2 | SELECT 1 / (id - id) FROM range(1)");
}

#[test]
fn a_result_that_fails_midway_is_not_valid_json() {
    let sql = "SELECT 1 DIV (id - 300000) AS n FROM range(300001)";
    let finished = Home::new().run(&["--output", "json", "sql", sql]);
    assert_eq!(finished.status, Some(1));
    assert!(serde_json::from_str::<serde_json::Value>(&finished.out).is_err());
}

#[test]
fn deep_nesting_is_an_answer_or_an_error_but_no_crash() {
    let home = Home::new();
    assert_eq!(
        home.print("csv", &format!("SELECT id{} AS n FROM range(1)", " + 1".repeat(100))),
        "n\n100\n"
    );
    assert_has(
        &home.error(&format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000))),
        "nested too deeply",
    );
}
