//! A table's metadata, as tables. A format lists plain records, and the engine makes rows of them.

mod records;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;

use crate::{PartitionSpec, Result, Schema};
pub use records::{
    BoundsById, Chronicle, FileContent, FileRecord, FileStatus, HistoryRecord, ManifestRecord,
    MetadataFileRecord, PartitionSummary, SnapshotRecord,
};

#[async_trait]
pub trait Inspection {
    /// What the columns of `table` depend on, or why the format has no such table.
    fn metadata_shape(&self, table: MetadataTable) -> Result<MetadataShape>;

    async fn chronicle(&self) -> Result<Chronicle>;

    async fn manifest_records(&self, span: SnapshotSpan) -> Result<Vec<ManifestRecord>>;

    /// A file comes once for each manifest that lists it, even if that lists it as deleted.
    async fn file_records(&self, wanted: FileSelection) -> Result<Vec<FileRecord>>;

    async fn metadata_load(&self) -> Result<MetadataLoad>;
}

/// What a table's metadata asks of a reader. A format leaves out what it does not have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MetadataLoad {
    pub versions: u64,
    pub manifests: Option<u64>,
    /// Those that a rewrite would merge.
    pub small_manifests: u64,
    pub commits_since_checkpoint: Option<u64>,
    /// What a reader has to support, beyond the format's oldest version.
    pub demands: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct MetadataShape {
    /// The columns that the records' metrics are of.
    pub schema: Arc<Schema>,
    /// Every spec that a file may have.
    pub specs: Vec<Arc<PartitionSpec>>,
    pub may_have_vectors: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SnapshotSpan {
    This,
    /// Every snapshot that the table still has.
    All,
}

#[derive(Clone, Copy, Debug)]
pub struct FileSelection {
    pub span: SnapshotSpan,
    pub data: bool,
    pub deletes: bool,
    /// Whether the records need their snapshots, which a format may have to search for.
    pub dated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetadataTable {
    Audit,
    Health,
    FileHealth,
    History,
    MetadataLogEntries,
    Snapshots,
    Refs,
    Partitions,
    PositionDeletes,
    Entries(SnapshotSpan),
    Files(SnapshotSpan),
    DataFiles(SnapshotSpan),
    DeleteFiles(SnapshotSpan),
    Manifests(SnapshotSpan),
}

const TABLES: [(&str, MetadataTable); 19] = {
    use MetadataTable::*;
    use SnapshotSpan::{All, This};
    [
        ("audit", Audit),
        ("health", Health),
        ("file_health", FileHealth),
        ("history", History),
        ("metadata_log_entries", MetadataLogEntries),
        ("snapshots", Snapshots),
        ("refs", Refs),
        ("partitions", Partitions),
        ("position_deletes", PositionDeletes),
        ("entries", Entries(This)),
        ("all_entries", Entries(All)),
        ("files", Files(This)),
        ("all_files", Files(All)),
        ("data_files", DataFiles(This)),
        ("all_data_files", DataFiles(All)),
        ("delete_files", DeleteFiles(This)),
        ("all_delete_files", DeleteFiles(All)),
        ("manifests", Manifests(This)),
        ("all_manifests", Manifests(All)),
    ]
};

impl MetadataTable {
    pub fn names<'a>() -> impl Iterator<Item = &'a str> {
        TABLES.iter().map(|(name, _)| *name)
    }

    /// Case never counts.
    pub fn named(name: &str) -> Option<Self> {
        TABLES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, table)| *table)
    }

    /// The snapshots that the rows are about.
    pub fn span(self) -> SnapshotSpan {
        use MetadataTable::*;
        match self {
            Audit | History | MetadataLogEntries | Snapshots | Refs => SnapshotSpan::All,
            Health | FileHealth | Partitions | PositionDeletes => SnapshotSpan::This,
            Entries(span) | Files(span) | DataFiles(span) | DeleteFiles(span) | Manifests(span) => {
                span
            }
        }
    }
}

impl fmt::Display for MetadataTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        TABLES.iter().filter(|(_, it)| it == self).try_for_each(|(name, _)| f.write_str(name))
    }
}
