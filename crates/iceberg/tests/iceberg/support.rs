//! A table in a temporary folder, and statements to run on it.

mod stored;
mod terms;
mod world;

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use rowmark_iceberg::{open_table, stage_table};
use rowmark_table::*;
use serde_json::Value as Json;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

pub use stored::*;
pub use terms::*;
pub use world::*;

#[derive(Clone)]
pub struct Lake {
    pub folder: Arc<TempDir>,
    pub env: Environment,
    pub store: Arc<Store>,
}

type Run = dyn Fn() -> BoxFuture<'static, Result<Proposal>> + Send + Sync;

struct Statement(Box<Run>, Lake);

#[async_trait]
impl Proposer for Statement {
    async fn propose(&self, _: Arc<dyn Storage>) -> Result<Option<Proposal>> {
        self.0().await.map(Some)
    }

    async fn marked_rows(&self, file: &LiveFile) -> Result<Arc<RowSet>> {
        Ok(Arc::new(self.1.dead_rows(file)))
    }
}

impl Lake {
    pub fn empty() -> Self {
        let ticker = Arc::new(Ticker::default());
        let env = Environment { clock: ticker.clone(), ids: ticker, ..Environment::system() };
        Self { folder: Arc::new(TempDir::new().unwrap()), env, store: Arc::default() }
    }

    /// `t(id int, region string)`.
    pub async fn new(version: u8) -> Self {
        Self::of(definition(version)).await
    }

    pub async fn by_region(version: u8) -> Self {
        let partitioned_by = vec![term("region", Transform::Identity)];
        Self::of(TableDefinition { partitioned_by, ..definition(version) }).await
    }

    pub async fn of(definition: TableDefinition) -> Self {
        let lake = Self::empty();
        lake.create(definition).await.unwrap();
        lake
    }

    pub fn location(&self) -> String {
        format!("file://{}/t", self.folder.path().display())
    }

    pub fn stage(&self, definition: TableDefinition) -> Result<Arc<dyn Snapshot>> {
        let definition = TableDefinition { location: Some(self.location()), ..definition };
        stage_table("db.t", &definition, NameCase::Ignore, self.store.clone(), &self.env)
    }

    pub async fn create(&self, definition: TableDefinition) -> Result<Committed> {
        self.run(move |lake| {
            let draft = lake.stage(definition.clone());
            async { Ok(proposal(draft?, Reads::default(), Change::default())) }
        })
        .await
    }

    /// The same table as another process sees it, with nothing cached.
    pub fn cold(&self) -> Self {
        let Environment { cache, queues, .. } = Environment::system();
        let env = Environment { cache, queues, ..self.env.clone() };
        Self { env, ..self.clone() }
    }

    pub async fn at(&self, at: AsOf) -> Result<Arc<dyn Snapshot>> {
        open_table("db.t", self.store.clone(), &self.env).snapshot(&at).await
    }

    pub async fn head(&self) -> Arc<dyn Snapshot> {
        self.at(AsOf::Head).await.unwrap()
    }

    pub async fn info(&self) -> TableInfo {
        self.head().await.info().clone()
    }

    pub async fn plan(&self, filter: &Filter) -> Result<ScanPlan> {
        self.at(AsOf::Head).await?.plan(filter).await
    }

    /// All live files. Every call also checks that the cache holds just what a read gives.
    pub async fn files(&self) -> Vec<LiveFile> {
        let cached = self.plan(&Filter::True).await.unwrap().files;
        let read = self.cold().plan(&Filter::True).await.unwrap().files;
        assert_eq!(format!("{cached:#?}"), format!("{read:#?}"));
        read
    }

    pub async fn names(&self) -> Vec<String> {
        names(&self.files().await)
    }

    pub async fn live(&self, name: &str) -> LiveFile {
        self.files().await.into_iter().find(|live| name_of(&live.file.path) == name).unwrap()
    }

