//! The first half of a `GROUP BY` on a string with few values.
//!
//! DataFusion hashes and compares the text of every row. But strings that were decoded from a
//! dictionary are copies of a few 16-byte views, so it is enough to look up each view once.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode, PhysicalExpr};
use futures::{StreamExt, TryStreamExt};
use rowmark_spark::from_datafusion;
use rowmark_table::Result;

use crate::spill::{Adapted, Batches, Leaf, Plan, in_our_terms, lazily, stream_of};

const SLOT_BITS: u32 = 11;
/// Beyond either of these DataFusion takes over, which accounts for its memory and can spill.
const MAX_GROUPS: usize = 1024;
const MAX_BYTES: usize = 1 << 20;
/// No string is as long as these views say.
const VACANT: u128 = u128::MAX;
const NULL: u128 = u128::MAX - 1;

struct FewGroups {
    plan: Arc<AggregateExec>,
    keys: Box<dyn GroupValues>,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    /// The group of each row of the present batch.
    groups: Vec<usize>,
    /// Not so for long strings that were computed, or stored without a dictionary.
    views_repeat: bool,
}

pub(crate) fn adapted(node: Plan) -> Plan {
    let Some(plan) = node.downcast_ref::<AggregateExec>().filter(|plan| suits(plan)) else {
        return node;
    };
    let plan = Arc::new(plan.clone());
    Adapted::plan(&node, move |partition, context| {
        let input = in_our_terms(plan.input().execute(partition, context.clone()))?;
        let groups = FewGroups::new(plan.clone()).map_err(from_datafusion)?;
        Ok(lazily(groups.run(input, context)))
    })
}

fn suits(plan: &AggregateExec) -> bool {
    let is_plain = |function: &Arc<AggregateFunctionExpr>| {
        function.groups_accumulator_supported() && function.order_bys().is_empty()
    };
    *plan.mode() == AggregateMode::Partial
        && *plan.input_order_mode() == InputOrderMode::Linear
        && plan.limit_options().is_none()
        && plan.group_expr().is_single()
        && plan.group_expr().expr().len() == 1
        && *plan.schema().field(0).data_type() == DataType::Utf8View
        && plan.aggr_expr().iter().all(is_plain)
        && plan.filter_expr().iter().all(Option::is_none)
}

impl FewGroups {
    fn new(plan: Arc<AggregateExec>) -> DataFusionResult<Self> {
        let keys = new_group_values(Arc::new(plan.schema().project(&[0])?), &GroupOrdering::None)?;
        let accumulators = plan.aggr_expr().iter().map(|it| it.create_groups_accumulator());
        let accumulators = accumulators.collect::<DataFusionResult<_>>()?;
        Ok(Self { plan, keys, accumulators, groups: Vec::new(), views_repeat: true })
    }

    /// The second half merges partial results, so it does not mind a group that comes twice.
    async fn run(mut self, mut input: Batches, context: Arc<TaskContext>) -> Result<Batches> {
        while self.views_repeat && self.has_room() {
            let Some(batch) = input.try_next().await? else { return self.results() };
            self.add(&batch).map_err(from_datafusion)?;
        }
        let rest = Leaf::once(self.plan.input().schema(), vec![input]);
        let rest = replace_children_if_necessary(self.plan.clone(), vec![rest]);
        let rest = in_our_terms(rest.and_then(|plan| plan.execute(0, context)))?;
        Ok(self.results()?.chain(rest).boxed())
    }

    fn has_room(&self) -> bool {
        let bytes: usize = self.accumulators.iter().map(|it| it.size()).sum();
        self.keys.len() <= MAX_GROUPS && self.keys.size() + bytes <= MAX_BYTES
    }

    fn add(&mut self, batch: &RecordBatch) -> DataFusionResult<()> {
        let evaluate =
            |it: &Arc<dyn PhysicalExpr>| it.evaluate(batch)?.into_array(batch.num_rows());
        let keys = evaluate(&self.plan.group_expr().expr()[0].0)?;
        let examples = number_views(keys.as_string_view(), &mut self.groups);
        self.views_repeat = examples.len() <= MAX_GROUPS.max(keys.len() / 2);
        let mut group_of_example = Vec::new();
        self.keys.intern(&[take(&keys, &examples, None)?], &mut group_of_example)?;
        self.groups.iter_mut().for_each(|group| *group = group_of_example[*group]);

        for (function, accumulator) in self.plan.aggr_expr().iter().zip(&mut self.accumulators) {
            let arguments: Vec<ArrayRef> =
                function.expressions().iter().map(evaluate).collect::<DataFusionResult<_>>()?;
            accumulator.update_batch(&arguments, &self.groups, None, self.keys.len())?;
        }
        Ok(())
    }

    fn results(mut self) -> Result<Batches> {
        if self.keys.is_empty() {
            return Ok(stream_of(Vec::new()));
        }
        let mut columns = self.keys.emit(EmitTo::All).map_err(from_datafusion)?;
        for accumulator in &mut self.accumulators {
            columns.extend(accumulator.state(EmitTo::All).map_err(from_datafusion)?);
        }
        Ok(stream_of(vec![RecordBatch::try_new(self.plan.schema(), columns)?]))
    }
}

/// Returns some rows as examples, and gives each row the number of an example with its string.
fn number_views(strings: &StringViewArray, numbers: &mut Vec<usize>) -> UInt32Array {
    let (mut views, mut known) = ([VACANT; 1 << SLOT_BITS], [0_u32; 1 << SLOT_BITS]);
    let mut examples = Vec::new();
    let mut number = |row: usize, view: u128| {
        let mixed = (view as u64 ^ ((view >> 64) as u64).rotate_left(29))
            .wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let slot = (mixed >> (u64::BITS - SLOT_BITS)) as usize;
        if views[slot] != view {
            (views[slot], known[slot]) = (view, examples.len() as u32);
            examples.push(row as u32);
        }
        known[slot] as usize
    };
    let rows = strings.views().iter().copied().enumerate();
    numbers.clear();
    match strings.nulls().filter(|nulls| nulls.null_count() > 0) {
        None => numbers.extend(rows.map(|(row, view)| number(row, view))),
        Some(nulls) => numbers.extend(
            rows.map(|(row, view)| number(row, if nulls.is_valid(row) { view } else { NULL })),
        ),
    }
    examples.into()
}
