//! What each commit did to the table's files.

mod trace;

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use itertools::Itertools;
use rowmark_table::{
    CommitRecord, Error, ErrorKind, Filter, LiveFile, Marking, Past, Result, Start, Step, Trace,
};

use crate::context::Context;
use crate::manifest::{Status, manifests_of, read_manifests};
use crate::metadata::StoredSnapshot;
use crate::snapshot::IcebergSnapshot;
use crate::{history, plan};

#[async_trait]
impl Past for IcebergSnapshot {
    async fn commits(&self) -> Result<Vec<CommitRecord>> {
        let metadata = &self.context.metadata;
        let mut commits = history::commits(self.snapshot.as_deref(), metadata, None);
        let made = commits.iter().filter(|it| it.operation.as_deref() != Some(history::RESTORE));
        let made: HashSet<_> = made.map(|commit| commit.version).collect();
        let others = metadata.snapshots.iter().rev().filter(|it| !made.contains(&it.snapshot_id));
        commits.extend(others.map(|snapshot| history::commit_of(snapshot)));
        commits.sort_by_key(|commit| std::cmp::Reverse(commit.time_ms));
        Ok(commits)
    }

    async fn steps(&self, start: Start) -> Result<BoxStream<'static, Result<Step>>> {
        let (context, line) = (self.context.clone(), self.line_from(start)?.into_iter());
        let steps = stream::try_unfold((line, None), move |(mut line, before)| {
            let context = context.clone();
            async move {
                let Some(snapshot) = line.next() else { return Ok(None) };
                let (step, after) = step(&snapshot, before, &context).await?;
                Ok(Some((step, (line, after))))
            }
        });
        Ok(steps.boxed())
    }

    async fn markings(&self, version: i64) -> Result<Vec<Marking>> {
        let context = &self.context;
        let Some(snapshot) = context.metadata.snapshot_by_id(version) else {
            return Ok(Vec::new());
        };
        let list = manifests_of(Some(snapshot), context).await?;
        let new = list.iter().filter(|it| it.holds_deletes && it.added_snapshot_id == version);
        let manifests = read_manifests(&new.cloned().collect_vec(), context).await?;
        let rows_by_path = |status| {
            let entries = manifests.iter().flat_map(|manifest| &manifest.entries);
            let files = entries
                .filter(|it| it.status == status && it.snapshot_id == version)
                .map(|it| &it.file);
            files
                .map(|it| (it.sole_target().unwrap_or(&it.data.path), it.data.row_count))
                .into_grouping_map()
                .sum()
        };
        let (replaced, changes_rows) =
            (rows_by_path(Status::Deleted), snapshot.text("operation") != Some("replace"));
        let marking = |(path, rows): (&str, u64)| Marking {
            path: path.to_owned(),
            rows: if changes_rows {
                rows.saturating_sub(replaced.get(path).copied().unwrap_or(0))
            } else {
                0
            },
            is_first: changes_rows && !replaced.contains_key(path),
        };
        Ok(rows_by_path(Status::Added).into_iter().map(marking).collect())
    }

    async fn trace(&self, location: &str) -> Result<Option<Trace>> {
        match trace::of(location, &self.context).await {
            // Damage to a file that the table needs shows when those are listed.
            Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Unsupported) => {
                Ok(None)
            }
            trace => trace,
        }
    }
}

impl IcebergSnapshot {
    /// Oldest first. The parent of each is still there, unless it has none.
    fn line_from(&self, start: Start) -> Result<Vec<Arc<StoredSnapshot>>> {
        let Context { metadata, name, .. } = self.context.as_ref();
        let ancestors = metadata.ancestors(self.info.version);
        let mut line = ancestors.map_while(|id| metadata.snapshot_by_id(id).cloned()).collect_vec();
        line.reverse();
        let lost_parent = line.first().and_then(|oldest| oldest.parent_snapshot_id);
        let index_of = |id: i64| {
            line.iter().position(|snapshot| snapshot.snapshot_id == id).ok_or_else(|| {
                let end = self.info.version.unwrap_or_default();
                match metadata.snapshot_by_id(id) {
                    Some(_) => Error::invalid(format!(
                        "no line of commits in {name} leads from the snapshot {id} to {end}"
                    )),
                    None => Error::not_found(format!("{name} has no snapshot {id}")),
                }
            })
        };
        let first = match start {
            Start::Beginning => 0,
            Start::Oldest => usize::from(lost_parent.is_some()),
            Start::At(id) => index_of(id)?,
            Start::After(id) => index_of(id)? + 1,
        };
        if let (0, Some(parent), Some(oldest)) = (first, lost_parent, line.first()) {
            let oldest = oldest.snapshot_id;
            return Err(Error::not_found(format!(
                "the changes of {name} up to the snapshot {oldest} are lost: {parent} has expired"
            ))
            .with_hint("start with a later snapshot"));
        }
        Ok(line.split_off(first))
    }
}

/// Takes the files of the parent if they are known, and returns the snapshot's if they are.
async fn step(
    snapshot: &Arc<StoredSnapshot>,
    before: Option<Vec<LiveFile>>,
    context: &Arc<Context>,
) -> Result<(Step, Option<Vec<LiveFile>>)> {
    let commit = history::commit_of(snapshot);
    if snapshot.text("operation") == Some("replace") {
        return Ok((Step { commit, ..Step::default() }, None));
    }
    let files_of = async |snapshot| {
        let plan = plan::plan(snapshot, &Filter::True, context).await?;
        plan.check_files_are_distinct(&context.name).map(|()| plan.files)
    };
    let parent = snapshot.parent_snapshot_id.and_then(|id| context.metadata.snapshot_by_id(id));
    let before = match before {
        Some(files) => files,
        None => files_of(parent).await?,
    };
    let after = files_of(Some(snapshot)).await?;
    Ok((Step::between(commit, &before, &after), Some(after)))
}
