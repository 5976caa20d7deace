//! `MERGE`: one join of the source with the target, in which each pair takes the first clause
//! that it meets.

mod sides;

use datafusion::logical_expr::expr::Case;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, ident, lit};
use itertools::Itertools;
use rowmark_spark::from_datafusion;
use rowmark_sql::{Merge, MergeAction, MergeRows, Name};
use rowmark_table::{Operation, Result};

use self::sides::Sides;
use super::keys::equated_columns;
use super::plan::{Action, Step, WritePlan};
use super::row::Row;
use super::target::{Target, columns_of};
use crate::run::Run;
use crate::scan::free_name;

struct Clause {
    rows: MergeRows,
    condition: Option<Expr>,
    action: Action,
    /// Empty unless the action writes a row.
    values: Row,
}

/// The statement calls the target `table`.
pub(super) async fn plan(
    run: &Run<'_>,
    target: &Target,
    table: &Name,
    merge: &Merge,
) -> Result<WritePlan> {
    let is_insert = |action: &_| matches!(action, MergeAction::Insert(_) | MergeAction::InsertAll);
    let only_inserts = merge.clauses.iter().all(|clause| is_insert(&clause.action));
    let mode = target.mode(run, if only_inserts { Operation::Insert } else { Operation::Merge })?;
    let sides = Sides::read(run, target, table, merge).await?;
    let target = &sides.target;
    let on = run.row_condition(&merge.on, &sides.both).await?;
    let mut clauses = Vec::new();
    for clause in &merge.clauses {
        clauses.push(sides.clause(clause).await.map_err(|error| error.at(clause.place))?);
    }

    let matched_by = equated_columns(target, &on);
    let joined = sides.join(on, &clauses).await?;
    let present = columns_of(&sides.source_plan).pop().unwrap_or(lit(true));
    let chosen = chosen_clause(&clauses, target.file.clone().is_null(), present.is_null());
    let name = free_name("#clause", joined.schema().fields().iter().map(|field| field.name()));
    let clause = ident(&name);
    let columns = columns_of(&joined).into_iter().chain([chosen.alias(name)]);
    let decided =
        LogicalPlanBuilder::from(joined).project(columns).and_then(LogicalPlanBuilder::build);

    let keep = must_match_once(&clauses).then(|| (lit(-1), Action::Keep.literal()));
    let actions = clauses
        .iter()
        .enumerate()
        .map(|(index, clause)| (lit(index as i32), clause.action.literal()));
    let action = case(Some(clause.clone()), actions.chain(keep), None);
    let values = written_values(&clauses, &clause);
    let step =
        Step::of_actions(run, target, decided.map_err(from_datafusion)?, action, values).await?;
    Ok(WritePlan {
        allows_repeats: !must_match_once(&clauses),
        changes_single_rows: !only_inserts,
        matched_by,
        source_rows: sides.source.row_count(),
        ..WritePlan::new(&target.target, Operation::Merge, mode).with_step(step)
    })
}

/// Whether it is an error for two source rows to match one target row. As in Spark it is, even if
/// only one of them meets a clause, unless it makes no difference which row matched.
fn must_match_once(clauses: &[Clause]) -> bool {
    let mut matched = clauses.iter().filter(|clause| clause.rows == MergeRows::Matched);
    matched.any(|clause| clause.action != Action::Delete || clause.condition.is_some())
}

/// The index of the clause that a pair takes: -1 for a matched pair that takes none, and NULL for
/// any other. No condition is evaluated for rows of another kind.
fn chosen_clause(clauses: &[Clause], lacks_target: Expr, lacks_source: Expr) -> Expr {
    let first_met = |rows: MergeRows, otherwise: Option<i32>| {
        let of_kind = clauses.iter().enumerate().filter(|(_, clause)| clause.rows == rows);
        let branches = of_kind.map(|(index, clause)| {
            (clause.condition.clone().unwrap_or(lit(true)), lit(index as i32))
        });
        case(None, branches, Some(lit(datafusion::common::ScalarValue::Int32(otherwise))))
    };
    let unmatched = [
        (lacks_target, first_met(MergeRows::NotMatched, None)),
        (lacks_source, first_met(MergeRows::NotMatchedBySource, None)),
    ];
    case(None, unmatched, Some(first_met(MergeRows::Matched, Some(-1))))
}

/// For each column, the value of the chosen clause. Empty if no clause writes.
fn written_values(clauses: &[Clause], chosen: &Expr) -> Row {
    let writing: Vec<_> =
        clauses.iter().enumerate().filter(|(_, clause)| !clause.values.is_empty()).collect();
    let value = |column: usize| match writing
        .iter()
        .map(|(_, clause)| &clause.values[column])
        .all_equal_value()
    {
        Ok(shared @ Expr::Column(_)) => shared.clone(),
        _ => {
            let branches = writing
                .iter()
                .map(|(index, clause)| (lit(*index as i32), clause.values[column].clone()));
            case(Some(chosen.clone()), branches, None)
        }
    };
    (0..writing.first().map_or(0, |(_, clause)| clause.values.len())).map(value).collect()
}

fn case(
    subject: Option<Expr>,
    branches: impl IntoIterator<Item = (Expr, Expr)>,
    otherwise: Option<Expr>,
) -> Expr {
    let branches: Vec<_> =
        branches.into_iter().map(|(when, then)| (Box::new(when), Box::new(then))).collect();
    match otherwise {
        Some(otherwise) if branches.is_empty() => otherwise,
        _ => Expr::Case(Case::new(subject.map(Box::new), branches, otherwise.map(Box::new))),
    }
}
