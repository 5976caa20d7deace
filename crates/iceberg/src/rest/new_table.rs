//! A table that a REST catalog is to create.

use std::sync::Arc;

use rowmark_table::{Environment, NameCase, Result, Snapshot, TableDefinition};
use serde_json::json;

use crate::context::Origin;
use crate::locations::Whereabouts;
use crate::metadata::{Json, TableMetadata};
use crate::purge::own_folders;
use crate::snapshot::{Anchor, IcebergSnapshot};
use crate::{FORMAT_VERSION, MetadataFile, MetadataStore, define};

/// Its location is empty until the statement or the catalog chooses one.
pub struct NewTable {
    metadata: TableMetadata,
    asks_for_version: bool,
}

impl NewTable {
    pub fn of(definition: &TableDefinition, case: NameCase, env: &Environment) -> Result<Self> {
        let location = Some(definition.location.clone().unwrap_or_default());
        let located = TableDefinition { location, ..definition.clone() };
        Ok(Self {
            metadata: define::create(&located, case, env.ids.uuid())?,
            asks_for_version: definition.properties.contains_key(FORMAT_VERSION),
        })
    }

    /// Asks where the table can be, and creates nothing.
    pub fn staging_request(&self, name: &str) -> Result<Json> {
        let mut request = request(name, &self.metadata, self.asks_for_version)?;
        request["stage-create"] = true.into();
        Ok(request)
    }

    /// Takes up what the catalog chose, from the metadata in its answer. The column ids stay ours,
    /// since the commit states the schema again.
    pub fn adopt(&mut self, staged: &[u8]) -> Result<()> {
        let staged = MetadataFile::served("the staged table", staged)?;
        let (staged, metadata) = (staged.metadata.as_ref(), &mut self.metadata);
        metadata.location.clone_from(&staged.location);
        metadata.table_uuid = staged.table_uuid.clone().or(metadata.table_uuid.take());
        metadata.properties.extend(staged.properties.clone());
        metadata.properties.remove(FORMAT_VERSION);
        if !self.asks_for_version {
            metadata.upgrade(staged.format_version.max(metadata.format_version));
        }
        Ok(())
    }

    pub fn folders(&self) -> [String; 3] {
        own_folders(&self.metadata)
    }

    /// Messages call it `name`.
    pub fn draft(
        self,
        name: &str,
        store: Arc<dyn MetadataStore>,
        env: &Environment,
    ) -> Result<Arc<dyn Snapshot>> {
        let origin = Origin::new(name, Whereabouts::AsRecorded, env);
        IcebergSnapshot::draft(origin, self.metadata, Anchor { store, base: None })
    }
}

/// Creates a table without rows at once, in a catalog that stages none.
pub fn create_request(name: &str, first: &MetadataFile) -> Result<Json> {
    if !first.metadata.snapshots.is_empty() {
        return Err(rowmark_table::Error::internal("a table with rows was not staged"));
    }
    request(name, &first.metadata, true)
}

fn request(name: &str, metadata: &TableMetadata, states_version: bool) -> Result<Json> {
    let mut properties = metadata.properties.clone();
    properties.extend(
        states_version.then(|| (FORMAT_VERSION.into(), metadata.format_version.to_string())),
    );
    let mut request = json!({
        "name": name,
        "schema": metadata.current_schema()?,
        "partition-spec": { "spec-id": 0, "fields": metadata.default_spec_fields() },
        "write-order": { "order-id": metadata.default_sort_order_id, "fields": metadata.default_order_fields() },
        "properties": properties,
        "stage-create": false,
    });
    if !metadata.location.is_empty() {
        request["location"] = metadata.location.as_str().into();
    }
    Ok(request)
}
