//! Debezium's encodings of decimals, dates and times.

use std::borrow::Cow;

use arrow::datatypes::{Decimal128Type, DecimalType};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat, TimeDelta};
use rowmark_table::{Result, Type, Value};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::files::json::text_of;
use crate::files::options::Options;

const MILLIS: i64 = 1_000;
const MICROS: i64 = 1_000_000;
const NANOS: i64 = 1_000_000_000;
const MAX_DIGITS: u8 = 38;

/// Kafka Connect's description of a field.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct FieldSchema {
    pub(super) field: Option<String>,
    r#type: String,
    name: Option<String>,
    parameters: serde_json::Value,
    fields: Vec<FieldSchema>,
}

/// What the user says of events that have no schema.
#[derive(Debug)]
pub(super) struct Encodings {
    /// Ticks per second.
    time_unit: Option<i64>,
    has_binary_decimals: Option<bool>,
}

/// Times go by their ticks per second.
#[derive(Clone, Copy)]
enum Logical {
    Decimal(i8),
    Date,
    Time(i64),
    Timestamp(i64),
}

#[derive(Deserialize)]
struct Scaled {
    scale: i8,
    value: String,
}

impl FieldSchema {
    /// None if `json` describes no event.
    pub(super) fn of_row(json: &str) -> Vec<Self> {
        let parts = serde_json::from_str::<Self>(json).unwrap_or_default().fields;
        parts.into_iter().find(|it| it.field.as_deref() == Some("after")).unwrap_or_default().fields
    }

    fn kind(&self) -> &str {
        self.name.as_deref().and_then(|name| name.rsplit('.').next()).unwrap_or_default()
    }

    fn parameter<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.parameters[name].as_str()?.parse().ok()
    }

    fn logical(&self) -> Option<Logical> {
        Some(match self.kind() {
            "Decimal" => Logical::Decimal(self.parameter("scale")?),
            "Date" => Logical::Date,
            "Time" => Logical::Time(MILLIS),
            "MicroTime" => Logical::Time(MICROS),
            "NanoTime" => Logical::Time(NANOS),
            "Timestamp" => Logical::Timestamp(MILLIS),
            "MicroTimestamp" => Logical::Timestamp(MICROS),
            "NanoTimestamp" => Logical::Timestamp(NANOS),
            _ => return None,
        })
    }
}

impl Encodings {
    pub(super) fn new(options: Options<'_>) -> Result<Self> {
        let units = [("s", 1), ("ms", MILLIS), ("us", MICROS), ("ns", NANOS)];
        let unit = |text: &str| units.iter().find(|(name, _)| *name == text).map(|(_, unit)| *unit);
        let mode =
            |text: &str| ["string", "precise"].iter().position(|it| *it == text).map(|it| it == 1);
        Ok(Self {
            time_unit: options.get("timeUnit", "s, ms, us or ns", unit)?,
            has_binary_decimals: options.get("decimals", "precise or string", mode)?,
        })
    }

