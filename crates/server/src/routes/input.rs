//! The parts of a request, each refused in the API's own words.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use rowmark::Session;
use rowmark_sql::parse_name;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use crate::Server;
use crate::caller::Caller;
use crate::problem::{Kind, Problem};

/// The server, as one caller may use it.
pub(super) struct Client {
    pub server: Arc<Server>,
    pub caller: Caller,
}

/// JSON, whatever the request calls it. No body is an empty object.
pub(super) struct Body<T>(pub T);

pub(super) struct Query<T>(pub T);

pub(super) struct Segments<T>(pub T);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct TablePath {
    /// Its name as SQL spells it, such as `local.sales.orders`.
    #[param(example = "local.default.orders")]
    pub table: String,
}

impl Client {
    pub fn new_session(&self) -> Session {
        self.server.service.session(&self.caller.name, self.caller.role)
    }
}

/// `text` as a name that can stand in a statement, and as nothing else.
pub(super) fn name(text: &str) -> Result<String, Problem> {
    let name = parse_name(text)
        .map_err(|error| Problem::invalid(format!("'{text}' is no name: {}", error.message())))?;
    Ok(name
        .parts
        .iter()
        .map(|part| format!("`{}`", part.replace('`', "``")))
        .collect::<Vec<_>>()
        .join("."))
}

impl FromRequestParts<Arc<Server>> for Client {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Problem> {
        let caller = parts
            .extensions
            .get::<Caller>()
            .ok_or_else(|| Problem::internal("a route has no caller"))?;
        Ok(Self { server: server.clone(), caller: caller.clone() })
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<Server>> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, server: &Arc<Server>) -> Result<Self, Problem> {
        let bytes =
            Bytes::from_request(request, server).await.map_err(|rejection| {
                match rejection.status() {
                    StatusCode::PAYLOAD_TOO_LARGE => {
                        let message = format!(
                            "the body is beyond the limit of {} bytes",
                            server.settings.limits.body_bytes
                        );
                        Problem::new(Kind::BodyTooLarge, message)
                            .with_hint("put its values in a file, or raise `max-body-bytes`")
                    }
                    _ => rejection.into(),
                }
            })?;
        let json = if bytes.is_empty() {
            b"{}"
        } else {
            bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)
        };
        serde_json::from_slice(json).map(Self).map_err(|error| {
            Problem::invalid(format!("the body is not the JSON that this route takes: {error}"))
        })
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self(axum::extract::Query::try_from_uri(&parts.uri)?.0))
    }
}

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Segments<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        Ok(Self(Path::from_request_parts(parts, state).await?.0))
    }
}
