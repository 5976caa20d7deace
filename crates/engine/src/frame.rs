//! Arrow data that a program has given a name, as a read-only table.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::{Schema, SchemaRef};
use futures::{StreamExt, stream};
use itertools::Itertools;
use rowmark_spark::Relation;
use rowmark_table::{ArrowFlavor, Error, Field, Memory, Result, UTC};

use crate::offered::{Offered, Spool, conformed};
use crate::run::Run;
use crate::spill::Batches;

/// A data frame often comes as one batch, which no two threads could share.
const BATCH_ROWS: usize = 8192;

#[derive(Clone)]
pub struct Frame {
    fields: Vec<Field>,
    start: Arc<dyn Fn() -> Batches + Send + Sync>,
}

impl Frame {
    /// Shares the batches' memory, which stays the caller's to account for.
    pub fn shared(schema: &Schema, batches: &[RecordBatch]) -> Result<Self> {
        batches.iter().try_for_each(|batch| check_columns(batch, schema))?;
        let slices = batches.iter().flat_map(slices).collect_vec();
        let start = Arc::new(move || stream::iter(slices.clone()).map(Ok).boxed());
        Ok(Self { fields: fields_of(schema)?, start })
    }

    /// Reads all now, since a statement may need its source twice.
    pub fn spooled(reader: impl RecordBatchReader, memory: &Arc<Memory>) -> Result<Self> {
        let (given, mut spool) = (reader.schema(), Spool::new(memory));
        let fields = fields_of(&given)?;
        let schema = schema_of(&fields, &ArrowFlavor::Query { time_zone: UTC.into() });
        for batch in reader {
            let batch =
                batch.map_err(|error| Error::invalid(format!("cannot read the data: {error}")))?;
            check_columns(&batch, &given)?;
            slices(&batch).try_for_each(|slice| spool.push(&conformed(&slice, &schema)?))?;
        }
        Ok(Self { fields, start: Arc::new(move || spool.batches()) })
    }

    pub(crate) fn relation(&self, run: &Run<'_>) -> Relation {
        let start = self.start.clone();
        Offered::new(schema_of(&self.fields, &run.flavor()), move || start()).relation()
    }
}

fn fields_of(schema: &Schema) -> Result<Vec<Field>> {
    schema.fields().iter().map(|field| Field::from_arrow(field)).collect()
}

fn schema_of(fields: &[Field], flavor: &ArrowFlavor) -> SchemaRef {
    Arc::new(Schema::new(flavor.fields(fields)))
}

fn check_columns(batch: &RecordBatch, schema: &Schema) -> Result<()> {
    let columns = |schema: &Schema| {
        schema.fields().iter().map(|it| (it.name().clone(), it.data_type().clone())).collect_vec()
    };
    if columns(batch.schema_ref()) == columns(schema) {
        return Ok(());
    }
    Err(Error::invalid("a batch of the data has other columns than its schema"))
}

fn slices(batch: &RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows();
    (0..rows).step_by(BATCH_ROWS).map(move |first| batch.slice(first, BATCH_ROWS.min(rows - first)))
}
