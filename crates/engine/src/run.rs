//! One run of one statement: the snapshots that it has pinned, and its way to DataFusion.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, RecordBatch};
use async_trait::async_trait;
use datafusion::common::DFSchema;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::{ExecutionPlan, collect};
use rowmark_spark::{Planner, Relation, Relations, StructMatch, from_datafusion};
use rowmark_sql::ast::{self, Spanned};
use rowmark_sql::{Name, place_of};
use rowmark_table::limits::VIEW_DEPTH;
use rowmark_table::{
    ArrowFlavor, AsOf, Environment, Error, Field, Reservation, Result, Snapshot, Storage, Table,
    Type, Value, lies_within, values_of,
};
use tokio::sync::Mutex;

use crate::files::Destination;
use crate::remote::Placer;
use crate::scan::{FileCounts, Listing, Pinned, Provider};
use crate::{
    Changes, Context, Engine, Offered, Resolver, Settings, Since, Source, View, metadata_tables,
    with_planning_stack,
};

pub(crate) struct Run<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) context: &'a Context,
    pub(crate) env: Environment,
    pub(crate) state: SessionState,
    /// Every mention of a table, in views and subqueries too, sees the same snapshot.
    pinned: Mutex<HashMap<(String, AsOf), Arc<Pinned>>>,
    held: parking_lot::Mutex<Vec<Reservation>>,
    /// The source of a statement that an operation has made up, with its name there.
    pub(crate) offered: OnceLock<(Name, Offered)>,
    /// What the target of a write makes of the text files that it reads.
    pub(crate) destination: OnceLock<Destination>,
}

/// Resolves the names of the statement, or of one view within it.
struct Names<'a> {
    run: &'a Run<'a>,
    resolver: &'a dyn Resolver,
    view_depth: usize,
}

impl<'a> Run<'a> {
    /// Files are read and written through `storage`.
    pub(crate) fn new(engine: &'a Engine, context: &'a Context, storage: Arc<dyn Storage>) -> Self {
        let mut state = engine.state.clone();
        state.mark_start_execution();
        let now = arrow::temporal_conversions::timestamp_ms_to_datetime(engine.env.clock.now_ms());
        state.execution_props_mut().query_execution_start_time = now.map(|now| now.and_utc());
        let env = Environment { storage, ..engine.env.clone() };
        if let Some(cluster) = &engine.settings.cluster {
            let placer =
                Placer::new(cluster.0.clone(), engine.settings.cluster_min_bytes, env.clone());
            state.config_mut().set_extension(Arc::new(placer));
        }
        let (pinned, held, offered, destination) = Default::default();
        Self { settings: &engine.settings, context, env, state, pinned, held, offered, destination }
    }

    /// Keeps memory reserved until the run ends.
    pub(crate) fn hold(&self, reservation: Reservation) {
        self.held.lock().push(reservation);
    }

