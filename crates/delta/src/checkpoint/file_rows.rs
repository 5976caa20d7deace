//! The adds and removes of a checkpoint. They are many, so they are read column by column.

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, MapArray, StringArray, StructArray,
    new_null_array,
};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use rowmark_table::Decoded;

use super::schema::PARSED_STATS;
use crate::action::{Add, FileAction, Remove, Strings};
use crate::definition::Definition;
use crate::vector::Descriptor;

pub(super) fn read_adds(rows: &StructArray, files: &mut Vec<FileAction>) -> Decoded<()> {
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

pub(super) fn read_removes(rows: &StructArray, files: &mut Vec<FileAction>) -> Decoded<()> {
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
