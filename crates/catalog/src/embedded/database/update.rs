//! Changing what a catalog lists.

use std::collections::BTreeMap;

use rowmark_table::{Error, Result};
use sqlx::{Sqlite, SqlitePool, Transaction};

use super::{Database, Directory, EXISTS, Entry, Row, Statement};
use crate::TableName;

/// A transaction that holds the write lock. Dropping it changes nothing.
pub(in crate::embedded) struct Update<'a> {
    transaction: Transaction<'static, Sqlite>,
    database: &'a Database,
}

impl<'a> Update<'a> {
    pub(super) async fn begin(database: &'a Database, pool: &SqlitePool) -> Result<Self> {
        let transaction = pool.begin_with("BEGIN IMMEDIATE").await;
        Ok(Self { transaction: transaction.map_err(|error| database.failure(error))?, database })
    }

    pub async fn commit(self) -> Result<()> {
        self.transaction.commit().await.map_err(|error| self.database.commit_failure(error))
    }

    pub async fn directory(&mut self) -> Result<Directory> {
        let directory = self.database.read_directory(&mut self.transaction).await;
        directory.map_err(|error| self.database.failure(error))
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
            self.run(self.database.about_namespace(sql, namespace).bind(key).bind(value)).await?;
        }
        Ok(())
    }

    pub async fn delete_namespace(&mut self, namespace: &[String]) -> Result<()> {
        let sql =
            "DELETE FROM iceberg_namespace_properties WHERE catalog_name = ? AND namespace = ?";
        self.run(self.database.about_namespace(sql, namespace)).await.map(drop)
    }

    pub async fn insert_table(&mut self, name: &TableName, entry: &Entry) -> Result<()> {
        let (sql, location) = match entry {
            Entry::Iceberg { metadata_location } => (
                "INSERT INTO iceberg_tables
                (catalog_name, table_namespace, table_name, metadata_location, iceberg_type)
                VALUES (?, ?, ?, ?, 'TABLE')",
                metadata_location.as_str(),
            ),
            Entry::Delta { location } => (
                "INSERT INTO rowmark_delta_tables
                (catalog_name, table_namespace, table_name, location) VALUES (?, ?, ?, ?)",
                self.database.recorded(location),
            ),
            Entry::View => return Err(Error::internal("a view cannot be stored")),
        };
        self.run(self.database.about_table(sql, name).bind(location)).await.map(drop)
    }

    /// Returns false if the table is no longer as `row` has it.
    pub async fn delete_table(&mut self, row: &Row) -> Result<bool> {
        if !self.directory().await?.tables().any(|it| it.name == row.name && it.entry == row.entry)
        {
            return Ok(false);
        }
        let sql = match row.entry {
            Entry::Iceberg { .. } | Entry::View => {
                "DELETE FROM iceberg_tables
                WHERE catalog_name = ? AND table_namespace = ? AND table_name = ?"
            }
            Entry::Delta { .. } => {
                "DELETE FROM rowmark_delta_tables
                WHERE catalog_name = ? AND table_namespace = ? AND table_name = ?"
            }
        };
        self.run(self.database.about_table(sql, &row.name)).await
    }

    pub async fn rename_table(&mut self, row: &Row, to: &TableName) -> Result<()> {
        let sql = match row.entry {
            Entry::Iceberg { .. } | Entry::View => {
                "UPDATE iceberg_tables SET table_namespace = ?4, table_name = ?5
                WHERE catalog_name = ?1 AND table_namespace = ?2 AND table_name = ?3"
            }
            Entry::Delta { .. } => {
                "UPDATE rowmark_delta_tables SET table_namespace = ?4, table_name = ?5
                WHERE catalog_name = ?1 AND table_namespace = ?2 AND table_name = ?3"
            }
        };
        let rename = self.database.about_table(sql, &row.name);
        self.run(rename.bind(to.namespace.join(".")).bind(&to.name)).await.map(drop)
    }

    /// Returns whether a row changed.
    async fn run(&mut self, statement: Statement) -> Result<bool> {
        let outcome = statement.execute(&mut *self.transaction).await;
        Ok(outcome.map_err(|error| self.database.failure(error))?.rows_affected() > 0)
    }
}
