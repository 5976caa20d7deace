//! A copy-on-write `UPDATE` that changes rows where they are, as their files are rewritten. The
//! columns that it does not change are then never decoded.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, new_null_array};
use arrow::compute::{filter, interleave, nullif};
use arrow::datatypes::SchemaRef;
use datafusion::common::DFSchema;
use datafusion::physical_plan::PhysicalExpr;
use itertools::Itertools;
use rowmark_spark::{evaluator, from_datafusion};
use rowmark_table::{Field, Filter, LiveFile, Result, RowSet};

use super::row::Row;
use super::row_rules::RowRules;
use super::splice::is_large;
use super::stored_sql::has_subquery;
use super::target::TargetRows;
use crate::arrays::batch_of;
use crate::run::Run;
use crate::scan::{Column, ColumnKind, PlacedRows};
use crate::write::to_stored;

#[derive(Clone)]
pub(crate) struct Patch {
    /// The table's columns.
    fields: Vec<Field>,
    schema: SchemaRef,
    row: Vec<Arc<dyn PhysicalExpr>>,
    rules: Option<Arc<RowRules>>,
    /// The indices of the columns that the new values and the rules read.
    inputs: Vec<usize>,
    outputs: Vec<usize>,
}

impl Patch {
    /// The patch that makes `row` of each row that changes. `None` if it would save nothing, or if
    /// the statement needs more than each row by itself, or could move a row.
    pub(super) async fn plan(run: &Run<'_>, rows: &TargetRows, row: &Row) -> Result<Option<Self>> {
        let (target, info) = (&rows.target, rows.target.info());
        let is_kept = |index: usize| row[index] == rows.columns[index];
        let assigned = (0..rows.columns.len()).filter(|index| !is_kept(*index)).collect_vec();
        let read = assigned.iter().flat_map(|index| row[*index].column_refs());
        let read =
            read.map(|column| rows.columns.iter().position(|it| it.try_as_col() == Some(column)));
        let Some(mut inputs) = read.collect::<Option<Vec<_>>>() else { return Ok(None) };
        if !run.settings.splices
            || target.rules.change_feed.is_some()
            || !info.sort_order.fields.is_empty()
            || row.iter().any(has_subquery)
        {
            return Ok(None);
        }

        let rules = RowRules::plan(run, info, &target.rules).await?;
        let mut outputs = assigned;
        if let Some(rules) = &rules {
            outputs.extend(rules.generated_from(&outputs));
            inputs.extend(rules.inputs());
        }
        let mut changed = outputs.iter().flat_map(|index| target.fields()[*index].descendants());
        let is_partitioned_by =
            |field: &Field| info.partition_spec.fields.iter().any(|by| by.source_id == field.id);
        if changed.any(is_partitioned_by) {
            return Ok(None);
        }
        let files = target.snapshot.plan(&Filter::True).await?.files;
        let is_worth_it =
            |live: &LiveFile| is_large(live.file.row_count, live.file.size, &target.rules.layout);
        let bytes = files.iter().map(|live| live.file.size).sum();
        if run.placer_for(bytes).is_some()
            || !files.iter().any(is_worth_it)
            || !files.iter().all(|live| target.has_present_spec(live))
        {
            return Ok(None);
        }

        let columns = rows.plan.schema().iter().take(rows.columns.len());
        let columns = columns.map(|(qualifier, field)| (qualifier.cloned(), field.clone()));
        let schema = DFSchema::new_with_metadata(columns.collect(), HashMap::new());
        let schema = Arc::new(schema.map_err(from_datafusion)?);
        let row = row.iter().map(|value| evaluator(value.clone(), &schema, &run.state));
        Ok(Some(Self {
            fields: target.fields().to_vec(),
            row: row.try_collect().map_err(from_datafusion)?,
            schema: schema.inner().clone(),
            rules: rules.map(Arc::new),
            inputs: inputs.into_iter().unique().collect(),
            outputs,
        }))
    }

    pub(super) fn changes(&self, field: &Field) -> bool {
        self.output(field).is_some()
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = &Field> {
        self.inputs.iter().map(|index| &self.fields[*index])
    }

    /// Changes the rows of `stored` that are at `changed` positions. `batch` has the same rows,
    /// with `columns`: first those of `stored`, and among them all the inputs.
    pub(super) fn apply(
        &self,
        columns: &[Column],
        batch: &PlacedRows,
        changed: &RowSet,
        stored: &mut [ArrayRef],
    ) -> Result<()> {
        let is_changed =
            BooleanArray::from_unary(&batch.positions, |at| changed.contains(at as u64));
        if is_changed.true_count() == 0 {
            return Ok(());
        }
        let new = self.new_rows(columns, batch, &is_changed)?;
        let sources = is_changed.values().iter().enumerate().scan(0, |taken, (row, is_changed)| {
            *taken += usize::from(is_changed);
            Some(if is_changed { (1, *taken - 1) } else { (0, row) })
        });
        let sources = sources.collect_vec();
        for (column, old) in columns.iter().zip(stored) {
            match &column.kind {
                ColumnKind::Stored(field) => {
                    if let Some(index) = self.output(field) {
                        *old = interleave(&[old, &to_stored(&new[index], field)?], &sources)?;
                    }
                }
                // A changed row inherits this commit's sequence number.
                ColumnKind::LastUpdated(_) => *old = nullif(old, &is_changed)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// The table's columns after the update. Only the outputs are sure to be right.
    fn new_rows(
        &self,
        columns: &[Column],
        batch: &PlacedRows,
        is_changed: &BooleanArray,
    ) -> Result<Vec<ArrayRef>> {
        let rows = is_changed.true_count();
        let input = |(index, field): (usize, &Field)| {
            let place =
                columns.iter().position(|it| it.field().is_some_and(|it| it.id == field.id));
            match place.filter(|_| self.inputs.contains(&index)) {
                Some(place) => filter(&batch.columns[place], is_changed),
                None => Ok(new_null_array(self.schema.field(index).data_type(), rows)),
            }
        };
        let old = self.fields.iter().enumerate().map(input).try_collect()?;
        let old = batch_of(&self.schema, old, rows)?;
        let new = self.row.iter().map(|value| value.evaluate(&old)?.into_array(rows));
        let new: Vec<_> = new.try_collect().map_err(from_datafusion)?;
        match &self.rules {
            Some(rules) => rules.apply(&new, rows),
            None => Ok(new),
        }
    }

    fn output(&self, field: &Field) -> Option<usize> {
        self.outputs.iter().copied().find(|index| self.fields[*index].id == field.id)
    }
}
