//! Puts our ways to spill around the joins and sorts of a finished plan.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{
    Boundedness, EmissionType, replace_children_if_necessary,
};
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties,
};
use futures::TryStreamExt;
use parking_lot::Mutex;
use rowmark_spark::to_datafusion;
use rowmark_table::{Error, Memory, Result};

use super::{Batches, in_our_terms, join, sort};
use crate::stack::with_operator_stack;

pub(crate) type Plan = Arc<dyn ExecutionPlan>;
type Start = Box<dyn Fn(usize, Arc<TaskContext>) -> Result<Batches> + Send + Sync>;
type Visit<'a> = &'a mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> DataFusionResult<TreeNodeRecursion>;

/// An operator that looks like another, and runs in a way of its own.
pub(crate) struct Adapted {
    like: Plan,
    start: Start,
    metrics: ExecutionPlanMetricsSet,
}

/// Rows that come from outside the plan.
pub(crate) struct Leaf {
    properties: Arc<PlanProperties>,
    rows: Precision<usize>,
    start: Start,
}

pub(crate) fn spilling(node: Plan, memory: &Arc<Memory>) -> DataFusionResult<Plan> {
    // One NULL decides all rows of a null-aware join, so it cannot be divided.
    if let Some(join) = node.downcast_ref::<HashJoinExec>().filter(|join| !join.null_aware) {
        return Ok(join::spilling(join.builder().build()?, &node, memory));
    }
    if let Some(sort) = node.downcast_ref::<SortExec>().filter(|sort| sort.fetch().is_none()) {
        return Ok(sort::spilling(sort, &node, memory));
    }
    if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() {
        // It would take its input's lack of memory for its own, and run that input a second time.
        let input = join.left().clone();
        let left =
            Adapted::plan(join.left(), move |at, context| in_our_terms(input.execute(at, context)));
        let children = vec![left, join.right().clone()];
        return replace_children_if_necessary(node, children);
    }
    Ok(node)
}

/// For an operator whose memory we have reserved ourselves.
pub(super) fn unaccounted(context: &TaskContext) -> TaskContext {
    TaskContext::default().with_session_config(context.session_config().clone())
}

impl Adapted {
    pub(crate) fn plan(
        like: &Plan,
        start: impl Fn(usize, Arc<TaskContext>) -> Result<Batches> + Send + Sync + 'static,
    ) -> Plan {
        Arc::new(Self { like: like.clone(), start: Box::new(start), metrics: Default::default() })
    }
}

impl Leaf {
    pub(crate) fn plan(
        schema: SchemaRef,
        partitions: usize,
        rows: Precision<usize>,
        start: impl Fn(usize) -> Result<Batches> + Send + Sync + 'static,
    ) -> Plan {
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Incremental,
            Boundedness::Bounded,
        ));
        Arc::new(Self { properties, rows, start: Box::new(move |partition, _| start(partition)) })
    }

    /// A plan that can run once, with a partition for each of `streams`.
    pub(crate) fn once(schema: SchemaRef, streams: Vec<Batches>) -> Plan {
        let streams: Vec<_> = streams.into_iter().map(|stream| Mutex::new(Some(stream))).collect();
        Self::plan(schema, streams.len(), Precision::Absent, move |partition| {
            let stream = streams.get(partition).and_then(|stream| stream.lock().take());
            stream.ok_or_else(|| Error::internal("rows were asked for twice"))
        })
    }
}

impl ExecutionPlan for Adapted {
    fn name(&self) -> &str {
        self.like.name()
    }

    fn downcast_delegate(&self) -> Option<&dyn ExecutionPlan> {
        Some(self.like.as_ref())
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.like.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.like.children()
    }

    fn apply_expressions(&self, visit: Visit<'_>) -> DataFusionResult<TreeNodeRecursion> {
        self.like.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> DataFusionResult<Plan> {
        Err(to_datafusion(Error::internal("a finished plan was changed")))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> DataFusionResult<SendableRecordBatchStream> {
        let rows = MetricBuilder::new(&self.metrics).output_rows(partition);
        let batches = (self.start)(partition, context).map_err(to_datafusion)?;
        let batches =
            with_operator_stack(batches).inspect_ok(move |batch| rows.add(batch.num_rows()));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.map_err(to_datafusion))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

impl ExecutionPlan for Leaf {
    fn name(&self) -> &str {
        "SpilledRows"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(&self, _: Visit<'_>) -> DataFusionResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> DataFusionResult<Plan> {
        Ok(self)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> DataFusionResult<SendableRecordBatchStream> {
        let batches = (self.start)(partition, context).map_err(to_datafusion)?;
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.map_err(to_datafusion))))
    }

    fn partition_statistics(&self, partition: Option<usize>) -> DataFusionResult<Arc<Statistics>> {
        let rows = if partition.is_none() { self.rows } else { Precision::Absent };
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows)))
    }
}

impl DisplayAs for Adapted {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.like.fmt_as(format, f)
    }
}

impl DisplayAs for Leaf {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Adapted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.like.fmt(f)
    }
}

impl fmt::Debug for Leaf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
