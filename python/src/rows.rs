//! A statement's output, for `rowmark.Result`.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchOptions};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use futures::TryStreamExt;
use parquet::arrow::ArrowWriter;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use rowmark::service::type_name;
use rowmark::{Control, ErrorKind, Output};
use rowmark_table::{PADDED_KEY, exact_cast};
use tokio::sync::Mutex;

use crate::errors::{exception, internal, invalid, of_kind};
use crate::objects;
use crate::waiting::Threads;

#[pyclass(frozen, module = "rowmark._native")]
pub struct Rows {
    source: Arc<Source>,
    /// The name and the type of each.
    #[pyo3(get)]
    columns: Vec<(String, String)>,
    /// For each, whether it is a table's `char(n)`.
    #[pyo3(get)]
    is_padded: Vec<bool>,
    #[pyo3(get)]
    warnings: Vec<String>,
    #[pyo3(get)]
    failure: Option<String>,
    /// In the order of the fields of `rowmark.WriteReport`.
    #[pyo3(get)]
    report: Option<[u64; 10]>,
    #[pyo3(get)]
    is_text: bool,
}

/// Rows that have been read.
#[pyclass(frozen, module = "rowmark._native")]
pub struct Batches {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

struct Source {
    schema: SchemaRef,
    sql: String,
    control: Control,
    threads: Threads,
    state: Mutex<State>,
}

struct State {
    /// Its error is kept, so that what was read before it never passes for the whole.
    rest: Result<Option<Output>, Fault>,
    kept: Vec<RecordBatch>,
    /// The stream that has taken rows away.
    taker: Option<u64>,
}

#[derive(Clone)]
enum Fault {
    Statement(rowmark::Error),
    Conversion(String),
    Taken,
}

impl Rows {
    pub fn new(output: Output, sql: String, control: Control, threads: Threads) -> Self {
        let given = output.schema();
        let report = output.report().map(|it| {
            [
                it.rows_inserted,
                it.rows_updated,
                it.rows_deleted,
                it.files_read,
                it.files_skipped,
                it.data_files_added,
                it.data_files_removed,
                it.data_files_marked,
                it.bytes_written,
                it.retries.into(),
            ]
        });
        let schema =
            Arc::new(Schema::new(given.fields().iter().map(without_views).collect::<Vec<_>>()));
        Self {
            columns: given
                .fields()
                .iter()
                .map(|it| (it.name().clone(), type_name(it.data_type())))
                .collect(),
            is_padded: given
                .fields()
                .iter()
                .map(|it| it.metadata().contains_key(PADDED_KEY))
                .collect(),
            warnings: output.warnings().to_vec(),
            failure: output.failure().map(str::to_owned),
            report,
            is_text: output.is_text(),
            source: Arc::new(Source {
                schema,
                sql,
                control,
                threads,
                state: Mutex::new(State { rest: Ok(Some(output)), kept: Vec::new(), taker: None }),
            }),
        }
    }
}

#[pymethods]
impl Rows {
    /// The first `most` rows, or all. They stay, and can be asked for again.
    fn fetch(
        &self,
        py: Python<'_>,
        most: Option<usize>,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<Batches> {
        let batches = self.source.wait(
            py,
            Some(watcher),
            self.source.clone().fetch(most.unwrap_or(usize::MAX)),
        )?;
        Ok(Batches { schema: self.source.schema.clone(), batches })
    }

    /// The next batch, which does not stay. Only the first `taker` gets any.
    fn take(&self, py: Python<'_>, taker: u64) -> PyResult<Option<Batches>> {
        let batch = self.source.wait(py, None, self.source.clone().take(taker))?;
        Ok(batch.map(|batch| Batches { schema: batch.schema(), batches: vec![batch] }))
    }

    /// Takes them all.
    fn write_parquet(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let failed = |error| {
            of_kind(ErrorKind::Unavailable, &format!("cannot write a temporary file: {error}"))
        };
        let mut writer =
            ArrowWriter::try_new(File::create(path)?, self.source.schema.clone(), None)
                .map_err(failed)?;
        while let Some(batch) = self.source.wait(py, None, self.source.clone().take(u64::MAX))? {
            py.detach(|| writer.write(&batch)).map_err(failed)?;
        }
        py.detach(|| writer.close()).map(drop).map_err(failed)
    }

    /// An Arrow stream that takes them.
    fn stream<'py>(&self, py: Python<'py>, taker: u64) -> PyResult<Bound<'py, PyCapsule>> {
        let source = self.source.clone();
        let next = move || {
            Python::attach(|py| source.wait(py, None, source.clone().take(taker))).transpose()
        };
        let batches = std::iter::from_fn(next).map(|it| {
            it.map_err(|error| {
                ArrowError::ExternalError(error.to_string().replace('\0', "").into())
            })
        });
        capsule(py, self.source.schema.clone(), batches)
    }
}

