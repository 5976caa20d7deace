//! Which conversions exist, and which of them happen without being asked for.

mod convert;
mod format;
mod parse;

use arrow::array::{ArrayRef, StringViewArray};
use arrow::datatypes::DataType::*;
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::logical_expr::cast as native_cast;
use rowmark_table::NameCase;

pub(crate) use self::convert::{Conversion, struct_field};
pub(crate) use self::parse::parse_timestamp;
use crate::error::{Result, invalid, unsupported};
use crate::kernel::Kernel;
use crate::portable::Step;
use crate::rows::retyped;
use crate::typed::Typed;
use crate::types::{self, DAYS, SECONDS, is_datetime, is_interval, map_parts, name};

impl Typed {
    /// `CAST`
    pub fn cast(self, to: &DataType) -> Result<Self> {
        check_cast(&self.data_type, to)?;
        self.convert(to, Conversion::default())
    }

    /// `TRY_CAST`
    pub fn try_cast(self, to: &DataType) -> Result<Self> {
        check_cast(&self.data_type, to)?;
        self.convert(to, Conversion { is_lenient: true, ..Conversion::default() })
    }

    /// The cast that an argument gets to the type of its parameter.
    pub fn coerce(self, to: &DataType) -> Result<Self> {
        let from = &self.data_type;
        if is_storable(from, to, None) || (*from == Utf8View && !to.is_nested() && !is_interval(to))
        {
            return self.cast(to);
        }
        Err(invalid!("expected {}, found {}", name(to), name(from)))
    }

    /// The cast that a value gets on its way into a column. Fields of structs are paired by
    /// position, or by name if `names` says how those compare.
    pub fn store(self, column: &str, to: &DataType, names: Option<NameCase>) -> Result<Self> {
        if !is_storable(&self.data_type, to, names) {
            let (from, to) = (self.type_name(), name(to));
            let error = invalid!("cannot write {from} to column `{column}`, which is {to}");
            return Err(match self.data_type.is_nested() {
                true => error,
                false => error.with_hint(format!("convert it with CAST(... AS {to})")),
            });
        }
        self.convert(to, Conversion { names, column: Some(column.to_owned()), is_lenient: false })
    }

    /// Converts without asking whether Spark would.
    pub fn convert(self, to: &DataType, conversion: Conversion) -> Result<Self> {
        let from = &self.data_type;
        if from == to {
            return Ok(self);
        }
        match self.as_literal() {
            Some(value) if value.is_null() => return Self::null(to),
            None if *from == Null || types::widens_losslessly(from, to) => {
                return Ok(Self::new(native_cast(self.expr, to.clone()), to.clone()));
            }
            _ => {}
        }
        let can_fail =
            !conversion.is_lenient && !matches!(to, Utf8View | Float64) || *from == Utf8View;
        let _taking = Step::Conversion(to.clone(), conversion.clone()).on([&self]);
        let kernel = Kernel::new(conversion.name(to), to.clone(), move |batch| {
            conversion.apply(&batch.column(0)?, batch.returns)
        });
        Ok(kernel.failing(can_fail).call([self]))
    }
}

/// `TRY_CAST` of primitive values.
pub fn try_convert(values: &ArrayRef, to: &DataType) -> rowmark_table::Result<ArrayRef> {
    Ok(Conversion { is_lenient: true, ..Conversion::default() }.apply(values, to)?)
}

/// Casts all of `values` to the type that they have in common.
pub(crate) fn unify(values: Vec<Typed>) -> Result<(Vec<Typed>, DataType)> {
    let common = types::common(values.iter().map(|value| &value.data_type))?;
    let values = values.into_iter().map(|value| value.cast(&common)).collect::<Result<_>>()?;
    Ok((values, common))
}

fn check_cast(from: &DataType, to: &DataType) -> Result<()> {
    if is_castable(from, to) {
        Ok(())
    } else if types::contains(from, is_interval) {
        Err(unsupported!("a cast from {} to {}", name(from), name(to)))
    } else {
        Err(invalid!("cannot cast {} to {}", name(from), name(to)))
    }
}

fn is_castable(from: &DataType, to: &DataType) -> bool {
    let is_number_like = |side: &DataType| side.is_numeric() || *side == Boolean;
    match (from, to) {
        _ if from == to => true,
        (Null, _) | (Duration(_), Duration(_)) => true,
        (&DAYS | &SECONDS, _) => types::digits(to).is_some(),
        (_, Utf8View) => !types::contains(from, is_interval),
        (Utf8View, _) => !to.is_nested() && !is_interval(to) && *to != Null,
        (Timestamp(_, Some(_)), other) | (other, Timestamp(_, Some(_))) if other.is_numeric() => {
            true
        }
        _ if is_number_like(from) => is_number_like(to),
        _ if is_datetime(from) => is_datetime(to),
        _ => children_agree(from, to, None, &is_castable),
    }
}

fn is_storable(from: &DataType, to: &DataType, names: Option<NameCase>) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Null, _) | (Duration(_), Duration(TimeUnit::Microsecond)) => true,
        (_, Utf8View) => !from.is_nested() && !is_interval(from),
        _ if from.is_numeric() => to.is_numeric(),
        _ if is_datetime(from) => is_datetime(to),
        _ => children_agree(from, to, names, &|from, to| is_storable(from, to, names)),
    }
}

fn children_agree(
    from: &DataType,
    to: &DataType,
    names: Option<NameCase>,
    agree: &dyn Fn(&DataType, &DataType) -> bool,
) -> bool {
    match (from, to) {
        (List(from), List(to)) => agree(from.data_type(), to.data_type()),
        (Struct(from), Struct(to)) => {
            convert::pair_fields(from, to, names).is_some_and(|sources| {
                sources
                    .iter()
                    .zip(to)
                    .all(|(source, to)| agree(from[*source].data_type(), to.data_type()))
            })
        }
        _ => (map_parts(from).zip(map_parts(to)))
            .is_some_and(|(from, to)| agree(from.0, to.0) && agree(from.1, to.1)),
    }
}

/// `texts` as `CAST` reads them, with NULL for each that is no value of the primitive type `to`.
pub fn parse_strings(texts: &StringViewArray, to: &DataType) -> rowmark_table::Result<ArrayRef> {
    Ok(retyped(parse::strings(texts, to)?, to)?)
}
