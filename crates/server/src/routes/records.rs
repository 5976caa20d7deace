//! The answer of a route that stands for one statement.

use std::sync::Arc;

use axum::Json;
use itertools::Itertools;
use rowmark_sql::{Parameter, Parameters};
use serde::Serialize;
use utoipa::ToSchema;

use super::input::Client;
use crate::answer::Rows;
use crate::encoding::Encoding;
use crate::problem::Problem;
use crate::script::Script;

pub(super) type Reply = Result<Json<Records>, Problem>;

#[derive(Serialize, ToSchema)]
pub(super) struct Records {
    /// Each is an object, with the columns of the statement that the route names.
    #[schema(value_type = Vec<Object>)]
    rows: Rows,
    /// Whether there were more than the server's limit.
    is_truncated: bool,
    warnings: Vec<String>,
    /// Why the check has failed, or the work is not complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
}

impl Client {
    pub(super) async fn query(&self, sql: &str) -> Reply {
        self.records(sql, Parameters::None).await
    }

    /// Arguments without a value are left out.
    pub(super) async fn call(
        &self,
        procedure: &str,
        arguments: Vec<(&str, Option<Parameter>)>,
    ) -> Reply {
        let (names, values): (Vec<_>, _) =
            arguments.into_iter().filter_map(|(name, value)| Some((name, value?))).unzip();
        let markers = names.iter().map(|name| format!("`{name}` => ?")).join(", ");
        self.records(&format!("CALL system.{procedure}({markers})"), Parameters::Positional(values))
            .await
    }

    async fn records(&self, sql: &str, parameters: Parameters) -> Reply {
        let mut script = Script::new(&self.server, Arc::new(self.new_session()), sql, parameters)?;
        (script.encoding, script.max_rows) = (Encoding::Objects, Some(usize::MAX));
        let mut answer = script.answer().await;
        match answer.results.pop().and_then(Arc::into_inner) {
            Some(it) => Ok(Json(Records {
                rows: it.rows,
                is_truncated: it.is_truncated,
                warnings: it.warnings,
                failure: it.failure,
            })),
            None => Err(answer
                .error
                .map_or_else(|| Problem::internal("a statement has no result"), Problem::unplaced)),
        }
    }
}

pub(super) fn text(text: impl Into<Option<String>>) -> Option<Parameter> {
    text.into().map(Parameter::String)
}

pub(super) fn flag(flag: bool) -> Option<Parameter> {
    Some(Parameter::Boolean(flag))
}
