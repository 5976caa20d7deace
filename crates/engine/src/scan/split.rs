//! Reading some row groups of one file.
//!
//! A row group with something to test takes two passes. *Find* decodes only the columns that the
//! predicate and equality deletes need; *fetch* decodes the rest, for the rows that are left.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, Int64Array, RecordBatch,
};
use arrow::compute::{FilterBuilder, concat};
use arrow::datatypes::Int64Type;
use rowmark_spark::from_datafusion;
use rowmark_table::{Error, Match, Result, RowSet};

use super::columns::Column;
use super::dead_rows;
use super::decode::{Decoder, Wanted};
use super::equality::DeletedKeys;
use super::projection::{OpenFile, Projection};
use super::pruning::{GroupEvidence, Probe};
use super::source::{Condition, Scan, ScanCounters};
use crate::arrays::batch_of;

pub(super) struct SplitReader {
    split: Arc<Split>,
    groups: VecDeque<GroupPlan>,
    fetching: Option<Fetch>,
}

/// What all row groups of the split share.
struct Split {
    scan: Arc<Scan>,
    counters: ScanCounters,
    file: Arc<OpenFile>,
    dead: Arc<RowSet>,
    deleted_keys: Vec<Arc<DeletedKeys>>,
}

/// A row group that statistics could not rule out.
struct GroupPlan {
    index: usize,
    rows: Range<u64>,
    wanted: Wanted,
    /// Those of the scan's conditions that statistics do not prove for every row.
    open_conditions: Vec<usize>,
}

/// The rows of one row group that passed, with the output columns that are already decoded.
struct Found {
    wanted: Wanted,
    positions: Option<Int64Array>,
    /// One for each output column.
    columns: Vec<Option<ArrayRef>>,
}

struct Fetch {
    found: Found,
    projection: Projection,
    decoder: Decoder,
    rows_done: usize,
}

impl SplitReader {
    /// Opens the row groups of the scan's file `index` that start within `bytes`.
    pub(super) async fn open(
        scan: Arc<Scan>,
        counters: ScanCounters,
        index: usize,
        bytes: Range<u64>,
    ) -> Result<Self> {
        let (number, live) =
            scan.files.get(index).ok_or_else(|| Error::internal("a split has no file"))?;
        let file = OpenFile::open_data(&scan.env, live.file.clone(), *number, &scan.naming).await?;
        let groups = plan_groups(&scan, &counters, &file, bytes);
        let (mut dead, mut deleted_keys) = Default::default();
        if !groups.is_empty() {
            dead = match scan.dead_rows.get(&live.file.path) {
                Some(rows) => rows.clone(),
                None => dead_rows(&scan.env, live).await?,
            };
            deleted_keys = scan.equality.keys_for(live, &scan, &mut dead).await?;
        }
        Ok(Self {
            split: Arc::new(Split { scan, counters, file, dead, deleted_keys }),
            groups,
            fetching: None,
        })
    }

    pub(super) async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(fetch) = &mut self.fetching
                && let Some(batch) = fetch.next_batch(&self.split.scan)?
            {
                return Ok(Some(batch));
            }
            if !self.start_next().await? {
                return Ok(None);
            }
        }
    }

    /// Does all the reading for the next row group, if there is one.
    pub(super) async fn start_next(&mut self) -> Result<bool> {
        self.fetching = None;
        let Some(group) = self.groups.pop_front() else { return Ok(false) };
        self.fetching = Some(self.split.start(group).await?);
        Ok(true)
    }

    pub(super) fn by_row_group(self) -> impl Iterator<Item = Self> {
        let Self { split, groups, .. } = self;
        let alone =
            move |group| Self { split: split.clone(), groups: [group].into(), fetching: None };
        groups.into_iter().map(alone)
    }

    /// Of the row groups not yet started, with all of their columns.
    pub(super) fn stored_bytes(&self) -> usize {
        let metadata = self.split.file.footer.metadata();
        let chunks = self.groups.iter().flat_map(|it| metadata.row_group(it.index).columns());
        chunks.map(|chunk| chunk.compressed_size().max(0) as usize).fold(0, usize::saturating_add)
    }
}

