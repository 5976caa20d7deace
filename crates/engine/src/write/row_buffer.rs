//! Rows that wait until there are enough of them for a row group.

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use rowmark_table::{FileLayout, Result};

use crate::arrays::{batch_of, detached, size_of_rows};

/// Small enough to prune well and to spread over cores, large enough to compress.
pub(crate) const MAX_GROUP_ROWS: usize = 131_072;
/// However small the table wants its row groups or files.
const MIN_GROUP_ROWS: usize = 100;
/// This many small batches in a row are joined, so that their overhead stays small.
const MAX_FRAGMENTS: usize = 32;
const FRAGMENT_ROWS: usize = 256;
const ARRAY_OVERHEAD: usize = 256;

#[derive(Default)]
pub(crate) struct RowBuffer {
    pub(super) batches: Vec<RecordBatch>,
    pub(crate) rows: usize,
    pub(super) bytes: usize,
}

/// A row group is measured before compression, so a file overshoots its target by little.
pub(crate) fn group_bytes(layout: &FileLayout) -> u64 {
    layout.row_group_bytes.min(layout.target_file_bytes)
}

impl RowBuffer {
    /// The size of the next row group, if the buffer has all of its rows.
    pub(crate) fn full_group(&self, layout: &FileLayout) -> Option<usize> {
        let row_bytes = (self.bytes / self.rows.max(1)).max(1);
        let rows = (group_bytes(layout) as usize / row_bytes).clamp(MIN_GROUP_ROWS, MAX_GROUP_ROWS);
        (rows <= self.rows).then_some(rows)
    }

    /// Its bytes, and what its arrays take besides.
    pub(super) fn footprint(&self) -> usize {
        let columns = self.batches.first().map_or(0, RecordBatch::num_columns);
        self.bytes + self.batches.len() * columns * ARRAY_OVERHEAD
    }

    pub(crate) fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let bytes = batch.columns().iter().map(|column| size_of_rows(column)).sum::<usize>();
        self.rows += batch.num_rows();
        self.bytes += bytes;
        self.batches.push(batch);
        let fragments =
            self.batches.iter().rev().take_while(|batch| batch.num_rows() < FRAGMENT_ROWS).count();
        if fragments >= MAX_FRAGMENTS {
            self.join_from(self.batches.len() - fragments)?;
        }
        Ok(())
    }

    /// Makes one batch of those from `first` on.
    pub(super) fn join_from(&mut self, first: usize) -> Result<()> {
        if self.batches.len() > first + 1 {
            let parts = self.batches.split_off(first);
            let (schema, columns, rows) =
                concat_batches(parts[0].schema_ref(), &parts)?.into_parts();
            let columns = columns.iter().map(detached).collect::<Result<_>>()?;
            self.batches.push(batch_of(&schema, columns, rows)?);
        }
        Ok(())
    }

    /// Removes the first `rows` rows.
    pub(crate) fn take(&mut self, rows: usize) -> Vec<RecordBatch> {
        let mut wanted = rows;
        let mut taken = Vec::new();
        for batch in std::mem::take(&mut self.batches) {
            let share = wanted.min(batch.num_rows());
            wanted -= share;
            taken.extend((share > 0).then(|| batch.slice(0, share)));
            self.batches.extend(
                (share < batch.num_rows()).then(|| batch.slice(share, batch.num_rows() - share)),
            );
        }
        self.bytes = (self.bytes as u128 * (self.rows - rows) as u128 / self.rows as u128) as usize;
        self.rows -= rows;
        taken
    }
}
