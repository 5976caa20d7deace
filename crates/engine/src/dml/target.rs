//! The table that a statement writes to.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::logical_expr::{Expr, LogicalPlan};
use rowmark_spark::StructMatch;
use rowmark_sql::{Name, ast};
use rowmark_table::{
    AsOf, Error, Field, Filter, LiveFile, Operation, Result, Snapshot, TableInfo, WriteMode,
    WriteRules,
};

use super::stored_sql::has_subquery;
use crate::Source;
use crate::run::Run;
use crate::scan::{Column, ColumnKind, Pinned, Provider, is_widened_to};
use crate::write::FileSpec;

#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) table: Arc<Pinned>,
    pub(crate) snapshot: Arc<dyn Snapshot>,
    pub(crate) rules: WriteRules,
}

/// The target's rows as a relation, each with its address.
pub(super) struct TargetRows {
    pub(super) target: Target,
    /// What the statement calls the table: its alias, or else its name.
    pub(super) qualifier: Name,
    pub(super) provider: Arc<Provider>,
    pub(super) plan: LogicalPlan,
    /// One for each of the table's columns.
    pub(super) columns: Vec<Expr>,
    pub(super) file: Expr,
    pub(super) position: Expr,
    pub(super) row_id: Option<Expr>,
}

impl Target {
    pub(super) fn new(run: &Run<'_>, table: Arc<Pinned>) -> Result<Self> {
        let snapshot =
            table.snapshot().ok_or_else(|| Error::internal("a target has no snapshot"))?.clone();
        let rules = snapshot.write_rules()?;
        run.placer().inspect(|placer| placer.stage_in(&rules.layout.folder));
        Ok(Self { rules, snapshot, table })
    }

    pub(crate) async fn named(run: &Run<'_>, name: &Name) -> Result<Self> {
        let target = async {
            match run.context.resolver.resolve(name).await? {
                Source::Table { id, table } => {
                    Self::new(run, run.pin(&id, table.as_ref(), &AsOf::Head).await?)
                }
                Source::Metadata { .. } => Err(Error::invalid(format!(
                    "{name} is a metadata table, and can only be queried"
                ))),
                Source::View(_) | Source::Changes(_) => {
                    Err(Error::invalid(format!("{name} is a view, and only tables can be changed")))
                }
                Source::Files(_) | Source::Frame(_) => Err(Error::invalid(format!(
                    "{name} is not a table, and only tables can be changed"
                ))
                .with_hint("load it with CREATE TABLE ... AS SELECT")),
            }
        };
        target.await.map_err(|error| error.at(name.place))
    }

    pub(crate) fn info(&self) -> &TableInfo {
        self.snapshot.info()
    }

    pub(super) fn fields(&self) -> &[Field] {
        &self.info().schema.fields
    }

    /// How `operation` records the rows that it kills.
    pub(super) fn mode(&self, run: &Run<'_>, operation: Operation) -> Result<WriteMode> {
        match (self.rules.mode(operation, run.settings.write_mode), &self.rules.marks_refusal) {
            (WriteMode::MergeOnRead, Some(refusal)) => Err(refusal.clone()),
            (mode, _) => Ok(mode),
        }
    }

    pub(super) fn check_removable(&self) -> Result<()> {
        self.rules.removal_refusal.clone().map_or(Ok(()), Err)
    }

    pub(super) fn has_present_spec(&self, live: &LiveFile) -> bool {
        live.file.partition.spec.id == self.info().partition_spec.id
    }

    /// For rows that have the table's columns, and perhaps their lineage.
    pub(crate) fn file_spec(&self, run: &Run<'_>, with_lineage: bool) -> Result<Arc<FileSpec>> {
        let lineage = self.info().row_lineage.iter().filter(|_| with_lineage);
        let lineage = lineage.flat_map(|lineage| [&lineage.row_id, &lineage.last_updated]);
        let (layout, progress) = (self.rules.layout.clone(), run.context.progress.clone());
        FileSpec::new(self.info(), lineage.cloned().collect(), layout, &run.env, progress)
    }

    /// `value`, an expression over `schema`, in the type of `field`.
    pub(super) fn assign(
        &self,
        run: &Run<'_>,
        value: Expr,
        schema: &DFSchema,
        field: &Field,
        structs: StructMatch,
    ) -> Result<Expr> {
        match self.rules.parses_strings {
            true => run.planner().assign_parsing(value, schema, field, structs),
            false => run.planner().assign(value, schema, field, structs),
        }
    }

    /// The address of a row.
    pub(crate) fn address_columns() -> Vec<Column> {
        vec![
            Column::new("#file", ColumnKind::FileNumber),
            Column::new("#pos", ColumnKind::Position),
        ]
    }

    /// The lineage that a row takes along to a new file, if the table keeps any.
    pub(super) fn lineage_columns(&self) -> Vec<Column> {
        self.info()
            .row_lineage
            .iter()
            .flat_map(|lineage| {
                [
                    Column::new("#row_id", ColumnKind::RowId(lineage.row_id.clone())),
                    Column::new(
                        "#last_updated",
                        ColumnKind::LastUpdated(lineage.last_updated.clone()),
                    ),
                ]
            })
            .collect()
    }

    /// What statistics and partition values can tell about `condition`.
    pub(crate) async fn filter(
        &self,
        run: &Run<'_>,
        name: &Name,
        condition: &ast::Expr,
    ) -> Result<Filter> {
        let rows = self.rows(run, name)?;
        let condition = run.row_condition(condition, rows.plan.schema()).await?;
        if has_subquery(&condition) {
            return Err(Error::invalid("a condition that selects files cannot have a subquery"));
        }
        Ok(rows.provider.filter(&[condition]))
    }

    pub(super) fn rows(&self, run: &Run<'_>, qualifier: &Name) -> Result<TargetRows> {
        let extra = [Self::address_columns(), self.lineage_columns()].concat();
        let extra_count = extra.len();
        let provider = Provider::new(&self.table, extra);
        let plan = run.planner().scope(provider.relation(), qualifier)?;

        let mut columns = columns_of(&plan);
        let mut extra = columns.split_off(columns.len() - extra_count).into_iter();
        columns.truncate(self.fields().len());
        let (Some(file), Some(position), row_id) = (extra.next(), extra.next(), extra.next())
        else {
            return Err(Error::internal("a target lost its addresses"));
        };
        Ok(TargetRows {
            target: self.clone(),
            qualifier: qualifier.clone(),
            provider,
            plan,
            columns,
            file,
            position,
            row_id,
        })
    }
}

impl TargetRows {
    /// The column of the table whose values `expr` has, unchanged.
    pub(super) fn column_behind(&self, expr: &Expr) -> Option<(&Expr, &Field)> {
        match expr {
            Expr::Cast(cast) => self
                .column_behind(&cast.expr)
                .filter(|(_, field)| is_widened_to(&field.data_type, cast.field.data_type())),
            _ => self.columns.iter().zip(self.target.fields()).find(|(column, _)| *column == expr),
        }
    }
}

pub(super) fn columns_of(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}
