//! A storage that lets a test act before each operation: watch it, fail it, or get in first.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use rowmark_table::{Attempt, ErrorKind, Listed, LocalStorage, Result, Storage, Stored, Upload};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// With the number of bytes, unless the whole file is read.
    Read(Option<u64>),
    Create,
    Append,
    Finish,
    /// An error of the kind `CommitUnknown` here stands for a request that was lost on its way.
    Publish,
    /// Comes after a `Publish` has had its effect. An error here loses the answer.
    Reply,
    Replace,
    Delete,
    List,
}

type Hook = dyn Fn(Step, String) -> BoxFuture<'static, Result<()>> + Send + Sync;

#[derive(Clone)]
struct Intercepted(Arc<Hook>);

/// The local disk, behind `hook`. If that returns an error, the operation fails and has no effect.
pub fn intercept<F: Future<Output = Result<()>> + Send + 'static>(
    hook: impl Fn(Step, String) -> F + Send + Sync + 'static,
) -> Arc<dyn Storage> {
    Arc::new(Intercepted(Arc::new(move |step, location| hook(step, location).boxed())))
}

/// Whether a reader does as well without the file.
pub fn is_hint(location: &str) -> bool {
    location.ends_with("/_last_checkpoint") || location.ends_with("/_rowmark/turn")
}

/// The operations that a storage has seen.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<(Step, String)>>>);

impl Log {
    pub fn storage(&self) -> Arc<dyn Storage> {
        let log = self.clone();
        intercept(move |step, location| {
            log.record(step, &location);
            async { Ok(()) }
        })
    }

    pub fn record(&self, step: Step, location: &str) {
        self.0.lock().push((step, location.to_owned()));
    }

    /// The operations since the last call.
    pub fn take(&self) -> Vec<(Step, String)> {
        std::mem::take(&mut self.0.lock())
    }
}

impl fmt::Debug for Intercepted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Intercepted")
    }
}

#[async_trait]
impl Storage for Intercepted {
    async fn read(&self, location: &str) -> Result<Bytes> {
        self.0(Step::Read(None), location.to_owned()).await?;
        LocalStorage.read(location).await
    }

    async fn read_ranges(&self, location: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let bytes = ranges.iter().map(|range| range.end - range.start).sum();
        self.0(Step::Read(Some(bytes)), location.to_owned()).await?;
        LocalStorage.read_ranges(location, ranges).await
    }

    async fn size(&self, location: &str) -> Result<u64> {
        self.0(Step::Read(Some(0)), location.to_owned()).await?;
        LocalStorage.size(location).await
    }

    async fn create(&self, location: &str) -> Result<Box<dyn Upload>> {
        self.0(Step::Create, location.to_owned()).await?;
        let upload = LocalStorage.create(location).await?;
        Ok(Box::new(InterceptedUpload { upload, hook: self.0.clone(), location: location.into() }))
    }

    async fn publish(&self, location: &str, content: Bytes) -> Result<Attempt> {
        match self.0(Step::Publish, location.to_owned()).await {
            Err(error) if error.kind() == ErrorKind::CommitUnknown => {
                return Ok(Attempt::Unknown(error));
            }
            sent => sent?,
        }
        let attempt = LocalStorage.publish(location, content).await?;
        let reply = self.0(Step::Reply, location.to_owned()).await;
        Ok(reply.map_or_else(Attempt::Unknown, |()| attempt))
    }

    async fn replace(&self, location: &str, content: Bytes) -> Result<()> {
        self.0(Step::Replace, location.to_owned()).await?;
        LocalStorage.replace(location, content).await
    }

    async fn delete(&self, location: &str) -> Result<()> {
        self.0(Step::Delete, location.to_owned()).await?;
        LocalStorage.delete(location).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.0(Step::List, folder.to_owned()).await?;
        LocalStorage.list(folder).await
    }

    async fn list_from(&self, folder: &str, first: &str) -> Result<Vec<Listed>> {
        self.0(Step::List, folder.to_owned()).await?;
        LocalStorage.list_from(folder, first).await
    }

    async fn walk(&self, folder: &str) -> Result<Vec<Stored>> {
        self.0(Step::List, folder.to_owned()).await?;
        LocalStorage.walk(folder).await
    }

    async fn delete_if_empty(&self, folder: &str) -> Result<()> {
        LocalStorage.delete_if_empty(folder).await
    }
}

struct InterceptedUpload {
    upload: Box<dyn Upload>,
    hook: Arc<Hook>,
    location: String,
}

#[async_trait]
impl Upload for InterceptedUpload {
    async fn append(&mut self, content: Bytes) -> Result<()> {
        (self.hook)(Step::Append, self.location.clone()).await?;
        self.upload.append(content).await
    }

    async fn finish(self: Box<Self>) -> Result<()> {
        (self.hook)(Step::Finish, self.location).await?;
        self.upload.finish().await
    }
}
