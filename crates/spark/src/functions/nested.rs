//! Making structs, arrays and maps, and taking values out of them.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::compute::{SortOptions, interleave, take};
use arrow::datatypes::DataType;
use itertools::Itertools;

use super::{Call, Scalar, Session};
use crate::cast::{struct_field, unify};
use crate::compare::normalize_floats;
use crate::error::{Result, invalid};
use crate::kernel::{Batch, Kernel};
use crate::portable::Step;
use crate::rows::Row;
use crate::typed::Typed;
use crate::types::{self, INT, array_of, map_of, map_parts, struct_of};

pub(super) const FUNCTIONS: &[Scalar] = &[
    // The planner names the fields of `struct` after the syntax of its arguments.
    ("struct named_struct", |call| {
        let fields = pairs(call)?
            .into_iter()
            .map(|(name, value)| Ok((name.constant_text("a field's name")?, value)));
        make_struct(fields.collect::<Result<_>>()?)
    }),
    ("array", |call| make_array(call.arguments)),
    ("map", |call| {
        let (keys, values) = pairs(call)?.into_iter().unzip();
        make_map(make_array(keys)?, make_array(values)?)
    }),
    ("map_from_arrays", |call| call.exactly().and_then(|[keys, values]| make_map(keys, values))),
    ("element_at", |call| element_at(&call, Indexing::FromOne { is_strict: true })),
    ("try_element_at", |call| element_at(&call, Indexing::FromOne { is_strict: false })),
    ("get", |call| {
        call.exactly().and_then(|[array, index]| {
            element(array, index, Indexing::FromZero { is_strict: false })
        })
    }),
];

fn pairs(call: Call) -> Result<Vec<(Typed, Typed)>> {
    if !call.arguments.len().is_multiple_of(2) {
        return Err(invalid!("it takes an even number of arguments"));
    }
    Ok(call.arguments.into_iter().tuples().collect())
}

pub(crate) fn make_struct(fields: Vec<(String, Typed)>) -> Result<Typed> {
    let names = fields.iter().map(|(name, _)| name.clone()).collect();
    let _taking = Step::Struct(names).on(fields.iter().map(|(_, value)| value));
    let data_type = struct_of(fields.iter().map(|(name, value)| (name, value.data_type.clone())));
    let kernel = Kernel::new("struct", data_type, |batch| {
        let DataType::Struct(fields) = batch.returns else {
            return Err(invalid!("a struct has no fields"));
        };
        Ok(Arc::new(StructArray::try_new_with_length(
            fields.clone(),
            batch.columns()?,
            None,
            batch.rows,
        )?))
    });
    Ok(kernel.infallible().call(fields.into_iter().map(|(_, value)| value)))
}

/// Lists of `elements`, with the given lengths; `None` is a NULL list.
pub(super) fn lists(elements: ArrayRef, lengths: &[Option<usize>]) -> Result<ListArray> {
    if elements.len() > i32::MAX as usize {
        return Err(invalid!("the arrays are too large"));
    }
    let field = arrow::datatypes::Field::new_list_field(elements.data_type().clone(), true);
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
    Ok(ListArray::try_new(
        field.into(),
        offsets,
        elements,
        Some(lengths.iter().map(Option::is_some).collect()),
    )?)
}

pub(super) fn make_array(elements: Vec<Typed>) -> Result<Typed> {
    let (elements, data_type) = unify(elements)?;
    let kernel = Kernel::new("array", array_of(data_type), |batch| {
        let sources = batch.operands.iter().map(|operand| operand.values.as_ref()).collect_vec();
        let picks = (0..batch.rows).flat_map(|row| {
            batch.operands.iter().map(move |operand| operand.index(row)).enumerate()
        });
        let elements = if sources.is_empty() {
            new_empty_array(&DataType::Null)
        } else {
            interleave(&sources, &picks.collect_vec())?
        };
        Ok(Arc::new(lists(elements, &vec![Some(sources.len()); batch.rows])?))
    });
    Ok(kernel.infallible().call(elements))
}

pub(crate) fn element_type(array: &Typed) -> Result<DataType> {
    match &array.data_type {
        DataType::List(element) => Ok(element.data_type().clone()),
        _ => Err(invalid!("expected an array, found {}", array.type_name())),
    }
}

/// Where the elements of a row's array or map lie among those of all rows.
pub(super) fn span(row: &Row, argument: usize) -> std::ops::Range<usize> {
    let (values, index) = row.cell(argument);
    let offsets =
        values.as_list_opt::<i32>().map_or_else(|| values.as_map().offsets(), ListArray::offsets);
    offsets[index] as usize..offsets[index + 1] as usize
}

