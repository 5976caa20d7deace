//! Marking all rows of a key but one.

use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{ExprFunctionExt, LogicalPlanBuilder, ident, lit};
use rowmark_spark::from_datafusion;
use rowmark_sql::Name;
use rowmark_table::{Operation, Result, WriteMode};

use super::plan::{Shape, Step, WritePlan};
use super::target::Target;
use crate::run::Run;
use crate::scan::free_name;

/// Columns go by their indexes. The row with the greatest `latest` stays, and among equals the
/// one that was written last.
pub(crate) async fn plan(
    run: &Run<'_>,
    target: &Target,
    table: &Name,
    key: &[usize],
    latest: Option<usize>,
) -> Result<WritePlan> {
    target.check_removable()?;
    target.rules.marks_refusal.clone().map_or(Ok(()), Err)?;
    let rows = target.rows(run, table)?;
    let addresses = vec![rows.file.clone(), rows.position.clone()];
    let order = latest.map(|index| &rows.columns[index]).into_iter().chain(&addresses);
    let rank = free_name("#rank", rows.plan.schema().fields().iter().map(|field| field.name()));
    let duplicates = row_number()
        .partition_by(key.iter().map(|index| rows.columns[*index].clone()).collect())
        .order_by(order.map(|column| column.clone().sort(false, false)).collect())
        .build()
        .and_then(|number| {
            LogicalPlanBuilder::from(rows.plan.clone()).window([number.alias(&rank)])
        })
        .and_then(|ranked| ranked.filter(ident(&rank).gt(lit(1_u64)))?.build())
        .map_err(from_datafusion)?;
    let step = Step::new(run, target, Shape::Dead, duplicates, addresses).await?;
    Ok(WritePlan::new(target, Operation::Delete, WriteMode::MergeOnRead).with_step(step))
}
