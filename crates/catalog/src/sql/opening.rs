//! The SQL catalogs that a session has.

use std::sync::Arc;

use rowmark_store::Stores;
use rowmark_table::{Environment, Result, local_path};

use super::database::{Backend, Database, Postgres, SqliteFile};
use super::placement::Placement;
use super::{DATABASE_FILE, LOCAL, SqlCatalog, WORKSPACE};
use crate::config::{SqlAddress, SqlConfig, has_storage_options};
use crate::table_defaults::TableDefaults;
use crate::{CatalogConfig, Format, Profile};

impl SqlCatalog {
    /// `local` and `workspace`. `home` is the name of the catalog in which a session starts.
    pub async fn built_in(warehouse: &str, home: &str, env: Environment) -> Result<[Self; 2]> {
        let path = local_path(warehouse)?.join(DATABASE_FILE);
        let file = SqliteFile::new(path, vec![LOCAL.into(), WORKSPACE.into()]);
        file.check().await?;
        let backend = Arc::new(Backend::Sqlite(file));

        let local = profile(LOCAL, home == LOCAL, Format::Iceberg);
        let workspace = profile(WORKSPACE, home == WORKSPACE, Format::Delta);
        let within = format!("{warehouse}/{WORKSPACE}");
        let both = [(&local, &workspace, warehouse), (&workspace, &local, &within)];
        Ok(both.map(|(catalog, sibling, top)| Self {
            database: Database {
                backend: backend.clone(),
                catalog: catalog.clone(),
                stored_name: catalog.name.clone(),
                sibling: Some(sibling.clone()),
                warehouse: Some(warehouse.into()),
            },
            placement: Placement {
                warehouse: Some(warehouse.into()),
                top: Some(top.into()),
                workspace: Some(within.clone()),
                env: env.clone(),
            },
            defaults: TableDefaults::BuiltIn,
            env: env.clone(),
        }))
    }

    pub fn configured(
        config: &CatalogConfig,
        sql: &SqlConfig,
        is_home: bool,
        stores: &Stores,
        env: &Environment,
    ) -> Self {
        let SqlConfig { address, stored_name, warehouse } = sql;
        let backend = match address {
            SqlAddress::Sqlite(path) => Backend::Sqlite(SqliteFile::new(path.clone(), Vec::new())),
            SqlAddress::Postgres(options) => {
                Backend::Postgres(Postgres::new(&config.name, options.as_ref().clone()).into())
            }
        };
        if let Some(warehouse) =
            warehouse.as_ref().filter(|_| has_storage_options(&config.properties))
        {
            stores.register(warehouse, &config.properties, None);
        }
        Self {
            database: Database {
                backend: Arc::new(backend),
                catalog: profile(&config.name, is_home, Format::Iceberg),
                stored_name: stored_name.clone(),
                sibling: None,
                warehouse: warehouse.clone(),
            },
            placement: Placement {
                warehouse: warehouse.clone(),
                top: warehouse.clone(),
                workspace: None,
                env: env.clone(),
            },
            defaults: TableDefaults::among(&config.properties),
            env: env.clone(),
        }
    }
}

fn profile(name: &str, is_home: bool, default_format: Format) -> Arc<Profile> {
    Arc::new(Profile { name: name.into(), is_home, default_format, has_default_namespace: true })
}
