//! GROUP BY and aggregation.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, Operator};
use itertools::Itertools;
use rowmark_sql::ast::{self, GroupByExpr, GroupByWithModifier};

use super::expr::Binder;
use super::query::Surroundings;
use super::scope::{Attribute, Scope};
use super::select::Outputs;
use crate::compare::compare;
use crate::error::{Result, invalid, unsupported};
use crate::functions::grouping_of;
use crate::logic::case;
use crate::plans::{columns_of, join, outer_columns, project};
use crate::typed::{Typed, has, is_subquery};

const MAX_GROUPING_SETS: usize = 4096;

#[derive(Default)]
pub(super) struct Grouping {
    pub keys: Vec<Typed>,
    /// For ROLLUP and its kin, the indexes of the keys in each set.
    sets: Option<Vec<Vec<usize>>>,
}

impl Grouping {
    fn index(&mut self, key: Typed) -> usize {
        self.keys.iter().position(|known| known.expr == key.expr).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })
    }
}

impl Grouping {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.sets.is_none()
    }
}

fn is_aggregate(expr: &Expr) -> bool {
    matches!(expr, Expr::AggregateFunction(_))
}

impl Binder<'_> {
    pub fn grouping(&self, clause: &GroupByExpr, items: &[(String, Typed)]) -> Result<Grouping> {
        let mut grouping = Grouping::default();
        let GroupByExpr::Expressions(terms, modifiers) = clause else {
            for (_, item) in items.iter().filter(|(_, item)| !has(&item.expr, is_aggregate)) {
                grouping.index(item.clone());
            }
            return Ok(grouping);
        };
        let singles = || terms.iter().map(|term| vec![term.clone()]).collect();
        let terms = match &modifiers[..] {
            [] => terms.clone(),
            [GroupByWithModifier::Rollup] => vec![ast::Expr::Rollup(singles())],
            [GroupByWithModifier::Cube] => vec![ast::Expr::Cube(singles())],
            [GroupByWithModifier::GroupingSets(sets)] if terms.is_empty() => vec![sets.clone()],
            _ => return Err(unsupported!("`{clause}`")),
        };
        let binder = Binder { aliases: items, ..*self };
        let mut sets = vec![Vec::new()];
        for term in &terms {
            let choices = binder.sets_of(term, items, &mut grouping)?;
            sets = sets
                .into_iter()
                .cartesian_product(choices)
                .map(|(set, more)| [set, more].concat())
                .take(MAX_GROUPING_SETS + 1)
                .collect();
        }
        if sets.len() > MAX_GROUPING_SETS {
            return Err(unsupported!("grouping by more than {MAX_GROUPING_SETS} sets"));
        }
        let has_sets = terms.iter().any(|term| {
            matches!(term, ast::Expr::Rollup(_) | ast::Expr::Cube(_) | ast::Expr::GroupingSets(_))
        });
        Ok(Grouping { sets: has_sets.then_some(sets), ..grouping })
    }

    fn sets_of(
        &self,
        term: &ast::Expr,
        items: &[(String, Typed)],
        grouping: &mut Grouping,
    ) -> Result<Vec<Vec<usize>>> {
        let mut indexes = |lists: &[Vec<ast::Expr>]| -> Result<Vec<Vec<usize>>> {
            let mut index = |expr| {
                let key = self.item_or_expr(expr, items)?;
                if has(&key.expr, |part| {
                    is_aggregate(part) || matches!(part, Expr::WindowFunction(_))
                }) {
                    return Err(invalid!("cannot group by an aggregate or window function")
                        .at(super::expr::place(expr)));
                }
                Ok(grouping.index(key))
            };
            lists.iter().map(|list| list.iter().map(&mut index).collect()).collect()
        };
        Ok(match term {
            ast::Expr::GroupingSets(sets) => indexes(sets)?,
            ast::Expr::Rollup(levels) => {
                let levels = indexes(levels)?;
                (0..=levels.len()).rev().map(|depth| levels[..depth].concat()).collect()
            }
            ast::Expr::Cube(sides) => indexes(sides)?
                .into_iter()
                .powerset()
                .map(|sides| sides.concat())
                .take(MAX_GROUPING_SETS + 1)
                .collect(),
            ast::Expr::Tuple(keys) => indexes(std::slice::from_ref(keys))?,
            key => indexes(&[vec![key.clone()]])?,
        })
    }
}

