//! The database of a SQL catalog, in the layout of Iceberg's JDBC catalog. All of the SQL is here
//! and in the modules below.

mod link;
mod postgres;
mod sqlite;
mod update;

use std::path::Path;
use std::sync::Arc;

use rowmark_table::{Error, ErrorKind, Result};

use crate::directory::{Directory, Entry, NamespaceProperties, Row};
use crate::{Profile, TableName};
use link::{Link, Record};
pub(crate) use postgres::Postgres;
pub(crate) use sqlite::SqliteFile;
pub(super) use update::Update;

/// The property whose row makes a namespace exist.
const EXISTS: &str = "exists";

/// Both tables of the V1 layout.
const JDBC_LAYOUT: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS iceberg_tables (
        catalog_name VARCHAR(255) NOT NULL,
        table_namespace VARCHAR(255) NOT NULL,
        table_name VARCHAR(255) NOT NULL,
        metadata_location VARCHAR(1000),
        previous_metadata_location VARCHAR(1000),
        iceberg_type VARCHAR(5),
        PRIMARY KEY (catalog_name, table_namespace, table_name)
    )",
    "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
        catalog_name VARCHAR(255) NOT NULL,
        namespace VARCHAR(255) NOT NULL,
        property_key VARCHAR(255),
        property_value VARCHAR(1000),
        PRIMARY KEY (catalog_name, namespace, property_key)
    )",
];

const DELTA_LAYOUT: &str = "CREATE TABLE IF NOT EXISTS rowmark_delta_tables (
        catalog_name TEXT NOT NULL,
        table_namespace TEXT NOT NULL,
        table_name TEXT NOT NULL,
        location TEXT NOT NULL,
        PRIMARY KEY (catalog_name, table_namespace, table_name)
    )";

/// One catalog's view of the database.
#[derive(Clone, Debug)]
pub(super) struct Database {
    pub backend: Arc<Backend>,
    pub catalog: Arc<Profile>,
    /// What its rows have as `catalog_name`.
    pub stored_name: String,
    /// The other built-in catalog, whose tables lie in the same warehouse.
    pub sibling: Option<Arc<Profile>>,
    pub warehouse: Option<String>,
}

#[derive(Debug)]
pub(crate) enum Backend {
    Sqlite(SqliteFile),
    Postgres(Box<Postgres>),
}

/// The parts of the layout that a database has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Layout {
    has_jdbc_tables: bool,
    /// V0 lacks the column `iceberg_type`.
    has_types: bool,
    has_delta_tables: bool,
}

impl Layout {
    const COMPLETE: Self = Self { has_jdbc_tables: true, has_types: true, has_delta_tables: true };

    /// The rows of both formats as one relation.
    fn rows(self) -> String {
        let kind = match self.has_types {
            true => {
                "CASE coalesce(iceberg_type, 'TABLE') WHEN 'TABLE' THEN 'iceberg' ELSE 'view' END"
            }
            false => "'iceberg'",
        };
        let delta = match self.has_delta_tables {
            true => {
                "UNION ALL SELECT catalog_name, table_namespace, table_name, location, 'delta'
                FROM rowmark_delta_tables"
            }
            false => "",
        };
        format!(
            "(SELECT catalog_name, table_namespace, table_name, metadata_location, {kind} AS kind
            FROM iceberg_tables {delta}) AS listed"
        )
    }
}

impl Database {
    /// The tables that are stored under exactly this name.
    pub async fn tables_named(&self, name: &TableName) -> Result<Vec<Row>> {
        // Such a name would be taken for that of another namespace.
        let is_storable =
            name.namespace.iter().all(|it| !it.is_empty() && !it.contains(['.', '\0']))
                && !name.name.contains('\0');
        let Some((mut link, layout)) = self.reader().await?.filter(|_| is_storable) else {
            return Ok(Vec::new());
        };
        let sql = format!(
            "SELECT * FROM {} WHERE catalog_name = $1 AND table_namespace = $2
            AND table_name = $3 AND kind <> 'view'",
            layout.rows()
        );
        let records = link.fetch(&sql, &self.key(name)).await;
        let records = records.map_err(|error| self.failure(&error))?;
        Ok(records.into_iter().map(|record| self.row(record)).collect())
    }

    pub async fn directory(&self) -> Result<Directory> {
        match self.reader().await? {
            Some((mut link, layout)) => self.read_directory(&mut link, layout).await,
            None => Ok(Directory::new(self.catalog.clone(), Vec::new(), Default::default())),
        }
    }

