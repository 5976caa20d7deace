//! The one commit loop, for every operation and format.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::reconcile::{follow_files, move_marks, unite_vectors};
use crate::retry::Budget;
use crate::storage::Staging;
use crate::turn::Turn;
use crate::{
    Attempt, Audit, AuditRecord, Change, DeleteTally, ENGINE, Environment, Error, ErrorKind,
    History, LiveFile, Operation, OwnFolder, Properties, Reads, Result, RetryPolicy, RowSet,
    Snapshot, Storage, TableInfo, Transaction, Verdict, Winners, judge,
};

/// How often a catalog may fail to answer about one commit before its outcome is left unknown.
const MAX_SILENCES: u32 = 8;
/// At this retry, a statement starts to ask for its [`Turn`].
const FIRST_RETRY_WITH_TURN: u32 = 4;

/// A statement that can be run, and run again, up to the point of its commit.
#[async_trait]
pub trait Proposer: Send + Sync {
    /// Runs the statement on the table's present head, writing new files through `storage`.
    /// `None` means that there is nothing to do, as when a table to be created already exists.
    async fn propose(&self, storage: Arc<dyn Storage>) -> Result<Option<Proposal>>;

    /// What its commit says of who made it, and why.
    fn audit(&self) -> Audit {
        Audit::default()
    }

    /// The rows of a file that its vector or position deletes kill. A statement that cannot tell
    /// runs again where it would have united vectors or moved marks.
    async fn marked_rows(&self, _file: &LiveFile) -> Result<Arc<RowSet>> {
        Err(Error::unsupported("this statement reads no deletes"))
    }
}

pub struct Proposal {
    pub base: Arc<dyn Snapshot>,
    pub reads: Reads,
    pub change: Change,
    pub retry: RetryPolicy,
}

#[derive(Debug)]
pub struct Committed {
    /// As it was committed, which is less than was proposed if others did some of it first.
    pub change: Arc<Change>,
    /// Data, delete and metadata files together.
    pub bytes_written: u64,
    pub deletes: DeleteTally,
    pub retries: u32,
    /// How often vectors were united or marks moved.
    pub reconciliations: u32,
}

/// Runs `statement` and commits its change, as often as it takes.
///
/// After any error other than [`ErrorKind::CommitUnknown`] the table is as it was, and the files
/// that the statement wrote are gone. `cancel` never interrupts an attempt that is under way.
pub async fn commit(
    statement: &dyn Proposer,
    env: &Environment,
    cancel: &CancellationToken,
) -> Result<Committed> {
    let (budget, round_began_ms) = (Budget::default(), env.clock.now_ms());
    let mut committer =
        Committer { env, cancel, budget, reconciliations: 0, turn: None, round_began_ms };
    let outcome = committer.run(statement).await;
    if let Some(turn) = committer.turn {
        turn.release().await;
    }
    outcome
}

struct Committer<'a> {
    env: &'a Environment,
    cancel: &'a CancellationToken,
    budget: Budget,
    reconciliations: u32,
    /// Once the statement has found its table.
    turn: Option<Turn<'a>>,
    /// When the statement began, or last stopped waiting.
    round_began_ms: i64,
}

/// One run of a statement, from its proposal to its commit.
struct Pending<'a> {
    statement: &'a dyn Proposer,
    base: &'a dyn Snapshot,
    storage: &'a dyn Storage,
    reads: Reads,
    change: Arc<Change>,
    transaction: Box<dyn Transaction>,
}

