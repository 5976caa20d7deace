//! `schemaString` as [`Columns`], and back.

use std::collections::BTreeMap;

use rowmark_table::{Error, Field, Formula, Identity, Result, Schema, Type};
use serde_json::{Map, Value as Json, json};

use super::columns::{self, Columns, FIRST_OWN_ID, Mapping, Note};
use super::{Metadata, Protocol, char_types, damaged, features};

const NAMED_TYPES: [(&str, Type); 13] = [
    ("void", Type::Void),
    ("boolean", Type::Boolean),
    ("byte", Type::Byte),
    ("short", Type::Short),
    ("integer", Type::Int),
    ("long", Type::Long),
    ("float", Type::Float),
    ("double", Type::Double),
    ("date", Type::Date),
    ("timestamp", Type::TIMESTAMP),
    ("timestamp_ntz", Type::TIMESTAMP_NTZ),
    ("string", Type::String),
    ("binary", Type::Binary),
];

pub(super) fn read(protocol: &Protocol, metadata: &Metadata) -> Result<Columns> {
    let is_mapped = protocol.min_reader_version == 2 || protocol.has(features::COLUMN_MAPPING);
    let mapping = if is_mapped { Mapping::of(metadata.properties())? } else { Mapping::None };
    let root: Json = serde_json::from_str(&metadata.schema_string)
        .map_err(|error| damaged(format!("its schema is not valid JSON: {error}")))?;
    let mut reader = Reader { mapping, notes: BTreeMap::new() };
    let mut fields = reader.members(&root, "")?;
    for field in &mut fields {
        let metadata = reader.notes.get(&field.id).map(|note| &note.metadata);
        field.formula = metadata.map_or(Ok(None), |it| formula(&field.name, it, protocol))?;
    }
    let mut columns = Columns { schema: Schema::new(fields), mapping, notes: reader.notes };
    char_types::unpack(&mut columns);
    Ok(columns)
}

pub(super) fn write(columns: &Columns) -> Result<String> {
    Ok(write_struct(&columns.schema.fields, columns)?.to_string())
}

pub(super) fn parse_primitive(name: &str) -> Option<Type> {
    if let Some((_, known)) = NAMED_TYPES.iter().find(|(known, _)| *known == name) {
        return Some(known.clone());
    }
    let (precision, scale) = match name {
        "decimal" => ("10", "0"),
        _ => name.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?,
    };
    let (precision, scale) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
    let is_valid = (1..=38).contains(&precision) && scale <= precision;
    is_valid.then_some(Type::Decimal { precision, scale })
}

/// `None` for a type that Delta does not have.
pub(super) fn primitive_name(data_type: &Type) -> Option<String> {
    let named = NAMED_TYPES.iter().find(|(_, known)| known == data_type);
    let name = named.map_or_else(|| data_type.to_string(), |(name, _)| name.to_string());
    (parse_primitive(&name).as_ref() == Some(data_type)).then_some(name)
}

struct Reader {
    mapping: Mapping,
    notes: BTreeMap<i32, Note>,
}

impl Reader {
    /// `path` is the struct's physical path.
    fn members(&mut self, json: &Json, path: &str) -> Result<Vec<Field>> {
        let members = json["fields"].as_array();
        let members = members.ok_or_else(|| damaged("its schema has a struct without fields"))?;
        members.iter().map(|member| self.member(member, path)).collect()
    }

    fn member(&mut self, json: &Json, parent: &str) -> Result<Field> {
        let name = json["name"].as_str();
        let name = name.ok_or_else(|| damaged("its schema has a column without a name"))?;
        let metadata = &json["metadata"];
        let (id, path) = if self.mapping == Mapping::None {
            let path = format!("{parent}\0{name}");
            (self.own_id(&path), path)
        } else {
            let lacks = |key| damaged(format!("column `{name}` has no usable {key}"));
            let id = metadata[columns::MAPPING_ID].as_i64().and_then(|id| id.try_into().ok());
            let id = id.filter(|id| (0..FIRST_OWN_ID).contains(id) && !self.notes.contains_key(id));
            let physical = metadata[columns::PHYSICAL_NAME].as_str();
            let physical = physical.ok_or_else(|| lacks(columns::PHYSICAL_NAME))?;
            (id.ok_or_else(|| lacks(columns::MAPPING_ID))?, format!("{parent}\0{physical}"))
        };
        let mut field = self.field(id, name, &json["type"], &path, collation(metadata))?;
        field.required = json["nullable"] == false;
        field.comment = metadata[columns::COMMENT].as_str().map(str::to_owned);
        self.notes.entry(id).or_default().metadata =
            metadata.as_object().cloned().unwrap_or_default();
        Ok(field)
    }

