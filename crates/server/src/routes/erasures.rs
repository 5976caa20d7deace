//! Erasure. A subject is sent only in a body, since URLs end up in logs.

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use super::input::{Body, Client, Segments, TablePath};
use super::records::{Records, Reply, flag, text};

/// Its fields are the flags of `rowmark erase`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ErasureRequest {
    #[schema(example = "user_id = 'u42'")]
    r#where: Option<String>,
    /// A file within the server's locations.
    keys: Option<String>,
    reason: String,
    requested_by: String,
    approved_by: Option<String>,
    policy: Option<String>,
    ticket: Option<String>,
    agent: Option<String>,
    due: Option<String>,
    #[serde(default)]
    now: bool,
    #[serde(default)]
    dry_run: bool,
}

/// Needed for a request that is verified already.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Subject {
    r#where: Option<String>,
    keys: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct RequestPath {
    #[param(example = "local.default.orders")]
    table: String,
    /// The request's id.
    request: String,
}

pub(super) fn routes() -> Routes {
    [routes!(erasures, erase), routes!(complete), routes!(report), routes!(verify)]
        .into_iter()
        .fold(Routes::new(), Routes::routes)
}

/// The requests, oldest first
#[utoipa::path(get, path = "/tables/{table}/erasures", tag = "Erasure", params(TablePath), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn erasures(client: Client, Segments(path): Segments<TablePath>) -> Reply {
    client.call("erasures", vec![("table", text(path.table))]).await
}

/// Make a request
#[utoipa::path(post, path = "/tables/{table}/erasures", tag = "Erasure", params(TablePath), request_body = ErasureRequest, responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn erase(
    client: Client,
    Segments(path): Segments<TablePath>,
    Body(request): Body<ErasureRequest>,
) -> Reply {
    let arguments = vec![
        ("table", text(path.table)),
        ("where", text(request.r#where)),
        ("keys", text(request.keys)),
        ("reason", text(request.reason)),
        ("requested_by", text(request.requested_by)),
        ("approved_by", text(request.approved_by)),
        ("policy", text(request.policy)),
        ("ticket", text(request.ticket)),
        ("agent", text(request.agent)),
        ("due", text(request.due)),
        ("now", flag(request.now)),
        ("dry_run", flag(request.dry_run)),
    ];
    client.call("erase", arguments).await
}

/// Complete the open requests
#[utoipa::path(post, path = "/tables/{table}/erasures/complete", tag = "Erasure", params(TablePath), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn complete(client: Client, Segments(path): Segments<TablePath>) -> Reply {
    client.call("erasures", vec![("table", text(path.table)), ("complete", flag(true))]).await
}

/// The report with which a request was verified
#[utoipa::path(get, path = "/tables/{table}/erasures/{request}/report", tag = "Erasure", params(RequestPath), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn report(client: Client, Segments(path): Segments<RequestPath>) -> Reply {
    client
        .call("erasure_report", vec![("table", text(path.table)), ("request", text(path.request))])
        .await
}

/// Read every file, and report whether the subject is gone
#[utoipa::path(post, path = "/tables/{table}/erasures/{request}/verify", tag = "Erasure", params(RequestPath), request_body = Subject, responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn verify(
    client: Client,
    Segments(path): Segments<RequestPath>,
    Body(subject): Body<Subject>,
) -> Reply {
    let arguments = vec![
        ("table", text(path.table)),
        ("request", text(path.request)),
        ("where", text(subject.r#where)),
        ("keys", text(subject.keys)),
    ];
    client.call("verify", arguments).await
}
