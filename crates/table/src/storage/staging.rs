//! Keeps track of the files that one run of a statement writes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use parking_lot::Mutex;

use super::{Storage, Upload};
use crate::{Error, Result};

const CONCURRENT_DELETES: usize = 16;

#[derive(Debug)]
pub(crate) struct Staging {
    storage: Arc<dyn Storage>,
    ledger: Arc<Ledger>,
}

/// The size of each file, by location; `None` once the files have been discarded.
#[derive(Debug)]
struct Ledger(Mutex<Option<HashMap<String, u64>>>);

impl Staging {
    pub(crate) fn new(storage: Arc<dyn Storage>) -> Self {
        Self { storage, ledger: Arc::new(Ledger(Mutex::new(Some(HashMap::new())))) }
    }

    pub(crate) fn bytes_written(&self) -> u64 {
        self.ledger.0.lock().iter().flat_map(HashMap::values).sum()
    }

    /// Deletes every file, and refuses more from tasks that have not stopped yet. A file that
    /// cannot be deleted is an orphan that no snapshot names, and does no harm.
    pub(crate) async fn discard(&self) {
        let files = self.ledger.0.lock().take().unwrap_or_default();
        let delete = |location: String| async move {
            if let Err(error) = self.storage.delete(&location).await {
                tracing::warn!("left an uncommitted file behind: {error}");
            }
        };
        futures::stream::iter(files.into_keys())
            .for_each_concurrent(CONCURRENT_DELETES, delete)
            .await;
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
    async fn read(&self, location: &str) -> Result<Bytes> {
        self.storage.read(location).await
    }

    async fn read_ranges(&self, location: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.storage.read_ranges(location, ranges).await
    }

    async fn create(&self, location: &str) -> Result<Box<dyn Upload>> {
        self.ledger.add(location, 0)?;
        let upload = self.storage.create(location).await?;
        let ledger = self.ledger.clone();
        Ok(Box::new(StagedUpload { upload, ledger, location: location.to_owned() }))
    }

    async fn write(&self, location: &str, content: Bytes) -> Result<()> {
        self.ledger.add(location, content.len())?;
        self.storage.write(location, content).await
    }

    async fn delete(&self, location: &str) -> Result<()> {
        self.storage.delete(location).await?;
        if let Some(files) = self.ledger.0.lock().as_mut() {
            files.remove(location);
        }
        Ok(())
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.storage.list(folder).await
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
