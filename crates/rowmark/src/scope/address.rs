//! The two kinds of place where a table can be created and changed.

use std::sync::Arc;

use rowmark_catalog::{Catalog, Format, Found, PathTables, TableName};
use rowmark_sql::Name;
use rowmark_table::{AsOf, Error, NameCase, Result, Snapshot, TableDefinition};

pub(crate) enum Address<'a> {
    Listed(&'a Arc<dyn Catalog>, TableName),
    Path(&'a PathTables, &'a str),
}

impl<'a> Address<'a> {
    pub async fn find(&self, case: NameCase) -> Result<Option<Found>> {
        match self {
            Self::Listed(catalog, name) => catalog.find_table(name, case).await,
            Self::Path(tables, path) => tables.find(path).await,
        }
    }

    /// That no table is there may only show when it is read.
    pub async fn load(&self, case: NameCase) -> Result<Found> {
        match self {
            Self::Listed(catalog, name) => catalog.load_table(name, case).await,
            Self::Path(tables, path) => tables.open(path),
        }
    }

    pub async fn head(&self, case: NameCase) -> Result<Arc<dyn Snapshot>> {
        self.load(case).await?.table.snapshot(&AsOf::Head).await
    }

    pub async fn stage(
        &self,
        format: Option<Format>,
        definition: &TableDefinition,
        or_replace: bool,
        case: NameCase,
    ) -> Result<Arc<dyn Snapshot>> {
        match self {
            Self::Listed(catalog, name) if or_replace => {
                catalog.stage_create_or_replace(name, format, definition, case).await
            }
            Self::Listed(catalog, name) => {
                catalog.stage_create(name, format, definition, case).await
            }
            Self::Path(tables, path) if or_replace => {
                tables.stage_create_or_replace(path, format, definition, case).await
            }
            Self::Path(tables, path) => tables.stage_create(path, format, definition, case).await,
        }
    }

    /// For a statement about a table's name. `name` is how it was written.
    pub fn listed(self, name: &Name) -> Result<(&'a Arc<dyn Catalog>, TableName)> {
        match self {
            Self::Listed(catalog, table) => Ok((catalog, table)),
            Self::Path(..) => {
                Err(Error::invalid(format!("{name} is a path, not a table in a catalog"))
                    .with_hint("CREATE TABLE name LOCATION 'path' gives a Delta table a name")
                    .at(name.place))
            }
        }
    }
}
