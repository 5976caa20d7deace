//! Columns and their types. A column's identity is its field id, never its name.

mod edits;

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Error, NameCase, Result, Value, quote_name};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// Zero in a definition that no format has numbered yet.
    pub id: i32,
    pub name: String,
    pub data_type: Type,
    pub required: bool,
    pub comment: Option<String>,
    /// The value in rows that were written before the field existed.
    pub initial_default: Option<Value>,
    /// The value in new rows that give none.
    pub write_default: Option<Value>,
    /// How a top-level column computes its value in new rows. It outranks `write_default`.
    pub formula: Option<Formula>,
}

/// The expressions are Spark SQL, as the table stores them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Formula {
    /// Evaluated by each statement, for the new rows that give no value.
    Default(String),
    /// Over the row's other columns. The column always equals it.
    Generated(String),
    Identity(Identity),
}

/// A `bigint` column that numbers its rows `start`, `start + step` and so on, perhaps with gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub start: i64,
    /// Never zero.
    pub step: i64,
    /// Whether an insert may give a value of its own.
    pub allows_explicit: bool,
    /// The furthest value that has been generated.
    pub last: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TimeUnit {
    Micros,
    Nanos,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Type {
    /// A column that is always NULL and is stored nowhere.
    Void,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    /// Microseconds since midnight.
    Time,
    Timestamp {
        unit: TimeUnit,
        zoned: bool,
    },
    String,
    Uuid,
    Fixed(u32),
    Binary,
    Struct(Vec<Field>),
    List(Box<Field>),
    Map {
        key: Box<Field>,
        value: Box<Field>,
    },
    /// A type that we can name but neither read nor write.
    Unsupported(String),
}

/// The field id for the columns of a file that has names only.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MappedField {
    pub id: Option<i32>,
    pub names: Vec<String>,
    pub children: Vec<MappedField>,
}

impl Schema {
    pub fn new(fields: Vec<Field>) -> Self {
        Self { fields }
    }

    /// The indexes of the named top-level columns, each of which has to be primitive.
    pub fn key_columns(&self, names: &[impl AsRef<str>], case: NameCase) -> Result<Vec<usize>> {
        let index_of = |name: &str| {
            let id = self.resolve(&[name], case)?.first().map(|field| field.id);
            match self.fields.iter().find_position(|field| Some(field.id) == id) {
                Some((index, field)) if !field.data_type.is_nested() => Ok(index),
                _ => Err(Error::invalid(format!("`{name}` is nested, so it cannot be a key"))),
            }
        };
        let key: Vec<_> = names.iter().map(|name| index_of(name.as_ref().trim())).try_collect()?;
        match key.iter().duplicates().next() {
            Some(twice) => {
                Err(Error::invalid(format!("`{}` is named twice", self.fields[*twice].name)))
            }
            None if key.is_empty() => Err(Error::invalid("the key has no column")),
            None => Ok(key),
        }
    }

    /// The fields from a top-level column down to the field `id`, at any depth.
    pub fn path_to(&self, id: i32) -> Option<Vec<&Field>> {
        self.fields.iter().find_map(|field| field.path_to(id))
    }

    pub fn field(&self, id: i32) -> Option<&Field> {
        self.path_to(id)?.pop()
    }

    /// The name of the field `id` as SQL, with the names of the fields around it.
    pub fn qualified_name(&self, id: i32) -> Option<String> {
        Some(self.path_to(id)?.iter().map(|field| quote_name(&field.name)).join("."))
    }

    /// The fields that the parts of a dotted name stand for, outermost first.
    pub fn resolve(&self, parts: &[impl AsRef<str>], case: NameCase) -> Result<Vec<&Field>> {
        let mut path: Vec<&Field> = Vec::new();
        for part in parts.iter().map(AsRef::as_ref) {
            let siblings =
                path.last().map_or_else(|| self.fields.iter().collect(), |last| last.children());
            let mut matches = siblings.iter().filter(|field| case.same(&field.name, part));
            let whole_name = || parts.iter().map(AsRef::as_ref).join(".");
            match (matches.next(), matches.next()) {
                (Some(field), None) => path.push(field),
                (Some(_), Some(_)) => {
                    return Err(Error::invalid(format!("column `{}` is ambiguous", whole_name()))
                        .with_hint("SET spark.sql.caseSensitive = true tells the names apart"));
                }
                (None, _) => {
                    return Err(Error::invalid(format!("there is no column `{}`", whole_name()))
                        .suggesting(part, siblings.iter().map(|field| field.name.as_str())));
                }
            }
        }
        Ok(path)
    }
}

