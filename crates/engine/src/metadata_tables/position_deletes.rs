//! `position_deletes`: a row for each position in each vector and position delete file, streamed.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use rowmark_table::{
    Delete, Field, FileContent, FileRecord, FileSelection, FileStatus, LiveFile, Result,
    SnapshotSpan, Type, repeat_value,
};

use super::columns::{Column, Output, fields_of, find};
use super::united_spec::UnitedSpec;
use super::{Subject, files};
use crate::scan::{PositionFile, dead_rows};

const FILE_PATH: &str = "file_path";
const POS: &str = "pos";
const ROW: &str = "row";

const BATCH_ROWS: u64 = 8192;

/// Sends the rows of one file of deletes.
struct Lister<'a> {
    subject: &'a Subject,
    output: &'a Output,
    columns: &'a [Column<FileRecord>],
    record: &'a FileRecord,
}

pub(super) fn fields(subject: &Subject) -> Result<Vec<Field>> {
    columns(subject).map(fields_of)
}

pub(super) async fn send(subject: &Subject, output: &Output) -> Result<()> {
    let wanted =
        FileSelection { span: SnapshotSpan::This, data: false, deletes: true, dated: false };
    let mut records = subject.snapshot.file_records(wanted).await?;
    records.retain(|it| {
        it.content == FileContent::PositionDeletes && it.status != FileStatus::Deleted
    });
    let columns = &columns(subject)?;
    for record in &records {
        let lister = Lister { subject, output, columns, record };
        match &record.vector {
            Some(vector) if output.has(POS) => lister.send_vector(vector).await?,
            None if [FILE_PATH, POS, ROW].iter().any(|it| output.has(it)) => {
                lister.send_file().await?;
            }
            _ => lister.send_unread().await?,
        }
    }
    Ok(())
}

/// Their values are those that the file of deletes has if it stores no such column.
fn columns(subject: &Subject) -> Result<Vec<Column<FileRecord>>> {
    type C = Column<FileRecord>;
    let mut columns = vec![
        C::text(FILE_PATH, |it| it.referenced_data_file.as_deref()),
        C::new(POS, Type::Long, |_| None),
        C::new(ROW, Type::Struct(subject.shape.schema.fields.clone()), |_| None),
    ];
    columns.extend(UnitedSpec::of(subject)?.column(|it: &FileRecord| &it.file.partition));
    columns.extend([files::spec_id(), C::text("delete_file_path", |it| it.path.as_deref())]);
    if subject.shape.may_have_vectors {
        columns.extend(files::vector_place());
    }
    Ok(columns)
}

impl Lister<'_> {
    async fn send_unread(&self) -> Result<()> {
        let mut left = self.record.file.row_count;
        while left > 0 {
            let rows = left.min(BATCH_ROWS);
            self.send(&[], rows as usize).await?;
            left -= rows;
        }
        Ok(())
    }

    async fn send_vector(&self, vector: &Delete) -> Result<()> {
        self.check_readable()?;
        let file = LiveFile { file: Arc::default(), deletes: vec![vector.clone()] };
        let dead = dead_rows(&self.subject.env, &file).await?;
        let mut positions = dead.iter().map(|position| position as i64);
        loop {
            let batch =
                Int64Array::from(Vec::from_iter(positions.by_ref().take(BATCH_ROWS as usize)));
            let rows = batch.len();
            if rows == 0 {
                return Ok(());
            }
            self.send(&[(POS, Arc::new(batch))], rows).await?;
        }
    }

    async fn send_file(&self) -> Result<()> {
        self.check_readable()?;
        let Subject { env, flavor, shape, .. } = self.subject;
        let row = self.output.has(ROW).then_some(shape.schema.as_ref());
        let mut file = PositionFile::open(env, &self.record.file, row, flavor).await?;
        while let Some((arrays, rows)) = file.next_batch(env).await? {
            let stored: Vec<_> = [FILE_PATH, POS, ROW].into_iter().zip(arrays).collect();
            self.send(&stored, rows).await?;
        }
        Ok(())
    }

    fn check_readable(&self) -> Result<()> {
        self.record.read_refusal.clone().map_or(Ok(()), Err)
    }

    async fn send(&self, stored: &[(&str, ArrayRef)], rows: usize) -> Result<()> {
        let mut arrays = Vec::new();
        for field in self.output.schema.fields() {
            arrays.push(match stored.iter().find(|(name, _)| name == field.name()) {
                Some((_, array)) => array.clone(),
                None => {
                    let value = find(self.columns, field.name())?.of(self.record);
                    repeat_value(value.as_ref(), field.data_type(), rows)?
                }
            });
        }
        self.output.send(arrays, rows).await
    }
}
