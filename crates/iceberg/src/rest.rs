//! A table's metadata in the words of the REST protocol, where the catalog writes the metadata file.

mod new_table;
mod requirements;
mod updates;

use std::collections::BTreeMap;

use rowmark_table::Result;
use serde_json::json;

use crate::MetadataFile;
use crate::metadata::{Json, MAIN_BRANCH, TableMetadata};
pub use new_table::{NewTable, create_request};
pub(crate) use requirements::may_apply;
pub(crate) use updates::has_effect;

/// The updates that turn `base` into `next`, and what they require. `None` if the two are alike.
/// Without a base, they create a staged table.
pub fn commit_request(base: Option<&MetadataFile>, next: &MetadataFile) -> Result<Option<Json>> {
    let next = next.metadata.as_ref();
    let (requirements, updates) = match base.map(|base| base.metadata.as_ref()) {
        Some(base) => (requirements::of(base, next, base), updates::between(base, next)),
        None => (vec![json!({ "type": "assert-create" })], updates::creating(next)?),
    };
    Ok((!updates.is_empty()).then(|| json!({ "requirements": requirements, "updates": updates })))
}

/// Older writers record the main branch only as the current snapshot.
fn references(metadata: &TableMetadata) -> BTreeMap<&str, Json> {
    let stored = metadata.refs.iter().map(|(name, reference)| (name.as_str(), json!(reference)));
    let mut references: BTreeMap<_, _> = stored.collect();
    if let Some(id) = metadata.current_id() {
        references.entry(MAIN_BRANCH).or_insert(json!({ "snapshot-id": id, "type": "branch" }));
    }
    references
}
