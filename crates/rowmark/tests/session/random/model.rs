//! A table as a list of rows, and each statement as a loop over them.

use std::fmt;

use itertools::Itertools;

use super::expression::{Condition, Scalar, Scope, Source};
use super::lineage::Lineage;
use super::value::{Kind, Value};

#[derive(Default)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// The column, if any, that stores an empty string as NULL.
    pub empty_is_null: Option<usize>,
    /// What the last statement did to each row, in the words of a change feed.
    pub changes: Vec<(&'static str, Vec<Value>)>,
}

pub struct Column {
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone)]
pub struct Row {
    pub values: Vec<Value>,
    pub lineage: Lineage,
}

pub enum Statement {
    Insert(Source),
    Delete(Condition),
    Update(Vec<Assignment>, Condition),
    Merge(Merge),
}

pub struct Assignment {
    pub index: usize,
    pub name: String,
    pub value: Scalar,
}

pub struct Merge {
    pub source: Source,
    pub on: Condition,
    pub matched: Vec<Clause>,
    pub not_matched: Vec<Clause>,
    pub not_matched_by_source: Vec<Clause>,
}

pub struct Clause {
    pub condition: Option<Condition>,
    pub action: Action,
}

pub enum Action {
    Delete,
    Update(Vec<Assignment>),
    UpdateAll,
    Insert(Vec<Assignment>),
    InsertAll,
}

#[derive(Default)]
pub struct Counts {
    updated: usize,
    deleted: usize,
    inserted: usize,
}

/// The rows after a statement.
#[derive(Default)]
struct Outcome {
    rows: Vec<Row>,
    counts: Counts,
    changes: Vec<(&'static str, Vec<Value>)>,
}

impl Table {
    pub fn rows_where<'a>(&'a self, filter: &'a Condition) -> impl Iterator<Item = &'a Row> {
        self.rows.iter().filter(|row| filter.holds(self.scope(&row.values, &[])))
    }

    pub fn text_of<'a>(&self, rows: impl IntoIterator<Item = &'a Row>) -> Vec<Vec<String>> {
        rows.into_iter().map(Row::text).collect()
    }

    /// `None`, and no change, for a MERGE in which a row matches more often than it may.
    pub fn apply(&mut self, statement: &Statement) -> Option<Counts> {
        self.changes.clear();
        let mut outcome = Outcome::default();
        match statement {
            Statement::Insert(source) => {
                outcome.rows.clone_from(&self.rows);
                source.rows(self).into_iter().for_each(|row| outcome.insert(row.to_vec()));
            }
            Statement::Delete(condition) => {
                for row in &self.rows {
                    if condition.holds(self.scope(&row.values, &[])) {
                        outcome.delete(row);
                    } else {
                        outcome.rows.push(row.clone());
                    }
                }
            }
            Statement::Update(assignments, condition) => {
                for row in &self.rows {
                    let scope = self.scope(&row.values, &[]);
                    if condition.holds(scope) {
                        outcome.update(row, assign(row.values.clone(), assignments, scope));
                    } else {
                        outcome.rows.push(row.clone());
                    }
                }
            }
            Statement::Merge(merge) => outcome = self.merged(merge)?,
        }
        (self.rows, self.changes) = (outcome.rows, outcome.changes);
        self.store_empty_as_null();
        Some(outcome.counts)
    }

    fn store_empty_as_null(&mut self) {
        let Some(column) = self.empty_is_null else { return };
        let rows = self.rows.iter_mut().map(|row| &mut row.values);
        for values in rows.chain(self.changes.iter_mut().map(|(_, values)| values)) {
            if values[column].text().is_empty() {
                values[column] = Value::Null(Kind::String);
            }
        }
    }

