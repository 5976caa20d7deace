//! Functions of numbers.

use arrow::datatypes::DataType::*;

use datafusion::logical_expr::{Operator, binary_expr};

use super::{Call, Scalar};
use crate::arithmetic::{Arithmetic, as_number, negate};
use crate::cast::unify;

use crate::decimal::{self, power_of_ten};
use crate::error::{Result, invalid, unsupported};
use crate::kernel::Kernel;

use crate::typed::Typed;
use crate::types::{self, BIGINT, DOUBLE, INT, digits};

pub(super) const FUNCTIONS: &[Scalar] = &[
    ("mod", |call| arithmetic(&call, Arithmetic::Remainder, Arithmetic::apply)),
    ("pmod", |call| arithmetic(&call, Arithmetic::Modulus, Arithmetic::apply)),
    ("try_add", |call| arithmetic(&call, Arithmetic::Add, Arithmetic::attempt)),
    ("try_subtract", |call| arithmetic(&call, Arithmetic::Subtract, Arithmetic::attempt)),
    ("try_multiply", |call| arithmetic(&call, Arithmetic::Multiply, Arithmetic::attempt)),
    ("try_divide", |call| arithmetic(&call, Arithmetic::Divide, Arithmetic::attempt)),
    ("try_mod", |call| arithmetic(&call, Arithmetic::Remainder, Arithmetic::attempt)),
    ("negative", |call| call.exactly().and_then(|[value]| negate(value))),
    ("positive", |call| call.exactly().and_then(|[value]| as_number(value))),
    ("abs", abs),
    ("round", |call| round(call, Rounding::HalfUp)),
    ("bround", |call| round(call, Rounding::HalfEven)),
    ("ceil ceiling", |call| to_whole(call, Rounding::Ceiling)),
    ("floor", |call| to_whole(call, Rounding::Floor)),
    ("rint", |call| real(call, f64::round_ties_even)),
    ("sign signum", |call| real(call, |x| if x == 0.0 { x } else { x.signum() })),
    ("sqrt", |call| real(call, f64::sqrt)),
    ("cbrt", |call| real(call, f64::cbrt)),
    ("exp", |call| real(call, f64::exp)),
    ("expm1", |call| real(call, f64::exp_m1)),
    ("sin", |call| real(call, f64::sin)),
    ("cos", |call| real(call, f64::cos)),
    ("tan", |call| real(call, f64::tan)),
    ("asin", |call| real(call, f64::asin)),
    ("acos", |call| real(call, f64::acos)),
    ("atan", |call| real(call, f64::atan)),
    ("sinh", |call| real(call, f64::sinh)),
    ("cosh", |call| real(call, f64::cosh)),
    ("tanh", |call| real(call, f64::tanh)),
    ("degrees", |call| real(call, f64::to_degrees)),
    ("radians", |call| real(call, f64::to_radians)),
    ("ln", |call| logarithm(call, 0.0, f64::ln)),
    ("log10", |call| logarithm(call, 0.0, f64::log10)),
    ("log2", |call| logarithm(call, 0.0, |x| x.ln() / std::f64::consts::LN_2)),
    ("log1p", |call| logarithm(call, -1.0, f64::ln_1p)),
    ("log", |call| match call.arguments.len() {
        1 => logarithm(call, 0.0, f64::ln),
        _ => call.per_row(&[DOUBLE, DOUBLE], DOUBLE, |row| {
            let (base, x) = (row.double(0), row.double(1));
            Ok((!(base <= 0.0 || x <= 0.0)).then(|| x.ln() / base.ln()))
        }),
    }),
    // Unlike C, Java has no answer for 1 to an infinite or undefined power.
    ("pow power", |call| {
        real_of_two(
            call,
            |x, y| if x.abs() == 1.0 && !y.is_finite() { f64::NAN } else { x.powf(y) },
        )
    }),
    ("atan2", |call| real_of_two(call, |y, x| (y + 0.0).atan2(x + 0.0))),
    ("hypot", |call| real_of_two(call, f64::hypot)),
    ("pi", |call| call.exactly().map(|[]| Typed::literal(std::f64::consts::PI))),
    ("e", |call| call.exactly().map(|[]| Typed::literal(std::f64::consts::E))),
    ("factorial", |call| {
        call.per_row(&[INT], BIGINT, |row| {
            Ok((0..=20).contains(&row.int(0)).then(|| (1..=i64::from(row.int(0))).product::<i64>()))
        })
    }),
    ("rand random", |call| match call.arguments.len() {
        0 => Ok(Typed::new(datafusion::functions::expr_fn::random(), DOUBLE)),
        _ => Err(unsupported!("a seed")),
    }),
    ("shiftleft", |call| shift(call, i32::wrapping_shl, i64::wrapping_shl)),
    ("shiftright", |call| shift(call, i32::wrapping_shr, i64::wrapping_shr)),
    ("shiftrightunsigned", |call| {
        shift(
            call,
            |x, by| (x as u32).wrapping_shr(by) as i32,
            |x, by| (x as u64).wrapping_shr(by) as i64,
        )
    }),
];