/// The elements of all rows of an array argument.
pub(super) fn elements<'a>(batch: &'a Batch, argument: usize) -> &'a ArrayRef {
    batch.operands[argument].values.as_list::<i32>().values()
}

/// Compares values of two arrays of one type as SQL does, with NULL as the smallest.
pub(super) fn comparator(left: &ArrayRef, right: &ArrayRef) -> Result<DynComparator> {
    Ok(make_comparator(
        &normalize_floats(left)?,
        &normalize_floats(right)?,
        SortOptions::default(),
    )?)
}

/// For each row, the list of those `elements` that `choose` gives the indexes of.
pub(super) fn pick_lists(
    batch: &Batch,
    elements: &ArrayRef,
    choose: impl FnMut(&Row) -> Result<Vec<usize>>,
) -> Result<ListArray> {
    let chosen = batch.each(batch.nulls().as_ref(), choose)?;
    let indexes =
        UInt64Array::from_iter_values(chosen.iter().flatten().flatten().map(|&index| index as u64));
    lists(
        take(elements, &indexes, None)?,
        &chosen.iter().map(|list| list.as_ref().map(Vec::len)).collect_vec(),
    )
}

fn make_map(keys: Typed, values: Typed) -> Result<Typed> {
    let data_type = map_of(element_type(&keys)?, element_type(&values)?);
    let kernel = Kernel::new("map", data_type, |batch| {
        let all_keys = elements(batch, 0);
        let (order, nulls) = (comparator(all_keys, all_keys)?, all_keys.logical_nulls());
        let keys = pick_lists(batch, all_keys, |row| {
            let sorted = span(row, 0).sorted_by(|&one, &other| order(one, other));
            if span(row, 0).len() != span(row, 1).len() {
                Err(invalid!("a map needs as many values as keys"))
            } else if span(row, 0).any(|key| nulls.as_ref().is_some_and(|nulls| nulls.is_null(key)))
            {
                Err(invalid!("the key of a map cannot be NULL"))
            } else if sorted.tuple_windows().any(|(one, other)| order(one, other).is_eq()) {
                Err(invalid!("a map has the same key twice"))
            } else {
                Ok(span(row, 0).collect())
            }
        })?;
        let values = pick_lists(batch, elements(batch, 1), |row| Ok(span(row, 1).collect()))?;
        let DataType::Map(entry, _) = batch.returns else {
            return Err(invalid!("a map has no entries"));
        };
        let DataType::Struct(parts) = entry.data_type() else {
            return Err(invalid!("a map has no entries"));
        };
        let entries = StructArray::try_new(
            parts.clone(),
            vec![keys.values().clone(), values.values().clone()],
            None,
        )?;
        Ok(Arc::new(MapArray::try_new(
            entry.clone(),
            keys.offsets().clone(),
            entries,
            keys.nulls().cloned(),
            false,
        )?))
    });
    Ok(kernel.call([keys, values]))
}

/// `value.key` or `value[key]`
pub(crate) fn extract_value(value: Typed, key: Typed, session: &Session) -> Result<Typed> {
    let _taking = Step::Extraction(session.clone()).on([&value, &key]);
    let (fields, is_array) = match &value.data_type {
        DataType::Struct(fields) => (fields, false),
        DataType::List(item) => match item.data_type() {
            DataType::Struct(fields) if key.data_type == types::STRING => (fields, true),
            _ => return element(value, key, Indexing::FromZero { is_strict: true }),
        },
        DataType::Map(..) => return map_value(value, key),
        _ => return Err(invalid!("a value of {} has no fields or elements", value.type_name())),
    };
    let name = key.constant_text("a field's name")?;
    let index = match fields
        .iter()
        .positions(|field| session.case.same(field.name(), &name))
        .at_most_one()
    {
        Ok(Some(index)) => index,
        Ok(None) => {
            let known = fields.iter().map(|field| field.name().as_str());
            return Err(invalid!("there is no field `{name}` in {}", value.type_name())
                .suggesting(&name, known));
        }
        Err(_) => return Err(invalid!("the field `{name}` is ambiguous in {}", value.type_name())),
    };
    let data_type = fields[index].data_type().clone();
    if !is_array {
        return Ok(field_at(value, index, data_type));
    }
    let kernel = Kernel::new(format!("field<{index}>"), array_of(data_type), move |batch| {
        let values = struct_field(elements(batch, 0).as_struct(), index)?;
        Ok(Arc::new(pick_lists(batch, &values, |row| Ok(span(row, 0).collect()))?))
    });
    Ok(kernel.infallible().call([value]))
}

