//! Carrying out a plan.

use futures::future::join_all;
use itertools::Itertools;
use rowmark_table::{
    Error, ErrorKind, FileRole, Horizon, NamedFile, Result, VacuumStep, delete_with_checksum,
    is_remote,
};

use super::Cleaner;
use super::needed::Needed;
use super::plan::{Doomed, Job, Plan};

const CONCURRENT_DELETES: usize = 16;
/// What S3 deletes in one request.
const BULK_DELETES: usize = 1000;
/// The table is read again after each tenth of the files, unless that is less than a batch.
const LOOKS: usize = 10;
const MIN_BATCH: usize = 1000;

/// Keeps what a writer has brought back since the plan was made, as a restore can.
struct Watch<'a> {
    job: &'a Job,
    horizon: Horizon,
    /// The committed state that is known to need none of the files that are allowed.
    state: Option<String>,
    /// `None` while the table is as it was planned on.
    needed: Option<Needed>,
}

impl Cleaner<'_> {
    pub(super) async fn delete(&self, job: &Job, plan: Plan) -> Result<Vec<NamedFile>> {
        let (total, bytes) = (plan.files.len(), plan.files.iter().map(|it| it.size).sum());
        let log = plan.files.iter().filter(|it| it.file.role == FileRole::Log);
        let log = log.map(|it| it.file.location.clone()).collect_vec();
        self.archive(&plan.head, &plan.head.snapshot.commits_in_log(&log).await?).await?;
        let vacuum = job.vacuum.filter(|_| total > 0);
        if let Some(vacuum) = vacuum {
            let (retain_ms, checks_retention) = (vacuum.retain_ms, self.checks_retention);
            let start =
                VacuumStep::Start { files: total as u64, bytes, retain_ms, checks_retention };
            self.record(job, start).await?;
        }

        let mut deleted = Vec::new();
        let mut outcome = self.delete_files(job, &plan, &mut deleted).await;
        if outcome.is_ok() {
            outcome = self.delete_folders(&plan.folders).await;
        }
        if vacuum.is_some() {
            let (files, folders) = (deleted.len() as u64, plan.folders.len() as u64 + 1);
            let end = VacuumStep::End { files, folders, is_complete: outcome.is_ok() };
            outcome = outcome.and(self.record(job, end).await);
        }
        outcome.map_err(|error| stopped(job, deleted.len(), Some(total), &error))?;
        Ok(deleted)
    }

    async fn delete_files(&self, job: &Job, plan: &Plan, gone: &mut Vec<NamedFile>) -> Result<()> {
        let (progress, storage) = (&self.context.progress, self.env.storage.as_ref());
        progress.plan_deletions(plan.files.len() as u64);
        let state = plan.expiry.draft.is_none().then(|| plan.head.rules.state.clone());
        let mut watch = Watch { job, horizon: plan.expiry.horizon, state, needed: None };

        let batch_size = (plan.files.len() / LOOKS).max(MIN_BATCH);
        let stages = plan.files.chunk_by(|one, other| one.file.role == other.file.role);
        for batch in stages.flat_map(|stage| stage.chunks(batch_size)).collect_vec() {
            self.cancellable(watch.look(self)).await?;
            let files = batch.iter().filter(|it| watch.allows(it)).map(|it| &it.file).collect_vec();
            let is_log = files.iter().any(|file| file.role == FileRole::Log);
            let is_bulk = !is_log && files.iter().all(|file| is_remote(&file.location));
            let at_once = if is_bulk { BULK_DELETES } else { CONCURRENT_DELETES };
            for together in files.chunks(if is_log { 1 } else { at_once }) {
                if self.context.cancel.is_cancelled() {
                    return Err(Error::cancelled());
                }
                let locations = together.iter().map(|file| file.location.clone()).collect_vec();
                let outcomes = if is_bulk {
                    storage.delete_many(&locations).await
                } else {
                    let deletes = locations.iter().map(|it| delete_with_checksum(storage, it));
                    join_all(deletes.collect_vec()).await
                };
                for (file, _) in together.iter().zip(&outcomes).filter(|(_, it)| it.is_ok()) {
                    gone.push(NamedFile::clone(file));
                    progress.count_deletion();
                }
                outcomes.into_iter().collect::<Result<()>>()?;
            }
        }
        Ok(())
    }

    async fn delete_folders(&self, folders: &[String]) -> Result<()> {
        for folder in folders {
            self.cancellable(self.env.storage.delete_if_empty(folder)).await?;
        }
        Ok(())
    }
}

impl Watch<'_> {
    async fn look(&mut self, cleaner: &Cleaner<'_>) -> Result<()> {
        let mut failure = None;
        loop {
            let head = self.job.first.reload(cleaner.table).await?;
            if self.state.as_ref() == Some(&head.rules.state) {
                return failure.map_or(Ok(()), Err);
            }
            self.state = Some(head.rules.state);
            match head.snapshot.needed_files(self.horizon).await {
                // Another clean-up may have taken what this state names.
                Err(error) if error.kind() == ErrorKind::NotFound => failure = Some(error),
                files => {
                    let (location, _) = self.job.folders().await?;
                    self.needed = Some(Needed::of(files?, &location, &self.job.spellings()).await?);
                    return Ok(());
                }
            }
        }
    }

    fn allows(&self, doomed: &Doomed) -> bool {
        self.needed.as_ref().is_none_or(|needed| !needed.contains(&doomed.normal))
    }
}

/// An error after which the table is whole, but no longer as it was.
pub(super) fn stopped(job: &Job, deleted: usize, total: Option<usize>, error: &Error) -> Error {
    let cause = match error.kind() {
        ErrorKind::Cancelled => "the statement was cancelled",
        _ => error.message(),
    };
    let (table, total) = (job.first.name(), total.map_or("its".into(), |it| it.to_string()));
    let message = format!(
        "the clean-up of {table} stopped after deleting {deleted} of {total} files: {cause}"
    );
    Error::new(error.kind(), message).with_hint("the table is whole; run it again to finish")
}
