//! Values as Arrow arrays, and back.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array,
    ListArray, MapArray, StringViewArray, StructArray, UInt32Array, new_empty_array,
    new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast_with_options, concat, take};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use uuid::Uuid;

use crate::{Error, Result, Value};

/// `rows` copies of `value`, in one of the types that [`ArrowFlavor`](crate::ArrowFlavor) gives.
pub fn repeat_value(value: Option<&Value>, data_type: &DataType, rows: usize) -> Result<ArrayRef> {
    if value.is_none() {
        return Ok(new_null_array(data_type, rows));
    }
    Ok(take(&single(value, data_type)?, &UInt32Array::from_value(0, rows), None)?)
}

/// The values of an array of a primitive type.
pub fn values_of(array: &dyn Array) -> Result<Vec<Option<Value>>> {
    fn wrap<T>(
        items: impl IntoIterator<Item = Option<T>>,
        wrap: fn(T) -> Value,
    ) -> Vec<Option<Value>> {
        items.into_iter().map(|item| item.map(wrap)).collect()
    }
    use DataType::*;
    Ok(match array.data_type() {
        Null => vec![None; array.len()],
        Boolean => wrap(array.as_boolean(), Value::Boolean),
        Int8 | Int16 | Int32 | Int64 | Date32 | Time64(_) | Timestamp(..) => {
            wrap(exact_cast(array, &Int64)?.as_primitive::<Int64Type>(), Value::Int)
        }
        Float32 | Float64 => {
            wrap(exact_cast(array, &Float64)?.as_primitive::<Float64Type>(), Value::Float)
        }
        Decimal128(..) => wrap(array.as_primitive::<Decimal128Type>(), Value::Decimal),
        Utf8 | LargeUtf8 | Utf8View => {
            wrap(exact_cast(array, &Utf8View)?.as_string_view(), |text| Value::String(text.into()))
        }
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            wrap(exact_cast(array, &Binary)?.as_binary::<i32>(), |bytes| Value::Bytes(bytes.into()))
        }
        other => return Err(Error::unsupported(format!("{other} is not a primitive type"))),
    })
}

fn single(value: Option<&Value>, data_type: &DataType) -> Result<ArrayRef> {
    let Some(value) = value else { return Ok(new_null_array(data_type, 1)) };
    let misfit =
        || Error::invalid(format!("the table's value {value:?} is not of type {data_type}"));
    let array: ArrayRef = match (value, data_type) {
        (Value::Boolean(boolean), _) => Arc::new(BooleanArray::from(vec![*boolean])),
        (Value::Int(int), _) => Arc::new(Int64Array::from(vec![*int])),
        (Value::Float(float), _) => Arc::new(Float64Array::from(vec![*float])),
        (Value::Decimal(digits), DataType::Decimal128(precision, scale)) => Arc::new(
            Decimal128Array::from(vec![*digits]).with_precision_and_scale(*precision, *scale)?,
        ),
        (Value::String(text), _) => Arc::new(StringViewArray::from(vec![text.as_str()])),
        (Value::Bytes(bytes), DataType::Utf8View) => {
            let uuid = Uuid::from_slice(bytes).map_err(|_| misfit())?;
            Arc::new(StringViewArray::from(vec![uuid.to_string()]))
        }
        (Value::Bytes(bytes), _) => Arc::new(BinaryArray::from(vec![bytes.as_slice()])),
        (Value::Sequence(items), DataType::Struct(fields)) if items.len() == fields.len() => {
            let columns = items.iter().zip(fields);
            let columns = columns.map(|(item, field)| single(item.as_ref(), field.data_type()));
            let columns = columns.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, None, 1)?)
        }
        (Value::Sequence(items), DataType::List(element)) => {
            let elements = column(items.iter().map(Option::as_ref), element.data_type())?;
            let offsets = OffsetBuffer::from_lengths([items.len()]);
            Arc::new(ListArray::try_new(element.clone(), offsets, elements, None)?)
        }
        (Value::Map(entries), DataType::Map(entry, sorted)) => {
            let DataType::Struct(parts) = entry.data_type() else { return Err(misfit()) };
            let keys = column(entries.iter().map(|(key, _)| Some(key)), parts[0].data_type())?;
            let values =
                column(entries.iter().map(|(_, value)| value.as_ref()), parts[1].data_type())?;
            let pairs = StructArray::try_new(parts.clone(), vec![keys, values], None)?;
            let offsets = OffsetBuffer::from_lengths([entries.len()]);
            Arc::new(MapArray::try_new(entry.clone(), offsets, pairs, None, *sorted)?)
        }
        _ => return Err(misfit()),
    };
    exact_cast(&array, data_type)
}

fn column<'a>(
    items: impl Iterator<Item = Option<&'a Value>>,
    data_type: &DataType,
) -> Result<ArrayRef> {
    let mut parts = vec![new_empty_array(data_type)];
    for item in items {
        parts.push(single(item, data_type)?);
    }
    Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

/// A cast that fails where Arrow's default would give NULL.
pub fn exact_cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}
