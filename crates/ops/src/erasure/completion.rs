//! Taking requests through their states, all of them together.

use std::collections::{BTreeSet, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_engine::{Context, Engine};
use rowmark_table::{
    Audit, DeleteFamily, Error, ErrorKind, Filter, Result, Retention, delete_with_checksum,
};

use super::journal::Journal;
use super::steps::{Hide, Prefixes, Purge, Scrub, name_prefix};
use super::subject::{Case, Subject};
use super::survey::{Finding, Kind, Purpose, Standing, Survey, Surveyor};
use super::{Eraser, Outcome, Owners, Report, Request, State};
use crate::cleanup::Cleaner;
use crate::deletes::retire;
use crate::stream::commit_with_ledger;

/// An undisturbed run needs up to six. Each further one makes up for another writer's commit.
const MAX_ROUNDS: usize = 24;
const CONCURRENT_REQUESTS: usize = 16;

pub(super) struct Completion<'a> {
    eraser: &'a Eraser<'a>,
    engine: &'a Engine,
    journal: &'a Journal,
    surveyor: Surveyor<'a>,
    /// The latest.
    survey: Survey,
    requests: Vec<Request>,
    /// For each request, what has stopped it.
    obstacles: Vec<Vec<String>>,
    /// For the commits.
    context: Context,
    has_left_tombstones: bool,
    has_scrubbed: bool,
}

impl<'a> Completion<'a> {
    pub async fn start(
        eraser: &'a Eraser<'a>,
        engine: &'a Engine,
        journal: &'a Journal,
        cases: Vec<Case>,
        purpose: Purpose,
    ) -> Result<Self> {
        let requests = cases.iter().map(|case| case.request.clone()).collect_vec();
        let reads = requests.iter().map(|request| journal.files_of(request)).collect_vec();
        let names = stream::iter(reads).buffered(CONCURRENT_REQUESTS).try_collect().await?;
        let head = eraser.head().await?;
        let mut surveyor =
            Surveyor::new(eraser, engine, journal, cases.into(), names, purpose, head.info())?;

        let mut context = eraser.cleaner.context.clone();
        for fact in Audit::STATED {
            let mut texts =
                requests.iter().filter_map(|it| it.authorisation.facts.get(fact)).unique();
            let several = |_| "several: see the requests";
            if let Some(first) = texts.next() {
                context.audit.set(fact, texts.next().map_or(first, several));
            }
        }
        context.audit.set(Audit::ERASURE, &requests.iter().map(Request::id).join(","));
        surveyor.needles.redact(&mut context.audit);
        let (survey, obstacles) = (surveyor.survey().await?, vec![Vec::new(); requests.len()]);
        let (has_left_tombstones, has_scrubbed) = (false, false);
        Ok(Self {
            eraser,
            engine,
            journal,
            surveyor,
            survey,
            requests,
            obstacles,
            context,
            has_left_tombstones,
            has_scrubbed,
        })
    }

    /// What it will take to complete a request.
    pub async fn forecast(&mut self, case: usize) -> Result<Outcome> {
        let (request, survey) = (&mut self.requests[case], &self.survey);
        if request.state == State::Authorised {
            request.authorisation.rows = request.authorisation.rows.max(survey.live_counts[case]);
        }
        let findings = survey.findings.iter().filter(|it| it.owners.contains(&case)).collect_vec();
        let lost: HashSet<_> = findings.iter().flat_map(|it| &it.versions).collect();
        let versions =
            survey.head.commits().await?.into_iter().rev().map(|commit| commit.version).unique();
        // A log can have no gap, and a purge names the file once more.
        let last = match findings.iter().any(|it| it.standing == Standing::Live) {
            true => survey.head.info().version,
            false => lost.iter().copied().max().copied(),
        };
        let is_log = survey.head.cleaning_rules()?.history_guards_commits;
        let lost_versions =
            versions.filter(|it| lost.contains(it) || is_log && Some(*it) <= last).collect();
        Ok(Outcome {
            request: request.clone(),
            files: findings.len() as u64,
            lost_versions,
            obstacles: [self.holders(case, true).await?, self.waits(case)].concat(),
            is_unknown: false,
            warnings: Vec::new(),
        })
    }

