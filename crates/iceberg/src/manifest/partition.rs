//! Partition tuples in a manifest entry.

use std::sync::Arc;

use rowmark_table::{
    Error, Partition, PartitionField, PartitionSpec, Result, TimeUnit, Transform, Type, Value,
};
use serde_json::json;
use uuid::Uuid;

use super::binary;
use crate::avro::{Avro, Column, Fault, Record, nullable, record, record_of, sanitize};
use crate::metadata::Json;

/// Refuses a spec whose values have a type that we do not know.
pub(super) fn schema(spec: &PartitionSpec) -> Result<Json> {
    let declare = |field: &PartitionField| {
        let data_type = avro_type(field).ok_or_else(|| {
            let PartitionField { name, transform, source_type, .. } = field;
            Error::unsupported(format!(
                "cannot write under the partition field `{name}`, which is {transform} of \
                 {source_type}"
            ))
        })?;
        let name = sanitize(&field.name);
        let mut json = Column::new(field.id, &name).optional(data_type);
        if name != field.name {
            json["iceberg-field-name"] = field.name.as_str().into();
        }
        Ok(json)
    };
    Ok(record_of("r102", spec.fields.iter().map(declare).collect::<Result<Vec<_>>>()?))
}

fn avro_type(field: &PartitionField) -> Option<Json> {
    let logical = |physical, name| json!({ "type": physical, "logicalType": name });
    // A name can be defined only once, and not every reader follows references.
    let fixed =
        |size| json!({ "type": "fixed", "name": format!("fixed_{}", field.id), "size": size });
    Some(match field.result_type() {
        Type::Boolean => "boolean".into(),
        Type::Int => "int".into(),
        Type::Long => "long".into(),
        Type::Float => "float".into(),
        Type::Double => "double".into(),
        Type::String => "string".into(),
        Type::Binary => "bytes".into(),
        Type::Date => logical("int", "date"),
        Type::Time => logical("long", "time-micros"),
        Type::Timestamp { unit, zoned } => {
            let name = if unit == TimeUnit::Nanos { "timestamp-nanos" } else { "timestamp-micros" };
            with(logical("long", name), [("adjust-to-utc", zoned.into())])
        }
        Type::Fixed(length) => fixed(length as usize),
        Type::Uuid => with(fixed(16), [("logicalType", "uuid".into())]),
        Type::Decimal { precision, scale } => with(
            fixed(decimal_bytes(precision)),
            [
                ("logicalType", "decimal".into()),
                ("precision", precision.into()),
                ("scale", scale.into()),
            ],
        ),
        _ if field.transform == Transform::Void => "int".into(),
        _ => return None,
    })
}

fn with<const N: usize>(mut object: Json, attributes: [(&str, Json); N]) -> Json {
    attributes.into_iter().for_each(|(key, value)| object[key] = value);
    object
}

/// The fewest bytes that hold every number of `precision` digits.
fn decimal_bytes(precision: u8) -> usize {
    Value::decimal_to_bytes(10_i128.saturating_pow(precision.into()) - 1).len()
}

pub(super) fn read(tuple: Record, spec: &Arc<PartitionSpec>) -> Result<Partition, Fault> {
    let mut stored = tuple.into_fields();
    // Version 1 did not track partition field ids, so a manifest may have other ones than its spec.
    let has = |field: &PartitionField| stored.iter().any(|(id, _)| *id == Some(field.id));
    let goes_by_position = stored.len() == spec.fields.len() && !spec.fields.iter().all(has);
    let mut read_field = |(position, field): (usize, &PartitionField)| {
        let by_id = || stored.iter().position(|(id, _)| *id == Some(field.id));
        let at = if goes_by_position { Some(position) } else { by_id() };
        let value = at.and_then(|at| stored.get_mut(at));
        match value.map(|(_, value)| std::mem::replace(value, Avro::Null)) {
            _ if field.transform == Transform::Void => Ok(None),
            Some(Avro::Null) => Ok(None),
            value => match value.and_then(|value| from_avro(value, &field.result_type())) {
                None => {
                    Err(format!("a file has no valid value for the partition `{}`", field.name))
                }
                value => Ok(value),
            },
        }
    };
    let values = spec.fields.iter().enumerate().map(&mut read_field).collect::<Result<_, _>>()?;
    Ok(Partition { spec: spec.clone(), values })
}

