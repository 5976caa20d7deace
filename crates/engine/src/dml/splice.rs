//! Rewriting files while decoding as little as possible.
//!
//! A row group without a dead row keeps its column chunks as they are, except those that an
//! `UPDATE` changes or that the table now stores differently. Rows keep their order.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion::common::runtime::SpawnedTask;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{DataFile, Error, FileLayout, LiveFile, Result, RowSet};
use tokio::sync::Semaphore;

use super::patch::Patch;
use crate::arrays::batch_of;
use crate::remote::Placer;
use crate::scan::{Column, ColumnKind, GroupReader, Pinned, RowGroups};
use crate::write::{
    ColumnData, FileSeries, FileSpec, MAX_GROUP_ROWS, RowBuffer, RowGroup, counted_floats,
    group_bytes, to_stored,
};

const CONCURRENT_OPENS: usize = 16;
/// A row group that is smaller than a full one by more than this is better merged with others.
const SMALL_GROUP_RATIO: u64 = 4;

/// One file to rewrite.
#[derive(Clone)]
pub(crate) struct Input {
    pub(crate) file: LiveFile,
    /// By any kind of delete.
    pub(crate) dead: Arc<RowSet>,
    /// The rows that the patch changes.
    pub(crate) changed: RowSet,
}

impl Input {
    pub(super) fn live_rows(&self) -> u64 {
        let rows = self.file.file.row_count;
        rows - self.dead.count_in(0..rows)
    }

    pub(super) fn check_count(expected: u64, outputs: &[DataFile]) -> Result<()> {
        let written: u64 = outputs.iter().map(|file| file.row_count).sum();
        if written == expected {
            return Ok(());
        }
        let fault = format!("a rewrite wrote {written} rows, and should have written {expected}");
        Err(Error::internal(fault))
    }
}

/// What the rewrites of one statement share.
pub(crate) struct Splicer {
    pub(super) table: Arc<Pinned>,
    pub(super) files: Arc<FileSpec>,
    /// What to read for each column that the files store.
    pub(super) columns: Vec<Column>,
    pub(super) patch: Option<Patch>,
    /// Without it, everything is decoded and encoded again.
    pub(super) copies_bytes: bool,
    pub(super) tasks: usize,
    /// Bounds the row groups that are decoded at once, over all batches.
    pub(super) turns: Semaphore,
    pub(super) placer: Option<Arc<Placer>>,
}

struct OpenInput {
    groups: RowGroups,
    dead: Arc<RowSet>,
    changed: RowSet,
}

/// Work that gives one or more row groups of the output.
enum Piece {
    /// One row group, with the Parquet columns to copy for each of the columns that can be copied.
    Spliced(Arc<OpenInput>, usize, Vec<Option<Range<usize>>>),
    /// Row groups whose live rows are encoded together.
    Merged(Vec<(Arc<OpenInput>, usize)>),
}

/// Whether `rows` rows of `bytes` bytes make a row group that is worth keeping.
pub(super) fn is_large(rows: u64, bytes: u64, layout: &FileLayout) -> bool {
    rows >= MAX_GROUP_ROWS as u64 / SMALL_GROUP_RATIO
        || bytes >= group_bytes(layout) / SMALL_GROUP_RATIO
}

impl Splicer {
    /// Rewrites each of `batches`, whose files are of one partition, into files of its own.
    pub(crate) async fn rewrite_all(self, batches: Vec<Vec<Input>>) -> Result<Vec<Vec<DataFile>>> {
        let rows = batches.iter().flatten().map(|input| input.file.file.row_count).sum();
        self.files.progress.rows_to_scan.add(rows);
        let bytes = batches.iter().flatten().map(|input| input.file.file.size).sum();
        match &self.placer {
            Some(placer) if placer.takes(bytes) && self.patch.is_none() && !batches.is_empty() => {
                super::remote_splice::rewrite_all(placer, &self, &batches).await
            }
            _ => self.rewrite_here(batches).await,
        }
    }

    pub(super) async fn rewrite_here(self, batches: Vec<Vec<Input>>) -> Result<Vec<Vec<DataFile>>> {
        let (tasks, splicer) = (self.tasks, Arc::new(self));
        let rewrite = |inputs| spawned(splicer.clone().rewrite(inputs));
        stream::iter(batches).map(rewrite).buffered(tasks).try_collect().await
    }

