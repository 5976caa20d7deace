//! One SELECT, from its WHERE to its LIMIT.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Sort, SortExpr};
use itertools::Itertools;
use rowmark_sql::ast::{self, SelectItem, SelectItemQualifiedWildcardKind};
use rowmark_sql::place_of;

use super::explode::Explode;
use super::expr::{Binder, place};
use super::naming;
use super::query::Surroundings;
use super::scope::{Attribute, Rows, Scope};
use crate::error::{Result, invalid, unsupported};
use crate::plans::{filter, find_all, project, replace};
use crate::typed::Typed;

/// The ORDER BY and LIMIT of the query that a SELECT is the body of.
#[derive(Default)]
pub(super) struct Ordering<'a> {
    pub order_by: Option<&'a ast::OrderBy>,
    /// How many rows to skip, and how many to keep.
    pub limit: Option<(usize, Option<usize>)>,
}

/// The expressions that are evaluated after grouping.
pub(super) struct Outputs {
    pub items: Vec<(String, Typed)>,
    pub having: Option<Expr>,
    pub order: Vec<SortExpr>,
}

impl Outputs {
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let items = self.items.iter_mut().map(|(_, item)| &mut item.expr);
        items.chain(&mut self.having).chain(self.order.iter_mut().map(|key| &mut key.expr))
    }

    /// The distinct outermost parts that pass `test`.
    pub fn find(&mut self, test: impl Fn(&Expr) -> bool) -> Result<Vec<Expr>> {
        find_all(self.exprs_mut().map(|expr| &*expr), test)
    }

    pub fn replace(&mut self, replacements: &[(Expr, Expr)]) -> Result<()> {
        self.exprs_mut().try_for_each(|expr| {
            *expr = replace(std::mem::take(expr), replacements)?;
            Ok(())
        })
    }
}

