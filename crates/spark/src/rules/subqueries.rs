//! Turns every subquery into a join.
//!
//! DataFusion's own rules give up on subqueries outside WHERE, lose the NULL of an IN under OR,
//! and miscount over correlated aggregates, so none of them runs.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, JoinType, ScalarValue, TableReference};
use datafusion::error::Result as DataFusionResult;
use datafusion::functions_aggregate::expr_fn::{bool_or, count, first_value};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::expr_rewriter::{NamePreserver, strip_outer_reference};
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{
    Expr, ExprSchemable, Join, LogicalPlan, LogicalPlanBuilder, Operator, lit, not,
};
use datafusion::optimizer::AnalyzerRule;
use itertools::Itertools;

use super::decorrelate::{Decorrelator, Names, value_when_empty};
use crate::error::{Result, invalid, unsupported};
use crate::kernel::Kernel;
use crate::logic::{balanced, searched_case};
use crate::plans::{columns_of, filter, join, outer_columns, project, replace};
use crate::portable::Step;
use crate::typed::{Typed, has, is_subquery};
use crate::types::BIGINT;

#[derive(Debug)]
pub(crate) struct JoinSubqueries;

impl AnalyzerRule for JoinSubqueries {
    fn name(&self) -> &str {
        "join_subqueries"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> DataFusionResult<LogicalPlan> {
        Ok(without_subqueries(plan, &Names::default())?)
    }
}

fn without_subqueries(plan: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up(|node| {
        let mut has_subquery = false;
        node.apply_expressions(|expr| {
            has_subquery |= has(expr, is_subquery);
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(if has_subquery {
            Transformed::yes(rewrite_node(node, names)?)
        } else {
            Transformed::no(node)
        })
    });
    Ok(rewritten?.data)
}

fn rewrite_node(node: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let columns = columns_of(&node);
    let rewritten = match node {
        LogicalPlan::Filter(filter) => {
            filtered(Arc::unwrap_or_clone(filter.input), filter.predicate, names)?
        }
        LogicalPlan::Join(join) => rewrite_join(join, names)?,
        other => {
            let Ok(input) = other.inputs().into_iter().exactly_one() else {
                return Err(unsupported!("a subquery in this place"));
            };
            let mut outer = Outer::new(input.clone(), names);
            let preserver = NamePreserver::new(&other);
            let node = other.map_expressions(|expr| {
                let name = preserver.save(&expr);
                Ok(Transformed::yes(name.restore(outer.evaluate(expr, false)?)))
            })?;
            node.data
                .map_children(|_| Ok(Transformed::yes(outer.plan.clone())))?
                .data
                .recompute_schema()?
        }
    };
    if columns_of(&rewritten) == columns {
        return Ok(rewritten);
    }
    project(rewritten, columns)
}

fn filtered(input: LogicalPlan, predicate: Expr, names: &Names) -> Result<LogicalPlan> {
    let (nested, plain): (Vec<_>, Vec<_>) = split_conjunction_owned(predicate)
        .into_iter()
        .partition(|conjunct| has(conjunct, is_subquery));
    // A filter that refers further out must not become part of a subquery's domain.
    let (mut rest, local): (Vec<_>, Vec<_>) = plain.into_iter().partition(Expr::contains_outer);
    let mut outer = Outer::new(filter(input, local)?, names);
    for conjunct in nested {
        rest.extend(outer.restrict(conjunct)?);
    }
    filter(outer.plan, rest)
}

/// A subquery in the condition of an outer join is evaluated on the side that it refers to.
fn rewrite_join(mut node: Join, names: &Names) -> Result<LogicalPlan> {
    let condition = node.filter.take().unwrap_or_else(|| lit(true));
    if node.join_type == JoinType::Inner {
        return filtered(LogicalPlan::Join(node), condition, names);
    }
    let mut sides = [&node.left, &node.right].map(|side| Outer::new(side.as_ref().clone(), names));
    let condition = condition.transform_up(|expr| {
        if !is_subquery(&expr) {
            return Ok(Transformed::no(expr));
        }
        let needed = outer_columns(&expr);
        let side = (sides.iter_mut())
            .find(|side| needed.iter().all(|column| side.plan.schema().has_column(column)))
            .ok_or_else(|| {
                unsupported!("a subquery that refers to both sides of an outer, semi or anti join")
            })?;
        Ok(Transformed::yes(side.evaluate(expr, false)?))
    })?;
    [node.left, node.right] = sides.map(|side| Arc::new(side.plan));
    node.filter = Some(condition.data);
    Ok(LogicalPlan::Join(node).recompute_schema()?)
}

/// The rows that subqueries are evaluated for, with a column more for each result.
struct Outer<'a> {
    plan: LogicalPlan,
    decorrelator: Decorrelator<'a>,
    /// Guards and CASE repeat expressions; each is joined once.
    results: Vec<(Expr, Expr)>,
}

/// A subquery that no longer refers to the outer row.
#[derive(Clone)]
struct Inner {
    plan: LogicalPlan,
    /// Which of its rows belong to an outer row.
    conditions: Vec<Expr>,
    values: Vec<Expr>,
}

impl Inner {
    fn and(mut self, conditions: impl IntoIterator<Item = Expr>) -> Self {
        self.conditions.extend(conditions);
        self
    }

    /// Applies the conditions that do not depend on the outer row.
    fn prefiltered(self) -> Result<Self> {
        let (own, conditions) = self.conditions.into_iter().partition(|condition: &Expr| {
            !condition.contains_outer()
                && condition
                    .column_refs()
                    .iter()
                    .all(|column| self.plan.schema().has_column(column))
        });
        Ok(Self { plan: filter(self.plan, own)?, conditions, values: self.values })
    }
}

impl<'a> Outer<'a> {
    fn new(plan: LogicalPlan, names: &'a Names) -> Self {
        Self {
            decorrelator: Decorrelator { outer: plan.clone(), names },
            plan,
            results: Vec::new(),
        }
    }

    /// Keeps the rows that pass `conjunct` if a join can do that; else returns what to filter by.
    fn restrict(&mut self, conjunct: Expr) -> Result<Option<Expr>> {
        match conjunct {
            Expr::Exists(Exists { subquery, negated }) => {
                let inner = self.inner(&subquery.subquery)?;
                self.join(inner, if negated { JoinType::LeftAnti } else { JoinType::LeftSemi })?;
            }
            Expr::InSubquery(InSubquery { expr, subquery, negated: false }) => {
                let inner = self.inner(&subquery.subquery)?;
                let matches = equalities(&self.needles(*expr, &inner)?, &inner);
                self.join(inner.and(matches), JoinType::LeftSemi)?;
            }
            other => return self.evaluate(other, true).map(Some),
        }
        Ok(None)
    }

    /// `expr` in terms of joined columns. In a filter, NULL is as good as false.
    fn evaluate(&mut self, expr: Expr, is_filter: bool) -> Result<Expr> {
        if let Some((_, known)) = self.results.iter().find(|(subquery, _)| *subquery == expr) {
            return Ok(known.clone());
        }
        let key = is_subquery(&expr).then(|| expr.clone());
        let negate = |result: Expr, negated: bool| if negated { not(result) } else { result };
        let result = match expr {
            Expr::Exists(Exists { subquery, negated }) => {
                let inner = self.inner(&subquery.subquery)?;
                negate(self.exists(inner)?, negated)
            }
            Expr::InSubquery(InSubquery { expr, subquery, negated }) => {
                let inner = self.inner(&subquery.subquery)?;
                let needles = self.needles(*expr, &inner)?;
                let is_found = self.exists(inner.clone().and(equalities(&needles, &inner)))?;
                if is_filter && !negated {
                    return Ok(is_found);
                }
                let may_be_found = self.may_be_found(&needles, inner)?;
                let unknown = lit(ScalarValue::Boolean(None));
                negate(
                    searched_case(vec![(is_found, lit(true)), (may_be_found, unknown)], lit(false)),
                    negated,
                )
            }
            Expr::ScalarSubquery(subquery) => self.scalar(&subquery.subquery)?,
            other => {
                let is_filter = is_filter
                    && matches!(&other, Expr::BinaryExpr(binary) if binary.op.is_logic_operator());
                other
                    .map_children(|child| Ok(Transformed::yes(self.evaluate(child, is_filter)?)))?
                    .data
            }
        };
        self.results.extend(key.map(|key| (key, result.clone())));
        Ok(result)
    }

    fn inner(&self, subquery: &LogicalPlan) -> Result<Inner> {
        self.decorrelated(without_subqueries(subquery.clone(), self.decorrelator.names)?)
    }

    fn decorrelated(&self, subquery: LogicalPlan) -> Result<Inner> {
        let values = columns_of(&subquery);
        let (plan, conditions) = self.decorrelator.lift(subquery)?;
        Ok(Inner { plan, conditions, values })
    }

    /// The left side of an IN. Several values travel as the arguments of one call.
    fn needles(&mut self, left: Expr, inner: &Inner) -> Result<Vec<Expr>> {
        Ok(match self.evaluate(left, false)? {
            Expr::ScalarFunction(row) if inner.values.len() > 1 => row.args,
            single => vec![single],
        })
    }

    /// Whether a NULL leaves it open that the needles are among the subquery's rows.
    fn may_be_found(&mut self, needles: &[Expr], inner: Inner) -> Result<Expr> {
        let any_null = |values: &[Expr]| {
            balanced(Operator::Or, values.iter().cloned().map(Expr::is_null).collect())
        };
        if needles.len() == 1 && inner.conditions.is_empty() {
            let name = self.decorrelator.names.fresh("has_null");
            let has_null = bool_or(any_null(&inner.values)).alias(&name);
            let plan = LogicalPlanBuilder::new(inner.plan)
                .aggregate(Vec::<Expr>::new(), [has_null])?
                .build()?;
            let values = vec![Column::from_name(name).into()];
            let has_null = self
                .join(Inner { plan, conditions: Vec::new(), values }, JoinType::Left)?
                .remove(0);
            // It is NULL when the subquery has no rows.
            return Ok(has_null.clone().or(any_null(needles).and(has_null.is_not_null())));
        }
        let none_differs = equalities(needles, &inner).into_iter().map(Expr::is_not_false);
        let inner = inner.clone().and(none_differs);
        let null_on_left = self.exists(inner.clone().and([any_null(needles)]))?;
        Ok(null_on_left.or(self.exists(inner.clone().and([any_null(&inner.values)]))?))
    }

    fn exists(&mut self, inner: Inner) -> Result<Expr> {
        let inner = inner.prefiltered()?;
        if inner.conditions.iter().any(|condition| refers_to(condition, inner.plan.schema())) {
            self.join(Inner { values: Vec::new(), ..inner }, JoinType::LeftMark)?;
            let mut columns = columns_of(&self.plan);
            return Ok(columns.remove(columns.len() - 1));
        }
        // Any one row will do.
        let plan = LogicalPlanBuilder::new(inner.plan).limit(0, Some(1))?.build()?;
        let inner = Inner { plan, conditions: inner.conditions, values: vec![lit(true)] };
        Ok(self.join(inner, JoinType::Left)?.remove(0).is_not_null())
    }

    fn scalar(&mut self, subquery: &LogicalPlan) -> Result<Expr> {
        let subquery = without_subqueries(subquery.clone(), self.decorrelator.names)?;
        let value = columns_of(&subquery).remove(0);
        if let Some(value) = self.single_row(&subquery, value.clone())? {
            return Ok(value);
        }
        let data_type = value.get_type(subquery.schema())?;
        let [first, rows] = ["first", "rows"].map(|name| self.decorrelator.names.fresh(name));
        let summary = [first_value(value, Vec::new()).alias(&first), count(lit(1)).alias(&rows)];
        let summary =
            LogicalPlanBuilder::new(subquery).aggregate(Vec::<Expr>::new(), summary)?.build()?;
        let [first, rows] = [(first, data_type), (rows, BIGINT)]
            .map(|(name, data_type)| Typed::new(Column::from_name(name).into(), data_type));
        (self.single_row(&summary, first.of_only_row(rows).expr)?)
            .ok_or_else(|| invalid!("an aggregate is missing"))
    }

    /// `value` over `plan`, if that is arithmetic on aggregates without GROUP BY. An outer row
    /// that finds no partner gets the aggregates of no rows.
    fn single_row(&mut self, plan: &LogicalPlan, value: Expr) -> Result<Option<Expr>> {
        match plan {
            LogicalPlan::Projection(projection) => {
                let definitions = projection.expr.iter().map(|expr| expr.clone().unalias());
                let definitions = columns_of(plan).into_iter().zip(definitions).collect_vec();
                self.single_row(&projection.input, replace(value, &definitions)?)
            }
            LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty() => {
                let (grouped, conditions) = self.decorrelator.lift_aggregate(aggregate.clone())?;
                let joined = self.join(
                    Inner { plan: grouped, conditions, values: columns_of(plan) },
                    JoinType::Left,
                )?;
                let results = joined
                    .into_iter()
                    .zip(&aggregate.aggr_expr)
                    .map(|(column, call)| value_when_empty(column, call));
                let results = columns_of(plan).into_iter().zip(results).collect_vec();
                Ok(Some(strip_outer_reference(replace(value, &results)?)))
            }
            _ => Ok(None),
        }
    }

    /// Joins `inner` under names that no other join uses, and returns its values by those names.
    fn join(&mut self, inner: Inner, join_type: JoinType) -> Result<Vec<Expr>> {
        let Inner { plan, mut conditions, values } = inner.prefiltered()?;
        let schema = plan.schema().clone();
        let used = conditions
            .iter()
            .flat_map(Expr::column_refs)
            .filter(|column| schema.has_column(column));
        let used = used.cloned().sorted().map(Expr::Column);
        let exported = values.iter().cloned().chain(used).unique().collect_vec();

        let alias = self.decorrelator.names.fresh("subquery");
        let renamed = |index: usize| {
            Expr::Column(Column::new(Some(TableReference::bare(&*alias)), format!("c{index}")))
        };
        let renames = exported.iter().cloned().zip((0..).map(renamed)).collect_vec();
        let right = LogicalPlanBuilder::new(plan)
            .project(
                exported
                    .into_iter()
                    .enumerate()
                    .map(|(index, value)| value.alias(format!("c{index}"))),
            )?
            .alias(TableReference::bare(&*alias))?
            .build()?;

        let columns = renames
            .iter()
            .filter(|(from, _)| matches!(from, Expr::Column(_)))
            .cloned()
            .collect_vec();
        for condition in &mut conditions {
            *condition = self.bind_outer(replace(std::mem::take(condition), &columns)?)?;
        }
        self.plan = join(self.plan.clone(), right, join_type, conditions)?;
        values.into_iter().map(|value| replace(value, &renames)).collect()
    }

    /// References to these rows become columns. Those in the left side of an IN may reach further.
    fn bind_outer(&self, condition: Expr) -> Result<Expr> {
        let bound = condition.transform_up(|expr| {
            Ok(match expr {
                Expr::OuterReferenceColumn(_, column) if self.plan.schema().has_column(&column) => {
                    Transformed::yes(Expr::Column(column))
                }
                other => Transformed::no(other),
            })
        });
        Ok(bound?.data)
    }
}

fn refers_to(expr: &Expr, schema: &DFSchema) -> bool {
    expr.column_refs().iter().any(|column| schema.has_column(column))
}

fn equalities(needles: &[Expr], inner: &Inner) -> Vec<Expr> {
    needles
        .iter()
        .zip(&inner.values)
        .map(|(needle, value)| needle.clone().eq(value.clone()))
        .collect()
}

impl Typed {
    /// The value, which fails if it was taken from more `rows` than one.
    pub fn of_only_row(self, rows: Self) -> Self {
        let _taking = Step::OnlyRow.on([&self, &rows]);
        let kernel = Kernel::new("only_row", self.data_type.clone(), |batch| {
            let has_many = batch.each(None, |row| Ok(row.long(1) > 1))?.contains(&Some(true));
            if has_many {
                Err(invalid!("a subquery that is used as a value gave more than one row"))
            } else {
                batch.column(0)
            }
        });
        kernel.call([self, rows])
    }
}
