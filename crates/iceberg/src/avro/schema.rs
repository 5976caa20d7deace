//! Avro schemas as Iceberg writes them, and as we use them.

use std::sync::Arc;

use apache_avro::Schema;
use apache_avro::schema::Name;
use rowmark_table::{Environment, Error, Result};
use serde_json::json;

use super::Column;
use super::record::name_for_id;
use crate::metadata::Json;

/// Roughly how much more room a schema takes in memory than as JSON.
const EXPANSION: usize = 8;

/// The shape of a file's records. Its fields are named for their ids and its types are the
/// physical ones, so neither a writer's names nor its logical types can get in the way.
pub(crate) struct Layout {
    pub(super) by_id: Schema,
}

impl Layout {
    pub(super) async fn of(schema: &str, env: &Environment) -> Result<Arc<Self>> {
        let parse = async {
            let invalid = |cause: String| Error::invalid(format!("its schema is invalid: {cause}"));
            let json = serde_json::from_str(schema).map_err(|it| invalid(it.to_string()))?;
            let by_id = Schema::parse(reduce(&json)).map_err(|it| invalid(it.to_string()))?;
            is_hollow(&by_id, &mut Vec::new()).map_err(invalid)?;
            Ok((Self { by_id }, schema.len() * EXPANSION))
        };
        env.cache.get_or_load(schema, parse).await
    }
}

/// Whether a value takes no bytes. Such a type may not be repeated, or a few bytes could stand
/// for any number of values. `hollow` collects the names of those that are defined.
fn is_hollow<'a>(schema: &'a Schema, hollow: &mut Vec<&'a Name>) -> Result<bool, String> {
    let repeated = || Err("it repeats a type without content".to_owned());
    let (name, has_nothing) = match schema {
        Schema::Null => return Ok(true),
        Schema::Array(array) if is_hollow(&array.items, hollow)? => return repeated(),
        Schema::Ref { name } if hollow.iter().any(|it| it.name() == name.name()) => {
            return repeated();
        }
        Schema::Map(map) => return is_hollow(&map.types, hollow).map(|_| false),
        Schema::Union(union) => {
            let mut variants = union.variants().iter();
            return variants.try_for_each(|it| is_hollow(it, hollow).map(drop)).map(|()| false);
        }
        Schema::Fixed(fixed) => (&fixed.name, fixed.size == 0),
        Schema::Record(record) => {
            let mut fields = record.fields.iter().map(|field| is_hollow(&field.schema, hollow));
            (&record.name, fields.try_fold(true, |all, it| it.map(|it| all && it))?)
        }
        _ => return Ok(false),
    };
    hollow.extend(has_nothing.then_some(name));
    Ok(has_nothing)
}

fn reduce(schema: &Json) -> Json {
    let object = match schema {
        Json::Array(union) => return union.iter().map(reduce).collect(),
        Json::Object(object) => object,
        name => return name.clone(),
    };
    let reduce_field = |(position, field): (usize, &Json)| {
        let id = field["field-id"].as_u64();
        let name = id.map_or_else(|| format!("unnumbered{position}"), name_for_id);
        json!({ "name": name, "type": reduce(&field["type"]) })
    };
    let kept = object.iter().filter_map(|(key, value)| {
        let value = match key.as_str() {
            "fields" => value.as_array()?.iter().enumerate().map(reduce_field).collect(),
            "type" | "items" | "values" => reduce(value),
            "name" | "namespace" | "size" | "symbols" => value.clone(),
            _ => return None,
        };
        Some((key.clone(), value))
    });
    Json::Object(kept.collect())
}

impl Column<'_> {
    pub fn required(self, data_type: impl Into<Json>) -> Json {
        json!({ "name": self.name, "type": data_type.into(), "field-id": self.id })
    }

    pub fn optional(self, data_type: impl Into<Json>) -> Json {
        let data_type = json!(["null", data_type.into()]);
        json!({ "name": self.name, "type": data_type, "default": null, "field-id": self.id })
    }
}

pub(crate) fn record_of(name: &str, fields: impl IntoIterator<Item = Json>) -> Json {
    json!({ "type": "record", "name": name, "fields": Json::from_iter(fields) })
}

pub(crate) fn list_of(element_id: i32, element: impl Into<Json>) -> Json {
    json!({ "type": "array", "items": element.into(), "element-id": element_id })
}

/// A map with int keys, which Avro can only have as a list of pairs.
pub(crate) fn map_of(key: Column, value: Column, value_type: &str) -> Json {
    let name = format!("k{}_v{}", key.id, value.id);
    let pair = record_of(&name, [key.required("int"), value.required(value_type)]);
    json!({ "type": "array", "items": pair, "logicalType": "map" })
}

/// A name that Avro allows, escaped as Iceberg escapes it.
pub(crate) fn sanitize(name: &str) -> String {
    let mut sanitized = String::new();
    if name.starts_with(|first: char| first.is_ascii_digit()) {
        sanitized.push('_');
    }
    for character in name.chars() {
        if character.is_ascii_alphanumeric() || character == '_' {
            sanitized.push(character);
        } else {
            sanitized.push_str(&format!("_x{:X}", u32::from(character)));
        }
    }
    sanitized
}
