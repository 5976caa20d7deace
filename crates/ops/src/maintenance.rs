//! Paying a table's debt: look at its [`Health`], [`plan`], act, and look again.

mod action;
mod plan;
mod policy;

use std::collections::HashSet;

use futures::future::BoxFuture;
use itertools::Itertools;
use rowmark_engine::{Context, Engine};
use rowmark_sql::Name;
use rowmark_table::{
    AsOf, Audit, AuditRecord, ENGINE, Error, ErrorKind, ManifestOrder, OwnFolder, Properties,
    Result, Snapshot,
};

pub use self::action::{Action, Cure, Gain, Motive};
pub use self::plan::plan;
pub use self::policy::Policy;
use crate::cleanup::{Cleaner, OrphanSearch, Vacuum};
use crate::compaction::{Choice, Compaction, rewrite_groups};
use crate::deletes::retire;
use crate::erasure::Eraser;
use crate::health::{Debt, Health, Usage};
use crate::manifests::rewrite_manifests;

/// One action can make room for another, as a purge leaves deletes dangling.
const MAX_ROUNDS: usize = 4;
/// Rewrites share a commit up to this size.
const BYTES_PER_COMMIT: u64 = 512 << 20;
const AGENT: &str = "rowmark maintain";
const EXPIRY: Vacuum = Vacuum { retain_ms: None, is_lite: true };

/// The folders that other tables write to. It takes reading the metadata of them all.
pub type FoldersOfOthers<'a> = dyn Fn() -> BoxFuture<'a, Result<Vec<(String, String)>>> + Sync + 'a;

pub struct Maintainer<'a> {
    pub engine: &'a Engine,
    pub name: &'a Name,
    /// It says whether this is a dry run.
    pub cleaner: Cleaner<'a>,
    pub folders_of_others: &'a FoldersOfOthers<'a>,
    /// Whether it looks for expired files and orphans, which reads all metadata and lists the folder.
    pub sweeps: bool,
}

/// What is left for all tables of one run.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub bytes: u64,
    /// No action starts after this time.
    pub until_ms: i64,
}

#[derive(Clone, Debug)]
pub enum Status {
    Planned,
    Done,
    Deferred,
    Failed(Error),
}

