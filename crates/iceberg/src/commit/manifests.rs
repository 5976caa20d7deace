//! Which of the parent's manifests a new snapshot keeps, and what it lists in place of the others.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use rowmark_table::{Change, Delete, DeleteId, Error, LiveFile, Partition, Regrouping, Result};

use super::dangling;
use crate::context::Context;
use crate::manifest::{
    Blob, Content, ContentFile, Counts, Entry, ManifestFile, ManifestList, Status, read_manifest,
    read_manifests,
};
use crate::metadata::StoredSnapshot;
use crate::properties::CommitSettings;
use crate::repacking::Regrouped;

/// What the entries of one manifest have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Group {
    pub holds_deletes: bool,
    pub spec_id: i32,
}

pub(super) struct Manifests {
    /// The parent's manifests that stay as they are. Each has live files, and its counts.
    pub kept: ManifestList,
    /// The entries of the manifests to write.
    pub rewritten: BTreeMap<Group, Vec<Entry>>,
    snapshot_id: i64,
    context: Arc<Context>,
}

impl Group {
    fn of(manifest: &ManifestFile) -> Self {
        Self { holds_deletes: manifest.holds_deletes, spec_id: manifest.spec_id }
    }
}

impl Manifests {
    pub async fn inherit(
        parent: &ManifestList,
        snapshot_id: i64,
        context: &Arc<Context>,
    ) -> Result<Self> {
        let mut kept = parent.clone();
        for manifest in kept.iter_mut().filter(|manifest| manifest.counts.is_none()) {
            let entries = &read_manifest(manifest, context).await?.entries;
            Arc::make_mut(manifest).counts = Some(Counts::of(entries));
        }
        kept.retain(|manifest| manifest.may_have_live_files());
        Ok(Self { kept, rewritten: BTreeMap::new(), snapshot_id, context: context.clone() })
    }

    /// Deletes the entries of the files that `change` removes, and of the deletes that it ends.
    pub async fn remove(&mut self, change: &Change) -> Result<()> {
        let removed: HashSet<&str> = change.remove.iter().map(|it| it.file.path.as_str()).collect();
        let candidates = self.candidates(false, change.remove.iter())?;
        self.rewrite(candidates, |file| Ok(removed.contains(file.recorded_path()))).await?;
        if !removed.is_empty() && !self.has_old_data() && !change.operation.rewrites_data() {
            // No delete reaches rows that are newer than it.
            self.rewrite(self.kept.clone(), |_| Ok(true)).await?;
        }

        let marked = change.mark.iter().map(|marks| &marks.file);
        let candidates = self.candidates(true, change.remove.iter().chain(marked.clone()))?;
        let marked: HashMap<_, _> = marked.map(|it| (it.file.path.as_str(), it)).collect();
        let ends = |delete: &ContentFile| match delete.sole_target() {
            Some(target) if removed.contains(target) => Ok(true),
            Some(target) => marked.get(target).map_or(Ok(false), |it| is_restated(delete, it)),
            None => Ok(false),
        };
        self.rewrite(candidates, ends).await?;
        self.retire(&change.repack.retire.iter().map(|it| it.id.clone()).collect()).await?;
        self.check_all_found(change)
    }

    pub fn add(&mut self, entry: Entry) {
        let holds_deletes = entry.file.content != Content::Data;
        let group = Group { holds_deletes, spec_id: entry.file.data.partition.spec.id };
        self.rewritten.entry(group).or_default().push(entry);
    }

    /// Deletes the entries of the deletes that no file needs. All files must have been added.
    pub async fn drop_dangling(&mut self, change: &Change) -> Result<()> {
        let entries = self.entries().collect();
        let dangling = dangling::find(change, &self.kept, entries, &self.context).await?;
        self.retire(&dangling).await
    }

    async fn retire(&mut self, deletes: &HashSet<DeleteId>) -> Result<()> {
        if deletes.is_empty() {
            return Ok(());
        }
        let taken_in = self.rewritten.iter_mut().filter(|(group, _)| group.holds_deletes);
        for entry in taken_in.flat_map(|(_, entries)| entries) {
            if entry.status == Status::Existing && deletes.contains(&entry.file.id()) {
                (entry.status, entry.snapshot_id) = (Status::Deleted, self.snapshot_id);
            }
        }
        let candidates = self.kept.iter().filter(|it| it.holds_deletes).cloned().collect();
        self.rewrite(candidates, |file| Ok(deletes.contains(&file.id()))).await
    }

    /// Lists the manifests that `regrouping` wrote, as additions of `snapshot`, for the old ones.
    pub fn regroup(&mut self, regrouping: &Regrouping, snapshot: &StoredSnapshot) -> Result<()> {
        let replaced: HashSet<_> = regrouping.replaced.iter().collect();
        let listed: HashSet<_> = self.kept.iter().map(|manifest| &manifest.path).collect();
        let new = regrouping.manifests.downcast_ref::<Vec<Regrouped>>();
        let new = new.filter(|_| replaced.is_subset(&listed));
        let new = new.ok_or_else(|| Error::internal("new manifests do not fit the table"))?;
        self.kept.retain(|manifest| !replaced.contains(&manifest.path));
        let metadata = &self.context.metadata;
        self.kept.extend(new.iter().rev().map(|Regrouped { file, awaits_row_ids }| {
            // Files that have their ids use up none, so their manifest gets an empty range.
            let is_numbered =
                metadata.format_version >= 3 && !file.holds_deletes && !awaits_row_ids;
            let mut file = file.added_by(snapshot);
            file.first_row_id = metadata.next_row_id.filter(|_| is_numbered);
            Arc::new(file)
        }));
        Ok(())
    }

