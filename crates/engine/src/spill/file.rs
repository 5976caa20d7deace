//! Temporary files. They have no name, so nobody else can open them, and they vanish when they are
//! dropped, however the statement or the process ends.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use futures::{StreamExt, stream};
use itertools::Itertools;
use parking_lot::Mutex;
use rowmark_table::{Error, Memory, Result};

use super::Batches;
use crate::arrays::{batch_of, detached};

#[derive(Debug)]
pub(crate) struct SpillFile {
    /// With its length.
    file: Mutex<(File, u64)>,
    memory: Arc<Memory>,
}

/// One batch in a file, which lasts as long as any of its blocks.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    file: Arc<SpillFile>,
    range: Range<u64>,
    pub(crate) rows: usize,
}

impl SpillFile {
    pub(crate) fn create(memory: &Arc<Memory>) -> Result<Arc<Self>> {
        let file = tempfile::tempfile().map_err(failure)?;
        Ok(Arc::new(Self { file: Mutex::new((file, 0)), memory: memory.clone() }))
    }

    pub(crate) fn put(self: &Arc<Self>, batch: &RecordBatch) -> Result<Block> {
        let (columns, rows) = (batch.columns().iter().map(detached), batch.num_rows());
        let batch = batch_of(batch.schema_ref(), columns.try_collect()?, rows)?;
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(&batch)?;
        Ok(Block { file: self.clone(), range: self.append(&writer.into_inner()?)?, rows })
    }

    pub(super) fn len(&self) -> u64 {
        self.file.lock().1
    }

    pub(super) fn append(&self, bytes: &[u8]) -> Result<Range<u64>> {
        let (file, length) = &mut *self.file.lock();
        let start = *length;
        file.seek(SeekFrom::Start(start)).and_then(|_| file.write_all(bytes)).map_err(failure)?;
        *length += bytes.len() as u64;
        self.memory.note_spilled(bytes.len());
        Ok(start..*length)
    }

    pub(super) fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let (file, _) = &mut *self.file.lock();
        file.seek(SeekFrom::Start(range.start)).map_err(failure)?;
        file.read_exact(&mut bytes).map_err(failure)?;
        Ok(bytes)
    }
}

impl Drop for SpillFile {
    fn drop(&mut self) {
        self.memory.note_spill_removed(self.len() as usize);
    }
}

impl Block {
    /// About the same in the file and in memory.
    pub(crate) fn bytes(&self) -> usize {
        (self.range.end - self.range.start) as usize
    }

    /// Gives the `columns` at these indices, or all.
    pub(crate) async fn load(&self, columns: Option<Vec<usize>>) -> Result<RecordBatch> {
        // Nothing else in a loop over blocks would let a cancellation in.
        tokio::task::yield_now().await;
        let bytes = self.file.read(self.range.clone())?;
        let batch = StreamReader::try_new(&bytes[..], columns)?.next();
        Ok(batch.ok_or_else(|| Error::internal("a spilled batch is missing"))??)
    }
}

pub(crate) fn replay(blocks: Vec<Block>, columns: Option<Vec<usize>>) -> Batches {
    let load = move |block: Block| {
        let columns = columns.clone();
        async move { block.load(columns).await }
    };
    stream::iter(blocks).then(load).boxed()
}

fn failure(error: io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::unavailable(format!("cannot spill to {}: {error}", folder.display()))
        .with_hint("set TMPDIR to a folder with room, or raise --memory-limit")
}
