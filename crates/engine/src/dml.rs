//! Statements that write. Each is planned as a query for the rows that change, with their
//! addresses; [`apply`] runs that query into a `Change`, and the commit loop does the rest.

mod apply;
mod assignments;
mod buffered;
mod copy;
mod definition;
mod delete;
mod duplicates;
mod evolution;
mod feed;
mod fill_fields;
mod insert;
mod key_hashes;
mod keys;
mod marks;
mod merge;
mod ordered;
mod patch;
mod plan;
mod remote_sink;
mod remote_splice;
mod rewrite;
mod routes;
mod row;
mod row_rules;
mod sampled;
mod set_fields;
mod sink;
mod splice;
mod stored_sql;
mod target;
mod update;

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;
use rowmark_sql::{Dml, DmlAction, MergeRows, Name, ast};
use rowmark_table::{
    Audit, Change, Error, Field, LiveFile, Operation, Proposal, Proposer, Reads, Result, RowSet,
    Schema, Snapshot, Storage, Type,
};

pub(crate) use delete::plan_positions;
pub(crate) use duplicates::plan as plan_duplicates;
pub(crate) use fill_fields::FillFields;
pub(crate) use plan::WritePlan;
pub(crate) use remote_sink::WriteTask;
pub(crate) use remote_splice::SpliceTask;
pub use rewrite::{Rewrite, Rewritten, RowOrder};
pub(crate) use rewrite::{alive_in, rewrite_groups};
pub(crate) use set_fields::SetFields;
pub(crate) use target::Target;

use crate::explain::Timing;
use crate::files::Destination;
use crate::run::Run;
use crate::scan::{FileCounts, dead_rows};
use crate::{Context, Drafter, Engine, WriteReport};

#[derive(Clone, Copy)]
pub(crate) enum Write<'a> {
    Rows(&'a Dml),
    Definition { drafter: &'a dyn Drafter, query: Option<&'a ast::Query> },
}

impl Write<'_> {
    /// Whether a row of the target that the statement leaves alone has no say in what it does.
    pub(crate) fn is_row_local(self) -> bool {
        let Self::Rows(Dml { action: DmlAction::Merge(merge), .. }) = self else { return true };
        // A row that is matched keeps its source row from being inserted.
        let of = |rows| merge.clauses.iter().filter(move |clause| clause.rows == rows);
        of(MergeRows::NotMatched).next().is_none()
            || of(MergeRows::Matched).any(|clause| clause.condition.is_none())
    }
}

/// The run of a statement that was committed.
pub(crate) struct FinalRun {
    pub(crate) plan: WritePlan,
    pub(crate) timing: Timing,
    files: FileCounts,
}

struct Statement<'a> {
    engine: &'a Engine,
    write: Write<'a>,
    context: &'a Context,
    latest_run: Mutex<Option<FinalRun>>,
    /// Those of the latest run's draft.
    notices: Mutex<Vec<String>>,
}

pub(crate) async fn commit(
    engine: &Engine,
    write: Write<'_>,
    context: &Context,
) -> Result<(WriteReport, Option<FinalRun>)> {
    let (latest_run, notices) = Default::default();
    let statement = Statement { engine, write, context, latest_run, notices };
    let committed = rowmark_table::commit(&statement, &engine.env, &context.cancel).await?;
    let run = statement.latest_run.into_inner();
    let files = run.as_ref().map(|run| run.files).unwrap_or_default();
    let report = WriteReport {
        files_read: files.read,
        files_skipped: files.skipped,
        notices: statement.notices.into_inner(),
        ..WriteReport::from(&committed)
    };
    Ok((report, run))
}

/// Plans a statement without writing anything. A `MERGE` source or `IN` subquery is read.
pub(crate) async fn plan(run: &Run<'_>, statement: &Dml) -> Result<WritePlan> {
    let target = Target::named(run, &statement.table).await?;
    run.destination.get_or_init(|| Destination::of(statement, target.fields()));
    let qualifier = match &statement.alias {
        Some(alias) => Name { parts: vec![alias.clone()], place: statement.table.place },
        None => statement.table.clone(),
    };
    let rows = || target.rows(run, &qualifier);
    match &statement.action {
        DmlAction::Insert(insert) => insert::plan(run, &target, &statement.table, insert).await,
        DmlAction::Delete { condition } => delete::plan(run, &rows()?, condition.as_deref()).await,
        DmlAction::Update { assignments, condition } => {
            update::plan(run, &rows()?, assignments, condition.as_deref()).await
        }
        DmlAction::Merge(merge) => merge::plan(run, &target, &qualifier, merge).await,
    }
}

