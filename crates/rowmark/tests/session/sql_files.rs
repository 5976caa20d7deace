//! Runs the sqllogictest files in `tests/sql`.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};

use arrow::datatypes::DataType;
use async_trait::async_trait;
use futures::FutureExt;
use rowmark::{Error, ErrorKind};
use rowmark_table::DataFile;
use sqllogictest::{
    AsyncDB, DBOutput, DefaultColumnType, QueryExpect, Record, Runner, StatementExpect,
    strict_column_validator,
};

use crate::configuration::Configuration;
use crate::site::{Hosting, Site, on_both_executors};
use crate::warehouse::{Connection, cells};

on_every_configuration!(give_their_expected_results);

async fn give_their_expected_results(configuration: Configuration) {
    run_files(configuration, Hosting::Disk, "").await;
}

#[tokio::test]
async fn hold_for_iceberg_in_a_rest_catalog_and_s3() {
    run_files(Configuration::V3_MERGE_ON_READ, Hosting::Rest, "").await;
}

#[tokio::test]
async fn hold_for_delta_in_postgresql_and_s3() {
    run_files(Configuration::DELTA_MERGE_ON_READ, Hosting::Postgres, "").await;
}

/// A catalog has the same part in every commit, so the other folders would add nothing.
#[tokio::test]
async fn of_definitions_hold_for_iceberg_in_postgresql_and_s3() {
    run_files(Configuration::V2_MERGE_ON_READ, Hosting::Postgres, "definition").await;
}

#[tokio::test]
async fn hold_for_iceberg_on_a_cluster() {
    run_on_cluster(Configuration::V3_MERGE_ON_READ).await;
}

#[tokio::test]
async fn hold_for_delta_on_a_cluster() {
    run_on_cluster(Configuration::DELTA_MERGE_ON_READ).await;
}

async fn run_on_cluster(configuration: Configuration) {
    if Hosting::Cluster.is_available() {
        on_both_executors(run_files(configuration, Hosting::Cluster, "")).await;
    }
}

async fn run_files(configuration: Configuration, hosting: Hosting, folder: &str) {
    if !hosting.is_available() {
        return;
    }
    let wanted = std::env::var("ROWMARK_SQL_FILE").unwrap_or_default();
    let pattern = format!("{}/**/*.slt", glob::Pattern::escape(&text(&root())));
    let files = glob::glob(&pattern).unwrap().map(Result::unwrap);
    let files: Vec<_> =
        files.filter(|file| text(file.strip_prefix(root()).unwrap()).contains(&wanted)).collect();
    assert!(!files.is_empty(), "no file in tests/sql has '{wanted}' in its path");

    let mut failures = Vec::new();
    let files = files.into_iter().filter(|file| file.starts_with(root().join(folder)));
    for file in files.filter(|file| applies(file, configuration)) {
        let found = run_file(&file, configuration, hosting).await;
        failures
            .extend(found.iter().map(|why| format!("{} on {configuration}: {why}", text(&file))));
    }
    assert!(failures.is_empty(), "{} records failed\n\n{}", failures.len(), failures.join("\n"));
}

/// A folder that is named for a format holds what only that format has.
fn applies(file: &Path, configuration: Configuration) -> bool {
    let other = if configuration.is_delta() { "iceberg" } else { "delta" };
    !file.starts_with(root().join(other))
}

/// Goes on after a failure, since most cases start from a fresh table.
async fn run_file(file: &Path, configuration: Configuration, hosting: Hosting) -> Vec<String> {
    let site = Site::new(hosting).await;
    let mut runner = Runner::new(|| async { Ok(Database { connection: site.connect().await }) });
    runner.with_column_validator(strict_column_validator);
    for label in configuration.labels() {
        runner.add_label(&label);
    }
    hosting.labels().iter().for_each(|label| runner.add_label(label));
    for (name, value) in [
        ("USING", configuration.using()),
        ("FORMAT", configuration.provider().to_owned()),
        ("PROPERTIES", configuration.properties()),
        ("ALTERABLE", configuration.alterable()),
        ("WAREHOUSE", site.warehouse.clone()),
        ("OUTSIDE", site.outside.clone()),
        ("DATA", text(&root().join("data"))),
    ] {
        runner.set_var(name.to_owned(), value);
    }

    let mut failures = Vec::new();
    for record in sqllogictest::parse_file(file).unwrap() {
        let before = match failing_statement(&record) {
            Some(sql) => Some((sql.to_owned(), site.files().await)),
            None => None,
        };
        match AssertUnwindSafe(runner.run_async(record)).catch_unwind().await {
            Ok(Ok(_)) => {}
            Ok(Err(error)) => failures.push(error.display(false).to_string()),
            Err(_) => failures.push("a record panicked, as printed above\n".to_owned()),
        }
        if let Some((sql, files)) = before
            && !are_unchanged(&files, &site.files().await, hosting)
        {
            failures.push(format!("{sql} failed, yet changed files\n"));
        }
    }
    failures
}

/// On a cluster, the files of tasks that succeeded beside one that failed stay as orphans.
fn are_unchanged(before: &BTreeSet<String>, after: &BTreeSet<String>, hosting: Hosting) -> bool {
    let is_orphan = |file: &String| hosting == Hosting::Cluster && file.ends_with(DataFile::SUFFIX);
    before.is_subset(after) && after.difference(before).all(is_orphan)
}

fn failing_statement(record: &Record<DefaultColumnType>) -> Option<&str> {
    match record {
        Record::Statement { sql, expected: StatementExpect::Error(_), .. }
        | Record::Query { sql, expected: QueryExpect::Error(_), .. } => Some(sql),
        _ => None,
    }
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join("tests/sql")
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

struct Database {
    connection: Connection,
}

#[async_trait]
impl AsyncDB for Database {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    /// No failure may be an internal one, whatever the file expects.
    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let outcome = self.output(sql).await;
        if let Err(error) = &outcome {
            assert_ne!(error.kind(), ErrorKind::Internal, "{sql}: {error}");
        }
        outcome
    }

    async fn shutdown(&mut self) {}
}

impl Database {
    async fn output(&self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let output = self.connection.0.execute(sql).await?;
        let types = output.schema().fields().iter().map(|f| column_type(f.data_type())).collect();
        let mut rows = cells(&output.collect().await?);
        for cell in rows.iter_mut().flatten().filter(|cell| cell.is_empty()) {
            cell.push_str("(empty)");
        }
        Ok(DBOutput::Rows { types, rows })
    }
}

fn column_type(data_type: &DataType) -> DefaultColumnType {
    match data_type {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => DefaultColumnType::Text,
        integer if integer.is_integer() => DefaultColumnType::Integer,
        number if number.is_numeric() => DefaultColumnType::FloatingPoint,
        _ => DefaultColumnType::Any,
    }
}
