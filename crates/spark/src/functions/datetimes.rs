//! Functions of dates and timestamps.

use arrow::datatypes::DataType;
use chrono::{Datelike, Days, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike, Weekday};
use datafusion::common::ScalarValue;

use super::{Call, Scalar};
use crate::arithmetic::add_days;
use crate::error::{Result, invalid, unsupported};
use crate::rows::Row;
use crate::time::*;
use crate::typed::Typed;
use crate::types::{
    self, BIGINT, BOOLEAN, DATE, DOUBLE, INT, MONTHS, SECONDS, STRING, TIMESTAMP_NTZ,
};

pub(super) const FUNCTIONS: &[Scalar] = &[
    ("current_timestamp now", |call| now(&call)),
    ("current_date curdate", |call| now(&call)?.cast(&DATE)),
    ("localtimestamp", |call| now(&call)?.cast(&TIMESTAMP_NTZ)),
    ("current_timezone", |call| call.exactly().map(|[]| Typed::text(&*call.session.zone))),
    ("year", |call| of_date(call, |date| date.year())),
    ("quarter", |call| of_date(call, |date| date.quarter() as i32)),
    ("month", |call| of_date(call, |date| date.month() as i32)),
    ("weekofyear", |call| of_date(call, |date| date.iso_week().week() as i32)),
    ("day dayofmonth", |call| of_date(call, |date| date.day() as i32)),
    ("dayofyear", |call| of_date(call, |date| date.ordinal() as i32)),
    ("dayofweek", |call| of_date(call, |date| date.weekday().number_from_sunday() as i32)),
    ("weekday", |call| of_date(call, |date| date.weekday().num_days_from_monday() as i32)),
    ("hour", |call| of_time(call, INT, |time| time.hour() as i32)),
    ("minute", |call| of_time(call, INT, |time| time.minute() as i32)),
    ("second", |call| of_time(call, INT, |time| time.second() as i32)),
    ("extract date_part datepart", extract),
    ("date_add dateadd", |call| {
        if call.arguments.len() == 3 { add_units(call) } else { move_date(call, 1) }
    }),
    ("date_sub", |call| move_date(call, -1)),
    ("timestampadd", add_units),
    ("datediff date_diff", |call| match call.arguments.len() {
        3 => count_units(call),
        _ => call.per_row(&[DATE, DATE], INT, |row| Ok(row.days(0).wrapping_sub(row.days(1)))),
    }),
    ("timestampdiff", count_units),
    ("add_months", |call| {
        call.per_row(&[DATE, INT], DATE, |row| {
            add_months(date(row.days(0))?, row.int(1)).map(days).ok_or_else(out_of_range)
        })
    }),
    ("months_between", months_between),
    ("last_day", |call| {
        call.per_row(&[DATE], DATE, |row| {
            let date = date(row.days(0))?;
            Ok(row.days(0) + i32::from(date.num_days_in_month()) - date.day() as i32)
        })
    }),
    ("next_day", |call| call.per_row(&[DATE, STRING], DATE, next_day)),
    ("trunc", |call| {
        call.per_row(&[DATE, STRING], DATE, |row| {
            Ok(start_of(date(row.days(0))?, &row.text(1).to_uppercase()).map(days))
        })
    }),
    ("date_trunc", truncate),
    ("make_date", |call| call.per_row(&[INT, INT, INT], DATE, |row| make_date(row).map(days))),
    ("make_timestamp", |call| {
        let returns = call.session.timestamp();
        make_timestamp(call, returns)
    }),
    ("make_timestamp_ntz", |call| make_timestamp(call, TIMESTAMP_NTZ)),
    ("make_ym_interval", |call| {
        padded(call, 2).per_row(&[INT, INT], MONTHS, |row| {
            row.int(0)
                .checked_mul(12)
                .and_then(|months| months.checked_add(row.int(1)))
                .ok_or_else(out_of_range)
        })
    }),
    ("make_dt_interval", |call| {
        padded(call, 4).per_row(&[INT, INT, INT, types::decimal(18, 6)], SECONDS, |row| {
            let parts =
                [MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE].into_iter().enumerate();
            let micros: i128 = parts
                .map(|(argument, unit)| i128::from(row.int(argument)) * i128::from(unit))
                .sum();
            i64::try_from(micros + row.unscaled(3)).map_err(|_| out_of_range())
        })
    }),
    ("unix_date", |call| {
        exactly_typed(call, |from| *from == DATE)?.per_row(&[DATE], INT, |row| Ok(row.days(0)))
    }),
    ("date_from_unix_date", |call| call.per_row(&[INT], DATE, |row| Ok(row.int(0)))),
    ("unix_seconds", |call| since_epoch(call, MICROS_PER_SECOND)),
    ("unix_millis", |call| since_epoch(call, 1000)),
    ("unix_micros", |call| since_epoch(call, 1)),
    ("timestamp_seconds", |call| {
        exactly_typed(call, DataType::is_numeric).and_then(|call| {
            call.exactly().and_then(|[seconds]| seconds.cast(&call.session.timestamp()))
        })
    }),
    ("timestamp_millis", |call| from_epoch(call, 1000)),
    ("timestamp_micros", |call| from_epoch(call, 1)),
    ("from_utc_timestamp", |call| {
        move_zone(call, |zone, micros| zone.local(micros).map(wall_micros))
    }),
    ("to_utc_timestamp", |call| {
        move_zone(call, |zone, micros| Ok(zone.instant(Zone::utc().local(micros)?)))
    }),
    ("convert_timezone", |mut call| {
        if call.arguments.len() == 2 {
            call.arguments.insert(0, Typed::text(&*call.session.zone));
        }
        call.per_row(&[STRING, STRING, TIMESTAMP_NTZ], TIMESTAMP_NTZ, |row| {
            let instant = Zone::named(row.text(0))?.instant(Zone::utc().local(row.micros(2))?);
            Zone::named(row.text(1))?.local(instant).map(wall_micros)
        })
    }),
];

