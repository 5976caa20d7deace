//! Which files a compaction rewrites, and which of them together.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use rowmark_engine::{RowOrder, Upkeep};
use rowmark_table::{Delete, Error, LiveFile, Result, TableInfo};

const CONCURRENT_READS: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    /// Files of the wrong size or with many deletes, where a partition has enough of them.
    Thresholds(Thresholds),
    Everything,
    /// Files with any dead row or dropped column, each by itself.
    Purge,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Thresholds {
    /// By default three quarters of the target size.
    pub min_file_bytes: Option<u64>,
    /// By default 1.8 times the target size.
    pub max_file_bytes: Option<u64>,
    /// This many files of the wrong size are worth rewriting, however small.
    pub min_input_files: usize,
    /// A file is worth rewriting by itself with this many deletes, or this share of dead rows.
    pub deletes: usize,
    pub dead_ratio: f64,
    /// Whether it is also if its rows are not yet in the z-order that is asked for.
    pub unclustered: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    pub group_bytes: u64,
    pub group_files: usize,
    /// Over all groups.
    pub files: usize,
    pub order: GroupOrder,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GroupOrder {
    #[default]
    AsListed,
    BytesAscending,
    BytesDescending,
    FilesAscending,
    FilesDescending,
}

struct Candidate {
    live: LiveFile,
    /// Whether it is worth rewriting even alone.
    is_urgent: bool,
}

impl Default for Choice {
    fn default() -> Self {
        Self::Thresholds(Thresholds::default())
    }
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            min_file_bytes: None,
            max_file_bytes: None,
            min_input_files: 5,
            deletes: usize::MAX,
            dead_ratio: 0.3,
            unclustered: false,
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        let (group_files, files) = (usize::MAX, usize::MAX);
        Self { group_bytes: 100 << 30, group_files, files, order: GroupOrder::default() }
    }
}

impl Choice {
    pub(super) async fn groups(
        &self,
        upkeep: &Upkeep<'_>,
        files: Vec<LiveFile>,
        order: &RowOrder,
        target_bytes: u64,
        limits: &Limits,
    ) -> Result<Vec<Vec<LiveFile>>> {
        let table = upkeep.snapshot().info();
        let (candidates, min_input_files) = match self {
            Self::Purge => return to_purge(upkeep, files).await,
            Self::Everything => {
                (files.into_iter().map(|live| Candidate { live, is_urgent: true }).collect(), 1)
            }
            Self::Thresholds(thresholds) => {
                let candidates = thresholds.candidates(upkeep, files, order, target_bytes).await?;
                (candidates, thresholds.min_input_files)
            }
        };
        let is_worth_it = |group: &Vec<Candidate>| {
            let bytes: u64 = group.iter().map(|it| it.live.file.size).sum();
            let is_enough = group.len() >= min_input_files || bytes > target_bytes;
            group.len() > 1 && is_enough || group.iter().any(|it| it.is_urgent)
        };
        let groups = limits.pack(table, candidates).into_iter().filter(is_worth_it);
        Ok(groups.map(|group| group.into_iter().map(|it| it.live).collect()).collect())
    }
}

impl Thresholds {
    async fn candidates(
        &self,
        upkeep: &Upkeep<'_>,
        files: Vec<LiveFile>,
        order: &RowOrder,
        target_bytes: u64,
    ) -> Result<Vec<Candidate>> {
        let min_bytes = self.min_file_bytes.unwrap_or((target_bytes as f64 * 0.75) as u64);
        let max_bytes = self.max_file_bytes.unwrap_or((target_bytes as f64 * 1.8).ceil() as u64);
        if min_bytes >= target_bytes || max_bytes <= target_bytes {
            return Err(Error::invalid(format!(
                "the target file size, {target_bytes}, must lie between the least and the \
                 greatest, {min_bytes} and {max_bytes}, or new files would be rewritten again"
            )));
        }
        let marked = count_marked(upkeep, &files).await?;
        let candidate = |(live, marked): (LiveFile, u64)| {
            let file = &live.file;
            let is_urgent = file.size > max_bytes
                || live.deletes.len() >= self.deletes
                || marked > 0 && marked as f64 >= self.dead_ratio * file.row_count as f64
                || self.unclustered
                    && matches!(order, RowOrder::ZOrdered(by) if *by != file.clustered_by);
            (is_urgent || file.size < min_bytes).then_some(Candidate { live, is_urgent })
        };
        Ok(files.into_iter().zip(marked).filter_map(candidate).collect())
    }
}

