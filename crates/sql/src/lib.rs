//! Spark SQL text to statements. Internal to rowmark: no stability promise.

mod dml;
mod name;

pub use dml::{
    Assignment, Dml, DmlAction, Insert, InsertColumns, Merge, MergeAction, MergeClause, MergeRows,
};
pub use name::{Name, place_of};
pub use sqlparser::ast;
