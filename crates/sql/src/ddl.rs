//! The statements that define namespaces, tables and views.

use std::collections::BTreeMap;

use rowmark_table::{
    Alteration, AsOf, ColumnPosition, Field, PartitionTerm, Place, ReferenceKind,
    ReferenceRetention,
};
use sqlparser::ast::{Expr, Query};

use crate::{Name, Sql};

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
    AlterReference(AlterReference),
    RenameTable {
        from: Name,
        to: Name,
    },
    DropTable {
        name: Name,
        if_exists: bool,
        purge: bool,
    },
    RestoreTable {
        name: Name,
        to: RestorePoint,
    },
    CreateView(CreateView),
    DropView {
        name: Name,
        if_exists: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum RestorePoint {
    /// A number, a branch or a tag.
    Version(AsOf),
    Time(Box<Expr>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateTable {
    pub name: Name,
    pub creation: Creation,
    /// Empty when there is a `query`. With neither, the table is the one that lies at `location`.
    pub columns: Vec<Column>,
    /// The word after `USING`.
    pub format: Option<Name>,
    pub partitioned_by: Vec<(PartitionTerm, Option<Place>)>,
    /// The columns of `CLUSTER BY`.
    pub clustered_by: Vec<Name>,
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
    /// The field, still without its `default`. A generated or identity column has its formula.
    pub field: Field,
    pub default: Option<Sql>,
    pub place: Option<Place>,
}

/// Steps that are committed together.
#[derive(Clone, Debug, PartialEq)]
pub struct AlterTable {
    pub name: Name,
    pub steps: Vec<AlterStep>,
}

#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant)]
pub enum AlterStep {
    Ready(Alteration, Option<Place>),
    /// Becomes an [`Alteration`] once the column's default is evaluated.
    AddColumn {
        parent: Vec<String>,
        column: Box<Column>,
        position: Option<ColumnPosition>,
    },
    /// Becomes an [`Alteration`] once the default is evaluated.
    SetDefault {
        column: Name,
        default: Sql,
    },
}

impl AlterStep {
    pub fn place(&self) -> Option<Place> {
        match self {
            Self::Ready(_, place) => *place,
            Self::AddColumn { column, .. } => column.place,
            Self::SetDefault { column, .. } => column.place,
        }
    }
}

/// `ALTER TABLE` for a branch or a tag.
#[derive(Clone, Debug, PartialEq)]
pub struct AlterReference {
    pub table: Name,
    pub kind: ReferenceKind,
    /// Of one part.
    pub name: Name,
    pub action: ReferenceAction,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ReferenceAction {
    /// No `version` means the table's present one.
    Set {
        creation: Creation,
        version: Option<i64>,
        retention: ReferenceRetention,
    },
    Drop {
        if_exists: bool,
    },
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
