//! `partitions`: the files of a snapshot, added up.

use std::collections::HashMap;

use rowmark_table::{
    Field, FileRecord, FileSelection, FileStatus, Partition, Result, SnapshotSpan,
};

use super::Subject;
use super::columns::{Column, Output, fields_of};
use super::united_spec::UnitedSpec;
use super::visible_rows::{VISIBLE_RECORD_COUNT, VisibleRows};

const UPDATED_AT: &str = "last_updated_at";
const UPDATED_BY: &str = "last_updated_snapshot_id";

#[derive(Default)]
struct Totals {
    /// That of the newest file.
    partition: Partition,
    /// The time and the id of the newest file's snapshot.
    updated: Option<(i64, i64)>,
    /// Of data, of position deletes and of equality deletes.
    by_content: [Tally; 3],
    visible_rows: u64,
}

#[derive(Default)]
struct Tally {
    files: u64,
    rows: u64,
    bytes: u64,
}

pub(super) fn fields(subject: &Subject) -> Result<Vec<Field>> {
    Ok(fields_of(columns(&UnitedSpec::of(subject)?)))
}

pub(super) async fn send(subject: &Subject, output: &Output) -> Result<()> {
    let dated = output.has(UPDATED_AT) || output.has(UPDATED_BY);
    let wanted = FileSelection { span: SnapshotSpan::This, data: true, deletes: true, dated };
    let records = subject.snapshot.file_records(wanted).await?;
    let visible = VisibleRows::if_selected(subject, output).await?;

    let spec = UnitedSpec::of(subject)?;
    let (mut rows, mut places) = (Vec::new(), HashMap::new());
    for record in records.iter().filter(|record| record.status != FileStatus::Deleted) {
        let partition = &record.file.partition;
        let at = *places.entry(spec.key(partition)).or_insert_with(|| {
            rows.push(Totals { partition: partition.clone(), ..Totals::default() });
            rows.len() - 1
        });
        rows[at].add(record, visible.of(record).unwrap_or_default());
    }
    output.send_all(columns(&spec), &rows).await
}

impl Totals {
    fn add(&mut self, record: &FileRecord, visible_rows: u64) {
        let tally = &mut self.by_content[record.content as usize];
        tally.files += 1;
        tally.rows = tally.rows.saturating_add(record.file.row_count);
        tally.bytes = tally.bytes.saturating_add(record.file.size);
        self.visible_rows = self.visible_rows.saturating_add(visible_rows);
        if record.snapshot_time_ms > self.updated.map(|(time_ms, _)| time_ms) {
            self.updated = record.snapshot_time_ms.zip(record.snapshot_id);
            self.partition = record.file.partition.clone();
        }
    }
}

fn columns(spec: &UnitedSpec) -> Vec<Column<Totals>> {
    type C = Column<Totals>;
    let mut columns = Vec::new();
    if let Some(partition) = spec.column(|it: &Totals| &it.partition) {
        columns.extend([partition, C::int("spec_id", |it| it.partition.spec.id)]);
    }
    columns.extend([
        C::long("record_count", |it| it.by_content[0].rows),
        C::int("file_count", |it| it.by_content[0].files),
        C::long("total_data_file_size_in_bytes", |it| it.by_content[0].bytes),
        C::long("position_delete_record_count", |it| it.by_content[1].rows),
        C::int("position_delete_file_count", |it| it.by_content[1].files),
        C::long("equality_delete_record_count", |it| it.by_content[2].rows),
        C::int("equality_delete_file_count", |it| it.by_content[2].files),
        C::time(UPDATED_AT, |it| Some(it.updated?.0)),
        C::long(UPDATED_BY, |it| Some(it.updated?.1)),
        C::long(VISIBLE_RECORD_COUNT, |it| it.visible_rows),
    ]);
    columns
}
