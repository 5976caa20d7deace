//! What a location says: which store, which bucket, which key.

use object_store::path::Path;
use rowmark_table::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cloud {
    Aws,
    Google,
    Azure,
}

/// A bucket or container, however its scheme was spelt.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BucketName {
    pub cloud: Cloud,
    pub name: String,
    /// Of an Azure account, as in `account.blob.core.windows.net`.
    pub host: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Address<'a> {
    pub location: &'a str,
    pub bucket: BucketName,
    pub key: Path,
}

/// The locations that some options are for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Prefix {
    Cloud(Cloud),
    Folder(BucketName, Path),
}

impl Cloud {
    pub const ALL: [Self; 3] = [Self::Aws, Self::Google, Self::Azure];

    fn of_scheme(scheme: &str) -> Option<Self> {
        match scheme.to_ascii_lowercase().as_str() {
            "s3" | "s3a" | "s3n" => Some(Self::Aws),
            "gs" | "gcs" => Some(Self::Google),
            "abfs" | "abfss" | "az" | "azure" | "wasb" | "wasbs" => Some(Self::Azure),
            _ => None,
        }
    }

    /// What its options and environment variables begin with.
    pub fn option_prefix(self) -> &'static str {
        match self {
            Self::Aws => "aws_",
            Self::Google => "google_",
            Self::Azure => "azure_",
        }
    }
}

impl BucketName {
    pub fn account(&self) -> Option<&str> {
        self.host.as_ref()?.split('.').next()
    }
}

impl<'a> Address<'a> {
    /// `None` for a location that is in no object store.
    pub fn parse(location: &'a str) -> Result<Option<Self>> {
        let Some((scheme, rest)) = location.split_once(":/") else { return Ok(None) };
        let Some(cloud) = Cloud::of_scheme(scheme) else { return Ok(None) };
        let rest = rest.strip_prefix('/').unwrap_or("/");
        let (authority, key) = rest.split_once('/').unwrap_or((rest, ""));
        let (name, host) = match authority.split_once('@') {
            Some((name, host)) if cloud == Cloud::Azure => (name, Some(host)),
            _ => (authority, None),
        };
        // Neither is quoted: people put keys and tokens there.
        if !is_plain(name) || !host.is_none_or(is_plain) {
            return Err(Error::invalid(format!("a {scheme}: location names no valid bucket"))
                .with_hint(format!(
                    "write {scheme}://bucket/path, and give credentials as options"
                )));
        }
        if key.split(['?', '&']).skip(1).any(|part| part.starts_with("sig=")) {
            return Err(Error::invalid(format!("a location in {authority} holds a SAS token"))
                .with_hint("give it as the option azure_storage_sas_token"));
        }
        let key = Path::parse(key).ok().filter(|_| !key.starts_with('/')).ok_or_else(|| {
            Error::unsupported(format!(
                "cannot reach {location}: in an object store, no part of a path may be empty, \
                 `.` or `..`, or hold a control character"
            ))
        })?;
        let host = host.map(|host| host.to_ascii_lowercase().replacen(".dfs.", ".blob.", 1));
        Ok(Some(Self { location, bucket: BucketName { cloud, name: name.to_owned(), host }, key }))
    }

    /// The prefixes that cover it, the longest first.
    pub fn prefixes(&self) -> impl Iterator<Item = Prefix> {
        std::iter::successors(Some(self.key.clone()), Path::parent)
            .map(|folder| Prefix::Folder(self.bucket.clone(), folder))
            .chain([Prefix::Cloud(self.bucket.cloud)])
    }
}

impl Prefix {
    /// `None` for a prefix that is in no object store.
    pub fn parse(prefix: &str) -> Result<Option<Self>> {
        if let Some(cloud) = Cloud::of_scheme(prefix.trim_end_matches([':', '/'])) {
            return Ok(Some(Self::Cloud(cloud)));
        }
        Ok(Address::parse(prefix)?.map(|it| Self::Folder(it.bucket, it.key)))
    }
}

/// Whether it can stand in a host name or a URL's path as it is.
pub(crate) fn is_plain(name: &str) -> bool {
    name.contains(|it: char| it.is_ascii_alphanumeric())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "-._$".contains(it))
}
