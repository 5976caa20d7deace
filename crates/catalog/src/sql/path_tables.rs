//! Delta tables that are named by their folder.

use std::sync::Arc;

use rowmark_table::{AsOf, Error, NameCase, Result, Snapshot, TableDefinition, absolute_location};

use super::SqlCatalog;
use crate::registration::without_links;
use crate::table_defaults::as_replacement;
use crate::{Format, Found};

/// They are in no catalog, and get no catalog's defaults. Like any table, a new one has to keep
/// clear of the others.
#[derive(Debug)]
pub struct PathTables {
    neighbours: SqlCatalog,
}

impl PathTables {
    pub(crate) fn beside(neighbours: SqlCatalog) -> Self {
        Self { neighbours }
    }

    /// Reads nothing, so the table may turn out not to exist.
    pub fn open(&self, path: &str) -> Result<Found> {
        let (name, location) = (label(path), real_location(path)?);
        let table = rowmark_delta::open_table(&name, &location, None, &self.neighbours.env);
        Ok(Found { id: location, name, full_name: None, table })
    }

    /// Also finds a table that is damaged.
    pub async fn find(&self, path: &str) -> Result<Option<Found>> {
        let is_table = rowmark_delta::is_table(&real_location(path)?, &self.neighbours.env).await?;
        is_table.then(|| self.open(path)).transpose()
    }

    /// The draft of a new table, as a [`Catalog`](crate::Catalog) makes it.
    pub async fn stage_create(
        &self,
        path: &str,
        format: Option<Format>,
        definition: &TableDefinition,
        case: NameCase,
    ) -> Result<Arc<dyn Snapshot>> {
        let SqlCatalog { database, placement, env, .. } = &self.neighbours;
        let (name, definition) = (label(path), located(path, format, definition)?);
        placement.chosen(&name, Format::Delta, path, &database.directory().await?).await?;
        rowmark_delta::stage_table(&name, &definition, case, None, env)
    }

    pub async fn stage_create_or_replace(
        &self,
        path: &str,
        format: Option<Format>,
        definition: &TableDefinition,
        case: NameCase,
    ) -> Result<Arc<dyn Snapshot>> {
        if self.find(path).await?.is_none() {
            match self.stage_create(path, format, definition, case).await {
                // Another writer has created it since we looked.
                Err(_) if self.find(path).await?.is_some() => {}
                staged => return staged,
            }
        }
        let definition = located(path, format, definition)?;
        let head = self.open(path)?.table.snapshot(&AsOf::Head).await?;
        head.replace(&as_replacement(&definition, &head.info().properties), case)
    }
}

fn label(path: &str) -> String {
    format!("{}.`{}`", Format::Delta, path.replace('`', "``"))
}

fn real_location(path: &str) -> Result<String> {
    Ok(without_links(&absolute_location(path)?))
}

/// `definition` at `path`, unless its own clauses contradict that.
fn located(
    path: &str,
    format: Option<Format>,
    definition: &TableDefinition,
) -> Result<TableDefinition> {
    let (name, location) = (label(path), real_location(path)?);
    if let Some(other) = format.filter(|format| *format != Format::Delta) {
        return Err(Error::invalid(format!("{name} cannot be a table USING {other}")));
    }
    match &definition.location {
        Some(other) if real_location(other)? != location => {
            Err(Error::invalid(format!("{name} cannot have another LOCATION than its path")))
        }
        _ => Ok(TableDefinition { location: Some(location), ..definition.clone() }),
    }
}
