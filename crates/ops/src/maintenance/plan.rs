//! From health and policy to actions. Nothing here reads or writes.

use std::collections::HashSet;

use itertools::Itertools;
use rowmark_engine::{FileDebt, PartitionDebt, partition_folder};
use rowmark_table::{Delete, DeleteFamily, SortTerm, Transform};

use super::{Action, Cure, Gain, Motive, Policy};
use crate::compaction::Arrangement;
use crate::health::Health;

/// Files are merged only if the result is so many times the largest, so each byte moves few times.
const GROWTH: u64 = 3;
/// Below this size, that does not matter.
const TINY_BYTES: u64 = 128 << 10;
/// Fewer rows fit into one row group, and their order prunes nothing.
const MIN_ROWS_TO_CLUSTER: u64 = 1 << 17;
const MAX_FILTERED_COLUMNS: usize = 2;

/// In the order in which they are to be taken.
pub fn plan(health: &Health, policy: &Policy) -> Vec<Action> {
    if !policy.is_enabled {
        return Vec::new();
    }
    let mut budget = policy.max_bytes;
    let debts = match health.usage.slowdown().filter(|ratio| *ratio >= policy.slowdown) {
        Some(ratio) => against_slowdown(health, policy, ratio, &mut budget),
        None => against_debt(health, policy, &mut budget),
    };
    [erasures(health, policy), dangling(health), debts, metadata(health, policy)].concat()
}

/// The order that rewritten rows get: the table's own, or else by what it is filtered most.
pub(super) fn arrangement(health: &Health) -> Arrangement {
    let info = &health.info;
    if !info.sort_order.fields.is_empty() || !info.clustering.is_empty() {
        return Arrangement::OfTable;
    }
    let is_orderable = |name: &&str| {
        let is_partition = |id| {
            info.partition_spec
                .fields
                .iter()
                .any(|it| it.source_id == id && it.transform == Transform::Identity)
        };
        info.schema
            .fields
            .iter()
            .any(|it| it.name == *name && !it.data_type.is_nested() && !is_partition(it.id))
    };
    let names =
        health.usage.filtered_columns().into_iter().filter(is_orderable).take(MAX_FILTERED_COLUMNS);
    match &names.map(|name| vec![name.to_owned()]).collect_vec()[..] {
        [] => Arrangement::Unchanged,
        [only] => {
            let term = SortTerm {
                column: only.clone(),
                transform: Transform::Identity,
                descending: false,
                nulls_first: true,
            };
            Arrangement::Sorted(vec![term])
        }
        columns => Arrangement::ZOrdered(columns.to_vec()),
    }
}

fn erasures(health: &Health, policy: &Policy) -> Vec<Action> {
    let horizon_ms = health.now_ms.saturating_add(policy.erasure_lead_ms);
    let due =
        health.open_erasures.iter().filter(|request| request.authorisation.due_ms <= horizon_ms);
    let ids = due.map(|request| request.id().to_owned()).collect_vec();
    let reason =
        format!("{} due", counted(ids.len(), "erasure request is", "erasure requests are"));
    Vec::from_iter((!ids.is_empty()).then(|| Action::new(Cure::FinishErasures(ids), reason, 0)))
}

fn dangling(health: &Health) -> Vec<Action> {
    let action = |family| {
        let deletes =
            health.dangling.iter().filter(|it| it.0 == family).map(|it| &it.1).collect_vec();
        let gain = Gain {
            dead_rows: 0,
            files: deletes.len() as u64,
            bytes: deletes.iter().map(|it| it.bytes).sum(),
        };
        let reason = format!(
            "{} to no data file",
            counted(deletes.len(), "delete applies", "deletes apply")
        );
        let cure =
            Cure::DropDeletes(family, deletes.iter().map(|delete| delete.id.clone()).collect());
        (gain.files > 0).then(|| Action { gain, ..Action::new(cure, reason, 0) })
    };
    [DeleteFamily::Positional, DeleteFamily::Equality].into_iter().filter_map(action).collect()
}

