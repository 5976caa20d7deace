//! The SQLite file, in the V1 layout of Iceberg's JDBC catalog. All of the SQL is here.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rowmark_table::{Error, ErrorKind, Result};
use sqlx::query::Query;
use sqlx::sqlite::{SqliteArguments, SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Sqlite, SqliteConnection, SqlitePool, Transaction};
use tokio::sync::OnceCell;

use super::directory::{Directory, NamespaceProperties, Row};
use super::{CATALOG_NAME, DEFAULT_NAMESPACE};
use crate::TableName;

/// Kept in `PRAGMA user_version`, which other engines leave alone. A file of theirs has zero.
const FORMAT_VERSION: i64 = 1;
const STAMP: &str = "PRAGMA user_version = 1";

const LAYOUT: &str = "
    CREATE TABLE IF NOT EXISTS iceberg_tables (
        catalog_name VARCHAR(255) NOT NULL,
        table_namespace VARCHAR(255) NOT NULL,
        table_name VARCHAR(255) NOT NULL,
        metadata_location VARCHAR(1000),
        previous_metadata_location VARCHAR(1000),
        iceberg_type VARCHAR(5),
        PRIMARY KEY (catalog_name, table_namespace, table_name)
    );
    CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
        catalog_name VARCHAR(255) NOT NULL,
        namespace VARCHAR(255) NOT NULL,
        property_key VARCHAR(255),
        property_value VARCHAR(1000),
        PRIMARY KEY (catalog_name, namespace, property_key)
    )";

/// The property whose row makes a namespace exist.
const EXISTS: &str = "exists";

/// How long to wait for another process to let go of the file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECTIONS: u32 = 4;

/// SQLite's primary result codes.
const BUSY: i32 = 5;
const READ_ONLY: i32 = 8;
const CORRUPT: i32 = 11;
const FULL: i32 = 13;
const CANNOT_OPEN: i32 = 14;
const NOT_A_DATABASE: i32 = 26;

#[derive(Debug)]
pub(super) struct Database {
    path: PathBuf,
    pool: OnceCell<SqlitePool>,
}

/// A transaction that holds the write lock. Dropping it changes nothing.
pub(super) struct Update<'a> {
    transaction: Transaction<'static, Sqlite>,
    path: &'a Path,
}

impl Database {
    pub async fn open(path: PathBuf) -> Result<Self> {
        let database = Self { path, pool: OnceCell::new() };
        database.existing().await?;
        Ok(database)
    }

    /// The table that is stored under exactly this name.
    pub async fn table(&self, name: &TableName) -> Result<Option<Row>> {
        // Such a name would be taken for that of another namespace.
        let is_storable = name.namespace.iter().all(|it| !it.is_empty() && !it.contains('.'));
        let Some(pool) = self.existing().await?.filter(|_| is_storable) else { return Ok(None) };
        let sql = "SELECT coalesce(metadata_location, '') FROM iceberg_tables
            WHERE catalog_name = ? AND table_namespace = ? AND table_name = ?
            AND coalesce(iceberg_type, 'TABLE') = 'TABLE'";
        let query = about_table(sql, name).try_map(|row| sqlx::Row::try_get(&row, 0));
        let location = query.fetch_optional(pool).await.map_err(|it| failure(&self.path, it))?;
        Ok(location.map(|it| Row { name: name.clone(), metadata_location: it, is_table: true }))
    }

    pub async fn directory(&self) -> Result<Directory> {
        let Some(pool) = self.existing().await? else {
            return Ok(Directory::new(Vec::new(), BTreeMap::new()));
        };
        let read = async { read_directory(&mut *pool.begin().await?).await };
        read.await.map_err(|error| failure(&self.path, error))
    }

    /// The compare-and-swap that every engine commits with. Returns whether it swapped.
    pub async fn swap(&self, name: &TableName, base: &str, next: &str) -> Result<bool> {
        let sql =
            "UPDATE iceberg_tables SET metadata_location = ?5, previous_metadata_location = ?4
            WHERE catalog_name = ?1 AND table_namespace = ?2 AND table_name = ?3
            AND metadata_location = ?4";
        let swap = about_table(sql, name).bind(base).bind(next).execute(self.created().await?);
        Ok(swap.await.map_err(|error| commit_failure(&self.path, error))?.rows_affected() == 1)
    }

