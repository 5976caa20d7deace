//! Counters that a running statement advances and anyone may read.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rowmark_table::Snapshot;

#[derive(Debug, Default)]
pub struct Progress {
    pub(crate) rows_to_scan: Counter,
    pub(crate) rows_scanned: Counter,
    pub(crate) rows_written: Counter,
    pub(crate) bytes_written: Counter,
    files_to_delete: Counter,
    files_deleted: Counter,
    pub(crate) scans: Mutex<Vec<ScanNote>>,
}

/// That a statement has planned to read a table.
#[derive(Clone, Debug)]
pub struct ScanNote {
    pub snapshot: Arc<dyn Snapshot>,
    /// In the files that were not pruned, less those of their vectors.
    pub rows: u64,
    /// The ids of the columns by which it pruned.
    pub columns: Vec<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ProgressCounts {
    /// Rows in the table files planned so far. It grows as the statement goes on.
    pub rows_to_scan: u64,
    /// How many of those have been read or skipped.
    pub rows_scanned: u64,
    pub rows_written: u64,
    pub bytes_written: u64,
    pub files_to_delete: u64,
    pub files_deleted: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Progress {
    pub fn counts(&self) -> ProgressCounts {
        ProgressCounts {
            rows_to_scan: self.rows_to_scan.get(),
            rows_scanned: self.rows_scanned.get(),
            rows_written: self.rows_written.get(),
            bytes_written: self.bytes_written.get(),
            files_to_delete: self.files_to_delete.get(),
            files_deleted: self.files_deleted.get(),
        }
    }

    pub fn take_scans(&self) -> Vec<ScanNote> {
        std::mem::take(&mut self.scans.lock())
    }

    pub fn plan_deletions(&self, files: u64) {
        self.files_to_delete.add(files);
    }

    pub fn count_deletion(&self) {
        self.files_deleted.add(1);
    }
}

impl Counter {
    pub(crate) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
