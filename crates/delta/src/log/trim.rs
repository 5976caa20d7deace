//! Deleting the beginning of the log, once a checkpoint stands for it.

use std::collections::HashSet;

use futures::{StreamExt, stream};
use itertools::Itertools;
use rowmark_table::{
    AuditRecord, CommitRecord, Error, OwnFolder, Result, Storage, delete_with_checksum, file_name,
    is_remote,
};
use serde_json::Value;

use super::{
    CONCURRENT_READS, LAST_CHECKPOINT, Listing, Log, SIDECARS, commit_name, is_damage, version_of,
};
use crate::checkpoint;
use crate::history::{TIMESTAMP, Timeline};
use crate::state::State;

const DAY_MS: i64 = 86_400_000;
/// The files go one by one while a commit waits, so the next checkpoint takes the rest.
const MAX_REMOTE_DELETES: usize = 256;

/// Follows a checkpoint of `head`.
pub(crate) async fn delete_expired(log: &Log, head: &State, storage: &dyn Storage) -> Result<()> {
    let most = if is_remote(&log.root) { MAX_REMOTE_DELETES } else { usize::MAX };
    let mut files = expired(log, head).await?;
    files.truncate(most);
    let own = OwnFolder::at(&log.name, &log.root, &head.definition.metadata.id, &log.env);
    let records = commits_in(log, head, &files).await?.iter().map(AuditRecord::from).collect_vec();
    AuditRecord::archive(&own, &records).await?;
    for location in files {
        delete_with_checksum(storage, &location).await?;
    }
    Ok(())
}

/// The commits among `files`. A damaged one says nothing, and must not hold up a clean-up.
pub(crate) async fn commits_in(
    log: &Log,
    head: &State,
    files: &[String],
) -> Result<Vec<CommitRecord>> {
    let names = files.iter().map(|location| file_name(location));
    let versions = names.filter_map(|name| version_of(name).filter(|it| commit_name(*it) == name));
    let versions = versions.collect_vec();
    if versions.is_empty() {
        return Ok(Vec::new());
    }
    let timeline = Timeline::of(head, log).await?;
    let reads = versions.chunks(1).map(|version| timeline.records_of(version)).collect_vec();
    let reads: Vec<_> = stream::iter(reads).buffered(CONCURRENT_READS).collect().await;
    reads.into_iter().filter(|read| !read.as_ref().is_err_and(is_damage)).flatten_ok().collect()
}

/// The files that the table's log retention lets go of once `head` has a checkpoint.
pub(crate) async fn expired(log: &Log, head: &State) -> Result<Vec<String>> {
    let definition = &head.definition;
    let may_delete = definition.metadata.properties().allows_deleting_files()?;
    if !may_delete || !definition.allows_log_cleanup()? {
        return Ok(Vec::new());
    }
    let cutoff_ms = midnight_before(log, definition.log_retention_ms()?);
    let listing = log.list(0).await?;
    let current = last_before(log, &listing, cutoff_ms.saturating_add(1)).await?.unwrap_or(-1);
    let older = listing.checkpoints.iter().rev().filter(|it| it.version <= current);
    if current >= head.version && older.clone().all(|it| it.version != head.version) {
        return files_before(log, head.version).await;
    }
    for start in older {
        let files = files_before(log, start.version).await?;
        if files.is_empty() {
            break;
        }
        // Until now, older files could have made up for a damaged checkpoint.
        match checkpoint::read(log, start).await {
            Err(error) if is_damage(&error) => {}
            read => return read.map(|_| files),
        }
    }
    Ok(Vec::new())
}

