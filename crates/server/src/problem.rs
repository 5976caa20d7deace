//! Errors as the API gives them.

use axum::Json;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use rowmark::ErrorKind;
use rowmark_sql::Piece;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    pub kind: Kind,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<Place>,
}

/// Within the whole script, in characters from 1.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
struct Place {
    line: usize,
    column: usize,
    length: usize,
}

/// What the caller can do next. Later releases may add kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    InvalidInput,
    Unsupported,
    Unauthenticated,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    Conflict,
    Cancelled,
    BodyTooLarge,
    ResultTooLarge,
    TimedOut,
    CheckFailed,
    Corrupt,
    Busy,
    Unavailable,
    CommitUnknown,
    Internal,
}

/// The body of every refusal.
#[derive(Serialize, ToSchema)]
pub(crate) struct Refusal {
    error: Problem,
}

impl Problem {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None, place: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Kind::InvalidInput, message)
    }

    pub fn internal(cause: impl ToString) -> Self {
        Self::new(Kind::Internal, cause.to_string())
    }

    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Its place so far is within `statement`. Without one, it gets the statement's start.
    #[must_use]
    pub fn within(self, statement: &Piece) -> Self {
        let Place { line, column, length } =
            self.place.unwrap_or(Place { line: 1, column: 1, length: 1 });
        let column = if line == 1 { statement.column + column - 1 } else { column };
        Self { place: Some(Place { line: statement.line + line - 1, column, length }), ..self }
    }

    /// For SQL that the caller did not write.
    #[must_use]
    pub fn unplaced(self) -> Self {
        Self { place: None, ..self }
    }

    /// Not 408 for a timeout: browsers answer that by sending the request again.
    pub fn status(&self) -> StatusCode {
        match self.kind {
            Kind::InvalidInput | Kind::Unsupported => StatusCode::BAD_REQUEST,
            Kind::Unauthenticated => StatusCode::UNAUTHORIZED,
            Kind::Forbidden => StatusCode::FORBIDDEN,
            Kind::NotFound => StatusCode::NOT_FOUND,
            Kind::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Kind::Conflict | Kind::Cancelled => StatusCode::CONFLICT,
            Kind::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Kind::ResultTooLarge | Kind::TimedOut | Kind::CheckFailed | Kind::Corrupt => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            Kind::Busy => StatusCode::TOO_MANY_REQUESTS,
            Kind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Kind::CommitUnknown | Kind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let header = match self.kind {
            Kind::Unauthenticated => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            Kind::Busy => Some((RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        };
        (self.status(), header.map(|header| [header]), Json(Refusal { error: self }))
            .into_response()
    }
}

impl From<rowmark::Error> for Problem {
    fn from(error: rowmark::Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::InvalidInput => Kind::InvalidInput,
            ErrorKind::NotFound => Kind::NotFound,
            ErrorKind::Unsupported => Kind::Unsupported,
            ErrorKind::Forbidden => Kind::Forbidden,
            ErrorKind::Conflict => Kind::Conflict,
            ErrorKind::Unavailable => Kind::Unavailable,
            ErrorKind::Corrupt => Kind::Corrupt,
            ErrorKind::CommitUnknown => Kind::CommitUnknown,
            ErrorKind::Cancelled => Kind::Cancelled,
            _ => Kind::Internal,
        };
        let place =
            error.place().map(|it| Place { line: it.line, column: it.column, length: it.length });
        Self { kind, message: error.message().into(), hint: error.hint().map(str::to_owned), place }
    }
}

impl From<arrow::error::ArrowError> for Problem {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::new(Kind::Unsupported, format!("cannot encode the result: {error}"))
    }
}

impl From<PathRejection> for Problem {
    fn from(rejection: PathRejection) -> Self {
        Self::invalid(rejection.body_text())
    }
}

impl From<QueryRejection> for Problem {
    fn from(rejection: QueryRejection) -> Self {
        Self::invalid(rejection.body_text())
    }
}

impl From<BytesRejection> for Problem {
    fn from(rejection: BytesRejection) -> Self {
        Self::invalid(rejection.body_text())
    }
}
