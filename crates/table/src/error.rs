//! The one error type of the inner crates.

use std::fmt;

use arrow::error::ArrowError;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in terms of what the caller can do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The statement or its data is wrong. Correct it; nothing was changed.
    InvalidInput,
    /// A table, namespace, version or file does not exist.
    NotFound,
    /// The statement or the table uses a feature that rowmark cannot honour.
    Unsupported,
    /// A server does not let this user do it, or reach this location. Nothing was changed.
    Forbidden,
    /// Other writers kept winning until the retry budget was spent. Nothing was changed.
    Conflict,
    /// The storage or the catalog failed. Nothing was changed; trying again may work.
    Unavailable,
    /// A file of the table is damaged.
    Corrupt,
    /// The commit may or may not have happened. Look at the table before running it again.
    CommitUnknown,
    /// The statement was cancelled. Nothing was changed.
    Cancelled,
    /// A fault in rowmark itself. Nothing was changed.
    Internal,
}

/// A stretch of one line of SQL text. Lines and columns count characters, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub line: usize,
    pub column: usize,
    pub length: usize,
}

/// A failure, with its cause in words and, where known, its place in the SQL and a way out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    place: Option<Place>,
    hint: Option<String>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), place: None, hint: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub fn corrupt(path: &str, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, format!("{path} is corrupt: {cause}"))
    }

    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the statement was cancelled; nothing was changed")
    }

    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, format!("internal error: {message}"))
    }

    /// Points the error at `place`, unless it already has a place, which is the more exact one.
    #[must_use]
    pub fn at(mut self, place: impl Into<Option<Place>>) -> Self {
        self.place = self.place.or(place.into());
        self
    }

    /// Forgets the place, for an error in text other than the statement that is running.
    #[must_use]
    pub fn unplaced(mut self) -> Self {
        self.place = None;
        self
    }

    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Hints at the candidate nearest to the misspelt `name`, if one is near.
    #[must_use]
    pub fn suggesting<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match crate::nearest_name(name, candidates) {
            Some(near) => self.with_hint(format!("did you mean `{near}`?")),
            None => self,
        }
    }

    /// Puts what was being done in front of the message.
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn place(&self) -> Option<Place> {
        self.place
    }

    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match &self.hint {
            Some(hint) => write!(f, " ({hint})"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::ExternalError(cause) => match cause.downcast::<Self>() {
                Ok(ours) => *ours,
                Err(other) => Self::invalid(other.to_string()),
            },
            ArrowError::IoError(message, _) => Self::unavailable(message),
            ArrowError::NotYetImplemented(message) => Self::unsupported(message),
            other => Self::invalid(other.to_string()),
        }
    }
}
