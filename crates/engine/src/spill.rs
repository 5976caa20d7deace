//! Staying within the memory limit.
//!
//! Work that holds rows reserves memory for them, and moves them to a [`SpillFile`] when it is
//! refused. While they fit, it runs as it would without a limit.

mod file;
mod join;
mod operators;
mod pool;
mod scatter;
mod sort;

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::execution::SendableRecordBatchStream;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use rowmark_spark::from_datafusion;
use rowmark_table::{Memory, Reservation, Result};

pub(crate) use file::{Block, SpillFile, replay};
pub(crate) use operators::{Adapted, Leaf, Plan, spilling};
pub(crate) use pool::runtime;
pub(crate) use sort::SortMemory;

use crate::arrays::{compacted_batch, footprint};

pub(crate) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// A task decodes and encodes row groups in memory that it does not reserve.
const BYTES_PER_TASK: usize = 128 << 20;

/// What holds memory. Several do so at once, so none may take it all.
#[derive(Clone, Copy)]
pub(crate) enum Holder {
    Source,
    Keys,
    Join,
    Sort,
    Aggregate,
    Writer,
}

impl Holder {
    /// The most that each of its `tasks` may hold.
    pub(crate) fn share(self, memory: &Memory, tasks: usize) -> usize {
        let percent = match self {
            Self::Source => 20,
            Self::Keys | Self::Writer => 25,
            Self::Join => 40,
            Self::Sort | Self::Aggregate => 50,
        };
        memory.for_work() / 100 * percent / tasks.max(1)
    }

    pub(crate) fn reserve(self, memory: &Arc<Memory>, tasks: usize) -> Reservation {
        memory.reserve(self.share(memory, tasks))
    }
}

/// How many tasks a statement runs on.
pub(crate) fn tasks(memory: &Memory) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    cores.min((memory.limit() / BYTES_PER_TASK).max(2))
}

/// The first batches of a stream.
pub(crate) struct Gathered {
    pub(crate) batches: Vec<RecordBatch>,
    pub(crate) is_all: bool,
}

/// Takes batches until they end, or until `reservation` cannot grow to their `weight`, which goes
/// by their bytes and their rows.
pub(crate) async fn gather(
    input: &mut Batches,
    reservation: &mut Reservation,
    weight: fn(usize, usize) -> usize,
) -> Result<Gathered> {
    let (mut batches, mut total) = (Vec::new(), 0);
    while let Some(batch) = input.try_next().await? {
        if batch.num_rows() == 0 {
            continue;
        }
        let batch = compacted_batch(&batch)?;
        total += weight(footprint(&batch), batch.num_rows());
        batches.push(batch);
        if !reservation.try_resize(total) {
            return Ok(Gathered { batches, is_all: false });
        }
    }
    Ok(Gathered { batches, is_all: true })
}

pub(crate) fn stream_of(batches: Vec<RecordBatch>) -> Batches {
    stream::iter(batches).map(Ok).boxed()
}

pub(crate) fn in_our_terms(
    stream: datafusion::error::Result<SendableRecordBatchStream>,
) -> Result<Batches> {
    Ok(stream.map_err(from_datafusion)?.map_err(from_datafusion).boxed())
}

/// The batches that `start` gives, when they are first asked for.
pub(crate) fn lazily(start: impl Future<Output = Result<Batches>> + Send + 'static) -> Batches {
    stream::once(start).try_flatten().boxed()
}

/// Keeps `held` until the stream ends.
fn holding(
    batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
    held: impl Send + 'static,
) -> Batches {
    let release = stream::once(async move { drop(held) }).filter_map(|()| async { None });
    batches.chain(release).boxed()
}
