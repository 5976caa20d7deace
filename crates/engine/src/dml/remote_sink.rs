//! Running one step on a cluster: each task has its own sink, and reports what that did.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::execution::SendableRecordBatchStream;
use rowmark_spark::Semantics;
use rowmark_sql::Name;
use rowmark_table::{DataFile, Environment, Error, Keyring, Result, TableInfo, WriteRules};
use serde::{Deserialize, Serialize};

use super::marks::Touched;
use super::plan::{Action, Shape, Step};
use super::row_rules::RowRules;
use super::sink::{Destination, Effects, Feed, Sink};
use crate::remote::{Marker, Remote, Task, encode};
use crate::run::Run;
use crate::write::PortableSpec;
use crate::{Context, Engine, Resolver, Settings, Source};

/// A [`Destination`] for another machine.
#[derive(Serialize, Deserialize)]
pub(crate) struct WriteTask {
    shape: Shape,
    files: PortableSpec,
    feed: Option<(PortableSpec, usize)>,
    rules: Option<(TableInfo, WriteRules)>,
    semantics: Semantics,
    allows_repeats: bool,
    marker: Option<Marker>,
}

/// [`Effects`] whose rows all have their files.
#[derive(Serialize, Deserialize)]
struct Report {
    touched: Touched,
    replaced: Touched,
    files: Vec<DataFile>,
    fed: Vec<DataFile>,
    actions: [u64; Action::ALL.len()],
    copied: u64,
}

/// What a table stores as SQL names no other table.
struct NoTables;

/// Only the attempts that the cluster has accepted report, so no other's files are committed.
pub(super) async fn run_step(
    run: &Run<'_>,
    remote: &Remote,
    step: &Step,
    destination: &Destination,
) -> Result<Effects> {
    let task = |marker| {
        Task::Write(Box::new(WriteTask {
            shape: step.shape,
            files: destination.files.portable(),
            feed: destination.feed.as_ref().map(|feed| (feed.files.portable(), feed.columns)),
            rules: destination.rules.as_ref().map(|rules| rules.definition.clone()),
            semantics: run.settings.semantics.clone(),
            allows_repeats: destination.allows_repeats,
            marker,
        }))
    };
    let mut effects = Effects::default();
    for report in remote.reports(step.writes_rows(), task, &run.task_context()).await? {
        let Report { touched, replaced, files, fed, actions, copied } = report;
        destination.files.adopt(files.iter().chain(&fed));
        let mut of_task = Effects { touched, replaced, actions, copied, ..Effects::default() };
        (of_task.written.files, of_task.fed.files) = (files, fed);
        effects.extend(of_task);
    }
    Ok(effects)
}

impl WriteTask {
    /// Returns an encoded [`Report`].
    pub(crate) async fn run(
        self: Box<Self>,
        rows: SendableRecordBatchStream,
        env: Environment,
    ) -> Result<Vec<u8>> {
        if let Some(marker) = &self.marker {
            marker.check(&env).await?;
        }
        let rules = match &self.rules {
            Some((info, rules)) => row_rules(info, rules, self.semantics.clone(), &env).await?,
            None => None,
        };
        let feed = |(files, columns): (PortableSpec, _)| {
            files.rebuild(&env).map(|files| Feed { files, columns })
        };
        let destination = Destination {
            files: self.files.rebuild(&env)?,
            feed: self.feed.map(feed).transpose()?,
            rules: rules.map(Arc::new),
            allows_repeats: self.allows_repeats,
        };
        let Effects { touched, replaced, written, fed, actions, copied } =
            Sink::new(self.shape, &destination, 1).drain(rows).await?;
        let files = written.finish(&destination.files).await?;
        let fed = match &destination.feed {
            Some(feed) => fed.finish(&feed.files).await?,
            None => Vec::new(),
        };
        encode(&Report { touched, replaced, files, fed, actions, copied })
    }
}

async fn row_rules(
    info: &TableInfo,
    rules: &WriteRules,
    semantics: Semantics,
    env: &Environment,
) -> Result<Option<RowRules>> {
    let engine = Engine::new(env.clone(), Settings { semantics, ..Settings::default() })?;
    let (progress, cancel, audit) = Default::default();
    let keyring = Arc::new(Keyring::new(None, None, ""));
    let context = Context { resolver: Arc::new(NoTables), progress, cancel, audit, keyring };
    RowRules::plan(&Run::new(&engine, &context, env.storage.clone()), info, rules).await
}

#[async_trait]
impl Resolver for NoTables {
    async fn resolve(&self, name: &Name) -> Result<Source> {
        Err(Error::internal(format!("an executor was asked for the table {name}")))
    }
}
