//! What `CREATE TABLE` and `ALTER TABLE` ask of a format. Columns go by name here, as the parts
//! of a dotted path, and the format numbers new fields.

use std::collections::BTreeMap;

use crate::{Constraint, Field, Schema, Transform, Type, Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableDefinition {
    pub schema: Schema,
    pub partitioned_by: Vec<PartitionTerm>,
    /// The columns of `CLUSTER BY`.
    pub clustered_by: Vec<Vec<String>>,
    pub properties: BTreeMap<String, String>,
    pub location: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PartitionTerm {
    pub column: Vec<String>,
    pub transform: Transform,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortTerm {
    pub column: Vec<String>,
    pub transform: Transform,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ColumnPosition {
    First,
    After(String),
}

/// How other engines are asked to spread a write among their tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteDistribution {
    None,
    ByPartition,
    ByRange,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Alteration {
    SetProperties(BTreeMap<String, String>),
    UnsetProperties(Vec<String>),
    /// `parent` is the struct that gains the field, or empty for the table itself.
    AddColumn {
        parent: Vec<String>,
        field: Field,
        position: Option<ColumnPosition>,
    },
    DropColumn {
        column: Vec<String>,
        if_exists: bool,
    },
    RenameColumn {
        column: Vec<String>,
        name: String,
    },
    WidenColumn {
        column: Vec<String>,
        to: Type,
    },
    CommentColumn {
        column: Vec<String>,
        comment: String,
    },
    MoveColumn {
        column: Vec<String>,
        position: ColumnPosition,
    },
    DropNotNull {
        column: Vec<String>,
    },
    SetNotNull {
        column: Vec<String>,
    },
    /// The default as SQL and as its value now, for formats that store the one or the other.
    /// Neither means that there is no default.
    SetDefault {
        column: Vec<String>,
        sql: Option<String>,
        value: Option<Value>,
    },
    AddConstraint(Constraint),
    DropConstraint {
        name: String,
        if_exists: bool,
    },
    /// No columns means unclustered.
    ClusterBy(Vec<Vec<String>>),
    AddPartitionField {
        term: PartitionTerm,
        name: Option<String>,
    },
    /// An identity term may also be the name of a partition field.
    DropPartitionField(PartitionTerm),
    /// No terms means unordered; no distribution leaves the present one.
    WriteOrder {
        terms: Vec<SortTerm>,
        distribution: Option<WriteDistribution>,
    },
}
