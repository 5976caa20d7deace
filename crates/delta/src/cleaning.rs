//! Forgetting old states, and finding the files that nothing needs.

mod named;
mod record;

use std::sync::Arc;

use async_trait::async_trait;
use rowmark_table::{
    Cleaning, CleaningRules, CommitRecord, Error, Expiry, FileRole, Horizon, NamedFile, Result,
    Retention, Snapshot, VacuumStep,
};

use crate::checkpoint;
use crate::log::trim;
use crate::snapshot::DeltaSnapshot;
use crate::state::State;
use crate::view::{Intent, View};
pub(crate) use named::files_of;
pub(crate) use record::Record;

/// Hidden by their names, yet cleaned like data.
const VISIBLE_FOLDERS: [&str; 2] = ["_change_data", "_delta_index"];

#[async_trait]
impl Cleaning for DeltaSnapshot {
    fn cleaning_rules(&self) -> Result<CleaningRules> {
        let (state, log) = (self.committed()?, &self.log);
        let definition = &state.definition;
        let properties = definition.metadata.properties();
        let refusal =
            properties.check_allows_deleting_files(&format!("clean up {}", log.name)).err();
        let file_retention_ms = definition.file_retention_ms()?;
        let partitions = definition.partition_columns().iter().map(|name| format!("{name}="));
        Ok(CleaningRules {
            refusal,
            table_id: Some(definition.metadata.id.clone()),
            state: state.version.to_string(),
            folders: vec![log.root.clone()],
            metadata_folders: vec![log.folder()],
            visible_prefixes: partitions.chain(VISIBLE_FOLDERS.map(String::from)).collect(),
            file_retention_ms,
            history_retention_ms: definition.log_retention_ms()?.max(file_retention_ms),
            history_guards_commits: true,
        })
    }

    async fn expiry(&self, retention: &Retention) -> Result<Expiry> {
        let (state, log) = (self.committed()?, &self.log);
        if !retention.is_exact && !retention.versions.is_empty() {
            return Err(Error::unsupported(format!(
                "cannot expire single versions of {}: the log of a Delta table can have no gap",
                log.name
            ))
            .with_hint("use older_than or retain_last"));
        }
        if !retention.keeps_log && !state.definition.allows_log_cleanup()? {
            return Err(Error::invalid(format!(
                "cannot expire the versions of {}: its delta.enableExpiredLogCleanup is false",
                log.name
            ))
            .with_hint("VACUUM deletes old data files, and leaves the log"));
        }
        if retention.is_exact {
            let Some(last) = retention.versions.iter().max() else { return Ok(Expiry::default()) };
            let version = last.saturating_add(1).min(state.version);
            let horizon = Horizon { version, time_ms: i64::MAX };
            return Ok(Expiry { draft: None, checkpoint: Some(version), horizon });
        }
        let listing = log.list(0).await?;
        let current = trim::last_before(log, &listing, retention.before_ms).await?.unwrap_or(-1);
        let older_kept = retention.keep_last.unwrap_or(1).saturating_sub(1);
        let version = current.min(state.version.saturating_sub_unsigned(older_kept));
        let cuts_log = !retention.keeps_log && version >= listing.oldest_readable().max(1);
        Ok(Expiry {
            draft: None,
            checkpoint: cuts_log.then_some(version),
            horizon: Horizon { version, time_ms: retention.before_ms },
        })
    }

    async fn released_files(&self, expiry: &Expiry) -> Result<Vec<NamedFile>> {
        let (state, log) = (self.committed()?, &self.log);
        let listing = log.list(0).await?;
        let mut files = named::until(expiry.horizon.version, state, &listing, log).await?;
        if let Some(start) = expiry.checkpoint {
            files.extend(log_files(trim::files_before(log, start).await?));
        }
        Ok(files)
    }

    async fn needed_files(&self, horizon: Horizon) -> Result<Vec<String>> {
        named::since(horizon, self.committed()?, &self.log).await
    }

    fn vacuum_record(&self, step: &VacuumStep) -> Result<Option<Arc<dyn Snapshot>>> {
        let record = Record::of(step, self.view.definition.file_retention_ms()?);
        self.draft(View { intent: Some(Intent::Record(record)), ..self.view.clone() }).map(Some)
    }

    async fn write_checkpoint(&self, version: i64) -> Result<()> {
        checkpoint::ensure(&self.log, self.committed()?, version).await
    }

    async fn commits_in_log(&self, files: &[String]) -> Result<Vec<CommitRecord>> {
        trim::commits_in(&self.log, self.committed()?, files).await
    }

    async fn expired_log(&self) -> Result<Option<Vec<NamedFile>>> {
        let expired = trim::expired(&self.log, self.committed()?).await?;
        Ok(Some(log_files(expired).collect()))
    }
}

impl DeltaSnapshot {
    pub fn committed(&self) -> Result<&Arc<State>> {
        self.view.base.as_ref().ok_or_else(|| Error::internal("a new table has no log"))
    }
}

fn log_files(locations: Vec<String>) -> impl Iterator<Item = NamedFile> {
    locations.into_iter().map(|location| NamedFile { location, role: FileRole::Log })
}
