//! The `protocol` and `metaData` actions, as the log stores them.

use std::collections::BTreeMap;

use rowmark_table::{Error, Properties, Result};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value as Json};

const PARQUET: &str = "parquet";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Protocol {
    pub min_reader_version: i32,
    pub min_writer_version: i32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reader_features: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writer_features: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub format: Format,
    /// Empty in the first version of some old tables.
    #[serde(default, deserialize_with = "null_as_default")]
    pub schema_string: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub partition_columns: Vec<String>,
    #[serde(default, deserialize_with = "without_nulls")]
    pub configuration: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_time: Option<i64>,
    #[serde(flatten)]
    unknown: Map<String, Json>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Format {
    pub provider: String,
    #[serde(default, deserialize_with = "without_nulls")]
    pub options: BTreeMap<String, String>,
}

impl Default for Format {
    fn default() -> Self {
        Self { provider: PARQUET.into(), options: BTreeMap::new() }
    }
}

impl Metadata {
    pub(super) fn new(id: String, created_ms: i64) -> Self {
        Self { id, created_time: Some(created_ms), ..Self::default() }
    }

    pub fn properties(&self) -> Properties<'_> {
        Properties(&self.configuration)
    }

    /// Whether the property `key` is set to true.
    pub(super) fn is_on(&self, key: &str) -> bool {
        self.says(key, "true")
    }

    pub(super) fn says(&self, key: &str, value: &str) -> bool {
        self.configuration.get(key).is_some_and(|it| it.eq_ignore_ascii_case(value))
    }

    pub(super) fn check_format(&self) -> Result<()> {
        match &self.format.provider {
            provider if provider.eq_ignore_ascii_case(PARQUET) => Ok(()),
            other => Err(Error::unsupported(format!(
                "its data files are {other}, and only Parquet is supported"
            ))),
        }
    }
}

fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn without_nulls<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let entries: BTreeMap<String, Option<String>> = null_as_default(deserializer)?;
    Ok(entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}
