//! Partition transforms, as the Iceberg specification defines them.

use std::fmt;

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, TimeUnit, Type, Value};

/// The calendar repeats after 400 years, which lets chrono's range cover every date.
const DAYS_IN_ERA: i64 = 146_097;
const MONTHS_IN_ERA: i64 = 4_800;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Transform {
    Identity,
    Bucket(u32),
    Truncate(u32),
    Year,
    Month,
    Day,
    Hour,
    Void,
    /// One that we do not know. It prunes nothing, and nothing can be written under it.
    Unknown(String),
}

impl Transform {
    pub fn accepts(&self, source: &Type) -> bool {
        use Type::*;
        let is_primitive = !source.is_nested() && !matches!(source, Unsupported(_));
        match self {
            Self::Identity | Self::Void => is_primitive,
            Self::Bucket(count) => {
                *count > 0 && is_primitive && !matches!(source, Void | Boolean | Float | Double)
            }
            Self::Truncate(width) => {
                *width > 0
                    && matches!(
                        source,
                        Byte | Short | Int | Long | Decimal { .. } | String | Binary
                    )
            }
            Self::Year | Self::Month | Self::Day => matches!(source, Date | Timestamp { .. }),
            Self::Hour => matches!(source, Timestamp { .. }),
            Self::Unknown(_) => false,
        }
    }

    pub fn result_type(&self, source: &Type) -> Type {
        match self {
            Self::Identity | Self::Truncate(_) | Self::Void => source.clone(),
            Self::Bucket(_) | Self::Year | Self::Month | Self::Hour => Type::Int,
            Self::Day => Type::Date,
            Self::Unknown(_) => Type::Void,
        }
    }

    /// The partition value for `value`, which has the type `source`.
    pub fn apply(&self, source: &Type, value: &Value) -> Result<Option<Value>> {
        let refusal =
            || Error::unsupported(format!("cannot apply the transform {self} to {source}"));
        if *self != Self::Void && !self.accepts(source) {
            return Err(refusal());
        }
        let day = |ticks: i64| ticks.div_euclid(ticks_per_day(source));
        Ok(Some(match (self, value) {
            (Self::Void, _) => return Ok(None),
            (Self::Identity, _) => value.clone(),
            (Self::Bucket(count), _) => {
                Value::Int(bucket_of(source, value, *count).ok_or_else(refusal)?)
            }
            (Self::Truncate(width), Value::Int(int)) => {
                // Other engines wrap around at the lowest values, and partitions have to agree.
                let floor = int.wrapping_sub(int.rem_euclid(i64::from(*width)));
                Value::Int(if *source == Type::Long { floor } else { i64::from(floor as i32) })
            }
            (Self::Truncate(width), Value::Decimal(digits)) => {
                Value::Decimal(digits - digits.rem_euclid(i128::from(*width)))
            }
            (Self::Truncate(width), _) => value.prefix(*width as usize),
            (Self::Year, Value::Int(ticks)) => Value::Int(month_of(day(*ticks)).div_euclid(12)),
            (Self::Month, Value::Int(ticks)) => Value::Int(month_of(day(*ticks))),
            (Self::Day, Value::Int(ticks)) => Value::Int(day(*ticks)),
            (Self::Hour, Value::Int(ticks)) => {
                Value::Int(ticks.div_euclid(ticks_per_day(source) / 24))
            }
            _ => return Err(refusal()),
        }))
    }

    /// A bound at or below every source value with the partition value `partition`.
    pub(crate) fn least_source(&self, source: &Type, partition: &Value) -> Option<Value> {
        match (self, partition) {
            (Self::Truncate(width), Value::Int(int)) if may_have_wrapped(*int, *width) => None,
            (Self::Identity | Self::Truncate(_), _) => Some(partition.clone()),
            // Iceberg before 0.11 rounded times before 1970 up, into the next partition.
            (_, Value::Int(period)) if *period <= 0 => {
                self.period_start(source, period.checked_sub(1)?).map(Value::Int)
            }
            (_, Value::Int(period)) => self.period_start(source, *period).map(Value::Int),
            _ => None,
        }
    }

