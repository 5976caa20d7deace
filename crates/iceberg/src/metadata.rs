//! Table metadata, as its JSON has it. Each level keeps what it does not know in `other`.

mod file;
mod layout;
mod name_mapping;
mod reference;
mod schema;
mod snapshot;
mod summary;
mod value;

use std::collections::BTreeMap;
use std::sync::Arc;

use rowmark_table::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize};

pub use file::{MetadataFile, is_metadata_file};
pub(crate) use file::{NewMetadataFile, version_in_name};
pub(crate) use layout::{FIRST_PARTITION_FIELD_ID, Order, OrderField, Spec, SpecField};
pub(crate) use name_mapping::NameMapping;
pub(crate) use reference::{MAIN_BRANCH, Reference};
pub(crate) use schema::StoredSchema;
pub(crate) use snapshot::{MetadataLogEntry, SnapshotLogEntry, StoredSnapshot};
pub(crate) use summary::Summary;
pub(crate) use value::to_text;

pub(crate) const NEWEST_FORMAT_VERSION: u8 = 3;
pub(crate) const STATISTICS_KEYS: [&str; 2] = ["statistics", "partition-statistics"];
/// The property that holds the table's bookmark.
pub(crate) const BOOKMARK: &str = "rowmark.stream.state";

/// Java's spelling of "no current snapshot" before version 3.
const NO_SNAPSHOT: i64 = -1;

pub(crate) type Json = serde_json::Value;
pub(crate) type JsonObject = serde_json::Map<String, Json>;

/// In memory every format version has the fields of the newest; see [`parse`](Self::parse).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct TableMetadata {
    pub format_version: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_uuid: Option<String>,
    pub location: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_sequence_number: Option<i64>,
    pub last_updated_ms: i64,
    pub last_column_id: i32,
    /// Version 1's copy of the current schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Arc<StoredSchema>>,
    #[serde(default)]
    pub current_schema_id: i32,
    #[serde(default, deserialize_with = "or_empty")]
    pub schemas: Vec<Arc<StoredSchema>>,
    /// Version 1's copy of the default spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition_spec: Option<Vec<SpecField>>,
    #[serde(default)]
    pub default_spec_id: i32,
    #[serde(default, deserialize_with = "or_empty")]
    pub partition_specs: Vec<Spec>,
    #[serde(default, deserialize_with = "or_empty")]
    pub last_partition_id: i32,
    #[serde(default, deserialize_with = "or_empty")]
    pub default_sort_order_id: i32,
    #[serde(default, deserialize_with = "or_empty")]
    pub sort_orders: Vec<Order>,
    #[serde(default, deserialize_with = "or_empty")]
    pub properties: BTreeMap<String, String>,
    pub current_snapshot_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_row_id: Option<i64>,
    #[serde(default, deserialize_with = "or_empty")]
    pub refs: BTreeMap<String, Reference>,
    #[serde(default, deserialize_with = "or_empty")]
    pub snapshots: Vec<Arc<StoredSnapshot>>,
    #[serde(default, deserialize_with = "or_empty")]
    pub snapshot_log: Vec<Arc<SnapshotLogEntry>>,
    #[serde(default, deserialize_with = "or_empty")]
    pub metadata_log: Vec<MetadataLogEntry>,
    #[serde(flatten)]
    pub other: JsonObject,
    /// The file that holds this metadata, or for a draft the file that it comes from.
    #[serde(skip)]
    pub source: String,
}

impl TableMetadata {
    /// Reads the JSON, and fills in what version 1 may leave out. Errors name `path`.
    fn parse(json: &[u8], path: &str) -> Result<Self> {
        let mut metadata: Self = match serde_json::from_slice(json) {
            Ok(metadata) => metadata,
            // A newer version need not have our shape.
            Err(error) => {
                let version = serde_json::from_slice::<Json>(json).unwrap_or_default();
                if let Some(version) = version["format-version"].as_u64() {
                    check_version(version, path)?;
                }
                return Err(Error::corrupt(path, error));
            }
        };
        check_version(metadata.format_version.into(), path)?;
        path.clone_into(&mut metadata.source);
        metadata.fill_in_version_1();
        metadata.check().map_err(|fault| Error::corrupt(path, fault))?;
        Ok(metadata)
    }

    fn fill_in_version_1(&mut self) {
        if let Some(schema) = self.schema.clone().filter(|_| self.schemas.is_empty()) {
            self.current_schema_id = schema.id;
            self.schemas.push(schema);
        }
        if let Some(fields) =
            self.partition_spec.clone().filter(|_| self.partition_specs.is_empty())
        {
            self.partition_specs.push(Spec::new(self.default_spec_id, fields));
        }
        self.partition_specs.iter_mut().for_each(Spec::number_fields);
        let fields = self.partition_specs.iter().flat_map(|spec| &spec.fields);
        let floor = self.last_partition_id.max(FIRST_PARTITION_FIELD_ID - 1);
        self.last_partition_id = fields.map(SpecField::id).fold(floor, i32::max);
        if self.sort_orders.is_empty() {
            self.sort_orders.push(Order::default());
        }
    }