impl Split {
    async fn start(&self, mut group: GroupPlan) -> Result<Fetch> {
        let dead_count = self.dead.count_in(group.rows.clone());
        if dead_count > 0 {
            group.wanted = group.wanted.and(self.dead.complement_mask(group.rows.clone()));
            self.counters.rows_masked.add(dead_count as usize);
        }
        let mut found = if group.open_conditions.is_empty() && self.deleted_keys.is_empty() {
            Found {
                wanted: group.wanted,
                positions: None,
                columns: vec![None; self.scan.output.len()],
            }
        } else {
            self.find(&group).await?
        };

        let missing =
            self.scan.output.iter().zip(&found.columns).filter(|(_, array)| array.is_none());
        let projection =
            Projection::new(&self.file, missing.map(|(c, _)| c.clone()), &self.scan.flavor);
        if projection.needs_positions() && found.positions.is_none() {
            found.positions = Some(found.wanted.positions(group.rows.start).into());
        }
        let decoder = projection.decoder(&self.scan.env, group.index, &found.wanted).await?;
        self.scan.progress.rows_scanned.add(group.rows.end - group.rows.start);
        Ok(Fetch { found, projection, decoder, rows_done: 0 })
    }

    async fn find(&self, group: &GroupPlan) -> Result<Found> {
        let conditions: Vec<_> =
            group.open_conditions.iter().map(|i| &self.scan.conditions[*i]).collect();
        let mut columns = Vec::<Column>::new();
        let mut slot = |column: Column| {
            columns.iter().position(|known| *known == column).unwrap_or_else(|| {
                columns.push(column);
                columns.len() - 1
            })
        };
        // Equality deletes first: a condition must not fail on a row that is dead.
        let mut tests: Vec<(Test, Vec<usize>)> = Vec::new();
        for keys in &self.deleted_keys {
            tests.push((
                Test::Keys(keys),
                keys.fields.iter().map(Column::stored).map(&mut slot).collect(),
            ));
        }
        for condition in conditions {
            tests.push((
                Test::Condition(condition),
                condition.columns.iter().cloned().map(&mut slot).collect(),
            ));
        }

        let projection = Projection::new(&self.file, columns.iter().cloned(), &self.scan.flavor);
        let mut decoder = projection.decoder(&self.scan.env, group.index, &group.wanted).await?;
        let mut candidates = group.wanted.positions_in_turn(group.rows.start);
        let mut survivors: Vec<Vec<ArrayRef>> = Vec::new();
        while let Some(batch) = decoder.next_batch()? {
            let positions = candidates(batch.rows);
            let mut arrays = projection.build(&batch, Some(&positions))?;
            arrays.push(Arc::new(positions));
            survivors.extend(self.sift(arrays, &tests)?);
        }

        let gather =
            |slot: usize| concat(&survivors.iter().map(|a| a[slot].as_ref()).collect::<Vec<_>>());
        let rows = (group.rows.end - group.rows.start) as usize;
        if survivors.is_empty() {
            let columns = vec![None; self.scan.output.len()];
            return Ok(Found { wanted: Wanted::All(0), positions: None, columns });
        }
        let positions = gather(columns.len())?.as_primitive::<Int64Type>().clone();
        let mut mask = BooleanBufferBuilder::new(rows);
        mask.append_n(rows, false);
        positions
            .values()
            .iter()
            .for_each(|at| mask.set_bit((*at as u64 - group.rows.start) as usize, true));
        let reuse = |output: &Column| {
            columns.iter().position(|column| column == output).map(gather).transpose()
        };
        let columns = self.scan.output.iter().map(reuse).collect::<Result<_, _>>()?;
        Ok(Found { wanted: Wanted::Some(mask.finish()), positions: Some(positions), columns })
    }

