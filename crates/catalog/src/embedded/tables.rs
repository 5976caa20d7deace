//! From a catalog's rows to the crates that open, create and purge their tables.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use rowmark_iceberg::{MetadataFile, is_metadata_file};
use rowmark_table::{
    AsOf, Error, NameCase, Result, Snapshot, TableDefinition, absolute_location, lies_within,
    local_path,
};

use super::Embedded;
use super::directory::{Entry, Row, only_table};
use super::listing::{DeltaListing, Listing};
use super::placement::without_links;
use crate::table_defaults::{as_replacement, with_defaults};
use crate::{Format, Found, TableName};

impl Embedded {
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
        let file = MetadataFile::reload(&location, &self.env).await?;
        let folder = file.table_location().to_owned();
        // A copy's metadata names the original's files, which its commits and clean-ups would change.
        let holds = |folder: &str| lies_within(&without_links(&location), &without_links(folder));
        let is_relative = local_path(&folder).is_ok_and(|folder| folder.is_relative());
        if is_relative || !(holds(&folder) || holds(&file.metadata_folder())) {
            return Err(Error::invalid(format!(
                "cannot register {location}: it says that its table is at {folder}"
            ))
            .with_hint("a table that was moved can be copied with CREATE TABLE ... AS SELECT"));
        }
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
        let mut definition = with_defaults(format, definition);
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
        if format.is_some_and(|format| format != present) {
            return Err(Error::invalid(format!(
                "{label} is a table USING {present}, and replacing it cannot change that"
            ))
            .with_hint("create a table of another name from it, or drop it first"));
        }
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

    fn listing(&self, name: &TableName, case: NameCase) -> Listing {
        Listing { catalog: self.clone(), name: name.clone(), case }
    }
}
