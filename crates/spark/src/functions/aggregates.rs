//! Aggregate functions: DataFusion's accumulators, between Spark's types.

use std::sync::Arc;

use arrow::datatypes::DataType;
use arrow::datatypes::DataType::*;
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::{
    array_agg, average, bit_and_or_xor, bool_and_or, correlation, count, covariance, first_last,
    min_max, stddev, sum, variance,
};
use datafusion::functions_window::nth_value;
use datafusion::logical_expr::expr::{
    AggregateFunction, NullTreatment, WindowFunction, WindowFunctionParams,
};
use datafusion::logical_expr::{
    AggregateUDF, Expr, SortExpr, WindowFrame, WindowFunctionDefinition, WindowUDF, cast,
};

use super::nested::{make_array, make_struct};
use super::{Aggregate, Call};
use crate::arithmetic::{Arithmetic, as_number};
use crate::error::{Result, invalid, unsupported};
use crate::kernel::Kernel;
use crate::logic::{case, coalesce, connect};
use crate::typed::Typed;
use crate::types::{self, BIGINT, BOOLEAN, DOUBLE, MAX_PRECISION, array_of};

/// What may stand in and after the brackets of an aggregate, besides its arguments.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Modifiers {
    pub is_distinct: bool,
    pub ignores_nulls: bool,
    pub filter: Option<Expr>,
    pub window: Option<Window>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Window {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortExpr>,
    pub frame: WindowFrame,
}

pub(super) const AGGREGATES: &[Aggregate] = &[
    ("count", count_rows),
    ("count_if", |call, how| {
        let passed = case(
            vec![(call.coerced(&[BOOLEAN])?.remove(0), Typed::literal(true))],
            Typed::null(&Null)?,
        )?;
        how.aggregate(count::count_udaf(), [passed], BIGINT)
    }),
    ("sum", |call, how| call.exactly().and_then(|[value]| total(as_number(value)?, how))),
    ("avg mean", mean),
    ("min", |call, how| extreme(&call, how, true)),
    ("max", |call, how| extreme(&call, how, false)),
    ("min_by", |call, how| by_extreme(call.exactly()?, how, true)),
    ("max_by", |call, how| by_extreme(call.exactly()?, how, false)),
    ("first first_value any_value", |call, how| {
        end_value(call, how, first_last::first_value_udaf(), nth_value::first_value_udwf())
    }),
    ("last last_value", |call, how| {
        end_value(call, how, first_last::last_value_udaf(), nth_value::last_value_udwf())
    }),
    ("bool_and every", |call, how| {
        how.aggregate(bool_and_or::bool_and_udaf(), call.coerced(&[BOOLEAN])?, BOOLEAN)
    }),
    ("bool_or any some", |call, how| {
        how.aggregate(bool_and_or::bool_or_udaf(), call.coerced(&[BOOLEAN])?, BOOLEAN)
    }),
    ("bit_and", |call, how| bits(&call, how, bit_and_or_xor::bit_and_udaf())),
    ("bit_or", |call, how| bits(&call, how, bit_and_or_xor::bit_or_udaf())),
    ("bit_xor", |call, how| bits(&call, how, bit_and_or_xor::bit_xor_udaf())),
    ("collect_list array_agg", |call, how| collect(&call, how)),
    ("collect_set", |call, how| {
        let list = collect(&call, how)?;
        super::call("array_distinct", vec![list], call.session)
    }),
    ("stddev stddev_samp std", |call, how| statistic::<1>(call, how, stddev::stddev_udaf())),
    ("stddev_pop", |call, how| statistic::<1>(call, how, stddev::stddev_pop_udaf())),
    ("variance var_samp", |call, how| statistic::<1>(call, how, variance::var_samp_udaf())),
    ("var_pop", |call, how| statistic::<1>(call, how, variance::var_pop_udaf())),
    ("covar_samp", |call, how| statistic::<2>(call, how, covariance::covar_samp_udaf())),
    ("covar_pop", |call, how| statistic::<2>(call, how, covariance::covar_pop_udaf())),
    ("corr", |call, how| statistic::<2>(call, how, correlation::corr_udaf())),
    ("median", |call, how| {
        percentile(call.counted(1..=1)?.or_default(1, Typed::literal(0.5)), how)
    }),
    ("percentile", percentile),
    ("grouping", |call, _| call.exactly().map(|[key]| grouping_of(key))),
];

impl Modifiers {
    fn aggregate(
        &self,
        function: Arc<AggregateUDF>,
        arguments: impl IntoIterator<Item = Typed>,
        returns: DataType,
    ) -> Result<Typed> {
        let key = |value: Typed| if self.is_distinct { value.into_key() } else { Ok(value) };
        let arguments: Vec<_> = arguments.into_iter().map(key).collect::<Result<_>>()?;
        if self.ignores_nulls && !function.supports_null_handling_clause() {
            return Err(invalid!("it does not take IGNORE NULLS"));
        }
        if self.window.is_some() {
            return self.windowed(
                super::frames::for_any_frame(function, &returns).into(),
                arguments,
                returns,
            );
        }
        let arguments = arguments.into_iter().map(|argument| argument.expr).collect();
        let filter = self.filter.clone().map(Box::new);
        let call = AggregateFunction::new_udf(
            function,
            arguments,
            self.is_distinct,
            filter,
            Vec::new(),
            self.null_treatment(),
        );
        Ok(Typed::new(Expr::AggregateFunction(call), returns))
    }