    async fn rewrite(self: Arc<Self>, inputs: Vec<Input>) -> Result<Vec<DataFile>> {
        let Some(first) = inputs.first().map(|input| input.file.file.clone()) else {
            return Ok(Vec::new());
        };
        let expected: u64 = inputs.iter().map(Input::live_rows).sum();
        let keeps_order = inputs.len() == 1 && self.patch.is_none();
        let open = |input| OpenInput::open(self.table.clone(), input);
        let inputs =
            stream::iter(inputs).map(open).buffered(CONCURRENT_OPENS).try_collect().await?;

        let mut series = FileSeries::new(&self.files, &first.partition);
        let encode = |piece| spawned(self.clone().encode(piece));
        let mut encoded = stream::iter(self.pieces(inputs)).map(encode).buffered(self.tasks);
        while let Some(groups) = encoded.try_next().await? {
            for group in groups {
                series.append(group).await?;
            }
        }
        let mut files = series.finish().await?;

        Input::check_count(expected, &files)?;
        for file in &mut files {
            file.sort_order_id = first.sort_order_id.filter(|_| keeps_order);
            file.clustered_by = if keeps_order { first.clustered_by.clone() } else { Vec::new() };
        }
        Ok(files)
    }

    fn pieces(&self, inputs: Vec<Arc<OpenInput>>) -> Vec<Piece> {
        let (mut pieces, mut merged_rows) = (Vec::new(), 0);
        for input in inputs {
            for (group, rows) in input.groups.rows.iter().enumerate() {
                let (size, dead) = (rows.end - rows.start, input.dead.count_in(rows.clone()));
                let may_copy = self.copies_bytes
                    && dead == 0
                    && input.groups.compressed_bytes(group) <= self.files.layout.target_file_bytes
                    && is_large(size, input.groups.bytes(group), &self.files.layout);
                let copied = may_copy.then(|| self.copyable(&input, group));
                match (copied.filter(|it| it.iter().any(Option::is_some)), pieces.last_mut()) {
                    _ if size == dead => self.files.progress.rows_scanned.add(size),
                    (Some(copied), _) => pieces.push(Piece::Spliced(input.clone(), group, copied)),
                    (None, Some(Piece::Merged(groups)))
                        if merged_rows + size - dead <= MAX_GROUP_ROWS as u64 =>
                    {
                        groups.push((input.clone(), group));
                        merged_rows += size - dead;
                    }
                    (None, _) => {
                        pieces.push(Piece::Merged(vec![(input.clone(), group)]));
                        merged_rows = size - dead;
                    }
                }
            }
        }
        pieces
    }

    /// For each stored column, where its chunks are in a group without dead rows, if they will do.
    fn copyable(&self, input: &OpenInput, group: usize) -> Vec<Option<Range<usize>>> {
        let FileSpec { parquet_schema, leaf_ids, layout, .. } = self.files.as_ref();
        let (patch, metrics) = (self.patch_for(input, group), &input.groups.file().metrics);
        let leaves = |(root, column): (usize, &Column)| {
            // Lineage is always written out: a missing id would be inherited from the new file.
            let ColumnKind::Stored(field) = &column.kind else { return None };
            let ours = parquet_schema.root_schema().get_fields().get(root)?;
            let leaves = input.groups.copyable(group, field, ours)?;
            // Parquet's statistics do not count NaNs, and the table's have to.
            let lacks_nan = |id: i32| metrics.get(&id).is_some_and(|it| it.nan_count == Some(0));
            let has_filter = |(ours, theirs): (usize, usize)| {
                !layout.bloom_filters.contains_key(&leaf_ids[ours])
                    || input.groups.has_bloom_filter(group, theirs)
            };
            let will_do = patch.is_none_or(|patch| !patch.changes(field))
                && counted_floats(field).iter().all(|float| lacks_nan(float.id))
                && self.files.leaves_of(root).zip(leaves.clone()).all(has_filter);
            will_do.then_some(leaves)
        };
        self.columns.iter().enumerate().map(leaves).collect()
    }

    async fn encode(self: Arc<Self>, piece: Piece) -> Result<Vec<RowGroup>> {
        let _turn = self.turns.acquire().await.map_err(Error::internal)?;
        match piece {
            Piece::Spliced(input, group, copied) => {
                Ok(vec![self.splice(&input, group, copied).await?])
            }
            Piece::Merged(groups) => self.merge(groups).await,
        }
    }

