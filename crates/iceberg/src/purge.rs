//! Deleting the files of a table that is dropped.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use rowmark_table::{Environment, ErrorKind, OwnFolder, Properties, Result, Storage, lies_within};

use crate::MetadataFile;
use crate::context::{Context, Origin};
use crate::locations::Whereabouts;
use crate::manifest::{manifests_of, read_manifest};
use crate::metadata::TableMetadata;
use crate::properties::{data_folder, metadata_folder};

/// The files that a table's metadata reaches, and that lie inside its own locations.
#[derive(Debug)]
pub struct Purge {
    files: BTreeSet<String>,
    spares_files: bool,
    storage: Arc<dyn Storage>,
}

impl Purge {
    /// Deletes nothing yet. What a missing or damaged manifest listed cannot be found, and stays.
    pub async fn plan(name: &str, file: &MetadataFile, env: &Environment) -> Result<Self> {
        let metadata = &file.metadata;
        let allowed = Properties(&metadata.properties);
        let allowed = allowed.check_allows_deleting_files(&format!("purge {name}"));
        allowed.map_err(|error| error.with_hint("DROP TABLE without PURGE leaves the files"))?;
        let origin = Origin::new(name, Whereabouts::AsRecorded, env);
        let mut files = snapshot_files(&Context::current(origin, metadata.clone())?).await?;
        files.extend(metadata.statistics_paths().map(str::to_owned));
        files.insert(file.location().to_owned());
        add_earlier_metadata(&mut files, metadata.clone(), env).await?;
        if let Some(id) = &metadata.table_uuid {
            files.extend(OwnFolder::at(name, &metadata.location, id, env).all_files().await?);
        }
        let (owned, reached) = (own_folders(metadata), files.len());
        files.retain(|file| owned.iter().any(|folder| lies_within(file, folder)));
        Ok(Self { spares_files: files.len() < reached, files, storage: env.storage.clone() })
    }

    /// Whether the table also reaches files outside its own locations.
    pub fn spares_files(&self) -> bool {
        self.spares_files
    }

    /// Tries every file, and then reports the first that could not be deleted.
    pub async fn run(self) -> Result<()> {
        self.storage.delete_many(&Vec::from_iter(self.files)).await.into_iter().collect()
    }
}

/// The folders in which a table may delete files.
pub(crate) fn own_folders(metadata: &TableMetadata) -> [String; 3] {
    [metadata.location.clone(), data_folder(metadata), metadata_folder(metadata)]
}

async fn snapshot_files(context: &Arc<Context>) -> Result<BTreeSet<String>> {
    let mut files = BTreeSet::new();
    for snapshot in &context.metadata.snapshots {
        files.extend(snapshot.manifest_list.clone());
        let list = unless_damaged(manifests_of(Some(snapshot), context).await)?;
        for listed in list.unwrap_or_default().iter() {
            if files.insert(listed.path.clone())
                && let Some(manifest) = unless_damaged(read_manifest(listed, context).await)?
            {
                files.extend(manifest.entries.iter().map(|entry| entry.file.data.path.clone()));
            }
        }
    }
    Ok(files)
}

/// A log is of limited length, but the oldest file in it has a log of its own.
async fn add_earlier_metadata(
    files: &mut BTreeSet<String>,
    mut metadata: Arc<TableMetadata>,
    env: &Environment,
) -> Result<()> {
    let mut seen = HashSet::new();
    while let Some(oldest) = metadata.metadata_log.first().map(|it| it.metadata_file.clone()) {
        files.extend(metadata.metadata_log.iter().map(|entry| entry.metadata_file.clone()));
        let is_new = seen.insert(oldest.clone());
        match unless_damaged(MetadataFile::read(&oldest, env).await)? {
            Some(earlier) if is_new => metadata = earlier.metadata,
            _ => break,
        }
    }
    Ok(())
}

pub(crate) fn unless_damaged<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Corrupt) => Ok(None),
        read => read.map(Some),
    }
}
