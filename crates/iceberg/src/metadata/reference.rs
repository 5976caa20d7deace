//! Branches and tags, and how they move.

use rowmark_table::{self as model, ReferenceKind, ReferenceRetention};
use serde::{Deserialize, Serialize};

use super::{JsonObject, NO_SNAPSHOT, SnapshotLogEntry, TableMetadata};

pub(crate) const MAIN_BRANCH: &str = "main";
const BRANCH: &str = "branch";
const TAG: &str = "tag";

/// A branch or a tag.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Reference {
    pub snapshot_id: i64,
    #[serde(rename = "type")]
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_snapshots_to_keep: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_snapshot_age_ms: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_ref_age_ms: Option<i64>,
    #[serde(flatten)]
    other: JsonObject,
}

impl Reference {
    fn branch(snapshot_id: i64) -> Self {
        Self { snapshot_id, kind: BRANCH.into(), ..Self::default() }
    }

    pub fn is_branch(&self) -> bool {
        self.kind.eq_ignore_ascii_case(BRANCH)
    }
}

impl TableMetadata {
    /// Older writers record the main branch only as the current snapshot.
    pub fn reference(&self, name: &str) -> Option<model::Reference> {
        let stored = self.refs.get(name);
        let version = if name == MAIN_BRANCH { self.current_id()? } else { stored?.snapshot_id };
        let is_branch = stored.is_none_or(Reference::is_branch);
        let retention = stored.map(|stored| ReferenceRetention {
            max_age_ms: stored.max_ref_age_ms,
            min_snapshots: stored.min_snapshots_to_keep,
            max_snapshot_age_ms: stored.max_snapshot_age_ms,
        });
        Some(model::Reference {
            kind: if is_branch { ReferenceKind::Branch } else { ReferenceKind::Tag },
            version: Some(version),
            retention: retention.unwrap_or_default(),
        })
    }

    /// The id of the snapshot that a branch has reached.
    pub fn tip_id(&self, branch: &str) -> Option<i64> {
        self.reference(branch).filter(|it| it.kind == ReferenceKind::Branch)?.version
    }

    /// Whether a draft's branch is yet to get its first snapshot.
    pub fn is_unborn(&self, branch: &str) -> bool {
        self.tip_id(branch) == Some(NO_SNAPSHOT)
    }

    /// The branches other than the main one.
    pub fn side_branches(&self) -> impl Iterator<Item = &str> {
        let branches = self.refs.iter().filter(|(name, it)| it.is_branch() && *name != MAIN_BRANCH);
        branches.map(|(name, _)| name.as_str())
    }

    pub fn set_reference(&mut self, name: &str, to: &model::Reference, timestamp_ms: i64) {
        // Once there are references, readers look for the main branch among them.
        if let Some(current) = self.current_id() {
            self.refs.entry(MAIN_BRANCH.into()).or_insert(Reference::branch(current));
        }
        if let Some(id) = to.version.filter(|id| Some(*id) != self.tip_id(name)) {
            self.move_reference(name, id, timestamp_ms);
        }
        let stored = self.refs.entry(name.into()).or_insert(Reference::branch(NO_SNAPSHOT));
        stored.kind = if to.kind == ReferenceKind::Branch { BRANCH } else { TAG }.into();
        stored.max_ref_age_ms = to.retention.max_age_ms;
        stored.min_snapshots_to_keep = to.retention.min_snapshots;
        stored.max_snapshot_age_ms = to.retention.max_snapshot_age_ms;
    }

    /// Leaves the sequence number and the next row id as they are, even if it goes back.
    pub fn move_reference(&mut self, name: &str, snapshot_id: i64, timestamp_ms: i64) {
        let stored = self.refs.entry(name.into()).or_insert(Reference::branch(snapshot_id));
        stored.snapshot_id = snapshot_id;
        if name == MAIN_BRANCH {
            self.current_snapshot_id = Some(snapshot_id);
            let other = JsonObject::new();
            self.snapshot_log.push(SnapshotLogEntry { timestamp_ms, snapshot_id, other }.into());
        }
    }

    /// Leaves the table without rows, and with its history.
    pub fn remove_main_branch(&mut self) {
        self.refs.remove(MAIN_BRANCH);
        self.current_snapshot_id = None;
    }
}
