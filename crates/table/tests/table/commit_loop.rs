//! The commit loop against a table that answers from a script.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use rowmark_table::*;
use tokio_util::sync::CancellationToken;

use self::Answer::{Look, Try};

/// What the table says to the next call, which has to be of that kind.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a script is short")]
enum Answer {
    Look(Result<History>),
    Try(Result<Attempt>),
}

#[derive(Clone, Debug, Default)]
struct Scripted {
    info: TableInfo,
    answers: Arc<Mutex<VecDeque<Answer>>>,
    runs: Arc<AtomicUsize>,
    retry: RetryPolicy,
    /// Cancelled while the first attempt is under way.
    cancel_in_attempt: Option<CancellationToken>,
    is_anothers_turn: bool,
}

#[async_trait]
impl Proposer for Scripted {
    async fn propose(&self, storage: Arc<dyn Storage>) -> Result<Option<Proposal>> {
        let path =
            format!("{}/run-{}", self.info.location, self.runs.fetch_add(1, Ordering::SeqCst) + 1);
        storage.write(&path, "rows".into()).await?;
        let change =
            Change { add: vec![DataFile { path, ..DataFile::default() }], ..Change::default() };
        Ok(Some(Proposal {
            base: Arc::new(self.clone()),
            reads: Reads::default(),
            change,
            retry: self.retry.clone(),
        }))
    }
}

#[async_trait]
impl Cleaning for Scripted {
    fn cleaning_rules(&self) -> Result<CleaningRules> {
        unreachable!()
    }

    async fn expiry(&self, _: &Retention) -> Result<Expiry> {
        unreachable!()
    }

    async fn released_files(&self, _: &Expiry) -> Result<Vec<NamedFile>> {
        unreachable!()
    }

    async fn needed_files(&self, _: Horizon) -> Result<Vec<String>> {
        unreachable!()
    }
}

#[async_trait]
impl Inspection for Scripted {
    fn metadata_shape(&self, _: MetadataTable) -> Result<MetadataShape> {
        unreachable!()
    }

    async fn metadata_load(&self) -> Result<MetadataLoad> {
        unreachable!()
    }

    async fn chronicle(&self) -> Result<Chronicle> {
        unreachable!()
    }

    async fn manifest_records(&self, _: SnapshotSpan) -> Result<Vec<ManifestRecord>> {
        unreachable!()
    }

    async fn file_records(&self, _: FileSelection) -> Result<Vec<FileRecord>> {
        unreachable!()
    }
}

#[async_trait]
impl Past for Scripted {
    async fn commits(&self) -> Result<Vec<CommitRecord>> {
        unreachable!()
    }

    async fn steps(&self, _: Start) -> Result<BoxStream<'static, Result<Step>>> {
        unreachable!()
    }

    async fn markings(&self, _: i64) -> Result<Vec<Marking>> {
        unreachable!()
    }

    async fn trace(&self, _: &str) -> Result<Option<Trace>> {
        unreachable!()
    }
}

#[async_trait]
impl Repacking for Scripted {
    async fn survey_deletes(&self, _: DeleteFamily, _: &Filter) -> Result<DeleteSurvey> {
        unreachable!()
    }

    async fn regroup(&self, _: &ManifestOrder, _: &dyn Storage) -> Result<Option<Regrouping>> {
        unreachable!()
    }
}

#[async_trait]
impl Snapshot for Scripted {
    fn info(&self) -> &TableInfo {
        &self.info
    }

    fn is_draft(&self) -> bool {
        false
    }

    async fn plan(&self, _: &Filter) -> Result<ScanPlan> {
        unreachable!()
    }

    fn write_rules(&self) -> Result<WriteRules> {
        unreachable!()
    }

    fn alter(&self, _: &[Alteration], _: NameCase) -> Result<Arc<dyn Snapshot>> {
        unreachable!()
    }

    fn replace(&self, _: &TableDefinition, _: NameCase) -> Result<Arc<dyn Snapshot>> {
        unreachable!()
    }

    async fn restore(&self, _: &AsOf) -> Result<Arc<dyn Snapshot>> {
        unreachable!()
    }

    async fn history(&self, _: Option<usize>) -> Result<Vec<CommitRecord>> {
        unreachable!()
    }

    async fn details(&self) -> Result<Details> {
        unreachable!()
    }

    fn begin(&self, _: Arc<Change>, _: Arc<dyn Storage>) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Transaction for Scripted {
    async fn catch_up(&mut self) -> Result<History> {
        match self.answers.lock().pop_front() {
            Some(Look(history)) => history,
            other => panic!("looked at the table, but the script has {other:?}"),
        }
    }

    async fn deletes_of(&mut self, _: &[&LiveFile]) -> Result<HashMap<String, Vec<Delete>>> {
        unreachable!()
    }

    async fn revise(&mut self, _: Arc<Change>) -> Result<()> {
        unreachable!()
    }

    async fn attempt(&mut self) -> Result<Attempt> {
        self.cancel_in_attempt.iter().for_each(CancellationToken::cancel);
        match self.answers.lock().pop_front() {
            Some(Try(attempt)) => attempt,
            other => panic!("tried to commit, but the script has {other:?}"),
        }
    }
}

#[derive(Debug)]
struct Hurried;

#[async_trait]
impl Clock for Hurried {
    fn now_ms(&self) -> i64 {
        0
    }

