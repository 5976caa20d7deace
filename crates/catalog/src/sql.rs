//! Catalogs in a SQL database: the two in a warehouse's own `catalog.db`, and configured ones.

mod database;
mod listing;
mod opening;
mod path_tables;
mod placement;
mod tables;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use rowmark_table::{
    Environment, Error, NameCase, Result, Snapshot, TableDefinition, absolute_location,
};

use crate::directory::spell;
use crate::table_defaults::TableDefaults;
use crate::{Catalog, DEFAULT_NAMESPACE, Format, Found, Namespace, Placed, Profile, TableName};
use database::Database;
pub use path_tables::PathTables;
use placement::Placement;

/// The built-in catalogs. The tables of the second lie in a folder of its name.
pub(crate) const LOCAL: &str = "local";
pub(crate) const WORKSPACE: &str = "workspace";

pub(crate) const DATABASE_FILE: &str = "catalog.db";

/// The namespace property that says where its new tables go.
pub(crate) const LOCATION: &str = "location";

#[derive(Clone, Debug)]
pub(crate) struct SqlCatalog {
    database: Database,
    placement: Placement,
    defaults: TableDefaults,
    env: Environment,
}

#[async_trait]
impl Catalog for SqlCatalog {
    fn profile(&self) -> &Profile {
        &self.database.catalog
    }

    async fn create_namespace(
        &self,
        namespace: &[String],
        properties: &BTreeMap<String, String>,
        case: NameCase,
    ) -> Result<bool> {
        check_namespace_name(namespace, self.placement.workspace.is_some())?;
        let mut properties = properties.clone();
        if let Some(location) = properties.get_mut(LOCATION) {
            *location = absolute_location(location)?;
        }
        let mut update = self.database.update().await?;
        let directory = update.directory().await?;
        let namespace = directory.spelling(namespace, case)?;
        if directory.has_namespace(&namespace) {
            return Ok(false);
        }
        update.insert_namespace(&namespace, &properties).await?;
        update.commit().await?;
        Ok(true)
    }

    async fn load_namespace(&self, namespace: &[String], case: NameCase) -> Result<Namespace> {
        let directory = self.database.directory().await?;
        let name = directory.namespace(namespace, case)?;
        Ok(Namespace { properties: directory.properties(&name), name })
    }

    async fn namespace_exists(&self, namespace: &[String], case: NameCase) -> Result<bool> {
        let directory = self.database.directory().await?;
        Ok(directory.has_namespace(&directory.spelling(namespace, case)?))
    }

    async fn list_namespaces(&self, parent: &[String], case: NameCase) -> Result<Vec<Vec<String>>> {
        let directory = self.database.directory().await?;
        let parent =
            if parent.is_empty() { Vec::new() } else { directory.namespace(parent, case)? };
        Ok(directory.children(&parent).cloned().collect())
    }

    async fn drop_namespace(&self, namespace: &[String], case: NameCase) -> Result<()> {
        let mut update = self.database.update().await?;
        let directory = update.directory().await?;
        let namespace = directory.namespace(namespace, case)?;
        if namespace == [DEFAULT_NAMESPACE] {
            return Err(Error::invalid(format!(
                "the namespace {DEFAULT_NAMESPACE} cannot be dropped"
            )));
        }
        directory.check_empty(&namespace)?;
        update.delete_namespace(&namespace).await?;
        update.commit().await
    }

    async fn list_tables(&self, namespace: &[String], case: NameCase) -> Result<Vec<TableName>> {
        let directory = self.database.directory().await?;
        let namespace = directory.namespace(namespace, case)?;
        let tables = directory.tables().filter(|row| row.name.namespace == namespace);
        Ok(tables.map(|row| row.name.clone()).collect())
    }

    async fn find_table(&self, name: &TableName, case: NameCase) -> Result<Option<Found>> {
        Ok(self.find(name, case).await?.map(|row| self.open(&row, case)))
    }

    async fn load_table(&self, name: &TableName, case: NameCase) -> Result<Found> {
        Ok(self.open(&self.get(name, case).await?, case))
    }

    async fn stage_create(
        &self,
        name: &TableName,
        format: Option<Format>,
        definition: &TableDefinition,
        case: NameCase,
    ) -> Result<Arc<dyn Snapshot>> {
        self.stage_new(name, format.unwrap_or(self.default_format()), definition, case).await
    }

    async fn stage_create_or_replace(
        &self,
        name: &TableName,
        format: Option<Format>,
        definition: &TableDefinition,
        case: NameCase,
    ) -> Result<Arc<dyn Snapshot>> {
        if let Some(row) = self.find(name, case).await? {
            return self.stage_replacement(&row, format, definition, case).await;
        }
        match self.stage_create(name, format, definition, case).await {
            // Another writer has created it since we looked.
            Err(_) if self.find(name, case).await?.is_some() => {
                self.stage_create_or_replace(name, format, definition, case).await
            }
            staged => staged,
        }
    }

    async fn register_table(&self, name: &TableName, path: &str, case: NameCase) -> Result<bool> {
        let (entry, location) = self.entry_at(path).await?;
        let mut update = self.database.update().await?;
        let directory = update.directory().await?;
        if directory.find_table(name, case)?.is_some() {
            return Ok(false);
        }
        let name = directory.free_name(name, None, case)?;
        let label = self.label(&name);
        self.placement.check_unlisted(&label, &location, &directory).await?;
        self.placement.check(&label, entry.format(), &location, None, &directory).await?;
        update.insert_table(&name, &entry).await?;
        update.commit().await?;
        Ok(true)
    }

    async fn drop_table(&self, name: &TableName, purge: bool, case: NameCase) -> Result<()> {
        // The files that go are those of the very table that is dropped.
        loop {
            let row = self.get(name, case).await?;
            let files = if purge { Some(self.plan_purge(&row).await?) } else { None };
            let mut update = self.database.update().await?;
            if update.delete_table(&row).await? {
                update.commit().await?;
                let Some(files) = files else { return Ok(()) };
                let partly = format!("{} was dropped, but not all of its files", row.label());
                return files.await.map_err(|error| error.context(partly));
            }
        }
    }

    async fn rename_table(&self, from: &TableName, to: &TableName, case: NameCase) -> Result<()> {
        let mut update = self.database.update().await?;
        let directory = update.directory().await?;
        let row = directory.table(from, case)?;
        let to = directory.free_name(to, Some(&row.name), case)?;
        update.rename_table(row, &to).await?;
        update.commit().await
    }

    async fn placed_tables(&self) -> Result<Vec<Placed>> {
        self.placed().await
    }
}

fn check_namespace_name(namespace: &[String], is_built_in: bool) -> Result<()> {
    let fault = match namespace.first() {
        Some(top) if is_built_in && NameCase::Ignore.same(top, WORKSPACE) => {
            format!("the name {WORKSPACE} is reserved")
        }
        _ if namespace.is_empty() || namespace.iter().any(String::is_empty) => {
            "a name cannot be empty".into()
        }
        _ if namespace.iter().any(|level| level.contains(['.', '\0'])) => {
            "a name cannot contain a dot or a NUL".into()
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("cannot create the namespace {}: {fault}", spell(namespace))))
}