impl Committer<'_> {
    async fn run(&mut self, statement: &dyn Proposer) -> Result<Committed> {
        loop {
            let staging = Arc::new(Staging::new(self.env.storage.clone()));
            match self.run_once(statement, staging.clone()).await {
                Ok(Some((change, deletes))) => {
                    return Ok(Committed {
                        change,
                        bytes_written: staging.bytes_written(),
                        deletes,
                        retries: self.budget.retries,
                        reconciliations: self.reconciliations,
                    });
                }
                Ok(None) => staging.discard().await,
                // The table may name our files by now.
                Err(error) if error.kind() == ErrorKind::CommitUnknown => return Err(error),
                Err(error) => {
                    staging.discard().await;
                    return Err(error);
                }
            }
        }
    }

    /// Returns the change once it is committed, or `None` if the statement has to run again.
    async fn run_once(
        &mut self,
        statement: &dyn Proposer,
        storage: Arc<dyn Storage>,
    ) -> Result<Option<(Arc<Change>, DeleteTally)>> {
        let proposal = self.cancel.run_until_cancelled(statement.propose(storage.clone())).await;
        let proposal = proposal.filter(|_| !self.cancel.is_cancelled());
        let Some(Proposal { base, reads, change, retry }) =
            proposal.ok_or_else(Error::cancelled)??
        else {
            return Ok(Some(Default::default()));
        };
        let mut audit = statement.audit();
        audit.extend(&change.audit);
        let change = Arc::new(Change { follows_reads: !reads.is_empty(), audit, ..change });
        if let Some(properties) = base.committed_properties() {
            change.check_audit(&base.info().name, Properties(properties))?;
        }
        if change.is_empty() && !base.is_draft() {
            return Ok(Some((change, DeleteTally::default())));
        }

        let table = &base.info().name;
        let transaction = base.begin(change.clone(), storage.clone())?;
        let (base, storage) = (base.as_ref(), storage.as_ref());
        let mut run = Pending { statement, base, storage, reads, change, transaction };
        let (mut doubt, mut place) = (Doubt::default(), self.env.queues.of(&base.info().location));
        // Both at once, so that an undisputed commit takes no longer.
        let (mut history, has_waited) =
            futures::join!(run.transaction.catch_up(), self.give_way(&retry, base.info()));
        let mut is_stale = has_waited?;
        loop {
            let holds = match history {
                Ok(History::Ours) => return Ok(Some(run.finish(self.env).await)),
                Ok(History::Unmoved) => true,
                Ok(History::Moved(winners)) => {
                    doubt.unanswered = None;
                    match judge(&run.reads, &run.change, &winners) {
                        Verdict::Rebase => true,
                        Verdict::RunAgain => false,
                        verdict => {
                            let holds = run.reconcile(verdict, &winners).await?;
                            self.reconciliations += u32::from(holds);
                            if holds && run.change.is_empty() {
                                return Ok(Some((run.change, DeleteTally::default())));
                            }
                            holds
                        }
                    }
                }
                Ok(History::Gap) if doubt.sent => {
                    return Err(unknown(table, "the history that would show it has expired"));
                }
                Ok(History::Gap) => false,
                Err(error) if !doubt.sent => return Err(error),
                Err(error) => {
                    self.outwait_silence(&mut doubt, &retry, table, &error).await?;
                    history = run.transaction.catch_up().await;
                    continue;
                }
            };

            if let Some(cause) = doubt.unanswered.clone() {
                self.outwait_silence(&mut doubt, &retry, table, &cause).await?;
            } else if !holds || doubt.sent {
                place.leave_front();
                self.back_off(&retry, base.info()).await?;
                if !holds {
                    return Ok(None);
                }
                (doubt.sent, is_stale) = (false, true);
            } else if self.cancel.is_cancelled() {
                return Err(Error::cancelled());
            }
            if !doubt.sent {
                let at_front = self.cancel.run_until_cancelled(place.reach_front()).await;
                is_stale |= at_front.ok_or_else(Error::cancelled)?;
            }
            // No attempt is open, and the head may have moved during a wait. Not every catalog
            // would notice all that changed.
            if std::mem::take(&mut is_stale) {
                history = run.transaction.catch_up().await;
                continue;
            }

            let attempt = run.transaction.attempt().await;
            place.leave_front();
            match attempt {
                Ok(Attempt::Committed) => return Ok(Some(run.finish(self.env).await)),
                Ok(Attempt::Lost) => {}
                Ok(Attempt::Unknown(cause)) => doubt.unanswered = Some(cause),
                // This attempt failed, but the unanswered one may still arrive.
                Err(_) if doubt.unanswered.is_some() => {}
                Err(error) => return Err(error),
            }
            doubt.sent = true;
            history = run.transaction.catch_up().await;
        }
    }

    /// Waits while another statement has the table's turn, and returns whether one had.
    async fn give_way(&mut self, retry: &RetryPolicy, table: &TableInfo) -> Result<bool> {
        let turn = self.turn.get_or_insert_with(|| Turn::new(&table.location, self.env));
        let waited = self.cancel.run_until_cancelled(turn.wait(retry.total_time)).await;
        waited.ok_or_else(Error::cancelled)
    }

    /// Waits before a retry, when no attempt is in doubt.
    async fn back_off(&mut self, retry: &RetryPolicy, table: &TableInfo) -> Result<()> {
        let Some(wait) = self.budget.spend(retry, self.env) else {
            let message = format!(
                "other writers kept changing {}: gave up after {} retries; nothing was changed",
                table.name, self.budget.retries
            );
            return Err(Error::new(ErrorKind::Conflict, message)
                .with_hint("run the statement again, or raise the table's commit.retry.* limits"));
        };
        let clock = &self.env.clock;
        let round = Duration::from_millis(clock.now_ms().abs_diff(self.round_began_ms));
        let slept = self.cancel.run_until_cancelled(clock.sleep(wait)).await;
        slept.ok_or_else(Error::cancelled)?;
        self.give_way(retry, table).await?;
        if let Some(turn) = &mut self.turn
            && self.budget.retries >= FIRST_RETRY_WITH_TURN
        {
            turn.claim(round).await;
        }
        self.round_began_ms = clock.now_ms();
        Ok(())
    }

    /// Waits before asking again about an attempt that is in doubt.
    async fn outwait_silence(
        &self,
        doubt: &mut Doubt,
        retry: &RetryPolicy,
        table: &str,
        cause: &Error,
    ) -> Result<()> {
        doubt.silences += 1;
        if doubt.silences > MAX_SILENCES || self.cancel.is_cancelled() {
            return Err(unknown(table, cause.message()));
        }
        let wait = Duration::from_millis(25 << doubt.silences).min(retry.max_wait);
        self.env.clock.sleep(wait).await;
        Ok(())
    }
}