pub(super) fn now(call: &Call) -> Result<Typed> {
    let now =
        ScalarValue::TimestampMicrosecond(Some(call.session.now), Some(call.session.zone.clone()));
    call.exactly().map(|[]| Typed::literal(now))
}

/// The type in which an argument is read as a timestamp: one without a zone stays so.
pub(super) fn timestamp_type(call: &Call, argument: usize) -> DataType {
    match call.type_of(argument) {
        DataType::Timestamp(_, None) => TIMESTAMP_NTZ,
        _ => call.session.timestamp(),
    }
}

/// For functions whose first argument Spark does not convert.
fn exactly_typed(call: Call, accepts: fn(&DataType) -> bool) -> Result<Call> {
    match call.type_of(0) {
        from if from.is_null() || accepts(from) => Ok(call),
        from => Err(invalid!("it does not take {}", types::name(from))),
    }
}

fn padded(call: Call, count: usize) -> Call {
    (0..count).fold(call, |call, position| call.or_default(position, Typed::literal(0)))
}

fn of_date(call: Call, part: fn(NaiveDate) -> i32) -> Result<Typed> {
    call.per_row(&[DATE], INT, move |row| date(row.days(0)).map(part))
}

fn of_time<T: crate::rows::Output + 'static>(
    call: Call,
    returns: DataType,
    part: fn(NaiveDateTime) -> T,
) -> Result<Typed> {
    let data_type = timestamp_type(&call, 0);
    let zone = Zone::of(&data_type)?;
    call.per_row(&[data_type], returns, move |row| zone.local(row.micros(0)).map(part))
}

fn extract(call: Call) -> Result<Typed> {
    let [unit, source] = call.exactly()?;
    if types::is_interval(&source.data_type) {
        return Err(unsupported!("a field of an interval"));
    }
    let unit = unit.constant_text("the field")?.to_uppercase();
    let part = |name| Call { name, arguments: vec![source.clone()], session: call.session };
    let function = match unit.as_str() {
        "YEAR" | "Y" | "YEARS" | "YR" | "YRS" => "year",
        "QUARTER" | "QTR" => "quarter",
        "MONTH" | "MON" | "MONS" | "MONTHS" => "month",
        "WEEK" | "W" | "WEEKS" => "weekofyear",
        "DAY" | "D" | "DAYS" => "day",
        "DAYOFWEEK" | "DOW" => "dayofweek",
        "DOY" => "dayofyear",
        "HOUR" | "H" | "HOURS" | "HR" | "HRS" => "hour",
        "MINUTE" | "M" | "MIN" | "MINS" | "MINUTES" => "minute",
        "YEAROFWEEK" => return of_date(part("year_of_week"), |date| date.iso_week().year()),
        "DAYOFWEEK_ISO" | "DOW_ISO" => {
            return of_date(part("iso_day_of_week"), |date| {
                date.weekday().number_from_monday() as i32
            });
        }
        "SECOND" | "S" | "SEC" | "SECONDS" | "SECS" => {
            let micros = |time: NaiveDateTime| {
                i128::from(time.second() * 1_000_000 + time.nanosecond() / 1000)
            };
            return of_time(part("second_with_fraction"), types::decimal(8, 6), micros);
        }
        _ => return Err(invalid!("there is no field {unit}")),
    };
    super::call(function, vec![source], call.session)
}

