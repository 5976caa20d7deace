//! Literals and their types.

use std::str::FromStr;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use itertools::Itertools;
use rowmark_sql::ast;

use super::interval;
use crate::cast::parse_timestamp;
use crate::decimal;
use crate::error::{Result, invalid, unsupported};
use crate::functions::{self, Session};
use crate::typed::Typed;
use crate::types::{DATE, MAX_PRECISION, TIME, TIMESTAMP_NTZ, is_datetime};

pub(super) fn plain(value: &ast::Value) -> Result<Typed> {
    let value = match value {
        ast::Value::Null => ScalarValue::Null,
        ast::Value::Boolean(truth) => (*truth).into(),
        ast::Value::SingleQuotedString(text) => return Ok(Typed::text(text)),
        ast::Value::Number(text, _) => {
            number(text).ok_or_else(|| invalid!("the number {text} does not fit in its type"))?
        }
        ast::Value::HexStringLiteral(digits) => ScalarValue::Binary(Some(
            functions::unhex(digits).ok_or_else(|| invalid!("X'{digits}' is not hexadecimal"))?,
        )),
        other => return Err(unsupported!("the literal {other}")),
    };
    Ok(Typed::literal(value))
}

fn number(text: &str) -> Option<ScalarValue> {
    fn parse<T: FromStr + Into<ScalarValue>>(digits: &str) -> Option<ScalarValue> {
        digits.parse::<T>().ok().map(Into::into)
    }
    let digits = text.trim_end_matches(char::is_alphabetic);
    let double = || digits.parse::<f64>().ok().filter(|value| value.is_finite()).map(Into::into);
    match &text[digits.len()..] {
        "Y" => parse::<i8>(digits),
        "S" => parse::<i16>(digits),
        "L" => parse::<i64>(digits),
        "F" => digits.parse::<f32>().ok().filter(|value| value.is_finite()).map(Into::into),
        "D" => double(),
        "BD" => exact(digits),
        _ if digits.contains('E') => double(),
        _ => parse::<i32>(digits).or_else(|| parse::<i64>(digits)).or_else(|| exact(digits)),
    }
}

/// The smallest decimal that holds the digits as they are written.
fn exact(text: &str) -> Option<ScalarValue> {
    let (mantissa, exponent) = text.split_once('E').unwrap_or((text, "0"));
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let scale = i32::try_from(places).ok()?.checked_sub(exponent.parse().ok()?)?.max(0);
    let value = decimal::parse(text, scale)?;
    let precision = scale.max(value.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1);
    (precision <= MAX_PRECISION).then_some(ScalarValue::Decimal128(
        Some(value),
        precision as u8,
        scale as i8,
    ))
}

/// `DATE '...'` and its kin.
pub(super) fn typed(literal: &ast::TypedString, session: &Session) -> Result<Typed> {
    let text = literal.value.value.clone().into_string().unwrap_or_default();
    let kind = literal.data_type.to_string();
    let names_zone = || parse_timestamp(&text).is_some_and(|(_, zone)| zone.is_some());
    let data_type = match kind.as_str() {
        "INTERVAL" => {
            let words = text.split_whitespace().map(str::to_lowercase).collect_vec();
            let value = interval::parse(&words.iter().map(String::as_str).collect_vec());
            return value.map(Typed::literal).ok_or_else(|| {
                invalid!("'{text}' is not an interval")
                    .with_hint("an interval has years and months, or days and time, but not both")
            });
        }
        "DATE" => DATE,
        "TIME" => TIME,
        "TIMESTAMP_NTZ" if names_zone() => {
            return Err(invalid!("a TIMESTAMP_NTZ has no time zone"));
        }
        "TIMESTAMP_NTZ" => TIMESTAMP_NTZ,
        _ => session.timestamp(),
    };
    let value =
        spelt_out(Typed::text(&text), &data_type, session)?.cast(&data_type)?.constant("a literal");
    value.map(Typed::literal).map_err(|_| invalid!("'{text}' is not a valid {kind}"))
}

/// `value`, or if it is a constant such as `'today'` on its way to a date or timestamp, that.
pub(super) fn spelt_out(value: Typed, to: &DataType, session: &Session) -> Result<Typed> {
    let word = value.as_literal().and_then(|word| word.try_as_str()?).filter(|_| is_datetime(to));
    let days_ahead = match word.map(|word| word.trim().to_lowercase()).as_deref() {
        Some("epoch") if matches!(to, DataType::Timestamp(_, Some(_))) => {
            return Typed::literal(0).cast(to);
        }
        Some("epoch") => return Ok(Typed::literal(ScalarValue::Date32(Some(0)))),
        Some("now") => return functions::call("now", Vec::new(), session),
        Some("yesterday") => -1,
        Some("today") => 0,
        Some("tomorrow") => 1,
        _ => return Ok(value),
    };
    let today = functions::call("current_date", Vec::new(), session)?;
    functions::call("date_add", vec![today, Typed::literal(days_ahead)], session)
}
