//! Aggregates over window frames that drop rows as they move.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::concat;
use arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature};
use datafusion::physical_expr::PhysicalExpr;

/// `function`, made right for every frame. DataFusion undoes a row that leaves the frame, which
/// some aggregates cannot do and floats do only roughly: one NaN or large value spoils all later
/// results. Those aggregates start again for each frame instead, as all do in Spark.
pub(super) fn for_any_frame(function: Arc<AggregateUDF>, returns: &DataType) -> Arc<AggregateUDF> {
    match function.name() {
        "count" | "min" | "max" => function,
        "sum" if !returns.is_floating() => function,
        _ => restarting(function),
    }
}

pub fn restarting(function: Arc<AggregateUDF>) -> Arc<AggregateUDF> {
    Arc::new(AggregateUDF::new_from_impl(Restarting(function)))
}

pub fn is_restarting(function: &AggregateUDF) -> bool {
    function.inner().is::<Restarting>()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Restarting(Arc<AggregateUDF>);

impl AggregateUDFImpl for Restarting {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.accumulator(arguments)
    }

    fn create_sliding_accumulator(
        &self,
        arguments: AccumulatorArgs,
    ) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Frame {
            function: self.0.clone(),
            returns: arguments.return_field,
            schema: arguments.schema.clone(),
            exprs: arguments.exprs.to_vec(),
            fields: arguments.expr_fields.to_vec(),
            rows: VecDeque::new(),
        }))
    }
}

#[derive(Debug)]
struct Frame {
    function: Arc<AggregateUDF>,
    returns: FieldRef,
    schema: Schema,
    exprs: Vec<Arc<dyn PhysicalExpr>>,
    fields: Vec<FieldRef>,
    /// The arguments of each row in the frame.
    rows: VecDeque<Vec<ArrayRef>>,
}

fn row_count(arguments: &[ArrayRef]) -> usize {
    arguments.first().map_or(0, Array::len)
}

impl Accumulator for Frame {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        let row = |row| arguments.iter().map(|argument| argument.slice(row, 1)).collect();
        self.rows.extend((0..row_count(arguments)).map(row));
        Ok(())
    }

    fn retract_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.rows.drain(..row_count(arguments).min(self.rows.len()));
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut accumulator = self.function.accumulator(AccumulatorArgs {
            return_field: self.returns.clone(),
            schema: &self.schema,
            ignore_nulls: false,
            order_bys: &[],
            is_reversed: false,
            name: self.function.name(),
            is_distinct: false,
            exprs: &self.exprs,
            expr_fields: &self.fields,
        })?;
        if !self.rows.is_empty() {
            let column = |index: usize| {
                concat(&self.rows.iter().map(|row| row[index].as_ref()).collect::<Vec<_>>())
            };
            accumulator
                .update_batch(&(0..self.exprs.len()).map(column).collect::<Result<Vec<_>, _>>()?)?;
        }
        accumulator.evaluate()
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.rows.capacity() * size_of::<Vec<ArrayRef>>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a window frame has no partial state")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a window frame has no partial state")
    }
}
