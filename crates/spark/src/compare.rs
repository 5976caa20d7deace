//! Comparisons, kept in the shapes that joins and pruning recognise.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::datatypes::DataType::*;
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use datafusion::logical_expr::{Expr, Like, Operator, binary_expr};
use itertools::Itertools;

use crate::arithmetic::as_decimal;
use crate::error::{Result, invalid};
use crate::kernel::Kernel;
use crate::portable::Step;
use crate::rows::retyped;
use crate::typed::Typed;
use crate::types::BIGINT;
use crate::types::{self, STRING};

pub(crate) fn compare(left: Typed, op: Operator, right: Typed) -> Result<Typed> {
    if left.as_literal().is_some()
        && right.as_literal().is_none()
        && let Some(swapped) = op.swap()
    {
        return compare(right, swapped, left);
    }
    let right = match &left.data_type {
        exact @ Decimal128(..) if right.data_type.is_integer() => as_decimal(right, exact)?,
        _ => right,
    };
    let (left, mut right) = comparable(left, vec![right])?;
    Ok(Typed::condition(binary_expr(left, op, right.remove(0))))
}

pub(crate) fn in_list(value: Typed, list: Vec<Typed>) -> Result<Typed> {
    let (value, mut list) = comparable(value, list)?;
    Ok(Typed::condition(match list.len() {
        1 => value.eq(list.remove(0)),
        _ => value.in_list(list, false),
    }))
}

/// Brings `value` and `others` to one type: that of `value`, if the others are literals that it
/// holds exactly, so that a column stays bare.
fn comparable(value: Typed, others: Vec<Typed>) -> Result<(Expr, Vec<Expr>)> {
    let all = std::iter::once(&value).chain(&others).map(|side| &side.data_type);
    let common = match types::common(all).map_err(|error| error.context("cannot compare"))? {
        Null => Boolean,
        common => common,
    };
    let others: Vec<_> = others.into_iter().map(|other| other.cast(&common)).try_collect()?;
    let own = &value.data_type;
    let keeps_order =
        types::widens_losslessly(own, &common) || matches!((own, &common), (Date32, Timestamp(..)));
    let narrow = |other: &Typed| {
        other.as_literal()?;
        let narrowed = other.clone().cast(own).ok()?;
        (narrowed.clone().cast(&common).ok()?.expr == other.expr).then_some(narrowed)
    };
    let (value, others) = match keeps_order.then(|| others.iter().map(narrow).collect()).flatten() {
        Some(narrowed) => (value, narrowed),
        None => (value.cast(&common)?, others),
    };
    let others = others.into_iter().map(|other| Ok(other.into_key()?.expr));
    Ok((value.into_key()?.expr, others.collect::<Result<_>>()?))
}

impl Typed {
    /// The value in a form that DataFusion compares, sorts and hashes as Spark does: there is one
    /// NaN, above every number, and one zero.
    pub fn into_key(self) -> Result<Self> {
        const NAME: &str = "normalize_float";
        if types::contains(&self.data_type, |part| matches!(part, Map(..))) {
            return Err(invalid!(
                "values of {} cannot be compared, sorted or grouped",
                self.type_name()
            ));
        }
        let is_done = matches!(&self.expr, Expr::ScalarFunction(call) if call.name() == NAME);
        if is_done || !types::contains(&self.data_type, DataType::is_floating) {
            return Ok(self);
        }
        let _taking = Step::Key.on([&self]);
        let kernel =
            Kernel::new(NAME, self.data_type.clone(), |batch| normalize_floats(&batch.column(0)?));
        Ok(kernel.infallible().call([self]))
    }

    /// A timestamp or an interval as its number of microseconds.
    pub fn into_ticks(self) -> Self {
        let _taking = Step::Ticks.on([&self]);
        let kernel = Kernel::new("ticks", BIGINT, |batch| retyped(batch.column(0)?, &BIGINT));
        kernel.infallible().call([self])
    }
}

pub(crate) fn normalize_floats(values: &ArrayRef) -> Result<ArrayRef> {
    Ok(match values.data_type() {
        Float32 => {
            Arc::new((values.as_primitive::<Float32Type>()).unary::<_, Float32Type>(|value| {
                if value.is_nan() { f32::NAN } else { value + 0.0 }
            }))
        }
        Float64 => {
            Arc::new((values.as_primitive::<Float64Type>()).unary::<_, Float64Type>(|value| {
                if value.is_nan() { f64::NAN } else { value + 0.0 }
            }))
        }
        nested if types::contains(nested, DataType::is_floating) => {
            let data = values.to_data();
            let children = (data.child_data().iter())
                .map(|child| Ok(normalize_floats(&make_array(child.clone()))?.to_data()))
                .collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => values.clone(),
    })
}

pub(crate) fn like(text: Typed, pattern: Typed, escape: char, ignores_case: bool) -> Result<Typed> {
    let _taking = Step::Like { escape, ignores_case }.on([&text, &pattern]);
    let [text, pattern] = [text, pattern].map(|side| {
        let lower = Kernel::per_row("lower", STRING, |row| Ok(row.text(0).to_lowercase()));
        side.coerce(&STRING)
            .map(|side| if ignores_case { lower.infallible().call([side]) } else { side })
    });
    let respell = Kernel::per_row(format!("like_pattern<{escape}>"), STRING, move |row| {
        with_backslashes(row.text(0), escape)
    });
    let (text, pattern) = (Box::new(text?.expr), Box::new(respell.call([pattern?]).expr));
    Ok(Typed::condition(Expr::Like(Like::new(false, text, pattern, None, false))))
}

/// A LIKE pattern with the one escape character that Arrow knows.
fn with_backslashes(pattern: &str, escape: char) -> Result<String> {
    let mut respelt = String::with_capacity(pattern.len());
    let mut characters = pattern.chars();
    while let Some(mut character) = characters.next() {
        let is_escaped = character == escape;
        if is_escaped {
            character = (characters.next().filter(|next| ['%', '_', escape].contains(next))).ok_or_else(|| {
                invalid!("in the LIKE pattern '{pattern}', {escape} must come before %, _ or {escape}")
            })?;
        }
        if character == '\\' || is_escaped && matches!(character, '%' | '_') {
            respelt.push('\\');
        }
        respelt.push(character);
    }
    Ok(respelt)
}
