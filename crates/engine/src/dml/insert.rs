//! `INSERT INTO`, `INSERT OVERWRITE`, and the rows of `CREATE TABLE AS SELECT`.

use std::borrow::Cow;

use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, binary_expr, lit};
use itertools::Itertools;
use rowmark_spark::{StructMatch, from_datafusion};
use rowmark_sql::{Insert, InsertColumns, Name, ast};
use rowmark_table::{Error, Operation, Result, StoredForm, Transform, WriteMode};

use super::assignments::{column_index, is_default_keyword};
use super::delete::kill_rows;
use super::plan::{Shape, Step, WritePlan};
use super::row::{Cell, Row, row_of};
use super::target::{Target, columns_of};
use crate::run::Run;

/// A column of the query.
struct Input {
    name: String,
    value: Expr,
    /// TRUE in the rows of `VALUES` that say `DEFAULT` here.
    is_default: Option<Expr>,
}

pub(super) async fn plan(
    run: &Run<'_>,
    target: &Target,
    table: &Name,
    insert: &Insert,
) -> Result<WritePlan> {
    let (query, defaulted) = with_default_flags(&insert.query);
    let query = run.query(&query).await?;
    let fixed = partition_values(run, target, &insert.partition).await?;
    let inputs = inputs_of(&query, &defaulted);
    let values = row(run, target, &query, inputs, &insert.columns, &fixed).await;
    let values = values.map_err(|error| error.at(table.place))?;
    let step = Step::new(run, target, Shape::New, query, values).await?;

    let operation = if insert.overwrite { Operation::Overwrite } else { Operation::Insert };
    let mut plan = WritePlan::new(target, operation, WriteMode::CopyOnWrite).with_step(step);
    if !insert.overwrite {
        return Ok(plan);
    }
    let partition_columns = target
        .info()
        .partition_spec
        .fields
        .iter()
        .filter(|by| by.transform != Transform::Void)
        .count();
    if run.settings.dynamic_overwrite && fixed.iter().flatten().count() < partition_columns {
        plan.replaces_partitions = true;
        return Ok(plan);
    }
    let rows = target.rows(run, table)?;
    let is_in_partition = rows.columns.iter().zip(fixed).filter_map(|(column, value)| {
        Some(binary_expr(column.clone(), Operator::IsNotDistinctFrom, value?))
    });
    kill_rows(run, &rows, conjunction(is_in_partition), plan).await
}

pub(super) async fn plan_first_rows(
    run: &Run<'_>,
    target: &Target,
    query: LogicalPlan,
) -> Result<WritePlan> {
    let no_values = vec![None; target.fields().len()];
    let inputs = inputs_of(&query, &[]);
    let values = row(run, target, &query, inputs, &InsertColumns::ByPosition, &no_values).await?;
    let step = Step::new(run, target, Shape::New, query, values).await?;
    Ok(WritePlan::new(target, Operation::Define, WriteMode::CopyOnWrite).with_step(step))
}

/// The row that has the `fixed` values of `PARTITION`, the query's, and defaults for the rest.
async fn row(
    run: &Run<'_>,
    target: &Target,
    query: &LogicalPlan,
    inputs: Vec<Input>,
    columns: &InsertColumns,
    fixed: &[Option<Expr>],
) -> Result<Row> {
    let (case, fields) = (run.settings.semantics.case, target.fields());
    let destinations: Vec<usize> = match columns {
        InsertColumns::ByPosition => {
            let mut open = fixed.iter().positions(Option::is_none).collect_vec();
            // The last columns may be left out if the table has formulas for them all.
            if open.iter().skip(inputs.len()).all(|index| fields[*index].formula.is_some()) {
                open.truncate(inputs.len());
            }
            open
        }
        InsertColumns::Listed(names) => {
            names.iter().map(|name| column_index(target, name, case)).try_collect()?
        }
        InsertColumns::ByName => {
            let name = |input: &Input| Name { parts: vec![input.name.clone()], place: None };
            inputs.iter().map(|input| column_index(target, &name(input), case)).try_collect()?
        }
    };
    if destinations.len() != inputs.len() {
        let (excess, table) = (
            if inputs.len() > destinations.len() { "too many" } else { "not enough" },
            &target.info().name,
        );
        let names = destinations.iter().map(|index| &fields[*index].name).join(", ");
        let message = format!(
            "{excess} columns for {table}: got {}, but needs {} ({names})",
            inputs.len(),
            destinations.len()
        );
        return Err(Error::invalid(message));
    }

    let structs = || {
        if *columns == InsertColumns::ByPosition {
            StructMatch::ByPosition
        } else {
            StructMatch::ByName
        }
    };
    let mut cells =
        fixed.iter().map(|value| value.clone().map_or(Cell::Default, Cell::Given)).collect_vec();
    for (input, index) in inputs.into_iter().zip(destinations) {
        let field = &fields[index];
        let value = target.assign(run, input.value, query.schema(), field, structs())?;
        let cell = match input.is_default {
            Some(is_default) => Cell::Mixed { value, is_default },
            None => Cell::Given(value),
        };
        if !matches!(std::mem::replace(&mut cells[index], cell), Cell::Default) {
            return Err(Error::invalid(format!("the column `{}` is given twice", field.name)));
        }
    }
    row_of(run, target, cells).await
}

