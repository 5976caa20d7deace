//! Copying rows to new files as they are.

use std::sync::Arc;

use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use rowmark_spark::from_datafusion;
use rowmark_table::{Error, Marks, Result};

use super::plan::{Shape, Step};
use super::sink::{Destination, Effects, run_step};
use super::target::{Target, columns_of};
use crate::run::Run;
use crate::scan::{Column, FileRows, Provider};
use crate::write::FileSpec;

/// Copies the rows that outlive `marks`, with their lineage.
pub(super) async fn copy_survivors(
    run: &Run<'_>,
    target: &Target,
    marks: Vec<Marks>,
    files: &Arc<FileSpec>,
) -> Result<Effects> {
    let survivors = |marks: Marks| FileRows { file: marks.file, except: Arc::new(marks.all_dead) };
    let survivors = marks.into_iter().map(survivors).collect();
    copy_rows(run, target, survivors, target.lineage_columns(), None, files).await
}

/// Copies the table's columns, then `extra`, then `label`, and checks the number of rows.
pub(super) async fn copy_rows(
    run: &Run<'_>,
    target: &Target,
    rows: Vec<FileRows>,
    extra: Vec<Column>,
    label: Option<Expr>,
    files: &Arc<FileSpec>,
) -> Result<Effects> {
    let count = |rows: &FileRows| {
        rows.file.file.row_count - rows.except.count_in(0..rows.file.file.row_count)
    };
    let most: u64 = rows.iter().map(count).sum();
    // Equality deletes may kill any number of them.
    let is_exact = |rows: &&FileRows| rows.file.equality_deletes().next().is_none();
    let least: u64 = rows.iter().filter(is_exact).map(count).sum();

    let source = provider_as_source(Provider::only(&target.table, extra, rows));
    let scan = LogicalPlanBuilder::scan("copied", source, None).and_then(LogicalPlanBuilder::build);
    let scan = scan.map_err(from_datafusion)?;
    let columns = columns_of(&scan).into_iter().chain(label).collect();
    let step = Step::new(run, target, Shape::Copied, scan, columns).await?;
    let effects = run_step(run, &step, &Destination::of(files)).await?;

    if !(least..=most).contains(&effects.copied) {
        let copied = effects.copied;
        return Err(Error::internal(format!(
            "a rewrite copied {copied} rows, and should have copied {least} to {most}"
        )));
    }
    Ok(effects)
}