fn metadata(health: &Health, policy: &Policy) -> Vec<Action> {
    let (manifests, commits) =
        (health.load.small_manifests, health.load.commits_since_checkpoint.unwrap_or(0));
    let (expired, orphans) = (health.expired_files, health.orphan_files);
    let signals = [
        (
            manifests >= policy.small_manifests,
            Cure::RewriteManifests,
            format!("{manifests} manifests are small"),
            manifests.saturating_sub(1),
        ),
        (
            commits >= policy.checkpoint_commits,
            Cure::Checkpoint,
            format!("{commits} commits have no checkpoint"),
            0,
        ),
        (
            expired > 0,
            Cure::Expire,
            "the table's retention has passed for some files".into(),
            expired,
        ),
        (orphans > 0, Cure::RemoveOrphans, "no version names some old files".into(), orphans),
    ];
    signals
        .into_iter()
        .filter(|it| it.0)
        .map(|(_, cure, reason, files)| Action::new(cure, reason, files))
        .collect()
}

fn against_slowdown(health: &Health, policy: &Policy, ratio: f64, budget: &mut u64) -> Vec<Action> {
    let mut actions = against_debt(health, &policy.strict(), budget);
    let is_untried = |column: &&str| !health.usage.clustered_for.contains(*column);
    if actions.is_empty()
        && arrangement(health) != Arrangement::Unchanged
        && health.usage.filtered_columns().iter().any(is_untried)
    {
        for partition in
            health.census.partitions.iter().filter(|it| it.files.len() >= policy.small_files)
        {
            let reason = format!("filters have to look into {} files", partition.files.len());
            actions.extend(rewrites(
                partition,
                Motive::Cluster,
                vec![partition.files.iter().collect()],
                &reason,
                budget,
            ));
        }
    }
    let explained = |action: Action| Action {
        reason: format!("scans take {ratio:.1} times as long as they did, and {}", action.reason),
        treats_slowdown: true,
        ..action
    };
    actions.into_iter().map(explained).collect()
}

/// Hot partitions come first, and of those the dense ones.
fn against_debt(health: &Health, policy: &Policy, budget: &mut u64) -> Vec<Action> {
    let urgency = |it: &&PartitionDebt| (it.churn > 0, it.density().to_bits(), it.small_files);
    let (mut actions, mut staying) = (Vec::new(), Vec::new());
    for partition in
        health.census.partitions.iter().sorted_by_cached_key(|it| std::cmp::Reverse(urgency(it)))
    {
        let mut files = partition.files.iter().collect_vec();
        let unclustered = take_unclustered(&mut files, partition, &health.info.clustering);
        let small_bytes = health.census.small_file_bytes;
        let mut small = take_small(&mut files, small_bytes, policy.small_files, *budget);
        let is_dense =
            |file: &FileDebt| file.dead_rows > 0 && file.density() >= policy.purge_density;
        let is_stuck =
            |file: &FileDebt| !health.can_mark && file.live.deletes.len() >= policy.delete_files;
        let dense = files.extract_if(.., |file| is_dense(file) || is_stuck(file));
        let dense =
            dense.sorted_by(|one, other| other.density().total_cmp(&one.density())).collect_vec();
        if small.is_empty() {
            // These are beyond the budget, and did not keep a dense file from its purge.
            small = take_small(&mut files, small_bytes, policy.small_files, u64::MAX);
        }
        staying.extend(files);

        if let Some(worst) = dense.first() {
            let (files, percent) =
                (counted(dense.len(), "file has", "files have up to"), worst.density() * 100.0);
            let reason = format!("{files} {percent:.0}% dead rows");
            actions.extend(rewrites(
                partition,
                Motive::Purge,
                dense.iter().map(|file| vec![*file]).collect(),
                &reason,
                budget,
            ));
        }
        for (motive, files, fault) in
            [(Motive::BinPack, small, "small"), (Motive::Cluster, unclustered, "not clustered")]
        {
            if !files.is_empty() {
                let reason = format!("{} {fault}", counted(files.len(), "file is", "files are"));
                actions.extend(rewrites(partition, motive, vec![files], &reason, budget));
            }
        }
    }
    let families = [DeleteFamily::Equality, DeleteFamily::Positional];
    actions.extend(
        families
            .into_iter()
            .filter_map(|family| restatement(family, &staying, policy.delete_files)),
    );
    actions
}

/// Once they are a quarter of the partition.
fn take_unclustered<'a>(
    files: &mut Vec<&'a FileDebt>,
    partition: &PartitionDebt,
    by: &[i32],
) -> Vec<&'a FileDebt> {
    let is_unclustered = |file: &FileDebt| !by.is_empty() && file.live.file.clustered_by != by;
    let rows: u64 = files
        .iter()
        .filter(|it| is_unclustered(it))
        .map(|it| it.live.file.row_count - it.dead_rows)
        .sum();
    let is_due = rows > MIN_ROWS_TO_CLUSTER && rows >= partition.rows() / 4;
    files.extract_if(.., |file| is_due && is_unclustered(file)).collect()
}

