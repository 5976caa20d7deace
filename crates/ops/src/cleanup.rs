//! Deleting the files that a table no longer needs.
//!
//! Every clean-up takes the same steps: list the folder, then read the table, plan, commit what the
//! table forgets, and only then delete, looking at the table again as it goes. A dry run stops
//! after the plan.

mod commits;
mod deletion;
mod head;
mod inventory;
mod needed;
mod orphans;
mod plan;

use rowmark_engine::Context;
use rowmark_table::{
    AsOf, Environment, Error, Expiry, FileRole, NamedFile, Result, Retention, Spellings, Table,
};

use head::Head;
use plan::{Job, Plan};

const HOUR_MS: i64 = 3_600_000;
/// No write is expected to take longer from its first file to its commit.
const ORPHAN_GUARD_MS: i64 = 24 * HOUR_MS;
pub(crate) const DEFAULT_ORPHAN_AGE_MS: i64 = 72 * HOUR_MS;

/// One clean-up of one table. It answers with the files that are gone, or in a dry run would be.
pub struct Cleaner<'a> {
    pub table: &'a dyn Table,
    pub env: &'a Environment,
    pub context: &'a Context,
    /// It is spared if it lies within the table's folder.
    pub warehouse: &'a str,
    /// The folders that other tables write to, each after its table's name. They hold no orphans.
    pub folders_of_others: Vec<(String, String)>,
    /// Whether a retention that is shorter than the safe one is refused.
    pub checks_retention: bool,
    pub is_dry_run: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Expiration {
    pub older_than_ms: Option<i64>,
    pub retain_last: Option<u64>,
    pub versions: Vec<i64>,
    pub drops_unused_definitions: bool,
}

#[derive(Clone, Debug, Default)]
pub struct OrphanSearch {
    pub older_than_ms: Option<i64>,
    /// The folder to search, in place of the table's location.
    pub location: Option<String>,
    pub spellings: Spellings,
    pub on_mismatch: OnMismatch,
    /// For a search that nobody watches: only the folders that writers use, if the table has such,
    /// and only what is older than its retention.
    pub is_cautious: bool,
}

/// What to do with a file that the table may know under another prefix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnMismatch {
    #[default]
    Fail,
    Keep,
    Delete,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Vacuum {
    /// In place of the table's retention.
    pub retain_ms: Option<i64>,
    /// Whether orphans stay, which saves listing the table's folder.
    pub is_lite: bool,
}

#[derive(Clone, Debug)]
pub struct Checkpointed {
    pub version: i64,
    pub deleted: Vec<NamedFile>,
}

