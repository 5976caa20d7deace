//! Rewriting rows in a new order.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, SortExpr, cast, lit};
use rowmark_spark::from_datafusion;
use rowmark_table::{DataFile, Error, Result, SortField, Transform};

use super::copy::{counted_scan, run_copy};
use super::plan::{Shape, Step};
use super::rewrite::RowOrder;
use super::routes::Routes;
use super::sampled::{Sampled, sorted_in_ranges};
use super::target::{Target, columns_of};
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
    let bytes: u64 = rows.iter().map(|it| it.file.file.size).sum();
    // A trail is kept by the driver, which has then found the rewrite too small for a cluster.
    let placer = run.placer_for(bytes);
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
        RowOrder::ZOrdered(fields) => {
            z_keys(
                run,
                target,
                fields,
                &Sampled { input: &input, rows: expected, is_remote: placer.is_some() },
            )
            .await?
        }
    };
    let (mut plan, mut in_ranges) = (LogicalPlanBuilder::from(input), None);
    if !keys.is_empty() {
        // As a column, a key is computed once and not again at each step of the merge.
        let columns = columns_of(plan.plan());
        let named =
            keys.iter().enumerate().map(|(at, key)| key.expr.clone().alias(format!("#key{at}")));
        let values = columns.iter().enumerate().map(|(at, it)| it.clone().alias(format!("#{at}")));
        plan = plan.project(values.chain(named)).map_err(from_datafusion)?;
        let named = columns_of(plan.plan()).split_off(columns.len());
        let keys: Vec<_> = keys.iter().zip(named).map(|(key, it)| key.with_expr(it)).collect();
        if let Some(placer) = placer {
            let count = bytes.div_ceil(files.layout.target_file_bytes.max(1)) as usize;
            let rows = Sampled { input: plan.plan(), rows: expected, is_remote: true };
            in_ranges =
                sorted_in_ranges(run, &rows, &keys, count.min(placer.cores().await?)).await?;
        }
        plan = plan.sort(keys).map_err(from_datafusion)?;
    }
    // The writer ignores the keys' columns, which come after those of its files.
    let rows = match in_ranges {
        Some(rows) => rows,
        None => run.physical(plan.plan()).await?,
    };
    let step = Step { rows, shape: Shape::Copied };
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

async fn z_keys(
    run: &Run<'_>,
    target: &Target,
    fields: &[i32],
    rows: &Sampled<'_>,
) -> Result<Vec<SortExpr>> {
    let ascending = |id: &i32| SortField {
        source_id: *id,
        transform: Transform::Identity,
        descending: false,
        nulls_first: true,
    };
    let order: Vec<_> = fields.iter().map(ascending).collect();
    let keys = sort_keys(target.info(), &order, &columns_of(rows.input))?;
    if keys.len() < 2 {
        return Ok(keys);
    }
    let values: Vec<Expr> = keys.into_iter().map(|key| key.expr).collect();
    Ok(vec![ZOrder::fit(&rows.sample(run, &values).await?)?.key(values).sort(true, true)])
}
