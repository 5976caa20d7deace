//! Runs the sqllogictest files in `tests/sql`.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};

use arrow::datatypes::DataType;
use async_trait::async_trait;
use futures::FutureExt;
use rowmark::{Error, ErrorKind};
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner, strict_column_validator};
use tempfile::TempDir;

use crate::configuration::Configuration;
use crate::warehouse::{Connection, Warehouse, cells};

on_every_configuration!(give_their_expected_results);

async fn give_their_expected_results(configuration: Configuration) {
    let wanted = std::env::var("ROWMARK_SQL_FILE").unwrap_or_default();
    let pattern = format!("{}/**/*.slt", glob::Pattern::escape(&text(&root())));
    let files = glob::glob(&pattern).unwrap().map(Result::unwrap);
    let files: Vec<_> =
        files.filter(|file| text(file.strip_prefix(root()).unwrap()).contains(&wanted)).collect();
    assert!(!files.is_empty(), "no file in tests/sql has '{wanted}' in its path");

    let mut failures = Vec::new();
    for file in files.into_iter().filter(|file| applies(file, configuration)) {
        let found = run_file(&file, configuration).await;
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
async fn run_file(file: &Path, configuration: Configuration) -> Vec<String> {
    let (warehouse, outside) = (&Warehouse::new(), TempDir::new().unwrap());
    let mut runner =
        Runner::new(|| async { Ok(Database { connection: warehouse.connect().await, warehouse }) });
    runner.with_column_validator(strict_column_validator);
    for label in configuration.labels() {
        runner.add_label(&label);
    }
    for (name, value) in [
        ("USING", configuration.using()),
        ("FORMAT", configuration.provider().to_owned()),
        ("PROPERTIES", configuration.properties()),
        ("ALTERABLE", configuration.alterable()),
        ("WAREHOUSE", text(warehouse.path())),
        ("OUTSIDE", text(outside.path())),
        ("DATA", text(&root().join("data"))),
    ] {
        runner.set_var(name.to_owned(), value);
    }

    let mut failures = Vec::new();
    for record in sqllogictest::parse_file(file).unwrap() {
        match AssertUnwindSafe(runner.run_async(record)).catch_unwind().await {
            Ok(Ok(_)) => {}
            Ok(Err(error)) => failures.push(error.display(false).to_string()),
            Err(_) => failures.push("a record panicked, as printed above\n".to_owned()),
        }
    }
    failures
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join("tests/sql")
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

struct Database<'a> {
    connection: Connection,
    warehouse: &'a Warehouse,
}

#[async_trait]
impl AsyncDB for Database<'_> {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    /// Holds every failure to the same rules, so that the files need not repeat them.
    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let before = self.warehouse.files().await;
        let outcome = self.output(sql).await;
        if let Err(error) = &outcome {
            assert_ne!(error.kind(), ErrorKind::Internal, "{sql}: {error}");
            assert_eq!(self.warehouse.files().await, before, "{sql} failed, yet changed files");
        }
        outcome
    }

    async fn shutdown(&mut self) {}
}

impl Database<'_> {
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
