//! Lifts the references to the outer row out of a subquery.
//!
//! Conditions that mention the outer row move up through the plan. To pass an operator that works
//! on many rows at once they must be *keys*, `inner = outer`, which that operator then groups by.
//! What is not a key is made one by joining with the *domain*: the distinct outer values.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, JoinType};
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Distinct, Expr, ExprFunctionExt, FetchType, Join, Limit, LogicalPlan,
    LogicalPlanBuilder, Operator, SkipType, WindowFrame, binary_expr, lit,
};
use itertools::Itertools;

use crate::error::{Result, unsupported};
use crate::logic::searched_case;
use crate::plans::{
    self, columns_of, find_all, is_outer_reference, join, outer_references, project, replace_all,
};

/// Names that the planner never gives.
#[derive(Default)]
pub(super) struct Names(Cell<usize>);

impl Names {
    pub fn fresh(&self, stem: &str) -> String {
        format!("{stem}${}", self.0.replace(self.0.get() + 1))
    }
}

/// A plan without outer references, and the conditions that tie its rows to an outer row.
type Lifted = (LogicalPlan, Vec<Expr>);

/// Pairs of an expression and what replaces it.
type Replacements = Vec<(Expr, Expr)>;

pub(super) struct Decorrelator<'a> {
    pub outer: LogicalPlan,
    pub names: &'a Names,
}

