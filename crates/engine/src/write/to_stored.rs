//! From a column as a query gives it to the column as a file stores it. This is where a NULL in
//! a required field, or a malformed UUID, is caught.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeBinaryBuilder, ListArray, MapArray, StructArray, UInt32Array,
};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, Fields};
use rowmark_table::{ArrowFlavor, Error, Field, Result, Type, exact_cast};
use uuid::Uuid;

use crate::arrays::{child_of, compacted, with_time_zone};

pub(crate) fn to_stored(array: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    convert(array, field, &ArrowFlavor::File.data_type(&field.data_type), &field.name, None)
}

/// `array` is NULL wherever `parent` is, which a required field may be.
fn convert(
    array: &ArrayRef,
    field: &Field,
    to: &DataType,
    name: &str,
    parent: Option<&NullBuffer>,
) -> Result<ArrayRef> {
    if field.required && array.logical_null_count() > parent.map_or(0, NullBuffer::null_count) {
        return Err(Error::invalid(format!("cannot write NULL to `{name}`, which is NOT NULL")));
    }
    let within = |array: &ArrayRef, child: &Field, to: &DataType| {
        convert(array, child, to, &format!("{name}.{}", child.name), None)
    };
    let misfit = || Error::internal(format!("`{name}` arrived as {}", array.data_type()));
    Ok(match (&field.data_type, to) {
        (Type::Struct(fields), DataType::Struct(targets)) => Arc::new(convert_struct(
            array.as_struct_opt().ok_or_else(misfit)?,
            fields,
            targets,
            name,
        )?),
        (Type::List(element), DataType::List(target)) => {
            let array = without_hidden_values(array)?;
            let list = array.as_list_opt::<i32>().ok_or_else(misfit)?;
            let values = within(list.values(), element, target.data_type())?;
            Arc::new(ListArray::try_new(
                target.clone(),
                list.offsets().clone(),
                values,
                list.nulls().cloned(),
            )?)
        }
        (Type::Map { key, value }, DataType::Map(entry, _)) => {
            let array = without_hidden_values(array)?;
            let (Some(map), DataType::Struct(parts)) = (array.as_map_opt(), entry.data_type())
            else {
                return Err(misfit());
            };
            let keys = within(map.keys(), key, parts[0].data_type())?;
            let values = within(map.values(), value, parts[1].data_type())?;
            let pairs = StructArray::try_new(parts.clone(), vec![keys, values], None)?;
            Arc::new(MapArray::try_new(
                entry.clone(),
                map.offsets().clone(),
                pairs,
                map.nulls().cloned(),
                false,
            )?)
        }
        (Type::Uuid, _) => parse_uuids(array, name)?,
        (Type::Fixed(length), _) => exact_cast(array, to).map_err(|_| {
            Error::invalid(format!("every value of `{name}` must be {length} bytes long"))
        })?,
        _ if array.data_type() == to => compacted(array),
        (Type::Timestamp { .. }, _) => with_time_zone(array, to)?,
        _ => exact_cast(array, to)?,
    })
}

fn convert_struct(
    parent: &StructArray,
    fields: &[Field],
    targets: &Fields,
    name: &str,
) -> Result<StructArray> {
    let stored = fields.iter().enumerate().filter(|(_, field)| field.data_type != Type::Void);
    let children = stored.zip(targets).map(|((index, field), target)| {
        let name = format!("{name}.{}", field.name);
        convert(&child_of(parent, index)?, field, target.data_type(), &name, parent.nulls())
    });
    let children = children.collect::<Result<_>>()?;
    Ok(StructArray::try_new_with_length(
        targets.clone(),
        children,
        parent.nulls().cloned(),
        parent.len(),
    )?)
}

/// Drops the elements that belong to no list or map of the array: those of a NULL one, or of
/// rows sliced away. They could be anything, and must not be checked.
fn without_hidden_values(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(take(array, &UInt32Array::from_iter_values(0..array.len() as u32), None)?)
}

fn parse_uuids(array: &ArrayRef, name: &str) -> Result<ArrayRef> {
    let mut uuids = FixedSizeBinaryBuilder::with_capacity(array.len(), 16);
    for text in exact_cast(array, &DataType::Utf8View)?.as_string_view() {
        let Some(text) = text else {
            uuids.append_null();
            continue;
        };
        let refusal =
            |_| Error::invalid(format!("cannot write '{text}' to `{name}`: it is not a UUID"));
        uuids.append_value(Uuid::try_parse(text).map_err(refusal)?)?;
    }
    Ok(Arc::new(uuids.finish()))
}
