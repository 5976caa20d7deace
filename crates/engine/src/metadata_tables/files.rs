//! `files`, `data_files`, `delete_files` and `entries`, of one snapshot or of all.

use rowmark_table::{
    ColumnMetrics, Delete, Field, FileRecord, FileSelection, FileStatus, MetadataTable, Result,
    Schema, SnapshotSpan, Type, Value,
};

use super::Subject;
use super::columns::{Column, Number, Output, fields_of, list_of, map_of};
use super::united_spec::UnitedSpec;
use super::visible_rows::{VISIBLE_RECORD_COUNT, VisibleRows};

type C = Column<FileRecord>;

/// Its column of maps by field id, its name in `readable_metrics`, and the number itself.
type Counter = (&'static str, &'static str, fn(&ColumnMetrics) -> Option<u64>);

const COUNTERS: [Counter; 4] = [
    ("column_sizes", "column_size", |it| it.size),
    ("value_counts", "value_count", |it| it.value_count),
    ("null_value_counts", "null_value_count", |it| it.null_count),
    ("nan_value_counts", "nan_value_count", |it| it.nan_count),
];

pub(super) fn fields(subject: &Subject) -> Result<Vec<Field>> {
    columns(subject, VisibleRows::default()).map(fields_of)
}

pub(super) async fn send(subject: &Subject, output: &Output) -> Result<()> {
    let kind = subject.kind;
    let is_entries = matches!(kind, MetadataTable::Entries(_));
    let wanted = FileSelection {
        span: kind.span(),
        data: !matches!(kind, MetadataTable::DeleteFiles(_)),
        deletes: !matches!(kind, MetadataTable::DataFiles(_)),
        dated: is_entries,
    };
    let mut records = subject.snapshot.file_records(wanted).await?;
    records.retain(|record| is_entries || record.status != FileStatus::Deleted);
    let visible = VisibleRows::if_selected(subject, output).await?;
    output.send_all(columns(subject, visible)?, &records).await
}

fn columns(subject: &Subject, visible: VisibleRows) -> Result<Vec<C>> {
    use MetadataTable::{DataFiles, Entries, Files};
    let mut columns = file_columns(UnitedSpec::of(subject)?);
    if let Entries(_) = subject.kind {
        columns = vec![
            C::int("status", |it| it.status as i32),
            C::long("snapshot_id", |it| it.snapshot_id),
            C::long("sequence_number", |it| it.file.sequence_number),
            C::long("file_sequence_number", |it| it.file_sequence_number),
            C::nest("data_file", columns),
        ];
    }
    columns.push(readable_metrics(&subject.shape.schema));
    if let Files(SnapshotSpan::This) | DataFiles(SnapshotSpan::This) = subject.kind {
        columns.push(C::new(VISIBLE_RECORD_COUNT, Type::Long, move |it| visible.of(it).value()));
    }
    Ok(columns)
}

fn file_columns(spec: UnitedSpec) -> Vec<C> {
    let mut columns = vec![
        C::int("content", |it| it.content as i32),
        C::text("file_path", |it| it.path.as_deref()),
        C::text("file_format", |it| Some(&it.format)),
        spec_id(),
    ];
    columns.extend(spec.column(|it: &FileRecord| &it.file.partition));
    columns.push(C::long("record_count", |it| it.file.row_count));
    columns.push(C::long("file_size_in_bytes", |it| it.file.size));
    columns.extend(COUNTERS.map(|(name, _, count)| {
        C::new(name, map_of(Type::Int, Type::Long), move |it| {
            // Where a format has no field ids of its own, ours would tell the user nothing.
            it.encoded_bounds.as_ref()?;
            by_id(it.file.metrics.iter().filter_map(|(id, it)| Some((*id, count(it).value()?))))
        })
    }));
    columns.extend(["lower_bounds", "upper_bounds"].into_iter().enumerate().map(|(side, name)| {
        C::new(name, map_of(Type::Int, Type::Binary), move |it| {
            let bounds = it.encoded_bounds.as_ref()?[side].iter();
            by_id(bounds.map(|(id, bytes)| (*id, Value::Bytes(bytes.to_vec()))))
        })
    }));
    columns.extend([
        C::binary("key_metadata", |it| it.key_metadata.as_deref()),
        C::new("split_offsets", list_of(Type::Long), |it| numbers(&it.file.split_offsets)),
        C::new("equality_ids", list_of(Type::Int), |it| numbers(&it.equality_ids)),
        C::int("sort_order_id", |it| it.file.sort_order_id),
        C::long("first_row_id", |it| it.file.first_row_id),
        C::text("referenced_data_file", |it| it.referenced_data_file.as_deref()),
    ]);
    columns.extend(vector_place());
    columns
}

pub(super) fn spec_id() -> C {
    C::int("spec_id", |it| it.file.partition.spec.id)
}

/// Where a vector lies in its file.
pub(super) fn vector_place() -> [C; 2] {
    fn place(record: &FileRecord) -> Option<(u64, u64)> {
        match record.vector {
            Some(Delete::Vector { offset, length, .. }) => Some((offset, length)),
            _ => None,
        }
    }
    [
        C::long("content_offset", |it| Some(place(it)?.0)),
        C::long("content_size_in_bytes", |it| Some(place(it)?.1)),
    ]
}

fn by_id(values: impl Iterator<Item = (i32, Value)>) -> Option<Value> {
    let pairs: Vec<_> = values.map(|(id, value)| (Value::Int(id.into()), Some(value))).collect();
    (!pairs.is_empty()).then_some(Value::Map(pairs))
}

fn numbers(numbers: &[impl Number + Copy]) -> Option<Value> {
    (!numbers.is_empty()).then(|| Value::Sequence(numbers.iter().map(|it| it.value()).collect()))
}

/// One member for each primitive field at any depth, in the order of their dotted names.
fn readable_metrics(schema: &Schema) -> C {
    let mut pending: Vec<_> = schema.fields.iter().map(|it| (it.name.clone(), it)).collect();
    let mut members = Vec::new();
    while let Some((name, field)) = pending.pop() {
        if field.data_type.is_nested() {
            pending
                .extend(field.children().into_iter().map(|it| (format!("{name}.{}", it.name), it)));
        } else if field.check_supported().is_ok() {
            members.push(metrics_of(&name, field));
        }
    }
    members.sort_by_cached_key(|it| it.field.name.encode_utf16().collect::<Vec<_>>());
    C::nest("readable_metrics", members)
}

fn metrics_of(name: &str, field: &Field) -> C {
    let id = field.id;
    let counts = COUNTERS.map(|(_, name, count)| {
        C::new(name, Type::Long, move |it| count(it.file.metrics.get(&id)?).value())
    });
    let data_type = || field.data_type.clone();
    let bounds = [
        C::new("lower_bound", data_type(), move |it| it.file.metrics.get(&id)?.lower.clone()),
        C::new("upper_bound", data_type(), move |it| it.file.metrics.get(&id)?.upper.clone()),
    ];
    C::nest(name, counts.into_iter().chain(bounds).collect())
}
