//! Statistics as the struct `stats_parsed` of a checkpoint, and back. Bounds are carried over as
//! their writer stated them.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array,
    StringArray, StructArray,
};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field as ArrowField, TimeUnit};
use rowmark_table::{ArrowFlavor, Result, Type, Value, exact_cast, values_of};
use serde_json::value::RawValue;

use super::bounds::{self, Side};
use super::{Stats, StatsColumn, entries, has_bounds, write};
use crate::definition::Definition;

impl Definition {
    pub fn stats_from_struct(parsed: &StructArray) -> Vec<Option<String>> {
        as_json(parsed)
    }

    pub fn stats_as_struct(&self, json: &[Option<&str>]) -> Result<ArrayRef> {
        let stats: Vec<Option<Stats>> =
            json.iter().map(|json| serde_json::from_str((*json)?).ok()).collect();
        let mut chosen = self.indexed_ids().unwrap_or_default();
        chosen.extend(self.clustering_ids());
        let all = || stats.iter().map(Option::as_ref);

        let rows: Int64Array = all().map(|it| i64::try_from(it?.num_records?).ok()).collect();
        let mut members: Vec<(&str, ArrayRef)> = vec![("numRecords", Arc::new(rows))];
        let parts: [(_, _, Vec<_>); 3] = [
            ("minValues", Some(Side::Lower), all().map(|it| it?.min_values).collect()),
            ("maxValues", Some(Side::Upper), all().map(|it| it?.max_values).collect()),
            ("nullCount", None, all().map(|it| it?.null_count).collect()),
        ];
        for (name, side, json) in parts {
            members.extend(part(&self.stats_columns, &chosen, side, &json)?.map(|it| (name, it)));
        }
        let is_tight: BooleanArray = all().map(|it| it?.tight_bounds).collect();
        members.push(("tightBounds", Arc::new(is_tight)));
        assemble(members, Some(all().map(|it| it.is_some()).collect()))
    }
}

/// The bounds of `columns` on one `side` or, without one, their NULL counts.
fn part(
    columns: &[StatsColumn],
    chosen: &BTreeSet<i32>,
    side: Option<Side>,
    json: &[Option<&RawValue>],
) -> Result<Option<ArrayRef>> {
    let rows: Vec<_> = json.iter().copied().map(entries).collect();
    let mut members = Vec::new();
    for column in columns {
        let name = column.physical_name.as_str();
        let own = rows.iter().map(|row| row.get(name).copied());
        let array = match (&column.data_type, side) {
            (None, _) => part(&column.members, chosen, side, &own.collect::<Vec<_>>())?,
            _ if !chosen.contains(&column.id) => None,
            (Some(_), None) => {
                let counts = own.map(|json| json?.get().parse().ok().map(Value::Int));
                Some(array_of(counts, &Type::Long)?)
            }
            (Some(data_type), Some(side)) if has_bounds(data_type) => {
                Some(array_of(own.map(|json| bounds::stated(json?, data_type, side)), data_type)?)
            }
            _ => None,
        };
        members.extend(array.map(|array| (name, array)));
    }
    struct_of(members, None)
}

/// `None` without members, for Parquet cannot store an empty struct.
pub(in crate::definition) fn struct_of(
    members: Vec<(&str, ArrayRef)>,
    validity: Option<NullBuffer>,
) -> Result<Option<ArrayRef>> {
    (!members.is_empty()).then(|| assemble(members, validity)).transpose()
}

fn assemble(members: Vec<(&str, ArrayRef)>, validity: Option<NullBuffer>) -> Result<ArrayRef> {
    let field =
        |(name, array): &(&str, ArrayRef)| ArrowField::new(*name, array.data_type().clone(), true);
    let fields = members.iter().map(field).collect();
    let arrays = members.into_iter().map(|(_, array)| array).collect();
    Ok(Arc::new(StructArray::try_new(fields, arrays, validity)?))
}

/// Values of a primitive type, as a checkpoint stores them.
pub(in crate::definition) fn array_of(
    values: impl Iterator<Item = Option<Value>>,
    data_type: &Type,
) -> Result<ArrayRef> {
    macro_rules! collect {
        ($variant:ident, $array:ty) => {
            values
                .map(|value| if let Some(Value::$variant(it)) = value { Some(it) } else { None })
                .collect::<$array>()
        };
    }
    let stored = ArrowFlavor::File.data_type(data_type);
    Ok(match data_type {
        Type::Boolean => Arc::new(collect!(Boolean, BooleanArray)),
        Type::String => Arc::new(collect!(String, StringArray)),
        Type::Binary => Arc::new(collect!(Bytes, BinaryArray)),
        Type::Decimal { .. } => Arc::new(collect!(Decimal, Decimal128Array).with_data_type(stored)),
        Type::Float | Type::Double => exact_cast(&collect!(Float, Float64Array), &stored)?,
        _ => exact_cast(&collect!(Int, Int64Array), &stored)?,
    })
}

fn as_json(array: &dyn Array) -> Vec<Option<String>> {
    let Some(parent) = array.as_struct_opt() else {
        return primitives_as_json(array).unwrap_or_else(|| vec![None; array.len()]);
    };
    let mut members: Vec<_> = parent.columns().iter().map(|it| as_json(it).into_iter()).collect();
    let row = |at| {
        let entries = parent.fields().iter().zip(&mut members);
        let entries =
            entries.filter_map(|(field, json)| Some((field.name().as_str(), json.next()??)));
        write::object(entries).filter(|_| parent.is_valid(at))
    };
    (0..parent.len()).map(row).collect()
}

fn primitives_as_json(array: &dyn Array) -> Option<Vec<Option<String>>> {
    // That is how INT96 arrives: without its zone, and wrapped around if it is far from today.
    if matches!(array.data_type(), DataType::Timestamp(TimeUnit::Nanosecond, _)) {
        return None;
    }
    let data_type = Type::from_arrow(array.data_type()).ok()?;
    let values = values_of(&cast(array, &ArrowFlavor::File.data_type(&data_type)).ok()?).ok()?;
    Some(values.into_iter().map(|value| write::spell(&value?, &data_type)).collect())
}
