//! The keys of a `MERGE` source or an `IN` subquery, as a predicate on the target's column.
//!
//! Pushed into the scan, it prunes files, row groups and pages by the keys themselves, and lets
//! the other columns be fetched only for rows that have one of them.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Decimal128Type, Int64Type};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, lit,
};
use futures::TryStreamExt;
use hashbrown::HashSet;
use itertools::Itertools;
use rowmark_spark::to_datafusion;
use rowmark_table::{
    Comparison, Error, Filter, Memory, Reservation, Result, Type, Value, exact_cast, values_of,
};

use super::to_filter::is_comparable;
use crate::arrays::{any_arguments, size_of_rows};
use crate::spill::{Batches, Holder};

/// More keys than this are in nearly every page, and only their range is kept. So it is of more
/// than memory holds.
const MAX_KEYS: u64 = 4 << 20;
/// Integers get a bitmap, which is the fastest to probe, if it takes at most this much for each.
const MAX_BITS_PER_KEY: u64 = 1024;
const MAX_BITMAP_BITS: u64 = 1 << 29;

pub(crate) struct KeySet {
    members: Members,
    /// Sorted and distinct; for [`Members::Between`], the least and the greatest.
    values: Arc<[Value]>,
    pub(crate) has_null: bool,
    signature: Signature,
    _reservation: Reservation,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct PortableKeys {
    values: Arc<[Value]>,
    is_exact: bool,
}

enum Members {
    Bitmap {
        least: i64,
        bits: BooleanBuffer,
    },
    Ints(HashSet<i64>),
    /// Strings, binaries, or the digits of decimals.
    Bytes(HashSet<Vec<u8>>),
    /// Every row passes; files and row groups outside the range are still pruned.
    Between,
}

impl KeySet {
    /// Whether keys of `key_type` can be looked for in a column of `column_type`.
    pub(crate) fn suits(column_type: &Type, key_type: &DataType) -> bool {
        is_comparable(column_type, key_type)
            && !column_type.is_floating()
            && *column_type != Type::Boolean
    }

    /// The values in the first column of `keys`, which has at most `rows` rows, except NULL.
    pub(crate) async fn read(mut keys: Batches, rows: u64, memory: &Arc<Memory>) -> Result<Self> {
        let mut reservation = Holder::Keys.reserve(memory, 1);
        let (mut values, mut has_null, mut is_too_many) = (Vec::new(), false, rows > MAX_KEYS);
        while let Some(batch) = keys.try_next().await? {
            let array = batch.column(0);
            has_null |= array.logical_null_count() > 0;
            is_too_many =
                is_too_many || !reservation.try_resize(reservation.bytes() + weight(array));
            values.extend(values_of(array)?.into_iter().flatten());
            if is_too_many {
                let range = values.into_iter().minmax().into_option();
                values = range.into_iter().flat_map(<[Value; 2]>::from).collect();
                reservation.resize(0);
            }
        }
        values.sort_unstable();
        values.dedup();
        let members =
            if is_too_many { Members::Between } else { Members::of(&values, &mut reservation) };
        Ok(Self {
            members,
            values: values.into(),
            has_null,
            signature: any_arguments(),
            _reservation: reservation,
        })
    }

    /// Whether the predicate passes only the keys, and not merely all of them.
    pub(crate) fn is_exact(&self) -> bool {
        !matches!(self.members, Members::Between)
    }

    /// A predicate that is TRUE where `column` is one of the keys.
    pub(crate) fn predicate(self, column: Expr) -> Expr {
        if self.values.is_empty() {
            lit(false)
        } else {
            ScalarUDF::new_from_impl(self).call(vec![column])
        }
    }

    pub(crate) fn portable(&self) -> PortableKeys {
        PortableKeys { values: self.values.clone(), is_exact: self.is_exact() }
    }

    pub(super) fn within(function: &ScalarUDF) -> Option<&Self> {
        function.inner().downcast_ref()
    }

    pub(super) fn filter(&self, column: i32) -> Filter {
        match (&self.members, self.values.first().zip(self.values.last())) {
            (Members::Between, Some((least, greatest))) => Filter::And(vec![
                Filter::Compare(column, Comparison::AtLeast, least.clone()),
                Filter::Compare(column, Comparison::AtMost, greatest.clone()),
            ]),
            _ => Filter::In(column, self.values.clone()),
        }
    }

