//! Finding tables.

use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use super::input::{Client, Query, name};
use super::records::{Records, Reply};
use crate::problem::Problem;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Within {
    /// A catalog or a namespace, such as `local.sales`. Default: where a session starts.
    #[param(example = "local.default")]
    within: Option<String>,
}

impl Within {
    fn clause(&self) -> Result<String, Problem> {
        Ok(self
            .within
            .as_deref()
            .map(name)
            .transpose()?
            .map(|name| format!(" IN {name}"))
            .unwrap_or_default())
    }
}

pub(super) fn routes() -> Routes {
    [routes!(catalogs), routes!(namespaces), routes!(tables)]
        .into_iter()
        .fold(Routes::new(), Routes::routes)
}

/// SHOW CATALOGS
#[utoipa::path(get, path = "/catalogs", tag = "Catalogs", responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn catalogs(client: Client) -> Reply {
    client.query("SHOW CATALOGS").await
}

/// SHOW NAMESPACES
#[utoipa::path(get, path = "/namespaces", tag = "Catalogs", params(Within), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn namespaces(client: Client, Query(within): Query<Within>) -> Reply {
    client.query(&format!("SHOW NAMESPACES{}", within.clause()?)).await
}

/// SHOW TABLES
#[utoipa::path(get, path = "/tables", tag = "Catalogs", params(Within), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn tables(client: Client, Query(within): Query<Within>) -> Reply {
    client.query(&format!("SHOW TABLES{}", within.clause()?)).await
}
