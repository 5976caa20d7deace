//! Puts our operators in the place of DataFusion's, in a finished plan.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result as DataFusionResult;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use rowmark_table::Memory;

use crate::few_groups;
use crate::spill::{Plan, spilling};

/// Has to be the last rule.
#[derive(Debug)]
pub(crate) struct OwnOperators(pub(crate) Arc<Memory>);

impl PhysicalOptimizerRule for OwnOperators {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> DataFusionResult<Plan> {
        let adapt = |node| spilling(few_groups::adapted(node), &self.0).map(Transformed::yes);
        Ok(plan.transform_up(adapt)?.data)
    }

    fn name(&self) -> &str {
        "own_operators"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
