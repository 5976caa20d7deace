//! Values as Arrow arrays, and back.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array,
    ListArray, MapArray, StringViewArray, StructArray, UInt32Array, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use itertools::Itertools;
use uuid::Uuid;

use crate::{Error, Result, Value};

/// `rows` copies of `value`, in one of the types that [`ArrowFlavor`](crate::ArrowFlavor) gives.
pub fn repeat_value(value: Option<&Value>, data_type: &DataType, rows: usize) -> Result<ArrayRef> {
    if value.is_none() {
        return Ok(new_null_array(data_type, rows));
    }
    Ok(take(&array_of(&[value], data_type)?, &UInt32Array::from_value(0, rows), None)?)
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

/// An array of `values`, in one of the types that [`ArrowFlavor`](crate::ArrowFlavor) gives.
pub fn array_of(values: &[Option<&Value>], data_type: &DataType) -> Result<ArrayRef> {
    let first = values.iter().flatten().next().filter(|_| !data_type.is_null());
    let Some(first) = first else { return Ok(new_null_array(data_type, values.len())) };
    let misfit = |value: &Value| {
        Error::invalid(format!("the table's value {value:?} is not of type {data_type}"))
    };
    // What each value holds, which has to be of the first one's kind.
    macro_rules! contents {
        ($kind:pat $(if $guard:expr)? => $content:expr) => {{
            let contents = values.iter().map(|value| match *value {
                None => Ok(None),
                Some($kind) $(if $guard)? => Ok(Some($content)),
                Some(other) => Err(misfit(other)),
            });
            contents.collect::<Result<Vec<_>>>()?
        }};
    }
    let nulls = || Some(values.iter().map(Option::is_some).collect());
    let array: ArrayRef = match (first, data_type) {
        (Value::Boolean(_), _) => {
            Arc::new(BooleanArray::from(contents!(Value::Boolean(it) => *it)))
        }
        (Value::Int(_), _) => Arc::new(Int64Array::from(contents!(Value::Int(it) => *it))),
        (Value::Float(_), _) => Arc::new(Float64Array::from(contents!(Value::Float(it) => *it))),
        (Value::Decimal(_), DataType::Decimal128(precision, scale)) => Arc::new(
            Decimal128Array::from(contents!(Value::Decimal(it) => *it))
                .with_precision_and_scale(*precision, *scale)?,
        ),
        (Value::String(_), _) => {
            Arc::new(StringViewArray::from(contents!(Value::String(it) => it.as_str())))
        }
        (Value::Bytes(_), DataType::Utf8View) => Arc::new(StringViewArray::from(contents!(
            uuid @ Value::Bytes(it) => Uuid::from_slice(it).map_err(|_| misfit(uuid))?.to_string()
        ))),
        (Value::Bytes(_), _) => {
            Arc::new(BinaryArray::from(contents!(Value::Bytes(it) => it.as_slice())))
        }
        (Value::Sequence(_), DataType::Struct(fields)) => {
            let rows = contents!(Value::Sequence(it) if it.len() == fields.len() => it);
            let columns = fields.iter().enumerate().map(|(at, field)| {
                let column = rows.iter().map(|row| (*row)?[at].as_ref());
                array_of(&column.collect_vec(), field.data_type())
            });
            let columns = columns.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                columns,
                nulls(),
                rows.len(),
            )?)
        }
        (Value::Sequence(_), DataType::List(element)) => {
            let lists = contents!(Value::Sequence(it) => it);
            let items = lists.iter().flatten().copied().flatten().map(Option::as_ref);
            let items = array_of(&items.collect_vec(), element.data_type())?;
            Arc::new(ListArray::try_new(element.clone(), offsets(&lists), items, nulls())?)
        }
        (Value::Map(_), DataType::Map(entry, sorted)) => {
            let DataType::Struct(parts) = entry.data_type() else { return Err(misfit(first)) };
            let maps = contents!(Value::Map(it) => it);
            let entries = maps.iter().flatten().copied().flatten();
            let (keys, items): (Vec<_>, Vec<_>) =
                entries.map(|(key, item)| (Some(key), item.as_ref())).unzip();
            let columns = [keys, items].into_iter().zip(parts);
            let columns = columns.map(|(column, part)| array_of(&column, part.data_type()));
            let pairs = StructArray::try_new(parts.clone(), columns.collect::<Result<_>>()?, None)?;
            Arc::new(MapArray::try_new(entry.clone(), offsets(&maps), pairs, nulls(), *sorted)?)
        }
        _ => return Err(misfit(first)),
    };
    exact_cast(&array, data_type)
}

fn offsets<T>(lists: &[Option<&Vec<T>>]) -> OffsetBuffer<i32> {
    OffsetBuffer::from_lengths(lists.iter().map(|list| list.map_or(0, Vec::len)))
}

/// A cast that fails where Arrow's default would give NULL.
pub fn exact_cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}
