//! `t.files`, `t.snapshots` and the rest: a format's records, in the columns that Spark gives
//! Iceberg's metadata tables. Nothing is read before a query runs, and only for its columns.

mod audit;
mod chronicle;
mod columns;
mod files;
mod health;
mod manifests;
mod partitions;
mod position_deletes;
mod united_spec;
mod visible_rows;

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use rowmark_spark::{Relation, to_datafusion};
use rowmark_table::{
    ArrowFlavor, AsOf, Environment, Error, Field, MetadataShape, MetadataTable, Result, Snapshot,
    SnapshotSpan, Table,
};

use crate::run::Run;
use crate::scan::Pinned;
use columns::{Output, fields_of};

/// One metadata table of one pinned snapshot.
#[derive(Debug)]
struct Subject {
    kind: MetadataTable,
    table: Arc<Pinned>,
    snapshot: Arc<dyn Snapshot>,
    shape: MetadataShape,
    env: Environment,
    flavor: ArrowFlavor,
    state: SessionState,
}

/// Some columns of a metadata table; as a provider, all of them.
#[derive(Debug)]
struct Rows {
    subject: Arc<Subject>,
    schema: SchemaRef,
}

/// `id` and `table` are those of the table that is described.
pub(crate) async fn relation(
    run: &Run<'_>,
    id: &str,
    table: &dyn Table,
    kind: MetadataTable,
    at: &AsOf,
) -> Result<Relation> {
    if *at != AsOf::Head && kind.span() == SnapshotSpan::All {
        return Err(Error::invalid(format!(
            "the metadata table `{kind}` covers all snapshots, so it cannot be read as of one"
        )));
    }
    let table = run.pin(id, table, at).await?;
    table.note_metadata_read();
    let snapshot = table.snapshot().ok_or_else(|| Error::internal("a table has no snapshot"))?;
    let subject = Subject {
        kind,
        shape: snapshot.metadata_shape(kind)?,
        snapshot: snapshot.clone(),
        table,
        env: run.env.clone(),
        flavor: run.flavor(),
        state: run.state.clone(),
    };
    let schema = Arc::new(Schema::new(subject.flavor.fields(&subject.fields()?)));
    let provider = Arc::new(Rows { subject: Arc::new(subject), schema });
    Ok(Relation::Table { provider, hidden: 0 })
}

impl Subject {
    fn fields(&self) -> Result<Vec<Field>> {
        use MetadataTable::*;
        Ok(match self.kind {
            Audit => fields_of(audit::columns()),
            Health => health::partition_fields(self)?,
            FileHealth => health::file_fields(self)?,
            History => fields_of(chronicle::history()),
            MetadataLogEntries => fields_of(chronicle::metadata_files()),
            Snapshots => fields_of(chronicle::snapshots()),
            Refs => fields_of(chronicle::references()),
            Manifests(span) => fields_of(manifests::columns(span)),
            Entries(_) | Files(_) | DataFiles(_) | DeleteFiles(_) => files::fields(self)?,
            Partitions => partitions::fields(self)?,
            PositionDeletes => position_deletes::fields(self)?,
        })
    }

    async fn send(&self, output: &Output) -> Result<()> {
        use MetadataTable::*;
        let past = || self.snapshot.chronicle();
        match self.kind {
            Audit => output.send_all(audit::columns(), &audit::records(self).await?).await,
            Health => health::send_partitions(self, output).await,
            FileHealth => health::send_files(self, output).await,
            History => output.send_all(chronicle::history(), &past().await?.history).await,
            MetadataLogEntries => {
                output.send_all(chronicle::metadata_files(), &past().await?.metadata_files).await
            }
            Snapshots => output.send_all(chronicle::snapshots(), &past().await?.snapshots).await,
            Refs => output.send_all(chronicle::references(), &past().await?.references).await,
            Manifests(span) => {
                let records = self.snapshot.manifest_records(span).await?;
                output.send_all(manifests::columns(span), &records).await
            }
            Entries(_) | Files(_) | DataFiles(_) | DeleteFiles(_) => {
                files::send(self, output).await
            }
            Partitions => partitions::send(self, output).await,
            PositionDeletes => position_deletes::send(self, output).await,
        }
    }
}

#[async_trait]
impl TableProvider for Rows {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let schema = match projection {
            Some(indices) => Arc::new(self.schema.project(indices)?),
            None => self.schema.clone(),
        };
        let rows = Arc::new(Self { subject: self.subject.clone(), schema: schema.clone() });
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![rows], None, [], false, limit)?))
    }
}

impl PartitionStream for Rows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Dropping the stream ends its task.
    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStream::builder(self.schema.clone(), 2);
        let output = Output { schema: self.schema.clone(), sender: stream.tx() };
        let subject = self.subject.clone();
        stream.spawn(async move { subject.send(&output).await.map_err(to_datafusion) });
        stream.build()
    }
}
