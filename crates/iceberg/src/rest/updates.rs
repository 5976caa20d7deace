//! The difference between two versions of a table's metadata.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use rowmark_table::Result;
use serde_json::json;

use super::references;
use crate::metadata::{Json, STATISTICS_KEYS, TableMetadata};

/// Stands for the id that the catalog gave to what was added last.
const LAST_ADDED: i32 = -1;

/// The schemas, the partition specs or the sort orders.
struct Definitions {
    /// The update that adds one, and the name of its argument.
    add: [&'static str; 2],
    /// The update that chooses one, and the name of its argument.
    choose: [&'static str; 2],
    all: BTreeMap<i32, Json>,
    chosen: i32,
}

/// In the order in which a catalog can check each against the table so far.
pub(super) fn between(base: &TableMetadata, next: &TableMetadata) -> Vec<Json> {
    let mut updates = Vec::new();
    if next.format_version != base.format_version {
        updates.push(update("upgrade-format-version", "format-version", next.format_version));
    }
    let [schemas, specs, orders] = definitions(base);
    for (before, after) in [&schemas, &specs, &orders].into_iter().zip(definitions(next)) {
        updates.extend(after.since(before, next));
    }
    if next.location != base.location {
        updates.push(update("set-location", "location", next.location.as_str()));
    }
    let removed = base.properties.keys().filter(|key| !next.properties.contains_key(*key));
    updates.extend(listing("remove-properties", "removals", removed));
    let set = next.properties.iter().filter(|(key, it)| base.properties.get(*key) != Some(it));
    let set: BTreeMap<_, _> = set.collect();
    updates.extend((!set.is_empty()).then(|| update("set-properties", "updates", json!(set))));

    updates.extend(history(base, next));
    let specs = specs.all.into_keys().filter(|id| next.spec_by_id(*id).is_none());
    updates.extend(listing("remove-partition-specs", "spec-ids", specs));
    let schemas = schemas.all.into_keys().filter(|id| next.schema_by_id(*id).is_none());
    updates.extend(listing("remove-schemas", "schema-ids", schemas));
    updates
}

pub(super) fn creating(first: &TableMetadata) -> Result<Vec<Json>> {
    let mut first = first.clone();
    // The catalog would number the others too, and so give the chosen ones other ids.
    first.schemas = vec![first.current_schema()?.clone()];
    first.partition_specs.retain(|spec| spec.spec_id == first.default_spec_id);
    first.sort_orders.retain(|order| order.order_id == first.default_sort_order_id);
    let identity = update("assign-uuid", "uuid", first.table_uuid.clone());
    Ok([identity].into_iter().chain(between(&TableMetadata::default(), &first)).collect())
}

/// Whether `state` has all that `next` changes in `base`, whoever committed it.
pub(crate) fn has_effect(
    base: &TableMetadata,
    next: &TableMetadata,
    state: &TableMetadata,
) -> bool {
    let [before, after, found] = [base, next, state].map(facts);
    let mut changed =
        before.keys().chain(after.keys()).filter(|key| before.get(*key) != after.get(*key));
    changed.all(|key| found.get(key) == after.get(key))
}

/// All that an update can change.
fn facts(metadata: &TableMetadata) -> BTreeMap<(&'static str, String), Json> {
    let mut facts = BTreeMap::new();
    facts.insert(("format-version", String::new()), metadata.format_version.into());
    facts.insert(("location", String::new()), metadata.location.as_str().into());
    for Definitions { add, choose, all, chosen } in definitions(metadata) {
        facts.insert((choose[0], String::new()), chosen.into());
        facts.extend(
            all.into_iter().map(|(id, it)| ((add[0], id.to_string()), it["fields"].clone())),
        );
    }
    let properties = metadata.properties.clone().into_iter();
    facts.extend(properties.map(|(key, value)| (("property", key), value.into())));
    facts.extend(references(metadata).into_iter().map(|(name, it)| (("ref", name.into()), it)));
    facts.extend(
        snapshot_ids(metadata).into_iter().map(|id| (("snapshot", id.to_string()), Json::Null)),
    );
    facts
}

fn history(base: &TableMetadata, next: &TableMetadata) -> Vec<Json> {
    let (known, kept) = (snapshot_ids(base), snapshot_ids(next));
    let added = next.snapshots.iter().filter(|snapshot| !known.contains(&snapshot.snapshot_id));
    let mut updates = added.map(|it| update("add-snapshot", "snapshot", json!(it))).collect_vec();

    let (before, after) = (references(base), references(next));
    let removed = before.keys().filter(|name| !after.contains_key(*name));
    updates.extend(removed.map(|name| update("remove-snapshot-ref", "ref-name", *name)));
    for (name, mut reference) in after.into_iter().filter(|(name, it)| before.get(name) != Some(it))
    {
        reference["action"] = "set-snapshot-ref".into();
        reference["ref-name"] = name.into();
        updates.push(reference);
    }

    for key in STATISTICS_KEYS {
        let files = base.other.get(key).and_then(Json::as_array).into_iter().flatten();
        let owners = files.filter_map(|file| file["snapshot-id"].as_i64());
        let expired = owners.filter(|id| known.contains(id) && !kept.contains(id));
        updates.extend(expired.map(|id| update(&format!("remove-{key}"), "snapshot-id", id)));
    }
    updates.extend(listing("remove-snapshots", "snapshot-ids", known.difference(&kept).sorted()));
    updates
}

impl Definitions {
    /// `self` are those of `next`.
    fn since(self, before: &Self, next: &TableMetadata) -> Vec<Json> {
        let Self { add: [add, definition], choose: [choose, id], all, chosen } = self;
        let added = all.into_iter().filter(|(id, _)| !before.all.contains_key(id)).collect_vec();
        let is_last = added.last().is_some_and(|(id, _)| *id == chosen);
        let mut updates =
            added.into_iter().map(|(_, it)| update(add, definition, it)).collect_vec();
        // Older catalogs ask for it.
        for added in updates.iter_mut().filter(|_| definition == "schema") {
            added["last-column-id"] = next.last_column_id.into();
        }
        if is_last || chosen != before.chosen {
            updates.push(update(choose, id, if is_last { LAST_ADDED } else { chosen }));
        }
        updates
    }
}

fn definitions(metadata: &TableMetadata) -> [Definitions; 3] {
    [
        Definitions {
            add: ["add-schema", "schema"],
            choose: ["set-current-schema", "schema-id"],
            all: metadata.schemas.iter().map(|it| (it.id, json!(it))).collect(),
            chosen: metadata.current_schema_id,
        },
        Definitions {
            add: ["add-spec", "spec"],
            choose: ["set-default-spec", "spec-id"],
            all: metadata.partition_specs.iter().map(|it| (it.spec_id, json!(it))).collect(),
            chosen: metadata.default_spec_id,
        },
        Definitions {
            add: ["add-sort-order", "sort-order"],
            choose: ["set-default-sort-order", "sort-order-id"],
            all: metadata.sort_orders.iter().map(|it| (it.order_id, json!(it))).collect(),
            chosen: metadata.default_sort_order_id,
        },
    ]
}

pub(super) fn snapshot_ids(metadata: &TableMetadata) -> HashSet<i64> {
    metadata.snapshots.iter().map(|snapshot| snapshot.snapshot_id).collect()
}

fn update(action: &str, key: &str, value: impl Into<Json>) -> Json {
    json!({ "action": action, key: value.into() })
}

/// An update for several things at once, if there are any.
fn listing<T: serde::Serialize>(
    action: &str,
    key: &str,
    all: impl Iterator<Item = T>,
) -> Option<Json> {
    let all = all.collect_vec();
    (!all.is_empty()).then(|| update(action, key, json!(all)))
}
