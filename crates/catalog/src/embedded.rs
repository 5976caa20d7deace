//! The catalogs in a warehouse's own `catalog.db`.

mod built_in;
mod database;
mod directory;
mod listing;
mod path_tables;
mod placement;
mod tables;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use rowmark_iceberg::MetadataFile;
use rowmark_table::{
    Environment, Error, NameCase, Result, Snapshot, TableDefinition, absolute_location,
};

use crate::{Catalog, Format, Found, Namespace, TableName};
use built_in::BuiltIn;
use database::Database;
use directory::{Entry, spell};
pub use path_tables::PathTables;
use placement::Placement;

/// The namespace that a built-in catalog always has.
pub const DEFAULT_NAMESPACE: &str = "default";

const DATABASE_FILE: &str = "catalog.db";

/// The namespace property that says where its new tables go.
const LOCATION: &str = "location";

/// Every way from a name to a table.
#[derive(Debug)]
pub struct Warehouse {
    /// The catalog in which a session starts.
    pub local: Arc<dyn Catalog>,
    pub workspace: Arc<dyn Catalog>,
    pub paths: PathTables,
    pub folder: String,
    listed: Embedded,
}

#[derive(Clone, Debug)]
struct Embedded {
    database: Database,
    placement: Placement,
    env: Environment,
}

impl Warehouse {
    /// Nothing is created on disk before the first write.
    pub async fn open(folder: &Path, env: Environment) -> Result<Self> {
        let path = folder.to_str().ok_or_else(|| {
            Error::invalid(format!("the warehouse's path, {}, is not UTF-8", folder.display()))
        })?;
        let warehouse = absolute_location(path)?;
        let database = Database::open(&warehouse).await?;
        let local =
            Embedded { database, placement: Placement { warehouse, env: env.clone() }, env };
        let workspace =
            Embedded { database: local.database.of(BuiltIn::Workspace), ..local.clone() };
        let paths = PathTables::beside(local.clone());
        let folder = local.placement.warehouse.clone();
        let listed = local.clone();
        Ok(Self { local: Arc::new(local), workspace: Arc::new(workspace), paths, folder, listed })
    }

    pub fn catalogs(&self) -> [&Arc<dyn Catalog>; 2] {
        [&self.local, &self.workspace]
    }

    /// The folders that the other Iceberg tables write to, each after its table's name. Their
    /// properties can name any folder, and nothing in that folder shows whose it is.
    pub async fn folders_of_others(&self, table: &Found) -> Result<Vec<(String, String)>> {
        let mut folders = Vec::new();
        for row in self.listed.database.directory().await?.all_tables() {
            // One damaged table must not keep all the others from being cleaned.
            if let Entry::Iceberg { metadata_location } = &row.entry
                && row.catalog.full_name(&row.name) != table.id
                && let Ok(file) = MetadataFile::load(metadata_location, &self.listed.env).await
            {
                folders.extend(file.folders().map(|folder| (row.label(), folder)));
            }
        }
        Ok(folders)
    }
}

#[async_trait]
impl Catalog for Embedded {
    fn name(&self) -> &str {
        self.database.catalog.name()
    }

    fn default_format(&self) -> Format {
        self.database.catalog.default_format()
    }

    async fn create_namespace(
        &self,
        namespace: &[String],
        properties: &BTreeMap<String, String>,
        case: NameCase,
    ) -> Result<bool> {
        check_namespace_name(namespace)?;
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
}

fn check_namespace_name(namespace: &[String]) -> Result<()> {
    // The tables of that catalog lie in a folder of that name.
    let reserved = BuiltIn::Workspace.name();
    let fault = match namespace.first() {
        Some(top) if NameCase::Ignore.same(top, reserved) => {
            format!("the name {reserved} is reserved")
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
