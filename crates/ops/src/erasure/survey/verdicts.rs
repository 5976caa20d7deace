//! From what the files of rows hold to all that has to go, and what keeps each from going.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use rowmark_table::{Digest, Match, Partition, hadoop_checksum};

use super::files::{File, Files, Outline};
use super::rows::{ARCHIVE_ENDINGS, MAGIC_BYTES};
use super::{Finding, Kind, Purpose, Standing, Surveyor};
use crate::cleanup::DEFAULT_ORPHAN_AGE_MS;
use crate::erasure::Owners;
use crate::erasure::steps::name_prefix;
use crate::erasure::subject::Case;

impl Surveyor<'_> {
    pub(super) fn judge(&self, files: &mut Files) {
        files.all.iter_mut().for_each(|file| self.judge_alone(file));
        let revealing = self.revealing_paths(files);
        for (index, owners) in &revealing {
            files.all[*index]
                .accuse(owners.clone(), "lies in a partition that was the subject's alone");
        }
        for index in 0..files.all.len() {
            let file = &files.all[index];
            let targets = self
                .examined
                .get(&file.normal)
                .iter()
                .flat_map(|it| &it.targets)
                .filter_map(|it| files.index_of(it))
                .collect_vec();
            let named =
                targets.iter().chain(file.outline.iter().flat_map(|outline| &outline.names));
            let (causes, owners): (Vec<_>, Vec<_>) =
                named.filter_map(|other| Some((*other, revealing.get(other)?))).unzip();
            let is_named = causes.iter().any(|other| files.all[*other].is_named);
            files.all[index].accuse(
                owners.into_iter().flatten().copied(),
                "names a partition that was the subject's alone",
            );
            files.all[index].is_named |= is_named;
        }
        while files.pass_on_guilt() {}
        self.judge_checksums(files);
    }

    fn judge_alone(&self, file: &mut File) {
        let examined =
            self.examined.get(&file.normal).filter(|it| it.size > 0 || file.stored.is_some());
        if let Some(examined) = examined {
            let cause = if file.kind == Kind::Keys {
                "has a key of the subject"
            } else {
                "holds rows of the subject"
            };
            file.accuse(examined.rows.keys().copied(), cause);
            examined
                .suspects
                .iter()
                .for_each(|(owners, cause)| _ = file.accuse(owners.clone(), cause));
        }
        // Nothing shows that it has the subject, so only its owner may delete it.
        let is_archive = ARCHIVE_ENDINGS.iter().any(|it| file.name().ends_with(it))
            && !file.name().contains(".metadata.json");
        file.is_foreign |= is_archive && file.kind == Kind::Other && !file.is_named;
        let shows = file.outline.as_ref().map(|outline| outline.shows.clone());
        file.accuse(shows.unwrap_or_default(), "has a value that identifies the subject");
        // A log uses its names again, so metadata goes by what it says, unless that is only paths.
        let has_only_paths = |it: &Outline| {
            it.versions.is_empty() && it.describes.is_empty() && !it.names.is_empty()
        };
        if file.outline.as_ref().is_none_or(has_only_paths) {
            let known =
                self.names.iter().positions(|names| names.contains(&file.hash)).collect_vec();
            file.is_named |= !known.is_empty();
            file.accuse(known, "held the subject when the request was carried out");
        }
        if file.description.is_none() && !file.is_checksum() {
            file.accuse(
                self.needles.in_path(file.normal.as_str()),
                "lies in a folder with the subject's name",
            );
        }
        let is_by =
            |case: &Case, file: &File| file.name().starts_with(&name_prefix(case.request.id()));
        // It has no row, but keeps its folder in being.
        if file.stored.as_ref().is_some_and(|stored| stored.size <= MAGIC_BYTES) {
            let writers = self.cases.iter().positions(|case| is_by(case, file)).collect_vec();
            file.accuse(writers, "was left by a run of the request that was killed");
        }
        file.is_named |= file.owners.iter().any(|case| is_by(&self.cases[*case], file));

        // All that is left of a file that has gone is what metadata says of it.
        let is_unread = file.stored.is_none() && examined.is_none() && file.kind != Kind::Positions;
        if let Some(description) = file.description.clone().filter(|_| is_unread) {
            let cases = self.cases.iter().filter(|_| self.purpose != Purpose::Verification);
            let possible =
                cases.positions(|case| case.filter.test(description.as_ref()) != Match::None);
            file.accuse(
                possible.chain(self.needles.in_bounds(&description)),
                "may have held the subject",
            );
        }
    }

    /// Hadoop's checksum goes with its file. One that was left behind keeps its folder in being.
    fn judge_checksums(&self, files: &mut Files) {
        let present = files.all.iter().filter(|file| file.stored.is_some());
        let in_use: HashSet<_> =
            present.map(|file| hadoop_checksum(file.normal.as_str())).collect();
        for file in files
            .all
            .iter_mut()
            .filter(|it| it.is_checksum() && !in_use.contains(it.normal.as_str()))
        {
            file.is_named = true;
            file.accuse(
                self.needles.in_path(file.folder()),
                "lies in a folder with the subject's name",
            );
        }
    }

    /// The files whose paths say something of a subject by themselves, since no other row is left in
    /// their partitions. These are the subjects' data files, and all deletes there.
    fn revealing_paths(&self, files: &Files) -> HashMap<usize, Owners> {
        fn partition(file: &File) -> Option<&Partition> {
            file.description
                .as_ref()
                .map(|it| &it.partition)
                .filter(|it| !it.spec.is_unpartitioned())
        }
        let has_others = |file: &&File| {
            let hits = self
                .examined
                .get(&file.normal)
                .map_or(0, |it| it.rows.values().map(|rows| rows.len()).sum());
            file.live.as_ref().is_some_and(|live| live.file.row_count > hits)
        };
        let surviving: HashSet<_> =
            files.all.iter().filter(has_others).filter_map(partition).collect();
        let mut gone = HashMap::<_, Owners>::new();
        for file in
            files.all.iter().filter(|file| file.kind == Kind::Rows && !file.owners.is_empty())
        {
            let partition = partition(file).filter(|it| !surviving.contains(it));
            partition.into_iter().for_each(|it| gone.entry(it).or_default().extend(&file.owners));
        }
        let owners = |file: &File| match partition(file) {
            Some(partition) if file.kind == Kind::Rows => {
                gone.get(partition).map(|_| file.owners.clone())
            }
            Some(partition) => gone.get(partition).cloned(),
            None if file.stored.is_none() => Some(self.needles.in_path(file.normal.as_str())),
            None => None,
        };
        let revealing =
            files.all.iter().enumerate().filter_map(|(index, file)| Some((index, owners(file)?)));
        revealing.filter(|(_, owners)| !owners.is_empty()).collect()
    }
}

