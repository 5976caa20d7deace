//! The actions in a Parquet file of a checkpoint. Any column may be missing.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, MapArray, RecordBatch, StringArray,
    StructArray, new_null_array,
};
use arrow::compute::{and, cast, filter, is_not_null};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit};
use arrow::json::LineDelimitedWriter;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use rowmark_table::UTC;

use super::schema::{ADD, PARSED_PARTITION, PARSED_STATS, REMOVE};
use crate::Decoded;
use crate::action::{Actions, Add, FileAction, Remove, Strings};
use crate::definition::Definition;
use crate::vector::Descriptor;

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

fn read_adds(rows: &StructArray, files: &mut Vec<FileAction>) -> Decoded<()> {
    let shared = FileColumns::of(rows)?;
    let (times, tags) = (numbers(rows, "modificationTime")?, Maps::of(rows, "tags")?);
    let (stats, providers) = (texts(rows, "stats")?, texts(rows, "clusteringProvider")?);
    let parsed = rows.column_by_name(PARSED_STATS).and_then(|it| it.as_struct_opt());
    let mut parsed = parsed.map(Definition::stats_from_struct).unwrap_or_default().into_iter();
    for row in 0..rows.len() {
        files.push(FileAction::Add(Add {
            path: shared.paths.value(row).to_owned(),
            partition_values: shared.partitions.get(row).unwrap_or_default(),
            size: required(number(&shared.sizes, row), "the size of a data file")?,
            modification_time: number(&times, row).unwrap_or_default(),
            stats: text(&stats, row).or(parsed.next().flatten()),
            tags: tags.get(row),
            deletion_vector: shared.vector(row)?,
            base_row_id: number(&shared.base_row_ids, row),
            default_row_commit_version: number(&shared.commit_versions, row),
            clustering_provider: text(&providers, row),
            ..Add::default()
        }));
    }
    Ok(())
}

fn read_removes(rows: &StructArray, files: &mut Vec<FileAction>) -> Decoded<()> {
    let shared = FileColumns::of(rows)?;
    let times = numbers(rows, "deletionTimestamp")?;
    let extended = field(rows, "extendedFileMetadata", &DataType::Boolean)?;
    let extended: &BooleanArray = extended.as_boolean();
    for row in 0..rows.len() {
        files.push(FileAction::Remove(Remove {
            path: shared.paths.value(row).to_owned(),
            deletion_timestamp: number(&times, row),
            extended_file_metadata: extended.is_valid(row).then(|| extended.value(row)),
            partition_values: shared.partitions.get(row),
            size: number(&shared.sizes, row),
            deletion_vector: shared.vector(row)?,
            base_row_id: number(&shared.base_row_ids, row),
            default_row_commit_version: number(&shared.commit_versions, row),
            ..Remove::default()
        }));
    }
    Ok(())
}

/// What adds and removes have in common.
struct FileColumns {
    paths: StringArray,
    partitions: Maps,
    sizes: Int64Array,
    base_row_ids: Int64Array,
    commit_versions: Int64Array,
    vectors: StructArray,
    vector_types: StringArray,
    vector_paths: StringArray,
    vector_offsets: Int64Array,
    vector_sizes: Int64Array,
    cardinalities: Int64Array,
}

impl FileColumns {
    fn of(rows: &StructArray) -> Decoded<Self> {
        let vectors = match rows.column_by_name("deletionVector") {
            Some(it) => it.as_struct_opt().ok_or("its deletion vectors are no structs")?.clone(),
            None => StructArray::new_empty_fields(rows.len(), None),
        };
        Ok(Self {
            paths: texts(rows, "path")?,
            partitions: Maps::of(rows, "partitionValues")?,
            sizes: numbers(rows, "size")?,
            base_row_ids: numbers(rows, "baseRowId")?,
            commit_versions: numbers(rows, "defaultRowCommitVersion")?,
            vector_types: texts(&vectors, "storageType")?,
            vector_paths: texts(&vectors, "pathOrInlineDv")?,
            vector_offsets: numbers(&vectors, "offset")?,
            vector_sizes: numbers(&vectors, "sizeInBytes")?,
            cardinalities: numbers(&vectors, "cardinality")?,
            vectors,
        })
    }

    fn vector(&self, row: usize) -> Decoded<Option<Descriptor>> {
        let (storage_type, path) = (text(&self.vector_types, row), text(&self.vector_paths, row));
        if self.vectors.is_null(row) || (storage_type.is_none() && path.is_none()) {
            return Ok(None);
        }
        let what = "a part of a deletion vector";
        Ok(Some(Descriptor {
            storage_type: required(storage_type, what)?,
            path_or_inline_dv: required(path, what)?,
            offset: number(&self.vector_offsets, row).map(u32::try_from).transpose()?,
            size_in_bytes: required(number(&self.vector_sizes, row), what)?,
            cardinality: required(number(&self.cardinalities, row), what)?,
        }))
    }
}

/// A column of maps from string to string, with its keys and values.
struct Maps(Option<(MapArray, StringArray, StringArray)>);

impl Maps {
    fn of(rows: &StructArray, name: &str) -> Decoded<Self> {
        let Some(column) = rows.column_by_name(name) else { return Ok(Self(None)) };
        let maps = column.as_map_opt().ok_or_else(|| format!("its {name} are no maps"))?;
        let as_texts = |it| cast(it, &DataType::Utf8).map(|it| it.as_string().clone());
        Ok(Self(Some((maps.clone(), as_texts(maps.keys())?, as_texts(maps.values())?))))
    }

    fn get(&self, row: usize) -> Option<Strings> {
        let (maps, keys, values) = self.0.as_ref().filter(|(maps, ..)| maps.is_valid(row))?;
        let [start, end] = *maps.value_offsets().get(row..)?.first_chunk()?;
        let entries = start as usize..end as usize;
        Some(entries.map(|entry| (keys.value(entry).to_owned(), text(values, entry))).collect())
    }
}

fn field(rows: &StructArray, name: &str, data_type: &DataType) -> Decoded<ArrayRef> {
    Ok(match rows.column_by_name(name) {
        Some(column) => cast(column, data_type)?,
        None => new_null_array(data_type, rows.len()),
    })
}

fn texts(rows: &StructArray, name: &str) -> Decoded<StringArray> {
    Ok(field(rows, name, &DataType::Utf8)?.as_string().clone())
}

fn numbers(rows: &StructArray, name: &str) -> Decoded<Int64Array> {
    Ok(field(rows, name, &DataType::Int64)?.as_primitive().clone())
}

fn text(column: &StringArray, row: usize) -> Option<String> {
    column.is_valid(row).then(|| column.value(row).to_owned())
}

fn number(column: &Int64Array, row: usize) -> Option<i64> {
    column.is_valid(row).then(|| column.value(row))
}

fn required<T, U: TryFrom<T>>(value: Option<T>, what: &str) -> Decoded<U> {
    let value = value.and_then(|value| U::try_from(value).ok());
    value.ok_or_else(|| format!("{what} is missing or impossible").into())
}
