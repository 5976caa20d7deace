//! Fetching and decoding chosen rows and columns of one row group.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::buffer::BooleanBuffer;
use arrow::error::ArrowError;
use bytes::{Buf, Bytes};
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
};
use parquet::basic::Encoding;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use rowmark_table::{Error, Result, Storage};

use super::footer::{Footer, guarded};
use super::masked::{self, Masked};
use super::narrow::narrowed;

pub(super) const BATCH_ROWS: usize = 8192;

/// Skipping beats decoding and masking only when at most one row in this many is wanted...
const SPARSE_ONE_IN: usize = 16;
/// ...or when the wanted rows come in runs at least this long.
const LONG_RUN: usize = 1024;
/// Runs of wanted rows are scattered when they start less than this far apart.
const SHORT_GAP: usize = 256;

/// The rows of a row group that are wanted.
#[derive(Clone, Debug)]
pub(super) enum Wanted {
    All(usize),
    Some(BooleanBuffer),
}

impl Wanted {
    pub(super) fn count(&self) -> usize {
        match self {
            Self::All(rows) => *rows,
            Self::Some(mask) => mask.count_set_bits(),
        }
    }

    #[must_use]
    pub(super) fn and(self, mask: BooleanBuffer) -> Self {
        match self {
            Self::All(_) => Self::Some(mask),
            Self::Some(earlier) => Self::Some(&earlier & &mask),
        }
    }

    /// The rows' positions in the file, given that of the row group's first row.
    pub(super) fn positions(&self, first: u64) -> Vec<i64> {
        let first = first as i64;
        match self {
            Self::All(rows) => (first..first + *rows as i64).collect(),
            Self::Some(mask) => {
                let mut positions = Vec::with_capacity(self.count());
                positions.extend(mask.set_indices().map(|row| first + row as i64));
                positions
            }
        }
    }

    /// Gives the [`positions`](Self::positions) of so many more rows at each call.
    pub(super) fn positions_in_turn(&self, first: u64) -> impl FnMut(usize) -> Int64Array + use<> {
        let listed = matches!(self, Self::Some(_)).then(|| Int64Array::from(self.positions(first)));
        let mut done = 0;
        move |rows| {
            done += rows;
            match &listed {
                Some(listed) => listed.slice(done - rows, rows),
                None => Self::All(rows).positions(first + (done - rows) as u64).into(),
            }
        }
    }

    fn is_sparse(&self) -> bool {
        matches!(self, Self::Some(mask) if self.count() * SPARSE_ONE_IN <= mask.len())
    }

    /// Whether the runs of wanted rows are close together all over the row group.
    fn is_scattered(&self) -> bool {
        matches!(self, Self::Some(mask) if mask.set_slices().nth(mask.len() / SHORT_GAP + 1).is_some())
    }

    fn selection(&self) -> Selection {
        let Self::Some(mask) = self else { return Selection::Everything };
        let wanted = self.count();
        let has_long_runs = || mask.set_slices().nth(wanted / LONG_RUN + 1).is_none();
        if wanted == mask.len() {
            Selection::Everything
        } else if self.is_sparse() || has_long_runs() {
            let runs = mask.set_slices().map(|(start, end)| start..end);
            Selection::Runs(RowSelection::from_consecutive_ranges(runs, mask.len()))
        } else {
            Selection::Mask(mask.clone())
        }
    }
}

/// How a reader gets at the wanted rows.
#[derive(Clone)]
enum Selection {
    Everything,
    /// It skips the others, and their pages.
    Runs(RowSelection),
    /// It decodes them all, and drops the others.
    Mask(BooleanBuffer),
}

/// Yields exactly the wanted rows, in order, or an error that names the file.
pub(super) struct Decoder {
    footer: Arc<Footer>,
    readers: Vec<Reader>,
    /// Whether a batch has what one block of the mask leaves, and not a full number of rows.
    follows_blocks: bool,
    /// For each column, the reader that has it.
    reader_of: Vec<usize>,
    rows_left: usize,
}

