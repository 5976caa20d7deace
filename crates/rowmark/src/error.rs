//! The public error.

use std::any::Any;
use std::fmt;

pub use rowmark_table::{ErrorKind, Place};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a statement failed. It displays as its message and its hint.
#[derive(Clone)]
pub struct Error(pub(crate) rowmark_table::Error);

impl Error {
    /// What the caller can do next.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind()
    }

    /// The cause, in words.
    pub fn message(&self) -> &str {
        self.0.message()
    }

    /// The part of the statement that is at fault, if one is.
    pub fn place(&self) -> Option<Place> {
        self.0.place()
    }

    /// A way out, such as the name that was probably meant.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint()
    }

    pub(crate) fn from_panic(panic: &(dyn Any + Send)) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let cause = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        let hint = "this is a fault in rowmark; look at the table before you run a write again";
        Self(rowmark_table::Error::internal(cause).with_hint(hint))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl std::error::Error for Error {}
