//! The catalog in a warehouse's own `catalog.db`.

mod database;
mod directory;
mod placement;
mod pointer;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use rowmark_iceberg::{MetadataFile, Purge, absolute_location, open_table, stage_table};
use rowmark_table::{
    AsOf, Environment, Error, NameCase, Result, Snapshot, Table, TableDefinition, local_path,
};

use crate::table_defaults::with_defaults;
use crate::{Catalog, Namespace, TableName};
use database::Database;
use directory::{Row, spell};
use placement::Placement;
use pointer::Pointer;

/// The namespace that a warehouse always has.
pub const DEFAULT_NAMESPACE: &str = "default";

/// Kept free for the catalog of that name, whose tables lie in a folder of that name.
const RESERVED_NAMESPACE: &str = "workspace";

const CATALOG_NAME: &str = "local";
const DATABASE_FILE: &str = "catalog.db";

/// The namespace property that says where its new tables go.
const LOCATION: &str = "location";

#[derive(Debug)]
struct Embedded {
    database: Arc<Database>,
    placement: Placement,
    env: Environment,
}

/// Opens the catalog `local` in `warehouse`. Nothing is created on disk before the first write.
pub async fn open_embedded(warehouse: &Path, env: Environment) -> Result<Arc<dyn Catalog>> {
    let path = warehouse.to_str().ok_or_else(|| {
        Error::invalid(format!("the warehouse's path, {}, is not UTF-8", warehouse.display()))
    })?;
    let warehouse = absolute_location(path)?;
    let database = Arc::new(Database::open(local_path(&warehouse)?.join(DATABASE_FILE)).await?);
    Ok(Arc::new(Embedded { database, placement: Placement { warehouse, env: env.clone() }, env }))
}

impl Embedded {
    async fn find(&self, name: &TableName, case: NameCase) -> Result<Option<Row>> {
        match self.database.table(name).await? {
            Some(exact) => Ok(Some(exact)),
            None => Ok(self.database.directory().await?.find_table(name, case)?.cloned()),
        }
    }

    async fn get(&self, name: &TableName, case: NameCase) -> Result<Row> {
        match self.database.table(name).await? {
            Some(exact) => Ok(exact),
            None => self.database.directory().await?.table(name, case).cloned(),
        }
    }

    fn pointer(&self, name: &TableName, case: NameCase) -> Arc<Pointer> {
        let (database, placement) = (self.database.clone(), self.placement.clone());
        Arc::new(Pointer { database, placement, name: name.clone(), case })
    }

    fn open(&self, name: &TableName, case: NameCase) -> Arc<dyn Table> {
        open_table(&name.to_string(), self.pointer(name, case), &self.env)
    }

    async fn plan_purge(&self, row: &Row) -> Result<Purge> {
        let file =
            MetadataFile::load(&row.metadata_location, &self.env).await.map_err(|error| {
                let error = error.context(format!("cannot find the files of {}", row.name));
                error.with_hint("DROP TABLE without PURGE drops the table, and leaves its files")
            })?;
        Purge::plan(&row.name.to_string(), &file, &self.env).await
    }
}

#[async_trait]
impl Catalog for Embedded {
    fn name(&self) -> &str {
        CATALOG_NAME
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

    async fn find_table(&self, name: &TableName, case: NameCase) -> Result<Option<Arc<dyn Table>>> {
        Ok(self.find(name, case).await?.map(|row| self.open(&row.name, case)))
    }

    async fn load_table(&self, name: &TableName, case: NameCase) -> Result<Arc<dyn Table>> {
        Ok(self.open(&self.get(name, case).await?.name, case))
    }

    async fn stage_create(
        &self,
        name: &TableName,
        definition: &TableDefinition,
        case: NameCase,
    ) -> Result<Arc<dyn Snapshot>> {
        let directory = self.database.directory().await?;
        let name = directory.free_name(name, None, case)?;
        let mut definition = with_defaults(definition);
        definition.location = Some(match &definition.location {
            Some(path) => self.placement.chosen(path, &name, &directory).await?,
            None => self.placement.default_for(&name, &directory).await?,
        });
        stage_table(&name.to_string(), &definition, case, self.pointer(&name, case), &self.env)
    }

    async fn stage_create_or_replace(
        &self,
        name: &TableName,
        definition: &TableDefinition,
        case: NameCase,
    ) -> Result<Arc<dyn Snapshot>> {
        let directory = self.database.directory().await?;
        let Some(Row { name, .. }) = directory.find_table(name, case)? else {
            return match self.stage_create(name, definition, case).await {
                // Another writer has created it since we looked.
                Err(_) if self.find(name, case).await?.is_some() => {
                    self.stage_create_or_replace(name, definition, case).await
                }
                staged => staged,
            };
        };
        // No defaults here: an upgrade that nobody asked for could shut the table's readers out.
        let mut definition = definition.clone();
        if let Some(path) = &mut definition.location {
            *path = self.placement.chosen(path, name, &directory).await?;
        }
        self.open(name, case).snapshot(&AsOf::Head).await?.replace(&definition, case)
    }

    async fn drop_table(&self, name: &TableName, purge: bool, case: NameCase) -> Result<()> {
        // The files that go are those of the very state that is dropped.
        loop {
            let row = self.get(name, case).await?;
            let files = if purge { Some(self.plan_purge(&row).await?) } else { None };
            let mut update = self.database.update().await?;
            if update.delete_table(&row).await? {
                update.commit().await?;
                let Some(files) = files else { return Ok(()) };
                let partly = format!("{} was dropped, but not all of its files", row.name);
                return files.run().await.map_err(|error| error.context(partly));
            }
        }
    }

    async fn rename_table(&self, from: &TableName, to: &TableName, case: NameCase) -> Result<()> {
        let mut update = self.database.update().await?;
        let directory = update.directory().await?;
        let from = &directory.table(from, case)?.name;
        let to = directory.free_name(to, Some(from), case)?;
        update.rename_table(from, &to).await?;
        update.commit().await
    }
}

fn check_namespace_name(namespace: &[String]) -> Result<()> {
    let fault = match namespace.first() {
        Some(top) if NameCase::Ignore.same(top, RESERVED_NAMESPACE) => {
            format!("the name {RESERVED_NAMESPACE} is reserved")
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
