//! Dividing rows among partitions, within the memory and the open files that a task may have.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::runtime::SpawnedTask;
use futures::{StreamExt, TryStreamExt};
use rowmark_table::{DataFile, Error, Partition, Reservation, Result};

use super::bucket::{Bucket, Unwritten};
use super::file_spec::FileSpec;
use crate::spill::{Holder, SpillFile};

/// What one writer buffers over all partitions, however much memory there is.
const MAX_BUFFERED_BYTES: usize = 256 << 20;
/// A row group that is written early has at least this, or a quarter of the writer's memory.
const EARLY_GROUP_BYTES: usize = 4 << 20;
/// Of all tasks together. Many systems allow a process 1,024.
const MAX_OPEN_FILES: usize = 256;
/// A partition that got none of so many rows is taken to be complete, as in an ordered input.
const IDLE_ROWS: u64 = 65_536;
/// Finishing a file mostly waits for a sync.
const CONCURRENT_FINISHES: usize = 16;

pub(crate) struct Writer {
    spec: Arc<FileSpec>,
    /// In order of first appearance, so that the same input gives the same files.
    buckets: Vec<Bucket>,
    bucket_of: HashMap<Partition, usize>,
    /// The buckets that may have a file open.
    open: Vec<usize>,
    max_open: usize,
    rows_seen: u64,
    buffered_bytes: usize,
    reservation: Reservation,
    spill: Option<Arc<SpillFile>>,
}

/// What writers produced: files, and rows that have no file yet.
#[derive(Default)]
pub(crate) struct Written {
    pub(crate) files: Vec<DataFile>,
    leftovers: Vec<(Partition, Unwritten)>,
    reservations: Vec<Reservation>,
}

impl Writer {
    /// One of `writers` that work side by side.
    pub(crate) fn new(spec: &Arc<FileSpec>, writers: usize) -> Self {
        let share = Holder::Writer.share(&spec.memory, writers).min(MAX_BUFFERED_BYTES);
        Self {
            spec: spec.clone(),
            buckets: Vec::new(),
            bucket_of: HashMap::new(),
            open: Vec::new(),
            max_open: (share / EARLY_GROUP_BYTES).min(MAX_OPEN_FILES / writers.max(1)).max(2),
            rows_seen: 0,
            buffered_bytes: 0,
            reservation: spec.memory.reserve(share),
            spill: None,
        }
    }

    /// `columns` are in the query flavour, one for each field of the spec.
    pub(crate) async fn write(&mut self, columns: &[ArrayRef], rows: usize) -> Result<()> {
        self.rows_seen += rows as u64;
        for (partition, rows) in self.spec.stored_rows(columns, rows)? {
            self.buffer(partition, rows).await?;
        }
        while !self.reservation.try_resize(self.buffered_bytes) {
            self.free_memory().await?;
        }
        Ok(())
    }

    /// Finishes the files that are open, and leaves the other partitions' rows over.
    pub(crate) async fn pause(mut self) -> Result<Written> {
        // Reading spilled rows back will need the memory.
        if self.spill.is_some() {
            self.spill_all()?;
        }
        let (mut leftovers, mut bytes) = (Vec::new(), 0);
        for bucket in self.buckets.iter_mut().filter(|bucket| !bucket.has_open_file()) {
            bytes += bucket.footprint();
            leftovers.push(bucket.take_unwritten());
        }
        leftovers.retain(|(_, rows)| !rows.is_empty());
        let files = self.finish().await?;
        self.reservation.resize(bytes);
        Ok(Written { files, leftovers, reservations: vec![self.reservation] })
    }

    async fn finish(&mut self) -> Result<Vec<DataFile>> {
        let share = self.reservation.share();
        let each =
            self.buckets.iter().map(Bucket::bytes_to_read_back).max().unwrap_or(0).min(share);
        let at_once = (share / each.max(1)).clamp(1, CONCURRENT_FINISHES);
        self.reservation.resize(self.buffered_bytes + at_once.min(self.buckets.len()) * each);

        let finish = move |bucket: Bucket| {
            let task = SpawnedTask::spawn(bucket.finish(share));
            async { task.await.map_err(Error::internal)? }
        };
        let buckets = futures::stream::iter(std::mem::take(&mut self.buckets));
        buckets.map(finish).buffered(at_once).try_concat().await
    }

