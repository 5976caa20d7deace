//! A table's past and its vital statistics, in the terms of the model.

mod foreign;
pub(crate) mod ours;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use rowmark_table::{Audit, CommitRecord, Details, Result};

use crate::context::Context;
use crate::manifest::{manifests_of, read_manifests};
use crate::metadata::{StoredSnapshot, TableMetadata};

pub(crate) const RESTORE: &str = "RESTORE";

/// What a summary says of the statement behind its snapshot.
struct Statement {
    operation: &'static str,
    /// Whether a `WRITE` appends or overwrites.
    mode: Option<&'static str>,
    metrics: BTreeMap<&'static str, u64>,
}

/// The moment at which a snapshot became the current one.
#[derive(Clone, Copy)]
struct Step {
    id: i64,
    time_ms: i64,
}

/// The commits that led to `state`, newest first.
pub(crate) fn commits(
    state: Option<&StoredSnapshot>,
    metadata: &TableMetadata,
    limit: Option<usize>,
) -> Vec<CommitRecord> {
    let snapshots: HashMap<i64, &StoredSnapshot> =
        metadata.snapshots.iter().map(|it| (it.snapshot_id, it.as_ref())).collect();
    let steps = steps_to(state.map(|it| it.snapshot_id), metadata, &snapshots);

    // Going back leaves no mark but an entry in the log, for a snapshot that was made earlier.
    let goes_back = |from: Step, to: Step| {
        snapshots.get(&to.id).is_some_and(|it| it.timestamp_ms < from.time_ms.min(to.time_ms))
            && !metadata.ancestors(Some(to.id)).contains(&from.id)
    };
    let (mut seen, mut previous) = (HashSet::new(), None);
    let steps = steps.into_iter().map(|step| {
        let from = previous.replace(step);
        (step, !seen.insert(step.id) || from.is_some_and(|from| goes_back(from, step)))
    });
    let record = |(Step { id, time_ms }, is_restore)| {
        let told = match snapshots.get(&id) {
            _ if is_restore => restore_to(id),
            Some(snapshot) => commit_of(snapshot),
            None => CommitRecord::default(),
        };
        CommitRecord { version: id, time_ms, ..told }
    };
    steps.collect_vec().into_iter().rev().take(limit.unwrap_or(usize::MAX)).map(record).collect()
}

/// Oldest first. The log is optional, and has only the main branch: else the ancestors have to do.
fn steps_to(
    state: Option<i64>,
    metadata: &TableMetadata,
    snapshots: &HashMap<i64, &StoredSnapshot>,
) -> Vec<Step> {
    let log = metadata.snapshot_log.iter();
    let mut steps =
        log.map(|it| Step { id: it.snapshot_id, time_ms: it.timestamp_ms }).collect_vec();
    let Some(id) = state else { return steps };
    let end = if state == metadata.current_id() {
        steps.iter().rposition(|step| step.id == id)
    } else {
        steps.iter().position(|step| step.id == id)
    };
    if let Some(end) = end {
        steps.truncate(end + 1);
        return steps;
    }
    let made = |id| Some(Step { id, time_ms: snapshots.get(&id)?.timestamp_ms });
    steps = metadata.ancestors(state).unique().filter_map(made).collect();
    steps.reverse();
    steps
}

fn restore_to(id: i64) -> CommitRecord {
    CommitRecord {
        operation: Some(RESTORE.into()),
        parameters: Some([("version".into(), id.to_string())].into()),
        metrics: Some(BTreeMap::new()),
        ..CommitRecord::default()
    }
}

pub(crate) fn commit_of(snapshot: &StoredSnapshot) -> CommitRecord {
    let name = snapshot.text("engine-name");
    let engine =
        name.map(|name| [name].into_iter().chain(snapshot.text("engine-version")).join("/"));
    let audit = Audit::from_notes(snapshot.notes());
    let commit = CommitRecord {
        version: snapshot.snapshot_id,
        time_ms: snapshot.timestamp_ms,
        user_name: audit.get(Audit::USER).map(str::to_owned),
        engine,
        audit,
        ..CommitRecord::default()
    };
    let Some(Statement { operation, mode, metrics }) =
        ours::read(snapshot).or_else(|| foreign::read(snapshot))
    else {
        return commit;
    };
    CommitRecord {
        operation: Some(operation.into()),
        parameters: Some(mode.map(|mode| ("mode".into(), mode.into())).into_iter().collect()),
        isolation_level: (name == Some(ours::ENGINE_NAME)).then(|| "Serializable".into()),
        metrics: Some(
            metrics.iter().map(|(name, it)| (name.to_string(), it.to_string())).collect(),
        ),
        ..commit
    }
}

pub(crate) async fn details(
    state: Option<&Arc<StoredSnapshot>>,
    context: &Arc<Context>,
) -> Result<Details> {
    // A summary's totals are optional, and its size includes the delete files.
    let list = manifests_of(state, context).await?;
    let data = list.iter().filter(|it| !it.holds_deletes && it.may_have_live_files());
    let manifests = read_manifests(&data.cloned().collect_vec(), context).await?;
    let sizes = manifests.iter().flat_map(|it| it.live()).map(|entry| entry.file.data.size);

    let metadata = &context.metadata;
    let past = state.filter(|it| Some(it.snapshot_id) != metadata.current_id());
    let (files, bytes) =
        sizes.fold((0, 0), |(files, bytes), it| (files + 1, it.saturating_add(bytes)));
    Ok(Details {
        id: metadata.table_uuid.clone(),
        created_ms: metadata.created_ms(),
        modified_ms: Some(past.map_or(metadata.last_updated_ms, |it| it.timestamp_ms)),
        files,
        bytes,
        reader_version: metadata.format_version.into(),
        writer_version: metadata.format_version.into(),
        features: Vec::new(),
    })
}
