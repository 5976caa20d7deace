//! A struct with some of its fields replaced.

use std::sync::Arc;

use crate::arrays::any_arguments;
use arrow::array::{ArrayRef, AsArray, StructArray};
use arrow::datatypes::DataType;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use rowmark_spark::to_datafusion;
use rowmark_table::{Error, Result};

use crate::arrays::child_of;

/// `original` with a new value at each path of field indices. As in Spark, setting a field of a
/// NULL struct gives a struct whose other fields are NULL.
pub(super) fn set_fields(original: Expr, fields: Vec<(Vec<usize>, Expr)>) -> Expr {
    let (paths, values): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
    let function = SetFields { paths, signature: any_arguments() };
    ScalarUDF::new_from_impl(function).call(std::iter::once(original).chain(values).collect())
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct SetFields {
    paths: Vec<Vec<usize>>,
    #[serde(skip, default = "any_arguments")]
    signature: Signature,
}

impl ScalarUDFImpl for SetFields {
    fn name(&self) -> &str {
        "set_fields"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> DataFusionResult<DataType> {
        Ok(arguments[0].clone())
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let arrays = args.args.iter().map(|argument| argument.to_array(args.number_rows));
        let arrays = arrays.collect::<DataFusionResult<Vec<_>>>()?;
        let mut values = self.paths.iter().zip(&arrays[1..]);
        let result = values
            .try_fold(arrays[0].clone(), |within, (path, value)| replace(&within, path, value));
        result.map(ColumnarValue::Array).map_err(to_datafusion)
    }
}

fn replace(original: &ArrayRef, path: &[usize], value: &ArrayRef) -> Result<ArrayRef> {
    let Some((replaced, rest)) = path.split_first() else { return Ok(value.clone()) };
    let parent =
        original.as_struct_opt().ok_or_else(|| Error::internal("set a field of no struct"))?;
    let child = |index: usize| {
        let child = child_of(parent, index)?;
        if index == *replaced { replace(&child, rest, value) } else { Ok(child) }
    };
    let children = (0..parent.num_columns()).map(child).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new(parent.fields().clone(), children, None)?))
}
