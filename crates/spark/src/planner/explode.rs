//! `explode`, which makes a row of each element of an array or entry of a map.

use datafusion::common::{NullHandling, UnnestOptions};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use itertools::Itertools;
use rowmark_sql::Name;
use rowmark_sql::ast::{self, FunctionArg, FunctionArgExpr, Ident, SelectItem};

use super::query::Surroundings;
use super::scope::{Attribute, Rows, Scope};
use crate::error::{Result, invalid, unsupported};
use crate::functions;
use crate::plans::{columns_of, project};
use crate::typed::Typed;

/// A call of `explode` or `explode_outer`.
pub(super) struct Explode<'a> {
    arguments: &'a [FunctionArg],
    /// Whether a row without elements stays, with NULL for them.
    is_outer: bool,
}

impl<'a> Explode<'a> {
    pub fn named(name: &Name, arguments: &'a [FunctionArg]) -> Option<Self> {
        let is_outer = ["explode", "explode_outer"]
            .iter()
            .position(|known| name.to_string().eq_ignore_ascii_case(known))?
            == 1;
        Some(Self { arguments, is_outer })
    }

    /// The call that is the whole of a select item, and the item's aliases.
    pub fn of_item(item: &'a SelectItem) -> Option<(Self, &'a [Ident])> {
        let (expr, aliases) = match item {
            SelectItem::UnnamedExpr(expr) => (expr, &[][..]),
            SelectItem::ExprWithAlias { expr, alias } => (expr, std::slice::from_ref(alias)),
            SelectItem::ExprWithAliases { expr, aliases } => (expr, &aliases[..]),
            _ => return None,
        };
        Some((Self::of(expr)?, aliases))
    }

    fn of(expr: &'a ast::Expr) -> Option<Self> {
        let ast::Expr::Function(
            call @ ast::Function { args: ast::FunctionArguments::List(list), .. },
        ) = expr
        else {
            return None;
        };
        Self::named(&Name::from(&call.name), &list.args)
    }
}

impl Surroundings<'_> {
    pub fn lateral_view(&self, mut rows: Rows, view: &ast::LateralView) -> Result<Rows> {
        crate::rules::check_size(&rows.plan)?;
        let call = Explode::of(&view.lateral_view)
            .ok_or_else(|| unsupported!("LATERAL VIEW with other than explode"))?;
        let call = Explode { is_outer: call.is_outer || view.outer, ..call };
        let (plan, added) = self.explode(&rows, &call, &view.lateral_col_alias)?;
        let qualifier = Some(Name::from(&view.lateral_view_name).parts.join(".").into());
        rows.scope.attributes.extend(
            added.into_iter().map(|added| Attribute { qualifier: qualifier.clone(), ..added }),
        );
        Ok(Rows { plan, scope: rows.scope })
    }

    /// Multiplies `rows` by the `explode` in a select list, if it has one, and gives that item's columns.
    pub fn explode_item(
        &self,
        rows: &mut Rows,
        select: &ast::Select,
    ) -> Result<Vec<(String, Typed)>> {
        let calls = select.projection.iter().filter_map(Explode::of_item);
        let Some((call, aliases)) = calls
            .at_most_one()
            .map_err(|_| unsupported!("more than one explode in a select list"))?
        else {
            return Ok(Vec::new());
        };
        let (plan, attributes) = self.explode(rows, &call, aliases)?;
        rows.plan = plan;
        Scope { attributes }.values(&self.context.session.zone)
    }

    /// The rows with columns for the elements, and those columns.
    pub fn explode(
        &self,
        rows: &Rows,
        call: &Explode,
        aliases: &[Ident],
    ) -> Result<(LogicalPlan, Vec<Attribute>)> {
        let [FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))] = call.arguments else {
            return Err(invalid!("explode takes one argument"));
        };
        let value = self.binder(&rows.scope, "in explode").expr(argument)?;
        let part = |function| functions::call(function, vec![value.clone()], self.context.session);
        let arrays = match value.data_type {
            arrow::datatypes::DataType::Map(..) => {
                vec![("key", part("map_keys")?), ("value", part("map_values")?)]
            }
            _ => vec![("col", value)],
        };
        if !aliases.is_empty() && aliases.len() != arrays.len() {
            return Err(invalid!(
                "explode gives {} columns here, not {}",
                arrays.len(),
                aliases.len()
            ));
        }
        let (mut added, mut columns) = (Vec::new(), columns_of(&rows.plan));
        for (index, (name, array)) in arrays.into_iter().enumerate() {
            let data_type = functions::element_type(&array)?;
            let name = aliases.get(index).map_or(name, |alias| &alias.value);
            let (attribute, definition) = Attribute::define(self.context, name.to_owned(), array);
            added.push(Attribute { data_type, ..attribute });
            columns.push(definition);
        }
        let nulls =
            if call.is_outer { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
        let lists = added.iter().map(|added| added.column.clone()).collect_vec();
        let plan = LogicalPlanBuilder::new(project(rows.plan.clone(), columns)?)
            .unnest_columns_with_options(lists, UnnestOptions::new().with_null_handling(nulls))?;
        Ok((plan.build()?, added))
    }
}
