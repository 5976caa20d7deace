//! Tables that are opened by their path, for reading only.

use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use rowmark_table::{
    AsOf, Environment, Error, ErrorKind, Result, Snapshot, Table, absolute_location, file_name,
    lies_within,
};

use crate::MetadataFile;
use crate::context::Origin;
use crate::locations::Whereabouts;
use crate::metadata::{is_metadata_file, version_in_name};
use crate::snapshot::{IcebergSnapshot, canonical};

#[derive(Clone, Copy, Debug, Default)]
pub struct PathOptions {
    /// Look for every file under the folder that was opened, wherever the metadata says it is.
    pub allow_moved_paths: bool,
}

#[derive(Debug)]
struct PathTable {
    name: String,
    /// Of the table's folder, or of one metadata file.
    location: String,
    options: PathOptions,
    env: Environment,
}

/// Opens a table's folder, or one of its metadata files.
pub async fn open_path(
    path: &str,
    options: PathOptions,
    env: &Environment,
) -> Result<Arc<dyn Table>> {
    let name = format!("iceberg.`{}`", path.replace('`', "``"));
    let table = PathTable { name, location: absolute_location(path)?, options, env: env.clone() };
    Ok(Arc::new(table))
}

#[async_trait]
impl Table for PathTable {
    async fn snapshot(&self, at: &AsOf) -> Result<Arc<dyn Snapshot>> {
        // Never from the cache: a name such as `v1.metadata.json` can be used again.
        let file = if is_metadata_file(&self.location) || self.location.ends_with(".json") {
            MetadataFile::read(&self.location, &self.env).await?
        } else {
            self.find_current().await?
        };
        let holder = parent(file.location());
        let folder = holder.strip_suffix("/metadata").unwrap_or(holder);
        let whereabouts = if self.options.allow_moved_paths {
            Whereabouts::Moved { from: file.table_location().into(), to: folder.into() }
        } else if lies_within(file.location(), file.table_location()) {
            Whereabouts::AsRecorded
        } else {
            Whereabouts::PerhapsMoved
        };
        let origin = Origin::new(&self.name, whereabouts, &self.env);
        IcebergSnapshot::at(at, origin, &file, None)
    }

    fn canonical(&self, at: &AsOf) -> Result<AsOf> {
        Ok(canonical(at))
    }
}

impl PathTable {
    async fn find_current(&self) -> Result<MetadataFile> {
        let folder = format!("{}/metadata", self.location);
        let mut files = self.env.storage.list(&folder).await?;
        files.retain(|file| is_metadata_file(file) && parent(file) == folder);
        let hint = self.version_hint(&folder).await?;
        let candidates = match &hint {
            Some(hint) => hinted(&files, hint, &folder)?,
            None => files.iter().max_set_by_key(|file| version_in_name(file)),
        };
        match candidates.as_slice() {
            [] => Err(Error::not_found(format!(
                "{} is no Iceberg table: it has no metadata file",
                self.location
            ))),
            [only] => {
                let file = MetadataFile::read(only, &self.env).await?;
                if hint.is_none() {
                    self.check_one_table(&file, &files).await?;
                }
                Ok(file)
            }
            [first, second, ..] => Err(self.ambiguous(first, second, "may both be the newest")),
        }
    }

    async fn version_hint(&self, folder: &str) -> Result<Option<String>> {
        match self.env.storage.read(&format!("{folder}/version-hint.text")).await {
            Ok(hint) => Ok(Some(String::from_utf8_lossy(&hint).trim().to_owned())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A table that is dropped leaves its files, and its successor counts from the start again.
    async fn check_one_table(&self, newest: &MetadataFile, files: &[String]) -> Result<()> {
        let (numbered, unnumbered): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| version_in_name(file).is_some());
        if let Some(other) = unnumbered.into_iter().find(|file| *file != newest.location()) {
            return Err(self.ambiguous(newest.location(), other, "may both be the newest"));
        }
        for oldest in numbered.into_iter().min_set_by_key(|file| version_in_name(file)) {
            let Ok(oldest) = MetadataFile::read(oldest, &self.env).await else { continue };
            let uuid = &oldest.metadata.table_uuid;
            if uuid.is_some() && *uuid != newest.metadata.table_uuid {
                let (one, other) = (newest.location(), oldest.location());
                return Err(self.ambiguous(one, other, "belong to different tables"));
            }
        }
        Ok(())
    }

    fn ambiguous(&self, one: &str, other: &str, reason: &str) -> Error {
        let (one, other) = (file_name(one), file_name(other));
        Error::invalid(format!(
            "cannot tell the current state of {}: {one} and {other} {reason}",
            self.name
        ))
        .with_hint("give the path of the metadata file, or read the table through its catalog")
    }
}

/// The files that a version hint stands for. It is a number, or the start of a file's name.
fn hinted<'a>(files: &'a [String], hint: &str, folder: &str) -> Result<Vec<&'a String>> {
    let numbered = |version: u64| {
        files.iter().filter(|file| version_in_name(file) == Some(version)).collect_vec()
    };
    let found = match hint.parse::<u32>() {
        // The hint is written after the commit, so it can lag behind.
        Ok(version) => (u64::from(version)..)
            .map(numbered)
            .take_while(|found| !found.is_empty())
            .last()
            .unwrap_or_default(),
        Err(_) => {
            let is_named = |file: &&String| {
                let rest = file_name(file).strip_prefix(hint).filter(|_| !hint.is_empty());
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            files.iter().filter(is_named).collect()
        }
    };
    if found.is_empty() {
        let cause = format!("it names the version '{hint}', which has no metadata file");
        return Err(Error::corrupt(&format!("{folder}/version-hint.text"), cause)
            .with_hint("give the path of the metadata file"));
    }
    Ok(found)
}

fn parent(location: &str) -> &str {
    location.rsplit_once('/').map_or("", |(parent, _)| parent)
}
