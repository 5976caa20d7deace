//! The scheduler. It lets one thing happen at a time, and waits until every task stands still.
//!
//! The calls made meanwhile are sorted before their fates are drawn. Nothing runs on another
//! thread, so a run depends on its seed alone.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rowmark_table::{Cache, Change, ErrorKind, Result};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::execution::{self, Execution};
use crate::journal::{Journal, Sight};
use crate::link::{Link, Request, World, empty_cache};
use crate::model::Model;
use crate::scenario::{Fault, Format, Scenario, latency_ms, stall_ms};
use crate::statement::{Cleanup, Statement};
use crate::store::{Call, Reply};

const START_MS: i64 = 1_800_000_000_000;
/// Between two rounds. It is longer than any default retention.
const PAUSE_MS: i64 = 40 * 86_400_000;
const ROUNDS: usize = 2;
/// A round that takes longer is stuck.
const ROUND_MS: i64 = 600_000;

pub struct Simulation<'a> {
    world: Arc<World>,
    scenario: Scenario,
    dice: SmallRng,
    model: Model,
    journal: &'a mut Journal,
    /// By time, and then in the order of their planning.
    agenda: BTreeMap<(i64, usize), Event>,
    planned: usize,
    /// Each actor is a process with a cache of its own.
    caches: Vec<Arc<Cache>>,
    runs: Vec<Run>,
    /// No clean-up has been allowed to forget the versions since.
    kept_since_ms: i64,
}

enum Event {
    /// An actor starts the first of so many statements.
    Start {
        actor: usize,
        statements: usize,
    },
    /// A call takes effect.
    Arrive {
        number: usize,
        call: Call,
        caller: Option<oneshot::Sender<Reply>>,
    },
    Answer(oneshot::Sender<Reply>, Reply),
    Crash(usize),
}

struct Run {
    actor: usize,
    statements_left: usize,
    execution: Arc<Execution>,
    /// Until it ends or crashes.
    task: Option<JoinHandle<Result<Option<Arc<Change>>>>>,
    failing_reads: u32,
    met_fault: bool,
    landed_unheard: bool,
    lost_race: bool,
    /// After a lost race, it looked for a metadata file that had been deleted.
    missed_metadata: bool,
}

impl Run {
    /// Without a snapshot, only the metadata files tell a lost race from a repeated request.
    fn has_no_proof_of_loss(&self) -> bool {
        let statement = &self.execution.statement;
        self.missed_metadata && matches!(statement, Statement::SetProperty | Statement::Clean(_))
    }
}

impl<'a> Simulation<'a> {
    /// Panics at the first violation.
    pub async fn run(seed: u64, format: Format, journal: &'a mut Journal) {
        let mut dice = SmallRng::seed_from_u64(seed);
        let scenario = Scenario::new(format, &mut dice);
        journal.trace.push(format!("{scenario:?}"));
        let world = Arc::new(World { now_ms: START_MS.into(), ..World::default() });
        let link = Link::new(&world, None, dice.random());
        let env = link.environment(empty_cache());
        execution::create(scenario.stage(&link, &env).unwrap(), &env).await.unwrap();

        let model = Model::new(&world, format).await;
        let caches = (0..scenario.actors()).map(|_| empty_cache()).collect();
        let (agenda, planned, runs, kept_since_ms) = Default::default();
        let mut simulation = Self {
            world,
            scenario,
            dice,
            model,
            journal,
            agenda,
            planned,
            caches,
            runs,
            kept_since_ms,
        };
        for _ in 0..ROUNDS {
            simulation.round().await;
        }
        simulation.model.check_history(simulation.kept_since_ms).await;
    }

