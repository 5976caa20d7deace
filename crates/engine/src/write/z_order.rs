//! Ordering rows along a Z-shaped curve, so that near values of any of several columns are near.
//!
//! It interleaves the bits of each value's rank, not of the value: so every column counts the
//! same, whatever its type, range and skew.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::arrays::any_arguments;
use arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use itertools::Itertools;
use rowmark_table::Result;

/// Finer ranks would only order the rows within a page.
const MAX_RANK_BITS: usize = 12;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct ZOrder {
    dimensions: Vec<Dimension>,
    bits: usize,
    #[serde(skip, default = "any_arguments")]
    signature: Signature,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct Dimension {
    /// The values, in Arrow's comparable form, at which the rank goes up.
    boundaries: Vec<Box<[u8]>>,
}

impl ZOrder {
    /// Enough rows to place every boundary well.
    pub(crate) const SAMPLE_ROWS: u64 = 16 << MAX_RANK_BITS;

    /// The curve through the columns of `sample`.
    pub(crate) fn fit(sample: &RecordBatch) -> Result<Self> {
        let bits = (u64::BITS as usize / sample.num_columns().max(1)).min(MAX_RANK_BITS);
        let dimension = |values: &ArrayRef| -> Result<Dimension> {
            let rows = comparable(values)?;
            let sorted = rows.iter().sorted_unstable().collect_vec();
            let boundary =
                |rank: usize| Some(sorted.get((rank * sorted.len()) >> bits)?.data().into());
            Ok(Dimension { boundaries: (1..1 << bits).filter_map(boundary).collect() })
        };
        let dimensions = sample.columns().iter().map(dimension).try_collect()?;
        Ok(Self { dimensions, bits, signature: any_arguments() })
    }

    /// Each row's place on the curve. `columns` are those of the sample.
    pub(crate) fn key(self, columns: Vec<Expr>) -> Expr {
        ScalarUDF::new_from_impl(self).call(columns)
    }
}

fn comparable(values: &ArrayRef) -> Result<arrow::row::Rows, arrow::error::ArrowError> {
    let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
    converter.convert_columns(std::slice::from_ref(values))
}

impl ScalarUDFImpl for ZOrder {
    fn name(&self) -> &str {
        "z_order"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(DataType::UInt64)
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let count = self.dimensions.len();
        let spread = |rank: u64| (0..self.bits).map(|bit| (rank >> bit & 1) << (bit * count)).sum();
        let spread: Vec<u64> = (0..1 << self.bits).map(spread).collect();
        let mut keys = vec![0_u64; args.number_rows];
        for (Dimension { boundaries }, values) in self.dimensions.iter().zip(&args.args) {
            let rows = comparable(&values.to_array(args.number_rows)?)?;
            for (key, row) in keys.iter_mut().zip(&rows) {
                let rank = boundaries.partition_point(|boundary| **boundary <= *row.data());
                *key = *key << 1 | spread[rank];
            }
        }
        Ok(ColumnarValue::Array(Arc::new(UInt64Array::from(keys))))
    }
}

impl PartialEq for ZOrder {
    fn eq(&self, other: &Self) -> bool {
        let boundaries =
            |it: &'_ Self| it.dimensions.iter().map(|it| it.boundaries.clone()).collect_vec();
        std::ptr::eq(self, other) || boundaries(self) == boundaries(other)
    }
}

impl Eq for ZOrder {}

impl Hash for ZOrder {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.dimensions.len().hash(state);
    }
}
