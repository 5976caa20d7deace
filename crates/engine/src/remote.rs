//! Running plans on a cluster.
//!
//! The driver's [`Placer`] decides where a plan runs. For the cluster, each leaf is *dealt* out as
//! parcels, one for each task, and all that is ours in the plan becomes one operator, `Work`, whose
//! [`Task`] only an executor opens. So a scheduler sees nothing but DataFusion's own leaves, which it
//! knows how to divide, and no scan can arrive without its deletes.

mod codec;
mod functions;
mod host;
mod job;
mod node;
mod placer;
mod staging;
mod work;

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::BoxStream;
use rowmark_table::Result;

pub use codec::PlanCodec;
pub(crate) use codec::{decode, decode_expr, encode, encode_expr};
pub use host::{Host, failure_in};
pub(crate) use job::{Dealt, Remote};
pub use placer::configure_for_cluster;
pub(crate) use placer::{Placer, Undecided, placed};
pub(crate) use staging::Marker;
pub use staging::STAGED_ENDING;
pub(crate) use work::Task;

/// The version that a driver, a scheduler and its executors must share.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[async_trait]
pub trait Cluster: Debug + Send + Sync {
    fn address(&self) -> &str;

    /// How many tasks it runs at a time. It fails if it can run none.
    async fn cores(&self) -> Result<usize>;

    /// Runs the job to its end, and gives the rows of its partitions in their order. Dropping the
    /// future cancels it.
    async fn run(&self, job: Job) -> Result<BoxStream<'static, Result<RecordBatch>>>;
}

pub struct Job {
    /// As [`PlanCodec`] reads it.
    pub plan: Vec<u8>,
    /// What it was optimised for, with [`configure_for_cluster`].
    pub partitions: usize,
    /// Whether its rows are few, so that they can all be fetched before any is handed on.
    pub is_report: bool,
}

#[derive(Clone, Debug)]
pub struct ClusterHandle(pub Arc<dyn Cluster>);

impl PartialEq for ClusterHandle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
