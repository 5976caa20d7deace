//! What a table does to each new or changed row before it is written: it computes generated and
//! identity columns, and checks constraints.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, make_comparator};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{SortOptions, is_null};
use arrow::datatypes::{Int64Type, SchemaRef};
use itertools::Itertools;
use parking_lot::Mutex;
use rowmark_table::{
    Error, Field, Formula, Identity, Result, StoredForm, TableInfo, WriteRules, values_of,
};

use super::stored_sql::{RowFunction, RowScope};
use crate::arrays::batch_of;
use crate::run::Run;

pub(super) struct RowRules {
    /// What it was planned from.
    pub(super) definition: (TableInfo, WriteRules),
    columns: SchemaRef,
    /// By column index. The order is that of the columns' flags in a [`Row`](super::row::Row).
    computed: Vec<(usize, Computed)>,
    form: StoredForm,
    constraints: Vec<RowFunction>,
}

enum Computed {
    Generated(RowFunction),
    Identity(Counter),
}

/// Shared by all the tasks of a statement.
struct Counter {
    field: Field,
    identity: Identity,
    last: Mutex<Option<i64>>,
}

impl RowRules {
    /// `None` if the table has no such rule.
    pub(super) async fn plan(
        run: &Run<'_>,
        info: &TableInfo,
        rules: &WriteRules,
    ) -> Result<Option<Self>> {
        let fields = &info.schema.fields;
        let form = StoredForm::of(info, rules);
        if form.is_plain() && rules.constraints.is_empty() && !fields.iter().any(Field::is_computed)
        {
            return Ok(None);
        }
        let scope = RowScope::new(run, info)?;
        let mut computed = Vec::new();
        for (index, field) in fields.iter().enumerate() {
            match &field.formula {
                Some(Formula::Generated(sql)) => {
                    let generator = generator(&scope, fields, field, sql).await?;
                    computed.push((index, Computed::Generated(generator)));
                }
                Some(Formula::Identity(identity)) => {
                    let last = Mutex::new(identity.last);
                    let counter = Counter { field: field.clone(), identity: *identity, last };
                    computed.push((index, Computed::Identity(counter)));
                }
                Some(Formula::Default(_)) | None => {}
            }
        }
        let mut constraints = Vec::new();
        for constraint in &rules.constraints {
            constraints.push(scope.constraint(constraint).await?);
        }
        let definition = (info.clone(), rules.clone());
        Ok(Some(Self { definition, columns: scope.columns, computed, form, constraints }))
    }

    /// Takes the columns of a [`Row`](super::row::Row) and any after them. Gives the table's
    /// columns as they are to be stored, and those after.
    pub(super) fn apply(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        let (values, rest) = columns.split_at(self.columns.fields().len());
        let (flags, rest) = rest.split_at(self.computed.len());
        let computed = || self.computed.iter().zip(flags.iter().map(|flag| flag.as_boolean()));
        let stored = |index, values: &_| self.form.apply(self.name_of(index), values);
        let mut values: Vec<_> =
            values.iter().enumerate().map(|(index, it)| stored(index, it)).try_collect()?;
        for ((index, column), is_given) in computed() {
            if let Computed::Identity(counter) = column {
                values[*index] = counter.fill(&values[*index], is_given)?;
            }
        }

        let given = batch_of(&self.columns, values.clone(), rows)?;
        for ((index, column), is_given) in computed() {
            let Computed::Generated(generator) = column else { continue };
            let generated = stored(*index, &generator.evaluate(&given)?)?;
            if let Some(row) = first_difference(&values[*index], &generated, is_given)? {
                return Err(generator.violation(&given, row, Some(*index)));
            }
            values[*index] = match is_given.null_count() {
                0 => generated,
                _ => zip(&is_null(is_given)?, &values[*index], &generated)?,
            };
        }

        let complete = batch_of(&self.columns, values, rows)?;
        self.constraints.iter().try_for_each(|constraint| constraint.check(&complete))?;
        Ok([complete.columns(), rest].concat())
    }

    fn name_of(&self, index: usize) -> &str {
        &self.definition.0.schema.fields[index].name
    }

    pub(super) fn has_counter(&self) -> bool {
        self.computed.iter().any(|(_, column)| matches!(column, Computed::Identity(_)))
    }

