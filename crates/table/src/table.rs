//! What a table format implements.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;

use crate::{
    Alteration, Change, Cleaning, CommitRecord, Constraint, Delete, Details, Error, Field, Filter,
    Inspection, LiveFile, MappedField, NameCase, PartitionSpec, Past, Reference, Repacking, Result,
    Schema, SortOrder, Storage, TableDefinition, Winners, WriteRules,
};

#[async_trait]
pub trait Table: Debug + Send + Sync {
    /// Pins one state of the table. Asks the catalog every time. The head and the tip of a branch
    /// can be written to.
    async fn snapshot(&self, at: &AsOf) -> Result<Arc<dyn Snapshot>>;

    /// One spelling for all the ways to ask for a state that can be written to.
    fn canonical(&self, at: &AsOf) -> Result<AsOf> {
        Ok(at.clone())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum AsOf {
    #[default]
    Head,
    /// A snapshot id or version number.
    Version(i64),
    /// A branch or tag.
    Reference(String),
    /// The state at this many milliseconds after the epoch.
    Time(i64),
}

/// One immutable state of a table.
///
/// A *draft* is a state whose definition is not committed yet: a new, replaced, altered or
/// restored table. It is written to and committed like any other, so DDL takes the same loop as DML.
#[async_trait]
pub trait Snapshot: Debug + Send + Sync + Cleaning + Inspection + Past + Repacking {
    fn info(&self) -> &TableInfo;

    fn is_draft(&self) -> bool;

    /// The properties that bind a commit on this state: of a draft, those from before it.
    fn committed_properties(&self) -> Option<&BTreeMap<String, String>> {
        Some(&self.info().properties)
    }

    /// The files that may hold a row matching `filter`, each with its deletes.
    async fn plan(&self, filter: &Filter) -> Result<ScanPlan>;

    /// What writers must honour, or why this state cannot be written to.
    fn write_rules(&self) -> Result<WriteRules>;

    /// A draft with the same rows and an altered definition.
    fn alter(&self, alterations: &[Alteration], case: NameCase) -> Result<Arc<dyn Snapshot>>;

    /// A draft with a new definition, no rows, and this table's history.
    fn replace(&self, definition: &TableDefinition, case: NameCase) -> Result<Arc<dyn Snapshot>>;

    /// A draft with the rows of an earlier state, and this table's history.
    async fn restore(&self, to: &AsOf) -> Result<Arc<dyn Snapshot>>;

    /// The branch or tag of this name.
    fn reference(&self, _name: &str) -> Result<Option<Reference>> {
        Err(no_references(self.info()))
    }

    /// A draft in which `name` is the reference `to`, or none. If that is a branch, the draft has
    /// its rows.
    fn with_reference(&self, _name: &str, _to: Option<Reference>) -> Result<Arc<dyn Snapshot>> {
        Err(no_references(self.info()))
    }

    /// Whether the version `later` is `earlier`, or comes from it.
    fn leads_to(&self, earlier: i64, later: i64) -> bool {
        earlier <= later
    }

    /// The newest version from before `time_ms` that leads to this one.
    async fn ancestor_before(&self, time_ms: i64) -> Result<Option<i64>> {
        let commits = self.history(None).await?;
        Ok(commits.iter().find(|commit| commit.time_ms < time_ms).map(|commit| commit.version))
    }

    /// What a draft newly asks of the rows that the table already has. It must not be committed
    /// before they are checked.
    fn unproven(&self) -> Vec<Constraint> {
        Vec::new()
    }

    /// What the user should know once a draft is committed, as that it shuts out older readers.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }

    /// The commits that led to this state and are still recorded, newest first.
    async fn history(&self, limit: Option<usize>) -> Result<Vec<CommitRecord>>;

    async fn details(&self) -> Result<Details>;

    /// Starts to commit `change` on top of this state, and fixes the commit's identity. Every file
    /// that the transaction writes goes through `storage`, whose owner cleans up after a failure.
    fn begin(&self, change: Arc<Change>, storage: Arc<dyn Storage>)
    -> Result<Box<dyn Transaction>>;
}

fn no_references(TableInfo { name, format, .. }: &TableInfo) -> Error {
    Error::unsupported(format!("{name} is a table USING {format}, which has no branches or tags"))
}

/// The definition of a table in one state. It is serialised for executors, without its properties,
/// which may hold secrets.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct TableInfo {
    /// What messages call the table.
    pub name: String,
    /// The word after `USING`.
    #[serde(skip)]
    pub format: &'static str,
    /// Tells the table from any other. A table of Iceberg's version 1 may have none.
    pub id: Option<String>,
    pub location: String,
    /// The snapshot id or version number; `None` before the first write.
    pub version: Option<i64>,
    pub schema: Arc<Schema>,
    pub partition_spec: Arc<PartitionSpec>,
    pub sort_order: SortOrder,
    /// The properties as `SHOW TBLPROPERTIES` lists them.
    #[serde(skip)]
    pub properties: BTreeMap<String, String>,
    /// The fields, by id, that the schema declares to identify a row.
    pub identifiers: Vec<i32>,
    /// The last [`Change::bookmark`] that was committed.
    pub bookmark: Option<i64>,
    /// The fields, by id, whose near values maintenance should keep together.
    pub clustering: Vec<i32>,
    /// Field ids for data files that have none.
    pub name_mapping: Option<Arc<[MappedField]>>,
    /// Whether `name_mapping` decides even where a file has ids. Such names ignore case.
    pub ignores_field_ids: bool,
    /// Whether ancient dates are converted from the Julian calendar in files whose footer says
    /// that Spark wrote them in it. Statistics in the table's metadata are already converted.
    pub converts_calendars: bool,
    /// Whether some partition's timestamp was recorded without its writer's time zone, and is
    /// taken as UTC. Spark takes it in the session's zone, so we agree with it only in that one.
    pub assumes_utc: bool,
    /// The length of each top-level `char(n)` column, by id. Its values are padded with spaces.
    pub padded: BTreeMap<i32, usize>,
    /// A column that has no id in a data file is found by the name of its field here.
    pub row_lineage: Option<RowLineage>,
}

impl TableInfo {
    /// The column that once had this name and id. A rename keeps the id, a replaced table the name,
    /// and a Delta table that turns to column mapping keeps the name in its files.
    pub fn former_column(&self, name: &str, id: i32) -> Option<&Field> {
        let by_id = |id| self.schema.fields.iter().find(|field| field.id == id);
        let mut mapped = self.name_mapping.iter().flat_map(|fields| fields.iter());
        by_id(id)
            .or_else(|| by_id(mapped.find(|it| it.names.iter().any(|it| it == name))?.id?))
            .or_else(|| self.schema.fields.iter().find(|field| field.name == name))
            .or_else(|| self.schema.fields.iter().find(|it| NameCase::Ignore.same(&it.name, name)))
    }
}

/// The columns in which a data file stores the lineage of rows that came from another file. A NULL
/// there, or a missing column, inherits from the [`DataFile`](crate::DataFile).
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct RowLineage {
    pub row_id: Field,
    pub last_updated: Field,
}

#[derive(Clone, Debug, Default)]
pub struct ScanPlan {
    /// Oldest first, where the format knows.
    pub files: Vec<LiveFile>,
    /// Live data files that the filter ruled out.
    pub files_pruned: u64,
}

impl ScanPlan {
    /// Iceberg lets a file be added twice, and its rows then count twice. A row's address cannot
    /// tell the two apart, so changing or moving it would lose one or revive the other.
    pub fn check_files_are_distinct(&self, table: &str) -> Result<()> {
        let Some(path) = self.files.iter().map(|live| &live.file.path).duplicates().next() else {
            return Ok(());
        };
        Err(Error::corrupt(table, format!("it lists the data file {path} twice"))
            .with_hint("INSERT OVERWRITE the table from itself, with DISTINCT to drop the copies"))
    }
}

/// One commit in progress. It has a *base*: at first the snapshot that it began on.
#[async_trait]
pub trait Transaction: Send {
    /// Looks at the table's head, and makes it the base if it has [`History::Moved`].
    async fn catch_up(&mut self) -> Result<History>;