    pub async fn update(&self) -> Result<Update<'_>> {
        Update::begin(self.created().await?, &self.path).await
    }

    async fn existing(&self) -> Result<Option<&SqlitePool>> {
        let is_absent = !self.pool.initialized() && self.path.try_exists().is_ok_and(|it| !it);
        if is_absent { Ok(None) } else { self.created().await.map(Some) }
    }

    async fn created(&self) -> Result<&SqlitePool> {
        self.pool.get_or_try_init(|| connect(&self.path)).await
    }
}

/// The journal stays SQLite's rollback journal: a write-ahead log would be a second file that
/// other engines, and anyone who copies the warehouse, have to get right.
async fn connect(path: &Path) -> Result<SqlitePool> {
    if let Some(warehouse) = path.parent() {
        tokio::fs::create_dir_all(warehouse).await.map_err(|error| {
            Error::unavailable(format!(
                "cannot create the warehouse {}: {error}",
                warehouse.display()
            ))
        })?;
    }
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .busy_timeout(BUSY_TIMEOUT)
        // FULL, and a sync of the folder: deleting the journal is what commits.
        .synchronous(SqliteSynchronous::Extra);
    let pool = SqlitePoolOptions::new()
        .max_connections(CONNECTIONS)
        .acquire_timeout(2 * BUSY_TIMEOUT)
        .test_before_acquire(false)
        .connect_lazy_with(options);
    let mut connection = pool.acquire().await.map_err(|error| failure(path, error))?;
    let is_ours = is_stamped(&mut connection, path).await?;
    drop(connection);
    if !is_ours {
        let mut update = Update::begin(&pool, path).await?;
        if !is_stamped(&mut update.transaction, path).await? {
            update.lay_out().await?;
        }
        // Whether or not it went through, nothing of the caller's has been written.
        update.transaction.commit().await.map_err(|error| failure(path, error))?;
    }
    Ok(pool)
}

/// Refuses a format that is newer than ours.
async fn is_stamped(connection: &mut SqliteConnection, path: &Path) -> Result<bool> {
    let version = sqlx::query_scalar("PRAGMA user_version").fetch_one(connection).await;
    match version.map_err(|error| failure(path, error))? {
        0 => Ok(false),
        FORMAT_VERSION => Ok(true),
        other => Err(Error::unsupported(format!(
            "the catalog {} has format version {other}, \
             and this rowmark knows only {FORMAT_VERSION}",
            path.display()
        ))
        .with_hint("use a newer rowmark")),
    }
}

impl<'a> Update<'a> {
    async fn begin(pool: &SqlitePool, path: &'a Path) -> Result<Self> {
        let transaction = pool.begin_with("BEGIN IMMEDIATE").await;
        Ok(Self { transaction: transaction.map_err(|error| failure(path, error))?, path })
    }

    pub async fn commit(self) -> Result<()> {
        self.transaction.commit().await.map_err(|error| commit_failure(self.path, error))
    }

    pub async fn directory(&mut self) -> Result<Directory> {
        read_directory(&mut self.transaction).await.map_err(|error| failure(self.path, error))
    }

