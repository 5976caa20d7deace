//! Parquet's statistics as the table model's values, for pruning and for the metrics we record.

use arrow::datatypes::{self, DataType};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::Statistics;
use rowmark_table::{ColumnMetrics, TimeUnit, Type, Value};

/// How to read one Parquet column's bounds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum BoundKind {
    Boolean,
    Int,
    Float,
    Decimal,
    String,
    Bytes,
}

impl BoundKind {
    /// `None` where a stored bound does not mean the same as a value of the table's type.
    pub(crate) fn of(stored: &DataType, table_type: &Type) -> Option<Self> {
        use datatypes::TimeUnit::{Microsecond, Nanosecond};
        Some(match (table_type, stored) {
            (Type::Boolean, DataType::Boolean) => Self::Boolean,
            (Type::Byte | Type::Short | Type::Int | Type::Long, _)
                if stored.is_signed_integer() =>
            {
                Self::Int
            }
            (Type::Date, DataType::Date32)
            | (Type::Time, DataType::Time64(Microsecond))
            | (
                Type::Timestamp { unit: TimeUnit::Micros, .. },
                DataType::Timestamp(Microsecond, _),
            )
            | (Type::Timestamp { unit: TimeUnit::Nanos, .. }, DataType::Timestamp(Nanosecond, _)) => {
                Self::Int
            }
            (Type::Float | Type::Double, DataType::Float32 | DataType::Float64) => Self::Float,
            (Type::Decimal { scale, .. }, DataType::Decimal128(_, stored))
                if *scale as i8 == *stored =>
            {
                Self::Decimal
            }
            (Type::String, DataType::Utf8View | DataType::Binary) => Self::String,
            (
                Type::Binary | Type::Fixed(_) | Type::Uuid,
                DataType::Binary | DataType::FixedSizeBinary(_),
            ) => Self::Bytes,
            _ => return None,
        })
    }

    /// The NULL count and bounds of a column chunk.
    pub(crate) fn of_chunk(self, statistics: &Statistics) -> ColumnMetrics {
        let [lower, upper] = match statistics {
            Statistics::Boolean(s) => {
                [s.min_opt(), s.max_opt()].map(|b| b.copied().map(Value::Boolean))
            }
            Statistics::Int32(s) => [s.min_opt(), s.max_opt()].map(|b| self.int(i64::from(*b?))),
            Statistics::Int64(s) => [s.min_opt(), s.max_opt()].map(|b| self.int(*b?)),
            Statistics::Float(s) => {
                [s.min_opt(), s.max_opt()].map(|b| Some(Value::Float(f64::from(*b?))))
            }
            Statistics::Double(s) => {
                [s.min_opt(), s.max_opt()].map(|b| b.copied().map(Value::Float))
            }
            // The deprecated fields compared bytes as signed numbers.
            Statistics::ByteArray(_) | Statistics::FixedLenByteArray(_)
                if !statistics.is_min_max_deprecated() =>
            {
                [statistics.min_bytes_opt(), statistics.max_bytes_opt()].map(|b| self.bytes(b?))
            }
            _ => [None, None],
        };
        ColumnMetrics {
            null_count: statistics.null_count_opt(),
            lower,
            upper,
            ..ColumnMetrics::default()
        }
    }

    /// The NULL count and bounds of one page.
    pub(crate) fn of_page(self, index: &ColumnIndexMetaData, page: usize) -> ColumnMetrics {
        use ColumnIndexMetaData::*;
        let [lower, upper] = match index {
            NONE | INT96(_) => return ColumnMetrics::default(),
            BOOLEAN(i) => {
                [i.min_value(page), i.max_value(page)].map(|b| b.copied().map(Value::Boolean))
            }
            INT32(i) => [i.min_value(page), i.max_value(page)].map(|b| self.int(i64::from(*b?))),
            INT64(i) => [i.min_value(page), i.max_value(page)].map(|b| self.int(*b?)),
            FLOAT(i) => {
                [i.min_value(page), i.max_value(page)].map(|b| Some(Value::Float(f64::from(*b?))))
            }
            DOUBLE(i) => {
                [i.min_value(page), i.max_value(page)].map(|b| b.copied().map(Value::Float))
            }
            BYTE_ARRAY(i) | FIXED_LEN_BYTE_ARRAY(i) => {
                [i.min_value(page), i.max_value(page)].map(|b| self.bytes(b?))
            }
        };
        let null_count =
            index.null_counts().and_then(|counts| u64::try_from(*counts.get(page)?).ok());
        ColumnMetrics { null_count, lower, upper, ..ColumnMetrics::default() }
    }

    fn int(self, int: i64) -> Option<Value> {
        match self {
            Self::Int => Some(Value::Int(int)),
            Self::Decimal => Some(Value::Decimal(int.into())),
            _ => None,
        }
    }

    fn bytes(self, bytes: &[u8]) -> Option<Value> {
        match self {
            Self::Decimal => Value::decimal_from_bytes(bytes),
            Self::String => str::from_utf8(bytes).ok().map(|text| Value::String(text.to_owned())),
            Self::Bytes => Some(Value::Bytes(bytes.to_vec())),
            _ => None,
        }
    }
}