fn move_date(call: Call, sign: i64) -> Result<Typed> {
    if call.type_of(1).is_numeric() && !types::widens_losslessly(call.type_of(1), &BIGINT) {
        return Err(invalid!(
            "the number of days must be an int, not {}",
            types::name(call.type_of(1))
        ));
    }
    Ok(add_days(call.name, sign).call(call.coerced(&[DATE, INT])?))
}

#[derive(Clone, Copy)]
enum Unit {
    Months(i32),
    Days(i64),
    Micros(i64),
}

fn unit(call: &Call) -> Result<Unit> {
    let [name, _, _] = call.exactly()?;
    Ok(match name.constant_text("the unit")?.to_uppercase().as_str() {
        "YEAR" => Unit::Months(12),
        "QUARTER" => Unit::Months(3),
        "MONTH" => Unit::Months(1),
        "WEEK" => Unit::Days(7),
        "DAY" | "DAYOFYEAR" => Unit::Days(1),
        "HOUR" => Unit::Micros(MICROS_PER_HOUR),
        "MINUTE" => Unit::Micros(MICROS_PER_MINUTE),
        "SECOND" => Unit::Micros(MICROS_PER_SECOND),
        "MILLISECOND" => Unit::Micros(1000),
        "MICROSECOND" => Unit::Micros(1),
        other => return Err(invalid!("there is no unit {other}")),
    })
}

fn add_units(call: Call) -> Result<Typed> {
    let (unit, data_type) = (unit(&call)?, timestamp_type(&call, 2));
    let zone = Zone::of(&data_type)?;
    call.per_row(&[STRING, BIGINT, data_type.clone()], data_type, move |row| {
        let times = |size: i64| row.long(1).checked_mul(size).ok_or_else(out_of_range);
        match unit {
            Unit::Months(size) => zone.add_months(
                row.micros(2),
                times(size.into())?.try_into().map_err(|_| out_of_range())?,
            ),
            Unit::Days(size) => zone.add_micros(row.micros(2), times(size * MICROS_PER_DAY)?),
            Unit::Micros(size) => row.micros(2).checked_add(times(size)?).ok_or_else(out_of_range),
        }
    })
}

/// Whole units between two wall clocks.
fn count_units(call: Call) -> Result<Typed> {
    let (unit, zone, timestamp) = (unit(&call)?, call.zone()?, call.session.timestamp());
    call.per_row(&[STRING, timestamp.clone(), timestamp], BIGINT, move |row| {
        let (start, end) = (zone.local(row.micros(1))?, zone.local(row.micros(2))?);
        let micros = wall_micros(end).checked_sub(wall_micros(start)).ok_or_else(out_of_range)?;
        Ok(match unit {
            Unit::Months(size) => {
                // The last day counts only once its time of day has been reached.
                let is_short = end.time() != start.time()
                    && (end.time() < start.time()) == (micros > 0)
                    && end.date() != start.date();
                let end = end
                    .date()
                    .checked_sub_signed(TimeDelta::days(i64::from(is_short) * micros.signum()))
                    .ok_or_else(out_of_range)?;
                let position =
                    |date: NaiveDate| i64::from(month_number(date)) * 32 + i64::from(date.day());
                (position(end) - position(start.date())) / 32 / i64::from(size)
            }
            Unit::Days(size) => micros / (size * MICROS_PER_DAY),
            Unit::Micros(size) => micros / size,
        })
    })
}

fn month_number(date: NaiveDate) -> i32 {
    date.year() * 12 + date.month() as i32
}

/// Whole between the same days of two months, or their last days; otherwise a month has 31 days.
fn months_between(call: Call) -> Result<Typed> {
    let (zone, timestamp) = (call.zone()?, call.session.timestamp());
    call.or_default(2, Typed::literal(true)).per_row(
        &[timestamp.clone(), timestamp, BOOLEAN],
        DOUBLE,
        move |row| {
            let (end, start) = (zone.local(row.micros(0))?, zone.local(row.micros(1))?);
            let months = f64::from(month_number(end.date()) - month_number(start.date()));
            let is_last =
                |local: NaiveDateTime| local.day() == u32::from(local.num_days_in_month());
            if end.day() == start.day() || is_last(end) && is_last(start) {
                return Ok(months);
            }
            let into_month = |micros: i64, local: NaiveDateTime| {
                i64::from(local.day()) * 86_400
                    + (micros - zone.instant(local.date().into())) / MICROS_PER_SECOND
            };
            let exact = months
                + (into_month(row.micros(0), end) - into_month(row.micros(1), start)) as f64
                    / (31.0 * 86_400.0);
            Ok(if row.boolean(2) { (exact * 1e8 + 0.5).floor() / 1e8 } else { exact })
        },
    )
}

