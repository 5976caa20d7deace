//! The plain records that the rows of the metadata tables are made of.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{DataFile, Delete, Error, Reference};

/// What a table records of its past. Each list has the oldest first.
#[derive(Clone, Debug, Default)]
pub struct Chronicle {
    pub snapshots: Vec<SnapshotRecord>,
    pub history: Vec<HistoryRecord>,
    pub metadata_files: Vec<MetadataFileRecord>,
    /// By name.
    pub references: Vec<(String, Reference)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SnapshotRecord {
    pub id: i64,
    pub parent_id: Option<i64>,
    pub time_ms: i64,
    pub operation: Option<String>,
    pub manifest_list: Option<String>,
    pub summary: Option<BTreeMap<String, String>>,
}

/// The moment at which a snapshot became the current one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HistoryRecord {
    pub time_ms: i64,
    pub snapshot_id: i64,
    pub parent_id: Option<i64>,
    pub is_current_ancestor: bool,
}

/// The file that a commit wrote, and the snapshot that was current after it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MetadataFileRecord {
    pub time_ms: i64,
    pub path: String,
    pub snapshot_id: Option<i64>,
    pub schema_id: Option<i32>,
    pub sequence_number: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct ManifestRecord {
    pub path: String,
    pub length: u64,
    pub holds_deletes: bool,
    pub spec_id: i32,
    pub added_snapshot_id: i64,
    /// The numbers of added, existing and deleted files.
    pub file_counts: Option<[u64; 3]>,
    pub partitions: Option<Vec<PartitionSummary>>,
    /// The snapshot that lists the manifest.
    pub snapshot_id: i64,
    pub key_metadata: Option<Box<[u8]>>,
}

/// The values of one partition field within a manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionSummary {
    pub contains_null: bool,
    pub contains_nan: Option<bool>,
    pub lower: String,
    pub upper: String,
}

/// A data file, a delete file or a deletion vector.
#[derive(Clone, Debug, Default)]
pub struct FileRecord {
    pub status: FileStatus,
    /// The snapshot that gave the file its status, and its time, where they are still known.
    pub snapshot_id: Option<i64>,
    pub snapshot_time_ms: Option<i64>,
    pub file_sequence_number: Option<i64>,
    pub content: FileContent,
    /// As the table's metadata has it. A vector that lies within the metadata has none.
    pub path: Option<String>,
    /// In upper case.
    pub format: String,
    /// What files of every content have. Its path is where the file is now.
    pub file: Arc<DataFile>,
    /// The lower and upper bounds, in a format that stores its metrics by field id.
    pub encoded_bounds: Option<[BoundsById; 2]>,
    pub key_metadata: Option<Box<[u8]>>,
    pub equality_ids: Vec<i32>,
    pub referenced_data_file: Option<String>,
    pub vector: Option<Delete>,
    /// Why the file cannot be opened.
    pub read_refusal: Option<Error>,
}

pub type BoundsById = Arc<[(i32, Box<[u8]>)]>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileStatus {
    #[default]
    Existing = 0,
    Added = 1,
    Deleted = 2,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileContent {
    #[default]
    Data = 0,
    /// A position delete file or a vector.
    PositionDeletes = 1,
    EqualityDeletes = 2,
}