    /// Runs a statement through the commit loop.
    pub async fn run<F: Future<Output = Result<Proposal>> + Send + 'static>(
        &self,
        statement: impl Fn(Self) -> F + Send + Sync + 'static,
    ) -> Result<Committed> {
        let lake = self.clone();
        let statement =
            Statement(Box::new(move || Box::pin(statement(lake.clone()))), self.clone());
        commit(&statement, &self.env, &CancellationToken::new()).await
    }

    pub async fn alter(&self, alterations: impl Into<Vec<Alteration>>) -> Result<Committed> {
        let alterations: Arc<[Alteration]> = alterations.into().into();
        self.run(move |lake| {
            let alterations = alterations.clone();
            async move {
                let draft = lake.at(AsOf::Head).await?.alter(&alterations, NameCase::Ignore)?;
                Ok(proposal(draft, Reads::default(), Change::default()))
            }
        })
        .await
    }

    pub async fn set(&self, key: &str, value: &str) -> Result<Committed> {
        self.alter([Alteration::SetProperties(properties(&[(key, value)]))]).await
    }

    pub async fn replace(&self, definition: TableDefinition) -> Result<Committed> {
        self.run(move |lake| {
            let definition = definition.clone();
            async move {
                let draft = lake.head().await.replace(&definition, NameCase::Ignore)?;
                Ok(proposal(draft, Reads::default(), Change::default()))
            }
        })
        .await
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/data/{name}.parquet", self.location())
    }

    /// A file with one row for each of `ids`, in the partition `values` of the present spec.
    pub async fn file(&self, name: &str, ids: std::ops::Range<i64>, values: &[Value]) -> DataFile {
        let rows = (ids.end - ids.start) as u64;
        let metrics = ColumnMetrics {
            size: Some(40),
            value_count: Some(rows),
            null_count: Some(0),
            nan_count: None,
            lower: Some(Value::Int(ids.start)),
            upper: Some(Value::Int(ids.end - 1)),
        };
        let spec = self.info().await.partition_spec;
        DataFile {
            path: self.path(name),
            size: 100 * rows,
            row_count: rows,
            partition: Partition { spec, values: values.iter().cloned().map(Some).collect() },
            metrics: Metrics::from([(ID, metrics)]),
            split_offsets: vec![4],
            sort_order_id: Some(0),
            ..DataFile::default()
        }
    }

    pub async fn append(&self, name: &str, ids: std::ops::Range<i64>, values: &[Value]) {
        self.change(Edit::default().add(self.file(name, ids, values).await)).await.unwrap();
    }

    pub async fn mark(&self, name: &str, rows: &[u64]) {
        self.change(Edit::default().mark(name, rows)).await.unwrap();
    }

    pub async fn change(&self, edit: Edit) -> Result<Committed> {
        self.run(move |lake| edit.clone().propose(lake)).await
    }

    /// The positions that a file's vector or position deletes name, read from those files.
    pub fn dead_rows(&self, live: &LiveFile) -> RowSet {
        let mut dead = RowSet::default();
        for delete in &live.deletes {
            match delete {
                Delete::Vector { path, offset, length, cardinality } => {
                    let blob = &read(path)[*offset as usize..][..*length as usize];
                    let vector = RowSet::decode(blob, path).unwrap();
                    assert_eq!(vector.len(), *cardinality);
                    dead.unite(&vector);
                }
                Delete::Positions { path, target, .. } => {
                    let rows = crate::foreign::read_positions(path).into_iter();
                    dead.unite(&rows.filter(|row| row.0 == *target).map(|row| row.1).collect());
                }
                Delete::Inline(rows) => dead.unite(rows),
                Delete::Equality(_) => {}
            }
        }
        dead
    }

    pub async fn dead(&self, name: &str) -> Vec<u64> {
        self.dead_rows(&self.live(name).await).iter().collect()
    }

    pub fn expect(&self, mishap: Mishap) {
        self.store.mishaps.lock().unwrap().push_back(mishap);
    }

    pub fn metadata_location(&self) -> String {
        self.store.pointer.lock().unwrap().clone().unwrap()
    }

    pub fn metadata(&self) -> Json {
        serde_json::from_slice(&read(&self.metadata_location())).unwrap()
    }

    /// The newest snapshot.
    pub fn snapshot(&self) -> Json {
        self.metadata()["snapshots"].as_array().unwrap().last().unwrap().clone()
    }

    pub fn manifest_list(&self) -> Vec<Json> {
        records(self.snapshot()["manifest-list"].as_str().unwrap())
    }

    /// The entries of all data manifests (0) or delete manifests (1), as they are stored.
    pub fn entries(&self, content: i64) -> Vec<Json> {
        let list = self.manifest_list();
        let manifests = list.iter().filter(|it| it["content"].as_i64().unwrap_or(0) == content);
        manifests.flat_map(|it| records(it["manifest_path"].as_str().unwrap())).collect()
    }

    /// Every file under the table's location.
    pub async fn stored(&self) -> Vec<String> {
        self.env.storage.list(&self.location()).await.unwrap()
    }
}

