//! Every statement that rowmark runs.

use sqlparser::ast::Query;

use crate::{Define, Dml, Maintain, Name};

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Query(Box<Query>),
    Dml(Dml),
    Explain {
        analyze: bool,
        subject: ExplainSubject,
    },
    Define(Define),
    Maintain(Maintain),
    /// A catalog, a namespace, or both.
    Use(Name),
    UseCatalog(Name),
    /// The key of a setting is a name of one part, dots and all.
    Set {
        key: Name,
        value: String,
    },
    /// One setting, or all.
    Reset(Option<Name>),
    Show(Show),
    Describe(Describe),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExplainSubject {
    Query(Box<Query>),
    Dml(Dml),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Show {
    List {
        what: Listing,
        within: Option<Name>,
        pattern: Option<String>,
    },
    CurrentNamespace,
    Columns(Name),
    Properties {
        table: Name,
        key: Option<String>,
    },
    CreateTable(Name),
    /// `SET` without a value: one setting, or all.
    Settings(Option<Name>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Catalogs,
    Namespaces,
    Tables,
    Views,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Describe {
    Namespace { name: Name, extended: bool },
    Table { name: Name, extended: bool },
    Column { table: Name, column: Name },
    History { table: Name, limit: Option<usize> },
    Detail(Name),
    Query(Box<Query>),
}
