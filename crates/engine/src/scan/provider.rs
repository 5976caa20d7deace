//! A pinned snapshot as a DataFusion table.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use rowmark_spark::{Relation, from_datafusion, to_datafusion};
use rowmark_table::{Filter, LiveFile, Result, RowSet, ScanPlan, is_remote};

use super::columns::{Column, free_name, schema_of, with_padding};
use super::equality::EqualityIndex;
use super::pinned::Pinned;
use super::source::{Condition, Scan};
use super::to_filter::to_filter;

/// Conditions longer than this are cut short in `EXPLAIN`.
const MAX_CONDITION_TEXT: usize = 200;

#[derive(Debug)]
pub(crate) struct Provider {
    table: Arc<Pinned>,
    /// The table's columns first.
    columns: Vec<Column>,
    schema: SchemaRef,
    /// Narrows the table to these rows.
    only: Option<Vec<FileRows>>,
}

/// Some rows of one file.
#[derive(Clone, Debug)]
pub(crate) struct FileRows {
    pub(crate) file: LiveFile,
    /// Takes the place of the file's vector and position deletes.
    pub(crate) except: Arc<RowSet>,
}

impl Provider {
    /// Offers the table's columns, its metadata columns, and then `extra`.
    pub(crate) fn new(table: &Arc<Pinned>, extra: Vec<Column>) -> Arc<Self> {
        let columns = joined(Column::all_of(table.info()), extra);
        let schema = with_padding(schema_of(&columns, &table.flavor), table.info());
        Arc::new(Self { table: table.clone(), columns, schema, only: None })
    }

    /// Offers the table's columns and then `extra`, of `rows` alone.
    pub(crate) fn only(table: &Arc<Pinned>, extra: Vec<Column>, rows: Vec<FileRows>) -> Arc<Self> {
        let columns =
            joined(table.info().schema.fields.iter().map(Column::stored).collect(), extra);
        let schema = schema_of(&columns, &table.flavor);
        Arc::new(Self { table: table.clone(), columns, schema, only: Some(rows) })
    }

    pub(crate) fn relation(self: &Arc<Self>) -> Relation {
        let hidden = self.columns.len() - self.table.info().schema.fields.len();
        Relation::Table { provider: self.clone(), hidden }
    }

    /// What statistics can tell about the conjunction of `predicates`.
    pub(crate) fn filter(&self, predicates: &[Expr]) -> Filter {
        Filter::And(
            predicates.iter().map(|predicate| to_filter(predicate, &self.columns)).collect(),
        )
    }

    /// A scan of exactly the files of `plan`.
    pub(crate) fn scan_files(
        &self,
        session: &dyn Session,
        plan: ScanPlan,
        output: Vec<Column>,
        predicates: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let table = &self.table;
        let conditions = predicates.iter().map(|predicate| self.condition(session, predicate));
        let conditions = conditions.collect::<Result<Vec<_>>>()?;
        let used = output.iter().chain(conditions.iter().flat_map(|condition| &condition.columns));
        for field in used.filter_map(Column::field) {
            field.check_supported().map_err(|error| error.context(&table.info().name))?;
        }

        table.progress.rows_to_scan.add(plan.files.iter().map(|live| live.file.row_count).sum());
        let left_out = |rows: &FileRows| (rows.file.file.path.clone(), rows.except.clone());
        let scan = Scan {
            table_name: table.info().name.clone(),
            table_schema: table.info().schema.clone(),
            naming: table.naming(),
            flavor: table.flavor.clone(),
            equality: EqualityIndex::new(plan.files.iter(), &table.env.memory),
            is_drivers_own: table.info().location.is_empty()
                && !plan.files.iter().all(|live| is_remote(&live.file.path)),
            files: table.number(plan.files),
            files_pruned: plan.files_pruned,
            dead_rows: self.only.iter().flatten().map(left_out).collect(),
            output_schema: schema_of(&output, &table.flavor),
            output,
            filter: Filter::And(
                conditions.iter().map(|condition| condition.filter.clone()).collect(),
            ),
            conditions,
            env: table.env.clone(),
            progress: table.progress.clone(),
        };
        Ok(scan.into_plan(session.config().target_partitions(), limit))
    }

    fn condition(&self, session: &dyn Session, predicate: &Expr) -> Result<Condition> {
        let predicate = unnormalize_col(predicate.clone());
        let names = predicate.column_refs();
        let is_used = |column: &&Column| names.iter().any(|used| used.name == column.name);
        let columns: Vec<Column> = self.columns.iter().filter(is_used).cloned().collect();
        let schema = schema_of(&columns, &self.table.flavor);

        let mut text = predicate.human_display().to_string();
        if let Some((cut, _)) = text.char_indices().nth(MAX_CONDITION_TEXT) {
            text.replace_range(cut.., "...");
        }
        let filter = to_filter(&predicate, &self.columns);
        let expr = DFSchema::try_from(schema.clone())
            .and_then(|input| session.create_physical_expr(predicate, &input))
            .map_err(from_datafusion)?;
        Ok(Condition { text, filter, expr, columns, schema })
    }
}

#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| {
            let needs_more_than_the_row = filter.exists(|part| {
                Ok(matches!(
                    part,
                    Expr::Exists(_)
                        | Expr::InSubquery(_)
                        | Expr::ScalarSubquery(_)
                        | Expr::SetComparison(_)
                        | Expr::OuterReferenceColumn(..)
                ))
            })?;
            Ok(if needs_more_than_the_row || filter.is_volatile() {
                TableProviderFilterPushDown::Unsupported
            } else {
                TableProviderFilterPushDown::Exact
            })
        };
        filters.iter().map(support).collect()
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let output = match projection {
            Some(indices) => indices.iter().map(|index| self.columns[*index].clone()).collect(),
            None => self.columns.clone(),
        };
        let plan = match &self.only {
            Some(rows) => {
                ScanPlan { files: rows.iter().map(|it| it.file.clone()).collect(), files_pruned: 0 }
            }
            None => self.table.plan(&self.filter(filters)).await.map_err(to_datafusion)?,
        };
        self.scan_files(session, plan, output, filters, limit).map_err(to_datafusion)
    }
}

fn joined(mut columns: Vec<Column>, extra: Vec<Column>) -> Vec<Column> {
    for column in extra {
        let name = free_name(&column.name, columns.iter().map(|taken| &taken.name));
        columns.push(Column { name, ..column });
    }
    columns
}
