//! Ballista's executor, whose tasks run in the engine's surroundings.

use std::net::{IpAddr, TcpListener};
use std::sync::Arc;

use ballista_core::JobId;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_executor::execution_engine::{
    DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor,
};
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use datafusion::error::Result as DataFusionResult;
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};
use datafusion::prelude::SessionConfig;
use rowmark_engine::Host;
use rowmark_table::{Environment, Error, Result};

use crate::status::Address;
use crate::{HEARTBEAT_SECONDS, MESSAGE_BYTES, codec};

/// Only with some interval does Ballista delete its files when it stops.
const SWEEP_SECONDS: u64 = 3600;
/// For the rows of a job whose end an executor was never told of.
const KEEP_ROWS_SECONDS: u64 = 24 * 3600;

pub struct Executor {
    pub scheduler: String,
    /// It takes two free ports there.
    pub listen: IpAddr,
    /// How many tasks it runs at a time.
    pub cores: usize,
    pub env: Environment,
}

struct Hosting {
    host: Host,
    ballista: DefaultExecutionEngine,
}

impl Executor {
    /// Until the process is asked to end, or the scheduler has gone.
    pub async fn run(self) -> Result<()> {
        let scheduler = Address::parse(&self.scheduler)?;
        scheduler.status().await?;
        let failed = |error: &dyn std::fmt::Display| {
            Error::unavailable(format!("the executor has failed: {error}"))
        };
        let shuffles = tempfile::Builder::new().prefix("rowmark-executor-").tempdir();
        let shuffles = shuffles.map_err(|it| failed(&it))?;
        let [port, grpc_port] = free_ports(self.listen).map_err(|error| {
            Error::unavailable(format!("cannot listen on {}: {error}", self.listen))
        })?;
        tracing::info!(scheduler = scheduler.url, port, grpc_port, cores = self.cores, "joining");
        let hosting =
            Hosting { host: Host::new(self.env, self.cores), ballista: Default::default() };
        let config = ExecutorProcessConfig {
            bind_host: in_url(self.listen),
            // Without one, the scheduler goes by where the executor calls from.
            external_host: Some(self.listen).filter(|it| !it.is_unspecified()).map(in_url),
            port,
            grpc_port,
            scheduler_host: scheduler.host,
            scheduler_port: scheduler.port,
            vcores: self.cores,
            task_scheduling_policy: TaskSchedulingPolicy::PushStaged,
            work_dir: Some(shuffles.path().to_string_lossy().into_owned()),
            job_data_clean_up_interval_seconds: SWEEP_SECONDS,
            job_data_ttl_seconds: KEEP_ROWS_SECONDS,
            grpc_max_decoding_message_size: MESSAGE_BYTES,
            grpc_max_encoding_message_size: MESSAGE_BYTES,
            executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
            // The host keeps the memory limit.
            memory_pool_size: Some(0),
            override_execution_engine: Some(Arc::new(hosting)),
            override_physical_codec: Some(codec()),
            ..ExecutorProcessConfig::default()
        };
        start_executor_process(Arc::new(config)).await.map_err(|it| failed(&it))
    }
}

/// Ballista announces its ports before it binds them, so it cannot be given port 0.
fn free_ports(host: IpAddr) -> std::io::Result<[u16; 2]> {
    let (first, second) = (TcpListener::bind((host, 0))?, TcpListener::bind((host, 0))?);
    Ok([first.local_addr()?.port(), second.local_addr()?.port()])
}

pub(crate) fn in_url(host: IpAddr) -> String {
    if host.is_ipv6() { format!("[{host}]") } else { host.to_string() }
}

impl ExecutionEngine for Hosting {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        writer: Arc<dyn ExecutionPlan>,
        folder: &str,
        config: &SessionConfig,
    ) -> DataFusionResult<Arc<dyn QueryStageExecutor>> {
        tracing::info!(%job, stage, task, "running a task");
        let hosted =
            writer.children().into_iter().map(|it| self.host.hosting(it.clone())).collect();
        let writer = replace_children_if_necessary(writer, hosted)?;
        self.ballista.create_query_stage_exec(job, stage, task, partitions, writer, folder, config)
    }
}
