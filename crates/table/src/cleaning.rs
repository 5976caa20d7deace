//! Forgetting old states of a table, and finding the files that nothing needs any more.
//!
//! A format only names files, as its metadata spells them. Whoever deletes compares the names.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{CommitRecord, Error, Properties, Result, Snapshot};

/// Asked of a table's head. Every answer covers all of its branches and tags.
#[async_trait]
pub trait Cleaning: Sync {
    fn cleaning_rules(&self) -> Result<CleaningRules>;

    /// What `retention` lets the table forget. Changes nothing.
    async fn expiry(&self, retention: &Retention) -> Result<Expiry>;

    /// Every file that the forgotten states name, and those of an expiry that was interrupted.
    /// Some may be gone already, and others still be needed.
    async fn released_files(&self, expiry: &Expiry) -> Result<Vec<NamedFile>>;

    /// Every file that a recorded state within `horizon` needs. It fails rather than miss one.
    async fn needed_files(&self, horizon: Horizon) -> Result<Vec<String>>;

    /// The files of other tables, given what is `listed` in this table's metadata folders.
    async fn files_of_others(&self, _listed: &[String]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// A draft that only tells of `step`, if the format's history has such entries.
    fn vacuum_record(&self, _step: &VacuumStep) -> Result<Option<Arc<dyn Snapshot>>> {
        Ok(None)
    }

    /// Makes sure that `version` can be read without the log before it.
    async fn write_checkpoint(&self, _version: i64) -> Result<()> {
        Ok(())
    }

    /// The commits that are recorded in no other file than one of these.
    async fn commits_in_log(&self, _files: &[String]) -> Result<Vec<CommitRecord>> {
        Ok(Vec::new())
    }

    /// The log files that the table lets go of once this state has a checkpoint, in the order of
    /// their deletion. `None` if the format has no log.
    async fn expired_log(&self) -> Result<Option<Vec<NamedFile>>> {
        Ok(None)
    }
}

#[derive(Clone, Debug, Default)]
pub struct CleaningRules {
    /// Why none of the table's files may be deleted, if none may.
    pub refusal: Option<Error>,
    /// Tells the table from another of the same name.
    pub table_id: Option<String>,
    /// Differs after every commit.
    pub state: String,
    /// The only folders in which files may be deleted. The first is the table's location.
    pub folders: Vec<String>,
    pub metadata_folders: Vec<String>,
    /// How the names begin that are not hidden, although they start with `_` or a dot.
    pub visible_prefixes: Vec<String>,
    /// How long the table wants the files of a past state kept.
    pub file_retention_ms: i64,
    /// How long it wants the record of that state kept.
    pub history_retention_ms: i64,
    /// Whether a writer's commit can be lost if the history after its base is deleted.
    pub history_guards_commits: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Retention {
    /// States from before this time expire.
    pub before_ms: i64,
    /// Whether later states stay even on a branch that asks for less.
    pub binds_branches: bool,
    /// How many states of each branch stay whatever their age, in place of the table's number.
    pub keep_last: Option<u64>,
    /// States that expire whatever their age.
    pub versions: Vec<i64>,
    /// Whether nothing else expires but `versions`, and in a log those before them.
    pub is_exact: bool,
    /// Whether schemas and partition specs go once no state uses them.
    pub drops_unused_definitions: bool,
    /// Whether a log that can outlive its data files does.
    pub keeps_log: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Expiry {
    /// The table without the expired states. It is committed before anything is deleted.
    pub draft: Option<Arc<dyn Snapshot>>,
    /// The version that the log is to begin with. It gets a checkpoint before anything is deleted.
    pub checkpoint: Option<i64>,
    pub horizon: Horizon,
}

/// Where the states that count begin, in a table whose log still tells of earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Horizon {
    /// The oldest version that has to stay readable.
    pub version: i64,
    /// A file that left the table at this time or later stays too.
    pub time_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedFile {
    pub location: String,
    pub role: FileRole,
}

/// In the order of deletion: a file goes before the one that names it, so that a second run finds
/// whatever the first one left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileRole {
    Data,
    PositionDeletes,
    EqualityDeletes,
    Statistics,
    Manifest,
    ManifestList,
    Orphan,
    /// These go one by one and in the order given, so that the log never has a gap.
    Log,
}

#[derive(Clone, Copy, Debug)]
pub enum VacuumStep {
    Start { files: u64, bytes: u64, retain_ms: Option<i64>, checks_retention: bool },
    End { files: u64, folders: u64, is_complete: bool },
}

/// Everything that is recorded.
impl Default for Horizon {
    fn default() -> Self {
        Self { version: -1, time_ms: i64::MIN }
    }
}

impl Properties<'_> {
    pub fn allows_deleting_files(self) -> Result<bool> {
        Ok(self.flag("gc.enabled")?.unwrap_or(true))
    }

    /// `action` follows the word "cannot".
    pub fn check_allows_deleting_files(self, action: &str) -> Result<()> {
        if self.allows_deleting_files()? {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "cannot {action}: its gc.enabled is false, so other tables may use its files"
        )))
    }
}