    async fn round(&mut self) {
        let start_ms = self.world.now_ms.fetch_add(PAUSE_MS, Ordering::Relaxed) + PAUSE_MS;
        self.kept_since_ms = start_ms;
        for actor in 0..self.scenario.actors() {
            let statements = self.dice.random_range(1..4);
            self.plan_start(actor, statements);
        }
        while let Some(((time_ms, _), event)) = self.agenda.pop_first() {
            assert!(time_ms < start_ms + ROUND_MS, "the actors make no progress");
            self.world.now_ms.store(time_ms, Ordering::Relaxed);
            match event {
                Event::Arrive { number, call, caller } => {
                    self.arrive(number, call, caller).await;
                    continue;
                }
                Event::Start { actor, statements } => self.start(actor, statements),
                Event::Answer(caller, reply) => drop(caller.send(reply)),
                Event::Crash(number) => self.crash(number),
            }
            stand_still().await;
            self.collect_outcomes().await;
            let mut requests = std::mem::take(&mut *self.world.requests.lock());
            requests.sort_by(|a, b| (a.statement, &a.call).cmp(&(b.statement, &b.call)));
            requests.into_iter().for_each(|request| self.dispatch(request));
        }
        assert!(self.runs.iter().all(|run| run.task.is_none()), "a statement waits for nothing");
    }

    fn start(&mut self, actor: usize, statements: usize) {
        let (number, statement) = (self.runs.len(), self.scenario.statement(actor, &mut self.dice));
        self.note(number, format!("begins as actor {actor}: {statement:?}"));
        if matches!(statement, Statement::Clean(Cleanup::ExpireAll)) {
            self.kept_since_ms = self.world.now_ms();
        }
        self.model.begin(statement.clone());

        let link = Link::new(&self.world, Some(number), self.dice.random());
        let env = link.environment(self.caches[actor].clone());
        let table = self.scenario.format.open(&link, &env);
        let (cancel, proposals) = Default::default();
        let execution = Arc::new(Execution { statement, table, env, cancel, proposals });
        self.runs.push(Run {
            actor,
            statements_left: statements - 1,
            execution: execution.clone(),
            task: Some(tokio::spawn(async move { execution.run().await })),
            failing_reads: 0,
            met_fault: false,
            landed_unheard: false,
            lost_race: false,
            missed_metadata: false,
        });
    }

    /// Draws the fate of a call, and plans what follows from it.
    fn dispatch(&mut self, Request { statement: number, call, caller }: Request) {
        let (run, dice) = (&mut self.runs[number], &mut self.dice);
        if run.task.is_none() {
            return;
        }
        let fault = match call {
            Call::Sleep(millis) => return self.plan(millis, Event::Answer(caller, Reply::Done)),
            _ if call.only_reads() && run.failing_reads > 0 => {
                run.failing_reads -= 1;
                Some(Fault::Refused)
            }
            _ => self.scenario.fault(&call, dice),
        };
        let (soon, later) = (latency_ms(dice), 10 + stall_ms(dice));
        let any_time = [None, Some(soon / 2), Some(later)][dice.random_range(0..3)];
        run.met_fault |= fault.is_some();
        match fault {
            Some(Fault::Outage) => run.failing_reads = dice.random_range(1..16),
            Some(Fault::Cancel) => run.execution.cancel.cancel(),
            _ => {}
        }
        // When the call has an effect that its sender does not hear of, and what it hears instead.
        let (unheard, answer) = match fault {
            None | Some(Fault::Cancel) => (None, None),
            Some(Fault::Repeated) => (Some(soon / 2), None),
            Some(Fault::Refused) => (None, Some(Reply::Refused)),
            Some(Fault::Dropped) => (None, Some(Reply::Silence)),
            Some(Fault::Unanswered) => (Some(soon / 2), Some(Reply::Silence)),
            Some(Fault::Late) => (Some(later), Some(Reply::Silence)),
            Some(Fault::Outage | Fault::Crash) => (any_time, Some(Reply::Silence)),
        };
        if let Some(fault) = fault {
            self.note(number, format!("{call} meets a fault: {fault:?}"));
        }
        if let Some(delay) = unheard {
            self.plan(delay, Event::Arrive { number, call: call.clone(), caller: None });
        }
        if fault == Some(Fault::Crash) {
            self.plan(soon, Event::Crash(number));
        }
        match answer {
            Some(reply) => self.plan(soon, Event::Answer(caller, reply)),
            None => {
                let delay = if unheard.is_some() { soon + later } else { soon };
                self.plan(delay, Event::Arrive { number, call, caller: Some(caller) });
            }
        }
    }

