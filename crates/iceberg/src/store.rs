//! The one thing that a table needs from a catalog.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use rowmark_table::{Attempt, Environment, ErrorKind, Result};

use crate::MetadataFile;

/// A catalog's pointer to the current metadata of one table.
#[async_trait]
pub trait MetadataStore: Debug + Send + Sync {
    /// The location of the current metadata file, or `None` if there is no such table.
    async fn current(&self) -> Result<Option<String>>;

    /// The table's present metadata. `known` is returned as it is if it is still that.
    async fn head(
        &self,
        known: Option<&Arc<MetadataFile>>,
        env: &Environment,
    ) -> Result<Option<Arc<MetadataFile>>> {
        let mut current = self.current().await?;
        while let Some(location) = current {
            if let Some(known) = known.filter(|known| known.location() == location) {
                return Ok(Some(known.clone()));
            }
            match MetadataFile::load(&location, env).await {
                // A later commit, or a purge, may have deleted it since we asked.
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    current = self.current().await?;
                    if current.as_ref() == Some(&location) {
                        return Err(error);
                    }
                }
                loaded => return loaded.map(Some),
            }
        }
        Ok(None)
    }

    /// Whether the catalog writes the next metadata file itself, from a
    /// [`commit_request`](crate::commit_request). Then ours is never written.
    fn applies_updates(&self) -> bool {
        false
    }

    /// Points at `next`, which has been written, if and only if it still points at `base`. Without
    /// a base it creates the table, unless there is one.
    ///
    /// An error means that nothing changed. In any doubt the answer is [`Attempt::Unknown`].
    async fn swap(&self, base: Option<&MetadataFile>, next: &MetadataFile) -> Result<Attempt>;
}
