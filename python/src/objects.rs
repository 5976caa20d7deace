//! Arrow's values as Python's, for a program that has no library for Arrow.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{
    DataType, Date32Type, Float64Type, Int64Type, Time64MicrosecondType, TimeUnit,
    TimestampMicrosecondType,
};
use arrow::util::display::array_value_to_string;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use rowmark_table::exact_cast;

use crate::errors::{internal, invalid};

type Objects<'py> = Vec<Bound<'py, PyAny>>;

pub fn of<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Objects<'py>> {
    let nulls = array.logical_nulls();
    let each = |object: &dyn Fn(usize) -> PyResult<Bound<'py, PyAny>>| -> PyResult<Objects<'py>> {
        let is_null = |row| nulls.as_ref().is_some_and(|it| it.is_null(row));
        (0..array.len())
            .map(|row| if is_null(row) { Ok(py.None().into_bound(py)) } else { object(row) })
            .collect()
    };
    let cast = |to| exact_cast(array, &to).map_err(internal);
    let text = |row| array_value_to_string(array, row).map_err(internal);
    let beyond = || invalid("a date of the result is beyond those that Python has");
    match array.data_type() {
        DataType::Boolean => each(&|row| array.as_boolean().value(row).into_bound_py_any(py)),
        integer if integer.is_integer() => {
            let all = cast(DataType::Int64)?;
            each(&|row| all.as_primitive::<Int64Type>().value(row).into_bound_py_any(py))
        }
        float if float.is_floating() => {
            let all = cast(DataType::Float64)?;
            each(&|row| all.as_primitive::<Float64Type>().value(row).into_bound_py_any(py))
        }
        DataType::Decimal128(..) => {
            let decimal = py.import("decimal")?.getattr("Decimal")?;
            each(&|row| decimal.call1((text(row)?,)))
        }
        DataType::Binary => {
            each(&|row| Ok(PyBytes::new(py, array.as_binary::<i32>().value(row)).into_any()))
        }
        DataType::Date32 => each(&|row| {
            array
                .as_primitive::<Date32Type>()
                .value_as_date(row)
                .ok_or_else(beyond)?
                .into_bound_py_any(py)
        }),
        DataType::Time64(TimeUnit::Microsecond) => each(&|row| {
            array.as_primitive::<Time64MicrosecondType>().value_as_time(row).into_bound_py_any(py)
        }),
        DataType::Timestamp(_, zone) => {
            let all = cast(DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))?;
            each(&|row| {
                let time = all
                    .as_primitive::<TimestampMicrosecondType>()
                    .value_as_datetime(row)
                    .ok_or_else(beyond)?;
                if zone.is_some() {
                    time.and_utc().into_bound_py_any(py)
                } else {
                    time.into_bound_py_any(py)
                }
            })
        }
        DataType::List(_) => {
            each(&|row| of(py, &array.as_list::<i32>().value(row))?.into_bound_py_any(py))
        }
        // As pairs, since a key need not be hashable.
        DataType::Map(..) => each(&|row| {
            let entries = array.as_map().value(row);
            let pairs = of(py, entries.column(0))?.into_iter().zip(of(py, entries.column(1))?);
            pairs.collect::<Vec<_>>().into_bound_py_any(py)
        }),
        DataType::Struct(fields) => {
            let members = array
                .as_struct()
                .columns()
                .iter()
                .map(|it| of(py, it))
                .collect::<PyResult<Vec<_>>>()?;
            each(&|row| {
                let record = PyDict::new(py);
                fields
                    .iter()
                    .zip(&members)
                    .try_for_each(|(field, it)| record.set_item(field.name(), &it[row]))?;
                Ok(record.into_any())
            })
        }
        _ => each(&|row| text(row)?.into_bound_py_any(py)),
    }
}
