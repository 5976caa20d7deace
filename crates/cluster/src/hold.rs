//! A job lives as long as its driver keeps a request to the scheduler open. So a driver that is
//! cancelled, or killed, leaves no tasks running and no rows on the executors' disks.

#![expect(clippy::disallowed_methods, reason = "no simulation runs a cluster")]

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::Path;
use axum::http::StatusCode;
use ballista_core::JobId;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_scheduler::cluster::JobStateEvent;
use futures::channel::oneshot;
use futures::{FutureExt, Stream, StreamExt, stream};
use rowmark_table::Result;

use crate::scheduler::Server;
use crate::status::Address;

/// A job goes by a name of its driver's choice, so that it is held before it is submitted.
pub(crate) const ROUTE: &str = "/rowmark/jobs/{name}";
/// How long after its driver has gone a job may still be in planning.
const LATEST_START: Duration = Duration::from_secs(60);

/// The driver's end.
pub(crate) struct Hold {
    pub name: String,
    _reply: reqwest::Response,
}

impl Hold {
    pub async fn take(scheduler: &Address) -> Result<Self> {
        let name = uuid::Uuid::new_v4().to_string();
        let reply = scheduler.get(&ROUTE.replace("{name}", &name))?.send().await;
        Ok(Self { name, _reply: reply.map_err(|error| scheduler.unreachable(&error))? })
    }
}

/// The scheduler's end. The body never ends, and is dropped when the connection does.
pub(crate) async fn grant(
    Extension(server): Extension<Server>,
    Path(name): Path<String>,
) -> Result<Body, StatusCode> {
    let events = server.state.task_manager.job_state_events().await;
    let events = events.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    let (held, released) = oneshot::channel::<()>();
    let released = released.shared();
    tokio::spawn(async move {
        let too_late = released.clone().then(|_| tokio::time::sleep(LATEST_START));
        if let Some(job) = job_named(&name, &server, events.take_until(too_late)).await {
            _ = released.await;
            end(&server, job).await;
        }
    });
    let never = stream::pending::<Result<Bytes, Infallible>>();
    Ok(Body::from_stream(never.inspect(move |_| {
        let _held = &held;
    })))
}

async fn job_named(
    name: &str,
    server: &Server,
    events: impl Stream<Item = JobStateEvent>,
) -> Option<JobId> {
    let mut events = pin!(events);
    loop {
        if let JobStateEvent::JobAcquired { job_id, .. } = events.next().await?
            && let Ok(Some(status)) = server.state.task_manager.get_job_status(&job_id).await
            && status.job_name == name
        {
            return Some(job_id);
        }
    }
}

async fn end(server: &Server, job: JobId) {
    let status = server.state.task_manager.get_job_status(&job).await.ok().flatten();
    match status.and_then(|it| it.status) {
        Some(Status::Queued(_) | Status::Running(_)) => _ = server.cancel_job(job).await,
        _ => server.state.executor_manager.clean_up_job_data(job),
    }
}
