//! What each commit did to a table's files, and what its metadata files still say of them.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;

use crate::{CommitRecord, DataFile, Field, LiveFile, Result};

/// Files are described as this state's definition reads them.
#[async_trait]
pub trait Past: Sync {
    /// The commits on every branch that are still recorded, newest first.
    async fn commits(&self) -> Result<Vec<CommitRecord>>;

    /// The commits from `start` that lead to this state, oldest first.
    async fn steps(&self, start: Start) -> Result<BoxStream<'static, Result<Step>>>;

    /// The deletes that the commit `version` added. It costs as much as that commit is large.
    async fn markings(&self, version: i64) -> Result<Vec<Marking>>;

    /// What the file at `location` says, if it is one of the format's own that hold no rows. It
    /// need not be part of the table.
    async fn trace(&self, location: &str) -> Result<Option<Trace>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// The table's first commit.
    Beginning,
    /// The first whose outcome can still be compared with the state before it.
    Oldest,
    At(i64),
    After(i64),
}

/// One commit. One that is marked as changing no row has no files.
#[derive(Clone, Debug, Default)]
pub struct Step {
    pub commit: CommitRecord,
    /// The files that it removed or gave other deletes, as they were.
    pub before: Vec<LiveFile>,
    /// The files that it added or gave other deletes, as they are after it.
    pub after: Vec<LiveFile>,
    /// Its files of a [`ChangeFeed`](crate::ChangeFeed), and their column that tells the kind.
    pub feed: Option<(Vec<LiveFile>, Field)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marking {
    /// Of the data file, if the delete is for just one. Otherwise of the delete file.
    pub path: String,
    /// The rows or keys that are new in it. Maintenance has none.
    pub rows: u64,
    /// Whether it takes over nothing from an earlier delete.
    pub is_first: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub mentions: Vec<Mention>,
    /// Other metadata files that it sums up.
    pub parts: Vec<String>,
    /// What writers have put in of their own accord, such as a statement's condition.
    pub texts: Vec<String>,
    /// The table's versions that cannot do without the file.
    pub versions: Vec<i64>,
    /// Whether it is, or was, part of a commit.
    pub is_committed: bool,
}

/// What metadata says of one file.
#[derive(Clone, Debug)]
pub struct Mention {
    /// Its number of rows is not to be trusted.
    pub file: Arc<DataFile>,
    pub kind: MentionKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MentionKind {
    /// A data file or one of a change feed, with whatever statistics it has.
    Rows,
    /// The same, with no more than its path and perhaps its partition.
    Name,
    /// An equality delete on these fields.
    Keys(Vec<i32>),
    /// A position delete file or a vector, and its data file if it has just one.
    Positions(Option<String>),
}

impl Step {
    /// Leaves out the files that are the same on both sides.
    pub fn between(commit: CommitRecord, before: &[LiveFile], after: &[LiveFile]) -> Self {
        let only_in = |files: &[LiveFile], other: &[LiveFile]| {
            let other: std::collections::HashMap<_, _> =
                other.iter().map(|live| (&live.file.path, &live.deletes)).collect();
            let differs = |live: &&LiveFile| other.get(&live.file.path) != Some(&&live.deletes);
            files.iter().filter(differs).cloned().collect()
        };
        Self { commit, before: only_in(before, after), after: only_in(after, before), feed: None }
    }
}
