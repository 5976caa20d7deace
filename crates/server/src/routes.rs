//! All routes, and the OpenAPI document that is made of them.

mod catalogs;
mod erasures;
mod health;
mod input;
mod records;
mod sql;
mod tables;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

use crate::problem::{Kind, Problem, Refusal};
use crate::{Server, caller, metrics, workbench};

type Routes = OpenApiRouter<Arc<Server>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "rowmark", description = "SQL, health, maintenance and erasure on Iceberg and Delta Lake tables"),
    components(schemas(Refusal)),
    security(("token" = []))
)]
struct Api;

pub(crate) fn router(server: &Arc<Server>) -> Router {
    let parts =
        [sql::routes(), catalogs::routes(), tables::routes(), health::routes(), erasures::routes()];
    let api = parts.into_iter().fold(Routes::new(), Routes::merge);
    let (api, document) =
        Routes::with_openapi(Api::openapi()).nest("/api/v1", api).split_for_parts();
    let document = Json(Arc::new(completed(document)));
    api.route("/metrics", get(metrics))
        .route_layer(from_fn_with_state(server.clone(), caller::authenticate))
        .route("/openapi.json", get(move || async move { document }))
        .route("/healthz", get(async || "ok\n"))
        .merge(workbench::router())
        .fallback(async || {
            Problem::new(Kind::NotFound, "there is no such route")
                .with_hint("/openapi.json lists them")
        })
        .method_not_allowed_fallback(async || {
            Problem::new(Kind::MethodNotAllowed, "the route does not take this method")
        })
        .layer(DefaultBodyLimit::max(server.settings.limits.body_bytes))
        .layer(map_response(with_headers))
        .layer(from_fn_with_state(server.clone(), metrics::observe))
        .with_state(server.clone())
}

/// Adds what holds for every route.
fn completed(mut document: utoipa::openapi::OpenApi) -> utoipa::openapi::OpenApi {
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", scheme);
    let content = Content::new(Some(Ref::from_schema_name("Refusal")));
    let refusal = ResponseBuilder::new()
        .description("A refusal or a failure")
        .content("application/json", content)
        .build();
    let operations = document
        .paths
        .paths
        .values_mut()
        .flat_map(|path| [&mut path.get, &mut path.post, &mut path.delete]);
    for operation in operations.flatten() {
        operation.responses.responses.insert("default".into(), refusal.clone().into());
    }
    document
}

async fn metrics(State(server): State<Arc<Server>>) -> Result<Response, Problem> {
    let running = server.settings.limits.statements - server.slots.available_permits();
    let text = server.metrics.text(running).map_err(Problem::internal)?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
        .into_response())
}

async fn with_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
