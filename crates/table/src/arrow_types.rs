//! Table types as Arrow types, and back.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{self as arrow_types, DataType, FieldRef, Fields};

use crate::{Error, Field, Result, TimeUnit, Type};

/// The key under which an Arrow field carries its field id to and from Parquet.
pub const FIELD_ID_KEY: &str = "PARQUET:field_id";

pub const UTC: &str = "UTC";

/// The two forms that a column takes in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum ArrowFlavor {
    /// As SQL sees it, which is as Spark does: a UUID is a string, fixed is binary, and timestamps
    /// are in the session's zone. Nested fields are nullable, so that expressions agree on types.
    Query { time_zone: Arc<str> },
    /// As a data file stores it: with field ids and required fields, and without void fields.
    File,
}

impl ArrowFlavor {
    pub fn field(&self, field: &Field) -> arrow_types::Field {
        self.named_field(&field.name, field)
    }

    pub fn fields(&self, fields: &[Field]) -> Fields {
        let is_kept = |field: &&Field| *self != Self::File || field.data_type != Type::Void;
        fields.iter().filter(is_kept).map(|field| self.field(field)).collect()
    }

    pub fn data_type(&self, data_type: &Type) -> DataType {
        match (data_type, self) {
            (Type::Void | Type::Unsupported(_), _) => DataType::Null,
            (Type::Boolean, _) => DataType::Boolean,
            (Type::Byte, _) => DataType::Int8,
            (Type::Short, _) => DataType::Int16,
            (Type::Int, _) => DataType::Int32,
            (Type::Long, _) => DataType::Int64,
            (Type::Float, _) => DataType::Float32,
            (Type::Double, _) => DataType::Float64,
            (Type::Decimal { precision, scale }, _) => {
                DataType::Decimal128(*precision, *scale as i8)
            }
            (Type::Date, _) => DataType::Date32,
            (Type::Time, _) => DataType::Time64(arrow_types::TimeUnit::Microsecond),
            (Type::Timestamp { unit, zoned }, _) => {
                let unit = match unit {
                    TimeUnit::Micros => arrow_types::TimeUnit::Microsecond,
                    TimeUnit::Nanos => arrow_types::TimeUnit::Nanosecond,
                };
                DataType::Timestamp(unit, zoned.then(|| self.time_zone()))
            }
            (Type::Uuid, Self::File) => DataType::FixedSizeBinary(16),
            (Type::Fixed(length), Self::File) => DataType::FixedSizeBinary(*length as i32),
            (Type::String | Type::Uuid, _) => DataType::Utf8View,
            (Type::Binary | Type::Fixed(_), _) => DataType::Binary,
            (Type::Struct(fields), _) => DataType::Struct(self.fields(fields)),
            (Type::List(element), Self::File) => {
                DataType::List(self.named_field("element", element).into())
            }
            (Type::List(element), _) => DataType::List(self.named_field("item", element).into()),
            (Type::Map { key, value }, _) => {
                let key = self.named_field("key", key).with_nullable(false);
                let entry = DataType::Struct(vec![key, self.named_field("value", value)].into());
                let name = if *self == Self::File { "key_value" } else { "entries" };
                DataType::Map(arrow_types::Field::new(name, entry, false).into(), false)
            }
        }
    }

    fn named_field(&self, name: &str, field: &Field) -> arrow_types::Field {
        let plain = arrow_types::Field::new(name, self.data_type(&field.data_type), true);
        match self {
            Self::Query { .. } => plain,
            Self::File => plain
                .with_nullable(!field.required)
                .with_metadata(HashMap::from([(FIELD_ID_KEY.to_owned(), field.id.to_string())])),
        }
    }

    fn time_zone(&self) -> Arc<str> {
        match self {
            Self::Query { time_zone } => time_zone.clone(),
            Self::File => UTC.into(),
        }
    }
}

impl Field {
    /// The optional, unnumbered column that holds a query's output column.
    pub fn from_arrow(field: &arrow_types::Field) -> Result<Self> {
        let data_type = Type::from_arrow(field.data_type())
            .map_err(|error| error.context(format!("column `{}`", field.name())))?;
        Ok(Self::new(0, field.name(), data_type))
    }
}

impl Type {
    /// The table type that holds every value of an Arrow type. Timestamps become microseconds,
    /// as they are in Spark.
    pub fn from_arrow(data_type: &DataType) -> Result<Self> {
        use DataType::*;
        let child = |name: &str, field: &FieldRef| {
            Ok::<_, Error>(Box::new(Field::new(0, name, Self::from_arrow(field.data_type())?)))
        };
        Ok(match data_type {
            Null => Self::Void,
            Boolean => Self::Boolean,
            Int8 => Self::Byte,
            Int16 | UInt8 => Self::Short,
            Int32 | UInt16 => Self::Int,
            Int64 | UInt32 => Self::Long,
            UInt64 => Self::Decimal { precision: 20, scale: 0 },
            Float16 | Float32 => Self::Float,
            Float64 => Self::Double,
            Decimal32(precision, scale)
            | Decimal64(precision, scale)
            | Decimal128(precision, scale)
            | Decimal256(precision, scale)
                if *precision <= 38 && *scale >= 0 =>
            {
                Self::Decimal { precision: *precision, scale: *scale as u8 }
            }
            Date32 | Date64 => Self::Date,
            Time32(_) | Time64(_) => Self::Time,
            Timestamp(_, zone) => Self::Timestamp { unit: TimeUnit::Micros, zoned: zone.is_some() },
            Utf8 | LargeUtf8 | Utf8View => Self::String,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Binary,
            Dictionary(_, values) => Self::from_arrow(values)?,
            Struct(fields) => Self::Struct(
                fields.iter().map(|field| Field::from_arrow(field)).collect::<Result<_>>()?,
            ),
            List(element) | LargeList(element) | FixedSizeList(element, _) => {
                Self::List(child("element", element)?)
            }
            Map(entry, _) => match entry.data_type() {
                Struct(parts) if parts.len() == 2 => Self::Map {
                    key: Box::new(child("key", &parts[0])?.with_required(true)),
                    value: child("value", &parts[1])?,
                },
                other => return Err(Error::internal(format!("a map has entries of {other}"))),
            },
            other => {
                return Err(Error::unsupported(format!("a table cannot store {other} values")));
            }
        })
    }
}
