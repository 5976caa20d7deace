//! From assignments and column lists to the row that they make.

use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use rowmark_spark::StructMatch;
use rowmark_sql::ast::{self, Spanned};
use rowmark_sql::{Assignment, Name, place_of};
use rowmark_table::{Error, Field, Formula, NameCase, Result, Type};

use super::fill_fields::assign_partly;
use super::row::{Cell, Row, default_of, row_of};
use super::set_fields::set_fields;
use super::target::{Target, TargetRows};
use crate::run::Run;

/// Gives values to the target's columns.
pub(super) struct Assigner<'a> {
    pub(super) run: &'a Run<'a>,
    pub(super) rows: &'a TargetRows,
    /// The columns that the values can name.
    pub(super) schema: &'a DFSchema,
    /// Whether a struct may lack some of the fields of its column.
    pub(super) is_lenient: bool,
}

/// A column, or a field within one.
struct Destination<'a> {
    /// The column's index, then each field's index in its struct.
    path: Vec<usize>,
    field: &'a Field,
}

/// The row after `SET assignments`.
pub(super) async fn updated_row(
    assigner: &Assigner<'_>,
    assignments: &[Assignment],
) -> Result<Row> {
    let Assigner { run, rows, .. } = assigner;
    let mut cells: Vec<_> = rows.columns.iter().cloned().map(Cell::Kept).collect();
    let mut within = vec![Vec::new(); cells.len()];
    for (assignment, path, value) in assigner.resolve_all(assignments).await? {
        let column = &rows.target.fields()[path[0]];
        check_updatable(column).map_err(|error| error.at(assignment.target.place))?;
        match &path[1..] {
            [] => cells[path[0]] = cell_of(column, assignment, value),
            fields => within[path[0]].push((fields.to_vec(), value)),
        }
    }
    for (index, fields) in within.into_iter().enumerate().filter(|(_, it)| !it.is_empty()) {
        cells[index] = Cell::Given(set_fields(rows.columns[index].clone(), fields));
    }
    row_of(run, &rows.target, cells).await
}

/// The row of a `MERGE` clause's `INSERT (columns) VALUES (values)`.
pub(super) async fn inserted_row(
    assigner: &Assigner<'_>,
    assignments: &[Assignment],
) -> Result<Row> {
    let Assigner { run, rows, .. } = assigner;
    let mut cells = vec![Cell::Default; rows.columns.len()];
    for (assignment, path, value) in assigner.resolve_all(assignments).await? {
        let [index] = path[..] else {
            let name = &assignment.target;
            let message = format!("cannot insert into {name}: it is part of a column");
            return Err(Error::invalid(message).at(name.place));
        };
        cells[index] = cell_of(&rows.target.fields()[index], assignment, value);
    }
    row_of(run, &rows.target, cells).await
}

pub(super) fn check_updatable(column: &Field) -> Result<()> {
    match column.formula {
        Some(Formula::Identity(_)) => {
            Err(Error::invalid(format!("the identity column `{}` cannot be updated", column.name)))
        }
        _ => Ok(()),
    }
}

fn cell_of(column: &Field, assignment: &Assignment, value: Expr) -> Cell {
    let asks_table = column.is_computed() && is_default_keyword(&assignment.value);
    if asks_table { Cell::Default } else { Cell::Given(value) }
}