    fn check(&self) -> Result<(), String> {
        let missing = |what: &str, id: i64| Err(format!("its {what}, {id}, is not listed"));
        if self.schema_by_id(self.current_schema_id).is_none() {
            return missing("current schema", self.current_schema_id.into());
        }
        if self.spec_by_id(self.default_spec_id).is_none() {
            return missing("default partition spec", self.default_spec_id.into());
        }
        if let Some(id) = self.current_id().filter(|id| self.snapshot_by_id(*id).is_none()) {
            return missing("current snapshot", id);
        }
        // A guess could hand out a number that is already taken.
        if self.format_version >= 2 && self.last_sequence_number.is_none() {
            return Err("it has no last-sequence-number".into());
        }
        if !(0..i64::MAX).contains(&self.last_sequence())
            || self.next_row_id.is_some_and(|id| id < 0)
        {
            return Err("its last-sequence-number or next-row-id is out of range".into());
        }
        Ok(())
    }

    /// Gives the fields that depend on the format version the form that the version asks for.
    fn seal(&mut self) {
        let is_version_1 = self.format_version == 1;
        self.schema = self.schema_by_id(self.current_schema_id).filter(|_| is_version_1).cloned();
        let default_spec = self.spec_by_id(self.default_spec_id).filter(|_| is_version_1);
        self.partition_spec = default_spec.map(|spec| spec.fields.clone());
        self.last_sequence_number = (!is_version_1).then_some(self.last_sequence());
        let none = (self.format_version < 3).then_some(NO_SNAPSHOT);
        self.current_snapshot_id = self.current_id().or(none);
    }

    /// Raises the format version, with the fields that newer versions require.
    pub fn upgrade(&mut self, version: u8) {
        if self.format_version < 2 && version >= 2 {
            for snapshot in &mut self.snapshots {
                Arc::make_mut(snapshot).sequence_number.get_or_insert(0);
            }
        }
        if self.format_version < 3 && version >= 3 {
            self.next_row_id = Some(0);
        }
        self.format_version = version;
    }

    pub fn last_sequence(&self) -> i64 {
        self.last_sequence_number.unwrap_or(0)
    }

    pub fn schema_by_id(&self, id: i32) -> Option<&Arc<StoredSchema>> {
        self.schemas.iter().find(|schema| schema.id == id)
    }

    pub fn current_schema(&self) -> Result<&Arc<StoredSchema>> {
        let schema = self.schema_by_id(self.current_schema_id);
        schema.ok_or_else(|| Error::internal("the current schema is not listed"))
    }

    pub fn spec_by_id(&self, id: i32) -> Option<&Spec> {
        self.partition_specs.iter().find(|spec| spec.spec_id == id)
    }

    pub fn default_spec_fields(&self) -> &[SpecField] {
        self.spec_by_id(self.default_spec_id).map_or(&[], |spec| &spec.fields)
    }

    pub fn default_order_fields(&self) -> &[OrderField] {
        let mut orders = self.sort_orders.iter();
        let order = orders.find(|order| order.order_id == self.default_sort_order_id);
        order.map_or(&[], |order| &order.fields)
    }

    /// Known only while the log reaches back to the file that a catalog numbers 0.
    pub fn created_ms(&self) -> Option<i64> {
        let oldest = self.metadata_log.first().map(|it| (&it.metadata_file, it.timestamp_ms));
        let (file, time) = oldest.unwrap_or((&self.source, self.last_updated_ms));
        (version_in_name(file) == Some(0)).then_some(time)
    }

    /// A property can be copied to another table, so it has this one's UUID before the number.
    pub fn bookmark(&self) -> Option<i64> {
        let (table, number) = self.properties.get(BOOKMARK)?.split_once('/')?;
        number.parse().ok().filter(|_| self.table_uuid.as_deref() == Some(table))
    }

    pub fn set_bookmark(&mut self, number: i64) {
        let table = self.table_uuid.as_deref().unwrap_or_default();
        self.properties.insert(BOOKMARK.into(), format!("{table}/{number}"));
    }

    /// The statistics and partition statistics files.
    pub fn statistics_paths(&self) -> impl Iterator<Item = &str> {
        STATISTICS_KEYS
            .into_iter()
            .filter_map(|key| self.other.get(key)?.as_array())
            .flatten()
            .filter_map(|file| file["statistics-path"].as_str())
    }
}

fn check_version(version: u64, path: &str) -> Result<()> {
    if (1..=NEWEST_FORMAT_VERSION.into()).contains(&version) {
        return Ok(());
    }
    Err(Error::unsupported(format!(
        "{path} has Iceberg format version {version}; \
         only versions 1 to {NEWEST_FORMAT_VERSION} are supported"
    )))
}

/// Some writers spell an absent list or map as `null`.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
