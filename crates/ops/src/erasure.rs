//! Erasing a subject from every file of a table, and proving it.
//!
//! No step trusts an earlier one. A [survey] finds what still holds the subject or tells of it, the
//! first thing in the way is dealt with, and the next survey begins. So a run can stop anywhere,
//! and any later one goes on from there.

mod completion;
mod journal;
mod key_list;
mod needles;
mod report;
mod steps;
mod subject;
mod survey;

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use rowmark_engine::Engine;
use rowmark_sql::Name;
use rowmark_table::{
    AsOf, Audit, Error, ErrorKind, NameCase, OwnFolder, Properties, Result, Snapshot,
};

use self::completion::Completion;
pub(crate) use self::journal::requests;
use self::journal::{Authorisation, Journal};
pub use self::journal::{Request, State};
use self::needles::Needles;
pub use self::report::{Report, ReportLine};
pub use self::subject::Selection;
use self::subject::{Case, Subject};
use self::survey::{Purpose, Surveyor};
use crate::cleanup::Cleaner;

const NEEDS_APPROVAL: &str = "rowmark.erasure.require-approval";
const DEFAULT_DUE_MS: i64 = 30 * 86_400_000;

/// Indexes of the cases that are being worked on together.
type Owners = BTreeSet<usize>;

/// The erasures of one table.
pub struct Eraser<'a> {
    pub engine: &'a Engine,
    pub name: &'a Name,
    /// Its context has what the statement says of itself.
    pub cleaner: Cleaner<'a>,
}

#[derive(Clone, Debug)]
pub struct Order {
    pub selection: Selection,
    /// From now.
    pub due_ms: Option<i64>,
    /// Whether it goes beyond hiding the rows.
    pub is_immediate: bool,
    pub is_dry_run: bool,
}

/// Where a request stands after a run, or in a dry run what it would take.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub request: Request,
    /// Files of any kind that held the subject, or told of it, when the run began.
    pub files: u64,
    /// The versions from before the run that it costs, oldest first.
    pub lost_versions: Vec<i64>,
    /// What keeps the request from being completed.
    pub obstacles: Vec<String>,
    /// Whether nothing has the subject, and no earlier request was for it.
    pub is_unknown: bool,
    pub warnings: Vec<String>,
}

