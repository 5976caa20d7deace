//! `UPDATE`.

use rowmark_sql::{Assignment, ast};
use rowmark_table::{Operation, Result, WriteMode};

use super::assignments::{Assigner, updated_row};
use super::keys::where_clause;
use super::patch::Patch;
use super::plan::{Action, Shape, Step, WritePlan, filtered};
use super::target::TargetRows;
use crate::run::Run;

pub(super) async fn plan(
    run: &Run<'_>,
    rows: &TargetRows,
    assignments: &[Assignment],
    condition: Option<&ast::Expr>,
) -> Result<WritePlan> {
    rows.target.check_removable()?;
    let mode = rows.target.mode(run, Operation::Update)?;
    let values = updated_row(&Assigner::new(run, rows, rows.plan.schema()), assignments).await?;
    let matching = filtered(rows.plan.clone(), where_clause(run, rows, condition).await?)?;
    let patch = match mode {
        WriteMode::CopyOnWrite => Patch::plan(run, rows, &values).await?,
        WriteMode::MergeOnRead => None,
    };
    let step = match patch {
        Some(_) => {
            let addresses = vec![rows.file.clone(), rows.position.clone()];
            Step::new(run, &rows.target, Shape::Dead, matching, addresses).await?
        }
        None => Step::of_actions(run, rows, matching, Action::Update.literal(), values).await?,
    };
    Ok(WritePlan { patch, ..WritePlan::new(&rows.target, Operation::Update, mode).with_step(step) })
}
