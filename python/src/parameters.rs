//! Python's values as a statement's parameters.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyByteArray, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple,
};
use rowmark::{Parameter, Parameters};

use crate::errors::invalid;

/// A list may contain itself.
const MAX_DEPTH: usize = 32;
/// Of a decimal's first digit. Beyond it, spelling the digits out could take any memory.
const MAX_EXPONENT: i64 = 38;

/// `values` is None, a list or a dict.
pub fn of(values: &Bound<'_, PyAny>) -> PyResult<Parameters> {
    if values.is_none() {
        return Ok(Parameters::None);
    }
    let Ok(named) = values.cast::<PyDict>() else {
        return items(values, 0).map(Parameters::Positional);
    };
    let entries = named.iter().map(|(name, it)| Ok((name.extract()?, parameter(&it, 0)?)));
    entries.collect::<PyResult<_>>().map(Parameters::Named)
}

fn items(values: &Bound<'_, PyAny>, depth: usize) -> PyResult<Vec<Parameter>> {
    values.try_iter()?.map(|it| parameter(&it?, depth)).collect()
}

fn parameter(value: &Bound<'_, PyAny>, depth: usize) -> PyResult<Parameter> {
    if depth > MAX_DEPTH {
        return Err(invalid(format!("a parameter is nested more than {MAX_DEPTH} deep")));
    }
    Ok(if value.is_none() {
        Parameter::Null
    } else if value.is_instance_of::<PyBool>() {
        Parameter::Boolean(value.extract()?)
    } else if value.is_instance_of::<PyInt>() {
        value
            .extract()
            .map(Parameter::Integer)
            .or_else(|_| value.str()?.extract().map(Parameter::Decimal))?
    } else if value.is_instance_of::<PyFloat>() {
        Parameter::Float(value.extract()?)
    } else if value.is_instance_of::<PyString>() {
        Parameter::String(value.extract()?)
    } else if value.is_instance_of::<PyBytes>() || value.is_instance_of::<PyByteArray>() {
        Parameter::Binary(value.extract()?)
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        Parameter::List(items(value, depth + 1)?)
    } else if let Ok(entries) = value.cast::<PyDict>() {
        let entries = entries
            .iter()
            .map(|(key, it)| Ok((parameter(&key, depth + 1)?, parameter(&it, depth + 1)?)));
        Parameter::Map(entries.collect::<PyResult<_>>()?)
    } else {
        of_library(value, depth)?
    })
}

fn of_library(value: &Bound<'_, PyAny>, depth: usize) -> PyResult<Parameter> {
    let is =
        |module: &str, name: &str| value.is_instance(&value.py().import(module)?.getattr(name)?);
    let iso = || value.call_method0("isoformat")?.extract::<String>();
    let kind = value.get_type();
    Ok(if matches!(kind.name()?.to_str()?, "NaTType" | "NAType") {
        Parameter::Null
    } else if is("datetime", "datetime")? {
        let is_naive = value.call_method0("utcoffset")?.is_none();
        if is_naive { Parameter::TimestampNtz(iso()?) } else { Parameter::Timestamp(iso()?) }
    } else if is("datetime", "date")? {
        Parameter::Date(iso()?)
    } else if is("datetime", "time")? {
        Parameter::Time(iso()?)
    } else if is("decimal", "Decimal")? {
        if !value.call_method0("is_finite")?.is_truthy()?
            || value.call_method0("adjusted")?.extract::<i64>()?.abs() > MAX_EXPONENT
        {
            return Err(invalid(format!("a DECIMAL cannot hold the parameter {value}")));
        }
        Parameter::Decimal(value.call_method1("__format__", ("f",))?.extract()?)
    } else if is("uuid", "UUID")? {
        Parameter::String(value.str()?.extract()?)
    } else if kind.module()?.to_str()? == "numpy" {
        // At a finer unit, NumPy would give a time as a plain number.
        let is_time = value.getattr("dtype")?.getattr("kind")?.eq("M")?;
        let value = if is_time {
            value.call_method1("astype", ("datetime64[us]",))?
        } else {
            value.clone()
        };
        if value.getattr("dtype")?.getattr("kind")?.eq("m")? {
            return Err(PyTypeError::new_err("a parameter cannot be a timedelta64"));
        }
        parameter(&value.call_method0("tolist")?, depth + 1)?
    } else {
        return Err(PyTypeError::new_err(format!("a parameter cannot be a {}", kind.name()?)));
    })
}
