//! Narrowing the target's scan to the keys that a source or subquery holds.

use std::sync::Arc;

use datafusion::logical_expr::expr::InSubquery;
use datafusion::logical_expr::utils::{conjunction, split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, in_subquery,
};
use datafusion::physical_plan::execute_stream;
use itertools::Itertools;
use rowmark_spark::{from_datafusion, right_trimmed};
use rowmark_sql::{Name, ast};
use rowmark_table::{Field, Result};

use super::buffered::Buffered;
use super::plan::filtered;
use super::stored_sql::has_subquery;
use super::target::{TargetRows, columns_of};
use crate::run::Run;
use crate::scan::KeySet;
use crate::spill::{Batches, in_our_terms};

/// The `WHERE` of a `DELETE` or `UPDATE`, with each `column IN (subquery)` that every row has to
/// meet answered in advance.
pub(super) async fn where_clause(
    run: &Run<'_>,
    rows: &TargetRows,
    condition: Option<&ast::Expr>,
) -> Result<Option<Expr>> {
    let Some(condition) = condition else { return Ok(None) };
    let condition = run.row_condition(condition, rows.plan.schema()).await?;
    let mut conjuncts = Vec::new();
    for conjunct in split_conjunction_owned(condition) {
        let answered = match &conjunct {
            Expr::InSubquery(test) if !test.negated => answer_subquery(run, rows, test).await?,
            _ => None,
        };
        conjuncts.push(answered.unwrap_or(conjunct));
    }
    Ok(conjunction(conjuncts))
}

async fn answer_subquery(
    run: &Run<'_>,
    rows: &TargetRows,
    test: &InSubquery,
) -> Result<Option<Expr>> {
    let query = test.subquery.subquery.as_ref();
    let (Some((column, field)), [key]) =
        (rows.column_behind(&test.expr), &query.schema().fields()[..])
    else {
        return Ok(None);
    };
    if is_correlated(query) || !KeySet::suits(&field.data_type, key.data_type()) {
        return Ok(None);
    }
    let answer = Buffered::read(run, query).await?;
    let keys = KeySet::read(answer.column(0), answer.row_count(), &run.env.memory).await?;
    if keys.is_exact() {
        return Ok(Some(keys.predicate(column.clone())));
    }
    let name = Name { parts: vec!["#keys".to_owned()], place: None };
    let kept = LogicalPlanBuilder::from(run.planner().scope(answer.relation(run)?, &name)?);
    // A join cannot spill the rows of one key.
    let kept = kept.select([0]).and_then(LogicalPlanBuilder::distinct);
    let kept = kept.and_then(LogicalPlanBuilder::build).map_err(from_datafusion)?;
    Ok(Some(keys.predicate(column.clone()).and(in_subquery(*test.expr.clone(), Arc::new(kept)))))
}

fn is_correlated(query: &LogicalPlan) -> bool {
    let mut found = false;
    let visit = query.apply_with_subqueries(|node| {
        found |= node.contains_outer_reference();
        Ok(datafusion::common::tree_node::TreeNodeRecursion::Continue)
    });
    found || visit.is_err()
}

/// A condition on the target that every row meets that `on` can match with a row of `source`,
/// whose scope is `source_plan`.
pub(super) async fn match_filter(
    run: &Run<'_>,
    rows: &TargetRows,
    on: &Expr,
    source: &Buffered,
    source_plan: &LogicalPlan,
) -> Result<Option<Expr>> {
    let mut filters = Vec::new();
    for conjunct in split_conjunction(on) {
        let Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::Eq | Operator::IsNotDistinctFrom),
            right,
        }) = conjunct
        else {
            continue;
        };
        let sides = [(left, right), (right, left)].into_iter();
        let mut pairs =
            sides.filter_map(|(ours, theirs)| Some((rows.column_behind(ours)?, theirs)));
        let Some(((column, field), key)) = pairs.find(|(_, key)| depends_only_on(key, source_plan))
        else {
            continue;
        };
        if !KeySet::suits(
            &field.data_type,
            &key.get_type(source_plan.schema()).map_err(from_datafusion)?,
        ) {
            continue;
        }

        let keys = evaluate(run, key, on, source, source_plan).await?;
        let keys = KeySet::read(keys, source.row_count(), &run.env.memory).await?;
        let matches_null = *op == Operator::IsNotDistinctFrom && keys.has_null;
        let filter = keys.predicate(column.clone());
        filters.push(if matches_null { filter.or(column.clone().is_null()) } else { filter });
    }
    Ok(conjunction(filters))
}

/// The name and id of each column of the target that `on` wants to equal something that varies.
pub(super) fn equated_columns(rows: &TargetRows, on: &Expr) -> Vec<(String, i32)> {
    let column_of = |side: &Expr| {
        let padded = || rows.column_behind(right_trimmed(side)?);
        let is_padded =
            |(_, field): &(_, &Field)| rows.target.info().padded.contains_key(&field.id);
        rows.column_behind(side).or_else(|| padded().filter(is_padded))
    };
    let equated = split_conjunction(on).into_iter().filter_map(|conjunct| match conjunct {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Eq | Operator::IsNotDistinctFrom,
            right,
        }) if left.any_column_refs() && right.any_column_refs() => {
            column_of(left).or(column_of(right))
        }
        _ => None,
    });
    equated.map(|(_, field)| (field.name.clone(), field.id)).unique().collect()
}

fn depends_only_on(key: &Expr, source: &LogicalPlan) -> bool {
    let columns = key.column_refs();
    !columns.is_empty()
        && columns.into_iter().all(|column| source.schema().has_column(column))
        && !key.is_volatile()
        && !has_subquery(key)
}

/// The values of `key`, at least in the source's rows that `on` can match.
async fn evaluate(
    run: &Run<'_>,
    key: &Expr,
    on: &Expr,
    source: &Buffered,
    source_plan: &LogicalPlan,
) -> Result<Batches> {
    if let Some(index) = columns_of(source_plan).iter().position(|column| column == key) {
        return Ok(source.column(index));
    }
    // The key may fail on a row that the condition rules out.
    let guards =
        split_conjunction(on).into_iter().filter(|part| depends_only_on(part, source_plan));
    let keys =
        LogicalPlanBuilder::from(filtered(source_plan.clone(), conjunction(guards.cloned()))?)
            .project([key.clone()])
            .map_err(from_datafusion)?;
    in_our_terms(execute_stream(run.physical(keys.plan()).await?, run.task_context()))
}
