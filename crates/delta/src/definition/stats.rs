//! A file's statistics. Whole files are skipped, and dropped unread, on their word.

mod bounds;
mod chosen;
mod structs;
mod write;

use std::collections::HashMap;

use rowmark_table::{ColumnMetrics, Field, Metrics, PartitionSpec, Type};
use serde::Deserialize;
use serde_json::value::RawValue;

use self::bounds::Side;
pub(super) use self::chosen::{has_bounds, listed_columns};
pub(super) use self::structs::{array_of, struct_of};
use super::columns::{Columns, members};
use super::{Definition, widening};

/// A field that statistics may describe: none within an array or a map, and no partition column.
#[derive(Clone, Debug)]
pub(super) struct StatsColumn {
    id: i32,
    physical_name: String,
    /// `None` for a struct.
    data_type: Option<Type>,
    members: Vec<StatsColumn>,
    /// Whether a struct around it may be NULL.
    has_optional_parent: bool,
    /// Whether older files hold it as a float, though it is a double now.
    was_float: bool,
}

/// Values stay text until their type is known, so that no number passes through a double.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Stats<'a> {
    num_records: Option<u64>,
    tight_bounds: Option<bool>,
    #[serde(borrow)]
    min_values: Option<&'a RawValue>,
    #[serde(borrow)]
    max_values: Option<&'a RawValue>,
    #[serde(borrow)]
    null_count: Option<&'a RawValue>,
}

/// One statistic of each field of a struct, by physical name.
type Entries<'a> = HashMap<String, &'a RawValue>;

fn entries(json: Option<&RawValue>) -> Entries<'_> {
    json.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default()
}

impl StatsColumn {
    pub fn all(columns: &Columns, spec: &PartitionSpec) -> Vec<Self> {
        let is_stored = |it: &&Field| spec.fields.iter().all(|field| field.source_id != it.id);
        let stored = columns.schema.fields.iter().filter(is_stored);
        stored.map(|field| Self::of(field, columns, false)).collect()
    }

    fn of(field: &Field, columns: &Columns, has_optional_parent: bool) -> Self {
        let member = |member| Self::of(member, columns, has_optional_parent || !field.required);
        Self {
            id: field.id,
            physical_name: columns.physical_name(field).to_owned(),
            data_type: Some(&field.data_type).filter(|it| !matches!(it, Type::Struct(_))).cloned(),
            members: members(field).iter().map(member).collect(),
            has_optional_parent,
            was_float: widening::was_float(columns, field),
        }
    }

    /// The ids of the fields that are no structs, in order.
    fn leaves(&self) -> Vec<(i32, &Type)> {
        match &self.data_type {
            Some(data_type) => vec![(self.id, data_type)],
            None => self.members.iter().flat_map(Self::leaves).collect(),
        }
    }
}

impl Definition {
    /// The number of rows, and bounds that hold whoever wrote them. Broken statistics are none.
    pub fn read_stats(&self, json: &str) -> (Option<u64>, Metrics) {
        let stats: Stats = serde_json::from_str(json).unwrap_or_default();
        let mut reader = Reader {
            rows: stats.num_records,
            is_tight: stats.tight_bounds != Some(false),
            prefix_length: self.prefix_length().unwrap_or(0),
            metrics: Metrics::new(),
        };
        reader.read(&self.stats_columns, [stats.min_values, stats.max_values, stats.null_count]);
        (stats.num_records, reader.metrics)
    }
}

struct Reader {
    rows: Option<u64>,
    is_tight: bool,
    prefix_length: usize,
    metrics: Metrics,
}

impl Reader {
    /// `parts` are the minima, maxima and NULL counts of `columns`.
    fn read(&mut self, columns: &[StatsColumn], parts: [Option<&RawValue>; 3]) {
        let parts = parts.map(entries);
        for column in columns {
            let own = parts.each_ref().map(|part| part.get(&column.physical_name).copied());
            match &column.data_type {
                None => self.read(&column.members, own),
                // Some writers count the NULLs among the elements of an array as its own.
                Some(data_type) if data_type.is_nested() => {}
                Some(data_type) => {
                    let metrics = self.metrics_of(column, data_type, own);
                    if metrics != ColumnMetrics::default() {
                        self.metrics.insert(column.id, metrics);
                    }
                }
            }
        }
    }

    fn metrics_of(
        &self,
        column: &StatsColumn,
        data_type: &Type,
        [least, most, nulls]: [Option<&RawValue>; 3],
    ) -> ColumnMetrics {
        let bound = |json: Option<&RawValue>, side| {
            let stated = bounds::stated(json?, data_type, side)?;
            bounds::loosened(stated, column, side, self.prefix_length)
        };
        let is_telling = |nulls: &u64| match (*nulls, self.rows) {
            // Not every writer counts the rows in which the struct around the field is NULL.
            (0, _) => !column.has_optional_parent,
            (nulls, Some(rows)) => nulls == rows || self.is_tight && nulls < rows,
            (_, None) => false,
        };
        // Some writers leave NaN out of the maximum and none counts it, so `nan_count` is unknown.
        ColumnMetrics {
            null_count: nulls.and_then(|json| json.get().parse().ok()).filter(is_telling),
            lower: bound(least, Side::Lower),
            upper: bound(most, Side::Upper),
            ..ColumnMetrics::default()
        }
    }
}
