//! Finding, creating, registering and dropping the tables of a REST catalog.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use reqwest::StatusCode;
use rowmark_iceberg::{MetadataFile, MetadataStore, NewTable, Purge, is_metadata_file};
use rowmark_table::{Error, NameCase, Result, Snapshot, TableDefinition, absolute_location};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::RestCatalog;
use super::access::Vendor;
use super::http::Reply;
use super::names::Forbidden;
use super::service::{CREATE_TABLE, DROP_TABLE, LOAD_TABLE, REGISTER_TABLE};
use super::settings::GLUE;
use super::table::{Loaded, RestTable};
use crate::config::with_prefix;
use crate::registration::{listed_already, unmoved_metadata, without_links};
use crate::sql::LOCATION;
use crate::table_defaults::TableDefaults;
use crate::{Catalog, Format, Found, Placed, TableName};

const CONCURRENT_LOADS: usize = 16;

#[derive(Deserialize)]
struct Staged<'a> {
    #[serde(borrow)]
    metadata: &'a RawValue,
}

impl RestCatalog {
    /// The table's stored name and, unless it is damaged or spelt otherwise, the answer about it.
    pub(super) async fn find(
        &self,
        name: &TableName,
        case: NameCase,
    ) -> Result<Option<(TableName, Option<Reply>)>> {
        let exact = self.exact_table(name).await?;
        if exact.as_ref().is_some_and(|reply| reply.status.is_success()) {
            return Ok(Some((name.clone(), exact)));
        }
        // Only a failure of the server can be one to read a table that is there.
        let failure = exact.map(|reply| (reply.status, reply.error()));
        if let Some((_, error)) =
            failure.clone().filter(|(it, _)| *it != StatusCode::INTERNAL_SERVER_ERROR)
        {
            return Err(error);
        }
        let directory = self.directory(&name.namespace, case).await?;
        match (directory.find_table(name, case)?, failure) {
            (None, Some((_, error))) => Err(error),
            (row, _) => Ok(row.map(|row| (row.name.clone(), None))),
        }
    }

    pub(super) async fn get(
        &self,
        name: &TableName,
        case: NameCase,
    ) -> Result<(TableName, Option<Reply>)> {
        match self.find(name, case).await? {
            Some(found) => Ok(found),
            None => Ok((
                self.directory(&name.namespace, case).await?.table(name, case)?.name.clone(),
                None,
            )),
        }
    }

    pub(super) fn open(&self, (name, reply): (TableName, Option<Reply>)) -> Found {
        let (label, id) = (self.profile.label(&name), self.profile.full_name(&name));
        let table = rowmark_iceberg::open_table(
            &label,
            Arc::new(RestTable::new(self, &name, reply)),
            &self.env,
        );
        Found { full_name: Some(id.clone()), id, name: label, table }
    }

    pub(super) async fn stage_new(
        &self,
        name: &TableName,
        definition: &TableDefinition,
        case: NameCase,
    ) -> Result<Arc<dyn Snapshot>> {
        let service = self.service().await?;
        let name = self.directory(&name.namespace, case).await?.free_name(name, None, case)?;
        let (label, table) = (self.profile.label(&name), RestTable::new(self, &name, None));
        // An impossible name is refused before anything is staged under it.
        service.request(LOAD_TABLE, &name.namespace, &name.name)?;

        let mut definition =
            TableDefaults::among(&service.properties).apply(Format::Iceberg, definition);
        definition.properties.extend(with_prefix(&service.properties, "table-override."));
        definition.location = match &definition.location {
            Some(path) => Some(absolute_location(path)?),
            // Glue chooses no location.
            None if service.client.settings.identity.service() == Some(GLUE) => {
                let namespace = self.load_namespace(&name.namespace, case).await?;
                let folder = namespace.properties.get(LOCATION).map(|it| it.trim_end_matches('/'));
                folder.map(|folder| format!("{folder}/{}", name.name))
            }
            None => None,
        };
        let mut new = NewTable::of(&definition, case, &self.env)?;
        if service.client.settings.stages_creation {
            let request = service.request(CREATE_TABLE, &name.namespace, "")?;
            let request = request.with_body(&new.staging_request(&name.name)?).with_access();
            let reply = service.client.read(&request).await?;
            let explain = |error: Error| error.context(format!("cannot create {label}"));
            new.adopt(reply.json::<Staged>().map_err(explain)?.metadata.get().as_bytes())?;
            let staging = Some(Arc::new(new.staging_request(&name.name)?));
            let vendor = Vendor { service: service.clone(), table: name, staging };
            table.follow(&reply.json()?, &new.folders(), &vendor)?;
        }
        new.draft(&label, Arc::new(table), &self.env)
    }

