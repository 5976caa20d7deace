//! Dividing a batch by partition, and naming a partition's folder.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::row::{RowConverter, SortField};
use arrow::temporal_conversions::{date32_to_datetime, timestamp_s_to_datetime};
use arrow::util::display::array_value_to_string;
use hashbrown::HashMap;
use rowmark_table::{
    ArrowFlavor, Error, Field, Partition, PartitionField, PartitionSpec, Result, Transform, Type,
    Value, repeat_value, values_of,
};

use crate::arrays::{child_of, compacted_batch};

/// Keeps a path within the limits of file systems, however long a partition value is.
const MAX_FOLDER_PART: usize = 64;

/// Divides `batch`, which has the stored columns of `fields`. Rows keep their order.
pub(super) fn split_by_partition(
    batch: RecordBatch,
    fields: &[Field],
    spec: &Arc<PartitionSpec>,
) -> Result<Vec<(Partition, RecordBatch)>> {
    if spec.is_unpartitioned() {
        return Ok(vec![(
            Partition { spec: spec.clone(), values: vec![None; spec.fields.len()] },
            batch,
        )]);
    }
    let transformed = |field: &PartitionField| -> Result<ArrayRef> {
        match find_column(fields, batch.columns(), field.source_id)? {
            Some(source) => field.transform.apply_array(&field.source_type, &source),
            None if field.transform == Transform::Void || field.source_type == Type::Void => {
                repeat_value(None, &arrow::datatypes::DataType::Null, batch.num_rows())
            }
            None => Err(Error::invalid(format!(
                "the partition field `{}` has no source column",
                field.name
            ))),
        }
    };
    let keys: Vec<ArrayRef> = spec.fields.iter().map(transformed).collect::<Result<_>>()?;
    let converter = RowConverter::new(
        keys.iter().map(|key| SortField::new(key.data_type().clone())).collect(),
    )?;
    let encoded = converter.convert_columns(&keys)?;

    let mut group_of_key = HashMap::new();
    let mut groups: Vec<Vec<u32>> = Vec::new();
    for (row, key) in encoded.iter().enumerate() {
        let group = *group_of_key.entry(key).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[group].push(row as u32);
    }

    let part = |rows: Vec<u32>| {
        let value =
            |key: &ArrayRef| Ok(values_of(&key.slice(rows[0] as usize, 1))?.pop().flatten());
        let partition = Partition {
            spec: spec.clone(),
            values: keys.iter().map(value).collect::<Result<_>>()?,
        };
        let is_whole = rows.len() == batch.num_rows();
        Ok((
            partition,
            if is_whole {
                batch.clone()
            } else {
                // A rare partition's rows wait long, and must not keep the others' strings.
                compacted_batch(&take_record_batch(&batch, &UInt32Array::from(rows))?)?
            },
        ))
    };
    groups.into_iter().map(part).collect()
}

/// The values of the field `id`, at the top level or within structs.
pub(super) fn find_column(
    fields: &[Field],
    columns: &[ArrayRef],
    id: i32,
) -> Result<Option<ArrayRef>> {
    for (field, column) in fields.iter().filter(|field| field.data_type != Type::Void).zip(columns)
    {
        if field.id == id {
            return Ok(Some(column.clone()));
        }
        if let Type::Struct(children) = &field.data_type
            && field.descendants().iter().any(|within| within.id == id)
        {
            let parent = column.as_struct();
            let columns = (0..parent.num_columns()).map(|index| child_of(parent, index));
            return find_column(children, &columns.collect::<Result<Vec<_>>>()?, id);
        }
    }
    Ok(None)
}

/// `name=value/` for each field. The folder is only for people, since metadata holds the values:
/// so awkward characters are replaced rather than escaped, and no engine has anything to decode.
pub fn partition_folder(partition: &Partition) -> String {
    let folder = |(field, value): (&PartitionField, Option<&Value>)| {
        let text = value.and_then(|value| readable(field, value));
        let name = folder_spelling(&field.name);
        // Engines take a folder that starts with one of these for hidden, and never clean it.
        let visible = if name.starts_with(['_', '.']) { "p" } else { "" };
        format!("{visible}{name}={}/", folder_spelling(text.as_deref().unwrap_or("null")))
    };
    partition.fields().filter(|(field, _)| field.transform != Transform::Void).map(folder).collect()
}

/// How our folders spell a partition field's name or value.
pub fn folder_spelling(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    text.chars().take(MAX_FOLDER_PART).map(|c| if is_plain(c) { c } else { '_' }).collect()
}

fn readable(field: &PartitionField, value: &Value) -> Option<String> {
    Some(match (&field.transform, value) {
        (Transform::Year, Value::Int(year)) => (1970 + year).to_string(),
        (Transform::Month, Value::Int(month)) => {
            format!("{}-{:02}", 1970 + month.div_euclid(12), month.rem_euclid(12) + 1)
        }
        (Transform::Day, Value::Int(day)) => date32_to_datetime(*day as i32)?.date().to_string(),
        (Transform::Hour, Value::Int(hour)) => {
            timestamp_s_to_datetime(hour * 3600)?.format("%F-%H").to_string()
        }
        _ => {
            let data_type = ArrowFlavor::File.data_type(&field.result_type());
            array_value_to_string(&repeat_value(Some(value), &data_type, 1).ok()?, 0).ok()?
        }
    })
}
