//! Stands in for DataFusion's simplifier, with only the rewrites that are always right.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchemaRef, Result, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, lit};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::physical_plan::PhysicalExpr;

use crate::kernel::Kernel;
use crate::typed::fold;

/// Our own expressions are folded as they are built. This is for those that are built around
/// them, and for the functions of DataFusion that exist only to be rewritten.
#[derive(Debug)]
pub(crate) struct FoldConstants;

impl OptimizerRule for FoldConstants {
    fn name(&self) -> &str {
        "fold_constants"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        if plan.inputs().is_empty() {
            return Ok(Transformed::no(plan));
        }
        let schema = match plan.inputs()[..] {
            [input] => input.schema().clone(),
            ref inputs => DFSchemaRef::new(merge_schema(inputs)),
        };
        let context = SimplifyContext::builder()
            .with_schema(schema)
            .with_config_options(config.options())
            .build();
        let names = NamePreserver::new(&plan);
        plan.map_expressions(|expr| {
            if matches!(expr, Expr::Column(_) | Expr::GroupingSet(_)) {
                return Ok(Transformed::no(expr));
            }
            let name = names.save(&expr);
            Ok(expr
                .transform_up(|part| simplify(part, &context))?
                .update_data(|expr| name.restore(expr)))
        })
    }
}

/// A planned expression, ready to be evaluated on batches of `schema` outside any plan.
pub fn evaluator(
    expr: Expr,
    schema: &DFSchemaRef,
    state: &SessionState,
) -> Result<Arc<dyn PhysicalExpr>> {
    let context = SimplifyContext::builder()
        .with_schema(schema.clone())
        .with_config_options(state.config_options().clone())
        .build();
    let expr = super::pad::pad_literals(expr, schema)?.data;
    state.create_physical_expr(expr.transform_up(|part| simplify(part, &context))?.data, schema)
}

fn simplify(expr: Expr, context: &SimplifyContext) -> Result<Transformed<Expr>> {
    if let Some(value) = fold(&expr) {
        return Ok(Transformed::yes(lit(value)));
    }
    let is_ours = Kernel::of(&expr).is_some();
    Ok(match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) => {
            let is_decisive = |side: &Expr| match side.as_literal() {
                Some(ScalarValue::Boolean(Some(truth))) => Some(*truth == (op == Operator::Or)),
                _ => None,
            };
            match (is_decisive(&left), is_decisive(&right)) {
                (Some(true), _) | (_, Some(false)) => Transformed::yes(*left),
                (Some(false), _) | (_, Some(true)) => Transformed::yes(*right),
                (None, None) => Transformed::no(Expr::BinaryExpr(BinaryExpr { left, op, right })),
            }
        }
        Expr::ScalarFunction(call) if !is_ours => match call.func.simplify(call.args, context)? {
            ExprSimplifyResult::Simplified(simpler) => Transformed::yes(simpler),
            ExprSimplifyResult::Original(arguments) => Transformed::no(call.func.call(arguments)),
        },
        other => Transformed::no(other),
    })
}
