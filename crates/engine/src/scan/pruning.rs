//! Testing a filter against one row group's statistics, and against its pages'.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use itertools::Itertools;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use rowmark_table::{Bounds, ColumnMetrics, Evidence, Filter, Match, Schema, Value};

use super::calendar::Calendar;
use super::naming::StoredColumn;
use super::projection::OpenFile;
use crate::parquet_bounds::BoundKind;

/// A filtered column that a file has usable statistics for.
pub(super) struct Probe {
    id: i32,
    leaf: usize,
    kind: BoundKind,
    stored: DataType,
    calendar: Calendar,
}

/// What is known about one row group.
pub(super) struct GroupEvidence<'a> {
    file: &'a OpenFile,
    group: usize,
    rows: u64,
    columns: Vec<(&'a Probe, ColumnMetrics)>,
}

/// What is known about the rows of one page of one column.
struct PageEvidence<'a> {
    group: &'a GroupEvidence<'a>,
    column: i32,
    metrics: ColumnMetrics,
    rows: u64,
}

impl Probe {
    pub(super) fn all_for(filter: &Filter, schema: &Schema, file: &OpenFile) -> Vec<Self> {
        let probe = |id: i32| {
            let stored = StoredColumn::find_leaf(&file.columns, id)?;
            if stored.is_mapped && file.file.partition.identity_value(id).is_some() {
                return None;
            }
            let kind = BoundKind::of(&stored.data_type, &schema.field(id)?.data_type)?;
            let (leaf, calendar) = (stored.leaves.start, stored.calendar);
            Some(Self { id, leaf, kind, stored: stored.data_type.clone(), calendar })
        };
        filter.columns().into_iter().unique().filter_map(probe).collect()
    }

    /// What the footer's `metrics` say about the values as the scan gives them.
    fn interpret(&self, metrics: ColumnMetrics, file: &OpenFile) -> ColumnMetrics {
        // Parquet's bounds say nothing of NaN, but a file without any has none in any part.
        let in_file = file.file.metrics.get(&self.id).and_then(|metrics| metrics.nan_count);
        let holds = |bound: &Value| self.calendar.keeps(bound, &self.stored);
        ColumnMetrics {
            nan_count: in_file.filter(|count| *count == 0),
            lower: metrics.lower.filter(holds),
            upper: metrics.upper.filter(holds),
            ..metrics
        }
    }
}

impl<'a> GroupEvidence<'a> {
    pub(super) fn new(file: &'a OpenFile, probes: &'a [Probe], group: usize, rows: u64) -> Self {
        let chunks = file.footer.metadata().row_group(group).columns();
        let column = |probe: &'a Probe| {
            let metrics = probe.kind.of_chunk(chunks.get(probe.leaf)?.statistics()?);
            Some((probe, probe.interpret(metrics, file)))
        };
        Self { file, group, rows, columns: probes.iter().filter_map(column).collect() }
    }

    /// For each filtered column with a page to skip, the rows in its other pages.
    pub(super) fn page_masks(&self, filter: &Filter) -> Vec<BooleanBuffer> {
        self.columns.iter().filter_map(|(probe, _)| self.page_mask(probe, filter)).collect()
    }

    fn page_mask(&self, probe: &Probe, filter: &Filter) -> Option<BooleanBuffer> {
        let metadata = self.file.footer.metadata();
        let bounds = metadata.column_index()?.get(self.group)?.get(probe.leaf)?;
        if matches!(bounds, ColumnIndexMetaData::NONE) {
            return None;
        }
        let pages = metadata.offset_index()?.get(self.group)?.get(probe.leaf)?.page_locations();
        if pages.len() < 2
            || bounds.num_pages() != pages.len() as u64
            || pages[0].first_row_index != 0
        {
            return None;
        }

        let starts = pages.iter().map(|page| page.first_row_index as u64).chain([self.rows]);
        let mut runs = Vec::with_capacity(pages.len());
        for (page, (start, end)) in starts.tuple_windows().enumerate() {
            let rows = end.checked_sub(start)?;
            let metrics = probe.interpret(probe.kind.of_page(bounds, page), self.file);
            let evidence = PageEvidence { group: self, column: probe.id, metrics, rows };
            runs.push((rows as usize, filter.test(&evidence) != Match::None));
        }
        runs.iter().any(|(_, is_kept)| !is_kept).then(|| {
            let mut mask = BooleanBufferBuilder::new(self.rows as usize);
            runs.into_iter().for_each(|(rows, is_kept)| mask.append_n(rows, is_kept));
            mask.finish()
        })
    }
}

impl Evidence for GroupEvidence<'_> {
    fn test(&self, column: i32, condition: &Filter) -> Match {
        let metrics = self.columns.iter().find(|(probe, _)| probe.id == column);
        match metrics.map(|(_, metrics)| Bounds::of(metrics, self.rows).test(condition)) {
            None | Some(Match::Some) => self.file.file.test(column, condition),
            Some(answer) => answer,
        }
    }
}

impl Evidence for PageEvidence<'_> {
    fn test(&self, column: i32, condition: &Filter) -> Match {
        if column == self.column {
            Bounds::of(&self.metrics, self.rows).test(condition)
        } else {
            self.group.test(column, condition)
        }
    }
}
