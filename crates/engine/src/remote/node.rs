//! What the operators of this module have in common.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PhysicalExpr, PlanProperties,
};
use futures::stream::BoxStream;
use rowmark_spark::to_datafusion;
use rowmark_table::{Error, Result};

use crate::spill::Plan;

pub(crate) type Rows = BoxStream<'static, DataFusionResult<arrow::array::RecordBatch>>;

pub(crate) trait Body: Clone + Send + Sync + 'static {
    const NAME: &str;

    fn start(_node: &Node<Self>, _partition: usize, _context: Arc<TaskContext>) -> Result<Rows> {
        Err(Error::internal(format!("{} cannot run here", Self::NAME)))
    }
}

/// A leaf, or an operator with a partition for each of its input's.
pub(crate) struct Node<B> {
    pub(super) body: B,
    pub(super) input: Option<Plan>,
    /// An estimate, for the order of joins.
    pub(super) rows: Option<usize>,
    properties: Arc<PlanProperties>,
}

impl<B: Body> Node<B> {
    pub(super) fn leaf(body: B, schema: SchemaRef, partitions: usize, rows: Option<usize>) -> Plan {
        Arc::new(Self { body, input: None, rows, properties: properties(schema, partitions) })
    }

    pub(super) fn over(body: B, schema: SchemaRef, input: Plan, rows: Option<usize>) -> Plan {
        let properties = properties(schema, input.output_partitioning().partition_count());
        Arc::new(Self { body, input: Some(input), rows, properties })
    }

    pub(super) fn body_of(plan: &Plan) -> Option<&B> {
        plan.downcast_ref::<Self>().map(|node| &node.body)
    }

    pub(super) fn input(&self) -> Result<&Plan> {
        self.input.as_ref().ok_or_else(|| Error::internal(format!("{} has no input", B::NAME)))
    }
}

fn properties(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    Arc::new(PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(partitions),
        EmissionType::Incremental,
        Boundedness::Bounded,
    ))
}

impl<B: Body> ExecutionPlan for Node<B> {
    fn name(&self) -> &str {
        B::NAME
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.input.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> DataFusionResult<TreeNodeRecursion>,
    ) -> DataFusionResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> DataFusionResult<Plan> {
        Ok(match children.pop() {
            Some(input) => Self::over(self.body.clone(), self.schema(), input, self.rows),
            None => self,
        })
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> DataFusionResult<SendableRecordBatchStream> {
        let rows = B::start(self, partition, context).map_err(to_datafusion)?;
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }

    fn partition_statistics(&self, partition: Option<usize>) -> DataFusionResult<Arc<Statistics>> {
        let rows = self.rows.filter(|_| partition.is_none());
        let rows = rows.map_or(Precision::Absent, Precision::Inexact);
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows)))
    }
}

impl<B: Body> DisplayAs for Node<B> {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(B::NAME)
    }
}

impl<B: Body> fmt::Debug for Node<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(B::NAME)
    }
}
