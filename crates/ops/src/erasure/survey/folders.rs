//! The folders of partitions, whose names outlive their files on a disk.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::files::{File, Files};
use super::{Finding, Kind, Purpose, Standing, Survey, Surveyor};
use crate::erasure::Owners;

impl Surveyor<'_> {
    /// Adds those that nobody else's file is in, if they have a subject's name or had its files.
    pub(super) fn judge_folders(&self, files: &Files, survey: &mut Survey) {
        let present = || files.all.iter().filter(|file| file.stored.is_some());
        let of_others: HashSet<_> = present()
            .filter(|it| it.owners.is_empty() && !it.is_checksum() || it.is_live)
            .flat_map(above)
            .collect();
        let filled: HashSet<_> = present().flat_map(above).collect();
        let mut emptied = HashMap::<_, Owners>::new();
        for file in files.all.iter().filter(|file| !file.owners.is_empty()) {
            above(file).for_each(|folder| emptied.entry(folder).or_default().extend(&file.owners));
        }
        for (stored, normal) in &files.folders {
            let (path, folder) = (files.path_of(normal), normal.as_str());
            if of_others.contains(folder) || !path.contains('=') {
                continue;
            }
            let (hash, mut owners) =
                (self.journal.secret().hash(path.as_bytes()), self.needles.in_path(path));
            owners.extend(emptied.get(folder).into_iter().flatten());
            // Later on, the same folder may well be another's.
            if self.purpose != Purpose::Verification {
                owners.extend(self.names.iter().positions(|names| names.contains(&hash)));
            }
            if owners.is_empty() {
                continue;
            }
            survey.held.push((hash, Vec::new(), owners.clone()));
            survey.findings.push(Finding {
                location: stored.location.clone(),
                spellings: Vec::new(),
                kind: Kind::Folder,
                owners,
                cause: "is the folder of a partition that was the subject's alone".into(),
                standing: if filled.contains(folder) { Standing::Needed } else { Standing::Free },
                is_named: true,
                versions: Vec::new(),
            });
        }
    }
}

fn above(file: &File) -> impl Iterator<Item = &str> {
    let path = file.normal.as_str();
    path.match_indices('/').map(|(end, _)| &path[..end])
}
