//! From a catalog's rows to the crates that open, create and purge their tables.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use rowmark_iceberg::{MetadataFile, is_metadata_file};
use rowmark_table::{AsOf, Error, NameCase, Result, Snapshot, TableDefinition, absolute_location};

use super::SqlCatalog;
use super::listing::{DeltaListing, Listing};
use super::placement::likely_folder;
use crate::directory::{Entry, Row, only_table};
use crate::registration::{unmoved_metadata, without_links};
use crate::table_defaults::as_replacement;
use crate::{Format, Found, Placed, TableName};

const CONCURRENT_READS: usize = 16;

impl SqlCatalog {
    pub(super) fn label(&self, name: &TableName) -> String {
        self.database.catalog.label(name)
    }

    pub(super) async fn find(&self, name: &TableName, case: NameCase) -> Result<Option<Row>> {
        match only_table(&self.database.tables_named(name).await?)? {
            Some(exact) => Ok(Some(exact.clone())),
            None => Ok(self.database.directory().await?.find_table(name, case)?.cloned()),
        }
    }

    pub(super) async fn get(&self, name: &TableName, case: NameCase) -> Result<Row> {
        match only_table(&self.database.tables_named(name).await?)? {
            Some(exact) => Ok(exact.clone()),
            None => self.database.directory().await?.table(name, case).cloned(),
        }
    }

    pub(super) fn open(&self, row: &Row, case: NameCase) -> Found {
        let (name, full_name) = (row.label(), row.catalog.full_name(&row.name));
        let listing = self.listing(&row.name, case);
        let (id, table) = match &row.entry {
            Entry::Delta { location } => {
                let real = without_links(location);
                let listing =
                    Arc::new(DeltaListing { listing, location: location.clone(), is_new: false });
                let table = rowmark_delta::open_table(&name, &real, Some(listing), &self.env);
                (real, table)
            }
            Entry::Iceberg { .. } | Entry::View => {
                let table = rowmark_iceberg::open_table(&name, Arc::new(listing), &self.env);
                (full_name.clone(), table)
            }
        };
        Found { id, name, full_name: Some(full_name), table }
    }

    /// The entry for a table that exists, and that table's folder.
    pub(super) async fn entry_at(&self, path: &str) -> Result<(Entry, String)> {
        let location = absolute_location(path)?;
        if !is_metadata_file(&location) {
            return Ok((Entry::Delta { location: location.clone() }, location));
        }
        let folder = unmoved_metadata(&location, &self.env).await?.table_location().to_owned();
        Ok((Entry::Iceberg { metadata_location: location }, folder))
    }

    pub(super) async fn stage_new(
        &self,
        name: &TableName,
        format: Format,
        definition: &TableDefinition,
        case: NameCase,
    ) -> Result<Arc<dyn Snapshot>> {
        let directory = self.database.directory().await?;
        let name = directory.free_name(name, None, case)?;
        let (label, listing) = (self.label(&name), self.listing(&name, case));
        let location = match &definition.location {
            Some(path) => self.placement.chosen(&label, format, path, &directory).await?,
            None => self.placement.default_for(&name, format, &directory).await?,
        };
        let mut definition = self.defaults.apply(format, definition);
        match format {
            Format::Iceberg => {
                definition.location = Some(location);
                rowmark_iceberg::stage_table(
                    &label,
                    &definition,
                    case,
                    Arc::new(listing),
                    &self.env,
                )
            }
            Format::Delta => {
                definition.location = Some(without_links(&location));
                let listing = Arc::new(DeltaListing { listing, location, is_new: true });
                rowmark_delta::stage_table(&label, &definition, case, Some(listing), &self.env)
            }
        }
    }

    pub(super) async fn stage_replacement(
        &self,
        row: &Row,
        format: Option<Format>,
        definition: &TableDefinition,
        case: NameCase,
    ) -> Result<Arc<dyn Snapshot>> {
        let (label, present) = (row.label(), row.entry.format());
        present.check_stays(&label, format)?;
        let head = self.open(row, case).table.snapshot(&AsOf::Head).await?;
        let mut definition = as_replacement(definition, &head.info().properties);
        if let Some(path) = &mut definition.location {
            *path = absolute_location(path)?;
            if without_links(path) == without_links(&head.info().location) {
                path.clone_from(&head.info().location);
            } else if present == Format::Delta {
                return Err(Error::invalid(format!(
                    "{label} is at {}, and replacing it cannot move it",
                    head.info().location
                ))
                .with_hint("leave LOCATION out, or drop the table first"));
            } else {
                let directory = self.database.directory().await?;
                self.placement.check(&label, present, path, Some(row), &directory).await?;
            }
        }
        head.replace(&definition, case)
    }

    /// Finds the table's files. What it returns deletes them.
    pub(super) async fn plan_purge(&self, row: &Row) -> Result<BoxFuture<'static, Result<()>>> {
        let label = row.label();
        let explain = |error: Error| {
            let error = error.context(format!("cannot find the files of {label}"));
            error.with_hint("DROP TABLE without PURGE drops the table, and leaves its files")
        };
        match &row.entry {
            Entry::Iceberg { metadata_location } => {
                let file = MetadataFile::load(metadata_location, &self.env).await;
                let file = file.map_err(explain)?;
                Ok(rowmark_iceberg::Purge::plan(&label, &file, &self.env).await?.run().boxed())
            }
            Entry::Delta { location } => {
                let location = without_links(location);
                let purge = rowmark_delta::Purge::plan(&label, &location, &self.env).await;
                Ok(purge.map_err(explain)?.run().boxed())
            }
            Entry::View => Err(Error::internal("a view has no files")),
        }
    }

    pub(super) async fn placed(&self) -> Result<Vec<Placed>> {
        let directory = self.database.directory().await?;
        let reads: Vec<_> = directory.tables().map(|row| self.place_of(row)).collect();
        let places: Vec<_> = stream::iter(reads).buffered(CONCURRENT_READS).collect().await;
        Ok(places.into_iter().flatten().collect())
    }

    async fn place_of(&self, row: &Row) -> Option<Placed> {
        let Entry::Iceberg { metadata_location } = &row.entry else { return None };
        let folders = match MetadataFile::load(metadata_location, &self.env).await {
            Ok(file) => file.folders().into(),
            // One table that cannot be read must not keep all the others from being cleaned.
            Err(_) => likely_folder(metadata_location).map(str::to_owned).into_iter().collect(),
        };
        let (id, name) = (row.catalog.full_name(&row.name), row.label());
        Some(Placed { id, name, metadata_location: metadata_location.clone(), folders })
    }

    fn listing(&self, name: &TableName, case: NameCase) -> Listing {
        Listing { catalog: self.clone(), name: name.clone(), case }
    }
}
