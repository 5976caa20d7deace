//! The source and the target of a `MERGE`: what its clauses see of them, and their join.

use std::collections::HashMap;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, JoinType};
use datafusion::logical_expr::utils::disjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use itertools::Itertools;
use rowmark_spark::from_datafusion;
use rowmark_sql::{Merge, MergeAction, MergeClause, MergeRows, Name};
use rowmark_table::{Error, Field, Result};

use super::Clause;
use crate::dml::assignments::{Assigner, check_updatable, inserted_row, updated_row};
use crate::dml::buffered::{Buffered, query_of};
use crate::dml::evolution::evolve;
use crate::dml::keys::match_filter;
use crate::dml::plan::{Action, filtered};
use crate::dml::row::{Cell, Row, row_of};
use crate::dml::target::{Target, TargetRows, columns_of};
use crate::run::Run;

/// The two sides of the join, before it is known which rows it has to keep.
pub(super) struct Sides<'a> {
    run: &'a Run<'a>,
    evolves_schema: bool,
    pub(super) target: TargetRows,
    /// What expressions can name of the target: not the columns that it is about to gain.
    target_names: DFSchema,
    pub(super) source: Buffered,
    pub(super) source_plan: LogicalPlan,
    pub(super) both: DFSchema,
}

impl<'a> Sides<'a> {
    pub(super) async fn read(
        run: &'a Run<'a>,
        before: &Target,
        table: &Name,
        merge: &Merge,
    ) -> Result<Self> {
        let (query, name) = query_of(&merge.source)?;
        let case = run.settings.semantics.case;
        let is_same_name = name.parts.len() == table.parts.len()
            && name.parts.iter().zip(&table.parts).all(|(ours, theirs)| case.same(ours, theirs));
        if is_same_name {
            let message = format!("the target and the source are both called {name}");
            let error = Error::invalid(message).with_hint("give one of them another alias");
            return Err(error.at(name.place));
        }
        let source = Buffered::read(run, &run.query(&query).await?).await?;
        let source_plan = run.planner().scope(source.relation(run)?, &name)?;

        let evolves_schema = merge.evolves_schema;
        let draft = evolves_schema.then(|| evolve(before, table, merge, &source.fields(), case));
        let target = match draft.transpose()?.flatten() {
            Some(draft) => Target::new(run, run.pin_draft(draft).await)?.rows(run, table)?,
            None => before.rows(run, table)?,
        };
        let gained = before.fields().len()..target.columns.len();
        let known = target.plan.schema().iter().enumerate().filter(|(at, _)| !gained.contains(at));
        let known = known.map(|(_, (qualifier, field))| (qualifier.cloned(), field.clone()));
        let target_names = DFSchema::new_with_metadata(known.collect(), HashMap::new())
            .map_err(from_datafusion)?;
        let both = source_plan.schema().join(&target_names).map_err(from_datafusion)?;
        Ok(Self { run, evolves_schema, target, target_names, source, source_plan, both })
    }

    /// A clause sees only the side or sides that its rows have.
    pub(super) async fn clause(&self, clause: &MergeClause) -> Result<Clause> {
        let (schema, delete, update) = match clause.rows {
            MergeRows::Matched => (&self.both, Action::Delete, Action::Update),
            MergeRows::NotMatched => (&**self.source_plan.schema(), Action::Delete, Action::Update),
            MergeRows::NotMatchedBySource => {
                (&self.target_names, Action::DeleteUnmatched, Action::UpdateUnmatched)
            }
        };
        let condition = match &clause.condition {
            Some(condition) => Some(self.run.row_condition(condition, schema).await?),
            None => None,
        };
        let assigner = Assigner::new(self.run, &self.target, schema);
        let assigner = &Assigner { is_lenient: self.evolves_schema, ..assigner };
        let (action, values) = match &clause.action {
            MergeAction::Delete => (delete, Vec::new()),
            MergeAction::Update(set) => (update, updated_row(assigner, set).await?),
            MergeAction::Insert(set) => (Action::Insert, inserted_row(assigner, set).await?),
            MergeAction::UpdateAll => (update, self.source_row(assigner, true).await?),
            MergeAction::InsertAll => (Action::Insert, self.source_row(assigner, false).await?),
        };
        Ok(Clause { rows: clause.rows, condition, action, values })
    }

    /// What `*` stands for: the source's column of the same name, for each of the table's.
    async fn source_row(&self, assigner: &Assigner<'_>, is_update: bool) -> Result<Row> {
        let (columns, case) = (columns_of(&self.source_plan), self.run.settings.semantics.case);
        let offered = self.source.fields();
        let cell = |(field, old): (&Field, &Expr)| {
            let (name, old) = (&field.name, is_update.then_some(old));
            match offered.iter().positions(|theirs| case.same(theirs.name(), name)).at_most_one() {
                Ok(Some(index)) => {
                    old.map_or(Ok(()), |_| check_updatable(field))?;
                    assigner.assign(columns[index].clone(), field, old).map(Cell::Given)
                }
                Ok(None) if self.evolves_schema || field.is_computed() => {
                    Ok(old.cloned().map_or(Cell::Default, Cell::Kept))
                }
                Ok(None) => Err(Error::invalid(format!(
                    "`*` needs the column `{name}`, which the source lacks"
                ))
                .with_hint("add it to the source, or list the columns")),
                Err(_) => Err(Error::invalid(format!(
                    "`*` is ambiguous: the source has `{name}` more than once"
                ))),
            }
        };
        let target = &self.target.target;
        let cells = target.fields().iter().zip(&self.target.columns).map(cell).try_collect()?;
        row_of(self.run, target, cells).await
    }

    /// The source is on the left, where a hash join builds, and the target streams past it.
    pub(super) async fn join(&self, on: Expr, clauses: &[Clause]) -> Result<LogicalPlan> {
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
                let if_matched = match self.source.row_count() == 0 {
                    true => Some(lit(false)),
                    false => {
                        match_filter(self.run, &self.target, &on, &self.source, &self.source_plan)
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
