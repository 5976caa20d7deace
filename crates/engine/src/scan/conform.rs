//! From a column as an old or foreign file stores it to the column as the table has it now.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StringViewBuilder, StructArray};
use arrow::datatypes::{DataType, Fields};
use rowmark_table::{Error, Field, Partition, Result, Type, exact_cast, repeat_value};
use uuid::Uuid;

use super::naming::StoredColumn;
use crate::arrays::{child_of, with_time_zone};

/// Finds the values of `field` among `columns`, or `None` if they are not to come from the file.
pub(super) fn locate(
    field: &Field,
    columns: &[StoredColumn],
    partition: &Partition,
) -> Option<usize> {
    let index = columns.iter().position(|column| column.id == Some(field.id))?;
    let is_outranked = columns[index].is_mapped && partition.identity_value(field.id).is_some();
    (!is_outranked).then_some(index)
}

/// The values of a field that the file does not supply.
pub(super) fn fill(
    field: &Field,
    to: &DataType,
    partition: &Partition,
    rows: usize,
) -> Result<ArrayRef> {
    field.check_supported()?;
    let value = partition.identity_value(field.id).unwrap_or(field.initial_default.as_ref());
    repeat_value(value, to, rows)
}

/// Converts `array`, which was read from `stored`, to `field`, whose Arrow type is `to`.
pub(super) fn conform(
    array: &ArrayRef,
    stored: &StoredColumn,
    field: &Field,
    to: &DataType,
    partition: &Partition,
) -> Result<ArrayRef> {
    let misfit = || {
        let (name, stored, wanted) = (&field.name, &stored.data_type, &field.data_type);
        Error::invalid(format!("column `{name}` is stored as {stored}, which is not a {wanted}"))
    };
    let within = |array: &ArrayRef, index: usize, field: &Field, to: &DataType| {
        conform(array, stored.children.get(index).ok_or_else(misfit)?, field, to, partition)
    };
    let array = &stored.calendar.to_gregorian(array)?;
    Ok(match (&field.data_type, to) {
        (Type::Struct(fields), DataType::Struct(targets)) => {
            let parent = array.as_struct_opt().ok_or_else(misfit)?;
            Arc::new(conform_struct(parent, stored, fields, targets, partition)?)
        }
        (Type::List(element), DataType::List(target)) => {
            let list = array.as_list_opt::<i32>().ok_or_else(misfit)?;
            let values = within(list.values(), 0, element, target.data_type())?;
            let (offsets, nulls) = (list.offsets().clone(), list.nulls().cloned());
            Arc::new(ListArray::try_new(target.clone(), offsets, values, nulls)?)
        }
        (Type::Map { key, value }, DataType::Map(entry, _)) => {
            let (Some(map), DataType::Struct(parts)) = (array.as_map_opt(), entry.data_type())
            else {
                return Err(misfit());
            };
            let keys = within(map.keys(), 0, key, parts[0].data_type())?;
            let values = within(map.values(), 1, value, parts[1].data_type())?;
            let pairs = StructArray::try_new(parts.clone(), vec![keys, values], None)?;
            let (offsets, nulls) = (map.offsets().clone(), map.nulls().cloned());
            Arc::new(MapArray::try_new(entry.clone(), offsets, pairs, nulls, false)?)
        }
        (Type::Void, _) => repeat_value(None, to, array.len())?,
        _ if array.data_type() == to => array.clone(),
        (Type::Uuid, _) => uuids_as_text(array)?,
        _ if !is_readable_as(array.data_type(), to) => return Err(misfit()),
        (_, DataType::Timestamp(..)) => with_time_zone(array, to)?,
        _ => exact_cast(array, to)?,
    })
}

fn conform_struct(
    parent: &StructArray,
    stored: &StoredColumn,
    fields: &[Field],
    targets: &Fields,
    partition: &Partition,
) -> Result<StructArray> {
    let child = |(field, target): (&Field, &arrow::datatypes::FieldRef)| {
        let to = target.data_type();
        match locate(field, &stored.children, partition) {
            Some(index) => {
                conform(parent.column(index), &stored.children[index], field, to, partition)
            }
            None => fill(field, to, partition, parent.len()),
        }
    };
    let children = fields.iter().zip(targets).map(child).collect::<Result<Vec<_>>>()?;
    let (nulls, rows) = (parent.nulls().cloned(), parent.len());
    let unmasked =
        StructArray::try_new_with_length(targets.clone(), children, nulls.clone(), rows)?;
    // A field of a NULL struct is NULL, even one that is required or has a default.
    let children = (0..targets.len()).map(|index| child_of(&unmasked, index));
    Ok(StructArray::try_new_with_length(
        targets.clone(),
        children.collect::<Result<_>>()?,
        nulls,
        rows,
    )?)
}

/// Arrow casts almost anything, but only these conversions keep a stored value's meaning.
fn is_readable_as(stored: &DataType, wanted: &DataType) -> bool {
    use DataType::*;
    let is_bytes = |data_type: &DataType| {
        matches!(data_type, Utf8View | LargeUtf8 | Binary | FixedSizeBinary(_))
    };
    match (stored, wanted) {
        (Null, _)
        | (Date32 | Timestamp(..), Timestamp(..))
        | (Time32(_) | Time64(_), Time64(_)) => true,
        // Writers that left out the logical type.
        (Int32, Date32) | (Int64, Timestamp(..) | Time64(_)) => true,
        (Decimal128(_, from) | Decimal256(_, from), Decimal128(_, to)) => from <= to,
        _ if stored.is_integer() => {
            wanted.is_integer() || matches!(wanted, Decimal128(..) | Float64)
        }
        _ if stored.is_floating() => wanted.is_floating(),
        _ => is_bytes(stored) && is_bytes(wanted),
    }
}

fn uuids_as_text(array: &ArrayRef) -> Result<ArrayRef> {
    let bytes = exact_cast(array, &DataType::FixedSizeBinary(16))?;
    let mut texts = StringViewBuilder::with_capacity(array.len());
    let mut buffer = Uuid::encode_buffer();
    for uuid in bytes.as_fixed_size_binary() {
        let uuid = uuid.map(Uuid::from_slice).transpose().map_err(Error::internal)?;
        texts.append_option(uuid.map(|uuid| uuid.hyphenated().encode_lower(&mut buffer)));
    }
    Ok(Arc::new(texts.finish()))
}
