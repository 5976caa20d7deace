//! Manifest entries in Avro.

use std::sync::Arc;

use rowmark_table::{DataFile, PartitionSpec, Result};

use super::{Blob, Content, ContentFile, Entry, ManifestFile, PUFFIN, Status, metrics, partition};
use crate::avro::{Avro, Column, Fault, Record, list_of, long, nullable, record, record_of};
use crate::context::Context;

const STATUS: Column = Column::new(0, "status");
const SNAPSHOT_ID: Column = Column::new(1, "snapshot_id");
const DATA_FILE: Column = Column::new(2, "data_file");
const SEQUENCE_NUMBER: Column = Column::new(3, "sequence_number");
const FILE_SEQUENCE_NUMBER: Column = Column::new(4, "file_sequence_number");

const CONTENT: Column = Column::new(134, "content");
const FILE_PATH: Column = Column::new(100, "file_path");
const FILE_FORMAT: Column = Column::new(101, "file_format");
const PARTITION: Column = Column::new(102, "partition");
const RECORD_COUNT: Column = Column::new(103, "record_count");
const FILE_SIZE: Column = Column::new(104, "file_size_in_bytes");
const BLOCK_SIZE: Column = Column::new(105, "block_size_in_bytes");
const KEY_METADATA: Column = Column::new(131, "key_metadata");
const SPLIT_OFFSETS: Column = Column::new(132, "split_offsets");
const EQUALITY_IDS: Column = Column::new(135, "equality_ids");
const SORT_ORDER_ID: Column = Column::new(140, "sort_order_id");
const FIRST_ROW_ID: Column = Column::new(142, "first_row_id");
const REFERENCED_DATA_FILE: Column = Column::new(143, "referenced_data_file");
const CONTENT_OFFSET: Column = Column::new(144, "content_offset");
const CONTENT_SIZE: Column = Column::new(145, "content_size_in_bytes");

/// Version 1 requires a block size, which nothing reads.
const NOMINAL_BLOCK_SIZE: i64 = 64 << 20;

pub(super) fn schema(version: u8, spec: &PartitionSpec) -> Result<String> {
    let since = |first: u8, field| (version >= first).then_some(field);
    let before_metrics = [
        since(2, CONTENT.required("int")),
        since(1, FILE_PATH.required("string")),
        since(1, FILE_FORMAT.required("string")),
        since(1, PARTITION.required(partition::schema(spec)?)),
        since(1, RECORD_COUNT.required("long")),
        since(1, FILE_SIZE.required("long")),
        (version == 1).then(|| BLOCK_SIZE.required("long")),
    ];
    let after_metrics = [
        since(1, KEY_METADATA.optional("bytes")),
        since(1, SPLIT_OFFSETS.optional(list_of(133, "long"))),
        since(2, EQUALITY_IDS.optional(list_of(136, "int"))),
        since(1, SORT_ORDER_ID.optional("int")),
        since(3, FIRST_ROW_ID.optional("long")),
        since(2, REFERENCED_DATA_FILE.optional("string")),
        since(3, CONTENT_OFFSET.optional("long")),
        since(3, CONTENT_SIZE.optional("long")),
    ];
    let file = before_metrics.into_iter().chain(metrics::schema().map(Some)).chain(after_metrics);
    let entry = [
        since(1, STATUS.required("int")),
        (version == 1).then(|| SNAPSHOT_ID.required("long")),
        since(2, SNAPSHOT_ID.optional("long")),
        since(2, SEQUENCE_NUMBER.optional("long")),
        since(2, FILE_SEQUENCE_NUMBER.optional("long")),
        since(1, DATA_FILE.required(record_of("r2", file.flatten()))),
    ];
    Ok(record_of("manifest_entry", entry.into_iter().flatten()).to_string())
}

/// Reads an entry of `manifest`, which gives it what it inherits, row ids apart.
pub(super) fn read(
    mut entry: Record,
    manifest: &ManifestFile,
    spec: &Arc<PartitionSpec>,
    context: &Context,
) -> Result<Entry, Fault> {
    let status = match entry.required(STATUS)? {
        0 => Status::Existing,
        1 => Status::Added,
        2 => Status::Deleted,
        other => return Err(format!("an entry has the unknown status {other}")),
    };
    // A manifest of version 1 has no numbers, and gives zero to all of its entries.
    let inherits = status != Status::Existing || manifest.sequence_number == 0;
    let inherited = inherits.then_some(manifest.sequence_number);
    let sequence_number = entry.optional(SEQUENCE_NUMBER)?.or(inherited);
    let sequence_number = sequence_number.ok_or("an existing file has no sequence number")?;
    let file = read_file(entry.required(DATA_FILE)?, sequence_number, spec, context)?;
    // Taken for the other kind, rows would be hidden or deleted ones shown.
    if (file.content != Content::Data) != manifest.holds_deletes {
        return Err(format!("{} is listed among files of another content", file.data.path));
    }
    Ok(Entry {
        status,
        snapshot_id: entry.optional(SNAPSHOT_ID)?.unwrap_or(manifest.added_snapshot_id),
        file_sequence_number: entry.optional(FILE_SEQUENCE_NUMBER)?.or(inherited),
        file: Arc::new(file),
    })
}

