use crate::{Home, assert_has};

#[test]
fn flags_work_before_and_after_the_command() {
    let home = Home::new();
    home.run(&["--warehouse", "a b", "sql", "CREATE TABLE t AS SELECT 1 AS n"]);
    let read = home.run(&["sql", "SELECT * FROM t", "--output", "csv", "--warehouse", "a b"]);
    assert_eq!((read.status, read.out.as_str(), read.err.as_str()), (Some(0), "n\n1\n", ""));
}

#[test]
fn the_warehouse_is_the_flag_then_the_variable_then_a_folder_here() {
    let home = Home::new();
    let create = ["sql", "CREATE NAMESPACE db"];
    let catalogs = || {
        ["flag", "variable", "warehouse"].map(|name| home.path(name).join("catalog.db").exists())
    };
    home.command(&create)
        .args(["--warehouse", "flag"])
        .env("ROWMARK_WAREHOUSE", "variable")
        .output()
        .unwrap();
    assert_eq!(catalogs(), [true, false, false]);
    home.command(&create).env("ROWMARK_WAREHOUSE", "variable").output().unwrap();
    assert_eq!(catalogs(), [true, true, false]);
    home.run(&create);
    assert_eq!(catalogs(), [true, true, true]);
}

#[test]
fn reading_creates_no_warehouse() {
    let home = Home::new();
    std::fs::write(home.path("in.csv"), "id\n7\n").unwrap();
    assert_eq!(home.print("json", "SHOW TABLES; SELECT * FROM csv.`in.csv`"), "[]\n[{\"id\":7}]\n");
    assert!(!home.path("warehouse").exists());
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    let home = Home::new();
    for arguments in [
        &[][..],
        &["seql"],
        &["sql", "--outptu"],
        &["sql", "--output", "xml", "SELECT 1"],
        &["sql", "SELECT 1", "-f", "script.sql"],
        &["sql", "SELECT", "1"],
    ] {
        let finished = home.run(arguments);
        assert_eq!((finished.status, finished.out.as_str()), (Some(2), ""), "{arguments:?}");
    }
}

#[test]
fn sql_may_start_with_a_comment() {
    assert_eq!(Home::new().print("csv", "-- why\nSELECT 1 AS n"), "n\n1\n");
}

#[test]
fn help_has_examples() {
    let help = Home::new().run(&["--help"]);
    assert_eq!(help.status, Some(0));
    assert_has(&help.out, "sql -f nightly.sql");
}
