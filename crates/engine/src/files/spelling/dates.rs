//! Dates in any order, with numbers or English names for their months, and times after them.

use std::borrow::Cow;

use chrono::{Month, NaiveDate, Weekday};

/// Of a date whose year has not four digits at the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::files) enum DateOrder {
    Day,
    Month,
    Year,
}

/// No date with a time and an offset is longer.
const MAX_BYTES: usize = 64;

impl DateOrder {
    pub(in crate::files) fn of_pattern(pattern: &str) -> Option<Self> {
        let pattern = pattern.to_ascii_lowercase();
        let [day, month, year] = ['d', 'm', 'y'].map(|letter| pattern.find(letter));
        let firsts = [(day?, Self::Day), (month?, Self::Month), (year?, Self::Year)];
        firsts.into_iter().min_by_key(|(at, _)| *at).map(|(_, order)| order)
    }
}

/// `text` as SQL spells it, if it starts with a whole date. A short year is one from 2000 on.
pub(in crate::files) fn read_date(
    text: &str,
    order: DateOrder,
    has_short_years: bool,
) -> Option<Cow<'_, str>> {
    if !(6..=MAX_BYTES).contains(&text.len()) || !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let (mut first, mut rest) = field(text)?;
    if first.parse::<Weekday>().is_ok() {
        (first, rest) = field(rest)?;
    }
    let fields = match first.len() {
        8 if rest.is_empty() || rest.starts_with([' ', 'T']) => match order {
            _ if first.parse::<Month>().is_ok() => three_fields(first, &mut rest)?,
            _ if date_of(&first[..4], &first[4..6], &first[6..], false).is_some() => {
                [&first[..4], &first[4..6], &first[6..]]
            }
            _ => [&first[..2], &first[2..4], &first[4..]],
        },
        _ => three_fields(first, &mut rest)?,
    };
    let is_name = |field: &str| field.starts_with(|first: char| first.is_ascii_alphabetic());
    let (year, month, day) = match (fields, order) {
        ([year, month, day], _) if year.len() == 4 && !is_name(year) => (year, month, day),
        ([month, day, year], _) if is_name(month) => (year, month, day),
        ([year, month, day], DateOrder::Year) => (year, month, day),
        ([day, month, year], _) if is_name(month) => (year, month, day),
        ([day, month, year], DateOrder::Day) | ([month, day, year], DateOrder::Month) => {
            (year, month, day)
        }
    };
    let (date, time) = (date_of(year, month, day, has_short_years)?, time_of(rest)?);
    let is_plain = year.len() == 4 && text.len() - rest.len() == 10 && text.as_bytes()[4] == b'-';
    Some(match time {
        Cow::Borrowed(_) if is_plain && text.starts_with(year) && text.as_bytes()[7] == b'-' => {
            text.into()
        }
        time => format!("{date}{time}").into(),
    })
}

/// A run of digits or of letters after any separators, and the rest.
fn field(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start_matches([' ', ',', '.', '/', '-']);
    let is_number = text.as_bytes().first()?.is_ascii_digit();
    let belongs =
        |byte: &u8| if is_number { byte.is_ascii_digit() } else { byte.is_ascii_alphabetic() };
    let (field, rest) = text.split_at(text.bytes().take_while(belongs).count());
    let ordinal = ["st", "nd", "rd", "th"].iter().find_map(|suffix| rest.strip_prefix(suffix));
    (!field.is_empty()).then_some((field, ordinal.unwrap_or(rest)))
}

fn three_fields<'a>(first: &'a str, rest: &mut &'a str) -> Option<[&'a str; 3]> {
    let (second, after) = field(rest)?;
    let third;
    (third, *rest) = field(after)?;
    Some([first, second, third])
}

fn date_of(year: &str, month: &str, day: &str, has_short_years: bool) -> Option<NaiveDate> {
    let century = match year.len() {
        4 => 0,
        2 if has_short_years => 2000,
        _ => return None,
    };
    let number = |field: &str| field.parse().ok().filter(|_| field.len() <= 2);
    let name = if month.eq_ignore_ascii_case("sept") { "sep" } else { month };
    let month = number(month).or_else(|| Some(name.parse::<Month>().ok()?.number_from_month()))?;
    NaiveDate::from_ymd_opt(century + year.parse::<i32>().ok()?, month, number(day)?)
}

/// What follows a date, as SQL spells it: nothing, or a time and perhaps its zone.
fn time_of(text: &str) -> Option<Cow<'_, str>> {
    let clock = text.trim_start_matches([' ', ',', 'T']);
    if clock.is_empty() || clock.len() == text.len() {
        return text.is_empty().then_some(text.into());
    }
    let end =
        clock.find(|it: char| !it.is_ascii_digit() && !":.,".contains(it)).unwrap_or(clock.len());
    let (digits, rest) = clock.split_at(end);
    let (hour, minutes) = digits.split_once(':')?;
    let (hour, rest) = (hour.parse::<u32>().ok()?, rest.trim_start());
    let half = rest.get(..2).map(str::to_ascii_lowercase);
    let (hour, zone) = match half.as_deref() {
        Some("am") if hour <= 12 => (hour % 12, &rest[2..]),
        Some("pm") if hour <= 12 => (hour % 12 + 12, &rest[2..]),
        _ if minutes.contains(':') && !minutes.contains(',') && text.len() == clock.len() + 1 => {
            return Some(text.into()).filter(|_| !text.starts_with(','));
        }
        _ => (hour, rest),
    };
    let seconds = if minutes.contains(':') { "" } else { ":00" };
    Some(format!(" {hour:02}:{}{seconds}{zone}", minutes.replace(',', ".")).into())
}
