//! The one shape of every write: add files, remove files, mark rows.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{Audit, DataFile, LiveFile, Repack, RowSet};

#[derive(Clone, Debug, Default)]
pub struct Change {
    pub operation: Operation,
    pub add: Vec<DataFile>,
    /// Files that leave the table. Deletes that apply to them alone leave with them.
    pub remove: Vec<LiveFile>,
    /// At most one entry for a file, and none for a file that is removed.
    pub mark: Vec<Marks>,
    /// Marks in files of `add`: rows that others killed while a rewrite was copying them.
    pub moved: Vec<Marks>,
    pub rows: RowCounts,
    /// Files of the table's [`ChangeFeed`](crate::ChangeFeed), with every row that changed. There
    /// are none when `add` and `remove` tell as much, since only whole files came and went.
    pub feed: Vec<DataFile>,
    /// The furthest value that the change generated for each identity column, by field id.
    pub last_identities: BTreeMap<i32, i64>,
    pub repack: Repack,
    /// Whether the statement read the table that it changes. The commit loop sets it.
    pub follows_reads: bool,
    pub work: Work,
    /// The commit loop adds the statement's facts to those that are here.
    pub audit: Audit,
    /// A number that the table keeps from this commit on. It names our state of the table's
    /// change stream, which so changes together with the rows.
    pub bookmark: Option<i64>,
}

/// The kind of statement behind a change. Unless it [only moves](Self::only_moves) things, a
/// format's label for the commit follows from what the change holds, not from this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operation {
    /// Creates or alters the table, perhaps with its first rows.
    #[default]
    Define,
    Insert,
    Overwrite,
    Delete,
    Update,
    Merge,
    /// Brings back an earlier state. The draft holds its files, so the change itself is empty.
    Restore,
    /// Moves the live rows of some files to others, and changes none.
    Compact,
    /// The same, to be rid of dead rows and dropped columns.
    Purge,
    /// Records the same dead positions in other files.
    RewritePositions,
    /// Marks the rows that equality deletes kill, and retires those deletes.
    ResolveKeys,
    RewriteManifests,
    /// Drops what the table's present metadata says of files that have left it.
    Scrub,
    /// Forgets old states, or tells of that. The draft holds it all, so the change is empty.
    CleanUp,
}

/// Rows of one file that die.
#[derive(Clone, Debug)]
pub struct Marks {
    /// The file as the statement read it.
    pub file: LiveFile,
    /// The rows that this change kills.
    pub newly_dead: RowSet,
    /// Those, and the rows that the file's vector or position deletes had already killed.
    pub all_dead: RowSet,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowCounts {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
}

/// What a table's history tells about a statement, beyond its files and row counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Unchanged rows that moved to new files.
    pub copied: u64,
    /// Rows of a `MERGE`'s source.
    pub source_rows: u64,
    /// Those of the updated rows that a `MERGE` matched with no source row.
    pub updated_unmatched: u64,
    pub deleted_unmatched: u64,
    /// Planning, which includes reading a `MERGE`'s source.
    pub planning: Duration,
    /// Finding the rows that change.
    pub scanning: Duration,
    /// Copying survivors, and finishing the files.
    pub rewriting: Duration,
}

impl Operation {
    pub fn rewrites_data(self) -> bool {
        matches!(self, Self::Compact | Self::Purge)
    }

    /// Whether other writers may take it that no row and no position died. Resolving keys changes
    /// no row either, but a compaction that overlooked its marks would revive them.
    pub fn only_moves(self) -> bool {
        self.rewrites_data()
            || matches!(self, Self::RewritePositions | Self::RewriteManifests | Self::Scrub)
    }
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.add.is_empty()
            && self.touched().next().is_none()
            && self.repack.retire.is_empty()
            && self.repack.regrouping.is_none()
            && self.bookmark.is_none()
            && self.operation != Operation::Scrub
    }

    /// The existing files that the change removes or marks.
    pub fn touched(&self) -> impl Iterator<Item = &LiveFile> {
        self.remove.iter().chain(self.mark.iter().map(|marks| &marks.file))
    }

    pub fn touched_paths(&self) -> impl Iterator<Item = &str> {
        self.touched().map(|live| live.file.path.as_str())
    }

    /// Each needs a vector or a position delete file.
    pub fn all_marks(&self) -> impl Iterator<Item = &Marks> {
        self.mark.iter().chain(&self.moved)
    }

    pub fn has_marks(&self) -> bool {
        self.all_marks().next().is_some()
    }

    /// [All marks](Self::all_marks), divided among the files that are to hold their vectors.
    pub fn marks_by_vector_file(&self) -> impl Iterator<Item = &[Marks]> {
        let limit = self.repack.vector_file_bytes.unwrap_or(u64::MAX);
        [&self.mark, &self.moved].into_iter().flat_map(move |marks| {
            let mut bytes = 0;
            marks.split_inclusive(move |marks| {
                bytes += marks.all_dead.size_in_memory() as u64;
                let is_full = bytes >= limit;
                if is_full {
                    bytes = 0;
                }
                is_full
            })
        })
    }
}

impl Marks {
    pub fn empties_file(&self) -> bool {
        let rows = self.file.file.row_count;
        self.all_dead.count_in(0..rows) == rows
    }
}

impl RowCounts {
    pub fn affected(&self) -> u64 {
        self.inserted + self.updated + self.deleted
    }
}
