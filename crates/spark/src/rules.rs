//! The rewrites that a plan needs before it can run, whoever built it.

mod decorrelate;
mod fold;
mod guard;
mod pad;
mod size;
mod subqueries;

pub(crate) use fold::FoldConstants;
pub use fold::evaluator;
pub(crate) use guard::GuardFilters;
pub use pad::right_trimmed;
pub(crate) use pad::{PadLiterals, pad_literals};
pub(crate) use size::{CheckSize, check_size};
pub(crate) use subqueries::JoinSubqueries;
