//! What every write statement is planned into.

use std::fmt;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use datafusion::physical_plan::ExecutionPlan;
use rowmark_spark::from_datafusion;
use rowmark_table::{LiveFile, Operation, Result, WriteMode};

use super::patch::Patch;
use super::row::Row;
use super::target::{Target, TargetRows, columns_of};
use crate::remote::Remote;
use crate::run::Run;
use crate::write::sort_keys;

pub(crate) struct WritePlan {
    pub(crate) target: Target,
    pub(super) operation: Operation,
    pub(super) mode: WriteMode,
    /// Files whose every row dies, as their metadata shows.
    pub(super) dropped: Vec<LiveFile>,
    /// Whether each partition that gets new rows loses its old ones.
    pub(super) replaces_partitions: bool,
    /// Whether the steps may act on one row of the table more than once.
    pub(super) allows_repeats: bool,
    /// Whether the statement may delete or update rows one by one, as opposed to whole partitions.
    pub(super) changes_single_rows: bool,
    /// The size of a `MERGE`'s source.
    pub(super) source_rows: u64,
    /// The target's columns that a `MERGE` compares with its source's.
    pub(super) matched_by: Vec<(String, i32)>,
    /// If there is one, the steps only find the rows that it changes.
    pub(super) patch: Option<Patch>,
    pub(crate) steps: Vec<Step>,
}

/// A query, and what becomes of its rows.
pub(crate) struct Step {
    pub(crate) rows: Arc<dyn ExecutionPlan>,
    pub(super) shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) enum Shape {
    /// The file and position of a row that dies.
    Dead,
    /// A new [`Row`].
    New,
    /// The columns of a row that goes to a new file unchanged, and any more that the file has.
    Copied,
    /// An [`Action`], the file and position of the row that it acts on, and then, unless no action
    /// writes, the [`Row`] to write and its lineage.
    Actions,
}

/// A row whose action is NULL is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub(super) enum Action {
    /// Leaves a matched row alone; a second match is still an error.
    Keep,
    Delete,
    Update,
    Insert,
    /// For a row that no row of a `MERGE`'s source matches.
    DeleteUnmatched,
    UpdateUnmatched,
}

/// The columns before the row to write, in [`Shape::Actions`].
pub(super) const ACTION_COLUMNS: usize = 3;

impl WritePlan {
    pub(super) fn new(target: &Target, operation: Operation, mode: WriteMode) -> Self {
        Self {
            target: target.clone(),
            operation,
            mode,
            dropped: Vec::new(),
            replaces_partitions: false,
            allows_repeats: false,
            changes_single_rows: matches!(operation, Operation::Delete | Operation::Update),
            source_rows: 0,
            matched_by: Vec::new(),
            patch: None,
            steps: Vec::new(),
        }
    }

    pub(super) fn has(&self, shape: Shape) -> bool {
        self.steps.iter().any(|step| step.shape == shape)
    }

    pub(super) fn writes_rows(&self) -> bool {
        self.steps.iter().any(Step::writes_rows)
    }

    #[must_use]
    pub(super) fn with_step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}

impl Step {
    /// The step that gives `columns` for each row of `input`, in the table's sort order.
    pub(super) async fn new(
        run: &Run<'_>,
        target: &Target,
        shape: Shape,
        input: LogicalPlan,
        columns: Vec<Expr>,
    ) -> Result<Self> {
        let first_value = match shape {
            Shape::Dead => columns.len(),
            Shape::New | Shape::Copied => 0,
            Shape::Actions => ACTION_COLUMNS,
        };
        // Fresh names: a table's own may differ only by case, or be those of the input.
        let named = columns
            .into_iter()
            .enumerate()
            .map(|(index, column)| column.alias(format!("#{index}")));
        let mut plan = LogicalPlanBuilder::from(input).project(named).map_err(from_datafusion)?;
        let values = columns_of(plan.plan()).split_off(first_value);
        if !values.is_empty() {
            let keys = sort_keys(target.info(), &target.info().sort_order.fields, &values)?;
            if !keys.is_empty() {
                plan = plan.sort(keys).map_err(from_datafusion)?;
            }
        }
        // On a cluster, each task sorts the rows of its own files.
        Ok(Self { rows: Remote::unmerged(run.physical_to_write(plan.plan()).await?), shape })
    }

    pub(super) fn writes_rows(&self) -> bool {
        match self.shape {
            Shape::Dead => false,
            Shape::New | Shape::Copied => true,
            Shape::Actions => self.rows.schema().fields().len() > ACTION_COLUMNS,
        }
    }

    /// A step of [`Shape::Actions`]. `values` is empty if no action writes a row.
    pub(super) async fn of_actions(
        run: &Run<'_>,
        rows: &TargetRows,
        input: LogicalPlan,
        action: Expr,
        values: Row,
    ) -> Result<Self> {
        // An updated row keeps its id, and inherits this commit's sequence number.
        let lineage = rows.row_id.clone().filter(|_| !values.is_empty());
        let lineage =
            lineage.into_iter().flat_map(|row_id| [row_id, lit(ScalarValue::Int64(None))]);
        let columns = [action, rows.file.clone(), rows.position.clone()]
            .into_iter()
            .chain(values)
            .chain(lineage);
        Self::new(run, &rows.target, Shape::Actions, input, columns.collect()).await
    }
}

impl Action {
    /// In the order of their codes.
    pub(super) const ALL: [Self; 6] = [
        Self::Keep,
        Self::Delete,
        Self::Update,
        Self::Insert,
        Self::DeleteUnmatched,
        Self::UpdateUnmatched,
    ];

    pub(super) fn writes(self) -> bool {
        matches!(self, Self::Update | Self::Insert | Self::UpdateUnmatched)
    }

    pub(super) fn literal(self) -> Expr {
        lit(self as i8)
    }
}

/// The heading of `EXPLAIN`.
impl fmt::Display for WritePlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (table, mode) = (&self.target.info().name, self.mode);
        match self.operation {
            Operation::Define | Operation::Insert => write!(f, "Insert into {table}")?,
            Operation::Overwrite => write!(f, "Overwrite {table}")?,
            Operation::Delete => write!(f, "Delete from {table} ({mode})")?,
            Operation::Update => write!(f, "Update {table} ({mode})")?,
            Operation::Merge => write!(f, "Merge into {table} ({mode})")?,
            other => write!(f, "{other:?} {table}")?,
        }
        if self.patch.is_some() {
            write!(f, "\n  rows change in place: other columns are copied undecoded")?;
        }
        if !self.dropped.is_empty() {
            write!(f, "\n  whole files dropped unread: {}", self.dropped.len())?;
        }
        Ok(())
    }
}

pub(super) fn filtered(input: LogicalPlan, condition: Option<Expr>) -> Result<LogicalPlan> {
    let Some(condition) = condition else { return Ok(input) };
    LogicalPlanBuilder::from(input)
        .filter(condition)
        .and_then(LogicalPlanBuilder::build)
        .map_err(from_datafusion)
}
