//! An Iceberg table's files, read without rowmark: to check what was written, and to stand in for
//! other writers.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use apache_avro::types::Value as Avro;
use apache_avro::{Reader, Schema, Writer};
use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{self, DataType, Field};
use parquet::arrow::{ArrowWriter, PARQUET_FIELD_ID_META_KEY};
use rowmark_table::{Clock, local_path};
use serde_json::{Value, json};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, SqliteConnection};

use crate::warehouse::{TestClock, Warehouse};

/// The `content` of a manifest's entry.
pub const DATA: i64 = 0;
pub const POSITION_DELETES: i64 = 1;
pub const EQUALITY_DELETES: i64 = 2;

/// The `status` of an entry whose file has left the table.
const DELETED: i64 = 2;

#[derive(Clone)]
pub struct IcebergFiles {
    warehouse: PathBuf,
    table: String,
    clock: Arc<TestClock>,
}

impl IcebergFiles {
    /// Of a table in the namespace `default`.
    pub fn of(warehouse: &Warehouse, table: &str) -> Self {
        let clock = warehouse.clock.clone();
        Self { warehouse: warehouse.path().to_owned(), table: table.to_owned(), clock }
    }

    pub async fn metadata_file(&self) -> PathBuf {
        let sql = "SELECT metadata_location FROM iceberg_tables WHERE table_name = ?";
        let query = sqlx::query_scalar(sql).bind(&self.table);
        let location: String = query.fetch_one(&mut self.catalog().await).await.unwrap();
        local_path(&location).unwrap()
    }

    pub async fn metadata(&self) -> Value {
        serde_json::from_slice(&fs::read(self.metadata_file().await).unwrap()).unwrap()
    }

    /// The `data_file` of each of the current snapshot's files with this content.
    pub async fn live(&self, content: i64) -> Vec<Value> {
        let metadata = self.metadata().await;
        let manifests = current(&metadata).map(|it| records(&it["manifest-list"]));
        let files = manifests.into_iter().flatten().flat_map(|manifest| live_files(&manifest));
        files.filter(|file| file["content"].as_i64().unwrap_or(DATA) == content).collect()
    }

    /// Every file that the metadata or one of its snapshots needs.
    pub async fn referenced(&self) -> BTreeSet<PathBuf> {
        let metadata = self.metadata().await;
        let mut files = BTreeSet::from([self.metadata_file().await]);
        files.extend(items(&metadata["metadata-log"]).map(|it| path(&it["metadata-file"])));
        for snapshot in items(&metadata["snapshots"]) {
            files.insert(path(&snapshot["manifest-list"]));
            for manifest in records(&snapshot["manifest-list"]) {
                if files.insert(path(&manifest["manifest_path"])) {
                    files.extend(live_files(&manifest).iter().map(|it| path(&it["file_path"])));
                }
            }
        }
        files
    }

    /// Commits the metadata that `edit` makes of the present one, as another writer.
    pub async fn commit(&self, edit: impl FnOnce(&mut Value)) {
        let (old, mut metadata) = (self.metadata_file().await, self.metadata().await);
        let mut log: Vec<_> = items(&metadata["metadata-log"]).cloned().collect();
        log.push(json!({"timestamp-ms": metadata["last-updated-ms"], "metadata-file": old}));
        metadata["metadata-log"] = log.into();
        metadata["last-updated-ms"] = self.clock.now_ms().into();
        edit(&mut metadata);

        let name = old.file_name().unwrap().to_str().unwrap();
        let number = name.split('-').next().unwrap().parse::<u32>().unwrap() + 1;
        let new = old.with_file_name(format!("{number:05}-{}", self.unused_name("metadata.json")));
        fs::write(&new, metadata.to_string()).unwrap();
        let sql = "UPDATE iceberg_tables SET metadata_location = ? WHERE table_name = ?";
        let swap = sqlx::query(sql).bind(new.to_str().unwrap()).bind(&self.table);
        swap.execute(&mut self.catalog().await).await.unwrap();
    }

