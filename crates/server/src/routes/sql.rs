//! Scripts, jobs and sessions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use itertools::Itertools;
use rowmark_sql::{Parameter, Parameters};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use super::input::{Body, Client, Query, Segments};
use crate::answer::{Answer, Rows};
use crate::encoding::Encoding;
use crate::jobs::{Job, JobStatus};
use crate::problem::Problem;
use crate::script::Script;

const ARROW: &str = "application/vnd.apache.arrow.stream";
const MAX_WAIT: Duration = Duration::from_secs(30);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ScriptRequest {
    /// Statements, with `;` between them.
    #[schema(example = "SELECT * FROM orders WHERE id = :id")]
    sql: String,
    /// An object with a value for each `:name`, or for one statement an array with one for each `?`.
    parameters: Option<Values>,
    /// The id of a session. Without it, the script has one of its own.
    session: Option<String>,
    /// Cuts each result short at so many rows, or at the server's limits, in place of refusing it.
    max_rows: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "`parameters` must be an object or an array")]
enum Values {
    Positional(Vec<Value>),
    Named(BTreeMap<String, Value>),
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wait {
    /// Answers when the job has ended, or after so long; at most 30,000.
    wait_ms: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct NewSession {
    id: String,
}

#[derive(Serialize, ToSchema)]
struct Identity {
    /// Of the token.
    name: String,
    /// `read`, `write` or `admin`.
    role: String,
    /// Of the server.
    version: String,
}

pub(super) fn routes() -> Routes {
    let all = [
        routes!(run),
        routes!(start_job),
        routes!(job, cancel_job),
        routes!(open_session),
        routes!(close_session),
        routes!(identity),
    ];
    all.into_iter().fold(Routes::new(), Routes::routes)
}

/// Run a script
///
/// With `Accept: application/vnd.apache.arrow.stream`, the body is one Arrow stream for each
/// statement. An error is always JSON, with the results before it.
#[utoipa::path(post, path = "/sql", tag = "SQL", request_body = ScriptRequest, responses(
    (status = OK, description = "Every statement succeeded", content((Answer = "application/json"), ("application/vnd.apache.arrow.stream"))),
))]
async fn run(
    client: Client,
    headers: HeaderMap,
    Body(request): Body<ScriptRequest>,
) -> Result<Response, Problem> {
    let mut script = request.script(&client)?;
    if !headers.get(ACCEPT).and_then(|it| it.to_str().ok()).is_some_and(|it| it.contains(ARROW)) {
        return Ok(script.answer().await.into_response());
    }
    script.encoding = Encoding::Arrow;
    let answer = script.answer().await;
    if answer.error.is_some() {
        return Ok(answer.into_response());
    }
    let streams = answer.results.iter().filter_map(|outcome| match &outcome.rows {
        Rows::Arrow(stream) => Some(stream.as_slice()),
        Rows::Json(_) => None,
    });
    Ok(([(CONTENT_TYPE, ARROW)], streams.collect_vec().concat()).into_response())
}

/// Start a script that runs on without a connection
#[utoipa::path(post, path = "/jobs", tag = "SQL", params(Wait), request_body = ScriptRequest, responses(
    (status = ACCEPTED, description = "The job", body = JobStatus),
))]
async fn start_job(
    client: Client,
    Query(wait): Query<Wait>,
    Body(request): Body<ScriptRequest>,
) -> Result<Response, Problem> {
    let mut script = request.script(&client)?;
    script.time = client.server.settings.limits.job_time;
    let job = client.server.jobs.start(&client.caller, script)?;
    Ok((StatusCode::ACCEPTED, wait.for_end(&job).await).into_response())
}

/// A job's progress, and its results once it has ended
#[utoipa::path(get, path = "/jobs/{id}", tag = "SQL", params(("id" = String, Path), Wait), responses(
    (status = OK, description = "The job", body = JobStatus),
))]
async fn job(
    client: Client,
    Segments(id): Segments<String>,
    Query(wait): Query<Wait>,
) -> Result<Json<JobStatus>, Problem> {
    Ok(wait.for_end(&*client.server.jobs.get(&client.caller, &id)?).await)
}

