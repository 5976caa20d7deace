//! One statement's way to everything outside it: storage, catalog, clock and ids.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rowmark_iceberg::{MetadataFile, MetadataStore};
use rowmark_table::{
    Attempt, Cache, Clock, Environment, Error, Ids, Listed, Result, Storage, Stored, Upload,
    Workers,
};
use tokio::sync::oneshot;

use crate::store::{Call, Reply, Store};

#[derive(Debug, Default)]
pub struct World {
    pub store: Mutex<Store>,
    pub now_ms: AtomicI64,
    /// Calls whose fate is yet to be drawn.
    pub requests: Mutex<Vec<Request>>,
}

#[derive(Debug)]
pub struct Request {
    pub statement: usize,
    pub call: Call,
    pub caller: oneshot::Sender<Reply>,
}

#[derive(Debug)]
pub struct Link {
    world: Arc<World>,
    /// The auditor has none: its calls take no time, and never fail.
    statement: Option<usize>,
    ids: Mutex<SmallRng>,
}

impl World {
    pub fn now_ms(&self) -> i64 {
        self.now_ms.load(Ordering::Relaxed)
    }

    pub fn apply(&self, call: &Call) -> Reply {
        self.store.lock().apply(call, self.now_ms())
    }
}

impl Link {
    pub fn new(world: &Arc<World>, statement: Option<usize>, seed: u64) -> Arc<Self> {
        let ids = Mutex::new(SmallRng::seed_from_u64(seed));
        Arc::new(Self { world: world.clone(), statement, ids })
    }

    pub fn environment(self: &Arc<Self>, cache: Arc<Cache>) -> Environment {
        static SYSTEM: LazyLock<Environment> = LazyLock::new(Environment::system);
        let mut env = SYSTEM.clone();
        (env.storage, env.clock, env.ids) = (self.clone(), self.clone(), self.clone());
        (env.workers, env.cache, env.queues) = (Workers::Caller, cache, Arc::default());
        env
    }

    async fn call(&self, call: Call) -> Reply {
        let Some(statement) = self.statement else { return self.world.apply(&call) };
        let (caller, reply) = oneshot::channel();
        self.world.requests.lock().push(Request { statement, call, caller });
        reply.await.unwrap_or(Reply::Silence)
    }

    async fn change(&self, location: &str, call: Call) -> Result<()> {
        match self.call(call).await {
            Reply::Done | Reply::Missing => Ok(()),
            other => Err(failure(location, &other)),
        }
    }

    async fn attempt(&self, location: &str, call: Call) -> Result<Attempt> {
        match self.call(call).await {
            Reply::Done => Ok(Attempt::Committed),
            Reply::Taken => Ok(Attempt::Lost),
            Reply::Silence => Ok(Attempt::Unknown(failure(location, &Reply::Silence))),
            other => Err(failure(location, &other)),
        }
    }
}

pub fn empty_cache() -> Arc<Cache> {
    Arc::new(Cache::new(64 << 20))
}

fn failure(location: &str, reply: &Reply) -> Error {
    match reply {
        Reply::Missing => Error::not_found(format!("{location} does not exist")),
        other => Error::unavailable(format!("{location}: {other}")),
    }
}

#[async_trait]
impl Storage for Link {
    async fn read(&self, location: &str) -> Result<Bytes> {
        match self.call(Call::Read(location.into())).await {
            Reply::Content(content) => Ok(content),
            other => Err(failure(location, &other)),
        }
    }

    async fn read_ranges(&self, location: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let content = self.read(location).await?;
        if ranges.iter().any(|range| range.end > content.len() as u64) {
            return Err(Error::corrupt(location, "it is cut short"));
        }
        Ok(ranges.iter().map(|it| content.slice(it.start as usize..it.end as usize)).collect())
    }

    async fn create(&self, location: &str) -> Result<Box<dyn Upload>> {
        panic!("{location} is streamed, which only the engine does")
    }

    async fn write(&self, location: &str, content: Bytes) -> Result<()> {
        self.change(location, Call::Write(location.into(), content)).await
    }

    async fn publish(&self, location: &str, content: Bytes) -> Result<Attempt> {
        self.attempt(location, Call::Publish(location.into(), content)).await
    }

    async fn replace(&self, location: &str, content: Bytes) -> Result<()> {
        self.write(location, content).await
    }

    async fn delete(&self, location: &str) -> Result<()> {
        self.change(location, Call::Delete(location.into())).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.walk(folder).await?.into_iter().map(|it| it.location).collect())
    }

    async fn list_from(&self, folder: &str, first: &str) -> Result<Vec<Listed>> {
        let listed = |Stored { location, size, modified_ms, .. }| Listed {
            name: location[folder.len() + 1..].to_owned(),
            size,
            modified_ms,
        };
        let files = self.walk(folder).await?.into_iter().map(listed);
        Ok(files.filter(|it| !it.name.contains('/') && it.name.as_str() >= first).collect())
    }

    async fn walk(&self, folder: &str) -> Result<Vec<Stored>> {
        match self.call(Call::List { folder: folder.into(), began_ms: self.now_ms() }).await {
            Reply::Files(files) => Ok(files),
            other => Err(failure(folder, &other)),
        }
    }
}

#[async_trait]
impl MetadataStore for Link {
    async fn current(&self) -> Result<Option<String>> {
        match self.call(Call::Current).await {
            Reply::Pointer(location) => Ok(Some(location)),
            Reply::Missing => Ok(None),
            other => Err(failure("the catalog", &other)),
        }
    }

    async fn swap(&self, base: Option<&MetadataFile>, next: &MetadataFile) -> Result<Attempt> {
        let (base, next) = (base.map(|it| it.location().into()), next.location().into());
        self.attempt("the catalog", Call::Swap { base, next }).await
    }
}

#[async_trait]
impl Clock for Link {
    fn now_ms(&self) -> i64 {
        self.world.now_ms()
    }

    async fn sleep(&self, duration: Duration) {
        self.call(Call::Sleep(duration.as_millis() as i64)).await;
    }
}

impl Ids for Link {
    fn random(&self) -> u64 {
        self.ids.lock().random()
    }
}
