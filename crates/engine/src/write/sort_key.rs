//! A sort order as expressions for DataFusion's sort.

use std::hash::{Hash, Hasher};

use crate::arrays::any_arguments;
use arrow::array::{ArrayRef, new_empty_array};
use arrow::datatypes::DataType;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, SortExpr,
};
use rowmark_spark::to_datafusion;
use rowmark_table::{Error, Field, Result, SortField, TableInfo, Transform, Type};

use super::partitioning::find_column;
use super::to_stored::to_stored;

/// The keys that order rows whose top-level columns are `columns`.
pub(crate) fn sort_keys(
    info: &TableInfo,
    order: &[SortField],
    columns: &[Expr],
) -> Result<Vec<SortExpr>> {
    let key = |order: &SortField| {
        let missing =
            || Error::invalid(format!("{} is sorted by a column that it lacks", info.name));
        let path = info.schema.path_to(order.source_id).ok_or_else(missing)?;
        let (root, source) = path.first().zip(path.last()).ok_or_else(missing)?;
        let index =
            info.schema.fields.iter().position(|field| field.id == root.id).ok_or_else(missing)?;
        let mut key = columns[index].clone();
        if order.transform != Transform::Identity || path.len() > 1 {
            let function = SortKey {
                // Rows that are only being deleted pass through the sort with NULL everywhere.
                root: (*root).clone().with_required(false),
                source_id: source.id,
                source_type: source.data_type.clone(),
                transform: order.transform.clone(),
                signature: any_arguments(),
            };
            key = ScalarUDF::new_from_impl(function).call(vec![key]);
        }
        Ok(key.sort(!order.descending, order.nulls_first))
    };
    order.iter().filter(|order| order.transform != Transform::Void).map(key).collect()
}

/// A transform of a field within the top-level column `root`.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct SortKey {
    root: Field,
    source_id: i32,
    source_type: Type,
    transform: Transform,
    #[serde(skip, default = "any_arguments")]
    signature: Signature,
}

impl SortKey {
    fn apply(&self, column: &ArrayRef) -> Result<ArrayRef> {
        let stored = to_stored(column, &self.root)?;
        let source = find_column(std::slice::from_ref(&self.root), &[stored], self.source_id)?;
        let source = source.ok_or_else(|| {
            Error::unsupported("a table cannot be sorted by a list's or map's part")
        })?;
        self.transform.apply_array(&self.source_type, &source)
    }
}

impl ScalarUDFImpl for SortKey {
    fn name(&self) -> &str {
        "sort_key"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.apply(&new_empty_array(&arguments[0])).map_err(to_datafusion)?.data_type().clone())
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let column = args.args[0].to_array(args.number_rows)?;
        Ok(ColumnarValue::Array(self.apply(&column).map_err(to_datafusion)?))
    }
}

impl Eq for SortKey {}

impl Hash for SortKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.source_id, &self.transform).hash(state);
    }
}
