//! `MERGE`: one join of the source with the target, in which each pair takes the first clause
//! that it meets.

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, JoinType};
use datafusion::logical_expr::expr::Case;
use datafusion::logical_expr::utils::disjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ident, lit};
use itertools::Itertools;
use rowmark_spark::{StructMatch, from_datafusion};
use rowmark_sql::{Merge, MergeAction, MergeClause, MergeRows};
use rowmark_table::{Error, Field, Operation, Result};

use super::assignments::{inserted_row, updated_row};
use super::buffered::{Buffered, query_of};
use super::keys::match_filter;
use super::plan::{Action, Step, WritePlan, filtered};
use super::target::{TargetRows, columns_of};
use crate::run::Run;
use crate::scan::free_name;

/// The two sides of the join, before it is known which rows it has to keep.
struct Sides<'a> {
    run: &'a Run<'a>,
    target: &'a TargetRows,
    source: Buffered,
    source_plan: LogicalPlan,
    both: DFSchema,
}

struct Clause {
    rows: MergeRows,
    condition: Option<Expr>,
    action: Action,
    /// The row to write, if the action writes one.
    values: Vec<Expr>,
}

pub(super) async fn plan(run: &Run<'_>, target: &TargetRows, merge: &Merge) -> Result<WritePlan> {
    let only_inserts = merge.clauses.iter().all(|clause| clause.rows == MergeRows::NotMatched);
    let mode =
        target.target.mode(run, if only_inserts { Operation::Insert } else { Operation::Merge })?;
    let sides = Sides::read(run, target, merge).await?;
    let on = run.row_condition(&merge.on, &sides.both).await?;
    let mut clauses = Vec::new();
    for clause in &merge.clauses {
        clauses.push(sides.clause(clause).await.map_err(|error| error.at(clause.place))?);
    }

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
    let values = written_values(&clauses, &clause, target.columns.len());
    let step =
        Step::of_actions(run, target, decided.map_err(from_datafusion)?, action, values).await?;
    let mut plan = WritePlan::new(&target.target, Operation::Merge, mode).with_step(step);
    plan.allows_repeats = !must_match_once(&clauses);
    Ok(plan)
}

impl<'a> Sides<'a> {
    async fn read(run: &'a Run<'a>, target: &'a TargetRows, merge: &Merge) -> Result<Self> {
        let (query, name) = query_of(&merge.source)?;
        let case = run.settings.semantics.case;
        let is_same_name = name.parts.len() == target.qualifier.parts.len()
            && name
                .parts
                .iter()
                .zip(&target.qualifier.parts)
                .all(|(ours, theirs)| case.same(ours, theirs));
        if is_same_name {
            return Err(Error::invalid(format!(
                "the target and the source are both called {name}"
            ))
            .with_hint("give one of them another alias")
            .at(name.place));
        }
        let source = Buffered::read(run, &run.query(&query).await?).await?;
        let source_plan = run.planner().scope(source.relation(run)?, &name)?;
        let both = source_plan.schema().join(target.plan.schema()).map_err(from_datafusion)?;
        Ok(Self { run, target, source, source_plan, both })
    }

    /// A clause sees only the side or sides that its rows have.
    async fn clause(&self, clause: &MergeClause) -> Result<Clause> {
        let Self { run, target, .. } = self;
        let schema = match clause.rows {
            MergeRows::Matched => &self.both,
            MergeRows::NotMatched => self.source_plan.schema(),
            MergeRows::NotMatchedBySource => target.plan.schema(),
        };
        let condition = match &clause.condition {
            Some(condition) => Some(run.row_condition(condition, schema).await?),
            None => None,
        };
        let (action, values) = match &clause.action {
            MergeAction::Delete => (Action::Delete, Vec::new()),
            MergeAction::Update(assignments) => {
                (Action::Update, updated_row(run, target, assignments, schema).await?)
            }
            MergeAction::Insert(assignments) => {
                (Action::Insert, inserted_row(run, target, assignments, schema).await?)
            }
            MergeAction::UpdateAll => (Action::Update, self.source_row()?),
            MergeAction::InsertAll => (Action::Insert, self.source_row()?),
        };
        Ok(Clause { rows: clause.rows, condition, action, values })
    }