    async fn sleep(&self, _: Duration) {}
}

/// Plays the whole script. Returns the outcome, and the runs whose files are left.
async fn play(
    mut table: Scripted,
    answers: impl IntoIterator<Item = Answer>,
) -> (Result<(), ErrorKind>, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    table.info.location = folder.path().display().to_string();
    table.answers.lock().extend(answers);
    let env = Environment { clock: Arc::new(Hurried), ..Environment::system() };
    let turn = format!("{}/{OWN_FOLDER}/turn", table.info.location);
    if table.is_anothers_turn {
        env.storage.write(&turn, "1 7 1000".into()).await.unwrap();
    }
    let outcome = commit(&table, &env, &table.cancel_in_attempt.clone().unwrap_or_default()).await;

    assert!(table.answers.lock().is_empty(), "unused answers: {:?}", table.answers);
    env.storage.delete(&turn).await.unwrap();
    let files = env.storage.list(&table.info.location).await.unwrap();
    let names = files.iter().map(|file| file.rsplit('/').next().unwrap().to_owned());
    (outcome.map(drop).map_err(|error| error.kind()), names.collect())
}

fn unmoved() -> Answer {
    Look(Ok(History::Unmoved))
}

fn moved(redefined: bool) -> Answer {
    Look(Ok(History::Moved(Winners { redefined, ..Winners::default() })))
}

fn silence() -> Answer {
    Try(Ok(Attempt::Unknown(Error::unavailable("no reply"))))
}

fn lost() -> Answer {
    Try(Ok(Attempt::Lost))
}

fn won() -> Answer {
    Try(Ok(Attempt::Committed))
}

fn kept(outcome: Result<(), ErrorKind>, run: &str) -> (Result<(), ErrorKind>, Vec<String>) {
    (outcome, vec![run.to_owned()])
}

#[tokio::test]
async fn a_harmless_winner_leads_to_a_rebase_of_the_same_files() {
    let script = [unmoved(), lost(), moved(false), unmoved(), won()];
    assert_eq!(play(Scripted::default(), script).await, kept(Ok(()), "run-1"));
}

#[tokio::test]
async fn a_colliding_winner_leads_to_a_fresh_run() {
    let script = [unmoved(), lost(), moved(true), unmoved(), won()];
    assert_eq!(play(Scripted::default(), script).await, kept(Ok(()), "run-2"));
}

#[tokio::test]
async fn after_waiting_for_anothers_turn_the_table_is_looked_at_again() {
    let waiting = Scripted { is_anothers_turn: true, ..Scripted::default() };
    let script = [unmoved(), moved(true), unmoved(), unmoved(), won()];
    assert_eq!(play(waiting, script).await, kept(Ok(()), "run-2"));
}

#[tokio::test]
async fn our_own_commit_is_found_whatever_the_reply_said() {
    for reply in [silence(), lost()] {
        let script = [unmoved(), reply, Look(Ok(History::Ours))];
        assert_eq!(play(Scripted::default(), script).await, kept(Ok(()), "run-1"));
    }
}

#[tokio::test]
async fn an_unanswered_commit_is_sent_again_while_the_head_stands_still() {
    let script = [unmoved(), silence(), unmoved(), won()];
    assert_eq!(play(Scripted::default(), script).await, kept(Ok(()), "run-1"));
}

#[tokio::test]
async fn a_failed_resend_does_not_settle_an_unanswered_commit() {
    let refused = Try(Err(Error::unavailable("refused")));
    let script = [unmoved(), silence(), unmoved(), refused, Look(Ok(History::Ours))];
    assert_eq!(play(Scripted::default(), script).await, kept(Ok(()), "run-1"));
}

#[tokio::test]
async fn a_gap_in_the_history_leaves_a_sent_commit_unknown_and_its_files_in_place() {
    let script = [unmoved(), silence(), Look(Ok(History::Gap))];
    assert_eq!(
        play(Scripted::default(), script).await,
        kept(Err(ErrorKind::CommitUnknown), "run-1")
    );
}

#[tokio::test]
async fn a_gap_before_any_attempt_only_means_a_fresh_run() {
    let script = [Look(Ok(History::Gap)), unmoved(), won()];
    assert_eq!(play(Scripted::default(), script).await, kept(Ok(()), "run-2"));
}

#[tokio::test]
async fn a_catalog_that_stays_down_leaves_the_commit_unknown() {
    let down = std::iter::repeat_with(|| Look(Err(Error::unavailable("down")))).take(9);
    let script = [unmoved(), silence()].into_iter().chain(down);
    assert_eq!(
        play(Scripted::default(), script).await,
        kept(Err(ErrorKind::CommitUnknown), "run-1")
    );
}

#[tokio::test]
async fn a_definite_failure_deletes_the_files() {
    let script = [unmoved(), Try(Err(Error::unavailable("disk full")))];
    assert_eq!(play(Scripted::default(), script).await, (Err(ErrorKind::Unavailable), vec![]));
}

#[tokio::test]
async fn a_spent_budget_is_a_conflict() {
    let retry = RetryPolicy { max_retries: Some(1), ..RetryPolicy::default() };
    let script = [unmoved(), lost(), moved(false), unmoved(), lost(), moved(false)];
    assert_eq!(
        play(Scripted { retry, ..Scripted::default() }, script).await,
        (Err(ErrorKind::Conflict), vec![])
    );
}

#[tokio::test]
async fn cancelling_during_an_attempt_reports_what_really_happened() {
    let cancelling =
        || Scripted { cancel_in_attempt: Some(CancellationToken::new()), ..Scripted::default() };
    assert_eq!(play(cancelling(), [unmoved(), won()]).await, kept(Ok(()), "run-1"));
    assert_eq!(
        play(cancelling(), [unmoved(), lost(), moved(false)]).await,
        (Err(ErrorKind::Cancelled), vec![])
    );
    assert_eq!(
        play(cancelling(), [unmoved(), silence(), unmoved()]).await,
        kept(Err(ErrorKind::CommitUnknown), "run-1")
    );
}
