//! The rows in which two states of some files differ.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use async_trait::async_trait;
use datafusion::execution::SessionState;
use datafusion::physical_plan::execute_stream;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{Digest, Error, LiveFile, Result, RowKeys, RowSet, ScanPlan, Secret};

use crate::scan::{Column, FileRows, Pinned, Provider, dead_rows, with_equality_deletes};
use crate::spill::{Batches, Holder, in_our_terms};

const CONCURRENT_READS: usize = 16;
/// What the counts of one row take in memory.
const BYTES_PER_ROW: usize = 160;

const OLD: usize = 0;
const NEW: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Delete,
    BeforeUpdate,
    AfterUpdate,
    Insert,
}

/// Which old and new rows are versions of one.
pub(crate) enum Pairing {
    None,
    All,
    By(Vec<Column>),
}

#[async_trait]
pub(crate) trait Sink: Send {
    async fn take(&mut self, kind: Kind, rows: RecordBatch) -> Result<()>;
}

pub(crate) struct Difference<'a> {
    table: &'a Arc<Pinned>,
    state: &'a SessionState,
    /// The positions that died, and those that came to life.
    sides: [Vec<FileRows>; 2],
    pub(crate) columns: Vec<Column>,
    /// Whether a row that is on both sides is no change, as one that copy-on-write has carried over.
    pub(crate) drops_copies: bool,
}

/// For each side, how many more rows are copies, by their hashes, and how many are versions, by key.
#[derive(Default)]
struct Counts {
    copies: HashMap<Digest, [u64; 2]>,
    versions: HashMap<Digest, [u64; 2]>,
}

impl Kind {
    pub(super) const ALL: [Self; 4] =
        [Self::Delete, Self::BeforeUpdate, Self::AfterUpdate, Self::Insert];

    /// In Delta's feed, and in Iceberg's changelog.
    pub(crate) const fn words(self) -> [&'static str; 2] {
        match self {
            Self::Delete => ["delete", "DELETE"],
            Self::BeforeUpdate => ["update_preimage", "UPDATE_BEFORE"],
            Self::AfterUpdate => ["update_postimage", "UPDATE_AFTER"],
            Self::Insert => ["insert", "INSERT"],
        }
    }

    fn of(side: usize, is_version: bool) -> Self {
        [[Self::Delete, Self::BeforeUpdate], [Self::Insert, Self::AfterUpdate]][side]
            [usize::from(is_version)]
    }
}

impl<'a> Difference<'a> {
    pub(crate) async fn of(
        table: &'a Arc<Pinned>,
        state: &'a SessionState,
        before: Vec<LiveFile>,
        after: Vec<LiveFile>,
    ) -> Result<Self> {
        let (before, after) =
            (alive(table, state, before).await?, alive(table, state, after).await?);
        let staying: HashSet<_> = after.iter().map(|it| &it.file.file.path).collect();
        Ok(Self {
            table,
            state,
            drops_copies: before.iter().any(|it| !staying.contains(&it.file.file.path)),
            sides: [only_in(&before, &after), only_in(&after, &before)],
            columns: table.info().schema.fields.iter().map(Column::stored).collect(),
        })
    }

    pub(crate) async fn send(&self, pairing: &Pairing, sink: &mut dyn Sink) -> Result<()> {
        let has_both = self.sides.iter().all(|side| !side.is_empty());
        let key = if let Pairing::By(key) = pairing { &key[..] } else { &[] };
        let are_versions = has_both && matches!(pairing, Pairing::All);
        if !has_both || key.is_empty() && !self.drops_copies {
            for side in [OLD, NEW] {
                let mut batches = self.read(side, &[])?;
                while let Some(batch) = batches.try_next().await? {
                    sink.take(Kind::of(side, are_versions), batch).await?;
                }
            }
            return Ok(());
        }

        // Where the counts of all rows would not fit, each pass takes a share of the hashes.
        let mut reservation = Holder::Aggregate.reserve(&self.table.env.memory, 1);
        let rows = self.sides.iter().flatten().map(|it| it.file.file.row_count - it.except.len());
        let bytes = (rows.sum::<u64>() as usize).saturating_mul(BYTES_PER_ROW);
        let shares = bytes.div_ceil(reservation.share().max(1)).max(1);
        reservation.resize(bytes / shares);
        for share in 0..shares {
            let is_ours = |(row, key_hash): &(Digest, Digest)| {
                (if key.is_empty() { *row } else { *key_hash }) as usize % shares == share
            };
            let mut counts = self.count(key, is_ours).await?;
            for side in [OLD, NEW] {
                let mut batches = self.read(side, key)?;
                while let Some(batch) = batches.try_next().await? {
                    let kind = |hashes @ (row, key): (Digest, Digest)| {
                        let is_change =
                            is_ours(&hashes) && !take_one(&mut counts.copies, row, side);
                        is_change.then(|| {
                            Kind::of(
                                side,
                                are_versions || take_one(&mut counts.versions, key, side),
                            )
                        })
                    };
                    let kinds = self.hashes(&batch)?.map(kind).collect_vec();
                    let rows = batch.project(&Vec::from_iter(0..self.columns.len()))?;
                    send_by_kind(&rows, &kinds, sink).await?;
                }
            }
        }
        Ok(())
    }

