//! A disk and a catalog that a test can make misbehave, and a clock and ids that never vary.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::BoxFuture;
use rowmark_delta::Registration;
use rowmark_table::{Attempt, Clock, Error, Ids, Listed, LocalStorage, Result, Storage, Upload};

pub const START_MS: i64 = 1_700_000_000_000;

/// What the disk does with the next file that is published.
pub enum Mishap {
    /// Something else happens first.
    Before(BoxFuture<'static, ()>),
    /// The file appears, something else happens, and then this is the answer.
    After(BoxFuture<'static, ()>, Attempt),
    /// The request never arrives, something else happens, and no answer comes.
    Dropped(BoxFuture<'static, ()>),
    Refused,
}

#[derive(Default)]
pub struct Disk {
    pub mishaps: Mutex<VecDeque<Mishap>>,
    /// The content of every file that was to be published.
    pub requests: Mutex<Vec<Bytes>>,
    /// The names of the files that were read whole.
    pub reads: Mutex<Vec<String>>,
    /// The names that listings leave out.
    pub unlisted: Mutex<Vec<String>>,
    /// What happens after each of the next listings.
    pub after_listings: Mutex<VecDeque<BoxFuture<'static, ()>>>,
}

impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Disk")
    }
}

#[async_trait]
impl Storage for Disk {
    async fn read(&self, location: &str) -> Result<Bytes> {
        self.reads.lock().unwrap().push(location.rsplit('/').next().unwrap().into());
        LocalStorage.read(location).await
    }

    async fn read_ranges(&self, location: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        LocalStorage.read_ranges(location, ranges).await
    }

    async fn create(&self, location: &str) -> Result<Box<dyn Upload>> {
        LocalStorage.create(location).await
    }

    async fn publish(&self, location: &str, content: Bytes) -> Result<Attempt> {
        self.requests.lock().unwrap().push(content.clone());
        let publish = LocalStorage.publish(location, content);
        let mishap = self.mishaps.lock().unwrap().pop_front();
        match mishap {
            None => publish.await,
            Some(Mishap::Before(event)) => {
                event.await;
                publish.await
            }
            Some(Mishap::After(event, answer)) => {
                assert!(matches!(publish.await, Ok(Attempt::Committed)));
                event.await;
                Ok(answer)
            }
            Some(Mishap::Dropped(event)) => {
                event.await;
                Ok(silence())
            }
            Some(Mishap::Refused) => Err(Error::unavailable("the disk refuses")),
        }
    }

    async fn replace(&self, location: &str, content: Bytes) -> Result<()> {
        LocalStorage.replace(location, content).await
    }

    async fn delete(&self, location: &str) -> Result<()> {
        LocalStorage.delete(location).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        LocalStorage.list(folder).await
    }

    async fn list_from(&self, folder: &str, first: &str) -> Result<Vec<Listed>> {
        let mut files = LocalStorage.list_from(folder, first).await?;
        files.retain(|file| !self.unlisted.lock().unwrap().contains(&file.name));
        let event = self.after_listings.lock().unwrap().pop_front();
        event.unwrap_or_else(nothing).await;
        Ok(files)
    }
}

pub fn silence() -> Attempt {
    Attempt::Unknown(Error::unavailable("no answer"))
}

pub fn nothing() -> BoxFuture<'static, ()> {
    Box::pin(async {})
}

/// One name in a catalog.
#[derive(Debug, Default)]
pub struct Name {
    pub is_ours: AtomicBool,
    pub is_anothers: AtomicBool,
    /// The next listing fails after the first commit, and gives no answer.
    pub fails_once: AtomicBool,
}

#[async_trait]
impl Registration for Name {
    async fn is_listed(&self) -> Result<bool> {
        Ok(self.is_ours.load(Ordering::SeqCst) || self.is_anothers.load(Ordering::SeqCst))
    }

    async fn list_with(&self, first_commit: BoxFuture<'_, Result<Attempt>>) -> Result<Attempt> {
        if self.is_anothers.load(Ordering::SeqCst) {
            return Ok(Attempt::Lost);
        }
        let attempt = first_commit.await?;
        if matches!(attempt, Attempt::Committed) {
            if self.fails_once.swap(false, Ordering::SeqCst) {
                return Ok(silence());
            }
            self.is_ours.store(true, Ordering::SeqCst);
        }
        Ok(attempt)
    }
}

/// The clock stands still until a test moves it, and sleeping takes no time.
#[derive(Debug, Default)]
pub struct Ticker {
    pub elapsed_ms: AtomicI64,
    draws: AtomicU64,
}

#[async_trait]
impl Clock for Ticker {
    fn now_ms(&self) -> i64 {
        START_MS + self.elapsed_ms.load(Ordering::Relaxed)
    }

    async fn sleep(&self, _: Duration) {}
}

impl Ids for Ticker {
    fn random(&self) -> u64 {
        (self.draws.fetch_add(1, Ordering::Relaxed) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}
