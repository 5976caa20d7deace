//! A sort that spills sorted runs and merges them. DataFusion's own fails where a batch is large
//! for its memory, counts shared strings once for each batch, and keeps a file open for each run.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::TryStreamExt;
use rowmark_table::{Memory, Reservation, Result};

use super::operators::{Adapted, Leaf, Plan, unaccounted};
use super::{
    Batches, Block, Holder, SpillFile, gather, holding, in_our_terms, lazily, replay, stream_of,
};
use crate::arrays::size_of_rows;

/// How many runs are merged at once.
const FAN_IN: usize = 64;
/// What a merge holds of each run: read ahead, being merged, its keys, and in the last output.
const BLOCKS_PER_RUN: usize = 4;
const MIN_BLOCK_BYTES: usize = 16 << 10;
const MAX_BLOCK_BYTES: usize = 1 << 20;

/// In a task's configuration, a lower bound than the budget's on what all its sorts hold.
pub(crate) struct SortMemory(pub(crate) u64);

pub(super) struct Sorter {
    schema: SchemaRef,
    order: LexOrdering,
    memory: Arc<Memory>,
    reservation: Reservation,
    context: Arc<TaskContext>,
}

pub(super) fn spilling(sort: &SortExec, node: &Plan, memory: &Arc<Memory>) -> Plan {
    let (input, order, memory) = (sort.input().clone(), sort.expr().clone(), memory.clone());
    let tasks = node.output_partitioning().partition_count();
    Adapted::plan(node, move |partition, context| {
        let sorter = Sorter::new(input.schema(), order.clone(), &memory, tasks, &context);
        Ok(sorter.sort(in_our_terms(input.execute(partition, context))?))
    })
}

impl Sorter {
    /// One of `tasks` that sort side by side.
    pub(super) fn new(
        schema: SchemaRef,
        order: LexOrdering,
        memory: &Arc<Memory>,
        tasks: usize,
        context: &TaskContext,
    ) -> Self {
        let setting = context.session_config().get_extension::<SortMemory>();
        let most = setting.map_or(usize::MAX, |bytes| bytes.0 as usize / tasks.max(1));
        let reservation = memory.reserve(Holder::Sort.share(memory, tasks).min(most));
        let context = Arc::new(unaccounted(context));
        Self { schema, order, memory: memory.clone(), reservation, context }
    }

    pub(super) fn sort(self, input: Batches) -> Batches {
        lazily(self.run(input))
    }

    async fn run(mut self, mut input: Batches) -> Result<Batches> {
        let (mut runs, mut file) = (Vec::new(), None);
        loop {
            // Sorting copies the rows, and encodes their keys.
            let rows = gather(&mut input, &mut self.reservation, |bytes, _| 2 * bytes).await?;
            let leaf = Leaf::once(self.schema.clone(), vec![stream_of(rows.batches)]);
            let sort = SortExec::new(self.order.clone(), leaf);
            let sorted = in_our_terms(sort.execute(0, self.context.clone()))?;
            let file = match &file {
                Some(file) => file,
                None if rows.is_all => return Ok(holding(sorted, self.reservation)),
                None => &*file.insert(SpillFile::create(&self.memory)?),
            };
            runs.push(self.store(sorted, file).await?);
            if rows.is_all {
                break;
            }
        }
        drop((input, file));

        self.reservation.resize(runs.len().min(FAN_IN) * BLOCKS_PER_RUN * self.block_bytes());
        while runs.len() > FAN_IN {
            let (file, mut longer) = (SpillFile::create(&self.memory)?, Vec::new());
            for runs in runs.chunks(FAN_IN) {
                longer.push(self.store(self.merge(runs.to_vec())?, &file).await?);
            }
            runs = longer;
        }
        Ok(holding(self.merge(runs)?, self.reservation))
    }

    fn block_bytes(&self) -> usize {
        (self.reservation.share() / FAN_IN / BLOCKS_PER_RUN).clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES)
    }

    async fn store(&self, mut sorted: Batches, file: &Arc<SpillFile>) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        while let Some(batch) = sorted.try_next().await? {
            let bytes: usize = batch.columns().iter().map(|column| size_of_rows(column)).sum();
            let rows = batch.num_rows();
            let step = rows.div_ceil(bytes.div_ceil(self.block_bytes()).max(1)).max(1);
            for start in (0..rows).step_by(step) {
                blocks.push(file.put(&batch.slice(start, step.min(rows - start)))?);
            }
            tokio::task::yield_now().await;
        }
        Ok(blocks)
    }

    fn merge(&self, runs: Vec<Vec<Block>>) -> Result<Batches> {
        // A batch of the output keeps the blocks that it draws on, so wide rows need a short one.
        let config = self.context.session_config().clone();
        let rows: usize = runs.iter().map(|run| run.first().map_or(0, |block| block.rows)).sum();
        let rows = rows.clamp(1, config.batch_size());
        let context = TaskContext::default().with_session_config(config.with_batch_size(rows));

        let runs = runs.into_iter().map(|run| replay(run, None)).collect();
        let leaf = Leaf::once(self.schema.clone(), runs);
        let merge = SortPreservingMergeExec::new(self.order.clone(), leaf);
        in_our_terms(merge.execute(0, Arc::new(context)))
    }
}