    /// What `*` stands for: the source's column of the same name, for each of the table's.
    fn source_row(&self) -> Result<Vec<Expr>> {
        let (columns, case) = (columns_of(&self.source_plan), self.run.settings.semantics.case);
        let value = |field: &Field| {
            let name = &field.name;
            match self.source.names().positions(|theirs| case.same(theirs, name)).at_most_one() {
                Ok(Some(index)) => self.run.planner().assign(
                    columns[index].clone(),
                    self.source_plan.schema(),
                    field,
                    StructMatch::ByName,
                ),
                Ok(None) => Err(Error::invalid(format!(
                    "`*` needs the column `{name}`, which the source lacks"
                ))
                .with_hint("add it to the source, or list the columns")),
                Err(_) => Err(Error::invalid(format!(
                    "`*` is ambiguous: the source has `{name}` more than once"
                ))),
            }
        };
        self.target.target.fields().iter().map(value).collect()
    }

    /// The source is on the left, where a hash join builds, and the target streams past it.
    async fn join(&self, on: Expr, clauses: &[Clause]) -> Result<LogicalPlan> {
        let of_kind = |rows: MergeRows| clauses.iter().filter(move |clause| clause.rows == rows);
        let join_type = match (
            of_kind(MergeRows::NotMatched).count(),
            of_kind(MergeRows::NotMatchedBySource).count(),
        ) {
            (0, 0) => JoinType::Inner,
            (_, 0) => JoinType::Left,
            (0, _) => JoinType::Right,
            (_, _) => JoinType::Full,
        };

        // A target row matters if it may be matched, or may meet a clause for unmatched rows.
        let if_unmatched: Option<Vec<Expr>> = of_kind(MergeRows::NotMatchedBySource)
            .map(|clause| clause.condition.clone().filter(is_harmless))
            .collect();
        let matters = match if_unmatched {
            Some(if_unmatched) => {
                let if_matched = match self.source.is_empty() {
                    true => Some(lit(false)),
                    false => {
                        match_filter(self.run, self.target, &on, &self.source, &self.source_plan)
                            .await?
                    }
                };
                if_matched.and_then(|if_matched| {
                    disjunction(std::iter::once(if_matched).chain(if_unmatched))
                })
            }
            None => None,
        };
        let target = filtered(self.target.plan.clone(), matters)?;
        let joined =
            LogicalPlanBuilder::from(self.source_plan.clone()).join_on(target, join_type, [on]);
        joined.and_then(LogicalPlanBuilder::build).map_err(from_datafusion)
    }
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
fn written_values(clauses: &[Clause], chosen: &Expr, columns: usize) -> Vec<Expr> {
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
    if writing.is_empty() { Vec::new() } else { (0..columns).map(value).collect() }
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

/// Whether `condition` can also be tried on rows that it is not meant for: it only compares.
fn is_harmless(condition: &Expr) -> bool {
    let may_fail = condition.exists(|part| {
        Ok(match part {
            Expr::Exists(_)
            | Expr::InSubquery(_)
            | Expr::ScalarSubquery(_)
            | Expr::SetComparison(_) => true,
            Expr::Column(_)
            | Expr::Not(_)
            | Expr::IsNull(_)
            | Expr::IsNotNull(_)
            | Expr::InList(_)
            | Expr::Between(_) => false,
            Expr::BinaryExpr(binary)
                if binary.op.is_logic_operator() || binary.op.negate().is_some() =>
            {
                false
            }
            _ => part.any_column_refs() || part.is_volatile(),
        })
    });
    matches!(may_fail, Ok(false))
}