    /// Applies each test to the rows that passed those before it, as Spark's AND does.
    fn sift(
        &self,
        mut arrays: Vec<ArrayRef>,
        tests: &[(Test, Vec<usize>)],
    ) -> Result<Option<Vec<ArrayRef>>> {
        for (test, slots) in tests {
            let rows = arrays.last().map_or(0, |positions| positions.len());
            let inputs = slots.iter().map(|slot| arrays[*slot].clone()).collect::<Vec<_>>();
            let passes = match test {
                Test::Keys(keys) => {
                    let survivors = keys.survivors(&inputs, self.file.file.sequence_number)?;
                    self.counters.rows_masked.add(survivors.false_count());
                    survivors
                }
                Test::Condition(condition) => evaluate(condition, inputs, rows)?,
            };
            match passes.true_count() {
                0 => return Ok(None),
                passed if passed == rows => {}
                _ => {
                    let filter = FilterBuilder::new(&passes).optimize().build();
                    arrays = arrays
                        .iter()
                        .map(|array| filter.filter(array))
                        .collect::<Result<_, _>>()?;
                }
            }
        }
        Ok(Some(arrays))
    }
}

enum Test<'a> {
    Keys(&'a DeletedKeys),
    Condition(&'a Condition),
}

impl Fetch {
    fn next_batch(&mut self, scan: &Scan) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.decoder.next_batch()? else { return Ok(None) };
        let (offset, rows) = (self.rows_done, batch.rows);
        self.rows_done += rows;
        let positions =
            self.found.positions.as_ref().map(|positions| positions.slice(offset, rows));
        let mut fetched = self.projection.build(&batch, positions.as_ref())?.into_iter();
        let column = |found: &Option<ArrayRef>| match found {
            Some(array) => Some(array.slice(offset, rows)),
            None => fetched.next(),
        };
        batch_of(&scan.output_schema, self.found.columns.iter().filter_map(column).collect(), rows)
            .map(Some)
    }
}

fn evaluate(condition: &Condition, inputs: Vec<ArrayRef>, rows: usize) -> Result<BooleanArray> {
    let batch = batch_of(&condition.schema, inputs, rows)?;
    let values = condition.expr.evaluate(&batch).and_then(|values| values.into_array(rows));
    let values = values.map_err(from_datafusion)?;
    Ok(values.as_boolean_opt().cloned().unwrap_or_else(|| BooleanArray::new_null(rows)))
}

fn plan_groups(
    scan: &Scan,
    counters: &ScanCounters,
    file: &OpenFile,
    bytes: Range<u64>,
) -> VecDeque<GroupPlan> {
    let probes = Probe::all_for(&scan.filter, &scan.table_schema, file);
    let mut groups = VecDeque::new();
    let mut next_row = 0;
    for (index, size) in file.footer.group_sizes().enumerate() {
        let rows = next_row..next_row + size;
        next_row = rows.end;
        let first_chunk = file.footer.metadata().row_group(index).columns().first();
        // Clamped, so that a row group belongs to exactly one split whatever its footer says.
        let start = first_chunk.map_or(0, |chunk| chunk.data_page_offset().max(0) as u64);
        if !bytes.contains(&start.min(file.file.size.saturating_sub(1))) || rows.is_empty() {
            continue;
        }

        let evidence = GroupEvidence::new(file, &probes, index, size);
        let answers: Vec<Match> =
            scan.conditions.iter().map(|c| c.filter.test(&evidence)).collect();
        if answers.contains(&Match::None) {
            counters.row_groups_pruned.add(1);
            scan.progress.rows_scanned.add(size);
            continue;
        }
        counters.row_groups_read.add(1);
        let pages = evidence.page_masks(&scan.filter);
        let wanted = pages.into_iter().fold(Wanted::All(size as usize), Wanted::and);
        counters.rows_in_pruned_pages.add(size as usize - wanted.count());
        let open_conditions = (0..answers.len()).filter(|i| answers[*i] == Match::Some).collect();
        groups.push_back(GroupPlan { index, rows, wanted, open_conditions });
    }
    groups
}
