//! A query that is read once and kept, so that pruning and joining see the same rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use datafusion::datasource::MemTable;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use itertools::Itertools;
use rowmark_spark::{Relation, from_datafusion};
use rowmark_sql::{Name, Statement, ast};
use rowmark_table::{Error, Result};

use crate::arrays::{batch_of, compacted};
use crate::run::Run;
use crate::scan::free_name;

/// The query's rows, each with one more column that is TRUE: after an outer join, it tells a row
/// of NULLs from no row.
pub(super) struct Buffered {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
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

        let mut batches = Vec::new();
        let mut stream = execute_stream(plan, run.task_context()).map_err(from_datafusion)?;
        while let Some(batch) = stream.try_next().await.map_err(from_datafusion)? {
            let present: ArrayRef = Arc::new(BooleanArray::from(vec![true; batch.num_rows()]));
            let columns = batch.columns().iter().map(compacted).chain([present]).collect();
            batches.push(batch_of(&schema, columns, batch.num_rows())?);
        }
        Ok(Self { schema, batches })
    }

    pub(super) fn row_count(&self) -> u64 {
        self.batches.iter().map(|batch| batch.num_rows() as u64).sum()
    }

    /// The query's own columns.
    pub(super) fn fields(&self) -> Fields {
        self.schema.fields()[..self.schema.fields().len() - 1].into()
    }

    pub(super) fn column(&self, index: usize) -> Vec<ArrayRef> {
        self.batches.iter().map(|batch| batch.column(index).clone()).collect()
    }

    pub(super) fn relation(&self, run: &Run<'_>) -> Result<Relation> {
        let per_task = self.batches.len().div_ceil(run.state.config().target_partitions()).max(1);
        let mut tasks: Vec<_> = self.batches.chunks(per_task).map(<[_]>::to_vec).collect();
        tasks.resize(tasks.len().max(1), Vec::new());
        let table = MemTable::try_new(self.schema.clone(), tasks).map_err(from_datafusion)?;
        Ok(Relation::Table { provider: Arc::new(table), hidden: 1 })
    }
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