    async fn splice(
        &self,
        input: &OpenInput,
        group: usize,
        copied: Vec<Option<Range<usize>>>,
    ) -> Result<RowGroup> {
        let leaves = copied.iter().flatten().cloned().flatten().collect_vec();
        let mut raw = input.groups.copy(group, &leaves).await?.into_iter();
        let decoded = copied.iter().positions(Option::is_none).collect_vec();
        let mut values = vec![Vec::new(); decoded.len()];
        let mut reader = self.read(input, group, &decoded).await?;
        while let Some((columns, _)) = reader.next_batch()? {
            values.iter_mut().zip(columns).for_each(|(values, column)| values.push(column));
        }

        let mut values = values.into_iter();
        let column = |leaves: Option<Range<usize>>| match leaves {
            Some(leaves) => ColumnData::Raw(raw.by_ref().take(leaves.len()).collect()),
            None => ColumnData::Values(values.next().unwrap_or_default()),
        };
        let rows = &input.groups.rows[group];
        let columns = copied.into_iter().map(column).collect();
        RowGroup::of_columns(&self.files, columns, (rows.end - rows.start) as usize).await
    }

    async fn merge(&self, groups: Vec<(Arc<OpenInput>, usize)>) -> Result<Vec<RowGroup>> {
        let (mut buffer, mut encoded) = (RowBuffer::default(), Vec::new());
        let all = (0..self.columns.len()).collect_vec();
        for (input, group) in groups {
            let mut reader = self.read(&input, group, &all).await?;
            while let Some((columns, rows)) = reader.next_batch()? {
                buffer.push(batch_of(&self.files.arrow_schema, columns, rows)?)?;
                // A group may grow a little, so that one does not come out as one and a sliver.
                while let Some(rows) = buffer.full_group(&self.files.layout)
                    && buffer.rows > MAX_GROUP_ROWS.min(rows + rows / 2)
                {
                    encoded.push(RowGroup::of_batches(&self.files, &buffer.take(rows)).await?);
                }
            }
        }
        if buffer.rows > 0 {
            encoded.push(RowGroup::of_batches(&self.files, &buffer.take(buffer.rows)).await?);
        }
        Ok(encoded)
    }

    /// Reads the stored columns at the indices `wanted`.
    async fn read<'a>(
        &'a self,
        input: &'a OpenInput,
        group: usize,
        wanted: &[usize],
    ) -> Result<Reader<'a>> {
        let patch = self.patch_for(input, group);
        let wanted = wanted.iter().map(|index| &self.columns[*index]).collect_vec();
        let mut columns = wanted.iter().copied().cloned().collect_vec();
        let inputs = patch.iter().flat_map(|patch| patch.inputs()).map(Column::stored);
        columns.extend(inputs.filter(|input| !wanted.contains(&input)));
        let rows = input.groups.read(group, columns.clone(), &input.dead).await?;
        let positions = &input.groups.rows[group];
        self.files.progress.rows_scanned.add(positions.end - positions.start);
        Ok(Reader { rows, columns, wanted: wanted.len(), patch, changed: &input.changed })
    }

    fn patch_for(&self, input: &OpenInput, group: usize) -> Option<&Patch> {
        self.patch.as_ref().filter(|_| input.changed.count_in(input.groups.rows[group].clone()) > 0)
    }
}

impl OpenInput {
    async fn open(table: Arc<Pinned>, Input { file, dead, changed }: Input) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { groups: RowGroups::open(&table, &file).await?, dead, changed }))
    }
}

/// Gives columns as the new file stores them.
struct Reader<'a> {
    rows: GroupReader,
    /// The `wanted` ones, and then those that only the patch reads.
    columns: Vec<Column>,
    wanted: usize,
    patch: Option<&'a Patch>,
    changed: &'a RowSet,
}

impl Reader<'_> {
    fn next_batch(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        let Some(batch) = self.rows.next_batch()? else { return Ok(None) };
        let stored = |(column, values): (&Column, &ArrayRef)| {
            to_stored(
                values,
                column.field().ok_or_else(|| Error::internal("a column is not stored"))?,
            )
        };
        let wanted = self.columns.iter().zip(&batch.columns).take(self.wanted);
        let mut stored: Vec<_> = wanted.map(stored).try_collect()?;
        if let Some(patch) = self.patch {
            patch.apply(&self.columns, &batch, self.changed, &mut stored)?;
        }
        Ok(Some((stored, batch.positions.len())))
    }
}

/// Starts `work` at once, on a task that ends when its result is no longer wanted.
fn spawned<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let task = SpawnedTask::spawn(work);
    async { task.await.map_err(Error::internal)? }
}
