//! An `object_store` client for one bucket and one set of credentials. It never retries: we do,
//! so that each try has fresh credentials and we know which tries may have had an effect.

use std::sync::Arc;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::{ObjectStore, RetryConfig, StaticCredentialProvider};
use rowmark_table::{Error, Result};
use url::Url;

use crate::address::{BucketName, Cloud, is_plain};
use crate::aws;
use crate::failure::{innermost, without_secrets};
use crate::options::{Settings, names};
use crate::transport::Transport;

const DEFAULT_RETRIES: u32 = 8;
const RENEWAL_MARGIN_MS: i64 = 300_000;
const MIN_USE_MS: i64 = 1000;
const AZURE_DOMAINS: [&str; 4] = [
    ".blob.core.windows.net",
    ".blob.core.chinacloudapi.cn",
    ".blob.core.usgovcloudapi.net",
    ".blob.fabric.microsoft.com",
];

pub(crate) trait Backend: ObjectStore + MultipartStore + PaginatedListStore {}

impl<T: ObjectStore + MultipartStore + PaginatedListStore> Backend for T {}

pub(crate) struct Client {
    pub store: Arc<dyn Backend>,
    /// `None` for the cloud's own service.
    pub endpoint: Option<String>,
    pub secrets: Vec<String>,
    pub expiry_ms: Option<i64>,
    /// Whether a new client from the same settings would have the same credentials.
    pub is_static: bool,
    pub max_retries: u32,
    pub lists_in_order: bool,
}

impl Client {
    pub async fn new(bucket: &BucketName, given: Settings, transport: &Transport) -> Result<Self> {
        let keys = ["aws_access_key_id", "google_token", "azure_storage_account_key"];
        let keys = keys.into_iter().chain(["azure_storage_sas_key", "azure_storage_token"]);
        let is_static = keys.into_iter().any(|name| given.get(name).is_some());
        let mut settings = match bucket.cloud {
            Cloud::Aws => aws::complete(given).await?,
            Cloud::Google | Cloud::Azure => given,
        };
        settings.check_characters()?;
        settings.set_default("timeout", "60s");
        let endpoint = match bucket.cloud {
            Cloud::Aws => locate_s3(bucket, &mut settings)?,
            Cloud::Google => endpoint(&mut settings, "google_base_url")?,
            Cloud::Azure => locate_azure(bucket, &mut settings)?,
        };
        let secrets = settings.secrets();
        let store = build(bucket, &settings, transport.clone()).map_err(|error| {
            let cause = without_secrets(&innermost(&error), &secrets);
            Error::invalid(format!("the storage options are not usable: {cause}"))
        })?;
        Ok(Self {
            store,
            endpoint: endpoint.map(String::from),
            secrets,
            expiry_ms: settings.expiry_ms(),
            is_static,
            max_retries: settings.get(names::MAX_RETRIES).map_or(Ok(DEFAULT_RETRIES), retries)?,
            lists_in_order: !settings.is_on("aws_s3_express"),
        })
    }
}

pub(crate) fn retries(text: &str) -> Result<u32> {
    text.parse().map_err(|_| Error::invalid("the storage option max_retries is no whole number"))
}

/// When to replace credentials: well before they expire, but not for every request.
pub(crate) fn renewal_time(now_ms: i64, expiry_ms: Option<i64>) -> i64 {
    expiry_ms.map_or(i64::MAX, |expiry_ms| {
        let life_ms = expiry_ms.saturating_sub(now_ms);
        now_ms.saturating_add((life_ms - (life_ms / 2).min(RENEWAL_MARGIN_MS)).max(MIN_USE_MS))
    })
}

