//! Copies of what commits said of themselves, which outlive the commits.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Audit;
use crate::{CommitRecord, OwnFolder, Result};

const CONCURRENT_READS: usize = 16;

/// One line of a table's audit. It never has a statement's values, as others' commits may.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct AuditRecord {
    /// Iceberg makes none for a change of definition.
    pub version: Option<i64>,
    pub time_ms: i64,
    pub operation: Option<String>,
    pub engine: Option<String>,
    pub rows_inserted: Option<u64>,
    pub rows_updated: Option<u64>,
    pub rows_deleted: Option<u64>,
    pub facts: Audit,
}

impl AuditRecord {
    pub const FOLDER: &str = "audit/commits";

    pub async fn archive(own: &OwnFolder, records: &[Self]) -> Result<()> {
        let Some(first) = records.first() else { return Ok(()) };
        own.add(&format!("{}/{:013}", Self::FOLDER, first.time_ms), &records).await.map(drop)
    }

    /// The records of `commits`, and the archived ones of all others. Oldest first.
    pub async fn all(own: &OwnFolder, commits: &[CommitRecord]) -> Result<Vec<Self>> {
        let names = own.list(Self::FOLDER).await?;
        let reads = names.iter().map(|name| own.read_if_present::<Vec<Self>>(name)).collect_vec();
        let archived: Vec<_> = stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await?;
        let present = commits.iter().rev().map(Self::from).collect_vec();
        let mut seen: HashSet<_> = present.iter().map(Self::identity).collect();
        let archived = archived.into_iter().flatten().flatten();
        let mut records = archived.filter(|it| seen.insert(it.identity())).collect_vec();
        records.extend(present);
        records.sort_by_key(|record| record.time_ms);
        Ok(records)
    }

    /// A version is made once, but Iceberg's history has it again for each return to it.
    pub fn identity(&self) -> (Option<i64>, Option<i64>, Option<String>) {
        let statement = self.facts.get(Audit::STATEMENT).map(str::to_owned);
        let is_return = self.operation.as_deref() == Some("RESTORE") && statement.is_none();
        match self.version {
            None => (None, Some(self.time_ms), statement),
            version => (version, is_return.then_some(self.time_ms), None),
        }
    }
}

impl From<&CommitRecord> for AuditRecord {
    fn from(commit: &CommitRecord) -> Self {
        let metric = |name: &&str| commit.metrics.as_ref()?.get(*name)?.parse().ok();
        let is_ours = commit.audit.get(Audit::STATEMENT).is_some();
        let count = |names: &[&str]| names.iter().find_map(metric).or(is_ours.then_some(0));
        let mut facts = commit.audit.clone();
        if let Some(user) = &commit.user_name {
            facts.set(Audit::USER, user);
        }
        Self {
            version: Some(commit.version),
            time_ms: commit.time_ms,
            operation: commit.operation.clone(),
            engine: commit.engine.clone(),
            rows_inserted: count(&["numTargetRowsInserted", "numOutputRows"]),
            rows_updated: count(&["numTargetRowsUpdated", "numUpdatedRows"]),
            rows_deleted: count(&["numTargetRowsDeleted", "numDeletedRows"]),
            facts,
        }
    }
}