/// For each of the table's columns, the constant that `PARTITION (column = value)` gives it.
async fn partition_values(
    run: &Run<'_>,
    target: &Target,
    partition: &[(Name, Option<ast::Expr>)],
) -> Result<Vec<Option<Expr>>> {
    let (planner, no_columns) = (run.planner(), DFSchema::empty());
    let form = StoredForm::of(target.info(), &target.rules);
    let mut values = vec![None; target.fields().len()];
    for (name, value) in partition {
        let index = column_index(target, name, run.settings.semantics.case)?;
        let field = &target.fields()[index];
        let mut partition_fields = target.info().partition_spec.fields.iter();
        if !partition_fields
            .any(|by| by.source_id == field.id && by.transform == Transform::Identity)
        {
            return Err(Error::invalid(format!(
                "{name} is not a partition column of {}",
                target.info().name
            ))
            .at(name.place));
        }
        let Some(value) = value else { continue };
        let value =
            planner.cast(planner.expr(value, &no_columns).await?, &no_columns, &field.data_type)?;
        let value = match value.as_literal() {
            Some(constant) if !form.is_plain() => {
                let stored =
                    form.apply(&field.name, &constant.to_array().map_err(from_datafusion)?)?;
                lit(ScalarValue::try_from_array(&stored, 0).map_err(from_datafusion)?)
            }
            _ => value,
        };
        if values[index].replace(value).is_some() {
            return Err(Error::invalid(format!("the partition column {name} is given twice"))
                .at(name.place));
        }
    }
    Ok(values)
}

/// Replaces `DEFAULT` in `VALUES` with NULL, and adds a column of flags for each column that had
/// one, since the default's type may have nothing in common with the other rows' values. Returns
/// the indices of those columns.
fn with_default_flags(query: &ast::Query) -> (Cow<'_, ast::Query>, Vec<usize>) {
    let ast::SetExpr::Values(values) = query.body.as_ref() else {
        return (Cow::Borrowed(query), Vec::new());
    };
    let defaulted: Vec<usize> = values
        .rows
        .iter()
        .flat_map(|row| row.iter().positions(is_default_keyword))
        .sorted()
        .dedup()
        .collect();
    if defaulted.is_empty() {
        return (Cow::Borrowed(query), defaulted);
    }
    let mut values = values.clone();
    for row in &mut values.rows {
        for index in &defaulted {
            let keyword = row.get_mut(*index).filter(|value| is_default_keyword(value));
            let is_default =
                keyword.map(|keyword| *keyword = ast::Expr::value(ast::Value::Null)).is_some();
            row.push(ast::Expr::value(ast::Value::Boolean(is_default)));
        }
    }
    (
        Cow::Owned(ast::Query { body: Box::new(ast::SetExpr::Values(values)), ..query.clone() }),
        defaulted,
    )
}

fn inputs_of(query: &LogicalPlan, defaulted: &[usize]) -> Vec<Input> {
    let mut columns = columns_of(query);
    let flags = columns.split_off(columns.len() - defaulted.len());
    let input = |(index, value): (usize, Expr)| Input {
        name: query.schema().field(index).name().clone(),
        value,
        is_default: defaulted
            .iter()
            .position(|column| *column == index)
            .map(|flag| flags[flag].clone()),
    };
    columns.into_iter().enumerate().map(input).collect()
}
