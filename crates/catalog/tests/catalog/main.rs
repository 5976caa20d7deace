//! The embedded catalog.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod support;

mod database;
mod locations;
mod namespaces;
mod purge;
mod tables;
