//! Comparing a `char(n)` column, whose values are padded with spaces, with a string literal.
//! As in Spark, the spaces at the end of the literal make no difference.

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, binary_expr, lit};
use datafusion::optimizer::AnalyzerRule;
use itertools::Itertools;
use rowmark_table::{PADDED_KEY, pad};

use crate::kernel::Kernel;

#[derive(Debug)]
pub(crate) struct PadLiterals;

impl AnalyzerRule for PadLiterals {
    fn name(&self) -> &str {
        "pad_literals"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let padded = plan.transform_up_with_subqueries(|node| {
            if !node.inputs().iter().any(|input| has_padding(input.schema())) {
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

fn has_padding(schema: &DFSchema) -> bool {
    schema.fields().iter().any(|field| field.metadata().contains_key(PADDED_KEY))
}

pub(crate) fn pad_literals(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    if !has_padding(schema) {
        return Ok(Transformed::no(expr));
    }
    // Writers other than Spark do not pad, so equality also goes by the literal without spaces.
    let forms = |column: &Expr, literal: &Expr| {
        let field = schema.qualified_field_from_column(column.try_as_col()?).ok()?.1;
        let length = field.metadata().get(PADDED_KEY)?.parse().ok()?;
        let ScalarValue::Utf8View(Some(text)) = literal.as_literal()? else { return None };
        Some([length, 0].map(|length| lit(ScalarValue::Utf8View(Some(pad(text, length))))))
    };
    let comparison = |column: &Expr, op: Operator, literal: &Expr| {
        let [padded, bare] = forms(column, literal)?.map(|it| binary_expr(column.clone(), op, it));
        Some(match op {
            _ if padded == bare => padded,
            Operator::Eq | Operator::IsNotDistinctFrom => padded.or(bare),
            Operator::NotEq | Operator::IsDistinctFrom => padded.and(bare),
            _ => padded,
        })
    };
    expr.transform_up(|part| {
        let padded = match &part {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.negate().is_some() => {
                comparison(left, *op, right).or_else(|| comparison(right, op.swap()?, left))
            }
            Expr::InList(InList { expr, list, negated })
                if list.iter().any(|item| forms(expr, item).is_some()) =>
            {
                let items = list.iter().flat_map(|item| {
                    forms(expr, item).map_or_else(|| vec![item.clone()], Vec::from)
                });
                Some(expr.clone().in_list(items.unique().collect(), *negated))
            }
            _ => None,
        };
        Ok(padded.map_or(Transformed::no(part), Transformed::yes))
    })
}

/// The `text` of `rtrim(text)`.
pub fn right_trimmed(expr: &Expr) -> Option<&Expr> {
    let (Expr::ScalarFunction(call), kernel) = (expr, Kernel::of(expr)?) else { return None };
    let [text, unwanted] = &call.args[..] else { return None };
    let takes_spaces = unwanted.as_literal()?.try_as_str() == Some(Some(" "));
    (kernel.identity().0 == "rtrim" && takes_spaces).then_some(text)
}
