//! Requests that say who sends them.

use std::sync::Arc;

use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use rowmark_store::{AwsSigner, Stores};
use rowmark_table::{Clock, Error, Result};
use url::Url;

use super::http::{Http, Reply};
use super::oauth::Tokens;
use super::settings::{DELEGATION, Identity, Settings};

pub(super) struct Client {
    pub settings: Settings,
    http: Http,
    proof: Proof,
}

enum Proof {
    None,
    Token(String),
    Tokens(Box<Tokens>),
    Signature(Box<AwsSigner>),
}

pub(super) struct Request {
    pub method: Method,
    pub url: Url,
    pub body: Option<Vec<u8>>,
    /// A table's own token, in place of the catalog's.
    pub token: Option<String>,
    /// Whether credentials for the table's files are wanted with the answer.
    pub wants_access: bool,
}

impl Client {
    pub fn new(
        name: &str,
        settings: Settings,
        stores: &Stores,
        clock: Arc<dyn Clock>,
    ) -> Result<Self> {
        let proof = match settings.identity.clone() {
            Identity::Anonymous => Proof::None,
            Identity::Token(token) => Proof::Token(token),
            Identity::Client(credentials) => {
                let is_own = credentials.server.origin() == settings.uri.origin();
                let headers = if is_own { settings.headers.clone() } else { Default::default() };
                Proof::Tokens(Tokens::new(credentials, headers).into())
            }
            Identity::Aws { service, options } => {
                Proof::Signature(stores.aws_signer(&service, &options)?.into())
            }
        };
        Ok(Self { http: Http::new(name, settings.secrets(), clock)?, settings, proof })
    }

    /// For a request that changes nothing, and so can be repeated.
    pub async fn read(&self, request: &Request) -> Result<Reply> {
        self.http.insisting(|| self.write(request)).await
    }

    /// Repeats the request only if its credentials were refused, so that it had no effect.
    pub async fn write(&self, request: &Request) -> Result<Reply> {
        let own = request.token.clone().filter(|_| !matches!(self.proof, Proof::Signature(_)));
        if own.is_some() {
            let reply = self.send(request, own).await?;
            if !is_unauthorized(&reply) {
                return Ok(reply);
            }
        }
        let token = self.token().await?;
        let reply = self.send(request, token.clone()).await?;
        match (&self.proof, token) {
            (Proof::Tokens(tokens), Some(token)) if is_unauthorized(&reply) => {
                tokens.forget(&token).await
            }
            // AWS calls an expired key "forbidden".
            (Proof::Signature(signer), _) if is_unauthorized(&reply) || reply.status == 403 => {
                signer.forget_credentials().await;
            }
            _ => return Ok(reply),
        }
        self.send(request, self.token().await?).await
    }

    async fn token(&self) -> Result<Option<String>> {
        match &self.proof {
            Proof::Token(token) => Ok(Some(token.clone())),
            Proof::Tokens(tokens) => tokens.get(&self.http).await.map(Some),
            Proof::None | Proof::Signature(_) => Ok(None),
        }
    }

    async fn send(&self, request: &Request, token: Option<String>) -> Result<Reply> {
        let Request { method, url, body, wants_access, .. } = request;
        let mut headers = self.settings.headers.clone();
        if !wants_access {
            headers.remove(DELEGATION);
        }
        if body.is_some() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        let mut secrets = Vec::from_iter(token.clone());
        let mut sent =
            self.http.client.request(method.clone(), url.clone()).headers(headers.clone());
        if let Some(token) = token {
            sent = sent.bearer_auth(token);
        }
        if let Proof::Signature(signer) = &self.proof {
            let signed = headers.iter().map(|(name, value)| Ok((name.as_str(), value.to_str()?)));
            let signed = signed.collect::<Result<Vec<_>, reqwest::header::ToStrError>>();
            let (signed, body) =
                (signed.map_err(Error::internal)?, body.as_deref().unwrap_or_default());
            for (name, value) in signer.sign(method.as_str(), url.as_str(), &signed, body).await? {
                // AWS answers a wrong signature with the request, its session token included.
                secrets.extend(
                    name.eq_ignore_ascii_case("x-amz-security-token").then(|| value.clone()),
                );
                sent = sent.header(name, value);
            }
        }
        if let Some(body) = body {
            sent = sent.body(body.clone());
        }
        self.http.exchange(sent, secrets).await
    }
}

fn is_unauthorized(reply: &Reply) -> bool {
    matches!(reply.status.as_u16(), 401 | 419)
}
