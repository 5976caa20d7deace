//! What is known of a catalog without asking it.

use std::fmt::Display;

use rowmark_table::quote_name;

use crate::Format;

/// Where a session starts in a catalog.
pub const DEFAULT_NAMESPACE: &str = "default";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub name: String,
    /// Whether a session starts in it.
    pub is_home: bool,
    /// The format of a table that is created without `USING`.
    pub default_format: Format,
    /// Whether [`DEFAULT_NAMESPACE`] exists without being created, and cannot be dropped.
    pub has_default_namespace: bool,
}

impl Profile {
    pub(crate) fn full_name(&self, name: impl Display) -> String {
        format!("{}.{name}", quote_name(&self.name))
    }

    /// What messages call one of its tables or namespaces: the name that a new session would use.
    pub(crate) fn label(&self, name: impl Display) -> String {
        if self.is_home { name.to_string() } else { self.full_name(name) }
    }
}