    pub fn has_found_rows(&self) -> bool {
        self.surveyor.has_found_rows()
    }

    /// Of a list of which some do match.
    pub fn unmatched_keys(&self, case: usize) -> Option<usize> {
        Some(self.surveyor.unmatched_keys(case)).filter(|count| *count > 0 && self.has_found_rows())
    }

    pub async fn authorise(&mut self, case: usize, subject: &Subject) -> Result<()> {
        if self.survey.live_counts[case] > 0 {
            self.survey.head.write_rules()?.removal_refusal.map_or(Ok(()), Err)?;
        }
        self.journal.authorise(&mut self.requests[case], subject).await
    }

    /// Returns each request with what has stopped it. Unless `completes`, it only hides the rows.
    pub async fn run(mut self, completes: bool) -> Result<Vec<(Request, Vec<String>)>> {
        let outcome = self.take_steps(completes).await;
        self.engine.env().cache.clear();
        outcome.map_err(|error| {
            let (ids, state) = (
                self.requests.iter().map(Request::id).join(", "),
                self.requests.iter().map(|it| it.state).min(),
            );
            let cause = if error.kind() == ErrorKind::Cancelled {
                "the statement was cancelled"
            } else {
                error.message()
            };
            let state = state.unwrap_or(State::Authorised);
            Error::new(
                error.kind(),
                format!("the erasure {ids} is {state}, and stopped there: {cause}"),
            )
            .with_hint(
                error.hint().unwrap_or("`rowmark erasures TABLE --complete` goes on with it"),
            )
        })?;
        Ok(self.requests.into_iter().zip(self.obstacles).collect())
    }

    async fn take_steps(&mut self, completes: bool) -> Result<()> {
        for _ in 0..MAX_ROUNDS {
            self.note_files().await?;
            if !self.hide().await? {
                if !completes {
                    return Ok(());
                }
                for case in self.active() {
                    self.obstacles[case] = self.holders(case, self.is_head_clean(case)).await?;
                }
                if !self.purge().await? && !self.clean().await? && self.verify().await? {
                    return Ok(());
                }
            }
            self.survey = self.surveyor.survey().await?;
        }
        Err(Error::new(ErrorKind::Conflict, "other writers keep bringing the subject back"))
    }

    /// Before anything is deleted: it will be all that tells which metadata described those files.
    async fn note_files(&mut self) -> Result<()> {
        let new = self.surveyor.learn(&self.survey);
        let requests = self.requests.iter().zip(&new).filter(|(_, hashes)| !hashes.is_empty());
        let writes = requests
            .map(|(request, hashes)| self.journal.note_files(request, hashes))
            .collect_vec();
        stream::iter(writes).buffer_unordered(CONCURRENT_REQUESTS).try_collect().await
    }

    /// Each step returns whether it had anything to do. If not, the requests have reached its state.
    async fn hide(&mut self) -> Result<bool> {
        let (rows, keys) = (self.survey.live_rows.clone(), self.survey.stream_keys.clone());
        if rows.is_empty() && (keys.is_empty() || self.has_left_tombstones) {
            return self.reach(State::Hidden).await;
        }
        let mut prefixes = self.prefixes(&(0..self.requests.len()).collect());
        prefixes.retain(|path, _| rows.contains_key(path));
        let (hide, eraser) = (Hide { journal: self.journal, rows, prefixes, keys }, self.eraser);
        commit_with_ledger(self.engine, eraser.name, eraser.cleaner.table, &hide, &self.context)
            .await?;
        self.has_left_tombstones = true;
        Ok(true)
    }

