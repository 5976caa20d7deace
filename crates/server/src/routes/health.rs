//! Health and maintenance.

use rowmark_sql::Parameter;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use super::input::{Body, Client, Segments, TablePath, name};
use super::records::{Records, Reply, flag, text};
use crate::problem::Problem;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Budget {
    /// About so much is rewritten at most.
    max_bytes: Option<i64>,
    /// No action starts after this long, as in `2m`.
    max_time: Option<String>,
}

pub(super) fn routes() -> Routes {
    [
        routes!(health),
        routes!(probe),
        routes!(partitions),
        routes!(health_history),
        routes!(plan, maintain),
    ]
    .into_iter()
    .fold(Routes::new(), Routes::routes)
}

/// The figures and advice of `rowmark health`
#[utoipa::path(get, path = "/tables/{table}/health", tag = "Health", params(TablePath), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn health(client: Client, Segments(path): Segments<TablePath>) -> Reply {
    client.call("health", vec![("table", text(path.table))]).await
}

/// The same, after timing scans with the deletes and without
#[utoipa::path(post, path = "/tables/{table}/health/probe", tag = "Health", params(TablePath), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn probe(client: Client, Segments(path): Segments<TablePath>) -> Reply {
    client.call("health", vec![("table", text(path.table)), ("probe", flag(true))]).await
}

/// The metadata table `health`
#[utoipa::path(get, path = "/tables/{table}/health/partitions", tag = "Health", params(TablePath), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn partitions(client: Client, Segments(path): Segments<TablePath>) -> Reply {
    client.query(&format!("SELECT * FROM {}.health", name(&path.table)?)).await
}

/// Scan times and debt over time
#[utoipa::path(get, path = "/tables/{table}/health/history", tag = "Health", params(TablePath), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn health_history(client: Client, Segments(path): Segments<TablePath>) -> Reply {
    // As a task, so that the scans are kept even if the client goes away.
    let server = client.server.clone();
    tokio::spawn(async move { server.service.flush().await }).await.map_err(Problem::internal)?;
    client.call("health_history", vec![("table", text(path.table))]).await
}

/// What maintenance would do
#[utoipa::path(get, path = "/tables/{table}/maintenance", tag = "Health", params(TablePath), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn plan(client: Client, Segments(path): Segments<TablePath>) -> Reply {
    maintain_table(&client, path.table, vec![("dry_run", flag(true))]).await
}

/// Run maintenance
#[utoipa::path(post, path = "/tables/{table}/maintenance", tag = "Health", params(TablePath), request_body = Budget, responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn maintain(
    client: Client,
    Segments(path): Segments<TablePath>,
    Body(budget): Body<Budget>,
) -> Reply {
    let limits = vec![
        ("max_bytes", budget.max_bytes.map(Parameter::Integer)),
        ("max_time", text(budget.max_time)),
    ];
    maintain_table(&client, path.table, limits).await
}

async fn maintain_table(
    client: &Client,
    table: String,
    mut arguments: Vec<(&str, Option<Parameter>)>,
) -> Reply {
    // The procedure would also take a namespace or a catalog.
    _ = client.query(&format!("DESCRIBE TABLE {}", name(&table)?)).await?;
    arguments.push(("table", text(table)));
    client.call("maintain", arguments).await
}
