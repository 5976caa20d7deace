//! Splicing on a cluster. A batch of files is cut into parts that each make about one new file.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rowmark_table::{
    ArrowFlavor, DataFile, Environment, Error, LiveFile, Result, RowSet, TableInfo,
};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::splice::{Input, Splicer};
use crate::remote::{Marker, Placer, Task, decode, encode};
use crate::scan::{Column, Listing, Pinned, RowGroups, admit};
use crate::write::PortableSpec;

/// A task has one core, and reads a row group while it encodes another.
const GROUPS_AT_ONCE: usize = 2;

/// A [`Splicer`] without a patch, for another machine.
#[derive(Serialize, Deserialize)]
pub(crate) struct SpliceTask {
    info: TableInfo,
    flavor: ArrowFlavor,
    files: PortableSpec,
    columns: Vec<Column>,
    copies_bytes: bool,
    marker: Marker,
}

#[derive(Default, Serialize, Deserialize)]
struct Part {
    /// Of its batch, and its own within that.
    indices: (usize, usize),
    slices: Vec<Slice>,
    /// Of its live rows.
    bytes: u64,
}

/// The row groups of a file that start among `rows`.
#[derive(Serialize, Deserialize)]
struct Slice {
    file: Arc<DataFile>,
    dead: Arc<RowSet>,
    rows: Range<u64>,
}

/// The new files of each part, with its indices.
type Report = Vec<((usize, usize), Vec<DataFile>)>;

/// As [`Splicer::rewrite_all`] does.
pub(super) async fn rewrite_all(
    placer: &Placer,
    splicer: &Splicer,
    batches: &[Vec<Input>],
) -> Result<Vec<Vec<DataFile>>> {
    batches.iter().flatten().try_for_each(|input| admit(&splicer.table.env, &input.file))?;
    let mut files = splicer.files.portable();
    let target = files.layout.target_file_bytes;
    let parts = batches.iter().enumerate().flat_map(|(at, it)| cut(at, it, target)).collect_vec();
    if parts.len() > batches.len() {
        // A part that comes out a little larger should not leave a sliver of a file.
        files.layout.target_file_bytes = target.saturating_add(target / 4);
    }
    let task = |marker| {
        Task::Splice(Box::new(SpliceTask {
            info: splicer.table.info().clone(),
            flavor: splicer.table.flavor.clone(),
            files,
            columns: splicer.columns.clone(),
            copies_bytes: splicer.copies_bytes,
            marker,
        }))
    };
    let reports: Vec<Report> = placer.reports(task, deal(&parts, placer.cores().await?)?).await?;
    let outputs = reports.into_iter().flatten().sorted_by_key(|(indices, _)| *indices);

    let mut written = vec![Vec::new(); batches.len()];
    outputs.for_each(|((batch, _), files)| written[batch].extend(files));
    splicer.files.adopt(written.iter().flatten());
    for (inputs, outputs) in batches.iter().zip(&written) {
        Input::check_count(inputs.iter().map(Input::live_rows).sum(), outputs)?;
        splicer
            .files
            .progress
            .rows_scanned
            .add(inputs.iter().map(|it| it.file.file.row_count).sum());
    }
    Ok(written)
}

fn cut(batch: usize, inputs: &[Input], target_bytes: u64) -> Vec<Part> {
    let (mut parts, mut part) = (Vec::new(), Part { indices: (batch, 0), ..Part::default() });
    for input in inputs {
        let file = &input.file.file;
        let alive = input.live_rows() as f64 / file.row_count.max(1) as f64;
        let row_bytes = file.size as f64 * alive / file.row_count.max(1) as f64;
        let mut first = 0;
        while first < file.row_count {
            if part.bytes >= target_bytes {
                let next = Part { indices: (batch, parts.len() + 1), ..Part::default() };
                parts.push(std::mem::replace(&mut part, next));
            }
            // A file that fits with a quarter to spare is not cut.
            let (room, left) = ((target_bytes - part.bytes) as f64, file.row_count - first);
            let fits = left as f64 * row_bytes <= room + target_bytes as f64 / 4.0;
            let rows = if fits { left } else { ((room / row_bytes).ceil() as u64).clamp(1, left) };
            part.slices.push(Slice {
                file: file.clone(),
                dead: input.dead.clone(),
                rows: first..first + rows,
            });
            part.bytes += (rows as f64 * row_bytes).ceil() as u64;
            first += rows;
        }
    }
    parts.push(part);
    parts
}

/// Gives each task a stretch of parts of about the same size.
fn deal(parts: &[Part], cores: usize) -> Result<Vec<Vec<Vec<u8>>>> {
    let total: u64 = parts.iter().map(|part| part.bytes).sum();
    let mut tasks = vec![Vec::new(); Placer::tasks_for(total, cores)];
    let (share, mut before) = (total / tasks.len() as u64 + 1, 0);
    for part in parts {
        tasks[((before + part.bytes / 2) / share) as usize].push(encode(part)?);
        before += part.bytes;
    }
    tasks.retain(|parcels| !parcels.is_empty());
    Ok(tasks)
}

impl SpliceTask {
    /// Returns an encoded [`Report`].
    pub(crate) async fn run(
        self: Box<Self>,
        parcels: Vec<Vec<u8>>,
        env: Environment,
    ) -> Result<Vec<u8>> {
        self.marker.check(&env).await?;
        let listing = Listing::Plain { info: Box::new(self.info), files: Vec::new() };
        let splicer = Splicer {
            table: Pinned::new(listing, env.clone(), self.flavor, Arc::default()),
            files: self.files.rebuild(&env)?,
            columns: self.columns,
            patch: None,
            copies_bytes: self.copies_bytes,
            tasks: GROUPS_AT_ONCE,
            turns: Semaphore::new(GROUPS_AT_ONCE),
            placer: None,
        };
        let (mut indices, mut batches) = (Vec::new(), Vec::new());
        for parcel in parcels {
            let (part, mut inputs): (Part, _) = (decode(&parcel)?, Vec::new());
            for slice in part.slices {
                inputs.push(slice.into_input(&splicer.table).await?);
            }
            indices.push(part.indices);
            batches.push(inputs);
        }
        let report: Report =
            indices.into_iter().zip(splicer.rewrite_here(batches).await?).collect();
        encode(&report)
    }
}

impl Slice {
    /// The row groups of other slices count as dead.
    async fn into_input(self, table: &Arc<Pinned>) -> Result<Input> {
        let (all, mut dead) = (self.file.row_count, self.dead);
        let file = LiveFile { file: self.file, deletes: Vec::new() };
        if self.rows != (0..all) {
            let groups = RowGroups::open(table, &file).await?;
            let starts = || groups.rows.iter().map(|rows| rows.start).chain([all]);
            let before_group_from = |row: u64| {
                let start = starts().find(|start| *start >= row);
                start.map(|end| RowSet::default().complement(end))
            };
            let (before, up_to_end) = before_group_from(self.rows.start)
                .zip(before_group_from(self.rows.end))
                .ok_or_else(|| Error::internal("a slice lies beyond its file"))?;
            Arc::make_mut(&mut dead).unite(&up_to_end.without(&before).complement(all));
        }
        Ok(Input { file, dead, changed: RowSet::default() })
    }
}
