//! An expression together with its type.

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{ColumnarValue, Expr, lit};
use datafusion::physical_expr::create_physical_expr;

use crate::error::{Result, invalid, unsupported};
use crate::kernel::Kernel;
use crate::types::{self, BOOLEAN};

const MAX_COPIED_NODES: usize = 100_000;

/// An expression whose operands already have the types that it needs, and whose constant parts
/// have been evaluated. A constant that fails stays as it is, to fail only if a row reaches it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Typed {
    pub expr: Expr,
    pub data_type: DataType,
    /// Whether this is a literal of the SQL text, which Spark types more narrowly than a result.
    pub is_written: bool,
}

impl Typed {
    pub fn new(expr: Expr, data_type: DataType) -> Self {
        Self { expr, data_type, is_written: false }
    }

    /// `expr`, or its value if its operands are literals.
    pub fn folded(expr: Expr, data_type: DataType) -> Self {
        Self::new(fold(&expr).map_or(expr, lit), data_type)
    }

    pub fn condition(expr: Expr) -> Self {
        Self::folded(expr, BOOLEAN)
    }

    pub fn literal(value: impl Into<ScalarValue>) -> Self {
        let value = value.into();
        let data_type = value.data_type();
        Self::new(lit(value), data_type)
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::literal(ScalarValue::Utf8View(Some(text.into())))
    }

    pub fn null(data_type: &DataType) -> Result<Self> {
        Ok(Self::literal(ScalarValue::try_new_null(data_type)?))
    }

    pub fn as_literal(&self) -> Option<&ScalarValue> {
        self.expr.as_literal()
    }

    pub fn type_name(&self) -> String {
        types::name(&self.data_type)
    }

    /// The value of an expression that must not depend on a row; `role` names it in the error.
    pub fn constant(&self, role: &str) -> Result<ScalarValue> {
        if let Some(value) = self.as_literal() {
            return Ok(value.clone());
        }
        let needs_rows = |expr: &Expr| {
            use Expr::*;
            Ok(is_subquery(expr)
                || matches!(
                    expr,
                    Column(_) | OuterReferenceColumn(..) | AggregateFunction(_) | WindowFunction(_)
                ))
        };
        if self.expr.exists(needs_rows)? {
            return Err(invalid!("{role} must be a constant"));
        }
        evaluate(&self.expr)
    }

    pub fn constant_text(&self, role: &str) -> Result<String> {
        match self.constant(role)? {
            ScalarValue::Utf8View(Some(text)) => Ok(text),
            _ => Err(invalid!("{role} must be a string that is not NULL")),
        }
    }

    pub fn constant_integer(&self, role: &str) -> Result<i64> {
        match self.constant(role)? {
            ScalarValue::Int8(Some(number)) => Ok(number.into()),
            ScalarValue::Int16(Some(number)) => Ok(number.into()),
            ScalarValue::Int32(Some(number)) => Ok(number.into()),
            ScalarValue::Int64(Some(number)) => Ok(number),
            _ => Err(invalid!("{role} must be an integer that is not NULL")),
        }
    }

    /// The expression, if `user` may evaluate it twice and get one value.
    pub fn repeatable(self, user: &str) -> Result<Self> {
        if self.expr.is_volatile() {
            return Err(unsupported!("{user} on a random value")
                .with_hint("compute the value in a subquery"));
        }
        self.copyable()
    }

    /// The expression, unless it has grown too large to copy. Copies of copies double each time.
    pub fn copyable(self) -> Result<Self> {
        let mut size = 0;
        self.expr.apply(|part| {
            size += 1;
            Ok(if matches!(part, Expr::InList(_)) {
                TreeNodeRecursion::Jump
            } else {
                TreeNodeRecursion::Continue
            })
        })?;
        if size > MAX_COPIED_NODES {
            Err(invalid!("this expression is nested too deeply"))
        } else {
            Ok(self)
        }
    }

    pub fn can_fail(&self) -> bool {
        can_fail(&self.expr)
    }
}

/// Whether some row might make `expr` raise an error.
pub(crate) fn can_fail(expr: &Expr) -> bool {
    has(expr, |part| Kernel::of(part).is_some_and(Kernel::can_fail))
}

/// Whether `expr` or a part of it, outside subqueries, passes `test`.
pub(crate) fn has(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    expr.exists(|part| Ok(test(part))).unwrap_or(true)
}

pub(crate) fn is_subquery(expr: &Expr) -> bool {
    matches!(expr, Expr::Exists(_) | Expr::InSubquery(_) | Expr::ScalarSubquery(_))
}

/// The value of an operation on literals, unless it fails.
pub(crate) fn fold(expr: &Expr) -> Option<ScalarValue> {
    use Expr::*;
    let is_operation = matches!(
        expr,
        BinaryExpr(_)
            | Case(_)
            | Cast(_)
            | InList(_)
            | Like(_)
            | Not(_)
            | ScalarFunction(_)
            | IsNull(_)
            | IsNotNull(_)
            | IsTrue(_)
            | IsNotTrue(_)
            | IsFalse(_)
            | IsNotFalse(_)
    );
    let all_literals = || {
        let walk = expr.apply_children(|child| {
            Ok(if matches!(child, Literal(..)) {
                TreeNodeRecursion::Continue
            } else {
                TreeNodeRecursion::Stop
            })
        });
        matches!(walk, Ok(TreeNodeRecursion::Continue))
    };
    (is_operation && !expr.is_volatile_node() && all_literals()).then(|| evaluate(expr).ok())?
}

fn evaluate(expr: &Expr) -> Result<ScalarValue> {
    let schema = DFSchema::empty();
    let context = PhysicalPlanningContext::default();
    let physical = create_physical_expr(expr, &schema, &ExecutionProps::new(), &context)?;
    let one_row = arrow::array::RecordBatchOptions::new().with_row_count(Some(1));
    let batch = RecordBatch::try_new_with_options(schema.inner().clone(), Vec::new(), &one_row)?;
    Ok(match physical.evaluate(&batch)? {
        ColumnarValue::Scalar(value) => value,
        ColumnarValue::Array(array) => ScalarValue::try_from_array(&array, 0)?,
    })
}