    async fn arrive(&mut self, number: usize, call: Call, caller: Option<oneshot::Sender<Reply>>) {
        let reply = self.world.apply(&call);
        self.note(number, format!("{call}: {reply}"));
        let run = &mut self.runs[number];
        match (&call, &reply) {
            (_, Reply::Done) if self.model.is_landing(&call) => {
                run.landed_unheard = caller.is_none();
                let proposed = run.execution.proposals.lock().last().cloned().unwrap_or_default();
                self.journal.saw(Sight::Commit);
                self.journal.saw(Sight::of_landing(&proposed, &self.model.head));
                self.journal.saw(run.task.is_none().then_some(Sight::OrphanedCommit));
                self.model.land(number, &call).await;
            }
            (_, Reply::Done) => {
                let is_cleaner = matches!(run.execution.statement, Statement::Clean(_));
                self.journal.saw(Sight::of_effect(&call, is_cleaner));
                if let Call::Delete(location) = &call {
                    self.model.check_deletion(location);
                }
            }
            (_, Reply::Taken) if call.is_commit() => {
                run.lost_race = true;
                self.journal.saw(Sight::LostRace);
            }
            (Call::Read(location), Reply::Missing) if location.ends_with(".metadata.json") => {
                run.missed_metadata |= run.lost_race;
            }
            _ => {}
        }
        if let Some(caller) = caller {
            let delay = latency_ms(&mut self.dice);
            self.plan(delay, Event::Answer(caller, reply));
        }
    }

    fn crash(&mut self, number: usize) {
        let run = &mut self.runs[number];
        let Some(task) = run.task.take() else { return };
        task.abort();
        let (actor, statements) = (run.actor, run.statements_left);
        self.caches[actor] = empty_cache();
        self.journal.saw(Sight::Crash);
        self.note(number, "crashes".into());
        self.plan_start(actor, statements);
    }

    async fn collect_outcomes(&mut self) {
        for number in 0..self.runs.len() {
            let Some(task) = self.runs[number].task.take_if(|it| it.is_finished()) else {
                continue;
            };
            let outcome = task.await.expect("a statement panicked");
            let summary = outcome.as_ref().map(|change| change.as_ref().map(|it| it.rows));
            self.note(number, format!("ends: {summary:?}"));
            self.model.finish(number, &outcome);

            let run = &self.runs[number];
            self.journal.saw((run.execution.proposals.lock().len() > 1).then_some(Sight::Rerun));
            match outcome {
                Ok(_) => self.journal.saw(run.landed_unheard.then_some(Sight::FoundOwnCommit)),
                Err(error) => {
                    self.journal.saw(Sight::of_error(&error));
                    let is_explained = match error.kind() {
                        ErrorKind::Unavailable | ErrorKind::Cancelled => run.met_fault,
                        ErrorKind::CommitUnknown if run.has_no_proof_of_loss() => true,
                        ErrorKind::CommitUnknown => run.met_fault || self.may_have_lost_its_base(),
                        ErrorKind::NotFound => self.may_have_lost_its_base(),
                        _ => false,
                    };
                    assert!(is_explained, "statement {number} failed without cause: {error}");
                }
            }
            self.plan_start(run.actor, run.statements_left);
        }
    }

    /// On Iceberg a snapshot expires by its age, even if it was the head a moment ago.
    fn may_have_lost_its_base(&self) -> bool {
        self.runs.iter().any(|run| match run.execution.statement {
            Statement::Clean(Cleanup::Expire) => self.scenario.format != Format::Delta,
            Statement::Clean(Cleanup::ExpireAll) => true,
            _ => false,
        })
    }

    fn plan_start(&mut self, actor: usize, statements: usize) {
        if statements > 0 {
            let delay = self.dice.random_range(0..200);
            self.plan(delay, Event::Start { actor, statements });
        }
    }

    fn plan(&mut self, delay_ms: i64, event: Event) {
        self.planned += 1;
        self.agenda.insert((self.world.now_ms() + delay_ms, self.planned), event);
    }

    fn note(&mut self, number: usize, what: String) {
        let time_ms = (self.world.now_ms() - START_MS) % PAUSE_MS;
        self.journal.trace.push(format!("{time_ms:>6} #{number} {what}"));
    }
}

/// Tokio's paused clock moves on only when no task can run.
#[expect(clippy::disallowed_methods, reason = "this is no time that the actors see")]
async fn stand_still() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}
