//! The snapshots, references and logs of a metadata file, as records.

use std::collections::{BTreeSet, HashMap, HashSet};

use rowmark_table::{Chronicle, HistoryRecord, MetadataFileRecord, Reference, SnapshotRecord};

use crate::metadata::{MAIN_BRANCH, SnapshotLogEntry, StoredSnapshot, TableMetadata};

const OPERATION: &str = "operation";

pub(super) fn of(metadata: &TableMetadata) -> Chronicle {
    let snapshots: HashMap<i64, &StoredSnapshot> =
        metadata.snapshots.iter().map(|it| (it.snapshot_id, it.as_ref())).collect();
    let ancestors: HashSet<i64> =
        metadata.ancestors(metadata.current_id()).filter(|id| snapshots.contains_key(id)).collect();
    let step = |entry: &SnapshotLogEntry| HistoryRecord {
        time_ms: entry.timestamp_ms,
        snapshot_id: entry.snapshot_id,
        parent_id: snapshots.get(&entry.snapshot_id).and_then(|it| it.parent_snapshot_id),
        is_current_ancestor: ancestors.contains(&entry.snapshot_id),
    };
    let metadata_file = |(path, time_ms): (&String, i64)| {
        let latest = metadata.snapshot_log.iter().rfind(|entry| entry.timestamp_ms <= time_ms);
        let snapshot_id = latest.map(|entry| entry.snapshot_id);
        let snapshot = snapshot_id.and_then(|id| snapshots.get(&id));
        MetadataFileRecord {
            time_ms,
            path: path.clone(),
            snapshot_id,
            schema_id: snapshot.and_then(|it| it.schema_id),
            sequence_number: snapshot.map(|it| it.sequence_number.unwrap_or(0)),
        }
    };
    let earlier = metadata.metadata_log.iter().map(|it| (&it.metadata_file, it.timestamp_ms));
    let files = earlier.chain([(&metadata.source, metadata.last_updated_ms)]);
    Chronicle {
        snapshots: metadata.snapshots.iter().map(|it| snapshot_record(it)).collect(),
        history: metadata.snapshot_log.iter().map(|entry| step(entry)).collect(),
        metadata_files: files.map(metadata_file).collect(),
        references: references(metadata),
    }
}

fn snapshot_record(snapshot: &StoredSnapshot) -> SnapshotRecord {
    let texts = snapshot.notes().map(|(key, text)| (key.to_owned(), text.to_owned()));
    let others = snapshot.summary.other.iter().map(|(key, it)| (key.clone(), it.to_string()));
    let summary = texts.chain(others).filter(|(key, _)| key != OPERATION);
    SnapshotRecord {
        id: snapshot.snapshot_id,
        parent_id: snapshot.parent_snapshot_id,
        time_ms: snapshot.timestamp_ms,
        operation: snapshot.text(OPERATION).map(str::to_owned),
        manifest_list: snapshot.manifest_list.clone(),
        summary: (!snapshot.summary.is_empty()).then(|| summary.collect()),
    }
}

fn references(metadata: &TableMetadata) -> Vec<(String, Reference)> {
    let names: BTreeSet<_> =
        metadata.refs.keys().map(String::as_str).chain([MAIN_BRANCH]).collect();
    names.into_iter().filter_map(|name| Some((name.into(), metadata.reference(name)?))).collect()
}
