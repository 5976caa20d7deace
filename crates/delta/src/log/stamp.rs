//! Telling that a version is still the one that we read. Its number cannot: a table may be deleted
//! and created again, and old commits are cleaned away.

use bytes::Bytes;
use rowmark_table::{Listed, Result};

use super::{Listing, Log, commit_name, is_damage};

/// Enough for the time and the id with which writers begin a commit.
const OPENING_BYTES: usize = 2048;

/// What recognises the log entry of one version.
#[derive(Clone, Debug)]
pub(crate) struct Stamp {
    file: Listed,
    opening: Bytes,
}

impl Stamp {
    pub async fn take(log: &Log, listing: &Listing, version: i64) -> Result<Self> {
        let Some(file) = listing.entry(version) else {
            let content = log.read_needed(&log.commit_location(version)).await?;
            return Ok(Self::of_commit(version, &content));
        };
        let opening = read_opening(log, file).await?;
        Ok(Self { file: file.clone(), opening })
    }

    pub fn of_commit(version: i64, content: &[u8]) -> Self {
        let size = content.len() as u64;
        let opening = Bytes::copy_from_slice(content.get(..OPENING_BYTES).unwrap_or(content));
        Self { file: Listed { name: commit_name(version), size, modified_ms: None }, opening }
    }

    /// Whether the entry is still there, and begins as it did.
    pub async fn holds(&self, log: &Log) -> Result<bool> {
        match read_opening(log, &self.file).await {
            Err(error) if is_damage(&error) => Ok(false),
            opening => Ok(opening? == self.opening),
        }
    }

    /// Whether a listing shows the entry unchanged.
    pub fn matches(&self, listed: Option<&Listed>) -> bool {
        let Listed { name, size, modified_ms } = &self.file;
        listed.is_some_and(|it| {
            it.name == *name
                && it.size == *size
                && (modified_ms.is_none() || it.modified_ms == *modified_ms)
        })
    }
}

async fn read_opening(log: &Log, file: &Listed) -> Result<Bytes> {
    let range = 0..file.size.min(OPENING_BYTES as u64);
    let location = log.location_of(&file.name);
    Ok(log.env.storage.read_ranges(&location, &[range]).await?.concat().into())
}
