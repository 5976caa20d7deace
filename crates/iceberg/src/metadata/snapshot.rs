//! Snapshots, and the two logs.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{JsonObject, MAIN_BRANCH, NO_SNAPSHOT, Summary, TableMetadata, or_empty};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct StoredSnapshot {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequence_number: Option<i64>,
    pub snapshot_id: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_snapshot_id: Option<i64>,
    pub timestamp_ms: i64,
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "Summary::is_empty")]
    pub summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest_list: Option<String>,
    /// What early writers of version 1 had in place of a manifest list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifests: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_id: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added_rows: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_id: Option<String>,
    #[serde(flatten)]
    pub other: JsonObject,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct SnapshotLogEntry {
    pub timestamp_ms: i64,
    pub snapshot_id: i64,
    #[serde(flatten)]
    pub(super) other: JsonObject,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct MetadataLogEntry {
    pub timestamp_ms: i64,
    pub metadata_file: String,
    #[serde(flatten)]
    pub other: JsonObject,
}

impl StoredSnapshot {
    /// A value in the summary.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.summary.get(key)
    }

    /// The summary's keys with their texts.
    pub fn notes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.summary.texts()
    }

    /// A number in the summary.
    pub fn counter(&self, key: &str) -> Option<u64> {
        self.text(key)?.parse().ok()
    }
}

impl TableMetadata {
    pub fn current_id(&self) -> Option<i64> {
        let main = || self.refs.get(MAIN_BRANCH).map(|main| main.snapshot_id);
        self.current_snapshot_id.filter(|id| *id != NO_SNAPSHOT).or_else(main)
    }

    pub fn current_snapshot(&self) -> Option<&Arc<StoredSnapshot>> {
        self.snapshot_by_id(self.current_id()?)
    }

    pub fn snapshot_by_id(&self, id: i64) -> Option<&Arc<StoredSnapshot>> {
        self.snapshots.iter().rfind(|snapshot| snapshot.snapshot_id == id)
    }

    /// The snapshot `id`, its parent and so on, as far as the line is unbroken.
    pub fn ancestors(&self, id: Option<i64>) -> impl Iterator<Item = i64> {
        let snapshots = self.snapshots.iter();
        let parents: HashMap<i64, Option<i64>> =
            snapshots.map(|snapshot| (snapshot.snapshot_id, snapshot.parent_snapshot_id)).collect();
        // The limit ends a line that runs in a circle.
        std::iter::successors(id, move |id| *parents.get(id)?).take(self.snapshots.len() + 1)
    }

    /// Whether the snapshot `id` is `ancestor`, or comes from it.
    pub fn descends_from(&self, id: Option<i64>, ancestor: i64) -> bool {
        self.ancestors(id).any(|id| id == ancestor)
    }

    /// Adds a snapshot, and moves `branch` to it.
    pub fn advance(&mut self, branch: &str, snapshot: StoredSnapshot) {
        self.last_sequence_number = snapshot.sequence_number;
        if let Some((first, count)) = snapshot.first_row_id.zip(snapshot.added_rows) {
            self.next_row_id = Some(first + count);
        }
        self.move_reference(branch, snapshot.snapshot_id, snapshot.timestamp_ms);
        self.snapshots.push(Arc::new(snapshot));
    }
}
