//! Copying rows to new files through a query, which can partition and sort them anew.

use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use rowmark_spark::from_datafusion;
use rowmark_table::{Error, Result};

use super::plan::{Shape, Step};
use super::sink::{Destination, Effects, run_step};
use super::target::{Target, columns_of};
use crate::run::Run;
use crate::scan::{Column, FileRows, Provider};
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
    let expected = count(&rows);
    let scan = scan(target, rows, extra)?;
    let columns = columns_of(&scan).into_iter().chain(label).collect();
    let step = Step::new(run, target, Shape::Copied, scan, columns).await?;
    run_copy(run, &step, expected, files).await
}

/// How many rows there are. Equality deletes may kill any number of a file's.
pub(super) fn count(rows: &[FileRows]) -> RangeInclusive<u64> {
    let count = |rows: &FileRows| {
        rows.file.file.row_count - rows.except.count_in(0..rows.file.file.row_count)
    };
    let is_exact = |rows: &&FileRows| rows.file.equality_deletes().next().is_none();
    rows.iter().filter(is_exact).map(count).sum()..=rows.iter().map(count).sum()
}

/// The table's columns and then `extra`, of `rows`.
pub(super) fn scan(
    target: &Target,
    rows: Vec<FileRows>,
    extra: Vec<Column>,
) -> Result<LogicalPlan> {
    let source = provider_as_source(Provider::only(&target.table, extra, rows));
    let scan = LogicalPlanBuilder::scan("copied", source, None).and_then(LogicalPlanBuilder::build);
    scan.map_err(from_datafusion)
}

pub(super) async fn run_copy(
    run: &Run<'_>,
    step: &Step,
    expected: RangeInclusive<u64>,
    files: &Arc<FileSpec>,
) -> Result<Effects> {
    let effects = run_step(run, step, &Destination::of(files)).await?;
    if !expected.contains(&effects.copied) {
        let (copied, (least, most)) = (effects.copied, expected.into_inner());
        return Err(Error::internal(format!(
            "a rewrite copied {copied} rows, and should have copied {least} to {most}"
        )));
    }
    Ok(effects)
}
