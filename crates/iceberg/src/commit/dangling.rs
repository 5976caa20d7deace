//! The deletes that no data file needs once a rewrite is committed.

use std::collections::HashSet;
use std::sync::Arc;

use rowmark_table::{Change, DeleteId, Partition, Result};

use crate::context::Context;
use crate::manifest::{Content, Entry, ManifestList, Status, read_manifests};
use crate::repacking::Usage;

/// The new snapshot has the manifests `kept`, and new ones of `entries`.
pub(super) async fn find(
    change: &Change,
    kept: &ManifestList,
    entries: Vec<&Entry>,
    context: &Arc<Context>,
) -> Result<HashSet<DeleteId>> {
    let is_delete = |entry: &&Entry| entry.file.content != Content::Data;
    if !kept.iter().any(|it| it.holds_deletes) && !entries.iter().any(is_delete) {
        return Ok(HashSet::new());
    }
    // No summary is trusted to rule a manifest out: a file that was missed would lose its deletes.
    let kept = read_manifests(kept, context).await?;
    let entries = kept.iter().flat_map(|manifest| &manifest.entries).chain(entries);
    let (deletes, data): (Vec<_>, Vec<_>) =
        entries.filter(|entry| entry.status != Status::Deleted).partition(is_delete);

    let rewritten: HashSet<&Partition> =
        change.remove.iter().map(|it| &it.file.partition).collect();
    let usage = Usage::new(&deletes, |partition| rewritten.contains(partition), context).await?;
    let mut needed = HashSet::new();
    for Entry { file, .. } in data {
        let deletes = usage.positions_for(file).into_iter().chain(usage.index.keys_for(file));
        needed.extend(deletes.map(|delete| delete.identity()));
    }
    let dangling = deletes.iter().filter(|entry| !needed.contains(&entry.file.identity()));
    Ok(dangling.map(|entry| entry.file.id()).collect())
}
