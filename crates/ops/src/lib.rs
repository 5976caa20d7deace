//! The operations that keep tables healthy. Internal to rowmark: no stability promise.
//!
//! Each decides what to do from the model of `rowmark_table`, and knows no format.

pub mod cleanup;
pub mod compaction;
pub mod deletes;
pub mod manifests;
