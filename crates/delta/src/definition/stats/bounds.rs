//! From a minimum or maximum as some writer put it to a bound that is certain to hold.

use rowmark_table::{Type, Value};
use serde_json::value::RawValue;

use super::StatsColumn;
use crate::definition::text;

/// A number that went through a double, and some arithmetic there, is right to one part in this.
const DOUBLE_ACCURACY: i128 = 100_000_000_000_000;

/// Until 1973 some zones were not a whole number of minutes from UTC.
const WHOLE_MINUTE_OFFSETS_SINCE: i64 = 94_694_400_000_000;

/// From here on, characters are in another order in UTF-16 than in UTF-8.
const FIRST_AMBIGUOUS: char = '\u{e000}';

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Lower,
    Upper,
}

impl Side {
    fn pick<T>(self, lower: T, upper: T) -> T {
        if self == Self::Lower { lower } else { upper }
    }
}

/// What the writer said, as a value of the column's present type.
pub(super) fn stated(json: &RawValue, data_type: &Type, side: Side) -> Option<Value> {
    let string = serde_json::from_str::<String>;
    if *data_type == Type::String {
        return string(json.get()).ok().map(Value::String);
    }
    let text = json.get().trim_matches('"');
    Some(match data_type {
        Type::Boolean => Value::Boolean(text.parse().ok()?),
        Type::Byte | Type::Short | Type::Int | Type::Long => {
            Value::Int(text::parse_integer(text, data_type)?)
        }
        Type::Float | Type::Double => {
            Value::Float(text::parse_float(text, data_type).filter(|float| !float.is_nan())?)
        }
        Type::Decimal { precision, scale } => {
            // A writer that squeezes whole decimals into a long stops at these.
            if text.parse() == Ok(side.pick(i64::MIN, i64::MAX)) {
                return None;
            }
            let (below, above) = text::parse_decimal(text, *scale)?;
            let digits = side.pick(below, above);
            text::fits_precision(digits, *precision).then_some(Value::Decimal(digits))?
        }
        Type::Date => Value::Int(text::parse_date(text)?),
        Type::Timestamp { zoned, .. } => Value::Int(timestamp(text, *zoned, side)?),
        // Writers do not agree on how to spell bytes.
        _ => return None,
    })
}

fn timestamp(text: &str, zoned: bool, side: Side) -> Option<i64> {
    let moment = text::parse_moment(text)?;
    match (moment.offset_micros, zoned) {
        (Some(0), _) | (None, false) => Some(moment.local_micros),
        (None, true) | (Some(_), false) => None,
        (Some(offset), true) => {
            // Spark leaves out the seconds of an offset.
            let micros = moment.local_micros - offset;
            let doubt = if micros < WHOLE_MINUTE_OFFSETS_SINCE { 60_000_000 } else { 0 };
            Some(micros + side.pick(-doubt, doubt))
        }
    }
}

/// Allows for what writers cut off. The table asks them to keep `prefix_length` characters.
pub(super) fn loosened(
    stated: Value,
    column: &StatsColumn,
    side: Side,
    prefix_length: usize,
) -> Option<Value> {
    Some(match (stated, column.data_type.as_ref()?) {
        // Cut to milliseconds: downwards, or towards zero, which before 1970 is upwards.
        (Value::Int(micros), Type::Timestamp { .. }) if micros % 1000 == 0 => {
            Value::Int(micros + side.pick(if micros <= 0 { -999 } else { 0 }, 999))
        }
        // 0.1 stands for the nearest float in an old file, and the nearest double in a new one.
        (Value::Float(double), _) if column.was_float => {
            let float = double as f32;
            let beyond = side.pick(float.next_down(), float.next_up());
            Value::Float(if f64::from(float) == double { double } else { beyond.into() })
        }
        (Value::Decimal(digits), _) => {
            let doubt = digits.abs() / DOUBLE_ACCURACY;
            Value::Decimal(digits + side.pick(-doubt, doubt))
        }
        (Value::String(text), _) => string_bound(text, side, prefix_length)?,
        (exact, _) => exact,
    })
}

/// A maximum may be a mere prefix of the largest string, with or without a character after it
/// that is meant to make up for the rest. U+FFFD, which was long used for that, does not.
fn string_bound(mut text: String, side: Side, prefix_length: usize) -> Option<Value> {
    let ambiguous = text.find(|c| c >= FIRST_AMBIGUOUS);
    let may_be_cut = ambiguous.is_some() || text.len() >= prefix_length.min(32);
    text.truncate(ambiguous.unwrap_or(text.len()));
    match side {
        Side::Lower => Some(Value::String(text)),
        Side::Upper if may_be_cut => Value::String(text).above_all_extensions(),
        // Too short to have been cut, unless the table once had a shorter prefix. This covers that
        // too, and unlike the next string up it does not take in a neighbouring key.
        Side::Upper => Some(Value::String(format!("{text}{0}{0}", char::MAX))),
    }
}
