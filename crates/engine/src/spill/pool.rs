//! The budget and the temporary files, for the operators that DataFusion runs by itself.

use std::collections::HashMap;
use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::disk_manager::DiskManagerBuilder;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::spill_file::{self, SpillWriter, TempFileFactory};
use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use rowmark_spark::to_datafusion;
use rowmark_table::{Memory, Reservation};

use super::{Holder, SpillFile};

const READ_BYTES: u64 = 128 << 10;

#[derive(Debug)]
struct Pool {
    memory: Arc<Memory>,
    tasks: usize,
    /// By consumer.
    held: Mutex<HashMap<usize, Reservation>>,
}

struct TemporaryFile(Arc<SpillFile>);

pub(crate) fn runtime(memory: &Arc<Memory>, tasks: usize) -> Result<Arc<RuntimeEnv>> {
    let pool = Arc::new(Pool { memory: memory.clone(), tasks, held: Mutex::default() });
    let disk = DiskManagerBuilder::default().with_temp_file_factory(pool.clone());
    RuntimeEnvBuilder::new().with_memory_pool(pool).with_disk_manager_builder(disk).build_arc()
}

impl Pool {
    fn with<T>(&self, of: &MemoryReservation, change: impl FnOnce(&mut Reservation) -> T) -> T {
        let empty = || Holder::Aggregate.reserve(&self.memory, self.tasks);
        change(self.held.lock().entry(of.consumer().id()).or_insert_with(empty))
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "the memory limit"
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.held.lock().remove(&consumer.id());
    }

    fn grow(&self, reservation: &MemoryReservation, more: usize) {
        self.with(reservation, |held| held.resize(held.bytes() + more));
    }

    fn shrink(&self, reservation: &MemoryReservation, freed: usize) {
        self.with(reservation, |held| held.resize(held.bytes().saturating_sub(freed)));
    }

    fn try_grow(&self, reservation: &MemoryReservation, more: usize) -> Result<()> {
        let (name, can_spill) = (reservation.consumer().name(), reservation.consumer().can_spill());
        // It holds a batch or two of each task, and can do with no less.
        if name.starts_with("SortPreservingMerge") {
            self.grow(reservation, more);
            return Ok(());
        }
        let work = work_of(name);
        self.with(reservation, |held| match held.bytes() {
            // This kind of error would make a nested-loop join spill, which gives wrong rows.
            bytes if !can_spill => held.require(bytes + more, work).map_err(to_datafusion),
            // Its first bytes, and those that it needs beside a merge of what it has spilled.
            bytes
                if (bytes == 0 || bytes > reservation.size())
                    && held.require(bytes + more, work).is_ok() =>
            {
                Ok(())
            }
            bytes if held.try_resize(bytes + more) => Ok(()),
            _ => Err(DataFusionError::ResourcesExhausted(
                self.memory.exhausted(work).message().to_owned(),
            )),
        })
    }

    fn reserved(&self) -> usize {
        self.memory.usage().reserved
    }
}

fn work_of(consumer: &str) -> &'static str {
    let works = [
        ("NestedLoop", "a join without an equality"),
        ("Join", "a join"),
        ("Aggregate", "an aggregate"),
        ("TopK", "ORDER BY with so large a LIMIT"),
    ];
    works.iter().find(|(part, _)| consumer.contains(part)).map_or("the query", |(_, work)| work)
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl TempFileFactory for Pool {
    fn create_temp_file(&self, _description: &str) -> Result<Arc<dyn spill_file::SpillFile>> {
        Ok(Arc::new(TemporaryFile(SpillFile::create(&self.memory).map_err(to_datafusion)?)))
    }
}

impl spill_file::SpillFile for TemporaryFile {
    fn size(&self) -> Option<u64> {
        Some(self.0.len())
    }

    /// The file may still grow while it is read.
    fn read_stream(&self) -> Result<BoxStream<'static, Result<Bytes>>> {
        let (file, mut start) = (self.0.clone(), 0);
        let next = move || {
            let range = start..file.len().min(start + READ_BYTES);
            start = range.end;
            (!range.is_empty()).then(|| file.read(range).map(Bytes::from).map_err(to_datafusion))
        };
        Ok(stream::iter(std::iter::from_fn(next)).boxed())
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(Self(self.0.clone())))
    }
}

impl io::Write for TemporaryFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.append(bytes).map(|_| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl SpillWriter for TemporaryFile {
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
