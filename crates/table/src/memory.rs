//! The memory limit: one budget for all that a session's statements hold.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use crate::{Error, Result};

const MAX_CACHE_BYTES: usize = 256 << 20;
/// For a machine that does not tell its size.
const FALLBACK_LIMIT: u64 = 2 << 30;
/// So little is never worth spilling, however much the others hold.
const TRIFLE_BYTES: usize = 256 << 10;

/// A part of the limit is the cache's. Work reserves from the rest.
#[derive(Debug)]
pub struct Memory {
    limit: usize,
    reserved: AtomicUsize,
    peak: AtomicUsize,
    spilled: AtomicUsize,
    on_disk: AtomicUsize,
}

/// Memory that one piece of work holds, until this is dropped.
#[derive(Debug)]
pub struct Reservation {
    memory: Arc<Memory>,
    share: usize,
    bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryUsage {
    pub reserved: usize,
    /// The most that was ever reserved at once.
    pub peak: usize,
    /// All bytes that were ever spilled.
    pub spilled: usize,
    /// Those whose files still exist.
    pub on_disk: usize,
}

impl Memory {
    /// The way out when work does not fit.
    pub const HINT: &str = "raise --memory-limit, or run fewer statements at once";

    pub fn new(limit: u64) -> Self {
        let [reserved, peak, spilled, on_disk] = Default::default();
        Self { limit: limit.try_into().unwrap_or(usize::MAX), reserved, peak, spilled, on_disk }
    }

    /// Two thirds of what the container has, or else the machine.
    pub fn default_limit() -> u64 {
        static LIMIT: LazyLock<u64> = LazyLock::new(|| {
            let mut system = sysinfo::System::new();
            system.refresh_memory();
            match system.total_memory() {
                0 => FALLBACK_LIMIT,
                machine => system.cgroup_limits().map_or(machine, |it| it.total_memory) / 3 * 2,
            }
        });
        *LIMIT
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn for_cache(&self) -> usize {
        MAX_CACHE_BYTES.min(self.limit / 8)
    }

    pub fn for_work(&self) -> usize {
        self.limit - self.for_cache()
    }

    /// An empty reservation, for work that will spill rather than hold more than `share`.
    pub fn reserve(self: &Arc<Self>, share: usize) -> Reservation {
        Reservation { memory: self.clone(), share, bytes: 0 }
    }

    pub fn usage(&self) -> MemoryUsage {
        MemoryUsage {
            reserved: self.reserved.load(Relaxed),
            peak: self.peak.load(Relaxed),
            spilled: self.spilled.load(Relaxed),
            on_disk: self.on_disk.load(Relaxed),
        }
    }

    pub fn note_spilled(&self, bytes: usize) {
        self.spilled.fetch_add(bytes, Relaxed);
        self.on_disk.fetch_add(bytes, Relaxed);
    }

    pub fn note_spill_removed(&self, bytes: usize) {
        self.on_disk.fetch_sub(bytes, Relaxed);
    }

    /// The error for `work` that neither fits nor can spill.
    pub fn exhausted(&self, work: &str) -> Error {
        let megabytes = self.limit >> 20;
        Error::unavailable(format!("{work} needs more memory than the limit of {megabytes}MB"))
            .with_hint(Self::HINT)
    }
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn share(&self) -> usize {
        self.share
    }

    /// Whether the work may hold `bytes` in all. If not, it holds what it did and has to spill.
    ///
    /// The last quarter of the budget is kept for what cannot spill, and for those who hold little.
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        let all = self.memory.for_work();
        match bytes {
            _ if bytes <= TRIFLE_BYTES => self.resize_within(bytes, usize::MAX),
            _ if bytes <= self.share / 4 => self.resize_within(bytes, all),
            _ if bytes <= self.share => self.resize_within(bytes, all / 4 * 3),
            _ => self.resize_within(bytes, 0),
        }
    }

    /// For `work` that cannot spill: it may take all that is free, whatever its share.
    pub fn require(&mut self, bytes: usize, work: &str) -> Result<()> {
        let is_granted = self.resize_within(bytes, self.memory.for_work());
        if is_granted { Ok(()) } else { Err(self.memory.exhausted(work)) }
    }

    /// For the least with which work can go on. Others then get less.
    pub fn resize(&mut self, bytes: usize) {
        self.resize_within(bytes, usize::MAX);
    }

    fn resize_within(&mut self, bytes: usize, ceiling: usize) -> bool {
        let Memory { reserved, peak, .. } = self.memory.as_ref();
        if let Some(freed) = self.bytes.checked_sub(bytes) {
            reserved.fetch_sub(freed, Relaxed);
        } else {
            let more = bytes - self.bytes;
            let grown = |total: usize| total.checked_add(more).filter(|total| *total <= ceiling);
            let Ok(before) = reserved.fetch_update(Relaxed, Relaxed, grown) else { return false };
            peak.fetch_max(before + more, Relaxed);
        }
        self.bytes = bytes;
        true
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}