    pub(super) async fn register(
        &self,
        name: &TableName,
        path: &str,
        case: NameCase,
    ) -> Result<bool> {
        let (service, location) = (self.service().await?, absolute_location(path)?);
        if !is_metadata_file(&location) {
            return Err(self.only_iceberg());
        }
        let file = unmoved_metadata(&location, &self.env).await?;
        let directory = self.directory(&name.namespace, case).await?;
        if directory.find_table(name, case)?.is_some() {
            return Ok(false);
        }
        let name = directory.free_name(name, None, case)?;
        let folder = without_links(file.table_location());
        let is_there = |it: &Placed| {
            it.folders.first().is_some_and(|it| without_links(it.trim_end_matches('/')) == folder)
        };
        if let Some(other) = self.placed().await?.into_iter().find(is_there) {
            return Err(listed_already(&self.profile.label(&name), &other.name, &folder));
        }
        let body = json!({ "name": name.name, "metadata-location": location });
        let reply = service
            .change(&service.request(REGISTER_TABLE, &name.namespace, "")?.with_body(&body))
            .await?;
        if reply.status == StatusCode::CONFLICT { Ok(false) } else { reply.check().map(|()| true) }
    }

    /// The catalog purges, since its credentials for the table end with the table. But it would
    /// also delete files outside the table's folders, so a table that names any is purged by us.
    pub(super) async fn remove(&self, name: &TableName, purge: bool, case: NameCase) -> Result<()> {
        let (service, (name, reply)) = (self.service().await?, self.get(name, case).await?);
        let (label, mut ours) = (self.profile.label(&name), None);
        if purge {
            let head = RestTable::new(self, &name, reply).head(None, &self.env).await?;
            let head =
                head.ok_or_else(|| Error::not_found(format!("cannot find the files of {label}")))?;
            ours = Some(Purge::plan(&label, &head, &self.env).await?).filter(Purge::spares_files);
        }
        let request = service.request(DROP_TABLE, &name.namespace, &name.name)?;
        let request = request.with_query("purgeRequested", &(purge && ours.is_none()).to_string());
        service
            .change(&request)
            .await?
            .check()
            .map_err(|error| error.context(format!("cannot drop {label}")))?;
        let Some(files) = ours else { return Ok(()) };
        files.run().await.map_err(|error| {
            error.context(format!("{label} was dropped, but not all of its files"))
        })
    }

    /// Of the tables that we are allowed to see.
    pub(super) async fn placed(&self) -> Result<Vec<Placed>> {
        let (mut tables, mut namespaces) =
            (Vec::new(), self.children(&[], Forbidden::IsEmpty).await?);
        while let Some(namespace) = namespaces.pop() {
            tables
                .extend(self.tables_in(&namespace, Forbidden::IsEmpty).await?.unwrap_or_default());
            namespaces.extend(self.children(&namespace, Forbidden::IsEmpty).await?);
        }
        let loads: Vec<_> = tables.iter().map(|name| self.place_of(name)).collect();
        let places: Vec<_> = stream::iter(loads).buffered(CONCURRENT_LOADS).try_collect().await?;
        Ok(places.into_iter().flatten().collect())
    }

    async fn place_of(&self, name: &TableName) -> Result<Option<Placed>> {
        let service = self.service().await?;
        let request = service.request(LOAD_TABLE, &name.namespace, &name.name)?;
        let reply = service.client.read(&request.with_query("snapshots", "refs")).await?;
        // One table that cannot be read must not keep all the others from being cleaned.
        if matches!(reply.status.as_u16(), 400 | 403 | 404) {
            return Ok(None);
        }
        let Loaded { metadata_location, metadata } = reply.json()?;
        let file = MetadataFile::served(&metadata_location, metadata.get().as_bytes());
        let folders = file.map(|file| file.folders().into()).unwrap_or_default();
        let (id, name) = (self.profile.full_name(name), self.profile.label(name));
        Ok(Some(Placed { id, name, metadata_location, folders }))
    }

    pub(super) fn only_iceberg(&self) -> Error {
        Error::unsupported(format!(
            "{} is a REST catalog, which holds only Iceberg tables",
            self.profile.name
        ))
        .with_hint("a Delta table can be in a SQL catalog, or be named by its path")
    }
}
