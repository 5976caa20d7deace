//! Writing a file: in one request if it is small, otherwise in parts while it is being made.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use object_store::multipart::PartId;
use object_store::path::Path;
use object_store::{MultipartId, PutMode};
use rowmark_table::{Error, Reservation, Result, Upload};
use tokio::task::JoinSet;

use super::Bucket;
use crate::address::{Address, Cloud};

/// The same for every part but the last, as some stores demand. S3 takes 10,000 of them.
pub(super) const PART_BYTES: usize = 8 << 20;

/// Holds less than one part. Those under way are bounded for the whole session.
pub(crate) struct ObjectUpload {
    target: Arc<Target>,
    buffer: Vec<u8>,
    held: Reservation,
    size: u64,
    id: Option<MultipartId>,
    sending: JoinSet<Result<(usize, PartId)>>,
    sent: Vec<(usize, PartId)>,
}

struct Target {
    bucket: Arc<Bucket>,
    location: String,
    key: Path,
}

impl Target {
    fn address(&self) -> Address<'_> {
        Address {
            location: &self.location,
            bucket: self.bucket.name.clone(),
            key: self.key.clone(),
        }
    }
}

impl ObjectUpload {
    pub fn new(bucket: Arc<Bucket>, file: Address<'_>) -> Self {
        Self {
            held: bucket.shared.memory.reserve(PART_BYTES),
            target: Arc::new(Target { bucket, location: file.location.to_owned(), key: file.key }),
            buffer: Vec::new(),
            size: 0,
            id: None,
            sending: JoinSet::new(),
            sent: Vec::new(),
        }
    }

    async fn start(&mut self) -> Result<MultipartId> {
        if let Some(id) = &self.id {
            return Ok(id.clone());
        }
        let Target { bucket, location, key } = self.target.as_ref();
        let start = bucket
            .request("write", location, |store| async move { store.create_multipart(key).await });
        let id = start.await?;
        // Azure has no upload to abort, and drops unused blocks by itself.
        if bucket.name.cloud != Cloud::Azure {
            bucket.shared.unfinished.lock().insert(location.clone(), id.clone());
        }
        Ok(self.id.insert(id).clone())
    }

    async fn send_buffer(&mut self) -> Result<()> {
        let (id, target) = (self.start().await?, self.target.clone());
        let permit = target.bucket.shared.parts.clone().acquire_owned().await;
        while let Some(outcome) = self.sending.try_join_next() {
            self.sent.push(outcome.map_err(Error::internal)??);
        }
        let index = self.sent.len() + self.sending.len();
        let content = Bytes::from(std::mem::take(&mut self.buffer));
        let held =
            std::mem::replace(&mut self.held, target.bucket.shared.memory.reserve(PART_BYTES));
        self.sending.spawn(async move {
            let _until_sent = (permit, held);
            let (Target { bucket, location, key }, id) = (target.as_ref(), &id);
            let part = bucket.request("write", location, |store| {
                let content = content.clone();
                async move { store.put_part(key, id, index, content.into()).await }
            });
            Ok((index, part.await?))
        });
        Ok(())
    }

    async fn complete(&mut self, id: &MultipartId) -> Result<()> {
        if !self.buffer.is_empty() {
            self.send_buffer().await?;
        }
        while let Some(outcome) = self.sending.join_next().await {
            self.sent.push(outcome.map_err(Error::internal)??);
        }
        self.sent.sort_by_key(|(index, _)| *index);
        let Target { bucket, location, key } = self.target.as_ref();
        let completion = bucket.request("write", location, |store| {
            let parts = self.sent.iter().map(|(_, part)| part.clone()).collect();
            async move { store.complete_multipart(key, id, parts).await }
        });
        // After a try whose reply was lost, the next finds no upload to complete.
        if let Err(failure) = completion.await
            && bucket.size(&self.target.address()).await.ok() != Some(self.size)
        {
            return Err(Error::unavailable(failure.error.message()));
        }
        bucket.shared.unfinished.lock().remove(location);
        Ok(())
    }
}

#[async_trait]
impl Upload for ObjectUpload {
    async fn append(&mut self, mut content: Bytes) -> Result<()> {
        self.size += content.len() as u64;
        while !content.is_empty() {
            let fits = content.split_to(content.len().min(PART_BYTES - self.buffer.len()));
            let wanted = (self.buffer.len() + fits.len()).next_power_of_two();
            self.held.resize(wanted);
            self.buffer.reserve_exact(wanted - self.buffer.len());
            self.buffer.extend_from_slice(&fits);
            if self.buffer.len() == PART_BYTES {
                self.send_buffer().await?;
            }
        }
        Ok(())
    }

    async fn finish(mut self: Box<Self>) -> Result<()> {
        if let Some(id) = self.id.clone() {
            return self.complete(&id).await;
        }
        let content = std::mem::take(&mut self.buffer).into();
        Ok(self.target.bucket.put(&self.target.address(), content, PutMode::Overwrite).await?)
    }
}

impl Drop for ObjectUpload {
    fn drop(&mut self) {
        let target = self.target.clone();
        if target.bucket.shared.unfinished.lock().contains_key(&target.location)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move { target.bucket.abort_upload(&target.address()).await });
        }
    }
}

impl Bucket {
    /// Names are unique, so the put needs no condition, and can be repeated.
    pub async fn write(self: Arc<Self>, file: Address<'_>, content: Bytes) -> Result<()> {
        if content.len() <= PART_BYTES {
            return Ok(self.put(&file, content, PutMode::Overwrite).await?);
        }
        let mut upload = Box::new(ObjectUpload::new(self, file));
        upload.append(content).await?;
        upload.finish().await
    }

    /// Also part of deleting a file: a failed statement waits for that, but not for a `drop`.
    pub(super) async fn abort_upload(&self, file: &Address<'_>) {
        let id = self.shared.unfinished.lock().get(file.location).cloned();
        let Some(id) = &id else { return };
        let abort = self.request("abort the upload of", file.location, |store| async move {
            match store.abort_multipart(&file.key, id).await {
                Err(object_store::Error::NotFound { .. }) => Ok(()),
                outcome => outcome,
            }
        });
        if let Err(failure) = abort.await {
            tracing::warn!("left parts of a file behind: {}", failure.error);
        }
        self.shared.unfinished.lock().remove(file.location);
    }
}