pub(super) fn is_default_keyword(value: &ast::Expr) -> bool {
    matches!(value, ast::Expr::Identifier(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default"))
}

/// The index of the top-level column that `name` is.
pub(super) fn column_index(target: &Target, name: &Name, case: NameCase) -> Result<usize> {
    match locate(target, &name.parts, case).map_err(|error| error.at(name.place))?.path.as_slice() {
        [index] => Ok(*index),
        _ => {
            Err(Error::invalid(format!("{name} is part of a column, not a column")).at(name.place))
        }
    }
}

impl<'a> Assigner<'a> {
    pub(super) fn new(run: &'a Run<'a>, rows: &'a TargetRows, schema: &'a DFSchema) -> Self {
        Self { run, rows, schema, is_lenient: false }
    }

    /// `value` in the type of `field`. Fields of structs that it lacks come from `old`, or are NULL.
    pub(super) fn assign(&self, value: Expr, field: &Field, old: Option<&Expr>) -> Result<Expr> {
        match self.is_lenient && field.data_type.is_nested() {
            true => assign_partly(self.run, value, self.schema, field, old),
            false => {
                self.rows.target.assign(self.run, value, self.schema, field, StructMatch::ByName)
            }
        }
    }

    /// Each assignment with its path and value, the value in the type of its destination.
    async fn resolve_all<'b>(
        &self,
        assignments: &'b [Assignment],
    ) -> Result<Vec<(&'b Assignment, Vec<usize>, Expr)>> {
        let (planner, case) = (self.run.planner(), self.run.settings.semantics.case);
        let mut resolved: Vec<(&Assignment, Vec<usize>, Expr)> = Vec::new();
        for assignment @ Assignment { target: name, value } in assignments {
            let Destination { path, field } = destination(self.rows, name, case)?;
            let overlaps =
                |earlier: &[usize]| earlier.starts_with(&path) || path.starts_with(earlier);
            if let Some((earlier, ..)) = resolved.iter().find(|(_, path, _)| overlaps(path)) {
                let earlier = &earlier.target;
                let message = format!(
                    "{name} is assigned twice: it conflicts with the assignment to {earlier}"
                );
                return Err(Error::invalid(message).at(name.place));
            }
            let value = if is_default_keyword(value) {
                default_of(self.run, field).await?
            } else {
                let stored = self.assign(planner.expr(value, self.schema).await?, field, None);
                stored.map_err(|error| error.at(place_of(value.span())).at(name.place))?
            };
            resolved.push((assignment, path, value));
        }
        Ok(resolved)
    }
}

/// The paths that `name` may be. As in Spark, it is first read as qualified by the table, and only
/// then as a column's field.
pub(super) fn readings<'a>(name: &'a Name, table: &Name, case: NameCase) -> Vec<&'a [String]> {
    let is_qualified = |length: &usize| {
        let (written, known) = (name.parts[..*length].iter().rev(), table.parts.iter().rev());
        written.zip(known).all(|(written, known)| case.same(written, known))
    };
    let lengths = (1..name.parts.len().min(table.parts.len() + 1)).rev().filter(is_qualified);
    lengths.chain([0]).map(|length| &name.parts[length..]).collect()
}

fn destination<'a>(rows: &'a TargetRows, name: &Name, case: NameCase) -> Result<Destination<'a>> {
    let paths = readings(name, &rows.qualifier, case).into_iter();
    let mut readings = paths.map(|path| locate(&rows.target, path, case));
    let first = readings.next().unwrap_or_else(|| Err(Error::internal("a name has no reading")));
    first
        .or_else(|error| readings.find_map(Result::ok).ok_or(error))
        .map_err(|error| error.at(name.place))
}

fn locate<'a>(target: &'a Target, parts: &[String], case: NameCase) -> Result<Destination<'a>> {
    let info = target.info();
    let fields = info.schema.resolve(parts, case).map_err(|error| error.context(&info.name))?;
    let mut siblings = target.fields();
    let mut path = Vec::new();
    for field in &fields {
        let Some(index) = siblings.iter().position(|sibling| sibling.id == field.id) else {
            let name = parts.join(".");
            return Err(Error::invalid(format!(
                "cannot assign to {name}: only the fields of structs can be set"
            )));
        };
        path.push(index);
        siblings = if let Type::Struct(children) = &field.data_type { children } else { &[] };
    }
    let field = fields.last().ok_or_else(|| Error::internal("a name has no parts"))?;
    Ok(Destination { path, field })
}