    /// A bound at or above every source value with the partition value `partition`.
    pub(crate) fn greatest_source(&self, source: &Type, partition: &Value) -> Option<Value> {
        match (self, partition) {
            (Self::Identity, _) => Some(partition.clone()),
            (Self::Truncate(width), Value::Int(int)) => {
                int.checked_add(i64::from(*width) - 1).map(Value::Int)
            }
            (Self::Truncate(width), Value::Decimal(digits)) => {
                digits.checked_add(i128::from(*width) - 1).map(Value::Decimal)
            }
            (Self::Truncate(_), _) => partition.above_all_extensions(),
            (_, Value::Int(period)) => {
                self.period_start(source, period.checked_add(1)?)?.checked_sub(1).map(Value::Int)
            }
            _ => None,
        }
    }

    /// Whether a range of partition values that ends at `greatest` may hide wrapped values, which
    /// are the lowest of the source and the highest of the partition.
    pub(crate) fn may_wrap_below(&self, greatest: Option<&Value>) -> bool {
        match (self, greatest) {
            (Self::Truncate(width), Some(Value::Int(int))) => may_have_wrapped(*int, *width),
            _ => false,
        }
    }

    fn period_start(&self, source: &Type, period: i64) -> Option<i64> {
        let per_day = ticks_per_day(source);
        match self {
            Self::Year => first_day_of(period.checked_mul(12)?)?.checked_mul(per_day),
            Self::Month => first_day_of(period)?.checked_mul(per_day),
            Self::Day => period.checked_mul(per_day),
            Self::Hour => period.checked_mul(per_day / 24),
            _ => None,
        }
    }
}

/// The name in Iceberg metadata.
impl fmt::Display for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bucket(count) => return write!(f, "bucket[{count}]"),
            Self::Truncate(width) => return write!(f, "truncate[{width}]"),
            Self::Identity => "identity",
            Self::Year => "year",
            Self::Month => "month",
            Self::Day => "day",
            Self::Hour => "hour",
            Self::Void => "void",
            Self::Unknown(name) => name,
        })
    }
}

/// A column may have been widened since it wrapped, so both widths count.
fn may_have_wrapped(partition: i64, width: u32) -> bool {
    [i64::from(i32::MAX), i64::MAX]
        .iter()
        .any(|top| (top - i64::from(width)..=*top).contains(&partition))
}

fn ticks_per_day(source: &Type) -> i64 {
    match source {
        Type::Timestamp { unit: TimeUnit::Micros, .. } => 86_400_000_000,
        Type::Timestamp { unit: TimeUnit::Nanos, .. } => 86_400_000_000_000,
        _ => 1,
    }
}

/// Months since January 1970.
fn month_of(day: i64) -> i64 {
    let date = NaiveDate::from_epoch_days(day.rem_euclid(DAYS_IN_ERA) as i32).unwrap_or_default();
    let within_era = i64::from(date.year() - 1970) * 12 + i64::from(date.month0());
    day.div_euclid(DAYS_IN_ERA) * MONTHS_IN_ERA + within_era
}

fn first_day_of(month: i64) -> Option<i64> {
    let within_era = month.rem_euclid(MONTHS_IN_ERA) as u32;
    let date = NaiveDate::from_ymd_opt(1970 + within_era as i32 / 12, within_era % 12 + 1, 1)?;
    month
        .div_euclid(MONTHS_IN_ERA)
        .checked_mul(DAYS_IN_ERA)?
        .checked_add(date.to_epoch_days().into())
}

fn bucket_of(source: &Type, value: &Value, count: u32) -> Option<i64> {
    let bucket = |bytes: &[u8]| Some(bucket_of_bytes(bytes, count));
    match (source, value) {
        (Type::Timestamp { unit: TimeUnit::Nanos, .. }, Value::Int(nanos)) => {
            bucket(&nanos.div_euclid(1000).to_le_bytes())
        }
        (_, Value::Int(int)) => bucket(&int.to_le_bytes()),
        (_, Value::Decimal(digits)) => bucket(&Value::decimal_to_bytes(*digits)),
        (_, Value::String(text)) => bucket(text.as_bytes()),
        (_, Value::Bytes(bytes)) => bucket(bytes),
        _ => None,
    }
}

pub(crate) fn bucket_of_bytes(mut bytes: &[u8], count: u32) -> i64 {
    // Reading from a slice cannot fail.
    let hash = murmur3::murmur3_32(&mut bytes, 0).unwrap_or_default();
    i64::from((hash & 0x7fff_ffff) % count)
}
