//! Manifests and their entries, as the metadata tables show them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta};
use rowmark_table::{
    Delete, FileContent, FileRecord, FileStatus, ManifestRecord, PartitionField, PartitionSpec,
    PartitionSummary, TimeUnit, Transform, Type, Value,
};

use super::summary::FieldSummary;
use super::{Content, Entry, ManifestFile, Status, binary};
use crate::metadata::to_text;

impl Entry {
    pub fn record(&self, snapshot_time_ms: Option<i64>) -> FileRecord {
        let file = self.file.as_ref();
        FileRecord {
            status: match self.status {
                Status::Existing => FileStatus::Existing,
                Status::Added => FileStatus::Added,
                Status::Deleted => FileStatus::Deleted,
            },
            snapshot_id: Some(self.snapshot_id),
            snapshot_time_ms,
            file_sequence_number: self.file_sequence_number,
            content: match file.content {
                Content::Data => FileContent::Data,
                Content::PositionDeletes => FileContent::PositionDeletes,
                Content::EqualityDeletes => FileContent::EqualityDeletes,
            },
            path: Some(file.recorded_path().to_owned()),
            format: file.format.to_ascii_uppercase(),
            file: file.data.clone(),
            encoded_bounds: Some([file.bounds.lower.clone(), file.bounds.upper.clone()]),
            key_metadata: file.key_metadata.clone(),
            equality_ids: file.equality_ids.clone(),
            referenced_data_file: file.referenced_data_file.clone(),
            vector: file.blob.map(|blob| Delete::Vector {
                path: file.data.path.clone(),
                offset: blob.offset,
                length: blob.length,
                cardinality: file.data.row_count,
            }),
            read_refusal: file.check_readable().err(),
        }
    }
}

impl ManifestFile {
    /// As an item in the list of the snapshot `snapshot_id`.
    pub fn record(&self, snapshot_id: i64, spec: &PartitionSpec) -> ManifestRecord {
        let summaries = self.partitions.as_ref();
        ManifestRecord {
            path: self.path.clone(),
            length: self.length,
            holds_deletes: self.holds_deletes,
            spec_id: self.spec_id,
            added_snapshot_id: self.added_snapshot_id,
            file_counts: self.counts.map(|counts| counts.files_by_status()),
            partitions: summaries.map(|it| spec.fields.iter().zip(it).map(summarize).collect()),
            snapshot_id,
            key_metadata: self.key_metadata.clone(),
        }
    }
}

fn summarize((field, summary): (&PartitionField, &FieldSummary)) -> PartitionSummary {
    let spell = |bound: &Option<Box<[u8]>>| {
        let value = binary::decode(bound.as_ref()?, &field.result_type())?;
        spell_partition(&value, field)
    };
    // Spark shows the word, not NULL.
    let spell = |bound| spell(bound).unwrap_or_else(|| "null".into());
    PartitionSummary {
        contains_null: summary.contains_null,
        contains_nan: summary.contains_nan,
        lower: spell(&summary.lower),
        upper: spell(&summary.upper),
    }
}

/// As Java spells a partition value for people.
fn spell_partition(value: &Value, field: &PartitionField) -> Option<String> {
    let data_type = field.result_type();
    Some(match (&field.transform, value, &data_type) {
        (Transform::Year, Value::Int(years), _) => format!("{:04}", 1970 + years),
        (Transform::Month, Value::Int(months), _) => {
            format!("{:04}-{:02}", 1970 + months.div_euclid(12), 1 + months.rem_euclid(12))
        }
        (Transform::Hour, Value::Int(hours), _) => {
            let day = NaiveDate::from_epoch_days(hours.div_euclid(24).try_into().ok()?)?;
            format!("{day}-{:02}", hours.rem_euclid(24))
        }
        (_, Value::Boolean(boolean), _) => boolean.to_string(),
        (_, Value::Int(int), Type::Int | Type::Long) => int.to_string(),
        (_, Value::Int(micros), Type::Time) => {
            let text = (NaiveTime::MIN + TimeDelta::microseconds(*micros)).to_string();
            text.strip_suffix(":00").unwrap_or(&text).to_owned()
        }
        (_, Value::Int(ticks), Type::Timestamp { unit, zoned }) => {
            let instant = match unit {
                TimeUnit::Micros => DateTime::from_timestamp_micros(*ticks)?,
                TimeUnit::Nanos => DateTime::from_timestamp_nanos(*ticks),
            };
            let text = instant.format("%Y-%m-%dT%H:%M:%S%.9f").to_string();
            let offset = if *zoned { "+00:00" } else { "" };
            format!("{}{offset}", text.trim_end_matches('0').trim_end_matches('.'))
        }
        (_, Value::Float(float), Type::Float) => spell_float(*float as f32),
        (_, Value::Float(float), _) => spell_float(*float),
        (_, Value::Bytes(bytes), Type::Fixed(_) | Type::Binary) => BASE64_STANDARD.encode(bytes),
        _ => to_text(value, &data_type)?,
    })
}

fn spell_float<F: Copy + Into<f64> + std::fmt::Debug + std::fmt::UpperExp>(float: F) -> String {
    let size = float.into().abs();
    if size == 0.0 || (1e-3..1e7).contains(&size) {
        return format!("{float:?}");
    }
    let text = format!("{float:E}").replace("inf", "Infinity");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}
