//! Statements, run through the production commit loop and clean-up. This stands in for the engine.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use parking_lot::Mutex;
use rowmark_engine::{Context, Resolver, Source};
use rowmark_ops::cleanup::{Cleaner, Expiration, OrphanSearch, Vacuum};
use rowmark_table::*;
use tokio_util::sync::CancellationToken;

use crate::files::{self, Contents};
use crate::statement::{Cleanup, Dml, Effect, IDS, Predicate, Statement};

const ROWS_PER_FILE: usize = 8;

pub struct Execution {
    pub statement: Statement,
    pub table: Arc<dyn Table>,
    pub env: Environment,
    pub cancel: CancellationToken,
    /// The change of each run so far.
    pub proposals: Mutex<Vec<Change>>,
}

/// The place in the outputs of each live row of the inputs.
#[derive(Debug)]
struct Addresses(HashMap<(String, u64), (String, u64)>);

struct Creation<'a>(&'a Environment, Arc<dyn Snapshot>);

struct NoNames;

/// Creates the table that `draft` defines, with its first rows.
pub async fn create(draft: Arc<dyn Snapshot>, env: &Environment) -> Result<()> {
    commit(&Creation(env, draft), env, &CancellationToken::new()).await.map(drop)
}

impl Execution {
    /// Returns the change as it was committed. A clean-up has none.
    pub async fn run(&self) -> Result<Option<Arc<Change>>> {
        match self.statement {
            Statement::Clean(cleanup) => self.clean(cleanup).await.map(|()| None),
            _ => commit(self, &self.env, &self.cancel).await.map(|it| Some(it.change)),
        }
    }

    async fn clean(&self, cleanup: Cleanup) -> Result<()> {
        let (resolver, cancel) = (Arc::new(NoNames), self.cancel.clone());
        let cleaner = Cleaner {
            table: self.table.as_ref(),
            env: &self.env,
            context: &Context {
                resolver,
                cancel,
                progress: Arc::default(),
                audit: Default::default(),
                keyring: Arc::default(),
            },
            warehouse: "sim://lake",
            folders_of_others: Vec::new(),
            checks_retention: !matches!(cleanup, Cleanup::ExpireAll),
            is_dry_run: false,
        };
        let now = Expiration { older_than_ms: Some(self.env.clock.now_ms()), ..Default::default() };
        match cleanup {
            Cleanup::Vacuum => cleaner.vacuum(Vacuum::default()).await.map(drop),
            Cleanup::Expire => cleaner.expire(&Expiration::default()).await.map(drop),
            Cleanup::ExpireAll => cleaner.expire(&now).await.map(drop),
            Cleanup::RemoveOrphans => {
                cleaner.remove_orphans(&OrphanSearch::default()).await.map(drop)
            }
            Cleanup::Checkpoint => cleaner.checkpoint().await.map(drop),
        }
    }
}

#[async_trait]
impl Proposer for Execution {
    async fn propose(&self, storage: Arc<dyn Storage>) -> Result<Option<Proposal>> {
        let env = &Environment { storage, ..self.env.clone() };
        let mut base = self.table.snapshot(&AsOf::Head).await?;
        let (retry, mut reads) = (base.write_rules()?.retry, Reads::default());
        let change = match &self.statement {
            Statement::Dml(dml, mode) => change_rows(dml, *mode, &*base, &mut reads, env).await?,
            Statement::Compact { inputs, outputs, sorts } => {
                compact(*inputs, *outputs, *sorts, &*base, env).await?
            }
            Statement::RewriteDeletes => rewrite_deletes(&*base, env).await?,
            Statement::RewriteManifests => {
                let regrouping = base.regroup(&ManifestOrder::default(), &*env.storage).await?;
                let repack = Repack { regrouping, ..Repack::default() };
                Change { operation: Operation::RewriteManifests, repack, ..Change::default() }
            }
            Statement::SetProperty => {
                let property = [("write.note".into(), env.ids.random().to_string())].into();
                base = base.alter(&[Alteration::SetProperties(property)], NameCase::Ignore)?;
                Change::default()
            }
            Statement::Clean(_) => unreachable!("a clean-up makes its own proposals"),
        };
        self.proposals.lock().push(change.clone());
        Ok(Some(Proposal { base, reads, change, retry }))
    }

    async fn marked_rows(&self, live: &LiveFile) -> Result<Arc<RowSet>> {
        files::dead_rows(&*self.env.storage, live).await.map(Arc::new)
    }
}

