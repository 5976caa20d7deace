//! What became of an attempt, and what others committed meanwhile.

use std::collections::HashSet;
use std::sync::Arc;

use rowmark_table::{Environment, ErrorKind, Result, Winners};

use crate::MetadataFile;
use crate::context::Context;
use crate::manifest::{
    Blob, Content, Entry, Manifest, ManifestFile, ManifestList, manifests_of, read_manifests,
};
use crate::metadata::{BOOKMARK, TableMetadata};

/// Properties that change what a statement reads or writes.
const DEFINING_PREFIXES: [&str; 4] = ["write.", "rowmark.", "schema.", "encryption."];

/// A swap that was asked of the catalog.
pub(super) struct Sent<'a> {
    pub base: Option<&'a MetadataFile>,
    pub next: &'a MetadataFile,
    pub snapshot_id: Option<i64>,
    /// It got no answer, rather than "lost".
    pub is_in_doubt: bool,
}

pub(super) enum Fate {
    Committed,
    Lost,
    /// It has not happened, but still can.
    Open,
    Unknown,
}

impl Sent<'_> {
    /// `head` is not the base, so the swap can no longer happen if it has not.
    pub async fn fate(&self, head: Option<&Arc<MetadataFile>>, env: &Environment) -> Result<Fate> {
        let is_same_table = |head: &&Arc<MetadataFile>| {
            // Version 1 may lack a UUID, and whoever commits next then invents one.
            self.base.is_some_and(|base| base.metadata.table_uuid.is_none())
                || head.metadata.table_uuid == self.next.metadata.table_uuid
        };
        let Some(head) = head.filter(is_same_table) else {
            // The table that we asked about was dropped or renamed, perhaps with our commit in it.
            return Ok(if self.is_in_doubt { Fate::Unknown } else { Fate::Lost });
        };
        // Nobody else can have created a table with our UUID.
        let Some(base) = self.base else { return Ok(Fate::Committed) };
        match self.fate_by_snapshots(&base.metadata, &head.metadata) {
            Fate::Unknown => self.fate_by_metadata_log(base, head.clone(), env).await,
            certain => Ok(certain),
        }
    }

    pub fn fate_by_snapshots(&self, base: &TableMetadata, head: &TableMetadata) -> Fate {
        let Some(id) = self.snapshot_id else { return Fate::Unknown };
        if head.snapshot_by_id(id).is_some() {
            return Fate::Committed;
        }
        // Ours would have taken the next sequence number, which is never handed out twice.
        let ours = base.last_sequence() + 1;
        let is_untaken = head.last_sequence() < ours;
        let is_anothers = head.snapshots.iter().any(|it| it.sequence_number == Some(ours));
        if base.format_version >= 2 && (is_untaken || is_anothers) {
            Fate::Lost
        } else {
            Fate::Unknown
        }
    }

    /// Walks back through the metadata files until it is clear which one followed the base.
    async fn fate_by_metadata_log(
        &self,
        base: &MetadataFile,
        mut file: Arc<MetadataFile>,
        env: &Environment,
    ) -> Result<Fate> {
        let mut seen = HashSet::new();
        while seen.insert(file.location().to_owned()) {
            let log = &file.metadata.metadata_log;
            let lists =
                |it: &MetadataFile| log.iter().any(|entry| entry.metadata_file == it.location());
            if file.location() == self.next.location() || lists(self.next) {
                return Ok(Fate::Committed);
            }
            if lists(base) {
                return Ok(Fate::Lost);
            }
            let Some(oldest) = log.first() else { break };
            match MetadataFile::load(&oldest.metadata_file, env).await {
                Err(error) if error.kind() == ErrorKind::NotFound => break,
                earlier => file = earlier?,
            }
        }
        Ok(Fate::Unknown)
    }
}

/// The difference between the files of two states of a branch, whatever the commits between them were.
pub(super) async fn winners(base: &Arc<Context>, head: &Arc<Context>) -> Result<Winners> {
    let redefined = Winners { redefined: true, ..Winners::default() };
    let (before, after) = (&base.metadata, &head.metadata);
    let tip = head.tip().map(|tip| tip.snapshot_id);
    if !same_definition(before, after)
        || base.tip().is_some_and(|it| !after.descends_from(tip, it.snapshot_id))
    {
        return Ok(redefined);
    }
    match difference(base, head).await {
        // The base has expired, and what was in it is beyond knowing.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(redefined),
        outcome => outcome,
    }
}

