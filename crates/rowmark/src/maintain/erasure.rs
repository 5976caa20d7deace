//! `erase`, `erasures` and `verify`.

use rowmark_catalog::Found;
use rowmark_engine::Context;
use rowmark_ops::cleanup::Cleaner;
use rowmark_ops::erasure::{Eraser, Order, Outcome, Report, ReportLine, Request, Selection};
use rowmark_ops::parse_duration;
use rowmark_sql::Name;
use rowmark_table::{Audit, Error, Result, Type, Value};

use super::Procedure;
use super::arguments::{Arguments, Kind, Parameter, TABLE};
use crate::Output;
use crate::records::{Cell, long, string, time};
use crate::session::Execution;

const WHERE: Parameter = Parameter::optional("where", Kind::Text);
const KEYS: Parameter = Parameter::optional("keys", Kind::Text);
const OPTIONS: Parameter = Parameter::optional("options", Kind::TextMap);

pub(super) const PROCEDURES: &[Procedure] = &[
    Procedure {
        name: "erase",
        parameters: &[
            TABLE,
            WHERE,
            KEYS,
            Parameter::optional(Audit::REASON, Kind::Text),
            Parameter::optional(Audit::REQUESTED_BY, Kind::Text),
            Parameter::optional(Audit::POLICY, Kind::Text),
            Parameter::optional(Audit::APPROVED_BY, Kind::Text),
            Parameter::optional(Audit::AGENT, Kind::Text),
            Parameter::optional(Audit::TICKET, Kind::Text),
            Parameter::optional("due", Kind::Text),
            Parameter::optional("now", Kind::Boolean),
            Parameter::optional("dry_run", Kind::Boolean),
            OPTIONS,
        ],
        run: |execution, arguments| Box::pin(erase(execution, arguments)),
    },
    Procedure {
        name: "erasures",
        parameters: &[TABLE, Parameter::optional("complete", Kind::Boolean)],
        run: |execution, arguments| Box::pin(erasures(execution, arguments)),
    },
    Procedure {
        name: "erasure_report",
        parameters: &[TABLE, Parameter::required("request", Kind::Text)],
        run: |execution, arguments| Box::pin(stored_report(execution, arguments)),
    },
    Procedure {
        name: "verify",
        parameters: &[TABLE, Parameter::required("request", Kind::Text), WHERE, KEYS, OPTIONS],
        run: |execution, arguments| Box::pin(verify(execution, arguments)),
    },
];

impl Execution {
    async fn eraser<'a>(
        &'a self,
        name: &'a Name,
        found: &'a Found,
        context: &'a Context,
    ) -> Result<Eraser<'a>> {
        let cleaner = Cleaner { context, ..self.orphan_cleaner(found, false).await? };
        Ok(Eraser { engine: &self.engine, name, cleaner })
    }
}

async fn erase(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let due = |text| {
        parse_duration(text).ok_or_else(|| {
            Error::invalid(format!("`due` is '{text}', but must be a time such as 30d or 72h"))
        })
    };
    let order = Order {
        selection: selection(&arguments)?
            .ok_or_else(|| Error::invalid("erase needs the argument `where` or `keys`"))?,
        due_ms: arguments.text("due").map(due).transpose()?,
        is_immediate: arguments.is_true("now"),
        is_dry_run: arguments.is_true("dry_run"),
    };
    let mut context = execution.context.clone();
    for (fact, text) in Audit::STATED.iter().filter_map(|fact| Some((fact, arguments.text(fact)?)))
    {
        context.audit.set(fact, text);
    }
    let name = arguments.table()?;
    let found = execution.scope.whole_table(&name).await?;
    let outcome = execution.eraser(&name, &found, &context).await?.erase(&order).await;
    let Outcome { request, files, lost_versions, obstacles, is_unknown, mut warnings } =
        outcome.map_err(Error::unplaced)?;

    let state = request.state.to_string();
    let row = [
        ("request", string(Some(request.id()).filter(|_| !order.is_dry_run))),
        ("state", string(Some(if order.is_dry_run { "dry run" } else { &state }))),
        ("due_at", time(Some(request.authorisation.due_ms))),
        ("num_rows", long(Some(request.authorisation.rows.cast_signed()))),
        ("num_files", long(Some(files.cast_signed()))),
        ("num_lost_versions", long(Some(lost_versions.len() as i64))),
        ("first_lost_version", long(lost_versions.first().copied())),
        ("last_lost_version", long(lost_versions.last().copied())),
    ];
    let mut failures = Vec::new();
    if order.is_immediate { &mut failures } else { &mut warnings }.extend(obstacles);
    if is_unknown {
        let (said, what) = match order.selection.list_name() {
            Some(list) => (&mut failures, format!("none of the keys in {list} matches")),
            None => (&mut warnings, "the condition does not match".to_owned()),
        };
        let recorded = if order.is_dry_run { "" } else { "; the request is recorded all the same" };
        said.push(format!("{what} any row of {}, live or dead{recorded}", found.name));
    }
    Ok(execution.records(&row.clone(), [row])?.with_warnings(warnings).failing(&failures))
}

