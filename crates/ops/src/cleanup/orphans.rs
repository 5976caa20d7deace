//! Finding the files in a table's folder that it does not know of.

use std::collections::HashSet;

use itertools::Itertools;
use rowmark_table::{Error, FileRole, NamedFile, Normal, Result, Spellings, Stored, StoredKind};

use super::needed::{Needed, name_of};
use super::plan::{Doomed, Job};
use super::{Cleaner, OnMismatch, OrphanSearch};

/// What is old and visible in one of the table's folders, and lies in no other table's.
pub(super) struct Listing {
    root: Normal,
    candidates: Vec<(Stored, Normal)>,
    /// Everything in the table's metadata folders, of any age.
    metadata_files: Vec<String>,
    on_mismatch: OnMismatch,
}

/// The parts of a folder that are not the table's to clean.
struct Bounds<'a> {
    root: &'a Normal,
    visible_prefixes: &'a [String],
    metadata_folders: &'a [Normal],
    /// Relative to the root.
    foreign_folders: HashSet<&'a str>,
}

impl Cleaner<'_> {
    pub(super) async fn list(&self, job: &Job) -> Result<Option<Listing>> {
        let Some(search) = &job.orphans else { return Ok(None) };
        let (rules, table, spellings) = (&job.first.rules, job.first.name(), &search.spellings);
        let (spelt_root, root, searched) = locate(job, search).await?;

        // All of the root, since what shows a folder to be another table's can lie above `searched`.
        let stored = self.env.storage.walk(spelt_root).await?;
        let normals = spellings.files(locations(stored.iter())).await?;
        let metadata_folders = spellings.folders(rules.metadata_folders.clone()).await?;
        let warehouse = spellings.folders(vec![self.warehouse.to_owned()]).await?;
        let others = self.folders_of_others.iter().map(|(_, folder)| folder.clone());
        let others = spellings.folders(others.collect()).await?;
        let link_targets = link_targets(&stored, spellings).await?;

        let mut bounds = Bounds {
            root: &root,
            visible_prefixes: &rules.visible_prefixes,
            metadata_folders: &metadata_folders,
            foreign_folders: warehouse
                .iter()
                .chain(&others)
                .filter_map(|it| it.below(&root))
                .collect(),
        };
        if warehouse.contains(&root) {
            return Err(shared(table, spelt_root, "it is the warehouse"));
        }
        if let Some(index) = others.iter().position(|it| *it == root) {
            let cause = format!("the table {} writes to it too", self.folders_of_others[index].0);
            return Err(shared(table, spelt_root, &cause));
        }
        let mut metadata_files = Vec::new();
        for (file, normal) in stored.iter().zip(&normals) {
            match normal.below(&root).and_then(|path| table_folder(path, file.kind)) {
                _ if bounds.is_metadata(normal) => metadata_files.push(file.location.clone()),
                Some("") => {
                    let cause = format!("{} belongs to another table", file.location);
                    return Err(shared(table, spelt_root, &cause));
                }
                folder => bounds.foreign_folders.extend(folder),
            }
        }

        let is_candidate = |(stored, normal): &(&Stored, &Normal)| {
            stored.modified_ms.zip(search.older_than_ms).is_some_and(|(time, limit)| time < limit)
                && normal.is_within(&searched)
                && !link_targets.contains(normal)
                && bounds.allow(normal)
        };
        let candidates = stored.iter().zip(&normals).filter(is_candidate);
        let candidates = candidates.map(|(it, normal)| (it.clone(), normal.clone())).collect();
        let on_mismatch = search.on_mismatch;
        Ok(Some(Listing { root: root.clone(), candidates, metadata_files, on_mismatch }))
    }
}

impl Listing {
    pub fn metadata_files(&self) -> &[String] {
        &self.metadata_files
    }

    pub fn old_folders(&self) -> Vec<String> {
        locations(self.of_kind(StoredKind::Folder).map(|(stored, _)| stored))
    }

