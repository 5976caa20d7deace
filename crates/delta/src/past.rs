//! What each commit did to the table's files.

mod markings;
mod trace;

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use itertools::Itertools;
use rowmark_table::{
    AsOf, CommitRecord, Error, Filter, LiveFile, Marking, Past, Result, Snapshot, Start, Step,
    Trace,
};

use crate::action::{Actions, Add, FileAction};
use crate::definition::{Definition, change_type_field};
use crate::history::Timeline;
use crate::log::Log;
use crate::plan::plan;
use crate::snapshot::DeltaSnapshot;
use crate::state::{Files, State};

/// Replays commits, and keeps no more of the table than its files.
struct Walk {
    log: Arc<Log>,
    /// Of the last state, by which all files are read.
    definition: Arc<Definition>,
    /// Those that the files so far were written under.
    partition_columns: Vec<String>,
    files: Files,
    commits: std::vec::IntoIter<CommitRecord>,
}

#[async_trait]
impl Past for DeltaSnapshot {
    async fn commits(&self) -> Result<Vec<CommitRecord>> {
        self.history(None).await
    }

    async fn steps(&self, start: Start) -> Result<BoxStream<'static, Result<Step>>> {
        let (log, last) = (&self.log, self.committed()?);
        let first = self.first_step(start, last).await?;
        let before = match first {
            0 => None,
            _ => Some(log.state_at(&AsOf::Version(first - 1)).await?),
        };
        let versions = (first..=last.version).collect_vec();
        let commits = Timeline::of(last, log).await?.records_of(&versions).await?;
        if commits.len() < versions.len() {
            let name = &log.name;
            return Err(Error::not_found(format!("the log of {name} has a gap after {first}")));
        }
        let columns = before.as_ref().map(|it| it.definition.partition_columns().to_vec());
        let walk = Walk {
            log: log.clone(),
            definition: last.definition.clone(),
            partition_columns: columns.unwrap_or_default(),
            files: before.map(|it| it.files.undecoded()).unwrap_or_default(),
            commits: commits.into_iter(),
        };
        let steps = stream::try_unfold(walk, |mut walk| async {
            let Some(commit) = walk.commits.next() else { return Ok(None) };
            Ok(Some((walk.step(commit).await?, walk)))
        });
        Ok(steps.boxed())
    }

    async fn markings(&self, version: i64) -> Result<Vec<Marking>> {
        markings::of(version, &self.log).await
    }

    async fn trace(&self, location: &str) -> Result<Option<Trace>> {
        trace::of(location, &self.view.definition, &self.log).await
    }
}

impl DeltaSnapshot {
    async fn first_step(&self, start: Start, last: &State) -> Result<i64> {
        let (name, listing) = (&self.log.name, self.log.list(0).await?);
        let earliest = match listing.commits.contains_key(&0) {
            true => 0,
            false => listing.oldest_readable() + 1,
        };
        let (first, named) = match start {
            Start::Beginning => (0, 0),
            Start::Oldest => return Ok(earliest),
            Start::At(version) => (version, version),
            Start::After(version) => (version.saturating_add(1), version),
        };
        if !(0..=last.version).contains(&named) {
            let last = last.version;
            return Err(Error::not_found(format!(
                "{name} has no version {named} up to the range's last, {last}"
            )));
        }
        if first < earliest {
            return Err(Error::not_found(format!(
                "the changes of {name} before the version {earliest} are lost: its log was cut"
            ))
            .with_hint("start with a later version"));
        }
        Ok(first)
    }
}

impl Walk {
    async fn step(&mut self, commit: CommitRecord) -> Result<Step> {
        let Actions { source, version, metadata, files, feed, .. } =
            self.log.commit(commit.version).await?;
        let corrupt = |fault| Error::corrupt(&source, fault);
        let changes_rows = files.iter().any(|action| match action {
            FileAction::Add(add) => add.data_change,
            FileAction::Remove(remove) => remove.data_change,
        });
        let named = Files::locations(&files, &self.log.root).map_err(corrupt)?;
        let before = self.files.among(&named);
        self.files.apply(files, version, &self.log.root).map_err(corrupt)?;
        let before = if changes_rows { self.describe(&before, version).await? } else { Vec::new() };
        if let Some(metadata) = metadata {
            self.partition_columns = metadata.partition_columns;
        }
        if !changes_rows {
            return Ok(Step { commit, ..Step::default() });
        }
        let after = self.describe(&self.files.among(&named), version).await?;
        let mut step = Step::between(commit, &before, &after);
        if !feed.is_empty() {
            let mut files = Files::default();
            let adds = feed.into_iter().map(|file| FileAction::Add(Add::from(file))).collect();
            files.apply(adds, version, &self.log.root).map_err(corrupt)?;
            step.feed = Some((self.describe(&files, version).await?, change_type_field()));
        }
        Ok(step)
    }

    async fn describe(&self, files: &Files, version: i64) -> Result<Vec<LiveFile>> {
        // A renamed column keeps its physical name, so only their number tells for certain.
        let is_alike = self.partition_columns.len() == self.definition.partition_columns().len()
            && files.iter().all(|it| self.definition.knows_partition(&it.add.partition_values));
        if !is_alike && files.iter().len() > 0 {
            return Err(Error::unsupported(format!(
                "cannot read the changes of {} in version {version}: it was partitioned otherwise",
                self.log.name
            )));
        }
        Ok(plan(files, &Filter::True, &self.definition, &self.log).await?.files)
    }
}