async fn erasures(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let (name, context) = (arguments.table()?, &execution.context);
    let found = execution.scope.whole_table(&name).await?;
    let mut obstacles = Vec::new();
    if arguments.is_true("complete") {
        obstacles = execution.eraser(&name, &found, context).await?.complete(|_| true).await?;
    }
    let eraser =
        Eraser { engine: &execution.engine, name: &name, cleaner: execution.cleaner(&found, true) };
    let (requests, now_ms) = (eraser.requests().await?, execution.scope.env.clock.now_ms());
    let rows = requests.iter().map(|request| request_row(Some(request), now_ms));
    Ok(execution.records(&request_row(None, now_ms), rows)?.failing(&obstacles))
}

async fn verify(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let (name, id) = (arguments.table()?, arguments.text("request").unwrap_or_default());
    let found = execution.scope.whole_table(&name).await?;
    let eraser = execution.eraser(&name, &found, &execution.context).await?;
    let report =
        eraser.verify(id, selection(&arguments)?.as_ref()).await.map_err(Error::unplaced)?;
    report_rows(execution, &report)
}

async fn stored_report(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let (name, id) = (arguments.table()?, arguments.text("request").unwrap_or_default());
    let found = execution.scope.whole_table(&name).await?;
    let eraser =
        Eraser { engine: &execution.engine, name: &name, cleaner: execution.cleaner(&found, true) };
    let report =
        eraser.requests().await?.into_iter().find(|it| it.id() == id).and_then(|it| it.report);
    report_rows(
        execution,
        &report.ok_or_else(|| {
            Error::not_found(format!("{} has no verified erasure request '{id}'", found.name))
        })?,
    )
}

fn report_rows(execution: &Execution, report: &Report) -> Result<Output> {
    let row = |line: Option<&ReportLine>| {
        [
            ("section", string(line.map(|it| it.section.as_str()))),
            ("item", string(line.map(|it| it.item.as_str()))),
            ("files", long(line.and_then(|it| it.files).map(u64::cast_signed))),
            ("detail", string(line.map(|it| it.detail.as_str()))),
        ]
    };
    let first = report.remains().next().map(|first| match report.remains().count() - 1 {
        0 => format!("the subject remains: {} {}", first.item, first.detail),
        more => format!(
            "the subject remains: {} {}, and the report names {more} more",
            first.item, first.detail
        ),
    });
    Ok(execution.records(&row(None), report.0.iter().map(Some).map(row))?.failing(first.as_slice()))
}

fn selection(arguments: &Arguments) -> Result<Option<Selection>> {
    let options = arguments.pairs("options").into_iter().flatten().collect();
    match (arguments.text("where"), arguments.text("keys")) {
        (Some(_), Some(_)) => Err(Error::invalid("give either `where` or `keys`, and not both")),
        (Some(condition), None) => Ok(Some(Selection::Where(condition.into()))),
        (None, keys) => Ok(keys.map(|path| Selection::Keys(path.into(), options))),
    }
}

fn request_row(request: Option<&Request>, now_ms: i64) -> [(&'static str, Cell); 14] {
    let asked = request.map(|it| &it.authorisation);
    let fact = |name: &'static str| (name, string(asked.and_then(|it| it.facts.get(name))));
    [
        ("request", string(request.map(Request::id))),
        ("state", string(request.map(|it| it.state.to_string()).as_deref())),
        ("state_since", time(request.map(|it| it.state_ms))),
        ("requested_at", time(asked.map(|it| it.time_ms))),
        ("due_at", time(asked.map(|it| it.due_ms))),
        (
            "is_overdue",
            Cell(Type::Boolean, request.map(|it| Value::Boolean(it.is_overdue(now_ms)))),
        ),
        ("subject", string(asked.map(|it| it.shape.as_str()))),
        ("num_rows", long(asked.map(|it| it.rows.cast_signed()))),
        fact(Audit::REQUESTED_BY),
        fact(Audit::APPROVED_BY),
        fact(Audit::REASON),
        fact(Audit::POLICY),
        fact(Audit::TICKET),
        fact(Audit::AGENT),
    ]
}