    async fn purge(&mut self) -> Result<bool> {
        let (Self { engine, context, .. }, name) = (&*self, self.eraser.name);
        let prefixes = self.prefixes(&self.active());
        if !prefixes.is_empty() {
            return engine.maintain(name, &Purge(prefixes), context).await.map(|_| true);
        }
        let live = self.findings().filter(|it| it.standing == Standing::Live);
        let paths: HashSet<_> = live.flat_map(|it| &it.spellings).collect();
        if paths.is_empty() {
            return self.reach(State::Purged).await;
        }
        for family in [DeleteFamily::Equality, DeleteFamily::Positional] {
            let deletes =
                self.survey.head.survey_deletes(family, &Filter::True).await?.deletes.into_iter();
            let chosen =
                deletes.map(|delete| delete.id).filter(|id| paths.contains(&id.path)).collect_vec();
            if !chosen.is_empty() {
                retire(engine, name, family, &chosen, context).await?;
            }
        }
        Ok(true)
    }

    async fn clean(&mut self) -> Result<bool> {
        let versions: BTreeSet<_> = self.findings().flat_map(|it| &it.versions).copied().collect();
        let is_told = self.findings().any(|it| it.kind == Kind::Metadata && it.is_named);
        let is_told_by_head =
            self.survey.head.info().version.is_some_and(|head| versions.contains(&head));
        if is_told && !self.has_scrubbed || is_told_by_head {
            self.engine
                .maintain(
                    self.eraser.name,
                    &Scrub(self.survey.spellings_of(&self.active())),
                    &self.context,
                )
                .await?;
            self.has_scrubbed = true;
            // Only the next round asks whether one of them holds a version that would go.
            if !self.survey.references.is_empty() {
                return Ok(true);
            }
        }
        if !versions.is_empty() {
            let cleaner = Cleaner {
                context: &self.context,
                folders_of_others: Vec::new(),
                ..self.eraser.cleaner
            };
            return cleaner.forget(versions.into_iter().collect()).await.map(|_| true);
        }
        let doomed = self.findings().filter(|it| it.standing == Standing::Free).collect_vec();
        if doomed.is_empty() {
            for case in self.active() {
                self.obstacles[case] = self.waits(case);
            }
            return self.reach(State::Cleaned).await;
        }
        if is_told {
            // The newest checkpoint may be among them.
            let head = self.eraser.head().await?;
            head.write_checkpoint(head.info().version.unwrap_or_default()).await?;
        }
        for files in doomed.chunk_by(|one, next| one.kind == next.kind) {
            let deletes = files.iter().map(|finding| self.remove(finding)).collect_vec();
            let at_once = if files[0].kind == Kind::Folder { 1 } else { CONCURRENT_REQUESTS };
            stream::iter(deletes).buffered(at_once).try_collect::<()>().await?;
        }
        Ok(true)
    }

    /// Returns whether all is over. Otherwise something has come since the last survey.
    async fn verify(&mut self) -> Result<bool> {
        let active = self.active();
        if active.is_empty() {
            return Ok(true);
        }
        self.engine.env().cache.clear();
        let survey = self.surveyor.afresh(Purpose::Verification).survey().await?;
        if survey.findings.iter().any(|finding| !finding.owners.is_disjoint(&active)) {
            // Statistics that hide a row have misled the surveys so far.
            self.surveyor = self.surveyor.afresh(Purpose::Distrust);
            return Ok(false);
        }
        let (journal, requests) = (self.journal, self.requests.iter_mut().enumerate());
        let closings = requests.filter(|(case, _)| active.contains(case)).map(|(case, request)| {
            let report = Report::of(&survey, case, request);
            async move { journal.close(request, &report).await }
        });
        stream::iter(closings.collect_vec())
            .buffer_unordered(CONCURRENT_REQUESTS)
            .try_collect::<()>()
            .await?;
        Ok(true)
    }

    async fn reach(&mut self, state: State) -> Result<bool> {
        let (active, journal, requests) =
            (self.active(), self.journal, self.requests.iter_mut().enumerate());
        let writes = requests
            .filter(|(case, _)| active.contains(case))
            .map(|(_, it)| journal.advance(it, state));
        stream::iter(writes.collect_vec())
            .buffer_unordered(CONCURRENT_REQUESTS)
            .try_collect::<()>()
            .await?;
        Ok(false)
    }

