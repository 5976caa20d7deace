//! The table properties that only Iceberg has.

use rowmark_table::{Properties, Result};

use crate::metadata::TableMetadata;

/// The property that sets a table's format version. It is not stored as one.
pub const FORMAT_VERSION: &str = "format-version";
pub(crate) const CURRENT_SNAPSHOT_ID: &str = "current-snapshot-id";
pub(crate) const FILE_FORMAT: &str = "format";

/// Other engines parse most numbers as 32-bit ones.
pub(crate) const INT_MAX: u32 = i32::MAX as u32;
const LONG_MAX: u64 = i64::MAX as u64;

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
