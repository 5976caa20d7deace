//! The engine's way to a cluster.

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rowmark_engine::{Cluster, Job};
use rowmark_table::{Error, Result};

use crate::job::Submitted;
use crate::status::Address;

#[derive(Debug)]
pub struct Client(Address);

impl Client {
    /// Connects only when a statement needs the cluster.
    pub fn new(address: &str) -> Result<Self> {
        Address::parse(address).map(Self)
    }
}

#[async_trait]
impl Cluster for Client {
    fn address(&self) -> &str {
        &self.0.url
    }

    async fn cores(&self) -> Result<usize> {
        let (url, cores) = (&self.0.url, self.0.status().await?.cores);
        if cores == 0 {
            return Err(Error::unavailable(format!("the cluster at {url} has no executor"))
                .with_hint(format!("`rowmark cluster executor --scheduler {url}` starts one")));
        }
        Ok(cores)
    }

    async fn run(&self, job: Job) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        // Ballista's care ends with the job. If an executor is lost with its rows, which is likely
        // when it dies idle while others work, only a new job can make them again. That is
        // possible until one has been handed on.
        let mut rows = Submitted::run(&self.0, &job).await?.fuse();
        let ahead = if job.is_report { usize::MAX } else { 1 };
        match rows.by_ref().take(ahead).try_collect::<Vec<_>>().await {
            Ok(first) => Ok(stream::iter(first).map(Ok).chain(rows).boxed()),
            Err(_) => Submitted::run(&self.0, &job).await,
        }
    }
}
