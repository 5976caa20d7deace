//! The SQLite file that both built-in catalogs share. All of the SQL is here and in the modules
//! below.

mod layout;
mod update;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rowmark_table::{Error, ErrorKind, Result, local_path};
use sqlx::query::Query;
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{Row as _, Sqlite, SqliteConnection, SqlitePool};
use tokio::sync::OnceCell;

use super::DATABASE_FILE;
use super::built_in::BuiltIn;
use super::directory::{Directory, Entry, NamespaceProperties, Row};
use crate::TableName;
pub(super) use update::Update;

/// The rows of both formats as one relation.
macro_rules! rows_where {
    ($condition:literal) => {
        concat!(
            "SELECT * FROM (
                SELECT catalog_name, table_namespace, table_name, coalesce(metadata_location, ''),
                    iif(coalesce(iceberg_type, 'TABLE') = 'TABLE', 'iceberg', 'view') AS kind
                FROM iceberg_tables
                UNION ALL
                SELECT catalog_name, table_namespace, table_name, location, 'delta'
                FROM rowmark_delta_tables
            ) WHERE ",
            $condition
        )
    };
}

/// The property whose row makes a namespace exist.
const EXISTS: &str = "exists";

/// SQLite's primary result codes.
const BUSY: i32 = 5;
const READ_ONLY: i32 = 8;
const CORRUPT: i32 = 11;
const FULL: i32 = 13;
const CANNOT_OPEN: i32 = 14;
const NOT_A_DATABASE: i32 = 26;

/// One catalog's view of the file.
#[derive(Clone, Debug)]
pub(super) struct Database {
    pub catalog: BuiltIn,
    warehouse: String,
    path: PathBuf,
    pool: Arc<OnceCell<SqlitePool>>,
}

type Statement = Query<'static, Sqlite, SqliteArguments>;

impl Database {
    pub async fn open(warehouse: &str) -> Result<Self> {
        let database = Self {
            catalog: BuiltIn::Local,
            warehouse: warehouse.into(),
            path: local_path(warehouse)?.join(DATABASE_FILE),
            pool: Arc::default(),
        };
        database.existing().await?;
        Ok(database)
    }

    pub fn of(&self, catalog: BuiltIn) -> Self {
        Self { catalog, ..self.clone() }
    }

    /// The tables that are stored under exactly this name.
    pub async fn tables_named(&self, name: &TableName) -> Result<Vec<Row>> {
        // Such a name would be taken for that of another namespace.
        let is_storable = name.namespace.iter().all(|it| !it.is_empty() && !it.contains('.'));
        let Some(pool) = self.existing().await?.filter(|_| is_storable) else {
            return Ok(Vec::new());
        };
        let sql = rows_where!(
            "catalog_name = ? AND table_namespace = ? AND table_name = ? AND kind <> 'view'"
        );
        let rows = self.about_table(sql, name).try_map(|row| self.row(&row)).fetch_all(pool);
        rows.await.map_err(|error| self.failure(error))
    }

    pub async fn directory(&self) -> Result<Directory> {
        let Some(pool) = self.existing().await? else {
            return Ok(Directory::new(self.catalog, Vec::new(), NamespaceProperties::new()));
        };
        let read = async { self.read_directory(&mut *pool.begin().await?).await };
        read.await.map_err(|error| self.failure(error))
    }

    /// The compare-and-swap that every engine commits to Iceberg with. Returns whether it swapped.
    pub async fn swap(&self, name: &TableName, base: &str, next: &str) -> Result<bool> {
        let sql =
            "UPDATE iceberg_tables SET metadata_location = ?5, previous_metadata_location = ?4
            WHERE catalog_name = ?1 AND table_namespace = ?2 AND table_name = ?3
            AND metadata_location = ?4";
        let swap = self.about_table(sql, name).bind(base).bind(next).execute(self.created().await?);
        Ok(swap.await.map_err(|error| self.commit_failure(error))?.rows_affected() == 1)
    }

