//! Fetching and decoding chosen rows and columns of one row group.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use bytes::{Buf, Bytes};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use rowmark_table::{Error, Result, Storage};

use super::footer::{Footer, guarded};

pub(super) const BATCH_ROWS: usize = 8192;

/// Skipping beats decoding and masking only when at most one row in this many is wanted...
const SPARSE_ONE_IN: usize = 16;
/// ...or when the wanted rows come in runs at least this long.
const LONG_RUN: usize = 1024;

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

    fn selection(&self) -> Option<(RowSelection, RowSelectionPolicy)> {
        let Self::Some(mask) = self else { return None };
        let wanted = self.count();
        let has_long_runs = || mask.set_slices().nth(wanted / LONG_RUN + 1).is_none();
        if wanted == mask.len() {
            None
        } else if wanted * SPARSE_ONE_IN <= mask.len() || has_long_runs() {
            let runs = mask.set_slices().map(|(start, end)| start..end);
            let runs = RowSelection::from_consecutive_ranges(runs, mask.len());
            Some((runs, RowSelectionPolicy::Selectors))
        } else {
            Some((RowSelection::from_boolean_buffer(mask.clone()), RowSelectionPolicy::Mask))
        }
    }
}

/// Yields exactly the wanted rows, in order, or an error that names the file.
pub(super) struct Decoder {
    footer: Arc<Footer>,
    /// `None` when no column is read, and only the rows are counted off.
    reader: Option<ParquetRecordBatchReader>,
    rows_left: usize,
}

impl Decoder {
    /// `leaves` are Parquet columns, in ascending order.
    pub(super) async fn open(
        storage: &dyn Storage,
        footer: &Arc<Footer>,
        group: usize,
        leaves: &[usize],
        wanted: &Wanted,
    ) -> Result<Self> {
        let mut decoder = Self { footer: footer.clone(), reader: None, rows_left: wanted.count() };
        if leaves.is_empty() || decoder.rows_left == 0 {
            return Ok(decoder);
        }
        let selection = wanted.selection();
        let runs = match &selection {
            Some((runs, RowSelectionPolicy::Selectors)) => Some(runs),
            _ => None,
        };
        let ranges =
            guarded(&footer.path, || Ok::<_, Error>(byte_ranges(footer, group, leaves, runs)))?;
        let buffers = storage.read_ranges(&footer.path, &ranges).await?;
        let fetched = Fetched(ranges.iter().map(|range| range.start).zip(buffers).collect());

        let projection = ProjectionMask::leaves(footer.reader.parquet_schema(), leaves.to_vec());
        let mut builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(fetched, footer.reader.clone())
                .with_row_groups(vec![group])
                .with_projection(projection)
                .with_batch_size(BATCH_ROWS);
        if let Some((selection, policy)) = selection {
            builder = builder.with_row_selection(selection).with_row_selection_policy(policy);
        }
        decoder.reader = Some(guarded(&footer.path, || builder.build())?);
        Ok(decoder)
    }

    pub(super) fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if self.rows_left == 0 {
            return Ok(None);
        }
        let batch = match &mut self.reader {
            Some(reader) => guarded(&self.footer.path, || reader.next().transpose())?,
            None => {
                let no_columns = Arc::new(arrow::datatypes::Schema::empty());
                Some(crate::arrays::batch_of(
                    &no_columns,
                    Vec::new(),
                    self.rows_left.min(BATCH_ROWS),
                )?)
            }
        };
        match batch {
            Some(batch) if batch.num_rows() <= self.rows_left => {
                self.rows_left -= batch.num_rows();
                Ok(Some(batch))
            }
            _ => Err(Error::corrupt(&self.footer.path, "a row group has the wrong number of rows")),
        }
    }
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
