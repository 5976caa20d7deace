//! The memory of a rewrite's sort. Its limit makes the sort spill, and never makes it fail:
//! DataFusion's own pools refuse even a first batch of wide rows, and the merge of what was spilt.

use std::collections::HashSet;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryPool, MemoryReservation};
use parking_lot::Mutex;

#[derive(Debug)]
pub(super) struct SortMemory {
    /// What each task may hold.
    share: usize,
    reserved: AtomicUsize,
    /// The sorters that were refused and have yet to spill, for which they may need a little more.
    spilling: Mutex<HashSet<usize>>,
}

impl SortMemory {
    pub(super) fn new(limit: u64, tasks: usize) -> Self {
        let share = limit as usize / tasks.max(1);
        Self { share, reserved: AtomicUsize::new(0), spilling: Mutex::default() }
    }
}

impl MemoryPool for SortMemory {
    fn name(&self) -> &str {
        "sort memory"
    }

    fn grow(&self, _: &MemoryReservation, additional: usize) {
        self.reserved.fetch_add(additional, Relaxed);
    }

    fn shrink(&self, _: &MemoryReservation, freed: usize) {
        self.reserved.fetch_sub(freed, Relaxed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        let (held, consumer) = (reservation.size(), reservation.consumer());
        if held == 0 {
            self.spilling.lock().remove(&consumer.id());
        } else if consumer.can_spill()
            && held + additional > self.share
            && self.spilling.lock().insert(consumer.id())
        {
            return Err(DataFusionError::ResourcesExhausted(format!("the {self} is used up")));
        }
        self.grow(reservation, additional);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.reserved.load(Relaxed)
    }
}

impl fmt::Display for SortMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
