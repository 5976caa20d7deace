//! Ballista's scheduler, with our status beside it.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Extension, Json};
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::protobuf::executor_status;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use rowmark_engine::VERSION;
use rowmark_table::{Error, Result};
use tokio::net::TcpListener;
use tonic::service::Routes;

use crate::status::{self, Status};
use crate::{MESSAGE_BYTES, SILENCE_SECONDS, codec, hold};

/// A job's rows go with its driver's hold. This is for a driver that has vanished without a word.
const KEEP_ROWS_SECONDS: u64 = 6 * 3600;
/// A plan holds its statement's values, so it is soon forgotten.
const KEEP_PLANS_SECONDS: u64 = 5;

pub(crate) type Server = SchedulerServer<LogicalPlanNode, PhysicalPlanNode>;

pub struct Scheduler {
    pub listener: TcpListener,
    /// Where executors report to, if not at the listener's own host.
    pub advertised_host: Option<String>,
}

impl Scheduler {
    pub async fn run(self) -> Result<()> {
        let failed = |error: &dyn std::fmt::Display| {
            Error::unavailable(format!("the scheduler has failed: {error}"))
        };
        let address = self.listener.local_addr().map_err(|it| failed(&it))?;
        let config = Arc::new(config(address, self.advertised_host));
        let cluster = BallistaCluster::new_from_config(&config).await.map_err(|it| failed(&it))?;
        let server: Server = create_scheduler(cluster, config).await.map_err(|it| failed(&it))?;

        let grpc = SchedulerGrpcServer::new(server.clone())
            .max_decoding_message_size(MESSAGE_BYTES as usize)
            .max_encoding_message_size(MESSAGE_BYTES as usize);
        let routes = Routes::new(grpc)
            .into_axum_router()
            .route(status::PATH, get(status))
            .route(hold::ROUTE, get(hold::grant));
        let service =
            routes.layer(Extension(server)).into_make_service_with_connect_info::<SocketAddr>();
        // Or else each small message would wait 40 ms for the last one's acknowledgement.
        let listener = self.listener.tap_io(|stream| _ = stream.set_nodelay(true));
        axum::serve(listener, service).await.map_err(|it| failed(&it))
    }
}

fn config(address: SocketAddr, advertised_host: Option<String>) -> SchedulerConfig {
    SchedulerConfig {
        external_host: advertised_host.unwrap_or_else(|| crate::executor::in_url(address.ip())),
        bind_port: address.port(),
        scheduling_policy: TaskSchedulingPolicy::PushStaged,
        task_distribution: TaskDistributionPolicy::RoundRobin,
        finished_job_data_clean_up_interval_seconds: KEEP_ROWS_SECONDS,
        finished_job_state_clean_up_interval_seconds: KEEP_PLANS_SECONDS,
        grpc_client_max_message_size: MESSAGE_BYTES,
        executor_timeout_seconds: SILENCE_SECONDS,
        expire_dead_executor_interval_seconds: 1,
        no_executors_grace_period_seconds: SILENCE_SECONDS,
        override_physical_codec: Some(codec()),
        ..SchedulerConfig::default()
    }
}

async fn status(Extension(server): Extension<Server>) -> Json<Status> {
    let manager = &server.state.executor_manager;
    let is_active = |id: &str| {
        let status = manager.get_executor_hearbeat(id).and_then(|beat| beat.status?.status);
        matches!(status, Some(executor_status::Status::Active(_)))
    };
    let executors = manager.get_executors_state().await.unwrap_or_default().into_iter();
    let executors = executors.map(|(executor, ..)| executor).filter(|it| is_active(&it.id));
    let cores: Vec<_> = executors.map(|it| it.specification.vcores as usize).collect();
    Json(Status {
        version: VERSION.into(),
        executors: cores.len(),
        cores: cores.iter().sum(),
        running_jobs: server.state.task_manager.running_job_number(),
    })
}
