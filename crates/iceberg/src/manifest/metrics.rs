//! Column metrics in a manifest entry: one map by field id for each kind.

use rowmark_table::{BoundsById, ColumnMetrics, Metrics, Value};

use super::binary::{self, Side};
use crate::avro::{Avro, Column, Fault, FromAvro, Record, long, map_of, nullable, record};
use crate::context::Context;
use crate::metadata::Json;

/// A map's own field, and the id of its keys. Its values have the next id.
#[derive(Clone, Copy)]
struct Map(Column<'static>, i32);

/// A map of counts, and the place of its numbers in [`ColumnMetrics`].
struct Counter {
    map: Map,
    get: fn(&ColumnMetrics) -> Option<u64>,
    set: fn(&mut ColumnMetrics, u64),
}

const COUNTERS: [Counter; 4] = [
    Counter {
        map: Map(Column::new(108, "column_sizes"), 117),
        get: |column| column.size,
        set: |column, size| column.size = Some(size),
    },
    Counter {
        map: Map(Column::new(109, "value_counts"), 119),
        get: |column| column.value_count,
        set: |column, count| column.value_count = Some(count),
    },
    Counter {
        map: Map(Column::new(110, "null_value_counts"), 121),
        get: |column| column.null_count,
        set: |column, count| column.null_count = Some(count),
    },
    Counter {
        map: Map(Column::new(137, "nan_value_counts"), 138),
        get: |column| column.nan_count,
        set: |column, count| column.nan_count = Some(count),
    },
];
const LOWER_BOUNDS: Map = Map(Column::new(125, "lower_bounds"), 126);
const UPPER_BOUNDS: Map = Map(Column::new(128, "upper_bounds"), 129);

#[derive(Clone, Debug)]
pub(super) struct EncodedBounds {
    pub lower: BoundsById,
    pub upper: BoundsById,
}

impl EncodedBounds {
    pub fn of(metrics: &Metrics, context: &Context) -> Self {
        let encode = |side: Side| {
            let bounds = metrics.iter().filter_map(|(id, column)| {
                let bound = if side == Side::Lower { &column.lower } else { &column.upper };
                Some((*id, binary::encode(bound.as_ref()?, side, context.type_of(*id)?)?))
            });
            bounds.collect()
        };
        Self { lower: encode(Side::Lower), upper: encode(Side::Upper) }
    }
}

/// Gives `metrics` the bounds in `encoded`, and no others.
pub(super) fn replace_bounds(metrics: &mut Metrics, encoded: &EncodedBounds, context: &Context) {
    let decode = |(id, bytes): &(i32, Box<[u8]>)| -> Option<(i32, Value)> {
        Some((*id, binary::decode(bytes, context.type_of(*id)?)?))
    };
    for column in metrics.values_mut() {
        (column.lower, column.upper) = (None, None);
    }
    for (id, bound) in encoded.lower.iter().filter_map(decode) {
        metrics.entry(id).or_default().lower = Some(bound);
    }
    for (id, bound) in encoded.upper.iter().filter_map(decode) {
        metrics.entry(id).or_default().upper = Some(bound);
    }
    metrics.retain(|_, column| *column != ColumnMetrics::default());
}

pub(super) fn schema() -> impl Iterator<Item = Json> {
    let counts = COUNTERS.map(|counter| counter.map.declare("long"));
    counts.into_iter().chain([LOWER_BOUNDS, UPPER_BOUNDS].map(|map| map.declare("bytes")))
}

pub(super) fn read(
    file: &mut Record,
    context: &Context,
) -> Result<(Metrics, EncodedBounds), Fault> {
    let mut metrics = Metrics::new();
    for Counter { map, set, .. } in COUNTERS {
        for (id, count) in map.read(file)? {
            set(metrics.entry(id).or_default(), count);
        }
    }
    let (lower, upper) = (LOWER_BOUNDS.read(file)?.into(), UPPER_BOUNDS.read(file)?.into());
    let bounds = EncodedBounds { lower, upper };
    replace_bounds(&mut metrics, &bounds, context);
    Ok((metrics, bounds))
}

pub(super) fn write(
    metrics: &Metrics,
    bounds: &EncodedBounds,
) -> impl Iterator<Item = (Column<'static>, Avro)> {
    let counts = COUNTERS.map(|Counter { map, get, .. }| {
        map.write(metrics.iter().filter_map(|(id, column)| Some((*id, long(get(column)?)))))
    });
    let bounds = [(LOWER_BOUNDS, &bounds.lower), (UPPER_BOUNDS, &bounds.upper)].map(|(map, it)| {
        map.write(it.iter().map(|(id, bytes)| (*id, Avro::Bytes(bytes.to_vec()))))
    });
    counts.into_iter().chain(bounds)
}

impl Map {
    fn key_and_value(self) -> (Column<'static>, Column<'static>) {
        (Column::new(self.1, "key"), Column::new(self.1 + 1, "value"))
    }

    fn declare(self, value_type: &str) -> Json {
        let (key, value) = self.key_and_value();
        self.0.optional(map_of(key, value, value_type))
    }

    /// Leaves out what says nothing, such as a count of -1.
    fn read<T: FromAvro>(self, file: &mut Record) -> Result<Vec<(i32, T)>, Fault> {
        let pairs: Vec<(i32, Option<T>)> = file.optional(self.0)?.unwrap_or_default();
        Ok(pairs.into_iter().filter_map(|(id, value)| Some((id, value?))).collect())
    }

    fn write(self, pairs: impl Iterator<Item = (i32, Avro)>) -> (Column<'static>, Avro) {
        let (key, value) = self.key_and_value();
        let pairs: Vec<Avro> =
            pairs.map(|(id, it)| record([(key, id.into()), (value, it)])).collect();
        (self.0, nullable((!pairs.is_empty()).then_some(Avro::Array(pairs))))
    }
}
