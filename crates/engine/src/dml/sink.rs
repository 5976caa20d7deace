//! Running one step: every task takes its rows to marks and to files.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, StringViewArray};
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
use super::row_rules::RowRules;
use super::{feed, remote_sink};
use crate::remote::Remote;
use crate::run::Run;
use crate::spill::SortMemory;
use crate::write::{FileSpec, Writer, Written};

/// Where the rows of a step go, and what they have to meet.
#[derive(Clone)]
pub(super) struct Destination {
    pub(super) files: Arc<FileSpec>,
    pub(super) feed: Option<Feed>,
    pub(super) rules: Option<Arc<RowRules>>,
    pub(super) allows_repeats: bool,
}

#[derive(Clone)]
pub(super) struct Feed {
    pub(super) files: Arc<FileSpec>,
    /// How many columns the table has.
    pub(super) columns: usize,
}

/// What the tasks of some steps did.
#[derive(Default)]
pub(super) struct Effects {
    pub(super) touched: Touched,
    pub(super) written: Written,
    /// The inserted rows, and the new versions of updated ones, if there is a feed.
    pub(super) fed: Written,
    /// The old versions of those.
    pub(super) replaced: Touched,
    /// How many rows took each [`Action`].
    pub(super) actions: [u64; Action::ALL.len()],
    pub(super) copied: u64,
}

pub(super) struct Sink {
    shape: Shape,
    destination: Destination,
    writer: Writer,
    /// With the number of the table's columns.
    feed: Option<(Writer, usize)>,
    effects: Effects,
}

impl Destination {
    pub(super) fn of(files: &Arc<FileSpec>) -> Self {
        Self { files: files.clone(), feed: None, rules: None, allows_repeats: false }
    }
}

impl Effects {
    pub(super) fn extend(&mut self, other: Self) {
        self.touched.unite(other.touched);
        self.written.extend(other.written);
        self.fed.extend(other.fed);
        self.replaced.unite(other.replaced);
        self.actions.iter_mut().zip(other.actions).for_each(|(ours, theirs)| *ours += theirs);
        self.copied += other.copied;
    }

    pub(super) fn count(&self, action: Action) -> u64 {
        self.actions[action as usize]
    }
}

pub(super) async fn run_step(
    run: &Run<'_>,
    step: &Step,
    destination: &Destination,
) -> Result<Effects> {
    // An identity column has one counter, so its rows come to the driver to be written.
    let has_counter = destination.rules.as_ref().is_some_and(|rules| rules.has_counter());
    if let Some(remote) = Remote::within(&step.rows).filter(|_| !has_counter) {
        return remote_sink::run_step(run, remote, step, destination).await;
    }
    let streams = execute_stream_partitioned(step.rows.clone(), task_context(run, step.shape))
        .map_err(from_datafusion)?;
    let tasks = streams.len();
    let task = |stream: SendableRecordBatchStream| {
        let task = SpawnedTask::spawn(Sink::new(step.shape, destination, tasks).drain(stream));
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
    if shape == Shape::Copied {
        config.set_extension(Arc::new(SortMemory(run.settings.sort_memory)));
    }
    Arc::new(TaskContext::from(&run.state).with_session_config(config))
}

impl Sink {
    /// One of those of `tasks`.
    pub(super) fn new(shape: Shape, destination: &Destination, tasks: usize) -> Self {
        let writers = tasks * (1 + usize::from(destination.feed.is_some()));
        let feed = |feed: &Feed| (Writer::new(&feed.files, writers), feed.columns);
        Self {
            shape,
            destination: destination.clone(),
            writer: Writer::new(&destination.files, writers),
            feed: destination.feed.as_ref().map(feed),
            effects: Effects::default(),
        }
    }

    pub(super) async fn drain(mut self, mut stream: SendableRecordBatchStream) -> Result<Effects> {
        while let Some(batch) = stream.try_next().await.map_err(from_datafusion)? {
            if batch.num_rows() > 0 {
                self.take(&batch).await?;
                self.effects.touched.check(self.destination.allows_repeats)?;
            }
        }
        if let Some((feed, _)) = self.feed {
            self.effects.fed = feed.pause().await?;
        }
        Ok(Effects { written: self.writer.pause().await?, ..self.effects })
    }

    async fn take(&mut self, batch: &RecordBatch) -> Result<()> {
        let rows = batch.num_rows();
        match self.shape {
            Shape::Dead => {
                let dead = addresses(batch, 0).map(|(file, position)| (file, position, true));
                self.effects.touched.add(dead);
                Ok(())
            }
            Shape::Actions => self.act(batch).await,
            Shape::New => {
                self.effects.actions[Action::Insert as usize] += rows as u64;
                self.write(batch.columns(), rows).await.map(drop)
            }
            Shape::Copied => {
                self.effects.copied += rows as u64;
                self.writer.write(batch.columns(), rows).await
            }
        }
    }

    async fn act(&mut self, batch: &RecordBatch) -> Result<()> {
        let Effects { touched, actions: counts, .. } = &mut self.effects;
        let acted_on = actions(batch).zip(addresses(batch, 1));
        touched.add(acted_on.filter_map(|(action, (file, position))| {
            let action = action?;
            counts[action as usize] += 1;
            (action != Action::Insert).then_some((file, position, action != Action::Keep))
        }));

        let writes = actions(batch).map(|action| action.is_some_and(Action::writes));
        let writes = BooleanArray::new(writes.collect(), None);
        let batch = match writes.true_count() {
            0 => return Ok(()),
            all if all == writes.len() => batch.clone(),
            _ => filter_record_batch(batch, &writes)?,
        };
        let stored = self.write(&batch.columns()[ACTION_COLUMNS..], batch.num_rows()).await?;
        self.feed(&batch, stored).await
    }

    /// Returns the columns as they were written.
    async fn write(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        let columns = match &self.destination.rules {
            Some(rules) => rules.apply(columns, rows)?,
            None => columns.to_vec(),
        };
        self.writer.write(&columns, rows).await?;
        Ok(columns)
    }

    /// Every action of `batch` has written a row, which is in `stored`.
    async fn feed(&mut self, batch: &RecordBatch, mut stored: Vec<ArrayRef>) -> Result<()> {
        let Some((writer, columns)) = &mut self.feed else { return Ok(()) };
        let are_new = || actions(batch).map(|action| action == Some(Action::Insert));
        let updated = are_new().zip(addresses(batch, 1)).filter(|(is_new, _)| !is_new);
        self.effects.replaced.add(updated.map(|(_, (file, position))| (file, position, true)));

        let kinds = are_new().map(|is_new| if is_new { feed::INSERT } else { feed::AFTER_UPDATE });
        stored.truncate(*columns);
        stored.push(Arc::new(StringViewArray::from_iter_values(kinds)));
        writer.write(&stored, batch.num_rows()).await
    }
}

fn actions(batch: &RecordBatch) -> impl Iterator<Item = Option<Action>> {
    let codes = batch.column(0).as_primitive::<Int8Type>().iter();
    codes.map(|code| Action::ALL.get(code? as usize).copied())
}

/// The file numbers and positions in the two columns from `first`. A NULL one is arbitrary.
fn addresses(batch: &RecordBatch, first: usize) -> impl Iterator<Item = (i32, i64)> {
    let files = batch.column(first).as_primitive::<Int32Type>().values();
    let positions = batch.column(first + 1).as_primitive::<Int64Type>().values();
    files.iter().copied().zip(positions.iter().copied())
}