struct Reader {
    batches: ParquetRecordBatchReader,
    mask: Option<Masked>,
}

/// Some top-level columns of consecutive wanted rows.
pub(super) struct Decoded {
    pub(super) columns: Vec<ArrayRef>,
    pub(super) rows: usize,
}

impl Decoder {
    /// Each of `columns` is the Parquet columns of a top-level one, in the file's order.
    pub(super) async fn open(
        storage: &dyn Storage,
        footer: &Arc<Footer>,
        group: usize,
        columns: &[Range<usize>],
        wanted: &Wanted,
    ) -> Result<Self> {
        let (readers, reader_of, rows_left) = (Vec::new(), Vec::new(), wanted.count());
        let mut decoder =
            Self { footer: footer.clone(), readers, follows_blocks: false, reader_of, rows_left };
        if rows_left == 0 {
            return Ok(decoder);
        }
        let selection = wanted.selection();
        decoder.follows_blocks = matches!(selection, Selection::Mask(_));
        let skips_often = matches!(selection, Selection::Runs(_)) && wanted.is_scattered();
        let chunks = footer.metadata().row_group(group).columns();
        // Skipping a few delta-packed values is slower than unpacking them.
        let is_better_masked = |leaves: &Range<usize>| {
            let mut encodings =
                chunks.get(leaves.start).into_iter().flat_map(|chunk| chunk.encodings());
            skips_often
                && leaves.len() == 1
                && encodings.any(|encoding| encoding == Encoding::DELTA_BINARY_PACKED)
        };
        let masked: Vec<bool> = columns.iter().map(is_better_masked).collect();
        let kinds: Vec<bool> = masked.iter().copied().unique().collect();
        for kind in &kinds {
            let of_kind = columns.iter().zip(&masked).filter(|(_, masked)| *masked == kind);
            let leaves = of_kind.flat_map(|(leaves, _)| leaves.clone()).collect();
            let selection = match wanted {
                Wanted::Some(mask) if *kind => Selection::Mask(mask.clone()),
                _ => selection.clone(),
            };
            let is_sparse = wanted.is_sparse();
            decoder
                .readers
                .push(reader(storage, footer, group, leaves, selection, is_sparse).await?);
        }
        decoder.reader_of = masked.iter().map(|kind| usize::from(*kind != kinds[0])).collect();
        Ok(decoder)
    }

    pub(super) fn next_batch(&mut self) -> Result<Option<Decoded>> {
        if self.rows_left == 0 {
            return Ok(None);
        }
        let rows = match self.readers.first().and_then(|reader| reader.mask.as_ref()) {
            Some(mask) if self.follows_blocks => mask.wanted_in_next_block(),
            _ => self.rows_left.min(BATCH_ROWS),
        };
        let path = &self.footer.path;
        let mut batches = Vec::new();
        for reader in &mut self.readers {
            match guarded(path, || reader.take(rows))? {
                Some(batch) if batch.rows == rows => batches.push(batch.columns.into_iter()),
                _ => return Err(Error::corrupt(path, "a row group has the wrong number of rows")),
            }
        }
        self.rows_left -= rows;
        let columns: Option<_> =
            self.reader_of.iter().map(|reader| batches[*reader].next()).collect();
        let columns = columns.ok_or_else(|| Error::corrupt(path, "a row group lacks a column"))?;
        Ok(Some(Decoded { columns, rows }))
    }
}

impl Reader {
    fn take(&mut self, rows: usize) -> Result<Option<Decoded>, ArrowError> {
        match &mut self.mask {
            Some(mask) => mask.take(rows, &mut self.batches),
            None => Ok(self.batches.next().transpose()?.map(|batch| {
                let (_, columns, rows) = batch.into_parts();
                Decoded { columns, rows }
            })),
        }
    }
}