    fn null_treatment(&self) -> Option<NullTreatment> {
        self.ignores_nulls.then_some(NullTreatment::IgnoreNulls)
    }

    pub(super) fn windowed(
        &self,
        fun: WindowFunctionDefinition,
        arguments: Vec<Typed>,
        returns: DataType,
    ) -> Result<Typed> {
        let Some(window) =
            self.window.clone().filter(|_| !self.is_distinct && self.filter.is_none())
        else {
            return Err(unsupported!("DISTINCT or FILTER with OVER"));
        };
        let params = WindowFunctionParams {
            args: arguments.into_iter().map(|argument| argument.expr).collect(),
            partition_by: window.partition_by,
            order_by: window.order_by,
            window_frame: window.frame,
            filter: None,
            null_treatment: self.null_treatment(),
            distinct: false,
        };
        Ok(Typed::new(WindowFunction { fun, params }.into(), returns))
    }
}

/// `grouping(key)`, which the planner replaces once it knows the grouping sets.
pub(crate) fn grouping_of(key: Typed) -> Typed {
    Kernel::new("grouping", Int8, |_| {
        Err(invalid!("grouping takes a key of ROLLUP, CUBE or GROUPING SETS"))
    })
    .call([key])
}

/// Several arguments count as one, which is NULL if any of them is.
fn count_rows(call: Call, how: &Modifiers) -> Result<Typed> {
    let mut values = call.counted(1..)?.arguments;
    let value = match values.len() {
        1 if values[0].data_type == Null => Typed::null(&BOOLEAN)?,
        1 => values.remove(0),
        _ => {
            let is_whole = connect(
                datafusion::logical_expr::Operator::And,
                values.iter().map(Typed::is_not_null).collect(),
                false,
            )?;
            let row = make_struct(
                values
                    .into_iter()
                    .enumerate()
                    .map(|(index, value)| (index.to_string(), value))
                    .collect(),
            )?;
            case(vec![(is_whole, row)], Typed::null(&Null)?)?
        }
    };
    how.aggregate(count::count_udaf(), [value], BIGINT)
}

/// DataFusion's sums wrap around, so each is taken in a type that is too wide for that, and then
/// checked against Spark's.
fn total(value: Typed, how: &Modifiers) -> Result<Typed> {
    let sum = |value: Typed, input: DataType, returns| {
        let value = if value.data_type == input {
            value
        } else {
            Typed::folded(cast(value.expr, input.clone()), input)
        };
        how.aggregate(sum::sum_udaf(), [value], returns)
    };
    match value.data_type {
        Int8 | Int16 | Int32 => sum(value, BIGINT, BIGINT),
        Int64 => narrowed(sum(value, Decimal128(20, 0), Decimal128(30, 0))?, BIGINT),
        Decimal128(precision, scale) if i32::from(precision) + 10 < MAX_PRECISION => {
            let returns = Decimal128(precision + 10, scale);
            narrowed(sum(value, Decimal128(precision, scale), returns.clone())?, returns)
        }
        Decimal128(_, scale) => narrowed(
            sum(value, Decimal256(40, scale), Decimal256(50, scale))?,
            Decimal128(38, scale),
        ),
        _ => sum(value, DOUBLE, DOUBLE),
    }
}

fn narrowed(sum: Typed, to: DataType) -> Result<Typed> {
    let kernel = Kernel::new("checked_sum", to, |batch| {
        let sums = batch.column(0)?;
        let fitted = arrow::compute::cast(&sums, batch.returns)?;
        let has_room = match (
            batch.returns,
            arrow::array::AsArray::as_primitive_opt::<arrow::datatypes::Decimal128Type>(&fitted),
        ) {
            (Decimal128(precision, _), Some(decimals)) => {
                decimals.validate_decimal_precision(*precision).is_ok()
            }
            _ => true,
        };
        if has_room && fitted.null_count() == sums.null_count() {
            return Ok(fitted);
        }
        Err(invalid!("overflow: a sum does not fit in {}", types::name(batch.returns)))
    });
    Ok(kernel.call([sum]))
}

fn mean(call: Call, how: &Modifiers) -> Result<Typed> {
    let [value] = call.exactly()?;
    let Decimal128(precision, scale) = value.data_type else {
        return how.aggregate(average::avg_udaf(), call.coerced(&[DOUBLE])?, DOUBLE);
    };
    let rows = how
        .aggregate(count::count_udaf(), [value.clone()], BIGINT)?
        .cast(&types::decimal(20, 0))?;
    let returns = types::decimal(i32::from(precision) + 4, i32::from(scale) + 4);
    Ok(Arithmetic::Divide.on_decimals(returns).call([total(value, how)?, rows]))
}

