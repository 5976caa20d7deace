//! Comparing a `char(n)` column, whose values are padded with spaces, with a string literal.
//! As in Spark, the spaces at the end of the literal make no difference.

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, lit};
use datafusion::optimizer::AnalyzerRule;

/// The key under which the Arrow field of such a column has its length.
pub const PADDED_KEY: &str = "rowmark:padded";

#[derive(Debug)]
pub(crate) struct PadLiterals;

impl AnalyzerRule for PadLiterals {
    fn name(&self) -> &str {
        "pad_literals"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let padded = plan.transform_up_with_subqueries(|node| {
            let has_padding = |input: &&LogicalPlan| {
                input.schema().fields().iter().any(|it| it.metadata().contains_key(PADDED_KEY))
            };
            if !node.inputs().iter().any(has_padding) {
                return Ok(Transformed::no(node));
            }
            let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
            node.map_expressions(|expr| {
                let name = names.save(&expr);
                Ok(pad_literals(expr, &schema)?.update_data(|expr| name.restore(expr)))
            })
        });
        Ok(padded?.data)
    }
}

/// `text` at `length` characters, unless that would cut off more than spaces.
pub fn pad(text: &str, length: usize) -> String {
    let text = text.trim_end_matches(' ');
    text.chars().chain(std::iter::repeat(' ')).take(length.max(text.chars().count())).collect()
}

pub(super) fn pad_literals(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let pad_beside = |column: &Expr, literal: &mut Expr| {
        let field = schema.qualified_field_from_column(column.try_as_col()?).ok()?.1;
        let length = field.metadata().get(PADDED_KEY)?.parse().ok()?;
        let ScalarValue::Utf8View(Some(text)) = literal.as_literal()? else { return None };
        *literal = lit(ScalarValue::Utf8View(Some(pad(text, length))));
        Some(())
    };
    expr.transform_up(|mut part| {
        let changed = match &mut part {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.negate().is_some() => {
                usize::from(pad_beside(left, right).or_else(|| pad_beside(right, left)).is_some())
            }
            Expr::InList(test) => {
                test.list.iter_mut().filter_map(|item| pad_beside(&test.expr, item)).count()
            }
            _ => 0,
        };
        Ok(Transformed::new_transformed(part, changed > 0))
    })
}