async fn change_rows(
    dml: &Dml,
    mode: WriteMode,
    base: &dyn Snapshot,
    reads: &mut Reads,
    env: &Environment,
) -> Result<Change> {
    let (operation, filter) = describe(dml, &base.info().schema);
    let mut inputs = Vec::new();
    if let Some(filter) = filter {
        let plan = base.plan(&filter).await?;
        reads.record(&filter, &plan);
        reads.is_row_local = !matches!(dml, Dml::DeleteLowest);
        inputs = read_all(plan.files, env).await?;
    }
    let Effect { dying, mut born, counts } =
        dml.effect(&inputs.iter().flat_map(Contents::visible).map(|it| it.1).collect_vec());

    let mut change = Change { operation, rows: counts, ..Change::default() };
    let mut indexes = 0..;
    for input in inputs {
        let (dead, kept): (Vec<_>, Vec<_>) =
            input.visible().partition(|_| dying.contains(&indexes.next().unwrap()));
        if dead.is_empty() {
            continue;
        }
        if kept.is_empty() || mode == WriteMode::CopyOnWrite {
            change.work.copied += kept.len() as u64;
            born.extend(kept.into_iter().map(|(_, row)| row));
            change.remove.push(input.live);
        } else {
            let (newly_dead, mut all_dead) = (dead.iter().map(|it| it.0).collect(), input.dead);
            all_dead.unite(&newly_dead);
            change.mark.push(Marks { file: input.live, newly_dead, all_dead });
        }
    }
    for rows in born.chunks(ROWS_PER_FILE) {
        change.add.push(files::write(env, base, rows).await?);
    }
    Ok(change)
}

/// The kind of statement, and what it scans.
fn describe(dml: &Dml, schema: &Schema) -> (Operation, Option<Filter>) {
    let one_of = |column: usize, values: &[i64]| {
        Filter::one_of(schema.fields[column].id, values.iter().copied().map(Value::Int).collect())
    };
    let filter = |predicate: &Predicate| match predicate {
        Predicate::Ids(ids) => Some(one_of(0, ids)),
        Predicate::Count(n) => Some(one_of(1, &[*n])),
    };
    match dml {
        Dml::Insert(_) => (Operation::Insert, None),
        Dml::Delete(predicate) => (Operation::Delete, filter(predicate)),
        Dml::Increment(predicate) => (Operation::Update, filter(predicate)),
        Dml::Upsert(id) => (Operation::Merge, Some(one_of(0, &[*id]))),
        Dml::DeleteLowest => (Operation::Delete, Some(Filter::True)),
    }
}

async fn compact(
    inputs: usize,
    outputs: usize,
    sorts: bool,
    base: &dyn Snapshot,
    env: &Environment,
) -> Result<Change> {
    let mut remove = base.plan(&Filter::True).await?.files;
    remove.truncate(inputs);
    let mut rows = Vec::new();
    for input in read_all(remove.clone(), env).await? {
        rows.extend(input.visible().map(|(at, row)| (row, (input.live.file.path.clone(), at))));
    }
    if sorts {
        rows.sort_by_key(|(row, _)| (row.id % 5, -row.id));
    }
    let (mut add, mut addresses) = (Vec::new(), HashMap::new());
    for part in rows.chunks(rows.len().div_ceil(outputs).max(1)) {
        let file = files::write(env, base, &part.iter().map(|it| it.0).collect_vec()).await?;
        let places = (0..).map(|at| (file.path.clone(), at));
        addresses.extend(part.iter().map(|(_, origin)| origin.clone()).zip(places));
        add.push(file);
    }
    let repack = Repack { moves: Some(Arc::new(Addresses(addresses))), ..Repack::default() };
    Ok(Change { operation: Operation::Compact, add, remove, repack, ..Change::default() })
}

async fn rewrite_deletes(base: &dyn Snapshot, env: &Environment) -> Result<Change> {
    let survey = base.survey_deletes(DeleteFamily::Positional, &Filter::True).await?;
    let mut mark = Vec::new();
    for file in survey.files {
        let all_dead = files::dead_rows(&*env.storage, &file).await?;
        mark.push(Marks { file, newly_dead: RowSet::default(), all_dead });
    }
    let repack = Repack { retire: survey.deletes, ..Repack::default() };
    Ok(Change { operation: Operation::RewritePositions, mark, repack, ..Change::default() })
}

async fn read_all(files: Vec<LiveFile>, env: &Environment) -> Result<Vec<Contents>> {
    let reads = files.into_iter().map(|live| Contents::read(&*env.storage, live));
    futures::future::try_join_all(reads).await
}

#[async_trait]
impl Moves for Addresses {
    async fn follow(&self, rows: Vec<(String, RowSet)>) -> Result<Vec<(String, RowSet)>> {
        let origins = rows.iter().flat_map(|(path, rows)| rows.iter().map(|at| (path.clone(), at)));
        let places = origins.filter_map(|origin| self.0.get(&origin));
        Ok(places.map(|(output, at)| (output.clone(), RowSet::from_iter([*at]))).collect())
    }
}

#[async_trait]
impl Proposer for Creation<'_> {
    async fn propose(&self, _: Arc<dyn Storage>) -> Result<Option<Proposal>> {
        let (Self(env, draft), mut reads) = (self, Reads::default());
        let (rows, mode) = (Dml::Insert(0..IDS), WriteMode::MergeOnRead);
        let change = change_rows(&rows, mode, &**draft, &mut reads, env).await?;
        let change = Change { operation: Operation::Define, ..change };
        Ok(Some(Proposal { base: draft.clone(), reads, change, retry: RetryPolicy::default() }))
    }
}

#[async_trait]
impl Resolver for NoNames {
    async fn resolve(&self, name: &rowmark_sql::Name) -> Result<Source> {
        panic!("a clean-up looked up {name}")
    }
}