impl Eraser<'_> {
    /// Makes a request, or goes on with an open one for the same subject.
    pub async fn erase(&self, order: &Order) -> Result<Outcome> {
        let head = self.head().await?;
        let (context, own) = (self.cleaner.context, OwnFolder::of(head.info(), self.engine.env())?);
        head.write_rules()?;
        check_authority(&context.audit, head.as_ref())?;
        let subject = Subject::of(&order.selection, self.engine, head.as_ref(), context).await?;
        let filter = self
            .engine
            .probe(self.name, head.clone(), context)
            .filter(&subject.test(head.info())?)
            .await?;
        let secret = match order.is_dry_run {
            true => context.keyring.secret_for_reading(&own).await?,
            false => context.keyring.secret(&own).await?,
        };

        let (journal, digest) = (Journal::new(own, secret.clone()), subject.digest(&secret)?);
        let mut earlier = journal.requests().await?;
        earlier.retain(|request| request.authorisation.digest == digest);
        let mut open = None;
        for request in earlier.iter().filter(|request| request.state != State::Verified) {
            if journal.subject(request)?.has_columns_of(&subject, head.info()) {
                open = open.or(Some(request.clone()));
            }
        }
        let request = open.clone().unwrap_or_else(|| self.new_request(&subject, digest, order));
        let mut cases = [Case::new(request, &subject, filter, head.info())?];
        let mut warnings = Vec::new();
        if Needles::of_literals(subject.literals()?)?
            .redact(&mut cases[0].request.authorisation.facts)
        {
            warnings.push(
                "the subject's values were taken out of what the request says of itself".to_owned(),
            );
        }
        warnings.extend(
            open.iter()
                .map(|it| format!("went on with the open request {} for this subject", it.id())),
        );

        // A dry run has no verification to make up for what statistics hide.
        let purpose = if order.is_dry_run { Purpose::Distrust } else { Purpose::Erasure };
        let mut completion =
            Completion::start(self, self.engine, &journal, cases.into(), purpose).await?;
        let mut outcome = completion.forecast(0).await?;
        outcome.is_unknown = earlier.is_empty() && !completion.has_found_rows();
        warnings.extend(
            completion.unmatched_keys(0).map(|count| format!("{count} of the keys match no row")),
        );
        if !order.is_dry_run {
            if open.is_none() {
                completion.authorise(0, &subject).await?;
            }
            let ended = completion.run(order.is_immediate).await?.into_iter().next();
            if let Some((request, obstacles)) = ended {
                outcome.request = request;
                outcome.obstacles = if order.is_immediate { obstacles } else { outcome.obstacles };
            }
        }
        Ok(Outcome { warnings, ..outcome })
    }

    /// Oldest first. It needs no secret.
    pub async fn requests(&self) -> Result<Vec<Request>> {
        match OwnFolder::of(self.head().await?.info(), self.engine.env()) {
            Ok(own) => journal::requests(&own).await,
            Err(_) => Ok(Vec::new()),
        }
    }

    /// Completes those of the open requests that `is_wanted` takes, together. Returns what is in
    /// the way of any.
    pub async fn complete(
        &self,
        is_wanted: impl Fn(&Request) -> bool + Send,
    ) -> Result<Vec<String>> {
        let requests = self.requests().await?;
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let journal = self.journal().await?;
        let (mut subjects, mut obstacles) = (Vec::new(), Vec::new());
        for request in requests {
            if request.state == State::Verified {
                journal.drop_subject(&request).await?;
            } else if is_wanted(&request) {
                subjects.push((journal.subject(&request)?, request));
            }
        }
        for ((time_zone, is_exact), group) in
            subjects.into_iter().into_group_map_by(|(it, _)| it.semantics())
        {
            let engine = self.engine_for(&time_zone, is_exact)?;
            let mut cases = Vec::new();
            for (subject, request) in group {
                let id = request.id().to_owned();
                match self.case(&engine, request, &subject).await {
                    Ok(case) => cases.push(case),
                    Err(error) => obstacles
                        .push(format!("the request {id} no longer fits the table: {error}")),
                }
            }
            let ended = Completion::start(self, &engine, &journal, cases, Purpose::Erasure)
                .await?
                .run(true)
                .await?;
            obstacles.extend(ended.into_iter().flat_map(|(_, obstacles)| obstacles));
        }
        Ok(obstacles)
    }

    /// A request that is verified has no subject any more, and needs its `selection` again.
    pub async fn verify(&self, id: &str, selection: Option<&Selection>) -> Result<Report> {
        let (journal, head, context) =
            (self.journal().await?, self.head().await?, self.cleaner.context);
        let requests = journal.requests().await?;
        let mut request =
            requests.iter().find(|request| request.id() == id.trim()).cloned().ok_or_else(
                || {
                    Error::not_found(format!("{} has no erasure request '{id}'", head.info().name))
                        .with_hint("`rowmark erasures TABLE` lists them")
                },
            )?;
        let subject = match selection {
            Some(selection) => Subject::of(selection, self.engine, head.as_ref(), context).await?,
            None => journal.subject(&request)?,
        };
        if subject.digest(journal.secret())? != request.authorisation.digest {
            return Err(Error::invalid(format!(
                "the request {id} was for another subject, or spelt it otherwise"
            ))
            .with_hint(format!("it was made with {}", request.authorisation.shape)));
        }
        let (time_zone, is_exact) = subject.semantics();
        let engine = self.engine_for(&time_zone, is_exact)?;
        let cases = Arc::from([self.case(&engine, request.clone(), &subject).await?]);
        let names = vec![journal.files_of(&request).await?];
        engine.env().cache.clear();
        let mut surveyor = Surveyor::new(
            self,
            &engine,
            &journal,
            cases,
            names,
            Purpose::Verification,
            head.info(),
        )?;
        let report = Report::of(&surveyor.survey().await?, 0, &request);
        if report.has_passed() && request.state == State::Cleaned {
            journal.close(&mut request, &report).await?;
        }
        Ok(report)
    }

    async fn head(&self) -> Result<Arc<dyn Snapshot>> {
        self.cleaner.table.snapshot(&AsOf::Head).await
    }

    async fn journal(&self) -> Result<Journal> {
        let own = OwnFolder::of(self.head().await?.info(), self.engine.env())?;
        let secret = self.cleaner.context.keyring.secret_for_reading(&own).await?;
        Ok(Journal::new(own, secret))
    }

    async fn case(&self, engine: &Engine, request: Request, subject: &Subject) -> Result<Case> {
        let (head, context) = (self.head().await?, self.cleaner.context);
        let filter = async {
            engine.probe(self.name, head.clone(), context).filter(&subject.test(head.info())?).await
        };
        match filter.await {
            // A column has gone. No rewrite since the rows were hidden has copied them.
            Err(error)
                if error.kind() == ErrorKind::InvalidInput && request.state >= State::Hidden =>
            {
                let (history, since_ms) =
                    (head.history(None).await?, request.authorisation.time_ms);
                let mut later = history.iter().filter(|commit| commit.time_ms >= since_ms);
                if later.any(|commit| commit.operation.as_deref() == Some("RESTORE")) {
                    return Err(Error::invalid(format!(
                        "{}, and a RESTORE may have brought the rows back; add the column again, with the subject's values",
                        error.message()
                    )));
                }
                Case::of_known_files(request)
            }
            filter => Case::new(request, subject, filter?, head.info()),
        }
    }

    /// A condition has to mean what it meant when the request was made.
    fn engine_for(&self, time_zone: &str, is_exact: bool) -> Result<Engine> {
        let mut settings = self.engine.settings().clone();
        settings.semantics.time_zone = time_zone.into();
        settings.semantics.case = if is_exact { NameCase::Exact } else { NameCase::Ignore };
        Engine::new(self.engine.env().clone(), settings)
    }

    fn new_request(&self, subject: &Subject, digest: String, order: &Order) -> Request {
        let env = self.engine.env();
        let time_ms = env.clock.now_ms();
        let day =
            chrono::DateTime::from_timestamp_millis(time_ms).unwrap_or_default().format("%Y%m%d");
        Request::new(Authorisation {
            id: format!("{day}-{:08x}", env.ids.random() as u32),
            time_ms,
            due_ms: time_ms.saturating_add(order.due_ms.unwrap_or(DEFAULT_DUE_MS)),
            facts: self.cleaner.context.audit.clone().with(Audit::STATEMENT, ""),
            shape: subject.shape(),
            digest,
            rows: 0,
        })
    }
}

fn check_authority(audit: &Audit, head: &dyn Snapshot) -> Result<()> {
    let info = head.info();
    let (Some(requester), Some(_)) = (audit.get(Audit::REQUESTED_BY), audit.get(Audit::REASON))
    else {
        return Err(Error::invalid("an erasure needs a reason and a requester")
            .with_hint("give --reason and --requested-by"));
    };
    if Properties(&info.properties).flag(NEEDS_APPROVAL)? != Some(true) {
        return Ok(());
    }
    let fault = match audit.get(Audit::APPROVED_BY) {
        None => "this one has none",
        Some(approver) if NameCase::Ignore.same(approver, requester) => {
            "nobody can approve their own request"
        }
        Some(_) => return Ok(()),
    };
    Err(Error::invalid(format!(
        "an erasure from {} needs an approver other than its requester: {fault}",
        info.name
    ))
    .with_hint(format!("give --approved-by; the table has {NEEDS_APPROVAL}")))
}
