//! The files that record marks: deletion vectors from version 3 on, position deletes before.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Schema};
use bytes::Bytes;
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rowmark_table::{
    ArrowFlavor, Change, Codec, ColumnMetrics, DataFile, Error, Marks, Metrics, Repack, Result,
    RowSet, Value,
};

use super::puffin;
use crate::context::Context;
use crate::manifest::ContentFile;
use crate::properties::data_folder;
use crate::reserved::{FILE_PATH_ID, POS_ID, position_delete_columns};
use crate::write_rules;

const BATCH_ROWS: usize = 8192;

/// The entries of the marks, and the files to write for them.
pub(super) type Encoded = (Vec<ContentFile>, Vec<(String, Bytes)>);

pub(super) fn encode(change: &Change, context: &Context) -> Result<Encoded> {
    let stem = || format!("{}/{}", data_folder(&context.metadata), context.env.ids.uuid());
    if context.format_version() < 3 {
        return position_files(change, &stem(), context);
    }
    let mut encoded = Encoded::default();
    for marks in change.marks_by_vector_file() {
        let (entries, files) = vectors(marks, format!("{}-deletes.puffin", stem()), context)?;
        encoded.0.extend(entries);
        encoded.1.extend(files);
    }
    Ok(encoded)
}

fn vectors(marks: &[Marks], path: String, context: &Context) -> Result<Encoded> {
    let (content, blobs) = puffin::encode(marks.iter().map(|it| (target(it), &it.all_dead)))?;
    let entries = marks.iter().zip(blobs).map(|(marks, blob)| {
        let file = describe(&[marks], &path, &content, Metrics::new());
        ContentFile::positions(&file, Some(target(marks)), Some(blob), context)
    });
    Ok((entries.collect(), vec![(path, content.into())]))
}

fn position_files(change: &Change, stem: &str, context: &Context) -> Result<Encoded> {
    let codec = write_rules::codec(&context.metadata)?;
    let encode = |(number, marks): (usize, Vec<&Marks>)| {
        let path = format!("{stem}-{number:05}-deletes.parquet");
        let content = positions(&marks, codec).map_err(Error::internal)?;
        let file = describe(&marks, &path, &content, position_metrics(&marks));
        let sole_target = (marks.len() == 1).then(|| target(marks[0]));
        let entry = ContentFile::positions(&file, sole_target, None, context);
        Ok((entry, (path, content.into())))
    };
    by_position_file(change).into_iter().enumerate().map(encode).collect()
}

/// The marks of each file: of one partition, and in the order of their paths.
fn by_position_file(change: &Change) -> Vec<Vec<&Marks>> {
    if !change.repack.shares_position_files {
        return change.all_marks().map(|marks| vec![marks]).collect();
    }
    let limit = change.repack.vector_file_bytes.unwrap_or(u64::MAX);
    let counts = change.all_marks().counts_by(|marks| &marks.file.file.partition);
    let (mut files, mut open) = (Vec::<Vec<_>>::new(), HashMap::new());
    for marks in change.all_marks().sorted_by_key(|marks| target(marks)) {
        let partition = &marks.file.file.partition;
        let (index, bytes) = open.entry(partition).or_insert((0, u64::MAX));
        if *bytes >= limit || counts[partition] < Repack::MIN_SHARERS {
            (*index, *bytes) = (files.len(), 0);
            files.push(Vec::new());
        }
        files[*index].push(marks);
        *bytes += marks.all_dead.size_in_memory() as u64;
    }
    files
}

fn target(marks: &Marks) -> &str {
    &marks.file.file.path
}

/// A delete lies in the partition of its data file, under that file's spec and not the newest.
fn describe(marks: &[&Marks], path: &str, content: &[u8], metrics: Metrics) -> DataFile {
    DataFile {
        path: path.to_owned(),
        size: content.len() as u64,
        row_count: marks.iter().map(|it| it.all_dead.len()).sum(),
        partition: marks[0].file.file.partition.clone(),
        metrics,
        ..DataFile::default()
    }
}

/// Equal bounds on the path are how older readers see that the file is for one data file.
fn position_metrics(marks: &[&Marks]) -> Metrics {
    let bounds = |lower, upper| ColumnMetrics { lower, upper, ..ColumnMetrics::default() };
    let path = |marks: Option<&&Marks>| marks.map(|it| Value::String(target(it).to_owned()));
    let position = |row: Option<u64>| row.map(|row| Value::Int(row as i64));
    let first = marks.iter().filter_map(|it| it.all_dead.iter().next()).min();
    let last = marks.iter().filter_map(|it| it.all_dead.iter().last()).max();
    Metrics::from([
        (FILE_PATH_ID, bounds(path(marks.first()), path(marks.last()))),
        (POS_ID, bounds(position(first), position(last))),
    ])
}

fn positions(marks: &[&Marks], codec: Codec) -> Result<Vec<u8>, ParquetError> {
    let [path, pos] = position_delete_columns().map(|field| ArrowFlavor::File.field(&field));
    let properties = WriterProperties::builder()
        .set_compression(compression(codec))
        .set_key_value_metadata(Some(vec![KeyValue::new(
            RowSet::CHECKSUM_KEY.into(),
            marks.iter().map(|it| it.all_dead.checksum()).join(","),
        )]))
        .set_column_dictionary_enabled(pos.name().as_str().into(), false)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_statistics_truncate_length(None)
        .build();
    let options =
        ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let schema = Arc::new(Schema::new(vec![path.with_data_type(DataType::Utf8), pos]));
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?;
    for marks in marks {
        let rows = &marks.all_dead;
        let paths = StringArray::new_repeated(target(marks), BATCH_ROWS.min(rows.len() as usize));
        for chunk in &rows.iter().chunks(BATCH_ROWS) {
            let positions = Int64Array::from_iter_values(chunk.map(|row| row as i64));
            let columns: Vec<ArrayRef> =
                vec![Arc::new(paths.slice(0, positions.len())), Arc::new(positions)];
            writer.write(&RecordBatch::try_new(schema.clone(), columns)?)?;
        }
    }
    writer.into_inner()
}

/// The table's codec where every reader has it; these files are too small for the rest to matter.
fn compression(codec: Codec) -> Compression {
    match codec {
        Codec::Zstd => Compression::ZSTD(Default::default()),
        Codec::Gzip => Compression::GZIP(Default::default()),
        Codec::Uncompressed => Compression::UNCOMPRESSED,
        Codec::Snappy | Codec::Lz4 | Codec::Lz4Raw | Codec::Brotli => Compression::SNAPPY,
    }
}
