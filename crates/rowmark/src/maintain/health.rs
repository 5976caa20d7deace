//! `health` and `health_history`.

use itertools::Itertools;
use rowmark_ops::health::{Debt, Health, Line, Scan, Usage};
use rowmark_ops::maintenance::{Policy, plan};
use rowmark_table::{AsOf, OwnFolder, Properties, Result};

use super::Procedure;
use super::arguments::{Arguments, Kind, Parameter, TABLE};
use crate::Output;
use crate::records::{boolean, count, double, list, string, time};
use crate::session::Execution;

pub(super) const PROCEDURES: &[Procedure] = &[
    Procedure {
        name: "health",
        parameters: &[
            TABLE,
            Parameter::optional("probe", Kind::Boolean),
            Parameter::optional("check", Kind::Boolean),
        ],
        run: |execution, arguments| Box::pin(health(execution, arguments)),
    },
    Procedure {
        name: "health_history",
        parameters: &[TABLE],
        run: |execution, arguments| Box::pin(history(execution, arguments)),
    },
];

async fn health(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let (Execution { engine, context, .. }, found) =
        (execution, execution.scope.table(&arguments.table()?).await?);
    let (mut health, head) = Health::of(engine, found.table.as_ref(), context).await?;
    health.add_write_amplification(head.as_ref()).await?;
    if arguments.is_true("probe") {
        health.probe(engine, head, context).await?;
    }
    // A table that nothing maintains has thresholds all the same.
    let policy = Policy {
        is_enabled: true,
        max_bytes: u64::MAX,
        ..Policy::of(Properties(&health.info.properties))?
    };
    let plan = plan(&health, &policy);
    let row = |line: Option<&Line>| {
        [
            ("metric", string(line.map(|it| it.metric))),
            (
                "value",
                double(line.and_then(|it| it.value).map(|value| (value * 1e6).round() / 1e6)),
            ),
            ("is_estimate", boolean(line.map(|it| it.is_estimate))),
            ("detail", string(line.and_then(|it| it.detail.as_deref()))),
        ]
    };
    let complaints = if arguments.is_true("check") { health.complaints(&plan) } else { Vec::new() };
    Ok(execution
        .records(&row(None), health.report(&plan).iter().map(Some).map(row))?
        .failing(&complaints))
}

async fn history(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let head =
        execution.scope.table(&arguments.table()?).await?.table.snapshot(&AsOf::Head).await?;
    let usage = match OwnFolder::of(head.info(), &execution.scope.env) {
        Ok(own) => Usage::read(&own).await?,
        Err(_) => Usage::default(),
    };
    let time_of = |scan: Option<&Scan>, debt: Option<&Debt>| {
        scan.map(|it| it.time_ms).or(debt.map(|it| it.time_ms))
    };
    let row = |(scan, debt): (Option<&Scan>, Option<&Debt>)| {
        [
            ("recorded_at", time(time_of(scan, debt))),
            ("kind", string(Some(if scan.is_some() { "scan" } else { "debt" }))),
            ("live_rows", count(scan.map(|it| it.rows).or(debt.map(|it| it.live_rows)))),
            ("dead_rows", count(debt.map(|it| it.dead_rows))),
            ("data_files", count(debt.map(|it| it.data_files))),
            ("shape", string(scan.map(|it| it.shape.as_str()))),
            ("scan_ms", double(scan.and_then(|it| it.millis))),
            ("filtered_columns", list(scan.into_iter().flat_map(|it| it.columns.clone()))),
        ]
    };
    let entries = usage
        .scans
        .iter()
        .map(|it| (Some(it), None))
        .chain(usage.debts.iter().map(|it| (None, Some(it))));
    execution.records(
        &row((None, None)),
        entries.sorted_by_key(|(scan, debt)| time_of(*scan, *debt)).map(row),
    )
}
