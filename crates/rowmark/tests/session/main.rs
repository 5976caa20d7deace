//! Tests of whole statements, through the public `Session`. `tests/sql/README.md` says how to run
//! a part of them.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[macro_use]
mod configuration;
mod change_feed;
mod delta_log;
mod intercept;
mod warehouse;

mod damage;
mod delta;
mod effort;
mod formats;
mod history;
mod interruptions;
mod large;
mod races;
mod random;
mod sql_files;
