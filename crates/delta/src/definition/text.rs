//! Numbers, dates and names, as the log spells them in partition values, statistics and properties.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use rowmark_table::Type;

const MICROS_PER_SECOND: i64 = 1_000_000;
const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

/// A time as it was written down.
pub(super) struct Moment {
    /// Since the epoch, on the writer's clock.
    pub local_micros: i64,
    /// How far that clock is ahead of UTC, if that is said.
    pub offset_micros: Option<i64>,
}

/// An integer that is in the range of `data_type`.
pub(super) fn parse_integer(text: &str, data_type: &Type) -> Option<i64> {
    match data_type {
        Type::Byte => text.parse::<i8>().ok().map(i64::from),
        Type::Short => text.parse::<i16>().ok().map(i64::from),
        Type::Int => text.parse::<i32>().ok().map(i64::from),
        _ => text.parse().ok(),
    }
}

pub(super) fn parse_float(text: &str, data_type: &Type) -> Option<f64> {
    match data_type {
        Type::Float => text.parse::<f32>().ok().map(f64::from),
        _ => text.parse().ok(),
    }
}

/// The unscaled digits of the nearest decimals at or below, and at or above, a number.
pub(super) fn parse_decimal(text: &str, scale: u8) -> Option<(i128, i128)> {
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = [whole, fraction].concat();
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let kept = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + i64::from(scale);
    let kept = kept.max(0) as usize;
    let mut padded = digits.bytes().chain(std::iter::repeat(b'0')).take(kept);
    let size = padded
        .try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    let larger = size.checked_add(digits.bytes().skip(kept).any(|digit| digit != b'0').into())?;
    Some(if number.starts_with('-') { (-larger, -size) } else { (size, larger) })
}

pub(super) fn parse_exact_decimal(text: &str, scale: u8) -> Option<i128> {
    parse_decimal(text, scale).and_then(|(below, above)| (below == above).then_some(below))
}

pub(super) fn fits_precision(digits: i128, precision: u8) -> bool {
    digits.unsigned_abs() < 10_u128.pow(precision.into())
}

pub(super) fn decimal(digits: i128, scale: u8) -> String {
    let (sign, scale) = (if digits < 0 { "-" } else { "" }, usize::from(scale));
    let padded = format!("{:0width$}", digits.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = padded.split_at(padded.len() - scale);
    format!("{sign}{whole}{}{fraction}", if scale == 0 { "" } else { "." })
}

/// Days since the epoch.
pub(super) fn parse_date(text: &str) -> Option<i64> {
    let mut parts = text.rsplitn(3, '-');
    let (day, month, year) = (parts.next()?, parts.next()?, parts.next()?);
    let date = NaiveDate::from_ymd_opt(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?)?;
    Some(date.and_time(NaiveTime::MIN).and_utc().timestamp() / 86_400)
}

/// A date alone is its midnight. Digits beyond microseconds are cut off.
pub(super) fn parse_moment(text: &str) -> Option<Moment> {
    let (date, time) = text.split_once(['T', ' ']).unwrap_or((text, "00:00"));
    let (clock, zone) = time.split_at(time.find(['Z', '+', '-']).unwrap_or(time.len()));
    let offset_micros = match zone.split_at_checked(1) {
        None => None,
        Some(("Z", "")) => Some(0),
        Some(("+", offset)) => Some(parse_clock(offset)?),
        Some(("-", offset)) => Some(-parse_clock(offset)?),
        Some(_) => return None,
    };
    Some(Moment {
        local_micros: parse_date(date)? * MICROS_PER_DAY + parse_clock(clock)?,
        offset_micros,
    })
}

/// `hh[:mm[:ss[.fraction]]]`, in microseconds.
fn parse_clock(text: &str) -> Option<i64> {
    let mut parts = text.splitn(3, ':');
    let mut next = |limit| parts.next().unwrap_or("0").parse::<u8>().ok().filter(|it| *it < limit);
    let minutes = i64::from(next(24)?) * 60 + i64::from(next(60)?);
    let (micros, _) = parse_decimal(parts.next().unwrap_or("0"), 6)?;
    let micros =
        i64::try_from(micros).ok().filter(|it| (0..60 * MICROS_PER_SECOND).contains(it))?;
    Some(minutes * 60 * MICROS_PER_SECOND + micros)
}

pub(super) fn midnight_of(days: i64) -> Option<NaiveDateTime> {
    time_at(days.checked_mul(MICROS_PER_DAY)?)
}

pub(super) fn time_at(micros: i64) -> Option<NaiveDateTime> {
    DateTime::from_timestamp_micros(micros).map(|time| time.naive_utc())
}

/// Dotted names between commas. A part may be in backticks.
pub(super) fn parse_columns(list: &str) -> Option<Vec<Vec<String>>> {
    let (mut columns, mut path, mut rest) = (Vec::new(), Vec::new(), list.trim());
    while !rest.is_empty() {
        let (name, after) = parse_name(rest)?;
        path.push(name);
        let after = after.trim_start();
        if !after.starts_with('.') {
            columns.push(std::mem::take(&mut path));
        }
        rest = match after {
            "" => "",
            _ => Some(after.strip_prefix(['.', ','])?.trim_start()).filter(|it| !it.is_empty())?,
        };
    }
    Some(columns)
}

fn parse_name(text: &str) -> Option<(String, &str)> {
    if !text.starts_with('`') {
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        return (end > 0).then(|| (text[..end].to_owned(), &text[end..]));
    }
    // A doubled backtick reads as two quoted pieces in a row.
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some(quoted) = rest.strip_prefix('`') {
        let (piece, after) = quoted.split_once('`')?;
        pieces.push(piece);
        rest = after;
    }
    Some((pieces.join("`"), rest))
}
