//! Keeps track of the files that one run of a statement writes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::RwLock;

use super::{Confinement, Listed, Storage, Stored, Upload};
use crate::{Attempt, Error, Result};

#[derive(Debug)]
pub struct Staging {
    storage: Arc<dyn Storage>,
    ledger: Arc<Ledger>,
    /// Shared by the calls that are making a file, and taken whole before discarding.
    creating: Arc<RwLock<()>>,
    /// A published file belongs to the table at once, so it is counted but never discarded.
    published_bytes: AtomicU64,
}

/// The size of each file, by location; `None` once the files have been discarded.
#[derive(Debug)]
struct Ledger(Mutex<Option<BTreeMap<String, u64>>>);

impl Staging {
    pub fn new(storage: Arc<dyn Storage>) -> Self {
        let ledger = Arc::new(Ledger(Mutex::new(Some(BTreeMap::new()))));
        Self { storage, ledger, creating: Arc::default(), published_bytes: AtomicU64::new(0) }
    }

    pub(crate) fn bytes_written(&self) -> u64 {
        let staged: u64 = self.ledger.0.lock().iter().flat_map(BTreeMap::values).sum();
        staged + self.published_bytes.load(Ordering::Relaxed)
    }

    /// Deletes every file, and refuses more from tasks that have not stopped yet. A file that
    /// cannot be deleted is an orphan that no snapshot names, and does no harm.
    pub async fn discard(&self) {
        let files = self.ledger.0.lock().take().unwrap_or_default();
        drop(self.creating.write().await);
        let files: Vec<_> = files.into_keys().collect();
        for error in self.storage.delete_many(&files).await.into_iter().filter_map(Result::err) {
            tracing::warn!("left an uncommitted file behind: {error}");
        }
    }

    /// Runs `work` to its end even if the caller stops waiting, so that `discard` can wait for it
    /// and no file appears after its deletion.
    async fn make<T: Send + 'static>(
        &self,
        location: &str,
        bytes: usize,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let in_progress = self.creating.clone().read_owned().await;
        self.ledger.add(location, bytes)?;
        let task = tokio::spawn(async move {
            let _in_progress = in_progress;
            work.await
        });
        task.await.map_err(Error::internal)?
    }
}

impl Ledger {
    fn add(&self, location: &str, bytes: usize) -> Result<()> {
        let mut files = self.0.lock();
        let files = files.as_mut().ok_or_else(Error::cancelled)?;
        *files.entry(location.to_owned()).or_default() += bytes as u64;
        Ok(())
    }
}

#[async_trait]
impl Storage for Staging {
    fn confinement(&self) -> Option<Arc<Confinement>> {
        self.storage.confinement()
    }

    async fn read(&self, location: &str) -> Result<Bytes> {
        self.storage.read(location).await
    }

    async fn read_ranges(&self, location: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.storage.read_ranges(location, ranges).await
    }

    async fn size(&self, location: &str) -> Result<u64> {
        self.storage.size(location).await
    }

    fn forget(&self, location: &str) {
        self.storage.forget(location);
    }

    fn adopt(&self, location: &str, size: u64) {
        // After a discard, it is one more orphan.
        _ = self.ledger.add(location, size as usize);
    }

    async fn create(&self, location: &str) -> Result<Box<dyn Upload>> {
        let (storage, path) = (self.storage.clone(), location.to_owned());
        let upload = self.make(location, 0, async move { storage.create(&path).await }).await?;
        let ledger = self.ledger.clone();
        Ok(Box::new(StagedUpload { upload, ledger, location: location.to_owned() }))
    }

    async fn write(&self, location: &str, content: Bytes) -> Result<()> {
        let (storage, path, bytes) = (self.storage.clone(), location.to_owned(), content.len());
        self.make(location, bytes, async move { storage.write(&path, content).await }).await
    }

    async fn publish(&self, location: &str, content: Bytes) -> Result<Attempt> {
        let bytes = content.len() as u64;
        let attempt = self.storage.publish(location, content).await?;
        if matches!(attempt, Attempt::Committed) {
            self.published_bytes.fetch_add(bytes, Ordering::Relaxed);
        }
        Ok(attempt)
    }

    async fn replace(&self, location: &str, content: Bytes) -> Result<()> {
        self.storage.replace(location, content).await
    }

    async fn delete(&self, location: &str) -> Result<()> {
        self.storage.delete(location).await?;
        if let Some(files) = self.ledger.0.lock().as_mut() {
            files.remove(location);
        }
        Ok(())
    }

    async fn delete_many(&self, locations: &[String]) -> Vec<Result<()>> {
        let outcomes = self.storage.delete_many(locations).await;
        if let Some(files) = self.ledger.0.lock().as_mut() {
            for (location, _) in locations.iter().zip(&outcomes).filter(|(_, it)| it.is_ok()) {
                files.remove(location);
            }
        }
        outcomes
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.storage.list(folder).await
    }

    async fn list_from(&self, folder: &str, first: &str) -> Result<Vec<Listed>> {
        self.storage.list_from(folder, first).await
    }

    async fn walk(&self, folder: &str) -> Result<Vec<Stored>> {
        self.storage.walk(folder).await
    }

    async fn delete_if_empty(&self, folder: &str) -> Result<()> {
        self.storage.delete_if_empty(folder).await
    }
}

struct StagedUpload {
    upload: Box<dyn Upload>,
    ledger: Arc<Ledger>,
    location: String,
}

#[async_trait]
impl Upload for StagedUpload {
    async fn append(&mut self, content: Bytes) -> Result<()> {
        self.ledger.add(&self.location, content.len())?;
        self.upload.append(content).await
    }

    async fn finish(self: Box<Self>) -> Result<()> {
        self.upload.finish().await
    }
}
