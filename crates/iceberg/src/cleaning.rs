//! Forgetting old states, and finding the files that nothing needs.

mod definitions;
mod others;
mod reach;
mod retention;

use async_trait::async_trait;
use itertools::Itertools;
use rowmark_table::{
    Cleaning, CleaningRules, Expiry, Horizon, NamedFile, Properties, Result, Retention,
};

use crate::properties::{CommitSettings, metadata_folder};
use crate::purge::own_folders;
use crate::snapshot::IcebergSnapshot;
use reach::Reach;
pub(crate) use retention::Policy;

const VERSION_HINT: &str = "version-hint.text";

#[async_trait]
impl Cleaning for IcebergSnapshot {
    fn cleaning_rules(&self) -> Result<CleaningRules> {
        let metadata = &self.context.metadata;
        let properties = Properties(&metadata.properties);
        let refusal =
            properties.check_allows_deleting_files(&format!("clean up {}", self.info.name)).err();
        let max_age_ms = Policy::of(properties)?.max_snapshot_age_ms;
        let partitions = metadata.partition_specs.iter().flat_map(|spec| &spec.fields);
        Ok(CleaningRules {
            refusal,
            table_id: metadata.table_uuid.clone(),
            state: metadata.source.clone(),
            folders: own_folders(metadata).into(),
            metadata_folders: self.metadata_folders(),
            visible_prefixes: partitions.map(|field| format!("{}=", field.name)).collect(),
            file_retention_ms: max_age_ms,
            history_retention_ms: max_age_ms,
            history_guards_commits: false,
        })
    }

    async fn expiry(&self, retention: &Retention) -> Result<Expiry> {
        let (context, before) = (&self.context, &self.context.metadata);
        let mut after = retention::apply(retention, context)?;
        if retention.drops_unused_definitions {
            definitions::drop_unused(&mut after, context).await?;
        }
        let is_unchanged = after.snapshots.len() == before.snapshots.len()
            && after.refs.len() == before.refs.len()
            && after.schemas.len() == before.schemas.len()
            && after.partition_specs.len() == before.partition_specs.len();
        if is_unchanged {
            return Ok(Expiry::default());
        }
        let draft = Self::draft(context.origin(), after, self.anchor.clone()?)?;
        Ok(Expiry { draft: Some(draft), ..Expiry::default() })
    }

    /// The files of the retained snapshots are among them: what stays is decided by what is needed.
    async fn released_files(&self, expiry: &Expiry) -> Result<Vec<NamedFile>> {
        let mut reach = Reach::lenient();
        if expiry.draft.is_some() {
            reach.add_all(&self.context).await?;
        }
        reach.add_forgotten(&self.context).await?;
        Ok(reach.into_files())
    }

    async fn needed_files(&self, _: Horizon) -> Result<Vec<String>> {
        let mut reach = Reach::strict();
        reach.add_all(&self.context).await?;
        let named = reach.into_files().into_iter().map(|file| file.location);
        let hints = self.metadata_folders().into_iter().map(|it| format!("{it}/{VERSION_HINT}"));
        Ok(named.chain(hints).chain(self.logged_metadata()?).collect())
    }

    async fn files_of_others(&self, listed: &[String]) -> Result<Vec<String>> {
        others::files(listed, &self.context).await
    }
}

impl IcebergSnapshot {
    /// The present one, the usual one, and those that the table has used lately.
    fn metadata_folders(&self) -> Vec<String> {
        let metadata = &self.context.metadata;
        let files = metadata.metadata_log.iter().map(|entry| &entry.metadata_file);
        let holders = files.chain([&metadata.source]).filter_map(|file| file.rsplit_once('/'));
        let usual = format!("{}/metadata", metadata.location.trim_end_matches('/'));
        let holders = holders.map(|(holder, _)| holder.to_owned());
        holders.chain([metadata_folder(metadata), usual]).unique().collect()
    }

    /// The metadata file and its log. For a draft, what its own log will keep of them.
    fn logged_metadata(&self) -> Result<Vec<String>> {
        let metadata = &self.context.metadata;
        let kept = match self.draft {
            Some(_) => CommitSettings::of(metadata)?.previous_versions,
            None => usize::MAX,
        };
        let earlier = metadata.metadata_log.iter().map(|entry| &entry.metadata_file);
        Ok(earlier.chain([&metadata.source]).rev().take(kept).cloned().collect())
    }
}
