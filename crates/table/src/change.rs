//! The one shape of every write: add files, remove files, mark rows.

use crate::{DataFile, LiveFile, RowSet};

#[derive(Clone, Debug, Default)]
pub struct Change {
    pub operation: Operation,
    pub add: Vec<DataFile>,
    /// Files that leave the table. Deletes that apply to them alone leave with them.
    pub remove: Vec<LiveFile>,
    /// At most one entry for a file, and none for a file that is removed.
    pub mark: Vec<Marks>,
    pub rows: RowCounts,
}

/// The kind of statement behind a change. A format's label for the commit follows from what the
/// change holds, not from this.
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

impl Change {
    pub fn is_empty(&self) -> bool {
        self.add.is_empty() && self.remove.is_empty() && self.mark.is_empty()
    }

    /// The paths of the existing files that the change removes or marks.
    pub fn touched_paths(&self) -> impl Iterator<Item = &str> {
        let marked = self.mark.iter().map(|marks| &marks.file);
        self.remove.iter().chain(marked).map(|live| live.file.path.as_str())
    }
}

impl RowCounts {
    pub fn affected(&self) -> u64 {
        self.inserted + self.updated + self.deleted
    }
}
