//! The commits that tell of a `VACUUM`, in the words that Spark uses.

use std::collections::BTreeMap;

use rowmark_table::VacuumStep;

/// A commit without actions.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub operation: &'static str,
    pub parameters: Vec<(&'static str, String)>,
    pub metrics: BTreeMap<&'static str, u64>,
}

impl Record {
    pub(super) fn of(step: &VacuumStep, default_retention_ms: i64) -> Self {
        match *step {
            VacuumStep::Start { files, bytes, retain_ms, checks_retention } => {
                let mut parameters = vec![
                    ("retentionCheckEnabled", checks_retention.to_string()),
                    ("defaultRetentionMillis", default_retention_ms.to_string()),
                ];
                parameters.extend(retain_ms.map(|it| ("specifiedRetentionMillis", it.to_string())));
                let metrics = [("numFilesToDelete", files), ("sizeOfDataToDelete", bytes)].into();
                Self { operation: "VACUUM START", parameters, metrics }
            }
            VacuumStep::End { files, folders, is_complete } => {
                let status = if is_complete { "COMPLETED" } else { "FAILED" };
                Self {
                    operation: "VACUUM END",
                    parameters: vec![("status", status.into())],
                    metrics: [("numDeletedFiles", files), ("numVacuumedDirectories", folders)]
                        .into(),
                }
            }
        }
    }
}