    pub async fn insert_namespace(
        &mut self,
        namespace: &[String],
        properties: &BTreeMap<String, String>,
    ) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO iceberg_namespace_properties
            (catalog_name, namespace, property_key, property_value) VALUES (?, ?, ?, ?)";
        let mut properties = properties.clone();
        properties.insert(EXISTS.into(), "true".into());
        for (key, value) in properties {
            self.run(about_namespace(sql, namespace).bind(key).bind(value)).await?;
        }
        Ok(())
    }

    pub async fn delete_namespace(&mut self, namespace: &[String]) -> Result<()> {
        let sql =
            "DELETE FROM iceberg_namespace_properties WHERE catalog_name = ? AND namespace = ?";
        self.run(about_namespace(sql, namespace)).await.map(drop)
    }

    pub async fn insert_table(&mut self, name: &TableName, metadata_location: &str) -> Result<()> {
        let sql = "INSERT INTO iceberg_tables
            (catalog_name, table_namespace, table_name, metadata_location, iceberg_type)
            VALUES (?, ?, ?, ?, 'TABLE')";
        self.run(about_table(sql, name).bind(metadata_location)).await.map(drop)
    }

    /// Returns false if the table is no longer as `row` has it.
    pub async fn delete_table(&mut self, row: &Row) -> Result<bool> {
        let sql = "DELETE FROM iceberg_tables
            WHERE catalog_name = ? AND table_namespace = ? AND table_name = ?
            AND coalesce(metadata_location, '') = ?";
        self.run(about_table(sql, &row.name).bind(&row.metadata_location)).await
    }

    pub async fn rename_table(&mut self, from: &TableName, to: &TableName) -> Result<()> {
        let sql = "UPDATE iceberg_tables SET table_namespace = ?4, table_name = ?5
            WHERE catalog_name = ?1 AND table_namespace = ?2 AND table_name = ?3";
        self.run(about_table(sql, from).bind(to.namespace.join(".")).bind(&to.name)).await.map(drop)
    }

    /// Makes a new file, or one that another engine made, what we expect.
    async fn lay_out(&mut self) -> Result<()> {
        self.run(sqlx::query(LAYOUT)).await?;
        let sql = "SELECT 1 FROM pragma_table_info('iceberg_tables') WHERE name = 'iceberg_type'";
        let has_type = sqlx::query(sql).fetch_optional(&mut *self.transaction).await;
        if has_type.map_err(|error| failure(self.path, error))?.is_none() {
            let upgrade = "ALTER TABLE iceberg_tables ADD COLUMN iceberg_type VARCHAR(5)";
            self.run(sqlx::query(upgrade)).await?;
        }
        self.insert_namespace(&[DEFAULT_NAMESPACE.into()], &BTreeMap::new()).await?;
        self.run(sqlx::query(STAMP)).await.map(drop)
    }

    /// Returns whether a row changed.
    async fn run(&mut self, query: Query<'_, Sqlite, SqliteArguments>) -> Result<bool> {
        let outcome = query.execute(&mut *self.transaction).await;
        Ok(outcome.map_err(|error| failure(self.path, error))?.rows_affected() > 0)
    }
}

fn about_namespace(
    sql: &'static str,
    namespace: &[String],
) -> Query<'static, Sqlite, SqliteArguments> {
    sqlx::query(sql).bind(CATALOG_NAME).bind(namespace.join("."))
}

fn about_table(sql: &'static str, name: &TableName) -> Query<'static, Sqlite, SqliteArguments> {
    about_namespace(sql, &name.namespace).bind(name.name.clone())
}

async fn read_directory(connection: &mut SqliteConnection) -> sqlx::Result<Directory> {
    let levels = |namespace: String| {
        namespace.split('.').filter(|_| !namespace.is_empty()).map(str::to_owned).collect()
    };
    let sql = "SELECT table_namespace, table_name, coalesce(metadata_location, ''),
        coalesce(iceberg_type, 'TABLE') = 'TABLE' FROM iceberg_tables WHERE catalog_name = ?";
    let rows = sqlx::query_as(sql).bind(CATALOG_NAME).fetch_all(&mut *connection).await?;
    let rows = rows.into_iter().map(|(namespace, name, metadata_location, is_table)| Row {
        name: TableName { namespace: levels(namespace), name },
        metadata_location,
        is_table,
    });

    let sql = "SELECT namespace, property_key, property_value FROM iceberg_namespace_properties
        WHERE catalog_name = ?";
    let stored: Vec<(String, Option<String>, Option<String>)> =
        sqlx::query_as(sql).bind(CATALOG_NAME).fetch_all(connection).await?;
    let mut properties = NamespaceProperties::new();
    for (namespace, key, value) in stored {
        let property = key.filter(|key| key != EXISTS).zip(value);
        properties.entry(levels(namespace)).or_default().extend(property);
    }
    Ok(Directory::new(rows.collect(), properties))
}

fn result_code(error: &sqlx::Error) -> Option<i32> {
    let extended: i32 = error.as_database_error()?.code()?.parse().ok()?;
    Some(extended & 0xff)
}

fn failure(path: &Path, error: sqlx::Error) -> Error {
    let path = path.display().to_string();
    let cause = error.as_database_error().map_or(error.to_string(), |it| it.message().to_owned());
    match result_code(&error) {
        Some(CORRUPT | NOT_A_DATABASE) => Error::corrupt(&path, cause),
        _ => Error::unavailable(format!("cannot use the catalog {path}: {cause}")),
    }
}

/// Only a few failures show that a commit did not happen. An I/O error can come after it did.
fn commit_failure(path: &Path, error: sqlx::Error) -> Error {
    let is_certain = matches!(result_code(&error), Some(BUSY | READ_ONLY | FULL | CANNOT_OPEN))
        || matches!(error, sqlx::Error::PoolTimedOut);
    let error = failure(path, error);
    if is_certain { error } else { Error::new(ErrorKind::CommitUnknown, error.message()) }
}
