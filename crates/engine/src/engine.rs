//! The engine's entry points, one for each kind of statement.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::SessionConfig;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use rowmark_spark::from_datafusion;
use rowmark_sql::{Dml, ast};
use rowmark_table::{
    Committed, Environment, Error, Operation, Result, RowCounts, Schema, Snapshot, Type, Value,
};

use crate::dml::{self, Write};
use crate::own_operators::OwnOperators;
use crate::remote::Undecided;
use crate::run::Run;
use crate::{Context, Explained, Settings, spill};

/// Runs statements under one set of settings.
pub struct Engine {
    pub(crate) env: Environment,
    pub(crate) settings: Settings,
    pub(crate) state: SessionState,
}

/// The result of a query. Its stream ends with an error if the statement is cancelled.
pub struct Rows {
    pub schema: SchemaRef,
    pub batches: BoxStream<'static, Result<RecordBatch>>,
}

/// What a write did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WriteReport {
    pub rows: RowCounts,
    /// Data files of any table that were opened.
    pub files_read: u64,
    /// Data files that metadata made it needless to open.
    pub files_skipped: u64,
    pub data_files_added: u64,
    pub data_files_removed: u64,
    /// Data files in which rows were marked as dead.
    pub data_files_marked: u64,
    /// Data, delete and metadata files together.
    pub bytes_written: u64,
    /// How often other writers made the statement try again.
    pub retries: u32,
    /// What the user should know about the table's new definition.
    pub notices: Vec<String>,
}

/// Makes the draft that `CREATE`, `REPLACE`, `ALTER` or `RESTORE TABLE` commits.
#[async_trait]
pub trait Drafter: Send + Sync {
    /// Called again, on the catalog's state then, after each lost race. `columns` are those of
    /// the `AS SELECT` query, if there is one. `None` means that there is nothing to do.
    async fn draft(&self, columns: Option<Schema>) -> Result<Option<Arc<dyn Snapshot>>>;

    /// What a draft without a query is committed as.
    fn operation(&self) -> Operation {
        Operation::Define
    }
}

impl Engine {
    pub fn new(env: Environment, settings: Settings) -> Result<Self> {
        // With one task, DataFusion would plan joins and aggregates that no cluster can divide.
        let tasks = spill::tasks(&env.memory).max(1 + usize::from(settings.cluster.is_some()));
        let config = execution_config().with_target_partitions(tasks);
        let state = rowmark_spark::session_state(&settings.semantics, config)?;
        let state = SessionStateBuilder::new_from_existing(state)
            .with_runtime_env(spill::runtime(&env.memory, tasks).map_err(from_datafusion)?);
        let state = match settings.cluster {
            Some(_) => state.with_physical_optimizer_rules(vec![Arc::new(Undecided::default())]),
            None => state.with_physical_optimizer_rule(Arc::new(OwnOperators(env.memory.clone()))),
        };
        Ok(Self { env, settings, state: state.build() })
    }

    pub fn env(&self) -> &Environment {
        &self.env
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub async fn query(&self, query: &ast::Query, context: &Context) -> Result<Rows> {
        let run = Run::new(self, context, self.env.storage.clone());
        let plan =
            cancellable(context, async { run.physical(&run.query(query).await?).await }).await?;
        let schema = plan.schema();
        let batches = execute_stream(plan, run.task_context()).map_err(from_datafusion)?;

        let cancel = context.cancel.clone();
        let batches = futures::stream::try_unfold(batches, move |mut batches| {
            let cancel = cancel.clone();
            async move {
                let next = cancel.run_until_cancelled(batches.try_next()).await;
                let batch = next.ok_or_else(Error::cancelled)?.map_err(from_datafusion)?;
                Ok(batch.map(|batch| (batch, batches)))
            }
        });
        Ok(Rows { schema, batches: batches.boxed() })
    }

    /// The columns that `query` would give, without running it.
    pub async fn describe(&self, query: &ast::Query, context: &Context) -> Result<SchemaRef> {
        let run = Run::new(self, context, self.env.storage.clone());
        Ok(cancellable(context, run.query(query)).await?.schema().inner().clone())
    }

    /// Runs and commits `INSERT`, `DELETE`, `UPDATE` or `MERGE`.
    pub async fn change(&self, statement: &Dml, context: &Context) -> Result<WriteReport> {
        Ok(dml::commit(self, Write::Rows(statement), context).await?.0)
    }

    /// Commits a new definition of a table, together with the rows of `query`.
    pub async fn define(
        &self,
        drafter: &dyn Drafter,
        query: Option<&ast::Query>,
        context: &Context,
    ) -> Result<WriteReport> {
        Ok(dml::commit(self, Write::Definition { drafter, query }, context).await?.0)
    }

    /// The statement's plan, as text. With `analyze` the statement runs, and a write commits.
    pub async fn explain(
        &self,
        statement: Explained<'_>,
        analyze: bool,
        context: &Context,
    ) -> Result<String> {
        crate::explain::explain(self, statement, analyze, context).await
    }

    /// The value of a constant expression when stored as `data_type`, as for a column's default.
    pub async fn constant(
        &self,
        expr: &ast::Expr,
        data_type: &Type,
        context: &Context,
    ) -> Result<Option<Value>> {
        Run::new(self, context, self.env.storage.clone()).constant(expr, data_type).await
    }

    /// A constant expression, cast to `data_type`, as an array of one row.
    pub async fn argument(
        &self,
        expr: &ast::Expr,
        data_type: &Type,
        context: &Context,
    ) -> Result<ArrayRef> {
        Run::new(self, context, self.env.storage.clone()).argument(expr, data_type).await
    }
}

/// Of a commit alone, which does not tell what was read.
impl From<&Committed> for WriteReport {
    fn from(Committed { change, bytes_written, retries, .. }: &Committed) -> Self {
        Self {
            rows: change.rows,
            data_files_added: change.add.len() as u64,
            data_files_removed: change.remove.len() as u64,
            data_files_marked: change.mark.len() as u64,
            bytes_written: *bytes_written,
            retries: *retries,
            ..Self::default()
        }
    }
}

fn execution_config() -> SessionConfig {
    let mut config = SessionConfig::new();
    let optimizer = &mut config.options_mut().optimizer;
    // Scans divide their own work, and small results stay in order.
    optimizer.enable_round_robin_repartition = false;
    // Key sets do this for joins, before files are planned.
    optimizer.enable_dynamic_filter_pushdown = false;
    optimizer.enable_join_dynamic_filter_pushdown = false;
    // One shared hash table spares shuffling the larger side of a join.
    optimizer.hash_join_single_partition_threshold = 64 << 20;
    optimizer.hash_join_single_partition_threshold_rows = 1 << 20;
    config
}

pub(crate) async fn cancellable<T>(
    context: &Context,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    context.cancel.run_until_cancelled(work).await.ok_or_else(Error::cancelled)?
}
