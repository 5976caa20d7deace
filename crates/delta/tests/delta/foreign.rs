//! Another engine, which writes its log by hand and shares no code with rowmark.

use std::fs::{self, File};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::json::writer::JsonArray;
use arrow::json::{ReaderBuilder, WriterBuilder};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::support::{Json, Lake, RowSet, checkpoint_name, commit_name, json};

pub fn protocol() -> Json {
    let features = ["deletionVectors", "v2Checkpoint"];
    json!({ "protocol": {
        "minReaderVersion": 3, "minWriterVersion": 7,
        "readerFeatures": features, "writerFeatures": [features[0], features[1], "domainMetadata"],
    }})
}

pub fn metadata(partition_columns: &[&str], configuration: Json) -> Json {
    metadata_of("long", partition_columns, configuration)
}

pub fn metadata_of(id_type: &str, partition_columns: &[&str], configuration: Json) -> Json {
    let column = |name, of| json!({ "name": name, "type": of, "nullable": true, "metadata": {} });
    let schema =
        json!({ "type": "struct", "fields": [column("id", id_type), column("part", "string")] });
    json!({ "metaData": {
        "id": "5f0c1d7e-0000-4000-8000-000000000001",
        "format": { "provider": "parquet", "options": {} },
        "schemaString": schema.to_string(),
        "partitionColumns": partition_columns,
        "configuration": configuration,
        "createdTime": 1000,
    }})
}

/// The actions that define a table with deletion vectors, and then `rest`.
pub fn defined(rest: &[Json]) -> Vec<Json> {
    [&[protocol(), metadata(&[], json!({ "delta.enableDeletionVectors": "true" }))], rest].concat()
}

pub fn add(path: &str) -> Json {
    json!({ "add": {
        "path": path, "partitionValues": {}, "size": 100, "modificationTime": 1,
        "dataChange": true, "stats": r#"{"numRecords":10}"#,
    }})
}

pub fn remove(path: &str) -> Json {
    json!({ "remove": { "path": path, "deletionTimestamp": 1, "dataChange": true } })
}

/// `action` with one more field.
pub fn with(mut action: Json, field: &str, value: Json) -> Json {
    action.as_object_mut().unwrap().values_mut().next().unwrap()[field] = value;
    action
}

/// `action` with an inline vector of `rows`.
pub fn marked(action: Json, rows: &[u64]) -> Json {
    let framed = rows.iter().copied().collect::<RowSet>().encode().unwrap();
    let mut body = framed[4..framed.len() - 4].to_vec();
    let size = body.len();
    body.resize(size.next_multiple_of(4), 0);
    let vector = json!({
        "storageType": "i", "pathOrInlineDv": z85::encode(body),
        "sizeInBytes": size, "cardinality": rows.len(),
    });
    with(action, "deletionVector", vector)
}

impl Lake {
    /// A table whose first commit defines it and holds `actions`.
    pub fn foreign(actions: &[Json]) -> Self {
        let lake = Self::empty();
        lake.write_commit(0, &defined(actions));
        lake
    }

    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn write_log(&self, name: &str, content: impl AsRef<[u8]>) {
        self.write_file(&format!("_delta_log/{name}"), content);
    }

    pub fn write_lines(&self, name: &str, actions: &[Json]) {
        self.write_log(name, actions.iter().map(|it| format!("{it}\n")).collect::<String>());
    }

    pub fn write_commit(&self, version: i64, actions: &[Json]) {
        self.write_lines(&commit_name(version), actions);
    }

    pub fn write_parquet(&self, name: &str, actions: &[Json]) {
        let schema = Arc::new(checkpoint_schema(actions));
        let mut decoder = ReaderBuilder::new(schema).build_decoder().unwrap();
        decoder.serialize(actions).unwrap();
        self.write_log(name, parquet(&decoder.flush().unwrap().unwrap()));
    }

    pub fn write_checkpoint(&self, version: i64, actions: &[Json]) {
        self.write_parquet(&checkpoint_name(version), &defined(actions));
    }

    /// Writes a data file of `rows` rows, and returns its size.
    pub fn write_rows(&self, name: &str, rows: i64) -> usize {
        let ids = Arc::new(Int64Array::from_iter_values(0..rows)) as ArrayRef;
        let content = parquet(&RecordBatch::try_from_iter([("id", ids)]).unwrap());
        self.write_file(name, &content);
        content.len()
    }

    /// The actions of one kind in a checkpoint, without their NULL fields.
    pub fn checkpointed(&self, version: i64, kind: &str) -> Vec<Json> {
        let file = File::open(self.log_path(&checkpoint_name(version))).unwrap();
        let mut writer = WriterBuilder::new().build::<_, JsonArray>(Vec::new());
        for batch in ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap() {
            writer.write(&batch.unwrap()).unwrap();
        }
        writer.finish().unwrap();
        let rows: Vec<Json> = serde_json::from_slice(&writer.into_inner()).unwrap();
        assert!(rows.iter().all(|row| row.as_object().unwrap().len() == 1));
        rows.iter().filter_map(|row| row.get(kind).cloned()).collect()
    }

    pub fn delete_commits(&self, versions: impl IntoIterator<Item = i64>) {
        for version in versions {
            fs::remove_file(self.log_path(&commit_name(version))).unwrap();
        }
    }

    pub fn delete_table(&self) {
        fs::remove_dir_all(self.path("")).unwrap();
    }

    pub fn truncate(&self, name: &str, missing_bytes: usize) {
        let content = fs::read(self.log_path(name)).unwrap();
        self.write_log(name, &content[..content.len() - missing_bytes]);
    }

    pub fn set_file_time(&self, version: i64, millis: i64) {
        let file = File::options().write(true).open(self.log_path(&commit_name(version))).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_millis(millis as u64)).unwrap();
    }
}

fn parquet(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// Only the columns that `rows` use.
fn checkpoint_schema(rows: &[Json]) -> Schema {
    Schema::new(fields_of(&rows.iter().collect::<Vec<_>>()))
}

fn fields_of(objects: &[&Json]) -> Vec<Field> {
    let mut fields: Vec<Field> = Vec::new();
    for (name, value) in objects.iter().flat_map(|object| object.as_object().unwrap()) {
        let text = |name, nullable| Field::new(name, DataType::Utf8, nullable);
        let is_map =
            ["partitionValues", "configuration", "options", "tags"].contains(&name.as_str());
        let field = match value {
            _ if fields.iter().any(|field| field.name() == name) => continue,
            Json::Object(_) if is_map => Field::new_map(
                name,
                "key_value",
                text("key", false),
                text("value", true),
                false,
                true,
            ),
            Json::Object(_) => {
                let children: Vec<_> = objects.iter().filter_map(|it| it.get(name)).collect();
                Field::new_struct(name, fields_of(&children), true)
            }
            Json::Array(_) => Field::new_list(name, text("element", true), true),
            Json::Number(_) => Field::new(name, DataType::Int64, true),
            Json::Bool(_) => Field::new(name, DataType::Boolean, true),
            Json::String(_) | Json::Null => text(name, true),
        };
        fields.push(field);
    }
    fields
}
