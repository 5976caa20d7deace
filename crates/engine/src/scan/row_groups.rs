//! A data file's row groups, one at a time: as values, or as the bytes that they are.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::DataType;
use bytes::Bytes;
use parquet::basic::{ColumnOrder, Type as PhysicalType};
use parquet::bloom_filter::Sbbf;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::schema::types::{Type as ParquetType, TypePtr};
use rowmark_table::{DataFile, Error, Field, LiveFile, Result, RowSet, Schema};

use super::calendar::Calendar;
use super::columns::Column;
use super::conform::locate;
use super::decode::{Decoded, Decoder, Wanted};
use super::footer::guarded;
use super::naming::StoredColumn;
use super::pinned::Pinned;
use super::projection::{OpenFile, Projection};

/// A Parquet file starts with this many bytes of magic.
const FIRST_PAGE: i64 = 4;

pub(crate) struct RowGroups {
    table: Arc<Pinned>,
    file: Arc<OpenFile>,
    /// The positions of each group's rows.
    pub(crate) rows: Vec<Range<u64>>,
}

/// The live rows of one group, batch by batch.
pub(crate) struct GroupReader {
    projection: Projection,
    decoder: Decoder,
    positions: Int64Array,
}

/// Some rows, and where they are in their file.
pub(crate) struct PlacedRows {
    pub(crate) columns: Vec<ArrayRef>,
    pub(crate) positions: Int64Array,
}

/// One column of one row group, undecoded.
pub(crate) struct RawChunk {
    pub(crate) bytes: Bytes,
    /// Its offsets are still those in the file that it came from.
    pub(crate) description: ColumnCloseResult,
}

impl RowGroups {
    pub(crate) async fn open(table: &Arc<Pinned>, live: &LiveFile) -> Result<Self> {
        let number = table.number(vec![live.clone()]).first().map_or(0, |(number, _)| *number);
        let naming = table.naming();
        let file = OpenFile::open_data(&table.env, live.file.clone(), number, &naming).await?;
        let ranges = file.footer.group_sizes().scan(0, |next, size| {
            *next += size;
            Some(*next - size..*next)
        });
        Ok(Self { table: table.clone(), rows: ranges.collect(), file })
    }

    pub(crate) fn file(&self) -> &DataFile {
        &self.file.file
    }

    /// Before compression.
    pub(crate) fn bytes(&self, group: usize) -> u64 {
        self.group(group).total_byte_size().max(0) as u64
    }

    pub(crate) fn compressed_bytes(&self, group: usize) -> u64 {
        self.group(group).compressed_size().max(0) as u64
    }

    /// Whether the file holds a column, at any depth, that a file of `ours` would not.
    pub(crate) fn has_columns_beyond(&self, ours: &Schema, names: &[TypePtr]) -> bool {
        let stored = self.file.footer.metadata().file_metadata().schema().get_fields();
        stored.iter().zip(&self.file.columns).any(|(node, column)| {
            // A partition column that we store may be unknown to the mapping, which it outranks.
            let is_namesake =
                column.id.is_none() && names.iter().any(|it| it.name() == node.name());
            !is_namesake && is_or_has_stranger(column, ours)
        })
    }

    /// Reads `columns` of the group's rows that are not `dead`.
    pub(crate) async fn read(
        &self,
        group: usize,
        columns: impl IntoIterator<Item = Column>,
        dead: &RowSet,
    ) -> Result<GroupReader> {
        let rows = self.rows[group].clone();
        let wanted = match dead.count_in(rows.clone()) {
            0 => Wanted::All((rows.end - rows.start) as usize),
            _ => Wanted::Some(dead.complement_mask(rows.clone())),
        };
        let projection = Projection::new(&self.file, columns, &self.table.flavor);
        let decoder = projection.decoder(&self.table.env, group, &wanted).await?;
        Ok(GroupReader { projection, decoder, positions: wanted.positions(rows.start).into() })
    }

