//! Checked arithmetic on whole arrays.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, AsArray, PrimitiveArray};
use arrow::datatypes::DataType::*;
use arrow::datatypes::*;

use super::Arithmetic::{self, *};
use crate::cast::Conversion;
use crate::decimal::{divide, divide_wide, fit, shift, shift_wide};
use crate::error::{Fault, Result, invalid};
use crate::kernel::{Batch, Operand};
use crate::rows::retyped;
use crate::types::{self, BIGINT, STRING};

/// Applies `operation` to every pair of values, NULL or not, in a loop without exits, and looks
/// for the row at fault only if one failed.
fn checked<T: ArrowPrimitiveType>(
    op: Arithmetic,
    batch: &Batch,
    operation: impl Fn(T::Native, T::Native) -> Option<T::Native>,
) -> Result<PrimitiveArray<T>> {
    let [left, right] = [&batch.operands[0], &batch.operands[1]];
    let (lefts, rights) =
        (left.values.as_primitive::<T>().values(), right.values.as_primitive::<T>().values());
    let mut has_failed = false;
    let mut compute = |left, right| {
        let result = operation(left, right);
        has_failed |= result.is_none();
        result.unwrap_or_default()
    };
    let values: Vec<_> = match (&lefts[..], &rights[..]) {
        (lefts, &[right]) => lefts.iter().map(|&left| compute(left, right)).collect(),
        (&[left], rights) => rights.iter().map(|&right| compute(left, right)).collect(),
        (lefts, rights) => {
            lefts.iter().zip(rights).map(|(&left, &right)| compute(left, right)).collect()
        }
    };
    let results = PrimitiveArray::<T>::new(values.into(), batch.nulls());
    let fails = |&row: &usize| {
        results.is_valid(row)
            && operation(lefts[left.index(row)], rights[right.index(row)]).is_none()
    };
    match has_failed.then(|| (0..batch.rows).find(fails)).flatten() {
        None => Ok(results),
        Some(row) if rights[right.index(row)].is_zero() && !matches!(op, Add | Subtract) => {
            Err(division_by_zero())
        }
        Some(row) => Err(invalid!(
            "overflow: {} {} {} does not fit in {}",
            spell(left, row)?,
            op.symbol(),
            spell(right, row)?,
            types::name(batch.returns)
        )),
    }
}

pub(super) fn division_by_zero() -> Fault {
    invalid!("division by zero").with_hint("try_divide and try_mod give NULL instead")
}

fn spell(operand: &Operand, row: usize) -> Result<String> {
    let text =
        Conversion::default().apply(&operand.values.slice(operand.index(row), 1), &STRING)?;
    Ok(text.as_string_view().value(0).to_owned())
}

pub(super) fn numbers(op: Arithmetic, batch: &Batch) -> Result<ArrayRef> {
    match batch.returns {
        Int8 => primitives::<Int8Type>(op, batch),
        Int16 => primitives::<Int16Type>(op, batch),
        Int32 => primitives::<Int32Type>(op, batch),
        Int64 => primitives::<Int64Type>(op, batch),
        Float32 => primitives::<Float32Type>(op, batch),
        _ => primitives::<Float64Type>(op, batch),
    }
}

fn primitives<T>(op: Arithmetic, batch: &Batch) -> Result<ArrayRef>
where
    T: ArrowPrimitiveType<Native: Number>,
{
    let remainder =
        |left: T::Native, right: T::Native| (!right.is_zero()).then(|| left.mod_wrapping(right));
    Ok(Arc::new(match op {
        Add => checked::<T>(op, batch, Number::plus),
        Subtract => checked(op, batch, Number::minus),
        Multiply => checked(op, batch, Number::times),
        Divide | Quotient => checked(op, batch, Number::over),
        Remainder => checked(op, batch, remainder),
        Modulus => checked(op, batch, |left, right| {
            let first = remainder(left, right)?;
            if first < T::Native::ZERO {
                remainder(first.add_wrapping(right), right)
            } else {
                Some(first)
            }
        }),
    }?))
}

