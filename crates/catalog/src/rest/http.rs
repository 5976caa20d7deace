//! One request and its answer, and what a failure of either means.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::RETRY_AFTER;
use reqwest::{RequestBuilder, StatusCode, redirect, retry};
use rowmark_table::{Clock, Error, ErrorKind, Result};
use serde_json::Value;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(120);

/// The waits between the tries of a request that changes nothing.
const WAITS_MS: [u64; 4] = [50, 200, 800, 2000];
const MAX_WAIT: Duration = Duration::from_secs(30);

const MAX_COMPLAINT_CHARS: usize = 600;

/// A shorter value is more likely a word of the message than a secret.
const MIN_SECRET_BYTES: usize = 6;

pub(super) struct Http {
    pub client: reqwest::Client,
    pub clock: Arc<dyn Clock>,
    /// The catalog's.
    name: String,
    secrets: Vec<String>,
}

pub(super) struct Reply {
    pub status: StatusCode,
    body: Bytes,
    retry_after: Option<Duration>,
    /// What a message says of an answer that is not the expected one.
    summary: String,
}

impl Http {
    pub fn new(name: &str, secrets: Vec<String>, clock: Arc<dyn Clock>) -> Result<Self> {
        let client = reqwest::Client::builder()
            .user_agent(concat!("rowmark/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            // Either would send a commit again, and a redirect would take secrets elsewhere.
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .build()
            .map_err(|error| Error::unavailable(format!("cannot start an HTTP client: {error}")))?;
        Ok(Self { client, clock, name: name.into(), secrets })
    }

    /// Sends the request once. Without an answer, the error is [`ErrorKind::CommitUnknown`] unless
    /// the request cannot have arrived. `secrets` are those that only this request has.
    pub async fn exchange(&self, request: RequestBuilder, secrets: Vec<String>) -> Result<Reply> {
        let response = request.send().await.map_err(|error| self.silence(&error))?;
        let (status, server) = (response.status(), response.url().origin().ascii_serialization());
        let seconds =
            response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let body = response.bytes().await.map_err(|error| self.silence(&error))?;

        let mut summary = format!("the catalog {} at {server} answered {status}", self.name);
        if let Some(mut complaint) = (!status.is_success()).then(|| complaint(&body)).flatten() {
            for secret in
                self.secrets.iter().chain(&secrets).filter(|it| it.len() >= MIN_SECRET_BYTES)
            {
                complaint = complaint.replace(secret, "***");
            }
            summary += ": ";
            summary.extend(
                complaint
                    .chars()
                    .take(MAX_COMPLAINT_CHARS)
                    .map(|it| if it.is_control() { ' ' } else { it }),
            );
        }
        Ok(Reply { status, body, retry_after: seconds.map(Duration::from_secs), summary })
    }

    /// Repeats a request that changes nothing, while its failure may pass.
    pub async fn insisting<F>(&self, send: impl Fn() -> F) -> Result<Reply>
    where
        F: Future<Output = Result<Reply>>,
    {
        for wait in WAITS_MS.map(Duration::from_millis) {
            let asked = match send().await {
                Ok(reply) if reply.may_pass() => reply.asked_wait(),
                Err(error) if error.kind() == ErrorKind::CommitUnknown => Duration::ZERO,
                settled => return settled,
            };
            self.clock.sleep(asked.max(wait)).await;
        }
        send().await.map_err(|error| Error::unavailable(error.message()))
    }

    fn silence(&self, error: &reqwest::Error) -> Error {
        let causes = std::iter::successors(error.source(), |cause| (*cause).source());
        let cause = causes.last().map_or("it cannot be reached".into(), ToString::to_string);
        let server = error.url().map(|url| format!(" at {}", url.origin().ascii_serialization()));
        let message = format!(
            "the catalog {}{} gave no answer: {cause}",
            self.name,
            server.unwrap_or_default()
        );
        let is_unsent = error.is_connect() || error.is_builder();
        Error::new(
            if is_unsent { ErrorKind::Unavailable } else { ErrorKind::CommitUnknown },
            message,
        )
    }
}

impl Reply {
    /// The body of a success.
    pub fn json<'a, T: serde::Deserialize<'a>>(&'a self) -> Result<T> {
        self.check()?;
        // The parser's own message would quote the body, which can hold a secret.
        serde_json::from_slice(&self.body).map_err(|_| {
            Error::unavailable(format!("{}, but not with the JSON that was expected", self.summary))
                .with_hint("check the catalog's `uri`")
        })
    }

    pub fn check(&self) -> Result<()> {
        if self.status.is_success() { Ok(()) } else { Err(self.error()) }
    }

    pub fn error(&self) -> Error {
        let error = |kind| Error::new(kind, &self.summary);
        match self.status.as_u16() {
            400 | 409 | 422 => error(ErrorKind::InvalidInput),
            404 => error(ErrorKind::NotFound),
            405 | 406 | 501 => error(ErrorKind::Unsupported),
            401 | 403 | 419 => error(ErrorKind::Unavailable)
                .with_hint("check the catalog's credentials, and what they are allowed to do"),
            _ => error(ErrorKind::Unavailable),
        }
    }

    /// Before the request is sent again.
    pub fn asked_wait(&self) -> Duration {
        self.retry_after.unwrap_or_default().min(MAX_WAIT)
    }

    /// Whether the request certainly changed nothing.
    pub fn is_refusal(&self) -> bool {
        self.status.is_client_error() && self.status != StatusCode::REQUEST_TIMEOUT
    }

    fn may_pass(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 429 | 500 | 502..=504)
    }
}

/// In the words of Iceberg, OAuth2 or AWS.
fn complaint(body: &[u8]) -> Option<String> {
    let json: Value = serde_json::from_slice(body).ok()?;
    let places = ["/error/message", "/error_description", "/error", "/message", "/Message"];
    places.iter().find_map(|place| json.pointer(place)?.as_str()).map(str::to_owned)
}