impl Pending<'_> {
    /// Follows the commit, and cannot fail it.
    async fn finish(mut self, env: &Environment) -> (Arc<Change>, DeleteTally) {
        self.transaction.tidy().await;
        let (audit, tally) = (&self.change.audit, self.transaction.tally());
        if audit.wants_copy() {
            let record = match self.transaction.record() {
                Some(commit) => AuditRecord::from(&commit),
                None => AuditRecord {
                    time_ms: env.clock.now_ms(),
                    operation: match self.change.operation {
                        Operation::CleanUp => Some("EXPIRE".into()),
                        _ => audit.get(Audit::STATEMENT).and_then(first_word),
                    },
                    engine: Some(ENGINE.into()),
                    facts: audit.clone(),
                    ..AuditRecord::default()
                },
            };
            let table = self.base.info();
            let copy = async { AuditRecord::archive(&OwnFolder::of(table, env)?, &[record]).await };
            if let Err(error) = copy.await {
                tracing::warn!(
                    "committed to {}, but kept no copy of the audit: {error}",
                    table.name
                );
            }
        }
        (self.change, tally)
    }

    /// Makes the change fit the transaction's new base. `false` if the statement has to run again.
    async fn reconcile(&mut self, verdict: Verdict, winners: &Winners) -> Result<bool> {
        let change = match self.reconciled(verdict, winners).await {
            Ok(Some(change)) => Arc::new(change),
            Err(error) if error.kind() == ErrorKind::Internal => return Err(error),
            // What we read may have been cleaned away. A new run meets an error that lasts.
            Ok(None) | Err(_) => return Ok(false),
        };
        self.transaction.revise(change.clone()).await?;
        let kept: HashSet<_> = change.add.iter().map(|file| &file.path).collect();
        for file in self.change.add.iter().filter(|file| !kept.contains(&file.path)) {
            self.storage.delete(&file.path).await?;
        }
        self.change = change;
        Ok(true)
    }

    async fn reconciled(&mut self, verdict: Verdict, winners: &Winners) -> Result<Option<Change>> {
        let Self { statement, reads, change, transaction, .. } = self;
        let fates = follow_files(reads, change, winners, transaction.as_mut(), *statement).await?;
        let Some(fates) = fates else { return Ok(None) };
        match verdict {
            Verdict::MoveMarks => move_marks(change, &fates, &self.base.write_rules()?).await,
            _ => Ok(unite_vectors(change, reads.is_row_local, &fates, winners)),
        }
    }
}

/// What is not yet known about a transaction's attempts.
#[derive(Default)]
struct Doubt {
    /// An attempt was sent, and the table has not been seen without it since. Even "lost" is
    /// checked: it can be the answer to a request that something on the way repeated.
    sent: bool,
    /// Why an attempt on the present base got no answer. It may still arrive.
    unanswered: Option<Error>,
    silences: u32,
}

fn first_word(statement: &str) -> Option<String> {
    statement.split_whitespace().next().map(str::to_uppercase)
}

fn unknown(table: &str, cause: &str) -> Error {
    let message = format!("the commit to {table} may or may not have happened: {cause}");
    Error::new(ErrorKind::CommitUnknown, message)
        .with_hint("look at the table before you run the statement again; no file was deleted")
}
