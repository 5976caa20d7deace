//! What others committed since a transaction's base.

use std::sync::Arc;

use rowmark_table::{Error, Result, Winners};

use crate::action::FileAction;
use crate::log::{Listing, Log, Stamp};
use crate::state::State;
use crate::{blocking, paths};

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
    let (base, log) = (base.clone(), log.clone());
    blocking(move || {
        let mut winners = Winners::default();
        for step in &steps {
            for action in &step.files {
                let path = match action {
                    FileAction::Add(add) => &add.path,
                    FileAction::Remove(remove) => &remove.path,
                };
                let location = paths::resolve(&log.root, path);
                winners.touched.insert(location.map_err(|it| Error::corrupt(&step.source, it))?);
            }
        }
        let head = Arc::new(State::after(Some(&base), steps, stamp, &log)?);
        log.remember(&head);
        // A file that was there before counts too: a smaller vector brings rows back.
        for entry in winners.touched.iter().filter_map(|location| head.files.get(location)) {
            winners.added.push(entry.file(&head.definition)?.clone());
        }
        Ok((head.definition == base.definition).then_some((winners, head)))
    })
    .await
}
