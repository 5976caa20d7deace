//! Everything outside the program, injected so that tests can fail and reorder it.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use uuid::Uuid;

use crate::{Cache, LocalStorage, Memory, Queues, Storage, Workers};

#[derive(Clone, Debug)]
pub struct Environment {
    pub storage: Arc<dyn Storage>,
    pub clock: Arc<dyn Clock>,
    pub ids: Arc<dyn Ids>,
    pub workers: Workers,
    pub cache: Arc<Cache>,
    pub memory: Arc<Memory>,
    pub queues: Arc<Queues>,
}

#[async_trait]
pub trait Clock: Debug + Send + Sync {
    /// Milliseconds since the epoch.
    fn now_ms(&self) -> i64;

    async fn sleep(&self, duration: Duration);
}

pub trait Ids: Debug + Send + Sync {
    fn random(&self) -> u64;

    fn uuid(&self) -> Uuid {
        let bits = u128::from(self.random()) << 64 | u128::from(self.random());
        uuid::Builder::from_random_bytes(bits.to_be_bytes()).into_uuid()
    }
}

impl Environment {
    /// The local disk, the system clock, real randomness and the machine's memory.
    pub fn system() -> Self {
        Self::with_memory_limit(Memory::default_limit())
    }

    /// Like [`system`](Self::system), within `bytes` of memory.
    pub fn with_memory_limit(bytes: u64) -> Self {
        let memory = Memory::new(bytes);
        Self {
            storage: Arc::new(LocalStorage),
            clock: Arc::new(System),
            ids: Arc::new(System),
            workers: Workers::Pool,
            cache: Arc::new(Cache::new(memory.for_cache() as u64)),
            memory: Arc::new(memory),
            queues: Arc::default(),
        }
    }
}

#[derive(Debug)]
struct System;

#[async_trait]
#[expect(clippy::disallowed_methods, reason = "this is the real clock")]
impl Clock for System {
    fn now_ms(&self) -> i64 {
        chrono::Utc::now().timestamp_millis()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

#[expect(clippy::disallowed_methods, reason = "this is the real source of randomness")]
impl Ids for System {
    fn random(&self) -> u64 {
        rand::random()
    }
}
