//! Changing what a catalog lists.

use std::collections::BTreeMap;

use rowmark_table::{Error, Result};

use super::{Database, Directory, EXISTS, Entry, Layout, Link, Row, postgres};
use crate::TableName;

const NAMED: &str = "catalog_name = $1 AND table_namespace = $2 AND table_name = $3";

/// A transaction that holds the write lock. Dropping it changes nothing. On PostgreSQL, other
/// engines and the commits to a table do not wait for that lock.
pub(in crate::sql) struct Update<'a> {
    pub(super) link: Link,
    pub(super) layout: Layout,
    pub(super) database: &'a Database,
}

impl Update<'_> {
    pub async fn commit(self) -> Result<()> {
        self.link.commit().await.map_err(|error| self.database.commit_failure(&error))
    }

    pub async fn directory(&mut self) -> Result<Directory> {
        self.database.read_directory(&mut self.link, self.layout).await
    }

    pub async fn insert_namespace(
        &mut self,
        namespace: &[String],
        properties: &BTreeMap<String, String>,
    ) -> Result<()> {
        let sql = "INSERT INTO iceberg_namespace_properties
            (catalog_name, namespace, property_key, property_value) VALUES ($1, $2, $3, $4)";
        let mut properties = properties.clone();
        properties.insert(EXISTS.into(), "true".into());
        for (key, value) in properties {
            let catalog = self.database.stored_name.clone();
            self.run(sql, &[catalog, namespace.join("."), key, value]).await?;
        }
        Ok(())
    }

    pub async fn delete_namespace(&mut self, namespace: &[String]) -> Result<()> {
        let sql =
            "DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2";
        self.run(sql, &[self.database.stored_name.clone(), namespace.join(".")]).await.map(drop)
    }

    pub async fn insert_table(&mut self, name: &TableName, entry: &Entry) -> Result<()> {
        let (sql, location) = match entry {
            Entry::Iceberg { metadata_location } if self.layout.has_types => (
                "INSERT INTO iceberg_tables
                (catalog_name, table_namespace, table_name, metadata_location, iceberg_type)
                VALUES ($1, $2, $3, $4, 'TABLE')",
                metadata_location.as_str(),
            ),
            Entry::Iceberg { metadata_location } => (
                "INSERT INTO iceberg_tables
                (catalog_name, table_namespace, table_name, metadata_location)
                VALUES ($1, $2, $3, $4)",
                metadata_location.as_str(),
            ),
            Entry::Delta { location } => {
                self.lay_out_for_delta().await?;
                let sql = "INSERT INTO rowmark_delta_tables
                (catalog_name, table_namespace, table_name, location) VALUES ($1, $2, $3, $4)";
                (sql, self.database.recorded(location))
            }
            Entry::View => return Err(Error::internal("a view cannot be stored")),
        };
        self.run_on(name, sql, &[location.into()]).await.map(drop)
    }

    /// Returns false if the table is no longer as `row` has it.
    pub async fn delete_table(&mut self, row: &Row) -> Result<bool> {
        let (rows, column, locations) = match &row.entry {
            Entry::Iceberg { metadata_location: it } => {
                ("iceberg_tables", "coalesce(metadata_location, '')", [it.clone(), it.clone()])
            }
            Entry::Delta { location } => {
                let warehouse = self.database.warehouse.as_ref().map(|it| format!("{it}/"));
                let relative = warehouse.and_then(|it| location.strip_prefix(&it));
                let spellings = [location.clone(), relative.unwrap_or(location).into()];
                ("rowmark_delta_tables", "location", spellings)
            }
            Entry::View => return Err(Error::internal("a view cannot be dropped")),
        };
        let sql = format!("DELETE FROM {rows} WHERE {NAMED} AND {column} IN ($4, $5)");
        self.run_on(&row.name, &sql, &locations).await
    }

    pub async fn rename_table(&mut self, row: &Row, to: &TableName) -> Result<()> {
        let rows = match row.entry {
            Entry::Iceberg { .. } | Entry::View => "iceberg_tables",
            Entry::Delta { .. } => "rowmark_delta_tables",
        };
        let sql = format!("UPDATE {rows} SET table_namespace = $4, table_name = $5 WHERE {NAMED}");
        if self.run_on(&row.name, &sql, &[to.namespace.join("."), to.name.clone()]).await? {
            return Ok(());
        }
        Err(Error::not_found(format!("there is no table {} any more", row.label())))
    }

    async fn lay_out_for_delta(&mut self) -> Result<()> {
        if !self.layout.has_delta_tables {
            for sql in postgres::delta_layout() {
                self.run(&sql, &[]).await?;
            }
            self.layout.has_delta_tables = true;
        }
        Ok(())
    }

    /// The first three values are the table's key.
    async fn run_on(&mut self, table: &TableName, sql: &str, more: &[String]) -> Result<bool> {
        self.run(sql, &[&self.database.key(table), more].concat()).await
    }

    /// Returns whether a row changed.
    async fn run(&mut self, sql: &str, values: &[String]) -> Result<bool> {
        let changed = self.link.execute(sql, values).await;
        Ok(changed.map_err(|error| self.database.failure(&error))? > 0)
    }
}
