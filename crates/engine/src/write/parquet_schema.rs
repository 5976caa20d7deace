//! The Parquet schema of a data file. Arrow's own conversion would annotate no UUID, and would
//! give one-digit decimals the wrong physical type.

use std::sync::Arc;

use parquet::basic::{self, LogicalType, Repetition, Type as Physical};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::{SchemaDescriptor, Type as Node, TypePtr};
use rowmark_table::{Field, StoredColumns, TimeUnit, Type, Value};

pub(super) fn parquet_schema(fields: &[Field], stored: &StoredColumns) -> Result<SchemaDescriptor> {
    let root = Node::group_type_builder("table").with_fields(nodes(fields, stored)?).build()?;
    Ok(SchemaDescriptor::new(Arc::new(root)))
}

/// The field id of each column of that schema.
pub(super) fn leaf_ids(fields: &[Field]) -> Vec<i32> {
    let is_leaf = |field: &&Field| !field.data_type.is_nested() && field.data_type != Type::Void;
    fields.iter().flat_map(Field::descendants).filter(is_leaf).map(|leaf| leaf.id).collect()
}

fn nodes(fields: &[Field], stored: &StoredColumns) -> Result<Vec<TypePtr>> {
    let name = |field: &Field| stored.names.get(&field.id).unwrap_or(&field.name).clone();
    let with_values = fields.iter().filter(|field| field.data_type != Type::Void);
    with_values.map(|field| node(&name(field), field, stored)).collect()
}

fn node(name: &str, field: &Field, stored: &StoredColumns) -> Result<TypePtr> {
    let id = Some(field.id).filter(|id| !stored.unnumbered.contains(id));
    let repetition = if field.required { Repetition::REQUIRED } else { Repetition::OPTIONAL };
    let group = |logical: Option<LogicalType>, children: Vec<TypePtr>| {
        let group = Node::group_type_builder(name).with_logical_type(logical).with_fields(children);
        group.with_repetition(repetition).with_id(id).build()
    };
    let repeated = |name: &str, children: Vec<TypePtr>| {
        let group = Node::group_type_builder(name).with_repetition(Repetition::REPEATED);
        group.with_fields(children).build().map(Arc::new)
    };
    let node = match &field.data_type {
        Type::Struct(fields) => match nodes(fields, stored)? {
            none if none.is_empty() => return Err(unstorable(field)),
            children => group(None, children)?,
        },
        Type::List(element) => group(
            Some(LogicalType::List),
            vec![repeated("list", vec![node("element", element, stored)?])?],
        )?,
        Type::Map { key, value } => {
            let parts = vec![node("key", key, stored)?, node("value", value, stored)?];
            let entry = repeated("key_value", parts)?;
            group(Some(LogicalType::Map), vec![entry])?
        }
        primitive => {
            let (physical, logical, length) =
                representation(primitive).ok_or_else(|| unstorable(field))?;
            let mut leaf = Node::primitive_type_builder(name, physical).with_logical_type(logical);
            if let Type::Decimal { precision, scale } = primitive {
                leaf = leaf.with_precision((*precision).into()).with_scale((*scale).into());
            }
            leaf.with_length(length).with_repetition(repetition).with_id(id).build()?
        }
    };
    Ok(Arc::new(node))
}

/// The physical type, its annotation, and its length if that is fixed.
fn representation(primitive: &Type) -> Option<(Physical, Option<LogicalType>, i32)> {
    let plain = |physical, logical| Some((physical, logical, -1));
    match primitive {
        Type::Boolean => plain(Physical::BOOLEAN, None),
        Type::Byte => plain(Physical::INT32, Some(LogicalType::integer(8, true))),
        Type::Short => plain(Physical::INT32, Some(LogicalType::integer(16, true))),
        Type::Int => plain(Physical::INT32, None),
        Type::Long => plain(Physical::INT64, None),
        Type::Float => plain(Physical::FLOAT, None),
        Type::Double => plain(Physical::DOUBLE, None),
        Type::Date => plain(Physical::INT32, Some(LogicalType::Date)),
        Type::Time => {
            plain(Physical::INT64, Some(LogicalType::time(false, basic::TimeUnit::MICROS)))
        }
        Type::Timestamp { unit, zoned } => {
            let unit = match unit {
                TimeUnit::Micros => basic::TimeUnit::MICROS,
                TimeUnit::Nanos => basic::TimeUnit::NANOS,
            };
            plain(Physical::INT64, Some(LogicalType::timestamp(*zoned, unit)))
        }
        Type::String => plain(Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Type::Binary => plain(Physical::BYTE_ARRAY, None),
        Type::Uuid => Some((Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid), 16)),
        Type::Fixed(length) => Some((Physical::FIXED_LEN_BYTE_ARRAY, None, *length as i32)),
        Type::Decimal { precision, scale } => {
            let logical = Some(LogicalType::decimal((*scale).into(), (*precision).into()));
            match precision {
                ..=9 => plain(Physical::INT32, logical),
                10..=18 => plain(Physical::INT64, logical),
                _ => {
                    let widest =
                        Value::decimal_to_bytes(10_i128.checked_pow((*precision).into())? - 1);
                    Some((Physical::FIXED_LEN_BYTE_ARRAY, logical, widest.len() as i32))
                }
            }
        }
        Type::Void | Type::Unsupported(_) | Type::Struct(_) | Type::List(_) | Type::Map { .. } => {
            None
        }
    }
}

fn unstorable(field: &Field) -> ParquetError {
    ParquetError::General(format!(
        "`{}` has the type {}, which a file cannot store",
        field.name, field.data_type
    ))
}
