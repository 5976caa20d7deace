//! `MERGE WITH SCHEMA EVOLUTION`: the target gains the source's columns that the clauses assign,
//! and their wider types where the table allows that.

use std::sync::Arc;

use arrow::datatypes::Fields;
use itertools::Itertools;
use rowmark_sql::{Merge, MergeAction, MergeRows, Name, names_in, parse_expression};
use rowmark_table::{Alteration, Field, Formula, NameCase, Result, Schema, Snapshot, Type};

use super::assignments::readings;
use super::target::Target;
use super::with_known_type;

const MAX_DECIMAL_DIGITS: u8 = 38;

struct Evolution<'a> {
    case: NameCase,
    /// The paths that the clauses assign. `*` is the empty one.
    assigned: Vec<&'a [String]>,
    additions: Vec<Alteration>,
    widenings: Vec<(Vec<String>, Type)>,
}

/// The target with its new columns, or `None` if it needs none. `table` is its name or alias.
pub(super) fn evolve(
    target: &Target,
    table: &Name,
    merge: &Merge,
    source: &Fields,
    case: NameCase,
) -> Result<Option<Arc<dyn Snapshot>>> {
    // A column that no table can store matters only if it is assigned, and then fails there.
    let unstorable = |field: &arrow::datatypes::Field| {
        Field::new(0, field.name(), Type::Unsupported(field.data_type().to_string()))
    };
    let source = source.iter().map(|it| Field::from_arrow(it).unwrap_or_else(|_| unstorable(it)));
    let source = Schema::new(source.collect());
    let assigned = assigned_paths(merge, table, [&target.info().schema, &source], case);
    let mut evolution = Evolution { case, assigned, additions: Vec::new(), widenings: Vec::new() };
    evolution.compare_all(&[], target.fields(), &source.fields)?;

    let in_formulas = columns_in_formulas(target);
    let is_free = |column: &[String]| {
        in_formulas.as_ref().is_some_and(|all| !all.iter().any(|it| overlap(it, column, case)))
    };
    let widenings = evolution.widenings.into_iter().filter(|(column, _)| is_free(column));
    // Where the table refuses the wider type, values are converted to the one that it has.
    let widenings = widenings
        .map(|(column, to)| Alteration::WidenColumn { column, to })
        .filter(|it| target.snapshot.alter(std::slice::from_ref(it), case).is_ok());
    let alterations = widenings.chain(evolution.additions).collect_vec();
    (!alterations.is_empty()).then(|| target.snapshot.alter(&alterations, case)).transpose()
}

/// A name stands for a column of the target, or else for one of the source.
fn assigned_paths<'a>(
    merge: &'a Merge,
    table: &Name,
    schemas: [&Schema; 2],
    case: NameCase,
) -> Vec<&'a [String]> {
    let path = |name: &'a Name| {
        let paths = readings(name, table, case);
        let within = |schema: &Schema| paths.iter().find(|it| schema.resolve(it, case).is_ok());
        schemas.into_iter().find_map(within).copied()
    };
    let with_source = merge.clauses.iter().filter(|it| it.rows != MergeRows::NotMatchedBySource);
    let paths = with_source.flat_map(|clause| match &clause.action {
        MergeAction::Delete => Vec::new(),
        MergeAction::UpdateAll | MergeAction::InsertAll => vec![&[][..]],
        MergeAction::Update(assignments) | MergeAction::Insert(assignments) => {
            assignments.iter().filter_map(|assignment| path(&assignment.target)).collect()
        }
    });
    paths.collect()
}

/// The columns whose types a constraint or generated column depends on, if that can be told.
fn columns_in_formulas(target: &Target) -> Option<Vec<Vec<String>>> {
    let mut columns = Vec::new();
    for constraint in &target.rules.constraints {
        columns.extend(names_in(&parse_expression(&constraint.condition).ok()?));
    }
    for field in target.fields() {
        if let Some(Formula::Generated(sql)) = &field.formula {
            columns.extend(names_in(&parse_expression(sql).ok()?));
            columns.push(vec![field.name.clone()]);
        }
    }
    Some(columns)
}

/// Whether one path is the other, or lies within it.
fn overlap(one: &[String], other: &[String], case: NameCase) -> bool {
    one.iter().zip(other).all(|(one, other)| case.same(one, other))
}

impl Evolution<'_> {
    fn compare_all(&mut self, parent: &[String], ours: &[Field], theirs: &[Field]) -> Result<()> {
        for field in theirs {
            match ours.iter().find(|it| self.case.same(&it.name, &field.name)) {
                Some(ours) => self.compare(parent, ours, field)?,
                None => {
                    let Some(field) = self.assigned_part(parent, field) else { continue };
                    let (parent, field) = (parent.to_vec(), with_known_type(field)?);
                    field.check_supported()?;
                    self.additions.push(Alteration::AddColumn { parent, field, position: None });
                }
            }
        }
        Ok(())
    }

    fn compare(&mut self, parent: &[String], ours: &Field, theirs: &Field) -> Result<()> {
        let path = [parent, std::slice::from_ref(&ours.name)].concat();
        if !self.is_assigned(&path) {
            return Ok(());
        }
        match (&ours.data_type, &theirs.data_type) {
            (Type::Struct(ours), Type::Struct(theirs)) => self.compare_all(&path, ours, theirs),
            (Type::List(_), Type::List(_)) | (Type::Map { .. }, Type::Map { .. }) => {
                let mut parts = ours.children().into_iter().zip(theirs.children());
                parts.try_for_each(|(ours, theirs)| self.compare(&path, ours, theirs))
            }
            (ours, theirs) => {
                self.widenings.extend(wider(ours, theirs).map(|to| (path, to)));
                Ok(())
            }
        }
    }

    /// A new field, without those within it that no clause assigns.
    fn assigned_part(&self, parent: &[String], field: &Field) -> Option<Field> {
        let path = [parent, std::slice::from_ref(&field.name)].concat();
        let data_type = match &field.data_type {
            Type::Struct(fields) => {
                Type::Struct(fields.iter().filter_map(|it| self.assigned_part(&path, it)).collect())
            }
            other => other.clone(),
        };
        self.is_assigned(&path).then(|| Field { data_type, ..field.clone() })
    }

    fn is_assigned(&self, path: &[String]) -> bool {
        self.assigned.iter().any(|assigned| overlap(assigned, path, self.case))
    }
}

/// The type to offer the table for a column of `ours` that is given `theirs`.
fn wider(ours: &Type, theirs: &Type) -> Option<Type> {
    let wider = match (ours, theirs) {
        (_, Type::Void | Type::Unsupported(_)) => return None,
        (Type::Decimal { precision, scale }, Type::Decimal { precision: p, scale: s }) => {
            let whole_digits = precision.saturating_sub(*scale).max(p.saturating_sub(*s));
            let (precision, scale) = (whole_digits + scale.max(s), *scale.max(s));
            (precision <= MAX_DECIMAL_DIGITS).then_some(Type::Decimal { precision, scale })?
        }
        _ => theirs.clone(),
    };
    (wider != *ours).then_some(wider)
}
