//! Reading table properties. A value that makes no sense is an error, never the default.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use rowmark_table::{Error, Result, RetryPolicy};

use crate::metadata::TableMetadata;

/// The property that sets a table's format version. It is not stored as one.
pub const FORMAT_VERSION: &str = "format-version";
pub(crate) const CURRENT_SNAPSHOT_ID: &str = "current-snapshot-id";
pub(crate) const FILE_FORMAT: &str = "format";

/// Other engines parse most numbers as 32-bit ones.
pub(crate) const INT_MAX: u32 = i32::MAX as u32;
pub(crate) const LONG_MAX: u64 = i64::MAX as u64;

#[derive(Clone, Copy)]
pub(crate) struct Properties<'a>(pub &'a BTreeMap<String, String>);

/// How metadata is written.
#[derive(Debug)]
pub(crate) struct CommitSettings {
    pub metadata_folder: String,
    pub gzip_metadata: bool,
    pub previous_versions: usize,
    pub delete_after_commit: bool,
    pub manifest_bytes: usize,
    /// How many small manifests it takes to merge them; `None` is never.
    pub merge_count: Option<usize>,
}

impl<'a> Properties<'a> {
    /// `parse` gets the value in lower case. `expected` ends the sentence "it must be".
    pub fn get<T>(
        self,
        key: &str,
        expected: impl Display,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.0.get(key) else { return Ok(None) };
        let refusal = || {
            Error::invalid(format!("the table property {key} is '{value}', but must be {expected}"))
        };
        parse(&value.to_ascii_lowercase()).map(Some).ok_or_else(refusal)
    }

    pub fn flag(self, key: &str) -> Result<Option<bool>> {
        self.get(key, "true or false", |value| value.parse().ok())
    }

    pub fn number<T>(self, key: &str, range: RangeInclusive<T>) -> Result<Option<T>>
    where
        T: FromStr + PartialOrd + Display,
    {
        let expected = format_args!("a whole number from {} to {}", range.start(), range.end());
        self.get(key, expected, |value| value.parse().ok().filter(|it| range.contains(it)))
    }

    /// The keys that start with `prefix`, each with the rest of it.
    pub fn keys_under(self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.keys().filter_map(move |key| Some((key.as_str(), key.strip_prefix(prefix)?)))
    }

    pub fn allows_deleting_files(self) -> Result<bool> {
        Ok(self.flag("gc.enabled")?.unwrap_or(true))
    }

    pub fn retry(self) -> Result<RetryPolicy> {
        let time = |key: &str, default: Duration| {
            let millis = self.number(&format!("commit.retry.{key}"), 0..=INT_MAX)?;
            Ok::<_, Error>(millis.map_or(default, |millis| Duration::from_millis(millis.into())))
        };
        let default = RetryPolicy::default();
        let min_wait = time("min-wait-ms", default.min_wait)?;
        Ok(RetryPolicy {
            max_retries: self.number("commit.retry.num-retries", 0..=INT_MAX)?,
            min_wait,
            max_wait: time("max-wait-ms", default.max_wait.max(min_wait))?,
            total_time: time("total-timeout-ms", default.total_time)?,
        })
    }
}

impl CommitSettings {
    pub fn of(metadata: &TableMetadata) -> Result<Self> {
        let properties = Properties(&metadata.properties);
        let gzip = properties.get("write.metadata.compression-codec", "none or gzip", |codec| {
            matches!(codec, "none" | "gzip").then_some(codec == "gzip")
        })?;
        let previous = properties.number("write.metadata.previous-versions-max", 0..=INT_MAX)?;
        let delete = properties.flag("write.metadata.delete-after-commit.enabled")?;
        let bytes = properties.number("commit.manifest.target-size-bytes", 1..=LONG_MAX)?;
        let merges = properties.flag("commit.manifest-merge.enabled")?.unwrap_or(true);
        let count = properties.number("commit.manifest.min-count-to-merge", 0..=INT_MAX)?;
        Ok(Self {
            metadata_folder: metadata_folder(metadata),
            gzip_metadata: gzip.unwrap_or(false),
            previous_versions: previous.unwrap_or(100).max(1) as usize,
            delete_after_commit: delete.unwrap_or(false),
            manifest_bytes: bytes.unwrap_or(8 << 20).try_into().unwrap_or(usize::MAX),
            merge_count: merges.then_some(count.unwrap_or(100) as usize),
        })
    }
}

pub(crate) fn data_folder(metadata: &TableMetadata) -> String {
    folder(metadata, "data")
}

pub(crate) fn metadata_folder(metadata: &TableMetadata) -> String {
    folder(metadata, "metadata")
}

/// A relative path lies below the table's location.
fn folder(metadata: &TableMetadata, kind: &str) -> String {
    let chosen = metadata.properties.get(&format!("write.{kind}.path"));
    let path =
        chosen.map(|it| it.trim_end_matches('/')).filter(|it| !it.is_empty()).unwrap_or(kind);
    if path.starts_with('/') {
        format!("file://{path}")
    } else if path.split_once(":/").is_some_and(|(scheme, _)| !scheme.contains('/')) {
        path.to_owned()
    } else {
        format!("{}/{path}", metadata.location.trim_end_matches('/'))
    }
}
