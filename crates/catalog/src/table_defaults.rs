//! The `table-default.*` properties of the built-in catalogs.

use rowmark_iceberg::FORMAT_VERSION;
use rowmark_table::{TableDefinition, WriteMode};

/// `definition` with each default that it does not override.
pub(crate) fn with_defaults(definition: &TableDefinition) -> TableDefinition {
    let mut definition = definition.clone();
    let properties = &mut definition.properties;
    let version = properties.entry(FORMAT_VERSION.into()).or_insert("3".into());
    if version.parse() != Ok(1) {
        for operation in ["delete", "update", "merge"] {
            let mode = properties.entry(format!("write.{operation}.mode"));
            mode.or_insert(WriteMode::MergeOnRead.to_string());
        }
    }
    definition
}
