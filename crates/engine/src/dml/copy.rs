//! Copying rows to new files through a query, which can partition and sort them anew.

use std::sync::Arc;

use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use rowmark_spark::from_datafusion;
use rowmark_table::{Error, Result};

use super::plan::{Shape, Step};
use super::sink::{Destination, Effects, run_step};
use super::target::{Target, columns_of};
use crate::run::Run;
use crate::scan::{Column, FileRows, Provider, with_equality_deletes};
use crate::write::FileSpec;

/// Copies the table's columns, then `extra`, then `label`, in the table's sort order.
pub(super) async fn copy_rows(
    run: &Run<'_>,
    target: &Target,
    rows: Vec<FileRows>,
    extra: Vec<Column>,
    label: Option<Expr>,
    files: &Arc<FileSpec>,
) -> Result<Effects> {
    let (scan, expected) = counted_scan(run, target, rows, extra).await?;
    let columns = columns_of(&scan).into_iter().chain(label).collect();
    let step = Step::new(run, target, Shape::Copied, scan, columns).await?;
    run_copy(run, &step, expected, files).await
}

/// The table's columns and then `extra`, of `rows`, and how many rows that has to give.
pub(super) async fn counted_scan(
    run: &Run<'_>,
    target: &Target,
    rows: Vec<FileRows>,
    extra: Vec<Column>,
) -> Result<(LogicalPlan, u64)> {
    let rows = with_equality_deletes(&run.state, &target.table, rows).await?;
    let alive = |rows: &FileRows| {
        rows.file.file.row_count - rows.except.count_in(0..rows.file.file.row_count)
    };
    let count = rows.iter().map(alive).sum();
    let source = provider_as_source(Provider::only(&target.table, extra, rows));
    let scan = LogicalPlanBuilder::scan("copied", source, None).and_then(LogicalPlanBuilder::build);
    Ok((scan.map_err(from_datafusion)?, count))
}

pub(super) async fn run_copy(
    run: &Run<'_>,
    step: &Step,
    expected: u64,
    files: &Arc<FileSpec>,
) -> Result<Effects> {
    let effects = run_step(run, step, &Destination::of(files)).await?;
    if effects.copied != expected {
        return Err(Error::internal(format!(
            "a rewrite copied {} rows, and should have copied {expected}",
            effects.copied
        )));
    }
    Ok(effects)
}
