//! Dividing rows among partitions, and cutting them into row groups and files.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::runtime::SpawnedTask;
use futures::{StreamExt, TryStreamExt};
use rowmark_table::{DataFile, Error, Partition, Result};

use super::data_file::FileSeries;
use super::file_spec::FileSpec;
use super::row_buffer::RowBuffer;
use super::row_group::RowGroup;

/// What one writer buffers over all partitions before it writes the fullest out early.
const MAX_BUFFERED_BYTES: usize = 256 << 20;
/// Finishing a file mostly waits for a sync.
const CONCURRENT_FINISHES: usize = 16;

pub(crate) struct Writer {
    spec: Arc<FileSpec>,
    /// In order of first appearance, so that the same input gives the same files.
    buckets: Vec<Bucket>,
    bucket_of: HashMap<Partition, usize>,
    buffered_bytes: usize,
}

/// What writers produced: files, and rows that have no file yet.
#[derive(Default)]
pub(crate) struct Written {
    pub(crate) files: Vec<DataFile>,
    leftovers: Vec<(Partition, RecordBatch)>,
}

/// The unwritten rows and the files of one partition.
struct Bucket {
    buffer: RowBuffer,
    files: FileSeries,
}

impl Writer {
    pub(crate) fn new(spec: &Arc<FileSpec>) -> Self {
        let (buckets, bucket_of) = Default::default();
        Self { spec: spec.clone(), buckets, bucket_of, buffered_bytes: 0 }
    }

    /// `columns` are in the query flavour, one for each field of the spec.
    pub(crate) async fn write(&mut self, columns: &[ArrayRef], rows: usize) -> Result<()> {
        for (partition, rows) in self.spec.stored_rows(columns, rows)? {
            self.buffer(partition, rows).await?;
        }
        Ok(())
    }

    /// Finishes the files that are open, and leaves the other partitions' rows over.
    pub(crate) async fn pause(mut self) -> Result<Written> {
        let mut leftovers = Vec::new();
        for Bucket { buffer, files } in self.buckets.iter_mut() {
            if !files.has_open_file() {
                let batches = std::mem::take(buffer).batches.into_iter();
                leftovers.extend(batches.map(|batch| (files.partition.clone(), batch)));
            }
        }
        Ok(Written { files: self.finish().await?, leftovers })
    }

    async fn finish(self) -> Result<Vec<DataFile>> {
        let spec = self.spec;
        let finish = |mut bucket: Bucket| {
            let spec = spec.clone();
            let task = SpawnedTask::spawn(async move {
                bucket.write_group(&spec, bucket.buffer.rows).await?;
                bucket.files.finish().await
            });
            async { task.await.map_err(Error::internal)? }
        };
        let files = futures::stream::iter(self.buckets).map(finish).buffered(CONCURRENT_FINISHES);
        files.try_concat().await
    }

    async fn buffer(&mut self, partition: Partition, batch: RecordBatch) -> Result<()> {
        let index = *self.bucket_of.entry(partition).or_insert_with_key(|partition| {
            let files = FileSeries::new(&self.spec, partition);
            self.buckets.push(Bucket { buffer: RowBuffer::default(), files });
            self.buckets.len() - 1
        });
        self.buffered_bytes += self.buckets[index].buffer.push(batch)?;
        while let Some(rows) = self.buckets[index].buffer.full_group(&self.spec.layout) {
            self.write_group(index, rows).await?;
        }
        while self.buffered_bytes > MAX_BUFFERED_BYTES {
            let fullest = (0..self.buckets.len())
                .max_by_key(|index| self.buckets[*index].buffer.bytes)
                .unwrap_or(index);
            self.write_group(fullest, self.buckets[fullest].buffer.rows).await?;
        }
        Ok(())
    }

    async fn write_group(&mut self, index: usize, rows: usize) -> Result<()> {
        let bucket = &mut self.buckets[index];
        self.buffered_bytes -= bucket.buffer.bytes;
        bucket.write_group(&self.spec, rows).await?;
        self.buffered_bytes += bucket.buffer.bytes;
        Ok(())
    }
}

impl Written {
    pub(crate) fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.leftovers.extend(other.leftovers);
    }

    /// Gives the leftovers their files.
    pub(crate) async fn finish(mut self, spec: &Arc<FileSpec>) -> Result<Vec<DataFile>> {
        let mut writer = Writer::new(spec);
        for (partition, batch) in self.leftovers {
            writer.buffer(partition, batch).await?;
        }
        self.files.extend(writer.finish().await?);
        Ok(self.files)
    }
}

impl Bucket {
    /// Writes the first `rows` rows as a row group.
    async fn write_group(&mut self, spec: &FileSpec, rows: usize) -> Result<()> {
        if rows == 0 {
            return Ok(());
        }
        self.files.append(RowGroup::of_batches(spec, &self.buffer.take(rows)).await?).await
    }
}
