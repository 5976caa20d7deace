//! How options from the environment, the user and a catalog add up for one bucket.

pub(crate) mod names;

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use rowmark_table::{Error, Result};

use crate::address::Cloud;

/// Values may be secrets: never print them.
pub type Options = BTreeMap<String, String>;

/// The options of one cloud, under our names.
#[derive(Clone)]
pub(crate) struct Settings {
    cloud: Cloud,
    account: Option<String>,
    values: Options,
}

impl Settings {
    pub fn new(cloud: Cloud, account: Option<&str>) -> Self {
        Self { cloud, account: account.map(str::to_owned), values: Options::new() }
    }

    /// Lays `options` over these. If they hold any credentials, none of the earlier ones stay.
    #[must_use]
    pub fn with(mut self, options: &Options) -> Self {
        let layer = self.translate(options);
        if has_credentials(&layer) {
            let is_replaced =
                |name: &str| names::CREDENTIALS.contains(&name) || name == names::EXPIRY;
            self.values.retain(|name, _| !is_replaced(name));
        }
        self.values.extend(layer);
        self
    }

    pub fn has_credentials_in(&self, options: &Options) -> bool {
        has_credentials(&self.translate(options))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(is_true)
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.values.insert(name.to_owned(), value.into());
    }

    pub fn set_default(&mut self, name: &str, value: impl Into<String>) {
        self.values.entry(name.to_owned()).or_insert_with(|| value.into());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn expiry_ms(&self) -> Option<i64> {
        self.get(names::EXPIRY)?.parse().ok()
    }

    /// The texts that no message may hold, the longest first.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        for (name, value) in self.iter() {
            let is_secret = ["_key", "_secret", "_token", "_base64", "access_key_id", "proxy_url"];
            if is_secret.iter().any(|ending| name.ends_with(ending)) {
                let signatures = value.split(['?', '&']).filter_map(|it| it.strip_prefix("sig="));
                for secret in signatures.chain([value]) {
                    let decoded = percent_decode_str(secret).decode_utf8_lossy().into_owned();
                    secrets.extend([secret.to_owned(), decoded]);
                }
            }
        }
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }

    /// The HTTP client panics on what cannot be part of a header.
    pub fn check_characters(&self) -> Result<()> {
        let may_have_lines = ["google_service_account_key", "proxy_ca_certificate"];
        let is_odd = |(name, value): &(&str, &str)| {
            !may_have_lines.contains(name) && value.contains(char::is_control)
        };
        self.iter().find(is_odd).map_or(Ok(()), |(name, _)| {
            Err(Error::invalid(format!("the storage option {name} holds a control character")))
        })
    }

    fn translate(&self, options: &Options) -> Options {
        const ACCOUNT: &str = "azure_storage_account_name";
        let is_account =
            |key: &str| names::our_name(self.cloud, key).is_some_and(|it| it == ACCOUNT);
        let named = options.iter().find(|(key, _)| is_account(key)).map(|(_, it)| it.trim());
        let ours = self.account.as_deref().or(named).or(self.get(ACCOUNT));
        let is_ours = |account: &str| ours.is_none_or(|ours| ours == account);
        let mut layer = Options::new();
        for (key, value) in options {
            let (Some(name), value) = (names::our_name(self.cloud, key), value.trim()) else {
                continue;
            };
            let account = names::file_io(key).and_then(|(_, account)| account);
            if value.is_empty() || !account.is_none_or(is_ours) {
                continue;
            }
            match (key.as_str(), value) {
                _ if name == "azure_storage_connection_string" => {
                    layer.extend(connection_string(value));
                }
                ("s3.path-style-access", _) => {
                    drop(layer.insert(name, (!is_true(value)).to_string()))
                }
                ("s3.sse.type", "none") => {}
                ("s3.sse.type", _) => drop(layer.insert(name, encryption_type(value).to_owned())),
                _ => drop(layer.insert(name, value.to_owned())),
            }
        }
        if layer.get("aws_server_side_encryption").is_some_and(|it| it == "sse-c")
            && let Some(key) = layer.remove("aws_sse_kms_key_id")
        {
            layer.insert("aws_sse_customer_key_base64".to_owned(), key);
        }
        // One account's keys are never shown to another.
        if layer.get(ACCOUNT).is_some_and(|account| !is_ours(account)) {
            for name in ["account_name", "account_key", "sas_key", "endpoint"] {
                layer.remove(&format!("azure_storage_{name}"));
            }
        }
        layer
    }
}

/// The variables that are options of `cloud`.
pub(crate) fn of_environment(cloud: Cloud) -> Options {
    let variables = std::env::vars_os().filter_map(|(name, value)| {
        Some((name.into_string().ok()?.to_ascii_lowercase(), value.into_string().ok()?))
    });
    let our_spelling = |(name, value): (String, String)| match name.as_str() {
        "azure_storage_account" => ("azure_storage_account_name".to_owned(), value),
        "azure_storage_key" => ("azure_storage_account_key".to_owned(), value),
        "identity_endpoint" => ("azure_msi_endpoint".to_owned(), value),
        _ => (name, value),
    };
    // The AWS chain reads AWS_PROFILE itself, and ranks it below keys.
    let is_option = |name: &str| name.starts_with(cloud.option_prefix()) && name != "aws_profile";
    variables.map(our_spelling).filter(|(name, _)| is_option(name)).collect()
}

/// Only Iceberg's own names count, so that a server cannot name files of this machine.
pub(crate) fn of_catalog(properties: &Options) -> Options {
    let known = properties.iter().filter(|(key, _)| names::file_io(key).is_some());
    known.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn has_credentials(layer: &Options) -> bool {
    let is_switch = |name: &str| name.ends_with("_signature") || name.ends_with("_cli");
    let counts = |name: &str, value: &str| !is_switch(name) || is_true(value);
    layer.iter().any(|(name, it)| names::CREDENTIALS.contains(&name.as_str()) && counts(name, it))
}

fn is_true(value: &str) -> bool {
    ["1", "true", "on", "yes", "y"].iter().any(|it| it.eq_ignore_ascii_case(value))
}

fn encryption_type(iceberg_name: &str) -> &str {
    match iceberg_name {
        "s3" => "AES256",
        "kms" => "aws:kms",
        "dsse-kms" => "aws:kms:dsse",
        "custom" => "sse-c",
        other => other,
    }
}

/// Azure's `Name=value;...`, or the bare endpoint that Iceberg gives under that name.
fn connection_string(text: &str) -> Options {
    if text.starts_with("http") {
        return Options::from([("azure_storage_endpoint".to_owned(), text.to_owned())]);
    }
    let option = |part: &str| {
        let (field, value) = part.trim().split_once('=')?;
        let name = match field {
            "AccountName" => "account_name",
            "AccountKey" => "account_key",
            "BlobEndpoint" => "endpoint",
            "SharedAccessSignature" => "sas_key",
            "UseDevelopmentStorage" => "use_emulator",
            _ => return None,
        };
        Some((format!("azure_storage_{name}"), value.to_owned()))
    };
    text.split(';').filter_map(option).collect()
}
