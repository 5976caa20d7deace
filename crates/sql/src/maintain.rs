//! The statements that maintain tables.

use sqlparser::ast::Expr;

use crate::Name;

#[derive(Clone, Debug, PartialEq)]
pub enum Maintain {
    Call(Call),
    Optimize(Optimize),
    /// `REORG TABLE ... APPLY (PURGE)`
    Purge {
        table: Name,
        condition: Option<Box<Expr>>,
    },
    Vacuum(Vacuum),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub procedure: Name,
    /// Those without a name come first.
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub name: Option<Name>,
    pub value: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Optimize {
    pub table: Name,
    /// Whether even files that are in order are rewritten.
    pub is_full: bool,
    pub condition: Option<Box<Expr>>,
    pub z_order: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Vacuum {
    pub table: Name,
    pub retain_hours: Option<f64>,
    /// Whether only files that the table's metadata names are deleted.
    pub is_lite: bool,
    pub is_dry_run: bool,
}
