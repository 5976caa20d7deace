//! The row that a statement writes, from what it says about each column.

use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, lit, when};
use rowmark_spark::from_datafusion;
use rowmark_sql::{names_in, parse_expression};
use rowmark_table::{Error, Field, Formula, NameCase, Result, repeat_value};

use super::stored_sql::stored_value;
use super::target::Target;
use crate::run::Run;

/// A value for each of the table's columns, then a flag for each that the table computes: TRUE if
/// the statement gave the value, FALSE if it asks for one, and NULL if the row keeps the one it has.
pub(super) type Row = Vec<Expr>;

/// What a statement says about one column. Values are of the column's type.
#[derive(Clone)]
pub(super) enum Cell {
    /// Nothing, or `DEFAULT`.
    Default,
    /// That it stays as it is.
    Kept(Expr),
    Given(Expr),
    /// `DEFAULT` in some rows of `VALUES`.
    Mixed {
        value: Expr,
        is_default: Expr,
    },
}

pub(super) async fn row_of(run: &Run<'_>, target: &Target, cells: Vec<Cell>) -> Result<Row> {
    let (mut values, mut flags) = (Vec::new(), Vec::new());
    let fields = || cells.iter().zip(target.fields());
    let changed: Vec<_> = fields().filter(|(cell, _)| !matches!(cell, Cell::Kept(_))).collect();
    for (cell, field) in fields() {
        let (value, is_given) = match cell.clone() {
            Cell::Default if field.required && !has_default(field) => {
                return Err(Error::invalid(format!(
                    "the column `{}` of {} needs a value: it is NOT NULL and has no default",
                    field.name,
                    target.info().name
                )));
            }
            Cell::Default => (default_of(run, field).await?, lit(false)),
            Cell::Kept(value) if changed.iter().any(|(_, input)| may_depend_on(field, input)) => {
                (value, lit(false))
            }
            Cell::Kept(value) => (value, lit(ScalarValue::Boolean(None))),
            Cell::Given(value) => (value, lit(true)),
            Cell::Mixed { value, is_default } => {
                let either =
                    when(is_default.clone(), default_of(run, field).await?).otherwise(value);
                (either.map_err(from_datafusion)?, !is_default)
            }
        };
        values.push(value);
        flags.extend(field.is_computed().then_some(is_given));
    }
    Ok([values, flags].concat())
}

/// NULL for a column that the table computes.
pub(super) async fn default_of(run: &Run<'_>, field: &Field) -> Result<Expr> {
    if let Some(Formula::Default(sql)) = &field.formula {
        let value = stored_value(run, sql, &DFSchema::empty(), field).await;
        let title = || format!("the default of `{}` ({sql})", field.name);
        return value.map_err(|error| error.unplaced().context(title()));
    }
    let data_type = run.flavor().data_type(&field.data_type);
    let value = repeat_value(field.write_default.as_ref(), &data_type, 1)?;
    ScalarValue::try_from_array(&value, 0).map(lit).map_err(from_datafusion)
}

/// A generated column whose inputs stay is not computed again: in another time zone than its
/// writer's, the result could differ.
fn may_depend_on(column: &Field, input: &Field) -> bool {
    let Some(Formula::Generated(sql)) = &column.formula else { return false };
    let is_input =
        |path: &Vec<String>| path.first().is_some_and(|it| NameCase::Ignore.same(it, &input.name));
    parse_expression(sql).ok().is_none_or(|parsed| names_in(&parsed).iter().any(is_input))
}

fn has_default(field: &Field) -> bool {
    field.write_default.is_some() || field.formula.is_some()
}
