//! The configuration file, and the memory limit.

use std::fs;
use std::net::TcpListener;

use serde_json::json;

use crate::{Finished, Home, assert_has};

const SECRET: &str = "hunter2-hunter2";

const SQLITE: &str = r#"
[catalogs.lake]
type = "sql"
uri = "sqlite:///state/lake.db"
warehouse = "tables"
"#;

impl Home {
    /// With the file in another folder than the working one.
    fn configured(&self, config: impl AsRef<[u8]>, sql: &str) -> Finished {
        fs::create_dir_all(self.path("etc")).unwrap();
        fs::write(self.path("etc/rowmark.toml"), config).unwrap();
        let mut command =
            self.command(&["--output", "json", "sql", sql, "--config", "etc/rowmark.toml"]);
        command.env("SECRET", SECRET).env("FOLDER", "chosen").env_remove("UNSET");
        command.output().unwrap().into()
    }

    /// The rows of the last statement.
    #[track_caller]
    fn configured_rows(&self, config: &str, sql: &str) -> serde_json::Value {
        let finished = self.configured(config, sql);
        assert_eq!(finished.status, Some(0), "{}", finished.err);
        serde_json::from_str(finished.out.lines().last().unwrap()).unwrap()
    }
}

#[test]
fn a_catalog_has_both_formats_and_its_paths_start_at_the_file() {
    let home = Home::new();
    let rows = home.configured_rows(
        SQLITE,
        "CREATE TABLE lake.default.i AS SELECT 1 AS id;
         CREATE TABLE lake.default.d USING delta AS SELECT 2 AS id;
         USE LAKE; SELECT sum(id) AS sum FROM (SELECT * FROM i UNION ALL SELECT * FROM d)",
    );
    assert_eq!(rows, json!([{"sum": 3}]));
    for path in ["state/lake.db", "tables/default/i/metadata", "tables/default/d/_delta_log"] {
        assert!(home.path("etc").join(path).exists(), "{path}");
    }
    assert!(!home.path("warehouse").exists());
}

#[test]
fn a_session_starts_in_the_default_catalog() {
    let (home, config) = (Home::new(), format!("default-catalog = 'Lake'\n{SQLITE}"));
    let current = home.configured_rows(&config, "SHOW CURRENT NAMESPACE");
    assert_eq!(current, json!([{"catalog": "lake", "namespace": "default"}]));
    assert_has(&home.configured(&config, "SELECT * FROM t").err, "no table default.t");
    assert_has(
        &home.configured(&config, "SELECT * FROM local.default.t").err,
        "no table local.default.t",
    );
    assert_has(&home.configured(&config, "USE CATALOG sea").err, "are lake, local and workspace");
}

