//! Files, by the locations that tables record for them.

mod confined;
mod local;
mod locations;
mod spellings;
mod staging;
mod walk;

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};

pub use confined::{Confined, Confinement};
pub use local::{LocalStorage, local_path};
pub use locations::{absolute_location, file_name, hadoop_checksum, is_remote, lies_within};
pub use spellings::{Normal, Spellings};
pub use staging::Staging;
pub use walk::{Stored, StoredKind};

use crate::{Attempt, Result};

const CONCURRENT_DELETES: usize = 16;

/// A location is an absolute path or a URL, taken literally: nothing in it is percent-decoded.
/// Every error names the location.
#[async_trait]
pub trait Storage: Debug + Send + Sync {
    async fn read(&self, location: &str) -> Result<Bytes>;

    /// A range past the end of the file is an error: the file was cut short.
    async fn read_ranges(&self, location: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>>;

    async fn size(&self, location: &str) -> Result<u64> {
        Ok(self.read(location).await?.len() as u64)
    }

    /// Whoever goes to the local disk by another way has to ask it too.
    fn confinement(&self) -> Option<Arc<Confinement>> {
        None
    }

    /// Drops any cached bytes of a file that may have been replaced.
    fn forget(&self, _location: &str) {}

    /// Takes charge of a file that another process has written on behalf of this storage's user.
    fn adopt(&self, _location: &str, _size: u64) {}

    /// Starts a file that must not exist yet. An object store does not check, so names are unique.
    async fn create(&self, location: &str) -> Result<Box<dyn Upload>>;

    /// Writes a whole new file, durably.
    async fn write(&self, location: &str, content: Bytes) -> Result<()> {
        let mut upload = self.create(location).await?;
        upload.append(content).await?;
        upload.finish().await
    }

    /// Makes a file appear whole and durably, unless its name is taken: that is [`Attempt::Lost`].
    /// Of several calls for one location, one at most wins. An error means that this one did not.
    async fn publish(&self, location: &str, content: Bytes) -> Result<Attempt>;

    /// Writes a file in place of any other. Readers see the old one or the new one, whole; a crash
    /// may lose both, so this is only for hints.
    async fn replace(&self, location: &str, content: Bytes) -> Result<()>;

    /// Deleting a file that does not exist succeeds.
    async fn delete(&self, location: &str) -> Result<()>;

    /// Tries every file, in any order. The outcomes are in the order of the locations.
    async fn delete_many(&self, locations: &[String]) -> Vec<Result<()>> {
        let deletes: Vec<_> = locations.iter().map(|location| self.delete(location)).collect();
        stream::iter(deletes).buffered(CONCURRENT_DELETES).collect().await
    }

    /// Every file below `folder`, at any depth, each spelt as `folder` plus the rest of its path.
    /// A folder that does not exist has none.
    async fn list(&self, folder: &str) -> Result<Vec<String>>;

    /// The files directly in `folder` whose names sort at or after `first`, in that order. One
    /// that appears meanwhile may be left out, even if a later one is not.
    async fn list_from(&self, folder: &str, first: &str) -> Result<Vec<Listed>>;

    /// Like [`list`](Self::list), with ages and folders if the store has them. A folder comes after
    /// all that is in it, and no link is followed.
    async fn walk(&self, folder: &str) -> Result<Vec<Stored>> {
        let ageless =
            |location| Stored { location, kind: StoredKind::File, size: 0, modified_ms: None };
        Ok(self.list(folder).await?.into_iter().map(ageless).collect())
    }

    /// Succeeds also if the folder is not empty, or not there.
    async fn delete_if_empty(&self, _folder: &str) -> Result<()> {
        Ok(())
    }
}

/// Also deletes the hidden checksum that Hadoop keeps beside a local file.
pub async fn delete_with_checksum(storage: &dyn Storage, location: &str) -> Result<()> {
    let checksum = hadoop_checksum(location);
    // It may have a name that is too long for any file.
    if !is_remote(location) && storage.size(&checksum).await.is_ok() {
        storage.delete(&checksum).await?;
    }
    storage.delete(location).await
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    /// Without the folder.
    pub name: String,
    pub size: u64,
    pub modified_ms: Option<i64>,
}

#[async_trait]
pub trait Upload: Send + Sync {
    async fn append(&mut self, content: Bytes) -> Result<()>;

    /// Once this returns, the file and its name survive a crash.
    async fn finish(self: Box<Self>) -> Result<()>;
}
