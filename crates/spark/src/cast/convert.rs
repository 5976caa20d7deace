//! Converts arrays from one type to another, as Spark converts values.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{CastOptions, cast, cast_with_options, take};
use arrow::datatypes::DataType::*;
use arrow::datatypes::*;
use chrono::{NaiveDateTime, TimeDelta};
use itertools::Itertools;
use rowmark_table::NameCase;

use super::{format, parse};
use crate::decimal;
use crate::error::{Fault, Result, invalid};
use crate::rows::retyped;
use crate::time::{self, MICROS_PER_SECOND, Zone};
use crate::types::{self, DAYS, SECONDS, is_datetime};

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Conversion {
    /// Whether a value that cannot be converted becomes NULL.
    pub is_lenient: bool,
    /// How the names of struct fields compare, if they are not paired by position.
    pub names: Option<NameCase>,
    /// The column that the values are written to, for errors.
    pub column: Option<String>,
}

impl Conversion {
    pub(super) fn name(&self, to: &DataType) -> String {
        let verb = if self.is_lenient { "try_cast" } else { "cast" };
        let pairing = if self.names.is_some() && to.is_nested() { "_by_name" } else { "" };
        format!("{verb}{pairing}<{}>", types::name(to))
    }

    pub fn apply(&self, values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        let converted = match (values.data_type(), to) {
            (from, _) if from == to => return Ok(values.clone()),
            (Null, _) => return Ok(new_null_array(to, values.len())),
            (Dictionary(_, plain), _) => return self.apply(&cast(values, plain)?, to),
            (LargeList(element) | FixedSizeList(element, _), _) => {
                return self.apply(&cast(values, &List(element.clone()))?, to);
            }
            (List(_), List(element)) => self.list(values.as_list(), element)?,
            (Map(..), Map(entry, _)) => self.map(values.as_map(), entry)?,
            (Struct(_), Struct(fields)) => Arc::new(self.structs(values.as_struct(), fields)?),
            _ => primitive(values, to)?,
        };
        if self.is_lenient || converted.null_count() == values.null_count() {
            return Ok(converted);
        }
        // Even in ANSI mode, NaN and the infinities are NULL as decimals.
        let floats = (values.data_type().is_floating() && to.is_decimal())
            .then(|| doubles(values))
            .transpose()?;
        let is_excused = |row| floats.as_ref().is_some_and(|floats| !floats.value(row).is_finite());
        match (0..values.len())
            .find(|&row| values.is_valid(row) && converted.is_null(row) && !is_excused(row))
        {
            Some(row) => Err(self.failure(&values.slice(row, 1), to)),
            None => Ok(converted),
        }
    }

    fn failure(&self, value: &ArrayRef, to: &DataType) -> Fault {
        let text =
            format::strings(value).map(|texts| texts.value(0).to_owned()).unwrap_or_default();
        let (from, to) = (types::name(value.data_type()), types::name(to));
        match (&self.column, value.data_type()) {
            (Some(column), _) => {
                invalid!("the {from} {text} does not fit in column `{column}`, which is {to}")
            }
            (None, Utf8View) => invalid!("cannot cast the string '{text}' to {to}")
                .with_hint("try_cast gives NULL for such values"),
            (None, _) => invalid!("overflow: the {from} {text} does not fit in {to}"),
        }
    }

    fn list(&self, lists: &ListArray, element: &FieldRef) -> Result<ArrayRef> {
        let (offsets, elements) = live_elements(lists.offsets(), lists.nulls(), lists.values())?;
        let elements = self.apply(&elements, element.data_type())?;
        Ok(Arc::new(ListArray::try_new(
            element.clone(),
            offsets,
            elements,
            lists.nulls().cloned(),
        )?))
    }

    fn map(&self, maps: &MapArray, entry: &FieldRef) -> Result<ArrayRef> {
        let (offsets, entries) = live_elements(maps.offsets(), maps.nulls(), maps.entries())?;
        let Struct(fields) = entry.data_type() else {
            return Err(invalid!("a map has no entries"));
        };
        let parts = entries.as_struct().columns().iter().zip(fields);
        let parts = parts.map(|(part, field)| self.apply(part, field.data_type())).try_collect()?;
        let entries = StructArray::try_new(fields.clone(), parts, None)?;
        Ok(Arc::new(MapArray::try_new(
            entry.clone(),
            offsets,
            entries,
            maps.nulls().cloned(),
            false,
        )?))
    }

