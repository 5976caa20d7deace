//! The commits of an erasure.

use std::collections::{HashMap, HashSet};

use arrow::array::ArrayRef;
use async_trait::async_trait;
use itertools::Itertools;
use rowmark_engine::{Chore, Rewrite, Rewritten, Tuple, Upkeep};
use rowmark_table::{
    ArrowFlavor, Change, Digest, Field, Filter, LiveFile, Operation, Proposal, Reads, Repack,
    Result, RowKeys, RowSet, StoredForm, UTC, array_of,
};

use super::journal::Journal;
use crate::stream::{Entry, Ledger};

/// For each data file by its path, how the names of files start that are made of it.
pub(super) type Prefixes = HashMap<String, String>;

/// Deletes rows, and leaves a tombstone for each key.
pub(super) struct Hide<'a> {
    pub journal: &'a Journal,
    pub rows: HashMap<String, RowSet>,
    pub prefixes: Prefixes,
    /// Values of the columns of the table's stream.
    pub keys: Vec<Tuple>,
}

/// Rewrites files without their dead rows.
pub(super) struct Purge(pub Prefixes);

/// Drops what the present metadata says of files that have gone.
pub(super) struct Scrub(pub HashSet<String>);

/// Of the files that an erasure writes. It tells the request's own leftovers from another writer's.
pub(super) fn name_prefix(request: &str) -> String {
    format!("erasure-{request}-")
}

#[async_trait]
impl Chore for Hide<'_> {
    async fn propose(&self, upkeep: &Upkeep<'_>) -> Result<Option<Proposal>> {
        let (files, prefix) = still_there(upkeep, &self.prefixes).await?;
        let dead = upkeep.dead_rows(&files).await?;
        let alive = files
            .into_iter()
            .zip(dead)
            .map(|(live, dead)| (self.rows[&live.file.path].without(&dead), live));
        let alive = alive
            .filter(|(rows, _)| !rows.is_empty())
            .map(|(rows, live)| (live, rows))
            .collect_vec();
        let mut proposal = match alive.is_empty() {
            true => proposal(upkeep, Change { operation: Operation::Delete, ..Change::default() }),
            false => upkeep.delete(alive, prefix).await?,
        };
        if !self.keys.is_empty() {
            let info = upkeep.snapshot().info();
            let ledger = Ledger::read(&self.journal.own, info).await?;
            let form = StoredForm::of(info, upkeep.rules());
            let hashes = self.hashes(&ledger.key(info).unwrap_or_default(), &form)?;
            let mut is_new = vec![true; hashes.len()];
            ledger
                .find(&hashes, |index, entry| is_new[index] &= !matches!(entry, Entry::Erased))
                .await?;
            let entries = hashes
                .into_iter()
                .zip(is_new)
                .filter(|(_, is_new)| *is_new)
                .map(|(hash, _)| (hash, Entry::Erased));
            proposal.change.bookmark = ledger.write(entries.collect(), upkeep.env()).await?;
            proposal.reads.has_bookmark = true;
        }
        Ok(Some(proposal))
    }
}

impl Hide<'_> {
    /// Sorted and distinct.
    fn hashes(&self, key: &[&Field], form: &StoredForm) -> Result<Vec<Digest>> {
        let keys = self.keys.iter().filter(|values| values.len() == key.len()).collect_vec();
        let column = |(index, field): (usize, &&Field)| {
            let data_type =
                ArrowFlavor::Query { time_zone: UTC.into() }.data_type(&field.data_type);
            let values = keys.iter().map(|values| values[index].as_ref()).collect_vec();
            form.apply(&field.name, &array_of(&values, &data_type)?)
        };
        let columns: Vec<ArrayRef> = key.iter().enumerate().map(column).try_collect()?;
        let hashes =
            RowKeys::new(&columns, keys.len())?.digests(|bytes| self.journal.secret().hash(bytes));
        Ok(hashes.into_iter().sorted().dedup().collect())
    }
}

#[async_trait]
impl Chore for Purge {
    async fn propose(&self, upkeep: &Upkeep<'_>) -> Result<Option<Proposal>> {
        let (remove, prefix) = still_there(upkeep, &self.0).await?;
        if remove.is_empty() {
            return Ok(None);
        }
        let how = Rewrite { name_prefix: prefix.to_owned(), ..Rewrite::default() };
        let alone = remove.iter().map(|live| vec![live.clone()]).collect();
        let Rewritten { files: add, moves } = upkeep.rewrite(alone, &how).await?;
        let repack = Repack { moves, ..Repack::default() };
        Ok(Some(proposal(
            upkeep,
            Change { operation: Operation::Purge, add, remove, repack, ..Change::default() },
        )))
    }
}

#[async_trait]
impl Chore for Scrub {
    async fn propose(&self, upkeep: &Upkeep<'_>) -> Result<Option<Proposal>> {
        let repack = Repack { forget: self.0.clone(), ..Repack::default() };
        Ok(Some(proposal(
            upkeep,
            Change { operation: Operation::Scrub, repack, ..Change::default() },
        )))
    }
}

/// Those of the files that the table has now, and the prefix of one of them. While it is in the
/// table, that request deletes no leftovers; and once it has gone, this commit cannot happen.
async fn still_there<'a>(
    upkeep: &Upkeep<'_>,
    prefixes: &'a Prefixes,
) -> Result<(Vec<LiveFile>, &'a str)> {
    let mut plan = upkeep.snapshot().plan(&Filter::True).await?;
    plan.files.retain(|live| prefixes.contains_key(&live.file.path));
    plan.check_files_are_distinct(&upkeep.snapshot().info().name)?;
    let prefix = plan.files.first().map_or("", |live| &prefixes[&live.file.path]);
    Ok((plan.files, prefix))
}

/// What others commit meanwhile is for the next survey to find.
fn proposal(upkeep: &Upkeep<'_>, change: Change) -> Proposal {
    Proposal {
        base: upkeep.snapshot().clone(),
        reads: Reads::default(),
        change,
        retry: upkeep.rules().retry.clone(),
    }
}