    fn contains(&self, array: &ArrayRef) -> Result<BooleanArray> {
        let ints = || {
            Ok::<_, Error>(exact_cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
        };
        Ok(match (&self.members, array.data_type()) {
            (Members::Between, _) => {
                BooleanArray::new(BooleanBuffer::new_set(array.len()), array.logical_nulls())
            }
            (Members::Ints(keys), _) => {
                BooleanArray::from_unary(&ints()?, |int| keys.contains(&int))
            }
            (Members::Bitmap { least, bits }, _) => BooleanArray::from_unary(&ints()?, |int| {
                let offset = int.wrapping_sub(*least) as u64;
                offset < bits.len() as u64 && bits.value(offset as usize)
            }),
            (Members::Bytes(keys), DataType::Decimal128(..)) => {
                let digits = array.as_primitive::<Decimal128Type>();
                BooleanArray::from_unary(digits, |digits| keys.contains(&digits.to_le_bytes()[..]))
            }
            (Members::Bytes(keys), _) => {
                let bytes = exact_cast(array, &DataType::BinaryView)?;
                BooleanArray::from_unary(bytes.as_binary_view(), |bytes| keys.contains(bytes))
            }
        })
    }
}

impl From<PortableKeys> for KeySet {
    fn from(PortableKeys { values, is_exact }: PortableKeys) -> Self {
        // The driver has found that they fit.
        let mut reservation = Arc::new(Memory::new(u64::MAX)).reserve(usize::MAX);
        let members =
            if is_exact { Members::of(&values, &mut reservation) } else { Members::Between };
        Self {
            members,
            values,
            has_null: false,
            signature: any_arguments(),
            _reservation: reservation,
        }
    }
}

/// About what keys take as values, and again as members.
fn weight(keys: &ArrayRef) -> usize {
    let copies =
        if keys.data_type().is_primitive() && !keys.data_type().is_decimal() { 2 } else { 4 };
    copies * size_of::<Value>() * keys.len() + 2 * size_of_rows(keys)
}

impl Members {
    fn of(sorted: &[Value], reservation: &mut Reservation) -> Self {
        let ints = || {
            sorted
                .iter()
                .filter_map(|value| if let Value::Int(int) = value { Some(*int) } else { None })
        };
        let (Some(Value::Int(least)), Some(Value::Int(greatest))) = (sorted.first(), sorted.last())
        else {
            let bytes = sorted.iter().filter_map(|value| match value {
                Value::Decimal(digits) => Some(digits.to_le_bytes().to_vec()),
                Value::String(text) => Some(text.as_bytes().to_vec()),
                Value::Bytes(bytes) => Some(bytes.clone()),
                _ => None,
            });
            return Self::Bytes(bytes.collect());
        };
        let span = greatest.abs_diff(*least);
        if span >= (sorted.len() as u64 * MAX_BITS_PER_KEY).min(MAX_BITMAP_BITS)
            || !reservation.try_resize(reservation.bytes() + span as usize / 8)
        {
            return Self::Ints(ints().collect());
        }
        let mut bits = BooleanBufferBuilder::new(span as usize + 1);
        bits.append_n(span as usize + 1, false);
        ints().for_each(|int| bits.set_bit(int.abs_diff(*least) as usize, true));
        Self::Bitmap { least: *least, bits: bits.finish() }
    }
}

impl ScalarUDFImpl for KeySet {
    fn name(&self) -> &str {
        "in_key_set"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _arguments: &[DataType]) -> DataFusionResult<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let column = args.args[0].to_array(args.number_rows)?;
        Ok(ColumnarValue::Array(Arc::new(self.contains(&column).map_err(to_datafusion)?)))
    }
}

/// By identity: the optimiser compares and hashes expressions often, and the keys are many.
impl PartialEq for KeySet {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.values, &other.values)
    }
}

impl Eq for KeySet {}

impl Hash for KeySet {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.values.len().hash(state);
    }
}

impl fmt::Debug for KeySet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeySet({} keys)", self.values.len())
    }
}
