//! Keeps the conditions that the optimizer has brought together from failing on each other's rows.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, ScalarUDF, lit};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};

use crate::kernel::Kernel;
use crate::logic::{balanced, searched_case};
use crate::typed::can_fail;

/// The filter on a view and the filter within it end up as one, and the outer may count on the
/// inner. This runs once, after the optimizer, which would take its work apart again.
#[derive(Debug)]
pub(crate) struct GuardFilters;

#[async_trait]
impl QueryPlanner for GuardFilters {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let whole =
            |condition| balanced(Operator::And, guarded(split_conjunction_owned(condition)));
        let plan = plan.clone().transform_down(|mut node| {
            match &mut node {
                LogicalPlan::Filter(filter) => {
                    filter.predicate = whole(std::mem::take(&mut filter.predicate))
                }
                LogicalPlan::Join(join) => {
                    join.filter = join.filter.take().map(whole).map(pin_guarded).transpose()?
                }
                LogicalPlan::TableScan(scan) => {
                    scan.filters = guarded(std::mem::take(&mut scan.filters))
                }
                _ => {}
            }
            Ok(Transformed::yes(node))
        })?;
        DefaultPhysicalPlanner::default().create_physical_plan(&plan.data, session).await
    }
}

/// Each conjunct that can fail sees only rows that passed the safe ones and those before it.
fn guarded(conjuncts: Vec<Expr>) -> Vec<Expr> {
    let (mut fallible, mut safe): (Vec<_>, Vec<_>) = conjuncts.into_iter().partition(can_fail);
    let Some(last) = fallible.pop() else { return safe };
    let is_guard_already = |guard: &Expr| {
        fallible.is_empty()
            && matches!(&last, Expr::Case(case) if case.expr.is_none() && case.when_then_expr.iter()
                .take_while(|(_, then)| **then == lit(false))
                .any(|(when, _)| **when == *guard))
    };
    let guards = safe.iter().filter(|test| !test.is_volatile()).chain(&fallible);
    let guards =
        guards.map(|test| test.clone().is_not_true()).filter(|guard| !is_guard_already(guard));
    let guards = guards.map(|guard| (guard, lit(false))).collect();
    safe.push(searched_case(guards, last));
    safe
}

/// A nested-loop join evaluates what needs only one side beforehand, even from within a CASE.
fn pin_guarded(condition: Expr) -> Result<Expr> {
    let pin =
        |part: Expr| match (Kernel::of(&part).filter(|kernel| kernel.can_fail()).cloned(), part) {
            (Some(kernel), Expr::ScalarFunction(call)) => {
                Ok(Transformed::yes(ScalarUDF::new_from_impl(kernel.pinned()).call(call.args)))
            }
            (_, other) => Ok(Transformed::no(other)),
        };
    let pinned = condition.transform_down(|part| match part {
        Expr::Case(_) => {
            Ok(Transformed::new(part.transform_up(pin)?.data, true, TreeNodeRecursion::Jump))
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(pinned?.data)
}
