//! Dropping the schemas and partition specs that no snapshot uses.

use std::collections::HashSet;
use std::sync::Arc;

use rowmark_table::Result;

use crate::context::Context;
use crate::manifest::{manifests_of, read_manifest};
use crate::metadata::{StoredSchema, TableMetadata};

pub(super) async fn drop_unused(
    metadata: &mut TableMetadata,
    context: &Arc<Context>,
) -> Result<()> {
    let mut specs = HashSet::from([metadata.default_spec_id]);
    let (mut fields, mut seen) = (Vec::new(), HashSet::new());
    for snapshot in &metadata.snapshots {
        for listed in manifests_of(Some(snapshot), context).await?.iter() {
            specs.insert(listed.spec_id);
            if listed.holds_deletes && seen.insert(listed.path.clone()) {
                let manifest = read_manifest(listed, context).await?;
                fields.extend(manifest.live().flat_map(|entry| &entry.file.equality_ids));
            }
        }
    }
    metadata.partition_specs.retain(|spec| specs.contains(&spec.spec_id));
    let partitions = metadata.partition_specs.iter().flat_map(|spec| &spec.fields);
    fields.extend(partitions.map(|field| field.source()));
    drop_unused_schemas(metadata, fields);
    Ok(())
}

/// `fields` may have been dropped since, and then only an old schema knows their types.
fn drop_unused_schemas(metadata: &mut TableMetadata, mut fields: Vec<i32>) {
    let used: Option<HashSet<i32>> = metadata.snapshots.iter().map(|it| it.schema_id).collect();
    // A snapshot that does not say which schema it has may have any.
    let Some(mut used) = used else { return };
    used.insert(metadata.current_schema_id);
    fields.sort_unstable();
    fields.dedup();
    for field in fields {
        let has_field = |schema: &&Arc<StoredSchema>| schema.columns.field(field).is_some();
        let mut holders = metadata.schemas.iter().filter(has_field).map(|schema| schema.id);
        if !holders.clone().any(|id| used.contains(&id)) {
            used.extend(holders.next_back());
        }
    }
    metadata.schemas.retain(|schema| used.contains(&schema.id));
}
