//! Defaults, of which Iceberg stores the value, and the formulas that it has no place for.

use rowmark_table::{Error, Field, Formula, Result, Value};

/// The field without its formula, if its value says all that the formula does.
pub(super) fn without_formula(field: &Field) -> Result<Field> {
    let name = &field.name;
    match &field.formula {
        None => {}
        Some(Formula::Default(sql)) => check_default(name, sql, field.write_default.as_ref())?,
        Some(Formula::Generated(_)) => {
            return Err(not_in_iceberg(&format!("the generated column `{name}`"))
                .with_hint("to partition by a part of a column, use a transform such as days"));
        }
        Some(Formula::Identity(_)) => {
            return Err(not_in_iceberg(&format!("the identity column `{name}`")));
        }
    }
    Ok(Field { formula: None, ..field.clone() })
}

/// A default comes without a value if it is NULL, if it is nested, or if it may vary.
pub(super) fn check_default(column: &str, sql: &str, value: Option<&Value>) -> Result<()> {
    let sql = sql.to_ascii_lowercase();
    let words = sql.split(|it: char| it.is_whitespace() || it == '(' || it == ')');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    if value.is_some() || matches!(words[..], ["null"] | ["cast", "null", "as", ..]) {
        return Ok(());
    }
    Err(not_in_iceberg("a default that is nested or not made of literals")
        .context(format!("the default of `{column}`"))
        .with_hint("the table stores one fixed value as a column's default"))
}

pub(super) fn not_in_iceberg(feature: &str) -> Error {
    Error::unsupported(format!("{feature} is not supported on Iceberg tables"))
}
