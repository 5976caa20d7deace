//! The table model that every format shares. Internal to rowmark: no stability promise.
//!
//! A table is a set of immutable files, each with a set of dead rows ([`LiveFile`]). Every write
//! is one [`Change`], and every change goes through one loop, [`commit()`]. A format implements
//! [`Table`], [`Snapshot`] and [`Transaction`]; nothing here knows which formats exist.

pub mod arrow_text;
mod arrow_types;
mod arrow_values;
mod audit;
mod cache;
mod change;
mod cleaning;
mod commit;
mod conflict;
mod definition;
mod environment;
mod error;
mod file;
mod filter;
mod history;
mod inspection;
pub mod limits;
mod memory;
mod names;
mod own;
mod partition;
mod past;
mod properties;
mod queue;
mod reconcile;
mod reference;
mod repacking;
mod retry;
mod row_set;
mod schema;
mod storage;
mod stored_form;
mod table;
mod transform;
mod transform_array;
mod turn;
mod value;
mod workers;
mod write_rules;

pub use arrow_types::{ArrowFlavor, FIELD_ID_KEY, UTC};
pub use arrow_values::{array_of, exact_cast, repeat_value, values_of};
pub use audit::{Audit, AuditRecord};
pub use cache::Cache;
pub use change::{Change, Marks, Operation, RowCounts, Work};
pub use cleaning::{
    Cleaning, CleaningRules, Expiry, FileRole, Horizon, NamedFile, Retention, VacuumStep,
};
pub use commit::{Committed, Proposal, Proposer, commit};
pub use conflict::{Reads, Verdict, Winners, judge};
pub use definition::{
    Alteration, ColumnPosition, PartitionTerm, SortTerm, TableDefinition, WriteDistribution,
};
pub use environment::{Clock, Environment, Ids};
pub use error::{Error, ErrorKind, Place, Result};
pub use file::{ColumnMetrics, DataFile, Delete, EqualityDelete, LiveFile, Metrics};
pub use filter::{Bounds, Comparison, Evidence, Filter, Match, PartitionRange};
pub use history::{CommitRecord, Details, ENGINE, spell_time};
pub use inspection::{
    BoundsById, Chronicle, FileContent, FileRecord, FileSelection, FileStatus, HistoryRecord,
    Inspection, ManifestRecord, MetadataFileRecord, MetadataLoad, MetadataShape, MetadataTable,
    PartitionSummary, SnapshotRecord, SnapshotSpan,
};
pub use memory::{Memory, MemoryUsage, Reservation};
pub use names::{NameCase, nearest_name, quote_name, quote_text};
pub use own::{Digest, HashEntry, HashList, Keyring, OWN_FOLDER, OwnFolder, RowKeys, Secret};
pub use partition::{Partition, PartitionField, PartitionSpec, SortField, SortOrder};
pub use past::{Marking, Mention, MentionKind, Past, Start, Step, Trace};
pub use properties::{LayoutDefaults, Properties};
pub use queue::Queues;
pub use reconcile::Moves;
pub use reference::{Reference, ReferenceKind, ReferenceRetention};
pub use repacking::{
    DeleteFamily, DeleteId, DeleteSurvey, ManifestOrder, Regrouping, Repack, Repacking,
    StoredDelete,
};
pub use retry::RetryPolicy;
pub use row_set::RowSet;
pub use schema::{Field, Formula, Identity, MappedField, Schema, TimeUnit, Type};
pub use storage::{
    Confined, Confinement, Listed, LocalStorage, Normal, Spellings, Staging, Storage, Stored,
    StoredKind, Upload, absolute_location, delete_with_checksum, file_name, hadoop_checksum,
    is_remote, lies_within, local_path,
};
pub use stored_form::{PADDED_KEY, StoredForm, pad, paddings};
pub use table::{
    AsOf, Attempt, DeleteTally, History, RowLineage, ScanPlan, Snapshot, Table, TableInfo,
    Transaction,
};
pub use transform::Transform;
pub use value::Value;
pub use workers::{Decoded, Workers};
pub use write_rules::{
    ChangeFeed, Codec, Constraint, FileLayout, MetricsMode, StoredColumns, WriteMode, WriteRules,
};