/// Arrow's own checked operations build an error for each failure, which keeps loops scalar.
trait Number: ArrowNativeTypeOp + Debug {
    fn plus(self, other: Self) -> Option<Self>;
    fn minus(self, other: Self) -> Option<Self>;
    fn times(self, other: Self) -> Option<Self>;
    fn over(self, other: Self) -> Option<Self>;
}

macro_rules! numbers {
    ($($type:ty),* => |$left:ident, $right:ident| $($method:ident: $body:expr),*) => {
        numbers!(@each [$($type),*] {
            $(fn $method(self, $right: Self) -> Option<Self> {
                let $left = self;
                $body
            })*
        });
    };
    (@each [$($type:ty),*] $methods:tt) => { $(impl Number for $type $methods)* };
}

numbers!(i8, i16, i32, i64 => |a, b|
    plus: a.checked_add(b), minus: a.checked_sub(b), times: a.checked_mul(b), over: a.checked_div(b));
numbers!(f32, f64 => |a, b|
    plus: Some(a + b), minus: Some(a - b), times: Some(a * b), over: (b != 0.0).then(|| a / b));

/// Each operation tries 128 bits first, and 256 when a value on the way needs them.
pub(super) fn decimals(op: Arithmetic, batch: &Batch) -> Result<ArrayRef> {
    let digits = |data_type| types::digits(data_type).unwrap_or_default();
    let [(_, s1), (_, s2)] = [0, 1].map(|side| digits(batch.operands[side].values.data_type()));
    let (precision, scale) = digits(batch.returns);
    let common = s1.max(s2);
    let wide = i256::from_i128;
    let aligned = |a, b| shift(a, common - s1).zip(shift(b, common - s2));
    let aligned_wide =
        |a, b| shift_wide(wide(a), common - s1).zip(shift_wide(wide(b), common - s2));
    let sum = |a, b| {
        let narrow = || aligned(a, b).and_then(|(a, b)| shift(a.checked_add(b)?, scale - common));
        narrow().or_else(|| {
            aligned_wide(a, b)
                .and_then(|(a, b)| shift_wide(a.checked_add(b)?, scale - common)?.to_i128())
        })
    };
    let product = |a: i128, b| match a.checked_mul(b) {
        Some(product) => shift(product, scale - s1 - s2),
        None => shift_wide(wide(a).checked_mul(wide(b))?, scale - s1 - s2)?.to_i128(),
    };
    let ratio = |a, b| {
        let places = scale - s1 + s2;
        let (up, down) = (places.max(0), (-places).max(0));
        match shift(a, up).zip(shift(b, down)) {
            Some((a, b)) => divide(a, b),
            None => divide_wide(shift_wide(wide(a), up)?, shift_wide(wide(b), down)?)?.to_i128(),
        }
    };
    let rest = |a, b| {
        let (a, b) = aligned_wide(a, b)?;
        let first = a.checked_rem(b)?;
        if op == Modulus && first.is_negative() {
            first.checked_add(b)?.checked_rem(b)?
        } else {
            first
        }
        .to_i128()
    };
    let results = match op {
        Add => checked::<Decimal128Type>(op, batch, |a, b| fit(sum(a, b)?, precision)),
        Subtract => checked(op, batch, |a, b: i128| fit(sum(a, b.checked_neg()?)?, precision)),
        Multiply => checked(op, batch, |a, b| fit(product(a, b)?, precision)),
        Divide => checked(op, batch, |a, b| fit(ratio(a, b)?, precision)),
        Remainder | Modulus => checked(op, batch, |a, b| fit(rest(a, b)?, precision)),
        Quotient => checked(op, batch, |a, b| {
            let (a, b) = aligned_wide(a, b)?;
            a.checked_div(b)?.to_i128().filter(|quotient| i64::try_from(*quotient).is_ok())
        }),
    }?;
    match *batch.returns {
        BIGINT => Ok(Arc::new(results.unary::<_, Int64Type>(|quotient| quotient as i64))),
        _ => retyped(Arc::new(results), batch.returns),
    }
}