/// For each of `files`, how many rows its vector or position deletes kill.
async fn count_marked(upkeep: &Upkeep<'_>, files: &[LiveFile]) -> Result<Vec<u64>> {
    let count = |live: LiveFile| async move {
        let mut positional = live.deletes.iter().filter(|it| !matches!(it, Delete::Equality(_)));
        Ok(match (positional.next(), positional.next()) {
            (None, _) => 0,
            (Some(Delete::Vector { cardinality, .. }), None) => *cardinality,
            _ => upkeep
                .marked_rows(std::slice::from_ref(&live))
                .await?
                .iter()
                .map(|it| it.len())
                .sum(),
        })
    };
    stream::iter(files.to_vec()).map(count).buffered(CONCURRENT_READS).try_collect().await
}

async fn to_purge(upkeep: &Upkeep<'_>, files: Vec<LiveFile>) -> Result<Vec<Vec<LiveFile>>> {
    let dead = upkeep.dead_rows(&files).await?;
    let files: Vec<_> = files.into_iter().zip(dead.iter().map(|dead| !dead.is_empty())).collect();
    let chosen = |(live, has_dead_rows): (LiveFile, bool)| async move {
        let is_chosen = has_dead_rows || upkeep.stores_dropped_columns(&live).await?;
        Ok::<_, Error>(is_chosen.then(|| vec![live]))
    };
    let groups: Vec<_> =
        stream::iter(files).map(chosen).buffered(CONCURRENT_READS).try_collect().await?;
    Ok(groups.into_iter().flatten().collect())
}

impl Limits {
    /// Groups of one partition each. The files of earlier partition specs count as one partition.
    fn pack(&self, table: &TableInfo, candidates: Vec<Candidate>) -> Vec<Vec<Candidate>> {
        let mut groups: Vec<(u64, Vec<Candidate>)> = Vec::new();
        let mut open = HashMap::new();
        for candidate in candidates {
            let file = candidate.live.file.clone();
            let partition =
                Some(file.partition.clone()).filter(|it| it.spec.id == table.partition_spec.id);
            let has_room = |(bytes, group): &&mut (u64, Vec<_>)| {
                group.len() < self.group_files && bytes + file.size <= self.group_bytes
            };
            match open.get(&partition).map(|index: &usize| &mut groups[*index]).filter(has_room) {
                Some((bytes, group)) => {
                    *bytes += file.size;
                    group.push(candidate);
                }
                None => {
                    open.insert(partition, groups.len());
                    groups.push((file.size, vec![candidate]));
                }
            }
        }
        groups.into_iter().map(|(_, group)| group).collect()
    }

    /// Puts the groups in order, and keeps only as many files as are allowed.
    pub(super) fn apply(&self, mut groups: Vec<Vec<LiveFile>>) -> Vec<Vec<LiveFile>> {
        groups.sort_by_cached_key(|group| {
            let bytes: i128 = group.iter().map(|live| i128::from(live.file.size)).sum();
            match self.order {
                GroupOrder::AsListed => 0,
                GroupOrder::BytesAscending => bytes,
                GroupOrder::BytesDescending => -bytes,
                GroupOrder::FilesAscending => group.len() as i128,
                GroupOrder::FilesDescending => -(group.len() as i128),
            }
        });
        let mut allowed = self.files;
        groups.retain_mut(|group| {
            group.truncate(allowed);
            allowed -= group.len();
            !group.is_empty()
        });
        groups
    }
}