impl Field {
    /// An optional field without a comment or defaults.
    pub fn new(id: i32, name: impl Into<String>, data_type: Type) -> Self {
        Self {
            id,
            name: name.into(),
            data_type,
            required: false,
            comment: None,
            initial_default: None,
            write_default: None,
            formula: None,
        }
    }

    #[must_use]
    pub fn with_required(self, required: bool) -> Self {
        Self { required, ..self }
    }

    /// Whether the table computes its values.
    pub fn is_computed(&self) -> bool {
        matches!(self.formula, Some(Formula::Generated(_) | Formula::Identity(_)))
    }

    /// 1 for a field with no others within it.
    pub fn depth(&self) -> usize {
        1 + self.children().into_iter().map(Self::depth).max().unwrap_or(0)
    }

    /// A struct's fields, a list's element, or a map's key and value.
    pub fn children(&self) -> Vec<&Field> {
        match &self.data_type {
            Type::Struct(fields) => fields.iter().collect(),
            Type::List(element) => vec![element],
            Type::Map { key, value } => vec![key, value],
            _ => Vec::new(),
        }
    }

    /// This field and every field within it, parents first.
    pub fn descendants(&self) -> Vec<&Field> {
        let within = self.children().into_iter().flat_map(Field::descendants);
        std::iter::once(self).chain(within).collect()
    }

    /// Refuses a field that has, at any depth, a type that we cannot read or write.
    pub fn check_supported(&self) -> Result<()> {
        self.descendants().into_iter().try_for_each(|field| match &field.data_type {
            Type::Unsupported(name) => Err(Error::unsupported(format!(
                "column `{}` has the type {name}, which is not supported",
                self.name
            ))),
            _ => Ok(()),
        })
    }

    fn path_to(&self, id: i32) -> Option<Vec<&Field>> {
        if self.id == id {
            return Some(vec![self]);
        }
        let mut path = self.children().into_iter().find_map(|child| child.path_to(id))?;
        path.insert(0, self);
        Some(path)
    }
}

/// Maps the field, and those within it, by their present names.
impl From<&Field> for MappedField {
    fn from(field: &Field) -> Self {
        let children = field.children().into_iter().map(Self::from).collect();
        Self { id: Some(field.id), names: vec![field.name.clone()], children }
    }
}

impl Type {
    pub const TIMESTAMP: Self = Self::Timestamp { unit: TimeUnit::Micros, zoned: true };
    pub const TIMESTAMP_NTZ: Self = Self::Timestamp { unit: TimeUnit::Micros, zoned: false };

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Struct(_) | Self::List(_) | Self::Map { .. })
    }

    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }
}

/// The type as Spark's `DESCRIBE` spells it; types that Spark lacks have their own names.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Void => "void",
            Self::Boolean => "boolean",
            Self::Byte => "tinyint",
            Self::Short => "smallint",
            Self::Int => "int",
            Self::Long => "bigint",
            Self::Float => "float",
            Self::Double => "double",
            Self::Date => "date",
            Self::Time => "time",
            Self::Timestamp { unit: TimeUnit::Micros, zoned: true } => "timestamp",
            Self::Timestamp { unit: TimeUnit::Micros, zoned: false } => "timestamp_ntz",
            Self::Timestamp { unit: TimeUnit::Nanos, zoned: true } => "timestamp(9)",
            Self::Timestamp { unit: TimeUnit::Nanos, zoned: false } => "timestamp_ntz(9)",
            Self::String => "string",
            Self::Uuid => "uuid",
            Self::Binary => "binary",
            Self::Unsupported(name) => name,
            Self::Fixed(length) => return write!(f, "binary({length})"),
            Self::Decimal { precision, scale } => return write!(f, "decimal({precision},{scale})"),
            Self::List(element) => return write!(f, "array<{}>", element.data_type),
            Self::Map { key, value } => {
                return write!(f, "map<{},{}>", key.data_type, value.data_type);
            }
            Self::Struct(fields) => {
                let spell =
                    |field: &Field| format!("{}:{}", quote_name(&field.name), field.data_type);
                return write!(f, "struct<{}>", fields.iter().map(spell).join(","));
            }
        })
    }
}
