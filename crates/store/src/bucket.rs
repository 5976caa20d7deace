//! Requests to one bucket, tried again with back-off and with new credentials.

mod delete;
mod list;
mod publish;
mod read;
mod upload;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use object_store::MultipartId;
use rowmark_table::{Clock, Environment, Error, Ids, Memory, Result};
use tokio::sync::{Mutex, Semaphore};

use crate::address::BucketName;
use crate::client::{Backend, Client, renewal_time};
use crate::failure::{Cause, Failure, describe};
use crate::options::{self, Options, Settings};
use crate::transport::Transport;
pub(crate) use upload::ObjectUpload;

/// Of all uploads together, unless they would take more than a sixteenth of the memory.
const CONCURRENT_PARTS: usize = 16;
const FIRST_PAUSE_MS: u64 = 100;
const LONGEST_PAUSE_MS: u64 = 15_000;
/// A server that has never answered is more likely misspelt than restarting.
const RETRIES_OF_FIRST_CONNECTION: u32 = 2;
const MAX_RENEWALS: u32 = 3;

/// Where new credentials come from when the old ones expire or are refused.
#[async_trait]
pub trait CredentialSource: Send + Sync {
    /// Under the names of Iceberg's FileIO properties.
    async fn fetch(&self) -> Result<Options>;
}

/// What a catalog said about a prefix.
pub(crate) struct Grant {
    pub options: Options,
    pub source: Option<Arc<dyn CredentialSource>>,
}

/// What the buckets of a session have in common.
pub(crate) struct Shared {
    pub clock: Arc<dyn Clock>,
    ids: Arc<dyn Ids>,
    memory: Arc<Memory>,
    transport: Transport,
    parts: Arc<Semaphore>,
    /// The endpoints and buckets that were seen to honour a conditional put.
    proven: Mutex<HashSet<(String, BucketName)>>,
    /// By location. Their parts cost money until they are completed or aborted.
    unfinished: parking_lot::Mutex<HashMap<String, MultipartId>>,
}

pub(crate) struct Bucket {
    name: BucketName,
    settings: Settings,
    grant: Option<Arc<Grant>>,
    shared: Arc<Shared>,
    /// The client in use, and when to replace it.
    current: Mutex<Option<(Arc<Client>, i64)>>,
    has_answered: AtomicBool,
}

impl Shared {
    pub fn new(env: &Environment) -> Self {
        let parts = (env.memory.limit() / 16 / upload::PART_BYTES).clamp(1, CONCURRENT_PARTS);
        Self {
            clock: env.clock.clone(),
            ids: env.ids.clone(),
            memory: env.memory.clone(),
            transport: Transport::new(),
            parts: Arc::new(Semaphore::new(parts)),
            proven: Mutex::default(),
            unfinished: parking_lot::Mutex::default(),
        }
    }
}

impl Bucket {
    pub fn new(
        name: BucketName,
        settings: Settings,
        grant: Option<Arc<Grant>>,
        shared: Arc<Shared>,
    ) -> Self {
        let (current, has_answered) = (Mutex::default(), AtomicBool::new(false));
        Self { name, settings, grant, shared, current, has_answered }
    }

    /// `send` must bear being done twice.
    async fn request<T, F>(
        &self,
        verb: &str,
        location: &str,
        send: impl Fn(Arc<dyn Backend>) -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let (mut retries, mut renewals, mut is_in_doubt, mut refused) = (0, 0, false, None);
        loop {
            let client = self.client(refused.take()).await.map_err(|error| {
                let error = error.context(format!("cannot {verb} {location}"));
                Failure { cause: Cause::Refused, is_in_doubt, error }
            })?;
            let outcome = send(client.store.clone()).await;
            let cause = outcome.as_ref().err().map(Cause::of);
            let is_answer = cause != Some(Cause::Unreached);
            let has_answered = self.has_answered.fetch_or(is_answer, Ordering::Relaxed) | is_answer;
            let error = match outcome {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let cause = Cause::of(&error);
            is_in_doubt |= cause.leaves_doubt();

            let may_renew = !client.is_static || self.source().is_some();
            let may_retry = retries < client.max_retries
                && (has_answered || retries < RETRIES_OF_FIRST_CONNECTION);
            if cause == Cause::Denied && may_renew && renewals < MAX_RENEWALS {
                (renewals, refused) = (renewals + 1, Some(client));
            } else if cause.may_pass() && may_retry {
                self.pause(retries).await;
                retries += 1;
            } else {
                let error = describe(&error, verb, location, &client.secrets);
                return Err(Failure { cause, is_in_doubt, error });
            }
        }
    }

    async fn pause(&self, retries: u32) {
        let longest_ms = (FIRST_PAUSE_MS << retries.min(16)).min(LONGEST_PAUSE_MS);
        let pause_ms = longest_ms - self.shared.ids.random() % (longest_ms / 2);
        self.shared.clock.sleep(Duration::from_millis(pause_ms)).await;
    }

    /// Many requests that are refused at once get one new client between them.
    async fn client(&self, refused: Option<Arc<Client>>) -> Result<Arc<Client>> {
        let mut current = self.current.lock().await;
        let now_ms = self.shared.clock.now_ms();
        let is_refused = |client| refused.as_ref().is_some_and(|it| Arc::ptr_eq(it, client));
        let usable = current.as_ref().filter(|(client, _)| !is_refused(client)).cloned();
        if let Some((client, _)) = usable.as_ref().filter(|(_, until_ms)| now_ms < *until_ms) {
            return Ok(client.clone());
        }
        let client = match (Box::pin(self.connect(current.is_some())).await, usable) {
            (Ok(client), _) => Arc::new(client),
            (Err(_), Some((old, _))) if old.expiry_ms > Some(now_ms) => old,
            (Err(error), _) => return Err(error),
        };
        *current = Some((client.clone(), renewal_time(now_ms, client.expiry_ms)));
        Ok(client)
    }

    async fn connect(&self, is_renewal: bool) -> Result<Client> {
        let mut settings = self.settings.clone();
        if let Some(grant) = &self.grant {
            settings = settings.with(&grant.options);
            let is_fresh = !is_renewal
                && settings.has_credentials_in(&grant.options)
                && settings.expiry_ms().is_none_or(|it| it > self.shared.clock.now_ms());
            if let Some(source) = self.source().filter(|_| !is_fresh) {
                // Whatever a catalog lacks, callers must not conclude that a file is missing.
                let fetched =
                    source.fetch().await.map_err(|it| Error::unavailable(it.to_string()))?;
                settings = settings.with(&options::of_catalog(&fetched));
            }
        }
        Client::new(&self.name, settings, &self.shared.transport).await
    }

    fn source(&self) -> Option<&dyn CredentialSource> {
        self.grant.as_ref()?.source.as_deref()
    }
}
