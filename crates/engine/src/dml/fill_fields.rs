//! Storing a struct that has only some of the fields of its column.

use std::sync::Arc;

use crate::arrays::any_arguments;
use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, FieldRef, Fields};
use datafusion::common::DFSchema;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use rowmark_spark::{StructMatch, from_datafusion, to_datafusion};
use rowmark_table::{Error, Field, NameCase, Result, Type};

use crate::arrays::child_of;
use crate::run::Run;

/// `value` in the type of `field`. The fields that it lacks keep their values from `old`, or are
/// NULL, as they always are within a list or map.
pub(super) fn assign_partly(
    run: &Run<'_>,
    value: Expr,
    schema: &DFSchema,
    field: &Field,
    old: Option<&Expr>,
) -> Result<Expr> {
    let offered = Type::from_arrow(&value.get_type(schema).map_err(from_datafusion)?).ok();
    let case = run.settings.semantics.case;
    let part = offered.map_or_else(|| field.clone(), |offered| narrowed(field, &offered, case));
    let value = run.planner().assign(value, schema, &part, StructMatch::ByName)?;
    if part == *field {
        return Ok(value);
    }
    let whole = run.flavor().data_type(&field.data_type);
    let function = FillFields { whole, signature: any_arguments() };
    Ok(ScalarUDF::new_from_impl(function).call([value].into_iter().chain(old.cloned()).collect()))
}

/// `field` without the fields, at any depth, that `offered` lacks.
fn narrowed(field: &Field, offered: &Type, case: NameCase) -> Field {
    let within = |ours: &Field, theirs: &Field| narrowed(ours, &theirs.data_type, case);
    let data_type = match (&field.data_type, offered) {
        (Type::Struct(ours), Type::Struct(theirs)) => {
            let shared = |field: &Field| {
                Some(within(field, theirs.iter().find(|it| case.same(&it.name, &field.name))?))
            };
            Type::Struct(ours.iter().filter_map(shared).collect())
        }
        (Type::List(ours), Type::List(theirs)) => Type::List(within(ours, theirs).into()),
        (Type::Map { key, value }, Type::Map { key: their_key, value: their_value }) => Type::Map {
            key: within(key, their_key).into(),
            value: within(value, their_value).into(),
        },
        (other, _) => other.clone(),
    };
    Field { data_type, ..field.clone() }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct FillFields {
    whole: DataType,
    #[serde(skip, default = "any_arguments")]
    signature: Signature,
}

impl ScalarUDFImpl for FillFields {
    fn name(&self) -> &str {
        "fill_fields"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.whole.clone())
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let arrays = args.args.iter().map(|argument| argument.to_array(args.number_rows));
        let arrays = arrays.collect::<DataFusionResult<Vec<_>>>()?;
        let filled = fill(&arrays[0], arrays.get(1), &self.whole);
        filled.map(ColumnarValue::Array).map_err(to_datafusion)
    }
}

fn fill(part: &ArrayRef, old: Option<&ArrayRef>, whole: &DataType) -> Result<ArrayRef> {
    Ok(match whole {
        _ if part.data_type() == whole => part.clone(),
        DataType::Struct(fields) => {
            Arc::new(fill_struct(part.as_struct(), old.map(|old| old.as_struct()), fields)?)
        }
        DataType::List(element) => {
            let (_, offsets, values, nulls) = part.as_list::<i32>().clone().into_parts();
            let values = fill(&values, None, element.data_type())?;
            Arc::new(ListArray::try_new(element.clone(), offsets, values, nulls)?)
        }
        DataType::Map(entry, sorted) => {
            let (_, offsets, entries, nulls, _) = part.as_map().clone().into_parts();
            let entries = fill(&(Arc::new(entries) as ArrayRef), None, entry.data_type())?;
            let entries = entries.as_struct().clone();
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, *sorted)?)
        }
        _ => return Err(Error::internal(format!("{} is no part of {whole}", part.data_type()))),
    })
}

fn fill_struct(
    part: &StructArray,
    old: Option<&StructArray>,
    whole: &Fields,
) -> Result<StructArray> {
    let old = old.filter(|_| lacks_fields(part.fields(), whole));
    let child = |(index, field): (usize, &FieldRef)| {
        let old = old.map(|old| child_of(old, index)).transpose()?;
        match part.fields().find(field.name()) {
            Some((place, _)) => fill(&child_of(part, place)?, old.as_ref(), field.data_type()),
            None => Ok(old.unwrap_or_else(|| new_null_array(field.data_type(), part.len()))),
        }
    };
    let children = whole.iter().enumerate().map(child).collect::<Result<_>>()?;
    // A NULL does not wipe out the fields that it knows nothing of.
    let nulls = match old {
        Some(old) => {
            let both = part.nulls().zip(old.nulls());
            both.map(|(new, old)| NullBuffer::new(new.inner() | old.inner()))
        }
        None => part.nulls().cloned(),
    };
    Ok(StructArray::try_new_with_length(whole.clone(), children, nulls, part.len())?)
}

/// Whether a struct lacks fields, itself or in the structs directly within it.
fn lacks_fields(part: &Fields, whole: &Fields) -> bool {
    whole.iter().any(|field| match (part.find(field.name()), field.data_type()) {
        (None, _) => true,
        (Some((_, part)), DataType::Struct(whole)) => {
            matches!(part.data_type(), DataType::Struct(part) if lacks_fields(part, whole))
        }
        _ => false,
    })
}
