//! The rewrites that a plan needs before it can run, whoever built it.

mod decorrelate;
mod fold;
mod subqueries;

pub(crate) use fold::FoldConstants;
pub(crate) use subqueries::JoinSubqueries;
