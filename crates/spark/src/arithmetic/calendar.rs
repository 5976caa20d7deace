//! Arithmetic on dates, timestamps and intervals.

use arrow::compute::kernels::numeric;
use arrow::datatypes::DataType::*;
use arrow::datatypes::{
    DataType, DurationMicrosecondType, DurationSecondType, IntervalYearMonthType, TimeUnit,
};

use super::Arithmetic::{self, *};
use super::kernels::division_by_zero;
use super::negate;
use crate::error::{Result, unsupported};
use crate::kernel::Kernel;
use crate::rows::Row;
use crate::time::{self, Zone, out_of_range, wall_micros};
use crate::typed::Typed;
use crate::types::{self, DATE, DAYS, DOUBLE, INT, MONTHS, SECONDS, is_datetime, is_interval};

const SECONDS_PER_DAY: i64 = 86_400;

type Prepared = Result<(Kernel, [Typed; 2])>;

/// A date that meets an interval with a time of day has become a timestamp before this.
pub(super) fn prepare(op: Arithmetic, left: Typed, right: Typed) -> Prepared {
    let is_count = |side: &DataType| matches!(side, Int8 | Int16 | Int32 | Null);
    match (&left.data_type, op, &right.data_type) {
        (other, Add, later) if is_datetime(later) && !is_datetime(other) => {
            prepare(op, right, left)
        }
        (number, Multiply, interval) if is_interval(interval) && !is_interval(number) => {
            prepare(op, right, left)
        }
        (Date32, Add, count) if is_count(count) => {
            Ok((add_days("date_add", 1), [left, right.cast(&INT)?]))
        }
        (Date32, Subtract, count) if is_count(count) && *count != Null => {
            Ok((add_days("date_sub", -1), [left, right.cast(&INT)?]))
        }
        (moment, Add | Subtract, interval) if is_datetime(moment) && is_interval(interval) => {
            shift(left, if op == Add { right } else { negate(right)? })
        }
        (Timestamp(..), Add, Null) => shift(left, Typed::null(&SECONDS)?),
        (one, Subtract, other) if is_datetime(one) || is_datetime(other) => {
            match types::wider(one, other) {
                Some(common) => difference(left, right, &common),
                None => Err(op.mismatch(&left, &right)),
            }
        }
        (one, Add | Subtract, other) => match types::wider(one, other).filter(is_interval) {
            Some(common) => {
                let operands = [left.cast(&common)?, right.cast(&common)?];
                let compute = if op == Add { numeric::add } else { numeric::sub };
                let kernel = Kernel::new(op.name(), common, move |batch| {
                    compute(&batch.operands[0], &batch.operands[1]).map_err(|_| out_of_range())
                });
                Ok((kernel, operands))
            }
            None => Err(op.mismatch(&left, &right)),
        },
        (interval, Multiply | Divide, number) if is_interval(interval) && !is_interval(number) => {
            scale(op, left, right)
        }
        (Duration(_), Divide | Quotient, Duration(_)) | (&MONTHS, Divide | Quotient, &MONTHS) => {
            Err(unsupported!("dividing an interval by an interval"))
        }
        _ => Err(op.mismatch(&left, &right)),
    }
}

pub(crate) fn add_days(name: &str, sign: i64) -> Kernel {
    Kernel::per_row(name, DATE, move |row| plus_days(row, sign * i64::from(row.int(1))))
}

fn plus_days(row: &Row, days: i64) -> Result<i32> {
    i32::try_from(i64::from(row.days(0)) + days).map_err(|_| out_of_range())
}

fn in_micros(data_type: &DataType) -> DataType {
    match data_type {
        Timestamp(_, zone) => Timestamp(TimeUnit::Microsecond, zone.clone()),
        other => other.clone(),
    }
}

fn shift(moment: Typed, interval: Typed) -> Prepared {
    let returns = in_micros(&moment.data_type);
    let (zone, moment) = (Zone::of(&returns)?, moment.cast(&returns)?);
    let months = |row: &Row| row.get::<IntervalYearMonthType>(1);
    let kernel = match (&returns, &interval.data_type) {
        (Date32, &MONTHS) => Kernel::per_row("add", returns, move |row| {
            time::add_months(time::date(row.days(0))?, months(row))
                .map(time::days)
                .ok_or_else(out_of_range)
        }),
        (Date32, _) => Kernel::per_row("add", returns, |row| {
            plus_days(row, row.get::<DurationSecondType>(1) / SECONDS_PER_DAY)
        }),
        (_, &MONTHS) => {
            Kernel::per_row("add", returns, move |row| zone.add_months(row.micros(0), months(row)))
        }
        _ => {
            let kernel = Kernel::per_row("add", returns, move |row| {
                zone.add_micros(row.micros(0), row.get::<DurationMicrosecondType>(1))
            });
            return Ok((kernel, [moment, interval.cast(&SECONDS)?]));
        }
    };
    Ok((kernel, [moment, interval]))
}

/// The distance between two wall clocks, whatever the zone did in between.
fn difference(left: Typed, right: Typed, common: &DataType) -> Prepared {
    let common = in_micros(common);
    let zone = Zone::of(&common)?;
    let kernel = match common {
        Date32 => Kernel::per_row("subtract", DAYS, |row| {
            Ok((i64::from(row.days(0)) - i64::from(row.days(1))) * SECONDS_PER_DAY)
        }),
        _ => Kernel::per_row("subtract", SECONDS, move |row| {
            let [end, start] = [0, 1].map(|side| zone.local(row.micros(side)).map(wall_micros));
            end?.checked_sub(start?).ok_or_else(out_of_range)
        }),
    };
    Ok((kernel, [left.cast(&common)?, right.cast(&common)?]))
}

fn scale(op: Arithmetic, interval: Typed, factor: Typed) -> Prepared {
    let scaled = move |amount: i64, factor: f64| {
        let is_whole = factor.fract() == 0.0 && factor.abs() < 1e18;
        let result = match op {
            Divide if factor == 0.0 => return Err(division_by_zero()),
            Divide if is_whole => crate::decimal::divide(amount.into(), factor as i128),
            Divide => crate::decimal::from_double(amount as f64 / factor, 0),
            _ if is_whole => Some(i128::from(amount) * factor as i128),
            _ => crate::decimal::from_double(amount as f64 * factor, 0),
        };
        result.and_then(|result| i64::try_from(result).ok()).ok_or_else(out_of_range)
    };
    let factor = factor.coerce(&DOUBLE)?;
    if interval.data_type == MONTHS {
        let kernel = Kernel::per_row(op.name(), MONTHS, move |row| {
            let months = scaled(row.get::<IntervalYearMonthType>(0).into(), row.double(1))?;
            i32::try_from(months).map_err(|_| out_of_range())
        });
        return Ok((kernel, [interval, factor]));
    }
    let kernel = Kernel::per_row(op.name(), SECONDS, move |row| {
        scaled(row.get::<DurationMicrosecondType>(0), row.double(1))
    });
    Ok((kernel, [interval.cast(&SECONDS)?, factor]))
}
