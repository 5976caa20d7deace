//! Buffering rows by partition, and cutting them into row groups and files.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use datafusion::common::runtime::SpawnedTask;
use futures::{StreamExt, TryStreamExt};
use rowmark_table::{DataFile, Error, FileLayout, Partition, Result};

use super::data_file::DataFileWriter;
use super::file_spec::FileSpec;
use crate::arrays::size_of_rows;

/// Small enough to prune well and to spread over cores, large enough to compress.
pub(super) const MAX_GROUP_ROWS: usize = 131_072;
/// However small the table wants its row groups or files.
const MIN_GROUP_ROWS: usize = 100;
/// What one writer buffers over all partitions before it writes the fullest out early.
const MAX_BUFFERED_BYTES: usize = 256 << 20;
/// This many small batches in a row are joined, so that their overhead stays small.
const MAX_FRAGMENTS: usize = 32;
const FRAGMENT_ROWS: usize = 256;
/// Finishing a file mostly waits for a sync.
const CONCURRENT_FINISHES: usize = 16;

pub(crate) struct Writer {
    spec: Arc<FileSpec>,
    /// In order of first appearance, so that the same input gives the same files.
    buckets: Vec<Bucket>,
    bucket_of: HashMap<Partition, usize>,
    buffered_bytes: usize,
    finished: Vec<DataFile>,
}

/// What writers produced: files, and rows that have no file yet.
#[derive(Default)]
pub(crate) struct Written {
    files: Vec<DataFile>,
    leftovers: Vec<(Partition, RecordBatch)>,
}

/// The unwritten rows and the open file of one partition.
#[derive(Default)]
struct Bucket {
    partition: Partition,
    batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
    file: Option<DataFileWriter>,
}

impl Writer {
    pub(crate) fn new(spec: &Arc<FileSpec>) -> Self {
        let (buckets, bucket_of, finished) = Default::default();
        Self { spec: spec.clone(), buckets, bucket_of, buffered_bytes: 0, finished }
    }

    /// `columns` are in the query flavour, one for each field of the spec.
    pub(crate) async fn write(&mut self, columns: &[ArrayRef], rows: usize) -> Result<()> {
        for (partition, rows) in self.spec.stored_rows(columns, rows)? {
            self.buffer(partition, rows).await?;
        }
        Ok(())
    }

    /// Finishes the files that were started, and leaves the other partitions' rows over.
    pub(crate) async fn pause(mut self) -> Result<Written> {
        let (started, unstarted): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.buckets).into_iter().partition(|bucket| bucket.file.is_some());
        self.buckets = started;
        let leftovers = unstarted.into_iter().flat_map(|bucket| {
            bucket.batches.into_iter().map(move |batch| (bucket.partition.clone(), batch))
        });
        let leftovers = leftovers.collect();
        Ok(Written { files: self.finish().await?, leftovers })
    }

    async fn finish(mut self) -> Result<Vec<DataFile>> {
        let spec = self.spec;
        let finish = |mut bucket: Bucket| {
            let spec = spec.clone();
            let task = SpawnedTask::spawn(async move {
                let full = bucket.write_group(&spec, bucket.rows).await?;
                Ok::<_, Error>(if let Some(file) = bucket.file {
                    Some(file.finish().await?)
                } else {
                    full
                })
            });
            async { task.await.map_err(Error::internal)? }
        };
        let files = futures::stream::iter(self.buckets).map(finish).buffered(CONCURRENT_FINISHES);
        self.finished.extend(files.try_collect::<Vec<_>>().await?.into_iter().flatten());
        Ok(self.finished)
    }

    async fn buffer(&mut self, partition: Partition, batch: RecordBatch) -> Result<()> {
        let index = *self.bucket_of.entry(partition).or_insert_with_key(|partition| {
            self.buckets.push(Bucket { partition: partition.clone(), ..Bucket::default() });
            self.buckets.len() - 1
        });
        self.buffered_bytes += self.buckets[index].push(batch)?;
        loop {
            let group_rows = self.buckets[index].group_rows(&self.spec.layout);
            if self.buckets[index].rows < group_rows {
                break;
            }
            self.write_group(index, group_rows).await?;
        }
        while self.buffered_bytes > MAX_BUFFERED_BYTES {
            let fullest = (0..self.buckets.len())
                .max_by_key(|index| self.buckets[*index].bytes)
                .unwrap_or(index);
            self.write_group(fullest, self.buckets[fullest].rows).await?;
        }
        Ok(())
    }

    async fn write_group(&mut self, index: usize, rows: usize) -> Result<()> {
        let bucket = &mut self.buckets[index];
        self.buffered_bytes -= bucket.bytes;
        self.finished.extend(bucket.write_group(&self.spec, rows).await?);
        self.buffered_bytes += bucket.bytes;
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
    /// A row group is measured before compression, so a file overshoots its target by little.
    fn group_rows(&self, layout: &FileLayout) -> usize {
        let bytes = layout.row_group_bytes.min(layout.target_file_bytes) as usize;
        let row_bytes = (self.bytes / self.rows.max(1)).max(1);
        (bytes / row_bytes).clamp(MIN_GROUP_ROWS, MAX_GROUP_ROWS)
    }

    /// Returns the bytes that the bucket grew by.
    fn push(&mut self, batch: RecordBatch) -> Result<usize> {
        let bytes = batch.columns().iter().map(|column| size_of_rows(column)).sum::<usize>();
        self.rows += batch.num_rows();
        self.bytes += bytes;
        self.batches.push(batch);
        let fragments =
            self.batches.iter().rev().take_while(|batch| batch.num_rows() < FRAGMENT_ROWS).count();
        if fragments >= MAX_FRAGMENTS {
            let fragments = self.batches.split_off(self.batches.len() - fragments);
            self.batches.push(concat_batches(fragments[0].schema_ref(), &fragments)?);
        }
        Ok(bytes)
    }

    /// Writes the first `rows` rows as a row group. Returns the file if that filled it.
    async fn write_group(&mut self, spec: &Arc<FileSpec>, rows: usize) -> Result<Option<DataFile>> {
        if rows == 0 {
            return Ok(None);
        }
        let group = self.take(rows);
        let mut file = match self.file.take() {
            Some(file) => file,
            None => DataFileWriter::create(spec, &self.partition, &group).await?,
        };
        file.write_row_group(group).await?;
        if file.size() >= spec.layout.target_file_bytes {
            return Ok(Some(file.finish().await?));
        }
        self.file = Some(file);
        Ok(None)
    }

    fn take(&mut self, rows: usize) -> Vec<RecordBatch> {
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
