//! Protocols, schemas, properties, partition values and statistics.

mod columns;
mod partitions;
mod properties;
mod protocol;
mod rules;
mod statistics;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use rowmark_delta::{open_table, stage_table};
use rowmark_table::{
    Alteration, AsOf, Attempt, Change, DataFile, Environment, Field, Filter, NameCase, Operation,
    PartitionTerm, Result, Schema, Snapshot, TableDefinition, Transform, Type, absolute_location,
};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

type Entries<'a> = &'a [(&'a str, &'a str)];

/// A table whose log a test may write and read as plain JSON.
struct Scratch {
    folder: TempDir,
    env: Environment,
}

impl Scratch {
    fn empty() -> Self {
        Self { folder: TempDir::new().unwrap(), env: Environment::system() }
    }

    async fn create(definition: TableDefinition) -> Self {
        let table = Self::empty();
        table.commit(&table.stage(definition).unwrap(), Change::default()).await.unwrap();
        table
    }

    /// As another engine made it. `extra` overrides parts of the `metaData` action.
    fn foreign(protocol: Json, columns: &[Json], extra: Json) -> Self {
        let mut metadata = json!({
            "id": "7", "format": {"provider": "parquet", "options": {}},
            "schemaString": json!({"type": "struct", "fields": columns}).to_string(),
            "partitionColumns": [], "configuration": {},
        });
        metadata.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        let table = Self::empty();
        fs::create_dir(table.folder.path().join("_delta_log")).unwrap();
        table.append(&[json!({"protocol": protocol}), json!({"metaData": metadata})]);
        table
    }

    fn location(&self) -> String {
        absolute_location(self.folder.path().to_str().unwrap()).unwrap()
    }

    fn stage(&self, definition: TableDefinition) -> Result<Arc<dyn Snapshot>> {
        let definition = TableDefinition { location: Some(self.location()), ..definition };
        stage_table("t", &definition, NameCase::Ignore, None, &self.env)
    }

    async fn try_head(&self) -> Result<Arc<dyn Snapshot>> {
        open_table("t", &self.location(), None, &Environment::system()).snapshot(&AsOf::Head).await
    }

    async fn head(&self) -> Arc<dyn Snapshot> {
        self.try_head().await.unwrap()
    }

    async fn commit(&self, base: &Arc<dyn Snapshot>, change: Change) -> Result<()> {
        let mut transaction = base.begin(Arc::new(change), self.env.storage.clone())?;
        let attempt = transaction.attempt().await?;
        transaction.tidy().await;
        assert!(matches!(attempt, Attempt::Committed), "{attempt:?}");
        Ok(())
    }

    async fn draft(&self, alteration: Alteration) -> Result<Arc<dyn Snapshot>> {
        self.head().await.alter(&[alteration], NameCase::Ignore)
    }

    async fn alter(&self, alteration: Alteration) {
        self.commit(&self.draft(alteration).await.unwrap(), Change::default()).await.unwrap();
    }

    async fn refuses(&self, alteration: Alteration, words: &str) {
        refused(self.draft(alteration).await, words);
    }

    /// Commits a file that exists only in the log.
    async fn insert(&self, file: DataFile) -> Result<()> {
        let path = format!("{}/{}.parquet", self.location(), self.versions());
        let add = vec![DataFile { path, size: 1, row_count: 4, ..file }];
        let change = Change { operation: Operation::Insert, add, ..Change::default() };
        self.commit(&self.head().await, change).await
    }

    /// The same, by another engine.
    fn add(&self, partition: Json, stats: &str) {
        self.append(&[json!({"add": {
            "path": format!("{}.parquet", self.versions()), "size": 1, "modificationTime": 1,
            "dataChange": true, "partitionValues": partition, "stats": stats,
        }})]);
    }

    async fn newest_file(&self) -> Result<Arc<DataFile>> {
        Ok(self.head().await.plan(&Filter::True).await?.files.pop().unwrap().file)
    }

    fn entry(&self, version: usize) -> PathBuf {
        self.folder.path().join(format!("_delta_log/{version:020}.json"))
    }

    fn versions(&self) -> usize {
        (0..).take_while(|version| self.entry(*version).exists()).count()
    }

    fn append(&self, actions: &[Json]) {
        fs::write(self.entry(self.versions()), actions.iter().join("\n") + "\n").unwrap();
    }

    /// The body of the newest action of a kind.
    fn latest(&self, kind: &str) -> Json {
        let log = (0..self.versions()).map(|it| fs::read_to_string(self.entry(it)).unwrap());
        let log = log.collect::<String>();
        let mut actions = log.lines().rev().map(|line| line.parse::<Json>().unwrap());
        actions.find_map(|action| action.get(kind).cloned()).unwrap()
    }

    fn stored_columns(&self) -> Json {
        embedded(&self.latest("metaData")["schemaString"])["fields"].clone()
    }

    fn configuration(&self) -> Json {
        self.latest("metaData")["configuration"].clone()
    }

    async fn field(&self, name: &str) -> Field {
        let head = self.head().await;
        head.info().schema.resolve(&path(name), NameCase::Exact).unwrap().pop().unwrap().clone()
    }
}

#[track_caller]
fn refused<T>(result: Result<T>, words: &str) {
    let error = result.err().unwrap_or_else(|| panic!("expected an error with `{words}`"));
    assert!(error.to_string().contains(words), "`{words}` is not in: {error}");
}

fn embedded(json: &Json) -> Json {
    json.as_str().unwrap().parse().unwrap()
}

fn path(name: &str) -> Vec<String> {
    name.split('.').map(str::to_owned).collect()
}

fn field(name: &str, data_type: Type) -> Field {
    Field::new(0, name, data_type)
}

fn decimal(precision: u8, scale: u8) -> Type {
    Type::Decimal { precision, scale }
}

fn list(element: Type) -> Type {
    Type::List(field("element", element).into())
}

fn entries(entries: Entries) -> BTreeMap<String, String> {
    entries.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

fn set(key: &str, value: &str) -> Alteration {
    Alteration::SetProperties(entries(&[(key, value)]))
}

fn table_of(fields: Vec<Field>, properties: Entries) -> TableDefinition {
    let (schema, properties) = (Schema::new(fields), entries(properties));
    TableDefinition { schema, properties, ..TableDefinition::default() }
}

/// `id int, name string, s struct<a int, b string>`
fn plain(properties: Entries) -> TableDefinition {
    let members = vec![field("a", Type::Int), field("b", Type::String)];
    let s = field("s", Type::Struct(members));
    table_of(vec![field("id", Type::Int), field("name", Type::String), s], properties)
}

fn partitioned(definition: TableDefinition, column: &str) -> TableDefinition {
    let term = PartitionTerm { column: path(column), transform: Transform::Identity };
    TableDefinition { partitioned_by: vec![term], ..definition }
}

fn column(name: &str, data_type: impl Into<Json>, metadata: Json) -> Json {
    json!({"name": name, "type": data_type.into(), "nullable": true, "metadata": metadata})
}

fn legacy(reader: i32, writer: i32) -> Json {
    json!({"minReaderVersion": reader, "minWriterVersion": writer})
}

fn listing(readers: &[&str], writers: &[&str]) -> Json {
    let all: Vec<_> = readers.iter().chain(writers).sorted().collect();
    json!({"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": readers, "writerFeatures": all})
}
