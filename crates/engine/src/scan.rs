//! Reading a table: from a pinned snapshot and a predicate to batches of live rows.
//!
//! [`provider`] plans the files, [`source`] hands splits of them to DataFusion's tasks, and
//! [`split`] reads one: prune, mask dead rows, evaluate the predicate, fetch the rest.

mod calendar;
mod columns;
mod conform;
mod dead_rows;
mod decode;
mod equality;
mod footer;
mod key_set;
mod masked;
mod naming;
mod narrow;
mod parcels;
mod pinned;
mod position_file;
mod projection;
mod provider;
mod pruning;
mod read_ahead;
mod resolve;
mod row_groups;
mod sieve;
mod source;
mod split;
mod to_filter;

pub(crate) use columns::{Column, ColumnKind, free_name, schema_of, with_padding};
pub(crate) use dead_rows::{count_dead_rows, dead_rows};
pub(crate) use footer::Footer;
pub(crate) use key_set::{KeySet, PortableKeys};
pub(crate) use naming::{Naming, StoredColumn};
pub(crate) use parcels::{ScanTask, TableScan, admit};
pub(crate) use pinned::{FileCounts, Listing, Pinned};
pub(crate) use position_file::PositionFile;
pub(crate) use provider::{FileRows, Provider};
pub(crate) use resolve::with_equality_deletes;
pub(crate) use row_groups::{GroupReader, PlacedRows, RawChunk, RowGroups};
pub(crate) use source::describe_scan;
pub(crate) use to_filter::is_widened_to;
