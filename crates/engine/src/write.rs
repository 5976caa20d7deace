//! Writing rows to new data files.
//!
//! Each task of a plan feeds a [`Writer`] of its own, which buffers rows by partition and writes
//! whole row groups. Rows that never fill a row group are left over, and the leftovers of all
//! tasks are written together, so that a small write makes one file for each partition.
//! Where there are more partitions than open files or memory allow, their rows spill until then.

mod bucket;
mod data_file;
mod encodings;
mod file_spec;
mod metrics;
mod parquet_schema;
mod partitioning;
mod ranges;
mod row_buffer;
mod row_group;
mod sort_key;
mod to_stored;
mod trail;
mod writer;
mod z_order;

pub(crate) use data_file::FileSeries;
pub(crate) use file_spec::{FileSpec, PortableSpec};
pub(crate) use metrics::counted_floats;
pub use partitioning::{folder_spelling, partition_folder};
pub(crate) use ranges::Ranges;
pub(crate) use row_buffer::{MAX_GROUP_ROWS, RowBuffer, group_bytes};
pub(crate) use row_group::{ColumnData, RowGroup};
pub(crate) use sort_key::{SortKey, sort_keys};
pub(crate) use to_stored::to_stored;
pub(crate) use trail::{FILE_STRIDE, Trail};
pub(crate) use writer::{Writer, Written};
pub(crate) use z_order::ZOrder;
