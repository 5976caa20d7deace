//! The types of arithmetic: what the operands become, and what results.

mod calendar;
mod kernels;

use arrow::datatypes::DataType;
use arrow::datatypes::DataType::*;
use datafusion::common::ScalarValue;

pub(crate) use self::calendar::add_days;
use crate::error::{Fault, Result, invalid};
use crate::functions::Session;
use crate::kernel::Kernel;
use crate::portable::Step;
use crate::typed::Typed;
use crate::types::{self, BIGINT, DOUBLE, MAX_PRECISION, digits, is_datetime, is_interval};

/// The scale that a result keeps even when its whole digits may not all fit.
const LEAST_ADJUSTED_SCALE: i32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `DIV`
    Quotient,
    Remainder,
    /// `pmod`
    Modulus,
}

use Arithmetic::*;

impl Arithmetic {
    pub fn apply(self, left: Typed, right: Typed) -> Result<Typed> {
        let _taking = Step::Arithmetic(self).on([&left, &right]);
        let (kernel, operands) = self.prepare(left, right)?;
        Ok(kernel.call(operands))
    }

    /// [`Self::apply`], where a date or a string that meets a time of day becomes a timestamp.
    pub fn apply_in(self, session: &Session, left: Typed, right: Typed) -> Result<Typed> {
        let promote = |value: Typed, other: &DataType| match (&value.data_type, other) {
            (Date32, Duration(_)) if *other != types::DAYS => value.cast(&session.timestamp()),
            (Date32, Null) if self == Add => value.cast(&session.timestamp()),
            (Utf8View, Duration(_)) => value.cast(&session.timestamp()),
            _ => Ok(value),
        };
        let (left_type, right_type) = (left.data_type.clone(), right.data_type.clone());
        let result = self.apply(promote(left, &right_type)?, promote(right, &left_type)?)?;
        let was_text =
            [left_type, right_type].contains(&Utf8View) && is_datetime(&result.data_type);
        if was_text { result.cast(&Utf8View) } else { Ok(result) }
    }

    /// Gives NULL where [`Self::apply`] fails.
    pub fn attempt(self, left: Typed, right: Typed) -> Result<Typed> {
        let (kernel, operands) = self.prepare(left, right)?;
        Ok(kernel.or_null().call(operands))
    }

    /// The operation on two decimals, rounded to a type of the caller's choice.
    pub fn on_decimals(self, returns: DataType) -> Kernel {
        Kernel::new(self.name(), returns, move |batch| kernels::decimals(self, batch))
    }

    fn prepare(self, left: Typed, right: Typed) -> Result<(Kernel, [Typed; 2])> {
        let sides = [&left.data_type, &right.data_type];
        if sides.into_iter().any(|side| is_datetime(side) || is_interval(side)) {
            return calendar::prepare(self, left, right);
        }
        let common = match types::wider(sides[0], sides[1]) {
            Some(Null) if self == Quotient => BIGINT,
            Some(Null) => DOUBLE,
            Some(common) if common.is_numeric() && !(self == Quotient && common.is_floating()) => {
                common
            }
            _ => return Err(self.mismatch(&left, &right)),
        };
        let (kernel, operands) = if common.is_decimal() {
            let (left, right) = (as_decimal(left, &common)?, as_decimal(right, &common)?);
            (self.on_decimals(self.decimal_type(&left.data_type, &right.data_type)), [left, right])
        } else {
            let returns = match self {
                Divide => DOUBLE,
                Quotient => BIGINT,
                _ => common.clone(),
            };
            let operands =
                [left.cast(&common)?.cast(&returns)?, right.cast(&common)?.cast(&returns)?];
            (
                Kernel::new(self.name(), returns, move |batch| kernels::numbers(self, batch)),
                operands,
            )
        };
        let has_safe_divisor = operands[1].as_literal().is_some_and(|divisor| {
            ScalarValue::new_zero(&divisor.data_type()).is_ok_and(|zero| *divisor > zero)
        });
        let can_fail = match self {
            Add | Subtract | Multiply => !common.is_floating(),
            Divide | Quotient if common.is_decimal() => true,
            _ => !has_safe_divisor,
        };
        Ok((kernel.failing(can_fail), operands))
    }

    fn decimal_type(self, left: &DataType, right: &DataType) -> DataType {
        let ((p1, s1), (p2, s2)) = digits(left).zip(digits(right)).unwrap_or_default();
        let (whole, scale) = match self {
            Add | Subtract => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
            Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
            Divide => (p1 - s1 + s2, LEAST_ADJUSTED_SCALE.max(s1 + p2 + 1)),
            Remainder | Modulus => ((p1 - s1).min(p2 - s2), s1.max(s2)),
            Quotient => return BIGINT,
        };
        let scale = scale.min((MAX_PRECISION - whole).max(LEAST_ADJUSTED_SCALE));
        types::decimal(whole + scale, scale)
    }

    fn mismatch(self, left: &Typed, right: &Typed) -> Fault {
        invalid!("cannot compute {} {} {}", left.type_name(), self.symbol(), right.type_name())
    }

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn symbol(self) -> &'static str {
        match self {
            Add => "+",
            Subtract => "-",
            Multiply => "*",
            Divide => "/",
            Quotient => "DIV",
            Remainder => "%",
            Modulus => "pmod",
        }
    }
}

/// An integer literal takes only the digits that it needs.
pub(crate) fn as_decimal(value: Typed, common: &DataType) -> Result<Typed> {
    let Some((mut precision, scale)) = digits(&value.data_type) else { return value.cast(common) };
    if matches!(value.data_type, Int16 | Int32 | Int64)
        && value.is_written
        && let Ok(number) = value.constant_integer("")
    {
        precision = number.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1;
    }
    value.cast(&types::decimal(precision, scale))
}

/// A number as it is, or else as a double.
pub(crate) fn as_number(value: Typed) -> Result<Typed> {
    if value.data_type.is_numeric() { Ok(value) } else { value.coerce(&DOUBLE) }
}

pub(crate) fn negate(value: Typed) -> Result<Typed> {
    let _taking = Step::Negation.on([&value]);
    let value = if is_interval(&value.data_type) { value } else { as_number(value)? };
    let kernel = Kernel::new("negative", value.data_type.clone(), |batch| {
        arrow::compute::kernels::numeric::neg(&batch.column(0)?).map_err(|_| {
            invalid!("overflow: the smallest {} has no negative", types::name(batch.returns))
        })
    });
    Ok(kernel.failing(value.data_type.is_integer()).call([value]))
}
