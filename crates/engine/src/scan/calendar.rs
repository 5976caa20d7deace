//! Dates in the hybrid calendar, which is Julian until October 1582. Spark 2 wrote them, and later
//! versions do on request. Read as they are, `0001-01-01` would be two days off.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Date32Type, Int64Type, TimeUnit};
use chrono::NaiveDate;
use parquet::file::metadata::FileMetaData;
use rowmark_table::{Error, Result, Value, exact_cast};

const DAY_MICROS: i64 = 86_400_000_000;
/// 1582-10-15, as days since the epoch.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// 1900-01-01. Until then, Java's old and new classes disagree about the offsets of time zones.
const FIRST_AGREED_DAY: i64 = -25_567;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Calendar {
    #[default]
    Gregorian,
    Hybrid {
        /// Whether the writer's time zone was UTC.
        in_utc: bool,
    },
}

impl Calendar {
    /// The calendar of a file's INT96 columns, or of its others.
    pub(super) fn of(footer: &FileMetaData, is_int96: bool) -> Self {
        let entry = |key: &str| {
            let mut entries = footer.key_value_metadata().into_iter().flatten();
            let entry = entries.find(|it| it.key.strip_prefix("org.apache.spark.") == Some(key))?;
            Some(entry.value.as_deref().unwrap_or_default())
        };
        let (flag, gregorian_since) =
            if is_int96 { ("legacyINT96", "3.1.0") } else { ("legacyDateTime", "3.0.0") };
        match entry("version") {
            Some(version) if version < gregorian_since || entry(flag).is_some() => {
                let is_utc = |zone| matches!(zone, "UTC" | "Etc/UTC" | "GMT" | "Etc/GMT" | "Z");
                Self::Hybrid { in_utc: entry("timeZone").is_none_or(is_utc) }
            }
            _ => Self::Gregorian,
        }
    }

    /// The values of `array` that have the same years, months and days in the Gregorian calendar.
    pub(super) fn to_gregorian(self, array: &ArrayRef) -> Result<ArrayRef> {
        let Self::Hybrid { in_utc } = self else { return Ok(array.clone()) };
        match array.data_type() {
            DataType::Date32 => {
                let convert = |day: i32| gregorian_day(day.into()).map(|day| day as i32);
                let days = array.as_primitive::<Date32Type>();
                Ok(Arc::new(days.try_unary::<_, Date32Type, _>(convert)?))
            }
            DataType::Timestamp(_, Some(zone)) => {
                let convert = |time: i64| match time.div_euclid(DAY_MICROS) {
                    day if day < FIRST_AGREED_DAY && !in_utc => Err(Error::unsupported(
                        "timestamps before 1900 in Spark's legacy calendar are supported only \
                         if they were written in UTC",
                    )),
                    day => Ok(time + (gregorian_day(day)? - day) * DAY_MICROS),
                };
                let to = DataType::Timestamp(TimeUnit::Microsecond, Some(zone.clone()));
                let micros = exact_cast(&exact_cast(array, &to)?, &DataType::Int64)?;
                let micros = micros.as_primitive::<Int64Type>();
                exact_cast(&micros.try_unary::<_, Int64Type, _>(convert)?, &to)
            }
            _ => Ok(array.clone()),
        }
    }

    /// Whether a bound from the footer still holds once its column, of `stored`, is converted.
    pub(super) fn keeps(self, bound: &Value, stored: &DataType) -> bool {
        match (self, stored, bound) {
            (Self::Gregorian, ..) => true,
            (_, DataType::Date32, Value::Int(day)) => *day >= FIRST_GREGORIAN_DAY,
            (_, DataType::Timestamp(..), Value::Int(time)) => {
                *time >= FIRST_AGREED_DAY * DAY_MICROS
            }
            _ => true,
        }
    }
}

/// A leap day that only the Julian calendar has becomes the first of March, as in Spark.
fn gregorian_day(day: i64) -> Result<i64> {
    if day >= FIRST_GREGORIAN_DAY {
        return Ok(day);
    }
    // Years that start in March have their leap day last. The Julian year 0 did so on this day.
    let since_year_zero = day + 719_470;
    let year = (4 * since_year_zero + 3).div_euclid(1461);
    let day_of_year = since_year_zero - (1461 * year).div_euclid(4);
    let march = i32::try_from(year).ok().and_then(|year| NaiveDate::from_ymd_opt(year, 3, 1));
    let march = march.ok_or_else(|| Error::invalid("a date is out of range"))?;
    Ok(i64::from(Date32Type::from_naive_date(march)) + day_of_year)
}
