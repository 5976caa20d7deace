//! What the table has to hold, and what each statement may report.
//!
//! The model runs a statement at the instant that its commit lands, whatever its sender believes.
//! So the order of the commits is the serial order, and each is checked as it happens.

use std::sync::Arc;

use itertools::Itertools;
use rowmark_table::{AsOf, Change, ErrorKind, Result, RowCounts};

use crate::audit::{Auditor, LogReplay, Reading};
use crate::link::World;
use crate::scenario::Format;
use crate::statement::{Dml, IDS, Row, Statement};
use crate::store::{Call, Reply};

pub struct Model {
    world: Arc<World>,
    format: Format,
    auditor: Auditor,
    log: LogReplay,
    /// One for each commit.
    states: Vec<State>,
    pub head: Reading,
    records: Vec<Record>,
}

struct State {
    version: i64,
    rows: Vec<Row>,
    /// When its statement began, which is no later than any time that the table records for it.
    since_ms: i64,
}

struct Record {
    statement: Statement,
    began_ms: i64,
    /// The state that was the head then.
    began_on: usize,
    landed: Option<RowCounts>,
    /// It has reported an outcome after which nothing may land.
    is_closed: bool,
}

impl Model {
    /// Of a table that was just created.
    pub async fn new(world: &Arc<World>, format: Format) -> Self {
        let mut log = LogReplay::default();
        let first = Call::Read(format!("{}/_delta_log/{:020}.json", crate::scenario::LOCATION, 0));
        if let Reply::Content(commit) = world.apply(&first) {
            log.apply(&commit);
        }
        let mut model = Self {
            world: world.clone(),
            format,
            auditor: Auditor::new(world, format),
            log,
            states: Vec::new(),
            head: Reading { files: Vec::new(), rows: Vec::new() },
            records: Vec::new(),
        };
        model.advance(Dml::Insert(0..IDS).effect(&[]).born, world.now_ms()).await;
        model
    }

    /// Statements are numbered in the order of these calls.
    pub fn begin(&mut self, statement: Statement) {
        let (began_ms, began_on) = (self.world.now_ms(), self.states.len() - 1);
        self.records.push(Record { statement, began_ms, began_on, landed: None, is_closed: false });
    }

    /// Whether a call that succeeded made a commit. The name of one that was trimmed from the log
    /// can be taken again, but that changes nothing.
    pub fn is_landing(&self, call: &Call) -> bool {
        call.is_commit() && call.log_entry().is_none_or(|it| it.0 == self.log.next_version)
    }

    pub async fn land(&mut self, number: usize, call: &Call) {
        if let Some((_, actions)) = call.log_entry() {
            self.log.apply(actions);
        }
        let record = &mut self.records[number];
        let effect = record.statement.effect(&self.head.rows);
        let is_again = record.landed.replace(effect.counts).is_some();
        let may_repeat = matches!(record.statement, Statement::Clean(_));
        assert!(!is_again || may_repeat, "statement {number} was committed twice");
        assert!(!record.is_closed, "statement {number} was committed after it reported otherwise");
        let since_ms = record.began_ms;
        self.advance(effect.on(&self.head.rows), since_ms).await;
    }

    pub fn check_deletion(&self, location: &str) {
        assert!(!self.head.needs(location), "{location} was deleted while the table needs it");
    }

    pub fn finish(&mut self, number: usize, outcome: &Result<Option<Arc<Change>>>) {
        let record = &mut self.records[number];
        // A clean-up commits several times, and may stop in between.
        if matches!(record.statement, Statement::Clean(_)) {
            return;
        }
        match (outcome, record.landed) {
            (Err(error), _) if error.kind() == ErrorKind::CommitUnknown => return,
            (Err(error), Some(_)) => panic!("statement {number} was committed, but said: {error}"),
            (Err(_), None) | (Ok(None), _) => {}
            (Ok(Some(change)), Some(counts)) => {
                assert_eq!(change.rows, counts, "statement {number} miscounts its rows");
            }
            (Ok(Some(change)), None) => {
                let is_draft = matches!(record.statement, Statement::SetProperty);
                let claims_nothing = change.is_empty() && change.rows.affected() == 0 && !is_draft;
                assert!(claims_nothing, "the acknowledged commit of statement {number} is lost");
                let effect = |state: &State| record.statement.effect(&state.rows).counts.affected();
                let could_idle = self.states[record.began_on..].iter().any(|it| effect(it) == 0);
                assert!(could_idle, "statement {number} did nothing, though it always had rows");
            }
        }
        record.is_closed = true;
    }

    /// Reads every version as a new process would. Those since `kept_since_ms` have to be there,
    /// and so has every snapshot that Iceberg still lists: only a log outlives its files.
    pub async fn check_history(&self, kept_since_ms: i64) {
        let auditor = Auditor::new(&self.world, self.format);
        let head = auditor.open(AsOf::Head).await.expect("the head cannot be opened");
        assert_rows(&auditor.read(&*head).await.expect("the head is unreadable"), &self.head.rows);

        for State { version, rows, since_ms } in self.states.iter().unique_by(|it| it.version) {
            let is_kept = *since_ms >= kept_since_ms;
            let snapshot = match auditor.open(AsOf::Version(*version)).await {
                Err(_) if !is_kept => continue,
                opened => opened.unwrap_or_else(|error| panic!("version {version}: {error}")),
            };
            match auditor.read(&*snapshot).await {
                Ok(reading) => assert_rows(&reading, rows),
                Err(_) if !is_kept && self.format == Format::Delta => {}
                Err(error) => panic!("version {version}: {error}"),
            }
        }
    }

    async fn advance(&mut self, rows: Vec<Row>, since_ms: i64) {
        let head = self.auditor.open(AsOf::Head).await.expect("the head cannot be opened");
        self.head = self.auditor.read(&*head).await.expect("the head is unreadable");
        assert_rows(&self.head, &rows);
        self.states.push(State { version: head.info().version.unwrap(), rows, since_ms });
    }
}

fn assert_rows(reading: &Reading, expected: &[Row]) {
    let (mut revived, mut lost) = (Vec::new(), Vec::new());
    for pair in reading.rows.iter().merge_join_by(expected, Ord::cmp) {
        match pair.left_and_right() {
            (Some(row), None) => revived.push(row),
            (None, Some(row)) => lost.push(row),
            _ => {}
        }
    }
    assert!(revived.is_empty() && lost.is_empty(), "rows revived: {revived:?}, lost: {lost:?}");
}