    fn structs(&self, structs: &StructArray, to: &Fields) -> Result<StructArray> {
        let sources = pair_fields(structs.fields(), to, self.names)
            .ok_or_else(|| invalid!("the fields of two structs do not match"))?;
        let children = sources
            .into_iter()
            .zip(to)
            .map(|(source, field)| self.apply(&struct_field(structs, source)?, field.data_type()));
        let nulls = structs.nulls().cloned();
        Ok(StructArray::try_new_with_length(
            to.clone(),
            children.try_collect()?,
            nulls,
            structs.len(),
        )?)
    }
}

/// A field of `structs`, which is NULL wherever the struct is.
pub(crate) fn struct_field(structs: &StructArray, index: usize) -> Result<ArrayRef> {
    let child = structs.column(index);
    if structs.null_count() == 0 || child.data_type().is_null() {
        return Ok(child.clone());
    }
    Ok(arrow::compute::nullif(child, &arrow::compute::is_null(structs)?)?)
}

/// For each field of `to`, the index of the field of `from` that fills it.
pub(super) fn pair_fields(
    from: &Fields,
    to: &Fields,
    names: Option<NameCase>,
) -> Option<Vec<usize>> {
    let source = |(position, wanted): (usize, &FieldRef)| match names {
        Some(case) => {
            from.iter().positions(|field| case.same(field.name(), wanted.name())).exactly_one().ok()
        }
        None => Some(position),
    };
    (from.len() == to.len()).then(|| to.iter().enumerate().map(source).collect())?
}

/// Only the elements that rows hold. A slice, or a NULL row, may hide others that would fail.
fn live_elements(
    offsets: &OffsetBuffer<i32>,
    nulls: Option<&NullBuffer>,
    elements: &dyn Array,
) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let ranges = || {
        offsets.windows(2).enumerate().map(|(row, ends)| {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) { 0..0 } else { ends[0]..ends[1] }
        })
    };
    let live = OffsetBuffer::from_lengths(ranges().map(|range| range.len()));
    if live.last().is_some_and(|&count| count as usize == elements.len()) {
        return Ok((live, elements.slice(0, elements.len())));
    }
    Ok((live, take(elements, &Int32Array::from_iter_values(ranges().flatten()), None)?))
}

/// Gives NULL for a value that cannot be converted.
fn primitive(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let from = values.data_type();
    let converted: ArrayRef = match (from, to) {
        (Utf8View, _) if *to != Binary => parse::strings(values.as_string_view(), to)?,
        (Utf8 | LargeUtf8, _) => cast(values, to)?,
        (_, Utf8View) => Arc::new(format::strings(values)?),
        (Date32 | Timestamp(..), _) if is_datetime(to) => datetimes(values, to)?,
        (Timestamp(..) | &SECONDS | &DAYS, _) if to.is_numeric() => time_to_number(values, to)?,
        (Float32 | Float64, Timestamp(..)) => {
            let micros = doubles(values)?.unary::<_, Float64Type>(|seconds| seconds * 1e6);
            from_micros(cast(&micros, &Int64)?, to)?
        }
        (_, Timestamp(..)) => {
            let (seconds, scale) = decimals(values)?;
            let micros = seconds.unary_opt::<_, Int64Type>(|seconds| {
                truncate(decimal::shift(seconds, (6 - scale).max(0))?, (scale - 6).max(0))
            });
            from_micros(Arc::new(micros), to)?
        }
        (Float32 | Float64, Decimal128(precision, scale)) => {
            Arc::new(doubles(values)?.unary_opt::<_, Decimal128Type>(|value| {
                decimal::fit(decimal::from_double(value, (*scale).into())?, (*precision).into())
            }))
        }
        (Boolean, Decimal128(..)) => primitive(&cast(values, &Int8)?, to)?,
        (Decimal128(..), _) | (Int8 | Int16 | Int32 | Int64, Decimal128(..)) => exact(values, to)?,
        // Java's conversion lets the one double just past the largest long saturate.
        (Float32 | Float64, Int64) => {
            Arc::new(doubles(values)?.unary_opt::<_, Int64Type>(|value| {
                (value.abs() <= i64::MAX as f64).then_some(value as i64)
            }))
        }
        _ => cast_with_options(values, to, &CastOptions::default())?,
    };
    retyped(converted, to)
}

fn doubles(values: &ArrayRef) -> Result<Float64Array> {
    Ok(cast(values, &Float64)?.as_primitive().clone())
}

/// Exact numbers as unscaled integers, and their scale.
fn decimals(values: &ArrayRef) -> Result<(Decimal128Array, i32)> {
    Ok(match values.data_type() {
        Decimal128(_, scale) => (values.as_primitive().clone(), (*scale).into()),
        _ => (cast(values, &Int64)?.as_primitive::<Int64Type>().unary(i128::from), 0),
    })
}

