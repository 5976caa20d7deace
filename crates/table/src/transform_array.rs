//! Partition transforms over whole arrays.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, Int64Array, NullArray, StringViewArray};
use arrow::datatypes::{DataType, Decimal128Type, Int64Type};

use crate::transform::bucket_of_bytes;
use crate::{Error, Result, Transform, Type, Value, exact_cast};

impl Transform {
    /// [`apply`](Self::apply) for each value of `array`, which is in the file flavour of `source`.
    /// Buckets, periods and truncated integers all come as 64-bit integers.
    pub fn apply_array(&self, source: &Type, array: &ArrayRef) -> Result<ArrayRef> {
        let refusal =
            || Error::unsupported(format!("cannot apply the transform {self} to {source}"));
        let to_int = |value: Value| match self.apply(source, &value)? {
            Some(Value::Int(int)) => Ok(int),
            _ => Err(refusal()),
        };
        let to_decimal = |value: Value| match self.apply(source, &value)? {
            Some(Value::Decimal(digits)) => Ok(digits),
            _ => Err(refusal()),
        };
        Ok(match (self, source) {
            (Self::Void, _) => Arc::new(NullArray::new(array.len())),
            _ if !self.accepts(source) => return Err(refusal()),
            (Self::Identity, _) => array.clone(),
            (Self::Bucket(count), Type::String | Type::Uuid | Type::Fixed(_) | Type::Binary) => {
                let bytes = exact_cast(array, &DataType::BinaryView)?;
                Arc::new(Int64Array::from_unary(bytes.as_binary_view(), |b| {
                    bucket_of_bytes(b, *count)
                }))
            }
            (Self::Truncate(width), Type::String) => {
                let texts = array.as_string_view().iter();
                Arc::new(
                    texts.map(|text| Some(first_chars(text?, *width))).collect::<StringViewArray>(),
                )
            }
            (Self::Truncate(width), Type::Binary) => {
                let binaries = array.as_binary::<i32>().iter();
                let prefixes =
                    binaries.map(|bytes| bytes.map(|b| b.get(..*width as usize).unwrap_or(b)));
                Arc::new(prefixes.collect::<BinaryArray>())
            }
            (Self::Truncate(_), Type::Decimal { .. }) => {
                let digits = array.as_primitive::<Decimal128Type>();
                let floors =
                    digits.try_unary::<_, Decimal128Type, _>(|d| to_decimal(Value::Decimal(d)))?;
                Arc::new(floors.with_data_type(array.data_type().clone()))
            }
            (_, Type::Decimal { .. }) => {
                let digits = array.as_primitive::<Decimal128Type>();
                Arc::new(digits.try_unary::<_, Int64Type, _>(|d| to_int(Value::Decimal(d)))?)
            }
            _ => {
                let ints = exact_cast(array, &DataType::Int64)?;
                let ints = ints.as_primitive::<Int64Type>();
                Arc::new(ints.try_unary::<_, Int64Type, _>(|int| to_int(Value::Int(int)))?)
            }
        })
    }
}

fn first_chars(text: &str, count: u32) -> &str {
    text.char_indices().nth(count as usize).map_or(text, |(end, _)| &text[..end])
}
