//! Rewriting files without their dead rows.

use std::sync::Arc;

use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::LogicalPlanBuilder;
use rowmark_spark::from_datafusion;
use rowmark_table::{Error, Marks, Result};

use super::plan::{Shape, Step};
use super::sink::run_step;
use super::target::{Target, columns_of};
use crate::run::Run;
use crate::scan::Provider;
use crate::write::{FileSpec, Written};

/// Copies the rows that outlive `marks` to new files, with their lineage.
pub(super) async fn copy_survivors(
    run: &Run<'_>,
    target: &Target,
    marks: Vec<Marks>,
    files: &Arc<FileSpec>,
) -> Result<Written> {
    let unmarked = |marks: &Marks| {
        marks.file.file.row_count - marks.all_dead.count_in(0..marks.file.file.row_count)
    };
    let most: u64 = marks.iter().map(unmarked).sum();
    // Equality deletes may kill any number of the unmarked rows.
    let least: u64 = marks
        .iter()
        .filter(|marks| marks.file.equality_deletes().next().is_none())
        .map(unmarked)
        .sum();

    let survivors =
        provider_as_source(Provider::survivors(&target.table, target.lineage_columns(), marks));
    let survivors =
        LogicalPlanBuilder::scan("survivors", survivors, None).and_then(LogicalPlanBuilder::build);
    let survivors = survivors.map_err(from_datafusion)?;
    let columns = columns_of(&survivors);
    let step = Step::new(run, target, Shape::Copied, survivors, columns).await?;
    let effects = run_step(run, &step, files, false).await?;

    if !(least..=most).contains(&effects.copied) {
        let copied = effects.copied;
        return Err(Error::internal(format!(
            "a rewrite copied {copied} rows, and should have copied {least} to {most}"
        )));
    }
    Ok(effects.written)
}
