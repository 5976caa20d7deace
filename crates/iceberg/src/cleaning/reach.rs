//! The files that snapshots reach.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use itertools::Itertools;
use rowmark_table::{FileRole, NamedFile, Result};

use crate::MetadataFile;
use crate::context::Context;
use crate::manifest::{Content, Manifest, manifests_of, read_manifest};
use crate::metadata::StoredSnapshot;
use crate::purge::unless_damaged;

const CONCURRENT_READS: usize = 16;

/// Files go by their paths alone, so one that holds several vectors is reached through any of them.
pub(super) struct Reach {
    files: HashMap<String, FileRole>,
    skips_damage: bool,
}

impl Reach {
    /// For files that have to stay: one that is missed would be deleted.
    pub fn strict() -> Self {
        Self { files: HashMap::new(), skips_damage: false }
    }

    /// Passes over a missing or damaged manifest, and so over the files that it listed.
    pub fn lenient() -> Self {
        Self { skips_damage: true, ..Self::strict() }
    }

    pub fn into_files(self) -> Vec<NamedFile> {
        self.files.into_iter().map(|(location, role)| NamedFile { location, role }).collect()
    }

    pub async fn add_all(&mut self, context: &Arc<Context>) -> Result<()> {
        for snapshot in &context.metadata.snapshots {
            self.add_snapshot(snapshot, context).await?;
        }
        self.add_statistics(context);
        Ok(())
    }

    /// What the earlier metadata files name and the present one does not. An expiry deletes a
    /// manifest list last, so a snapshot without one has nothing left.
    pub async fn add_forgotten(&mut self, present: &Arc<Context>) -> Result<()> {
        let Context { env, metadata, .. } = present.as_ref();
        let mut seen: HashSet<i64> = metadata.snapshots.iter().map(|it| it.snapshot_id).collect();
        for entry in metadata.metadata_log.iter().rev() {
            // No state depends on these files, so one that is out of reach is no obstacle.
            let Ok(earlier) = MetadataFile::read(&entry.metadata_file, env).await else { continue };
            let forgotten = earlier.metadata.snapshots.iter();
            let forgotten = forgotten.filter(|it| seen.insert(it.snapshot_id)).collect_vec();
            if forgotten.is_empty() || earlier.metadata.table_uuid != metadata.table_uuid {
                continue;
            }
            let context = Context::current(present.origin(), earlier.metadata.clone())?;
            self.add_statistics(&context);
            for snapshot in forgotten {
                let Some(list) = &snapshot.manifest_list else { continue };
                if env.storage.size(list).await.is_ok() {
                    self.add_snapshot(snapshot, &context).await?;
                }
            }
        }
        Ok(())
    }

    async fn add_snapshot(
        &mut self,
        snapshot: &Arc<StoredSnapshot>,
        context: &Arc<Context>,
    ) -> Result<()> {
        if snapshot.manifest_list.as_ref().is_some_and(|it| !self.add(it, FileRole::ManifestList)) {
            return Ok(());
        }
        let list = manifests_of(Some(snapshot), context).await;
        let list = self.excuse(list)?.unwrap_or_default();
        let new = list.iter().filter(|listed| self.add(&listed.path, FileRole::Manifest));
        let reads = new.map(|listed| read_manifest(listed, context)).collect_vec();
        let mut reads = stream::iter(reads).buffer_unordered(CONCURRENT_READS);
        while let Some(read) = reads.next().await {
            if let Some(manifest) = self.excuse(read)? {
                self.add_content(&manifest);
            }
        }
        Ok(())
    }

    fn add_content(&mut self, manifest: &Manifest) {
        for entry in manifest.live() {
            let role = match entry.file.content {
                Content::Data => FileRole::Data,
                Content::PositionDeletes => FileRole::PositionDeletes,
                Content::EqualityDeletes => FileRole::EqualityDeletes,
            };
            self.add(&entry.file.data.path, role);
        }
    }

    fn add_statistics(&mut self, context: &Context) {
        for path in context.metadata.statistics_paths() {
            self.add(path, FileRole::Statistics);
        }
    }

    /// Whether the file is new here.
    fn add(&mut self, location: &str, role: FileRole) -> bool {
        !self.files.contains_key(location) && self.files.insert(location.to_owned(), role).is_none()
    }

    fn excuse<T>(&self, read: Result<T>) -> Result<Option<T>> {
        if self.skips_damage { unless_damaged(read) } else { read.map(Some) }
    }
}
