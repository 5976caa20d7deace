//! One table's row, as the pointer that commits swap.

use std::sync::Arc;

use async_trait::async_trait;
use rowmark_iceberg::{MetadataFile, MetadataStore};
use rowmark_table::{Attempt, ErrorKind, NameCase, Result};

use super::database::Database;
use super::placement::Placement;
use crate::TableName;

#[derive(Debug)]
pub(super) struct Pointer {
    pub database: Arc<Database>,
    pub placement: Placement,
    /// As it is stored.
    pub name: TableName,
    pub case: NameCase,
}

impl Pointer {
    /// What was checked when the table was staged is checked again, now under the write lock.
    async fn create(&self, first: &MetadataFile) -> Result<bool> {
        let mut update = self.database.update().await?;
        let directory = update.directory().await?;
        if directory.tables().any(|row| row.name == self.name) {
            return Ok(false);
        }
        directory.free_name(&self.name, None, self.case)?;
        self.placement.check(first.table_location(), &self.name, &directory).await?;
        update.insert_table(&self.name, first.location()).await?;
        update.commit().await?;
        Ok(true)
    }
}

#[async_trait]
impl MetadataStore for Pointer {
    async fn current(&self) -> Result<Option<String>> {
        Ok(self.database.table(&self.name).await?.map(|row| row.metadata_location))
    }

    async fn swap(&self, base: Option<&MetadataFile>, next: &MetadataFile) -> Result<Attempt> {
        let swapped = match base {
            Some(base) => self.database.swap(&self.name, base.location(), next.location()).await,
            None => self.create(next).await,
        };
        match swapped {
            Ok(true) => Ok(Attempt::Committed),
            Ok(false) => Ok(Attempt::Lost),
            Err(error) if error.kind() == ErrorKind::CommitUnknown => Ok(Attempt::Unknown(error)),
            Err(error) => Err(error),
        }
    }
}
