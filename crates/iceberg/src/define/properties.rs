//! Setting table properties, and the format version that poses as one.

use std::collections::BTreeMap;

use rowmark_table::{Error, Properties, Result};

use super::Editor;
use crate::cleaning::Policy;
use crate::metadata::{NEWEST_FORMAT_VERSION, TableMetadata};
use crate::properties::{CURRENT_SNAPSHOT_ID, FORMAT_VERSION};
use crate::write_rules::{self, METRICS_PREFIX};

/// Engines show these as properties, but derive them from the metadata.
const RESERVED: [&str; 11] = [
    FORMAT_VERSION,
    CURRENT_SNAPSHOT_ID,
    "uuid",
    "snapshot-count",
    "current-snapshot-summary",
    "current-snapshot-timestamp-ms",
    "current-schema",
    "default-partition-spec",
    "default-sort-order",
    "sort-order",
    "identifier-fields",
];

impl Editor {
    pub(super) fn set_properties(&mut self, properties: &BTreeMap<String, String>) -> Result<()> {
        self.set_format_version(Properties(properties))?;
        let mut properties = properties.clone();
        properties.remove(FORMAT_VERSION);
        properties.keys().try_for_each(|key| refuse_reserved(key))?;
        self.check_metrics_columns(Properties(&properties))?;
        Properties(&properties).allows_deleting_files()?;
        Policy::of(Properties(&properties))?;

        let check = |metadata: &TableMetadata| write_rules::from_properties(metadata, &self.schema);
        let was_sound = check(&self.metadata).is_ok();
        self.metadata.properties.extend(properties.clone());
        // A bad value that another engine has set must not stand in the way of these.
        let alone = TableMetadata { properties, ..TableMetadata::default() };
        check(if was_sound { &self.metadata } else { &alone }).map(drop)
    }

    pub(super) fn unset_properties(&mut self, keys: &[String]) -> Result<()> {
        for key in keys {
            if self.metadata.properties.remove(key).is_none() {
                refuse_reserved(key)?;
            }
        }
        Ok(())
    }

    fn set_format_version(&mut self, properties: Properties) -> Result<()> {
        let parse = |version: &str| version.parse::<u8>().ok().filter(|version| *version > 0);
        let Some(version) = properties.get(FORMAT_VERSION, "1, 2 or 3", parse)? else {
            return Ok(());
        };
        let present = self.metadata.format_version;
        if version > NEWEST_FORMAT_VERSION {
            return Err(Error::unsupported(format!(
                "Iceberg format version {version} is not supported; \
                 the newest is {NEWEST_FORMAT_VERSION}"
            )));
        }
        if version < present {
            return Err(Error::invalid(format!(
                "cannot downgrade the table from format version {present} to {version}"
            ))
            .with_hint("copy its rows into a new table of that version"));
        }
        self.metadata.upgrade(version);
        Ok(())
    }

    /// Java changes no property of a table that has metrics for a column that it lacks.
    fn check_metrics_columns(&self, properties: Properties) -> Result<()> {
        let columns = self.schema.dotted_names();
        let names = || columns.iter().map(|(name, _)| name.as_str());
        let mut keys = properties.keys_under(METRICS_PREFIX);
        match keys.find(|(_, column)| names().all(|name| name != *column)) {
            Some((key, column)) => {
                Err(Error::invalid(format!("the table property {key} names no column"))
                    .suggesting(column, names()))
            }
            None => Ok(()),
        }
    }
}

fn refuse_reserved(key: &str) -> Result<()> {
    if RESERVED.contains(&key) {
        return Err(Error::invalid(format!("the table property {key} is reserved")));
    }
    Ok(())
}
