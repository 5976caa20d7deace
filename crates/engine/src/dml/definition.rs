//! The checks that a new definition has to pass before it is committed.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use itertools::Itertools;
use rowmark_spark::from_datafusion;
use rowmark_table::{Filter, Formula, Result, Snapshot};

use super::row_rules::generator;
use super::stored_sql::RowScope;
use crate::arrays::batch_of;
use crate::run::Run;
use crate::scan::{Column, Provider};

pub(super) async fn check(run: &Run<'_>, draft: &Arc<dyn Snapshot>) -> Result<()> {
    check_generators(run, draft.as_ref()).await?;
    check_rows(run, draft).await
}

/// Only a table without rows can have new generated columns. Any other has to stay open to
/// changes even if another engine gave it a function that we lack.
async fn check_generators(run: &Run<'_>, draft: &dyn Snapshot) -> Result<()> {
    let fields = &draft.info().schema.fields;
    let generated = fields.iter().filter_map(|field| match &field.formula {
        Some(Formula::Generated(sql)) => Some((field, sql)),
        _ => None,
    });
    let generated = generated.collect_vec();
    if generated.is_empty() || draft.plan(&Filter::False).await?.files_pruned > 0 {
        return Ok(());
    }
    let scope = RowScope::new(run, draft.info())?;
    for (field, sql) in generated {
        generator(&scope, fields, field, sql).await?;
        scope.check_type(field, sql).await?;
    }
    Ok(())
}

/// Tries the draft's new constraints on the rows that it has.
async fn check_rows(run: &Run<'_>, draft: &Arc<dyn Snapshot>) -> Result<()> {
    let unproven = draft.unproven();
    if unproven.is_empty() {
        return Ok(());
    }
    let scope = RowScope::new(run, draft.info())?;
    let mut conditions = Vec::new();
    for constraint in &unproven {
        conditions.push(scope.constraint(constraint).await?);
    }
    let read = conditions.iter().flat_map(|it| it.inputs.iter().copied()).unique().collect_vec();
    let columns = read.iter().map(|index| Column::stored(&draft.info().schema.fields[*index]));

    let table = run.pin_snapshot(draft.clone());
    let files = table.plan(&Filter::True).await?;
    let provider = Provider::new(&table, Vec::new());
    let scan = provider.scan_files(&run.state, files, columns.collect(), &[], None)?;
    let mut batches = execute_stream(scan, run.task_context()).map_err(from_datafusion)?;
    while let Some(batch) = batches.try_next().await.map_err(from_datafusion)? {
        let rows = batch_of(&scope.columns, widened(&batch, &read, &scope), batch.num_rows())?;
        conditions.iter().try_for_each(|condition| condition.check(&rows))?;
    }
    Ok(())
}

/// All of the table's columns, with NULL for those that are not among the `read` ones of `batch`.
fn widened(batch: &RecordBatch, read: &[usize], scope: &RowScope<'_>) -> Vec<ArrayRef> {
    let fields = scope.columns.fields().iter().enumerate();
    let columns = fields.map(|(index, field)| match read.iter().position(|it| *it == index) {
        Some(place) => batch.column(place).clone(),
        None => new_null_array(field.data_type(), batch.num_rows()),
    });
    columns.collect()
}
