//! What the text formats share: a file as records of cells, and many files as a relation.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::streaming::PartitionStream;
use itertools::Itertools;
use rowmark_spark::{Relation, from_datafusion, to_datafusion};
use rowmark_table::{Error, Field, Result, Type, repeat_value};

use super::decoding::TextFile;
use super::destination::Expected;
use super::listing::{Listed, ListedFile};
use super::options::Conventions;
use super::reader_thread::on_reader_thread;
use super::survey::{Layout, survey};
use super::typing::{BadRow, portions};
use crate::arrays::batch_of;
use crate::run::Run;

pub(super) type Format = Arc<dyn TextFormat>;

/// Takes a record's line, the index of a column and its text there, for each that is not NULL.
pub(super) type Cell<'a> = dyn FnMut(u64, usize, &str) + 'a;

/// All methods block.
pub(super) trait TextFormat: Debug + Send + Sync {
    fn records<'a>(&'a self, file: &'a TextFile) -> Result<Box<dyn Records + 'a>>;

    /// The types of the columns, where the format has types. Otherwise their text decides.
    fn types(&self, _files: &[Arc<TextFile>]) -> Result<Option<Vec<Field>>> {
        Ok(None)
    }

    /// Whether a header names the columns. Otherwise each record names its own.
    fn is_tabular(&self) -> bool {
        false
    }

    fn has_binary_as_base64(&self) -> bool {
        false
    }
}

pub(super) trait Records {
    /// Gives the next record to `cell`, and returns its line. A bad one gives no cells.
    fn next(&mut self, cell: &mut Cell<'_>) -> Result<Option<Result<u64, BadRow>>>;

    /// Of the columns so far. `None` is a column that a header leaves without a name.
    fn names(&self) -> Vec<Option<String>>;

    /// The type that the records so far have given a column.
    fn declared_type(&self, _column: usize) -> Option<Type> {
        None
    }

    fn delimiter(&self) -> Option<u8> {
        None
    }
}

impl TextFile {
    pub(super) fn of(run: &Run<'_>, listed: ListedFile, conventions: Conventions) -> Self {
        let (storage, name) = (run.env.storage.clone(), listed.path.as_str().into());
        Self { listed, storage, encoding: conventions.encoding, name, line_offset: 0 }
    }
}

pub(super) async fn relation(
    run: &Run<'_>,
    format: Format,
    conventions: Conventions,
    expected: Expected,
    listed: Listed,
) -> Result<Relation> {
    let file = |listed| Arc::new(TextFile::of(run, listed, conventions));
    let files = listed.files.into_iter().map(file).collect_vec();
    let first = files[0].name.clone();
    let survey = move || survey(&format, &files, conventions, &expected);
    let (own, layouts) = on_reader_thread(survey).await?;
    if own.is_empty() {
        return Err(Error::invalid(format!("{first} is empty, so it has no columns")));
    }
    let fields = [&own[..], &listed.folder_columns].concat();
    let schema = Arc::new(Schema::new(run.flavor().fields(&fields)));
    let (own, layouts): (Arc<[Field]>, Arc<[Layout]>) = (own.into(), layouts.into());

    let per_task = layouts.len().div_ceil(run.state.config().target_partitions());
    let task = |first: usize| -> Arc<dyn PartitionStream> {
        let range = first..layouts.len().min(first + per_task);
        Arc::new(Task {
            fields: own.clone(),
            layouts: layouts.clone(),
            range,
            schema: schema.clone(),
        })
    };
    let tasks = (0..layouts.len()).step_by(per_task).map(task).collect();
    if let Some(name) = fields.iter().map(|field| &field.name).duplicates().next() {
        return Err(Error::invalid(format!(
            "{first} and its folder both have the column `{name}`"
        )));
    }
    let provider = StreamingTable::try_new(schema.clone(), tasks).map_err(from_datafusion)?;
    Ok(Relation::Table { provider: Arc::new(provider), hidden: 0 })
}

#[derive(Clone, Debug)]
struct Task {
    /// The files' own.
    fields: Arc<[Field]>,
    layouts: Arc<[Layout]>,
    range: Range<usize>,
    /// The files' own columns, then the folders'.
    schema: SchemaRef,
}

impl PartitionStream for Task {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStream::builder(self.schema.clone(), 2);
        let (Self { fields, layouts, range, schema }, sender) = (self.clone(), stream.tx());
        let send_all = move || {
            let (own, of_folders) = schema.fields().split_at(fields.len());
            let own = Arc::new(Schema::new(own));
            for layout in &layouts[range] {
                for portion in portions(layout, &fields, &own)? {
                    let (_, mut columns, rows) = portion?.good_rows()?.into_parts();
                    for (value, field) in layout.file.listed.folder_values.iter().zip(of_folders) {
                        columns.push(repeat_value(value.as_ref(), field.data_type(), rows)?);
                    }
                    if sender.blocking_send(Ok(batch_of(&schema, columns, rows)?)).is_err() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        };
        stream.spawn(async { on_reader_thread(send_all).await.map_err(to_datafusion) });
        stream.build()
    }
}