    /// Lists each file of the current snapshot twice, as appending them again would.
    pub async fn list_files_twice(&self) {
        let metadata = self.metadata().await;
        let old = &current(&metadata).unwrap()["manifest-list"];
        let new = path(old).with_file_name(self.unused_name("list.avro"));
        let copies = records(old).into_iter().map(|mut manifest| {
            let copy = new.with_file_name(self.unused_name("manifest.avro"));
            fs::copy(path(&manifest["manifest_path"]), &copy).unwrap();
            manifest["manifest_path"] = json!(copy);
            manifest
        });
        let old_list = Reader::new(File::open(path(old)).unwrap()).unwrap();
        write_avro(&new, old_list.writer_schema(), records(old).into_iter().chain(copies));
        self.commit(|metadata| {
            let snapshots = metadata["snapshots"].as_array_mut().unwrap();
            snapshots.last_mut().unwrap()["manifest-list"] = json!(new);
        })
        .await;
    }

    /// Commits an equality delete on the first column, for the whole table. The table must have
    /// been created without partitions.
    pub async fn delete_equal(&self, keys: &[i64]) {
        self.delete_equal_in(None, keys).await;
    }

    /// The same for one partition, of a table that was created with one string column for those.
    pub async fn delete_equal_in(&self, partition: Option<&str>, keys: &[i64]) {
        let base = self.metadata().await;
        let schema =
            items(&base["schemas"]).find(|it| it["schema-id"] == base["current-schema-id"]);
        let column = &schema.unwrap()["fields"][0];
        let write = |file: &Path| write_keys(file, column, keys);
        self.commit_deletes(partition, vec![column["id"].clone()], keys.len(), write).await;
    }

    /// Commits one position delete file for all of `rows`, each a data file's path and a position.
    /// The table must have been created without partitions.
    pub async fn delete_positions(&self, rows: &[(&str, i64)]) {
        self.commit_deletes(None, Vec::new(), rows.len(), |file| write_positions(file, rows)).await;
    }

    /// A delete file without `key_ids` holds positions.
    pub async fn commit_deletes(
        &self,
        partition: Option<&str>,
        key_ids: Vec<Value>,
        rows: usize,
        write: impl FnOnce(&Path),
    ) {
        let (folder, base) = (self.metadata_file().await, self.metadata().await);
        let sequence = base["last-sequence-number"].as_i64().unwrap() + 1;
        let [deletes, manifest, list] = ["keys.parquet", "manifest.avro", "list.avro"]
            .map(|name| folder.with_file_name(self.unused_name(name)));
        write(&deletes);

        let content = if key_ids.is_empty() { POSITION_DELETES } else { EQUALITY_DELETES };
        let entry = json!({"status": 1, "data_file": {
            "content": content, "file_path": deletes, "file_format": "PARQUET",
            "partition": {"value": partition}, "record_count": rows,
            "file_size_in_bytes": size(&deletes), "equality_ids": key_ids,
        }});
        write_avro(&manifest, &entry_schema(partition.is_some()), [entry]);

        // Small numbers are free as snapshot ids.
        let (id, parent) = (sequence, current(&base).unwrap());
        let listed = json!({
            "manifest_path": manifest, "manifest_length": size(&manifest), "partition_spec_id": 0,
            "content": 1, "sequence_number": sequence, "min_sequence_number": sequence,
            "added_snapshot_id": id,
            "added_files_count": 1, "existing_files_count": 0, "deleted_files_count": 0,
            "added_rows_count": rows, "existing_rows_count": 0, "deleted_rows_count": 0,
        });
        let old_list = Reader::new(File::open(path(&parent["manifest-list"])).unwrap()).unwrap();
        let manifests = records(&parent["manifest-list"]).into_iter().chain([listed]);
        write_avro(&list, old_list.writer_schema(), manifests);

        self.commit(|metadata| {
            let time = metadata["last-updated-ms"].clone();
            let mut snapshot = json!({
                "snapshot-id": id, "parent-snapshot-id": parent["snapshot-id"],
                "sequence-number": sequence, "timestamp-ms": time, "manifest-list": list,
                "summary": {"operation": "delete"}, "schema-id": base["current-schema-id"],
            });
            if let Some(next) = base.get("next-row-id") {
                (snapshot["first-row-id"], snapshot["added-rows"]) = (next.clone(), 0.into());
            }
            metadata["snapshots"].as_array_mut().unwrap().push(snapshot);
            let step = json!({"snapshot-id": id, "timestamp-ms": time});
            metadata["snapshot-log"].as_array_mut().unwrap().push(step);
            metadata["current-snapshot-id"] = id.into();
            metadata["refs"]["main"]["snapshot-id"] = id.into();
            metadata["last-sequence-number"] = sequence.into();
        })
        .await;
    }

