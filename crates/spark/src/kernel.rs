//! Our own operations, as DataFusion functions.

use std::any::Any;
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Datum, UInt32Array, new_empty_array, new_null_array};
use arrow::compute::{concat, take};
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::error::Result;
use crate::portable::Origin;
use crate::typed::Typed;

/// An argument's values: one for each row, or one for all.
#[derive(Clone)]
pub(crate) struct Operand {
    pub values: ArrayRef,
    pub is_scalar: bool,
}

impl Operand {
    /// Where the value of `row` is.
    pub fn index(&self, row: usize) -> usize {
        if self.is_scalar { 0 } else { row }
    }

    fn new(value: &ColumnarValue) -> Result<Self> {
        Ok(match value {
            ColumnarValue::Array(values) => Self { values: values.clone(), is_scalar: false },
            ColumnarValue::Scalar(value) => Self { values: value.to_array()?, is_scalar: true },
        })
    }
}

impl Datum for Operand {
    fn get(&self) -> (&dyn Array, bool) {
        (self.values.as_ref(), self.is_scalar)
    }
}

/// What a kernel works on. It has at least one row.
pub(crate) struct Batch<'a> {
    pub operands: Vec<Operand>,
    pub rows: usize,
    pub returns: &'a DataType,
}

impl Batch<'_> {
    /// An argument with one value for each row.
    pub fn column(&self, argument: usize) -> Result<ArrayRef> {
        let Operand { values, is_scalar } = &self.operands[argument];
        if !is_scalar || self.rows == 1 {
            return Ok(values.clone());
        }
        Ok(take(values, &UInt32Array::from_value(0, self.rows), None)?)
    }

    pub fn columns(&self) -> Result<Vec<ArrayRef>> {
        (0..self.operands.len()).map(|argument| self.column(argument)).collect()
    }

    fn row(&self, row: usize) -> Self {
        let slice = |operand: &Operand| Operand {
            values: operand.values.slice(operand.index(row), 1),
            is_scalar: operand.is_scalar,
        };
        Self { operands: self.operands.iter().map(slice).collect(), rows: 1, ..*self }
    }
}

type Body = Arc<dyn Fn(&Batch) -> Result<ArrayRef> + Send + Sync>;

/// An operation for arguments of known types. Within one statement, kernels with the same name,
/// result type and arguments must do the same: DataFusion evaluates equal expressions once.
#[derive(Clone)]
pub(crate) struct Kernel {
    name: String,
    returns: DataType,
    signature: Signature,
    can_fail: bool,
    /// Stands for the arguments in the name of a call. DataFusion names every part of an
    /// expression over and over, which with the arguments spelt out takes cubic time.
    fingerprint: u64,
    argument_types: Vec<DataType>,
    pub origin: Option<Arc<Origin>>,
    body: Body,
}

impl Kernel {
    pub fn new(
        name: impl Into<String>,
        returns: DataType,
        body: impl Fn(&Batch) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        // A call without arguments is folded, and never reaches DataFusion.
        let signature = Signature::variadic_any(Volatility::Immutable);
        Self {
            name: name.into(),
            returns,
            signature,
            can_fail: true,
            fingerprint: 0,
            argument_types: Vec::new(),
            origin: Origin::present(),
            body: Arc::new(body),
        }
    }

    /// The kernel that `expr` calls, if it is such a call.
    pub fn of(expr: &Expr) -> Option<&Self> {
        let Expr::ScalarFunction(call) = expr else { return None };
        (call.func.inner().as_ref() as &dyn Any).downcast_ref()
    }

    pub fn can_fail(&self) -> bool {
        self.can_fail
    }

    /// What tells it from the other kernels of its origin.
    pub fn identity(&self) -> (String, DataType, Vec<DataType>) {
        (self.name.clone(), self.returns.clone(), self.argument_types.clone())
    }

    pub fn is_pinned(&self) -> bool {
        self.signature.volatility == Volatility::Volatile
    }

    pub fn failing(self, can_fail: bool) -> Self {
        Self { can_fail, ..self }
    }

    pub fn infallible(self) -> Self {
        self.failing(false)
    }

    /// The same operation, which DataFusion must evaluate exactly where it stands.
    pub fn pinned(self) -> Self {
        Self { signature: Signature::variadic_any(Volatility::Volatile), ..self }
    }

    /// The same operation, with NULL for each row on which it fails.
    pub fn or_null(self) -> Self {
        let body = self.body;
        let attempt = move |batch: &Batch| {
            body(batch).or_else(|_| {
                let null = new_null_array(batch.returns, 1);
                let rows: Vec<_> = (0..batch.rows)
                    .map(|row| body(&batch.row(row)).unwrap_or_else(|_| null.clone()))
                    .collect();
                Ok(concat(&rows.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
            })
        };
        Self::new(format!("try_{}", self.name), self.returns, attempt).infallible()
    }

    pub fn call(self, arguments: impl IntoIterator<Item = Typed>) -> Typed {
        let data_type = self.returns.clone();
        let (arguments, argument_types): (Vec<_>, Vec<_>) =
            arguments.into_iter().map(|argument| (argument.expr, argument.data_type)).unzip();
        let literals: Option<Vec<_>> = (arguments.iter())
            .map(|argument| argument.as_literal().cloned().map(ColumnarValue::Scalar))
            .collect();
        match literals.map(|literals| self.evaluate(&literals, 1)) {
            Some(Ok(ColumnarValue::Scalar(value))) => Typed::literal(value),
            _ => {
                let fingerprint = BuildHasherDefault::<DefaultHasher>::new().hash_one(&arguments);
                Typed::new(
                    ScalarUDF::new_from_impl(Self { fingerprint, argument_types, ..self })
                        .call(arguments),
                    data_type,
                )
            }
        }
    }

    fn evaluate(&self, arguments: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
        if rows == 0 {
            return Ok(new_empty_array(&self.returns).into());
        }
        let operands = arguments.iter().map(Operand::new).collect::<Result<Vec<_>>>()?;
        let is_scalar = operands.iter().all(|operand| operand.is_scalar);
        let rows = if is_scalar { 1 } else { rows };
        let values = (self.body)(&Batch { operands, rows, returns: &self.returns })?;
        Ok(if is_scalar { ScalarValue::try_from_array(&values, 0)?.into() } else { values.into() })
    }
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema_name(&self, _: &[Expr]) -> DataFusionResult<String> {
        Ok(format!("{}#{:x}", self.name, self.fingerprint))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        Ok(self.evaluate(&call.args, call.number_rows)?)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.returns == other.returns
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
