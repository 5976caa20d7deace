//! Who makes a request.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::AUTHORIZATION;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use rowmark::service::Role;

use crate::Server;
use crate::problem::{Kind, Problem};

#[derive(Clone, Debug)]
pub(crate) struct Caller {
    /// Of its token.
    pub name: Arc<str>,
    pub role: Role,
}

/// Gives the caller to the route, and to the log.
pub(crate) async fn authenticate(
    State(server): State<Arc<Server>>,
    mut request: Request,
    next: Next,
) -> Response {
    let header =
        request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = header
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token.trim());
    let Some(caller) = token.and_then(|token| server.settings.caller(token)) else {
        let message =
            if token.is_some() { "the token is wrong" } else { "the request has no token" };
        return Problem::new(Kind::Unauthenticated, message)
            .with_hint("send the header `Authorization: Bearer TOKEN`")
            .into_response();
    };
    request.extensions_mut().insert(caller.clone());
    let mut response = next.run(request).await;
    response.extensions_mut().insert(caller.clone());
    response
}
