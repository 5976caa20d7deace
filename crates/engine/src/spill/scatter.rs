//! Spilling rows into buckets by the hash of their keys.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::compute::interleave;
use arrow::datatypes::SchemaRef;
use datafusion::common::hash_utils::{QualityRandomState, create_hashes};
use datafusion::physical_plan::PhysicalExpr;
use itertools::Itertools;
use rowmark_spark::from_datafusion;
use rowmark_table::{Memory, Result};

use super::{Batches, Block, SpillFile, gather};
use crate::arrays::batch_of;

pub(super) const BUCKETS: usize = 64;
/// Rows are divided this many bytes at a time, which gives each bucket a block of a useful size.
const CHUNK_BYTES: usize = 32 << 20;
const BLOCK_ROWS: usize = 8192;

/// The blocks of each of the [`BUCKETS`].
pub(super) type Buckets = Vec<Vec<Block>>;

/// Divides one side of a join.
#[derive(Clone)]
pub(super) struct Scatter {
    pub(super) schema: SchemaRef,
    pub(super) keys: Vec<Arc<dyn PhysicalExpr>>,
    /// If not, a row with a NULL key matches nothing, and can go to any bucket.
    pub(super) matches_nulls: bool,
    pub(super) memory: Arc<Memory>,
    pub(super) share: usize,
}

impl Scatter {
    /// Each `level` divides differently, so that a bucket can be divided again.
    pub(super) async fn spill(self, mut input: Batches, level: u64) -> Result<Buckets> {
        let file = SpillFile::create(&self.memory)?;
        let mut reservation = self.memory.reserve(self.share.min(CHUNK_BYTES));
        let (mut buckets, weight) = (vec![Vec::new(); BUCKETS], |bytes, rows| bytes + 32 * rows);
        loop {
            let chunk = gather(&mut input, &mut reservation, weight).await?;
            for (bucket, rows) in buckets.iter_mut().zip(self.divide(&chunk.batches, level)?) {
                for rows in rows.chunks(BLOCK_ROWS) {
                    bucket.push(file.put(&self.pick(&chunk.batches, rows)?)?);
                }
            }
            if chunk.is_all {
                return Ok(buckets);
            }
            tokio::task::yield_now().await;
        }
    }

    /// For each bucket, the batch and the row of each of its rows.
    fn divide(&self, batches: &[RecordBatch], level: u64) -> Result<Vec<Vec<(usize, usize)>>> {
        let (mut buckets, mut turn) = (vec![Vec::new(); BUCKETS], 0);
        let state = QualityRandomState::with_seed(level);
        for (index, batch) in batches.iter().enumerate() {
            let keys =
                self.keys.iter().map(|key| key.evaluate(batch)?.into_array(batch.num_rows()));
            let keys: Vec<_> = keys.try_collect().map_err(from_datafusion)?;
            let mut hashes = vec![0; batch.num_rows()];
            create_hashes(&keys, &state, &mut hashes).map_err(from_datafusion)?;
            let nulls = keys.iter().filter(|_| !self.matches_nulls);
            let nulls = nulls.filter_map(|key| key.logical_nulls()).collect_vec();
            for (row, hash) in hashes.into_iter().enumerate() {
                let is_free = nulls.iter().any(|nulls| nulls.is_null(row));
                turn += usize::from(is_free);
                let bucket = if is_free { turn } else { (hash >> 32) as usize };
                buckets[bucket % BUCKETS].push((index, row));
            }
        }
        Ok(buckets)
    }

    fn pick(&self, batches: &[RecordBatch], rows: &[(usize, usize)]) -> Result<RecordBatch> {
        let column = |index: usize| {
            interleave(&batches.iter().map(|it| it.column(index).as_ref()).collect_vec(), rows)
        };
        let columns = (0..self.schema.fields().len()).map(column).try_collect()?;
        batch_of(&self.schema, columns, rows.len())
    }
}
