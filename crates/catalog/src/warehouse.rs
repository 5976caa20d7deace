//! The catalogs of one session: the two in the warehouse's `catalog.db`, and the configured ones.

use std::path::Path;
use std::sync::Arc;

use futures::future::try_join_all;
use itertools::Itertools;
use rowmark_store::Stores;
use rowmark_table::{Environment, Error, NameCase, Result, absolute_location};

use crate::config::Kind;
use crate::rest::RestCatalog;
use crate::sql::{LOCAL, SqlCatalog, WORKSPACE};
use crate::{Catalog, Catalogs, Found, PathTables};

/// Every way from a name to a table.
#[derive(Debug)]
pub struct Warehouse {
    /// The catalog in which a session starts.
    pub home: Arc<dyn Catalog>,
    pub local: Arc<dyn Catalog>,
    pub workspace: Arc<dyn Catalog>,
    pub paths: PathTables,
    pub folder: String,
    configured: Vec<Arc<dyn Catalog>>,
}

impl Warehouse {
    /// With only the built-in catalogs. Nothing is created on disk before the first write.
    pub async fn open(folder: &Path, env: Environment) -> Result<Self> {
        Self::built_in(folder, LOCAL, env).await
    }

    /// Connects to no configured catalog before a statement names it. `stores` is the storage of
    /// `env`.
    pub async fn open_with(
        folder: &Path,
        catalogs: Catalogs,
        stores: &Arc<Stores>,
        env: Environment,
    ) -> Result<Self> {
        let home = catalogs.home()?;
        let mut warehouse = Self::built_in(folder, &home, env.clone()).await?;
        for config in catalogs.configured {
            let is_home = config.name == home;
            let catalog: Arc<dyn Catalog> = match &config.kind {
                Kind::Sql(sql) => {
                    Arc::new(SqlCatalog::configured(&config, sql, is_home, stores, &env))
                }
                Kind::Rest => Arc::new(RestCatalog::new(&config, is_home, stores, &env)),
            };
            warehouse.configured.push(catalog);
        }
        let start = warehouse.catalogs().find(|catalog| catalog.name() == home).cloned();
        warehouse.home = start.ok_or_else(|| Error::internal("the default catalog is missing"))?;
        Ok(warehouse)
    }

    async fn built_in(folder: &Path, home: &str, env: Environment) -> Result<Self> {
        let path = folder.to_str().ok_or_else(|| {
            Error::invalid(format!("the warehouse's path, {}, is not UTF-8", folder.display()))
        })?;
        let folder = absolute_location(path)?;
        let [local, workspace] = SqlCatalog::built_in(&folder, home, env).await?;
        let paths = PathTables::beside(local.clone());
        let (local, workspace): (Arc<dyn Catalog>, _) = (Arc::new(local), Arc::new(workspace));
        Ok(Self { home: local.clone(), local, workspace, paths, folder, configured: Vec::new() })
    }

    /// Sorted by name. A configured catalog hides a built-in one of its name.
    pub fn catalogs(&self) -> impl Iterator<Item = &Arc<dyn Catalog>> {
        let is_hidden =
            |name| self.configured.iter().any(|it| NameCase::Ignore.same(it.name(), name));
        let built_in = [(LOCAL, &self.local), (WORKSPACE, &self.workspace)];
        let visible = built_in.into_iter().filter(|(name, _)| !is_hidden(name)).map(|(_, it)| it);
        visible.chain(&self.configured).sorted_by_key(|catalog| catalog.name())
    }

    /// The folders that the other Iceberg tables of every catalog write to, each after its table's
    /// name. Their properties can name any folder, and nothing in that folder shows whose it is.
    pub async fn folders_of_others(&self, table: &Found) -> Result<Vec<(String, String)>> {
        let catalogs = [&self.local, &self.workspace].into_iter().chain(&self.configured);
        let listings: Vec<_> = catalogs.map(|catalog| catalog.placed_tables()).collect();
        let placed = try_join_all(listings).await.map_err(|error| {
            error
                .context(format!("cannot tell whether other tables use the folders of {}", table.name))
                .with_hint("expire_snapshots and VACUUM LITE delete only files that the table itself names")
        })?;
        let placed = placed.into_iter().flatten().collect_vec();
        // Two catalogs can be two ways to one database.
        let own = placed.iter().filter(|it| it.id == table.id).map(|it| &it.metadata_location);
        let own = own.collect_vec();
        let others = placed.iter().filter(|it| !own.contains(&&it.metadata_location));
        Ok(others
            .flat_map(|it| it.folders.iter().map(|folder| (it.name.clone(), folder.clone())))
            .collect())
    }
}