impl Surroundings<'_> {
    pub fn select(&self, select: &ast::Select, ordering: &Ordering) -> Result<Rows> {
        let at_select = |error: crate::error::Fault| error.at(place_of(select.select_token.0.span));
        refuse_foreign_clauses(select).map_err(at_select)?;
        let mut rows = select
            .lateral_views
            .iter()
            .try_fold(self.from(&select.from)?, |rows, view| self.lateral_view(rows, view))?;
        if let Some(condition) = &select.selection {
            rows.plan = filter(
                rows.plan,
                vec![self.binder(&rows.scope, "in WHERE").condition(condition)?.expr],
            )?;
        }
        let exploded = self.explode_item(&mut rows, select).map_err(at_select)?;
        let Rows { mut plan, scope } = rows;
        let has_aggregate = Cell::new(false);
        let binder = Binder {
            has_aggregate: Some(&has_aggregate),
            windows: Some(&select.named_window),
            ..self.binder(&scope, "here")
        };
        let items = binder.items(&select.projection, &exploded)?;
        let grouping = self.binder(&scope, "in GROUP BY").grouping(&select.group_by, &items)?;
        let having = select
            .having
            .as_ref()
            .map(|having| binder.having(having, &items, &grouping.keys))
            .transpose()?;
        let mut order = binder.order(ordering.order_by, &items)?;
        if order.is_empty() {
            // SORT BY orders each partition, and a total order is one way to do that.
            order =
                select.sort_by.iter().map(|key| binder.output_key(key, &items)).try_collect()?;
        }
        let mut outputs = Outputs { items, having, order };
        let is_window = |part: &Expr| matches!(part, Expr::WindowFunction(_));
        if !exploded.is_empty()
            && (has_aggregate.get()
                || !grouping.keys.is_empty()
                || !outputs.find(is_window)?.is_empty())
        {
            return Err(at_select(
                unsupported!("explode beside aggregates or windows").with_hint("use LATERAL VIEW"),
            ));
        }
        if has_aggregate.get() || !grouping.is_empty() || outputs.having.is_some() {
            plan = self.aggregate(plan, &scope, grouping, &mut outputs).map_err(at_select)?;
        }
        if let Some(having) = outputs.having.take() {
            plan = filter(plan, vec![having])?;
        }
        plan = self.windows(plan, &mut outputs)?;
        let is_distinct = select.distinct == Some(ast::Distinct::Distinct);
        self.finish(plan, outputs, is_distinct, ordering).map_err(at_select)
    }

    /// Orders and limits the rows of a body that is not a SELECT.
    pub fn reorder(&self, Rows { plan, scope }: Rows, ordering: &Ordering) -> Result<Rows> {
        let items = scope.values(&self.context.session.zone)?;
        let order = self.binder(&scope, "in ORDER BY").order(ordering.order_by, &items)?;
        self.finish(plan, Outputs { items, having: None, order }, false, ordering)
    }

    fn finish(
        &self,
        input: LogicalPlan,
        outputs: Outputs,
        is_distinct: bool,
        ordering: &Ordering,
    ) -> Result<Rows> {
        let Outputs { items, mut order, .. } = outputs;
        let (mut attributes, mut definitions, mut computed) = (Vec::new(), Vec::new(), Vec::new());
        for (name, value) in items {
            let original =
                (!order.is_empty() && value.as_literal().is_none()).then(|| value.expr.clone());
            let value = if is_distinct { value.into_key()? } else { value };
            let (attribute, definition) = Attribute::define(self.context, name, value);
            computed.extend(
                original.map(|original| (original, Expr::Column(attribute.column.clone()))),
            );
            attributes.push(attribute);
            definitions.push(definition);
        }
        for key in &mut order {
            key.expr = replace(std::mem::take(&mut key.expr), &computed)?;
        }
        let is_extra = |part: &Expr| {
            matches!(part, Expr::Column(_)) && !computed.iter().any(|(_, column)| column == part)
        };
        let extras = find_all(order.iter().map(|key| &key.expr), is_extra)?;
        if is_distinct && !extras.is_empty() {
            return Err(invalid!("with SELECT DISTINCT, ORDER BY can use only what is selected"));
        }
        let has_extras = !extras.is_empty();
        let mut plan = project(input, definitions.into_iter().chain(extras))?;
        if is_distinct {
            plan = LogicalPlanBuilder::new(plan).distinct()?.build()?;
        }
        if !order.is_empty() {
            plan = LogicalPlan::Sort(Sort { expr: order, input: Arc::new(plan), fetch: None });
        }
        if let Some((skip, fetch)) = ordering.limit {
            plan = LogicalPlanBuilder::new(plan).limit(skip, fetch)?.build()?;
        }
        if has_extras {
            plan =
                project(plan, attributes.iter().map(|attribute| attribute.column.clone().into()))?;
        }
        Ok(Rows { plan, scope: Scope { attributes } })
    }
}

