//! The actions in a Parquet file of a checkpoint. Any column may be missing.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::compute::{and, filter, is_not_null};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit};
use arrow::json::LineDelimitedWriter;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::{FooterTail, ParquetMetaData, RowGroupMetaData};
use rowmark_table::{Decoded, UTC, limits};

use super::file_rows::{read_adds, read_removes};
use super::schema::{ADD, PARSED_PARTITION, PARSED_STATS, REMOVE};
use crate::action::Actions;

const BATCH_ROWS: usize = 8192;

/// Each action, and a field that it always has.
const ACTIONS: [(&str, &str); 8] = [
    (ADD, "path"),
    (REMOVE, "path"),
    ("protocol", "minReaderVersion"),
    ("metaData", "id"),
    ("domainMetadata", "domain"),
    ("txn", "appId"),
    ("sidecar", "path"),
    ("checkpointMetadata", "version"),
];

pub(super) fn decode(content: Bytes, mut actions: Actions) -> Decoded<Actions> {
    let footer = footer(&content)?;
    let projection = projection(footer.metadata());
    let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(content, footer)
        .with_projection(projection)
        .with_batch_size(BATCH_ROWS)
        .build()?;
    for batch in batches {
        let batch = batch?;
        for (action, key) in ACTIONS {
            let Some(rows) = rows_of(&batch, action, key)? else { continue };
            match action {
                ADD => read_adds(&rows, &mut actions.files)?,
                REMOVE => read_removes(&rows, &mut actions.files)?,
                // These are few, and are best read as they are in a commit.
                _ => actions.read_lines(&as_json(action, rows)?)?,
            }
        }
    }
    Ok(actions)
}

fn footer(content: &Bytes) -> Decoded<ArrowReaderMetadata> {
    if let Some(tail) = content.last_chunk() {
        limits::PARQUET_FOOTER.admit(FooterTail::try_new(tail)?.metadata_length() as u64)?;
    }
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let footer = ArrowReaderMetadata::load(content, options)?;
    let columns = footer.parquet_schema().columns();
    if columns.iter().all(|column| column.physical_type() != PhysicalType::INT96) {
        return Ok(footer);
    }
    // As nanoseconds, a bound after the year 2262 would wrap around.
    let schema = Schema::new(footer.schema().fields().iter().map(in_micros).collect::<Vec<_>>());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    Ok(ArrowReaderMetadata::try_new(footer.metadata().clone(), options)?)
}

fn in_micros(field: &FieldRef) -> Field {
    field.as_ref().clone().with_data_type(match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(in_micros).collect()),
        DataType::Timestamp(TimeUnit::Nanosecond, None) => {
            DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()))
        }
        other => other.clone(),
    })
}

fn projection(footer: &ParquetMetaData) -> ProjectionMask {
    let has_all_json = footer.row_groups().iter().all(|group| {
        null_count(group, "stats").is_some_and(|nulls| Some(nulls) == null_count(group, "path"))
    });
    let schema = footer.file_metadata().schema_descr();
    let is_needed = |path: &[String]| match path {
        [action, field, ..] if action == ADD && field == PARSED_STATS => !has_all_json,
        [action, field, ..] => {
            ACTIONS.iter().any(|(known, _)| known == action)
                && ![PARSED_STATS, PARSED_PARTITION].contains(&field.as_str())
        }
        _ => false,
    };
    let leaves = schema.columns().iter().enumerate();
    let leaves = leaves.filter(|(_, leaf)| is_needed(leaf.path().parts())).map(|(index, _)| index);
    ProjectionMask::leaves(schema, leaves)
}

fn null_count(group: &RowGroupMetaData, field_of_add: &str) -> Option<u64> {
    let mut columns = group.columns().iter();
    let column = columns.find(|column| column.column_path().parts() == [ADD, field_of_add])?;
    column.statistics()?.null_count_opt()
}

/// The rows that hold `action`, if any do. Some writers leave the fields NULL and not the struct.
fn rows_of(batch: &RecordBatch, action: &str, key: &str) -> Decoded<Option<StructArray>> {
    let Some(column) = batch.column_by_name(action) else { return Ok(None) };
    let keys = column.as_struct_opt().and_then(|rows| rows.column_by_name(key));
    let keys = keys.ok_or_else(|| format!("its column {action} has no field {key}"))?;
    let present = and(&is_not_null(column)?, &is_not_null(keys)?)?;
    Ok(filter(column, &present)?.as_struct_opt().filter(|rows| !rows.is_empty()).cloned())
}

fn as_json(action: &str, rows: StructArray) -> Decoded<Vec<u8>> {
    let mut writer = LineDelimitedWriter::new(Vec::new());
    writer.write(&RecordBatch::try_from_iter([(action, Arc::new(rows) as ArrayRef)])?)?;
    writer.finish()?;
    Ok(writer.into_inner())
}