/// The newest version that was committed before `time_ms`. Neither a file's time nor the writer's
/// clock is trusted alone, and a commit of unknown age counts as new.
pub(crate) async fn last_before(log: &Log, listing: &Listing, time_ms: i64) -> Result<Option<i64>> {
    let commits = listing.commits.iter();
    let old = commits.take_while(|(_, file)| file.modified_ms.is_some_and(|it| it < time_ms));
    let versions = old.map(|(version, _)| *version).collect_vec();
    let (mut rest, mut found) = (&versions[..], None);
    while let (before, [middle, after @ ..]) = rest.split_at(rest.len() / 2) {
        if recorded_time(log, *middle).await?.is_none_or(|it| it < time_ms) {
            (rest, found) = (after, Some(*middle));
        } else {
            rest = before;
        }
    }
    Ok(found)
}

/// The files that a log which begins with a checkpoint of `start` does not need, oldest first: a
/// writer takes the entry before its commit for proof that the commit's name was never used.
pub(crate) async fn files_before(log: &Log, start: i64) -> Result<Vec<String>> {
    let files = log.env.storage.list_from(&log.folder(), "0").await?;
    let is_superseded = |name: &&String| {
        let is_compaction = name.ends_with(".compacted.json");
        version_of(name).is_some_and(|it| it < start || (it == start && is_compaction))
    };
    let mut names = files.iter().map(|it| &it.name).filter(is_superseded).cloned().collect_vec();
    let listing = Listing::of(files);
    if !names.is_empty() {
        check_whole_from(start, &listing, log).await?;
        // Some readers fail on a hint at a checkpoint that is gone.
        if log.hinted_checkpoint().await.is_some_and(|hint| hint < start)
            && listing.newest_checkpoint() >= Some(start)
        {
            names.insert(0, LAST_CHECKPOINT.to_owned());
        }
    }
    names.extend(unused_sidecars(start, &listing, log).await?);
    Ok(names.iter().map(|name| log.location_of(name)).collect())
}

/// Where a commit is missing, a log compaction that would go may be all that stands for it.
async fn check_whole_from(start: i64, listing: &Listing, log: &Log) -> Result<()> {
    let later = start + 1..=listing.head().unwrap_or(start);
    for version in later.filter(|version| !listing.commits.contains_key(version)) {
        if log.commit_content(version).await?.is_none() {
            return Err(log.gap_at(&log.commit_location(version)));
        }
    }
    Ok(())
}

/// A young one may belong to a checkpoint that is still being written.
async fn unused_sidecars(start: i64, listing: &Listing, log: &Log) -> Result<Vec<String>> {
    let mut sidecars = log.env.storage.list_from(&log.location_of(SIDECARS), "").await?;
    if sidecars.is_empty() {
        return Ok(Vec::new());
    }
    let mut used = HashSet::new();
    for kept in listing.checkpoints.iter().filter(|it| it.version >= start) {
        match checkpoint::sidecars(log, kept).await {
            Err(error) if is_damage(&error) => return Ok(Vec::new()),
            names => used.extend(names?),
        }
    }
    let cutoff_ms = midnight_before(log, DAY_MS);
    sidecars.retain(|it| it.modified_ms.is_some_and(|it| it < cutoff_ms));
    let visible = sidecars.iter().filter(|file| !file.name.starts_with('.'));
    let names = visible.map(|file| format!("{SIDECARS}/{}", file.name));
    Ok(names.filter(|name| !used.contains(name)).collect())
}

async fn recorded_time(log: &Log, version: i64) -> Result<Option<i64>> {
    let info = match log.commit(version).await {
        Err(error) if is_damage(&error) => None,
        read => read?.info,
    };
    let info = info.map(|info| serde_json::from_str::<Value>(info.get())).transpose();
    let info = info.map_err(Error::internal)?.unwrap_or_default();
    Ok(info[TIMESTAMP].as_i64().max(info["timestamp"].as_i64()))
}

/// The start of the day, in UTC, that was `age_ms` ago.
fn midnight_before(log: &Log, age_ms: i64) -> i64 {
    let time_ms = log.env.clock.now_ms().saturating_sub(age_ms);
    time_ms.saturating_sub(time_ms.rem_euclid(DAY_MS))
}
