//! What other engines do to the table `t`, and we do not.

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use serde_json::{Value, json};

use crate::delta_log::DeltaLog;
use crate::warehouse::Warehouse;

pub fn log(warehouse: &Warehouse) -> DeltaLog {
    DeltaLog::of(warehouse, "t")
}

fn find(warehouse: &Warehouse, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/default/{pattern}", warehouse.path().display());
    glob::glob(&pattern).unwrap().map(Result::unwrap).sorted().collect()
}

pub fn has_file(warehouse: &Warehouse, part_of_name: &str) -> bool {
    !find(warehouse, &format!("t/**/*{part_of_name}*")).is_empty()
}

/// Lists the feature under these keys of the protocol.
pub fn require_feature(warehouse: &Warehouse, feature: &str, lists: &[&str]) {
    let mut protocol = log(warehouse).latest("protocol");
    lists.iter().for_each(|list| protocol[list].as_array_mut().unwrap().push(feature.into()));
    log(warehouse).commit(&[json!({"protocol": protocol})]);
}

pub fn set_delta_property(warehouse: &Warehouse, key: &str, value: &str) {
    let mut metadata = log(warehouse).latest("metaData");
    metadata["configuration"][key] = value.into();
    log(warehouse).commit(&[json!({"metaData": metadata})]);
}

/// Adds the column `extra`.
pub fn add_delta_column(warehouse: &Warehouse, data_type: impl Into<Value>, metadata: Value) {
    let mut schema = log(warehouse).schema();
    let column =
        json!({"name": "extra", "type": data_type.into(), "nullable": true, "metadata": metadata});
    schema["fields"].as_array_mut().unwrap().push(column);
    log(warehouse).commit_schema(&schema);
}

/// Deletes every file of these versions, as log clean-up does.
pub fn forget_commits(warehouse: &Warehouse, versions: Range<u64>) {
    let files = versions.flat_map(|it| find(warehouse, &format!("t/_delta_log/{it:020}.*")));
    files.for_each(|file| fs::remove_file(file).unwrap());
}

pub fn checkpoint(warehouse: &Warehouse, version: u64) -> RecordBatch {
    let file = File::open(log(warehouse).entry(version).with_extension("checkpoint.parquet"));
    let reader = ParquetRecordBatchReader::try_new(file.unwrap(), 100).unwrap();
    let batches = reader.map(Result::unwrap).collect_vec();
    concat_batches(&batches[0].schema(), &batches).unwrap()
}

/// Leaves the checkpoint of version 1 in two parts, and nothing before it.
pub fn split_checkpoint(warehouse: &Warehouse) {
    let whole = log(warehouse).entry(1).with_extension("checkpoint.parquet");
    let rows = checkpoint(warehouse, 1);
    for (part, rows) in [(1, rows.slice(0, 1)), (2, rows.slice(1, rows.num_rows() - 1))] {
        let name = whole.with_extension(format!("{part:010}.{:010}.parquet", 2));
        let mut writer =
            ArrowWriter::try_new(File::create(name).unwrap(), rows.schema(), None).unwrap();
        writer.write(&rows).unwrap();
        writer.close().unwrap();
    }
    fs::remove_file(whole).unwrap();
    forget_commits(warehouse, 0..1);
}

/// Sums up versions 1 and 2 in one file. Version 1 is spoilt, so that only that file will do.
pub fn compact_log(warehouse: &Warehouse) {
    let log = log(warehouse);
    let adds = log.replay().into_iter().map(|add| json!({"add": add}));
    let removes = log.actions(2, "remove").into_iter().map(|remove| json!({"remove": remove}));
    let name = format!("{:020}.{:020}.compacted.json", 1, 2);
    fs::write(log.folder().join(name), removes.chain(adds).join("\n")).unwrap();
    fs::write(log.entry(1), "{").unwrap();
}