#[pymethods]
impl Batches {
    /// A consumer that wants another schema casts by itself.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        capsule(py, self.schema.clone(), self.batches.clone().into_iter().map(Ok))
    }

    /// A list of values for each column.
    fn values<'py>(&self, py: Python<'py>) -> PyResult<Vec<Vec<Bound<'py, PyAny>>>> {
        let mut columns = vec![Vec::new(); self.schema.fields().len()];
        for batch in &self.batches {
            for (values, column) in columns.iter_mut().zip(batch.columns()) {
                values.extend(objects::of(py, column)?);
            }
        }
        Ok(columns)
    }
}

impl Source {
    fn wait<T: Send + 'static>(
        &self,
        py: Python<'_>,
        watcher: Option<&Bound<'_, PyAny>>,
        work: impl Future<Output = Result<T, Fault>> + Send + 'static,
    ) -> PyResult<T> {
        self.threads.wait(py, &self.control, watcher, work)?.uninterrupted()?.map_err(|fault| {
            match fault {
                Fault::Statement(error) => exception(&error, &self.sql),
                Fault::Conversion(cause) => internal(cause),
                Fault::Taken => {
                    invalid("the result has been read as a stream of batches; run the query again")
                }
            }
        })
    }

    async fn fetch(self: Arc<Self>, most: usize) -> Result<Vec<RecordBatch>, Fault> {
        let mut state = self.state.lock().await;
        if state.taker.is_some() {
            return Err(Fault::Taken);
        }
        let mut rows: usize = state.kept.iter().map(RecordBatch::num_rows).sum();
        while rows < most
            && let Some(batch) = state.next(&self.schema).await?
        {
            rows += batch.num_rows();
            state.kept.push(batch);
        }
        let mut left = most;
        let part = |batch: &RecordBatch| {
            let count = batch.num_rows().min(left);
            left -= count;
            (count > 0).then(|| batch.slice(0, count))
        };
        Ok(state.kept.iter().filter_map(part).collect())
    }

    async fn take(self: Arc<Self>, taker: u64) -> Result<Option<RecordBatch>, Fault> {
        let mut state = self.state.lock().await;
        if *state.taker.get_or_insert(taker) != taker {
            return Err(Fault::Taken);
        }
        if state.kept.is_empty() {
            state.next(&self.schema).await
        } else {
            Ok(Some(state.kept.remove(0)))
        }
    }
}

impl State {
    async fn next(&mut self, schema: &SchemaRef) -> Result<Option<RecordBatch>, Fault> {
        let Some(output) = self.rest.as_mut().map_err(|fault| fault.clone())? else {
            return Ok(None);
        };
        let next = output.try_next().await.map_err(Fault::Statement);
        let next = next.and_then(|batch| batch.map(|batch| converted(&batch, schema)).transpose());
        if !matches!(next, Ok(Some(_))) {
            self.rest = next.clone().map(|_| None);
        }
        next
    }
}

fn converted(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, Fault> {
    let convert = || {
        let columns = batch
            .columns()
            .iter()
            .zip(schema.fields())
            .map(|(it, field)| exact_cast(it, field.data_type()));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok::<_, rowmark_table::Error>(RecordBatch::try_new_with_options(
            schema.clone(),
            columns.collect::<Result<_, _>>()?,
            &options,
        )?)
    };
    convert().map_err(|error| Fault::Conversion(error.to_string()))
}

/// Many functions of pyarrow take no views, and their buffers also hold rows that were deleted.
fn without_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        DataType::List(item) => DataType::List(without_views(item)),
        DataType::Map(entry, is_sorted) => DataType::Map(without_views(entry), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(without_views).collect()),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

fn capsule<'py>(
    py: Python<'py>,
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static,
) -> PyResult<Bound<'py, PyCapsule>> {
    let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema)));
    PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
}
