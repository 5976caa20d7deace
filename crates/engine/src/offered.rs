//! Rows that come from outside the engine.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{
    DataType, SchemaRef, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::project_schema;
use datafusion::common::stats::Precision;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use futures::StreamExt;
use futures::stream::BoxStream;
use rowmark_spark::Relation;
use rowmark_table::{Memory, Reservation, Result, exact_cast};

use crate::arrays::{batch_of, compacted_batch, footprint};
use crate::spill::{Batches, Block, Holder, Leaf, SpillFile, replay, stream_of};

/// Rows that a statement can read, as often as it needs to.
#[derive(Clone)]
pub struct Offered {
    schema: SchemaRef,
    start: Arc<dyn Fn() -> Batches + Send + Sync>,
}

/// Batches that are kept in their order: in memory, and beyond its limit on disk.
pub struct Spool {
    held: Vec<RecordBatch>,
    spilled: Vec<Block>,
    file: Option<Arc<SpillFile>>,
    memory: Arc<Memory>,
    reservation: Reservation,
}

impl Offered {
    pub fn new(
        schema: SchemaRef,
        start: impl Fn() -> BoxStream<'static, Result<RecordBatch>> + Send + Sync + 'static,
    ) -> Self {
        Self { schema, start: Arc::new(start) }
    }

    pub(crate) fn relation(&self) -> Relation {
        Relation::Table { provider: Arc::new(self.clone()), hidden: 0 }
    }
}

#[async_trait]
impl TableProvider for Offered {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let (schema, start) = (project_schema(&self.schema, projection)?, self.start.clone());
        let columns = projection.cloned().unwrap_or_else(|| (0..schema.fields().len()).collect());
        Ok(Leaf::plan(schema.clone(), 1, Precision::Absent, move |_| {
            let (columns, schema) = (columns.clone(), schema.clone());
            Ok(start().map(move |batch| conformed(&batch?.project(&columns)?, &schema)).boxed())
        }))
    }
}

/// The same values, in the Arrow types of `schema`.
pub(crate) fn conformed(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, field)| {
        exact_cast(&floored(column, field.data_type()), field.data_type())
            .map_err(|it| it.context(format!("column `{}`", field.name())))
    });
    batch_of(schema, columns.collect::<Result<_>>()?, batch.num_rows())
}

/// A cast would round a time before 1970 upwards, even into the next day.
fn floored(column: &ArrayRef, to: &DataType) -> ArrayRef {
    match (column.as_primitive_opt::<TimestampNanosecondType>(), to) {
        (Some(nanos), DataType::Timestamp(TimeUnit::Microsecond, _)) => {
            let micros = nanos.unary::<_, TimestampMicrosecondType>(|it| it.div_euclid(1000));
            Arc::new(micros.with_timezone_opt(nanos.timezone()))
        }
        _ => column.clone(),
    }
}

impl fmt::Debug for Offered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Offered").field("schema", &self.schema).finish_non_exhaustive()
    }
}

impl Spool {
    pub fn new(memory: &Arc<Memory>) -> Self {
        let (held, spilled, file) = Default::default();
        let reservation = Holder::Source.reserve(memory, 2);
        Self { held, spilled, file, memory: memory.clone(), reservation }
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let batch = compacted_batch(batch)?;
        let bytes = self.reservation.bytes() + footprint(&batch);
        let file = match &self.file {
            Some(file) => file,
            None if self.reservation.try_resize(bytes) => {
                self.held.push(batch);
                return Ok(());
            }
            None => self.file.insert(SpillFile::create(&self.memory)?),
        };
        self.spilled.push(file.put(&batch)?);
        Ok(())
    }

    pub fn batches(&self) -> BoxStream<'static, Result<RecordBatch>> {
        stream_of(self.held.clone()).chain(replay(self.spilled.clone(), None)).boxed()
    }
}
