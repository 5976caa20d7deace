//! Values as `CAST` reads them from strings.

use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::datatypes::DataType::*;
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

use super::convert::tick_at;
use crate::decimal;
use crate::error::Result;
use crate::rows::Output;
use crate::time::{self, Zone};

/// Gives NULL for a string that is no value of the type.
pub(super) fn strings(texts: &StringViewArray, to: &DataType) -> Result<ArrayRef> {
    fn each<T: Output>(texts: &StringViewArray, parse: impl Fn(&str) -> Option<T>) -> ArrayRef {
        T::array(texts.iter().map(|text| parse(trim(text?))).collect())
    }
    Ok(match to {
        Boolean => each(texts, boolean),
        Float32 => each(texts, float::<f32>),
        Float64 => each(texts, float::<f64>),
        Decimal128(precision, scale) => each(texts, |text| {
            decimal::fit(decimal::parse(text, (*scale).into())?, (*precision).into())
        }),
        Date32 => each(texts, date),
        Time64(_) => each(texts, |text| {
            let mut cursor = Cursor(text.strip_prefix('T').unwrap_or(text));
            let time = cursor.time().filter(|_| cursor.0.is_empty() && text.contains(':'))?;
            TimeDelta::num_microseconds(&(time - NaiveTime::MIN))
        }),
        Timestamp(_, session) => {
            let default = Zone::of(to)?;
            each(texts, |text| {
                let (local, zone) = parse_timestamp(text)?;
                tick_at(local, zone.filter(|_| session.is_some()).unwrap_or(default), to)
            })
        }
        _ => {
            let longs: Int64Array = texts.iter().map(|text| trim(text?).parse().ok()).collect();
            cast(&(Arc::new(longs) as ArrayRef), to)?
        }
    })
}

fn trim(text: &str) -> &str {
    text.trim_matches(|character| character <= ' ' || character == '\x7f')
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "t" | "true" | "y" | "yes" | "1" => Some(true),
        "f" | "false" | "n" | "no" | "0" => Some(false),
        _ => None,
    }
}

fn float<T: FromStr>(text: &str) -> Option<T> {
    let is_signed_nan =
        text.starts_with(['+', '-']) && text.ends_with(['n', 'N']) && &text[1..] != "NaN";
    // Java allows the suffixes of its own literals.
    let bare = (text.strip_suffix(['d', 'D', 'f', 'F']))
        .filter(|bare| bare.ends_with(|last: char| last.is_ascii_digit() || last == '.'));
    bare.unwrap_or(text).parse().ok().filter(|_| !is_signed_nan)
}

/// `yyyy[-m[-d]]`; after a day, anything may follow a space or a `T`.
fn date(text: &str) -> Option<i32> {
    let mut cursor = Cursor(text);
    let (date, has_day) = cursor.date()?;
    (cursor.0.is_empty() || has_day && cursor.0.starts_with([' ', 'T'])).then(|| time::days(date))
}

/// `yyyy[-m[-d[( |T)h[:m[:s[.f][zone]]]]]]`
pub(crate) fn parse_timestamp(text: &str) -> Option<(NaiveDateTime, Option<Zone>)> {
    let mut cursor = Cursor(trim(text));
    let (date, has_day) = cursor.date()?;
    if cursor.0.is_empty() {
        return Some((date.into(), None));
    }
    if !has_day || !(cursor.eat(' ') || cursor.eat('T')) {
        return None;
    }
    let start = cursor.0;
    let local = date.and_time(cursor.time()?);
    let has_seconds = start[..start.len() - cursor.0.len()].matches(':').count() == 2;
    match cursor.0.trim_start() {
        "" => Some((local, None)),
        zone => Some((local, Some(Zone::parse(zone).filter(|_| has_seconds)?))),
    }
}

struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn eat(&mut self, wanted: char) -> bool {
        self.0.strip_prefix(wanted).map(|rest| self.0 = rest).is_some()
    }

    fn digits(&mut self) -> &'a str {
        let digits;
        (digits, self.0) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
        digits
    }

    fn number(&mut self, widths: RangeInclusive<usize>) -> Option<u32> {
        Some(self.digits()).filter(|digits| widths.contains(&digits.len()))?.parse().ok()
    }

    /// The field after `separator`, if that comes next; `None` if the field is malformed.
    fn field(&mut self, separator: char) -> Option<Option<u32>> {
        if self.eat(separator) { self.number(1..=2).map(Some) } else { Some(None) }
    }

    /// A date, and whether its day was given.
    fn date(&mut self) -> Option<(NaiveDate, bool)> {
        let is_negative = !self.eat('+') && self.eat('-');
        let year = self.number(4..=7)? as i32;
        let (month, day) = (self.field('-')?, self.field('-')?);
        let year = if is_negative { -year } else { year };
        Some((NaiveDate::from_ymd_opt(year, month.unwrap_or(1), day.unwrap_or(1))?, day.is_some()))
    }

    fn time(&mut self) -> Option<NaiveTime> {
        let (hour, minute, second) = (self.number(1..=2)?, self.field(':')?, self.field(':')?);
        let fraction = if second.is_some() && self.eat('.') { self.digits() } else { "" };
        let nanos = (fraction.bytes().chain(std::iter::repeat(b'0')).take(9))
            .fold(0, |nanos, digit| nanos * 10 + u32::from(digit - b'0'));
        NaiveTime::from_hms_nano_opt(hour, minute.unwrap_or(0), second.unwrap_or(0), nanos)
    }
}
