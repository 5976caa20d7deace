//! A table's definition as SQL that reads back the same.

use std::collections::BTreeMap;

use arrow::util::display::array_value_to_string;
use itertools::Itertools;
use rowmark_catalog::{Format, without_defaults};
use rowmark_table::{
    ArrowFlavor, Field, Formula, Identity, Result, TableInfo, Transform, Type, UTC, Value,
    quote_name, quote_text, repeat_value,
};

use crate::redaction::redacted;

/// The property under which Spark lists a table's sort order.
pub(crate) const SORT_ORDER: &str = "sort-order";

/// Listed with a table's properties, but facts about it and not choices for a new one.
pub(crate) const DERIVED_PROPERTIES: [&str; 2] = ["current-snapshot-id", "format"];

/// Stored among a table's properties, but its format's own notes, which a new table takes afresh.
const BOOKKEEPING_PROPERTIES: [&str; 5] = [
    "delta.columnMapping.maxColumnId",
    "delta.inCommitTimestampEnablementTimestamp",
    "delta.inCommitTimestampEnablementVersion",
    "delta.rowTracking.materializedRowCommitVersionColumnName",
    "delta.rowTracking.materializedRowIdColumnName",
];

pub(crate) fn create_table(name: &str, info: &TableInfo) -> Result<String> {
    let columns: Vec<_> = info.schema.fields.iter().map(column).try_collect()?;
    let mut clauses = vec![
        format!("CREATE TABLE {name} (\n  {})", columns.join(",\n  ")),
        format!("USING {}", info.format),
    ];
    let terms = partition_terms(info);
    clauses.extend((!terms.is_empty()).then(|| format!("PARTITIONED BY ({})", terms.join(", "))));
    let keys = clustering(info);
    clauses.extend((!keys.is_empty()).then(|| format!("CLUSTER BY ({})", keys.join(", "))));

    let mut properties = redacted(chosen_properties(info));
    clauses.extend(
        properties.remove("comment").map(|comment| format!("COMMENT {}", quote_text(&comment))),
    );
    clauses.push(format!("LOCATION {}", quote_text(&info.location)));
    if !properties.is_empty() {
        let mut pairs = properties
            .iter()
            .map(|(key, value)| format!("{} = {}", quote_text(key), quote_text(value)));
        clauses.push(format!("TBLPROPERTIES (\n  {})", pairs.join(",\n  ")));
    }
    Ok(clauses.join("\n") + "\n")
}

/// The properties that make a new table like this one, whatever its catalog's defaults.
pub(crate) fn chosen_properties(info: &TableInfo) -> BTreeMap<String, String> {
    let mut properties = info.properties.clone();
    for key in DERIVED_PROPERTIES.iter().chain(&BOOKKEEPING_PROPERTIES) {
        properties.remove(*key);
    }
    properties.extend(sort_order(info).map(|order| (SORT_ORDER.into(), order)));
    match Format::named(info.format) {
        Some(format) => without_defaults(format, properties),
        None => properties,
    }
}

pub(crate) fn clustering(info: &TableInfo) -> Vec<String> {
    info.clustering.iter().map(|id| term(info, *id, &Transform::Identity)).collect()
}

/// Without the void fields, which are what version 1 keeps of dropped ones.
pub(crate) fn partition_terms(info: &TableInfo) -> Vec<String> {
    let live = info.partition_spec.fields.iter().filter(|field| field.transform != Transform::Void);
    live.map(|field| term(info, field.source_id, &field.transform)).collect()
}

pub(crate) fn sort_order(info: &TableInfo) -> Option<String> {
    let mut terms = info.sort_order.fields.iter().map(|field| {
        let direction = if field.descending { "DESC" } else { "ASC" };
        let nulls = if field.nulls_first { "FIRST" } else { "LAST" };
        format!("{} {direction} NULLS {nulls}", term(info, field.source_id, &field.transform))
    });
    Some(terms.join(", ")).filter(|order| !order.is_empty())
}