/// A statement over files that it knows by name.
#[derive(Clone, Default)]
pub struct Edit {
    at: AsOf,
    filter: Option<Filter>,
    alterations: Vec<Alteration>,
    /// Without its removals and marks.
    change: Change,
    remove: Vec<String>,
    mark: Vec<(String, RowSet)>,
}

impl Edit {
    pub fn reading(filter: Filter) -> Self {
        Self { filter: Some(filter), ..Self::default() }
    }

    pub fn add(mut self, file: DataFile) -> Self {
        self.change.add.push(file);
        self
    }

    pub fn on(self, branch: &str) -> Self {
        Self { at: AsOf::Reference(branch.into()), ..self }
    }

    pub fn altering(self, alterations: impl Into<Vec<Alteration>>) -> Self {
        Self { alterations: alterations.into(), ..self }
    }

    pub fn counted(self, operation: Operation, rows: RowCounts, work: Work) -> Self {
        Self { change: Change { operation, rows, work, ..self.change }, ..self }
    }

    pub fn remove(mut self, name: &str) -> Self {
        self.remove.push(name.into());
        self
    }

    pub fn mark(mut self, name: &str, rows: &[u64]) -> Self {
        self.mark.push((name.into(), rows.iter().copied().collect()));
        self
    }

    async fn propose(self, lake: Lake) -> Result<Proposal> {
        let mut base = lake.at(self.at).await?;
        if !self.alterations.is_empty() {
            base = base.alter(&self.alterations, NameCase::Ignore)?;
        }
        let mut reads = Reads::default();
        let mut change = self.change;
        let touches = !(self.remove.is_empty() && self.mark.is_empty());
        if let Some(filter) = self.filter.or(touches.then_some(Filter::True)) {
            let plan = base.plan(&filter).await?;
            reads.record(&filter, &plan);
            let find = |name: &str| plan.files.iter().find(|it| name_of(&it.file.path) == name);
            change.remove.extend(self.remove.iter().filter_map(|name| find(name).cloned()));
            for (name, newly_dead) in self.mark {
                if let Some(file) = find(&name).cloned() {
                    let mut all_dead = lake.dead_rows(&file);
                    all_dead.unite(&newly_dead);
                    change.mark.push(Marks { file, newly_dead, all_dead });
                }
            }
        }
        Ok(proposal(base, reads, change))
    }
}

pub fn proposal(base: Arc<dyn Snapshot>, reads: Reads, change: Change) -> Proposal {
    Proposal { base, reads, change, retry: RetryPolicy::default() }
}

pub fn conditions(draft: &dyn Snapshot) -> Vec<String> {
    draft.unproven().into_iter().map(|constraint| constraint.condition).collect()
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = outcome else { panic!("expected an error with: {words}") };
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}
