//! Formats by a pattern.

use chrono::{Datelike, NaiveDateTime, Timelike};

use super::{MONTHS, Part};
use crate::time::{MICROS_PER_MINUTE, wall_micros};

const DAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// Appends the instant `micros`, at which the session's clocks show `local`.
pub(super) fn write(parts: &[Part], local: NaiveDateTime, micros: i64, output: &mut String) {
    for part in parts {
        match part {
            Part::Text(text) => *output += text,
            Part::Optional(parts) => write(parts, local, micros, output),
            &Part::Field(letter @ ('X' | 'x' | 'Z'), count) => {
                *output +=
                    &offset(letter, count, (wall_micros(local) - micros) / MICROS_PER_MINUTE);
            }
            &Part::Field(letter, count) => *output += &field(letter, count, local),
        }
    }
}

fn field(letter: char, count: usize, local: NaiveDateTime) -> String {
    let name = |full: &str| if count == 4 { full } else { &full[..3] }.to_owned();
    let number = match letter {
        'y' if count == 2 => local.year().rem_euclid(100) as u32,
        'y' if local.year() < 0 => return format!("-{:0count$}", local.year().unsigned_abs()),
        'y' if count >= 4 && local.year().to_string().len() > count => {
            return format!("+{}", local.year());
        }
        'y' => local.year() as u32,
        'Q' | 'q' => local.quarter(),
        'M' | 'L' if count >= 3 => return name(MONTHS[local.month0() as usize]),
        'M' | 'L' => local.month(),
        'd' => local.day(),
        'D' => local.ordinal(),
        'E' => return name(DAYS[local.weekday() as usize]),
        'a' => return if local.hour() < 12 { "AM" } else { "PM" }.to_owned(),
        'H' => local.hour(),
        'k' => (local.hour() + 23) % 24 + 1,
        'h' => local.hour12().1,
        'K' => local.hour() % 12,
        'm' => local.minute(),
        's' => local.second(),
        _ => local.nanosecond() / 10_u32.pow(9 - count as u32),
    };
    format!("{number:0count$}")
}

fn offset(letter: char, count: usize, minutes: i64) -> String {
    let hours = format!("{}{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60);
    match (letter, count, minutes.abs() % 60) {
        ('X', ..) if minutes == 0 => "Z".to_owned(),
        ('X' | 'x', 1, 0) => hours,
        ('X' | 'x', 3, minutes) => format!("{hours}:{minutes:02}"),
        (.., minutes) => format!("{hours}{minutes:02}"),
    }
}
