//! The one rewrite of data files, for copy-on-write, purges and compaction.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{DataFile, Field, LiveFile, Marks, Moves, Result, RowSet, SortField};
use tokio::sync::Semaphore;

use super::copy::copy_rows;
use super::ordered::copy_ordered;
use super::patch::Patch;
use super::routes::Routes;
use super::sink::Effects;
use super::splice::{Input, Splicer, is_large};
use super::target::Target;
use crate::run::Run;
use crate::scan::{Column, FileRows, dead_rows, with_equality_deletes};
use crate::write::FileSpec;

const CONCURRENT_READS: usize = 16;

/// How maintenance rewrites files.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rewrite {
    pub order: RowOrder,
    /// In place of the table's.
    pub target_file_bytes: Option<u64>,
    /// Encodes even what could be copied, so that it gets the table's present codec and sizes.
    pub encodes_all: bool,
    /// How the names of the new files start.
    pub name_prefix: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum RowOrder {
    #[default]
    Unchanged,
    Sorted(Vec<SortField>),
    /// By these fields, at the top level or within structs.
    ZOrdered(Vec<i32>),
}

pub struct Rewritten {
    pub files: Vec<DataFile>,
    /// `None` if executors have reordered the rows, and nobody knows where each went.
    pub moves: Option<Arc<dyn Moves>>,
}

/// Rewrites the live rows of each group into files of its own.
pub(crate) async fn rewrite_groups(
    run: &Run<'_>,
    target: &Target,
    groups: Vec<Vec<LiveFile>>,
    how: &Rewrite,
) -> Result<Rewritten> {
    let mut target = target.clone();
    let layout = &mut target.rules.layout;
    layout.target_file_bytes = how.target_file_bytes.unwrap_or(layout.target_file_bytes);
    layout.name_prefix.clone_from(&how.name_prefix);
    let files = target.file_spec(run, true)?;

    let bytes = groups.iter().flatten().map(|live| live.file.size).sum();
    let placer = run.placer_for(bytes).inspect(|placer| placer.expect(bytes));
    let mut for_cluster = Vec::new();
    let (mut written, mut spliced, mut routes) = (Vec::new(), Vec::new(), Routes::default());
    for group in groups {
        let stays_put = group.iter().all(|live| target.has_present_spec(live))
            && group.iter().map(|live| &live.file.partition).all_equal();
        let rows = alive_in(run, group).await?;
        if stays_put && how.order == RowOrder::Unchanged {
            spliced.push(inputs(run, &target, rows).await?);
        } else if placer.is_some() {
            for_cluster.push(rows);
        } else {
            // Where no row can be marked, no mark will have to be moved.
            let routes = Some(&mut routes).filter(|_| target.rules.marks_refusal.is_none());
            written.extend(copy_ordered(run, &target, rows, &how.order, &files, routes).await?);
        }
    }
    let has_routes = for_cluster.is_empty();
    if let Some(placer) = placer.filter(|_| !has_routes) {
        let copy = |rows| copy_ordered(run, &target, rows, &how.order, &files, None);
        let jobs = stream::iter(for_cluster.into_iter().map(copy).collect_vec());
        written.extend(jobs.buffered(placer.cores().await?).try_concat().await?);
    }
    let mut splicer = splicer(run, &target, &files, None);
    splicer.copies_bytes &= !how.encodes_all;
    for (outputs, inputs) in splicer.rewrite_all(spliced.clone()).await?.into_iter().zip(spliced) {
        routes.add_straight(inputs, &outputs);
        written.extend(outputs);
    }
    Ok(Rewritten { files: written, moves: has_routes.then(|| routes.finish()) })
}

