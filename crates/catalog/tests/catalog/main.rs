//! The built-in catalogs, and tables that are named by their path.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod support;

mod database;
mod delta;
mod locations;
mod namespaces;
mod paths;
mod purge;
mod races;
mod registration;
mod tables;
mod workspace;
