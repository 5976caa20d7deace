//! What a clean-up commits.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rowmark_table::{
    Audit, AuditRecord, Change, CommitRecord, Error, Expiry, Operation, OwnFolder, Proposal,
    Proposer, Reads, Result, Snapshot, Storage, VacuumStep, commit,
};

use super::Cleaner;
use super::head::Head;
use super::plan::Job;

/// It reads no manifest that it can do without, so that it gets through on a busy table.
struct Forgetting<'a> {
    cleaner: &'a Cleaner<'a>,
    job: &'a Job,
    latest: Mutex<Option<(Head, Expiry)>>,
}

struct Recording<'a> {
    cleaner: &'a Cleaner<'a>,
    job: &'a Job,
    step: VacuumStep,
}

impl Cleaner<'_> {
    /// Returns the state that the commit followed, and what it forgot of that.
    pub(super) async fn commit_expiry(&self, job: &Job) -> Result<(Head, Expiry)> {
        let forgetting = Forgetting { cleaner: self, job, latest: Mutex::default() };
        commit(&forgetting, self.env, &self.context.cancel).await?;
        forgetting.latest.into_inner().ok_or_else(|| Error::internal("an expiry never ran"))
    }

    /// Keeps what `commits` say of themselves, before they are forgotten.
    pub(super) async fn archive(&self, head: &Head, commits: &[CommitRecord]) -> Result<()> {
        // A table without an id has never had a commit of ours.
        let Ok(own) = OwnFolder::of(head.snapshot.info(), self.env) else { return Ok(()) };
        AuditRecord::archive(&own, &Vec::from_iter(commits.iter().map(AuditRecord::from))).await
    }

    pub(super) async fn record(&self, job: &Job, step: VacuumStep) -> Result<()> {
        if job.first.snapshot.vacuum_record(&step)?.is_none() {
            return Ok(());
        }
        // The end of a run that was cancelled is recorded too.
        let cancel = match step {
            VacuumStep::Start { .. } => self.context.cancel.clone(),
            VacuumStep::End { .. } => Default::default(),
        };
        commit(&Recording { cleaner: self, job, step }, self.env, &cancel).await.map(drop)
    }
}

#[async_trait]
impl Proposer for Forgetting<'_> {
    async fn propose(&self, _: Arc<dyn Storage>) -> Result<Option<Proposal>> {
        let head = self.job.first.reload(self.cleaner.table).await?;
        let expiry = self.job.expiry_on(&head).await?;
        if let Some(draft) = &expiry.draft {
            let identity = |commit: &CommitRecord| AuditRecord::from(commit).identity();
            let kept: HashSet<_> = draft.commits().await?.iter().map(identity).collect();
            let mut commits = head.snapshot.commits().await?;
            commits.retain(|commit| !kept.contains(&identity(commit)));
            commits.reverse();
            self.cleaner.archive(&head, &commits).await?;
        }
        let proposal = expiry.draft.clone().map(|draft| proposal(draft, &head));
        *self.latest.lock() = Some((head, expiry));
        Ok(proposal)
    }

    fn audit(&self) -> Audit {
        self.cleaner.context.audit.clone()
    }
}

#[async_trait]
impl Proposer for Recording<'_> {
    async fn propose(&self, _: Arc<dyn Storage>) -> Result<Option<Proposal>> {
        let head = self.job.first.reload(self.cleaner.table).await?;
        Ok(head.snapshot.vacuum_record(&self.step)?.map(|draft| proposal(draft, &head)))
    }

    fn audit(&self) -> Audit {
        self.cleaner.context.audit.clone()
    }
}

/// A draft is made again after any other commit, so it needs no record of what it read.
fn proposal(draft: Arc<dyn Snapshot>, head: &Head) -> Proposal {
    let change = Change { operation: Operation::CleanUp, ..Change::default() };
    Proposal { base: draft, reads: Reads::default(), change, retry: head.retry.clone() }
}