    fn bucket_for(&mut self, partition: Partition) -> usize {
        *self.bucket_of.entry(partition).or_insert_with_key(|partition| {
            self.buckets.push(Bucket::new(&self.spec, partition));
            self.buckets.len() - 1
        })
    }

    async fn buffer(&mut self, partition: Partition, batch: RecordBatch) -> Result<()> {
        let index = self.bucket_for(partition);
        let bucket = &mut self.buckets[index];
        self.buffered_bytes -= bucket.footprint();
        bucket.push(batch, self.rows_seen)?;
        self.buffered_bytes += bucket.footprint();
        while let Some(rows) = self.buckets[index].full_group()
            && self.may_write(index).await?
        {
            self.write_group(index, rows).await?;
        }
        Ok(())
    }

    async fn write_group(&mut self, index: usize, rows: usize) -> Result<()> {
        let bucket = &mut self.buckets[index];
        self.buffered_bytes -= bucket.footprint();
        bucket.write_group(rows).await?;
        self.buffered_bytes += bucket.footprint();
        Ok(())
    }

    /// Whether the bucket can have a file now. If not, its rows wait for the end.
    async fn may_write(&mut self, index: usize) -> Result<bool> {
        if self.buckets[index].has_spilled() {
            return Ok(false);
        }
        if self.buckets[index].has_open_file() {
            return Ok(true);
        }
        self.open.retain(|open| self.buckets[*open].has_open_file());
        if self.open.len() >= self.max_open {
            let is_done = |open: &usize| {
                let bucket = &self.buckets[*open];
                !bucket.has_spilled() && bucket.last_row + IDLE_ROWS <= self.rows_seen
            };
            let Some(place) = self.open.iter().position(is_done) else { return Ok(false) };
            let done = self.open.remove(place);
            self.write_group(done, self.buckets[done].rows()).await?;
            self.buckets[done].close_file().await?;
        }
        self.open.push(index);
        Ok(true)
    }

    /// Takes the cheapest step that leaves no small row group or file behind.
    async fn free_memory(&mut self) -> Result<()> {
        let bytes: usize = self.buckets.iter().map(Bucket::bytes).sum();
        let by_size = (0..self.buckets.len()).filter(|index| !self.buckets[*index].has_spilled());
        let enough = EARLY_GROUP_BYTES.min(self.reservation.share() / 4).max(1);
        if let Some(fullest) = by_size.max_by_key(|index| self.buckets[*index].bytes())
            && self.buckets[fullest].bytes() >= enough
            && self.may_write(fullest).await?
        {
            return self.write_group(fullest, self.buckets[fullest].rows()).await;
        }
        if bytes < self.buffered_bytes / 2 {
            let before = self.buffered_bytes;
            self.buckets.iter_mut().try_for_each(Bucket::join_batches)?;
            self.buffered_bytes = self.buckets.iter().map(Bucket::footprint).sum();
            if self.buffered_bytes < before / 4 * 3 {
                return Ok(());
            }
        }
        self.spill_all()
    }

    fn spill_all(&mut self) -> Result<()> {
        let file = match &self.spill {
            Some(file) => file,
            None => &*self.spill.insert(SpillFile::create(&self.spec.memory)?),
        };
        self.buckets.iter_mut().try_for_each(|bucket| bucket.spill(file))?;
        self.buffered_bytes = 0;
        Ok(())
    }
}

impl Written {
    pub(crate) fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.leftovers.extend(other.leftovers);
        self.reservations.extend(other.reservations);
    }

    /// Gives the leftovers their files.
    pub(crate) async fn finish(mut self, spec: &Arc<FileSpec>) -> Result<Vec<DataFile>> {
        let mut writer = Writer::new(spec, 1);
        for (partition, rows) in self.leftovers {
            let index = writer.bucket_for(partition);
            writer.buckets[index].adopt(rows)?;
        }
        self.files.extend(writer.finish().await?);
        Ok(self.files)
    }
}
