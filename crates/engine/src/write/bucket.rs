//! The unwritten rows and the files of one partition. Rows keep their order.

use std::mem::take;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use rowmark_table::{DataFile, Partition, Result};

use super::data_file::FileSeries;
use super::file_spec::FileSpec;
use super::row_buffer::{MAX_GROUP_ROWS, RowBuffer};
use super::row_group::RowGroup;
use crate::spill::{Block, SpillFile, replay, stream_of};

pub(super) struct Bucket {
    spec: Arc<FileSpec>,
    files: FileSeries,
    unwritten: Unwritten,
    /// How many rows its writer had seen when it last got one.
    pub(super) last_row: u64,
}

#[derive(Default)]
pub(super) struct Unwritten {
    spilled: Vec<Block>,
    /// The rows after those.
    buffer: RowBuffer,
}

impl Unwritten {
    pub(super) fn is_empty(&self) -> bool {
        self.spilled.is_empty() && self.buffer.rows == 0
    }
}

impl Bucket {
    pub(super) fn new(spec: &Arc<FileSpec>, partition: &Partition) -> Self {
        let files = FileSeries::new(spec, partition);
        Self { spec: spec.clone(), files, unwritten: Unwritten::default(), last_row: 0 }
    }

    pub(super) fn has_open_file(&self) -> bool {
        self.files.has_open_file()
    }

    pub(super) fn has_spilled(&self) -> bool {
        !self.unwritten.spilled.is_empty()
    }

    /// Of those in memory.
    pub(super) fn rows(&self) -> usize {
        self.unwritten.buffer.rows
    }

    pub(super) fn bytes(&self) -> usize {
        self.unwritten.buffer.bytes
    }

    pub(super) fn footprint(&self) -> usize {
        self.unwritten.buffer.footprint()
    }

    /// What one row group of the spilled rows takes.
    pub(super) fn bytes_to_read_back(&self) -> usize {
        let blocks = || self.unwritten.spilled.iter();
        let bytes: usize = blocks().map(Block::bytes).sum();
        bytes / (blocks().map(|block| block.rows).sum::<usize>() / MAX_GROUP_ROWS).max(1)
    }

    pub(super) fn full_group(&self) -> Option<usize> {
        self.unwritten.buffer.full_group(&self.spec.layout)
    }

    pub(super) fn push(&mut self, batch: RecordBatch, rows_seen: u64) -> Result<()> {
        self.last_row = rows_seen;
        self.unwritten.buffer.push(batch)
    }

    pub(super) fn join_batches(&mut self) -> Result<()> {
        self.unwritten.buffer.join_from(0)
    }

    pub(super) fn spill(&mut self, file: &Arc<SpillFile>) -> Result<()> {
        self.join_batches()?;
        for batch in take(&mut self.unwritten.buffer).batches {
            self.unwritten.spilled.push(file.put(&batch)?);
        }
        Ok(())
    }

    pub(super) fn take_unwritten(&mut self) -> (Partition, Unwritten) {
        (self.files.partition.clone(), take(&mut self.unwritten))
    }

    /// Takes over another bucket's rows.
    pub(super) fn adopt(&mut self, rows: Unwritten) -> Result<()> {
        self.unwritten.spilled.extend(rows.spilled);
        rows.buffer.batches.into_iter().try_for_each(|batch| self.unwritten.buffer.push(batch))
    }

    /// Writes the first `rows` rows in memory as a row group.
    pub(super) async fn write_group(&mut self, rows: usize) -> Result<()> {
        if rows == 0 {
            return Ok(());
        }
        let batches = self.unwritten.buffer.take(rows);
        self.files.append(RowGroup::of_batches(&self.spec, &batches).await?).await
    }

    pub(super) async fn close_file(&mut self) -> Result<()> {
        self.files.close_file().await
    }

    /// Writes all rows, and holds no more than `memory` bytes of the spilled ones at a time.
    pub(super) async fn finish(mut self, memory: usize) -> Result<Vec<DataFile>> {
        if self.has_spilled() {
            let Unwritten { spilled, buffer } = take(&mut self.unwritten);
            for mut batches in [replay(spilled, None), stream_of(buffer.batches)] {
                while let Some(batch) = batches.try_next().await? {
                    self.unwritten.buffer.push(batch)?;
                    self.write_full_groups().await?;
                    if self.bytes() > memory {
                        self.write_group(self.rows()).await?;
                    }
                }
            }
        }
        self.write_full_groups().await?;
        self.write_group(self.rows()).await?;
        self.files.finish().await
    }

    async fn write_full_groups(&mut self) -> Result<()> {
        while let Some(rows) = self.full_group() {
            self.write_group(rows).await?;
        }
        Ok(())
    }
}
