//! Looking at one table.

use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use super::input::{Client, Query, Segments, TablePath, name};
use super::records::{Records, Reply};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct AsOf {
    /// A version or a snapshot id. Default: the present one.
    version: Option<i64>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Latest {
    /// So many of the newest. Default: 100.
    limit: Option<u16>,
}

impl AsOf {
    fn clause(&self) -> String {
        self.version.map(|version| format!(" VERSION AS OF {version}")).unwrap_or_default()
    }
}

impl Latest {
    fn clause(&self) -> String {
        format!(" LIMIT {}", self.limit.unwrap_or(100))
    }
}

pub(super) fn routes() -> Routes {
    [
        routes!(detail),
        routes!(columns),
        routes!(files),
        routes!(delete_files),
        routes!(history),
        routes!(audit),
    ]
    .into_iter()
    .fold(Routes::new(), Routes::routes)
}

/// DESCRIBE DETAIL
#[utoipa::path(get, path = "/tables/{table}", tag = "Tables", params(TablePath), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn detail(client: Client, Segments(path): Segments<TablePath>) -> Reply {
    client.query(&format!("DESCRIBE DETAIL {}", name(&path.table)?)).await
}

/// The columns, as DESCRIBE QUERY gives them
#[utoipa::path(get, path = "/tables/{table}/columns", tag = "Tables", params(TablePath), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn columns(client: Client, Segments(path): Segments<TablePath>) -> Reply {
    client.query(&format!("DESCRIBE QUERY SELECT * FROM {}", name(&path.table)?)).await
}

/// The data files with their dead rows and deletes: the metadata table `file_health`
#[utoipa::path(get, path = "/tables/{table}/files", tag = "Tables", params(TablePath, AsOf), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn files(
    client: Client,
    Segments(path): Segments<TablePath>,
    Query(at): Query<AsOf>,
) -> Reply {
    client.query(&format!("SELECT * FROM {}.file_health{}", name(&path.table)?, at.clause())).await
}

/// The delete files and vectors: a part of the metadata table `delete_files`
#[utoipa::path(get, path = "/tables/{table}/delete-files", tag = "Tables", params(TablePath, AsOf), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn delete_files(
    client: Client,
    Segments(path): Segments<TablePath>,
    Query(at): Query<AsOf>,
) -> Reply {
    let columns = "content, file_path, file_format, record_count, file_size_in_bytes";
    client
        .query(&format!("SELECT {columns} FROM {}.delete_files{}", name(&path.table)?, at.clause()))
        .await
}

/// DESCRIBE HISTORY
#[utoipa::path(get, path = "/tables/{table}/history", tag = "Tables", params(TablePath, Latest), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn history(
    client: Client,
    Segments(path): Segments<TablePath>,
    Query(latest): Query<Latest>,
) -> Reply {
    client.query(&format!("DESCRIBE HISTORY {}{}", name(&path.table)?, latest.clause())).await
}

/// The metadata table `audit`, newest first
#[utoipa::path(get, path = "/tables/{table}/audit", tag = "Tables", params(TablePath, Latest), responses(
    (status = OK, description = "The rows", body = Records),
))]
async fn audit(
    client: Client,
    Segments(path): Segments<TablePath>,
    Query(latest): Query<Latest>,
) -> Reply {
    client
        .query(&format!(
            "SELECT * FROM {}.audit ORDER BY committed_at DESC{}",
            name(&path.table)?,
            latest.clause()
        ))
        .await
}
