//! The statements that define namespaces, tables and views.

use std::collections::BTreeMap;

use rowmark_table::{Alteration, ColumnPosition, Field, PartitionTerm, Place};
use sqlparser::ast::{Expr, Query};

use crate::Name;

#[derive(Clone, Debug, PartialEq)]
pub enum Define {
    CreateNamespace {
        name: Name,
        if_not_exists: bool,
        /// With `COMMENT` and `LOCATION` under the keys `comment` and `location`.
        properties: BTreeMap<String, String>,
    },
    DropNamespace {
        name: Name,
        if_exists: bool,
        cascade: bool,
    },
    CreateTable(Box<CreateTable>),
    AlterTable(AlterTable),
    RenameTable {
        from: Name,
        to: Name,
    },
    DropTable {
        name: Name,
        if_exists: bool,
        purge: bool,
    },
    CreateView(CreateView),
    DropView {
        name: Name,
        if_exists: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateTable {
    pub name: Name,
    pub creation: Creation,
    /// Empty exactly when there is a `query`.
    pub columns: Vec<Column>,
    /// The word after `USING`.
    pub format: Option<Name>,
    pub partitioned_by: Vec<(PartitionTerm, Option<Place>)>,
    pub location: Option<String>,
    /// With `COMMENT` under the key `comment`.
    pub properties: BTreeMap<String, String>,
    pub query: Option<Box<Query>>,
}

/// What a statement that creates something does if its name is, or is not, taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Creation {
    Create,
    CreateIfNotExists,
    CreateOrReplace,
    Replace,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// The field, still without the value of its `default`.
    pub field: Field,
    pub default: Option<Expr>,
    pub place: Option<Place>,
}

/// Steps that are committed together.
#[derive(Clone, Debug, PartialEq)]
pub struct AlterTable {
    pub name: Name,
    pub steps: Vec<AlterStep>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AlterStep {
    Ready(Alteration, Option<Place>),
    /// Becomes an [`Alteration`] once the column's default is evaluated.
    AddColumn {
        parent: Vec<String>,
        column: Box<Column>,
        position: Option<ColumnPosition>,
    },
}

impl AlterStep {
    pub fn place(&self) -> Option<Place> {
        match self {
            Self::Ready(_, place) => *place,
            Self::AddColumn { column, .. } => column.place,
        }
    }
}

/// `CREATE TEMPORARY VIEW`
#[derive(Clone, Debug, PartialEq)]
pub struct CreateView {
    pub name: Name,
    pub or_replace: bool,
    pub body: ViewBody,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ViewBody {
    /// `columns` are other names for those of the query, or none.
    Query { columns: Vec<String>, query: Box<Query> },
    /// `USING format OPTIONS (...)`
    Files { format: Name, options: BTreeMap<String, String> },
}
