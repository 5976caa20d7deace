//! From assignments and column lists to one value for each of the table's columns.

use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, lit};
use rowmark_spark::{StructMatch, from_datafusion};
use rowmark_sql::ast::{self, Spanned};
use rowmark_sql::{Assignment, Name, place_of};
use rowmark_table::{Error, Field, NameCase, Result, Type, repeat_value};

use super::set_fields::set_fields;
use super::target::{Target, TargetRows};
use crate::run::Run;

/// A column, or a field within one.
struct Destination<'a> {
    /// The column's index, then each field's index in its struct.
    path: Vec<usize>,
    field: &'a Field,
}

/// The row after `SET assignments`, whose values are expressions over `schema`.
pub(super) async fn updated_row(
    run: &Run<'_>,
    rows: &TargetRows,
    assignments: &[Assignment],
    schema: &DFSchema,
) -> Result<Vec<Expr>> {
    let mut assigned = resolve_all(run, rows, assignments, schema).await?;
    let value = |(index, column): (usize, &Expr)| {
        let within = assigned.extract_if(.., |(path, _)| path[0] == index);
        let mut within: Vec<_> = within.map(|(path, value)| (path[1..].to_vec(), value)).collect();
        match within.as_slice() {
            [] => column.clone(),
            [(path, _)] if path.is_empty() => within.remove(0).1,
            _ => set_fields(column.clone(), within),
        }
    };
    Ok(rows.columns.iter().enumerate().map(value).collect())
}

/// The row of a `MERGE` clause's `INSERT (columns) VALUES (values)`.
pub(super) async fn inserted_row(
    run: &Run<'_>,
    rows: &TargetRows,
    assignments: &[Assignment],
    schema: &DFSchema,
) -> Result<Vec<Expr>> {
    let mut values = vec![None; rows.columns.len()];
    for ((path, value), assignment) in
        resolve_all(run, rows, assignments, schema).await?.into_iter().zip(assignments)
    {
        if path.len() > 1 {
            let name = &assignment.target;
            return Err(Error::invalid(format!(
                "cannot insert into {name}: it is part of a column"
            ))
            .at(name.place));
        }
        values[path[0]] = Some(value);
    }
    with_defaults(run, &rows.target, values)
}

/// Gives each column without a value its default.
pub(super) fn with_defaults(
    run: &Run<'_>,
    target: &Target,
    values: Vec<Option<Expr>>,
) -> Result<Vec<Expr>> {
    let value = |(value, field): (Option<Expr>, &Field)| match value {
        Some(value) => Ok(value),
        None if field.required && field.write_default.is_none() => Err(Error::invalid(format!(
            "the column `{}` of {} needs a value: it is NOT NULL and has no default",
            field.name,
            target.info().name
        ))),
        None => default_of(run, field),
    };
    values.into_iter().zip(target.fields()).map(value).collect()
}

pub(super) fn default_of(run: &Run<'_>, field: &Field) -> Result<Expr> {
    let value =
        repeat_value(field.write_default.as_ref(), &run.flavor().data_type(&field.data_type), 1)?;
    ScalarValue::try_from_array(&value, 0).map(lit).map_err(from_datafusion)
}

pub(super) fn is_default_keyword(value: &ast::Expr) -> bool {
    matches!(value, ast::Expr::Identifier(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default"))
}

/// The index of the top-level column that `name` is.
pub(super) fn column_index(target: &Target, name: &Name, case: NameCase) -> Result<usize> {
    match locate(target, &name.parts, case).map_err(|error| error.at(name.place))?.path.as_slice() {
        [index] => Ok(*index),
        _ => {
            Err(Error::invalid(format!("{name} is part of a column, not a column")).at(name.place))
        }
    }
}

/// Each assignment's path and value, the value in the type of its destination.
async fn resolve_all(
    run: &Run<'_>,
    rows: &TargetRows,
    assignments: &[Assignment],
    schema: &DFSchema,
) -> Result<Vec<(Vec<usize>, Expr)>> {
    let planner = run.planner();
    let mut resolved: Vec<(Vec<usize>, Expr)> = Vec::new();
    for Assignment { target: name, value } in assignments {
        let Destination { path, field } = destination(rows, name, run.settings.semantics.case)?;
        let overlaps = |(earlier, _): &(Vec<usize>, Expr)| {
            earlier.starts_with(&path) || path.starts_with(earlier)
        };
        if let Some(earlier) = resolved.iter().position(overlaps) {
            let earlier = &assignments[earlier].target;
            let message =
                format!("{name} is assigned twice: it conflicts with the assignment to {earlier}");
            return Err(Error::invalid(message).at(name.place));
        }
        let value = if is_default_keyword(value) {
            default_of(run, field)?
        } else {
            let planned = planner.expr(value, schema).await?;
            let stored = planner.assign(planned, schema, field, StructMatch::ByName);
            stored.map_err(|error| error.at(place_of(value.span())).at(name.place))?
        };
        resolved.push((path, value));
    }
    Ok(resolved)
}

/// As in Spark, a name is first read as qualified by the table, and only then as a column's field.
fn destination<'a>(rows: &'a TargetRows, name: &Name, case: NameCase) -> Result<Destination<'a>> {
    let qualifier = &rows.qualifier.parts;
    let is_qualified = |length: &usize| {
        let (written, known) = (name.parts[..*length].iter().rev(), qualifier.iter().rev());
        written.zip(known).all(|(written, known)| case.same(written, known))
    };
    let qualifier_lengths =
        (1..name.parts.len().min(qualifier.len() + 1)).rev().filter(is_qualified);
    let mut readings = qualifier_lengths
        .chain([0])
        .map(|length| locate(&rows.target, &name.parts[length..], case));
    let first = readings.next().unwrap_or_else(|| Err(Error::internal("a name has no reading")));
    first
        .or_else(|error| readings.find_map(Result::ok).ok_or(error))
        .map_err(|error| error.at(name.place))
}

fn locate<'a>(target: &'a Target, parts: &[String], case: NameCase) -> Result<Destination<'a>> {
    let info = target.info();
    let fields = info.schema.resolve(parts, case).map_err(|error| error.context(&info.name))?;
    let mut siblings = target.fields();
    let mut path = Vec::new();
    for field in &fields {
        let Some(index) = siblings.iter().position(|sibling| sibling.id == field.id) else {
            let name = parts.join(".");
            return Err(Error::invalid(format!(
                "cannot assign to {name}: only the fields of structs can be set"
            )));
        };
        path.push(index);
        siblings = if let Type::Struct(children) = &field.data_type { children } else { &[] };
    }
    let field = fields.last().ok_or_else(|| Error::internal("a name has no parts"))?;
    Ok(Destination { path, field })
}
