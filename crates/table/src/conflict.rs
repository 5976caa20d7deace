//! Whether a change still holds after others have committed first.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::{
    Audit, Change, DataFile, DeleteId, Filter, LiveFile, Match, Operation, Partition, ScanPlan,
    StoredDelete,
};

/// The part of a table that a statement's result depends on.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    filters: Vec<Filter>,
    /// By path.
    pub(crate) files: BTreeMap<String, LiveFile>,
    has_metadata: bool,
    /// The statement depends on the state that the table's bookmark names.
    pub has_bookmark: bool,
    /// The statement would do the same without any of the rows that it leaves alone: it decides
    /// about each row by that row's own values, and by other tables.
    pub is_row_local: bool,
}

/// What others did between a transaction's base and the head, taken from the files that their
/// commits list and never from their labels.
#[derive(Clone, Debug, Default)]
pub struct Winners {
    /// The schema, partitioning, sort order, format version or write properties differ, the table
    /// is another one, or the base is no longer an ancestor of the head.
    pub redefined: bool,
    pub moved_bookmark: bool,
    /// Data files that are new, or that are listed anew with other row ids or another age.
    pub added: Vec<Arc<DataFile>>,
    /// Paths of data files that left the table.
    pub removed: HashSet<String>,
    /// Some left in a compaction or purge. Only this is taken from labels: no row depends on it.
    pub rewrote_data: bool,
    /// Paths of data files that gained or lost a delete of their own.
    pub marked: HashSet<String>,
    /// Partitions that gained or lost a position delete file which may name several data files.
    pub position_scopes: HashSet<Partition>,
    /// Partitions that gained or lost an equality delete. An unpartitioned one stands for the
    /// whole table.
    pub key_scopes: HashSet<Partition>,
    /// Deletes that left the table, where the format lists them apart from data files.
    pub lost_deletes: HashSet<DeleteId>,
    /// Paths of manifests that are no longer listed as they were.
    pub lost_manifests: HashSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The statement would do exactly the same on the new head: commit its change there.
    Rebase,
    /// Rows died in files that the statement has seen. If it did not depend on those rows, its
    /// marks are united with the winners'.
    UniteVectors,
    /// Rows died in the inputs of a rewrite, and have to die in its outputs too.
    MoveMarks,
    /// Throw the change away and run the statement on the new head.
    RunAgain,
}

impl Reads {
    /// Notes a scan. A statement without one, such as a plain insert, conflicts with no write.
    pub fn record(&mut self, filter: &Filter, plan: &ScanPlan) {
        self.filters.push(filter.clone());
        self.files.extend(plan.files.iter().map(|live| (live.file.path.clone(), live.clone())));
    }

    /// Notes that a metadata table was read, which any commit may change.
    pub fn record_metadata(&mut self) {
        self.has_metadata = true;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.filters.is_empty() && !self.has_metadata
    }

    /// The files that the statement read or that its `change` touches, each once, by path.
    pub(crate) fn with_touched<'a>(
        &'a self,
        change: &'a Change,
    ) -> BTreeMap<&'a str, &'a LiveFile> {
        let files = self.files.values().chain(change.touched());
        files.map(|live| (live.file.path.as_str(), live)).collect()
    }

    fn may_include(&self, evidence: &impl crate::Evidence) -> bool {
        self.filters.iter().any(|filter| filter.test(evidence) != Match::None)
    }
}

/// Decides from metadata alone. The two verdicts in the middle need the dead positions, which can
/// still show that the statement has to run again.
pub fn judge(reads: &Reads, change: &Change, winners: &Winners) -> Verdict {
    let seen = reads.with_touched(change);
    let is_void = winners.redefined
        || reads.has_metadata
        || reads.has_bookmark && winners.moved_bookmark
        || winners.added.iter().any(|file| {
            reads.may_include(file.as_ref())
                || seen.contains_key(file.path.as_str())
                || change.repack.retire.iter().any(|delete| may_need(file, delete))
        })
        || winners.key_scopes.iter().any(|scope| reads.may_include(scope))
        || winners.may_miss_moved_rows(change)
        || winners.took_inputs_of(change)
        || winners.may_have_purged_inputs_of(change);
    let retires_lost = change.repack.retire.iter().any(|it| winners.lost_deletes.contains(&it.id));
    if is_void {
        Verdict::RunAgain
    } else if !retires_lost && !seen.values().any(|live| winners.may_affect(&live.file)) {
        Verdict::Rebase
    } else if change.operation.rewrites_data() {
        Verdict::MoveMarks
    } else {
        Verdict::UniteVectors
    }
}

impl Winners {
    /// Whether the file has gone, or may have other dead positions than before.
    pub(crate) fn may_affect(&self, file: &DataFile) -> bool {
        self.removed.contains(&file.path)
            || self.marked.contains(&file.path)
            || self.position_scopes.contains(&file.partition)
    }

    /// An equality delete reaches a rewrite's outputs as it reached the inputs, unless it is for
    /// one partition and the rows have moved to another spec.
    fn may_miss_moved_rows(&self, change: &Change) -> bool {
        let spec = change.add.first().map(|file| file.partition.spec.id);
        change.operation.rewrites_data()
            && self.key_scopes.iter().any(|scope| !scope.spec.is_unpartitioned())
            && change.remove.iter().any(|live| Some(live.file.partition.spec.id) != spec)
    }

    /// Our copy of such an input would bring back the bytes of the rows that were purged. And once
    /// an input of its purge has gone, an erasure may delete the outputs that it finds.
    fn may_have_purged_inputs_of(&self, change: &Change) -> bool {
        (self.rewrote_data || change.audit.get(Audit::ERASURE).is_some())
            && change.operation.rewrites_data()
            && change.touched_paths().any(|path| self.removed.contains(path))
    }

    /// Whether an equality delete that `change` applies or retires has gone, or a manifest that
    /// it replaces.
    fn took_inputs_of(&self, change: &Change) -> bool {
        let applied = change.touched().flat_map(LiveFile::equality_deletes);
        let applied = applied.map(|it| DeleteId { path: it.path.clone(), offset: None });
        let retired = change.repack.retire.iter().map(|it| it.id.clone());
        let mut keys =
            applied.chain(retired.filter(|_| change.operation == Operation::ResolveKeys));
        let mut manifests = change.repack.regrouping.iter().flat_map(|it| &it.replaced);
        !self.lost_deletes.is_empty() && keys.any(|id| self.lost_deletes.contains(&id))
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