    pub(crate) fn planner(&self) -> Planner<'_> {
        Planner::new(&self.state, &self.settings.semantics, self)
    }

    fn names(&self) -> Names<'_> {
        Names { run: self, resolver: self.context.resolver.as_ref(), view_depth: 0 }
    }

    pub(crate) fn flavor(&self) -> ArrowFlavor {
        ArrowFlavor::Query { time_zone: self.settings.semantics.time_zone.clone() }
    }

    pub(crate) async fn query(&self, query: &ast::Query) -> Result<LogicalPlan> {
        self.planner().query(query).await
    }

    /// A condition that decides which rows change. As in Spark it has to be deterministic: a
    /// statement that runs again must pick the same rows.
    pub(crate) async fn row_condition(
        &self,
        condition: &ast::Expr,
        schema: &DFSchema,
    ) -> Result<Expr> {
        let planned = self.planner().condition(condition, schema).await?;
        if planned.is_volatile() {
            let message = "the condition of a DELETE, UPDATE or MERGE must be deterministic";
            return Err(Error::invalid(message).at(place_of(condition.span())));
        }
        Ok(planned)
    }

    pub(crate) async fn physical(&self, plan: &LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
        self.placed(plan, false).await
    }

    /// For a plan whose rows go to files or marks.
    pub(crate) async fn physical_to_write(
        &self,
        plan: &LogicalPlan,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.placed(plan, true).await
    }

    async fn placed(&self, plan: &LogicalPlan, writes: bool) -> Result<Arc<dyn ExecutionPlan>> {
        with_planning_stack(async {
            let plan = self.state.create_physical_plan(plan).await.map_err(from_datafusion)?;
            match self.placer() {
                Some(placer) => placer.place(plan, &self.state, writes).await,
                None => Ok(plan),
            }
        })
        .await
    }

    /// `None` without a cluster.
    pub(crate) fn placer(&self) -> Option<Arc<Placer>> {
        Placer::of(&self.state)
    }

    /// `None` unless work on so many bytes goes to a cluster.
    pub(crate) fn placer_for(&self, bytes: u64) -> Option<Arc<Placer>> {
        self.placer().filter(|placer| placer.takes(bytes))
    }

    pub(crate) fn task_context(&self) -> Arc<TaskContext> {
        self.state.task_ctx()
    }

    pub(crate) async fn collect(&self, plan: &LogicalPlan) -> Result<Vec<RecordBatch>> {
        collect(self.physical(plan).await?, self.task_context()).await.map_err(from_datafusion)
    }

    pub(crate) async fn constant(
        &self,
        expr: &ast::Expr,
        data_type: &Type,
    ) -> Result<Option<Value>> {
        let (planner, no_columns) = (self.planner(), DFSchema::empty());
        let value = planner.expr(expr, &no_columns).await?;
        let field = Field::new(0, "DEFAULT", data_type.clone());
        let value = planner.assign_parsing(value, &no_columns, &field, StructMatch::ByName)?;
        let value = &self.evaluate(value).await?;
        if value.logical_null_count() > 0 {
            return Ok(None);
        }
        if data_type.is_nested() {
            return Err(Error::unsupported(format!(
                "a constant of type {data_type} is not supported here"
            )));
        }
        Ok(values_of(&crate::write::to_stored(value, &field)?)?.pop().flatten())
    }

    /// `CAST(expr AS data_type)`, as an array of one row.
    pub(crate) async fn argument(&self, expr: &ast::Expr, data_type: &Type) -> Result<ArrayRef> {
        let (planner, no_columns) = (self.planner(), DFSchema::empty());
        self.evaluate(planner.cast(
            planner.expr(expr, &no_columns).await?,
            &no_columns,
            data_type,
        )?)
        .await
    }

    async fn evaluate(&self, constant: Expr) -> Result<ArrayRef> {
        let plan =
            LogicalPlanBuilder::empty(true).project([constant]).and_then(LogicalPlanBuilder::build);
        let batches = self.collect(&plan.map_err(from_datafusion)?).await?;
        let row = batches.iter().find(|batch| batch.num_rows() > 0);
        Ok(row.ok_or_else(|| Error::internal("a constant has no value"))?.column(0).clone())
    }

    pub(crate) async fn pin(&self, id: &str, table: &dyn Table, at: &AsOf) -> Result<Arc<Pinned>> {
        let mut pinned = self.pinned.lock().await;
        let key = (id.to_owned(), table.canonical(at)?);
        if let Some(table) = pinned.get(&key) {
            return Ok(table.clone());
        }
        let table = self.pin_snapshot(table.snapshot(at).await?);
        Ok(pinned.entry(key).or_insert(table).clone())
    }

    /// Pins a snapshot that no name leads to.
    pub(crate) fn pin_snapshot(&self, snapshot: Arc<dyn Snapshot>) -> Arc<Pinned> {
        Pinned::new(
            Listing::Table(snapshot),
            self.env.clone(),
            self.flavor(),
            self.context.progress.clone(),
        )
    }

    /// Pins the new definition of a table that the statement has pinned, to read in its place.
    pub(crate) async fn pin_draft(&self, draft: Arc<dyn Snapshot>) -> Arc<Pinned> {
        let table = self.pin_snapshot(draft);
        self.pinned.lock().await.insert((String::new(), AsOf::Head), table.clone());
        table
    }

    /// Whether the statement has pinned the table at `location`.
    pub(crate) async fn has_pinned(&self, location: &str) -> bool {
        self.pinned.lock().await.values().any(|table| table.info().location == location)
    }

    /// Whether the head of `table` is also pinned through a path or a second catalog, where what
    /// is read does not count among its reads.
    pub(crate) async fn reads_by_another_name(&self, table: &Arc<Pinned>) -> bool {
        let pinned = self.pinned.lock().await;
        let mut heads = pinned.iter().filter(|((_, at), _)| *at == AsOf::Head);
        let here = &table.info().location;
        let is_here = |location| lies_within(location, here) && lies_within(here, location);
        heads.any(|(_, other)| !Arc::ptr_eq(other, table) && is_here(&other.info().location))
    }

    pub(crate) async fn file_counts(&self) -> FileCounts {
        let pinned = self.pinned.lock().await;
        let counts = || pinned.values().map(|table| table.file_counts());
        FileCounts {
            read: counts().map(|c| c.read).sum(),
            skipped: counts().map(|c| c.skipped).sum(),
        }
    }
}