async fn reader(
    storage: &dyn Storage,
    footer: &Footer,
    group: usize,
    leaves: Vec<usize>,
    selection: Selection,
    is_sparse: bool,
) -> Result<Reader> {
    let (runs, mask) = match selection {
        Selection::Everything => (None, None),
        Selection::Runs(runs) => (Some(runs), None),
        Selection::Mask(mask) => {
            let blocks = RowSelection::from_consecutive_ranges(masked::blocks(&mask), mask.len());
            (Some(blocks), Some(Masked::new(&mask)))
        }
    };
    let ranges = guarded(&footer.path, || {
        Ok::<_, Error>(byte_ranges(footer, group, &leaves, runs.as_ref()))
    })?;
    let buffers = storage.read_ranges(&footer.path, &ranges).await?;
    let fetched = Fetched(ranges.iter().map(|range| range.start).zip(buffers).collect());

    let metadata = if is_sparse { &footer.copying_reader } else { &footer.reader };
    // Preparing to read narrow values pays only for many of them.
    let is_long = footer.metadata().row_group(group).num_rows() > BATCH_ROWS as i64;
    let metadata = match mask.is_some() && is_long {
        true => guarded(&footer.path, || narrowed(metadata, group, &leaves))?,
        false => metadata.clone(),
    };
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(fetched, metadata.clone())
        .with_row_groups(vec![group])
        .with_projection(ProjectionMask::leaves(metadata.parquet_schema(), leaves))
        .with_batch_size(BATCH_ROWS);
    let builder = match runs {
        Some(runs) => builder
            .with_row_selection(runs)
            .with_row_selection_policy(RowSelectionPolicy::Selectors),
        None => builder,
    };
    Ok(Reader { batches: guarded(&footer.path, || builder.build())?, mask })
}

/// The bytes of the pages that `runs` touch, or of whole chunks. Sorted, with neighbours joined.
fn byte_ranges(
    footer: &Footer,
    group: usize,
    leaves: &[usize],
    runs: Option<&RowSelection>,
) -> Vec<Range<u64>> {
    let metadata = footer.metadata();
    let mut ranges = Vec::new();
    for &leaf in leaves {
        let (start, length) = metadata.row_group(group).column(leaf).byte_range();
        let index = metadata.offset_index().and_then(|index| index.get(group)?.get(leaf));
        let pages = index.map_or(&[][..], |index| index.page_locations());
        match (runs, pages.first()) {
            // One page, or runs all over the chunk: working out the pages would save nothing.
            (Some(runs), Some(first))
                if pages.len() > 1 && runs.iter().nth(16 * pages.len()).is_none() =>
            {
                let dictionary = start..first.offset as u64;
                ranges.push(dictionary);
                ranges.extend(runs.scan_ranges(pages));
            }
            _ => ranges.push(start..start + length),
        }
    }
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, joined| {
        let touches = next.start <= joined.end;
        if touches {
            joined.end = joined.end.max(next.end);
        }
        touches
    });
    ranges
}

/// Parts of a file, each with its offset, in order.
struct Fetched(Vec<(u64, Bytes)>);

impl Fetched {
    fn rest_of_part(&self, offset: u64) -> parquet::errors::Result<Bytes> {
        let after = self.0.partition_point(|(start, _)| *start <= offset);
        match after.checked_sub(1).map(|index| &self.0[index]) {
            Some((start, part)) if offset - start <= part.len() as u64 => {
                Ok(part.slice((offset - start) as usize..))
            }
            _ => Err(outside_chunk()),
        }
    }
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        self.0.last().map_or(0, |(start, part)| start + part.len() as u64)
    }
}

impl ChunkReader for Fetched {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(self.rest_of_part(start)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let rest = self.rest_of_part(start)?;
        if length <= rest.len() { Ok(rest.slice(..length)) } else { Err(outside_chunk()) }
    }
}

fn outside_chunk() -> ParquetError {
    ParquetError::General("a page lies outside its column chunk".into())
}
