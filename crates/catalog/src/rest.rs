//! A catalog that speaks Iceberg's REST protocol.

mod access;
mod client;
mod http;
mod names;
mod oauth;
mod service;
mod settings;
mod table;
mod tables;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use reqwest::StatusCode;
use rowmark_store::Stores;
use rowmark_table::{
    AsOf, Environment, Error, NameCase, Result, Snapshot, TableDefinition, absolute_location,
};
use serde_json::json;
use tokio::sync::OnceCell;

use crate::config::Properties;
use crate::directory::{Directory, spell};
use crate::{Catalog, CatalogConfig, Format, Found, Namespace, Placed, Profile, TableName};
use names::Forbidden;
use service::{CREATE_NAMESPACE, DROP_NAMESPACE, RENAME_TABLE, Service};
pub(crate) use settings::{HEADER_PREFIX, KEYS, Settings};

#[derive(Clone)]
pub(crate) struct RestCatalog {
    profile: Arc<Profile>,
    configured: Arc<Properties>,
    service: Arc<OnceCell<Arc<Service>>>,
    stores: Arc<Stores>,
    env: Environment,
}

impl RestCatalog {
    pub fn new(
        config: &CatalogConfig,
        is_home: bool,
        stores: &Arc<Stores>,
        env: &Environment,
    ) -> Self {
        let (name, default_format) = (config.name.clone(), Format::Iceberg);
        Self {
            profile: Arc::new(Profile {
                name,
                is_home,
                default_format,
                has_default_namespace: false,
            }),
            configured: Arc::new(config.properties.clone()),
            service: Arc::default(),
            stores: stores.clone(),
            env: env.clone(),
        }
    }

    async fn service(&self) -> Result<&Arc<Service>> {
        let Self { profile, configured, stores, env, .. } = self;
        let connect = || async {
            Service::connect(&profile.name, configured, stores, &env.clock).await.map(Arc::new)
        };
        self.service.get_or_try_init(connect).await
    }
}

impl fmt::Debug for RestCatalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (REST)", self.profile.name)
    }
}

#[async_trait]
impl Catalog for RestCatalog {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn check_creates_with_rows(&self) -> Result<()> {
        if self.service().await?.client.settings.stages_creation {
            return Ok(());
        }
        Err(Error::unsupported(format!(
            "the catalog {} cannot create a table together with its rows",
            self.name()
        ))
        .with_hint("CREATE TABLE with a list of columns, and then INSERT"))
    }

    async fn create_namespace(
        &self,
        namespace: &[String],
        properties: &Properties,
        case: NameCase,
    ) -> Result<bool> {
        let service = self.service().await?;
        let refusal = |error: Error| {
            error.context(format!(
                "cannot create the namespace {}",
                self.profile.label(spell(namespace))
            ))
        };
        if !service.can_address(namespace, None) {
            return Err(refusal(Error::invalid("its catalog has no way to spell that name")));
        }
        if self.namespace(namespace, case).await?.is_some() {
            return Ok(false);
        }
        let namespace = self.directory(namespace, case).await?.spelling(namespace, case)?;
        let body = json!({ "namespace": namespace, "properties": properties });
        let reply =
            service.change(&service.request(CREATE_NAMESPACE, &[], "")?.with_body(&body)).await?;
        if reply.status == StatusCode::CONFLICT {
            Ok(false)
        } else {
            reply.check().map(|()| true).map_err(refusal)
        }
    }

    async fn load_namespace(&self, namespace: &[String], case: NameCase) -> Result<Namespace> {
        if let Some(found) = self.namespace(namespace, case).await? {
            return Ok(found);
        }
        let name = self.directory(namespace, case).await?.namespace(namespace, case)?;
        Ok(Namespace { name, properties: Properties::new() })
    }

    async fn namespace_exists(&self, namespace: &[String], case: NameCase) -> Result<bool> {
        Ok(self.namespace(namespace, case).await?.is_some())
    }

