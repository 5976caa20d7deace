//! Sampling the rows of a rewrite, to learn how their keys are spread.

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use datafusion::functions::expr_fn::random;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, SortExpr, lit};
use datafusion::physical_expr::expressions::col;
use datafusion::physical_expr::{LexOrdering, create_physical_sort_exprs};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{Partitioning, execute_stream};
use futures::TryStreamExt;
use rowmark_spark::from_datafusion;
use rowmark_table::Result;

use super::target::columns_of;
use crate::arrays::{batch_of, compacted};
use crate::remote::Remote;
use crate::run::Run;
use crate::spill::Plan;
use crate::write::{Ranges, ZOrder};

const LABEL: &str = "#range";

pub(super) struct Sampled<'a> {
    pub(super) input: &'a LogicalPlan,
    /// How many it has.
    pub(super) rows: u64,
    pub(super) is_remote: bool,
}

impl Sampled<'_> {
    /// The `values` of every so-manyth row. Executors pick at random, and send only their picks.
    pub(super) async fn sample(&self, run: &Run<'_>, values: &[Expr]) -> Result<RecordBatch> {
        let mut stride = self.rows.div_ceil(ZOrder::SAMPLE_ROWS).max(1) as usize;
        let mut query = LogicalPlanBuilder::from(self.input.clone());
        if self.is_remote {
            let share = 1.0 / std::mem::replace(&mut stride, 1) as f64;
            query = query.filter(random().lt(lit(share))).map_err(from_datafusion)?;
        }
        let named = values.iter().enumerate().map(|(at, it)| it.clone().alias(format!("#s{at}")));
        let query = run.physical(query.project(named).map_err(from_datafusion)?.plan()).await?;

        let (schema, mut sample, mut seen) = (query.schema(), Vec::new(), 0_usize);
        let mut batches = execute_stream(query, run.task_context()).map_err(from_datafusion)?;
        while let Some(batch) = batches.try_next().await.map_err(from_datafusion)? {
            let first = seen.next_multiple_of(stride) - seen;
            seen += batch.num_rows();
            let picks = (first..batch.num_rows()).step_by(stride).map(|row| row as u32);
            let picked = take_record_batch(&batch, &UInt32Array::from_iter_values(picks))?;
            let columns = picked.columns().iter().map(compacted).collect();
            sample.push(batch_of(&schema, columns, picked.num_rows())?);
        }
        Ok(concat_batches(&schema, &sample)?)
    }
}

/// A job with `count` tasks that each sort one range of `keys`, which are columns of the rows.
/// `None` if one sort will do, or if the rows cannot be a job.
pub(super) async fn sorted_in_ranges(
    run: &Run<'_>,
    rows: &Sampled<'_>,
    keys: &[SortExpr],
    count: usize,
) -> Result<Option<Plan>> {
    if count < 2 {
        return Ok(None);
    }
    let values: Vec<_> = keys.iter().map(|key| key.expr.clone()).collect();
    let label = Ranges::label(keys, &rows.sample(run, &values).await?, count);
    let columns =
        columns_of(rows.input).into_iter().chain([label.map_err(from_datafusion)?.alias(LABEL)]);
    let labelled = LogicalPlanBuilder::from(rows.input.clone()).project(columns);
    let labelled = labelled.and_then(LogicalPlanBuilder::build).map_err(from_datafusion)?;
    let job = run.physical(&labelled).await?;
    let Some(remote) = Remote::within(&job) else { return Ok(None) };

    let sorted = || {
        let by_label = Partitioning::Hash(vec![col(LABEL, &job.schema())?], count);
        let ranges = Arc::new(RepartitionExec::try_new(remote.plan.clone(), by_label)?);
        let (schema, properties) = (labelled.schema(), run.state.execution_props());
        let order = create_physical_sort_exprs(keys, schema, properties, &Default::default())?;
        let sort = |order| SortExec::new(order, ranges).with_preserve_partitioning(true);
        Ok(LexOrdering::new(order).map(|order| remote.with_plan(Arc::new(sort(order)))))
    };
    sorted().map_err(from_datafusion)
}
