//! Schemas in JSON.

use std::collections::HashMap;
use std::sync::Arc;

use rowmark_table::{Field, Schema, TimeUnit, Type, Value};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

use super::{Json, value};

const PRIMITIVES: [(&str, Type); 15] = [
    ("unknown", Type::Void),
    ("boolean", Type::Boolean),
    ("int", Type::Int),
    ("long", Type::Long),
    ("float", Type::Float),
    ("double", Type::Double),
    ("date", Type::Date),
    ("time", Type::Time),
    ("timestamp", Type::TIMESTAMP_NTZ),
    ("timestamptz", Type::TIMESTAMP),
    ("timestamp_ns", Type::Timestamp { unit: TimeUnit::Nanos, zoned: false }),
    ("timestamptz_ns", Type::Timestamp { unit: TimeUnit::Nanos, zoned: true }),
    ("string", Type::String),
    ("uuid", Type::Uuid),
    ("binary", Type::Binary),
];

/// A schema, with the JSON that it came from and that is written back in its place.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Json")]
pub(crate) struct StoredSchema {
    pub id: i32,
    pub columns: Arc<Schema>,
    pub identifier_ids: Vec<i32>,
    json: Json,
}

/// What is wrong with a schema's JSON.
type Fault = String;

impl StoredSchema {
    /// Fields that `previous` has keep whatever else it says about them.
    pub fn new(id: i32, columns: &Schema, previous: Option<&Self>) -> Result<Self, Fault> {
        let mut writer = Writer { previous, objects: HashMap::new() };
        let mut json = json!({});
        if let Some(previous) = previous {
            writer.index(&previous.json);
            json.clone_from(&previous.json);
        }
        json["type"] = "struct".into();
        json["schema-id"] = id.into();
        json["fields"] = writer.fields(&columns.fields)?;
        json.try_into()
    }

    pub fn to_json(&self) -> String {
        self.json.to_string()
    }
}

impl Serialize for StoredSchema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl TryFrom<Json> for StoredSchema {
    type Error = Fault;

    fn try_from(mut json: Json) -> Result<Self, Fault> {
        let columns = Arc::new(Schema::new(parse_fields(&json)?));
        // Version 1 may leave out the id.
        let id = id_at(&json, "schema-id").unwrap_or(0);
        json["schema-id"] = id.into();
        let identifiers = json["identifier-field-ids"].as_array().into_iter().flatten();
        let identifier_ids = identifiers.filter_map(|id| id.as_i64()?.try_into().ok()).collect();
        Ok(Self { id, columns, identifier_ids, json })
    }
}

fn parse_fields(parent: &Json) -> Result<Vec<Field>, Fault> {
    parent["fields"].as_array().ok_or("a struct has no fields")?.iter().map(parse_field).collect()
}

fn parse_field(json: &Json) -> Result<Field, Fault> {
    let name = json["name"].as_str().ok_or("a field has no name")?;
    let data_type = parse_type(&json["type"])?;
    let default = |key: &str, of_child: value::DefaultOf| {
        value::from_json(&json[key], &data_type, of_child)
            .ok_or_else(|| format!("the {key} of `{name}`, {}, is no {data_type}", json[key]))
    };
    Ok(Field {
        required: json["required"] == true,
        comment: json["doc"].as_str().map(str::to_owned),
        initial_default: default("initial-default", |field| &field.initial_default)?,
        write_default: default("write-default", |field| &field.write_default)?,
        ..Field::new(id_at(json, "id")?, name, data_type)
    })
}

fn parse_type(json: &Json) -> Result<Type, Fault> {
    let child = |name: &str| {
        let field = Field::new(id_at(json, &format!("{name}-id"))?, name, parse_type(&json[name])?);
        let required = name == "key" || json[format!("{name}-required")] == true;
        Ok::<_, Fault>(Box::new(field.with_required(required)))
    };
    match (json.as_str(), json["type"].as_str()) {
        (Some(name), _) => {
            Ok(parse_primitive(name).unwrap_or_else(|| Type::Unsupported(name.to_owned())))
        }
        (_, Some("struct")) => parse_fields(json).map(Type::Struct),
        (_, Some("list")) => child("element").map(Type::List),
        (_, Some("map")) => Ok(Type::Map { key: child("key")?, value: child("value")? }),
        _ => Err(format!("{json} is not a type")),
    }
}

