//! A catalog that a test can make misbehave, and a clock and ids that never vary.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use rowmark_iceberg::{MetadataFile, MetadataStore};
use rowmark_table::{Attempt, Clock, Error, Ids, Result};

/// What the catalog does with the next swap.
pub enum Mishap {
    /// Something else happens first.
    Before(BoxFuture<'static, ()>),
    /// It swaps, something else happens, and then this is the answer.
    After(BoxFuture<'static, ()>, Attempt),
    /// The request never arrives, something else happens, and no answer comes.
    Dropped(BoxFuture<'static, ()>),
    Refused,
}

#[derive(Default)]
pub struct Store {
    pub pointer: Mutex<Option<String>>,
    pub mishaps: Mutex<VecDeque<Mishap>>,
    /// The metadata file of every swap that was asked for.
    pub requests: Mutex<Vec<String>>,
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Store")
    }
}

#[async_trait]
impl MetadataStore for Store {
    async fn current(&self) -> Result<Option<String>> {
        Ok(self.pointer.lock().unwrap().clone())
    }

    async fn swap(&self, base: Option<&MetadataFile>, next: &MetadataFile) -> Result<Attempt> {
        self.requests.lock().unwrap().push(next.location().into());
        let swap = || {
            let mut pointer = self.pointer.lock().unwrap();
            if pointer.as_deref() != base.map(MetadataFile::location) {
                return Attempt::Lost;
            }
            *pointer = Some(next.location().into());
            Attempt::Committed
        };
        let mishap = self.mishaps.lock().unwrap().pop_front();
        match mishap {
            None => Ok(swap()),
            Some(Mishap::Before(event)) => {
                event.await;
                Ok(swap())
            }
            Some(Mishap::After(event, answer)) => {
                assert!(matches!(swap(), Attempt::Committed));
                event.await;
                Ok(answer)
            }
            Some(Mishap::Dropped(event)) => {
                event.await;
                Ok(silence())
            }
            Some(Mishap::Refused) => Err(Error::unavailable("the catalog refuses")),
        }
    }
}

pub fn silence() -> Attempt {
    Attempt::Unknown(Error::unavailable("no answer"))
}

/// Each look at the clock takes a second, and sleeping takes no time.
#[derive(Debug, Default)]
pub struct Ticker {
    seconds: AtomicI64,
    draws: AtomicU64,
}

#[async_trait]
impl Clock for Ticker {
    fn now_ms(&self) -> i64 {
        1_700_000_000_000 + 1000 * self.seconds.fetch_add(1, Ordering::Relaxed)
    }

    async fn sleep(&self, _: Duration) {}
}

impl Ids for Ticker {
    fn random(&self) -> u64 {
        (self.draws.fetch_add(1, Ordering::Relaxed) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}
