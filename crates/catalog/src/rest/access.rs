//! The storage options and credentials that a catalog hands out with a table.

use std::sync::Arc;

use async_trait::async_trait;
use reqwest::StatusCode;
use rowmark_store::{CredentialSource, Stores};
use rowmark_table::{Result, local_path};
use serde::Deserialize;
use serde_json::Value;

use super::service::{CREATE_TABLE, LOAD_CREDENTIALS, LOAD_TABLE, Service};
use crate::TableName;
use crate::config::{Properties, has_storage_options};

/// Part of every answer that describes a table.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Access {
    config: Option<Properties>,
    storage_credentials: Option<Vec<Credential>>,
}

#[derive(Deserialize)]
struct Credential {
    prefix: String,
    config: Properties,
}

/// Whom to ask for new credentials.
#[derive(Clone)]
pub(super) struct Vendor {
    pub service: Arc<Service>,
    pub table: TableName,
    /// The request that staged the table. Until it exists, only that gives credentials for it.
    pub staging: Option<Arc<Value>>,
}

struct Renewal {
    vendor: Vendor,
    location: String,
}

impl Access {
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.config.as_ref()?.get(key).map(String::as_str)
    }

    /// Makes `stores` use it for a table's `folders`, and wherever else a credential is for.
    pub fn grant(&self, folders: &[String], vendor: &Vendor, stores: &Stores) {
        // One for all of a store, such as "s3", is still good only for this table.
        let names_bucket =
            |prefix: &&String| prefix.split_once("://").is_some_and(|(_, it)| !it.is_empty());
        let prefixes = self.credentials().map(|credential| &credential.prefix).filter(names_bucket);
        for location in prefixes.chain(folders).filter(|it| local_path(it).is_err()) {
            let vended = self.at(location);
            let renewal = has_storage_options(&vended).then(|| {
                Arc::new(Renewal { vendor: vendor.clone(), location: location.clone() })
                    as Arc<dyn CredentialSource>
            });
            let mut options = vendor.service.properties.clone();
            options.extend(vended);
            if has_storage_options(&options) {
                stores.register(location, &options, renewal);
            }
        }
    }

    /// The credential with the longest prefix comes before `config`.
    fn at(&self, location: &str) -> Properties {
        let folder = format!("{}/", location.trim_end_matches('/'));
        let covering = self.credentials().filter(|it| folder.starts_with(&it.prefix));
        let mut options = self.config.clone().unwrap_or_default();
        options.extend(
            covering.max_by_key(|it| it.prefix.len()).into_iter().flat_map(|it| it.config.clone()),
        );
        options
    }

    fn credentials(&self) -> impl Iterator<Item = &Credential> {
        self.storage_credentials.iter().flatten()
    }
}

#[async_trait]
impl CredentialSource for Renewal {
    async fn fetch(&self) -> Result<Properties> {
        let Vendor { service, table: TableName { namespace, name }, staging } = &self.vendor;
        if service.advertises(LOAD_CREDENTIALS) {
            let request = service.request(LOAD_CREDENTIALS, namespace, name)?.with_access();
            let access = service.client.read(&request).await?.json::<Access>();
            // A catalog that vends only through `config` has none to give here.
            if let Some(options) =
                access.ok().map(|it| it.at(&self.location)).filter(has_storage_options)
            {
                return Ok(options);
            }
        }
        let request = service.request(LOAD_TABLE, namespace, name)?.with_query("snapshots", "refs");
        let mut reply = service.client.read(&request.with_access()).await?;
        if let Some(staging) = staging.as_ref().filter(|_| reply.status == StatusCode::NOT_FOUND) {
            let request = service.request(CREATE_TABLE, namespace, "")?.with_body(staging);
            reply = service.client.read(&request.with_access()).await?;
        }
        Ok(reply.json::<Access>()?.at(&self.location))
    }
}