    pub async fn update(&self) -> Result<Update<'_>> {
        Update::begin(self, self.created().await?).await
    }

    async fn existing(&self) -> Result<Option<&SqlitePool>> {
        let is_absent = !self.pool.initialized() && self.path.try_exists().is_ok_and(|it| !it);
        if is_absent { Ok(None) } else { self.created().await.map(Some) }
    }

    async fn created(&self) -> Result<&SqlitePool> {
        self.pool.get_or_try_init(|| self.connect()).await
    }

    fn about_namespace(&self, sql: &'static str, namespace: &[String]) -> Statement {
        sqlx::query(sql).bind(self.catalog.name()).bind(namespace.join("."))
    }

    fn about_table(&self, sql: &'static str, name: &TableName) -> Statement {
        self.about_namespace(sql, &name.namespace).bind(name.name.clone())
    }

    /// A Delta table within the warehouse is recorded from there, so that a copy of the warehouse
    /// never writes to the original's tables.
    fn recorded<'a>(&self, location: &'a str) -> &'a str {
        let rest = location.strip_prefix(&self.warehouse).and_then(|it| it.strip_prefix('/'));
        rest.filter(|rest| !is_absolute(rest)).unwrap_or(location)
    }

    fn row(&self, row: &SqliteRow) -> sqlx::Result<Row> {
        let is_local = row.try_get::<&str, _>(0)? == BuiltIn::Local.name();
        let location: String = row.try_get(3)?;
        Ok(Row {
            catalog: if is_local { BuiltIn::Local } else { BuiltIn::Workspace },
            name: TableName { namespace: levels(row.try_get(1)?), name: row.try_get(2)? },
            entry: match row.try_get(4)? {
                "iceberg" => Entry::Iceberg { metadata_location: location },
                "delta" if is_absolute(&location) => Entry::Delta { location },
                "delta" => Entry::Delta { location: format!("{}/{location}", self.warehouse) },
                _ => Entry::View,
            },
        })
    }

    async fn read_directory(&self, connection: &mut SqliteConnection) -> sqlx::Result<Directory> {
        let [local, workspace] = BuiltIn::ALL.map(BuiltIn::name);
        let query = sqlx::query(rows_where!("catalog_name IN (?, ?)")).bind(local).bind(workspace);
        let rows = query.try_map(|row| self.row(&row)).fetch_all(&mut *connection).await?;

        let sql = "SELECT namespace, property_key, property_value FROM iceberg_namespace_properties
            WHERE catalog_name = ?";
        let stored: Vec<(String, Option<String>, Option<String>)> =
            sqlx::query_as(sql).bind(self.catalog.name()).fetch_all(connection).await?;
        let mut properties = NamespaceProperties::new();
        for (namespace, key, value) in stored {
            let property = key.filter(|key| key != EXISTS).zip(value);
            properties.entry(levels(&namespace)).or_default().extend(property);
        }
        Ok(Directory::new(self.catalog, rows, properties))
    }

    fn failure(&self, error: sqlx::Error) -> Error {
        let path = self.path.display().to_string();
        let cause =
            error.as_database_error().map_or(error.to_string(), |it| it.message().to_owned());
        match result_code(&error) {
            Some(CORRUPT | NOT_A_DATABASE) => Error::corrupt(&path, cause),
            _ => Error::unavailable(format!("cannot use the catalog {path}: {cause}")),
        }
    }

    /// Only a few failures show that a commit did not happen. An I/O error can come after it did.
    fn commit_failure(&self, error: sqlx::Error) -> Error {
        let is_certain = matches!(result_code(&error), Some(BUSY | READ_ONLY | FULL | CANNOT_OPEN))
            || matches!(error, sqlx::Error::PoolTimedOut);
        let error = self.failure(error);
        if is_certain { error } else { Error::new(ErrorKind::CommitUnknown, error.message()) }
    }
}

fn is_absolute(location: &str) -> bool {
    location.contains(":/") || Path::new(location).is_absolute()
}

fn levels(namespace: &str) -> Vec<String> {
    namespace.split('.').filter(|_| !namespace.is_empty()).map(str::to_owned).collect()
}

fn result_code(error: &sqlx::Error) -> Option<i32> {
    let extended: i32 = error.as_database_error()?.code()?.parse().ok()?;
    Some(extended & 0xff)
}
