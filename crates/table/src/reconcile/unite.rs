//! Uniting a change's marks with those that others have made in the same files.

use super::{Fate, Fates};
use crate::{Change, LiveFile, Marks, Operation, Winners};

/// What the statement would do on the head, or `None` if only a new run can tell.
pub(crate) fn unite_vectors(
    change: &Change,
    is_row_local: bool,
    fates: &Fates,
    winners: &Winners,
) -> Option<Change> {
    if matches!(change.operation, Operation::RewritePositions | Operation::ResolveKeys) {
        return restate(change, fates, winners);
    }
    // Where the winners only restated deletes, no statement can tell the difference.
    if !is_row_local && fates.values().any(|fate| !fate.newly_dead.is_empty()) {
        return None;
    }

    let mut united = Change { remove: Vec::new(), mark: Vec::new(), ..change.clone() };
    // The rows that both we and the winners killed.
    let mut overlap = 0;
    for live in &change.remove {
        let Some(fate) = fates.get(&live.file.path) else {
            united.remove.push(live.clone());
            continue;
        };
        // The positions that died may be of rows that an equality delete had killed already.
        if !fate.newly_dead.is_empty() && live.equality_deletes().next().is_some() {
            return None;
        }
        overlap += fate.newly_dead.len();
        united.remove.extend(fate.now.clone());
    }
    for marks in &change.mark {
        let Some(fate) = fates.get(&marks.file.file.path) else {
            united.mark.push(marks.clone());
            continue;
        };
        let left = on_top_of(fate, marks).filter(|left| !left.newly_dead.is_empty());
        overlap += marks.newly_dead.len() - left.as_ref().map_or(0, |it| it.newly_dead.len());
        match left {
            Some(left) if left.empties_file() => united.remove.push(left.file),
            left => united.mark.extend(left),
        }
    }

    if overlap > 0 {
        united.rows.deleted = united.rows.deleted.checked_sub(overlap)?;
    }
    (overlap == 0 || keeps_nothing_of_dead_rows(change)).then_some(united)
}

/// Otherwise a row that the winners killed would live on in a new version, a copy or a feed.
fn keeps_nothing_of_dead_rows(change: &Change) -> bool {
    matches!(change.operation, Operation::Delete | Operation::Overwrite)
        && change.work.copied == 0
        && change.feed.is_empty()
}

/// Our marks for the file as it is on the head, unless it has gone.
fn on_top_of(fate: &Fate, ours: &Marks) -> Option<Marks> {
    let mut all_dead = fate.dead.as_ref().clone();
    all_dead.unite(&ours.newly_dead);
    Some(Marks {
        file: fate.now.clone()?,
        newly_dead: ours.newly_dead.without(&fate.dead),
        all_dead,
    })
}

/// For a change that records dead rows in another way, and kills none.
fn restate(change: &Change, fates: &Fates, winners: &Winners) -> Option<Change> {
    let mut united = Change { mark: Vec::new(), ..change.clone() };
    united.repack.retire.retain(|delete| !winners.lost_deletes.contains(&delete.id));
    for marks in &change.mark {
        let Some(fate) = fates.get(&marks.file.file.path) else {
            united.mark.push(marks.clone());
            continue;
        };
        let left = on_top_of(fate, marks)?;
        if !left.newly_dead.is_empty() || shares_positions(&marks.file, &left.file) {
            united.mark.push(left);
        }
    }
    Some(united)
}

/// If not, the winners have restated the file's deletes themselves.
fn shares_positions(before: &LiveFile, now: &LiveFile) -> bool {
    now.positional_deletes().any(|delete| before.deletes.contains(delete))
}
