//! Errors on their way into DataFusion and out of it.

use arrow::error::ArrowError;
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use rowmark_table::{Error, Memory, Place};

pub(crate) type Result<T> = std::result::Result<T, Fault>;

/// An [`Error`] that `?` can make from, and turn into, the errors of DataFusion and Arrow.
#[derive(Debug)]
pub(crate) struct Fault(Box<Error>);

macro_rules! invalid {
    ($($message:tt)*) => {
        $crate::error::Fault::from(rowmark_table::Error::invalid(format!($($message)*)))
    };
}

/// Takes the subject of "... is not supported".
macro_rules! unsupported {
    ($($subject:tt)*) => {
        $crate::error::Fault::from(rowmark_table::Error::unsupported(
            format!("{} is not supported", format_args!($($subject)*)),
        ))
    };
}

pub(crate) use {invalid, unsupported};

impl Fault {
    pub(crate) fn at(self, place: Option<Place>) -> Self {
        self.0.at(place).into()
    }

    /// Like [`Self::at`], for a place that takes work to find.
    pub(crate) fn at_else(self, place: impl FnOnce() -> Option<Place>) -> Self {
        if self.0.place().is_some() { self } else { self.at(place()) }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        self.0.with_hint(hint).into()
    }

    pub(crate) fn context(self, context: impl std::fmt::Display) -> Self {
        self.0.context(context).into()
    }

    pub(crate) fn suggesting<'a>(
        self,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        self.0.suggesting(name, known).into()
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(Box::new(error))
    }
}

impl From<DataFusionError> for Fault {
    fn from(error: DataFusionError) -> Self {
        from_datafusion(error).into()
    }
}

impl From<ArrowError> for Fault {
    fn from(error: ArrowError) -> Self {
        from_arrow(&error).into()
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        *fault.0
    }
}

impl From<Fault> for DataFusionError {
    fn from(fault: Fault) -> Self {
        Self::External(fault.0)
    }
}

/// Carries `error` through DataFusion, for [`from_datafusion`] to restore.
pub fn to_datafusion(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// The error of ours that `error` carries, or else DataFusion's own in our terms.
pub fn from_datafusion(error: DataFusionError) -> Error {
    translate(&error)
}

fn translate(error: &DataFusionError) -> Error {
    use DataFusionError::*;
    match error {
        Context(_, inner) | Diagnostic(_, inner) => translate(inner),
        Shared(inner) => translate(inner),
        Collection(errors) => errors.first().map_or_else(|| Error::internal(error), translate),
        External(cause) => from_cause(cause.as_ref()),
        ArrowError(cause, _) => from_arrow(cause),
        ParquetError(cause) => from_cause(cause.as_ref()),
        ObjectStore(cause) => from_cause(cause.as_ref()),
        IoError(cause) => from_cause(cause),
        NotImplemented(message) => Error::unsupported(message),
        Plan(message) | Execution(message) | Configuration(message) => Error::invalid(message),
        ResourcesExhausted(message) => Error::unavailable(message).with_hint(Memory::HINT),
        SchemaError(cause, _) => from_schema(cause),
        ExecutionJoin(cause) if cause.is_cancelled() => Error::cancelled(),
        Internal(message) => Error::internal(message),
        other => Error::internal(other.message()),
    }
}

fn from_schema(error: &SchemaError) -> Error {
    match error {
        SchemaError::FieldNotFound { field, valid_fields } => {
            Error::invalid(format!("there is no column `{}`", field.name))
                .suggesting(&field.name, valid_fields.iter().map(|valid| valid.name.as_str()))
        }
        SchemaError::DuplicateQualifiedField { qualifier, .. } => {
            Error::invalid(format!("the name `{qualifier}` stands for two tables"))
                .with_hint("give one of them an alias")
        }
        other => Error::invalid(other.to_string()),
    }
}

fn from_arrow(error: &ArrowError) -> Error {
    match error {
        ArrowError::ExternalError(cause) => from_cause(cause.as_ref()),
        ArrowError::IoError(_, cause) => from_cause(cause),
        ArrowError::NotYetImplemented(message) => Error::unsupported(message),
        ArrowError::CastError(message)
        | ArrowError::ComputeError(message)
        | ArrowError::InvalidArgumentError(message)
        | ArrowError::ParseError(message) => Error::invalid(message),
        other => Error::invalid(other.to_string()),
    }
}

fn from_cause(error: &(dyn std::error::Error + 'static)) -> Error {
    let known = std::iter::successors(Some(error), |error| error.source()).find_map(|cause| {
        let from_io = |cause: &std::io::Error| match cause.kind() {
            std::io::ErrorKind::NotFound => Error::not_found(error.to_string()),
            _ => Error::unavailable(error.to_string()),
        };
        (cause.downcast_ref::<Error>().cloned())
            .or_else(|| cause.downcast_ref().map(translate))
            .or_else(|| cause.downcast_ref().map(from_arrow))
            .or_else(|| cause.downcast_ref().map(from_io))
    });
    known.unwrap_or_else(|| Error::invalid(error.to_string()))
}
