//! Whole queries: WITH, set operations, ORDER BY and LIMIT.

use std::rc::Rc;
use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{
    ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, Operator, Union, binary_expr,
};
use itertools::Itertools;
use rowmark_sql::ast::{self, SetExpr, SetOperator, SetQuantifier};
use rowmark_sql::place_of;

use super::Context;
use super::expr::{Binder, place};
use super::scope::{Rows, Scope};
use super::select::Ordering;
use crate::error::{Result, invalid, unsupported};
use crate::plans::{columns_of, join, project};
use crate::rules::check_size;
use crate::typed::Typed;
use crate::types;

/// What a query can see besides its own FROM.
#[derive(Clone)]
pub(super) struct Surroundings<'a> {
    pub context: &'a Context<'a>,
    /// The tables of the WITH clauses in force, innermost last.
    pub named: Vec<Rc<(String, Rows)>>,
    pub outer: Option<&'a Scope>,
}

impl<'a> Surroundings<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, named: Vec::new(), outer: None }
    }

    /// A binder that allows neither aggregates nor windows.
    pub fn binder(&'a self, scope: &'a Scope, position: &'static str) -> Binder<'a> {
        Binder {
            around: self,
            scope,
            position,
            has_aggregate: None,
            windows: None,
            aliases: &[],
            prefers_aliases: false,
            variables: &[],
        }
    }

    /// An expression that names no column.
    pub fn standalone(&self, expr: &ast::Expr, position: &'static str) -> Result<Typed> {
        self.binder(&Scope::default(), position).expr(expr)
    }

    /// The plan has exactly the columns of the scope, each in canonical form.
    #[recursive::recursive]
    pub fn query(&self, query: &ast::Query) -> Result<Rows> {
        if query.fetch.is_some() || query.for_clause.is_some() || !query.locks.is_empty() {
            return Err(
                unsupported!("FETCH or FOR after a query").with_hint("use LIMIT and OFFSET")
            );
        }
        let within = self.with(query.with.as_ref())?;
        let ordering = Ordering {
            order_by: query.order_by.as_ref(),
            limit: within.limit(query.limit_clause.as_ref())?,
        };
        let rows = match query.body.as_ref() {
            SetExpr::Select(select) => within.select(select, &ordering),
            body => within.reorder(within.body(body)?, &ordering),
        }?;
        check_size(&rows.plan)?;
        Ok(rows)
    }

    fn with(&self, with: Option<&ast::With>) -> Result<Self> {
        let mut within = self.clone();
        if with.is_some_and(|with| with.recursive) {
            return Err(unsupported!("WITH RECURSIVE"));
        }
        for table in with.iter().flat_map(|with| &with.cte_tables) {
            let name = &table.alias.name;
            let siblings = &within.named[self.named.len()..];
            if siblings
                .iter()
                .any(|earlier| self.context.session.case.same(&earlier.0, &name.value))
            {
                return Err(invalid!("WITH defines `{}` twice", name.value).at(place_of(name.span)));
            }
            let rows = super::from::aliased(within.query(&table.query)?, Some(&table.alias))?;
            within.named.push(Rc::new((name.value.clone(), rows)));
        }
        Ok(within)
    }

    fn limit(&self, clause: Option<&ast::LimitClause>) -> Result<Option<(usize, Option<usize>)>> {
        let count = |expr: &ast::Expr, role: &str| {
            let count = self.standalone(expr, "in LIMIT")?.constant_integer(role);
            (count.and_then(|count| {
                usize::try_from(count).map_err(|_| invalid!("{role} must not be negative"))
            }))
            .map_err(|error| error.at(place(expr)))
        };
        match clause {
            None => Ok(None),
            Some(ast::LimitClause::LimitOffset { limit, offset, .. }) => {
                let skip =
                    offset.as_ref().map_or(Ok(0), |offset| count(&offset.value, "OFFSET"))?;
                Ok(Some((skip, limit.as_ref().map(|limit| count(limit, "LIMIT")).transpose()?)))
            }
            Some(other) => Err(unsupported!("`{other}`")),
        }
    }

    #[recursive::recursive]
    fn body(&self, body: &SetExpr) -> Result<Rows> {
        match body {
            SetExpr::Select(select) => self.select(select, &Ordering::default()),
            SetExpr::Query(query) => self.query(query),
            SetExpr::Values(values) => self.values(values),
            SetExpr::SetOperation {
                set_quantifier:
                    kind @ (SetQuantifier::All | SetQuantifier::None | SetQuantifier::Distinct),
                op: SetOperator::Union,
                ..
            } => {
                let (mut branches, mut rest) = (Vec::new(), body);
                while let SetExpr::SetOperation {
                    left,
                    op: SetOperator::Union,
                    set_quantifier,
                    right,
                } = rest
                    && set_quantifier == kind
                {
                    branches.push(right.as_ref());
                    rest = left;
                }
                branches.push(rest);
                let keeps_copies = *kind == SetQuantifier::All;
                let rows = union(self.aligned(branches.into_iter().rev(), !keeps_copies)?)?;
                if keeps_copies { Ok(rows) } else { distinct(rows) }
            }
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let sides = self.aligned([left.as_ref(), right], true)?;
                match (op, set_quantifier) {
                    (_, SetQuantifier::None | SetQuantifier::Distinct) => {
                        distinct(self.compare_sets(sides, op, false)?)
                    }
                    (_, SetQuantifier::All) => self.compare_sets(sides, op, true),
                    _ => Err(unsupported!("{op} {set_quantifier}")),
                }
            }
            SetExpr::Table(_) => {
                Err(unsupported!("`TABLE name`").with_hint("write SELECT * FROM name"))
            }
            _ => Err(unsupported!("a write within a query")),
        }
    }

    /// The branches of a set operation, with the types that they have in common.
    fn aligned<'e>(
        &self,
        branches: impl IntoIterator<Item = &'e SetExpr>,
        are_compared: bool,
    ) -> Result<Vec<Rows>> {
        let branches: Vec<_> =
            branches.into_iter().map(|branch| self.body(branch)).try_collect()?;
        branches.iter().try_for_each(|branch| check_size(&branch.plan))?;
        let widths =
            branches.iter().map(|branch| branch.scope.attributes.len()).dedup().collect_vec();
        let [width] = widths[..] else {
            return Err(invalid!(
                "the queries of a set operation have {} columns",
                widths.iter().join(" and ")
            ));
        };
        let common = (0..width).map(|index| {
            types::common(branches.iter().map(|branch| &branch.scope.attributes[index].data_type))
                .map_err(|error| error.context(format!("column {} of a set operation", index + 1)))
        });
        let common: Vec<_> = common.try_collect()?;
        let align = |Rows { plan, scope }| {
            let values = scope.values(&self.context.session.zone)?.into_iter().zip(&common).map(
                |((name, value), to)| {
                    let value = value.cast(to)?;
                    Ok((name, if are_compared { value.into_key()? } else { value }))
                },
            );
            Rows::project(self.context, plan, values.collect::<Result<_>>()?)
        };
        branches.into_iter().map(align).collect()
    }

    /// INTERSECT or EXCEPT. With ALL, the nth copy of a row meets only the other side's nth.
    fn compare_sets(
        &self,
        mut sides: Vec<Rows>,
        op: &SetOperator,
        counts_copies: bool,
    ) -> Result<Rows> {
        let (right, left) = (sides.remove(1), sides.remove(0));
        let columns = columns_of(&left.plan);
        let numbered = |plan: LogicalPlan| -> Result<LogicalPlan> {
            if !counts_copies {
                return Ok(plan);
            }
            let copy = row_number()
                .partition_by(columns_of(&plan))
                .build()?
                .alias(self.context.unique_name("copy"));
            Ok(LogicalPlanBuilder::new(plan).window([copy])?.build()?)
        };
        let (left_plan, right_plan) = (numbered(left.plan)?, numbered(right.plan)?);
        let pairs = columns_of(&left_plan).into_iter().zip(columns_of(&right_plan));
        let same = pairs
            .map(|(left, right)| binary_expr(left, Operator::IsNotDistinctFrom, right))
            .collect();
        let kind =
            if *op == SetOperator::Intersect { JoinType::LeftSemi } else { JoinType::LeftAnti };
        Ok(Rows {
            plan: project(join(left_plan, right_plan, kind, same)?, columns)?,
            scope: left.scope,
        })
    }
}

fn union(branches: Vec<Rows>) -> Result<Rows> {
    let scope = branches[0].scope.clone();
    let renamed = branches.into_iter().map(|Rows { plan, .. }| {
        let columns = columns_of(&plan).into_iter().zip(&scope.attributes);
        project(plan, columns.map(|(column, to)| column.alias(&to.column.name))).map(Arc::new)
    });
    let plan = LogicalPlan::Union(Union::try_new_with_loose_types(renamed.try_collect()?)?);
    Ok(Rows { plan, scope })
}

fn distinct(Rows { plan, scope }: Rows) -> Result<Rows> {
    Ok(Rows { plan: LogicalPlanBuilder::new(plan).distinct()?.build()?, scope })
}
