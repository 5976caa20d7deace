//! What a statement gives back.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{Schema, SchemaRef};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use rowmark_engine::Rows;

use crate::{Error, Result};

/// The result of one statement: a [`Stream`] of record batches.
///
/// A query runs as its stream is read, and stops when this is dropped. Any other statement has
/// finished by now. One without a result has no columns.
pub struct Output {
    schema: SchemaRef,
    batches: BoxStream<'static, Result<RecordBatch>>,
    warnings: Vec<String>,
    report: Option<WriteReport>,
    failure: Option<String>,
    is_text: bool,
    known_rows: Option<usize>,
}

/// What a write did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WriteReport {
    /// Rows that are new.
    pub rows_inserted: u64,
    /// Rows that have a new version.
    pub rows_updated: u64,
    /// Rows that are gone.
    pub rows_deleted: u64,
    /// Data files of any table that were opened.
    pub files_read: u64,
    /// Data files that metadata made it needless to open.
    pub files_skipped: u64,
    /// Data files that were written.
    pub data_files_added: u64,
    /// Data files that left the table.
    pub data_files_removed: u64,
    /// Data files that stay, with more of their rows marked as deleted.
    pub data_files_marked: u64,
    /// The size of all new data, delete and metadata files.
    pub bytes_written: u64,
    /// How often other writers made the statement try again.
    pub retries: u32,
}

impl Output {
    /// The columns of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// Reads the rest of the stream into memory.
    pub async fn collect(self) -> Result<Vec<RecordBatch>> {
        self.batches.try_collect().await
    }

    /// What the user should know although the statement succeeded.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What `INSERT`, `DELETE`, `TRUNCATE`, `UPDATE`, `MERGE` or `CREATE TABLE ... AS` did.
    pub fn report(&self) -> Option<&WriteReport> {
        self.report.as_ref()
    }

    /// Why the check that the statement made has failed, as a verification of an erasure can. The
    /// rows tell more.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// Whether the result is one string of several lines, which is best shown as it is.
    #[doc(hidden)]
    pub fn is_text(&self) -> bool {
        self.is_text
    }

    /// The number of rows, if the statement has finished already.
    #[doc(hidden)]
    pub fn known_rows(&self) -> Option<usize> {
        self.known_rows
    }

    pub(crate) fn nothing() -> Self {
        Self::new(Arc::new(Schema::empty()), stream::empty().boxed())
    }

    pub(crate) fn streaming(rows: Rows) -> Self {
        let batches = AssertUnwindSafe(rows.batches).catch_unwind().map(|next| match next {
            Ok(batch) => batch.map_err(Error),
            Err(panic) => Err(Error::from_panic(panic.as_ref())),
        });
        Self::new(rows.schema, batches.boxed())
    }

    pub(crate) fn columns<'a>(
        columns: impl IntoIterator<Item = (&'a str, ArrayRef)>,
    ) -> rowmark_table::Result<Self> {
        let columns = columns.into_iter().map(|(name, values)| (name, values, true));
        let batch = RecordBatch::try_from_iter_with_nullable(columns)?;
        let known_rows = Some(batch.num_rows());
        Ok(Self { known_rows, ..Self::new(batch.schema(), stream::iter([Ok(batch)]).boxed()) })
    }

    /// A result whose columns are all strings.
    pub(crate) fn strings<const N: usize, Cell: Clone + Into<Option<String>>>(
        names: [&str; N],
        rows: impl IntoIterator<Item = [Cell; N]>,
    ) -> rowmark_table::Result<Self> {
        let rows: Vec<_> = rows.into_iter().collect();
        Self::columns(names.into_iter().enumerate().map(|(column, name)| {
            let values: StringArray = rows.iter().map(|row| row[column].clone().into()).collect();
            (name, Arc::new(values) as ArrayRef)
        }))
    }

    pub(crate) fn text(name: &str, text: String) -> rowmark_table::Result<Self> {
        Ok(Self { is_text: true, ..Self::strings([name], [[text]])? })
    }

    /// The one row that DML answers with.
    pub(crate) fn changed(report: &rowmark_engine::WriteReport) -> rowmark_table::Result<Self> {
        Self::changed_with(report, &[])
    }

    /// The same, with further counts.
    pub(crate) fn changed_with(
        report: &rowmark_engine::WriteReport,
        more: &[(&str, u64)],
    ) -> rowmark_table::Result<Self> {
        let counts = [
            ("num_affected_rows", report.rows.affected()),
            ("num_updated_rows", report.rows.updated),
            ("num_deleted_rows", report.rows.deleted),
            ("num_inserted_rows", report.rows.inserted),
        ];
        Ok(Self::counts(counts.iter().chain(more).copied())?.with_report(report))
    }

    /// One row of numbers.
    pub(crate) fn counts<'a>(
        counts: impl IntoIterator<Item = (&'a str, u64)>,
    ) -> rowmark_table::Result<Self> {
        let column = |count: u64| Arc::new(Int64Array::from(vec![count.cast_signed()])) as ArrayRef;
        Self::columns(counts.into_iter().map(|(name, count)| (name, column(count))))
    }

    pub(crate) fn with_report(self, report: &rowmark_engine::WriteReport) -> Self {
        let warnings = report.notices.clone();
        let report = WriteReport {
            rows_inserted: report.rows.inserted,
            rows_updated: report.rows.updated,
            rows_deleted: report.rows.deleted,
            files_read: report.files_read,
            files_skipped: report.files_skipped,
            data_files_added: report.data_files_added,
            data_files_removed: report.data_files_removed,
            data_files_marked: report.data_files_marked,
            bytes_written: report.bytes_written,
            retries: report.retries,
        };
        Self { report: Some(report), warnings, ..self }
    }

    pub(crate) fn with_warnings(self, warnings: impl IntoIterator<Item = String>) -> Self {
        Self { warnings: warnings.into_iter().collect(), ..self }
    }

    pub(crate) fn also_warning(mut self, warning: Option<String>) -> Self {
        self.warnings.extend(warning);
        self
    }

    /// A failure, unless there is no cause.
    pub(crate) fn failing(self, causes: &[String]) -> Self {
        Self { failure: (!causes.is_empty()).then(|| causes.join("\n")), ..self }
    }

    fn new(schema: SchemaRef, batches: BoxStream<'static, Result<RecordBatch>>) -> Self {
        Self {
            schema,
            batches,
            warnings: Vec::new(),
            report: None,
            failure: None,
            is_text: false,
            known_rows: None,
        }
    }
}

impl Stream for Output {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output")
            .field("schema", &self.schema)
            .field("warnings", &self.warnings)
            .field("report", &self.report)
            .finish_non_exhaustive()
    }
}
