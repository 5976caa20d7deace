//! Running a plan into the change that it makes.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::physical_plan::execute_stream;
use futures::{StreamExt, TryStreamExt};
use rowmark_spark::from_datafusion;
use rowmark_table::{
    Change, DataFile, Error, Filter, LiveFile, Marks, Result, RowCounts, RowSet, ScanPlan,
    WriteMode,
};

use super::plan::{Shape, WritePlan};
use super::rewrite::copy_survivors;
use super::sink::{Effects, run_step};
use super::target::Target;
use crate::run::Run;
use crate::scan::{Provider, count_dead_rows, dead_rows};
use crate::write::FileSpec;

const CONCURRENT_READS: usize = 16;

pub(super) async fn apply(run: &Run<'_>, plan: &WritePlan) -> Result<Change> {
    let target = &plan.target;
    // New rows inherit all their lineage, and need no columns for it.
    let only_new_rows = plan.steps.iter().any(|step| step.shape == Shape::New);
    let files = file_spec(run, target, !only_new_rows)?;
    let mut effects = Effects::default();
    for step in &plan.steps {
        effects.extend(run_step(run, step, &files, plan.allows_repeats).await?);
    }
    let Effects { touched, mut written, inserted, updated, .. } = effects;

    let mut mark =
        with_earlier_deletes(run, target, touched.into_dead(plan.allows_repeats)?).await?;
    let killed: u64 = mark.iter().map(|marks| marks.newly_dead.len()).sum();
    let is_emptied = |marks: &mut Marks| {
        marks.all_dead.count_in(0..marks.file.file.row_count) == marks.file.file.row_count
    };
    let mut remove: Vec<LiveFile> =
        mark.extract_if(.., is_emptied).map(|marks| marks.file).collect();

    let mut add = Vec::new();
    if plan.mode == WriteMode::CopyOnWrite && !mark.is_empty() {
        remove.extend(mark.iter().map(|marks| marks.file.clone()));
        let copies = if only_new_rows { file_spec(run, target, true)? } else { files.clone() };
        let mut copied = copy_survivors(run, target, std::mem::take(&mut mark), &copies).await?;
        // Copied and changed rows share files, unless that would mix two sorted runs or schemas.
        if !only_new_rows && target.info().sort_order.fields.is_empty() {
            copied.extend(std::mem::take(&mut written));
        }
        add = copied.finish(&copies).await?;
    }
    add.extend(written.finish(&files).await?);

    let dropped = if plan.replaces_partitions {
        files_beside(target, &add).await?
    } else {
        plan.dropped.clone()
    };
    let deleted = killed - updated + count_live_rows(run, target, &dropped).await?;
    remove.extend(dropped);
    Ok(Change {
        operation: plan.operation,
        add,
        remove,
        mark,
        rows: RowCounts { inserted, updated, deleted },
    })
}

fn file_spec(run: &Run<'_>, target: &Target, with_lineage: bool) -> Result<Arc<FileSpec>> {
    let lineage = target.info().row_lineage.iter().filter(|_| with_lineage);
    let lineage = lineage.flat_map(|lineage| [&lineage.row_id, &lineage.last_updated]);
    let fields = target.fields().iter().chain(lineage).cloned().collect();
    FileSpec::new(
        target.info(),
        fields,
        target.rules.layout.clone(),
        &run.env,
        run.context.progress.clone(),
    )
}

async fn with_earlier_deletes(
    run: &Run<'_>,
    target: &Target,
    dead: Vec<(i32, RowSet)>,
) -> Result<Vec<Marks>> {
    let marks = |(number, newly_dead): (i32, RowSet)| async move {
        let file = target.table.file(number)?;
        let mut all_dead = dead_rows(&run.env, &file).await?.as_ref().clone();
        if !all_dead.is_disjoint(&newly_dead)
            || newly_dead.count_in(0..file.file.row_count) != newly_dead.len()
        {
            return Err(Error::internal(format!(
                "marked a row that is not alive in {}",
                file.file.path
            )));
        }
        all_dead.unite(&newly_dead);
        Ok(Marks { file, newly_dead, all_dead })
    };
    futures::stream::iter(dead).map(marks).buffered(CONCURRENT_READS).try_collect().await
}

/// The table's files in the partitions of `new_files`.
async fn files_beside(target: &Target, new_files: &[DataFile]) -> Result<Vec<LiveFile>> {
    let partitions: HashSet<_> = new_files.iter().map(|file| &file.partition).collect();
    let mut files = target.table.plan(&Filter::True).await?.files;
    files.retain(|live| partitions.contains(&live.file.partition));
    Ok(files)
}

/// Opens no data file, except to count the rows that equality deletes have left in it.
async fn count_live_rows(run: &Run<'_>, target: &Target, files: &[LiveFile]) -> Result<u64> {
    let (by_metadata, by_scan): (Vec<_>, Vec<_>) =
        files.iter().cloned().partition(|live| live.equality_deletes().next().is_none());
    let count = |live: LiveFile| async move {
        Ok::<_, Error>(live.file.row_count.saturating_sub(count_dead_rows(&run.env, &live).await?))
    };
    let counts = futures::stream::iter(by_metadata).map(count).buffer_unordered(CONCURRENT_READS);
    let mut rows: u64 = counts.try_collect::<Vec<_>>().await?.into_iter().sum();
    if !by_scan.is_empty() {
        let files = ScanPlan { files: by_scan, files_pruned: 0 };
        let scan = Provider::new(&target.table, Vec::new()).scan_files(
            &run.state,
            files,
            Vec::new(),
            &[],
            None,
        )?;
        let mut batches = execute_stream(scan, run.task_context()).map_err(from_datafusion)?;
        while let Some(batch) = batches.try_next().await.map_err(from_datafusion)? {
            rows += batch.num_rows() as u64;
        }
    }
    Ok(rows)
}