fn truncate(value: i128, places: i32) -> Option<i64> {
    (value / decimal::power_of_ten(places)?).try_into().ok()
}

fn exact(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let (values, scale) = decimals(values)?;
    Ok(match to {
        Decimal128(precision, new_scale) => {
            Arc::new(values.unary_opt::<_, Decimal128Type>(|value| {
                decimal::fit(
                    decimal::shift(value, i32::from(*new_scale) - scale)?,
                    (*precision).into(),
                )
            }))
        }
        Float64 => {
            Arc::new(values.unary::<_, Float64Type>(|value| decimal::to_double(value, scale)))
        }
        Float32 => Arc::new(
            values.unary_opt::<_, Float32Type>(|value| decimal::format(value, scale).parse().ok()),
        ),
        Boolean => Arc::new(BooleanArray::from_unary(&values, |value| value != 0)),
        _ => cast(&values.unary_opt::<_, Int64Type>(|value| truncate(value, scale)), to)?,
    })
}

/// A timestamp counts seconds, and an interval its last field.
fn time_to_number(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let ticks = ticks(values)?;
    let micros = match values.data_type() {
        &DAYS => {
            return primitive(
                &(Arc::new(ticks.unary::<_, Int64Type>(|seconds| seconds / 86_400)) as _),
                to,
            );
        }
        Timestamp(TimeUnit::Nanosecond, _) => ticks.unary(|nanos| nanos.div_euclid(1000)),
        _ => ticks,
    };
    if to.is_integer() && is_datetime(values.data_type()) {
        return Ok(cast(
            &micros.unary::<_, Int64Type>(|micros| micros.div_euclid(MICROS_PER_SECOND)),
            to,
        )?);
    }
    exact(
        &retyped(Arc::new(micros.unary::<_, Decimal128Type>(i128::from)), &Decimal128(19, 6))?,
        to,
    )
}

pub(super) fn ticks(values: &ArrayRef) -> Result<Int64Array> {
    Ok(retyped(values.clone(), &Int64)?.as_primitive().clone())
}

fn from_micros(micros: ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let Timestamp(_, zone) = to else { return Ok(micros) };
    datetimes(&retyped(micros, &Timestamp(TimeUnit::Microsecond, zone.clone()))?, to)
}

/// Dates or timestamps as the wall-clock times that they show.
pub(super) fn wall_clocks(values: &ArrayRef) -> Result<Vec<Option<NaiveDateTime>>> {
    let zone = Zone::of(values.data_type())?;
    let local = |tick: i64| match values.data_type() {
        Timestamp(TimeUnit::Nanosecond, _) => {
            Ok(zone.local(tick.div_euclid(1000))? + TimeDelta::nanoseconds(tick.rem_euclid(1000)))
        }
        _ => zone.local(tick),
    };
    match values.as_primitive_opt::<Date32Type>() {
        Some(dates) => dates
            .iter()
            .map(|days| days.map(|days| time::date(days).map(Into::into)).transpose())
            .collect(),
        None => ticks(values)?.iter().map(|tick| tick.map(local).transpose()).collect(),
    }
}

/// The tick of a timestamp type at which `zone` shows `local`.
pub(super) fn tick_at(local: NaiveDateTime, zone: Zone, to: &DataType) -> Option<i64> {
    let micros = zone.instant(local);
    match to {
        Timestamp(TimeUnit::Nanosecond, _) => micros
            .checked_mul(1000)?
            .checked_add((local.and_utc().timestamp_subsec_nanos() % 1000).into()),
        _ => Some(micros),
    }
}

fn datetimes(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if let (Timestamp(from_unit, from_zone), Timestamp(unit, zone)) = (values.data_type(), to)
        && from_zone.is_some() == zone.is_some()
    {
        let factor = 1000_i64.pow((*unit as u32).abs_diff(*from_unit as u32));
        return Ok(Arc::new(ticks(values)?.unary_opt::<_, Int64Type>(|tick| {
            if unit > from_unit { tick.checked_mul(factor) } else { Some(tick.div_euclid(factor)) }
        })));
    }
    let (locals, zone) = (wall_clocks(values)?.into_iter(), Zone::of(to)?);
    Ok(match to {
        Date32 => {
            Arc::new(Date32Array::from_iter(locals.map(|local| Some(time::days(local?.date())))))
        }
        _ => Arc::new(Int64Array::from_iter(locals.map(|local| tick_at(local?, zone, to)))),
    })
}
