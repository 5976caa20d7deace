//! What others committed since a transaction's base.

use std::collections::BTreeSet;
use std::sync::Arc;

use rowmark_table::{Error, Result, Winners};

use crate::action::{Add, FileAction};
use crate::log::{Listing, Log, Stamp};
use crate::state::{Files, State};

/// The files that the commits up to `head` name, and the state there. `None` if they redefine the
/// table.
pub(super) async fn since(
    base: &Arc<State>,
    head: i64,
    listing: &Listing,
    log: &Arc<Log>,
) -> Result<Option<(Winners, Arc<State>)>> {
    let stamp = Stamp::take(log, listing, head).await?;
    let steps = log.steps(listing, base.version, head).await?;
    if steps.iter().any(|step| step.protocol.is_some() || step.metadata.is_some()) {
        return Ok(None);
    }
    let (workers, base, log) = (log.env.workers, base.clone(), log.clone());
    let compare = move || {
        let mut named = BTreeSet::new();
        for step in &steps {
            let locations = Files::locations(&step.files, &log.root);
            named.extend(locations.map_err(|it| Error::corrupt(&step.source, it))?);
        }
        let is_move = |it: &FileAction| matches!(it, FileAction::Remove(it) if !it.data_change);
        let rewrote_data = steps.iter().flat_map(|step| &step.files).any(is_move);
        let head = Arc::new(State::after(Some(&base), steps, stamp, &log)?);
        log.remember(&head);
        let moved_bookmark = head.bookmark() != base.bookmark();
        let mut winners = Winners { rewrote_data, moved_bookmark, ..Winners::default() };
        for location in named {
            match (base.files.get(&location), head.files.get(&location)) {
                (Some(before), Some(now)) if is_same_file(&before.add, &now.add) => {
                    winners.marked.insert(location);
                }
                (before, now) => {
                    winners
                        .added
                        .extend(now.map(|it| it.file(&head.definition)).transpose()?.cloned());
                    winners.removed.extend(before.map(|_| location));
                }
            }
        }
        Ok((head.definition == base.definition).then_some((winners, head)))
    };
    workers.run(compare).await
}

/// Whether each position has the same row, with the same lineage, apart from being dead or not.
fn is_same_file(before: &Add, now: &Add) -> bool {
    let identity = |add: &Add| (add.size, add.base_row_id, add.default_row_commit_version);
    identity(before) == identity(now) && before.partition_values == now.partition_values
}
