//! What a commit asks a catalog to find unchanged.
//!
//! That is more than Java asks. Every branch is named, since all of them draw on one sequence number
//! and one range of row ids, and so is the table's definition, for which the rows were written.

use std::collections::BTreeSet;

use serde_json::json;

use super::references;
use super::updates::snapshot_ids;
use crate::metadata::{Json, MAIN_BRANCH, TableMetadata};

/// The requirements of the commit from `base` to `next`, with the values that `state` has.
pub(super) fn of(base: &TableMetadata, next: &TableMetadata, state: &TableMetadata) -> Vec<Json> {
    let require = |kind: &str, key: &str, value: Json| json!({ "type": kind, key: value });
    let mut requirements = vec![
        require("assert-current-schema-id", "current-schema-id", state.current_schema_id.into()),
        require("assert-default-spec-id", "default-spec-id", state.default_spec_id.into()),
        require(
            "assert-default-sort-order-id",
            "default-sort-order-id",
            state.default_sort_order_id.into(),
        ),
    ];
    if base.table_uuid.is_some() {
        requirements
            .insert(0, require("assert-table-uuid", "uuid", state.table_uuid.clone().into()));
    }
    if next.schemas.iter().any(|schema| base.schema_by_id(schema.id).is_none()) {
        let id = state.last_column_id.into();
        requirements.push(require("assert-last-assigned-field-id", "last-assigned-field-id", id));
    }
    if next.partition_specs.iter().any(|spec| base.spec_by_id(spec.spec_id).is_none()) {
        let id = state.last_partition_id.into();
        requirements.push(require(
            "assert-last-assigned-partition-id",
            "last-assigned-partition-id",
            id,
        ));
    }
    requirements.extend(pinned_references(base, next).into_iter().map(|name| {
        let id = state.reference(name).and_then(|reference| reference.version);
        json!({ "type": "assert-ref-snapshot-id", "ref": name, "snapshot-id": id })
    }));
    requirements
}

/// Whether a catalog that has `head` would still accept the commit from `base` to `next`.
pub(crate) fn may_apply(base: &TableMetadata, next: &TableMetadata, head: &TableMetadata) -> bool {
    let adds_snapshot = next.last_sequence() > base.last_sequence();
    // Java does not check the number of a snapshot that has no parent.
    let is_checked = next.snapshots.last().is_some_and(|added| added.parent_snapshot_id.is_some());
    let is_overtaken = adds_snapshot && is_checked && head.last_sequence() >= next.last_sequence();
    !is_overtaken && of(base, next, head) == of(base, next, base)
}

/// A tag counts only if the commit changes it, or could expire what it is moved to.
fn pinned_references<'a>(base: &'a TableMetadata, next: &'a TableMetadata) -> BTreeSet<&'a str> {
    let (before, after) = (references(base), references(next));
    let expires = !snapshot_ids(base).is_subset(&snapshot_ids(next));
    let names = before.keys().chain(after.keys()).copied();
    let changed = names.filter(|name| expires || before.get(name) != after.get(name));
    changed.chain(base.side_branches()).chain([MAIN_BRANCH]).collect()
}
