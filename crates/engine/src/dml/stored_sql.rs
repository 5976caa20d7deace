//! The SQL that a table stores: its constraints, and the formulas of its columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, LogicalTableSource,
};
use datafusion::physical_plan::PhysicalExpr;
use itertools::Itertools;
use rowmark_spark::{Relation, StructMatch, evaluator, from_datafusion};
use rowmark_sql::{Name, ast, names_in, parse_expression};
use rowmark_table::{Constraint, Error, Field, Result, TableInfo, Type};

use crate::run::Run;
use crate::scan::with_padding;

/// What the planner calls the row. Other engines call it nothing.
const ROW: &str = "#row";

/// A value is cut short here in a message.
const MAX_SHOWN_CHARS: usize = 80;

/// Plans expressions over one row of a table.
pub(super) struct RowScope<'a> {
    run: &'a Run<'a>,
    table: &'a str,
    /// The table's columns, as batches have them.
    pub(super) columns: SchemaRef,
    names: DFSchemaRef,
}

/// An expression that is ready for batches of a table's columns.
pub(super) struct RowFunction {
    expr: Arc<dyn PhysicalExpr>,
    /// The indices of the columns that it reads.
    pub(super) inputs: Vec<usize>,
    /// What messages call it.
    title: String,
}

impl<'a> RowScope<'a> {
    pub(super) fn new(run: &'a Run<'a>, info: &'a TableInfo) -> Result<Self> {
        let columns = Arc::new(Schema::new(run.flavor().fields(&info.schema.fields)));
        let columns = with_padding(columns, info);
        let source = Arc::new(LogicalTableSource::new(columns.clone()));
        let plan: LogicalPlan = LogicalPlanBuilder::scan("row", source, None)
            .and_then(LogicalPlanBuilder::build)
            .map_err(from_datafusion)?;
        let name = Name { parts: vec![ROW.to_owned()], place: None };
        let names = run.planner().scope(Relation::Plan(plan), &name)?.schema().clone();
        Ok(Self { run, table: &info.name, columns, names })
    }

    pub(super) async fn constraint(&self, constraint: &Constraint) -> Result<RowFunction> {
        let Constraint { name, condition } = constraint;
        let planned = async {
            self.run.planner().ignoring_case().condition(&parse(condition)?, &self.names).await
        };
        self.function(planned.await, format!("{name} of {} ({condition})", self.table))
    }

    /// The value of the generated column `field`.
    pub(super) async fn generator(&self, field: &Field, sql: &str) -> Result<RowFunction> {
        let title = format!("the generated column `{}` of {} ({sql})", field.name, self.table);
        self.function(stored_value(self.run, sql, &self.names, field).await, title)
    }

    /// Spark commits to no table in which a generated column's expression has another type.
    pub(super) async fn check_type(&self, field: &Field, sql: &str) -> Result<()> {
        let value = self.run.planner().ignoring_case().expr(&parse(sql)?, &self.names).await?;
        let found = Type::from_arrow(&value.get_type(&self.names).map_err(from_datafusion)?)?;
        let (name, wanted) = (&field.name, &field.data_type);
        if self.run.flavor().data_type(&found).equals_datatype(&self.run.flavor().data_type(wanted))
        {
            return Ok(());
        }
        let message = format!("the generated column `{name}` is {wanted}, but {sql} is {found}");
        Err(Error::invalid(message).with_hint(format!("write CAST({sql} AS {wanted})")))
    }

    fn function(&self, planned: Result<Expr>, title: String) -> Result<RowFunction> {
        let ready = planned.and_then(|planned| {
            if planned.is_volatile() || has_subquery(&planned) {
                return Err(Error::invalid("it must be deterministic, and have no subquery"));
            }
            let read = planned.column_refs();
            let inputs = self.names.columns().iter().positions(|it| read.contains(it)).collect();
            Ok((evaluator(planned, &self.names, &self.run.state).map_err(from_datafusion)?, inputs))
        });
        let (expr, inputs) = ready.map_err(|error| error.unplaced().context(&title))?;
        Ok(RowFunction { expr, inputs, title })
    }
}

impl RowFunction {
    pub(super) fn evaluate(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        let values = self.expr.evaluate(rows).and_then(|it| it.into_array(rows.num_rows()));
        values.map_err(|error| from_datafusion(error).unplaced().context(&self.title))
    }

    /// Fails unless the function, which is a condition, is TRUE for all of `rows`.
    pub(super) fn check(&self, rows: &RecordBatch) -> Result<()> {
        let outcomes = self.evaluate(rows)?;
        let outcomes = outcomes
            .as_boolean_opt()
            .ok_or_else(|| Error::internal("a condition is no boolean"))?;
        match outcomes.iter().position(|outcome| outcome != Some(true)) {
            Some(row) => Err(self.violation(rows, row, None)),
            None => Ok(()),
        }
    }

    /// Shows the values that the function reads in `row`, and that of the column `also`.
    pub(super) fn violation(&self, rows: &RecordBatch, row: usize, also: Option<usize>) -> Error {
        let options = FormatOptions::new().with_null("NULL");
        let shown = |index: usize| {
            let formatter = ArrayFormatter::try_new(rows.column(index), &options).ok()?;
            let mut value = formatter.value(row).try_to_string().ok()?;
            if let Some((cut, _)) = value.char_indices().nth(MAX_SHOWN_CHARS) {
                value.replace_range(cut.., "...");
            }
            Some(format!("{} = {value}", rows.schema_ref().field(index).name()))
        };
        let values = self.inputs.iter().copied().chain(also).filter_map(shown).join(", ");
        let row =
            if values.is_empty() { "every row".into() } else { format!("a row with {values}") };
        Error::invalid(format!("{} is violated by {row}", self.title))
    }
}

/// The value of `sql`, which reads the columns of `names`, in the type of `field`.
pub(super) async fn stored_value(
    run: &Run<'_>,
    sql: &str,
    names: &DFSchema,
    field: &Field,
) -> Result<Expr> {
    let planner = run.planner().ignoring_case();
    let value = planner.expr(&parse(sql)?, names).await?;
    planner.assign_parsing(value, names, field, StructMatch::ByPosition)
}

fn parse(sql: &str) -> Result<ast::Expr> {
    let parsed = parse_expression(sql)?;
    if names_in(&parsed).iter().any(|path| path.len() > 1 && path[0].eq_ignore_ascii_case(ROW)) {
        return Err(Error::invalid(format!("there is no column `{ROW}`")));
    }
    Ok(parsed)
}

pub(super) fn has_subquery(expr: &Expr) -> bool {
    use Expr::{Exists, InSubquery, ScalarSubquery, SetComparison};
    let is_subquery = |part: &Expr| {
        matches!(part, Exists(_) | InSubquery(_) | ScalarSubquery(_) | SetComparison(_))
    };
    !matches!(expr.exists(|part| Ok(is_subquery(part))), Ok(false))
}