    async fn count(
        &self,
        key: &[Column],
        is_ours: impl Fn(&(Digest, Digest)) -> bool,
    ) -> Result<Counts> {
        let mut rows = HashMap::<(Digest, Digest), [u64; 2]>::new();
        for side in [OLD, NEW] {
            let mut batches = self.read(side, key)?;
            while let Some(batch) = batches.try_next().await? {
                self.hashes(&batch)?
                    .filter(&is_ours)
                    .for_each(|it| rows.entry(it).or_default()[side] += 1);
            }
        }
        let mut counts = Counts::default();
        for ((row, key_hash), [old, new]) in rows {
            let copies = if self.drops_copies { old.min(new) } else { 0 };
            if copies > 0 {
                counts.copies.insert(row, [copies; 2]);
            }
            if !key.is_empty() && old + new > 2 * copies {
                let versions = counts.versions.entry(key_hash).or_default();
                *versions = [versions[OLD] + old - copies, versions[NEW] + new - copies];
            }
        }
        counts.versions.values_mut().for_each(|it| *it = [it[OLD].min(it[NEW]); 2]);
        Ok(counts)
    }

    /// Of each row with its key, if copies matter, and of the key alone.
    fn hashes(
        &self,
        batch: &RecordBatch,
    ) -> Result<impl Iterator<Item = (Digest, Digest)> + use<>> {
        let (all, rows) = (batch.columns(), batch.num_rows());
        let hashes = |columns: &[_]| match columns {
            [] => Ok(vec![0; rows]),
            _ => RowKeys::with_signed_zeros(columns, rows)
                .map(|keys| keys.digests(Secret::plain_hash)),
        };
        let whole = hashes(if self.drops_copies { all } else { &[] })?;
        Ok(whole.into_iter().zip(hashes(&all[self.columns.len()..])?))
    }

    fn read(&self, side: usize, key: &[Column]) -> Result<Batches> {
        read(self.table, self.state, self.sides[side].clone(), [&self.columns[..], key].concat())
    }
}

pub(super) fn read(
    table: &Arc<Pinned>,
    state: &SessionState,
    rows: Vec<FileRows>,
    columns: Vec<Column>,
) -> Result<Batches> {
    if rows.is_empty() {
        return Ok(stream::empty().boxed());
    }
    let files =
        ScanPlan { files: rows.iter().map(|it| it.file.clone()).collect(), files_pruned: 0 };
    let scan =
        Provider::only(table, Vec::new(), rows).scan_files(state, files, columns, &[], None)?;
    in_our_terms(execute_stream(scan, state.task_ctx()))
}

/// A row without a kind is left out.
pub(super) async fn send_by_kind(
    rows: &RecordBatch,
    kinds: &[Option<Kind>],
    sink: &mut dyn Sink,
) -> Result<()> {
    for kind in Kind::ALL.into_iter().filter(|kind| kinds.contains(&Some(*kind))) {
        let mask: BooleanArray = kinds.iter().map(|it| Some(*it == Some(kind))).collect();
        sink.take(kind, filter_record_batch(rows, &mask)?).await?;
    }
    Ok(())
}

fn take_one(counts: &mut HashMap<Digest, [u64; 2]>, hash: Digest, side: usize) -> bool {
    counts.get_mut(&hash).filter(|left| left[side] > 0).map(|left| left[side] -= 1).is_some()
}

async fn alive(
    table: &Arc<Pinned>,
    state: &SessionState,
    files: Vec<LiveFile>,
) -> Result<Vec<FileRows>> {
    let alive = |file: LiveFile| async {
        let except = RowSet::below(dead_rows(&table.env, &file).await?, file.file.row_count);
        Ok::<_, Error>(FileRows { file, except })
    };
    let rows = stream::iter(files).map(alive).buffered(CONCURRENT_READS).try_collect().await?;
    with_equality_deletes(state, table, rows).await
}

/// The rows of `files` that are not alive in `other`.
fn only_in(files: &[FileRows], other: &[FileRows]) -> Vec<FileRows> {
    let other: HashMap<_, _> = other.iter().map(|it| (&it.file.file.path, &it.except)).collect();
    let rows = files.iter().filter_map(|FileRows { file: LiveFile { file, .. }, except }| {
        let except = match other.get(&file.path) {
            Some(dead_there) => Arc::new(dead_there.without(except).complement(file.row_count)),
            None => except.clone(),
        };
        let bare = LiveFile { file: file.clone(), deletes: Vec::new() };
        (except.len() < file.row_count).then_some(FileRows { file: bare, except })
    });
    rows.collect()
}