fn build(
    bucket: &BucketName,
    settings: &Settings,
    transport: Transport,
) -> object_store::Result<Arc<dyn Backend>> {
    macro_rules! configured {
        ($builder:expr) => {
            settings
                .iter()
                .filter_map(|(name, value)| Some((name.parse().ok()?, value)))
                .fold($builder, |builder, (key, value)| builder.with_config(key, value))
                .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
                .with_http_connector(transport)
        };
    }
    Ok(match bucket.cloud {
        Cloud::Aws => {
            Arc::new(configured!(AmazonS3Builder::new()).with_bucket_name(&bucket.name).build()?)
        }
        Cloud::Azure => Arc::new(
            configured!(MicrosoftAzureBuilder::new()).with_container_name(&bucket.name).build()?,
        ),
        Cloud::Google => {
            let mut builder = configured!(GoogleCloudStorageBuilder::new());
            if let Some(token) = settings.get("google_token") {
                let token = GcpCredential { bearer: token.to_owned() };
                builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(token)));
            }
            Arc::new(builder.with_bucket_name(&bucket.name).build()?)
        }
    })
}

fn locate_s3(bucket: &BucketName, settings: &mut Settings) -> Result<Option<Url>> {
    const BY_HOST: &str = "aws_virtual_hosted_style_request";
    if !settings.get("aws_region").is_none_or(is_plain) {
        return Err(Error::invalid("the storage option aws_region is no region's name"));
    }
    let Some(url) = endpoint(settings, "aws_endpoint")? else {
        // No certificate covers a host with further dots in it.
        let fits_host = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-';
        settings.set_default(BY_HOST, bucket.name.chars().all(fits_host).to_string());
        return Ok(None);
    };
    let own_host = format!("{}.", bucket.name);
    match url.domain().filter(|_| settings.is_on(BY_HOST)) {
        Some(host) if host.starts_with(&own_host) => {}
        Some(_) => {
            let with_bucket = url.as_str().replacen("://", &format!("://{own_host}"), 1);
            settings.set("aws_endpoint", with_bucket);
            endpoint(settings, "aws_endpoint")?;
        }
        None => settings.set(BY_HOST, "false"),
    }
    Ok(Some(url))
}

fn locate_azure(bucket: &BucketName, settings: &mut Settings) -> Result<Option<Url>> {
    if let Some(account) = bucket.account() {
        settings.set("azure_storage_account_name", account);
    }
    endpoint(settings, "azure_storage_authority_host")?;
    endpoint(settings, "azure_msi_endpoint")?;
    let url = endpoint(settings, "azure_storage_endpoint")?;
    if url.is_some() || settings.is_on("azure_storage_use_emulator") {
        return Ok(url);
    }
    match &bucket.host {
        // A table can name any location, and must not lead our token to a stranger's host.
        Some(host) if !AZURE_DOMAINS.iter().any(|domain| host.ends_with(domain)) => {
            return Err(Error::invalid(format!("{host} is no host of Azure Storage"))
                .with_hint("set azure_storage_endpoint to reach another"));
        }
        Some(host) => settings.set("azure_storage_endpoint", format!("https://{host}")),
        None if settings.get("azure_storage_account_name").is_none() => {
            return Err(Error::invalid("the location names no storage account").with_hint(
                "write abfss://container@account.dfs.core.windows.net/path, \
                 or set azure_storage_account_name",
            ));
        }
        None => {}
    }
    Ok(None)
}

/// Checks and tidies a URL among the settings. Whoever writes `http://` means it.
fn endpoint(settings: &mut Settings, name: &str) -> Result<Option<Url>> {
    let Some(text) = settings.get(name) else { return Ok(None) };
    let is_usable = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && !url.as_str().contains(['@', '?', '#'])
            && url.domain().is_none_or(is_plain)
    };
    let url = Url::parse(text).ok().filter(is_usable).ok_or_else(|| {
        Error::invalid(format!("the storage option {name} is not of the form https://host[:port]"))
    })?;
    settings.set(name, url.as_str().trim_end_matches('/'));
    if url.scheme() == "http" {
        settings.set_default("allow_http", "true");
        if !settings.is_on("allow_http") {
            return Err(Error::invalid(format!("{name} is not encrypted, and allow_http is off")));
        }
    }
    Ok(Some(url))
}