async fn difference(base: &Arc<Context>, head: &Arc<Context>) -> Result<Winners> {
    let (gone, new) = changed_manifests(base, head).await?;
    let (before, after) =
        futures::try_join!(read_manifests(&gone, base), read_manifests(&new, head))?;
    let mut winners = compare(&before, &after);
    winners.moved_bookmark = base.metadata.bookmark() != head.metadata.bookmark();
    winners.rewrote_data = rewrote_data(base, head);
    winners.lost_manifests = gone.iter().map(|manifest| manifest.path.clone()).collect();
    Ok(winners)
}

fn rewrote_data(base: &Context, head: &Context) -> bool {
    let [base_id, head_id] = [base, head].map(|it| it.tip().map(|tip| tip.snapshot_id));
    let since = head.metadata.ancestors(head_id).take_while(|id| Some(*id) != base_id);
    since.filter_map(|id| head.metadata.snapshot_by_id(id)).any(|snapshot| {
        snapshot.text("operation") == Some("replace")
            && snapshot.counter("deleted-data-files").is_some_and(|files| files > 0)
    })
}

fn same_definition(base: &TableMetadata, head: &TableMetadata) -> bool {
    fn definition(metadata: &TableMetadata) -> impl PartialEq {
        let mut properties = metadata.properties.clone();
        properties.retain(|key, _| DEFINING_PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
        properties.remove(BOOKMARK);
        let identity = (&metadata.table_uuid, &metadata.location, metadata.format_version);
        let TableMetadata { current_schema_id, default_spec_id, default_sort_order_id, .. } =
            metadata;
        (identity, current_schema_id, default_spec_id, default_sort_order_id, properties)
    }
    definition(base) == definition(head)
}

/// The manifests that only the base has, and those that only the head has.
async fn changed_manifests(
    base: &Arc<Context>,
    head: &Arc<Context>,
) -> Result<(ManifestList, ManifestList)> {
    fn only_in(list: &ManifestList, other: &ManifestList) -> ManifestList {
        fn key(manifest: &Arc<ManifestFile>) -> (&str, i64, Option<i64>) {
            (&manifest.path, manifest.sequence_number, manifest.first_row_id)
        }
        let other: HashSet<_> = other.iter().map(key).collect();
        list.iter().filter(|manifest| !other.contains(&key(manifest))).cloned().collect()
    }
    let (before, after) =
        futures::try_join!(manifests_of(base.tip(), base), manifests_of(head.tip(), head),)?;
    Ok((only_in(&before, &after), only_in(&after, &before)))
}

fn compare(gone: &[Arc<Manifest>], new: &[Arc<Manifest>]) -> Winners {
    let mut winners = Winners::default();
    for (entries, other, are_new) in [(gone, new, false), (new, gone, true)] {
        for Entry { file, .. } in missing_from(other, entries) {
            if !are_new && file.content != Content::Data {
                winners.lost_deletes.insert(file.id());
            }
            let (data, partition) = (&file.data, || [file.data.partition.clone()]);
            match (file.content, file.sole_target()) {
                (Content::Data, _) if are_new => winners.added.push(data.clone()),
                (Content::Data, _) => winners.removed.extend([data.path.clone()]),
                (Content::EqualityDeletes, _) => winners.key_scopes.extend(partition()),
                (_, Some(target)) => winners.marked.extend([target.to_owned()]),
                (_, None) => winners.position_scopes.extend(partition()),
            }
        }
    }
    winners
}

/// The live entries of `manifests` that `other` lacks.
fn missing_from<'a>(
    other: &'a [Arc<Manifest>],
    manifests: &'a [Arc<Manifest>],
) -> impl Iterator<Item = &'a Entry> {
    let other: HashSet<_> = live(other).map(key).collect();
    live(manifests).filter(move |entry| !other.contains(&key(entry)))
}

fn live(manifests: &[Arc<Manifest>]) -> impl Iterator<Item = &Entry> {
    manifests.iter().flat_map(|manifest| manifest.live())
}

/// A file with another sequence number or other row ids counts as another file.
fn key(entry: &Entry) -> ((&str, Option<Blob>), i64, Option<i64>) {
    let file = &entry.file;
    (file.identity(), file.data.sequence_number, file.data.first_row_id)
}