    /// The Parquet columns that hold `field`, if in this group their bytes and statistics would
    /// mean the same in a file of ours that stores it as `ours`.
    pub(crate) fn copyable(
        &self,
        group: usize,
        field: &Field,
        ours: &ParquetType,
    ) -> Option<Range<usize>> {
        let root = locate(field, &self.file.columns, &self.file().partition)?;
        let (column, metadata) = (&self.file.columns[root], self.file.footer.metadata());
        let footer = metadata.file_metadata();
        let theirs = footer.schema().get_fields().get(root)?;
        let is_sound = |leaf: usize| {
            let chunk = self.group(group).columns().get(leaf)?;
            // Ours have a page index for every chunk, so this one has to bring its own.
            let pages = metadata.offset_index()?.get(group)?.get(leaf)?.page_locations();
            let order = footer.column_orders()?.get(leaf)?;
            let has_old_bounds = chunk.statistics().is_some_and(|it| {
                it.is_min_max_deprecated() && it.min_bytes_opt().or(it.max_bytes_opt()).is_some()
            });
            // A float chunk of ours lacks bounds only if it has no number in it.
            let is_float =
                matches!(chunk.column_type(), PhysicalType::FLOAT | PhysicalType::DOUBLE);
            let is_bounded = chunk.statistics().is_some_and(|it| {
                it.min_bytes_opt().and(it.max_bytes_opt()).is_some()
                    || it.null_count_opt() == u64::try_from(chunk.num_values()).ok()
            });
            let is_sound = !pages.is_empty()
                && (is_bounded || !is_float)
                && matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_))
                && !has_old_bounds
                && chunk.file_path().is_none()
                && chunk.compressed_size() > 0
                && chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) >= FIRST_PAGE;
            is_sound.then_some(())
        };
        column.leaves.clone().try_for_each(is_sound)?;
        (theirs.as_ref() == ours && is_gregorian(column)).then(|| column.leaves.clone())
    }

    pub(crate) fn has_bloom_filter(&self, group: usize, leaf: usize) -> bool {
        bloom_filter_range(self.group(group).column(leaf)).is_some()
    }

    /// Fetches Parquet columns that are [`copyable`](Self::copyable).
    pub(crate) async fn copy(&self, group: usize, leaves: &[usize]) -> Result<Vec<RawChunk>> {
        let (path, metadata) = (&self.file().path, self.file.footer.metadata());
        let chunks = || leaves.iter().map(|leaf| self.group(group).column(*leaf));
        let pages: Vec<_> = guarded(path, || {
            let ranges = chunks().map(ColumnChunkMetaData::byte_range);
            Ok::<_, Error>(ranges.map(|(start, length)| start..start + length).collect())
        })?;
        let ranges: Vec<_> = [pages, chunks().filter_map(bloom_filter_range).collect()].concat();
        let mut pages = self.table.env.storage.read_ranges(path, &ranges).await?;
        let mut filters = pages.split_off(leaves.len()).into_iter();

        let raw = |((leaf, chunk), bytes): ((&usize, &ColumnChunkMetaData), Bytes)| {
            let filter = bloom_filter_range(chunk).and_then(|_| filters.next());
            let bounds = metadata.column_index().and_then(|index| index.get(group)?.get(*leaf));
            let offsets = metadata.offset_index().and_then(|index| index.get(group)?.get(*leaf));
            let description = ColumnCloseResult {
                bytes_written: bytes.len() as u64,
                rows_written: self.rows[group].end - self.rows[group].start,
                metadata: chunk.clone(),
                bloom_filter: filter
                    .map(|it| guarded(path, || Sbbf::from_bytes(&it)))
                    .transpose()?,
                column_index: bounds.filter(|it| !matches!(it, ColumnIndexMetaData::NONE)).cloned(),
                offset_index: offsets.cloned(),
            };
            Ok(RawChunk { bytes, description })
        };
        leaves.iter().zip(chunks()).zip(pages).map(raw).collect()
    }

    fn group(&self, group: usize) -> &RowGroupMetaData {
        self.file.footer.metadata().row_group(group)
    }
}

impl GroupReader {
    pub(crate) fn next_batch(&mut self) -> Result<Option<PlacedRows>> {
        let Some(batch @ Decoded { rows, .. }) = self.decoder.next_batch()? else {
            return Ok(None);
        };
        let positions = self.positions.slice(0, rows);
        self.positions = self.positions.slice(rows, self.positions.len() - rows);
        let columns = self.projection.build(&batch, Some(&positions))?;
        Ok(Some(PlacedRows { columns, positions }))
    }
}

fn bloom_filter_range(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let start = u64::try_from(chunk.bloom_filter_offset()?).ok()?;
    Some(start..start + u64::try_from(chunk.bloom_filter_length()?).ok()?)
}

fn is_or_has_stranger(column: &StoredColumn, ours: &Schema) -> bool {
    fn has_stranger(column: &StoredColumn, ours: &Schema) -> bool {
        // The parts of a list or map need no ids.
        let test = match column.data_type {
            DataType::Struct(_) => is_or_has_stranger,
            _ => has_stranger,
        };
        column.children.iter().any(|child| test(child, ours))
    }
    column.id.and_then(|id| ours.field(id)).is_none() || has_stranger(column, ours)
}

fn is_gregorian(column: &StoredColumn) -> bool {
    let has_calendar = matches!(column.data_type, DataType::Date32 | DataType::Timestamp(..));
    (!has_calendar || column.calendar == Calendar::Gregorian)
        && column.children.iter().all(is_gregorian)
}
