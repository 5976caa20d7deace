//! Interval literals.

use datafusion::common::ScalarValue;

use crate::decimal;
use crate::time::{MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};

/// The fields of `1-2 YEAR TO MONTH` and `1 2:3:4.5 DAY TO SECOND`, each with the separator
/// before it and the number that it stays below unless it comes first.
const FIELDS: [(&str, char, i128); 6] = [
    ("year", ' ', 0),
    ("month", '-', 12),
    ("day", ' ', 0),
    ("hour", ' ', 24),
    ("minute", ':', 60),
    ("second", ':', 60),
];

/// Reads `1 day 2 hours` or `1 2:00 day to minute`, from its words in lower case.
pub(super) fn parse(words: &[&str]) -> Option<ScalarValue> {
    match words.strip_prefix(&["interval"]).unwrap_or(words) {
        [value @ .., first, "to", last] => fields(&value.join(" "), first, last),
        words => {
            let (pairs, []) = words.as_chunks::<2>() else { return None };
            sum(pairs.iter().map(|[amount, unit]| (*amount, unit.trim_end_matches('s'))), 1)
        }
    }
}

fn fields(text: &str, first: &str, last: &str) -> Option<ScalarValue> {
    let position =
        |unit: &str| FIELDS.iter().position(|(name, ..)| *name == unit.trim_end_matches('s'));
    let (leading, later) = FIELDS.get(position(first)?..=position(last)?)?.split_first()?;
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    let mut parts = Vec::new();
    for (unit, separator, limit) in later.iter().rev() {
        let amount;
        (rest, amount) = rest.rsplit_once(*separator)?;
        (0..limit * 1_000_000).contains(&decimal::parse(amount, 6)?).then_some(())?;
        parts.push((amount, *unit));
    }
    parts.push((rest, leading.0));
    sum(parts.into_iter(), if text.starts_with('-') { -1 } else { 1 })
}

fn sum<'a>(parts: impl Iterator<Item = (&'a str, &'a str)>, sign: i64) -> Option<ScalarValue> {
    let (mut total, mut counts_months, mut smallest) = (0_i64, None, i64::MAX);
    for (amount, unit) in parts {
        let (is_months, size) = match unit {
            "year" => (true, 12),
            "month" => (true, 1),
            "week" => (false, 7 * MICROS_PER_DAY),
            "day" => (false, MICROS_PER_DAY),
            "hour" => (false, MICROS_PER_HOUR),
            "minute" => (false, MICROS_PER_MINUTE),
            "second" => (false, MICROS_PER_SECOND),
            "millisecond" => (false, 1000),
            "microsecond" => (false, 1),
            _ => return None,
        };
        let amount = match unit {
            "second" => i64::try_from(decimal::parse(amount, 9)? / 1000).ok()?,
            _ => amount.parse::<i64>().ok()?.checked_mul(size)?,
        };
        (*counts_months.get_or_insert(is_months) == is_months).then_some(())?;
        total = total.checked_add(amount.checked_mul(sign)?)?;
        smallest = smallest.min(size);
    }
    Some(match smallest {
        _ if counts_months? => ScalarValue::IntervalYearMonth(Some(total.try_into().ok()?)),
        MICROS_PER_DAY.. => ScalarValue::DurationSecond(Some(total / MICROS_PER_SECOND)),
        MICROS_PER_MINUTE.. => ScalarValue::DurationMillisecond(Some(total / 1000)),
        _ => ScalarValue::DurationMicrosecond(Some(total)),
    })
}