fn arithmetic(
    call: &Call,
    op: Arithmetic,
    how: fn(Arithmetic, Typed, Typed) -> Result<Typed>,
) -> Result<Typed> {
    call.exactly().and_then(|[left, right]| how(op, left, right))
}

pub(crate) fn bitwise(op: Operator, left: Typed, right: Typed) -> Result<Typed> {
    let (mut sides, data_type) = unify(vec![left, right])?;
    if !data_type.is_integer() {
        return Err(invalid!("a bitwise operator needs integers, not {}", types::name(&data_type)));
    }
    Ok(Typed::folded(binary_expr(sides.remove(0).expr, op, sides.remove(0).expr), data_type))
}

fn shift(call: Call, narrow: fn(i32, u32) -> i32, wide: fn(i64, u32) -> i64) -> Result<Typed> {
    match call.type_of(0) {
        Int64 => call
            .per_row(&[BIGINT, INT], BIGINT, move |row| Ok(wide(row.long(0), row.int(1) as u32))),
        _ => call.per_row(&[INT, INT], INT, move |row| Ok(narrow(row.int(0), row.int(1) as u32))),
    }
}

fn real(call: Call, function: fn(f64) -> f64) -> Result<Typed> {
    call.per_row(&[DOUBLE], DOUBLE, move |row| Ok(function(row.double(0))))
}

fn real_of_two(call: Call, function: fn(f64, f64) -> f64) -> Result<Typed> {
    call.per_row(&[DOUBLE, DOUBLE], DOUBLE, move |row| Ok(function(row.double(0), row.double(1))))
}

/// NULL at and below the asymptote.
fn logarithm(call: Call, asymptote: f64, function: fn(f64) -> f64) -> Result<Typed> {
    call.per_row(&[DOUBLE], DOUBLE, move |row| {
        Ok(Some(row.double(0)).filter(|x| x.is_nan() || *x > asymptote).map(function))
    })
}