impl Surroundings<'_> {
    /// Aggregates `input`, and restates `outputs` over the result.
    pub fn aggregate(
        &self,
        input: LogicalPlan,
        scope: &Scope,
        grouping: Grouping,
        outputs: &mut Outputs,
    ) -> Result<LogicalPlan> {
        let calls = outputs.find(is_aggregate)?;
        let mut replacements = Vec::new();
        let (input, groups) = self.group_columns(input, grouping, &mut replacements)?;
        let calls = calls.into_iter().map(|call| {
            let name = self.context.unique_name("aggregate");
            replacements.push((call.clone(), datafusion::common::Column::from_name(&name).into()));
            call.alias(name)
        });
        let mut calls = calls.collect_vec();
        if calls.is_empty() && groups.is_empty() {
            calls.push(
                datafusion::functions_aggregate::count::count_all()
                    .unalias()
                    .alias(self.context.unique_name("rows")),
            );
        }
        let plan = LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(input), groups, calls)?);
        outputs.replace(&replacements)?;
        check_grouped(&plan, scope, outputs)?;
        Ok(plan)
    }

    /// `input` with a column for each key, and those columns.
    fn group_columns(
        &self,
        mut input: LogicalPlan,
        grouping: Grouping,
        replacements: &mut Vec<(Expr, Expr)>,
    ) -> Result<(LogicalPlan, Vec<Expr>)> {
        let mut groups = Vec::new();
        // Each row is repeated for each set, with the keys that the set leaves out as NULL.
        let mut left_out = Vec::new();
        if let Some(sets) = &grouping.sets {
            let flags = (0..grouping.keys.len()).map(|key| {
                sets.iter().map(|set| Typed::literal(i8::from(!set.contains(&key)))).collect()
            });
            let numbers = (0..sets.len()).map(|number| Typed::literal(number as i32)).collect();
            let table = self.inline_table(
                flags
                    .chain([numbers])
                    .enumerate()
                    .map(|(index, values)| (index.to_string(), values))
                    .collect(),
            )?;
            left_out = table.scope.values(&self.context.session.zone)?;
            groups = columns_of(&table.plan);
            input = join(input, table.plan, JoinType::Inner, Vec::new())?;
        }
        let mut columns = columns_of(&input);
        for (index, key) in grouping.keys.into_iter().enumerate() {
            let mut value = key.clone().into_key()?;
            if let Some((_, flag)) = left_out.get(index) {
                replacements.push((grouping_of(key.clone()).expr, flag.expr.clone()));
                let is_in_set = compare(flag.clone(), Operator::Eq, Typed::literal(0_i8))?;
                value = case(vec![(is_in_set, value)], Typed::null(&key.data_type)?)?;
            }
            // A plain column stays itself, which lets a subquery refer to it.
            if matches!(value.expr, Expr::Column(_)) {
                groups.push(value.expr);
                continue;
            }
            let (attribute, definition) = Attribute::define(self.context, "key".to_owned(), value);
            columns.push(definition);
            groups.push(attribute.column.clone().into());
            replacements
                .extend(key.as_literal().is_none().then(|| (key.expr, attribute.column.into())));
        }
        Ok((project(input, columns)?, groups))
    }
}

fn check_grouped(plan: &LogicalPlan, scope: &Scope, outputs: &mut Outputs) -> Result<()> {
    let mut used = outputs.find(|part| matches!(part, Expr::Column(_)))?;
    for subquery in outputs.find(is_subquery)? {
        used.extend(outer_columns(&subquery).into_iter().map(Expr::Column));
    }
    let is_lost = |attribute: &&Attribute| {
        !plan.schema().has_column(&attribute.column)
            && used.contains(&attribute.column.clone().into())
    };
    scope.attributes.iter().find(is_lost).map_or(Ok(()), |lost| {
        Err(invalid!(
            "column `{}` is neither in GROUP BY nor inside an aggregate function",
            lost.name
        ))
    })
}
