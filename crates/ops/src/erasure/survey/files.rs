//! All files that lie under a table or that its metadata names, and what names which.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use itertools::Itertools;
use rowmark_table::{
    DataFile, Digest, ErrorKind, FileContent, FileSelection, FileStatus, Filter, Horizon, LiveFile,
    MentionKind, MetadataTable, Normal, OWN_FOLDER, Result, Secret, Snapshot, SnapshotSpan,
    Spellings, Stored, StoredKind, Trace, file_name,
};

use super::{Kind, Surveyor};
use crate::erasure::Owners;
use crate::erasure::needles::Needles;

const CONCURRENT_READS: usize = 16;

/// Files go by their indexes.
pub(super) struct Files {
    pub all: Vec<File>,
    /// Each after all that is in it.
    pub folders: Vec<(Stored, Normal)>,
    /// The table's own. The first is its location.
    pub roots: Vec<Normal>,
    by_spelling: HashMap<String, usize>,
    by_normal: HashMap<Normal, usize>,
    secret: Secret,
}

pub(super) struct File {
    pub normal: Normal,
    pub spellings: Vec<String>,
    /// A keyed hash of its path within the table.
    pub hash: Digest,
    /// `None` if it has gone.
    pub stored: Option<Stored>,
    pub kind: Kind,
    /// The most that any metadata says of it.
    pub description: Option<Arc<DataFile>>,
    /// The ids of the columns of an equality delete.
    pub key: Vec<i32>,
    /// Of a file of metadata.
    pub outline: Option<Outline>,
    /// Of a data file of the head.
    pub live: Option<LiveFile>,
    pub is_live: bool,
    pub is_needed: bool,
    pub is_named: bool,
    pub is_foreign: bool,
    pub owners: Owners,
    pub cause: String,
}

#[derive(Default)]
pub(super) struct Outline {
    /// The files whose statistics it has.
    pub describes: Vec<usize>,
    /// Those of which it has no more than the path and partition.
    pub names: Vec<usize>,
    pub parts: Vec<usize>,
    pub versions: Vec<i64>,
    /// The cases whose values stand in it for all to see.
    pub shows: Owners,
}

impl Files {
    /// The storage is listed before the table is read, so that no file is taken for a stray only
    /// because it was committed in between.
    pub async fn gather(surveyor: &Surveyor<'_>) -> Result<(Self, Arc<dyn Snapshot>)> {
        let (eraser, before) = (surveyor.eraser, surveyor.eraser.head().await?);
        let inventory =
            eraser.cleaner.inventory(&before.info().name, &before.cleaning_rules()?).await?;
        let head = eraser.head().await?;
        let rules = head.cleaning_rules()?;
        let roots = Spellings::default().folders(rules.folders).await?;
        let (all, folders, by_spelling, by_normal) = Default::default();
        let mut files = Self {
            all,
            folders,
            roots,
            by_spelling,
            by_normal,
            secret: surveyor.journal.secret().clone(),
        };
        for (stored, normal) in inventory.files {
            match stored.kind {
                _ if files.path_of(&normal).split('/').next() == Some(OWN_FOLDER) => {}
                StoredKind::Folder => files.folders.push((stored, normal)),
                StoredKind::Link => {}
                StoredKind::File => {
                    let index = files.add(stored.location.clone(), normal);
                    files.all[index].stored = Some(stored);
                }
            }
        }

        let needed = head.needed_files(Horizon { time_ms: i64::MAX, ..Horizon::default() }).await?;
        for index in files.indexes(needed).await? {
            (files.all[index].is_needed, files.all[index].is_named) = (true, true);
        }
        files.look_for_unlisted(surveyor).await?;
        files.read_metadata(head.as_ref(), &surveyor.needles).await?;
        files.describe_present(head.as_ref()).await?;
        for index in files.indexes(head.files_of_others(&inventory.metadata_files).await?).await? {
            // A table that has gone on in another catalog shares our earlier files.
            files.all[index].is_foreign = true;
        }
        // The one file of metadata that the table always needs.
        if let Some(index) = files.by_spelling.get(&rules.state) {
            files.all[*index].is_needed = true;
        }
        files.pass_on_naming();
        Ok((files, head))
    }

