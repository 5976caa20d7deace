//! One job, from its submission to its last row. Ballista's own client can neither cancel a job
//! nor have its rows deleted.

use std::collections::HashMap;
use std::time::Duration;

use ballista_core::client::BallistaClient;
use ballista_core::config::{
    BALLISTA_BROADCAST_JOIN_THRESHOLD_BYTES, BALLISTA_CLIENT_GRPC_MAX_MESSAGE_SIZE,
    BALLISTA_JOB_NAME, BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK,
};
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    ExecuteQueryParams, ExecutorMetadata, GetJobStatusParams, KeyValuePair, PartitionLocation,
};
use ballista_core::version::insert_version_header;
use datafusion::arrow::array::RecordBatch;
use datafusion::config::ConfigOptions;
use futures::future::try_join_all;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rowmark_engine::{Job, configure_for_cluster, failure_in};
use rowmark_table::{Error, Result};
use tonic::transport::{Channel, Endpoint};

use crate::hold::Hold;
use crate::status::{Address, PATIENCE};
use crate::{MESSAGE_BYTES, SILENCE_SECONDS};

type Rows = BoxStream<'static, Result<RecordBatch>>;

/// The scheduler drops a job's news if they come too quickly, so after a silence it is asked.
const ASK_AFTER: Duration = Duration::from_secs(2);
const FETCHES_AHEAD: usize = 8;

pub(crate) struct Submitted {
    scheduler: SchedulerGrpcClient<Channel>,
    hold: Hold,
}

impl Submitted {
    /// Returns when the job has succeeded. If an executor with rows is gone by then, that shows
    /// before the first row.
    pub async fn run(address: &Address, job: &Job) -> Result<Rows> {
        let endpoint = Endpoint::from_shared(address.url.clone()).map_err(Error::internal)?;
        let endpoint = endpoint.connect_timeout(PATIENCE).http2_keep_alive_interval(PATIENCE);
        let endpoint = endpoint.keep_alive_timeout(Duration::from_secs(2 * SILENCE_SECONDS));
        let channel = endpoint.connect().await.map_err(|error| address.unreachable(&error))?;
        let scheduler =
            SchedulerGrpcClient::new(channel).max_decoding_message_size(MESSAGE_BYTES as usize);
        let mut submitted = Self { scheduler, hold: Hold::take(address).await? };

        let outcome = submitted.follow(job).await.map_err(|status| {
            let (url, cause) = (&address.url, status.message());
            Error::unavailable(format!(
                "the scheduler at {url} has lost or refused the job: {cause}"
            ))
        })?;
        let mut locations = outcome.map_err(|message| {
            failure_in(&message).unwrap_or_else(|| {
                Error::unavailable(format!("the cluster's job has failed: {message}"))
            })
        })?;
        locations.retain(|it| it.partition_stats.as_ref().is_none_or(|stats| stats.num_rows != 0));
        locations.sort_by_key(|it| it.partition_id.as_ref().map(|id| id.partition_id));
        let rows = stream::once(fetch_all(locations)).try_flatten();
        let hold = submitted.hold;
        let release = stream::once(async move { drop(hold) }).filter_map(|()| async { None });
        Ok(rows.chain(release).boxed())
    }

    /// Gives where the rows are, or what the scheduler says of the failure.
    async fn follow(&mut self, job: &Job) -> tonic::Result<Result<Vec<PartitionLocation>, String>> {
        let mut request = tonic::Request::new(ExecuteQueryParams {
            query: Some(Query::PhysicalPlan(job.plan.clone())),
            settings: settings(&self.hold.name, job.partitions),
            // Each job brings all its settings, so one session will do.
            session_id: "rowmark".into(),
            operation_id: String::new(),
        });
        insert_version_header(request.metadata_mut());
        let mut news = self.scheduler.execute_query_push(request).await?.into_inner();
        let mut id: Option<String> = None;
        loop {
            let report = match (tokio::time::timeout(ASK_AFTER, news.message()).await, &id) {
                (Ok(Ok(None)) | Err(_), Some(id)) => {
                    let question = GetJobStatusParams { job_id: id.clone() };
                    self.scheduler.get_job_status(question).await?.into_inner().status
                }
                (Ok(message), _) => message?.and_then(|message| message.status),
                (Err(_), None) => continue,
            };
            let report = report.ok_or_else(|| tonic::Status::unknown("it tells nothing of it"))?;
            id = Some(report.job_id);
            match report.status {
                Some(Status::Successful(job)) => return Ok(Ok(job.partition_location)),
                Some(Status::Failed(job)) => return Ok(Err(job.error)),
                _ => {}
            }
        }
    }
}

fn settings(name: &str, partitions: usize) -> Vec<KeyValuePair> {
    let mut options = ConfigOptions::default();
    configure_for_cluster(&mut options, partitions);
    let datafusion = options.entries().into_iter().map(|entry| (entry.key, entry.value));
    let ballista = [
        (BALLISTA_BROADCAST_JOIN_THRESHOLD_BYTES, 0),
        // A task has one core's share of memory.
        (BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, 1),
        (BALLISTA_CLIENT_GRPC_MAX_MESSAGE_SIZE, MESSAGE_BYTES),
    ];
    let ballista = ballista.map(|(key, value)| (key.to_owned(), Some(value.to_string())));
    let name = (BALLISTA_JOB_NAME.to_owned(), Some(name.to_owned()));
    datafusion
        .chain(ballista)
        .chain([name])
        .map(|(key, value)| KeyValuePair { key, value })
        .collect()
}

async fn fetch_all(locations: Vec<PartitionLocation>) -> Result<Rows> {
    let executors = locations.iter().filter_map(|it| it.executor_meta.clone());
    let executors: HashMap<_, _> = executors.map(|it| (it.id.clone(), it)).collect();
    try_join_all(executors.values().map(connect)).await?;
    Ok(stream::iter(locations).map(fetch).buffered(FETCHES_AHEAD).try_flatten().boxed())
}

async fn fetch(location: PartitionLocation) -> Result<Rows> {
    let (layout, file) = (location.layout(), location.file_id);
    let (executor, partition) = (location.executor_meta.zip(location.partition_id))
        .ok_or_else(|| Error::internal("a job's rows have no place"))?;
    let mut client = connect(&executor).await?;
    let rows = client.fetch_partition(&executor.id, &partition.into(), file, layout, true).await;
    let rows = rows.map_err(|error| lost(&executor, error))?;
    Ok(rows.map_err(move |error| lost(&executor, error)).boxed())
}

async fn connect(executor: &ExecutorMetadata) -> Result<BallistaClient> {
    let (port, size) = (executor.port as u16, MESSAGE_BYTES as usize);
    let client = BallistaClient::try_new(&executor.host, port, size, false, None, 1, 0, 0, 0);
    client.await.map_err(|error| lost(executor, error))
}

fn lost(executor: &ExecutorMetadata, cause: impl std::fmt::Display) -> Error {
    let ExecutorMetadata { host, port, .. } = executor;
    Error::unavailable(format!("cannot fetch rows from the executor at {host}:{port}: {cause}"))
}
