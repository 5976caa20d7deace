//! Tests of whole statements, through the public `Session`. `tests/sql/README.md` says how to run
//! a part of them.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[macro_use]
mod configuration;
mod iceberg_files;
mod intercept;
mod warehouse;

mod damage;
mod delete_files;
mod effort;
mod history;
mod interruptions;
mod large;
mod metadata_tables;
mod races;
mod random;
mod references;
mod sql_files;