    /// Within the table's location, or else in full.
    pub fn path_of<'a>(&self, file: &'a Normal) -> &'a str {
        self.roots.first().and_then(|root| file.below(root)).unwrap_or(file.as_str())
    }

    pub fn index_of(&self, location: &str) -> Option<usize> {
        self.by_spelling.get(location).copied()
    }

    pub async fn indexes(&mut self, locations: Vec<String>) -> Result<Vec<usize>> {
        let new = locations
            .iter()
            .filter(|it| !self.by_spelling.contains_key(*it))
            .unique()
            .cloned()
            .collect_vec();
        if !new.is_empty() {
            for (location, normal) in
                new.clone().into_iter().zip(Spellings::default().files(new).await?)
            {
                self.add(location, normal);
            }
        }
        Ok(locations.iter().map(|location| self.by_spelling[location]).collect())
    }

    fn add(&mut self, location: String, normal: Normal) -> usize {
        let index = *self.by_normal.entry(normal.clone()).or_insert(self.all.len());
        if index == self.all.len() {
            self.all.push(File {
                hash: self.secret.hash(self.path_of(&normal).as_bytes()),
                is_foreign: !self.roots.iter().any(|root| normal.is_within(root)),
                normal,
                spellings: Vec::new(),
                stored: None,
                kind: Kind::Other,
                description: None,
                key: Vec::new(),
                outline: None,
                live: None,
                is_live: false,
                is_needed: false,
                is_named: false,
                owners: Owners::new(),
                cause: String::new(),
            });
        }
        self.all[index].spellings.push(location.clone());
        self.by_spelling.insert(location, index);
        index
    }

    /// A needed file may be newer than the listing, a link, or somewhere else.
    async fn look_for_unlisted(&mut self, surveyor: &Surveyor<'_>) -> Result<()> {
        let storage = surveyor.engine.env().storage.as_ref();
        let look = async |file: &mut File| {
            let location = file.spellings[0].clone();
            match storage.size(&location).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                size => {
                    file.stored = Some(Stored {
                        size: size?,
                        location,
                        kind: StoredKind::File,
                        modified_ms: None,
                    })
                }
            }
            Ok(())
        };
        let looks =
            self.all.iter_mut().filter(|file| file.stored.is_none()).map(&look).collect_vec();
        stream::iter(looks)
            .buffer_unordered(CONCURRENT_READS)
            .collect::<Vec<_>>()
            .await
            .into_iter()
            .collect()
    }

    async fn read_metadata(&mut self, head: &dyn Snapshot, needles: &Needles) -> Result<()> {
        let present = self
            .all
            .iter()
            .enumerate()
            .filter_map(|(at, file)| Some((at, file.stored.as_ref()?.location.clone())));
        let reads = present
            .map(|(index, location)| async move { (index, head.trace(&location).await) })
            .collect_vec();
        let mut reads = stream::iter(reads).buffered(CONCURRENT_READS);
        while let Some((index, trace)) = reads.next().await {
            match trace {
                Err(error) if error.kind() == ErrorKind::NotFound => self.all[index].stored = None,
                Ok(None) => {}
                Ok(Some(trace)) => self.take_in(index, trace, needles).await?,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn take_in(&mut self, index: usize, trace: Trace, needles: &Needles) -> Result<()> {
        let Trace { mentions, parts, texts, versions, is_committed } = trace;
        let shows = texts.iter().flat_map(|text| needles.in_text(text)).collect();
        let mut outline =
            Outline { parts: self.indexes(parts).await?, versions, shows, ..Outline::default() };
        let targets = mentions.iter().filter_map(|mention| match &mention.kind {
            MentionKind::Positions(target) => target.clone(),
            _ => None,
        });
        outline.names = self.indexes(targets.collect()).await?;
        let indexes =
            self.indexes(mentions.iter().map(|it| it.file.path.clone()).collect()).await?;
        for (mention, index) in mentions.into_iter().zip(indexes) {
            outline.shows.extend(needles.in_partition(&mention.file));
            let file = &mut self.all[index];
            let kind = match mention.kind {
                MentionKind::Rows | MentionKind::Name => Kind::Rows,
                MentionKind::Positions(_) => Kind::Positions,
                MentionKind::Keys(ref key) => {
                    file.key.clone_from(key);
                    Kind::Keys
                }
            };
            file.kind = if file.outline.is_some() { file.kind } else { kind };
            let worth = |it: &DataFile| (it.metrics.len(), it.partition.values.len());
            if file.description.as_ref().is_none_or(|known| worth(known) < worth(&mention.file)) {
                file.description = Some(mention.file);
            }
            if mention.kind == MentionKind::Name {
                &mut outline.names
            } else {
                &mut outline.describes
            }
            .push(index);
        }
        let file = &mut self.all[index];
        // No version depends on an earlier file of the table's metadata, though its log lists it.
        file.is_needed &= !is_committed || !outline.versions.is_empty();
        file.is_named |= is_committed;
        (file.kind, file.outline) = (Kind::Metadata, Some(outline));
        Ok(())
    }

    /// Only a snapshot's own listing has all that a file inherits, such as its row ids.
    async fn describe_present(&mut self, head: &dyn Snapshot) -> Result<()> {
        let has_all = head.metadata_shape(MetadataTable::Files(SnapshotSpan::All)).is_ok();
        for span in has_all.then_some(SnapshotSpan::All).into_iter().chain([SnapshotSpan::This]) {
            let is_head = span == SnapshotSpan::This;
            let mut records = head
                .file_records(FileSelection {
                    span,
                    data: !is_head,
                    deletes: is_head,
                    dated: false,
                })
                .await?;
            records.retain(|record| record.status != FileStatus::Deleted && record.path.is_some());
            let indexes =
                self.indexes(records.iter().map(|it| it.file.path.clone()).collect()).await?;
            for (record, index) in records.into_iter().zip(indexes) {
                let file = &mut self.all[index];
                file.is_live |= is_head;
                // An upgrade gives row ids to a file that had none.
                let is_better =
                    file.description.as_ref().is_none_or(|it| it.first_row_id.is_none());
                if record.content == FileContent::Data && is_better {
                    file.description = Some(record.file);
                }
            }
        }
        let live = head.plan(&Filter::True).await?.files;
        let indexes = self.indexes(live.iter().map(|it| it.file.path.clone()).collect()).await?;
        for (live, index) in live.into_iter().zip(indexes) {
            let file = &mut self.all[index];
            (file.kind, file.is_live, file.description) =
                (Kind::Rows, true, Some(live.file.clone()));
            file.live = Some(live);
        }
        Ok(())
    }

    /// What a named file names is named.
    fn pass_on_naming(&mut self) {
        let mut pending =
            self.all.iter().positions(|file| file.is_named && file.outline.is_some()).collect_vec();
        let mut seen: HashSet<_> = pending.iter().copied().collect();
        while let Some(index) = pending.pop() {
            let named =
                self.all[index].outline.iter().flat_map(|it| [&it.describes, &it.names, &it.parts]);
            for other in named.flatten().copied().collect_vec() {
                self.all[other].is_named = true;
                pending.extend(seen.insert(other).then_some(other));
            }
        }
    }
}

impl File {
    pub fn name(&self) -> &str {
        file_name(self.normal.as_str())
    }

    pub fn folder(&self) -> &str {
        self.normal.as_str().rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    pub fn is_checksum(&self) -> bool {
        self.name().starts_with('.') && self.name().ends_with(".crc")
    }

    /// Returns whether that is news.
    pub fn accuse(&mut self, owners: impl IntoIterator<Item = usize>, cause: &str) -> bool {
        let before = self.owners.len();
        self.owners.extend(owners);
        if before == 0 && !self.owners.is_empty() {
            cause.clone_into(&mut self.cause);
        }
        self.owners.len() > before
    }
}