impl Decorrelator<'_> {
    /// The result has the columns of `plan`, and more for the conditions.
    #[recursive::recursive]
    pub fn lift(&self, plan: LogicalPlan) -> Result<Lifted> {
        if outer_references(&plan)?.is_empty() {
            return Ok((plan, Vec::new()));
        }
        match plan {
            LogicalPlan::Filter(filter) => {
                let (input, mut conditions) = self.lift(Arc::unwrap_or_clone(filter.input))?;
                let (correlated, local): (Vec<_>, Vec<_>) =
                    split_conjunction_owned(filter.predicate)
                        .into_iter()
                        .partition(Expr::contains_outer);
                conditions.extend(correlated);
                Ok((plans::filter(input, local)?, conditions))
            }
            LogicalPlan::Projection(projection) => {
                let lifted = self.lift(Arc::unwrap_or_clone(projection.input))?;
                let ((input, conditions), exprs) = self.localize(lifted, projection.expr)?;
                let needed =
                    inner_columns(&conditions).into_iter().filter(|column| !exprs.contains(column));
                let exprs = exprs.iter().cloned().chain(needed).collect_vec();
                Ok((project(input, exprs)?, conditions))
            }
            LogicalPlan::Sort(sort) => self.lift(Arc::unwrap_or_clone(sort.input)),
            LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty() => {
                self.lift_total(aggregate)
            }
            LogicalPlan::Aggregate(aggregate) => self.lift_aggregate(aggregate),
            LogicalPlan::Distinct(Distinct::All(input)) => {
                let columns = columns_of(&input);
                self.lift_aggregate(Aggregate::try_new(input, columns, Vec::new())?)
            }
            LogicalPlan::Limit(limit) => self.lift_limit(&limit),
            LogicalPlan::Window(window) => self.lift_window(&window.input, window.window_expr),
            LogicalPlan::Join(join) => self.lift_join(join),
            LogicalPlan::Union(_) => self.lift_union(&plan),
            LogicalPlan::SubqueryAlias(alias) => {
                let names = alias.schema.columns();
                let columns = columns_of(&alias.input).into_iter().zip(names);
                let columns =
                    columns.map(|(column, to)| column.alias_qualified(to.relation, to.name));
                self.lift(LogicalPlanBuilder::from(alias.input).project(columns)?.build()?)
            }
            _ => Err(unsupported!("a reference to the outer query in this part of a subquery")),
        }
    }

    /// Groups by the keys too. An outer row without rows of its own gets no group.
    pub fn lift_aggregate(&self, aggregate: Aggregate) -> Result<Lifted> {
        let group_count = aggregate.group_expr.len();
        if aggregate.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))) {
            return Err(unsupported!("ROLLUP, CUBE or GROUPING SETS in a correlated subquery"));
        }
        let lifted = self.lift(Arc::unwrap_or_clone(aggregate.input))?;
        let (lifted, mut groups) =
            self.localize(lifted, [aggregate.group_expr, aggregate.aggr_expr].concat())?;
        let calls = groups.split_off(group_count);
        let (input, conditions) = self.keyed(lifted)?;
        let groups = groups.into_iter().chain(inner_columns(&conditions)).unique().collect();
        Ok((
            LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(input), groups, calls)?),
            conditions,
        ))
    }

    /// An aggregate without GROUP BY has a row for every outer row.
    fn lift_total(&self, aggregate: Aggregate) -> Result<Lifted> {
        let whole = LogicalPlan::Aggregate(aggregate.clone());
        let (domain, replacements) = self.domain(outer_references(&whole)?)?;
        let results =
            columns_of(&whole).into_iter().zip(&aggregate.aggr_expr).map(|(column, call)| {
                let name = column.schema_name().to_string();
                value_when_empty(column, call).alias(name)
            });
        let columns = results.chain(columns_of(&domain)).collect_vec();
        let (grouped, conditions) = self.lift_aggregate(aggregate)?;
        let joined =
            join(domain, grouped, JoinType::Left, replace_all(conditions, &replacements)?)?;
        Ok((project(joined, columns)?, domain_keys(replacements)))
    }

    fn lift_limit(&self, limit: &Limit) -> Result<Lifted> {
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) =
            (limit.get_skip_type()?, limit.get_fetch_type()?)
        else {
            return Err(unsupported!("a LIMIT that is not a constant"));
        };
        let (input, order) = match limit.input.as_ref() {
            LogicalPlan::Sort(sort) => (&sort.input, sort.expr.clone()),
            _ => (&limit.input, Vec::new()),
        };
        let name = self.names.fresh("rank");
        let (ranked, conditions) = self.lift_window(
            input,
            vec![
                row_number()
                    .order_by(order)
                    .window_frame(WindowFrame::new(None))
                    .build()?
                    .alias(&name),
            ],
        )?;
        let last = fetch.map_or(u64::MAX, |fetch| skip.saturating_add(fetch) as u64);
        let rank = Expr::Column(Column::from_name(name));
        let is_kept = rank.clone().gt(lit(skip as u64)).and(rank.lt_eq(lit(last)));
        Ok((LogicalPlanBuilder::new(ranked).filter(is_kept)?.build()?, conditions))
    }

    fn lift_window(&self, input: &LogicalPlan, calls: Vec<Expr>) -> Result<Lifted> {
        let (lifted, calls) = self.localize(self.lift(input.clone())?, calls)?;
        let (input, conditions) = self.keyed(lifted)?;
        let partitioned = calls.into_iter().map(|call| {
            let call = call.transform_down(|mut part| {
                if let Expr::WindowFunction(window) = &mut part {
                    window.params.partition_by.extend(inner_columns(&conditions));
                }
                Ok(Transformed::yes(part))
            });
            Ok(call?.data)
        });
        let calls = partitioned.collect::<Result<Vec<_>>>()?;
        Ok((LogicalPlanBuilder::new(input).window(calls)?.build()?, conditions))
    }

    fn lift_join(&self, node: Join) -> Result<Lifted> {
        use JoinType::*;
        let (left, mut conditions) = self.lift(Arc::unwrap_or_clone(node.left))?;
        let (right, mut on) = self.lift(Arc::unwrap_or_clone(node.right))?;
        on.extend(node.on.into_iter().map(|(left, right)| left.eq(right)));
        on.extend(node.filter.into_iter().flat_map(split_conjunction_owned));
        match node.join_type {
            Inner => {
                let (correlated, local): (Vec<_>, Vec<_>) =
                    on.into_iter().partition(Expr::contains_outer);
                conditions.extend(correlated);
                Ok((join(left, right, Inner, local)?, conditions))
            }
            Left | LeftSemi | LeftAnti | LeftMark => {
                let ((left, conditions), on) = self.localize((left, conditions), on)?;
                Ok((join(left, right, node.join_type, on)?, conditions))
            }
            _ => Err(unsupported!("a reference to the outer query in a RIGHT or FULL join")),
        }
    }

    fn lift_union(&self, union: &LogicalPlan) -> Result<Lifted> {
        let (domain, replacements) = self.domain(outer_references(union)?)?;
        let branches = union.inputs().into_iter().map(|branch| {
            let columns = [columns_of(branch), columns_of(&domain)].concat();
            let (branch, conditions) = self.lift(branch.clone())?;
            let joined = join(
                branch,
                domain.clone(),
                JoinType::Inner,
                replace_all(conditions, &replacements)?,
            )?;
            Ok(Arc::new(project(joined, columns)?))
        });
        let union = datafusion::logical_expr::Union::try_new_with_loose_types(
            branches.collect::<Result<_>>()?,
        )?;
        Ok((LogicalPlan::Union(union), domain_keys(replacements)))
    }

    /// Makes the outer values that `exprs` use into columns of the plan.
    fn localize(&self, lifted: Lifted, exprs: Vec<Expr>) -> Result<(Lifted, Vec<Expr>)> {
        if !exprs.iter().any(Expr::contains_outer) {
            return Ok((lifted, exprs));
        }
        let (lifted, replacements) = self.join_domain(lifted, &exprs)?;
        Ok((lifted, replace_all(exprs, &replacements)?))
    }

    /// Makes every condition a key, with a column on its inner side.
    fn keyed(&self, (plan, conditions): Lifted) -> Result<Lifted> {
        let Some(keys) = conditions.iter().map(as_key).collect::<Option<Vec<_>>>() else {
            return Ok(self.join_domain((plan, conditions), &[])?.0);
        };
        let mut columns = columns_of(&plan);
        let conditions = keys.into_iter().map(|(inner, op, outer)| {
            let name = self.names.fresh("key");
            columns.push(inner.clone().alias(&name));
            binary_expr(Column::from_name(name).into(), op, outer.clone())
        });
        let conditions = conditions.collect();
        Ok((project(plan, columns)?, conditions))
    }

    fn join_domain(
        &self,
        (plan, conditions): Lifted,
        others: &[Expr],
    ) -> Result<(Lifted, Replacements)> {
        let references = find_all(conditions.iter().chain(others), is_outer_reference)?;
        let (domain, replacements) = self.domain(references)?;
        let joined = join(plan, domain, JoinType::Inner, replace_all(conditions, &replacements)?)?;
        Ok(((joined, domain_keys(replacements.clone())), replacements))
    }

    /// The distinct values of `references`, and the column that holds each.
    fn domain(&self, references: Vec<Expr>) -> Result<(LogicalPlan, Replacements)> {
        if !is_repeatable(&self.outer)? {
            return Err(unsupported!(
                "this correlated subquery over rows that are random, limited or themselves correlated"
            ));
        }
        let (mut values, mut replacements) = (Vec::new(), Vec::new());
        for reference in references {
            if let Expr::OuterReferenceColumn(_, column) = &reference {
                let name = self.names.fresh("outer");
                values.push(Expr::Column(column.clone()).alias(&name));
                replacements.push((reference, Column::from_name(name).into()));
            }
        }
        Ok((
            LogicalPlanBuilder::new(self.outer.clone()).project(values)?.distinct()?.build()?,
            replacements,
        ))
    }
}

