//! Running one step: every task takes its rows to marks and to data files.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Int8Type, Int32Type, Int64Type};
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execute_stream_partitioned;
use futures::TryStreamExt;
use futures::future::try_join_all;
use rowmark_spark::from_datafusion;
use rowmark_table::{Error, Result};

use super::marks::Touched;
use super::plan::{ACTION_COLUMNS, Action, Shape, Step};
use crate::run::Run;
use crate::write::{FileSpec, Writer, Written};

/// What the tasks of some steps did.
#[derive(Default)]
pub(super) struct Effects {
    pub(super) touched: Touched,
    pub(super) written: Written,
    pub(super) inserted: u64,
    pub(super) updated: u64,
    pub(super) copied: u64,
}

struct Sink {
    shape: Shape,
    allows_repeats: bool,
    writer: Writer,
    effects: Effects,
}

impl Effects {
    pub(super) fn extend(&mut self, other: Self) {
        self.touched.unite(other.touched);
        self.written.extend(other.written);
        self.inserted += other.inserted;
        self.updated += other.updated;
        self.copied += other.copied;
    }
}

pub(super) async fn run_step(
    run: &Run<'_>,
    step: &Step,
    files: &Arc<FileSpec>,
    allows_repeats: bool,
) -> Result<Effects> {
    let streams = execute_stream_partitioned(step.rows.clone(), task_context(run, step.shape))
        .map_err(from_datafusion)?;
    let task = |stream: SendableRecordBatchStream| {
        let sink = Sink {
            shape: step.shape,
            allows_repeats,
            writer: Writer::new(files),
            effects: Effects::default(),
        };
        let task = SpawnedTask::spawn(sink.drain(stream));
        async { task.await.map_err(Error::internal)? }
    };
    let mut effects = Effects::default();
    for of_task in try_join_all(streams.into_iter().map(task)).await? {
        effects.extend(of_task);
    }
    Ok(effects)
}

/// When whole files are copied, each task keeps to its own stretch of them. The files that it
/// writes then cover narrow ranges, as their sources did, and prune as well.
fn task_context(run: &Run<'_>, shape: Shape) -> Arc<TaskContext> {
    let mut config = run.state.config().clone();
    config.options_mut().execution.enable_file_stream_work_stealing =
        matches!(shape, Shape::Dead | Shape::Actions);
    Arc::new(TaskContext::from(&run.state).with_session_config(config))
}

impl Sink {
    async fn drain(mut self, mut stream: SendableRecordBatchStream) -> Result<Effects> {
        while let Some(batch) = stream.try_next().await.map_err(from_datafusion)? {
            if batch.num_rows() > 0 {
                self.take(&batch).await?;
                self.effects.touched.check(self.allows_repeats)?;
            }
        }
        Ok(Effects { written: self.writer.pause().await?, ..self.effects })
    }

    async fn take(&mut self, batch: &RecordBatch) -> Result<()> {
        match self.shape {
            Shape::Dead => {
                self.effects
                    .touched
                    .add(addresses(batch, 0).map(|(file, position)| (file, position, true)));
                return Ok(());
            }
            Shape::Actions => return self.act(batch).await,
            Shape::New => self.effects.inserted += batch.num_rows() as u64,
            Shape::Copied => self.effects.copied += batch.num_rows() as u64,
        }
        self.writer.write(batch.columns(), batch.num_rows()).await
    }

    async fn act(&mut self, batch: &RecordBatch) -> Result<()> {
        let actions = batch.column(0).as_primitive::<Int8Type>();
        self.effects.touched.add(actions.iter().zip(addresses(batch, 1)).filter_map(
            |(action, (file, position))| {
                let action = action.filter(|action| *action != Action::Insert as i8)?;
                Some((file, position, action != Action::Keep as i8))
            },
        ));

        let rows_that = |test: fn(i8) -> bool| BooleanArray::from_unary(actions, test);
        let updates = rows_that(|action| action == Action::Update as i8).true_count();
        let writes =
            rows_that(|action| action == Action::Update as i8 || action == Action::Insert as i8);
        let rows = writes.true_count();
        self.effects.updated += updates as u64;
        self.effects.inserted += (rows - updates) as u64;
        if rows == 0 {
            return Ok(());
        }
        let batch =
            if rows == writes.len() { batch.clone() } else { filter_record_batch(batch, &writes)? };
        self.writer.write(&batch.columns()[ACTION_COLUMNS..], rows).await
    }
}

/// The file numbers and positions in the two columns from `first`. A NULL one is arbitrary.
fn addresses(batch: &RecordBatch, first: usize) -> impl Iterator<Item = (i32, i64)> {
    let files = batch.column(first).as_primitive::<Int32Type>().values();
    let positions = batch.column(first + 1).as_primitive::<Int64Type>().values();
    files.iter().copied().zip(positions.iter().copied())
}
