//! Rewriting rows in a new order.

use std::sync::Arc;

use arrow::array::UInt32Array;
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, SortExpr, cast, lit};
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use rowmark_spark::from_datafusion;
use rowmark_table::{DataFile, Error, Result, SortField, Transform};

use super::copy::{counted_scan, run_copy};
use super::plan::{Shape, Step};
use super::rewrite::RowOrder;
use super::routes::Routes;
use super::target::{Target, columns_of};
use crate::arrays::{batch_of, compacted};
use crate::run::Run;
use crate::scan::FileRows;
use crate::write::{FILE_STRIDE, FileSpec, ZOrder, sort_keys};

/// Copies `rows`, with their lineage, to the partitions that the table has now.
pub(super) async fn copy_ordered(
    run: &Run<'_>,
    target: &Target,
    rows: Vec<FileRows>,
    order: &RowOrder,
    files: &Arc<FileSpec>,
    routes: Option<&mut Routes>,
) -> Result<Vec<DataFile>> {
    let (input, expected, files) = match routes {
        Some(routes) => {
            let (input, expected) = traced_scan(run, target, rows, routes).await?;
            (input, expected, &files.traced(&routes.trail))
        }
        None => {
            let (input, expected) =
                counted_scan(run, target, rows, target.lineage_columns()).await?;
            (input, expected, files)
        }
    };
    let keys = match order {
        RowOrder::Unchanged => Vec::new(),
        RowOrder::Sorted(fields) => sort_keys(target.info(), fields, &columns_of(&input))?,
        RowOrder::ZOrdered(fields) => z_keys(run, target, fields, &input, expected).await?,
    };
    let mut plan = LogicalPlanBuilder::from(input);
    if !keys.is_empty() {
        // As a column, a key is computed once and not again at each step of the merge.
        let columns = columns_of(plan.plan());
        let named =
            keys.iter().enumerate().map(|(at, key)| key.expr.clone().alias(format!("#key{at}")));
        let values = columns.iter().enumerate().map(|(at, it)| it.clone().alias(format!("#{at}")));
        plan = plan.project(values.chain(named)).map_err(from_datafusion)?;
        let named = columns_of(plan.plan()).split_off(columns.len());
        let keys = keys.iter().zip(named).map(|(key, column)| key.with_expr(column));
        plan = plan.sort(keys).map_err(from_datafusion)?;
    }
    // The writer ignores the keys' columns, which come after those of its files.
    let step = Step { rows: run.physical(plan.plan()).await?, shape: Shape::Copied };
    let mut written = run_copy(run, &step, expected, files).await?.written.finish(files).await?;

    if let RowOrder::ZOrdered(fields) = order {
        written.iter_mut().for_each(|file| file.clustered_by.clone_from(fields));
    }
    let of_table = &target.info().sort_order;
    if !matches!(order, RowOrder::Sorted(fields) if *fields == of_table.fields) {
        written.iter_mut().for_each(|file| file.sort_order_id = None);
    }
    Ok(written)
}

/// Like [`counted_scan`], with each row's lineage and then its origin.
async fn traced_scan(
    run: &Run<'_>,
    target: &Target,
    rows: Vec<FileRows>,
    routes: &mut Routes,
) -> Result<(LogicalPlan, u64)> {
    for (number, live) in target.table.number(rows.iter().map(|it| it.file.clone()).collect()) {
        routes.add_traced(live.file.path.clone(), number);
    }
    let extra = [target.lineage_columns(), Target::address_columns()].concat();
    let (scan, expected) = counted_scan(run, target, rows, extra).await?;
    let mut columns = columns_of(&scan);
    let (Some(position), Some(file)) = (columns.pop(), columns.pop()) else {
        return Err(Error::internal("a rewrite lost its addresses"));
    };
    let origin = cast(file, DataType::Int64) * lit(FILE_STRIDE as i64) + position;
    let columns = columns.into_iter().chain([origin]).enumerate();
    let named = columns.map(|(at, column)| column.alias(format!("#traced{at}")));
    let plan = LogicalPlanBuilder::from(scan).project(named).and_then(LogicalPlanBuilder::build);
    Ok((plan.map_err(from_datafusion)?, expected))
}

/// `input` has `rows` rows.
async fn z_keys(
    run: &Run<'_>,
    target: &Target,
    fields: &[i32],
    input: &LogicalPlan,
    rows: u64,
) -> Result<Vec<SortExpr>> {
    let ascending = |id: &i32| SortField {
        source_id: *id,
        transform: Transform::Identity,
        descending: false,
        nulls_first: true,
    };
    let order: Vec<_> = fields.iter().map(ascending).collect();
    let keys = sort_keys(target.info(), &order, &columns_of(input))?;
    if keys.len() < 2 {
        return Ok(keys);
    }
    let values: Vec<Expr> = keys.into_iter().map(|key| key.expr).collect();
    let named = values.iter().enumerate().map(|(at, value)| value.clone().alias(format!("#{at}")));
    let query = LogicalPlanBuilder::from(input.clone()).project(named).map_err(from_datafusion)?;
    let query = run.physical(query.plan()).await?;

    let (schema, stride) = (query.schema(), rows.div_ceil(ZOrder::SAMPLE_ROWS).max(1) as usize);
    let (mut sample, mut seen) = (Vec::new(), 0_usize);
    let mut batches = execute_stream(query, run.task_context()).map_err(from_datafusion)?;
    while let Some(batch) = batches.try_next().await.map_err(from_datafusion)? {
        let first = seen.next_multiple_of(stride) - seen;
        seen += batch.num_rows();
        let picks = (first..batch.num_rows()).step_by(stride).map(|row| row as u32);
        let picked = take_record_batch(&batch, &UInt32Array::from_iter_values(picks))?;
        let columns = picked.columns().iter().map(compacted).collect();
        sample.push(batch_of(&schema, columns, picked.num_rows())?);
    }
    Ok(vec![ZOrder::fit(&concat_batches(&schema, &sample)?)?.key(values).sort(true, true)])
}
