//! The one operator of ours that crosses the network.

use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, LargeBinaryArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use rowmark_spark::{from_datafusion, to_datafusion};
use rowmark_table::{Environment, Error, Result, Staging};
use serde::{Deserialize, Serialize};

use super::node::{Body, Node, Rows};
use super::{decode, encode, staging};
use crate::dml::{SpliceTask, WriteTask};
use crate::scan::ScanTask;
use crate::spill::{Batches, Plan, in_our_terms, lazily, stream_of};

/// Of parcels on their way to tasks, and of reports on their way back: one in each row.
pub(super) static PARCELS: LazyLock<SchemaRef> = LazyLock::new(|| {
    Arc::new(Schema::new(vec![Field::new("parcel", DataType::LargeBinary, false)]))
});

/// What all tasks of one operator do with their input.
#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    /// Parcels to rows.
    Scan(Box<ScanTask>),
    /// Parcels to rows.
    ReadStaged,
    /// Rows to a report.
    Write(Box<WriteTask>),
    /// Parcels to a report.
    Splice(Box<SpliceTask>),
}

/// An encoded [`Task`].
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Work(Arc<[u8]>);

impl Work {
    pub(super) fn of(task: &Task) -> Result<Self> {
        Ok(Self(encode(task)?.into()))
    }

    /// With a partition for each list of parcels.
    pub(super) fn on_parcels(
        &self,
        schema: SchemaRef,
        parcels: Vec<Vec<Vec<u8>>>,
        rows: Option<usize>,
    ) -> Result<Plan> {
        let partitions: Vec<_> =
            parcels.into_iter().map(|it| batch_of_parcels(it).map(|it| vec![it])).try_collect()?;
        let input = MemorySourceConfig::try_new_exec(&partitions, PARCELS.clone(), None);
        Ok(Node::over(self.clone(), schema, input.map_err(from_datafusion)?, rows))
    }
}

impl Body for Work {
    const NAME: &str = "Work";

    fn start(node: &Node<Self>, partition: usize, context: Arc<TaskContext>) -> Result<Rows> {
        let env = context.session_config().get_extension::<Environment>();
        let env = env.ok_or_else(|| Error::internal("this is no executor"))?.as_ref().clone();
        let input = node.input()?.execute(partition, context).map_err(from_datafusion)?;
        let rows = match decode(&node.body.0)? {
            Task::Scan(task) => {
                let read = move |parcel: Vec<u8>| task.read(&parcel, &env);
                parcels(input)?.map(move |parcel| read(parcel?)).try_flatten().boxed()
            }
            Task::ReadStaged => {
                let schema = node.schema();
                let read = move |parcel| lazily(staging::read(parcel, schema.clone(), env.clone()));
                parcels(input)?.map_ok(read).try_flatten().boxed()
            }
            Task::Write(task) => report(env, |env| task.run(input, env)),
            Task::Splice(task) => report(env, |env| async move {
                task.run(parcels(input)?.try_collect().await?, env).await
            }),
        };
        Ok(rows.map_err(to_datafusion).boxed())
    }
}

/// The files of a task that has not reported yet. They go if it fails or is stopped.
struct Unreported(Option<Arc<Staging>>);

impl Drop for Unreported {
    fn drop(&mut self) {
        if let (Some(files), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { files.discard().await });
        }
    }
}

fn report<F: Future<Output = Result<Vec<u8>>> + Send>(
    env: Environment,
    work: impl FnOnce(Environment) -> F + Send + 'static,
) -> Batches {
    lazily(async move {
        let storage = Arc::new(Staging::new(env.storage.clone()));
        let mut unreported = Unreported(Some(storage.clone()));
        let report = work(Environment { storage: storage.clone(), ..env }).await;
        if report.is_err() {
            storage.discard().await;
        }
        unreported.0 = None;
        Ok(stream_of(vec![batch_of_parcels(vec![report?])?]))
    })
}

fn batch_of_parcels(parcels: Vec<Vec<u8>>) -> Result<RecordBatch> {
    let column = Arc::new(LargeBinaryArray::from_iter_values(parcels));
    Ok(RecordBatch::try_new(PARCELS.clone(), vec![column])?)
}

fn parcels(
    input: SendableRecordBatchStream,
) -> Result<impl futures::Stream<Item = Result<Vec<u8>>>> {
    Ok(unpacked(in_our_terms(Ok(input))?))
}

pub(super) fn unpacked(batches: Batches) -> impl futures::Stream<Item = Result<Vec<u8>>> {
    let rows = |batch: RecordBatch| {
        let column = batch.column(0).as_binary::<i64>();
        futures::stream::iter(column.iter().flatten().map(|it| Ok(it.to_vec())).collect_vec())
    };
    batches.map_ok(rows).try_flatten()
}
