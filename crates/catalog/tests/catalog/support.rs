//! A warehouse in a temporary folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use rowmark_catalog::{Catalog, PathTables, TableName};
use rowmark_table::*;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, SqliteConnection};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

pub const CASE: NameCase = NameCase::Ignore;

#[derive(Clone)]
pub struct Warehouse {
    pub root: Arc<TempDir>,
    /// The one that the methods here use.
    pub catalog: Arc<dyn Catalog>,
    all: Arc<rowmark_catalog::Warehouse>,
    pub env: Environment,
}

/// Commits files on top of one fixed state.
struct Write(Arc<dyn Snapshot>, Vec<DataFile>);

#[async_trait]
impl Proposer for Write {
    async fn propose(&self, _: Arc<dyn Storage>) -> Result<Option<Proposal>> {
        let change = Change { add: self.1.clone(), ..Change::default() };
        // Appends rebase for as long as it takes, and a draft that loses has nothing else to try.
        let retry =
            RetryPolicy { max_retries: self.0.is_draft().then_some(0), ..Default::default() };
        Ok(Some(Proposal { base: self.0.clone(), reads: Reads::default(), change, retry }))
    }
}

pub fn folder_in(root: &TempDir) -> PathBuf {
    root.path().canonicalize().unwrap().join("ware house%20?")
}

impl Warehouse {
    /// With the namespace `db`.
    pub async fn new() -> Self {
        let warehouse = Self::open(Arc::new(TempDir::new().unwrap())).await.unwrap();
        warehouse.create_namespace("db").await.unwrap();
        warehouse
    }

    /// As a process of its own would.
    pub async fn open(root: Arc<TempDir>) -> Result<Self> {
        let env = Environment::system();
        let all = Arc::new(rowmark_catalog::Warehouse::open(&folder_in(&root), env.clone()).await?);
        Ok(Self { catalog: all.local.clone(), all, root, env })
    }

    /// The same warehouse through its other catalog, where tables are Delta tables.
    pub fn workspace(&self) -> Self {
        Self { catalog: self.all.workspace.clone(), ..self.clone() }
    }

    pub fn paths(&self) -> &PathTables {
        &self.all.paths
    }

    pub async fn create_at(&self, path: &Path) -> Result<()> {
        let draft = self.paths().stage_create(path.to_str().unwrap(), None, &with(&[]), CASE).await;
        self.commit(draft?, Vec::new()).await
    }

    pub async fn replace(&self, name: &str, definition: TableDefinition) -> Result<TableInfo> {
        let draft =
            self.catalog.stage_create_or_replace(&table(name), None, &definition, CASE).await;
        self.commit(draft?, Vec::new()).await?;
        Ok(self.head(name).await?.info().clone())
    }

    pub fn folder(&self) -> PathBuf {
        folder_in(&self.root)
    }

    pub async fn create_namespace(&self, name: &str) -> Result<bool> {
        self.catalog.create_namespace(&levels(name), &BTreeMap::new(), CASE).await
    }

    pub async fn commit(&self, base: Arc<dyn Snapshot>, files: Vec<DataFile>) -> Result<()> {
        commit(&Write(base, files), &self.env, &CancellationToken::new()).await.map(drop)
    }

    /// Returns the table's location, from the warehouse if it lies there.
    pub async fn create(&self, name: &TableName, definition: TableDefinition) -> Result<String> {
        let draft = self.catalog.stage_create(name, None, &definition, CASE).await?;
        self.commit(draft.clone(), Vec::new()).await?;
        let location = &draft.info().location;
        Ok(location.trim_start_matches(&format!("file://{}/", self.folder().display())).into())
    }

    pub async fn add(&self, name: &str) -> String {
        self.create(&table(name), with(&[])).await.unwrap()
    }

    pub async fn head(&self, name: &str) -> Result<Arc<dyn Snapshot>> {
        self.catalog.load_table(&table(name), CASE).await?.table.snapshot(&AsOf::Head).await
    }

    /// Appends a data file, which it creates at `path`.
    pub async fn append(&self, name: &str, path: &Path) {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "rows").unwrap();
        let file = DataFile {
            path: format!("file://{}", path.display()),
            size: 4,
            row_count: 1,
            ..Default::default()
        };
        self.commit(self.head(name).await.unwrap(), vec![file]).await.unwrap();
    }

    pub async fn file_count(&self, name: &str) -> usize {
        self.head(name).await.unwrap().plan(&Filter::True).await.unwrap().files.len()
    }

    pub async fn tables(&self, namespace: &str) -> Vec<String> {
        let tables = self.catalog.list_tables(&levels(namespace), CASE).await.unwrap();
        tables.iter().map(TableName::to_string).collect()
    }

    /// Every file below the temporary folder but the catalog's own, by its name.
    pub async fn stored(&self) -> Vec<String> {
        let files = self.env.storage.list(self.root.path().to_str().unwrap()).await.unwrap();
        let names = files.iter().map(|file| file.rsplit('/').next().unwrap().to_owned());
        names.filter(|name| name != "catalog.db").collect()
    }
}

/// The database as another engine connects to it.
pub async fn connect(root: &TempDir) -> SqliteConnection {
    std::fs::create_dir_all(folder_in(root)).unwrap();
    let options = SqliteConnectOptions::new().filename(folder_in(root).join("catalog.db"));
    SqliteConnection::connect_with(&options.create_if_missing(true)).await.unwrap()
}

/// Runs SQL as another engine, and returns the first column.
pub async fn sql(root: &TempDir, sql: &'static str) -> Vec<String> {
    sqlx::query_scalar(sql).fetch_all(&mut connect(root).await).await.unwrap()
}

pub fn levels(name: &str) -> Vec<String> {
    name.split_terminator('.').map(str::to_owned).collect()
}

pub fn table(name: &str) -> TableName {
    let (namespace, name) = name.rsplit_once('.').unwrap();
    TableName { namespace: levels(namespace), name: name.into() }
}

/// A table of one column, with these properties.
pub fn with(properties: &[(&str, &str)]) -> TableDefinition {
    TableDefinition {
        schema: Schema::new(vec![Field::new(0, "id", Type::Int)]),
        properties: properties.iter().map(|(key, it)| (key.to_string(), it.to_string())).collect(),
        ..TableDefinition::default()
    }
}

pub fn located(path: &Path) -> TableDefinition {
    TableDefinition { location: Some(path.to_str().unwrap().into()), ..with(&[]) }
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let error = outcome.err().unwrap_or_else(|| panic!("it succeeded, instead of: {words}"));
    assert_eq!((error.kind(), error.to_string().contains(words)), (kind, true), "{error}");
}
