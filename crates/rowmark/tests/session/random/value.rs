//! The model's values, with Spark's order.

use std::cmp::Ordering;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Int,
    Double,
    String,
    Timestamp,
}

#[derive(Clone, Debug)]
pub enum Value {
    Null(Kind),
    Int(i64),
    Double(f64),
    String(String),
    /// As it is printed, which sorts as it should.
    Timestamp(&'static str),
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null(_))
    }

    /// `None` if either is NULL.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Null(_), _) | (_, Self::Null(_)) => None,
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(b)),
            (Self::Double(a), Self::Double(b)) => {
                Some(a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan())))
            }
            (Self::String(a), Self::String(b)) => Some(a.cmp(b)),
            (Self::Timestamp(a), Self::Timestamp(b)) => Some(a.cmp(b)),
            _ => panic!("{self} and {other} are of different kinds"),
        }
    }

    /// As a result shows it.
    pub fn text(&self) -> String {
        match self {
            Self::Null(_) => "NULL".to_owned(),
            Self::Int(n) => n.to_string(),
            Self::Double(x) => format!("{x:?}"),
            Self::String(text) => text.clone(),
            Self::Timestamp(text) => (*text).to_owned(),
        }
    }
}

/// The type's name in SQL.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

/// The value as SQL.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null(kind) => write!(f, "CAST(NULL AS {kind})"),
            Self::Int(n) => write!(f, "{n}"),
            Self::Double(x) => write!(f, "CAST('{x:?}' AS DOUBLE)"),
            Self::String(text) => write!(f, "'{text}'"),
            Self::Timestamp(text) => write!(f, "TIMESTAMP '{text}'"),
        }
    }
}
