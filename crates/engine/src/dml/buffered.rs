//! A query that is read once and kept, so that pruning and joining see the same rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::datasource::MemTable;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use rowmark_spark::{Relation, from_datafusion};
use rowmark_sql::{Name, Statement, ast};
use rowmark_table::{Error, Result};

use crate::arrays::batch_of;
use crate::run::Run;
use crate::scan::free_name;
use crate::spill::{
    Batches, Block, Holder, Leaf, SpillFile, gather, in_our_terms, replay, stream_of,
};

/// The query's rows, each with one more column that is TRUE: after an outer join, it tells a row
/// of NULLs from no row.
pub(super) struct Buffered {
    schema: SchemaRef,
    rows: Rows,
}

enum Rows {
    Held(Vec<RecordBatch>),
    Spilled(Arc<Spilled>),
}

#[derive(Debug)]
struct Spilled {
    schema: SchemaRef,
    blocks: Vec<Block>,
}

impl Buffered {
    pub(super) async fn read(run: &Run<'_>, query: &LogicalPlan) -> Result<Self> {
        let plan = run.physical(query).await?;
        let columns = plan.schema();
        if let Some(name) = columns.fields().iter().map(|field| field.name()).duplicates().next() {
            return Err(Error::invalid(format!("the source has more than one column `{name}`"))
                .with_hint("give them different aliases, or select only one"));
        }
        let present = free_name("#present", columns.fields().iter().map(|field| field.name()));
        let fields = columns
            .fields()
            .iter()
            .map(|field| Field::new(field.name(), field.data_type().clone(), true));
        let fields: Vec<_> = fields.chain([Field::new(present, DataType::Boolean, true)]).collect();
        let schema = Arc::new(Schema::new(fields));

        let marked = schema.clone();
        let mark = move |batch: Result<RecordBatch>| {
            let (_, mut columns, rows) = batch?.into_parts();
            columns.push(Arc::new(BooleanArray::from(vec![true; rows])) as ArrayRef);
            batch_of(&marked, columns, rows)
        };
        let mut input = in_our_terms(execute_stream(plan, run.task_context()))?.map(mark).boxed();
        let mut reservation = Holder::Source.reserve(&run.env.memory, 1);
        let first = gather(&mut input, &mut reservation, |bytes, _| bytes).await?;
        if first.is_all {
            run.hold(reservation);
            return Ok(Self { schema, rows: Rows::Held(first.batches) });
        }

        let file = SpillFile::create(&run.env.memory)?;
        let mut blocks: Vec<_> = first.batches.into_iter().map(|it| file.put(&it)).try_collect()?;
        drop(reservation);
        while let Some(batch) = input.try_next().await? {
            blocks.push(file.put(&batch)?);
        }
        let rows = Rows::Spilled(Arc::new(Spilled { schema: schema.clone(), blocks }));
        Ok(Self { schema, rows })
    }

    pub(super) fn row_count(&self) -> u64 {
        match &self.rows {
            Rows::Held(batches) => batches.iter().map(|batch| batch.num_rows() as u64).sum(),
            Rows::Spilled(spilled) => spilled.row_count() as u64,
        }
    }

    /// The query's own columns.
    pub(super) fn fields(&self) -> Fields {
        self.schema.fields()[..self.schema.fields().len() - 1].into()
    }

    /// Batches of the one column.
    pub(super) fn column(&self, index: usize) -> Batches {
        match &self.rows {
            Rows::Held(batches) => {
                stream_of(batches.clone()).map(move |batch| Ok(batch?.project(&[index])?)).boxed()
            }
            Rows::Spilled(spilled) => replay(spilled.blocks.clone(), Some(vec![index])),
        }
    }

    pub(super) fn relation(&self, run: &Run<'_>) -> Result<Relation> {
        let provider: Arc<dyn TableProvider> = match &self.rows {
            Rows::Held(batches) => {
                let tasks = among_tasks(batches, &run.state);
                Arc::new(MemTable::try_new(self.schema.clone(), tasks).map_err(from_datafusion)?)
            }
            Rows::Spilled(spilled) => spilled.clone(),
        };
        Ok(Relation::Table { provider, hidden: 1 })
    }
}

impl Spilled {
    fn row_count(&self) -> usize {
        self.blocks.iter().map(|block| block.rows).sum()
    }
}

#[async_trait]
impl TableProvider for Spilled {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let schema = datafusion::common::project_schema(&self.schema, projection)?;
        let (tasks, columns) = (among_tasks(&self.blocks, session), projection.cloned());
        let rows = Precision::Exact(self.row_count());
        Ok(Leaf::plan(schema, tasks.len(), rows, move |task| {
            Ok(replay(tasks[task].clone(), columns.clone()))
        }))
    }
}

/// At least one stretch of `items`, and no more than there are tasks.
fn among_tasks<T: Clone>(items: &[T], session: &dyn Session) -> Vec<Vec<T>> {
    let per_task = items.len().div_ceil(session.config().target_partitions()).max(1);
    let mut tasks: Vec<_> = items.chunks(per_task).map(<[_]>::to_vec).collect();
    tasks.resize(tasks.len().max(1), Vec::new());
    tasks
}

/// `SELECT * FROM relation`, and what the statement calls that relation.
pub(super) fn query_of(relation: &ast::TableFactor) -> Result<(ast::Query, Name)> {
    use ast::TableFactor::{Derived, NestedJoin, Table};
    let name = match relation {
        Table { alias: Some(alias), .. }
        | Derived { alias: Some(alias), .. }
        | NestedJoin { alias: Some(alias), .. } => Name::from_idents([&alias.name]),
        Table { name, .. } => name.into(),
        _ => Name { parts: vec!["#source".to_owned()], place: None },
    };
    if let Statement::Query(mut query) = rowmark_sql::parse("SELECT * FROM source")?
        && let ast::SetExpr::Select(select) = query.body.as_mut()
    {
        select.from = vec![ast::TableWithJoins { relation: relation.clone(), joins: Vec::new() }];
        return Ok((*query, name));
    }
    Err(Error::internal("a query did not parse as one"))
}
