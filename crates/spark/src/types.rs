//! Spark's types as Arrow types, and the rules by which two of them meet.
//!
//! Each Spark type has one Arrow form, that of [`ArrowFlavor::Query`]. Columns of any other form
//! are converted where an expression names them.

use std::sync::Arc;

use arrow::datatypes::DataType::*;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, IntervalUnit, TimeUnit};
use rowmark_table::{ArrowFlavor, Type};

use crate::error::{Result, invalid};

pub(crate) const BOOLEAN: DataType = Boolean;
pub(crate) const INT: DataType = Int32;
pub(crate) const BIGINT: DataType = Int64;
pub(crate) const DOUBLE: DataType = Float64;
pub(crate) const STRING: DataType = Utf8View;
pub(crate) const BINARY: DataType = Binary;
pub(crate) const DATE: DataType = Date32;
pub(crate) const TIME: DataType = Time64(TimeUnit::Microsecond);
pub(crate) const TIMESTAMP_NTZ: DataType = Timestamp(TimeUnit::Microsecond, None);

pub(crate) const MONTHS: DataType = Interval(IntervalUnit::YearMonth);
// An interval's last field decides what it does to a date and which number it is cast to. Arrow
// has no place for that but the unit: seconds for days, milliseconds for hours and minutes.
pub(crate) const DAYS: DataType = Duration(TimeUnit::Second);
pub(crate) const SECONDS: DataType = Duration(TimeUnit::Microsecond);

pub(crate) const MAX_PRECISION: i32 = 38;

pub(crate) fn timestamp(zone: &Arc<str>) -> DataType {
    Timestamp(TimeUnit::Microsecond, Some(zone.clone()))
}

pub(crate) fn array_of(element: DataType) -> DataType {
    DataType::new_list(element, true)
}

pub(crate) fn struct_of<N: Into<String>>(
    fields: impl IntoIterator<Item = (N, DataType)>,
) -> DataType {
    Struct(fields.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect())
}

pub(crate) fn map_of(key: DataType, value: DataType) -> DataType {
    let entry = vec![Field::new("key", key, false), Field::new("value", value, true)];
    Map(Field::new_struct("entries", entry, false).into(), false)
}

/// The types of a map's keys and values.
pub(crate) fn map_parts(data_type: &DataType) -> Option<(&DataType, &DataType)> {
    let Map(entry, _) = data_type else { return None };
    let Struct(parts) = entry.data_type() else { return None };
    Some((parts.first()?.data_type(), parts.get(1)?.data_type()))
}

/// The form that expressions give to values of any Arrow type.
pub(crate) fn canonical(data_type: &DataType, zone: &Arc<str>) -> Result<DataType> {
    let child = |field: &FieldRef| canonical(field.data_type(), zone);
    if let Some((key, value)) = map_parts(data_type) {
        return Ok(map_of(canonical(key, zone)?, canonical(value, zone)?));
    }
    Ok(match data_type {
        Timestamp(TimeUnit::Nanosecond, own) => {
            Timestamp(TimeUnit::Nanosecond, own.as_ref().map(|_| zone.clone()))
        }
        Duration(TimeUnit::Nanosecond) => SECONDS,
        Duration(_) | Interval(IntervalUnit::YearMonth) => data_type.clone(),
        Struct(fields) => struct_of(
            fields
                .iter()
                .map(|field| Ok((field.name(), child(field)?)))
                .collect::<Result<Vec<_>>>()?,
        ),
        List(element) | LargeList(element) | FixedSizeList(element, _) => array_of(child(element)?),
        other => of_table_type(&Type::from_arrow(other)?, zone),
    })
}

pub(crate) fn of_table_type(data_type: &Type, zone: &Arc<str>) -> DataType {
    ArrowFlavor::Query { time_zone: zone.clone() }.data_type(data_type)
}

/// The type as Spark spells it.
pub fn name(data_type: &DataType) -> String {
    match data_type {
        &MONTHS => "interval year to month".to_owned(),
        &DAYS => "interval day".to_owned(),
        Duration(_) => "interval day to second".to_owned(),
        other => {
            Type::from_arrow(other).map_or_else(|_| other.to_string(), |known| known.to_string())
        }
    }
}

pub(crate) fn is_datetime(data_type: &DataType) -> bool {
    matches!(data_type, Date32 | Timestamp(..))
}

pub(crate) fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, Duration(_) | Interval(_))
}

