//! The present state of a table that may be cleaned up.

use std::sync::Arc;

use rowmark_table::{AsOf, CleaningRules, Error, ErrorKind, Result, RetryPolicy, Snapshot, Table};

#[derive(Clone)]
pub(super) struct Head {
    pub snapshot: Arc<dyn Snapshot>,
    pub rules: CleaningRules,
    pub retry: RetryPolicy,
}

impl Head {
    pub async fn load(table: &dyn Table) -> Result<Self> {
        Self::of(table.snapshot(&AsOf::Head).await?)
    }

    /// A table that we cannot write to may have files that we know nothing of.
    pub fn of(snapshot: Arc<dyn Snapshot>) -> Result<Self> {
        let retry = snapshot.write_rules()?.retry;
        let rules = snapshot.cleaning_rules()?;
        rules.refusal.clone().map_or(Ok(Self { rules, snapshot, retry }), Err)
    }

    /// The head now, unless what was decided on this one no longer holds.
    pub async fn reload(&self, table: &dyn Table) -> Result<Self> {
        let head = Self::load(table).await?;
        let (then, now) = (&self.rules, &head.rules);
        let change = if then.table_id.is_some() && then.table_id != now.table_id {
            "was replaced by another table"
        } else if then.folders != now.folders {
            "was given other folders"
        } else if then.file_retention_ms < now.file_retention_ms
            || then.history_retention_ms < now.history_retention_ms
        {
            "was given a longer retention"
        } else {
            return Ok(head);
        };
        Err(Error::new(ErrorKind::Conflict, format!("{} {change} meanwhile", self.name())))
    }

    pub fn name(&self) -> &str {
        &self.snapshot.info().name
    }
}