/// Copies the rows that outlive `marks`, with their lineage.
pub(super) async fn copy_survivors(
    run: &Run<'_>,
    target: &Target,
    marks: Vec<Marks>,
    files: &Arc<FileSpec>,
) -> Result<Effects> {
    let survivors = |marks: Marks| FileRows { file: marks.file, except: Arc::new(marks.all_dead) };
    let is_spliced = |FileRows { file: live, .. }: &FileRows| {
        let order = &target.info().sort_order;
        run.settings.splices
            && target.has_present_spec(live)
            && is_large(live.file.row_count, live.file.size, &files.layout)
            && (order.fields.is_empty() || live.file.sort_order_id == Some(order.id))
    };
    let (spliced, others): (Vec<_>, Vec<_>) =
        marks.into_iter().map(survivors).partition(is_spliced);

    let mut effects = match others.is_empty() {
        true => Effects::default(),
        false => copy_rows(run, target, others, target.lineage_columns(), None, files).await?,
    };
    let alone = inputs(run, target, spliced).await?.into_iter().map(|input| vec![input]);
    let spliced = splicer(run, target, files, None).rewrite_all(alone.collect()).await?.concat();
    effects.copied += spliced.iter().map(|file| file.row_count).sum::<u64>();
    effects.written.files.extend(spliced);
    Ok(effects)
}

/// Rewrites the files of `marks`, in which the newly dead rows live on as `patch` changes them.
pub(super) async fn patch_files(
    run: &Run<'_>,
    target: &Target,
    marks: Vec<Marks>,
    patch: &Patch,
) -> Result<Vec<DataFile>> {
    let split = |Marks { file, newly_dead, all_dead }| {
        (FileRows { file, except: Arc::new(all_dead.without(&newly_dead)) }, newly_dead)
    };
    let (rows, changed): (Vec<_>, Vec<_>) = marks.into_iter().map(split).unzip();
    let inputs = inputs(run, target, rows).await?.into_iter().zip(changed);
    let inputs = inputs.map(|(input, changed)| Input { changed, ..input });

    // A large file stays by itself. The small ones of a partition become one.
    let files = target.file_spec(run, true)?;
    let (mut batches, mut small) = (Vec::new(), HashMap::new());
    for input in inputs {
        let file = input.file.file.clone();
        let index = match is_large(file.row_count, file.size, &files.layout) {
            true => batches.len(),
            false => *small.entry(file.partition.clone()).or_insert(batches.len()),
        };
        batches.resize_with(batches.len().max(index + 1), Vec::new);
        batches[index].push(input);
    }
    Ok(splicer(run, target, &files, Some(patch)).rewrite_all(batches).await?.concat())
}

pub(crate) async fn alive_in(run: &Run<'_>, files: Vec<LiveFile>) -> Result<Vec<FileRows>> {
    let alive =
        |file: LiveFile| async { Ok(FileRows { except: dead_rows(&run.env, &file).await?, file }) };
    stream::iter(files).map(alive).buffered(CONCURRENT_READS).try_collect().await
}

async fn inputs(run: &Run<'_>, target: &Target, rows: Vec<FileRows>) -> Result<Vec<Input>> {
    let rows = with_equality_deletes(&run.state, &target.table, rows).await?.into_iter();
    Ok(rows
        .map(|it| Input { file: it.file, dead: it.except, changed: RowSet::default() })
        .collect())
}

fn splicer(
    run: &Run<'_>,
    target: &Target,
    files: &Arc<FileSpec>,
    patch: Option<&Patch>,
) -> Splicer {
    let lineage = target.lineage_columns();
    let column = |field: &Field| {
        let inherited = lineage.iter().find(|column| column.field() == Some(field));
        inherited.cloned().unwrap_or_else(|| Column::stored(field))
    };
    Splicer {
        table: target.table.clone(),
        files: files.clone(),
        columns: files.stored.fields.iter().map(column).collect(),
        patch: patch.cloned(),
        copies_bytes: run.settings.splices,
        tasks: run.state.config().target_partitions(),
        turns: Semaphore::new(2 * run.state.config().target_partitions()),
        placer: run.placer(),
    }
}
