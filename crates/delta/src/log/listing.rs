//! What the names of the log's files say.

use std::collections::BTreeMap;

use itertools::Itertools;
use rowmark_table::Listed;

use super::LAST_CHECKPOINT;

const VERSION_DIGITS: usize = 20;

#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub commits: BTreeMap<i64, Listed>,
    /// The complete ones, oldest first.
    pub checkpoints: Vec<Checkpoint>,
    pub compactions: Vec<Compaction>,
    /// Whether there is any file of a log, usable or not.
    pub has_traces: bool,
}

#[derive(Debug)]
pub(crate) struct Checkpoint {
    pub version: i64,
    pub parts: Vec<Listed>,
    /// Such a checkpoint has to follow the V2 layout. One with a classic name may.
    pub has_unique_name: bool,
}

/// The reconciled actions of the commits from `first` to `last`.
#[derive(Debug)]
pub(crate) struct Compaction {
    pub first: i64,
    pub last: i64,
    pub file: Listed,
}

impl Listing {
    pub fn of(files: Vec<Listed>) -> Self {
        let mut listing = Self::default();
        let mut parted: BTreeMap<(i64, u32), BTreeMap<u32, Listed>> = BTreeMap::new();
        for file in files {
            listing.has_traces |= file.name == LAST_CHECKPOINT;
            let Some(version) = version_of(&file.name) else { continue };
            listing.has_traces = true;
            let whole =
                |file, has_unique_name| Checkpoint { version, parts: vec![file], has_unique_name };
            let name = file.name.clone();
            match name.split('.').skip(1).collect_vec()[..] {
                ["json"] => drop(listing.commits.insert(version, file)),
                ["checkpoint", "parquet"] => listing.checkpoints.push(whole(file, false)),
                ["checkpoint", _, "json" | "parquet"] => {
                    listing.checkpoints.push(whole(file, true))
                }
                ["checkpoint", part, count, "parquet"] => {
                    if let (Ok(part), Ok(count)) = (part.parse(), count.parse())
                        && (1..=count).contains(&part)
                    {
                        parted.entry((version, count)).or_default().insert(part, file);
                    }
                }
                [last, "compacted", "json"] => {
                    let last = version_of(last).filter(|last| *last >= version);
                    listing.compactions.extend(last.map(|last| Compaction {
                        first: version,
                        last,
                        file,
                    }));
                }
                _ => {}
            }
        }
        for ((version, count), parts) in parted {
            if parts.len() == count as usize {
                let parts = parts.into_values().collect();
                listing.checkpoints.push(Checkpoint { version, parts, has_unique_name: false });
            }
        }
        listing.checkpoints.sort_by_key(|checkpoint| checkpoint.version);
        listing
    }

    /// The newest version that some file proves to have been committed.
    pub fn head(&self) -> Option<i64> {
        let compacted = self.compactions.iter().map(|compaction| compaction.last);
        let committed = self.commits.keys().next_back().copied();
        compacted.chain(committed).chain(self.newest_checkpoint()).max()
    }

    pub fn newest_checkpoint(&self) -> Option<i64> {
        self.checkpoints.last().map(|checkpoint| checkpoint.version)
    }

    /// The versions of the oldest commit, checkpoint and compaction, which are the first to go.
    pub fn beginning(&self) -> [Option<i64>; 3] {
        let compaction = self.compactions.first().map(|it| it.first);
        let checkpoint = self.checkpoints.first().map(|it| it.version);
        [self.commits.keys().next().copied(), checkpoint, compaction]
    }

    /// The oldest version that the log still has a starting point for.
    pub fn oldest_readable(&self) -> i64 {
        let has_start =
            self.commits.contains_key(&0) || self.compactions.iter().any(|it| it.first == 0);
        self.checkpoints.first().filter(|_| !has_start).map_or(0, |first| first.version)
    }

    /// The file that stands for `version`: its commit, or else what is left of it.
    pub fn entry(&self, version: i64) -> Option<&Listed> {
        let checkpoints = self.checkpoints.iter().filter(|it| it.version == version);
        let compactions = self.compactions.iter().filter(|it| it.last == version);
        let mut others = checkpoints.flat_map(|it| &it.parts).chain(compactions.map(|it| &it.file));
        self.commits.get(&version).or_else(|| others.next())
    }

    /// Whether every commit after the newest checkpoint is there, up to `version`.
    pub fn is_whole_until(&self, version: i64) -> bool {
        let first = self.newest_checkpoint().map_or(0, |checkpoint| checkpoint + 1);
        (first..=version).all(|version| self.commits.contains_key(&version))
    }
}

/// The version that a name begins with. It leaves room for a next one.
pub(crate) fn version_of(name: &str) -> Option<i64> {
    let digits = name.split('.').next().filter(|digits| digits.len() == VERSION_DIGITS)?;
    let version = digits.bytes().all(|it| it.is_ascii_digit()).then(|| digits.parse().ok())??;
    (version < i64::MAX).then_some(version)
}
