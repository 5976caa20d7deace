//! What a clean-up commits.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rowmark_table::{
    Change, Error, Expiry, Proposal, Proposer, Reads, Result, Snapshot, Storage, Table, VacuumStep,
    commit,
};

use super::Cleaner;
use super::head::Head;
use super::plan::Job;

/// It reads no manifest that it can do without, so that it gets through on a busy table.
struct Forgetting<'a> {
    table: &'a dyn Table,
    job: &'a Job,
    latest: Mutex<Option<(Head, Expiry)>>,
}

struct Recording<'a> {
    table: &'a dyn Table,
    job: &'a Job,
    step: VacuumStep,
}

impl Cleaner<'_> {
    /// Returns the state that the commit followed, and what it forgot of that.
    pub(super) async fn commit_expiry(&self, job: &Job) -> Result<(Head, Expiry)> {
        let forgetting = Forgetting { table: self.table, job, latest: Mutex::default() };
        commit(&forgetting, self.env, &self.context.cancel).await?;
        forgetting.latest.into_inner().ok_or_else(|| Error::internal("an expiry never ran"))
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
        commit(&Recording { table: self.table, job, step }, self.env, &cancel).await.map(drop)
    }
}

#[async_trait]
impl Proposer for Forgetting<'_> {
    async fn propose(&self, _: Arc<dyn Storage>) -> Result<Option<Proposal>> {
        let head = self.job.first.reload(self.table).await?;
        let expiry = self.job.expiry_on(&head).await?;
        let proposal = expiry.draft.clone().map(|draft| proposal(draft, &head));
        *self.latest.lock() = Some((head, expiry));
        Ok(proposal)
    }
}

#[async_trait]
impl Proposer for Recording<'_> {
    async fn propose(&self, _: Arc<dyn Storage>) -> Result<Option<Proposal>> {
        let head = self.job.first.reload(self.table).await?;
        Ok(head.snapshot.vacuum_record(&self.step)?.map(|draft| proposal(draft, &head)))
    }
}

/// A draft is made again after any other commit, so it needs no record of what it read.
fn proposal(draft: Arc<dyn Snapshot>, head: &Head) -> Proposal {
    let (reads, change) = (Reads::default(), Change::default());
    Proposal { base: draft, reads, change, retry: head.retry.clone() }
}