fn field_at(value: Typed, index: usize, data_type: DataType) -> Typed {
    let kernel = Kernel::new(format!("field<{index}>"), data_type, move |batch| {
        struct_field(batch.column(0)?.as_struct(), index)
    });
    kernel.infallible().call([value])
}

/// The fields of a struct, with their names.
pub(crate) fn all_fields(value: &Typed) -> Option<Vec<(String, Typed)>> {
    let DataType::Struct(fields) = &value.data_type else { return None };
    let _taking = Step::Fields.on([value]);
    let extract = |(index, part): (usize, &arrow::datatypes::FieldRef)| {
        (part.name().clone(), field_at(value.clone(), index, part.data_type().clone()))
    };
    Some(fields.iter().enumerate().map(extract).collect())
}

/// Strict indexing fails outside the array; otherwise that gives NULL.
#[derive(Clone, Copy, Debug)]
enum Indexing {
    FromZero {
        is_strict: bool,
    },
    /// A negative index counts from the end.
    FromOne {
        is_strict: bool,
    },
}

fn element_at(call: &Call, indexing: Indexing) -> Result<Typed> {
    let [collection, key] = call.exactly()?;
    let Some((key_type, value_type)) = map_parts(&collection.data_type) else {
        return element(collection, key, indexing);
    };
    // Unlike a subscript, this key is never narrowed.
    let common = types::common([key_type, &key.data_type])?;
    if common != *key_type && !(common.is_integer() && key_type.is_integer()) {
        return Err(invalid!("{} has no keys of {}", collection.type_name(), key.type_name()));
    }
    let widened = map_of(common, value_type.clone());
    map_value(collection.cast(&widened)?, key)
}

fn element(array: Typed, index: Typed, indexing: Indexing) -> Result<Typed> {
    if !index.data_type.is_integer() && !index.data_type.is_null() {
        return Err(invalid!("an index must be an integer, not {}", index.type_name()));
    }
    let (name, is_strict) = match indexing {
        Indexing::FromZero { is_strict } => {
            (if is_strict { "subscript" } else { "get" }, is_strict)
        }
        Indexing::FromOne { is_strict } => {
            (if is_strict { "element_at" } else { "try_element_at" }, is_strict)
        }
    };
    let kernel = Kernel::new(name, element_type(&array)?, move |batch| {
        pick(batch, elements(batch, 0), |row| {
            let (mut span, index) = (span(row, 0), row.int(1));
            let length = span.len();
            let found = match (indexing, index) {
                (Indexing::FromZero { .. }, _) => {
                    usize::try_from(index).ok().and_then(|index| span.nth(index))
                }
                (_, 0) => return Err(invalid!("element_at counts from 1, not 0")),
                (_, 1..) => span.nth(index as usize - 1),
                (_, _) => span.nth_back(index.unsigned_abs() as usize - 1),
            };
            if found.is_none() && is_strict {
                let error = invalid!("the index {index} is outside an array of {length} elements");
                return Err(error.with_hint("get and try_element_at give NULL instead"));
            }
            Ok(found)
        })
    });
    Ok(kernel.call([array, index.coerce(&INT)?]))
}

/// For each row, the one of `elements` that `choose` gives the index of.
pub(super) fn pick(
    batch: &Batch,
    elements: &ArrayRef,
    choose: impl FnMut(&Row) -> Result<Option<usize>>,
) -> Result<ArrayRef> {
    let chosen = batch.each(batch.nulls().as_ref(), choose)?;
    if elements.is_empty() {
        return Ok(new_null_array(elements.data_type(), batch.rows));
    }
    Ok(take(
        elements,
        &UInt64Array::from_iter(chosen.into_iter().map(|index| Some(index?? as u64))),
        None,
    )?)
}

fn map_value(map: Typed, key: Typed) -> Result<Typed> {
    let Some((key_type, value_type)) = map_parts(&map.data_type) else {
        return Err(invalid!("expected a map, found {}", map.type_name()));
    };
    let key = key.coerce(key_type)?;
    let kernel = Kernel::new("map_value", value_type.clone(), |batch| {
        let maps = batch.operands[0].values.as_map();
        let order = comparator(maps.keys(), &batch.operands[1].values)?;
        pick(batch, maps.values(), |row| {
            Ok(span(row, 0).find(|&entry| order(entry, row.cell(1).1).is_eq()))
        })
    });
    Ok(kernel.infallible().call([map, key]))
}
