//! Another engine, which commits what rowmark never writes and shares no code with it.

use std::fs::{self, File};
use std::sync::Arc;

use apache_avro::types::Value as Avro;
use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::Int64Type;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value as Json, json};

use crate::support::*;

pub const FILE_PATH: i32 = 2_147_483_546;

impl Lake {
    /// Commits a new version of the metadata.
    pub fn edit_metadata(&self, edit: impl FnOnce(&mut Json)) {
        let mut metadata = self.metadata();
        let base = json!({ "timestamp-ms": 1, "metadata-file": self.metadata_location() });
        metadata["metadata-log"].as_array_mut().unwrap().push(base);
        edit(&mut metadata);
        let location = self.fresh("metadata.json");
        fs::write(on_disk(&location), metadata.to_string()).unwrap();
        *self.store.pointer.lock().unwrap() = Some(location);
    }

    /// Leaves nothing to show how the table came to be as it is.
    pub fn forget_history(&self) {
        self.edit_metadata(|metadata| {
            metadata["snapshots"] = json!([metadata["snapshots"].as_array().unwrap().last()]);
            metadata["metadata-log"] = json!([]);
        });
    }

    /// Commits one manifest of `files`, under a label that says nothing true.
    pub fn commit_foreign(&self, spec_id: i32, files: Vec<Json>) {
        let metadata = self.metadata();
        let sequence = metadata["last-sequence-number"].as_i64().unwrap() + 1;
        let id = 1000 + sequence;
        let manifest = json!({
            "manifest_path": self.write_manifest(spec_id, &files),
            "manifest_length": 5000,
            "partition_spec_id": spec_id,
            "content": files[0]["content"].as_i64().unwrap().min(1),
            "sequence_number": sequence,
            "added_snapshot_id": id,
        });
        let parent = metadata["snapshots"].as_array().unwrap().last();
        let mut manifests = parent.map_or(Vec::new(), |_| self.manifest_list());
        manifests.insert(0, manifest);
        let list = self.fresh("avro");
        write_avro(&list, &list_schema(), &manifests);
        self.edit_metadata(|metadata| {
            let snapshot = json!({
                "snapshot-id": id,
                "parent-snapshot-id": parent.map(|parent| &parent["snapshot-id"]),
                "sequence-number": sequence,
                "timestamp-ms": 1,
                "summary": { "operation": "replace" },
                "manifest-list": list,
            });
            metadata["snapshots"].as_array_mut().unwrap().push(snapshot);
            metadata["last-sequence-number"] = sequence.into();
            set_current(metadata, id.into());
        });
    }

    pub fn write_manifest(&self, spec_id: i32, files: &[Json]) -> String {
        let entry = |file: &Json| {
            let sequence = &file["sequence_number"];
            json!({ "status": 1, "sequence_number": sequence, "data_file": file })
        };
        let path = self.fresh("avro");
        let partitioned =
            self.metadata()["partition-specs"][spec_id as usize]["fields"] != json!([]);
        write_avro(&path, &entry_schema(partitioned), &files.iter().map(entry).collect::<Vec<_>>());
        path
    }

    /// An entry for a file that does not exist. `extra` adds to it, or overrides.
    pub fn entry(&self, content: i32, name: &str, extra: Json) -> Json {
        let mut file = json!({
            "content": content,
            "file_path": self.path(name),
            "file_format": "parquet",
            "partition": {},
            "record_count": 10,
            "file_size_in_bytes": 1000,
        });
        file.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        file
    }

    /// A position delete file of these rows of these data files, without metrics.
    pub fn position_deletes(&self, name: &str, rows: &[(&str, i64)], extra: Json) -> Json {
        let paths = StringArray::from_iter_values(rows.iter().map(|row| self.path(row.0)));
        let positions = Int64Array::from_iter_values(rows.iter().map(|row| row.1));
        let columns: [(_, ArrayRef); 2] =
            [("file_path", Arc::new(paths)), ("pos", Arc::new(positions))];
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let path = on_disk(&self.path(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut writer =
            ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
        self.entry(1, name, extra)
    }

    fn fresh(&self, extension: &str) -> String {
        format!("{}/metadata/other{}.{extension}", self.location(), self.env.ids.uuid().simple())
    }
}

pub fn set_current(metadata: &mut Json, id: Json) {
    metadata["refs"]["main"] = json!({ "snapshot-id": id, "type": "branch" });
    metadata["current-snapshot-id"] = id;
}

/// The members of an entry that bound one column.
pub fn bounds(id: i32, lower: impl AsRef<[u8]>, upper: impl AsRef<[u8]>) -> Json {
    json!({
        "lower_bounds": [{ "key": id, "value": lower.as_ref() }],
        "upper_bounds": [{ "key": id, "value": upper.as_ref() }],
    })
}

pub fn both(mut one: Json, other: Json) -> Json {
    one.as_object_mut().unwrap().extend(other.as_object().unwrap().clone());
    one
}

pub fn read_positions(location: &str) -> Vec<(String, u64)> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(on_disk(location)).unwrap());
    let mut rows = Vec::new();
    for batch in reader.unwrap().build().unwrap().map(Result::unwrap) {
        let paths = batch["file_path"].as_string::<i32>().iter().flatten().map(str::to_owned);
        let positions = batch["pos"].as_primitive::<Int64Type>().values().iter();
        rows.extend(paths.zip(positions.map(|position| *position as u64)));
    }
    rows
}

