//! Spark SQL text to statements. Internal to rowmark: no stability promise.

mod ddl;
mod dialect;
mod dml;
mod expression;
mod maintain;
mod name;
mod parse;
mod script;
mod statement;
mod types;

pub use ddl::{
    AlterReference, AlterStep, AlterTable, Column, CreateTable, CreateView, Creation, Define,
    ReferenceAction, RestorePoint, ViewBody,
};
pub use dialect::{Parameter, Parameters, without_literals};
pub use dml::{
    Assignment, Dml, DmlAction, Insert, InsertColumns, Merge, MergeAction, MergeClause, MergeRows,
};
pub use expression::{Sql, depends_on_more_than_the_row, literals_in, names_in};
pub use maintain::{Argument, Call, Maintain, Optimize, Vacuum};
pub use name::{Name, place_of};
pub use parse::{parse, parse_expression, parse_name, parse_sort_order, parse_with, parse_z_order};
pub use script::{Piece, Splitter};
pub use sqlparser::ast;
pub use statement::{Describe, ExplainSubject, Listing, Show, Statement};
pub use types::cast_type;
