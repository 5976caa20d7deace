//! Carrying a change over to a head on which rows that its statement has seen are dead.
//!
//! The outcome is always that of running the winners first and the statement after them, or, for
//! a rewrite, which changes no row, the other way round.

mod moves;
mod unite;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

pub use moves::Moves;
pub(crate) use moves::move_marks;
pub(crate) use unite::unite_vectors;

use crate::{Change, LiveFile, Proposer, Reads, Result, RowSet, Transaction, Winners};

const CONCURRENT_READS: usize = 16;

/// What the winners did to one file.
pub(crate) struct Fate {
    /// The file on the head, unless it has gone.
    now: Option<LiveFile>,
    /// The rows that a position kills there. In a file that has gone, that is all of them.
    dead: Arc<RowSet>,
    /// Those of them that no position killed when the statement last saw the file.
    newly_dead: RowSet,
}

/// By path.
pub(crate) type Fates = BTreeMap<String, Fate>;

/// The fate of each seen file that is different on the base of `transaction`, where `reads` is
/// moved too. `None` if a dead row has come back.
pub(crate) async fn follow_files(
    reads: &mut Reads,
    change: &Change,
    winners: &Winners,
    transaction: &mut dyn Transaction,
    statement: &dyn Proposer,
) -> Result<Option<Fates>> {
    let seen = reads.with_touched(change).into_values();
    let (gone, staying): (Vec<_>, Vec<_>) = seen
        .filter(|live| winners.may_affect(&live.file))
        .partition(|live| winners.removed.contains(&live.file.path));
    let mut deletes = transaction.deletes_of(&staying).await?;

    let mut pairs: Vec<_> = gone.into_iter().map(|before| (before, None)).collect();
    for before in staying {
        // Missing though nobody removed it: a new run finds out what is wrong.
        let Some(deletes) = deletes.remove(&before.file.path) else { return Ok(None) };
        if deletes != before.deletes {
            pairs.push((before, Some(LiveFile { file: before.file.clone(), deletes })));
        }
    }
    let fates: Vec<_> = pairs.into_iter().map(|(it, now)| fate(it, now, statement)).collect();
    let fates: Vec<_> = stream::iter(fates).buffered(CONCURRENT_READS).try_collect().await?;
    let Some(fates) = fates.into_iter().collect::<Option<Fates>>() else { return Ok(None) };

    for (path, fate) in &fates {
        match (reads.files.get_mut(path), &fate.now) {
            (Some(read), Some(now)) => read.clone_from(now),
            _ => drop(reads.files.remove(path)),
        }
    }
    Ok(Some(fates))
}

async fn fate(
    before: &LiveFile,
    now: Option<LiveFile>,
    statement: &dyn Proposer,
) -> Result<Option<(String, Fate)>> {
    let rows = before.file.row_count;
    let was_dead = RowSet::below(statement.marked_rows(before).await?, rows);
    let dead = match &now {
        Some(now) => RowSet::below(statement.marked_rows(now).await?, rows),
        None => Arc::new(RowSet::default().complement(rows)),
    };
    let newly_dead = dead.without(&was_dead);
    let none_returned = was_dead.len() + newly_dead.len() == dead.len();
    Ok(none_returned.then(|| (before.file.path.clone(), Fate { now, dead, newly_dead })))
}
