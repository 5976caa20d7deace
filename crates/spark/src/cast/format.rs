//! Values as `CAST(... AS STRING)` spells them.

use std::fmt::{Display, LowerExp};
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::DataType::*;
use arrow::datatypes::{Decimal128Type, Float32Type, Float64Type};
use chrono::{NaiveTime, TimeDelta, Timelike};
use itertools::Itertools;

use super::convert::{ticks, wall_clocks};
use crate::decimal;
use crate::error::Result;

pub(super) fn strings(values: &ArrayRef) -> Result<StringViewArray> {
    Ok(match values.data_type() {
        Float32 => spell(values.as_primitive::<Float32Type>(), float),
        Float64 => spell(values.as_primitive::<Float64Type>(), float),
        Decimal128(_, scale) => spell(values.as_primitive::<Decimal128Type>(), |value| {
            decimal::format(value, (*scale).into())
        }),
        Binary => {
            spell(values.as_binary::<i32>(), |bytes| String::from_utf8_lossy(bytes).into_owned())
        }
        Date32 => spell(wall_clocks(values)?, |local| local.date().to_string()),
        Timestamp(..) => spell(wall_clocks(values)?, |local| {
            format!("{} {}", local.date(), time_of_day(local.time()))
        }),
        Time64(_) => spell(&ticks(values)?, |micros| {
            time_of_day(NaiveTime::MIN + TimeDelta::microseconds(micros))
        }),
        List(_) => {
            let lists = values.as_list::<i32>();
            let elements = strings(lists.values())?;
            spell(ranges(lists, lists.offsets()), |range| {
                format!("[{}]", range.map(|index| cell(&elements, index)).join(", "))
            })
        }
        Map(..) => {
            let maps = values.as_map();
            let (keys, entries) = (strings(maps.keys())?, strings(maps.values())?);
            let entry = |index| format!("{} -> {}", cell(&keys, index), cell(&entries, index));
            spell(ranges(maps, maps.offsets()), |range| {
                format!("{{{}}}", range.map(entry).join(", "))
            })
        }
        Struct(_) => {
            let fields: Vec<_> = values.as_struct().columns().iter().map(strings).try_collect()?;
            spell((0..values.len()).map(|row| values.is_valid(row).then_some(row)), |row| {
                format!("{{{}}}", fields.iter().map(|field| cell(field, row)).join(", "))
            })
        }
        _ => cast(values, &Utf8View)?.as_string_view().clone(),
    })
}

fn spell<T>(
    values: impl IntoIterator<Item = Option<T>>,
    text: impl Fn(T) -> String,
) -> StringViewArray {
    values.into_iter().map(|value| value.map(&text)).collect()
}

fn ranges(
    rows: &dyn Array,
    offsets: &OffsetBuffer<i32>,
) -> impl Iterator<Item = Option<Range<usize>>> {
    (offsets.windows(2).enumerate())
        .map(|(row, ends)| rows.is_valid(row).then(|| ends[0] as usize..ends[1] as usize))
}

fn cell(texts: &StringViewArray, index: usize) -> &str {
    if texts.is_null(index) { "null" } else { texts.value(index) }
}

/// As Java prints it: plain from a thousandth up to ten million, else like `1.0E7`.
fn float<T: Copy + Display + LowerExp + Into<f64>>(value: T) -> String {
    let with_point =
        |digits: &str| if digits.contains('.') { digits.to_owned() } else { format!("{digits}.0") };
    match value.into() {
        f64::INFINITY => "Infinity".to_owned(),
        f64::NEG_INFINITY => "-Infinity".to_owned(),
        wide if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) => with_point(&value.to_string()),
        _ => match format!("{value:e}").split_once('e') {
            Some((digits, exponent)) => format!("{}E{exponent}", with_point(digits)),
            None => "NaN".to_owned(),
        },
    }
}

fn time_of_day(time: NaiveTime) -> String {
    let fraction = format!(".{:09}", time.nanosecond());
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{:02}:{:02}:{:02}{fraction}", time.hour(), time.minute(), time.second())
}
