//! `history`, `metadata_log_entries`, `snapshots` and `refs`.

use rowmark_table::{
    HistoryRecord, MetadataFileRecord, Reference, ReferenceKind, SnapshotRecord, Type, Value,
};

use super::columns::{Column, map_of};

pub(super) fn history() -> Vec<Column<HistoryRecord>> {
    type C = Column<HistoryRecord>;
    vec![
        C::time("made_current_at", |it| Some(it.time_ms)),
        C::long("snapshot_id", |it| it.snapshot_id),
        C::long("parent_id", |it| it.parent_id),
        C::boolean("is_current_ancestor", |it| Some(it.is_current_ancestor)),
    ]
}

pub(super) fn metadata_files() -> Vec<Column<MetadataFileRecord>> {
    type C = Column<MetadataFileRecord>;
    vec![
        C::time("timestamp", |it| Some(it.time_ms)),
        C::text("file", |it| Some(&it.path)),
        C::long("latest_snapshot_id", |it| it.snapshot_id),
        C::int("latest_schema_id", |it| it.schema_id),
        C::long("latest_sequence_number", |it| it.sequence_number),
    ]
}

pub(super) fn snapshots() -> Vec<Column<SnapshotRecord>> {
    type C = Column<SnapshotRecord>;
    vec![
        C::time("committed_at", |it| Some(it.time_ms)),
        C::long("snapshot_id", |it| it.id),
        C::long("parent_id", |it| it.parent_id),
        C::text("operation", |it| it.operation.as_deref()),
        C::text("manifest_list", |it| it.manifest_list.as_deref()),
        C::new("summary", map_of(Type::String, Type::String), |it| {
            let pairs = it.summary.clone()?.into_iter();
            let pairs = pairs.map(|(key, text)| (Value::String(key), Some(Value::String(text))));
            Some(Value::Map(pairs.collect()))
        }),
    ]
}

pub(super) fn references() -> Vec<Column<(String, Reference)>> {
    type C = Column<(String, Reference)>;
    vec![
        C::text("name", |(name, _)| Some(name)),
        C::text("type", |(_, it)| match it.kind {
            ReferenceKind::Branch => Some("BRANCH"),
            ReferenceKind::Tag => Some("TAG"),
        }),
        C::long("snapshot_id", |(_, it)| it.version),
        C::long("max_reference_age_in_ms", |(_, it)| it.retention.max_age_ms),
        C::int("min_snapshots_to_keep", |(_, it)| it.retention.min_snapshots),
        C::long("max_snapshot_age_in_ms", |(_, it)| it.retention.max_snapshot_age_ms),
    ]
}