    async fn list_namespaces(&self, parent: &[String], case: NameCase) -> Result<Vec<Vec<String>>> {
        let parent = if parent.is_empty() {
            Vec::new()
        } else {
            self.load_namespace(parent, case).await?.name
        };
        self.children(&parent, Forbidden::Fails).await
    }

    async fn drop_namespace(&self, namespace: &[String], case: NameCase) -> Result<()> {
        let (service, namespace) =
            (self.service().await?, self.load_namespace(namespace, case).await?.name);
        // Not every catalog looks for the namespaces within.
        let tables = self.tables_in(&namespace, Forbidden::IsEmpty).await?.unwrap_or_default();
        let children = self.children(&namespace, Forbidden::IsEmpty).await?;
        let rows = tables.into_iter().map(|name| self.row(name)).collect();
        let children = children.into_iter().map(|child| (child, Properties::new())).collect();
        Directory::new(self.profile.clone(), rows, children).check_empty(&namespace)?;
        service.change(&service.request(DROP_NAMESPACE, &namespace, "")?).await?.check()
    }

    async fn list_tables(&self, namespace: &[String], case: NameCase) -> Result<Vec<TableName>> {
        if let Some(tables) = self.tables_in(namespace, Forbidden::Fails).await? {
            return Ok(tables);
        }
        let namespace = self.load_namespace(namespace, case).await?.name;
        Ok(self.tables_in(&namespace, Forbidden::Fails).await?.unwrap_or_default())
    }

    async fn find_table(&self, name: &TableName, case: NameCase) -> Result<Option<Found>> {
        Ok(self.find(name, case).await?.map(|found| self.open(found)))
    }

    async fn load_table(&self, name: &TableName, case: NameCase) -> Result<Found> {
        Ok(self.open(self.get(name, case).await?))
    }

    async fn stage_create(
        &self,
        name: &TableName,
        format: Option<Format>,
        definition: &TableDefinition,
        case: NameCase,
    ) -> Result<Arc<dyn Snapshot>> {
        match format {
            Some(Format::Delta) => Err(self.only_iceberg()),
            Some(Format::Iceberg) | None => self.stage_new(name, definition, case).await,
        }
    }

    async fn stage_create_or_replace(
        &self,
        name: &TableName,
        format: Option<Format>,
        definition: &TableDefinition,
        case: NameCase,
    ) -> Result<Arc<dyn Snapshot>> {
        let found = match self.find_table(name, case).await? {
            Some(found) => found,
            None => match self.stage_create(name, format, definition, case).await {
                // Another writer may have created it since we looked.
                Err(error) => self.find_table(name, case).await?.ok_or(error)?,
                staged => return staged,
            },
        };
        Format::Iceberg.check_stays(&found.name, format)?;
        let location = definition.location.as_deref().map(absolute_location).transpose()?;
        let definition = TableDefinition { location, ..definition.clone() };
        found.table.snapshot(&AsOf::Head).await?.replace(&definition, case)
    }

    async fn register_table(&self, name: &TableName, path: &str, case: NameCase) -> Result<bool> {
        self.register(name, path, case).await
    }

    async fn drop_table(&self, name: &TableName, purge: bool, case: NameCase) -> Result<()> {
        self.remove(name, purge, case).await
    }

    async fn rename_table(&self, from: &TableName, to: &TableName, case: NameCase) -> Result<()> {
        let (service, (from, _)) = (self.service().await?, self.get(from, case).await?);
        let to = self.directory(&to.namespace, case).await?.free_name(to, Some(&from), case)?;
        if !service.can_address(&to.namespace, Some(&to.name)) {
            return Err(Error::invalid(format!("{to} is no possible name in its catalog")));
        }
        let [source, destination] =
            [from, to].map(|it| json!({ "namespace": it.namespace, "name": it.name }));
        let body = json!({ "source": source, "destination": destination });
        service.change(&service.request(RENAME_TABLE, &[], "")?.with_body(&body)).await?.check()
    }

    async fn placed_tables(&self) -> Result<Vec<Placed>> {
        self.placed().await
    }
}
