//! `char(n)` and `varchar(n)`. Spark stores them as strings, and keeps the column's whole declared
//! type in its metadata, where it has to follow every change to the fields within.

use std::collections::BTreeMap;

use itertools::Itertools;
use rowmark_table::{Field, Type, quote_name};
use serde_json::{Map, Value as Json};

use super::columns::Columns;

/// Still in a column's metadata after [`unpack`] only if it does not fit the column's type.
pub(super) const DECLARED_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

pub(super) fn length_of(name: &str) -> Option<u32> {
    let rest = name.strip_prefix("var").unwrap_or(name).strip_prefix("char(")?;
    rest.strip_suffix(')')?.trim().parse().ok()
}

/// Moves declared types from the metadata of columns to the notes of their strings.
pub(super) fn unpack(columns: &mut Columns) {
    let declared = |field: &Field| {
        let mut strings = Vec::new();
        let rest = read(field, columns.metadata(field.id, DECLARED_TYPE)?.as_str()?, &mut strings)?;
        rest.is_empty().then_some((field.id, strings))
    };
    for (id, strings) in columns.struct_fields().filter_map(declared).collect_vec() {
        columns.metadata_mut(id).shift_remove(DECLARED_TYPE);
        for (id, name) in strings {
            columns.notes.entry(id).or_default().char_type = Some(name);
        }
    }
}

/// Spark looks for the declared type on top-level columns only.
pub(super) fn pack(field: &Field, columns: &Columns, metadata: &mut Map<String, Json>) {
    let has_limit = field.descendants().iter().any(|it| char_type(it, columns).is_some());
    if has_limit && columns.schema.fields.iter().any(|column| column.id == field.id) {
        metadata.insert(DECLARED_TYPE.into(), spell(field, columns).into());
    }
}

/// The length of each top-level `char(n)`, by id.
pub(super) fn padded(columns: &Columns) -> BTreeMap<i32, usize> {
    let length = |field: &Field| {
        let fixed = char_type(field, columns).filter(|name| name.starts_with("char"))?;
        Some((field.id, length_of(fixed)? as usize))
    };
    columns.schema.fields.iter().filter_map(length).collect()
}

/// SQL that is true where no string within `value`, which is of the type of `field`, is too long.
pub(super) fn length_check(field: &Field, value: &str, columns: &Columns) -> Option<String> {
    let of_all = |element: &Field, array: String| {
        let item = format!("item{}", element.id);
        Some(format!("forall({array}, {item} -> {})", length_check(element, &item, columns)?))
    };
    let checks: Vec<String> = match &field.data_type {
        Type::Struct(fields) => (fields.iter())
            .filter_map(|it| {
                length_check(it, &format!("{value}.{}", quote_name(&it.name)), columns)
            })
            .collect(),
        Type::List(element) => of_all(element, value.to_owned()).into_iter().collect(),
        Type::Map { key, value: entry } => {
            let of_keys = of_all(key, format!("map_keys({value})"));
            of_keys.into_iter().chain(of_all(entry, format!("map_values({value})"))).collect()
        }
        _ => vec![format!("length({value}) <= {}", length_of(char_type(field, columns)?)?)],
    };
    (!checks.is_empty()).then(|| format!("({value} IS NULL OR {})", checks.join(" AND ")))
}

/// The type as it was declared.
pub(super) fn spell(field: &Field, columns: &Columns) -> String {
    match &field.data_type {
        Type::Struct(fields) => {
            let member = |it: &Field| format!("{}:{}", quote_name(&it.name), spell(it, columns));
            format!("struct<{}>", fields.iter().map(member).join(","))
        }
        Type::List(element) => format!("array<{}>", spell(element, columns)),
        Type::Map { key, value } => {
            format!("map<{},{}>", spell(key, columns), spell(value, columns))
        }
        other => char_type(field, columns).map_or_else(|| other.to_string(), str::to_owned),
    }
}

fn char_type<'a>(field: &Field, columns: &'a Columns) -> Option<&'a str> {
    columns.notes.get(&field.id)?.char_type.as_deref()
}

/// Reads the type of `field` from the start of `text`, and returns what is left.
fn read<'a>(field: &Field, text: &'a str, strings: &mut Vec<(i32, String)>) -> Option<&'a str> {
    if !field.data_type.is_nested() {
        let end = text.find(['(', ',', '>']).unwrap_or(text.len());
        let end = if text[end..].starts_with('(') { text.find(')')? + 1 } else { end };
        let (name, rest) = text.split_at(end);
        strings.extend(length_of(name).map(|_| (field.id, name.to_owned())));
        return Some(rest);
    }
    let mut rest = text.split_once('<')?.1;
    for child in field.children() {
        rest = rest.strip_prefix(',').unwrap_or(rest);
        if let Type::Struct(_) = field.data_type {
            let quoted = rest.strip_prefix(quote_name(&child.name).as_ref());
            rest = quoted.or(rest.strip_prefix(&child.name))?.strip_prefix(':')?;
        }
        rest = read(child, rest, strings)?;
    }
    rest.strip_prefix('>')
}
