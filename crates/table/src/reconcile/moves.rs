//! Moving the marks that others have made in a rewrite's inputs onto its outputs.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;

use super::Fates;
use crate::{Change, Error, LiveFile, Marks, Result, RowSet, WriteMode, WriteRules};

/// Where a rewrite has put the rows of its inputs.
#[async_trait]
pub trait Moves: Debug + Send + Sync {
    /// Takes positions in inputs, and gives the positions of those rows in outputs, both with the
    /// path of their file. A row that was not copied is left out.
    async fn follow(&self, rows: Vec<(String, RowSet)>) -> Result<Vec<(String, RowSet)>>;
}

/// The same rewrite, less the rows that have died, or `None` if it is better done again.
pub(crate) async fn move_marks(
    change: &Change,
    fates: &Fates,
    rules: &WriteRules,
) -> Result<Option<Change>> {
    let mut moved = change.clone();
    moved.remove = change.remove.iter().filter_map(|live| present(live, fates)).collect();
    let died = fates.iter().filter(|(_, fate)| !fate.newly_dead.is_empty());
    let died: Vec<_> = died.map(|(path, fate)| (path.clone(), fate.newly_dead.clone())).collect();
    if died.is_empty() {
        return Ok(Some(moved));
    }
    let Some(moves) = &change.repack.moves else { return Ok(None) };
    if rules.marks_refusal.is_some() || !bears_lost_inputs(change, fates, rules) {
        return Ok(None);
    }

    let expected: u64 = died.iter().map(|(_, rows)| rows.len()).sum();
    let landed = moves.follow(died).await?;
    let found = mark_outputs(&mut moved, landed)?;
    // An equality delete may have kept a row out of the outputs, before a position named it too.
    let has_keys = change.remove.iter().any(|live| live.equality_deletes().next().is_some());
    if found > expected || found < expected && !has_keys {
        let fault =
            format!("{expected} rows died in a rewrite's inputs, and {found} in its outputs");
        return Err(Error::internal(fault));
    }
    Ok(Some(moved))
}

fn present(live: &LiveFile, fates: &Fates) -> Option<LiveFile> {
    fates.get(&live.file.path).map_or_else(|| Some(live.clone()), |fate| fate.now.clone())
}

/// The rows of an input that has gone are dead, or in a winner's files: either way they die in
/// ours. But a table that rewrites its files to delete rows does not want marks, and when most of
/// the rows have gone, as they have after an overwrite, the outputs are worth little.
fn bears_lost_inputs(change: &Change, fates: &Fates, rules: &WriteRules) -> bool {
    let gone = fates.values().filter(|fate| fate.now.is_none());
    let lost: u64 = gone.map(|fate| fate.newly_dead.len()).sum();
    let written: u64 = change.add.iter().map(|file| file.row_count).sum();
    let marked: u64 = change.moved.iter().map(|marks| marks.all_dead.len()).sum();
    lost == 0 || rules.delete_mode == WriteMode::MergeOnRead && 2 * lost <= written - marked
}

/// Returns how many more rows are dead. An output without a live row leaves the change.
fn mark_outputs(change: &mut Change, landed: Vec<(String, RowSet)>) -> Result<u64> {
    let mut by_path = HashMap::<String, RowSet>::new();
    for (path, rows) in landed {
        by_path.entry(path).or_default().unite(&rows);
    }
    let mut earlier: HashMap<_, _> =
        change.moved.drain(..).map(|marks| (marks.file.file.path.clone(), marks)).collect();
    let mut found = 0;
    for file in std::mem::take(&mut change.add) {
        let mut dead = earlier.remove(&file.path).map(|marks| marks.all_dead).unwrap_or_default();
        let before = dead.len();
        dead.unite(&by_path.remove(&file.path).unwrap_or_default());
        found += dead.count_in(0..file.row_count) - before;
        if dead.is_empty() {
            change.add.push(file);
        } else if dead.len() < file.row_count {
            let live = LiveFile { file: Arc::new(file.clone()), deletes: Vec::new() };
            change.moved.push(Marks { file: live, newly_dead: dead.clone(), all_dead: dead });
            change.add.push(file);
        }
    }
    match by_path.keys().next() {
        Some(path) => Err(Error::internal(format!("a rewrite moved rows to {path}, no output"))),
        None => Ok(found),
    }
}
