//! Single values in binary, as bounds are stored.

use rowmark_table::{TimeUnit, Type, Value};

const MICROS_PER_DAY: i64 = 86_400_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Lower,
    Upper,
}

/// `None` if the bytes are no value of the type, or of a type that was promoted to it.
pub(super) fn decode(bytes: &[u8], of: &Type) -> Option<Value> {
    let int = || bytes.try_into().ok().map(i32::from_le_bytes).map(i64::from);
    let long = || bytes.try_into().ok().map(i64::from_le_bytes);
    let float = || bytes.try_into().ok().map(f32::from_le_bytes).map(f64::from);
    let double = || bytes.try_into().ok().map(f64::from_le_bytes);
    match of {
        Type::Boolean => bytes.first().map(|byte| Value::Boolean(*byte != 0)),
        Type::Int | Type::Date => int().map(Value::Int),
        Type::Long => long().or_else(int).map(Value::Int),
        Type::Time => long().map(Value::Int),
        Type::Timestamp { unit, .. } => long().or_else(|| midnight(int()?, *unit)).map(Value::Int),
        Type::Float => float().map(Value::Float),
        Type::Double => double().or_else(float).map(Value::Float),
        Type::Decimal { .. } => Value::decimal_from_bytes(bytes),
        Type::String => str::from_utf8(bytes).ok().map(|text| Value::String(text.into())),
        Type::Uuid | Type::Fixed(_) | Type::Binary => Some(Value::Bytes(bytes.into())),
        _ => None,
    }
}

/// A date that was promoted to a timestamp.
pub(super) fn midnight(days: i64, unit: TimeUnit) -> Option<i64> {
    days.checked_mul(MICROS_PER_DAY * if unit == TimeUnit::Nanos { 1000 } else { 1 })
}

/// `None` if the value can be no bound of the type.
pub(super) fn encode(bound: &Value, side: Side, of: &Type) -> Option<Box<[u8]>> {
    // We take the two zeros for one value, and Iceberg puts the negative one first.
    let widened = |float: f64| match side {
        _ if float != 0.0 => float,
        Side::Lower => -0.0,
        Side::Upper => 0.0,
    };
    Some(match (bound, of) {
        _ if bound.is_nan() => return None,
        (Value::Boolean(boolean), Type::Boolean) => [u8::from(*boolean)].into(),
        (Value::Int(int), Type::Int | Type::Date) => i32::try_from(*int).ok()?.to_le_bytes().into(),
        (Value::Int(int), Type::Long | Type::Time | Type::Timestamp { .. }) => {
            int.to_le_bytes().into()
        }
        (Value::Float(float), Type::Float) => (widened(*float) as f32).to_le_bytes().into(),
        (Value::Float(float), Type::Double) => widened(*float).to_le_bytes().into(),
        (Value::Decimal(digits), Type::Decimal { .. }) => Value::decimal_to_bytes(*digits).into(),
        (Value::String(text), Type::String) => text.as_bytes().into(),
        (Value::Bytes(bytes), Type::Uuid | Type::Fixed(_) | Type::Binary) => bytes.clone().into(),
        _ => return None,
    })
}