    /// The indices of the columns that the rules read, with repeats.
    pub(super) fn inputs(&self) -> impl Iterator<Item = usize> {
        let functions = self.generators().map(|(_, it)| it).chain(&self.constraints);
        // A value that a generated column keeps, or is given, is compared with the computed one.
        let generated = self.generators().map(|(index, _)| index);
        functions.flat_map(|function| function.inputs.iter().copied()).chain(generated)
    }

    /// The generated columns that depend on any of `columns`.
    pub(super) fn generated_from(&self, columns: &[usize]) -> Vec<usize> {
        let depends = |it: &RowFunction| it.inputs.iter().any(|input| columns.contains(input));
        self.generators().filter(|(_, it)| depends(it)).map(|(index, _)| index).collect()
    }

    fn generators(&self) -> impl Iterator<Item = (usize, &RowFunction)> {
        self.computed.iter().filter_map(|(index, column)| match column {
            Computed::Generated(generator) => Some((*index, generator)),
            Computed::Identity(_) => None,
        })
    }

    /// The furthest value of each identity column that got any, by field id.
    pub(super) fn last_identities(&self) -> BTreeMap<i32, i64> {
        let last = |(_, column): &(usize, Computed)| match column {
            Computed::Identity(Counter { field, identity, last }) => {
                let last = last.lock().filter(|last| Some(*last) != identity.last)?;
                Some((field.id, last))
            }
            Computed::Generated(_) => None,
        };
        self.computed.iter().filter_map(last).collect()
    }
}

/// The function behind `field`, one of `fields`.
pub(super) async fn generator(
    scope: &RowScope<'_>,
    fields: &[Field],
    field: &Field,
    sql: &str,
) -> Result<RowFunction> {
    let generator = scope.generator(field, sql).await?;
    let mut inputs = generator.inputs.iter().map(|index| &fields[*index]);
    match inputs.find(|input| matches!(input.formula, Some(Formula::Generated(_)))) {
        Some(input) => Err(Error::invalid(format!(
            "the generated column `{}` cannot depend on the generated column `{}`",
            field.name, input.name
        ))),
        None => Ok(generator),
    }
}

impl Counter {
    fn fill(&self, values: &ArrayRef, is_given: &BooleanArray) -> Result<ArrayRef> {
        let name = &self.field.name;
        if !self.identity.allows_explicit && is_given.true_count() > 0 {
            return Err(Error::invalid(format!(
                "the column `{name}` is GENERATED ALWAYS AS IDENTITY, so it cannot be given a value"
            ))
            .with_hint("leave it out of the list of columns"));
        }
        let values = values.as_primitive_opt::<Int64Type>().ok_or_else(|| {
            Error::unsupported(format!("the identity column `{name}` is not a bigint"))
        })?;
        let mut last = self.last.lock();
        let value = |(value, is_given): (Option<i64>, Option<bool>)| {
            if is_given == Some(false) {
                *last = Some(self.after(*last).ok_or_else(|| {
                    Error::invalid(format!("the identity column `{name}` has run out of values"))
                })?);
                return Ok(*last);
            }
            Ok(value)
        };
        Ok(Arc::new(values.iter().zip(is_given).map(value).collect::<Result<Int64Array>>()?))
    }

    /// The first of the column's values beyond `last`, which need not be one of them.
    fn after(&self, last: Option<i64>) -> Option<i64> {
        let Some(last) = last else { return Some(self.identity.start) };
        let (start, step) = (i128::from(self.identity.start), i128::from(self.identity.step));
        let taken = ((i128::from(last) - start) * step.signum()).checked_div_euclid(step.abs())?;
        i64::try_from(start + (taken + 1).max(0) * step).ok()
    }
}

/// The first row that `is_given` a value other than the generated one.
fn first_difference(
    given: &ArrayRef,
    generated: &ArrayRef,
    is_given: &BooleanArray,
) -> Result<Option<usize>> {
    if is_given.true_count() == 0 {
        return Ok(None);
    }
    let compare = make_comparator(given, generated, SortOptions::default())?;
    // Arrow tells -0.0 from 0.0, and one NaN from another. SQL does not.
    let are_equal_floats = |row: usize| {
        let value = |column: &ArrayRef| values_of(&column.slice(row, 1)).ok();
        given.data_type().is_floating() && value(given) == value(generated)
    };
    let mut rows = is_given.iter().positions(|is_given| is_given == Some(true));
    Ok(rows.find(|row| compare(*row, *row).is_ne() && !are_equal_floats(*row)))
}
