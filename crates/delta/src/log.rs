//! A table's `_delta_log` folder, and the files in it.

mod listing;
mod replay;
mod stamp;
pub(crate) mod trim;

use std::sync::Arc;

use bytes::Bytes;
use rowmark_table::{Environment, Error, ErrorKind, Result};
use serde::Deserialize;

use crate::Registration;
use crate::action::Actions;
pub(crate) use listing::{Checkpoint, Listing, version_of};
pub(crate) use stamp::Stamp;

pub(crate) const FOLDER: &str = "_delta_log";
pub(crate) const LAST_CHECKPOINT: &str = "_last_checkpoint";
pub(crate) const SIDECARS: &str = "_sidecars";
pub(crate) const CONCURRENT_READS: usize = 16;

/// What all states of one opened table share.
#[derive(Debug)]
pub(crate) struct Log {
    /// What messages call the table.
    pub name: String,
    /// The table's location, without a trailing slash.
    pub root: String,
    pub registration: Option<Arc<dyn Registration>>,
    pub env: Environment,
}

impl Log {
    pub fn new(
        name: &str,
        location: &str,
        registration: Option<Arc<dyn Registration>>,
        env: &Environment,
    ) -> Arc<Self> {
        let root = location.trim_end_matches('/').to_owned();
        Arc::new(Self { name: name.to_owned(), root, registration, env: env.clone() })
    }

    pub fn folder(&self) -> String {
        format!("{}/{FOLDER}", self.root)
    }

    pub fn location_of(&self, name: &str) -> String {
        format!("{}/{FOLDER}/{name}", self.root)
    }

    pub fn commit_location(&self, version: i64) -> String {
        self.location_of(&commit_name(version))
    }

    /// Whether a catalog once had the table under its name, and no longer does.
    pub async fn is_dropped(&self) -> Result<bool> {
        match &self.registration {
            Some(registration) => Ok(!registration.is_listed().await?),
            None => Ok(false),
        }
    }

    /// Whether there is a log, even a damaged one.
    pub async fn exists(&self) -> Result<bool> {
        Ok(self.hinted_checkpoint().await.is_some() || self.list(0).await?.has_traces)
    }

    /// The files of version `first` and later.
    pub async fn list(&self, first: i64) -> Result<Listing> {
        let files = self.env.storage.list_from(&self.folder(), &format!("{first:020}")).await?;
        Ok(Listing::of(files))
    }

    /// Gives `read` a listing of the whole log. Any writer may cut off the log's beginning
    /// meanwhile, so a file that is missing shows damage only if the log still begins as it did.
    pub async fn despite_trimming<T, F: Future<Output = Result<T>>>(
        &self,
        read: impl Fn(Arc<Listing>) -> F,
    ) -> Result<T> {
        let mut listing = Arc::new(self.list(0).await?);
        loop {
            let error = match read(listing.clone()).await {
                Err(error) if is_damage(&error) => error,
                outcome => return outcome,
            };
            let now = self.list(0).await?;
            // An erasure may also delete a later checkpoint.
            let is_left = |version| now.checkpoints.iter().any(|it| it.version == version);
            if now.beginning() == listing.beginning()
                && listing.checkpoints.iter().all(|it| is_left(it.version))
            {
                return Err(error);
            }
            listing = Arc::new(now);
        }
    }

    /// Asks for the commit by its name, since a listing can miss a file.
    pub async fn commit_content(&self, version: i64) -> Result<Option<Bytes>> {
        match self.env.storage.read(&self.commit_location(version)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }

    pub async fn commit(&self, version: i64) -> Result<Actions> {
        self.json_actions(&commit_name(version), version).await
    }

    pub async fn commit_if_present(&self, version: i64) -> Result<Option<Actions>> {
        let Some(content) = self.commit_content(version).await? else { return Ok(None) };
        let location = self.commit_location(version);
        self.env.workers.run(move || Actions::parse(&content, &location, version).map(Some)).await
    }

    pub async fn json_actions(&self, name: &str, version: i64) -> Result<Actions> {
        let location = self.location_of(name);
        let content = self.read_needed(&location).await?;
        self.env.workers.run(move || Actions::parse(&content, &location, version)).await
    }

    /// Reads a file without which the log is not whole.
    pub async fn read_needed(&self, location: &str) -> Result<Bytes> {
        self.env.storage.read(location).await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => self.gap_at(location),
            _ => error,
        })
    }

    fn gap_at(&self, location: &str) -> Error {
        Error::corrupt(&format!("the log of {}", self.name), format!("{location} is missing"))
    }

    /// The version at which a listing may start. Whatever is wrong with it, it is only a hint.
    async fn hinted_checkpoint(&self) -> Option<i64> {
        #[derive(Deserialize)]
        struct Hint {
            version: i64,
        }
        let content = self.env.storage.read(&self.location_of(LAST_CHECKPOINT)).await.ok()?;
        serde_json::from_slice::<Hint>(&content).ok().map(|hint| hint.version.max(0))
    }
}

pub(crate) fn commit_name(version: i64) -> String {
    format!("{version:020}.json")
}

/// Whether a file is missing or unreadable for good, so that it is worth looking for another way.
pub(crate) fn is_damage(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::NotFound)
}