impl Binder<'_> {
    /// An item may use the aliases of those before it.
    fn items(
        &self,
        list: &[SelectItem],
        exploded: &[(String, Typed)],
    ) -> Result<Vec<(String, Typed)>> {
        let (mut items, mut aliases) = (Vec::new(), Vec::new());
        for item in list {
            let binder = Binder { aliases: &aliases, ..*self };
            match item {
                _ if Explode::of_item(item).is_some() => items.extend_from_slice(exploded),
                SelectItem::UnnamedExpr(expr) => {
                    items.push((naming::of_item(expr), binder.expr(expr)?))
                }
                SelectItem::ExprWithAlias { expr, alias } => {
                    let item = (alias.value.clone(), binder.expr(expr)?);
                    aliases.push(item.clone());
                    items.push(item);
                }
                SelectItem::Wildcard(options) => items.extend(self.star_except(None, options)?),
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    options,
                ) => {
                    items.extend(self.star_except(Some(name), options)?);
                }
                other => return Err(unsupported!("`{other}`")),
            }
        }
        if items.is_empty() {
            return Err(invalid!("this SELECT has no columns"));
        }
        Ok(items)
    }

    fn star_except(
        &self,
        name: Option<&ast::ObjectName>,
        options: &ast::WildcardAdditionalOptions,
    ) -> Result<Vec<(String, Typed)>> {
        let mut columns = self.star(name)?;
        let excepted = options.opt_except.iter().flat_map(|except| {
            [&except.first_element].into_iter().chain(&except.additional_elements)
        });
        for name in excepted {
            let named = columns
                .iter()
                .positions(|(column, _)| self.session().case.same(column, &name.value));
            let position = named.exactly_one().map_err(|_| {
                invalid!("EXCEPT names `{}`, which is not one column here", name.value)
                    .at(place_of(name.span))
            })?;
            columns.remove(position);
        }
        Ok(columns)
    }

    /// A name means a grouping column if there is one, and else an item.
    fn having(
        &self,
        condition: &ast::Expr,
        items: &[(String, Typed)],
        keys: &[Typed],
    ) -> Result<Expr> {
        let is_key = |name: &str| matches!(self.find(&[name]), Ok(Some((column, _))) if keys.contains(&column));
        let aliases = items.iter().filter(|(name, _)| !is_key(name)).cloned().collect_vec();
        let binder = Binder {
            aliases: &aliases,
            prefers_aliases: true,
            windows: None,
            position: "in HAVING",
            ..*self
        };
        Ok(binder.condition(condition)?.expr)
    }

    fn order(
        &self,
        order_by: Option<&ast::OrderBy>,
        items: &[(String, Typed)],
    ) -> Result<Vec<SortExpr>> {
        match order_by.map(|order_by| &order_by.kind) {
            None => Ok(Vec::new()),
            Some(ast::OrderByKind::All(options)) => {
                items.iter().map(|(_, item)| sort_key(item.clone(), *options)).collect()
            }
            Some(ast::OrderByKind::Expressions(keys)) => {
                keys.iter().map(|key| self.output_key(key, items)).collect()
            }
        }
    }

    fn output_key(&self, key: &ast::OrderByExpr, items: &[(String, Typed)]) -> Result<SortExpr> {
        let value = Binder { aliases: items, prefers_aliases: true, ..*self }
            .item_or_expr(&key.expr, items)?;
        sort_key(value, key.options).map_err(|error| error.at(place(&key.expr)))
    }

    /// A plain number is the position of an item.
    pub fn item_or_expr(&self, expr: &ast::Expr, items: &[(String, Typed)]) -> Result<Typed> {
        let value = self.expr(expr)?;
        if !value.is_written || value.data_type != crate::types::INT {
            return Ok(value);
        }
        let position = value.constant_integer("a position")?;
        let item = usize::try_from(position - 1).ok().and_then(|index| items.get(index));
        item.map(|(_, item)| item.clone()).ok_or_else(|| {
            invalid!("there is no column {position}: the select list has {}", items.len())
                .at(place(expr))
        })
    }
}

/// NULL is the smallest value unless the key says otherwise.
pub(super) fn sort_key(value: Typed, options: ast::OrderByOptions) -> Result<SortExpr> {
    let is_ascending = options.asc.unwrap_or(true);
    Ok(value.into_key()?.expr.sort(is_ascending, options.nulls_first.unwrap_or(is_ascending)))
}

/// DISTRIBUTE BY and CLUSTER BY pass: they say where rows go, not which there are.
fn refuse_foreign_clauses(select: &ast::Select) -> Result<()> {
    let clauses = [
        ("DISTINCT ON", matches!(select.distinct, Some(ast::Distinct::On(_)))),
        ("INTO", select.into.is_some()),
        ("QUALIFY", select.qualify.is_some()),
        ("CONNECT BY", !select.connect_by.is_empty()),
    ];
    clauses
        .iter()
        .find(|(_, is_present)| *is_present)
        .map_or(Ok(()), |(clause, _)| Err(unsupported!("{clause}")))
}
