//! A session, for `rowmark.Connection`.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::error::ArrowError;
use arrow::ffi_stream::ArrowArrayStreamReader;
use arrow_pyarrow::FromPyArrow;
use pyo3::prelude::*;
use rowmark::Control;

use crate::errors::{exception, invalid};
use crate::parameters;
use crate::rows::Rows;
use crate::waiting::{Ended, Threads};

#[pyclass(frozen, module = "rowmark._native")]
pub struct Session {
    session: Arc<rowmark::Session>,
    threads: Threads,
}

#[pymethods]
impl Session {
    #[new]
    #[pyo3(signature = (warehouse, config, memory_limit, secret, cluster))]
    fn new(
        py: Python<'_>,
        warehouse: PathBuf,
        config: Option<PathBuf>,
        memory_limit: Option<&str>,
        secret: Option<String>,
        cluster: Option<String>,
    ) -> PyResult<Self> {
        let mut builder = rowmark::Session::builder(warehouse);
        if let Some(path) = config {
            builder = builder.config_file(path);
        }
        if let Some(limit) = memory_limit {
            builder = builder.memory_limit(limit.parse().map_err(|it| exception(&it, ""))?);
        }
        if let Some(secret) = secret {
            builder = builder.secret(secret);
        }
        if let Some(url) = cluster {
            builder = builder.cluster(url);
        }
        let threads = Threads::of_this_process()?;
        let session = threads.wait(py, &Control::new(), None, builder.open())?.uninterrupted()?;
        Ok(Self { session: Arc::new(session.map_err(|it| exception(&it, ""))?), threads })
    }

    fn execute(
        &self,
        py: Python<'_>,
        sql: String,
        values: &Bound<'_, PyAny>,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<Rows> {
        let (values, control) = (parameters::of(values)?, Control::new());
        let (session, text, own) = (self.session.clone(), sql.clone(), control.clone());
        let work = async move { session.execute_bound(&text, values, &own).await };
        match self.threads.wait(py, &control, Some(watcher), work)? {
            Ended { outcome, interruption: None } => {
                let output = outcome.map_err(|it| exception(&it, &sql))?;
                Ok(Rows::new(output, sql, control, self.threads))
            }
            Ended { outcome, interruption: Some(interruption) } => {
                let note = match outcome {
                    Ok(output)
                        if output.known_rows().is_none()
                            && !output.schema().fields().is_empty() =>
                    {
                        "the query was stopped".into()
                    }
                    Ok(_) => "the statement had finished by then, and stays committed".into(),
                    Err(error) => error.to_string(),
                };
                // What `add_note` does, which Python 3.10 lacks.
                _ = interruption.value(py).setattr("__notes__", vec![format!("rowmark: {note}")]);
                Err(interruption)
            }
        }
    }

    fn register(
        &self,
        py: Python<'_>,
        name: &str,
        data: &Bound<'_, PyAny>,
        is_in_memory: bool,
    ) -> PyResult<()> {
        let reader = ArrowArrayStreamReader::from_pyarrow_bound(data)?;
        let (schema, mut interruption) = (reader.schema(), None);
        let outcome = py.detach(|| {
            if is_in_memory {
                let batches: Vec<RecordBatch> =
                    reader.collect::<Result<_, _>>().map_err(invalid)?;
                return Ok::<_, PyErr>(self.session.register(name, &schema, &batches));
            }
            let batches = reader.map(|batch| {
                interruption = Python::attach(|py| py.check_signals()).err();
                if interruption.is_some() {
                    Err(ArrowError::CDataInterface("interrupted".into()))
                } else {
                    batch
                }
            });
            Ok(self.session.register_reader(name, RecordBatchIterator::new(batches, schema)))
        })?;
        interruption.map_or_else(|| outcome.map_err(|it| exception(&it, "")), Err)
    }
}
