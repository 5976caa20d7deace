//! Small operations on Arrow arrays that reading and writing share.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StructArray};
use arrow::compute::{is_null, nullif};
use arrow::datatypes::{DataType, SchemaRef};
use rowmark_table::{Result, exact_cast};

/// A batch that keeps its row count even if it has no columns.
pub(crate) fn batch_of(
    schema: &SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

/// A struct's field, NULL wherever the struct is. Arrow leaves those slots undefined.
pub(crate) fn child_of(parent: &StructArray, index: usize) -> Result<ArrayRef> {
    let child = parent.column(index);
    if parent.null_count() == 0 || child.data_type().is_null() {
        return Ok(child.clone());
    }
    Ok(nullif(child, &is_null(parent)?)?)
}

/// The same instants as the timestamp type `to`. Arrow's own cast would shift zoneless ones.
pub(crate) fn with_time_zone(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let DataType::Timestamp(unit, _) = to else { return exact_cast(array, to) };
    let zoneless = exact_cast(array, &DataType::Timestamp(*unit, None))?;
    exact_cast(&exact_cast(&zoneless, &DataType::Int64)?, to)
}

/// Copies strings out of pages that they use little of, so that keeping them frees the pages.
pub(crate) fn compacted(array: &ArrayRef) -> ArrayRef {
    let Some(views) = array.as_string_view_opt() else { return array.clone() };
    let held: usize = views.data_buffers().iter().map(|buffer| buffer.capacity()).sum();
    if held > 2 * views.total_buffer_bytes_used() { Arc::new(views.gc()) } else { array.clone() }
}

/// About the bytes that the array's own rows take, whatever buffers it shares with others.
pub(crate) fn size_of_rows(array: &dyn Array) -> usize {
    match array.data_type() {
        DataType::Utf8View => 16 * array.len() + array.as_string_view().total_buffer_bytes_used(),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|c| size_of_rows(c)).sum(),
        DataType::List(_) => 4 * array.len() + size_of_rows(array.as_list::<i32>().values()),
        DataType::Map(..) => 4 * array.len() + size_of_rows(array.as_map().entries()),
        _ => array
            .to_data()
            .get_slice_memory_size()
            .unwrap_or_else(|_| array.get_array_memory_size()),
    }
}
