//! Branches and tags: names for states of a table.

use std::fmt;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    pub kind: ReferenceKind,
    /// `None` asks for a branch without rows, which gets an empty version of its own.
    pub version: Option<i64>,
    pub retention: ReferenceRetention,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceKind {
    Branch,
    Tag,
}

/// What a clean-up has to keep. The table's properties decide whatever is not set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReferenceRetention {
    /// Of the reference itself, counted from the time of its snapshot.
    pub max_age_ms: Option<i64>,
    pub min_snapshots: Option<i64>,
    pub max_snapshot_age_ms: Option<i64>,
}

impl ReferenceKind {
    /// Refuses to take the reference `name` of `table` for one of another kind.
    pub fn check_is(self, wanted: Self, name: &str, table: &str) -> Result<()> {
        if self == wanted {
            return Ok(());
        }
        Err(Error::invalid(format!("`{name}` is a {self} of {table}, not a {wanted}")))
    }
}

impl ReferenceRetention {
    /// Takes from `other` what is not set here.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            max_age_ms: self.max_age_ms.or(other.max_age_ms),
            min_snapshots: self.min_snapshots.or(other.min_snapshots),
            max_snapshot_age_ms: self.max_snapshot_age_ms.or(other.max_snapshot_age_ms),
        }
    }
}

impl fmt::Display for ReferenceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Branch => "branch",
            Self::Tag => "tag",
        })
    }
}