#[test]
fn a_new_table_has_only_the_defaults_of_its_format_that_are_set() {
    let home = Home::new();
    let properties = |config: &str, table: &str, format: &str| {
        let sql = format!(
            "USE lake; CREATE TABLE {table} (id INT) USING {format}; SHOW TBLPROPERTIES {table}"
        );
        home.configured_rows(config, &sql).to_string()
    };
    let plain = properties(SQLITE, "a", "iceberg") + &properties(SQLITE, "b", "delta");
    assert_has(&plain, r#""format-version","value":"2""#);
    assert!(!plain.contains("merge-on-read") && !plain.contains("DeletionVectors"), "{plain}");

    let config = format!(
        "{SQLITE}table-default.format-version = 3\n'table-default.delta.appendOnly' = true"
    );
    let (iceberg, delta) = (properties(&config, "c", "iceberg"), properties(&config, "d", "delta"));
    assert_has(&iceberg, r#""format-version","value":"3""#);
    assert_has(&delta, r#""delta.appendOnly","value":"true""#);
    assert!(!iceberg.contains("appendOnly") && !delta.contains("format-version"));
}

#[test]
fn variables_are_filled_in_and_a_file_from_windows_is_fine() {
    let home = Home::new();
    let config = SQLITE.replace("\"tables\"", "'${FOLDER}/$${FOLDER}/$x'").replace('\n', "\r\n");
    home.configured_rows(&format!("\u{feff}{config}"), "CREATE TABLE lake.default.t (id INT)");
    assert!(home.path("etc/chosen/${FOLDER}/$x/default/t").exists());
}

#[test]
fn no_catalog_is_asked_before_a_statement_names_it() {
    let (home, server) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = server.local_addr().unwrap();
    let config = format!(
        "[catalogs.rest]\ntype = 'rest'\nuri = 'http://{address}'
         [catalogs.base]\ntype = 'sql'\nuri = 'postgresql://me@{address}/db'"
    );
    let rows = home.configured_rows(&config, "CREATE TABLE t AS SELECT 1 AS id; SHOW CATALOGS");
    let names = ["base", "local", "rest", "workspace"];
    assert_eq!(rows, json!(names.map(|name| json!({"catalog": name}))));
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}

#[test]
fn a_faulty_file_is_refused_with_the_cause_and_without_its_secrets() {
    let home = Home::new();
    let rest =
        |keys: &str| format!("[catalogs.c]\ntype = 'rest'\nuri = 'http://127.0.0.1'\n{keys}");
    let sql = |uri: &str| format!("[catalogs.c]\ntype = 'sql'\nuri = '{uri}'");
    for (config, cause) in [
        (rest(&format!("token = {SECRET}")), "rowmark.toml: line 4: "),
        (rest(&format!("token = '{SECRET}")), "rowmark.toml: line 4: "),
        (rest(&format!("token = ['{SECRET}']")), "[catalogs.c]: `token` must be text"),
        (rest("credentials = '${SECRET}'"), "did you mean `credential`?"),
        (rest("token = '${SECRET}${UNSET}'"), "`token`: the environment variable UNSET is not set"),
        (rest(&format!("token = '${{{SECRET}'")), "a variable is written as ${NAME}"),
        (rest("header.a = '1'\n'header.a' = '2'"), "`header.a` is set twice"),
        (rest("header.key = \"${SECRET}\\n\""), "`header.key` is no valid HTTP header"),
        (rest("rest.sigv4-enabled = '${SECRET}'"), "must be true or false"),
        (rest("rest-page-size = 0"), "must be a positive number"),
        (rest("").replace("//", "//me:${SECRET}@"), "with no user and no query"),
        (rest("").replace("'rest'", "'${SECRET}'"), "`type` must be \"rest\" or \"sql\""),
        (sql("mysql://me:${SECRET}@127.0.0.1/db"), "must start with postgresql:// or sqlite:"),
        (sql("postgresql://me:1/${SECRET}@127.0.0.1/db"), "belongs in `password`"),
        (sql("postgresql://127.0.0.1/db?sslmode=${SECRET}"), "is not like postgresql://"),
        (sql("postgresql://127.0.0.1/db?ssl=true"), "has a parameter that is not supported"),
        ("[catalogs.c]\ntype = 'sql'".into(), "[catalogs.c]: `uri` is missing"),
        (sql("sqlite:a") + "\n" + &sql("sqlite:b").replace(".c]", ".C]"), "but for case"),
        ("[catalog.c]".into(), "did you mean `catalogs`?"),
        ("catalogs = 1".into(), "`catalogs` must be a section"),
        ("default-catalog = 'c'".into(), "the catalogs are local, workspace"),
        ("memory-limit = '${SECRET}'".into(), "is written as in 512MB or 2GB"),
        ("[storage]\ns3.secret-key = '${SECRET}'".into(), "s3.secret-key"),
    ] {
        let finished = home.configured(&config, "SELECT 1");
        assert_eq!(finished.status, Some(1), "{config}");
        assert_has(&finished.err, cause);
        assert!(!finished.err.contains("hunter2"), "{}", finished.err);
    }
    let missing = home.run(&["--config", "none.toml", "sql", "SELECT 1"]);
    assert_has(&missing.err, "cannot read the configuration file none.toml");
}

#[test]
fn the_flag_for_the_memory_limit_comes_before_the_file() {
    let home = Home::new();
    let sql = "SELECT size(collect_list(id)) FROM range(20000000)";
    assert_has(&home.configured("memory-limit = '40MB'", sql).err, "limit of 40MB");
    let flags = ["--config", "etc/rowmark.toml", "sql", sql, "--memory-limit", "32m"];
    assert_has(&home.run(&flags).err, "limit of 32MB");

    for (limit, cause) in
        [("31MB", "at least 32MB"), ("512", "as in 512MB"), ("1.5GB", "as in 512MB")]
    {
        let finished = home.run(&["--memory-limit", limit, "sql", "SELECT 1"]);
        assert_eq!(finished.status, Some(2));
        assert_has(&finished.err, cause);
    }
}
