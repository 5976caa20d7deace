//! Dropping scattered rows from a batch's columns.
//!
//! Arrow's filter copies run by run, and mispredicts the end of each. Here every value is copied,
//! and an unwanted one is overwritten by the next.

use std::cell::OnceCell;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, downcast_primitive_array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{FilterBuilder, FilterPredicate};
use arrow::error::ArrowError;

const WORD_BITS: usize = u64::BITS as usize;
/// With less than one row in this many to drop, Arrow is faster.
const LONG_RUN: usize = 32;

pub(super) struct Sieve {
    mask: BooleanBuffer,
    pub(super) kept: usize,
    filter: OnceCell<FilterPredicate>,
}

impl Sieve {
    pub(super) fn new(mask: BooleanBuffer) -> Self {
        Self { kept: mask.count_set_bits(), mask, filter: OnceCell::new() }
    }

    /// `column` has a row for each bit of the mask.
    pub(super) fn apply(&self, column: &dyn Array) -> Result<ArrayRef, ArrowError> {
        let rows = self.mask.len();
        let has_short_runs = (rows / 2..rows - rows / LONG_RUN).contains(&self.kept);
        if has_short_runs && column.null_count() == 0 {
            downcast_primitive_array!(
                column => return Ok(Arc::new(self.of_values(column))),
                _ => {}
            );
        }
        let mask = || BooleanArray::new(self.mask.clone(), None);
        self.filter.get_or_init(|| FilterBuilder::new(&mask()).optimize().build()).filter(column)
    }

    fn of_values<T: ArrowPrimitiveType>(&self, column: &PrimitiveArray<T>) -> PrimitiveArray<T> {
        let mut kept = vec![T::default_value(); self.kept + WORD_BITS];
        let mut length = 0;
        let words = self.mask.bit_chunks();
        for (word, values) in words.iter_padded().zip(column.values().chunks(WORD_BITS)) {
            let room = &mut kept[length..length + WORD_BITS];
            if word == u64::MAX {
                room.copy_from_slice(values);
            } else {
                let (mut bits, mut next) = (word, 0);
                for value in values {
                    // The remainder changes nothing, and spares a bounds check.
                    room[next % WORD_BITS] = *value;
                    next += (bits & 1) as usize;
                    bits >>= 1;
                }
            }
            length += word.count_ones() as usize;
        }
        kept.truncate(length);
        PrimitiveArray::new(kept.into(), None).with_data_type(column.data_type().clone())
    }
}
