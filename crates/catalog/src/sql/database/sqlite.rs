//! A SQLite file, which gets the V1 layout, our own table and triggers that guard it.

use std::path::PathBuf;
use std::time::Duration;

use rowmark_table::{Error, Result};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{SqliteConnection, SqlitePool};
use tokio::sync::OnceCell;

use super::link::Link;
use super::{DELTA_LAYOUT, EXISTS, JDBC_LAYOUT, cause};
use crate::DEFAULT_NAMESPACE;

/// Kept in `PRAGMA user_version`, which other engines leave alone. A file of theirs has zero.
const FORMAT_VERSION: i64 = 1;
const STAMP: &str = "PRAGMA user_version = 1";

/// Other engines do not see the Delta tables, so triggers keep them off those names. To them that
/// is a violated constraint, just as if an Iceberg table had the name.
const GUARDS: &str = "
    CREATE TRIGGER IF NOT EXISTS rowmark_guard_create BEFORE INSERT ON iceberg_tables
    BEGIN
        SELECT RAISE(ABORT, 'constraint failed: a Delta table has this name')
        FROM rowmark_delta_tables
        WHERE catalog_name = NEW.catalog_name AND table_namespace = NEW.table_namespace
        AND table_name = NEW.table_name;
    END;
    CREATE TRIGGER IF NOT EXISTS rowmark_guard_rename
    BEFORE UPDATE OF catalog_name, table_namespace, table_name ON iceberg_tables
    BEGIN
        SELECT RAISE(ABORT, 'constraint failed: a Delta table has this name')
        FROM rowmark_delta_tables
        WHERE catalog_name = NEW.catalog_name AND table_namespace = NEW.table_namespace
        AND table_name = NEW.table_name;
    END";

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
pub(crate) struct SqliteFile {
    path: PathBuf,
    /// The catalogs whose default namespace other engines are to see from the start.
    catalogs: Vec<String>,
    pool: OnceCell<SqlitePool>,
}

impl SqliteFile {
    pub fn new(path: PathBuf, catalogs: Vec<String>) -> Self {
        Self { path, catalogs, pool: OnceCell::new() }
    }

    /// Refuses a file that cannot be used. That there is none is fine.
    pub async fn check(&self) -> Result<()> {
        self.link().await.map(drop)
    }

    /// `None` if there is no file.
    pub(super) async fn link(&self) -> Result<Option<Link>> {
        if !self.pool.initialized() && self.path.try_exists().is_ok_and(|exists| !exists) {
            return Ok(None);
        }
        let connection = self.pool().await?.acquire().await;
        Ok(Some(Link::Sqlite(connection.map_err(|error| self.failure(&error))?)))
    }

    /// A transaction that holds the write lock.
    pub(super) async fn lock(&self) -> Result<Link> {
        let transaction = self.pool().await?.begin_with("BEGIN IMMEDIATE").await;
        Ok(Link::SqliteTransaction(transaction.map_err(|error| self.failure(&error))?))
    }

    pub(super) fn failure(&self, error: &sqlx::Error) -> Error {
        let (path, cause) = (self.path.display().to_string(), cause(error));
        match result_code(error) {
            Some(CORRUPT | NOT_A_DATABASE) => Error::corrupt(&path, cause),
            _ => Error::unavailable(format!("cannot use the catalog {path}: {cause}")),
        }
    }

    async fn pool(&self) -> Result<&SqlitePool> {
        self.pool.get_or_try_init(|| self.connect()).await
    }

    /// The journal stays SQLite's rollback journal: a write-ahead log would be a second file that
    /// other engines, and anyone who copies the warehouse, have to get right.
    async fn connect(&self) -> Result<SqlitePool> {
        let path = &self.path;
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

        let failure = |error| self.failure(&error);
        let is_ours = self.is_laid_out(&mut *pool.acquire().await.map_err(failure)?).await?;
        if !is_ours {
            let mut transaction = pool.begin_with("BEGIN IMMEDIATE").await.map_err(failure)?;
            if !self.is_laid_out(&mut transaction).await? {
                lay_out(&mut transaction, &self.catalogs).await.map_err(failure)?;
            }
            // Whether or not it went through, nothing of the caller's has been written.
            transaction.commit().await.map_err(failure)?;
        }
        Ok(pool)
    }

    /// Refuses a format that is newer than ours.
    async fn is_laid_out(&self, connection: &mut SqliteConnection) -> Result<bool> {
        let sql = "SELECT user_version,
            EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'rowmark_delta_tables')
            FROM pragma_user_version";
        let found = sqlx::query_as(sql).fetch_one(connection).await;
        match found.map_err(|error| self.failure(&error))? {
            (0, _) => Ok(false),
            (FORMAT_VERSION, is_complete) => Ok(is_complete),
            (other, _) => Err(Error::unsupported(format!(
                "the catalog {} has format version {other}, \
                 and this rowmark knows only {FORMAT_VERSION}",
                self.path.display()
            ))
            .with_hint("use a newer rowmark")),
        }
    }
}

pub(super) fn rules_out_commit(error: &sqlx::Error) -> bool {
    matches!(result_code(error), Some(BUSY | READ_ONLY | FULL | CANNOT_OPEN))
}

fn result_code(error: &sqlx::Error) -> Option<i32> {
    let extended: i32 = error.as_database_error()?.code()?.parse().ok()?;
    Some(extended & 0xff)
}

/// Makes a new file, or one that another engine made, what we expect.
async fn lay_out(connection: &mut SqliteConnection, catalogs: &[String]) -> sqlx::Result<()> {
    for table in JDBC_LAYOUT {
        sqlx::query(table).execute(&mut *connection).await?;
    }
    let sql = "SELECT 1 FROM pragma_table_info('iceberg_tables') WHERE name = 'iceberg_type'";
    if sqlx::query(sql).fetch_optional(&mut *connection).await?.is_none() {
        let upgrade = "ALTER TABLE iceberg_tables ADD COLUMN iceberg_type VARCHAR(5)";
        sqlx::query(upgrade).execute(&mut *connection).await?;
    }
    sqlx::query(DELTA_LAYOUT).execute(&mut *connection).await?;
    sqlx::query(GUARDS).execute(&mut *connection).await?;
    let sql = "INSERT OR REPLACE INTO iceberg_namespace_properties
        (catalog_name, namespace, property_key, property_value) VALUES (?, ?, ?, 'true')";
    for catalog in catalogs {
        let insert = sqlx::query(sql).bind(catalog).bind(DEFAULT_NAMESPACE).bind(EXISTS);
        insert.execute(&mut *connection).await?;
    }
    sqlx::query(STAMP).execute(connection).await.map(drop)
}
