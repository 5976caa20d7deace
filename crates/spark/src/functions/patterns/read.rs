//! Parses by a pattern, strictly: all of the text, and only dates that exist.

use std::ops::RangeInclusive;

use chrono::{Datelike, NaiveDate, NaiveDateTime};

use super::{MONTHS, Part};
use crate::error::{Result, invalid};
use crate::time::Zone;

/// The wall-clock time in `text` and the zone that it names; `None` if it does not match.
pub(super) fn read(parts: &[Part], text: &str) -> Result<Option<(NaiveDateTime, Option<Zone>)>> {
    check(parts)?;
    let mut reader = Reader { rest: text, ..Reader::default() };
    let is_whole = reader.parts(parts).is_some() && reader.rest.is_empty();
    Ok(is_whole.then(|| reader.resolve()).flatten().map(|local| (local, reader.zone)))
}

fn check(parts: &[Part]) -> Result<()> {
    parts.iter().try_for_each(|part| match part {
        Part::Field(letter @ ('E' | 'Q' | 'q'), _) => {
            Err(invalid!("the pattern letter {letter} is only for formatting"))
        }
        Part::Optional(parts) => check(parts),
        _ => Ok(()),
    })
}

#[derive(Clone, Copy, Default)]
struct Reader<'a> {
    rest: &'a str,
    year: Option<u32>,
    month: Option<u32>,
    day: Option<u32>,
    day_of_year: Option<u32>,
    hour: Option<u32>,
    hour_of_half_day: Option<u32>,
    half_day: Option<u32>,
    minute: Option<u32>,
    second: Option<u32>,
    nanos: Option<u32>,
    zone: Option<Zone>,
}

impl Reader<'_> {
    fn parts(&mut self, parts: &[Part]) -> Option<()> {
        for (index, part) in parts.iter().enumerate() {
            match part {
                Part::Text(text) => self.word(text)?,
                Part::Optional(parts) => {
                    let mut attempt = *self;
                    if attempt.parts(parts).is_some() {
                        *self = attempt;
                    }
                }
                // A field of open width leaves their digits to the fixed ones right after it.
                &Part::Field(letter, count) => {
                    self.field(
                        letter,
                        count,
                        parts[index + 1..].iter().map_while(fixed_width).sum(),
                    )?;
                }
            }
        }
        Some(())
    }

    fn word(&mut self, word: &str) -> Option<()> {
        let (start, rest) = self.rest.split_at_checked(word.len())?;
        start.eq_ignore_ascii_case(word).then(|| self.rest = rest)
    }

    fn choice<'w>(&mut self, words: impl IntoIterator<Item = &'w str>) -> Option<u32> {
        words.into_iter().position(|word| self.word(word).is_some()).map(|index| index as u32)
    }

    /// A number, and how many digits it had.
    fn digits(&mut self, widths: RangeInclusive<usize>, reserved: usize) -> Option<(u32, usize)> {
        let available = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let width = available.saturating_sub(reserved).clamp(*widths.start(), *widths.end());
        let digits = self.rest.get(..width).filter(|_| width <= available)?;
        self.rest = &self.rest[width..];
        Some((digits.parse().ok()?, width))
    }

    fn field(&mut self, letter: char, count: usize, reserved: usize) -> Option<()> {
        let value = match (letter, count) {
            ('X' | 'x' | 'Z', _) => return self.offset(letter, count),
            ('M' | 'L', 3) => self.choice(MONTHS.map(|name| &name[..3]))? + 1,
            ('M' | 'L', 4) => self.choice(MONTHS)? + 1,
            ('a', _) => self.choice(["AM", "PM"])?,
            ('S', _) => self
                .digits(1..=count, 0)
                .map(|(value, width)| value * 10_u32.pow(9 - width as u32))?,
            ('y', 2) => self.digits(2..=2, 0)?.0 + 2000,
            ('y', 3) | (_, 1) => self.digits(count..=9, reserved)?.0,
            ('D', 2) => self.digits(2..=3, reserved)?.0,
            _ => self.digits(count..=count, 0)?.0,
        };
        let (slot, value) = match letter {
            'y' => (&mut self.year, value),
            'M' | 'L' => (&mut self.month, value),
            'd' => (&mut self.day, value),
            'D' => (&mut self.day_of_year, value),
            'a' => (&mut self.half_day, value),
            'H' => (&mut self.hour, value),
            'k' if (1..=24).contains(&value) => (&mut self.hour, value % 24),
            'h' if (1..=12).contains(&value) => (&mut self.hour_of_half_day, value % 12),
            'K' if value < 12 => (&mut self.hour_of_half_day, value),
            'm' => (&mut self.minute, value),
            's' => (&mut self.second, value),
            'S' => (&mut self.nanos, value),
            _ => return None,
        };
        (*slot.get_or_insert(value) == value).then_some(())
    }

    fn offset(&mut self, letter: char, count: usize) -> Option<()> {
        let has_minutes = self.rest.as_bytes().get(3).is_some_and(u8::is_ascii_digit);
        let width = match (letter, count) {
            ('X', _) if self.rest.starts_with(['Z', 'z']) => 1,
            _ if !self.rest.starts_with(['+', '-']) => return None,
            ('X' | 'x', 1) if !has_minutes => 3,
            ('X' | 'x', 3) if !has_minutes => 6,
            ('X' | 'x', 3) => return None,
            _ => 5,
        };
        let (text, rest) = self.rest.split_at_checked(width)?;
        (self.zone, self.rest) = (Some(Zone::parse(&text.to_uppercase())?), rest);
        Some(())
    }

    /// What the pattern leaves out is as at the epoch.
    fn resolve(&self) -> Option<NaiveDateTime> {
        let year = self.year.unwrap_or(1970) as i32;
        let date = match self.day_of_year {
            Some(day) => NaiveDate::from_yo_opt(year, day)?,
            None => NaiveDate::from_ymd_opt(year, self.month.unwrap_or(1), self.day.unwrap_or(1))?,
        };
        let hour = self
            .hour
            .unwrap_or(self.hour_of_half_day.unwrap_or(0) + 12 * self.half_day.unwrap_or(0));
        let derived = [
            (self.month, date.month()),
            (self.day, date.day()),
            (self.half_day, hour / 12),
            (self.hour_of_half_day, hour % 12),
        ];
        derived
            .iter()
            .all(|(given, actual)| given.is_none_or(|given| given == *actual))
            .then_some(())?;
        date.and_hms_nano_opt(
            hour,
            self.minute.unwrap_or(0),
            self.second.unwrap_or(0),
            self.nanos.unwrap_or(0),
        )
    }
}

fn fixed_width(part: &Part) -> Option<usize> {
    match part {
        Part::Field('y' | 'M' | 'L' | 'd' | 'H' | 'h' | 'K' | 'k' | 'm' | 's', 2) => Some(2),
        Part::Field('D', 3) => Some(3),
        _ => None,
    }
}