fn parse_primitive(name: &str) -> Option<Type> {
    let name: String = name.to_ascii_lowercase().split_whitespace().collect();
    if let Some(length) = name.strip_prefix("fixed[") {
        let length: i32 = length.strip_suffix(']')?.parse().ok()?;
        return length.try_into().ok().map(Type::Fixed);
    }
    if let Some(digits) = name.strip_prefix("decimal(") {
        let (precision, scale) = digits.strip_suffix(')')?.split_once(',')?;
        let (precision, scale) = (precision.parse().ok()?, scale.parse().ok()?);
        let is_valid = (1..=38).contains(&precision) && scale <= precision;
        return is_valid.then_some(Type::Decimal { precision, scale });
    }
    PRIMITIVES.into_iter().find(|(known, _)| *known == name).map(|(_, primitive)| primitive)
}

fn id_at(json: &Json, key: &str) -> Result<i32, Fault> {
    let id = json[key].as_i64().and_then(|id| id.try_into().ok());
    id.ok_or_else(|| format!("a field has no valid {key}"))
}

struct Writer<'a> {
    previous: Option<&'a StoredSchema>,
    /// The previous JSON's objects: a field's by its id, a list's or map's by its last child's.
    objects: HashMap<i32, &'a Json>,
}

impl<'a> Writer<'a> {
    fn index(&mut self, json: &'a Json) {
        let id = ["id", "element-id", "value-id"].into_iter().find_map(|key| id_at(json, key).ok());
        self.objects.extend(id.map(|id| (id, json)));
        let fields = json["fields"].as_array().into_iter().flatten();
        let types = ["type", "element", "key", "value"].into_iter().map(|key| &json[key]);
        for inner in fields.chain(types).filter(|inner| inner.is_object()) {
            self.index(inner);
        }
    }

    fn object(&self, id: i32) -> Json {
        self.objects.get(&id).map_or_else(|| json!({}), |object| (*object).clone())
    }

    fn fields(&self, fields: &[Field]) -> Result<Json, Fault> {
        fields.iter().map(|field| self.field(field)).collect()
    }

    fn field(&self, field: &Field) -> Result<Json, Fault> {
        let mut json = self.object(field.id);
        json["id"] = field.id.into();
        json["name"] = field.name.as_str().into();
        json["required"] = field.required.into();
        json["type"] = self.data_type(&field.data_type, json["type"].take())?;
        if let Some(comment) = &field.comment {
            json["doc"] = comment.as_str().into();
        }
        // A nested default goes by field id, so it stays right while the fields around it change.
        let previous = self.previous.and_then(|previous| previous.columns.field(field.id));
        let is_retyped =
            previous.is_none_or(|it| it.data_type != field.data_type && !it.data_type.is_nested());
        if is_retyped {
            write_default(&mut json, "initial-default", field, field.initial_default.as_ref())?;
        }
        if is_retyped || previous.is_some_and(|it| it.write_default != field.write_default) {
            write_default(&mut json, "write-default", field, field.write_default.as_ref())?;
        }
        Ok(json)
    }

    fn data_type(&self, data_type: &Type, previous: Json) -> Result<Json, Fault> {
        match data_type {
            Type::Struct(fields) => {
                let mut json = if previous.is_object() { previous } else { json!({}) };
                json["type"] = "struct".into();
                json["fields"] = self.fields(fields)?;
                Ok(json)
            }
            Type::List(element) => self.collection("list", element.id, &[("element", element)]),
            Type::Map { key, value } => {
                self.collection("map", value.id, &[("key", key), ("value", value)])
            }
            Type::Decimal { precision, scale } => {
                Ok(format!("decimal({precision}, {scale})").into())
            }
            Type::Fixed(length) => Ok(format!("fixed[{length}]").into()),
            Type::Unsupported(name) => Ok(name.as_str().into()),
            other => {
                let known = PRIMITIVES.into_iter().find(|(_, primitive)| primitive == other);
                known.map(|(name, _)| name.into()).ok_or(format!("Iceberg has no type {other}"))
            }
        }
    }

    fn collection(&self, kind: &str, id: i32, children: &[(&str, &Field)]) -> Result<Json, Fault> {
        let mut json = self.object(id);
        json["type"] = kind.into();
        for (name, child) in children {
            json[format!("{name}-id")] = child.id.into();
            json[name] = self.data_type(&child.data_type, json[name].take())?;
            if *name != "key" {
                json[format!("{name}-required")] = child.required.into();
            }
        }
        Ok(json)
    }
}

fn write_default(
    json: &mut Json,
    key: &str,
    field: &Field,
    default: Option<&Value>,
) -> Result<(), Fault> {
    if let Some(default) = default {
        let Field { name, data_type, .. } = field;
        json[key] = value::to_json(default, data_type)
            .ok_or_else(|| format!("Iceberg cannot store this default for `{name}` {data_type}"))?;
    } else if let Some(object) = json.as_object_mut() {
        object.remove(key);
    }
    Ok(())
}
