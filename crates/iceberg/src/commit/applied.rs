//! What became of an attempt that was sent as updates. Unlike a swap, those leave no file of ours
//! in the metadata log, and can still be applied after the table has moved on.

use std::sync::Arc;

use rowmark_table::{Environment, ErrorKind, Result};

use super::history::{Fate, Sent};
use crate::MetadataFile;
use crate::metadata::TableMetadata;
use crate::rest::{has_effect, may_apply};

impl Sent<'_> {
    /// `head` is not the base.
    pub async fn fate_of_updates(
        &self,
        head: Option<&Arc<MetadataFile>>,
        env: &Environment,
    ) -> Result<Fate> {
        let is_same_table = |(base, head): &(&MetadataFile, &Arc<MetadataFile>)| {
            base.metadata.table_uuid.is_none()
                || base.metadata.table_uuid == head.metadata.table_uuid
        };
        let Some((base, head)) = self.base.zip(head).filter(is_same_table) else {
            return self.fate(head, env).await;
        };
        let so_far = match self.fate_by_snapshots(&base.metadata, &head.metadata) {
            // Without a snapshot, only a doubt lets an equal change pass for ours.
            Fate::Unknown if self.is_in_doubt || self.snapshot_id.is_some() => {
                self.fate_by_effect(base, head, env).await?
            }
            fate => fate,
        };
        Ok(match so_far {
            Fate::Unknown if !self.is_in_doubt => Fate::Lost,
            Fate::Lost
                if self.is_in_doubt
                    && may_apply(&base.metadata, &self.next.metadata, &head.metadata) =>
            {
                Fate::Open
            }
            fate => fate,
        })
    }

    /// Looks at every state since the base, since a later commit may have undone ours.
    async fn fate_by_effect(
        &self,
        base: &MetadataFile,
        head: &MetadataFile,
        env: &Environment,
    ) -> Result<Fate> {
        let shows_ours = |state: &TableMetadata| match self.snapshot_id {
            Some(id) => state.snapshot_by_id(id).is_some(),
            None => has_effect(&base.metadata, &self.next.metadata, state),
        };
        if shows_ours(&head.metadata) {
            return Ok(Fate::Committed);
        }
        let log = &head.metadata.metadata_log;
        let Some(start) = log.iter().position(|entry| entry.metadata_file == base.location())
        else {
            return Ok(Fate::Unknown);
        };
        for entry in &log[start + 1..] {
            match MetadataFile::load(&entry.metadata_file, env).await {
                Ok(state) if shows_ours(&state.metadata) => return Ok(Fate::Committed),
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Fate::Unknown),
                Err(error) => return Err(error),
            }
        }
        Ok(Fate::Lost)
    }
}
