//! `maintain`: a table, or all that lie in a namespace.

use futures::FutureExt;
use itertools::Itertools;
use rowmark_ops::maintenance::{Action, Budget, Maintainer, Status};
use rowmark_ops::parse_duration;
use rowmark_sql::Name;
use rowmark_table::{Error, ErrorKind, Result};
use tokio::sync::OnceCell;

use super::Procedure;
use super::arguments::{Arguments, Kind, Parameter};
use crate::Output;
use crate::records::{Cell, count, string};
use crate::session::Execution;

pub(super) const PROCEDURES: &[Procedure] = &[Procedure {
    name: "maintain",
    parameters: &[
        Parameter::optional("table", Kind::Text),
        Parameter::optional("dry_run", Kind::Boolean),
        Parameter::optional("max_bytes", Kind::Number),
        Parameter::optional("max_time", Kind::Text),
        Parameter::optional("clean_up", Kind::Boolean),
    ],
    run: |execution, arguments| Box::pin(maintain(execution, arguments)),
}];

struct Listing {
    tables: Vec<Name>,
    /// The namespaces that the catalog would not list.
    unlisted: Vec<(Name, Error)>,
}

async fn maintain(execution: &Execution, arguments: Arguments) -> Result<Output> {
    let duration = |text| {
        parse_duration(text).ok_or_else(|| {
            Error::invalid(format!("`max_time` is '{text}', but must be a time such as 10m"))
        })
    };
    let max_ms = arguments.text("max_time").map(duration).transpose()?.unwrap_or(i64::MAX);
    let mut budget = Budget {
        bytes: arguments.number("max_bytes").map_or(u64::MAX, |bytes| bytes.max(0).cast_unsigned()),
        until_ms: execution.scope.env.clock.now_ms().saturating_add(max_ms),
    };
    let target = arguments.has("table").then(|| arguments.table()).transpose()?;
    let (Listing { tables, unlisted }, is_one) = match &target {
        Some(name) => match execution.scope.whole_table(name).await {
            Ok(_) => (Listing { tables: vec![name.clone()], unlisted: Vec::new() }, true),
            Err(error) => (execution.tables_within(&name.parts).await.map_err(|_| error)?, false),
        },
        None => (execution.tables_within(&[]).await?, false),
    };

    let (mut rows, mut failures) = (Vec::new(), Vec::new());
    for (namespace, error) in unlisted {
        failures.push(format!("cannot list {namespace}: {error}"));
        rows.push(row(&namespace.to_string(), None, &Status::Failed(error)));
    }
    for name in &tables {
        let mut taken = Vec::new();
        let failure = match execution
            .maintain_table(name, &arguments, &mut budget, &mut taken)
            .await
        {
            Err(error) if is_one && taken.is_empty() || error.kind() == ErrorKind::Cancelled => {
                return Err(error);
            }
            ended => ended.err().map(|error| (None, Status::Failed(error))),
        };
        let outcomes =
            taken.into_iter().map(|(action, status)| (Some(action), status)).chain(failure);
        for (action, status) in outcomes {
            if let Status::Failed(error) = &status {
                failures.push(format!("cannot maintain {name}: {error}"));
            }
            rows.push(row(&name.to_string(), action.as_ref(), &status));
        }
    }
    let output = execution.records(&row("", None, &Status::Done), rows)?.failing(&failures);
    // The warehouse may be mistyped. A watch is told only in the runs that clean up.
    let finds_none = tables.is_empty() && arguments.boolean("clean_up") != Some(false);
    Ok(output.also_warning(finds_none.then(|| "there is no table to maintain".into())))
}

impl Execution {
    async fn maintain_table(
        &self,
        name: &Name,
        arguments: &Arguments,
        budget: &mut Budget,
        outcomes: &mut Vec<(Action, Status)>,
    ) -> Result<()> {
        let (found, others) = (self.scope.whole_table(name).await?, OnceCell::new());
        let read_once =
            || others.get_or_try_init(|| self.scope.warehouse.folders_of_others(&found));
        let folders_of_others = || read_once().map(|folders| folders.cloned()).boxed();
        let mut cleaner = self.cleaner(&found, arguments.is_true("dry_run"));
        cleaner.checks_retention = true;
        let sweeps = arguments.boolean("clean_up").unwrap_or(true);
        Maintainer {
            engine: &self.engine,
            name,
            cleaner,
            folders_of_others: &folders_of_others,
            sweeps,
        }
        .run(budget, outcomes)
        .await
    }

    /// In a catalog or a namespace, at any depth. With no name, in the current catalog.
    async fn tables_within(&self, parts: &[String]) -> Result<Listing> {
        let ((catalog, root), case) = (self.scope.namespace_levels(parts), self.scope.case());
        let in_catalog = |levels: Vec<String>| Name {
            parts: [vec![catalog.name().to_owned()], levels].concat(),
            place: None,
        };
        let (mut pending, mut names, mut unlisted) = (vec![root.to_vec()], Vec::new(), Vec::new());
        while let Some(namespace) = pending.pop() {
            let children = catalog.list_namespaces(&namespace, case).await;
            let tables = match namespace.is_empty() {
                true => Ok(Vec::new()),
                false => catalog.list_tables(&namespace, case).await,
            };
            let children = children.map(|it| pending.extend(it));
            match tables.map(|it| names.extend(it)).and(children) {
                Err(error) if namespace == root => return Err(error),
                Err(error) => unlisted.push((in_catalog(namespace), error)),
                Ok(()) => {}
            }
        }
        let tables =
            names.into_iter().sorted().map(|it| in_catalog([it.namespace, vec![it.name]].concat()));
        Ok(Listing { tables: tables.collect(), unlisted })
    }
}

fn row(table: &str, action: Option<&Action>, status: &Status) -> [(&'static str, Cell); 10] {
    let (status, error) = match status {
        Status::Planned => ("planned", None),
        Status::Done => ("done", None),
        Status::Deferred => ("deferred", None),
        Status::Failed(error) => ("failed", Some(error.to_string())),
    };
    [
        ("table", string(Some(table))),
        ("action", string(action.map(|it| it.cure.name()))),
        ("partition", string(action.and_then(|it| it.partition.as_deref()))),
        ("status", string(Some(status))),
        ("reason", string(action.map(|it| it.reason.as_str()))),
        ("cost_bytes", count(action.map(|it| it.cost_bytes))),
        ("gain_dead_rows", count(action.map(|it| it.gain.dead_rows))),
        ("gain_files", count(action.map(|it| it.gain.files))),
        ("gain_bytes", count(action.map(|it| it.gain.bytes))),
        ("error", string(error.as_deref())),
    ]
}
