//! `EXPLAIN` and `EXPLAIN ANALYZE`.

use std::fmt::Write as _;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::physical_plan::{ExecutionPlan, displayable, execute_stream};
use futures::TryStreamExt;
use rowmark_spark::from_datafusion;
use rowmark_sql::{Dml, ast};
use rowmark_table::{Error, Result, RowCounts};

use crate::Settings;
use crate::dml::{self, Write, WritePlan};
use crate::engine::cancellable;
use crate::remote::{Dealt, Remote};
use crate::run::Run;
use crate::scan::describe_scan;
use crate::{Context, Engine, WriteReport};
use datafusion::common::tree_node::TreeNode;

/// An operator's line is cut short here: its expressions can run to pages.
const MAX_LINE_CHARS: usize = 160;

#[derive(Clone, Copy)]
pub enum Explained<'a> {
    Query(&'a ast::Query),
    Change(&'a Dml),
}

pub(crate) struct Timing {
    pub(crate) planning: Duration,
    /// `None` if the statement has not run.
    pub(crate) execution: Option<Duration>,
}

pub(crate) async fn explain(
    engine: &Engine,
    statement: Explained<'_>,
    analyze: bool,
    context: &Context,
) -> Result<String> {
    let started = Instant::now();
    let run = Run::new(engine, context, engine.env.storage.clone());
    match statement {
        Explained::Query(query) => cancellable(context, explain_query(&run, query, analyze)).await,
        Explained::Change(statement) if analyze => {
            let (report, run) = dml::commit(engine, Write::Rows(statement), context).await?;
            let run = run.ok_or_else(|| Error::internal("a statement left no plan"))?;
            let plan = write_plan(&engine.settings, &run.plan, true);
            Ok(format!("{plan}{}{}", outcome(&report), times(&run.timing)))
        }
        Explained::Change(statement) => {
            let plan = cancellable(context, dml::plan(&run, statement)).await?;
            Ok(write_plan(&engine.settings, &plan, false)
                + &times(&Timing { planning: started.elapsed(), execution: None }))
        }
    }
}

async fn explain_query(run: &Run<'_>, query: &ast::Query, analyze: bool) -> Result<String> {
    let started = Instant::now();
    let plan = run.physical(&run.query(query).await?).await?;
    let mut timing = Timing { planning: started.elapsed(), execution: None };
    if analyze {
        let mut batches =
            execute_stream(plan.clone(), run.task_context()).map_err(from_datafusion)?;
        while batches.try_next().await.map_err(from_datafusion)?.is_some() {}
        timing.execution = Some(started.elapsed() - timing.planning);
    }
    let mut text = String::new();
    add_operators(&mut text, &plan, 0, analyze);
    Ok(text + &place(run.settings, &[&plan]) + &times(&timing))
}

fn write_plan(settings: &Settings, plan: &WritePlan, has_run: bool) -> String {
    let mut text = format!("{plan}\n");
    for step in &plan.steps {
        add_operators(&mut text, &step.rows, 1, has_run);
    }
    text + &place(settings, &plan.steps.iter().map(|step| &step.rows).collect::<Vec<_>>())
}

/// Without a cluster it goes without saying.
fn place(settings: &Settings, plans: &[&Arc<dyn ExecutionPlan>]) -> String {
    let Some(address) = settings.cluster.as_ref().map(|cluster| cluster.0.address()) else {
        return String::new();
    };
    let is_job = |plan: &Arc<dyn ExecutionPlan>| Remote::within(plan).is_some();
    if plans.iter().all(|plan| is_job(plan)) {
        format!("Runs on the cluster at {address}\n")
    } else if plans.iter().any(|plan| plan.exists(|it| Ok(is_job(it))).unwrap_or(false)) {
        format!("Runs on the driver, with scans on the cluster at {address}\n")
    } else {
        "Runs on the driver\n".into()
    }
}

fn add_operators(text: &mut String, plan: &Arc<dyn ExecutionPlan>, depth: usize, has_run: bool) {
    if let Some(remote) = Remote::within(plan) {
        let _ = writeln!(text, "{:indent$}On the cluster", "", indent = 2 * depth);
        // Executors keep their counts to themselves.
        return add_operators(text, &remote.plan, depth + 1, false);
    }
    let plan = Dealt::within(plan).map_or(plan, |dealt| &dealt.original);
    let description = describe_scan(plan.as_ref(), has_run).unwrap_or_else(|| {
        let line = displayable(plan.as_ref()).one_line().to_string();
        match line.char_indices().nth(MAX_LINE_CHARS) {
            Some((cut, _)) => format!("{}...", &line[..cut]),
            None => line,
        }
    });
    let mut rows = plan.metrics().filter(|_| has_run).and_then(|metrics| metrics.output_rows());
    for line in description.lines() {
        let rows = rows.take().map(|rows| format!(" (rows: {rows})")).unwrap_or_default();
        // Writing to a string cannot fail.
        let _ = writeln!(text, "{:indent$}{line}{rows}", "", indent = 2 * depth);
    }
    for child in plan.children() {
        add_operators(text, child, depth + 1, has_run);
    }
}

fn outcome(report: &WriteReport) -> String {
    let RowCounts { inserted, updated, deleted } = report.rows;
    let WriteReport {
        data_files_added, data_files_removed, data_files_marked, bytes_written, ..
    } = report;
    format!(
        "Rows: {inserted} inserted, {updated} updated, {deleted} deleted\n\
         Data files: {data_files_added} added, {data_files_removed} removed, {data_files_marked} marked\n\
         Bytes written: {bytes_written}\n"
    )
}

fn times(timing: &Timing) -> String {
    let line = |label: &str, time: Duration| {
        format!("{label} time: {:.1} ms", time.as_secs_f64() * 1000.0)
    };
    let planning = line("Planning", timing.planning);
    match timing.execution {
        Some(execution) => format!("{planning}\n{}", line("Execution", execution)),
        None => planning,
    }
}