/// Also reads values of unknown type, since they still tell partitions apart.
fn from_avro(value: Avro, of: &Type) -> Option<Value> {
    Some(match (value, of) {
        (Avro::Boolean(boolean), _) => Value::Boolean(boolean),
        (Avro::Int(days), Type::Timestamp { unit, .. }) => {
            Value::Int(binary::midnight(days.into(), *unit)?)
        }
        (Avro::Int(int), _) => Value::Int(int.into()),
        (Avro::Long(long), _) => Value::Int(long),
        (Avro::Float(float), _) => Value::Float(float.into()),
        (Avro::Double(double), _) => Value::Float(double),
        (Avro::String(text), Type::Uuid) => Value::Bytes(Uuid::parse_str(&text).ok()?.into()),
        (Avro::String(text), _) => Value::String(text),
        (Avro::Bytes(bytes) | Avro::Fixed(_, bytes), Type::Decimal { .. }) => {
            Value::decimal_from_bytes(&bytes)?
        }
        (Avro::Bytes(bytes) | Avro::Fixed(_, bytes), _) => Value::Bytes(bytes),
        _ => return None,
    })
}

pub(super) fn write(values: &[Option<Value>], spec: &PartitionSpec) -> Result<Avro> {
    let write_field = |(field, value): (&PartitionField, &Option<Value>)| {
        let data_type = field.result_type();
        let misfit = || {
            let name = &field.name;
            Error::invalid(format!("a value of the partition `{name}` does not fit {data_type}"))
        };
        let value = value.as_ref().map(|it| to_avro(it, &data_type).ok_or_else(misfit));
        Ok((Column::new(field.id, ""), nullable(value.transpose()?)))
    };
    Ok(record(spec.fields.iter().zip(values).map(write_field).collect::<Result<Vec<_>>>()?))
}

fn to_avro(value: &Value, of: &Type) -> Option<Avro> {
    let fixed = |size, bytes: Vec<u8>| (bytes.len() == size).then_some(Avro::Fixed(size, bytes));
    Some(match (value, of) {
        (Value::Boolean(boolean), Type::Boolean) => Avro::Boolean(*boolean),
        (Value::Int(int), Type::Int | Type::Date) => Avro::Int((*int).try_into().ok()?),
        (Value::Int(int), Type::Long | Type::Time | Type::Timestamp { .. }) => Avro::Long(*int),
        (Value::Float(float), Type::Float) if float.is_nan() => Avro::Float(f32::NAN),
        (Value::Float(float), Type::Double) if float.is_nan() => Avro::Double(f64::NAN),
        (Value::Float(float), Type::Float) => Avro::Float(*float as f32),
        (Value::Float(float), Type::Double) => Avro::Double(*float),
        (Value::String(text), Type::String) => Avro::String(text.clone()),
        (Value::Bytes(bytes), Type::Binary) => Avro::Bytes(bytes.clone()),
        (Value::Bytes(bytes), Type::Uuid) => fixed(16, bytes.clone())?,
        (Value::Bytes(bytes), Type::Fixed(length)) => fixed(*length as usize, bytes.clone())?,
        (Value::Decimal(digits), Type::Decimal { precision, .. }) => {
            let size = decimal_bytes(*precision);
            let fits = Value::decimal_to_bytes(*digits).len() <= size;
            fixed(size, digits.to_be_bytes().get(16 - size..).filter(|_| fits)?.to_vec())?
        }
        _ => return None,
    })
}
