//! The functions that exist only with OVER.

use std::sync::Arc;

use arrow::datatypes::DataType::{self, Null, UInt64};
use datafusion::common::ScalarValue;
use datafusion::functions_window::{cume_dist, lead_lag, nth_value, ntile, rank, row_number};
use datafusion::logical_expr::{WindowFrame, WindowUDF, cast};

use super::{Aggregate, Call, Modifiers, Window};
use crate::error::{Result, invalid};
use crate::logic::{case, coalesce};
use crate::typed::Typed;
use crate::types::{BOOLEAN, DOUBLE, INT};

pub(super) const WINDOWS: &[Aggregate] = &[
    ("row_number", |call, how| {
        how.ranking(row_number::row_number_udwf(), call.coerced(&[])?, UInt64)
    }),
    ("rank", |call, how| how.ranking(rank::rank_udwf(), call.coerced(&[])?, UInt64)),
    ("dense_rank", |call, how| how.ranking(rank::dense_rank_udwf(), call.coerced(&[])?, UInt64)),
    ("percent_rank", |call, how| {
        how.ranking(rank::percent_rank_udwf(), call.coerced(&[])?, DOUBLE)
    }),
    ("cume_dist", |call, how| how.ranking(cume_dist::cume_dist_udwf(), call.coerced(&[])?, DOUBLE)),
    ("ntile", |call, how| {
        let [buckets] = call.exactly()?;
        how.ranking(ntile::ntile_udwf(), vec![positive(&buckets, "the number of buckets")?], UInt64)
    }),
    ("lag", |call, how| neighbour(call, how, lead_lag::lag_udwf())),
    ("lead", |call, how| neighbour(call, how, lead_lag::lead_udwf())),
    ("nth_value", |call, how| {
        let [value, position] = call.exactly()?;
        let data_type = value.data_type.clone();
        how.windowed(
            nth_value::nth_value_udwf().into(),
            vec![value, positive(&position, "the position")?],
            data_type,
        )
    }),
];

impl Modifiers {
    /// A function that needs the order of the rows and no frame. Its counts become INT.
    fn ranking(
        &self,
        function: Arc<WindowUDF>,
        arguments: Vec<Typed>,
        returns: DataType,
    ) -> Result<Typed> {
        let window = self
            .window
            .clone()
            .map(|window| Window { frame: WindowFrame::new(Some(true)), ..window });
        let result =
            Self { window, ..self.clone() }.windowed(function.into(), arguments, returns)?;
        Ok(if result.data_type == UInt64 {
            Typed::new(cast(result.expr, INT), INT)
        } else {
            result
        })
    }
}

fn positive(number: &Typed, role: &str) -> Result<Typed> {
    match number.constant_integer(role)? {
        number @ 1.. => Ok(Typed::literal(number)),
        _ => Err(invalid!("{role} must be positive")),
    }
}

/// DataFusion takes only a constant default, so any other fills in where there is no such row.
fn neighbour(call: Call, how: &Modifiers, function: Arc<WindowUDF>) -> Result<Typed> {
    let [value, offset, default] =
        call.or_default(1, Typed::literal(1)).or_default(2, Typed::null(&Null)?).exactly()?;
    let offset = Typed::literal(offset.constant_integer("the offset")?);
    let data_type = value.data_type.clone();
    let default = default.coerce(&data_type)?;
    let found = how.ranking(function.clone(), vec![value, offset.clone()], data_type)?;
    if default.as_literal().is_some_and(ScalarValue::is_null) {
        Ok(found)
    } else if how.ignores_nulls {
        coalesce(vec![found, default])
    } else {
        let has_row = how.ranking(function, vec![Typed::literal(true), offset], BOOLEAN)?;
        case(vec![(has_row, found)], default)
    }
}