/// Cancel a job
///
/// A write whose commit is already on its way finishes, and the job's results show that.
#[utoipa::path(delete, path = "/jobs/{id}", tag = "SQL", params(("id" = String, Path)), responses(
    (status = OK, description = "The job", body = JobStatus),
))]
async fn cancel_job(
    client: Client,
    Segments(id): Segments<String>,
) -> Result<Json<JobStatus>, Problem> {
    let job = client.server.jobs.get(&client.caller, &id)?;
    job.watch.cancel.cancel();
    Ok(Wait { wait_ms: Some(u64::MAX) }.for_end(&job).await)
}

/// Open a session, which keeps settings, the current namespace and views
#[utoipa::path(post, path = "/sessions", tag = "SQL", responses((status = CREATED, description = "The session", body = NewSession)))]
async fn open_session(client: Client) -> Result<(StatusCode, Json<NewSession>), Problem> {
    let id = client.server.sessions.add(&client.caller, client.new_session())?;
    Ok((StatusCode::CREATED, Json(NewSession { id })))
}

/// Close a session
#[utoipa::path(delete, path = "/sessions/{id}", tag = "SQL", params(("id" = String, Path)), responses(
    (status = NO_CONTENT, description = "It is closed"),
))]
async fn close_session(
    client: Client,
    Segments(id): Segments<String>,
) -> Result<StatusCode, Problem> {
    client.server.sessions.remove(&client.caller, &id).map(|()| StatusCode::NO_CONTENT)
}

/// The token's name and role
#[utoipa::path(get, path = "/identity", tag = "SQL", responses((status = OK, description = "The caller", body = Identity)))]
async fn identity(Client { caller, .. }: Client) -> Json<Identity> {
    Json(Identity {
        name: caller.name.to_string(),
        role: caller.role.to_string(),
        version: env!("CARGO_PKG_VERSION").into(),
    })
}

impl ScriptRequest {
    fn script(self, client: &Client) -> Result<Script, Problem> {
        let session = match &self.session {
            Some(id) => client.server.sessions.get(&client.caller, id)?,
            None => Arc::new(client.new_session()),
        };
        let parameters = match self.parameters {
            Some(Values::Positional(values)) if !values.is_empty() => {
                Parameters::Positional(values.into_iter().map(parameter).try_collect()?)
            }
            Some(Values::Named(values)) => Parameters::Named(
                values
                    .into_iter()
                    .map(|(name, it)| parameter(it).map(|it| (name, it)))
                    .try_collect()?,
            ),
            _ => Parameters::None,
        };
        let mut script = Script::new(&client.server, session, &self.sql, parameters)?;
        script.max_rows = self.max_rows;
        Ok(script)
    }
}

impl Wait {
    async fn for_end(&self, job: &Job) -> Json<JobStatus> {
        let patience = Duration::from_millis(self.wait_ms.unwrap_or(0)).min(MAX_WAIT);
        _ = tokio::time::timeout(patience, job.has_ended.cancelled()).await;
        Json(job.status())
    }
}

fn parameter(value: Value) -> Result<Parameter, Problem> {
    /// Beyond it, a JSON number without a fraction may be an integer that has lost digits.
    const MAX_EXACT: f64 = (1_u64 << 53) as f64;
    Ok(match value {
        Value::Null => Parameter::Null,
        Value::Bool(flag) => Parameter::Boolean(flag),
        Value::String(text) => Parameter::String(text),
        Value::Array(items) => Parameter::List(items.into_iter().map(parameter).try_collect()?),
        Value::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(integer), _) => Parameter::Integer(integer),
            (_, Some(float)) if !(MAX_EXACT..1e38).contains(&float.abs()) => {
                Parameter::Float(float)
            }
            _ => {
                return Err(Problem::invalid(format!(
                    "the parameter {number} may have lost digits"
                ))
                .with_hint("send it as a string, and CAST that"));
            }
        },
        Value::Object(_) => return Err(Problem::invalid("a parameter cannot be an object")),
    })
}