#[async_trait]
impl Relations for Run<'_> {
    async fn resolve(&self, name: &Name, at: &AsOf) -> Result<Relation> {
        match self.offered.get().filter(|(offered, _)| offered.parts == name.parts) {
            Some((_, rows)) => Ok(rows.relation()),
            None => self.names().resolve(name, at).await,
        }
    }

    async fn changes(&self, name: &Name, first: &AsOf, last: &AsOf) -> Result<Relation> {
        self.names().changes(name, first, last).await
    }
}

#[async_trait]
impl Relations for Names<'_> {
    async fn resolve(&self, name: &Name, at: &AsOf) -> Result<Relation> {
        let relation = match self.resolver.resolve(name).await {
            Ok(Source::Table { id, table }) => {
                let pinned = self.run.pin(&id, table.as_ref(), at).await;
                let pinned = pinned.inspect(|table| table.note_queried());
                pinned.map(|table| Provider::new(&table, Vec::new()).relation())
            }
            Ok(Source::Metadata { id, table, kind }) => {
                metadata_tables::relation(self.run, &id, table.as_ref(), kind, at).await
            }
            Ok(_) if *at != AsOf::Head => {
                Err(Error::invalid(format!("{name} is not a table, so it has no history")))
            }
            Ok(Source::View(view)) => self.expand(name, &view).await.map(Relation::Plan),
            Ok(Source::Files(files)) => files.relation(self.run, name).await,
            Ok(Source::Frame(frame)) => Ok(frame.relation(self.run)),
            Ok(Source::Changes(changes)) => changes.relation(self.run).await,
            Err(error) => Err(error),
        };
        relation.map_err(|error| error.at(name.place))
    }

    async fn changes(&self, name: &Name, first: &AsOf, last: &AsOf) -> Result<Relation> {
        let Source::Table { id, table } = self.resolver.resolve(name).await? else {
            return Err(Error::invalid(format!("{name} is not a table, so it has no changes")));
        };
        let (since, until) = (Since::At(first.clone()), last.clone());
        Changes { id, table, since, until, changelog: None }.relation(self.run).await
    }
}

impl Names<'_> {
    async fn expand(&self, name: &Name, view: &View) -> Result<LogicalPlan> {
        if self.view_depth >= VIEW_DEPTH {
            return Err(Error::invalid(format!(
                "{name} is built on itself, or on over {VIEW_DEPTH} other views"
            )));
        }
        let names = Names {
            run: self.run,
            resolver: view.resolver.as_ref(),
            view_depth: self.view_depth + 1,
        };
        let planner = Planner::new(&self.run.state, &self.run.settings.semantics, &names);
        let plan = planner.query(&view.query).await.map_err(|error| match self.view_depth {
            0 => error.unplaced().context(format!("in the view {name}")),
            _ => error,
        })?;
        if view.columns.is_empty() {
            return Ok(plan);
        }
        let columns = plan.schema().columns();
        if columns.len() != view.columns.len() {
            let (named, given) = (view.columns.len(), columns.len());
            return Err(Error::invalid(format!(
                "the view {name} names {named} columns, but its query gives {given}"
            )));
        }
        let renamed = columns
            .into_iter()
            .zip(&view.columns)
            .map(|(column, name)| Expr::Column(column).alias(name));
        LogicalPlanBuilder::from(plan)
            .project(renamed)
            .and_then(LogicalPlanBuilder::build)
            .map_err(from_datafusion)
    }
}