fn read_file(
    mut file: Record,
    sequence_number: i64,
    spec: &Arc<PartitionSpec>,
    context: &Context,
) -> Result<ContentFile, Fault> {
    let content = match file.optional(CONTENT)?.unwrap_or(0) {
        0 => Content::Data,
        1 => Content::PositionDeletes,
        2 => Content::EqualityDeletes,
        other => return Err(format!("a file has the unknown content {other}")),
    };
    let format: String = file.required(FILE_FORMAT)?;
    let is_vector = content == Content::PositionDeletes && format.eq_ignore_ascii_case(PUFFIN);
    let (referenced_data_file, blob) = if is_vector {
        let (offset, length) = (file.required(CONTENT_OFFSET)?, file.required(CONTENT_SIZE)?);
        (Some(file.required(REFERENCED_DATA_FILE)?), Some(Blob { offset, length }))
    } else {
        (file.optional(REFERENCED_DATA_FILE)?.filter(|path: &String| !path.is_empty()), None)
    };
    let (metrics, bounds) = metrics::read(&mut file, context)?;
    let data = DataFile {
        path: file.required(FILE_PATH)?,
        size: file.required(FILE_SIZE)?,
        row_count: file.required(RECORD_COUNT)?,
        partition: partition::read(file.required(PARTITION)?, spec)?,
        metrics,
        // They are only a hint, so bad ones do no harm.
        split_offsets: file.optional(SPLIT_OFFSETS).ok().flatten().unwrap_or_default(),
        sort_order_id: file.optional(SORT_ORDER_ID)?,
        clustered_by: Vec::new(),
        sequence_number,
        first_row_id: file.optional(FIRST_ROW_ID)?.filter(|_| content == Content::Data),
        edition: DataFile::edition_of(&context.metadata.table_uuid),
    };
    Ok(ContentFile {
        content,
        format,
        data: Arc::new(data),
        former_path: None,
        bounds,
        key_metadata: file.optional(KEY_METADATA)?,
        equality_ids: file.optional(EQUALITY_IDS)?.unwrap_or_default(),
        referenced_data_file,
        blob,
    })
}

/// The schema picks the fields that its version has. An added entry inherits its sequence numbers,
/// but for that of content which is older than its file.
pub(super) fn write(entry: &Entry, version: u8, spec: &PartitionSpec) -> Result<Avro> {
    let inherited = entry.file_sequence_number.filter(|_| entry.status == Status::Added);
    let explicit = |number: Option<i64>| nullable(number.filter(|_| number != inherited));
    let snapshot_id = Avro::Long(entry.snapshot_id);
    Ok(record([
        (STATUS, Avro::Int(entry.status as i32)),
        (SNAPSHOT_ID, if version == 1 { snapshot_id } else { nullable(Some(snapshot_id)) }),
        (SEQUENCE_NUMBER, explicit(Some(entry.file.data.sequence_number))),
        (FILE_SEQUENCE_NUMBER, explicit(entry.file_sequence_number)),
        (DATA_FILE, write_file(&entry.file, spec)?),
    ]))
}

fn write_file(file: &ContentFile, spec: &PartitionSpec) -> Result<Avro> {
    let list = |items: Vec<Avro>| nullable((!items.is_empty()).then_some(Avro::Array(items)));
    let data = &file.data;
    let fields = [
        (CONTENT, Avro::Int(file.content as i32)),
        (FILE_PATH, file.recorded_path().into()),
        (FILE_FORMAT, file.format.as_str().into()),
        (PARTITION, partition::write(&data.partition.values, spec)?),
        (RECORD_COUNT, long(data.row_count)),
        (FILE_SIZE, long(data.size)),
        (BLOCK_SIZE, NOMINAL_BLOCK_SIZE.into()),
        (KEY_METADATA, nullable(file.key_metadata.as_deref())),
        (SPLIT_OFFSETS, list(data.split_offsets.iter().copied().map(long).collect())),
        (EQUALITY_IDS, list(file.equality_ids.iter().copied().map(Avro::Int).collect())),
        (SORT_ORDER_ID, nullable(data.sort_order_id)),
        (FIRST_ROW_ID, nullable(data.first_row_id)),
        (REFERENCED_DATA_FILE, nullable(file.referenced_data_file.as_deref())),
        (CONTENT_OFFSET, nullable(file.blob.map(|blob| long(blob.offset)))),
        (CONTENT_SIZE, nullable(file.blob.map(|blob| long(blob.length)))),
    ];
    Ok(record(fields.into_iter().chain(metrics::write(&data.metrics, &file.bounds))))
}
