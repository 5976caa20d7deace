//! The snapshot that records a change, with its manifests and their list.

use std::sync::Arc;

use bytes::Bytes;
use rowmark_table::{Change, DeleteTally, Error, Operation, Result};
use uuid::Uuid;

use super::manifests::{Group, Manifests};
use super::summary;
use crate::context::Context;
use crate::manifest::{
    ContentFile, Entry, ManifestFile, NewList, NewManifest, Status, encode_list, encode_manifests,
    manifests_of,
};
use crate::metadata::StoredSnapshot;
use crate::properties::CommitSettings;

/// A snapshot whose files are encoded, but not necessarily written.
pub(super) struct NewSnapshot {
    pub stored: StoredSnapshot,
    pub tally: DeleteTally,
    manifests: Vec<NewManifest>,
    list: NewList,
}

impl NewSnapshot {
    /// The snapshot `id` that follows the tip of `context`. The change was made from the
    /// snapshot with the sequence number `pinned`.
    pub async fn of(
        change: &Change,
        delete_files: &[ContentFile],
        id: i64,
        pinned: i64,
        timestamp_ms: i64,
        settings: &CommitSettings,
        context: &Arc<Context>,
    ) -> Result<Self> {
        let metadata = &context.metadata;
        let parent = context.tip();
        let sequence_number = (metadata.format_version >= 2).then(|| metadata.last_sequence() + 1);
        let sequence = sequence_number.unwrap_or(0);

        let inherited = manifests_of(parent, context).await?;
        let mut manifests = Manifests::inherit(&inherited, id, context).await?;
        manifests.remove(change).await?;
        // Rows that only move keep their age, so that equality deletes since still reach them.
        let age = if change.operation.only_moves() { pinned } else { sequence };
        for file in &change.add {
            manifests.add(Entry::added(ContentFile::data(file, context), id, age, sequence));
        }
        // So do deletes that only move. Those that came to a rewrite's outputs are newer than it.
        let age = if change.moved.is_empty() { age } else { sequence };
        for file in delete_files {
            manifests.add(Entry::added(file.clone(), id, age, sequence));
        }
        if change.operation.rewrites_data() {
            manifests.drop_dangling(change).await?;
        }
        if change.operation == Operation::Scrub {
            manifests.drop_deleted_entries().await?;
        }
        manifests.merge(settings).await?;

        let attempt = context.env.ids.uuid();
        let path = format!("{}/snap-{id}-1-{attempt}.avro", settings.metadata_folder);
        let mut stored = StoredSnapshot {
            sequence_number,
            snapshot_id: id,
            parent_snapshot_id: parent.map(|parent| parent.snapshot_id),
            timestamp_ms,
            summary: summary::of(change, manifests.entries(), parent.map(AsRef::as_ref)),
            manifest_list: Some(path.clone()),
            schema_id: Some(metadata.current_schema_id),
            ..StoredSnapshot::default()
        };
        if let Some(regrouping) = &change.repack.regrouping {
            manifests.regroup(regrouping, &stored)?;
            summary::count_manifests(regrouping, manifests.kept.len(), &mut stored.summary);
        }
        let tally = summary::tally(manifests.entries());
        let mut new = encode(&mut manifests, &stored, attempt, settings, context).await?;
        if metadata.format_version >= 3 {
            assign_row_ids(&mut stored, &mut new, &mut manifests.kept, context)?;
        }
        let mut list: Vec<_> = new.iter().rev().map(|it| Arc::new(it.file.clone())).collect();
        list.append(&mut manifests.kept);
        list.sort_by_key(|manifest| manifest.holds_deletes);
        let list = encode_list(path, list, &stored, context).await?;
        Ok(Self { stored, tally, manifests: new, list })
    }

    /// The path and content of each file.
    pub fn files(&self) -> impl Iterator<Item = (&str, &Bytes)> {
        let manifests = self.manifests.iter().map(|it| (it.file.path.as_str(), &it.content));
        manifests.chain([(self.list.path.as_str(), &self.list.content)])
    }

    pub fn remember(self, context: &Context) {
        self.manifests.into_iter().for_each(|manifest| manifest.remember(context));
        self.list.remember(context);
    }
}

async fn encode(
    manifests: &mut Manifests,
    snapshot: &StoredSnapshot,
    attempt: Uuid,
    settings: &CommitSettings,
    context: &Context,
) -> Result<Vec<NewManifest>> {
    let mut new = Vec::new();
    for (Group { holds_deletes, spec_id }, mut entries) in std::mem::take(&mut manifests.rewritten)
    {
        // Readers disagree about whether a deleted entry uses up row ids. Last, it cannot matter.
        entries.sort_by_key(|entry| entry.status == Status::Deleted);
        let model = ManifestFile::new(spec_id, holds_deletes, snapshot);
        new.extend(encode_manifests(entries, model, settings.manifest_bytes, context).await?);
    }
    for (number, manifest) in new.iter_mut().enumerate() {
        manifest.file.path = format!("{}/{attempt}-m{number}.avro", settings.metadata_folder);
    }
    Ok(new)
}

/// Gives a range of row ids to each data manifest that has none: to the new ones, and in the first
/// commit after an upgrade to all the old ones, whose rows come first.
fn assign_row_ids(
    snapshot: &mut StoredSnapshot,
    new: &mut [NewManifest],
    kept: &mut [Arc<ManifestFile>],
    context: &Context,
) -> Result<()> {
    let corrupt = |fault: &str| Error::corrupt(&context.name, fault);
    let first = context.metadata.next_row_id.ok_or_else(|| corrupt("it has no next-row-id"))?;
    let mut next = first;
    let mut assign = |manifest: &mut ManifestFile, rows: u64| {
        manifest.first_row_id = Some(next);
        next =
            next.checked_add_unsigned(rows).ok_or_else(|| corrupt("it has run out of row ids"))?;
        Ok::<_, Error>(())
    };
    for manifest in
        kept.iter_mut().rev().filter(|it| !it.holds_deletes && it.first_row_id.is_none())
    {
        let rows = manifest.counts.map_or(0, |counts| counts.live_rows());
        assign(Arc::make_mut(manifest), rows)?;
    }
    for manifest in new.iter_mut().filter(|manifest| !manifest.file.holds_deletes) {
        let waiting = manifest.entries.iter().filter(|entry| entry.awaits_row_ids());
        let rows = waiting.map(|entry| entry.file.data.row_count).fold(0, u64::saturating_add);
        assign(&mut manifest.file, rows)?;
    }
    (snapshot.first_row_id, snapshot.added_rows) = (Some(first), Some(next - first));
    Ok(())
}
