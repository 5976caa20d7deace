//! Whether a change still holds after others have committed first.

use std::collections::HashSet;
use std::sync::Arc;

use crate::{Change, DataFile, Delete, DeleteId, Filter, Match, Partition, ScanPlan, StoredDelete};

/// The part of a table that a statement's result depends on.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    filters: Vec<Filter>,
    paths: HashSet<String>,
    has_metadata: bool,
}

/// What others did between a transaction's base and the head, taken from the files that their
/// commits list and never from their labels.
#[derive(Clone, Debug, Default)]
pub struct Winners {
    /// The schema, partitioning, sort order, format version or write properties differ, the table
    /// is another one, or the base is no longer an ancestor of the head.
    pub redefined: bool,
    pub added: Vec<Arc<DataFile>>,
    /// Paths of data files that were removed, or that gained or lost a delete of their own.
    pub touched: HashSet<String>,
    /// Partitions that gained or lost a delete that names no single data file. An unpartitioned
    /// one stands for the whole table.
    pub delete_scopes: Vec<Partition>,
    /// Deletes that left the table, where the format lists them apart from data files.
    pub lost_deletes: HashSet<DeleteId>,
    /// Paths of manifests that are no longer listed as they were.
    pub lost_manifests: HashSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The statement would do exactly the same on the new head: commit its change there.
    Rebase,
    /// Throw the change away and run the statement on the new head.
    RunAgain,
}

impl Reads {
    /// Notes a scan. A statement without one, such as a plain insert, conflicts with no write.
    pub fn record(&mut self, filter: &Filter, plan: &ScanPlan) {
        self.filters.push(filter.clone());
        self.paths.extend(plan.files.iter().map(|live| live.file.path.clone()));
    }

    /// Notes that a metadata table was read, which any commit may change.
    pub fn record_metadata(&mut self) {
        self.has_metadata = true;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.filters.is_empty() && !self.has_metadata
    }

    fn may_include(&self, evidence: &impl crate::Evidence) -> bool {
        self.filters.iter().any(|filter| filter.test(evidence) != Match::None)
    }
}

pub fn judge(reads: &Reads, change: &Change, winners: &Winners) -> Verdict {
    let mut our_paths = reads.paths.iter().map(String::as_str).chain(change.touched_paths());
    let collides = winners.redefined
        || reads.has_metadata
        || our_paths.any(|path| winners.touched.contains(path))
        || winners.added.iter().any(|file| reads.may_include(file.as_ref()))
        || winners.delete_scopes.iter().any(|scope| reads.may_include(scope))
        || winners.took_inputs_of(change)
        || winners.added.iter().any(|it| change.repack.retire.iter().any(|by| may_need(it, by)));
    if collides { Verdict::RunAgain } else { Verdict::Rebase }
}

impl Winners {
    /// Whether a delete that `change` applies or retires has gone, or a manifest that it replaces.
    fn took_inputs_of(&self, change: &Change) -> bool {
        let applied = change.touched().flat_map(|live| &live.deletes).filter_map(Delete::id);
        let mut deletes = applied.chain(change.repack.retire.iter().map(|it| it.id.clone()));
        let mut manifests = change.repack.regrouping.iter().flat_map(|it| &it.replaced);
        !self.lost_deletes.is_empty() && deletes.any(|id| self.lost_deletes.contains(&id))
            || manifests.any(|path| self.lost_manifests.contains(path))
    }
}

/// A file that is added with an old sequence number, as by a compaction, is subject to old deletes.
/// A vector names one file, which is among those that a change touches, or else has gone.
fn may_need(file: &DataFile, delete: &StoredDelete) -> bool {
    !delete.is_vector()
        && file.sequence_number <= delete.sequence_number
        && (delete.partition.spec.is_unpartitioned() || delete.partition == file.partition)
}