#[async_trait]
impl Proposer for Statement<'_> {
    async fn propose(&self, storage: Arc<dyn Storage>) -> Result<Option<Proposal>> {
        *self.latest_run.lock() = None;
        let proposal = self.run(storage).await?;
        *self.notices.lock() = proposal.iter().flat_map(|it| it.base.notices()).collect();
        Ok(proposal)
    }

    fn audit(&self) -> Audit {
        self.context.audit.clone()
    }

    async fn marked_rows(&self, file: &LiveFile) -> Result<Arc<RowSet>> {
        dead_rows(&self.engine.env, file).await
    }
}

impl Statement<'_> {
    async fn run(&self, storage: Arc<dyn Storage>) -> Result<Option<Proposal>> {
        let started = Instant::now();
        let mut run = Run::new(self.engine, self.context, storage.clone());
        let plan = match self.write {
            Write::Rows(statement) => plan(&run, statement).await?,
            Write::Definition { drafter, query: None } => {
                let Some(draft) = drafter.draft(None).await? else { return Ok(None) };
                definition::check(&run, &draft).await?;
                return Ok(Some(definition_only(draft, drafter.operation())));
            }
            Write::Definition { drafter, query: Some(query) } => {
                let mut rows = run.query(query).await?;
                let columns = rows.schema().fields().iter().map(|field| Field::from_arrow(field));
                let columns = columns.map(|column| with_known_type(column?));
                let columns = Schema::new(columns.collect::<Result<_>>()?);
                let Some(draft) = drafter.draft(Some(columns)).await? else { return Ok(None) };
                if run.has_pinned(&draft.info().location).await {
                    // The query reads the table that it replaces. It must not see an older state
                    // than the draft's, or a commit between the two would be lost unnoticed.
                    run = Run::new(self.engine, self.context, storage);
                    rows = run.query(query).await?;
                }
                let target = Target::new(&run, run.pin_snapshot(draft))?;
                insert::plan_first_rows(&run, &target, rows).await?
            }
        };
        let planning = started.elapsed();
        let proposal = carry_out(&run, &plan, self.write.is_row_local(), planning).await?;
        let timing = Timing { planning, execution: Some(started.elapsed() - planning) };
        let files = run.file_counts().await;
        *self.latest_run.lock() = Some(FinalRun { plan, timing, files });
        Ok(Some(proposal))
    }
}

/// Runs a plan that took `planning` to make, and writes its files.
pub(crate) async fn carry_out(
    run: &Run<'_>,
    plan: &WritePlan,
    is_row_local: bool,
    planning: Duration,
) -> Result<Proposal> {
    let target = &plan.target;
    let changes_rows =
        matches!(plan.operation, Operation::Delete | Operation::Update | Operation::Merge);
    let change = apply::apply(run, plan).await;
    if changes_rows {
        // It explains any other error too.
        target.table.check_addresses()?;
    }
    let mut change = change?;
    change.work.planning = planning;
    // Without row ids, nothing else tells which new row is the version of which old one.
    if change.rows.updated > 0 && target.info().row_lineage.is_none() && !plan.matched_by.is_empty()
    {
        change.audit.set(Audit::MATCHED_BY, &serde_json::json!(plan.matched_by).to_string());
    }
    key_hashes::record(run, target, &mut change).await?;

    if changes_rows {
        target.table.skip_if_unplanned().await?;
    }
    if run.reads_by_another_name(&target.table).await {
        target.table.note_metadata_read();
    }
    let (base, retry) = (target.snapshot.clone(), target.rules.retry.clone());
    Ok(Proposal { base, reads: target.table.reads(is_row_local), change, retry })
}

/// A table that we cannot write rows to can still be altered, if only to make it writable.
fn definition_only(draft: Arc<dyn Snapshot>, operation: Operation) -> Proposal {
    let retry = draft.write_rules().map(|rules| rules.retry).unwrap_or_default();
    let change = Change { operation, ..Change::default() };
    Proposal { base: draft, reads: Reads::default(), change, retry }
}

/// An untyped NULL would make a column that most engines cannot read, and none can fill.
fn with_known_type(column: Field) -> Result<Field> {
    if column.descendants().iter().any(|field| field.data_type == Type::Void) {
        let message = format!("the column `{}` holds only NULL, so it has no type", column.name);
        return Err(Error::invalid(message).with_hint("give it one, as in CAST(NULL AS STRING)"));
    }
    Ok(column)
}
