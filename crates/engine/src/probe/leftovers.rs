//! The strings in a file's columns that the table does not have: dropped ones, or a stranger's.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use itertools::Itertools;
use rowmark_spark::from_datafusion;
use rowmark_table::{DataFile, Result};

use super::{Probe, is_lasting};
use crate::files::pin_one;
use crate::scan::{Footer, Provider, StoredColumn};
use crate::spill::in_our_terms;

type Visit<'a> = dyn FnMut(&str) + Send + 'a;

impl Probe<'_> {
    /// Whether the file has none of the table's columns, as after a `REPLACE` that gave them new ids.
    pub async fn has_only_leftovers(&self, file: &DataFile) -> Result<bool> {
        let columns = self.columns_in(file).await?;
        Ok(!columns.is_empty() && columns.iter().all(|column| self.is_lost(column)))
    }

    /// Returns `false` if there are such columns, and they cannot be read.
    pub async fn visit_leftovers(&self, file: &DataFile, visit: &mut Visit<'_>) -> Result<bool> {
        let columns = self.columns_in(file).await?;
        let wanted =
            columns.iter().enumerate().filter(|(_, it)| self.has_leftovers(it)).collect_vec();
        match self.read_leftovers(file, &wanted, visit).await {
            Err(error) if is_lasting(&error) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    async fn columns_in(&self, file: &DataFile) -> Result<Vec<StoredColumn>> {
        let naming = self.head.beside(self.info.clone(), Vec::new(), None).naming();
        match Footer::load(&self.run.env, file).await.and_then(|it| it.columns(&naming)) {
            // That shows when its rows are read.
            Err(error) if is_lasting(&error) => Ok(Vec::new()),
            columns => columns,
        }
    }

    fn is_lost(&self, column: &StoredColumn) -> bool {
        column.id.is_none_or(|id| self.info.schema.field(id).is_none())
    }

    async fn read_leftovers(
        &self,
        file: &DataFile,
        wanted: &[(usize, &StoredColumn)],
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        let (run, table) = (&self.run, pin_one(&self.run, &file.path, file.size).await?);
        let rows = run.planner().scope(Provider::new(&table, Vec::new()).relation(), self.name)?;
        let all = rows.schema().columns();
        let columns =
            wanted.iter().filter_map(|(index, _)| all.get(*index)).cloned().map(Expr::Column);
        let rows = LogicalPlanBuilder::from(rows).project(columns).map_err(from_datafusion)?;
        let mut batches =
            in_our_terms(execute_stream(run.physical(rows.plan()).await?, run.task_context()))?;
        while let Some(batch) = batches.try_next().await? {
            for (values, (_, stored)) in batch.columns().iter().zip(wanted) {
                self.walk(values, stored, visit);
            }
        }
        Ok(())
    }

    fn has_leftovers(&self, column: &StoredColumn) -> bool {
        let is_string =
            matches!(column.data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View);
        is_string && self.is_lost(column)
            || column.children.iter().any(|child| self.has_leftovers(child))
    }

    fn walk(&self, values: &ArrayRef, stored: &StoredColumn, visit: &mut Visit<'_>) {
        let children = match values.data_type() {
            _ if !self.has_leftovers(stored) => return,
            DataType::Struct(_) => values.as_struct().columns().to_vec(),
            DataType::List(_) => vec![values.as_list::<i32>().values().clone()],
            DataType::Map(..) => values.as_map().entries().columns().to_vec(),
            _ => {
                return values
                    .as_string_view_opt()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .dedup()
                    .for_each(visit);
            }
        };
        children
            .iter()
            .zip(&stored.children)
            .for_each(|(values, stored)| self.walk(values, stored, visit));
    }
}
