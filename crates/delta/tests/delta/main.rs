//! The Delta format, through the traits of the table model. Data files are mostly only entries here.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod foreign;
mod support;

mod checkpoints;
mod commits;
mod compaction;
mod creation;
mod damage;
mod definition;
mod history;
mod hostile;
mod inspection;
mod purge;
mod races;
mod reading;
mod remembering;
mod restore;
mod row_tracking;
mod trimming;
mod vectors;