impl Cleaner<'_> {
    pub async fn expire(&self, expiration: &Expiration) -> Result<Vec<NamedFile>> {
        let head = Head::load(self.table).await?;
        let own_ms = head.rules.history_retention_ms;
        let before_ms = expiration.older_than_ms.unwrap_or_else(|| self.ago(own_ms));
        if head.rules.history_guards_commits && before_ms > self.ago(own_ms) {
            self.refuse_if_checked(format!(
                "older_than lies within the last {}, which {} keeps its versions for: \
                 a slow writer could lose its commit",
                spell_hours(own_ms),
                head.name()
            ))?;
        }
        let retention = Retention {
            before_ms,
            keep_last: expiration.retain_last,
            versions: expiration.versions.clone(),
            drops_unused_definitions: expiration.drops_unused_definitions,
            ..Retention::default()
        };
        self.run(&Job { retention: Some(retention), ..Job::on(head) }).await
    }

    /// Expires these versions, in a log also those before them, and nothing else.
    pub(crate) async fn forget(&self, versions: Vec<i64>) -> Result<Vec<NamedFile>> {
        let retention = Retention { versions, is_exact: true, ..Retention::default() };
        self.run(&Job { retention: Some(retention), ..Job::on(Head::load(self.table).await?) })
            .await
    }

    pub async fn remove_orphans(&self, search: &OrphanSearch) -> Result<Vec<NamedFile>> {
        let head = Head::load(self.table).await?;
        let kept_ms = if search.is_cautious { head.rules.file_retention_ms } else { 0 };
        let before_ms =
            search.older_than_ms.unwrap_or_else(|| self.ago(DEFAULT_ORPHAN_AGE_MS.max(kept_ms)));
        if before_ms > self.ago(ORPHAN_GUARD_MS) {
            self.refuse_young_orphans("older_than lies within the last")?;
        }
        let search = OrphanSearch { older_than_ms: Some(before_ms), ..search.clone() };
        self.run(&Job { orphans: Some(search), ..Job::on(head) }).await
    }

    pub async fn vacuum(&self, vacuum: Vacuum) -> Result<Vec<NamedFile>> {
        let head = Head::load(self.table).await?;
        let own_ms = head.rules.file_retention_ms;
        let retain_ms = vacuum.retain_ms.unwrap_or(own_ms);
        if retain_ms < own_ms {
            self.refuse_if_checked(format!(
                "RETAIN is shorter than the {} that {} keeps its files for: \
                 readers of its recent versions could fail",
                spell_hours(own_ms),
                head.name()
            ))?;
        }
        if !vacuum.is_lite && vacuum.retain_ms.is_some_and(|it| it < ORPHAN_GUARD_MS) {
            self.refuse_young_orphans("RETAIN is shorter than")?;
        }
        let retention = Retention {
            before_ms: self.ago(retain_ms),
            binds_branches: vacuum.retain_ms.is_some(),
            keeps_log: true,
            ..Retention::default()
        };
        let guard_ms = if self.checks_retention { ORPHAN_GUARD_MS } else { 0 };
        let older_than_ms = Some(self.ago(retain_ms.max(guard_ms)));
        let search = OrphanSearch { older_than_ms, ..OrphanSearch::default() };
        let orphans = (!vacuum.is_lite).then_some(search);
        self.run(&Job { retention: Some(retention), orphans, vacuum: Some(vacuum), first: head })
            .await
    }

    /// Writes a checkpoint of the present version, and deletes the log files that have expired.
    pub async fn checkpoint(&self) -> Result<Checkpointed> {
        let snapshot = self.table.snapshot(&AsOf::Head).await?;
        snapshot.write_rules()?;
        let info = snapshot.info();
        let expired = self.cancellable(snapshot.expired_log()).await?;
        let Some((version, expired)) = info.version.zip(expired) else {
            return Err(Error::unsupported(format!(
                "{} has no checkpoints: its format is {}",
                info.name, info.format
            ))
            .with_hint("rewrite_manifests is what makes its metadata quicker to read"));
        };
        if self.is_dry_run {
            return Ok(Checkpointed { version, deleted: expired });
        }
        snapshot.write_checkpoint(version).await?;
        if expired.is_empty() {
            return Ok(Checkpointed { version, deleted: expired });
        }
        let job = Job::on(Head::of(snapshot.clone())?);
        let plan = Plan::of_log(&job, expired).await?;
        Ok(Checkpointed { version, deleted: self.delete(&job, plan).await? })
    }

    async fn run(&self, job: &Job) -> Result<Vec<NamedFile>> {
        // What is committed after the listing is not in it, and so cannot be taken for an orphan.
        let listing = self.cancellable(self.list(job)).await?;
        let mut plan = self.cancellable(self.plan_on_head(job, listing.as_ref())).await?;
        if self.is_dry_run {
            return Ok(plan.files.into_iter().map(|doomed| doomed.file).collect());
        }
        if plan.expiry.draft.is_some() {
            let (base, expiry) = self.commit_expiry(job).await?;
            if base.rules.state != plan.head.rules.state {
                let replanned = self.plan(job, base, expiry, listing.as_ref()).await;
                plan = replanned.map_err(|error| deletion::stopped(job, 0, None, &error))?;
            }
        }
        let cuts_log = plan.files.iter().any(|doomed| doomed.file.role == FileRole::Log);
        if let Expiry { checkpoint: Some(version), .. } = plan.expiry
            && cuts_log
        {
            plan.head.snapshot.write_checkpoint(version).await?;
        }
        self.delete(job, plan).await
    }

    async fn cancellable<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.context.cancel.run_until_cancelled(work).await.ok_or_else(Error::cancelled)?
    }

    /// What is from before this time is at least `age_ms` old.
    fn ago(&self, age_ms: i64) -> i64 {
        self.env.clock.now_ms().saturating_sub(age_ms).saturating_add(1)
    }

    fn refuse_young_orphans(&self, fault: &str) -> Result<()> {
        let guard = spell_hours(ORPHAN_GUARD_MS);
        self.refuse_if_checked(format!(
            "{fault} {guard}: the files of a write that has not committed yet could be deleted"
        ))
    }

    fn refuse_if_checked(&self, message: String) -> Result<()> {
        if !self.checks_retention {
            return Ok(());
        }
        Err(Error::invalid(message)
            .with_hint("if nothing else is using the table, SET rowmark.retention_check = false"))
    }
}

fn spell_hours(millis: i64) -> String {
    match millis.unsigned_abs().div_ceil(HOUR_MS.unsigned_abs()) {
        1 => "hour".into(),
        hours => format!("{hours} hours"),
    }
}
