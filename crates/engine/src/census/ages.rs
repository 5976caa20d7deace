//! When rows died. No format records that, so the latest commits have to tell.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{CommitRecord, Delete, Error, ErrorKind, Marking, Result, Snapshot};

use super::{CONCURRENT_READS, FileDebt, PartitionDebt};

const COMMITS: usize = 100;
const CHURN_MS: i64 = 86_400_000;

/// By path, oldest first, each with its time.
type Markings = HashMap<String, Vec<(i64, Marking)>>;

pub(super) async fn add(
    partitions: &mut [PartitionDebt],
    snapshot: &dyn Snapshot,
    now_ms: i64,
) -> Result<()> {
    let has_deletes = |file: &FileDebt| !file.live.deletes.is_empty();
    if !partitions.iter().any(|partition| partition.files.iter().any(has_deletes)) {
        return Ok(());
    }
    let commits = snapshot.history(Some(COMMITS)).await?;
    let (markings, first_ms) =
        (read(&commits, snapshot).await?, commits.last().map_or(now_ms, |it| it.time_ms));
    for partition in partitions {
        let marked = || partition.files.iter().filter(|file| has_deletes(file));
        let dead = marked().filter(|file| file.dead_rows > 0);
        let ages = dead.map(|file| oldest_delete(file, &markings, first_ms)).collect_vec();
        let recent =
            marked().flat_map(paths).unique().filter_map(|path| markings.get(path)).flatten();
        let churn =
            recent.filter(|(time_ms, _)| now_ms - time_ms <= CHURN_MS).map(|(_, it)| it.rows).sum();

        partition.oldest_delete_ms = ages.iter().map(|(time_ms, _)| *time_ms).min();
        partition.is_age_a_bound = ages.iter().any(|(_, is_exact)| !is_exact);
        partition.churn = churn;
        // A key of an equality delete need not be a row, and a file's own delete repeats the rows
        // of one that it shares.
        let may_overcount =
            partition.equality_delete_files > 0 || marked().any(|file| file.live.deletes.len() > 1);
        partition.is_churn_a_bound =
            partition.is_age_a_bound && now_ms - first_ms <= CHURN_MS || may_overcount && churn > 0;
    }
    Ok(())
}

async fn read(commits: &[CommitRecord], snapshot: &dyn Snapshot) -> Result<Markings> {
    let only_adds = |commit: &CommitRecord| {
        let operation = commit.operation.as_deref().unwrap_or_default();
        // Any other write may be an Iceberg UPDATE or MERGE, or a Delta `replaceWhere`.
        let mode = commit.parameters.as_ref().and_then(|it| it.get("mode"));
        commit.is_blind_append == Some(true)
            || operation == "WRITE"
                && mode.is_some_and(|it| it == "Append" || it == "ErrorIfExists")
            || operation.ends_with("AS SELECT")
    };
    let reads = commits.iter().rev().unique_by(|it| it.version).filter(|it| !only_adds(it)).map(
        |commit| async move {
            match snapshot.markings(commit.version).await {
                // It has expired meanwhile.
                Err(error) if error.kind() == ErrorKind::NotFound => Ok::<_, Error>(Vec::new()),
                markings => Ok(markings?
                    .into_iter()
                    .map(|it| (it.path.clone(), (commit.time_ms, it)))
                    .collect()),
            }
        },
    );
    let all: Vec<_> =
        stream::iter(reads.collect_vec()).buffered(CONCURRENT_READS).try_collect().await?;
    Ok(all.into_iter().flatten().into_group_map())
}

/// And whether that is exact. If not, the delete is at least so old.
fn oldest_delete(file: &FileDebt, markings: &Markings, first_commit_ms: i64) -> (i64, bool) {
    let own = paths(file).filter_map(|path| markings.get(path)).flatten();
    let firsts = own.clone().filter(|(_, marking)| marking.is_first).count();
    match own.min_by_key(|(time_ms, _)| *time_ms) {
        Some((time_ms, _)) if firsts >= file.live.deletes.len() => (*time_ms, true),
        // Maintenance brought the deletes here from elsewhere.
        Some((time_ms, marking)) if marking.rows == 0 => (*time_ms, false),
        _ => (first_commit_ms, false),
    }
}

fn paths(file: &FileDebt) -> impl Iterator<Item = &String> + Clone {
    let shared = file.live.deletes.iter().filter_map(|delete| match delete {
        Delete::Positions { path, .. } => Some(path),
        Delete::Equality(equality) => Some(&equality.path),
        Delete::Vector { .. } | Delete::Inline(_) => None,
    });
    shared.chain([&file.live.file.path])
}