    /// The deletes that each of `files` has on the base, by path. One that is not there is left out.
    async fn deletes_of(&mut self, files: &[&LiveFile]) -> Result<HashMap<String, Vec<Delete>>>;

    /// Takes `change` in place of the one that it had, and deletes what it wrote for that one.
    /// Only for when the base has just moved, so that no attempt is in doubt.
    async fn revise(&mut self, change: Arc<Change>) -> Result<()>;

    /// Tries to commit on top of the base. While the base stays the same, a second call sends the
    /// identical commit. An error means that this attempt certainly had no effect.
    async fn attempt(&mut self) -> Result<Attempt>;

    /// Upkeep that follows a commit, and that no other writer should wait for.
    async fn tidy(&mut self) {}

    /// What the commit did to the table's deletes, once it is known to have happened.
    fn tally(&self) -> DeleteTally {
        DeleteTally::default()
    }

    /// The commit as the history will have it, once it is known to have happened. `None` if it has
    /// no version, and perhaps if its audit [wants no copy](crate::Audit::wants_copy).
    fn record(&self) -> Option<CommitRecord> {
        None
    }
}

/// Each vector counts as a file, as it does in a manifest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeleteTally {
    pub files_added: u64,
    pub bytes_added: u64,
    pub files_removed: u64,
    pub bytes_removed: u64,
}

/// What has happened to a table since a transaction's base.
#[derive(Debug)]
#[must_use]
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum History {
    Unmoved,
    /// The transaction's own commit is in the table.
    Ours,
    /// Others committed, and none of the transaction's attempts did or still can.
    Moved(Winners),
    /// The head moved, and too much history is gone to tell whether an attempt is part of it.
    Gap,
}

#[derive(Debug)]
#[must_use]
pub enum Attempt {
    Committed,
    /// Someone else was first.
    Lost,
    /// No answer came, for this reason.
    Unknown(Error),
}
