//! `rowmark._native`, on which the Python package is written. Internal to rowmark.

mod errors;
mod objects;
mod parameters;
mod rows;
mod session;
mod waiting;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;
    use rowmark_sql::Splitter;

    use crate::errors::of_kind;
    #[pymodule_export]
    use crate::rows::{Batches, Rows};
    #[pymodule_export]
    use crate::session::Session;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The command line. Returns its exit status.
    #[pyfunction]
    fn main(py: Python<'_>, words: Vec<OsString>) -> u8 {
        py.detach(|| rowmark_cli::main(words))
    }

    /// The statements of a script.
    #[pyfunction]
    fn split(script: &str) -> Vec<String> {
        let mut splitter = Splitter::default();
        let statements = splitter.push(script);
        statements.into_iter().chain(splitter.finish()).map(|it| it.text).collect()
    }

    /// The parts of a name as SQL spells it.
    #[pyfunction]
    fn name_parts(text: &str) -> PyResult<Vec<String>> {
        let name = rowmark_sql::parse_name(text);
        name.map(|it| it.parts)
            .map_err(|it| of_kind(it.kind(), &format!("'{text}' is no name: {}", it.message())))
    }
}
