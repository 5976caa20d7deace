//! The statements of one process commit to a table one at a time, since in a race all but one would
//! write their metadata in vain. Like a [turn](crate::turn), this is no lock that safety rests on.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

/// After this, a statement races with whoever is stuck at the front.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Counts those who have been at the front.
type Front = tokio::sync::Mutex<u64>;

/// By the table's location.
#[derive(Debug, Default)]
pub struct Queues(Mutex<HashMap<String, Weak<Front>>>);

/// One statement's dealings with its table's queue.
pub(crate) struct Place {
    front: Arc<Front>,
    /// The count when it last looked, unless another was at the front then.
    seen: Option<u64>,
    has_waited: bool,
    held: Option<OwnedMutexGuard<u64>>,
}

impl Queues {
    pub(crate) fn of(&self, table_location: &str) -> Place {
        let mut queues = self.0.lock();
        queues.retain(|_, front| front.strong_count() > 0);
        let front = queues.get(table_location).and_then(Weak::upgrade).unwrap_or_default();
        queues.insert(table_location.to_owned(), Arc::downgrade(&front));
        let seen = front.try_lock().ok().map(|count| *count);
        Place { front, seen, has_waited: false, held: None }
    }
}

impl Place {
    /// Returns whether another statement may have committed since this one last looked.
    pub(crate) async fn reach_front(&mut self) -> bool {
        if std::mem::replace(&mut self.has_waited, true) {
            return false;
        }
        self.held = tokio::time::timeout(LONGEST_WAIT, self.front.clone().lock_owned()).await.ok();
        let Some(count) = self.held.as_deref_mut() else { return true };
        *count += 1;
        self.seen.replace(*count) != Some(*count - 1)
    }

    pub(crate) fn leave_front(&mut self) {
        (self.held, self.has_waited) = (None, false);
    }
}
