//! Which deletes are worth rewriting.

use std::collections::HashMap;

use itertools::Itertools;
use rowmark_table::{DeleteFamily, DeleteSurvey, Error, Repack, Result, StoredDelete};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    /// Vectors and position delete files that are wasteful or of an outdated kind, and position
    /// delete files that meet the thresholds.
    Positions(Thresholds),
    AllPositions,
    /// The equality deletes of each partition that has this many.
    Keys {
        min_input_files: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thresholds {
    /// By default three quarters of the target size.
    pub min_file_bytes: Option<u64>,
    /// By default 1.8 times the target size.
    pub max_file_bytes: Option<u64>,
    /// This many files of the wrong size in a partition are worth rewriting, however small.
    pub min_input_files: usize,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { min_file_bytes: None, max_file_bytes: None, min_input_files: 5 }
    }
}

impl Choice {
    pub(super) fn family(&self) -> DeleteFamily {
        match self {
            Self::Positions(_) | Self::AllPositions => DeleteFamily::Positional,
            Self::Keys { .. } => DeleteFamily::Equality,
        }
    }

    /// Oldest first.
    pub(super) fn pick<'a>(
        &self,
        survey: &'a DeleteSurvey,
        target_bytes: u64,
    ) -> Result<Vec<&'a StoredDelete>> {
        let deletes = survey.deletes.iter();
        Ok(match self {
            Self::Positions(thresholds) => thresholds.pick(survey, target_bytes)?,
            Self::AllPositions => deletes.collect(),
            Self::Keys { min_input_files } => {
                let counts = deletes.clone().counts_by(|delete| &delete.partition);
                deletes.filter(|delete| counts[&delete.partition] >= *min_input_files).collect()
            }
        })
    }
}

impl Thresholds {
    fn pick<'a>(&self, survey: &'a DeleteSurvey, target: u64) -> Result<Vec<&'a StoredDelete>> {
        let min = self.min_file_bytes.unwrap_or((target as f64 * 0.75) as u64);
        let max = self.max_file_bytes.unwrap_or((target as f64 * 1.8).ceil() as u64);
        if min >= target || max <= target {
            return Err(Error::invalid(format!(
                "the target file size, {target}, must lie between the least and the greatest, \
                 {min} and {max}"
            )));
        }
        let is_ill_sized = |it: &StoredDelete| !it.is_vector() && !(min..=max).contains(&it.bytes);
        let ill_sized = || survey.deletes.iter().filter(|delete| is_ill_sized(delete));
        let per_file = ill_sized().flat_map(|delete| &delete.users).counts();
        let mut per_partition = HashMap::<_, (usize, u64)>::new();
        for delete in ill_sized() {
            let (files, bytes) = per_partition.entry(&delete.partition).or_default();
            (*files, *bytes) = (*files + 1, bytes.saturating_add(delete.bytes));
        }
        let is_worth_combining = |delete: &StoredDelete| {
            let (files, bytes) = per_partition[&delete.partition];
            let is_enough = files > 1 && (files >= self.min_input_files || bytes > target);
            // Unless it can join others, the one file of one data file would come out as it is.
            let can_join = survey.allows_sharing && files >= Repack::MIN_SHARERS;
            let is_alone = !can_join && matches!(&delete.users[..], [user] if per_file[user] == 1);
            (is_enough || bytes > max) && !is_alone
        };
        let is_chosen = |delete: &&StoredDelete| {
            let has_rival = |user: &usize| survey.files[*user].deletes.len() > 1;
            match delete.is_vector() {
                _ if delete.is_dangling() || delete.is_wasteful => true,
                true => delete.users.iter().any(has_rival),
                false => {
                    survey.writes_vectors || is_ill_sized(delete) && is_worth_combining(delete)
                }
            }
        };
        Ok(survey.deletes.iter().filter(is_chosen).collect())
    }
}
