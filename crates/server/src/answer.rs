//! What a script gives back.

use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::problem::Problem;

#[derive(Clone, Default, Serialize, ToSchema)]
pub(crate) struct Answer {
    /// Of the statements that ran, in their order. Each of them stays committed.
    #[schema(value_type = Vec<Outcome>)]
    pub results: Vec<Arc<Outcome>>,
    /// Why the script stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Problem>,
}

/// Of one statement.
#[derive(Serialize, ToSchema)]
pub(crate) struct Outcome {
    /// Its first 200 characters.
    pub statement: String,
    /// Where it starts in the script.
    pub line: usize,
    pub columns: Vec<Column>,
    /// Each is an array with a value for each column.
    #[schema(value_type = Vec<Vec<serde_json::Value>>)]
    pub rows: Rows,
    pub row_count: usize,
    /// Whether there were more rows.
    pub is_truncated: bool,
    pub elapsed_ms: f64,
    pub warnings: Vec<String>,
    /// Why the check that the statement made has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Column {
    pub name: String,
    /// As SQL spells it.
    pub r#type: String,
}

pub(crate) enum Rows {
    Json(Box<RawValue>),
    /// An IPC stream. JSON has `null` in its place.
    Arrow(Vec<u8>),
}

impl Serialize for Rows {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Json(json) => json.serialize(serializer),
            Self::Arrow(_) => serializer.serialize_none(),
        }
    }
}

impl Answer {
    pub fn bytes(&self) -> usize {
        self.results.iter().map(|outcome| outcome.bytes()).sum()
    }
}

impl Outcome {
    pub fn bytes(&self) -> usize {
        let rows = match &self.rows {
            Rows::Json(json) => json.get().len(),
            Rows::Arrow(stream) => stream.len(),
        };
        let names = self.columns.iter().flat_map(|it| [&it.name, &it.r#type]);
        let texts = names.chain(&self.warnings).chain([&self.statement]);
        rows + texts.map(String::len).sum::<usize>() + size_of::<Self>()
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        (self.error.as_ref().map_or(StatusCode::OK, Problem::status), Json(self)).into_response()
    }
}
