//! JSON files of objects: one on each line, one after the other, or in an array.

mod objects;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::error::ArrowError;
use arrow::json::reader::infer_json_schema_from_iterator;
use itertools::Itertools;
use rowmark_table::{Field, Result, Type};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

pub(super) use self::objects::Objects;
use super::decoding::TextFile;
use super::text::{Cell, Records, TextFormat};
use super::typing::BadRow;

/// Spark needs it for an array. Here it changes nothing.
pub(super) const OPTIONS: &[&str] = &["multiLine"];

#[derive(Debug)]
pub(super) struct Json;

struct JsonRecords<'a> {
    objects: Objects<'a>,
    columns: Columns,
}

/// Numbers the fields of a file as they appear.
#[derive(Default)]
pub(super) struct Columns {
    pub(super) names: Vec<String>,
    indexes: HashMap<String, usize>,
}

/// The fields of an object, in their order. A number keeps all its digits this way.
#[derive(Default)]
pub(super) struct Members<'a>(pub(super) Vec<(Cow<'a, str>, &'a RawValue)>);

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl TextFormat for Json {
    fn records<'a>(&'a self, file: &'a TextFile) -> Result<Box<dyn Records + 'a>> {
        Ok(Box::new(JsonRecords { objects: Objects::open(file)?, columns: Columns::default() }))
    }

    fn types(&self, files: &[Arc<TextFile>]) -> Result<Option<Vec<Field>>> {
        let values = files.iter().map(|file| {
            let mut objects = Objects::open(file)?;
            Ok(std::iter::from_fn(move || next_value(&mut objects).transpose()))
        });
        let values = values.flatten_ok().map(Result::flatten);
        let values =
            values.map(|it| it.map_err(|error| ArrowError::ExternalError(Box::new(error))));
        let schema = infer_json_schema_from_iterator(values)?;
        let mut fields: Vec<Field> =
            schema.fields().iter().map(|field| Field::from_arrow(field)).try_collect()?;
        fields.iter_mut().for_each(nulls_as_strings);
        Ok(Some(fields))
    }
}

impl Records for JsonRecords<'_> {
    fn next(&mut self, cell: &mut Cell<'_>) -> Result<Option<Result<u64, BadRow>>> {
        let Some(line) = self.objects.advance()? else { return Ok(None) };
        let members = match self.objects.members() {
            Ok(members) => members,
            Err(bad) => return Ok(Some(Err(bad))),
        };
        let members = members.0.iter().enumerate();
        let cells = members
            .map(|(at, (name, value))| (self.columns.index_of(name, at), *value))
            .collect_vec();
        if !cells.is_sorted_by(|one, next| one.0 < next.0)
            && let Some((twice, _)) = cells.iter().duplicates_by(|(column, _)| *column).next()
        {
            let name = Some(self.columns.names[*twice].as_str());
            return Ok(Some(Err(self.objects.bad(name, "the object has this field twice".into()))));
        }
        for (column, value) in cells {
            text_of(value).inspect(|text| cell(line, column, text));
        }
        Ok(Some(Ok(line)))
    }

    fn names(&self) -> Vec<Option<String>> {
        self.columns.names.iter().cloned().map(Some).collect()
    }
}

impl Columns {
    /// Most objects have the same fields in the same order, which makes `likely` right.
    pub(super) fn index_of(&mut self, name: &str, likely: usize) -> usize {
        let name = name.trim();
        if self.names.get(likely).is_some_and(|known| known == name) {
            return likely;
        }
        self.indexes.get(name).copied().unwrap_or_else(|| {
            self.indexes.insert(name.to_owned(), self.names.len());
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }
}

impl<'a> Members<'a> {
    /// `None` unless `value` is an object.
    pub(super) fn of(value: &'a RawValue) -> Option<Self> {
        serde_json::from_str(value.get()).ok()
    }

    /// `None` also for a field that is `null`.
    pub(super) fn get(&self, name: &str) -> Option<&'a RawValue> {
        self.0
            .iter()
            .find(|(key, value)| key == name && value.get() != "null")
            .map(|(_, value)| *value)
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Key(name), value)) = map.next_entry()? {
            self.0.push((name, value));
        }
        Ok(self)
    }
}

/// A string without its quotes, and anything else but `null` as it is written.
pub(super) fn text_of(value: &RawValue) -> Option<Cow<'_, str>> {
    match value.get() {
        "null" => None,
        json if json.starts_with('"') => {
            Some(serde_json::from_str(json).map_or(json.into(), |Key(text)| text))
        }
        json => Some(json.into()),
    }
}

/// A bad object has no say in the types. It is reported when the rows are read.
fn next_value(objects: &mut Objects<'_>) -> Result<Option<Value>> {
    while objects.advance()?.is_some() {
        if let Ok(mut object @ Value::Object(_)) = serde_json::from_slice(objects.text()) {
            huge_integers_as_strings(&mut object);
            return Ok(Some(object));
        }
    }
    Ok(None)
}

/// As in Spark, a field that is always `null` is a string.
fn nulls_as_strings(field: &mut Field) {
    match &mut field.data_type {
        Type::Void => field.data_type = Type::String,
        Type::Struct(fields) => fields.iter_mut().for_each(nulls_as_strings),
        Type::List(element) => nulls_as_strings(element),
        _ => {}
    }
}

/// An integer beyond 64 bits is an identifier, and would lose digits as a double.
fn huge_integers_as_strings(value: &mut Value) {
    let is_huge = |float: f64| (i64::MAX as f64..1e38).contains(&float.abs());
    match value {
        Value::Number(number) if !number.is_i64() && number.as_f64().is_some_and(is_huge) => {
            *value = Value::String(String::new());
        }
        Value::Array(items) => items.iter_mut().for_each(huge_integers_as_strings),
        Value::Object(fields) => fields.values_mut().for_each(huge_integers_as_strings),
        _ => {}
    }
}
