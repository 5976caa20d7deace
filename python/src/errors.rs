//! Errors as the exceptions of `rowmark._errors`.

use pyo3::prelude::*;
use rowmark::{Error, ErrorKind};

/// `sql` is the statement that its place is in.
pub fn exception(error: &Error, sql: &str) -> PyErr {
    let place = error.place().map(|it| (sql, it.line, it.column, it.length));
    build(error.kind(), error.message(), error.hint(), place)
}

pub fn of_kind(kind: ErrorKind, message: &str) -> PyErr {
    build(kind, message, None, None)
}

pub fn invalid(cause: impl ToString) -> PyErr {
    of_kind(ErrorKind::InvalidInput, &cause.to_string())
}

pub fn internal(cause: impl ToString) -> PyErr {
    of_kind(ErrorKind::Internal, &cause.to_string())
}

fn build(
    kind: ErrorKind,
    message: &str,
    hint: Option<&str>,
    place: Option<(&str, usize, usize, usize)>,
) -> PyErr {
    Python::attach(|py| {
        let arguments = (format!("{kind:?}"), message, hint, place);
        let made =
            py.import("rowmark._errors").and_then(|it| it.call_method1("of_kind", arguments));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}
