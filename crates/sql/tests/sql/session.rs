use rowmark_sql::{Describe, Listing, Show, Statement};

use crate::{parsed, path};

#[test]
fn a_setting_is_taken_as_it_was_written() {
    for (sql, expected_key, expected_value) in [
        ("SET rowmark.write_mode = merge-on-read;", "rowmark.write_mode", "merge-on-read"),
        ("SET rowmark.write_mode='copy-on-write'", "rowmark.write_mode", "copy-on-write"),
        ("set spark.a-b.2c=é/x  y -- why", "spark.a-b.2c", "é/x  y"),
        ("SET `odd key` =\n +02:00", "odd key", "+02:00"),
        ("SET spark.size = 10mb", "spark.size", "10mb"),
        ("SET TIME ZONE 'Asia/Tokyo'", "spark.sql.session.timeZone", "Asia/Tokyo"),
    ] {
        let Statement::Set { key, value } = parsed(sql) else { panic!("{sql} sets nothing") };
        assert_eq!((key.parts.concat().as_str(), value.as_str()), (expected_key, expected_value));
    }
}

#[test]
fn set_without_a_value_shows_and_reset_takes_one_key_or_none() {
    assert_eq!(parsed("SET"), Statement::Show(Show::Settings(None)));
    assert!(
        matches!(parsed("SET a.b"), Statement::Show(Show::Settings(Some(key))) if key.parts == ["a.b"])
    );
    assert_eq!(parsed("RESET"), Statement::Reset(None));
    assert!(matches!(parsed("RESET a.b"), Statement::Reset(Some(key)) if key.parts == ["a.b"]));
    assert!(rowmark_sql::parse("SET a.b c").is_err());
}

#[test]
fn use_has_synonyms_that_are_also_names() {
    for (sql, name) in [
        ("USE a.b", "a.b"),
        ("USE DATABASE a", "a"),
        ("USE schema", "schema"),
        ("USE catalog", "catalog"),
    ] {
        assert!(matches!(parsed(sql), Statement::Use(used) if used.parts == path(name)), "{sql}");
    }
    for sql in ["USE CATALOG local", "SET CATALOG local", "SET CATALOG 'local'"] {
        assert!(matches!(parsed(sql), Statement::UseCatalog(it) if it.parts == ["local"]), "{sql}");
    }
}

#[test]
fn show_lists_within_a_namespace_by_a_pattern() {
    for (sql, expected) in [
        ("SHOW DATABASES", (Listing::Namespaces, None, None)),
        ("SHOW SCHEMAS IN a LIKE 'x*'", (Listing::Namespaces, Some(path("a")), Some("x*"))),
        ("SHOW TABLES FROM a.b 'x'", (Listing::Tables, Some(path("a.b")), Some("x"))),
        ("SHOW VIEWS", (Listing::Views, None, None)),
    ] {
        let Statement::Show(Show::List { what, within, pattern }) = parsed(sql) else {
            panic!("{sql}")
        };
        assert_eq!((what, within.map(|name| name.parts), pattern.as_deref()), expected);
    }
    assert!(
        matches!(parsed("SHOW TBLPROPERTIES t ('a-b')"), Statement::Show(Show::Properties { key: Some(key), .. }) if key == "a-b")
    );
    assert!(
        matches!(parsed("SHOW COLUMNS IN t IN db"), Statement::Show(Show::Columns(name)) if name.parts == path("db.t"))
    );
}

#[test]
fn describe_tells_its_keywords_from_tables_of_the_same_name() {
    let described = |sql| match parsed(sql) {
        Statement::Describe(Describe::Table { name, extended }) => {
            format!("table {name} {extended}")
        }
        Statement::Describe(Describe::Namespace { name, extended }) => {
            format!("namespace {name} {extended}")
        }
        Statement::Describe(Describe::Column { table, column }) => {
            format!("column {column} of {table}")
        }
        Statement::Describe(Describe::Query(query)) => query.to_string(),
        Statement::Describe(Describe::History { table, limit }) => {
            format!("history of {table} {limit:?}")
        }
        Statement::Describe(Describe::Detail(table)) => format!("detail of {table}"),
        other => panic!("{other:?}"),
    };
    assert_eq!(described("DESC history"), "table history false");
    assert_eq!(described("DESC detail.t"), "table detail.t false");
    assert_eq!(described("DESC TABLE history a"), "column a of history");
    assert_eq!(described("DESC HISTORY history"), "history of history None");
    assert_eq!(described("DESCRIBE HISTORY '/x' LIMIT 0"), "history of delta.`/x` Some(0)");
    assert_eq!(described("DESCRIBE DETAIL db.detail"), "detail of db.detail");
    assert_eq!(described("desc detail \"/x\""), "detail of delta.`/x`");
    assert_eq!(described("DESC query"), "table query false");
    assert_eq!(described("DESCRIBE TABLE EXTENDED db.t"), "table db.t true");
    assert_eq!(described("DESCRIBE TABLE extended"), "table extended false");
    assert_eq!(described("DESCRIBE DATABASE EXTENDED db"), "namespace db true");
    assert_eq!(described("DESCRIBE t s.x"), "column s.x of t");
    assert_eq!(described("DESCRIBE QUERY SELECT 1"), "SELECT 1");
    assert_eq!(described("DESCRIBE SELECT 1"), "SELECT 1");
}