pub fn edit_iceberg(warehouse: &Warehouse, edit: impl FnOnce(&mut Value)) {
    let newest = find(warehouse, "t/metadata/*.metadata.json").pop().unwrap();
    let mut metadata = serde_json::from_slice(&fs::read(&newest).unwrap()).unwrap();
    edit(&mut metadata);
    fs::write(newest, metadata.to_string()).unwrap();
}

/// Makes the one data file of the table `keys` an equality delete of `t`, which has one commit.
pub fn delete_by_keys(warehouse: &Warehouse) {
    let keys = find(warehouse, "keys/data/*.parquet").remove(0);
    let is_manifest = |file: &PathBuf| !file.to_str().unwrap().contains("/snap-");
    let data = find(warehouse, "t/metadata/*.avro").into_iter().find(is_manifest).unwrap();
    let (deletes, list) = (data.with_file_name("deletes.avro"), data.with_file_name("list.avro"));
    let size = |file: &Path| long(fs::metadata(file).unwrap().len());
    let location = |file: &Path| format!("file://{}", file.display());

    let file = [
        field(134, "content", "int"),
        field(100, "file_path", "string"),
        field(101, "file_format", "string"),
        field(102, "partition", record("partition", &[])),
        field(103, "record_count", "long"),
        field(104, "file_size_in_bytes", "long"),
        field(135, "equality_ids", json!({"type": "array", "items": "int", "element-id": 136})),
    ];
    let entry = [field(0, "status", "int"), field(2, "data_file", record("data_file", &file))];
    let ids = [1, 1, 0].map(long).concat();
    let row = [long(1), long(2), text(location(&keys)), text("PARQUET"), long(1), size(&keys), ids];
    write_avro(&deletes, record("manifest_entry", &entry), &[row.concat()]);

    let manifest = [
        field(500, "manifest_path", "string"),
        field(501, "manifest_length", "long"),
        field(502, "partition_spec_id", "int"),
        field(517, "content", "int"),
        field(515, "sequence_number", "long"),
        field(516, "min_sequence_number", "long"),
        field(503, "added_snapshot_id", "long"),
    ];
    edit_iceberg(warehouse, |metadata| {
        let snapshot = metadata["current-snapshot-id"].as_u64().unwrap();
        let row = |file: &Path, content, sequence| {
            let numbers = [0, content, sequence, sequence, snapshot].map(long).concat();
            [text(location(file)), size(file), numbers].concat()
        };
        let rows = [row(&data, 0, 1), row(&deletes, 1, 2)];
        write_avro(&list, record("manifest_file", &manifest), &rows);
        metadata["last-sequence-number"] = 2.into();
        metadata["snapshots"][0]["sequence-number"] = 2.into();
        metadata["snapshots"][0]["manifest-list"] = location(&list).into();
        metadata["snapshots"][0]["summary"] = json!({"operation": "overwrite"});
    });
}

fn field(id: i32, name: &str, data_type: impl Into<Value>) -> Value {
    json!({"field-id": id, "name": name, "type": data_type.into()})
}

fn record(name: &str, fields: &[Value]) -> Value {
    json!({"type": "record", "name": name, "fields": fields})
}

/// `rows` are encoded already.
fn write_avro(file: &Path, schema: Value, rows: &[Vec<u8>]) {
    let (sync, body) = (vec![7; 16], rows.concat());
    let header =
        [b"Obj\x01".into(), long(1), text("avro.schema"), text(schema), long(0), sync.clone()];
    let block = [long(rows.len() as u64), long(body.len() as u64), body, sync];
    fs::write(file, [header.concat(), block.concat()].concat()).unwrap();
}

fn long(value: u64) -> Vec<u8> {
    let (mut rest, mut bytes) = (value << 1, Vec::new());
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
    bytes
}

fn text(value: impl ToString) -> Vec<u8> {
    let bytes = value.to_string().into_bytes();
    [long(bytes.len() as u64), bytes].concat()
}
