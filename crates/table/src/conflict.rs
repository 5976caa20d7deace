//! Whether a change still holds after others have committed first.

use std::collections::HashSet;
use std::sync::Arc;

use crate::{Change, DataFile, Filter, Match, Partition, ScanPlan};

/// The part of a table that a statement's result depends on.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    filters: Vec<Filter>,
    paths: HashSet<String>,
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

    fn may_include(&self, evidence: &impl crate::Evidence) -> bool {
        self.filters.iter().any(|filter| filter.test(evidence) != Match::None)
    }
}

pub fn judge(reads: &Reads, change: &Change, winners: &Winners) -> Verdict {
    let mut our_paths = reads.paths.iter().map(String::as_str).chain(change.touched_paths());
    let collides = winners.redefined
        || our_paths.any(|path| winners.touched.contains(path))
        || winners.added.iter().any(|file| reads.may_include(file.as_ref()))
        || winners.delete_scopes.iter().any(|scope| reads.may_include(scope));
    if collides { Verdict::RunAgain } else { Verdict::Rebase }
}
