//! Opening the file, which has the V1 layout of Iceberg's JDBC catalog and one table of our own.

use std::time::Duration;

use rowmark_table::{Error, Result};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{SqliteConnection, SqlitePool};

use super::{BuiltIn, Database, EXISTS};
use crate::DEFAULT_NAMESPACE;

/// Kept in `PRAGMA user_version`, which other engines leave alone. A file of theirs has zero.
const FORMAT_VERSION: i64 = 1;
const STAMP: &str = "PRAGMA user_version = 1";

const JDBC_LAYOUT: &str = "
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

/// Other engines do not see the Delta tables, so triggers keep them off those names. To them that
/// is a violated constraint, just as if an Iceberg table had the name.
const DELTA_LAYOUT: &str = "
    CREATE TABLE IF NOT EXISTS rowmark_delta_tables (
        catalog_name TEXT NOT NULL,
        table_namespace TEXT NOT NULL,
        table_name TEXT NOT NULL,
        location TEXT NOT NULL,
        PRIMARY KEY (catalog_name, table_namespace, table_name)
    );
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

impl Database {
    /// The journal stays SQLite's rollback journal: a write-ahead log would be a second file that
    /// other engines, and anyone who copies the warehouse, have to get right.
    pub(super) async fn connect(&self) -> Result<SqlitePool> {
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

        let failure = |error| self.failure(error);
        let is_ours = self.is_laid_out(&mut *pool.acquire().await.map_err(failure)?).await?;
        if !is_ours {
            let mut transaction = pool.begin_with("BEGIN IMMEDIATE").await.map_err(failure)?;
            if !self.is_laid_out(&mut transaction).await? {
                lay_out(&mut transaction).await.map_err(failure)?;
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
        match found.map_err(|error| self.failure(error))? {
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

/// Makes a new file, or one that another engine made, what we expect.
async fn lay_out(connection: &mut SqliteConnection) -> sqlx::Result<()> {
    sqlx::query(JDBC_LAYOUT).execute(&mut *connection).await?;
    let sql = "SELECT 1 FROM pragma_table_info('iceberg_tables') WHERE name = 'iceberg_type'";
    if sqlx::query(sql).fetch_optional(&mut *connection).await?.is_none() {
        let upgrade = "ALTER TABLE iceberg_tables ADD COLUMN iceberg_type VARCHAR(5)";
        sqlx::query(upgrade).execute(&mut *connection).await?;
    }
    sqlx::query(DELTA_LAYOUT).execute(&mut *connection).await?;
    let sql = "INSERT OR REPLACE INTO iceberg_namespace_properties
        (catalog_name, namespace, property_key, property_value) VALUES (?, ?, ?, 'true')";
    for catalog in BuiltIn::ALL {
        let insert = sqlx::query(sql).bind(catalog.name()).bind(DEFAULT_NAMESPACE).bind(EXISTS);
        insert.execute(&mut *connection).await?;
    }
    sqlx::query(STAMP).execute(connection).await.map(drop)
}
