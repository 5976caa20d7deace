//! Watching and cancelling a statement.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

/// Cancels one statement, and reads its progress. Clones control the same statement.
///
/// Pass a new one to each [`Session::execute_with`](crate::Session::execute_with).
#[derive(Clone, Debug, Default)]
pub struct Control {
    pub(crate) cancel: CancellationToken,
    pub(crate) progress: Arc<rowmark_engine::Progress>,
}

/// How far a statement has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Rows in the table files that are planned so far. It can grow as the statement goes on.
    pub rows_to_scan: u64,
    /// How many of those have been read or skipped.
    pub rows_scanned: u64,
    /// Rows in new data files.
    pub rows_written: u64,
    /// Bytes of new data files.
    pub bytes_written: u64,
    /// Files that a clean-up has found it can delete.
    pub files_to_delete: u64,
    /// How many of those are gone.
    pub files_deleted: u64,
}

impl Control {
    /// A control for a statement that has not started.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the statement, or the stream of its rows, fail with
    /// [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled), leaving the table as it was. A write
    /// whose commit is already on its way finishes instead, and returns as usual. A clean-up
    /// that has begun to delete stops, and its error says how far it got.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// The statement's counters now.
    pub fn progress(&self) -> Progress {
        let counts = self.progress.counts();
        Progress {
            rows_to_scan: counts.rows_to_scan,
            rows_scanned: counts.rows_scanned,
            rows_written: counts.rows_written,
            bytes_written: counts.bytes_written,
            files_to_delete: counts.files_to_delete,
            files_deleted: counts.files_deleted,
        }
    }
}
