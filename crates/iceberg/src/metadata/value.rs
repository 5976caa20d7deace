//! Single values in JSON, as defaults are stored.

use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::{Decimal128Type, DecimalType};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use rowmark_table::{Field, TimeUnit, Type, Value};
use uuid::Uuid;

use super::Json;

/// Picks the default that a struct's field takes when the struct's own default leaves it out.
pub(super) type DefaultOf = fn(&Field) -> &Option<Value>;

/// `Some(None)` is NULL; `None` means that the JSON is no value of the type.
pub(super) fn from_json(json: &Json, of: &Type, default_of: DefaultOf) -> Option<Option<Value>> {
    let items = |json: &Json, field: &Field| -> Option<Vec<Option<Value>>> {
        json.as_array()?.iter().map(|item| from_json(item, &field.data_type, default_of)).collect()
    };
    Some(Some(match of {
        _ if json.is_null() => return Some(None),
        Type::Void | Type::Unsupported(_) => return Some(None),
        Type::Struct(fields) => {
            let object = json.as_object()?;
            let values = fields.iter().map(|field| match object.get(&field.id.to_string()) {
                Some(json) => from_json(json, &field.data_type, default_of),
                None => Some(default_of(field).clone()),
            });
            Value::Sequence(values.collect::<Option<_>>()?)
        }
        Type::List(element) => Value::Sequence(items(json, element)?),
        Type::Map { key, value } => {
            let keys: Vec<Value> = items(&json["keys"], key)?.into_iter().collect::<Option<_>>()?;
            let values = items(&json["values"], value).filter(|it| it.len() == keys.len())?;
            Value::Map(keys.into_iter().zip(values).collect())
        }
        Type::Boolean => Value::Boolean(json.as_bool()?),
        Type::Byte | Type::Short | Type::Int | Type::Long => Value::Int(json.as_i64()?),
        Type::Float => Value::Float((float(json)? as f32).into()),
        Type::Double => Value::Float(float(json)?),
        _ => from_text(json.as_str()?, of)?,
    }))
}

/// NaN and the infinities are strings.
fn float(json: &Json) -> Option<f64> {
    json.as_f64().or_else(|| json.as_str()?.parse().ok())
}

fn from_text(text: &str, of: &Type) -> Option<Value> {
    Some(match of {
        Type::Decimal { precision, scale } => {
            Value::Decimal(parse_decimal::<Decimal128Type>(text, *precision, *scale as i8).ok()?)
        }
        Type::Date => Value::Int(text.parse::<NaiveDate>().ok()?.to_epoch_days().into()),
        Type::Time => {
            Value::Int((text.parse::<NaiveTime>().ok()? - NaiveTime::MIN).num_microseconds()?)
        }
        Type::Timestamp { unit, .. } => {
            let instant = parse_instant(text)?.and_utc();
            Value::Int(match unit {
                TimeUnit::Micros => instant.timestamp_micros(),
                TimeUnit::Nanos => instant.timestamp_nanos_opt()?,
            })
        }
        Type::String => Value::String(text.to_owned()),
        Type::Uuid => Value::Bytes(Uuid::parse_str(text).ok()?.into()),
        Type::Fixed(_) | Type::Binary => {
            let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
            Value::Bytes((0..text.len()).step_by(2).map(byte).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// A bare date is the default of a column that was promoted to a timestamp.
fn parse_instant(text: &str) -> Option<NaiveDateTime> {
    let zoned = || text.parse::<DateTime<chrono::FixedOffset>>().ok().map(|it| it.naive_utc());
    let midnight = || text.parse::<NaiveDate>().ok().map(NaiveDateTime::from);
    text.parse().ok().or_else(zoned).or_else(midnight)
}

/// `None` if the value is not of the type, or is one that other engines would not read. That is
/// so for every nested value: Java reads only primitive defaults.
pub(super) fn to_json(value: &Value, of: &Type) -> Option<Json> {
    Some(match (value, of) {
        (Value::Boolean(boolean), Type::Boolean) => (*boolean).into(),
        (Value::Int(int), Type::Int) => i32::try_from(*int).ok()?.into(),
        (Value::Int(int), Type::Long) => (*int).into(),
        (Value::Float(float), Type::Float | Type::Double) if float.is_finite() => (*float).into(),
        _ => to_text(value, of)?.into(),
    })
}

pub(crate) fn to_text(value: &Value, of: &Type) -> Option<String> {
    Some(match (value, of) {
        (Value::Decimal(digits), Type::Decimal { precision, scale }) => {
            Decimal128Type::is_valid_decimal_precision(*digits, *precision)
                .then(|| Decimal128Type::format_decimal(*digits, *precision, *scale as i8))?
        }
        (Value::Int(days), Type::Date) => {
            NaiveDate::from_epoch_days((*days).try_into().ok()?)?.to_string()
        }
        (Value::Int(micros), Type::Time) => {
            (NaiveTime::MIN + TimeDelta::microseconds(*micros)).to_string()
        }
        (Value::Int(ticks), Type::Timestamp { unit, zoned }) => {
            let instant = match unit {
                TimeUnit::Micros => DateTime::from_timestamp_micros(*ticks)?,
                TimeUnit::Nanos => DateTime::from_timestamp_nanos(*ticks),
            };
            let offset = if *zoned { "+00:00" } else { "" };
            format!("{}{offset}", instant.format("%Y-%m-%dT%H:%M:%S%.f"))
        }
        (Value::String(text), Type::String) => text.clone(),
        (Value::Bytes(bytes), Type::Uuid) => Uuid::from_slice(bytes).ok()?.to_string(),
        (Value::Bytes(bytes), Type::Fixed(length)) if bytes.len() != *length as usize => {
            return None;
        }
        (Value::Bytes(bytes), Type::Fixed(_) | Type::Binary) => {
            bytes.iter().map(|byte| format!("{byte:02X}")).collect()
        }
        _ => return None,
    })
}
