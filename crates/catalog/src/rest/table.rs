//! One table of a REST catalog: its metadata, and commits to it.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::StatusCode;
use rowmark_iceberg::{MetadataFile, MetadataStore, commit_request, create_request};
use rowmark_table::{Attempt, Environment, Error, ErrorKind, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;

use super::RestCatalog;
use super::access::{Access, Vendor};
use super::client::Request;
use super::http::Reply;
use super::service::{CREATE_TABLE, UPDATE_TABLE};
use super::settings::TOKEN;
use crate::TableName;

const PLANNING_MODE: &str = "scan-planning-mode";
/// How often a catalog may put off a commit to one base, before its answer counts as final.
const MAX_DEFERRALS: u32 = 8;

pub(super) struct RestTable {
    catalog: RestCatalog,
    /// As it is stored.
    name: TableName,
    /// The answer by which the statement found the table, which is its first head too.
    found: Mutex<Option<Reply>>,
    /// What the catalog wants in place of its own token, for commits to this table.
    token: Mutex<Option<String>>,
    /// The base of the last commit that was put off, and how often that was.
    deferrals: Mutex<(Option<String>, u32)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Loaded<'a> {
    pub metadata_location: String,
    #[serde(borrow)]
    pub metadata: &'a RawValue,
}

/// Enough of an answer to tell that it is a catalog's, and not some proxy's.
#[derive(Deserialize)]
struct Acknowledgement {
    #[expect(dead_code, reason = "only its presence matters")]
    metadata: IgnoredAny,
}

impl RestTable {
    pub fn new(catalog: &RestCatalog, name: &TableName, found: Option<Reply>) -> Self {
        Self {
            catalog: catalog.clone(),
            name: name.clone(),
            found: Mutex::new(found),
            token: Mutex::default(),
            deferrals: Mutex::default(),
        }
    }

    /// Takes up what the catalog says about reaching the table, whose files are in `folders`.
    pub fn follow(&self, access: &Access, folders: &[String], vendor: &Vendor) -> Result<()> {
        let asked = vendor.service.properties.get(PLANNING_MODE).map(String::as_str);
        if access
            .setting(PLANNING_MODE)
            .or(asked)
            .is_some_and(|it| it.eq_ignore_ascii_case("server"))
        {
            let name = self.catalog.profile.label(&self.name);
            return Err(Error::unsupported(format!(
                "only its catalog may plan scans of {name}, which is not supported"
            )));
        }
        *self.token.lock() = access.setting(TOKEN).map(str::to_owned);
        access.grant(folders, vendor, &self.catalog.stores);
        Ok(())
    }

    /// `None` if the commit changes nothing.
    async fn commit_request(
        &self,
        base: Option<&MetadataFile>,
        next: &MetadataFile,
    ) -> Result<Option<Request>> {
        let (service, TableName { namespace, name }) = (self.catalog.service().await?, &self.name);
        if base.is_none() && !service.client.settings.stages_creation {
            let request = service.request(CREATE_TABLE, namespace, "")?;
            return Ok(Some(request.with_body(&create_request(name, next)?)));
        }
        let Some(mut body) = commit_request(base, next)? else { return Ok(None) };
        body["identifier"] = json!({ "namespace": namespace, "name": name });
        let request = service.request(UPDATE_TABLE, namespace, name)?.with_body(&body);
        Ok(Some(Request { token: self.token.lock().clone(), ..request }))
    }

    fn count_deferral(&self, base: Option<&MetadataFile>) -> u32 {
        let (base, mut last) = (base.map(|it| it.location().to_owned()), self.deferrals.lock());
        let count = if last.0 == base { last.1 + 1 } else { 1 };
        *last = (base, count);
        count
    }

    /// What a refusal with this status means. An error says that nothing can have changed.
    async fn refused(&self, base: Option<&MetadataFile>, reply: &Reply) -> Result<Attempt> {
        let is_conflict = reply.status == StatusCode::CONFLICT;
        // A new table's name can also be taken by a view, which no new attempt would find.
        let may_pass =
            (is_conflict && base.is_some()) || reply.status == StatusCode::TOO_MANY_REQUESTS;
        if may_pass && self.count_deferral(base) <= MAX_DEFERRALS {
            self.catalog.env.clock.sleep(reply.asked_wait()).await;
            return Ok(Attempt::Lost);
        }
        // No requirement covers the format version, the sequence number or an expired snapshot.
        // An update that they have overtaken is merely invalid to some catalogs.
        match self.current().await {
            Ok(now) if now.as_deref() != base.map(MetadataFile::location) => Ok(Attempt::Lost),
            Err(_) if is_conflict => Ok(Attempt::Lost),
            _ => {
                let table = self.catalog.profile.label(&self.name);
                Err(reply.error().context(format!("cannot commit to {table}")))
            }
        }
    }
}

#[async_trait]
impl MetadataStore for RestTable {
    async fn current(&self) -> Result<Option<String>> {
        Ok(self.head(None, &self.catalog.env).await?.map(|head| head.location().to_owned()))
    }

    async fn head(
        &self,
        known: Option<&Arc<MetadataFile>>,
        _: &Environment,
    ) -> Result<Option<Arc<MetadataFile>>> {
        let found = self.found.lock().take();
        let reply = match found {
            Some(reply) => Some(reply),
            None => self.catalog.exact_table(&self.name).await?,
        };
        let Some(reply) = reply else { return Ok(None) };
        let Loaded { metadata_location, metadata } = reply.json()?;
        let head = match known.filter(|known| known.location() == metadata_location) {
            Some(known) => known.clone(),
            None => MetadataFile::served(&metadata_location, metadata.get().as_bytes())?,
        };
        let service = self.catalog.service().await?.clone();
        let vendor = Vendor { service, table: self.name.clone(), staging: None };
        self.follow(&reply.json()?, &head.folders(), &vendor)?;
        Ok(Some(head))
    }

    fn applies_updates(&self) -> bool {
        true
    }

    async fn swap(&self, base: Option<&MetadataFile>, next: &MetadataFile) -> Result<Attempt> {
        let Some(request) = self.commit_request(base, next).await? else {
            return Ok(Attempt::Committed);
        };
        let reply = match self.catalog.service().await?.client.write(&request).await {
            Err(error) if error.kind() == ErrorKind::CommitUnknown => {
                return Ok(Attempt::Unknown(error));
            }
            reply => reply?,
        };
        if reply.is_refusal() {
            return self.refused(base, &reply).await;
        }
        Ok(reply.json::<Acknowledgement>().map_or_else(Attempt::Unknown, |_| Attempt::Committed))
    }
}

impl fmt::Debug for RestTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.catalog.profile.full_name(&self.name))
    }
}