    pub fn orphans(&self, needed: &Needed, table: &str) -> Result<Vec<Doomed>> {
        let mut orphans = Vec::new();
        let unknown = self.of_kind(StoredKind::File).filter(|(_, it)| !needed.contains(it));
        for (Stored { location, size, .. }, normal) in unknown {
            match (needed.lookalike(normal, &self.root), self.on_mismatch) {
                (Some(recorded), OnMismatch::Fail) => {
                    return Err(Error::invalid(format!(
                        "cannot tell whether {location} is an orphan: {table} names {}, \
                         which may be the same file; nothing was deleted",
                        recorded.as_str()
                    ))
                    .with_hint(
                        "remove_orphan_files takes equal_schemes, equal_authorities and \
                         prefix_mismatch_mode; VACUUM LITE looks for no orphans",
                    ));
                }
                (Some(_), OnMismatch::Keep) => {}
                (Some(_), OnMismatch::Delete) | (None, _) => {
                    let file = NamedFile { location: location.clone(), role: FileRole::Orphan };
                    orphans.push(Doomed { file, normal: normal.clone(), size: *size });
                }
            }
        }
        Ok(orphans)
    }

    fn of_kind(&self, kind: StoredKind) -> impl Iterator<Item = &(Stored, Normal)> {
        self.candidates.iter().filter(move |(stored, _)| stored.kind == kind)
    }
}

impl Bounds<'_> {
    /// Whether it is one of the table's metadata folders, or part of one. A visible folder within
    /// one is not: it may be anything.
    fn is_metadata(&self, file: &Normal) -> bool {
        self.metadata_folders.iter().any(|folder| match file.below(folder) {
            Some(path) => !path.contains('/') || self.is_hidden(folder.as_str()),
            None => file == folder,
        })
    }

    fn allow(&self, file: &Normal) -> bool {
        let Some(path) = file.below(self.root) else { return false };
        let name = name_of(path);
        // What a writer that crashed was about to publish.
        if name.starts_with('.') && name.ends_with(".tmp") && self.is_metadata(file) {
            return true;
        }
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
        !folders.any(|it| self.is_hidden(it) || self.foreign_folders.contains(it))
    }

    /// By its last part.
    fn is_hidden(&self, path: &str) -> bool {
        let name = name_of(path);
        name.starts_with(['_', '.']) && !self.visible_prefixes.iter().any(|it| name.starts_with(it))
    }
}

/// The table's folder to list, as it is spelt and as it is compared, and the part to search.
async fn locate<'a>(job: &'a Job, search: &OrphanSearch) -> Result<(&'a str, Normal, Normal)> {
    let ((location, own), spelt) = (job.folders().await?, &job.first.rules.folders);
    let wanted = search.spellings.folders(search.location.iter().cloned().collect()).await?;
    let searched = wanted.into_iter().next().unwrap_or(location);
    match spelt.iter().zip(own).find(|(_, folder)| searched.is_within(folder)) {
        Some((spelt, root)) => Ok((spelt, root, searched)),
        None => Err(Error::invalid(format!(
            "{} is outside the folders of {}",
            search.location.as_deref().unwrap_or_default(),
            job.first.name()
        ))
        .with_hint(format!("its folders are {}", spelt.iter().unique().join(", ")))),
    }
}

/// A file that the table names may be a link to one that it does not.
async fn link_targets(stored: &[Stored], spellings: &Spellings) -> Result<HashSet<Normal>> {
    let links = locations(stored.iter().filter(|it| it.kind == StoredKind::Link));
    Ok(spellings.folders(links).await?.into_iter().collect())
}

/// The folder of the table, of any format, whose metadata `path` looks like.
fn table_folder(path: &str, kind: StoredKind) -> Option<&str> {
    let (holder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let (above, holder_name) = holder.rsplit_once('/').unwrap_or(("", holder));
    let is_metadata = name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz");
    // A partition's folder can have any name.
    if is_metadata && kind != StoredKind::Folder {
        return Some(if holder_name == "metadata" { above } else { holder });
    }
    (name == "_delta_log").then_some(holder).or((holder_name == "_delta_log").then_some(above))
}

fn locations<'a>(stored: impl Iterator<Item = &'a Stored>) -> Vec<String> {
    stored.map(|it| it.location.clone()).collect()
}

fn shared(table: &str, folder: &str, cause: &str) -> Error {
    Error::invalid(format!("cannot look for orphans of {table} in {folder}: {cause}"))
        .with_hint("expire_snapshots and VACUUM LITE delete only files that the table itself names")
}