    fn merged(&self, merge: &Merge) -> Option<Outcome> {
        let sources = merge.source.rows(self);
        let may_match_twice =
            matches!(merge.matched[..], [] | [Clause { condition: None, action: Action::Delete }]);
        let mut outcome = Outcome::default();
        for row in &self.rows {
            let pairs = sources.iter().map(|source| self.scope(&row.values, source));
            let (clauses, scope) = match pairs.filter(|pair| merge.on.holds(*pair)).collect_vec()[..]
            {
                [] => (&merge.not_matched_by_source, self.scope(&row.values, &[])),
                [_, _, ..] if !may_match_twice => return None,
                [pair, ..] => (&merge.matched, pair),
            };
            match action_for(clauses, scope) {
                Some(Action::Delete) => outcome.delete(row),
                Some(Action::UpdateAll) => outcome.update(row, scope.source.to_vec()),
                Some(Action::Update(set)) => {
                    outcome.update(row, assign(row.values.clone(), set, scope))
                }
                _ => outcome.rows.push(row.clone()),
            }
        }
        for source in sources {
            if self.rows.iter().any(|row| merge.on.holds(self.scope(&row.values, source))) {
                continue;
            }
            let scope = self.scope(&[], source);
            let nulls = self.columns.iter().map(|column| Value::Null(column.kind)).collect();
            match action_for(&merge.not_matched, scope) {
                Some(Action::InsertAll) => outcome.insert(source.to_vec()),
                Some(Action::Insert(values)) => outcome.insert(assign(nulls, values, scope)),
                _ => {}
            }
        }
        Some(outcome)
    }

    fn scope<'a>(&'a self, target: &'a [Value], source: &'a [Value]) -> Scope<'a> {
        Scope { table: self, target, source }
    }
}

fn action_for<'a>(clauses: &'a [Clause], scope: Scope) -> Option<&'a Action> {
    let applies = |clause: &&Clause| clause.condition.as_ref().is_none_or(|c| c.holds(scope));
    clauses.iter().find(applies).map(|clause| &clause.action)
}

fn assign(mut values: Vec<Value>, assignments: &[Assignment], scope: Scope) -> Vec<Value> {
    for assignment in assignments {
        values[assignment.index] = assignment.value.value(scope);
    }
    values
}

impl Row {
    pub fn text(&self) -> Vec<String> {
        self.values.iter().map(Value::text).collect()
    }
}

impl Outcome {
    fn insert(&mut self, values: Vec<Value>) {
        self.changes.push(("insert", values.clone()));
        self.rows.push(Row { values, lineage: Lineage::New });
        self.counts.inserted += 1;
    }

    fn update(&mut self, old: &Row, values: Vec<Value>) {
        self.changes.push(("update_preimage", old.values.clone()));
        self.changes.push(("update_postimage", values.clone()));
        self.rows.push(Row { values, lineage: old.lineage.updated() });
        self.counts.updated += 1;
    }

    fn delete(&mut self, old: &Row) {
        self.changes.push(("delete", old.values.clone()));
        self.counts.deleted += 1;
    }
}

/// As a statement reports them.
impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { updated, deleted, inserted } = self;
        write!(f, "{} {updated} {deleted} {inserted}", updated + deleted + inserted)
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Insert(source) => write!(f, "INSERT INTO t SELECT * FROM {source}"),
            Self::Delete(condition) => write!(f, "DELETE FROM t WHERE {condition}"),
            Self::Update(set, condition) => {
                write!(f, "UPDATE t SET {} WHERE {condition}", set.iter().join(", "))
            }
            Self::Merge(merge) => {
                write!(f, "MERGE INTO t USING {} ON {}", merge.source, merge.on)?;
                for (rows, clauses) in [
                    ("MATCHED", &merge.matched),
                    ("NOT MATCHED", &merge.not_matched),
                    ("NOT MATCHED BY SOURCE", &merge.not_matched_by_source),
                ] {
                    for Clause { condition, action } in clauses {
                        let and = condition.iter().map(|c| format!(" AND {c}")).join("");
                        write!(f, "\n  WHEN {rows}{and} THEN {action}")?;
                    }
                }
                Ok(())
            }
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delete => f.write_str("DELETE"),
            Self::Update(set) => write!(f, "UPDATE SET {}", set.iter().join(", ")),
            Self::UpdateAll => f.write_str("UPDATE SET *"),
            Self::Insert(set) => {
                let names = set.iter().map(|assignment| &assignment.name).join(", ");
                let values = set.iter().map(|assignment| &assignment.value).join(", ");
                write!(f, "INSERT ({names}) VALUES ({values})")
            }
            Self::InsertAll => f.write_str("INSERT *"),
        }
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.name, self.value)
    }
}