/// Replaces a file that we wrote with one of the same schema and edited records.
pub fn edit_avro(location: &str, edit: impl FnOnce(&mut Vec<Json>)) {
    let mut records = records(location);
    edit(&mut records);
    write_avro(location, &header(location)["avro.schema"], &records);
}

fn write_avro(location: &str, schema: &Json, records: &[Json]) {
    let schema = apache_avro::Schema::parse(schema.clone()).unwrap();
    let codec = apache_avro::Codec::Snappy;
    let mut writer = apache_avro::Writer::with_codec(&schema, Vec::new(), codec).unwrap();
    for record in records {
        writer.append_value(to_avro(record, &schema)).unwrap();
    }
    fs::write(on_disk(location), writer.into_inner().unwrap()).unwrap();
}

fn to_avro(json: &Json, schema: &apache_avro::Schema) -> Avro {
    use apache_avro::Schema::*;
    match schema {
        Union(_) if json.is_null() => Avro::Union(0, Box::new(Avro::Null)),
        Union(union) => Avro::Union(1, Box::new(to_avro(json, &union.variants()[1]))),
        Record(record) => {
            let fields = record.fields.iter();
            Avro::Record(
                fields.map(|it| (it.name.clone(), to_avro(&json[&it.name], &it.schema))).collect(),
            )
        }
        Array(array) => Avro::Array(
            json.as_array().unwrap().iter().map(|it| to_avro(it, &array.items)).collect(),
        ),
        Boolean => json.as_bool().unwrap().into(),
        Int => Avro::Int(json.as_i64().unwrap() as i32),
        Long => Avro::Long(json.as_i64().unwrap()),
        String => json.as_str().unwrap().into(),
        _ => Avro::Bytes(serde_json::from_value(json.clone()).unwrap()),
    }
}

/// Every field is optional, unless it is a record.
fn record(name: &str, fields: Vec<(i32, &str, Json)>) -> Json {
    let field = |(id, name, of): (i32, &str, Json)| {
        let of = if of["type"] == "record" { of } else { json!(["null", of]) };
        json!({ "name": name, "type": of, "field-id": id })
    };
    let fields: Json = fields.into_iter().map(field).collect();
    json!({ "type": "record", "name": name, "fields": fields })
}

fn entry_schema(is_partitioned: bool) -> Json {
    let map = |key: i32, of: &str| {
        let fields = vec![(key, "key", json!("int")), (key + 1, "value", json!(of))];
        json!({ "type": "array", "items": record(&format!("pair{key}"), fields) })
    };
    let partition = is_partitioned.then(|| (1000, "region", json!("string")));
    let file = vec![
        (100, "file_path", json!("string")),
        (101, "file_format", json!("string")),
        (102, "partition", record("tuple", partition.into_iter().collect())),
        (103, "record_count", json!("long")),
        (104, "file_size_in_bytes", json!("long")),
        (110, "null_value_counts", map(121, "long")),
        (125, "lower_bounds", map(126, "bytes")),
        (128, "upper_bounds", map(129, "bytes")),
        (131, "key_metadata", json!("bytes")),
        (134, "content", json!("int")),
        (135, "equality_ids", json!({ "type": "array", "items": "long" })),
        (143, "referenced_data_file", json!("string")),
        (144, "content_offset", json!("long")),
        (145, "content_size_in_bytes", json!("long")),
    ];
    let (status, sequence) = ((0, "status", json!("int")), (3, "sequence_number", json!("long")));
    record("entry", vec![status, sequence, (2, "data_file", record("file", file))])
}

/// Without counts or partition summaries, as version 1 allows.
fn list_schema() -> Json {
    let fields = vec![
        (500, "manifest_path", json!("string")),
        (501, "manifest_length", json!("long")),
        (502, "partition_spec_id", json!("int")),
        (503, "added_snapshot_id", json!("long")),
        (515, "sequence_number", json!("long")),
        (517, "content", json!("int")),
        (520, "first_row_id", json!("long")),
    ];
    record("manifest", fields)
}