fn literal(value: Option<&Value>, data_type: &Type) -> Result<String> {
    let Some(value) = value else { return Ok("NULL".into()) };
    let (function, arguments): (_, Result<Vec<_>>) = match (value, data_type) {
        (Value::Sequence(items), Type::List(element)) => {
            ("array", items.iter().map(|item| literal(item.as_ref(), &element.data_type)).collect())
        }
        (Value::Sequence(items), Type::Struct(fields)) => {
            let pair = |(field, item): (&Field, &Option<Value>)| {
                Ok(format!(
                    "{}, {}",
                    quote_text(&field.name),
                    literal(item.as_ref(), &field.data_type)?
                ))
            };
            ("named_struct", fields.iter().zip(items).map(pair).collect())
        }
        (Value::Map(entries), Type::Map { key: keys, value: values }) => {
            let pair = |(key, value): &(Value, Option<Value>)| {
                let key = literal(Some(key), &keys.data_type)?;
                Ok(format!("{key}, {}", literal(value.as_ref(), &values.data_type)?))
            };
            ("map", entries.iter().map(pair).collect())
        }
        _ => return primitive_literal(value, data_type),
    };
    Ok(format!("{function}({})", arguments?.join(", ")))
}

fn primitive_literal(value: &Value, data_type: &Type) -> Result<String> {
    let arrow_type = ArrowFlavor::Query { time_zone: UTC.into() }.data_type(data_type);
    let text = array_value_to_string(&repeat_value(Some(value), &arrow_type, 1)?, 0)?;
    Ok(match data_type {
        Type::Boolean
        | Type::Byte
        | Type::Short
        | Type::Int
        | Type::Long
        | Type::Decimal { .. } => text,
        Type::String | Type::Uuid => quote_text(&text),
        Type::Binary | Type::Fixed(_) => format!("X'{text}'"),
        _ => format!("CAST({} AS {})", quote_text(&text), type_name(data_type)),
    })
}

pub(crate) fn column(field: &Field) -> Result<String> {
    let default = default(field)?.map(|default| format!("DEFAULT {default}"));
    Ok(declaration(field, " ", generation(field).or(default)))
}

/// What follows `DEFAULT`.
pub(crate) fn default(field: &Field) -> Result<Option<String>> {
    match (&field.formula, &field.write_default) {
        (Some(Formula::Default(sql)), _) => Ok(Some(sql.clone())),
        (None, value @ Some(_)) => literal(value.as_ref(), &field.data_type).map(Some),
        _ => Ok(None),
    }
}

pub(crate) fn generation(field: &Field) -> Option<String> {
    match field.formula.as_ref()? {
        Formula::Default(_) => None,
        Formula::Generated(sql) => Some(format!("GENERATED ALWAYS AS ({sql})")),
        Formula::Identity(Identity { start, step, allows_explicit, .. }) => {
            let when = if *allows_explicit { "BY DEFAULT" } else { "ALWAYS" };
            Some(format!("GENERATED {when} AS IDENTITY (START WITH {start} INCREMENT BY {step})"))
        }
    }
}

fn declaration(field: &Field, separator: &str, source: Option<String>) -> String {
    let mut words =
        vec![format!("{}{separator}{}", quote_name(&field.name), type_name(&field.data_type))];
    words.extend(field.required.then(|| "NOT NULL".into()));
    words.extend(source);
    words.extend(field.comment.as_ref().map(|comment| format!("COMMENT {}", quote_text(comment))));
    words.join(" ")
}

/// Unlike the type's own spelling, this keeps what a struct says about its fields.
fn type_name(data_type: &Type) -> String {
    match data_type {
        Type::Struct(fields) => {
            format!(
                "STRUCT<{}>",
                fields.iter().map(|field| declaration(field, ": ", None)).join(", ")
            )
        }
        Type::List(element) => format!("ARRAY<{}>", type_name(&element.data_type)),
        Type::Map { key, value } => {
            format!("MAP<{}, {}>", type_name(&key.data_type), type_name(&value.data_type))
        }
        primitive => primitive.to_string().to_uppercase(),
    }
}

fn term(info: &TableInfo, source_id: i32, transform: &Transform) -> String {
    let column = info.schema.qualified_name(source_id).unwrap_or_else(|| format!("`#{source_id}`"));
    match transform {
        Transform::Identity => column,
        Transform::Bucket(count) => format!("bucket({count}, {column})"),
        Transform::Truncate(width) => format!("truncate({width}, {column})"),
        Transform::Year | Transform::Month | Transform::Day | Transform::Hour => {
            format!("{transform}s({column})")
        }
        Transform::Void | Transform::Unknown(_) => format!("{transform}({column})"),
    }
}