    /// `value` as SQL spells it. Without a schema, the `wanted` type tells what it encodes.
    pub(super) fn decode<'a>(
        &self,
        value: &'a RawValue,
        schema: Option<&FieldSchema>,
        wanted: Option<&Type>,
    ) -> Result<Option<Cow<'a, str>>, String> {
        let Some(text) = text_of(value) else { return Ok(None) };
        let (is_string, ticks) = (value.get().starts_with('"'), value.get().parse::<i64>().ok());
        let is_scaled = schema.is_some_and(|it| it.kind() == "VariableScaleDecimal")
            || matches!(wanted, Some(Type::Decimal { .. } | Type::Double | Type::Long | Type::Int));
        if is_scaled
            && value.get().starts_with('{')
            && let Ok(Scaled { scale, value }) = serde_json::from_str(&text)
        {
            return decimal(&value, scale).map(|it| Some(it.into()));
        }
        let logical = match (schema.and_then(FieldSchema::logical), wanted, ticks) {
            // The table keeps the count itself.
            (
                Some(Logical::Date | Logical::Time(_) | Logical::Timestamp(_)),
                Some(Type::Int | Type::Long),
                _,
            ) => None,
            (Some(logical), ..) => Some(logical),
            (_, Some(Type::Decimal { scale, .. }), _) if is_string && schema.is_none() => {
                self.is_binary(&text)?.then_some(Logical::Decimal(scale.cast_signed()))
            }
            (_, Some(Type::Date), _) => Some(Logical::Date),
            (_, Some(Type::Time), _) => Some(Logical::Time(self.time_unit.unwrap_or(MICROS))),
            (_, Some(Type::Timestamp { .. }), Some(ticks)) => {
                Some(Logical::Timestamp(self.unit_of(ticks)?))
            }
            _ => None,
        };
        let instant = |ticks: i64, unit: i64| {
            DateTime::from_timestamp(
                ticks.div_euclid(unit),
                (ticks.rem_euclid(unit) * (NANOS / unit)) as u32,
            )
        };
        let decoded = match (logical, ticks) {
            (Some(Logical::Decimal(scale)), _) if is_string => Some(decimal(&text, scale)?),
            (Some(Logical::Date), Some(days)) => {
                days.try_into().ok().and_then(NaiveDate::from_epoch_days).map(|it| it.to_string())
            }
            (Some(Logical::Time(unit)), Some(ticks)) => {
                let since = ticks.checked_mul(NANOS / unit).map(TimeDelta::nanoseconds);
                let time = since.map(|since| NaiveTime::MIN.overflowing_add_signed(since));
                time.filter(|(_, beyond)| *beyond == 0).map(|(time, _)| time.to_string())
            }
            (Some(Logical::Timestamp(unit)), Some(ticks)) => {
                instant(ticks, unit).map(|it| it.to_rfc3339_opts(SecondsFormat::AutoSi, true))
            }
            _ => return Ok(Some(text)),
        };
        decoded.map(|it| Some(it.into())).ok_or_else(|| format!("{text} is out of range"))
    }

    fn is_binary(&self, text: &str) -> Result<bool, String> {
        let is_base64 = BASE64_STANDARD.decode(text).is_ok();
        match self.has_binary_decimals {
            Some(is_binary) => Ok(is_binary),
            None if is_base64 && text.parse::<i128>().is_ok() => Err(format!(
                "'{text}' may be digits or Base64: give the option `decimals`, as precise or string"
            )),
            None => Ok(is_base64),
        }
    }

    /// The unit in which `ticks` is a likely time.
    fn unit_of(&self, ticks: i64) -> Result<i64, String> {
        /// 9999-12-31, with which databases say "never".
        const LAST_DAY_MS: u64 = 253_402_214_400_000;
        const LAST_DAY_US: u64 = LAST_DAY_MS * 1000;
        const DAY_MS: u64 = 86_400_000;
        match (self.time_unit, ticks.unsigned_abs()) {
            (Some(unit), _) => Ok(unit),
            (_, 100_000_000..5_000_000_000) => Err(format!(
                "{ticks} may be seconds or milliseconds: give the option `timeUnit`, as s or ms"
            )),
            // Up to the year 2128.
            (_, size) if size < 5_000_000_000_000 || size.abs_diff(LAST_DAY_MS) <= DAY_MS => {
                Ok(MILLIS)
            }
            (_, ..LAST_DAY_MS) => Err(format!(
                "{ticks} may be milliseconds or microseconds: give the option `timeUnit`, as ms or us"
            )),
            (_, size) if size <= LAST_DAY_US + 1000 * DAY_MS => Ok(MICROS),
            _ => Ok(NANOS),
        }
    }
}

/// The type for a new column that has `value`, and had the type `so_far`.
pub(super) fn type_of(
    value: &RawValue,
    schema: Option<&FieldSchema>,
    so_far: Option<Type>,
) -> Option<Type> {
    let Some(schema) = schema else {
        let own = match value.get() {
            "null" => return so_far,
            "true" | "false" => Type::Boolean,
            json if json.parse::<i64>().is_ok() => Type::Long,
            json if json.parse::<f64>().is_ok() => Type::Double,
            _ => Type::String,
        };
        return Some(match (so_far, own) {
            (Some(Type::Long | Type::Double), Type::Double) | (Some(Type::Double), Type::Long) => {
                Type::Double
            }
            (Some(so_far), own) if so_far != own => Type::String,
            (_, own) => own,
        });
    };
    Some(match (schema.logical(), schema.r#type.as_str()) {
        (Some(Logical::Decimal(scale)), _) => {
            let precision = schema.parameter("connect.decimal.precision").unwrap_or(MAX_DIGITS);
            Type::Decimal {
                precision: precision.min(MAX_DIGITS),
                scale: scale.max(0).cast_unsigned(),
            }
        }
        (Some(Logical::Date), _) => Type::Date,
        (Some(Logical::Timestamp(_)), _) => Type::TIMESTAMP,
        (None, _) if schema.kind() == "ZonedTimestamp" => Type::TIMESTAMP,
        (None, "int8" | "int16" | "int32") => Type::Int,
        (None, "int64") => Type::Long,
        (None, "float" | "float32") => Type::Float,
        (None, "double" | "float64") => Type::Double,
        (None, "boolean") => Type::Boolean,
        (None, "bytes") => Type::Binary,
        _ => Type::String,
    })
}

fn decimal(base64: &str, scale: i8) -> Result<String, String> {
    match BASE64_STANDARD.decode(base64).ok().and_then(|bytes| Value::decimal_from_bytes(&bytes)) {
        Some(Value::Decimal(digits)) => Ok(Decimal128Type::format_decimal(digits, u8::MAX, scale)),
        _ => Err(format!("'{base64}' is no decimal in Base64")),
    }
}
