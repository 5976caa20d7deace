//! Dividing rows among tasks by ranges of their sort keys, so that each can sort its own.
//!
//! A cluster shuffles by hash. So each range has a label that hashes to a task of its own. Were two
//! to meet, only their files would overlap.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::hash_utils::create_hashes;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, SortExpr,
};
use datafusion::physical_plan::repartition::REPARTITION_RANDOM_STATE;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::arrays::any_arguments;

/// With so many labels to try for each range, a task is left without one in about e^-32 of cases.
const TRIES: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Ranges {
    /// For each key, whether it descends and whether NULLs come first.
    directions: Vec<(bool, bool)>,
    /// In Arrow's comparable form, where each range but the first starts.
    starts: Vec<Box<[u8]>>,
    labels: Vec<u32>,
    #[serde(skip, default = "any_arguments")]
    signature: Signature,
}

impl Ranges {
    /// The label of each row's range, of `count` that share the values of `keys` in `sample` evenly.
    pub(crate) fn label(
        keys: &[SortExpr],
        sample: &RecordBatch,
        count: usize,
    ) -> DataFusionResult<Expr> {
        let directions = keys.iter().map(|key| (!key.asc, key.nulls_first)).collect_vec();
        let rows = comparable(sample.columns(), &directions)?;
        let sorted = rows.iter().sorted_unstable().collect_vec();
        let start = |range: usize| Some(sorted.get(range * sorted.len() / count)?.data().into());
        let starts = (1..count).filter_map(start).collect();
        let ranges =
            Self { directions, starts, labels: labels(count)?, signature: any_arguments() };
        Ok(ScalarUDF::from(ranges).call(keys.iter().map(|key| key.expr.clone()).collect()))
    }
}

fn labels(count: usize) -> DataFusionResult<Vec<u32>> {
    let tried: ArrayRef = Arc::new(UInt32Array::from_iter_values(0..(count * TRIES) as u32));
    let (mut hashes, mut labels) = (vec![0; tried.len()], vec![0; count]);
    create_hashes(&[tried], REPARTITION_RANDOM_STATE.random_state(), &mut hashes)?;
    for (label, hash) in hashes.iter().enumerate() {
        labels[(hash % count as u64) as usize] = label as u32;
    }
    Ok(labels)
}

fn comparable(keys: &[ArrayRef], directions: &[(bool, bool)]) -> DataFusionResult<Rows> {
    let field = |(key, &(descending, nulls_first)): (&ArrayRef, _)| {
        SortField::new_with_options(
            key.data_type().clone(),
            SortOptions { descending, nulls_first },
        )
    };
    Ok(RowConverter::new(keys.iter().zip(directions).map(field).collect())?
        .convert_columns(keys)?)
}

impl ScalarUDFImpl for Ranges {
    fn name(&self) -> &str {
        "range_label"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(DataType::UInt32)
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let keys: Vec<_> =
            args.args.iter().map(|it| it.to_array(args.number_rows)).try_collect()?;
        let rows = comparable(&keys, &self.directions)?;
        let ranges = rows.iter().map(|row| self.starts.partition_point(|it| **it <= *row.data()));
        let labels = UInt32Array::from_iter_values(ranges.map(|range| self.labels[range]));
        Ok(ColumnarValue::Array(Arc::new(labels)))
    }
}
