//! `manifests` and `all_manifests`.

use rowmark_table::{ManifestRecord, PartitionSummary, SnapshotSpan, Type, Value};

use super::columns::{Column, Number, list_of};

pub(super) fn columns(span: SnapshotSpan) -> Vec<Column<ManifestRecord>> {
    type C = Column<ManifestRecord>;
    let mut columns = vec![
        C::int("content", |it| i32::from(it.holds_deletes)),
        C::text("path", |it| Some(&it.path)),
        C::long("length", |it| it.length),
        C::int("partition_spec_id", |it| it.spec_id),
        C::long("added_snapshot_id", |it| it.added_snapshot_id),
    ];
    for (content, of_deletes) in [("data", false), ("delete", true)] {
        for (at, status) in ["added", "existing", "deleted"].into_iter().enumerate() {
            let name = format!("{status}_{content}_files_count");
            columns.push(C::new(&name, Type::Int, move |it| {
                if it.holds_deletes == of_deletes { it.file_counts?[at] } else { 0 }.value()
            }));
        }
    }
    let summary = summary();
    let summaries = list_of(summary.field.data_type.clone());
    columns.push(C::new("partition_summaries", summaries, move |it| {
        Some(Value::Sequence(it.partitions.as_ref()?.iter().map(|it| summary.of(it)).collect()))
    }));
    if span == SnapshotSpan::All {
        columns.push(C::long("reference_snapshot_id", |it| it.snapshot_id));
        columns.push(C::binary("key_metadata", |it| it.key_metadata.as_deref()));
    }
    columns
}

fn summary() -> Column<PartitionSummary> {
    type C = Column<PartitionSummary>;
    let members = vec![
        C::boolean("contains_null", |it| Some(it.contains_null)),
        C::boolean("contains_nan", |it| it.contains_nan),
        C::text("lower_bound", |it| Some(&it.lower)),
        C::text("upper_bound", |it| Some(&it.upper)),
    ];
    C::nest("element", members)
}
