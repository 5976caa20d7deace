//! Whether rows that were written under one schema fit another.

use itertools::Itertools;
use rowmark_table::{Constraint, Error, Field, Result, Schema, Type};

use super::columns::can_widen;
use super::dotted_name;

/// What `schema` asks of rows that are only known to fit `written`. Fails if they cannot fit it.
pub(crate) fn unproven(schema: &Schema, written: &Schema) -> Result<Vec<Constraint>> {
    let mut constraints = Vec::new();
    for field in schema.fields.iter().flat_map(Field::descendants) {
        let mut parents = schema.path_to(field.id).unwrap_or_default();
        parents.pop();
        let name = || dotted_name(field, &parents);
        let may_be_null = match written.field(field.id) {
            Some(old) if !is_readable_as(&old.data_type, &field.data_type) => {
                let (name, from, to) = (name(), &old.data_type, &field.data_type);
                return Err(Error::invalid(format!("`{name}` was {from}, and is now {to}")));
            }
            Some(old) => !old.required,
            // What lies within a field that the rows lack is NULL with it, or has its default.
            None => {
                let has_parent = parents.last().is_none_or(|it| written.field(it.id).is_some());
                has_parent && field.initial_default.is_none()
            }
        };
        if field.required && may_be_null {
            constraints.push(not_null(field, &parents)?);
        }
    }
    Ok(constraints)
}

/// The fields within nested types are judged each by itself.
fn is_readable_as(from: &Type, to: &Type) -> bool {
    from.is_nested() && std::mem::discriminant(from) == std::mem::discriminant(to)
        || can_widen(from, to)
}

fn not_null(field: &Field, parents: &[&Field]) -> Result<Constraint> {
    let name = dotted_name(field, parents);
    if parents.iter().any(|parent| !matches!(parent.data_type, Type::Struct(_))) {
        return Err(Error::unsupported(format!(
            "a new NOT NULL on `{name}` is not supported: it lies within an array or a map"
        )));
    }
    // Even a keyword is a name in backticks.
    let quoted = |field: &&Field| format!("`{}`", field.name.replace('`', "``"));
    let condition = match (parents.iter().map(quoted).join("."), quoted(&field)) {
        (parent, column) if parent.is_empty() => format!("{column} IS NOT NULL"),
        (parent, field) => format!("{parent} IS NULL OR {parent}.{field} IS NOT NULL"),
    };
    Ok(Constraint { name: format!("NOT NULL on `{name}`"), condition })
}
