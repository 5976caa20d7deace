//! Kernels that are written for one row at a time.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::NullBuffer;
use arrow::datatypes::*;

use crate::error::Result;
use crate::kernel::{Batch, Kernel};

/// One row of a kernel's arguments. Planning has given each the type that its getter reads.
pub(crate) struct Row<'a> {
    batch: &'a Batch<'a>,
    row: usize,
}

impl<'a> Row<'a> {
    pub fn len(&self) -> usize {
        self.batch.operands.len()
    }

    /// An argument's array, and the index of this row's value in it.
    pub fn cell(&self, argument: usize) -> (&'a ArrayRef, usize) {
        let operand = &self.batch.operands[argument];
        (&operand.values, operand.index(self.row))
    }

    pub fn is_null(&self, argument: usize) -> bool {
        let (values, index) = self.cell(argument);
        values.is_null(index) || values.data_type().is_null()
    }

    pub fn get<T: ArrowPrimitiveType>(&self, argument: usize) -> T::Native {
        let (values, index) = self.cell(argument);
        values.as_primitive::<T>().value(index)
    }

    pub fn text(&self, argument: usize) -> &'a str {
        let (values, index) = self.cell(argument);
        values.as_string_view().value(index)
    }

    pub fn bytes(&self, argument: usize) -> &'a [u8] {
        let (values, index) = self.cell(argument);
        values.as_binary::<i32>().value(index)
    }

    pub fn boolean(&self, argument: usize) -> bool {
        let (values, index) = self.cell(argument);
        values.as_boolean().value(index)
    }

    /// The elements of an array.
    pub fn elements(&self, argument: usize) -> ArrayRef {
        let (values, index) = self.cell(argument);
        values.as_list::<i32>().value(index)
    }

    pub fn int(&self, argument: usize) -> i32 {
        self.get::<Int32Type>(argument)
    }

    pub fn long(&self, argument: usize) -> i64 {
        self.get::<Int64Type>(argument)
    }

    pub fn double(&self, argument: usize) -> f64 {
        self.get::<Float64Type>(argument)
    }

    /// A decimal without its point.
    pub fn unscaled(&self, argument: usize) -> i128 {
        self.get::<Decimal128Type>(argument)
    }

    pub fn days(&self, argument: usize) -> i32 {
        self.get::<Date32Type>(argument)
    }

    pub fn micros(&self, argument: usize) -> i64 {
        self.get::<TimestampMicrosecondType>(argument)
    }
}

/// A Rust value that a row can yield. An `i32` is also a date, an `i64` a timestamp, and so on.
pub(crate) trait Output: Sized {
    fn array(values: Vec<Option<Self>>) -> ArrayRef;
}

macro_rules! outputs {
    ($($rust:ty => $array:ty),*) => {
        $(impl Output for $rust {
            fn array(values: Vec<Option<Self>>) -> ArrayRef {
                Arc::new(<$array>::from_iter(values))
            }
        })*
    };
}

outputs!(bool => BooleanArray, i8 => Int8Array, i16 => Int16Array, i32 => Int32Array,
    i64 => Int64Array, i128 => Decimal128Array, f32 => Float32Array, f64 => Float64Array,
    String => StringViewArray, Vec<u8> => BinaryArray);

impl Output for Vec<String> {
    fn array(values: Vec<Option<Self>>) -> ArrayRef {
        let mut lists = ListBuilder::new(StringViewBuilder::new());
        lists.extend(values.into_iter().map(|list| list.map(|list| list.into_iter().map(Some))));
        Arc::new(lists.finish())
    }
}

impl<T: Output> Output for Option<T> {
    fn array(values: Vec<Option<Self>>) -> ArrayRef {
        T::array(values.into_iter().map(Option::flatten).collect())
    }
}

/// The same bits under another type.
pub(crate) fn retyped(values: ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    if values.data_type() == data_type {
        return Ok(values);
    }
    Ok(make_array(values.to_data().into_builder().data_type(data_type.clone()).build()?))
}

impl Batch<'_> {
    /// The rows in which an argument is NULL.
    pub fn nulls(&self) -> Option<NullBuffer> {
        self.operands.iter().fold(None, |so_far, operand| {
            let nulls = operand.values.logical_nulls().filter(|nulls| nulls.null_count() > 0);
            match nulls {
                Some(_) if operand.is_scalar => Some(NullBuffer::new_null(self.rows)),
                _ => NullBuffer::union(so_far.as_ref(), nulls.as_ref()),
            }
        })
    }

    /// Evaluates `body` for each row, except that `nulls` are NULL.
    pub fn each<T>(
        &self,
        nulls: Option<&NullBuffer>,
        mut body: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<Option<T>>> {
        let mut values = Vec::with_capacity(self.rows);
        for row in 0..self.rows {
            let is_valid = nulls.is_none_or(|nulls| nulls.is_valid(row));
            values.push(is_valid.then(|| body(&Row { batch: self, row })).transpose()?);
        }
        Ok(values)
    }

    /// The result of `body` for each row, or NULL where an argument is.
    pub fn map<T: Output>(&self, body: impl FnMut(&Row) -> Result<T>) -> Result<ArrayRef> {
        retyped(T::array(self.each(self.nulls().as_ref(), body)?), self.returns)
    }

    /// The result of `body` for each row, even where arguments are NULL.
    pub fn map_all<T: Output>(&self, body: impl FnMut(&Row) -> Result<T>) -> Result<ArrayRef> {
        retyped(T::array(self.each(None, body)?), self.returns)
    }
}

impl Kernel {
    /// A kernel that yields NULL where an argument is NULL, and elsewhere the result of `body`.
    pub fn per_row<T: Output>(
        name: impl Into<String>,
        returns: DataType,
        body: impl Fn(&Row) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, returns, move |batch| batch.map(&body))
    }
}