    /// The compare-and-swap that every engine commits to Iceberg with. Returns whether it swapped.
    pub async fn swap(&self, name: &TableName, base: &str, next: &str) -> Result<bool> {
        let sql =
            "UPDATE iceberg_tables SET metadata_location = $5, previous_metadata_location = $4
            WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3
            AND metadata_location = $4";
        let Some((mut link, _)) = self.reader().await? else { return Ok(false) };
        let values = [&self.key(name)[..], &[base.into(), next.into()]].concat();
        match link.execute(sql, &values).await {
            Err(error) if postgres::is_lost_race(&error) => Ok(false),
            rows => Ok(rows.map_err(|error| self.commit_failure(&error))? == 1),
        }
    }

    pub async fn update(&self) -> Result<Update<'_>> {
        let (link, layout) = match self.backend.as_ref() {
            Backend::Sqlite(file) => (file.lock().await?, Layout::COMPLETE),
            Backend::Postgres(server) => server.lock().await?,
        };
        Ok(Update { link, layout, database: self })
    }

    /// `None` before the first write, which lays the database out.
    async fn reader(&self) -> Result<Option<(Link, Layout)>> {
        let reader = match self.backend.as_ref() {
            Backend::Sqlite(file) => file.link().await?.map(|link| (link, Layout::COMPLETE)),
            Backend::Postgres(server) => Some(server.link().await?),
        };
        Ok(reader.filter(|(_, layout)| layout.has_jdbc_tables))
    }

    fn key(&self, name: &TableName) -> [String; 3] {
        [self.stored_name.clone(), name.namespace.join("."), name.name.clone()]
    }

    /// A Delta table within a built-in catalog's warehouse is recorded from there, so that a copy
    /// of the warehouse never writes to the original's tables.
    fn recorded<'a>(&self, location: &'a str) -> &'a str {
        let warehouse = self.warehouse.as_ref().filter(|_| self.sibling.is_some());
        let rest = warehouse.and_then(|it| location.strip_prefix(it)?.strip_prefix('/'));
        rest.filter(|rest| !is_absolute(rest)).unwrap_or(location)
    }

    fn row(&self, record: Record<5>) -> Row {
        let [catalog, namespace, name, location, kind] = record.map(Option::unwrap_or_default);
        let sibling = self.sibling.as_ref().filter(|_| catalog != self.stored_name);
        Row {
            catalog: sibling.unwrap_or(&self.catalog).clone(),
            name: TableName { namespace: levels(&namespace), name },
            entry: match (kind.as_str(), &self.warehouse) {
                ("iceberg", _) => Entry::Iceberg { metadata_location: location },
                ("delta", Some(warehouse)) if !is_absolute(&location) => {
                    Entry::Delta { location: format!("{warehouse}/{location}") }
                }
                ("delta", _) => Entry::Delta { location },
                _ => Entry::View,
            },
        }
    }

    /// In one query, so that it is of one moment.
    async fn read_directory(&self, link: &mut Link, layout: Layout) -> Result<Directory> {
        let sql = format!(
            "SELECT * FROM {} WHERE catalog_name IN ($1, $2) UNION ALL
            SELECT catalog_name, namespace, property_key, property_value, 'property'
            FROM iceberg_namespace_properties WHERE catalog_name = $1",
            layout.rows()
        );
        let sibling = self.sibling.as_ref().map_or(&self.stored_name, |sibling| &sibling.name);
        let records = link.fetch(&sql, &[self.stored_name.clone(), sibling.clone()]).await;
        let (mut rows, mut properties) = (Vec::new(), NamespaceProperties::new());
        for record in records.map_err(|error| self.failure(&error))? {
            match record {
                [_, Some(namespace), key, value, Some(kind)] if kind == "property" => {
                    let property = key.filter(|key| key != EXISTS).zip(value);
                    properties.entry(levels(&namespace)).or_default().extend(property);
                }
                table => rows.push(self.row(table)),
            }
        }
        Ok(Directory::new(self.catalog.clone(), rows, properties))
    }

    fn failure(&self, error: &sqlx::Error) -> Error {
        match self.backend.as_ref() {
            _ if error.as_database_error().is_some_and(|it| it.is_unique_violation()) => {
                Error::invalid("another engine has just taken that name")
            }
            Backend::Sqlite(file) => file.failure(error),
            Backend::Postgres(server) => server.failure(error),
        }
    }

    /// Only some failures show that a commit did not happen. An I/O error can come after it did.
    fn commit_failure(&self, error: &sqlx::Error) -> Error {
        let is_certain = match self.backend.as_ref() {
            Backend::Sqlite(_) => sqlite::rules_out_commit(error),
            Backend::Postgres(_) => postgres::rules_out_commit(error),
        };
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

fn cause(error: &sqlx::Error) -> String {
    error.as_database_error().map_or(error.to_string(), |it| it.message().to_owned())
}
