//! The column metrics that a table records for a new file.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Float32Type, Float64Type};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::Statistics;
use rowmark_table::{ArrowFlavor, ColumnMetrics, Field, Metrics, MetricsMode, Type, Value};

use super::file_spec::FileSpec;
use crate::parquet_bounds::BoundKind;

/// Those of one row group, by the index of the leaf column.
pub(super) type LeafStatistics = BTreeMap<usize, Statistics>;

/// NaNs by field id. Parquet's statistics leave them out.
#[derive(Default)]
pub(super) struct NanCounts(BTreeMap<i32, u64>);

impl NanCounts {
    /// Counts those in `array`, which stores `field`.
    pub(super) fn add(&mut self, field: &Field, array: &ArrayRef) {
        let count = match &field.data_type {
            Type::Float => {
                array.as_primitive::<Float32Type>().iter().flatten().filter(|f| f.is_nan()).count()
            }
            Type::Double => {
                array.as_primitive::<Float64Type>().iter().flatten().filter(|f| f.is_nan()).count()
            }
            Type::Struct(children) => {
                let stored = children.iter().filter(|child| child.data_type != Type::Void);
                let children = stored.zip(array.as_struct().columns());
                return children.for_each(|(child, array)| self.add(child, array));
            }
            _ => return,
        };
        *self.0.entry(field.id).or_default() += count as u64;
    }

    /// Notes values of `field` that are known to hold none.
    pub(super) fn add_none(&mut self, field: &Field) {
        for float in counted_floats(field) {
            self.0.entry(float.id).or_default();
        }
    }

    pub(super) fn has_any(&self, id: i32) -> bool {
        self.0.get(&id).is_some_and(|count| *count > 0)
    }

    pub(super) fn extend(&mut self, other: &Self) {
        other.0.iter().for_each(|(id, count)| *self.0.entry(*id).or_default() += count);
    }
}

/// The fields, `field` or within its structs, whose NaNs are counted.
pub(crate) fn counted_floats(field: &Field) -> Vec<&Field> {
    match &field.data_type {
        Type::Float | Type::Double => vec![field],
        Type::Struct(children) => children.iter().flat_map(counted_floats).collect(),
        _ => Vec::new(),
    }
}

/// `withheld` has, for each row group, the statistics that were kept out of the footer.
pub(super) fn file_metrics(
    footer: &ParquetMetaData,
    withheld: &[LeafStatistics],
    spec: &FileSpec,
    nans: &NanCounts,
) -> Metrics {
    let FileSpec { stored: schema, layout, leaf_ids, .. } = spec;
    let mut metrics = Metrics::new();
    for (leaf, column) in footer.file_metadata().schema_descr().columns().iter().enumerate() {
        let id = leaf_ids[leaf];
        let (Some(mode), Some(field)) = (layout.metrics.get(&id), schema.field(id)) else {
            continue;
        };
        let chunks = footer.row_groups().iter().map(|group| group.column(leaf));
        let parts = chunks.clone().zip(withheld).map(|(chunk, withheld)| {
            chunk_metrics(chunk, withheld.get(&leaf).or(chunk.statistics()), field)
        });
        // Counts and bounds of the elements of lists and maps would not be those of rows.
        let mut column = match column.max_rep_level() {
            0 => column_metrics(&parts.collect::<Vec<_>>(), field, *mode, nans.0.get(&id).copied()),
            _ => ColumnMetrics::default(),
        };
        column.size = Some(chunks.map(|chunk| chunk.compressed_size() as u64).sum());
        metrics.insert(id, column);
    }
    metrics
}

fn chunk_metrics(
    chunk: &ColumnChunkMetaData,
    statistics: Option<&Statistics>,
    field: &Field,
) -> ColumnMetrics {
    let kind = BoundKind::of(&ArrowFlavor::File.data_type(&field.data_type), &field.data_type);
    let recorded = kind.zip(statistics).map(|(kind, statistics)| kind.of_chunk(statistics));
    ColumnMetrics { value_count: Some(chunk.num_values() as u64), ..recorded.unwrap_or_default() }
}

fn column_metrics(
    parts: &[ColumnMetrics],
    field: &Field,
    mode: MetricsMode,
    nan_count: Option<u64>,
) -> ColumnMetrics {
    // A chunk of only NULLs and NaNs has no bounds to give. Any other without them voids ours.
    let may_lack_bounds =
        |part: &ColumnMetrics| part.null_count == part.value_count || field.data_type.is_floating();
    let bounds = |bound: fn(&ColumnMetrics) -> &Option<Value>| -> Option<Vec<Value>> {
        let bounded = parts.iter().filter(|part| bound(part).is_some() || !may_lack_bounds(part));
        bounded
            .map(|part| bound(part).clone())
            .filter(|b| !b.as_ref().is_some_and(Value::is_nan))
            .collect()
    };
    let lower = bounds(|part| &part.lower).and_then(|all| all.into_iter().min());
    let upper = bounds(|part| &part.upper).and_then(|all| all.into_iter().max());
    let (lower, upper) = match (mode, &field.data_type) {
        (MetricsMode::Counts, _) => (None, None),
        (MetricsMode::Truncate(width), Type::String | Type::Binary) => (
            lower.map(|bound| bound.prefix(width)),
            upper.and_then(|bound| bound.shortened_upper_bound(width)),
        ),
        // The footer may have cut a long one, and a shorter value is not of this type.
        (_, Type::Fixed(length)) => {
            let is_whole = |bound: &Value| matches!(bound, Value::Bytes(bytes) if bytes.len() == *length as usize);
            (lower.filter(is_whole), upper.filter(is_whole))
        }
        _ => (lower, upper),
    };
    ColumnMetrics {
        size: None,
        value_count: parts.iter().map(|part| part.value_count).sum(),
        null_count: parts.iter().map(|part| part.null_count).sum(),
        nan_count,
        lower,
        upper,
    }
}
