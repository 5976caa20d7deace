//! A table `t (id BIGINT, part STRING)` in a folder of its own, and statements on it.

mod world;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use futures::future::BoxFuture;
use rowmark_delta::{ENABLE_VECTORS, Registration, open_table, stage_table};
pub use rowmark_table::*;
pub use serde_json::{Value as Json, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
pub use world::*;

pub const VECTORS: (&str, &str) = (ENABLE_VECTORS, "true");

#[derive(Clone)]
pub struct Lake {
    pub _folder: Arc<TempDir>,
    pub root: String,
    pub env: Environment,
    pub disk: Arc<Disk>,
    pub ticker: Arc<Ticker>,
    pub name: Option<Arc<Name>>,
}

/// A statement, from the table's head to what it would commit.
pub struct Statement<F>(pub F);

#[async_trait]
impl<F, R> Proposer for Statement<F>
where
    F: Fn(Arc<dyn Storage>) -> R + Send + Sync,
    R: Future<Output = Result<Option<(Arc<dyn Snapshot>, Reads, Change)>>> + Send,
{
    async fn propose(&self, storage: Arc<dyn Storage>) -> Result<Option<Proposal>> {
        let retry = RetryPolicy { max_retries: Some(5), ..RetryPolicy::default() };
        let proposed = self.0(storage).await?;
        Ok(proposed.map(|(base, reads, change)| Proposal { base, reads, change, retry }))
    }
}

impl Lake {
    /// No table is there yet. The folder's name needs escaping in a URI.
    pub fn empty() -> Self {
        let folder = Arc::new(TempDir::new().unwrap());
        let root = absolute_location(folder.path().join("a table").to_str().unwrap()).unwrap();
        let (disk, ticker) = (Arc::<Disk>::default(), Arc::<Ticker>::default());
        let env = Environment {
            storage: disk.clone(),
            clock: ticker.clone(),
            ids: ticker.clone(),
            cache: Arc::new(Cache::new(64 << 20)),
            ..Environment::system()
        };
        Self { _folder: folder, root, env, disk, ticker, name: None }
    }

    pub async fn with(properties: &[(&str, &str)]) -> Self {
        let lake = Self::empty();
        lake.create(&lake.definition(properties)).await.unwrap();
        lake
    }

    /// Another process, with a cache and a disk of its own.
    pub fn other(&self) -> Self {
        let (disk, cache) = (Arc::<Disk>::default(), Arc::new(Cache::new(64 << 20)));
        let env = Environment {
            storage: disk.clone(),
            cache,
            queues: Arc::default(),
            ..self.env.clone()
        };
        Self { env, disk, ..self.clone() }
    }

    /// Something that another process does when a mishap gives it the chance.
    pub fn meanwhile<R: Future<Output = ()> + Send + 'static>(
        &self,
        event: impl FnOnce(Self) -> R,
    ) -> BoxFuture<'static, ()> {
        Box::pin(event(self.other()))
    }

    pub fn expect(&self, mishap: Mishap) {
        self.disk.mishaps.lock().unwrap().push_back(mishap);
    }

    pub fn pass_ms(&self, millis: i64) {
        self.ticker.elapsed_ms.fetch_add(millis, Ordering::Relaxed);
    }

    pub fn definition(&self, properties: &[(&str, &str)]) -> TableDefinition {
        let columns = vec![Field::new(0, "id", Type::Long), Field::new(0, "part", Type::String)];
        TableDefinition {
            schema: Schema::new(columns),
            properties: properties
                .iter()
                .map(|(key, it)| (key.to_string(), it.to_string()))
                .collect(),
            location: Some(self.root.clone()),
            ..TableDefinition::default()
        }
    }

    pub fn registration(&self) -> Option<Arc<dyn Registration>> {
        self.name.clone().map(|name| name as Arc<dyn Registration>)
    }

    pub async fn at(&self, at: AsOf) -> Result<Arc<dyn Snapshot>> {
        open_table("t", &self.root, self.registration(), &self.env).snapshot(&at).await
    }

    pub async fn head(&self) -> Arc<dyn Snapshot> {
        self.at(AsOf::Head).await.unwrap()
    }

    pub async fn files(&self) -> Vec<LiveFile> {
        self.head().await.plan(&Filter::True).await.unwrap().files
    }

    /// The live files, as `name` or `name-dead,rows`.
    pub async fn state(&self) -> Vec<String> {
        self.state_at(AsOf::Head).await.unwrap()
    }

    pub async fn state_at(&self, at: AsOf) -> Result<Vec<String>> {
        let mut state = Vec::new();
        for live in self.at(at).await?.plan(&Filter::True).await?.files {
            let name = live.file.path.trim_start_matches(&format!("{}/", self.root)).to_owned();
            let dead: Vec<_> = dead_rows(&live).await?.iter().map(|row| row.to_string()).collect();
            state.push(if dead.is_empty() { name } else { format!("{name}-{}", dead.join(",")) });
        }
        Ok(state)
    }

    pub async fn failure(&self) -> Error {
        self.state_at(AsOf::Head).await.unwrap_err()
    }

    pub async fn run(&self, statement: &dyn Proposer) -> Result<Committed> {
        commit(statement, &self.env, &CancellationToken::new()).await
    }

    pub async fn commit(&self, base: Arc<dyn Snapshot>, change: Change) -> Result<Committed> {
        self.run(&Statement(|_| async {
            Ok(Some((base.clone(), Reads::default(), change.clone())))
        }))
        .await
    }

    pub async fn create(&self, definition: &TableDefinition) -> Result<Committed> {
        let draft = stage_table("t", definition, NameCase::Ignore, self.registration(), &self.env)?;
        self.commit(draft, Change::default()).await
    }

    pub async fn alter(&self, alteration: Alteration) -> Result<Committed> {
        self.run(&Statement(|_| async {
            let head = self.at(AsOf::Head).await?;
            let draft = head.alter(std::slice::from_ref(&alteration), NameCase::Ignore)?;
            Ok(Some((draft, Reads::default(), Change::default())))
        }))
        .await
    }

    pub async fn set(&self, key: &str, value: &str) {
        self.alter(Alteration::SetProperties([(key.into(), value.into())].into())).await.unwrap();
    }

    pub async fn restore(&self, version: i64) -> Result<Committed> {
        let draft = self.head().await.restore(&AsOf::Version(version)).await?;
        self.commit(draft, Change { operation: Operation::Restore, ..Change::default() }).await
    }

    /// A file of the ten ids from `first` on.
    pub fn data_file(&self, info: &TableInfo, name: &str, first: i64) -> DataFile {
        let (lower, upper) = (Some(Value::Int(first)), Some(Value::Int(first + 9)));
        let ids = ColumnMetrics { lower, upper, null_count: Some(0), ..ColumnMetrics::default() };
        DataFile {
            path: format!("{}/{name}", self.root),
            size: 100,
            row_count: 10,
            partition: Partition { spec: info.partition_spec.clone(), values: Vec::new() },
            metrics: [(info.schema.fields[0].id, ids)].into(),
            ..DataFile::default()
        }
    }

    pub async fn try_insert(&self, name: &str, first: i64) -> Result<Committed> {
        self.run(&Statement(|storage: Arc<dyn Storage>| async move {
            let head = self.at(AsOf::Head).await?;
            let file = self.data_file(head.info(), name, first);
            storage.write(&file.path, "rows".into()).await?;
            let rows = RowCounts { inserted: 10, ..RowCounts::default() };
            let (operation, add) = (Operation::Insert, vec![file]);
            Ok(Some((head, Reads::default(), Change { operation, add, rows, ..Change::default() })))
        }))
        .await
    }

    pub async fn insert(&self, name: &str, first: i64) {
        self.try_insert(name, first).await.unwrap();
    }

    /// Marks the rows with `ids` in every file whose bounds allow them, or removes a file that
    /// has no other row left.
    pub async fn try_delete(&self, ids: &[i64]) -> Result<Committed> {
        self.run(&Statement(|_| async {
            let head = self.at(AsOf::Head).await?;
            let values = ids.iter().copied().map(Value::Int).collect();
            let filter = Filter::one_of(head.info().schema.fields[0].id, values);
            let (plan, mut reads) = (head.plan(&filter).await?, Reads::default());
            reads.record(&filter, &plan);
            let mut change = Change { operation: Operation::Delete, ..Change::default() };
            for file in plan.files {
                let bounds = file.file.metrics.values().next().map(|it| it.lower.clone());
                let first = if let Some(Some(Value::Int(first))) = bounds { first } else { 0 };
                let rows = ids.iter().map(|id| (id - first) as u64).filter(|row| *row < 10);
                let mut all_dead = dead_rows(&file).await?;
                let newly_dead = rows.collect::<RowSet>().without(&all_dead);
                all_dead.unite(&newly_dead);
                change.rows.deleted += newly_dead.len();
                if all_dead.len() == file.file.row_count {
                    change.remove.push(file);
                } else {
                    change.mark.push(Marks { file, newly_dead, all_dead });
                }
            }
            Ok(Some((head, reads, change)))
        }))
        .await
    }

    pub async fn delete(&self, ids: &[i64]) {
        self.try_delete(ids).await.unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        local_path(&self.root).unwrap().join(name)
    }

    pub fn log_path(&self, name: &str) -> PathBuf {
        self.path("_delta_log").join(name)
    }

    /// The names of all files below the table's folder.
    pub async fn on_disk(&self) -> Vec<String> {
        let files = LocalStorage.list(&self.root).await.unwrap();
        files.iter().map(|file| file[self.root.len() + 1..].to_owned()).collect()
    }

    /// The lines of a commit.
    pub fn lines(&self, version: i64) -> Vec<Json> {
        let text = fs::read_to_string(self.log_path(&commit_name(version))).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn actions(&self, version: i64, kind: &str) -> Vec<Json> {
        self.lines(version).iter().filter_map(|line| line.get(kind).cloned()).collect()
    }

    /// The only action of its kind in a commit.
    pub fn action(&self, version: i64, kind: &str) -> Json {
        let [action] = self.actions(version, kind).try_into().unwrap();
        action
    }
}

pub fn commit_name(version: i64) -> String {
    format!("{version:020}.json")
}

pub fn checkpoint_name(version: i64) -> String {
    format!("{version:020}.checkpoint.parquet")
}

/// A field that holds JSON as a string.
pub fn embedded(text: &Json) -> Json {
    serde_json::from_str(text.as_str().unwrap()).unwrap()
}

pub async fn dead_rows(live: &LiveFile) -> Result<RowSet> {
    match &live.deletes[..] {
        [] => Ok(RowSet::default()),
        [Delete::Inline(rows)] => Ok(rows.as_ref().clone()),
        [Delete::Vector { path, offset, length, cardinality }] => {
            let range = *offset..offset + length;
            let rows = RowSet::decode(&LocalStorage.read_ranges(path, &[range]).await?[0], path)?;
            assert_eq!(rows.len(), *cardinality);
            Ok(rows)
        }
        other => panic!("{other:?}"),
    }
}

#[track_caller]
pub fn assert_error(error: &Error, kind: ErrorKind, words: &str) {
    assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
}
