//! A small predicate that answers *none*, *some* or *all* for rows that it has not seen.
//!
//! It prunes manifests, files, row groups and pages, finds whole files to delete, and tells
//! whether a concurrent commit matters.

mod bounds;
mod evidence;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use bounds::Bounds;
pub use evidence::{Evidence, PartitionRange};

use crate::Value;

/// A row matches where the SQL predicate is TRUE, so a NULL matches no comparison. There is no
/// NOT: whoever builds a filter pushes it down to the comparisons. Columns are field ids.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Filter {
    True,
    False,
    /// A predicate that this type cannot express. Any row may or may not match.
    Opaque,
    And(Vec<Filter>),
    Or(Vec<Filter>),
    IsNull(i32),
    IsNotNull(i32),
    Compare(i32, Comparison, Value),
    /// The values are sorted and distinct: build it with [`Filter::one_of`].
    In(i32, Arc<[Value]>),
    /// Likewise, with [`Filter::none_of`].
    NotIn(i32, Arc<[Value]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// How many of a group of rows match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    None,
    /// Any number: the evidence does not decide.
    Some,
    All,
}

impl Filter {
    pub fn one_of(column: i32, values: Vec<Value>) -> Self {
        Self::In(column, sorted_set(values))
    }

    pub fn none_of(column: i32, values: Vec<Value>) -> Self {
        Self::NotIn(column, sorted_set(values))
    }

    pub fn test(&self, evidence: &impl Evidence) -> Match {
        match self {
            Self::True => Match::All,
            Self::False => Match::None,
            Self::Opaque => Match::Some,
            Self::And(parts) => {
                parts.iter().map(|part| part.test(evidence)).min().unwrap_or(Match::All)
            }
            Self::Or(parts) => {
                parts.iter().map(|part| part.test(evidence)).max().unwrap_or(Match::None)
            }
            Self::IsNull(column)
            | Self::IsNotNull(column)
            | Self::Compare(column, ..)
            | Self::In(column, _)
            | Self::NotIn(column, _) => evidence.test(*column, self),
        }
    }

    /// The columns that the filter looks at, with repeats.
    pub fn columns(&self) -> Vec<i32> {
        match self {
            Self::True | Self::False | Self::Opaque => Vec::new(),
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::columns).collect(),
            Self::IsNull(column)
            | Self::IsNotNull(column)
            | Self::Compare(column, ..)
            | Self::In(column, _)
            | Self::NotIn(column, _) => vec![*column],
        }
    }
}

impl Match {
    /// The first answer that decides, of several about the same rows.
    pub fn first_decisive(answers: impl IntoIterator<Item = Self>) -> Self {
        answers.into_iter().find(|answer| *answer != Self::Some).unwrap_or(Self::Some)
    }
}

fn sorted_set(mut values: Vec<Value>) -> Arc<[Value]> {
    values.sort_unstable();
    values.dedup();
    values.into()
}
