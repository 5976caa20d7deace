//! Small operations on Arrow arrays that reading and writing share.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StructArray, UInt32Array,
    make_array,
};
use arrow::buffer::Buffer;
use arrow::compute::{is_null, nullif, take};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::logical_expr::{Signature, Volatility};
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

/// The same for all columns, and for the strings within nested ones.
pub(crate) fn compacted_batch(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(|column| map_views(column, compacted));
    batch_of(batch.schema_ref(), columns.collect::<Result<_>>()?, batch.num_rows())
}

/// The array without the strings of any row but its own.
pub(crate) fn detached(array: &ArrayRef) -> Result<ArrayRef> {
    let own_strings =
        |views: &ArrayRef| match (views.as_string_view_opt(), views.as_binary_view_opt()) {
            (Some(strings), _) => Arc::new(strings.gc()) as ArrayRef,
            (_, Some(binaries)) => Arc::new(binaries.gc()),
            _ => views.clone(),
        };
    if !array.data_type().is_nested() {
        return Ok(own_strings(array));
    }
    // A slice of a list still has the elements of the whole.
    let own_rows = take(array, &UInt32Array::from_iter_values(0..array.len() as u32), None)?;
    map_views(&own_rows, own_strings)
}

/// Passes each array without children to `change`, which returns the same one unless it has views.
fn map_views(array: &ArrayRef, change: fn(&ArrayRef) -> ArrayRef) -> Result<ArrayRef> {
    if !array.data_type().is_nested() {
        return Ok(change(array));
    }
    let data = array.to_data();
    let old: Vec<_> = data.child_data().iter().cloned().map(make_array).collect();
    let new = old.iter().map(|child| map_views(child, change)).collect::<Result<Vec<_>>>()?;
    if old.iter().zip(&new).all(|(old, new)| Arc::ptr_eq(old, new)) {
        return Ok(array.clone());
    }
    let children = new.iter().map(|child| child.to_data()).collect();
    Ok(make_array(data.into_builder().child_data(children).build()?))
}

/// About the memory that a compacted batch keeps.
pub(crate) fn footprint(batch: &RecordBatch) -> usize {
    let of_column = |column: &ArrayRef| match column.as_string_view_opt() {
        Some(views) => {
            16 * views.len() + views.data_buffers().iter().map(Buffer::capacity).sum::<usize>()
        }
        None => size_of_rows(column),
    };
    batch.columns().iter().map(|column| of_column(column) + size_of::<ArrayData>()).sum()
}

/// About the bytes that the array's own rows take, whatever buffers it shares with others.
pub(crate) fn size_of_rows(array: &dyn Array) -> usize {
    match array.data_type() {
        DataType::Utf8View => 16 * array.len() + array.as_string_view().total_buffer_bytes_used(),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|c| size_of_rows(c)).sum(),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            size_of_lists(list.offsets(), list.values())
        }
        DataType::Map(..) => size_of_lists(array.as_map().offsets(), array.as_map().entries()),
        _ => array
            .to_data()
            .get_slice_memory_size()
            .unwrap_or_else(|_| array.get_array_memory_size()),
    }
}

fn size_of_lists(offsets: &[i32], elements: &dyn Array) -> usize {
    let (first, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    4 * (offsets.len() - 1) + size_of_rows(&elements.slice(first, end - first))
}

/// The signature of our own functions, whose arguments have been checked in planning.
pub(crate) fn any_arguments() -> Signature {
    Signature::variadic_any(Volatility::Immutable)
}
