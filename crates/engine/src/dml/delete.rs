//! `DELETE` and `TRUNCATE`.

use std::sync::Arc;

use arrow::array::{Int32Array, Int64Array};
use datafusion::catalog::TableProvider;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use rowmark_spark::from_datafusion;
use rowmark_sql::ast;
use rowmark_table::{LiveFile, Match, Operation, Result, RowSet, WriteMode};

use super::keys::where_clause;
use super::plan::{Shape, Step, WritePlan, filtered};
use super::target::{Target, TargetRows};
use crate::arrays::batch_of;
use crate::remote::placed;
use crate::run::Run;
use crate::scan::schema_of;
use crate::spill::{Leaf, stream_of};

pub(super) async fn plan(
    run: &Run<'_>,
    rows: &TargetRows,
    condition: Option<&ast::Expr>,
) -> Result<WritePlan> {
    rows.target.check_removable()?;
    let mode = match condition {
        Some(_) => rows.target.mode(run, Operation::Delete)?,
        // No row will be marked, so it does not matter whether the table could record that.
        None => WriteMode::CopyOnWrite,
    };
    let plan = WritePlan::new(&rows.target, Operation::Delete, mode);
    kill_rows(run, rows, where_clause(run, rows, condition).await?, plan).await
}

/// The death of exactly these rows, which are alive. They are marked if the table can record that.
pub(crate) fn plan_positions(target: &Target, rows: Vec<(LiveFile, RowSet)>) -> Result<WritePlan> {
    target.check_removable()?;
    let mode = match target.rules.marks_refusal {
        None => WriteMode::MergeOnRead,
        Some(_) => WriteMode::CopyOnWrite,
    };
    let (files, positions): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let schema = schema_of(&Target::address_columns(), &target.table.flavor);
    let batch = |((number, _), rows): ((i32, LiveFile), RowSet)| {
        let positions = Int64Array::from_iter_values(rows.iter().map(u64::cast_signed));
        let (count, numbers) = (positions.len(), Int32Array::from_value(number, positions.len()));
        batch_of(&schema, vec![Arc::new(numbers), Arc::new(positions)], count)
    };
    let batches = target.table.number(files).into_iter().zip(positions).map(batch);
    let rows = Leaf::once(schema.clone(), vec![stream_of(batches.collect::<Result<_>>()?)]);
    Ok(WritePlan::new(target, Operation::Delete, mode).with_step(Step { rows, shape: Shape::Dead }))
}

/// Adds the death of the rows that meet `condition` to `plan`.
pub(super) async fn kill_rows(
    run: &Run<'_>,
    rows: &TargetRows,
    condition: Option<Expr>,
    mut plan: WritePlan,
) -> Result<WritePlan> {
    let doomed = filtered(rows.plan.clone(), condition)?;
    let addresses = vec![rows.file.clone(), rows.position.clone()];
    let optimised = LogicalPlanBuilder::from(doomed.clone())
        .project(addresses.clone())
        .and_then(|query| run.state.optimize(query.plan()))
        .map_err(from_datafusion)?;
    let Some(predicates) = sole_predicates(&optimised, rows) else {
        return Ok(
            plan.with_step(Step::new(run, &rows.target, Shape::Dead, doomed, addresses).await?)
        );
    };

    let filter = rows.provider.filter(predicates);
    let mut files = rows.target.table.plan(&filter).await?;
    let is_covered = |live: &mut LiveFile| filter.test(live.file.as_ref()) == Match::All;
    plan.dropped = files.files.extract_if(.., is_covered).collect();
    let scan =
        rows.provider.scan_files(&run.state, files, Target::address_columns(), predicates, None)?;
    Ok(plan.with_step(Step { rows: placed(scan, &run.state).await?, shape: Shape::Dead }))
}

/// The predicates of the scan, if `query` does nothing but scan the target.
fn sole_predicates<'a>(query: &'a LogicalPlan, rows: &TargetRows) -> Option<&'a [Expr]> {
    match query {
        LogicalPlan::Projection(projection) => sole_predicates(&projection.input, rows),
        LogicalPlan::SubqueryAlias(alias) => sole_predicates(&alias.input, rows),
        LogicalPlan::TableScan(scan) if scan.fetch.is_none() => {
            let target: Arc<dyn TableProvider> = rows.provider.clone();
            Arc::ptr_eq(&source_as_provider(&scan.source).ok()?, &target).then_some(&scan.filters)
        }
        _ => None,
    }
}
