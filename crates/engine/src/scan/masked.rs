//! Decoding every row, and dropping the unwanted ones while their batch is still in the CPU's cache.

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::concat;
use arrow::error::ArrowError;
use itertools::Itertools;

use super::decode::{BATCH_ROWS, Decoded};
use super::narrow::Widener;
use super::sieve::Sieve;

pub(super) struct Masked {
    /// The masks of the [`blocks`] that are still to come.
    masks: std::vec::IntoIter<BooleanBuffer>,
    /// Wanted rows that have been decoded, but not taken.
    rest: Option<Decoded>,
    wideners: Vec<Widener>,
}

/// The stretches of a batch's length that have a wanted row. Only they need decoding.
pub(super) fn blocks(mask: &BooleanBuffer) -> impl Iterator<Item = Range<usize>> {
    let starts = (0..mask.len()).step_by(BATCH_ROWS);
    let all = starts.map(|start| start..mask.len().min(start + BATCH_ROWS));
    all.filter(|block| mask.slice(block.start, block.len()).set_indices().next().is_some())
}

impl Masked {
    pub(super) fn new(mask: &BooleanBuffer) -> Self {
        let masks = blocks(mask).map(|block| mask.slice(block.start, block.len()));
        Self { masks: Vec::from_iter(masks).into_iter(), rest: None, wideners: Vec::new() }
    }

    pub(super) fn wanted_in_next_block(&self) -> usize {
        self.masks.as_slice().first().map_or(0, BooleanBuffer::count_set_bits)
    }

    /// The next `rows` wanted rows. `None` if `decoded` has not exactly a batch for each block.
    pub(super) fn take(
        &mut self,
        rows: usize,
        decoded: &mut impl Iterator<Item = Result<RecordBatch, ArrowError>>,
    ) -> Result<Option<Decoded>, ArrowError> {
        let mut parts = Vec::from_iter(self.rest.take());
        let mut held: usize = parts.iter().map(|part| part.rows).sum();
        while held < rows {
            let block = self.masks.next().zip(decoded.next().transpose()?);
            let Some((mask, batch)) = block.filter(|(mask, it)| mask.len() == it.num_rows()) else {
                return Ok(None);
            };
            let sieve = Sieve::new(mask);
            self.wideners.resize_with(batch.num_columns(), Widener::default);
            let columns = self.wideners.iter_mut().zip(batch.columns());
            let columns = columns.map(|(widener, column)| widener.widen(column, &sieve));
            held += sieve.kept;
            parts.push(Decoded { columns: columns.try_collect()?, rows: sieve.kept });
        }
        let join =
            |at: usize| concat(&parts.iter().map(|it| it.columns[at].as_ref()).collect_vec());
        let all: Vec<ArrayRef> = (0..self.wideners.len()).map(join).try_collect()?;
        let slice = |first, rows| Decoded {
            columns: all.iter().map(|column| column.slice(first, rows)).collect(),
            rows,
        };
        self.rest = (held > rows).then(|| slice(rows, held - rows));
        Ok(Some(slice(0, rows)))
    }
}
