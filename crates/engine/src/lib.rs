//! Scans, writes and row-level changes on DataFusion. Internal to rowmark: no stability promise.
//!
//! Everything here works on the model of `rowmark_table`, and knows no format.

mod arrays;
mod census;
mod changes;
mod context;
mod dml;
mod engine;
mod explain;
mod few_groups;
mod files;
mod frame;
mod metadata_tables;
mod offered;
mod own_operators;
mod parquet_bounds;
mod probe;
mod progress;
mod remote;
mod run;
mod scan;
mod spill;
mod stack;
mod upkeep;
mod write;

pub use census::{Census, FileDebt, PartitionDebt, ScanTimes};
pub use changes::{Changelog, Changes, Since};
pub use context::{Context, Resolver, Settings, Source, View};
pub use dml::{Rewrite, Rewritten, RowOrder};
pub use engine::{Drafter, Engine, Rows, WriteReport};
pub use explain::Explained;
pub use files::{
    BadRow, Envelope, FileFormat, Files, InputFormat, Intake, Portion, Taken, input_files,
};
pub use frame::Frame;
pub use offered::{Offered, Spool};
pub use probe::{Hit, Keys, Probe, Test, Tuple};
pub use progress::{Progress, ProgressCounts, ScanNote};
pub use remote::{
    Cluster, ClusterHandle, Host, Job, PlanCodec, STAGED_ENDING, VERSION, configure_for_cluster,
    failure_in,
};
pub use rowmark_spark::{Semantics, type_name};
pub use stack::with_planning_stack;
pub use upkeep::{Chore, Upkeep};
pub use write::{folder_spelling, partition_folder};
