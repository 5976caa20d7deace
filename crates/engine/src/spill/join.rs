//! A hash join that spills. If the side that it builds on fits, DataFusion's join runs as it was
//! planned. If not, both sides go to buckets by key, and that join runs on one bucket at a time.

use std::ops::Range;
use std::sync::Arc;

use datafusion::common::NullEquality;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};
use futures::future::{BoxFuture, Shared, try_join_all};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use rowmark_spark::from_datafusion;
use rowmark_table::{Error, Memory, Reservation, Result};

use super::operators::{Adapted, Leaf, Plan, unaccounted};
use super::scatter::{BUCKETS, Buckets, Scatter};
use super::sort::Sorter;
use super::{Batches, Block, Holder, gather, holding, in_our_terms, lazily, replay, stream_of};

/// What the hash table takes for each row, at most.
const ROW_BYTES: usize = 48;

type Prepared = Shared<BoxFuture<'static, Result<Arc<Sides>>>>;

#[derive(Clone)]
struct Join {
    exec: Arc<HashJoinExec>,
    memory: Arc<Memory>,
    tasks: usize,
    context: Arc<TaskContext>,
}

enum Sides {
    /// The join, on a left side that is in memory.
    Held { join: Plan, _reservation: Reservation },
    /// With the buckets of each partition of the right side.
    Spilled { left: Buckets, right: Vec<Buckets> },
}

pub(super) fn spilling(exec: HashJoinExec, node: &Plan, memory: &Arc<Memory>) -> Plan {
    let (exec, memory) = (Arc::new(exec), memory.clone());
    let tasks = node.output_partitioning().partition_count();
    // With the number of tasks that have yet to take it. The plan outlives its rows.
    let common: Mutex<Option<(Prepared, usize)>> = Mutex::default();
    Adapted::plan(node, move |task, context| {
        let join = Join { exec: exec.clone(), memory: memory.clone(), tasks, context };
        let prepare = |left, right| join.clone().prepare(left, right).boxed().shared();
        let sides = if exec.mode == PartitionMode::Partitioned {
            prepare(task, task..task + 1)
        } else {
            let mut common = common.lock();
            let (sides, waiting) = common.take().unwrap_or_else(|| (prepare(0, 0..tasks), tasks));
            *common = (waiting > 1).then(|| (sides.clone(), waiting - 1));
            sides
        };
        Ok(lazily(async move { join.output(sides.await?, task) }))
    })
}

/// The join copies the rows into one batch.
fn weight(bytes: usize, rows: usize) -> usize {
    2 * bytes + ROW_BYTES * rows
}

impl Join {
    /// Reads one partition of the left side, which is to meet the partitions `right`.
    async fn prepare(self, left: usize, right: Range<usize>) -> Result<Arc<Sides>> {
        let mut input = in_our_terms(self.exec.left.execute(left, self.context.clone()))?;
        let mut reservation = Holder::Join.reserve(&self.memory, self.tasks / right.len().max(1));
        let first = gather(&mut input, &mut reservation, weight).await?;
        if first.is_all {
            let join = self.on_held(stream_of(first.batches))?;
            return Ok(Arc::new(Sides::Held { join, _reservation: reservation }));
        }

        let input = holding(stream_of(first.batches), reservation).chain(input).boxed();
        let [left_scatter, right_scatter] = self.scatters();
        let left = left_scatter.spill(input, 0).await?;
        let mut spills = Vec::new();
        for partition in right {
            let input = in_our_terms(self.exec.right.execute(partition, self.context.clone()))?;
            let task = SpawnedTask::spawn(right_scatter.clone().spill(input, 0));
            spills.push(async { task.await.map_err(Error::internal)? });
        }
        Ok(Arc::new(Sides::Spilled { left, right: try_join_all(spills).await? }))
    }

    fn on_held(&self, rows: Batches) -> Result<Plan> {
        let (rows, context) =
            (Leaf::once(self.exec.left.schema(), vec![rows]), self.context.clone());
        let left = Adapted::plan(&self.exec.left, move |_, it| in_our_terms(rows.execute(0, it)));
        // What runs below the join still has to reserve its memory.
        let input = self.exec.right.clone();
        let right = Adapted::plan(&self.exec.right, move |partition, _| {
            in_our_terms(input.execute(partition, context.clone()))
        });
        let join = self.exec.builder().reset_state().with_new_children(vec![left, right]);
        join.and_then(|join| join.build_exec()).map_err(from_datafusion)
    }