    fn field(
        &mut self,
        id: i32,
        name: &str,
        json: &Json,
        path: &str,
        collation: Option<&str>,
    ) -> Result<Field> {
        // The id is taken before the fields within it look for theirs.
        self.notes.insert(id, Note::default());
        let mut note = Note::default();
        let mut part = |name: &str, key: &str, required: bool| {
            let path = format!("{path}\0{name}");
            let field = self.field(self.own_id(&path), name, &json[key], &path, collation)?;
            Ok::<_, Error>(Box::new(field.with_required(required)))
        };
        let data_type = match (json.as_str(), json["type"].as_str()) {
            (None, Some("array")) => {
                Type::List(part("element", "elementType", json["containsNull"] == false)?)
            }
            (None, Some("map")) => Type::Map {
                key: part("key", "keyType", true)?,
                value: part("value", "valueType", json["valueContainsNull"] == false)?,
            },
            (None, Some("struct")) => Type::Struct(self.members(json, path)?),
            (Some(name), _) if char_types::length_of(name).is_some() => {
                note.char_type = Some(name.to_owned());
                Type::String
            }
            (Some(name), _) | (None, Some(name)) => match (parse_primitive(name), collation) {
                (Some(Type::String), Some(order)) => {
                    Type::Unsupported(format!("string collate {order}"))
                }
                (known, _) => known.unwrap_or_else(|| Type::Unsupported(name.to_owned())),
            },
            (None, None) => return Err(damaged(format!("column `{name}` has no type"))),
        };
        note.unsupported_type = matches!(data_type, Type::Unsupported(_)).then(|| json.clone());
        self.notes.insert(id, note);
        Ok(Field::new(id, name, data_type))
    }

    /// A hash of the path, so that a field keeps its id when others are added or moved.
    fn own_id(&self, path: &str) -> i32 {
        let fnv = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        let first = FIRST_OWN_ID + (path.bytes().fold(0x811c_9dc5, fnv) % (1 << 29)) as i32;
        (first..).find(|id| !self.notes.contains_key(id)).unwrap_or(first)
    }
}

/// The order of a column's strings, unless it is that of their bytes.
fn collation(metadata: &Json) -> Option<&str> {
    let names = metadata["__COLLATIONS"].as_object()?.values().filter_map(Json::as_str);
    names.filter_map(|name| name.split('.').nth(1).or(Some(name))).find(|it| *it != "UTF8_BINARY")
}

/// Without its feature, a formula is a leftover from the table that the schema was copied from.
fn formula(
    name: &str,
    metadata: &Map<String, Json>,
    protocol: &Protocol,
) -> Result<Option<Formula>> {
    let has = |key, feature| metadata.contains_key(key) && protocol.has(feature);
    let bad = |key: &str| damaged(format!("column `{name}` has no usable {key}"));
    let sql = |key| metadata.get(key).and_then(Json::as_str).ok_or_else(|| bad(key));
    let number = |key| metadata.get(key).and_then(Json::as_i64).ok_or_else(|| bad(key));
    Ok(Some(if has(columns::GENERATED, features::GENERATED_COLUMNS) {
        Formula::Generated(sql(columns::GENERATED)?.to_owned())
    } else if has(columns::IDENTITY_START, features::IDENTITY_COLUMNS) {
        let step = number(columns::IDENTITY_STEP).ok().filter(|step| *step != 0);
        let has_last = metadata.contains_key(columns::IDENTITY_LAST);
        Formula::Identity(Identity {
            start: number(columns::IDENTITY_START)?,
            step: step.ok_or_else(|| bad(columns::IDENTITY_STEP))?,
            allows_explicit: metadata.get(columns::IDENTITY_EXPLICIT) == Some(&Json::Bool(true)),
            last: has_last.then(|| number(columns::IDENTITY_LAST)).transpose()?,
        })
    } else if has(columns::DEFAULT, features::COLUMN_DEFAULTS) {
        Formula::Default(sql(columns::DEFAULT)?.to_owned())
    } else {
        return Ok(None);
    }))
}

fn write_struct(fields: &[Field], columns: &Columns) -> Result<Json> {
    let member = |field: &Field| {
        let note = columns.notes.get(&field.id);
        let mut metadata = note.map(|note| note.metadata.clone()).unwrap_or_default();
        char_types::pack(field, columns, &mut metadata);
        let (name, data_type) = (&field.name, write_type(field, columns)?);
        Ok(
            json!({"name": name, "type": data_type, "nullable": !field.required, "metadata": metadata}),
        )
    };
    Ok(json!({"type": "struct", "fields": fields.iter().map(member).collect::<Result<Vec<_>>>()?}))
}

fn write_type(field: &Field, columns: &Columns) -> Result<Json> {
    if let Some(json) = columns.notes.get(&field.id).and_then(|it| it.unsupported_type.clone()) {
        return Ok(json);
    }
    Ok(match &field.data_type {
        Type::Struct(fields) => write_struct(fields, columns)?,
        Type::List(element) => json!({
            "type": "array",
            "elementType": write_type(element, columns)?,
            "containsNull": !element.required,
        }),
        Type::Map { key, value } => json!({
            "type": "map",
            "keyType": write_type(key, columns)?,
            "valueType": write_type(value, columns)?,
            "valueContainsNull": !value.required,
        }),
        other => Json::String(primitive_name(other).ok_or_else(|| {
            let name = columns.label(field.id);
            Error::unsupported(format!(
                "`{name}` has the type {other}, which a Delta table cannot store"
            ))
        })?),
    })
}
