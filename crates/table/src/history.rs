//! What `DESCRIBE HISTORY` and `DESCRIBE DETAIL` tell, in the words that Delta Lake made familiar.

use std::collections::BTreeMap;

use chrono::DateTime;
use itertools::Itertools;

use crate::{Audit, Change, Delete, LiveFile, Operation};

/// What tables record as the writer of our commits.
pub const ENGINE: &str = concat!("rowmark/", env!("CARGO_PKG_VERSION"));

/// One commit. Whatever its writer did not record is missing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CommitRecord {
    /// What `VERSION AS OF` takes.
    pub version: i64,
    /// What `TIMESTAMP AS OF` goes by.
    pub time_ms: i64,
    pub user_id: Option<String>,
    pub user_name: Option<String>,
    pub operation: Option<String>,
    pub parameters: Option<BTreeMap<String, String>>,
    /// The fields of the job, and of the notebook, that made the commit.
    pub job: Option<BTreeMap<String, String>>,
    pub notebook: Option<BTreeMap<String, String>>,
    pub cluster_id: Option<String>,
    pub read_version: Option<i64>,
    pub isolation_level: Option<String>,
    pub is_blind_append: Option<bool>,
    pub metrics: Option<BTreeMap<String, String>>,
    pub user_metadata: Option<String>,
    pub engine: Option<String>,
    pub audit: Audit,
}

/// The facts about one state of a table that [`TableInfo`](crate::TableInfo) lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Details {
    pub id: Option<String>,
    pub created_ms: Option<i64>,
    pub modified_ms: Option<i64>,
    /// Live data files, and their bytes.
    pub files: u64,
    pub bytes: u64,
    /// The least versions of the format that a reader and a writer have to know.
    pub reader_version: i32,
    pub writer_version: i32,
    pub features: Vec<String>,
}

impl Change {
    /// The `operationMetrics` of the commit.
    pub fn metrics(&self) -> BTreeMap<&'static str, u64> {
        let (rows, work) = (self.rows, self.work);
        let bytes_added = self.add.iter().map(|file| file.size).sum();
        let bytes_removed = self.remove.iter().map(|live| live.file.size).sum();
        let (added, removed) = (self.add.len() as u64, self.remove.len() as u64);
        let (feed_files, vectors_added) = (self.feed.len() as u64, self.mark.len() as u64);
        // A vector that is replaced counts as updated, and also as added and as removed.
        let vectors_updated = count_marked(self.mark.iter().map(|marks| &marks.file));
        let vectors_removed = vectors_updated + count_marked(&self.remove);
        let times = [
            ("executionTimeMs", work.planning + work.scanning + work.rewriting),
            ("scanTimeMs", work.scanning),
            ("rewriteTimeMs", work.rewriting),
        ]
        .map(|(name, time)| (name, time.as_millis() as u64));

        let of_files = [
            ("numCopiedRows", work.copied),
            ("numAddedFiles", added),
            ("numRemovedFiles", removed),
            ("numAddedBytes", bytes_added),
            ("numRemovedBytes", bytes_removed),
            ("numAddedChangeFiles", feed_files),
            ("numDeletionVectorsAdded", vectors_added),
            ("numDeletionVectorsRemoved", vectors_removed),
            ("numDeletionVectorsUpdated", vectors_updated),
        ];
        let of_write = [
            ("numFiles", added),
            ("numOutputRows", rows.inserted),
            ("numOutputBytes", bytes_added),
        ];
        let metrics = match self.operation {
            Operation::Restore | Operation::Scrub | Operation::CleanUp => Vec::new(),
            Operation::Compact | Operation::Purge => {
                let sizes = self.add.iter().map(|file| file.size).sorted().collect_vec();
                let quartile = |quarters: usize| {
                    let index = (sizes.len() * quarters / 4).min(sizes.len().saturating_sub(1));
                    sizes.get(index).copied().unwrap_or_default()
                };
                vec![
                    ("numAddedFiles", added),
                    ("numRemovedFiles", removed),
                    ("numAddedBytes", bytes_added),
                    ("numRemovedBytes", bytes_removed),
                    ("minFileSize", quartile(0)),
                    ("p25FileSize", quartile(1)),
                    ("p50FileSize", quartile(2)),
                    ("p75FileSize", quartile(3)),
                    ("maxFileSize", quartile(4)),
                    ("numDeletionVectorsRemoved", vectors_removed),
                ]
            }
            Operation::RewritePositions | Operation::ResolveKeys => vec![
                ("numRewrittenDeleteFiles", self.repack.retire.len() as u64),
                ("numAddedDeleteFiles", vectors_added),
            ],
            Operation::RewriteManifests => {
                let regrouping = self.repack.regrouping.as_ref();
                vec![
                    ("numRewrittenManifests", regrouping.map_or(0, |it| it.replaced.len() as u64)),
                    ("numAddedManifests", regrouping.map_or(0, |it| it.added as u64)),
                ]
            }
            Operation::Define if self.is_empty() => Vec::new(),
            Operation::Define | Operation::Insert => of_write.into(),
            Operation::Overwrite => {
                let replaced = [("numRemovedFiles", removed), ("numRemovedBytes", bytes_removed)];
                [&of_write[..], &replaced].concat()
            }
            Operation::Delete => {
                [&[("numDeletedRows", rows.deleted)][..], &of_files, &times].concat()
            }
            Operation::Update => {
                [&[("numUpdatedRows", rows.updated)][..], &of_files, &times].concat()
            }
            Operation::Merge => {
                let of_merge = [
                    ("numSourceRows", work.source_rows),
                    ("numOutputRows", rows.inserted + rows.updated + work.copied),
                    ("numTargetRowsInserted", rows.inserted),
                    ("numTargetRowsUpdated", rows.updated),
                    ("numTargetRowsMatchedUpdated", rows.updated - work.updated_unmatched),
                    ("numTargetRowsNotMatchedBySourceUpdated", work.updated_unmatched),
                    ("numTargetRowsDeleted", rows.deleted),
                    ("numTargetRowsMatchedDeleted", rows.deleted - work.deleted_unmatched),
                    ("numTargetRowsNotMatchedBySourceDeleted", work.deleted_unmatched),
                    ("numTargetRowsCopied", work.copied),
                    ("numTargetFilesAdded", added),
                    ("numTargetFilesRemoved", removed),
                    ("numTargetBytesAdded", bytes_added),
                    ("numTargetBytesRemoved", bytes_removed),
                    ("numTargetChangeFilesAdded", feed_files),
                    ("numTargetDeletionVectorsAdded", vectors_added),
                    ("numTargetDeletionVectorsRemoved", vectors_removed),
                    ("numTargetDeletionVectorsUpdated", vectors_updated),
                    ("materializeSourceTimeMs", work.planning.as_millis() as u64),
                ];
                [&of_merge[..], &times].concat()
            }
        };
        metrics.into_iter().collect()
    }
}

/// How many of `files` have rows marked by position.
fn count_marked<'a>(files: impl IntoIterator<Item = &'a LiveFile>) -> u64 {
    let is_positional = |delete: &Delete| !matches!(delete, Delete::Equality(_));
    files.into_iter().filter(|live| live.deletes.iter().any(is_positional)).count() as u64
}

pub fn spell_time(millis: i64) -> String {
    DateTime::from_timestamp_millis(millis).map_or(format!("{millis} ms"), |time| time.to_string())
}
