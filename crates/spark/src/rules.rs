//! The rewrites that a plan needs before it can run, whoever built it.

mod decorrelate;
mod fold;
mod guard;
mod subqueries;

pub(crate) use fold::FoldConstants;
pub use fold::evaluator;
pub(crate) use guard::GuardFilters;
pub(crate) use subqueries::JoinSubqueries;
