//! JSON files with one object on each line.

use std::io::BufRead;

use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::json::ReaderBuilder;
use arrow::json::reader::infer_json_schema_from_iterator;
use itertools::Itertools;
use rowmark_table::{Error, Field, Result, Type};
use serde_json::Value;

use super::text::{BATCH_ROWS, Batches, TextFile, TextFormat, open};

#[derive(Debug)]
pub(super) struct Json;

impl TextFormat for Json {
    const READS_STRINGS: bool = false;

    fn infer(&self, files: &[TextFile]) -> Result<Vec<Field>> {
        let objects = files.iter().map(objects).flatten_ok().map(Result::flatten);
        let objects = objects
            .map(|object| object.map_err(|error| ArrowError::ExternalError(Box::new(error))));
        let schema = infer_json_schema_from_iterator(objects)?;
        if schema.fields().is_empty() {
            return Err(Error::invalid(format!(
                "{} is empty, so it has no columns",
                files.iter().map(TextFile::path).join(", ")
            )));
        }
        let mut fields: Vec<Field> =
            schema.fields().iter().map(|field| Field::from_arrow(field)).try_collect()?;
        fields.iter_mut().for_each(nulls_as_strings);
        Ok(fields)
    }

    fn read(&self, file: &TextFile, schema: &SchemaRef) -> Result<Batches> {
        let builder = ReaderBuilder::new(schema.clone())
            .with_batch_size(BATCH_ROWS)
            .with_coerce_primitive(true);
        let (batches, path) = (builder.build(open(file)?)?, file.path().to_owned());
        Ok(Box::new(
            batches.map(move |batch| batch.map_err(|error| Error::from(error).context(&path))),
        ))
    }
}

fn objects(file: &TextFile) -> Result<impl Iterator<Item = Result<Value>>> {
    let (mut text, path) = (open(file)?, file.path());
    let is_array = text.fill_buf().is_ok_and(|start| start.trim_ascii_start().starts_with(b"["));
    if is_array {
        return Err(Error::invalid(format!("{path} is a JSON array"))
            .with_hint("write one object on each line"));
    }
    Ok(serde_json::Deserializer::from_reader(text).into_iter().map(move |value| match value {
        Ok(mut object @ Value::Object(_)) => {
            huge_integers_as_strings(&mut object);
            Ok(object)
        }
        Ok(_) => Err(Error::invalid(format!("{path} has a value that is not an object"))),
        Err(error) => Err(Error::invalid(format!("{path} is not valid JSON: {error}"))),
    }))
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
