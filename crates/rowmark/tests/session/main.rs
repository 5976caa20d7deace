//! Tests of whole statements, through the public `Session`. `tests/sql/README.md` says how to run
//! a part of them.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[macro_use]
mod configuration;

mod audit;
mod change_feed;
mod changes;
mod cleanup;
mod damage;
mod delete_files;
mod delta;
mod delta_log;
mod effort;
mod erasure;
mod formats;
mod health;
mod history;
mod iceberg_files;
mod intercept;
mod interruptions;
mod large;
mod limits;
mod maintenance_rules;
mod memory;
mod metadata_tables;
mod policy;
mod races;
mod random;
mod references;
mod secrets;
mod site;
mod splicing;
mod sql_files;
mod streams;
mod surface;
mod warehouse;
