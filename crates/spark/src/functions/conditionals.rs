//! Functions that choose between values, and those that are casts.

use arrow::array::BooleanArray;
use arrow::compute::SortOptions;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::DataType;
use datafusion::logical_expr::Operator;

use super::{Call, Scalar};
use crate::cast::unify;
use crate::compare::{compare, normalize_floats};
use crate::error::{Result, invalid};
use crate::kernel::Kernel;
use crate::logic::{case, coalesce};
use crate::typed::Typed;
use crate::types::*;

pub(super) const FUNCTIONS: &[Scalar] = &[
    ("coalesce", |call| coalesce(call.counted(1..)?.arguments)),
    ("ifnull nvl", |call| coalesce(call.counted(2..=2)?.arguments)),
    ("if", |call| {
        let [condition, then, otherwise] = call.exactly()?;
        case(vec![(condition, then)], otherwise)
    }),
    ("nvl2", |call| {
        let [tested, then, otherwise] = call.exactly()?;
        case(vec![(tested.is_not_null(), then)], otherwise)
    }),
    ("nullif", |call| {
        let [value, unwanted] = call.exactly()?;
        null_if(value, unwanted)
    }),
    ("nullifzero", |call| {
        let [value] = call.exactly()?;
        null_if(value, Typed::literal(0))
    }),
    ("zeroifnull", |call| {
        coalesce(call.counted(1..=1)?.or_default(1, Typed::literal(0)).arguments)
    }),
    ("isnull", |call| call.exactly().map(|[value]| value.is_null())),
    ("isnotnull", |call| call.exactly().map(|[value]| value.is_not_null())),
    ("equal_null", |call| {
        let [left, right] = call.exactly()?;
        compare(left, Operator::IsNotDistinctFrom, right)
    }),
    ("isnan", |call| call.exactly().and_then(|[value]| is_nan(value))),
    ("nanvl", |call| {
        let is_float = call.arguments.iter().all(|value| value.data_type == DataType::Float32);
        let data_type = if is_float { DataType::Float32 } else { DOUBLE };
        let [value, fallback] = call.exactly()?;
        let value = value.coerce(&data_type)?;
        case(vec![(is_nan(value.clone())?, fallback.coerce(&data_type)?)], value)
    }),
    ("greatest", |call| extreme(call, false)),
    ("least", |call| extreme(call, true)),
    ("typeof", |call| call.exactly().map(|[value]| Typed::text(value.type_name()))),
    ("raise_error", |call| {
        let raise = Kernel::new("raise_error", DataType::Null, |batch| {
            batch.map_all(|row| Err::<bool, _>(invalid!("{}", row.text(0))))
        });
        Ok(raise.call(call.coerced(&[STRING])?))
    }),
    ("boolean", |call| cast(&call, &BOOLEAN)),
    ("tinyint", |call| cast(&call, &DataType::Int8)),
    ("smallint", |call| cast(&call, &DataType::Int16)),
    ("int", |call| cast(&call, &INT)),
    ("bigint", |call| cast(&call, &BIGINT)),
    ("float", |call| cast(&call, &DataType::Float32)),
    ("double", |call| cast(&call, &DOUBLE)),
    ("decimal", |call| cast(&call, &decimal(10, 0))),
    ("string", |call| cast(&call, &STRING)),
    ("binary", |call| cast(&call, &BINARY)),
    ("date", |call| cast(&call, &DATE)),
    ("timestamp", |call| cast(&call, &call.session.timestamp())),
];

fn cast(call: &Call, to: &DataType) -> Result<Typed> {
    call.exactly().and_then(|[value]| value.cast(to))
}

fn null_if(value: Typed, unwanted: Typed) -> Result<Typed> {
    let is_unwanted = compare(value.clone().repeatable("nullif")?, Operator::Eq, unwanted)?;
    case(vec![(is_unwanted, Typed::null(&value.data_type)?)], value)
}

fn is_nan(value: Typed) -> Result<Typed> {
    let kernel = Kernel::new("isnan", BOOLEAN, |batch| {
        batch.map_all(|row| Ok(!row.is_null(0) && row.double(0).is_nan()))
    });
    Ok(kernel.infallible().call([value.coerce(&DOUBLE)?]))
}

/// NULLs are passed over, and a string does not turn into what stands beside it.
fn extreme(call: Call, descending: bool) -> Result<Typed> {
    let call = call.counted(2..)?;
    let has_string = call.arguments.iter().any(|value| value.data_type == STRING);
    let (values, data_type) = unify(call.arguments)?;
    if has_string && data_type != STRING {
        return Err(invalid!("string and {} have no common type", name(&data_type)));
    }
    Typed::null(&data_type)?.into_key()?;
    let kernel = Kernel::new(call.name, data_type, move |batch| {
        batch.columns()?[1..].iter().try_fold(batch.column(0)?, |best, next| {
            let order = arrow::array::make_comparator(
                &normalize_floats(next)?,
                &normalize_floats(&best)?,
                SortOptions::default(),
            )?;
            let wins = |row| {
                next.is_valid(row)
                    && (best.is_null(row)
                        || order(row, row).is_ne() && order(row, row).is_lt() == descending)
            };
            Ok(zip(
                &BooleanArray::from_iter((0..batch.rows).map(|row| Some(wins(row)))),
                next,
                &best,
            )?)
        })
    });
    Ok(kernel.infallible().call(values))
}