/// Whether running `plan` a second time, on its own, gives the same rows.
fn is_repeatable(plan: &LogicalPlan) -> Result<bool> {
    let varies = plan.exists(|node| {
        let is_limit = matches!(node, LogicalPlan::Limit(limit) if !matches!(*limit.input, LogicalPlan::Sort(_)));
        Ok(is_limit || node.expressions().iter().any(|expr| expr.is_volatile() || expr.contains_outer()))
    })?;
    Ok(!varies)
}

fn domain_keys(replacements: Replacements) -> Vec<Expr> {
    let key = |(outer, column)| binary_expr(column, Operator::IsNotDistinctFrom, outer);
    replacements.into_iter().map(key).collect()
}

/// The inner side, the operator and the outer side of a condition that is a key.
fn as_key(condition: &Expr) -> Option<(&Expr, Operator, &Expr)> {
    let Expr::BinaryExpr(BinaryExpr {
        left,
        op: op @ (Operator::Eq | Operator::IsNotDistinctFrom),
        right,
    }) = condition
    else {
        return None;
    };
    [(left, right), (right, left)]
        .into_iter()
        .find(|(inner, outer)| !inner.contains_outer() && !outer.any_column_refs())
        .map(|(inner, outer)| (inner.as_ref(), *op, outer.as_ref()))
}

/// `result`, or where a join left that NULL, what `call` gives for no rows.
pub(super) fn value_when_empty(result: Expr, call: &Expr) -> Expr {
    match call.clone().unalias() {
        Expr::AggregateFunction(call) if call.func.name() == "count" => {
            searched_case(vec![(result.clone().is_null(), lit(0_i64))], result)
        }
        _ => result,
    }
}

fn inner_columns(conditions: &[Expr]) -> Vec<Expr> {
    conditions
        .iter()
        .flat_map(Expr::column_refs)
        .sorted()
        .dedup()
        .cloned()
        .map(Expr::Column)
        .collect()
}
