//! An OAuth2 access token that is replaced before it expires, and when it is refused.

use reqwest::header::HeaderMap;
use rowmark_table::{Error, Result};
use serde::Deserialize;
use tokio::sync::Mutex;

use super::http::Http;
use super::settings::ClientCredentials;

/// A token is replaced this long before its end, or after nine tenths of a short life.
const MARGIN_MS: i64 = 60_000;

pub(super) struct Tokens {
    credentials: ClientCredentials,
    /// The catalog's, if it is its own token server.
    headers: HeaderMap,
    /// Locked while one is fetched, so that requests share it.
    current: Mutex<Option<Token>>,
}

struct Token {
    text: String,
    stale_ms: Option<i64>,
}

#[derive(Deserialize)]
struct Issued {
    access_token: String,
    /// In seconds. Some servers send it as text.
    #[serde(default)]
    expires_in: serde_json::Value,
}

impl Tokens {
    pub fn new(credentials: ClientCredentials, headers: HeaderMap) -> Self {
        Self { credentials, headers, current: Mutex::default() }
    }

    pub async fn get(&self, http: &Http) -> Result<String> {
        let mut current = self.current.lock().await;
        let now_ms = http.clock.now_ms();
        let usable = current.take().filter(|it| it.stale_ms.is_none_or(|stale| now_ms < stale));
        let token = match usable {
            Some(token) => token,
            None => self.fetch(http, now_ms).await?,
        };
        Ok(current.insert(token).text.clone())
    }

    /// Leaves a token that another request has got since.
    pub async fn forget(&self, refused: &str) {
        self.current.lock().await.take_if(|token| token.text == refused);
    }

    async fn fetch(&self, http: &Http, now_ms: i64) -> Result<Token> {
        let ClientCredentials { server, form, .. } = &self.credentials;
        let ask = || {
            let request = http.client.post(server.clone()).headers(self.headers.clone()).form(form);
            http.exchange(request, Vec::new())
        };
        let issued = async {
            let issued: Issued = http.insisting(ask).await?.json()?;
            let seconds =
                issued.expires_in.as_i64().or_else(|| issued.expires_in.as_str()?.parse().ok());
            let life_ms = seconds.map(|seconds| seconds.saturating_mul(1000));
            let stale_ms =
                life_ms.map(|life| now_ms.saturating_add(life - (life / 10).min(MARGIN_MS)));
            Ok(Token { text: issued.access_token, stale_ms })
        };
        issued.await.map_err(|error: Error| {
            Error::unavailable(format!("cannot get an OAuth2 token: {}", error.message()))
        })
    }
}
