//! What happened in a run.

use std::collections::BTreeMap;

use rowmark_table::{Change, Error, ErrorKind, Operation};

use crate::audit::Reading;
use crate::store::Call;

#[derive(Debug, Default)]
pub struct Journal {
    /// Every call with its time, its fate and a checksum of what it wrote.
    pub trace: Vec<String>,
    pub sights: Sights,
}

/// How often each thing was seen that the checks would be hollow without.
pub type Sights = BTreeMap<Sight, u64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sight {
    Commit,
    LostRace,
    Rerun,
    UnitedMarks,
    MovedMarks,
    /// A statement succeeded, though its sender was told that it lost, or was told nothing.
    FoundOwnCommit,
    UnknownOutcome,
    Failure,
    Crash,
    /// Its sender had crashed or given up by then.
    OrphanedCommit,
    CleanedData,
    CleanedMetadata,
    Checkpoint,
    TrimmedLog,
}

impl Sight {
    pub const ON_ANY_FORMAT: [Self; 11] = [
        Self::Commit,
        Self::LostRace,
        Self::Rerun,
        Self::UnitedMarks,
        Self::MovedMarks,
        Self::FoundOwnCommit,
        Self::UnknownOutcome,
        Self::Failure,
        Self::Crash,
        Self::OrphanedCommit,
        Self::CleanedData,
    ];

    /// Of a call that changed the store.
    pub fn of_effect(call: &Call, is_cleaner: bool) -> Option<Self> {
        match call {
            Call::Publish(it, _) if it.contains(".checkpoint.") => Some(Self::Checkpoint),
            Call::Delete(it) if it.contains("/_delta_log/0") => Some(Self::TrimmedLog),
            Call::Delete(it) if is_cleaner && it.contains("/data/") => Some(Self::CleanedData),
            Call::Delete(it) if is_cleaner && it.ends_with(".avro") => Some(Self::CleanedMetadata),
            _ => None,
        }
    }

    /// Of a change that lands on `head`, where one of its files has gained marks since it was read.
    pub fn of_landing(proposed: &Change, head: &Reading) -> Option<Self> {
        let is_stale = proposed.touched().any(|read| !head.files.contains(read));
        let is_rewrite = proposed.operation == Operation::Compact;
        is_stale.then_some(if is_rewrite { Self::MovedMarks } else { Self::UnitedMarks })
    }

    pub fn of_error(error: &Error) -> Self {
        if error.kind() == ErrorKind::CommitUnknown { Self::UnknownOutcome } else { Self::Failure }
    }
}

impl Journal {
    pub fn saw(&mut self, sight: impl Into<Option<Sight>>) {
        if let Some(sight) = sight.into() {
            *self.sights.entry(sight).or_default() += 1;
        }
    }
}
