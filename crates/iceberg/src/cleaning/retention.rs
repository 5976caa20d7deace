//! Which snapshots and references a table keeps.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use rowmark_table::{Error, Properties, Result, Retention};

use crate::context::Context;
use crate::metadata::{MAIN_BRANCH, STATISTICS_KEYS, StoredSnapshot, TableMetadata};

const DEFAULT_MAX_SNAPSHOT_AGE_MS: i64 = 5 * 86_400_000;

/// What the table's properties ask for, where neither a reference nor the statement does.
pub(crate) struct Policy {
    pub max_snapshot_age_ms: i64,
    min_snapshots: i64,
    max_reference_age_ms: i64,
}

type Snapshots<'a> = HashMap<i64, &'a StoredSnapshot>;

impl Policy {
    pub fn of(properties: Properties) -> Result<Self> {
        let number = |key: &str, least, default| {
            let value = properties.number(&format!("history.expire.{key}"), least..=i64::MAX)?;
            Ok::<_, Error>(value.unwrap_or(default))
        };
        Ok(Self {
            max_snapshot_age_ms: number("max-snapshot-age-ms", 0, DEFAULT_MAX_SNAPSHOT_AGE_MS)?,
            min_snapshots: number("min-snapshots-to-keep", 1, 1)?,
            max_reference_age_ms: number("max-ref-age-ms", 0, i64::MAX)?,
        })
    }
}

/// The table's metadata without what has expired.
pub(super) fn apply(retention: &Retention, context: &Context) -> Result<TableMetadata> {
    let policy = Policy::of(Properties(&context.metadata.properties))?;
    let now_ms = context.env.clock.now_ms();
    let snapshots: Snapshots =
        context.metadata.snapshots.iter().map(|it| (it.snapshot_id, it.as_ref())).collect();

    let mut metadata = context.metadata.as_ref().clone();
    metadata.refs.retain(|name, reference| {
        let max_age_ms = reference.max_ref_age_ms.unwrap_or(policy.max_reference_age_ms);
        let is_young = |it: &&StoredSnapshot| now_ms.saturating_sub(it.timestamp_ms) <= max_age_ms;
        retention.is_exact
            || name == MAIN_BRANCH
            || snapshots.get(&reference.snapshot_id).is_some_and(is_young)
    });
    let mut kept = match retention.is_exact {
        true => snapshots.keys().copied().collect(),
        false => retained(&metadata, &snapshots, retention, &policy, now_ms),
    };
    for id in &retention.versions {
        check_unreferenced(*id, &metadata, &context.name)?;
        kept.remove(id);
    }
    forget_all_but(&kept, &mut metadata);
    Ok(metadata)
}

fn retained(
    metadata: &TableMetadata,
    snapshots: &Snapshots,
    retention: &Retention,
    policy: &Policy,
    now_ms: i64,
) -> HashSet<i64> {
    let mut kept: HashSet<i64> = metadata.refs.values().map(|it| it.snapshot_id).collect();
    let mut on_branches = HashSet::new();
    for branch in metadata.side_branches().chain([MAIN_BRANCH]) {
        let own = metadata.refs.get(branch);
        let age_ms = own.and_then(|it| it.max_snapshot_age_ms);
        let before_ms = age_ms.map_or(retention.before_ms, |age| now_ms.saturating_sub(age));
        let floor_ms = if retention.binds_branches { retention.before_ms } else { i64::MAX };
        let before_ms = before_ms.min(floor_ms);
        let asked = retention.keep_last.map(|count| i64::try_from(count).unwrap_or(i64::MAX));
        let least = own.and_then(|it| it.min_snapshots_to_keep).or(asked);
        let least = least.unwrap_or(policy.min_snapshots).max(1);

        let line = metadata.ancestors(metadata.tip_id(branch)).map_while(|id| snapshots.get(&id));
        // To keep the log is to answer for every time since then. A snapshot that was replaced
        // lately may still have readers, however long ago it was made.
        let was_current = |until_ms: i64| retention.keeps_log && until_ms >= before_ms;
        if branch == MAIN_BRANCH {
            let steps = metadata.snapshot_log.iter().tuple_windows();
            let recent = steps.filter(|(_, next)| was_current(next.timestamp_ms));
            kept.extend(
                recent.map(|(it, _)| it.snapshot_id).filter(|id| snapshots.contains_key(id)),
            );
        }
        let (mut is_keeping, mut until_ms) = (true, i64::MAX);
        for (newer, snapshot) in (0..).zip(line) {
            is_keeping &=
                newer < least || snapshot.timestamp_ms >= before_ms || was_current(until_ms);
            until_ms = snapshot.timestamp_ms;
            kept.extend(is_keeping.then_some(snapshot.snapshot_id));
            on_branches.insert(snapshot.snapshot_id);
        }
    }
    // A snapshot on no branch may be staged, or have been rolled back from.
    let young = snapshots.values().filter(|it| it.timestamp_ms >= retention.before_ms);
    let young = young.map(|snapshot| snapshot.snapshot_id);
    kept.extend(young.filter(|id| retention.binds_branches || !on_branches.contains(id)));
    kept
}

fn check_unreferenced(id: i64, metadata: &TableMetadata, table: &str) -> Result<()> {
    let holder = metadata.refs.iter().find(|(_, reference)| reference.snapshot_id == id);
    let current = (metadata.current_id() == Some(id)).then_some(MAIN_BRANCH);
    match current.or(holder.map(|(name, _)| name.as_str())) {
        Some(name) => Err(Error::invalid(format!(
            "cannot expire the snapshot {id} of {table}: `{name}` points at it"
        ))),
        None => Ok(()),
    }
}

fn forget_all_but(kept: &HashSet<i64>, metadata: &mut TableMetadata) {
    metadata.snapshots.retain(|snapshot| kept.contains(&snapshot.snapshot_id));
    // With a hole in the log, time travel into it would find the snapshot before.
    let log = &mut metadata.snapshot_log;
    let last_expired = log.iter().rposition(|entry| !kept.contains(&entry.snapshot_id));
    log.drain(..last_expired.map_or(0, |index| index + 1));
    for key in STATISTICS_KEYS {
        if let Some(files) = metadata.other.get_mut(key).and_then(|it| it.as_array_mut()) {
            files.retain(|file| file["snapshot-id"].as_i64().is_none_or(|id| kept.contains(&id)));
        }
    }
}
