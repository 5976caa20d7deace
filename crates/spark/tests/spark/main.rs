//! Queries and expressions, through the planner. What they mean is tested against Spark itself, in
//! `tests/interop/expressions`; this is for what only the library shows.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod assignment;
mod errors;
mod fixture;
mod manual;
mod relations;
mod shapes;
mod size;
mod subqueries;
