//! Expressions that can be both printed as SQL and evaluated, a row at a time.

use std::cmp::Ordering;
use std::fmt;

use itertools::Itertools;

use super::model::Table;
use super::value::Value;

/// A statement's target is always called `t`, and its source or subquery `s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Target,
    Source,
}

/// The rows that an expression can see. A side that is absent is empty.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub table: &'a Table,
    pub target: &'a [Value],
    pub source: &'a [Value],
}

#[derive(Clone, Debug)]
pub enum Scalar {
    Literal(Value),
    Column { side: Side, index: usize, name: String },
    Plus(Box<Scalar>, i64),
}

#[derive(Clone, Debug)]
pub enum Condition {
    Compare(Scalar, &'static str, Scalar),
    IsNull(Scalar),
    In(Scalar, Vec<Value>),
    StartsWith(Scalar, String),
    Not(Box<Condition>),
    And(Box<Condition>, Box<Condition>),
    Or(Box<Condition>, Box<Condition>),
    /// `value IN (SELECT column FROM source)`
    InQuery(Scalar, Scalar, Source),
    Exists(Source, Box<Condition>),
}

/// Rows with the table's columns.
#[derive(Clone, Debug)]
pub enum Source {
    Values { names: Vec<String>, rows: Vec<Vec<Value>> },
    Table(Box<Condition>),
}

impl Scalar {
    pub fn value(&self, scope: Scope) -> Value {
        match self {
            Self::Literal(value) => value.clone(),
            Self::Column { side: Side::Target, index, .. } => scope.target[*index].clone(),
            Self::Column { side: Side::Source, index, .. } => scope.source[*index].clone(),
            Self::Plus(scalar, step) => match scalar.value(scope) {
                Value::Int(n) => Value::Int(n + step),
                null => null,
            },
        }
    }
}

impl Condition {
    pub fn holds(&self, scope: Scope) -> bool {
        self.truth(scope) == Some(true)
    }

    /// `None` is SQL's unknown.
    fn truth(&self, scope: Scope) -> Option<bool> {
        match self {
            Self::Compare(left, operator, right) => {
                compare(&left.value(scope), operator, &right.value(scope))
            }
            Self::IsNull(scalar) => Some(scalar.value(scope).is_null()),
            Self::In(scalar, list) => {
                any(list.iter().map(|item| compare(&scalar.value(scope), "=", item)))
            }
            Self::StartsWith(scalar, prefix) => match scalar.value(scope) {
                Value::String(text) => Some(text.starts_with(prefix)),
                _ => None,
            },
            Self::Not(inner) => not(inner.truth(scope)),
            Self::And(a, b) => not(any([not(a.truth(scope)), not(b.truth(scope))])),
            Self::Or(a, b) => any([a.truth(scope), b.truth(scope)]),
            Self::InQuery(scalar, column, source) => {
                any(source.rows(scope.table).into_iter().map(|source| {
                    compare(&scalar.value(scope), "=", &column.value(Scope { source, ..scope }))
                }))
            }
            Self::Exists(source, link) => {
                let mut rows = source.rows(scope.table).into_iter();
                Some(rows.any(|source| link.holds(Scope { source, ..scope })))
            }
        }
    }
}

impl Source {
    pub fn rows<'a>(&'a self, table: &'a Table) -> Vec<&'a [Value]> {
        match self {
            Self::Values { rows, .. } => rows.iter().map(Vec::as_slice).collect(),
            Self::Table(filter) => table.rows_where(filter).map(|row| &row.values[..]).collect(),
        }
    }
}

fn compare(left: &Value, operator: &str, right: &Value) -> Option<bool> {
    let order = left.compare(right);
    match operator {
        "<=>" => Some(order.map_or(left.is_null() && right.is_null(), Ordering::is_eq)),
        "=" => order.map(Ordering::is_eq),
        "<>" => order.map(Ordering::is_ne),
        "<" => order.map(Ordering::is_lt),
        "<=" => order.map(Ordering::is_le),
        ">" => order.map(Ordering::is_gt),
        ">=" => order.map(Ordering::is_ge),
        _ => panic!("no operator {operator}"),
    }
}

fn not(truth: Option<bool>) -> Option<bool> {
    truth.map(|truth| !truth)
}

fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let truths = truths.into_iter().collect_vec();
    if truths.contains(&Some(true)) {
        Some(true)
    } else {
        (!truths.contains(&None)).then_some(false)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(value) => write!(f, "{value}"),
            Self::Column { side: Side::Target, name, .. } => write!(f, "t.{name}"),
            Self::Column { side: Side::Source, name, .. } => write!(f, "s.{name}"),
            Self::Plus(scalar, step) => write!(f, "{scalar} + {step}"),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compare(left, operator, right) => write!(f, "{left} {operator} {right}"),
            Self::IsNull(scalar) => write!(f, "{scalar} IS NULL"),
            Self::In(scalar, list) => write!(f, "{scalar} IN ({})", list.iter().join(", ")),
            Self::StartsWith(scalar, prefix) => write!(f, "{scalar} LIKE '{prefix}%'"),
            Self::Not(inner) => write!(f, "NOT ({inner})"),
            Self::And(a, b) => write!(f, "({a} AND {b})"),
            Self::Or(a, b) => write!(f, "({a} OR {b})"),
            Self::InQuery(scalar, column, source) => {
                write!(f, "{scalar} IN (SELECT {column} FROM {source})")
            }
            Self::Exists(source, link) => write!(f, "EXISTS (SELECT 1 FROM {source} WHERE {link})"),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Values { names, rows } => {
                let rows = rows.iter().map(|row| format!("({})", row.iter().join(", "))).join(", ");
                write!(f, "(SELECT * FROM VALUES {rows} AS v({})) s", names.join(", "))
            }
            Self::Table(filter) => write!(f, "(SELECT * FROM t WHERE {filter}) s"),
        }
    }
}
