//! Decimal points and commas, and digits in groups.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::files) enum DecimalMark {
    Point,
    Comma,
}

/// These separate thousands under either mark.
const SEPARATORS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

/// `text` as SQL spells it, if it is a number.
pub(in crate::files) fn read_number(text: &str, mark: DecimalMark) -> Option<Cow<'_, str>> {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.' || first == ',') {
        let is_special =
            ["nan", "inf", "infinity"].iter().any(|it| it.eq_ignore_ascii_case(unsigned));
        return is_special.then_some(text.into());
    }
    let (point, other) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (mantissa, exponent) =
        unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once(point).unwrap_or((mantissa, ""));
    let has_digit = whole.len() + fraction.len() > 0;
    let has_exponent = exponent.is_empty() || exponent[1..].parse::<i32>().is_ok();
    if !has_digit || !is_digits(fraction) || !has_exponent {
        return None;
    }
    let has_point = mantissa.len() > whole.len();
    if is_digits(whole) && (point == '.' || !has_point) && text.is_ascii() {
        return Some(text.into());
    }

    let separator = whole.chars().find(|it| *it == other || SEPARATORS.contains(it));
    let mut groups = whole.split(separator.unwrap_or(other));
    let first = groups.next().filter(|first| is_digits(first))?;
    let may_lead = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let mut number =
        if text.starts_with(['-', '\u{2212}']) { format!("-{first}") } else { first.to_owned() };
    for group in groups {
        number += Some(group).filter(|it| may_lead && it.len() == 3 && is_digits(it))?;
    }
    Some(format!("{number}{}{fraction}{exponent}", if has_point { "." } else { "" }).into())
}
