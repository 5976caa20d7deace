//! Finding the files in a table's folder that it does not know of.

use std::collections::HashSet;

use itertools::Itertools;
use rowmark_table::{Error, FileRole, NamedFile, Normal, Result, Spellings, Stored, StoredKind};

use super::inventory::{Bounds, Inventory};
use super::needed::Needed;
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

impl Cleaner<'_> {
    pub(super) async fn list(&self, job: &Job) -> Result<Option<Listing>> {
        let Some(search) = &job.orphans else { return Ok(None) };
        let (rules, table, spellings) = (&job.first.rules, job.first.name(), &search.spellings);
        let (spelt_root, root, searched) = locate(job, search).await?;

        // All of the root, since what shows a folder to be another table's can lie above `searched`.
        let Inventory { files, metadata_files } =
            self.walk(table, rules, spelt_root, &root, spellings).await?;
        let link_targets = link_targets(&files, spellings).await?;
        let metadata_folders = spellings.folders(rules.metadata_folders.clone()).await?;
        let bounds = Bounds {
            root: &root,
            visible_prefixes: &rules.visible_prefixes,
            metadata_folders: &metadata_folders,
        };
        let written = rules.folders.iter().skip(1).filter(|_| search.is_cautious).cloned();
        let written = spellings.folders(written.collect()).await?;
        let is_candidate = |(stored, normal): &(Stored, Normal)| {
            stored.modified_ms.zip(search.older_than_ms).is_some_and(|(time, limit)| time < limit)
                && normal.is_within(&searched)
                && (written.is_empty() || written.iter().any(|it| normal.is_within(it)))
                && !link_targets.contains(normal)
                && bounds.allow(normal)
        };
        let candidates = files.into_iter().filter(is_candidate).collect();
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
async fn link_targets(
    files: &[(Stored, Normal)],
    spellings: &Spellings,
) -> Result<HashSet<Normal>> {
    let links = locations(files.iter().map(|(it, _)| it).filter(|it| it.kind == StoredKind::Link));
    Ok(spellings.folders(links).await?.into_iter().collect())
}

fn locations<'a>(stored: impl Iterator<Item = &'a Stored>) -> Vec<String> {
    stored.map(|it| it.location.clone()).collect()
}
