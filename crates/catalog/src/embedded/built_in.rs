//! The two catalogs that every warehouse has.

use std::fmt::Display;

use crate::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum BuiltIn {
    Local,
    Workspace,
}

impl BuiltIn {
    pub const ALL: [Self; 2] = [Self::Local, Self::Workspace];

    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Workspace => "workspace",
        }
    }

    pub fn default_format(self) -> Format {
        match self {
            Self::Local => Format::Iceberg,
            Self::Workspace => Format::Delta,
        }
    }

    /// The folder of its namespaces.
    pub fn folder(self, warehouse: &str) -> String {
        match self {
            Self::Local => warehouse.into(),
            Self::Workspace => format!("{warehouse}/{}", self.name()),
        }
    }

    pub fn full_name(self, name: impl Display) -> String {
        format!("{}.{name}", self.name())
    }

    /// What messages call one of its tables or namespaces: the name that a new session would use.
    pub fn label(self, name: impl Display) -> String {
        match self {
            Self::Local => name.to_string(),
            Self::Workspace => self.full_name(name),
        }
    }
}
