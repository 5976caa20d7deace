//! Statistics as JSON. A bound that some reader could take wrongly is left out, which all accept.

use std::collections::BTreeMap;

use chrono::{Datelike, NaiveDateTime};
use itertools::Itertools;
use rowmark_table::{ColumnMetrics, DataFile, Metrics, Type, Value};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::{StatsColumn, has_bounds};
use crate::definition::{Definition, text};

type Statistic<'a> = &'a dyn Fn(&ColumnMetrics, &Type) -> Option<String>;

impl Definition {
    pub fn write_stats(&self, file: &DataFile) -> String {
        let part = |statistic: Statistic| {
            of_columns(&self.stats_columns, &file.metrics, statistic).unwrap_or_else(|| "{}".into())
        };
        format!(
            r#"{{"numRecords":{},"minValues":{},"maxValues":{},"nullCount":{},"tightBounds":true}}"#,
            file.row_count,
            part(&|metrics, data_type| bound(metrics.lower.as_ref()?, metrics, data_type)),
            part(&|metrics, data_type| bound(metrics.upper.as_ref()?, metrics, data_type)),
            part(&|metrics, _| Some(metrics.null_count?.to_string())),
        )
    }

    /// A file's statistics once it has a vector. `rows` counts the dead ones too.
    pub fn widen_stats(json: Option<&str>, rows: u64) -> String {
        let old: BTreeMap<String, &RawValue> =
            json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let kept =
            old.iter().filter(|(key, _)| !["numRecords", "tightBounds"].contains(&key.as_str()));
        let kept = kept.map(|(key, value)| format!("{},", entry(key, value.get()))).join("");
        format!(r#"{{"numRecords":{rows},{kept}"tightBounds":false}}"#)
    }
}

fn of_columns(columns: &[StatsColumn], metrics: &Metrics, statistic: Statistic) -> Option<String> {
    object(columns.iter().filter_map(|column| {
        let json = match &column.data_type {
            None => of_columns(&column.members, metrics, statistic)?,
            Some(data_type) => statistic(metrics.get(&column.id)?, data_type)?,
        };
        Some((column.physical_name.as_str(), json))
    }))
}

/// NaN is the largest value to Spark and outside any range to others, so no bounds suit them all.
fn bound(value: &Value, metrics: &ColumnMetrics, data_type: &Type) -> Option<String> {
    let may_have_nan = data_type.is_floating() && metrics.nan_count != Some(0);
    (has_bounds(data_type) && !may_have_nan).then(|| spell(value, data_type))?
}

/// A value as JSON, with every digit. `None` if not every reader can parse it.
pub(super) fn spell(value: &Value, data_type: &Type) -> Option<String> {
    let quoted = |time: NaiveDateTime, pattern: &str| {
        (1..=9999).contains(&time.year()).then(|| format!("\"{}\"", time.format(pattern)))
    };
    match (value, data_type) {
        (Value::Boolean(boolean), _) => Some(boolean.to_string()),
        (Value::Int(days), Type::Date) => quoted(text::midnight_of(*days)?, "%Y-%m-%d"),
        // Only some readers allow for a maximum that was cut to milliseconds.
        (Value::Int(micros), Type::Timestamp { zoned, .. }) => {
            let digits = if micros % 1000 == 0 { 3 } else { 6 };
            let zone = if *zoned { "Z" } else { "" };
            quoted(text::time_at(*micros)?, &format!("%Y-%m-%dT%H:%M:%S%.{digits}f{zone}"))
        }
        (Value::Int(int), _) => Some(int.to_string()),
        // A float is spelt as the double that it equals, which stays true if the column is widened.
        (Value::Float(float), _) => float.is_finite().then(|| Json::from(*float).to_string()),
        (Value::Decimal(digits), Type::Decimal { scale, .. }) => {
            Some(text::decimal(*digits, *scale))
        }
        (Value::String(text), _) => Some(Json::from(text.as_str()).to_string()),
        _ => None,
    }
}

/// The object of these keys and JSON values, unless there are none.
pub(super) fn object<'a>(entries: impl Iterator<Item = (&'a str, String)>) -> Option<String> {
    let entries = entries.map(|(key, json)| entry(key, &json)).join(",");
    (!entries.is_empty()).then(|| format!("{{{entries}}}"))
}

fn entry(key: &str, json: &str) -> String {
    format!("{}:{json}", Json::from(key))
}