fn abs(call: Call) -> Result<Typed> {
    let [value] = call.exactly()?;
    let value = as_number(value)?;
    let data_type = value.data_type.clone();
    if data_type.is_floating() {
        return real(call, f64::abs)?.cast(&data_type);
    }
    let (precision, scale) = digits(&data_type).unwrap_or_default();
    let exact = types::decimal(precision, scale);
    let kernel = Kernel::per_row("abs", exact.clone(), |row| Ok(row.unscaled(0).abs()));
    kernel.infallible().call([value.cast(&exact)?]).cast(&data_type)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rounding {
    HalfUp,
    HalfEven,
    Ceiling,
    Floor,
}

impl Rounding {
    /// `value` without its last `places` digits.
    fn drop_digits(self, value: i128, places: i32) -> i128 {
        // Beyond 38 places, all that matters is that every value is less than half the divisor.
        let divisor = power_of_ten(places).map_or(u128::MAX, i128::unsigned_abs);
        let (quotient, remainder) =
            (value.unsigned_abs() / divisor, value.unsigned_abs() % divisor);
        let goes_away = match self {
            Self::Ceiling => remainder > 0 && value > 0,
            Self::Floor => remainder > 0 && value < 0,
            Self::HalfEven if remainder == divisor - remainder => quotient % 2 == 1,
            _ => remainder >= divisor - remainder,
        };
        (quotient + u128::from(goes_away)) as i128 * value.signum()
    }

    /// Rounds the shortest decimal that reads back as `value`, as Spark does.
    fn double(self, value: f64, scale: i32) -> f64 {
        let text = format!("{value:e}");
        let Some((mantissa, exponent)) = text.split_once('e') else { return value };
        let own_scale = 17 - exponent.parse::<i32>().unwrap_or(0);
        match decimal::parse(mantissa, 17) {
            Some(unscaled) if scale < own_scale => {
                decimal::to_double(self.drop_digits(unscaled, own_scale - scale), scale)
            }
            _ => value + 0.0,
        }
    }

    fn decimal(self, value: Typed, scale: i32) -> Typed {
        let (precision, own_scale) = digits(&value.data_type).unwrap_or_default();
        let (whole, kept) = (precision - own_scale + 1, scale.min(own_scale));
        let returns = if scale < 0 {
            types::decimal(whole.max(1 - scale), 0)
        } else {
            types::decimal(whole + kept, kept)
        };
        let (room, _) = digits(&returns).unwrap_or_default();
        let kernel = Kernel::per_row(format!("round<{self:?}, {scale}>"), returns, move |row| {
            let rounded = self.drop_digits(row.unscaled(0), own_scale - kept);
            (decimal::shift(rounded, (-kept).max(0)).and_then(|value| decimal::fit(value, room)))
                .ok_or_else(|| invalid!("overflow: a rounded number has more than {room} digits"))
        });
        kernel.call([value])
    }
}

/// Far enough for any double.
const MAX_SCALE: i64 = 1000;

fn scale_of(scale: Typed) -> Result<i32> {
    Ok(scale.coerce(&INT)?.constant_integer("the scale")?.clamp(-MAX_SCALE, MAX_SCALE) as i32)
}

fn as_decimal(value: Typed) -> Result<Typed> {
    let (precision, scale) = match &value.data_type {
        Float32 => (14, 7),
        other => digits(other).unwrap_or((30, 15)),
    };
    value.cast(&types::decimal(precision, scale))
}

fn round(call: Call, rounding: Rounding) -> Result<Typed> {
    let [value, scale] = call.or_default(1, Typed::literal(0)).exactly()?;
    let value = as_number(value)?;
    let data_type = value.data_type.clone();
    let scale = scale_of(scale)?;
    match data_type {
        Decimal128(..) => Ok(rounding.decimal(value, scale)),
        Float32 | Float64 => {
            let name = format!("round<{rounding:?}, {scale}>");
            let kernel =
                Kernel::per_row(name, DOUBLE, move |row| Ok(rounding.double(row.double(0), scale)));
            kernel.call([value.cast(&DOUBLE)?]).cast(&data_type)
        }
        _ if scale >= 0 => Ok(value),
        _ => rounding.decimal(as_decimal(value)?, scale).cast(&data_type),
    }
}

fn to_whole(call: Call, rounding: Rounding) -> Result<Typed> {
    if let Ok([value, scale]) = call.exactly() {
        let scale = scale_of(scale)?;
        return Ok(rounding.decimal(as_decimal(as_number(value)?)?, scale));
    }
    let [value] = call.exactly()?;
    match value.data_type {
        Int64 | Decimal128(_, 0) => Ok(value),
        Decimal128(..) => Ok(rounding.decimal(value, 0)),
        _ => call.per_row(&[DOUBLE], BIGINT, move |row| {
            Ok(if rounding == Rounding::Floor {
                row.double(0).floor()
            } else {
                row.double(0).ceil()
            } as i64)
        }),
    }
}