/// Whether the type, or one within it, passes `test`.
pub(crate) fn contains(data_type: &DataType, test: fn(&DataType) -> bool) -> bool {
    test(data_type)
        || match data_type {
            List(child) | Map(child, _) => contains(child.data_type(), test),
            Struct(fields) => fields.iter().any(|field| contains(field.data_type(), test)),
            _ => false,
        }
}

/// The precision and scale of the decimal that holds every value of an exact numeric type.
pub(crate) fn digits(data_type: &DataType) -> Option<(i32, i32)> {
    match data_type {
        Int8 => Some((3, 0)),
        Int16 => Some((5, 0)),
        Int32 => Some((10, 0)),
        Int64 => Some((20, 0)),
        Decimal128(precision, scale) => Some(((*precision).into(), (*scale).into())),
        _ => None,
    }
}

/// A decimal type, with both numbers cut off at the largest precision.
pub(crate) fn decimal(precision: i32, scale: i32) -> DataType {
    Decimal128(precision.clamp(1, MAX_PRECISION) as u8, scale.clamp(0, MAX_PRECISION) as i8)
}

/// The type in which values of two types are compared, or listed together.
pub(crate) fn wider(left: &DataType, right: &DataType) -> Option<DataType> {
    match (left, right) {
        _ if left == right => Some(left.clone()),
        (Null, other) | (other, Null) => Some(other.clone()),
        (Utf8View, other) | (other, Utf8View) => match other {
            _ if other.is_integer() => Some(BIGINT),
            _ if other.is_numeric() => Some(DOUBLE),
            _ => (!other.is_nested() && !is_interval(other)).then(|| other.clone()),
        },
        _ if left.is_numeric() && right.is_numeric() => Some(wider_number(left, right)),
        (Date32, other @ Timestamp(..)) | (other @ Timestamp(..), Date32) => Some(other.clone()),
        (Timestamp(left_unit, left_zone), Timestamp(right_unit, right_zone)) => {
            Some(Timestamp(*left_unit.max(right_unit), left_zone.clone().or(right_zone.clone())))
        }
        (Duration(left), Duration(right)) => Some(Duration(*left.max(right))),
        (List(left), List(right)) => wider(left.data_type(), right.data_type()).map(array_of),
        (Struct(left), Struct(right))
            if left.len() == right.len() && !is_reordered(left, right) =>
        {
            let fields = left.iter().zip(right).map(|(left, right)| {
                Some((left.name(), wider(left.data_type(), right.data_type())?))
            });
            fields.collect::<Option<Vec<_>>>().map(struct_of)
        }
        _ => {
            let (left, right) = map_parts(left).zip(map_parts(right))?;
            Some(map_of(wider(left.0, right.0)?, wider(left.1, right.1)?))
        }
    }
}

/// Fields meet by position, which cannot be meant when a name has moved.
fn is_reordered(left: &Fields, right: &Fields) -> bool {
    let same = |one: &FieldRef, other: &FieldRef| one.name().eq_ignore_ascii_case(other.name());
    left.iter()
        .zip(right)
        .any(|(one, other)| !same(one, other) && right.iter().any(|any| same(one, any)))
}

fn wider_number(left: &DataType, right: &DataType) -> DataType {
    let Some((one, other)) = digits(left).zip(digits(right)) else { return DOUBLE };
    if left.is_integer() && right.is_integer() {
        return if one > other { left.clone() } else { right.clone() };
    }
    // When not all digits fit, those after the point give way.
    let whole = (one.0 - one.1).max(other.0 - other.1);
    let scale = one.1.max(other.1).min(MAX_PRECISION - whole);
    decimal(whole + scale, scale)
}

/// The type that all of `types` widen to.
pub(crate) fn common<'a>(types: impl IntoIterator<Item = &'a DataType>) -> Result<DataType> {
    types.into_iter().try_fold(Null, |so_far, next| {
        wider(&so_far, next)
            .ok_or_else(|| invalid!("{} and {} have no common type", name(&so_far), name(next)))
    })
}

/// Whether every value of `from` is a value of `to`, and Arrow's own cast finds it.
pub(crate) fn widens_losslessly(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (Int8 | Int16 | Int32 | Float32, Float64) | (Int8 | Int16, Float32) => true,
        (_, Decimal128(..)) | (Int8 | Int16 | Int32, Int16 | Int32 | Int64) => digits(from)
            .zip(digits(to))
            .is_some_and(|(from, to)| from.1 <= to.1 && from.0 - from.1 <= to.0 - to.1),
        _ => false,
    }
}