impl Files {
    /// Returns whether any metadata was newly found to tell of a subject.
    fn pass_on_guilt(&mut self) -> bool {
        let mut has_news = false;
        for index in 0..self.all.len() {
            let Some(outline) = &self.all[index].outline else { continue };
            let guilty =
                outline.describes.iter().chain(&outline.parts).map(|other| &self.all[*other]);
            let guilty = guilty.filter(|other| !other.owners.is_empty()).collect_vec();
            let cause = match guilty.first().map(|other| other.kind) {
                None => continue,
                Some(Kind::Metadata | Kind::Other) => "sums up metadata that told of the subject",
                Some(_) => "has the bounds or the partition of a file that held the subject",
            };
            // No commit can take it in any more, once what it builds on has left the table.
            let is_named = guilty.iter().any(|other| other.is_named);
            let owners: Owners = guilty.iter().flat_map(|other| &other.owners).copied().collect();
            let file = &mut self.all[index];
            has_news |= file.accuse(owners, cause) || is_named && !file.is_named;
            file.is_named |= is_named;
        }
        has_news
    }

    pub(super) fn count_by_kind(&self) -> BTreeMap<Kind, u64> {
        let kinds = self.all.iter().filter(|file| file.stored.is_some()).map(|file| file.kind);
        let kinds = kinds.chain(self.folders.iter().map(|_| Kind::Folder));
        kinds.counts().into_iter().map(|(kind, count)| (kind, count as u64)).collect()
    }

    pub(super) fn findings(&self, now_ms: i64) -> Vec<Finding> {
        let finding = |file: &File| {
            Some(Finding {
                location: file.stored.as_ref()?.location.clone(),
                spellings: file.spellings.clone(),
                kind: file.kind,
                owners: file.owners.clone(),
                cause: file.cause.clone(),
                standing: file.standing(now_ms),
                is_named: file.is_named,
                versions: file
                    .outline
                    .iter()
                    .flat_map(|outline| &outline.versions)
                    .copied()
                    .collect(),
            })
        };
        let findings = self.all.iter().filter(|file| !file.owners.is_empty()).filter_map(finding);
        findings
            .sorted_by(|one, other| (one.kind, &one.location).cmp(&(other.kind, &other.location)))
            .collect()
    }

    /// Without the young strays, which must not count as named later on.
    pub(super) fn held(&self, now_ms: i64) -> Vec<(Digest, Vec<String>, Owners)> {
        let held = self.all.iter().filter(|file| {
            !file.owners.is_empty() && !matches!(file.standing(now_ms), Standing::Young(_))
        });
        held.map(|file| (file.hash, file.spellings.clone(), file.owners.clone())).collect()
    }
}

impl File {
    fn standing(&self, now_ms: i64) -> Standing {
        let until_ms = self
            .stored
            .as_ref()
            .and_then(|it| it.modified_ms)
            .map(|it| it.saturating_add(DEFAULT_ORPHAN_AGE_MS));
        if self.is_foreign {
            Standing::Foreign
        } else if self.is_live {
            Standing::Live
        } else if self.is_needed || self.outline.as_ref().is_some_and(|it| !it.versions.is_empty())
        {
            Standing::Needed
        } else if self.is_named || until_ms.is_some_and(|it| it <= now_ms) {
            Standing::Free
        } else {
            Standing::Young(until_ms)
        }
    }
}
