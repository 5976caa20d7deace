//! Decimals as unscaled integers, rounded as Spark rounds: half away from zero.

use arrow::datatypes::i256;

pub(crate) fn power_of_ten(exponent: i32) -> Option<i128> {
    const POWERS: [i128; 39] = {
        let mut powers = [1; 39];
        let mut index = 1;
        while index < powers.len() {
            powers[index] = powers[index - 1] * 10;
            index += 1;
        }
        powers
    };
    POWERS.get(usize::try_from(exponent).ok()?).copied()
}

/// `value`, if it has at most `precision` digits.
pub(crate) fn fit(value: i128, precision: i32) -> Option<i128> {
    (value.unsigned_abs() < power_of_ten(precision)?.unsigned_abs()).then_some(value)
}

/// `value` times ten to the power of `places`, rounded.
pub(crate) fn shift(value: i128, places: i32) -> Option<i128> {
    match power_of_ten(places.saturating_abs()) {
        _ if value == 0 || places == 0 => Some(value),
        Some(factor) if places > 0 => value.checked_mul(factor),
        Some(divisor) => divide(value, divisor),
        None => (places < 0).then_some(0),
    }
}

pub(crate) fn divide(dividend: i128, divisor: i128) -> Option<i128> {
    let quotient = dividend.checked_div(divisor)?;
    let remainder = (dividend - quotient * divisor).unsigned_abs();
    let rounds_away = remainder >= divisor.unsigned_abs() - remainder;
    Some(quotient + i128::from(rounds_away) * dividend.signum() * divisor.signum())
}

/// [`shift`], for results on the way that need more than 38 digits.
pub(crate) fn shift_wide(value: i256, places: i32) -> Option<i256> {
    let factor = i256::from_i128(10).checked_pow(places.unsigned_abs())?;
    if places >= 0 { value.checked_mul(factor) } else { divide_wide(value, factor) }
}

pub(crate) fn divide_wide(dividend: i256, divisor: i256) -> Option<i256> {
    let quotient = dividend.checked_div(divisor)?;
    let remainder = dividend.checked_rem(divisor)?.wrapping_abs();
    if remainder < divisor.wrapping_abs().wrapping_sub(remainder) {
        return Some(quotient);
    }
    quotient.checked_add(dividend.signum().wrapping_mul(divisor.signum()))
}

/// The number in `text`, such as `-1.25e3`, rounded to `scale` places.
pub(crate) fn parse(text: &str, scale: i32) -> Option<i128> {
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
        None => (text, 0),
    };
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let mut digits = whole.bytes().chain(fraction.bytes());
    let count = (whole.len() + fraction.len()) as i64;
    if count == 0 || !digits.clone().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let kept = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
    let mut value = (digits.by_ref().take(kept.max(0) as usize))
        .try_fold(0_i128, |value, digit| {
            value.checked_mul(10)?.checked_add((digit - b'0').into())
        })?;
    if kept >= 0 && digits.next().is_some_and(|digit| digit >= b'5') {
        value = value.checked_add(1)?;
    }
    let value = shift(value, (kept - count).clamp(0, i32::MAX.into()) as i32)?;
    Some(if mantissa.starts_with('-') { -value } else { value })
}

/// The shortest decimal that reads back as `value`, rounded to `scale` places.
pub(crate) fn from_double(value: f64, scale: i32) -> Option<i128> {
    parse(&format!("{value:e}"), scale)
}

/// The nearest double.
pub(crate) fn to_double(value: i128, scale: i32) -> f64 {
    match power_of_ten(scale) {
        // Both are exact as doubles, so the division is the only rounding.
        Some(divisor) if scale <= 22 && value.unsigned_abs() < 1 << 53 => {
            value as i64 as f64 / divisor as f64
        }
        _ => format!("{value}e{}", -scale).parse().unwrap_or(f64::NAN),
    }
}

pub(crate) fn format(value: i128, scale: i32) -> String {
    let scale = scale.max(0) as usize;
    let digits = format!("{:01$}", value.unsigned_abs(), scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    let sign = if value < 0 { "-" } else { "" };
    if scale == 0 { format!("{sign}{whole}") } else { format!("{sign}{whole}.{fraction}") }
}