    fn scatters(&self) -> [Scatter; 2] {
        let (left, right): (Vec<_>, Vec<_>) = self.exec.on.iter().cloned().unzip();
        [(&self.exec.left, left), (&self.exec.right, right)].map(|(side, keys)| Scatter {
            schema: side.schema(),
            keys,
            matches_nulls: self.exec.null_equality == NullEquality::NullEqualsNull,
            memory: self.memory.clone(),
            share: Holder::Join.share(&self.memory, self.tasks),
        })
    }

    fn output(self, sides: Arc<Sides>, task: usize) -> Result<Batches> {
        let (left, right) = match sides.as_ref() {
            Sides::Held { join, .. } => {
                let rows = in_our_terms(join.execute(task, Arc::new(unaccounted(&self.context))))?;
                return Ok(holding(rows, sides));
            }
            Sides::Spilled { left, right } => (left, right),
        };
        // The operators above count on all that the plan promised: partitions, order and a limit.
        let promised = self.exec.properties();
        let may_move_rows = matches!(
            promised.partitioning,
            Partitioning::UnknownPartitioning(_) | Partitioning::RoundRobinBatch(_)
        );
        let (first, step, right) = match right.len() {
            1 => (0, 1, &right[..]),
            _ if may_move_rows => (task, self.tasks, &right[..]),
            _ => (0, 1, &right[task..=task]),
        };
        let pair = |bucket: usize| {
            (left[bucket].clone(), right.iter().flat_map(|it| it[bucket].clone()).collect())
        };
        let pairs = (first..BUCKETS).step_by(step).map(pair).collect();
        let mut rows = self.clone().join_each(pairs, 1, usize::MAX);
        if let Some(order) = promised.output_ordering().cloned() {
            rows = Sorter::new(self.exec.schema(), order, &self.memory, self.tasks, &self.context)
                .sort(rows);
        }
        Ok(limited(rows, self.exec.fetch().unwrap_or(usize::MAX)))
    }

    /// The left buckets of `pairs` came of dividing `divided` rows.
    fn join_each(
        self,
        pairs: Vec<(Vec<Block>, Vec<Block>)>,
        level: u64,
        divided: usize,
    ) -> Batches {
        let pairs = pairs.into_iter().filter(|(left, right)| left.len() + right.len() > 0);
        let join = move |(left, right)| self.clone().join_buckets(left, right, level, divided);
        stream::iter(pairs).then(join).try_flatten().boxed()
    }

    async fn join_buckets(
        self,
        left: Vec<Block>,
        right: Vec<Block>,
        level: u64,
        divided: usize,
    ) -> Result<Batches> {
        let rows = left.iter().map(|block| block.rows).sum();
        let needed = weight(left.iter().map(Block::bytes).sum(), rows);
        let (left, right) = (replay(left, None), replay(right, None));

        let mut reservation = Holder::Join.reserve(&self.memory, self.tasks);
        let is_one_key = rows > divided / 2;
        if !reservation.try_resize(needed) {
            let work = "a join in which so many rows have the same key";
            if is_one_key {
                reservation.require(needed, work)?;
            } else if needed > reservation.share() || reservation.require(needed, work).is_err() {
                let [left_scatter, right_scatter] = self.scatters();
                let left = left_scatter.spill(left, level).await?;
                let right = right_scatter.spill(right, level).await?;
                return Ok(self.join_each(left.into_iter().zip(right).collect(), level + 1, rows));
            }
        }

        let sides = [(&self.exec.left, left), (&self.exec.right, right)];
        let sides = sides.map(|(side, rows)| Leaf::once(side.schema(), vec![rows]));
        let join = self.exec.builder().reset_state().with_fetch(None);
        let join = join.with_partition_mode(PartitionMode::CollectLeft);
        let join = join.with_new_children(sides.into()).and_then(|join| join.build());
        let context = Arc::new(unaccounted(&self.context));
        Ok(holding(in_our_terms(join.and_then(|join| join.execute(0, context)))?, reservation))
    }
}

fn limited(rows: Batches, limit: usize) -> Batches {
    let next = |(mut rows, wanted): (Batches, usize)| async move {
        let batch = if wanted > 0 { rows.try_next().await? } else { None };
        Ok(batch.map(|batch| {
            let taken = wanted.min(batch.num_rows());
            (batch.slice(0, taken), (rows, wanted - taken))
        }))
    };
    stream::try_unfold((rows, limit), next).boxed()
}