    /// Not even by an earlier table in this folder: a connection caches files by their names.
    fn unused_name(&self, ending: &str) -> String {
        format!("foreign-{}.{ending}", self.clock.now_ms())
    }

    async fn catalog(&self) -> SqliteConnection {
        let options = SqliteConnectOptions::new().filename(self.warehouse.join("catalog.db"));
        SqliteConnection::connect_with(&options).await.unwrap()
    }
}

/// The elements of an array that may be missing.
pub fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn current(metadata: &Value) -> Option<&Value> {
    items(&metadata["snapshots"]).find(|it| it["snapshot-id"] == metadata["current-snapshot-id"])
}

fn live_files(manifest: &Value) -> Vec<Value> {
    let entries = records(&manifest["manifest_path"]).into_iter();
    entries.filter(|it| it["status"] != DELETED).map(|mut it| it["data_file"].take()).collect()
}

fn path(location: &Value) -> PathBuf {
    local_path(location.as_str().unwrap()).unwrap()
}

fn size(file: &Path) -> u64 {
    fs::metadata(file).unwrap().len()
}

fn records(location: &Value) -> Vec<Value> {
    let content = fs::read(path(location)).unwrap_or_else(|error| panic!("{location}: {error}"));
    Reader::new(&content[..]).unwrap().map(|record| record.unwrap().try_into().unwrap()).collect()
}

fn write_avro(file: &Path, schema: &Schema, records: impl IntoIterator<Item = Value>) {
    let mut writer = Writer::new(schema, Vec::new()).unwrap();
    for record in records {
        writer.append_value(Avro::try_from(record).unwrap().resolve(schema).unwrap()).unwrap();
    }
    fs::write(file, writer.into_inner().unwrap()).unwrap();
}

fn write_keys(file: &Path, column: &Value, keys: &[i64]) {
    let data_type = if column["type"] == "int" { DataType::Int32 } else { DataType::Int64 };
    let keys = cast(&Int64Array::from(keys.to_vec()), &data_type).unwrap();
    let field = Field::new(column["name"].as_str().unwrap(), data_type, true)
        .with_metadata([(PARQUET_FIELD_ID_META_KEY.into(), column["id"].to_string())].into());
    let schema = Arc::new(datatypes::Schema::new(vec![field]));
    let mut writer =
        ArrowWriter::try_new(File::create(file).unwrap(), schema.clone(), None).unwrap();
    writer.write(&RecordBatch::try_new(schema, vec![keys]).unwrap()).unwrap();
    writer.close().unwrap();
}

fn write_positions(file: &Path, rows: &[(&str, i64)]) {
    let paths = StringArray::from_iter_values(rows.iter().map(|row| row.0));
    let positions = Int64Array::from_iter_values(rows.iter().map(|row| row.1));
    let columns: [(_, ArrayRef); 2] =
        [("file_path", Arc::new(paths)), ("pos", Arc::new(positions))];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer =
        ArrowWriter::try_new(File::create(file).unwrap(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
}

fn entry_schema(is_partitioned: bool) -> Schema {
    let field = |id: i32, name: &str, of: Value| json!({"field-id": id, "name": name, "type": of});
    let record =
        |name: &str, fields: &[Value]| json!({"type": "record", "name": name, "fields": fields});
    let partition = is_partitioned.then(|| field(1000, "value", "string".into()));
    let file = [
        field(134, "content", "int".into()),
        field(100, "file_path", "string".into()),
        field(101, "file_format", "string".into()),
        field(102, "partition", record("r102", partition.as_slice())),
        field(103, "record_count", "long".into()),
        field(104, "file_size_in_bytes", "long".into()),
        field(135, "equality_ids", json!({"type": "array", "items": "int", "element-id": 136})),
    ];
    let entry = [field(0, "status", "int".into()), field(2, "data_file", record("r2", &file))];
    Schema::parse(record("manifest_entry", &entry)).unwrap()
}