/// The most of the smallest files that are worth merging. They keep their order.
fn take_small<'a>(
    files: &mut Vec<&'a FileDebt>,
    small_bytes: u64,
    least: usize,
    budget: u64,
) -> Vec<&'a FileDebt> {
    let small = files.iter().map(|it| &it.live.file).filter(|file| file.size < small_bytes);
    let small = small.sorted_by_key(|file| file.size).collect_vec();
    let (growth, mut total, mut count) = (GROWTH.min(least as u64 - 1), 0, 0);
    for (index, file) in small.iter().enumerate() {
        total += file.size;
        let is_worth_it = file.size < TINY_BYTES || file.size * growth <= total;
        if is_worth_it && index + 1 >= least && total <= budget {
            count = index + 1;
        }
    }
    let chosen: HashSet<_> = small[..count].iter().map(|file| file.path.clone()).collect();
    files.extract_if(.., |it| chosen.contains(&it.live.file.path)).collect()
}

/// One action for the groups that `budget` allows, and one for the others.
fn rewrites(
    partition: &PartitionDebt,
    motive: Motive,
    groups: Vec<Vec<&FileDebt>>,
    reason: &str,
    budget: &mut u64,
) -> Vec<Action> {
    let cost = |group: &Vec<&FileDebt>| group.iter().map(|file| file.live_bytes()).sum::<u64>();
    let (now, later) = groups
        .into_iter()
        .partition(|group| budget.checked_sub(cost(group)).map(|left| *budget = left).is_some());
    let action = |(groups, is_deferred): (Vec<Vec<&FileDebt>>, bool)| {
        let files = || groups.iter().flatten();
        let paths = groups
            .iter()
            .map(|group| group.iter().map(|file| file.live.file.path.clone()).collect());
        let merged = if motive == Motive::BinPack { files().count() - groups.len() } else { 0 };
        let deletes = files()
            .flat_map(|file| file.live.positional_deletes().map(Delete::id))
            .unique()
            .count();
        (!groups.is_empty()).then(|| Action {
            partition: Some(
                partition_folder(&partition.partition).trim_end_matches('/').to_owned(),
            )
            .filter(|it| !it.is_empty()),
            cost_bytes: groups.iter().map(cost).sum(),
            gain: Gain {
                dead_rows: files().map(|file| file.dead_rows).sum(),
                files: (merged + deletes) as u64,
                bytes: files().map(|file| file.reclaimable_bytes()).sum(),
            },
            is_deferred,
            ..Action::new(Cure::Rewrite(motive, paths.collect()), reason.to_owned(), 0)
        })
    };
    [(now, false), (later, true)].into_iter().filter_map(action).collect()
}

/// For the files that have so many deletes of one family.
fn restatement(family: DeleteFamily, files: &[&FileDebt], least: usize) -> Option<Action> {
    /// A position in a vector takes about as much.
    const BYTES_PER_ROW: u64 = 2;
    let is_of_family = |delete: &&Delete| {
        matches!(delete, Delete::Equality(_)) == (family == DeleteFamily::Equality)
    };
    let burdened = files
        .iter()
        .filter(|file| file.live.deletes.iter().filter(is_of_family).count() >= least)
        .collect_vec();
    let ids: HashSet<_> = burdened
        .iter()
        .flat_map(|it| &it.live.deletes)
        .filter(is_of_family)
        .filter_map(Delete::id)
        .collect();
    let kind = if family == DeleteFamily::Equality { "equality" } else { "position" };
    let reason = format!(
        "{} {least} or more {kind} delete files",
        counted(burdened.len(), "data file has", "data files have")
    );
    let (files, cost_bytes) =
        (ids.len() as u64, burdened.iter().map(|file| file.dead_rows * BYTES_PER_ROW).sum());
    let cure = Cure::RestateDeletes(
        family,
        ids.into_iter().sorted_by(|one, other| one.path.cmp(&other.path)).collect(),
    );
    (files > 0).then(|| Action { cost_bytes, ..Action::new(cure, reason, files) })
}

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
