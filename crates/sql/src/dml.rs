//! The statements that change rows.

use rowmark_table::Place;
use sqlparser::ast::{Expr, Query, TableFactor};

use crate::Name;

#[derive(Clone, Debug, PartialEq)]
pub struct Dml {
    pub table: Name,
    pub alias: Option<String>,
    pub action: DmlAction,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DmlAction {
    Insert(Box<Insert>),
    /// `DELETE`; `TRUNCATE` is one without a condition.
    Delete {
        condition: Option<Box<Expr>>,
    },
    Update {
        assignments: Vec<Assignment>,
        condition: Option<Box<Expr>>,
    },
    Merge(Box<Merge>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Insert {
    pub overwrite: bool,
    /// `PARTITION (a = 1, b)`: a column without a value takes it from the query.
    pub partition: Vec<(Name, Option<Expr>)>,
    pub columns: InsertColumns,
    /// The keyword `DEFAULT` is an unquoted identifier, here and in assignments.
    pub query: Query,
}

/// Which column of the table each column of the query goes to.
#[derive(Clone, Debug, PartialEq)]
pub enum InsertColumns {
    ByPosition,
    ByName,
    Listed(Vec<Name>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    /// A column or a field within one, perhaps after the table's name or alias.
    pub target: Name,
    pub value: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Merge {
    /// `WITH SCHEMA EVOLUTION`
    pub evolves_schema: bool,
    pub source: TableFactor,
    pub on: Expr,
    /// In the order written. The parser has checked that each action suits its kind of row, and
    /// that only the last clause of a kind lacks a condition.
    pub clauses: Vec<MergeClause>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MergeClause {
    pub rows: MergeRows,
    pub condition: Option<Expr>,
    pub action: MergeAction,
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeRows {
    Matched,
    /// Source rows that match no target row.
    NotMatched,
    /// Target rows that match no source row.
    NotMatchedBySource,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MergeAction {
    Delete,
    Update(Vec<Assignment>),
    /// `UPDATE SET *`
    UpdateAll,
    /// `INSERT (columns) VALUES (values)`, paired up.
    Insert(Vec<Assignment>),
    /// `INSERT *`
    InsertAll,
}
