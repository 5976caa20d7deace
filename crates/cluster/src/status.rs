//! What a scheduler tells of itself, beside Ballista's own protocol. Every later version must still
//! give `version` here, so that a mismatch is an error that says so.

use std::time::Duration;

use rowmark_engine::VERSION;
use rowmark_table::{Error, Result};
use serde::{Deserialize, Serialize};
use url::Url;

pub(crate) const PATH: &str = "/rowmark/status";
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub(crate) struct Status {
    pub version: String,
    #[serde(default)]
    pub executors: usize,
    #[serde(default)]
    pub cores: usize,
    #[serde(default)]
    pub running_jobs: usize,
}

/// Where a scheduler listens.
#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
    pub url: String,
}

impl Address {
    /// The error does not repeat the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self> {
        let is_bare = |url: &Url| {
            let rest = [
                url.username(),
                url.password().unwrap_or_default(),
                url.query().unwrap_or_default(),
            ];
            url.scheme() == "http" && url.path() == "/" && rest.concat().is_empty()
        };
        let parts = Url::parse(text).ok().filter(is_bare);
        let parts =
            parts.and_then(|url| Some((url.host_str()?.to_owned(), url.port_or_known_default()?)));
        let (host, port) = parts.ok_or_else(|| {
            Error::invalid("a scheduler's address is written as in http://127.0.0.1:50050")
        })?;
        Ok(Self { url: format!("http://{host}:{port}"), host, port })
    }

    /// Fails unless it is a scheduler of this version.
    pub async fn status(&self) -> Result<Status> {
        let url = &self.url;
        let reply = self.get(PATH)?.timeout(PATIENCE).send().await;
        let status: Status =
            reply.map_err(|error| self.unreachable(&error))?.json().await.map_err(|_| {
                Error::unavailable(format!("what listens at {url} is no scheduler of rowmark"))
            })?;
        if status.version != VERSION {
            let message = format!(
                "the scheduler at {url} is rowmark {}, and this is {VERSION}",
                status.version
            );
            return Err(Error::unavailable(message)
                .with_hint("a driver, its scheduler and the executors need the same version"));
        }
        Ok(status)
    }

    /// On a connection of its own, and through no proxy.
    pub fn get(&self, path: &str) -> Result<reqwest::RequestBuilder> {
        let client = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false);
        Ok(client.build().map_err(Error::internal)?.get(format!("{}{path}", self.url)))
    }

    pub fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let cause = std::iter::successors(Some(error), |it| it.source()).last().unwrap_or(error);
        Error::unavailable(format!("cannot reach the scheduler at {}: {cause}", self.url))
            .with_hint("`rowmark cluster scheduler` starts one")
    }
}
