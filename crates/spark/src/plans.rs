//! Small steps in building plans.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, JoinType, NullEquality};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{
    Expr, Filter, Join, JoinConstraint, LogicalPlan, Operator, Projection,
};

use crate::error::Result;
use crate::logic::balanced;

pub(crate) fn columns_of(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

/// Unlike `LogicalPlanBuilder`, this, [`filter`] and [`join`] take columns as they are and resolve nothing.
pub(crate) fn project(
    input: LogicalPlan,
    exprs: impl IntoIterator<Item = Expr>,
) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Projection(Projection::try_new(exprs.into_iter().collect(), Arc::new(input))?))
}

pub(crate) fn filter(input: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    if conditions.is_empty() {
        return Ok(input);
    }
    Ok(LogicalPlan::Filter(Filter::try_new(balanced(Operator::And, conditions), Arc::new(input))?))
}

pub(crate) fn join(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    conditions: Vec<Expr>,
) -> Result<LogicalPlan> {
    let is_cross = kind == JoinType::Inner && conditions.is_empty();
    Ok(LogicalPlan::Join(Join::try_new(
        Arc::new(left),
        Arc::new(right),
        Vec::new(),
        (!is_cross).then(|| balanced(Operator::And, conditions)),
        kind,
        JoinConstraint::On,
        NullEquality::NullEqualsNothing,
        false,
    )?))
}

/// Replaces the largest parts of `expr` that are the first of a pair with the second.
pub(crate) fn replace(expr: Expr, replacements: &[(Expr, Expr)]) -> Result<Expr> {
    let replaced = expr.transform_down(|part| {
        Ok(match replacements.iter().find(|(from, _)| *from == part) {
            Some((_, to)) => Transformed::new(to.clone(), true, TreeNodeRecursion::Jump),
            None => Transformed::no(part),
        })
    });
    Ok(replaced?.data)
}

pub(crate) fn replace_all(exprs: Vec<Expr>, replacements: &[(Expr, Expr)]) -> Result<Vec<Expr>> {
    exprs.into_iter().map(|expr| replace(expr, replacements)).collect()
}

/// The distinct outermost parts of `exprs` that pass `test`.
pub(crate) fn find_all<'a>(
    exprs: impl IntoIterator<Item = &'a Expr>,
    test: impl Fn(&Expr) -> bool,
) -> Result<Vec<Expr>> {
    let mut found = Vec::new();
    for expr in exprs {
        expr.apply(|part| {
            if !test(part) {
                return Ok(TreeNodeRecursion::Continue);
            }
            found.extend((!found.contains(part)).then(|| part.clone()));
            Ok(TreeNodeRecursion::Jump)
        })?;
    }
    Ok(found)
}

pub(crate) fn is_outer_reference(expr: &Expr) -> bool {
    matches!(expr, Expr::OuterReferenceColumn(..))
}

/// What `plan` itself, not counting subqueries within it, takes from the query around it.
pub(crate) fn outer_references(plan: &LogicalPlan) -> Result<Vec<Expr>> {
    let mut correlated = Vec::new();
    plan.apply(|node| {
        node.apply_expressions(|expr| {
            correlated.extend(expr.contains_outer().then(|| expr.clone()));
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    find_all(&correlated, is_outer_reference)
}

/// The columns that an expression with a subquery at its root takes from the row around it.
pub(crate) fn outer_columns(subquery: &Expr) -> Vec<Column> {
    let references = match subquery {
        Expr::Exists(Exists { subquery, .. })
        | Expr::InSubquery(InSubquery { subquery, .. })
        | Expr::ScalarSubquery(subquery) => &subquery.outer_ref_columns[..],
        _ => &[],
    };
    let references = references.iter().filter_map(|reference| match reference {
        Expr::OuterReferenceColumn(_, column) => Some(column),
        _ => None,
    });
    references.chain(subquery.column_refs()).cloned().collect()
}