fn next_day(row: &Row) -> Result<i32> {
    let name = row.text(1).to_uppercase();
    let short = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"].iter().position(|short| *short == name);
    let wanted =
        (short.and_then(|index| Weekday::try_from(index as u8).ok()).or_else(|| name.parse().ok()))
            .ok_or_else(|| invalid!("'{}' is not a day of the week", row.text(1)))?;
    Ok(row.days(0) + 1 + wanted.days_since(date(row.days(0))?.weekday().succ()) as i32)
}

fn start_of(date: NaiveDate, unit: &str) -> Option<NaiveDate> {
    match unit {
        "YEAR" | "YYYY" | "YY" => date.with_ordinal(1),
        "QUARTER" => date.with_day(1)?.with_month0(date.month0() / 3 * 3),
        "MONTH" | "MM" | "MON" => date.with_day(1),
        "WEEK" => date.checked_sub_days(Days::new(date.weekday().num_days_from_monday().into())),
        _ => None,
    }
}

fn truncate(call: Call) -> Result<Typed> {
    let (zone, timestamp) = (call.zone()?, call.session.timestamp());
    call.per_row(&[STRING, timestamp.clone()], timestamp, move |row| {
        let (unit, micros) = (row.text(0).to_uppercase(), row.micros(1));
        let size = match unit.as_str() {
            "MICROSECOND" => 1,
            "MILLISECOND" => 1000,
            "SECOND" => MICROS_PER_SECOND,
            "MINUTE" => MICROS_PER_MINUTE,
            "HOUR" => MICROS_PER_HOUR,
            "DAY" | "DD" => MICROS_PER_DAY,
            _ => {
                return Ok(start_of(zone.local(micros)?.date(), &unit)
                    .map(|date| zone.instant(date.into())));
            }
        };
        let excess = |local| TimeDelta::microseconds(wall_micros(local).rem_euclid(size));
        zone.adjust(micros, |local| local.checked_sub_signed(excess(local))).map(Some)
    })
}

fn make_date(row: &Row) -> Result<NaiveDate> {
    let (year, month, day) = (row.int(0), row.int(1), row.int(2));
    NaiveDate::from_ymd_opt(year, month as u32, day as u32)
        .ok_or_else(|| invalid!("there is no date {year}-{month}-{day}"))
}

fn make_timestamp(call: Call, returns: DataType) -> Result<Typed> {
    let parameters = [INT, INT, INT, INT, INT, types::decimal(16, 6), STRING];
    let names_zone = call.arguments.len() == 7 && returns != TIMESTAMP_NTZ;
    let default = Zone::of(&returns)?;
    call.per_row(&parameters[..6 + usize::from(names_zone)], returns, move |row| {
        let micros = i64::try_from(row.unscaled(5))
            .ok()
            .filter(|micros| (0..=MICROS_PER_MINUTE).contains(micros));
        let (minute, micros) = (NaiveTime::from_hms_opt(row.int(3) as u32, row.int(4) as u32, 0)
            .zip(micros))
        .ok_or_else(|| invalid!("make_timestamp: the hour, minute or second is out of range"))?;
        let local =
            make_date(row)?.and_time(minute).checked_add_signed(TimeDelta::microseconds(micros));
        let zone = if names_zone { Zone::named(row.text(6))? } else { default };
        Ok(zone.instant(local.ok_or_else(out_of_range)?))
    })
}

fn since_epoch(call: Call, unit: i64) -> Result<Typed> {
    let timestamp = call.session.timestamp();
    call.per_row(&[timestamp], BIGINT, move |row| Ok(row.micros(0).div_euclid(unit)))
}

fn from_epoch(call: Call, unit: i64) -> Result<Typed> {
    let timestamp = call.session.timestamp();
    exactly_typed(call, DataType::is_integer)?.per_row(&[BIGINT], timestamp, move |row| {
        row.long(0).checked_mul(unit).ok_or_else(out_of_range)
    })
}

fn move_zone(call: Call, shift: fn(Zone, i64) -> Result<i64>) -> Result<Typed> {
    let timestamp = call.session.timestamp();
    call.per_row(&[timestamp.clone(), STRING], timestamp, move |row| {
        shift(Zone::named(row.text(1))?, row.micros(0))
    })
}