impl Maintainer<'_> {
    /// Adds each action to `outcomes`, also if an error follows. One that fails does not stop the others.
    pub async fn run(
        &self,
        budget: &mut Budget,
        outcomes: &mut Vec<(Action, Status)>,
    ) -> Result<()> {
        let first = self.cleaner.table.snapshot(&AsOf::Head).await?;
        let mut policy = Policy::of(Properties(&first.info().properties))?;
        if !policy.is_enabled {
            return Ok(());
        }
        first.write_rules()?;
        // Those that have failed, or that are worth only one try.
        let mut finished = HashSet::new();
        for round in 0..MAX_ROUNDS {
            let (mut health, head) =
                Health::of(self.engine, self.cleaner.table, self.cleaner.context).await?;
            policy.max_bytes = policy.max_bytes.min(budget.bytes);
            if round == 0 && self.sweeps && policy.cleans_up && !self.is_late(budget) {
                outcomes.extend(self.count_needless_files(&mut health, head.as_ref()).await?);
            }
            let mut actions = plan(&health, &policy);
            actions.retain(|action| !finished.contains(action.cure.name()));
            let (deferred, due): (Vec<_>, Vec<_>) =
                actions.into_iter().partition(|action| action.is_deferred);
            if !self.cleaner.is_dry_run && (round > 0 || !due.is_empty()) {
                self.note(&health, |it| {
                    it.add(Vec::new(), Debt::of(&health.census, health.now_ms))
                })
                .await;
            }

            let mut is_last = due.is_empty() || self.cleaner.is_dry_run || round + 1 == MAX_ROUNDS;
            let first_outcome = outcomes.len();
            for batch in batches(due) {
                let status = self.take(&batch, &health, budget).await?;
                if matches!(status, Status::Done | Status::Planned) {
                    let cost: u64 = batch.iter().map(|action| action.cost_bytes).sum();
                    budget.bytes = budget.bytes.saturating_sub(cost);
                    policy.max_bytes = policy.max_bytes.saturating_sub(cost);
                }
                is_last |= matches!(status, Status::Deferred);
                let may_repeat = matches!(status, Status::Done)
                    && matches!(batch[0].cure, Cure::Rewrite(..) | Cure::DropDeletes(..));
                finished
                    .extend(batch.iter().map(|action| action.cure.name()).filter(|_| !may_repeat));
                outcomes.extend(batch.into_iter().map(|action| (action, status.clone())));
            }
            self.note_treatment(&health, &outcomes[first_outcome..], &deferred).await;
            if is_last {
                outcomes.extend(deferred.into_iter().map(|action| (action, Status::Deferred)));
                break;
            }
        }
        Ok(())
    }

    fn is_late(&self, budget: &Budget) -> bool {
        self.engine.env().clock.now_ms() >= budget.until_ms
    }

    /// Returns the clean-ups that cannot even be planned.
    async fn count_needless_files(
        &self,
        health: &mut Health,
        head: &dyn Snapshot,
    ) -> Result<Vec<(Action, Status)>> {
        if head.cleaning_rules()?.refusal.is_some() {
            return Ok(Vec::new());
        }
        let dry = Cleaner { is_dry_run: true, folders_of_others: Vec::new(), ..self.cleaner };
        let expired = dry.vacuum(EXPIRY).await;
        let orphans = async {
            Cleaner { folders_of_others: (self.folders_of_others)().await?, ..dry }
                .remove_orphans(&cautious())
                .await
        };
        let mut failures = Vec::new();
        for (cure, found, count) in [
            (Cure::Expire, expired, &mut health.expired_files),
            (Cure::RemoveOrphans, orphans.await, &mut health.orphan_files),
        ] {
            match found {
                Ok(files) => *count = files.len() as u64,
                Err(error) => failures.push((
                    Action::new(cure, "the table may have needless files".into(), 0),
                    failed(error)?,
                )),
            }
        }
        Ok(failures)
    }

    /// The history is only a hint, so maintenance goes on without it.
    async fn note(&self, health: &Health, change: impl FnOnce(&mut Usage) + Send) {
        if let Ok(own) = OwnFolder::of(&health.info, self.engine.env()) {
            _ = Usage::update(&own, change).await;
        }
    }

    /// A slowdown stays a signal while some of its cure is put off. Not so for clustering, since
    /// nothing would tell which partitions have had it.
    async fn note_treatment(&self, health: &Health, taken: &[(Action, Status)], later: &[Action]) {
        let cures = || taken.iter().filter(|(action, _)| action.treats_slowdown);
        let Some((done, _)) = cures().find(|(_, it)| matches!(it, Status::Done)) else { return };
        let has_clustered = matches!(done.cure, Cure::Rewrite(Motive::Cluster, _));
        let is_put_off = later.iter().any(|action| action.treats_slowdown)
            || cures().any(|(_, it)| matches!(it, Status::Deferred));
        if is_put_off && !has_clustered {
            return;
        }
        let treated = |usage: &mut Usage| {
            usage.treated_ms = self.engine.env().clock.now_ms();
            if has_clustered {
                let columns = health.usage.filtered_columns();
                usage.clustered_for.extend(columns.into_iter().map(str::to_owned));
            }
        };
        self.note(health, treated).await;
    }

    async fn take(&self, batch: &[Action], health: &Health, budget: &Budget) -> Result<Status> {
        if self.cleaner.is_dry_run {
            return Ok(Status::Planned);
        }
        if self.is_late(budget) {
            return Ok(Status::Deferred);
        }
        let mut context = self.cleaner.context.clone();
        let reason = match batch {
            [only] => only.reason.clone(),
            _ => format!("{}, and {} more such reasons", batch[0].reason, batch.len() - 1),
        };
        for (fact, text) in [(Audit::AGENT, AGENT), (Audit::REASON, &reason)] {
            if context.audit.get(fact).is_none() {
                context.audit.set(fact, text);
            }
        }
        self.cure(batch, health, &context).await.map(|()| Status::Done).or_else(failed)
    }

    async fn cure(&self, batch: &[Action], health: &Health, context: &Context) -> Result<()> {
        let (engine, name) = (self.engine, self.name);
        let cleaner = Cleaner { context, folders_of_others: Vec::new(), ..self.cleaner };
        let careful = async || {
            Ok::<_, Error>(Cleaner {
                folders_of_others: (self.folders_of_others)().await?,
                ..cleaner
            })
        };
        match &batch[0].cure {
            Cure::FinishErasures(ids) => {
                let obstacles = Eraser { engine, name, cleaner: careful().await? }
                    .complete(|it| ids.iter().any(|id| id == it.id()))
                    .await?;
                obstacles
                    .is_empty()
                    .then_some(())
                    .ok_or_else(|| Error::invalid(obstacles.join("; ")))
            }
            Cure::DropDeletes(family, ids) | Cure::RestateDeletes(family, ids) => {
                retire(engine, name, *family, ids, context).await.map(drop)
            }
            Cure::Rewrite(motive, _) => {
                let choice =
                    if *motive == Motive::Purge { Choice::Purge } else { Choice::default() };
                let how = Compaction {
                    choice,
                    arrangement: plan::arrangement(health),
                    ..Compaction::default()
                };
                let groups = batch.iter().flat_map(|action| match &action.cure {
                    Cure::Rewrite(_, groups) => groups.clone(),
                    _ => Vec::new(),
                });
                rewrite_groups(engine, name, &how, &groups.collect_vec(), context).await.map(drop)
            }
            Cure::RewriteManifests => {
                rewrite_manifests(engine, name, &ManifestOrder::default(), context).await.map(drop)
            }
            Cure::Expire => cleaner.vacuum(EXPIRY).await.map(drop),
            Cure::Checkpoint => {
                cleaner.checkpoint().await?;
                self.record("CHECKPOINT", health, context).await
            }
            Cure::RemoveOrphans => {
                careful().await?.remove_orphans(&cautious()).await?;
                self.record("REMOVE ORPHANS", health, context).await
            }
        }
    }

    /// For the audit, of an action that makes no commit.
    async fn record(&self, operation: &str, health: &Health, context: &Context) -> Result<()> {
        let record = AuditRecord {
            time_ms: self.engine.env().clock.now_ms(),
            operation: Some(operation.into()),
            engine: Some(ENGINE.into()),
            facts: context.audit.clone(),
            ..AuditRecord::default()
        };
        AuditRecord::archive(&OwnFolder::of(&health.info, self.engine.env())?, &[record]).await
    }
}

/// Rewrites of one kind share commits, since each commit plans the whole table.
fn batches(actions: Vec<Action>) -> Vec<Vec<Action>> {
    let mut batches: Vec<Vec<Action>> = Vec::new();
    for action in actions {
        let has_room = |batch: &&mut Vec<Action>| {
            matches!(action.cure, Cure::Rewrite(..))
                && batch.iter().map(|it| it.cost_bytes).sum::<u64>() + action.cost_bytes
                    <= BYTES_PER_COMMIT
        };
        match batches
            .iter_mut()
            .rfind(|batch| batch[0].cure.name() == action.cure.name())
            .filter(has_room)
        {
            Some(batch) => batch.push(action),
            None => batches.push(vec![action]),
        }
    }
    batches
}

fn cautious() -> OrphanSearch {
    OrphanSearch { is_cautious: true, ..OrphanSearch::default() }
}

/// Only being cancelled ends the run.
fn failed(error: Error) -> Result<Status> {
    if error.kind() == ErrorKind::Cancelled { Err(error) } else { Ok(Status::Failed(error)) }
}
