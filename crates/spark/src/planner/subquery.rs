//! Subqueries within expressions. [`crate::rules`] later makes joins of them.

use std::sync::Arc;

use datafusion::common::Spans;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{Expr, LogicalPlan, ScalarUDF, Subquery};
use itertools::Itertools;
use rowmark_sql::ast;

use super::expr::Binder;
use super::query::Surroundings;
use super::scope::Rows;
use crate::error::{Result, invalid};
use crate::functions;
use crate::kernel::Kernel;
use crate::plans::outer_references;
use crate::typed::Typed;
use crate::types::{self, BOOLEAN};

impl Binder<'_> {
    pub fn exists(&self, query: &ast::Query) -> Result<Typed> {
        let subquery = subquery(self.nested(query)?.plan)?;
        Ok(Typed::new(Expr::Exists(Exists::new(subquery, false)), BOOLEAN))
    }

    pub fn scalar_subquery(&self, query: &ast::Query) -> Result<Typed> {
        let Rows { plan, scope } = self.nested(query)?;
        let [column] = &scope.attributes[..] else {
            return Err(invalid!(
                "a subquery that is used as a value must have one column, not {}",
                scope.attributes.len()
            ));
        };
        Ok(Typed::new(Expr::ScalarSubquery(subquery(plan)?), column.data_type.clone()))
    }

    pub fn in_subquery(&self, left: &ast::Expr, query: &ast::Query) -> Result<Typed> {
        let rows = self.nested(query)?;
        let columns = rows.scope.values(&self.session().zone)?;
        let needles = self.needles(left, columns.len())?;
        if needles.len() != columns.len() {
            return Err(invalid!(
                "IN has {} values on its left and {} columns in its subquery",
                needles.len(),
                columns.len()
            ));
        }
        let pairs = needles.into_iter().zip(columns).map(|(needle, (name, column))| {
            let common = match types::common([&needle.data_type, &column.data_type])? {
                arrow::datatypes::DataType::Null => BOOLEAN,
                common => common,
            };
            Ok((
                needle.repeatable("IN")?.cast(&common)?.into_key()?.expr,
                (name, column.cast(&common)?.into_key()?),
            ))
        });
        let (needles, columns): (Vec<_>, Vec<_>) = pairs.collect::<Result<_>>()?;
        let left = needles.into_iter().exactly_one().unwrap_or_else(|several| {
            let row =
                Kernel::new("row", BOOLEAN, |_| Err(invalid!("this IN cannot be evaluated here")));
            ScalarUDF::new_from_impl(row.infallible()).call(several.collect())
        });
        let subquery = subquery(Rows::project(self.around.context, rows.plan, columns)?.plan)?;
        Ok(Typed::new(Expr::InSubquery(InSubquery::new(Box::new(left), subquery, false)), BOOLEAN))
    }

    fn needles(&self, left: &ast::Expr, wanted: usize) -> Result<Vec<Typed>> {
        if let ast::Expr::Tuple(values) = left {
            return self.exprs(values);
        }
        let value = self.expr(left)?;
        let fields = functions::all_fields(&value).filter(|_| wanted > 1);
        Ok(fields.map_or_else(
            || vec![value],
            |fields| fields.into_iter().map(|(_, field)| field).collect(),
        ))
    }

    /// As in Spark, a subquery sees the query around it but not those further out.
    fn nested(&self, query: &ast::Query) -> Result<Rows> {
        Surroundings { outer: Some(self.scope), ..self.around.clone() }.query(query)
    }
}

fn subquery(plan: LogicalPlan) -> Result<Subquery> {
    Ok(Subquery {
        outer_ref_columns: outer_references(&plan)?,
        subquery: Arc::new(plan),
        spans: Spans::new(),
    })
}
