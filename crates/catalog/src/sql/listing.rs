//! One table's row, as its format sees it: for Iceberg the pointer that commits swap, and for Delta
//! only a name for its folder.

use async_trait::async_trait;
use futures::future::BoxFuture;
use rowmark_delta::Registration;
use rowmark_iceberg::{MetadataFile, MetadataStore};
use rowmark_table::{Attempt, ErrorKind, NameCase, Result};

use super::SqlCatalog;
use super::database::Update;
use crate::directory::{Directory, Entry};
use crate::{Format, TableName};

#[derive(Debug)]
pub(super) struct Listing {
    pub catalog: SqlCatalog,
    /// As it is stored.
    pub name: TableName,
    pub case: NameCase,
}

#[derive(Debug)]
pub(super) struct DeltaListing {
    pub listing: Listing,
    pub location: String,
    pub is_new: bool,
}

impl Listing {
    async fn entries(&self) -> Result<Vec<Entry>> {
        let rows = self.catalog.database.tables_named(&self.name).await?;
        Ok(rows.into_iter().map(|row| row.entry).collect())
    }

    /// What was checked when the table was staged is checked again, now under the write lock.
    async fn insert(
        &self,
        entry: &Entry,
        location: &str,
        update: &mut Update<'_>,
        directory: &Directory,
    ) -> Result<()> {
        directory.free_name(&self.name, None, self.case)?;
        let label = self.catalog.label(&self.name);
        self.catalog.placement.check(&label, entry.format(), location, None, directory).await?;
        update.insert_table(&self.name, entry).await
    }

    async fn create(&self, first: &MetadataFile) -> Result<bool> {
        let mut update = self.catalog.database.update().await?;
        let directory = update.directory().await?;
        // Only another Iceberg table is a winner that the commit loop can see.
        if directory
            .tables()
            .any(|row| row.name == self.name && row.entry.format() == Format::Iceberg)
        {
            return Ok(false);
        }
        let entry = Entry::Iceberg { metadata_location: first.location().into() };
        self.insert(&entry, first.table_location(), &mut update, &directory).await?;
        update.commit().await?;
        Ok(true)
    }
}

#[async_trait]
impl MetadataStore for Listing {
    async fn current(&self) -> Result<Option<String>> {
        Ok(self.entries().await?.into_iter().find_map(|entry| match entry {
            Entry::Iceberg { metadata_location } => Some(metadata_location),
            Entry::Delta { .. } | Entry::View => None,
        }))
    }

    async fn swap(&self, base: Option<&MetadataFile>, next: &MetadataFile) -> Result<Attempt> {
        let database = &self.catalog.database;
        let swapped = match base {
            Some(base) => database.swap(&self.name, base.location(), next.location()).await,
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

impl DeltaListing {
    fn entry(&self) -> Entry {
        Entry::Delta { location: self.location.clone() }
    }
}

#[async_trait]
impl Registration for DeltaListing {
    async fn is_listed(&self) -> Result<bool> {
        let entries = self.listing.entries().await?;
        Ok(if self.is_new { !entries.is_empty() } else { entries.contains(&self.entry()) })
    }

    /// The write lock is held throughout, so that the name stays free while the log is begun.
    async fn list_with(&self, first_commit: BoxFuture<'_, Result<Attempt>>) -> Result<Attempt> {
        let (listing, entry) = (&self.listing, self.entry());
        let mut update = listing.catalog.database.update().await?;
        let directory = update.directory().await?;
        let holder = directory.tables().find(|row| row.name == listing.name);
        match holder {
            // Only the log can tell whether an earlier attempt of ours listed it.
            Some(row) if row.entry == entry => return first_commit.await,
            Some(_) => return Ok(Attempt::Lost),
            None => listing.insert(&entry, &self.location, &mut update, &directory).await?,
        }
        Ok(match first_commit.await? {
            // The log names the statement's files by now, so no failure may have them deleted.
            Attempt::Committed => {
                update.commit().await.map_or_else(Attempt::Unknown, |()| Attempt::Committed)
            }
            other => other,
        })
    }
}
