//! Dates and timestamps to and from text, by Java's patterns such as `yyyy-MM-dd HH:mm`.

mod read;
mod write;

use arrow::datatypes::DataType;
use itertools::Itertools;

use super::datetimes::{now, timestamp_type};
use super::{Call, Scalar};
use crate::error::{Result, invalid, unsupported};
use crate::kernel::Kernel;
use crate::rows::{Output, Row};
use crate::time::{MICROS_PER_SECOND, Zone, out_of_range};
use crate::typed::Typed;
use crate::types::{BIGINT, DATE, STRING, TIMESTAMP_NTZ, is_datetime};

const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

pub(super) const FUNCTIONS: &[Scalar] = &[
    ("date_format", |call| format(call, None)),
    ("from_unixtime", |call| {
        format(call.or_default(1, Typed::text(DEFAULT_PATTERN)), Some(MICROS_PER_SECOND))
    }),
    ("dayname", |call| format(call.counted(1..=1)?.or_default(1, Typed::text("E")), None)),
    ("monthname", |call| format(call.counted(1..=1)?.or_default(1, Typed::text("MMM")), None)),
    ("to_date", |call| to_date(call, false)),
    ("try_to_date", |call| to_date(call, true)),
    ("to_timestamp to_timestamp_ltz", |call| parse(call, true, false)),
    ("try_to_timestamp", |call| parse(call, true, true)),
    ("to_timestamp_ntz", |call| parse(call, false, false)),
    ("unix_timestamp to_unix_timestamp", |mut call| {
        if call.arguments.is_empty() {
            call.arguments.push(now(&call)?);
        }
        let is_zoned = timestamp_type(&call, 0) != TIMESTAMP_NTZ;
        let timestamp = parse(call.or_default(1, Typed::text(DEFAULT_PATTERN)), is_zoned, false)?;
        Ok(Kernel::per_row("whole_seconds", BIGINT, |row| Ok(row.micros(0) / MICROS_PER_SECOND))
            .call([timestamp]))
    }),
];

#[derive(Debug, PartialEq)]
enum Part {
    Text(String),
    /// A letter, and how often it is repeated.
    Field(char, usize),
    /// What stands in square brackets.
    Optional(Vec<Part>),
}

/// The parts of `pattern`, up to its end or to the `]` that closes what is being compiled.
fn compile(pattern: &mut std::iter::Peekable<std::str::Chars>, depth: usize) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    while let Some(character) = pattern.next() {
        parts.push(match character {
            ']' if depth > 0 => break,
            '[' if depth < 16 => Part::Optional(compile(pattern, depth + 1)?),
            '\'' => Part::Text(quoted(pattern)?),
            '[' | ']' | '{' | '}' | '#' => return Err(invalid!("`{character}` is out of place")),
            letter if letter.is_ascii_alphabetic() => {
                let count = 1 + pattern.peeking_take_while(|next| *next == letter).count();
                let most = match letter {
                    'a' => 1,
                    'd' | 'H' | 'h' | 'K' | 'k' | 'm' | 's' | 'Q' | 'q' => 2,
                    'D' => 3,
                    'E' | 'M' | 'L' => 4,
                    'Z' | 'X' | 'x' => 3,
                    'y' => 6,
                    'S' => 9,
                    _ => 0,
                };
                if count > most {
                    return Err(unsupported!("`{}`", letter.to_string().repeat(count)));
                }
                Part::Field(letter, count)
            }
            other => Part::Text(other.into()),
        });
    }
    Ok(parts)
}

/// Two quotes stand for one, within quotes and outside them.
fn quoted(pattern: &mut std::iter::Peekable<std::str::Chars>) -> Result<String> {
    if pattern.next_if_eq(&'\'').is_some() {
        return Ok("'".to_owned());
    }
    let mut text = String::new();
    loop {
        match pattern.next().ok_or_else(|| invalid!("a quote is never closed"))? {
            '\'' if pattern.next_if_eq(&'\'').is_none() => return Ok(text),
            character => text.push(character),
        }
    }
}

/// A kernel whose second argument is a pattern.
fn with_pattern<T: Output>(
    name: String,
    returns: DataType,
    body: impl Fn(&[Part], &Row) -> Result<T> + Send + Sync + 'static,
) -> Kernel {
    Kernel::new(name, returns, move |batch| {
        let (mut source, mut parts) = (String::new(), Vec::new());
        batch.map(|row| {
            if source != row.text(1) {
                source = row.text(1).to_owned();
                parts = compile(&mut source.chars().peekable(), 0)
                    .map_err(|error| error.context(format!("in the pattern '{source}'")))?;
            }
            body(&parts, row)
        })
    })
}

/// With `unit`, the first argument is a count of so many microseconds since the epoch.
fn format(call: Call, unit: Option<i64>) -> Result<Typed> {
    let (zone, parameter) =
        (call.zone()?, if unit.is_some() { BIGINT } else { call.session.timestamp() });
    let kernel = with_pattern(call.name.to_owned(), STRING, move |parts, row| {
        let micros = unit
            .map_or_else(|| Some(row.micros(0)), |unit| row.long(0).checked_mul(unit))
            .ok_or_else(out_of_range)?;
        let mut text = String::new();
        write::write(parts, zone.local(micros)?, micros, &mut text);
        Ok(text)
    });
    Ok(kernel.call(call.coerced(&[parameter, STRING])?))
}

fn to_date(call: Call, is_lenient: bool) -> Result<Typed> {
    match call.exactly() {
        Ok([value]) if value.data_type.is_numeric() => {
            Err(invalid!("it does not take {}", value.type_name()))
        }
        Ok([value]) if is_lenient => value.try_cast(&DATE),
        Ok([value]) => value.cast(&DATE),
        Err(_) => parse(call, true, is_lenient)?.cast(&DATE),
    }
}

/// Without a pattern, or for what is a date or timestamp already, this is a cast.
fn parse(call: Call, is_zoned: bool, is_lenient: bool) -> Result<Typed> {
    let returns = if is_zoned { call.session.timestamp() } else { TIMESTAMP_NTZ };
    let mut call = call.counted(1..=2)?;
    if call.arguments.len() == 1 || is_datetime(call.type_of(0)) {
        let value = call.arguments.remove(0);
        return if is_lenient { value.try_cast(&returns) } else { value.cast(&returns) };
    }
    let session_zone = Zone::of(&returns)?;
    let name = if is_lenient { "try_to_timestamp" } else { "to_timestamp" };
    let kernel = with_pattern(name.to_owned(), returns, move |parts, row| {
        match read::read(parts, row.text(0))? {
            Some((local, zone)) if is_zoned || zone.is_none() => {
                Ok(Some(zone.unwrap_or(session_zone).instant(local)))
            }
            _ if is_lenient => Ok(None),
            _ => Err(invalid!(
                "'{}' is no date or time of the pattern '{}'",
                row.text(0),
                row.text(1)
            )
            .with_hint("try_to_timestamp and try_to_date give NULL for such values")),
        }
    });
    Ok(kernel.call(call.coerced(&[STRING, STRING])?))
}
