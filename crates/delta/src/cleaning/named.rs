//! The data, vector and change feed files that the log names.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, stream};
use itertools::Itertools;
use rowmark_table::{Error, FileRole, Horizon, NamedFile, Result, lies_within};

use crate::action::{Actions, FileAction};
use crate::log::{CONCURRENT_READS, Listing, Log, is_damage};
use crate::state::State;
use crate::vector::Descriptor;
use crate::{checkpoint, paths};

/// A location with its role, or what is wrong with its spelling.
type Named = Result<(String, FileRole), String>;

/// The files of the version `horizon` and all later ones, up to `head`.
pub(super) async fn since(horizon: Horizon, head: &State, log: &Log) -> Result<Vec<String>> {
    log.despite_trimming(|listing| async move { listed_since(horizon, head, &listing, log).await })
        .await
}

async fn listed_since(
    horizon: Horizon,
    head: &State,
    listing: &Listing,
    log: &Log,
) -> Result<Vec<String>> {
    let mut needed = HashSet::new();
    let mut note = |files: Vec<Named>, source: &str| {
        for file in files {
            needed.insert(file.map_err(|fault| Error::corrupt(source, fault))?.0);
        }
        Ok::<_, Error>(())
    };
    let live = head.files.iter().map(|it| (it.location.as_ref(), &it.add.deletion_vector));
    let tombstones = head.files.tombstones();
    let recent = tombstones
        .filter(|(_, it)| it.deletion_timestamp.unwrap_or_default() >= horizon.time_ms)
        .map(|(location, remove)| (location, &remove.deletion_vector));
    let of_head = live.chain(recent).flat_map(|(location, vector)| {
        with_vector(Ok(location.to_owned()), vector.as_ref(), &log.root)
    });
    note(of_head.collect(), &log.folder())?;

    // Tombstones are not enough: a checkpoint drops them by the table's retention, not by ours.
    let oldest = listing.commits.keys().next().copied().unwrap_or(head.version);
    let versions = oldest.max(horizon.version + 1)..=head.version;
    let reads = versions.map(|version| log.commit_if_present(version)).collect_vec();
    let mut reads = stream::iter(reads).buffered(CONCURRENT_READS);
    let mut is_whole = oldest <= listing.oldest_readable().max(horizon.version) + 1;
    while let Some(read) = reads.next().await {
        match read? {
            Some(actions) => note(files_of(&actions, &log.root), &actions.source)?,
            None => is_whole = false,
        }
    }
    // A version before a gap needs files that no later commit tells of.
    if !is_whole {
        for actions in summaries(listing, log).await? {
            note(files_of(&actions, &log.root), &actions.source)?;
        }
        for version in listing.commits.keys().filter(|it| **it <= horizon.version) {
            let actions = log.commit(*version).await?;
            note(files_of(&actions, &log.root), &actions.source)?;
        }
    }
    Ok(needed.into_iter().collect())
}

/// The files that the log names up to the version `last`, and those of the head's tombstones. What
/// a damaged entry named cannot be found.
pub(super) async fn until(
    last: i64,
    head: &State,
    listing: &Listing,
    log: &Log,
) -> Result<Vec<NamedFile>> {
    let mut named: HashMap<String, FileRole> = HashMap::new();
    for (location, remove) in head.files.tombstones() {
        let vector = remove.deletion_vector.as_ref();
        named.extend(with_vector(Ok(location.to_owned()), vector, &log.root).flatten());
    }
    let mut note = |read: Result<Actions>| match read {
        Err(error) if is_damage(&error) => Ok(()),
        read => read.map(|it| named.extend(files_of(&it, &log.root).into_iter().flatten())),
    };
    let reads = listing.commits.range(..=last).map(|(version, _)| log.commit(*version));
    let mut reads = stream::iter(reads.collect_vec()).buffered(CONCURRENT_READS);
    while let Some(read) = reads.next().await {
        note(read)?;
    }
    let start = listing.checkpoints.first().filter(|_| !listing.commits.contains_key(&0));
    if let Some(start) = start {
        note(checkpoint::read(log, start).await)?;
    }
    // No action can make a file of the log its own.
    let folder = log.folder();
    named.retain(|location, _| !lies_within(location, &folder));
    Ok(named.into_iter().map(|(location, role)| NamedFile { location, role }).collect())
}

pub(crate) fn files_of(actions: &Actions, root: &str) -> Vec<Named> {
    let mut files = Vec::new();
    for action in &actions.files {
        let (path, vector) = match action {
            FileAction::Add(add) => (&add.path, &add.deletion_vector),
            FileAction::Remove(remove) => (&remove.path, &remove.deletion_vector),
        };
        files.extend(with_vector(paths::resolve(root, path), vector.as_ref(), root));
    }
    let feed = actions.feed.iter().map(|file| paths::resolve(root, &file.path));
    files.extend(feed.map(|location| Ok((location?, FileRole::Data))));
    files
}

fn with_vector(
    data: Result<String, String>,
    vector: Option<&Descriptor>,
    root: &str,
) -> impl Iterator<Item = Named> + use<> {
    let vector = vector.and_then(|vector| vector.location(root).transpose());
    let vector = vector.map(|location| Ok((location?, FileRole::PositionDeletes)));
    std::iter::once(data.map(|location| (location, FileRole::Data))).chain(vector)
}

/// Every checkpoint and log compaction.
async fn summaries(listing: &Listing, log: &Log) -> Result<Vec<Actions>> {
    let mut all = Vec::new();
    for checkpoint in &listing.checkpoints {
        all.push(checkpoint::read(log, checkpoint).await?);
    }
    for compaction in &listing.compactions {
        all.push(log.json_actions(&compaction.file.name, compaction.last).await?);
    }
    Ok(all)
}
