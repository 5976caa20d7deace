//! The `table-default.*` properties of catalogs.

use rowmark_delta::ENABLE_VECTORS;
use rowmark_iceberg::FORMAT_VERSION;
use rowmark_table::{TableDefinition, WriteMode};

use crate::Format;
use crate::config::{Properties, with_prefix};

const WRITE_MODES: [&str; 3] = ["write.delete.mode", "write.update.mode", "write.merge.mode"];

/// The first Delta protocol that has deletion vectors.
const VECTOR_PROTOCOL: [(&str, i32); 2] =
    [("delta.minReaderVersion", 3), ("delta.minWriterVersion", 7)];

/// A property that a new table gets.
struct TableDefault {
    key: String,
    value: String,
    /// What a table means by not having the property.
    implied: String,
}

#[derive(Clone, Debug)]
pub(crate) enum TableDefaults {
    BuiltIn,
    /// The keys that start with `delta.` are for Delta tables, and all others for Iceberg tables.
    Configured(Properties),
}

impl TableDefaults {
    pub const PREFIX: &str = "table-default.";

    /// Those among a catalog's `properties`.
    pub fn among(properties: &Properties) -> Self {
        Self::Configured(with_prefix(properties, Self::PREFIX))
    }

    /// `definition` with each default that it does not override.
    pub fn apply(&self, format: Format, definition: &TableDefinition) -> TableDefinition {
        let (given, mut definition) = (&definition.properties, definition.clone());
        match self {
            Self::BuiltIn => {
                let defaults = defaults(format, given).into_iter();
                definition.properties.extend(defaults.map(|it| (it.key, it.value)));
            }
            Self::Configured(defaults) => {
                let applies = |key: &String| match format {
                    Format::Delta => {
                        key.starts_with("delta.") && delta_property(given, key).is_none()
                    }
                    Format::Iceberg
                        if is_version_1(given) && WRITE_MODES.contains(&key.as_str()) =>
                    {
                        false
                    }
                    Format::Iceberg => !key.starts_with("delta.") && !given.contains_key(key),
                };
                definition
                    .properties
                    .extend(defaults.clone().into_iter().filter(|(key, _)| applies(key)));
            }
        }
        definition
    }
}

/// An existing table's `properties`, and what it takes to keep the built-in defaults off a new table that
/// is to be like it.
pub fn without_defaults(format: Format, mut properties: Properties) -> Properties {
    let defaults = defaults(format, &properties);
    properties.extend(defaults.into_iter().map(|it| (it.key, it.implied)));
    properties
}

/// `definition` for a table that has the properties `present`. It gets no defaults, since an upgrade
/// that nobody asked for could shut its readers out. Nor does it lose those that it once got, as a
/// Delta table would: unlike Iceberg, Delta replaces all properties.
pub(crate) fn as_replacement(
    definition: &TableDefinition,
    present: &Properties,
) -> TableDefinition {
    let mut definition = definition.clone();
    if delta_property(&definition.properties, ENABLE_VECTORS).is_none() {
        let kept = delta_property(present, ENABLE_VECTORS);
        definition.properties.extend(kept.map(|value| (ENABLE_VECTORS.into(), value.into())));
    }
    definition
}

fn defaults(format: Format, given: &Properties) -> Vec<TableDefault> {
    let default = |key: &str, value: &dyn ToString, implied: &dyn ToString| TableDefault {
        key: key.into(),
        value: value.to_string(),
        implied: implied.to_string(),
    };
    let mut defaults = Vec::new();
    match format {
        Format::Iceberg => {
            defaults.push(default(FORMAT_VERSION, &3, &2));
            if !is_version_1(given) {
                let (marks, copies) = (WriteMode::MergeOnRead, WriteMode::CopyOnWrite);
                defaults.extend(WRITE_MODES.map(|key| default(key, &marks, &copies)));
            }
            defaults.retain(|default| !given.contains_key(&default.key));
        }
        Format::Delta => {
            let is_older = VECTOR_PROTOCOL.iter().any(|(key, needed)| {
                let version = delta_property(given, key).and_then(|it| it.trim().parse().ok());
                version.is_some_and(|version: i32| version < *needed)
            });
            if !is_older && delta_property(given, ENABLE_VECTORS).is_none() {
                defaults.push(default(ENABLE_VECTORS, &true, &false));
            }
        }
    }
    defaults
}

/// Such a table has only one write mode.
fn is_version_1(properties: &Properties) -> bool {
    properties.get(FORMAT_VERSION).is_some_and(|version| version.parse() == Ok(1))
}

/// Delta's own keys ignore case.
fn delta_property<'a>(properties: &'a Properties, key: &str) -> Option<&'a str> {
    properties.iter().find(|(it, _)| it.eq_ignore_ascii_case(key)).map(|(_, value)| value.as_str())
}
