//! The HTTP clients under `object_store`. Its own errors hide the status, and quote URLs and whole
//! replies, where stores echo credentials. So a refusal becomes an error of ours down here.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

const MAX_REPLY_BYTES: usize = 16 << 10;
const CONCURRENT_REQUESTS: usize = 128;
/// A longer body is left for the caller to read, or to drop.
pub(crate) const MAX_BODY_BYTES: u64 = 16 << 20;

/// Keeps a pool of connections for each set of client options, whatever the credentials.
#[derive(Clone)]
pub(crate) struct Transport {
    clients: Arc<Mutex<HashMap<String, HttpClient>>>,
    turns: Arc<Semaphore>,
}

/// A reply that is no success.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub status: u16,
    /// Such as `SlowDown`. The reply to a HEAD has none.
    pub code: String,
    pub message: String,
    /// Where S3 says that the bucket is.
    pub region: Option<String>,
}

#[derive(Clone, Debug)]
struct Service {
    client: HttpClient,
    turns: Arc<Semaphore>,
}

impl Transport {
    pub fn new() -> Self {
        Self { clients: Arc::default(), turns: Arc::new(Semaphore::new(CONCURRENT_REQUESTS)) }
    }
}

impl HttpConnector for Transport {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let (mut clients, key) = (self.clients.lock(), format!("{options:?}"));
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let client = ReqwestConnector::default().connect(options)?;
        let client = HttpClient::new(Service { client, turns: self.turns.clone() });
        clients.insert(key, client.clone());
        Ok(client)
    }
}

#[async_trait]
impl HttpService for Service {
    /// In a task of its own, so that a caller that is busy elsewhere holds no turn and no socket.
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut task = JoinSet::new();
        task.spawn(self.clone().exchange(request));
        let ended = task.join_next().await.and_then(Result::ok);
        let cut_short = || std::io::Error::other("the request was cut short");
        ended.unwrap_or_else(|| Err(HttpError::new(HttpErrorKind::Unknown, cut_short())))
    }
}

impl Service {
    async fn exchange(self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let _turn = self.turns.acquire().await;
        let (head, body) = self.client.execute(request).await?.into_parts();
        let header = |name: &str| head.headers.get(name)?.to_str().ok();
        if head.status.is_success() {
            let length = header("content-length").and_then(|it| it.parse().ok());
            let body =
                if length > Some(MAX_BODY_BYTES) { body } else { body.bytes().await?.into() };
            return Ok(HttpResponse::from_parts(head, body));
        }
        let (mut chunks, mut reply) = (body.bytes_stream(), Vec::new());
        while reply.len() < MAX_REPLY_BYTES
            && let Some(Ok(chunk)) = chunks.next().await
        {
            reply.extend_from_slice(&chunk);
        }
        let reply = String::from_utf8_lossy(&reply);
        let code = element(&reply, "Code").or(header("x-ms-error-code")).or(oauth_error(&reply));
        let refusal = Refusal {
            status: head.status.as_u16(),
            code: code.unwrap_or_default().to_owned(),
            message: element(&reply, "Message").unwrap_or_default().to_owned(),
            region: header("x-amz-bucket-region").or(element(&reply, "Region")).map(str::to_owned),
        };
        // Only `object_store` knows whether it asked for a file, or for a token.
        if refusal.status == 404 && !refusal.lacks_bucket() {
            return Ok(HttpResponse::from_parts(head, String::new().into()));
        }
        Err(HttpError::new(HttpErrorKind::Unknown, refusal))
    }
}

impl Refusal {
    pub fn lacks_bucket(&self) -> bool {
        matches!(self.code.as_str(), "NoSuchBucket" | "ContainerNotFound")
    }
}

/// The first line of its text.
fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    xml.split_once(&format!("<{name}>"))?.1.split(['<', '\n', '\r']).next()
}

fn oauth_error(json: &str) -> Option<&str> {
    let value = json.split_once("\"error\"")?.1.trim_start_matches([':', ' ']);
    value.strip_prefix('"')?.split('"').next()
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let answer = format!("{} {}", self.status, self.code);
        write!(f, "the server answered {}", answer.trim_end())?;
        if self.message.is_empty() { Ok(()) } else { write!(f, ": {}", self.message) }
    }
}

impl std::error::Error for Refusal {}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Transport")
    }
}
