//! OVER clauses.

use arrow::datatypes::DataType;
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, WindowFrame, WindowFrameBound, WindowFrameUnits,
};
use itertools::Itertools;
use rowmark_sql::ast::{self, NamedWindowExpr, WindowType};

use super::expr::Binder;
use super::query::Surroundings;
use super::select::{Outputs, sort_key};
use crate::error::{Result, invalid, unsupported};
use crate::functions::{Kind, Window};
use crate::typed::Typed;
use crate::types::{self, BIGINT, SECONDS};

impl Binder<'_> {
    pub fn window(&self, over: &WindowType, kind: Kind) -> Result<Window> {
        let spec = match over {
            WindowType::NamedWindow(name) => self.named_window(name)?,
            WindowType::WindowSpec(spec) => match &spec.window_name {
                Some(name) => return Err(unsupported!("adding to the window `{name}`")),
                None => spec,
            },
        };
        let binder = Binder { windows: None, position: "in a window", ..*self };
        let partition_by =
            binder.exprs(&spec.partition_by)?.into_iter().map(|key| Ok(key.into_key()?.expr));
        let mut keys = binder.exprs(spec.order_by.iter().map(|key| &key.expr))?;
        let frame = match &spec.window_frame {
            _ if kind == Kind::Window && keys.is_empty() => {
                return Err(invalid!("this function needs a window with ORDER BY"));
            }
            None => WindowFrame::new((!keys.is_empty()).then_some(false)),
            Some(frame) => self.frame(frame, &mut keys)?,
        };
        Ok(Window {
            partition_by: partition_by.collect::<Result<_>>()?,
            order_by: keys
                .into_iter()
                .zip(&spec.order_by)
                .map(|(value, key)| sort_key(value, key.options))
                .try_collect()?,
            frame,
        })
    }

    fn named_window(&self, name: &ast::Ident) -> Result<&ast::WindowSpec> {
        let definitions = self.windows.unwrap_or_default();
        match definitions
            .iter()
            .find(|definition| self.session().case.same(&definition.0.value, &name.value))
        {
            Some(ast::NamedWindowDefinition(_, NamedWindowExpr::WindowSpec(spec)))
                if spec.window_name.is_none() =>
            {
                Ok(spec)
            }
            Some(_) => Err(unsupported!("defining one window by another")),
            None => Err(invalid!("there is no window `{}`", name.value)),
        }
    }

    fn frame(&self, frame: &ast::WindowFrame, keys: &mut [Typed]) -> Result<WindowFrame> {
        use ast::WindowFrameBound::*;
        let units = match frame.units {
            ast::WindowFrameUnits::Rows => WindowFrameUnits::Rows,
            ast::WindowFrameUnits::Range => WindowFrameUnits::Range,
            ast::WindowFrameUnits::Groups => return Err(unsupported!("a frame of GROUPS")),
        };
        let (start, end) = (&frame.start_bound, frame.end_bound.as_ref().unwrap_or(&CurrentRow));
        match (start, end) {
            (Preceding(None), Following(None)) => return Ok(WindowFrame::new(None)),
            (Following(None), _)
            | (_, Preceding(None))
            | (Following(_), Preceding(_) | CurrentRow)
            | (CurrentRow, Preceding(_)) => {
                return Err(invalid!("this window frame ends before it starts"));
            }
            _ if units == WindowFrameUnits::Range && keys.is_empty() => {
                return Err(invalid!("a RANGE frame needs ORDER BY"));
            }
            _ => {}
        }
        let original = keys.to_vec();
        let mut distance = |written: &Option<Box<ast::Expr>>| {
            let Some(written) = written else { return Ok(ScalarValue::UInt64(None)) };
            let distance = self.around.standalone(written, "in a window frame")?;
            match (units, &original[..]) {
                (WindowFrameUnits::Range, [key]) => {
                    let (key, distance) = on_one_scale(key.clone(), distance)?;
                    keys[0] = key;
                    non_negative(distance.constant("a frame's bound")?)
                }
                (WindowFrameUnits::Range, _) => {
                    Err(invalid!("a RANGE frame with a distance needs exactly one ORDER BY key"))
                }
                _ => Ok(non_negative(distance.constant_integer("a frame's bound")?.into())?
                    .cast_to(&DataType::UInt64)?),
            }
        };
        let mut bound = |bound: &ast::WindowFrameBound| -> Result<WindowFrameBound> {
            Ok(match bound {
                CurrentRow => WindowFrameBound::CurrentRow,
                Preceding(written) => WindowFrameBound::Preceding(distance(written)?),
                Following(written) => WindowFrameBound::Following(distance(written)?),
            })
        };
        Ok(WindowFrame::new_bounds(units, bound(start)?, bound(end)?))
    }
}

/// The key and the distance of a RANGE frame as numbers of one type.
fn on_one_scale(key: Typed, distance: Typed) -> Result<(Typed, Typed)> {
    let ticks = Typed::into_ticks;
    match (&key.data_type, &distance.data_type) {
        (DataType::Date32, days) if days.is_integer() => {
            let distance = crate::arithmetic::Arithmetic::Multiply
                .apply(distance.cast(&BIGINT)?, Typed::literal(crate::time::MICROS_PER_DAY))?;
            Ok((ticks(key.cast(&types::TIMESTAMP_NTZ)?), distance))
        }
        (DataType::Date32 | DataType::Timestamp(..), DataType::Duration(_)) => {
            Ok((ticks(key.cast(&types::TIMESTAMP_NTZ)?), ticks(distance.cast(&SECONDS)?)))
        }
        (one, other) if one.is_numeric() && other.is_numeric() => {
            let common = types::common([one, other, &BIGINT])?;
            Ok((key.cast(&common)?, distance.cast(&common)?))
        }
        _ => {
            Err(unsupported!("a RANGE frame of {} over {}", distance.type_name(), key.type_name()))
        }
    }
}

fn non_negative(distance: ScalarValue) -> Result<ScalarValue> {
    let is_valid = distance >= ScalarValue::new_zero(&distance.data_type())?;
    if is_valid {
        Ok(distance)
    } else {
        Err(invalid!("a frame's bound must not be negative or NULL"))
    }
}

impl Surroundings<'_> {
    /// Evaluates the window functions in `outputs`, and restates those over the result.
    pub fn windows(&self, mut plan: LogicalPlan, outputs: &mut Outputs) -> Result<LogicalPlan> {
        let mut calls = outputs.find(|part| matches!(part, Expr::WindowFunction(_)))?;
        let sorting = |call: &Expr| match call {
            Expr::WindowFunction(call) => {
                Some((call.params.partition_by.clone(), call.params.order_by.clone()))
            }
            _ => None,
        };
        while let Some(shared) = calls.first().map(sorting) {
            let alike = calls.extract_if(.., |call| sorting(call) == shared);
            let named = alike.map(|call| (call, self.context.unique_name("window"))).collect_vec();
            plan = LogicalPlanBuilder::new(plan)
                .window(named.iter().map(|(call, name)| call.clone().alias(name)))?
                .build()?;
            outputs.replace(
                &named
                    .into_iter()
                    .map(|(call, name)| (call, Column::from_name(name).into()))
                    .collect_vec(),
            )?;
        }
        Ok(plan)
    }
}