    /// Takes in the manifests that list a file as deleted, which keep its bounds and partition.
    pub async fn drop_deleted_entries(&mut self) -> Result<()> {
        let manifests = read_manifests(&self.kept, &self.context).await?;
        for (file, manifest) in std::mem::take(&mut self.kept).into_iter().zip(manifests) {
            if manifest.live().count() == manifest.entries.len() {
                self.kept.push(file);
            } else {
                let entries = self.rewritten.entry(Group::of(&file)).or_default();
                entries.splice(..0, manifest.live().map(Entry::carried));
            }
        }
        Ok(())
    }

    /// Where a group that is being written has too many small manifests, takes them all in.
    pub async fn merge(&mut self, settings: &CommitSettings) -> Result<()> {
        let Some(limit) = settings.merge_count else { return Ok(()) };
        let is_small = |it: &ManifestFile| it.is_small(settings.manifest_bytes);
        let small = self.kept.iter().filter(|it| is_small(it)).map(|it| Group::of(it));
        let crowded = small.sorted().dedup_with_count().filter_map(|(count, group)| {
            (count + 1 >= limit && self.rewritten.contains_key(&group)).then_some(group)
        });
        let crowded = crowded.collect_vec();
        let (merged, kept): (ManifestList, _) = std::mem::take(&mut self.kept)
            .into_iter()
            .partition(|it| is_small(it) && crowded.contains(&Group::of(it)));
        self.kept = kept;
        for (file, manifest) in merged.iter().zip(read_manifests(&merged, &self.context).await?) {
            let entries = self.rewritten.entry(Group::of(file)).or_default();
            entries.splice(..0, manifest.live().map(Entry::carried));
        }
        Ok(())
    }

    /// The kept manifests that may list one of `files`, or a delete for one.
    fn candidates<'a>(
        &self,
        holds_deletes: bool,
        files: impl Iterator<Item = &'a LiveFile>,
    ) -> Result<ManifestList> {
        let partitions: HashSet<&Partition> = files.map(|live| &live.file.partition).collect();
        let mut candidates = Vec::new();
        for manifest in self.kept.iter().filter(|it| it.holds_deletes == holds_deletes) {
            let ranges = manifest.ranges(self.context.spec(manifest.spec_id)?);
            if partitions.iter().any(|it| it.spec.id == manifest.spec_id && ranges.may_include(it))
            {
                candidates.push(manifest.clone());
            }
        }
        Ok(candidates)
    }

    /// Takes in each of `files` that lists a file that `ends`.
    async fn rewrite(
        &mut self,
        files: ManifestList,
        ends: impl Fn(&ContentFile) -> Result<bool>,
    ) -> Result<()> {
        let mut taken = HashSet::new();
        for (file, manifest) in files.iter().zip(read_manifests(&files, &self.context).await?) {
            let ended: Vec<bool> = manifest.live().map(|entry| ends(&entry.file)).try_collect()?;
            if ended.contains(&true) {
                let (status, snapshot_id) = (Status::Deleted, self.snapshot_id);
                let entries =
                    manifest.live().zip(ended).map(|(entry, has_ended)| match has_ended {
                        true => Entry { status, snapshot_id, ..entry.clone() },
                        false => entry.carried(),
                    });
                // The list has the newest manifest first, and a manifest its oldest file.
                self.rewritten.entry(Group::of(file)).or_default().splice(..0, entries);
                taken.insert(&file.path);
            }
        }
        self.kept.retain(|file| !taken.contains(&file.path));
        Ok(())
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.rewritten.values().flatten()
    }

    fn has_old_data(&self) -> bool {
        self.kept.iter().any(|manifest| !manifest.holds_deletes)
            || self.entries().any(|entry| entry.status == Status::Existing)
    }

    /// A wrong partition summary can hide an entry. To commit with it still live would double a
    /// file's rows, or give the file a second vector.
    fn check_all_found(&self, change: &Change) -> Result<()> {
        let deleted = self.entries().filter(|entry| entry.status == Status::Deleted);
        let deleted: HashSet<_> = deleted.map(|entry| entry.file.identity()).collect();
        let files = change.remove.iter().map(|live| (live.file.path.as_str(), None));
        let deletes = change.mark.iter().flat_map(|marks| &marks.file.deletes);
        match files.chain(deletes.filter_map(vector_identity)).find(|it| !deleted.contains(it)) {
            Some((path, _)) => Err(Error::corrupt(
                &self.context.name,
                format!("no manifest for the partition of {path} lists that file"),
            )),
            None => Ok(()),
        }
    }
}

fn vector_identity(delete: &Delete) -> Option<(&str, Option<Blob>)> {
    let Delete::Vector { path, offset, length, .. } = delete else { return None };
    Some((path, Some(Blob { offset: *offset, length: *length })))
}

/// Whether the new marks of `file` hold all the rows of `delete`, which is for that file alone.
fn is_restated(delete: &ContentFile, file: &LiveFile) -> Result<bool> {
    let was_read = file.deletes.iter().any(|read| match read {
        _ if delete.is_vector() => vector_identity(read) == Some(delete.identity()),
        Delete::Positions { path, .. } => path == delete.recorded_path(),
        // A vector has taken its place already.
        Delete::Vector { .. } => true,
        Delete::Equality(_) | Delete::Inline(_) => false,
    });
    if delete.is_vector() && !was_read {
        let path = &file.file.path;
        return Err(Error::internal(format!("{path} has a deletion vector that was not read")));
    }
    Ok(was_read)
}
