//! The names of options. Each has one name of ours, mostly `object_store`'s, and other spellings.

use object_store::ClientConfigKey;
use object_store::aws::AmazonS3ConfigKey;
use object_store::azure::AzureConfigKey;
use object_store::gcp::GoogleConfigKey;
use rowmark_table::{Error, Result};

use crate::address::Cloud;

pub(crate) const CACHE_FOLDER: &str = "cache_folder";
pub(crate) const CACHE_SIZE: &str = "cache_size";
pub(crate) const MAX_RETRIES: &str = "max_retries";
/// When the credentials beside it run out. Only a catalog says so.
pub(crate) const EXPIRY: &str = "expires_at_ms";

/// A way to prove who we are. One place gives all of these, so that two never mix.
pub(super) const CREDENTIALS: &[&str] = &[
    "aws_access_key_id",
    "aws_profile",
    "aws_secret_access_key",
    "aws_session_token",
    "aws_skip_signature",
    "azure_federated_token_file",
    "azure_skip_signature",
    "azure_storage_account_key",
    "azure_storage_client_secret",
    "azure_storage_connection_string",
    "azure_storage_sas_key",
    "azure_storage_token",
    "azure_use_azure_cli",
    "google_application_credentials",
    "google_service_account",
    "google_service_account_key",
    "google_skip_signature",
    "google_token",
];

const SETTINGS: &[&str] = &[
    "aws_checksum_algorithm",
    "aws_endpoint",
    "aws_region",
    "aws_request_payer",
    "aws_s3_express",
    "aws_server_side_encryption",
    "aws_sse_bucket_key_enabled",
    "aws_sse_customer_key_base64",
    "aws_sse_kms_key_id",
    "aws_unsigned_payload",
    "aws_virtual_hosted_style_request",
    "azure_msi_endpoint",
    "azure_msi_resource_id",
    "azure_object_id",
    "azure_storage_account_name",
    "azure_storage_authority_host",
    "azure_storage_client_id",
    "azure_storage_endpoint",
    "azure_storage_tenant_id",
    "azure_storage_use_emulator",
    "google_base_url",
];

const FOR_ALL_CLOUDS: &[&str] = &["allow_http", "connect_timeout", "proxy_url", "timeout"];

/// Iceberg's FileIO properties. Those of Azure may end in an account or its host.
const FILE_IO: &[(&str, &str)] = &[
    ("adls.account-key", "azure_storage_account_key"),
    ("adls.account-name", "azure_storage_account_name"),
    ("adls.auth.shared-key.account.key", "azure_storage_account_key"),
    ("adls.auth.shared-key.account.name", "azure_storage_account_name"),
    ("adls.client-id", "azure_storage_client_id"),
    ("adls.client-secret", "azure_storage_client_secret"),
    ("adls.connection-string", "azure_storage_connection_string"),
    ("adls.sas-token", "azure_storage_sas_key"),
    ("adls.sas-token-expires-at-ms", EXPIRY),
    ("adls.tenant-id", "azure_storage_tenant_id"),
    ("adls.token", "azure_storage_token"),
    ("client.region", "aws_region"),
    ("gcs.no-auth", "google_skip_signature"),
    ("gcs.oauth2.token", "google_token"),
    ("gcs.oauth2.token-expires-at", EXPIRY),
    ("gcs.service.host", "google_base_url"),
    ("s3.access-key-id", "aws_access_key_id"),
    ("s3.endpoint", "aws_endpoint"),
    ("s3.path-style-access", "aws_virtual_hosted_style_request"),
    ("s3.region", "aws_region"),
    ("s3.secret-access-key", "aws_secret_access_key"),
    ("s3.session-token", "aws_session_token"),
    ("s3.session-token-expires-at-ms", EXPIRY),
    ("s3.sse.key", "aws_sse_kms_key_id"),
    ("s3.sse.type", "aws_server_side_encryption"),
];

/// Whether `key` is an option of some store.
pub fn is_option(key: &str) -> bool {
    Cloud::ALL.iter().any(|cloud| our_name(*cloud, key).is_some())
}

/// Refuses a key that means nothing, or that could send one store's secret to another.
pub(crate) fn check(key: &str, clouds: &[Cloud]) -> Result<()> {
    let mut meanings: Vec<_> = clouds.iter().filter_map(|it| our_name(*it, key)).collect();
    meanings.dedup();
    match meanings.as_slice() {
        [_] => Ok(()),
        [] if is_option(key) => {
            Err(Error::invalid(format!("the storage option `{key}` is for another kind of store")))
        }
        [] => {
            let ours =
                [CREDENTIALS, SETTINGS, FOR_ALL_CLOUDS, &[CACHE_FOLDER, CACHE_SIZE]].concat();
            let names = ours.into_iter().chain(FILE_IO.iter().map(|it| it.0)).chain([MAX_RETRIES]);
            Err(Error::invalid(format!("there is no storage option `{key}`"))
                .suggesting(key, names))
        }
        _ => {
            Err(Error::invalid(format!("the storage option `{key}` does not say for which store"))
                .with_hint(format!("write {}", meanings.join(" or "))))
        }
    }
}

/// What `key` means to one cloud.
pub(super) fn our_name(cloud: Cloud, key: &str) -> Option<String> {
    if let Some((name, _)) = file_io(key) {
        let is_for_cloud = match key.split('.').next() {
            Some("adls") => cloud == Cloud::Azure,
            Some("gcs") => cloud == Cloud::Google,
            _ => cloud == Cloud::Aws,
        };
        return is_for_cloud.then(|| name.to_owned());
    }
    let parsed = match cloud {
        Cloud::Aws => key.parse().ok().map(|key| match key {
            AmazonS3ConfigKey::S3Endpoint => "aws_endpoint".to_owned(),
            AmazonS3ConfigKey::DefaultRegion => "aws_region".to_owned(),
            other => other.as_ref().to_owned(),
        }),
        Cloud::Google => key.parse().ok().map(|it: GoogleConfigKey| it.as_ref().to_owned()),
        Cloud::Azure => key.parse().ok().map(|it: AzureConfigKey| it.as_ref().to_owned()),
    };
    let name = parsed.unwrap_or_else(|| key.to_owned());
    let is_listed = [CREDENTIALS, SETTINGS].iter().any(|names| names.contains(&name.as_str()));
    let is_shared = name == MAX_RETRIES || name.parse::<ClientConfigKey>().is_ok();
    (is_shared || (is_listed && name.starts_with(cloud.option_prefix()))).then_some(name)
}

/// Our name for a FileIO property, and the Azure account to which it is limited.
pub(super) fn file_io(key: &str) -> Option<(&'static str, Option<&str>)> {
    FILE_IO.iter().find_map(|(theirs, ours)| match key.strip_prefix(theirs)? {
        "" => Some((*ours, None)),
        rest if key.starts_with("adls.") => {
            Some((*ours, rest.strip_prefix('.')?.split('.').next()))
        }
        _ => None,
    })
}
