//! The files that record marks: deletion vectors from version 3 on, position deletes before.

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
    ArrowFlavor, Change, Codec, ColumnMetrics, DataFile, Error, Marks, Metrics, Result, RowSet,
    Value,
};

use super::puffin;
use crate::context::Context;
use crate::manifest::ContentFile;
use crate::properties::data_folder;
use crate::reserved::{FILE_PATH_ID, POS_ID, position_delete_columns};
use crate::write_rules;

const BATCH_ROWS: usize = 8192;

/// An entry for each of the marks, and the files to write for them.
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
        let file = describe(marks, &path, &content, Metrics::new());
        ContentFile::positions(&file, target(marks), Some(blob), context)
    });
    Ok((entries.collect(), vec![(path, content.into())]))
}

fn position_files(change: &Change, stem: &str, context: &Context) -> Result<Encoded> {
    let codec = write_rules::codec(&context.metadata)?;
    let encode = |(number, marks): (usize, &Marks)| {
        let path = format!("{stem}-{number:05}-deletes.parquet");
        let content = positions(target(marks), &marks.all_dead, codec).map_err(Error::internal)?;
        let file = describe(marks, &path, &content, position_metrics(marks));
        Ok((ContentFile::positions(&file, target(marks), None, context), (path, content.into())))
    };
    change.all_marks().enumerate().map(encode).collect()
}

fn target(marks: &Marks) -> &str {
    &marks.file.file.path
}

/// A delete lies in the partition of its data file, under that file's spec and not the newest.
fn describe(marks: &Marks, path: &str, content: &[u8], metrics: Metrics) -> DataFile {
    DataFile {
        path: path.to_owned(),
        size: content.len() as u64,
        row_count: marks.all_dead.len(),
        partition: marks.file.file.partition.clone(),
        metrics,
        ..DataFile::default()
    }
}

/// Equal bounds on the path are how older readers see that the file is for one data file.
fn position_metrics(marks: &Marks) -> Metrics {
    let bounds = |lower, upper| ColumnMetrics { lower, upper, ..ColumnMetrics::default() };
    let path = Some(Value::String(target(marks).to_owned()));
    let position = |row: Option<u64>| row.map(|row| Value::Int(row as i64));
    let (first, last) = (marks.all_dead.iter().next(), marks.all_dead.iter().last());
    Metrics::from([
        (FILE_PATH_ID, bounds(path.clone(), path)),
        (POS_ID, bounds(position(first), position(last))),
    ])
}

fn positions(target: &str, rows: &RowSet, codec: Codec) -> Result<Vec<u8>, ParquetError> {
    let [path, pos] = position_delete_columns().map(|field| ArrowFlavor::File.field(&field));
    let properties = WriterProperties::builder()
        .set_compression(compression(codec))
        .set_key_value_metadata(Some(vec![KeyValue::new(
            RowSet::CHECKSUM_KEY.into(),
            rows.checksum(),
        )]))
        .set_column_dictionary_enabled(pos.name().as_str().into(), false)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_statistics_truncate_length(None)
        .build();
    let options =
        ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let schema = Arc::new(Schema::new(vec![path.with_data_type(DataType::Utf8), pos]));
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?;
    let paths = StringArray::new_repeated(target, BATCH_ROWS.min(rows.len() as usize));
    for chunk in &rows.iter().chunks(BATCH_ROWS) {
        let positions = Int64Array::from_iter_values(chunk.map(|row| row as i64));
        let columns: Vec<ArrayRef> =
            vec![Arc::new(paths.slice(0, positions.len())), Arc::new(positions)];
        writer.write(&RecordBatch::try_new(schema.clone(), columns)?)?;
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
