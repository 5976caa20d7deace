//! Running a plan into the change that it makes.

use std::collections::HashSet;
use std::mem::take;
use std::sync::Arc;
use std::time::Instant;

use datafusion::physical_plan::execute_stream;
use futures::{StreamExt, TryStreamExt};
use rowmark_spark::from_datafusion;
use rowmark_table::{
    Change, DataFile, Error, Filter, LiveFile, Marks, Result, RowCounts, RowSet, ScanPlan, Work,
    WriteMode,
};

use super::feed;
use super::plan::{Action, Shape, WritePlan};
use super::rewrite::{copy_survivors, patch_files};
use super::row_rules::RowRules;
use super::sink::{Destination, Effects, Feed, run_step};
use super::target::Target;
use crate::remote::placed;
use crate::run::Run;
use crate::scan::{Provider, count_dead_rows, dead_rows};

const CONCURRENT_READS: usize = 16;

pub(super) async fn apply(run: &Run<'_>, plan: &WritePlan) -> Result<Change> {
    let (target, started) = (&plan.target, Instant::now());
    let destination = destination(run, plan).await?;
    let mut effects = Effects::default();
    for step in &plan.steps {
        effects.extend(run_step(run, step, &destination).await?);
    }
    let mut change = Change { operation: plan.operation, ..Change::default() };
    change.last_identities = destination.rules.iter().flat_map(|it| it.last_identities()).collect();
    change.work = Work {
        source_rows: plan.source_rows,
        updated_unmatched: effects.count(Action::UpdateUnmatched),
        deleted_unmatched: effects.count(Action::DeleteUnmatched),
        scanning: started.elapsed(),
        ..Work::default()
    };
    let inserted = effects.count(Action::Insert);
    let updated = effects.count(Action::Update) + effects.count(Action::UpdateUnmatched);
    let Effects { touched, mut written, mut fed, replaced, .. } = effects;

    let dead = touched.into_dead(plan.allows_repeats)?;
    let mut mark = with_earlier_deletes(run, target, dead).await?;
    let killed: u64 = mark.iter().map(|marks| marks.newly_dead.len()).sum();
    if let Some(patch) = &plan.patch {
        change.remove = mark.iter().map(|marks| marks.file.clone()).collect();
        change.add = patch_files(run, target, mark, patch).await?;
        change.rows.updated = killed;
        change.work.copied = change.add.iter().map(|file| file.row_count).sum::<u64>() - killed;
        change.work.rewriting = started.elapsed() - change.work.scanning;
        return Ok(change);
    }
    // Where only whole files come and go, they are the feed.
    let needs_feed = inserted + updated > 0 || !mark.iter().all(Marks::empties_file);
    if let Some(Feed { files, .. }) = destination.feed.as_ref().filter(|_| needs_feed) {
        fed.extend(feed::copy_old_rows(run, target, &mark, replaced, &plan.dropped, files).await?);
        change.feed = fed.finish(files).await?;
    }

    let emptied = mark.extract_if(.., |marks| marks.empties_file());
    change.remove = emptied.map(|marks| marks.file).collect();
    if plan.mode == WriteMode::CopyOnWrite && !mark.is_empty() {
        change.remove.extend(mark.iter().map(|marks| marks.file.clone()));
        let copies = target.file_spec(run, true)?;
        let mut copied = copy_survivors(run, target, take(&mut mark), &copies).await?;
        // Copied and changed rows share files, unless that would mix two sorted runs or schemas.
        if !plan.has(Shape::New) && target.info().sort_order.fields.is_empty() {
            copied.written.extend(take(&mut written));
        }
        (change.add, change.work.copied) = (copied.written.finish(&copies).await?, copied.copied);
    }
    change.add.extend(written.finish(&destination.files).await?);
    change.mark = mark;

    let dropped = match plan.replaces_partitions {
        true => files_beside(target, &change.add).await?,
        false => plan.dropped.clone(),
    };
    let deleted = killed - updated + count_live_rows(run, target, &dropped).await?;
    change.remove.extend(dropped);
    if change.touched_paths().next().is_some() {
        target.check_removable()?;
    }
    change.rows = RowCounts { inserted, updated, deleted };
    change.work.rewriting = started.elapsed() - change.work.scanning;
    Ok(change)
}

async fn destination(run: &Run<'_>, plan: &WritePlan) -> Result<Destination> {
    let target = &plan.target;
    // A DELETE still works where a constraint uses a function that we lack.
    let rules = match plan.writes_rows() {
        true => RowRules::plan(run, target.info(), &target.rules).await?,
        false => None,
    };
    let feed = target.rules.change_feed.as_ref().filter(|_| plan.changes_single_rows);
    let feed = feed.map(|feed| feed::file_spec(run, target, feed)).transpose()?;
    Ok(Destination {
        // New rows inherit all their lineage, and need no columns for it.
        files: target.file_spec(run, !plan.has(Shape::New))?,
        feed: feed.map(|files| Feed { files, columns: target.fields().len() }),
        rules: rules.map(Arc::new),
        allows_repeats: plan.allows_repeats,
    })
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
        let scan = placed(scan, &run.state).await?;
        let mut batches = execute_stream(scan, run.task_context()).map_err(from_datafusion)?;
        while let Some(batch) = batches.try_next().await.map_err(from_datafusion)? {
            rows += batch.num_rows() as u64;
        }
    }
    Ok(rows)
}
