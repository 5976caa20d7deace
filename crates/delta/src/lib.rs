//! The Delta Lake format. Internal to rowmark: no stability promise.
//!
//! A table is its log. [`open_table`] and [`stage_table`] make a table of the model out of a
//! location; a catalog that lists the table supplies a [`Registration`].

mod action;
mod checkpoint;
mod cleaning;
mod commit;
mod definition;
mod history;
mod inspection;
mod log;
mod past;
mod paths;
mod plan;
mod purge;
mod repacking;
mod snapshot;
mod state;
mod table;
mod vector;
mod view;

pub use purge::Purge;
pub use table::{Registration, is_table, open_table, stage_table};
pub use vector::Descriptor;

/// The word after `USING`.
pub const FORMAT: &str = "delta";
pub const ENABLE_VECTORS: &str = "delta.enableDeletionVectors";