/// DataFusion's `min` and `max` of floats go wrong with NaN, so those travel as ordered integers.
/// It also misplaces the NULLs within arrays and structs, so those are sorted instead.
fn extreme(call: &Call, how: &Modifiers, is_least: bool) -> Result<Typed> {
    let [value] = call.exactly()?;
    if value.data_type.is_nested() {
        return by_extreme([value.clone(), value], how, is_least);
    }
    let function = if is_least { min_max::min_udaf() } else { min_max::max_udaf() };
    let data_type = value.data_type.clone();
    if !data_type.is_floating() {
        return how.aggregate(function, [value], data_type);
    }
    let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let encode = Kernel::per_row("float_order", BIGINT, move |row| {
        Ok(flip(if row.double(0).is_nan() { f64::NAN } else { row.double(0) }.to_bits() as i64))
    });
    let decode = Kernel::per_row("ordered_float", DOUBLE, move |row| {
        Ok(f64::from_bits(flip(row.long(0)) as u64))
    });
    decode
        .call([how.aggregate(function, [encode.call([value.cast(&DOUBLE)?])], BIGINT)?])
        .cast(&data_type)
}

fn by_extreme([value, key]: [Typed; 2], how: &Modifiers, is_ascending: bool) -> Result<Typed> {
    if how.window.is_some() {
        return Err(unsupported!("OVER with these arguments"));
    }

    let has_key = how.filter.iter().cloned().fold(key.is_not_null().expr, Expr::and);
    let order = vec![key.into_key()?.expr.sort(is_ascending, is_ascending)];
    let call = AggregateFunction::new_udf(
        first_last::first_value_udaf(),
        vec![value.expr],
        false,
        Some(Box::new(has_key)),
        order,
        None,
    );
    Ok(Typed::new(Expr::AggregateFunction(call), value.data_type))
}

fn end_value(
    call: Call,
    how: &Modifiers,
    grouped: Arc<AggregateUDF>,
    windowed: Arc<WindowUDF>,
) -> Result<Typed> {
    let [value, ignores_nulls] = call.or_default(1, Typed::literal(how.ignores_nulls)).exactly()?;
    let ScalarValue::Boolean(Some(ignores_nulls)) =
        ignores_nulls.constant("the second argument")?
    else {
        return Err(invalid!("the second argument must be true or false"));
    };
    let (how, data_type) =
        (Modifiers { ignores_nulls, is_distinct: false, ..how.clone() }, value.data_type.clone());
    match how.window {
        Some(_) => how.windowed(windowed.into(), vec![value], data_type),
        None => how.aggregate(grouped, [value], data_type),
    }
}

fn bits(call: &Call, how: &Modifiers, function: Arc<AggregateUDF>) -> Result<Typed> {
    match call.exactly()? {
        [value] if value.data_type.is_integer() => {
            how.aggregate(function, [value.clone()], value.data_type)
        }
        [value] => Err(invalid!("expected an integer, found {}", value.type_name())),
    }
}

/// NULLs are left out, and no rows give an empty array.
fn collect(call: &Call, how: &Modifiers) -> Result<Typed> {
    let [value] = call.exactly()?;
    let returns = array_of(value.data_type.clone());
    let list = how.aggregate(array_agg::array_agg_udaf(), [value], returns)?;
    coalesce(vec![super::call("array_compact", vec![list], call.session)?, make_array(Vec::new())?])
}

fn statistic<const N: usize>(
    call: Call,
    how: &Modifiers,
    function: Arc<AggregateUDF>,
) -> Result<Typed> {
    how.aggregate(function, call.coerced(&[const { DOUBLE }; N])?, DOUBLE)
}

/// The exact percentile, between the two nearest values.
fn percentile(call: Call, how: &Modifiers) -> Result<Typed> {
    let mut arguments = call.coerced(&[DOUBLE, DOUBLE])?;
    let ScalarValue::Float64(Some(fraction @ 0.0..=1.0)) =
        arguments[1].constant("the percentage")?
    else {
        return Err(invalid!("the percentage must be between 0 and 1"));
    };
    let values = how.aggregate(
        array_agg::array_agg_udaf(),
        [arguments.remove(0).into_key()?],
        array_of(DOUBLE),
    )?;
    let kernel = Kernel::per_row(format!("percentile<{fraction}>"), DOUBLE, move |row| {
        let values = row.elements(0);
        let mut sorted: Vec<f64> =
            arrow::array::AsArray::as_primitive::<arrow::datatypes::Float64Type>(&values)
                .iter()
                .flatten()
                .collect();
        sorted.sort_unstable_by(f64::total_cmp);
        Ok(sorted.len().checked_sub(1).map(|last| {
            let position = last as f64 * fraction;
            let (below, above) =
                (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
            if below == above {
                below
            } else {
                (position.ceil() - position) * below + (position - position.floor()) * above
            }
        }))
    });
    Ok(kernel.call([values]))
}
