//! Refuses a plan that is too deep or too large for the optimizer, which recurses and copies.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::AnalyzerRule;
use rowmark_table::limits::{PLAN_DEPTH, PLAN_STEPS};

use crate::error::{Result, unsupported};

/// A subquery becomes a join, with steps before and after it.
const LEVELS_PER_SUBQUERY: usize = 3;

/// For plans that the planner did not finish itself, such as those of `DELETE`.
#[derive(Debug)]
pub(crate) struct CheckSize;

impl AnalyzerRule for CheckSize {
    fn analyze(
        &self,
        plan: LogicalPlan,
        _: &ConfigOptions,
    ) -> datafusion::error::Result<LogicalPlan> {
        check_size(&plan)?;
        Ok(plan)
    }

    fn name(&self) -> &str {
        "check_size"
    }
}

pub(crate) fn check_size(plan: &LogicalPlan) -> Result<()> {
    visit(plan, 1, &mut 0)
}

#[recursive::recursive]
fn visit(plan: &LogicalPlan, depth: usize, steps: &mut usize) -> Result<()> {
    *steps += 1;
    if depth > PLAN_DEPTH {
        return Err(unsupported!("a query of more than {PLAN_DEPTH} steps on top of one another"));
    }
    if *steps > PLAN_STEPS {
        return Err(unsupported!("a query of more than {PLAN_STEPS} steps"));
    }
    let mut depth = depth + 1;
    plan.apply_subqueries(|subquery| {
        depth += LEVELS_PER_SUBQUERY;
        subquery.apply_children(|plan| {
            visit(plan, depth, steps)?;
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    plan.inputs().into_iter().try_for_each(|input| visit(input, depth, steps))
}
