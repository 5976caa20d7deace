//! The Iceberg format, through the traits of the table model. Data files are only entries here.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod foreign;
mod support;

mod branches;
mod columns;
mod compaction;
mod damage;
mod deletes;
mod describe;
mod history;
mod hostile;
mod inspection;
mod lineage;
mod manifests;
mod marks;
mod partitioning;
mod paths;
mod properties;
mod pruning;
mod races;
mod repacking;
mod restore;
mod rules;