    async fn remove(&self, finding: &Finding) -> Result<()> {
        let storage = self.engine.env().storage.as_ref();
        match finding.kind {
            _ if self.context.cancel.is_cancelled() => Err(Error::cancelled()),
            Kind::Folder => storage.delete_if_empty(&finding.location).await,
            Kind::Record => self.surveyor.redact_record(&finding.location).await,
            _ => delete_with_checksum(storage, &finding.location).await,
        }
    }

    /// Until then a branch or tag stops nothing, so that there is a version to move it to.
    fn is_head_clean(&self, case: usize) -> bool {
        let head = self.survey.head.info().version;
        let mut findings = self.survey.findings.iter().filter(|it| it.owners.contains(&case));
        !findings.any(|it| {
            it.standing == Standing::Live || head.is_some_and(|head| it.versions.contains(&head))
        })
    }

    /// What keeps the files of a case, and is not ours to drop.
    async fn holders(&self, case: usize, with_references: bool) -> Result<Vec<String>> {
        let (head, id) = (&self.survey.head, self.requests[case].id());
        let findings =
            self.survey.findings.iter().filter(|it| it.owners.contains(&case)).collect_vec();
        let mut causes = Vec::new();
        if findings.iter().any(|finding| finding.kind != Kind::Record) {
            let nothing = Retention { is_exact: true, ..Retention::default() };
            let refusal = head.cleaning_rules()?.refusal.or(head.expiry(&nothing).await.err());
            causes.extend(refusal.map(|error| error.message().to_owned()));
        }
        for (name, reference) in self.survey.references.iter().filter(|_| with_references) {
            if findings
                .iter()
                .any(|finding| reference.version.is_some_and(|it| finding.versions.contains(&it)))
            {
                causes.push(format!(
                    "the {} `{name}` holds the subject; drop it, or move it to the present version",
                    reference.kind
                ));
            }
        }
        let foreign = findings.iter().filter(|finding| finding.standing == Standing::Foreign);
        causes.extend(
            foreign.map(|it| {
                format!("{} {}, and is not this table's to delete", it.location, it.cause)
            }),
        );
        Ok(causes
            .iter()
            .map(|cause| format!("the request {id} cannot be completed: {cause}"))
            .collect())
    }

    /// The files of a case that nothing names, but that cannot be deleted yet.
    fn waits(&self, case: usize) -> Vec<String> {
        let id = self.requests[case].id();
        let findings = self.survey.findings.iter().filter(|it| it.owners.contains(&case));
        let is_next =
            !findings.clone().any(|it| it.standing == Standing::Live || !it.versions.is_empty());
        let wait = |finding: &Finding| {
            let why = match finding.standing {
                Standing::Young(until_ms) => {
                    let until = until_ms.and_then(chrono::DateTime::from_timestamp_millis);
                    let until =
                        until.map(|it| format!(", so it stays until {}", it.format("%F %R UTC")));
                    format!(
                        "may belong to a writer that has yet to commit{}",
                        until.unwrap_or_default()
                    )
                }
                Standing::Needed if is_next && finding.kind != Kind::Folder => {
                    "the table needs it".into()
                }
                _ => return None,
            };
            Some(format!(
                "the request {id} stays open: {} {}, and {why}",
                finding.location, finding.cause
            ))
        };
        findings.filter_map(wait).collect()
    }

    /// Those that nothing has stopped.
    fn active(&self) -> Owners {
        self.obstacles.iter().positions(Vec::is_empty).collect()
    }

    fn findings(&self) -> impl Iterator<Item = &Finding> {
        let active = self.active();
        self.survey.findings.iter().filter(move |finding| !finding.owners.is_disjoint(&active))
    }

    /// Of the live data files that hold one of `cases`.
    fn prefixes(&self, cases: &Owners) -> Prefixes {
        let files = self
            .survey
            .findings
            .iter()
            .filter(|it| it.standing == Standing::Live && it.kind == Kind::Rows);
        let owned = files.filter_map(|it| {
            Some((it, name_prefix(self.requests[*it.owners.intersection(cases).next()?].id())))
        });
        owned
            .flat_map(|(file, prefix)| {
                file.spellings.iter().map(move |path| (path.clone(), prefix.clone()))
            })
            .collect()
    }
}
