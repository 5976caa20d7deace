//! Scanning an object store, where waiting for one reply at a time would leave the cores idle.
//!
//! A task takes a run of consecutive files, and works on the next few footers and row groups while
//! it decodes the present one. The rows come in the same order as without.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::FileGroup;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rowmark_table::{Error, Result, is_remote};
use tokio::sync::Semaphore;

use super::source::{Scan, ScanCounters};
use super::split::SplitReader;

const FILES_AHEAD: usize = 8;
const GROUPS_AHEAD: usize = 8;
const MAX_BYTES_AHEAD: usize = 256 << 20;
/// Each run starts by waiting, so only a long one is cut for idle tasks to take a part.
const RUN_BYTES: u64 = 256 << 20;

impl Scan {
    pub(super) fn reads_ahead(&self) -> bool {
        self.files.first().is_some_and(|(_, live)| is_remote(&live.file.path))
    }

    /// A run is a range of the bytes of all files, laid end to end.
    pub(super) fn runs(&self, tasks: u64) -> Vec<FileGroup> {
        let total = self.extents().last().map_or(0, |extent| extent.end);
        let task_bytes = total.div_ceil(tasks).max(1);
        let run_bytes = task_bytes.div_ceil((task_bytes / RUN_BYTES).clamp(1, 16));
        let of_task = |first: u64| {
            let last = total.min(first.saturating_add(task_bytes));
            let run = |start: u64| {
                let end = last.min(start.saturating_add(run_bytes));
                PartitionedFile::new_with_range("run".into(), total, start as i64, end as i64)
            };
            FileGroup::new((first..last).step_by(run_bytes as usize).map(run).collect())
        };
        (0..total).step_by(task_bytes as usize).map(of_task).collect()
    }

    pub(super) fn extents(&self) -> impl Iterator<Item = Range<u64>> {
        self.files.iter().scan(0, |end: &mut u64, (_, live)| {
            let start = std::mem::replace(end, end.saturating_add(live.file.size.max(1)));
            Some(start..*end)
        })
    }
}

pub(super) fn read_run(
    scan: Arc<Scan>,
    counters: ScanCounters,
    run: Range<u64>,
    tasks: usize,
) -> BoxStream<'static, Result<RecordBatch>> {
    let within = |(index, extent): (usize, Range<u64>)| {
        let (start, end) = (run.start.max(extent.start), run.end.min(extent.end));
        (start < end).then(|| (index, start - extent.start..end - extent.start))
    };
    let splits: Vec<_> = scan.extents().enumerate().filter_map(within).collect();
    let memory = scan.env.memory.clone();
    let budget = (memory.for_work() / 4 / tasks.max(1)).clamp(1, MAX_BYTES_AHEAD);
    let room = Arc::new(Semaphore::new(budget));

    let open = move |(index, bytes)| {
        spawned(SplitReader::open(scan.clone(), counters.clone(), index, bytes))
    };
    let admit = move |group: SplitReader| {
        let (room, mut held) = (room.clone(), memory.reserve(budget));
        async move {
            let bytes = group.stored_bytes().min(budget);
            let permit = room.acquire_many_owned(bytes as u32).await.map_err(Error::internal)?;
            held.resize(bytes);
            Ok((group, (permit, held)))
        }
    };
    let fetch = |(mut group, place): (SplitReader, _)| {
        spawned(async move { group.start_next().await.map(|_| (group, place)) })
    };
    let decode = |started| {
        stream::try_unfold(started, |(mut group, place): (SplitReader, _)| async move {
            Ok(group.next_batch().await?.map(|batch| (batch, (group, place))))
        })
    };
    stream::iter(splits)
        .map(open)
        .buffered(FILES_AHEAD)
        .map_ok(|split| stream::iter(split.by_row_group().map(Ok)))
        .try_flatten()
        .and_then(admit)
        .map_ok(fetch)
        .try_buffered(GROUPS_AHEAD)
        .map_ok(decode)
        .try_flatten()
        .boxed()
}

/// Goes on while nobody asks for its result, and stops when nobody can.
fn spawned<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl Future<Output = Result<T>> + Send {
    let task = SpawnedTask::spawn(work);
    async move { task.join_unwind().await.map_err(Error::internal)? }
}
