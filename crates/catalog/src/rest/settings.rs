//! How to reach a REST catalog, and who to be there.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rowmark_table::{Error, Result};
use url::Url;

use crate::config::{Properties, URI, required, with_prefix};

pub(super) const PREFIX: &str = "prefix";
pub(super) const PAGE_SIZE: &str = "rest-page-size";
pub(super) const TOKEN: &str = "token";
const CREDENTIAL: &str = "credential";
const TOKEN_SERVER: &str = "oauth2-server-uri";
const SCOPE: &str = "scope";
const AUDIENCE: &str = "audience";
const RESOURCE: &str = "resource";
const SIGV4: &str = "rest.sigv4-enabled";
const SIGNING_NAME: &str = "rest.signing-name";
const STAGE_CREATE: &str = "stage-create";

/// Each with the name that the signer has for it.
const SIGNER_KEYS: [(&str, &str); 4] = [
    ("rest.signing-region", "aws_region"),
    ("rest.access-key-id", "aws_access_key_id"),
    ("rest.secret-access-key", "aws_secret_access_key"),
    ("rest.session-token", "aws_session_token"),
];

pub(crate) const KEYS: [&str; 15] = [
    PREFIX,
    PAGE_SIZE,
    TOKEN,
    CREDENTIAL,
    TOKEN_SERVER,
    SCOPE,
    AUDIENCE,
    RESOURCE,
    SIGV4,
    SIGNING_NAME,
    STAGE_CREATE,
    SIGNER_KEYS[0].0,
    SIGNER_KEYS[1].0,
    SIGNER_KEYS[2].0,
    SIGNER_KEYS[3].0,
];
pub(crate) const HEADER_PREFIX: &str = "header.";

pub(super) const DELEGATION: HeaderName = HeaderName::from_static("x-iceberg-access-delegation");

/// These two services create a table only at once.
pub(super) const GLUE: &str = "glue";
const S3_TABLES: &str = "s3tables";

/// Not `Debug`: it holds secrets.
#[derive(Clone, PartialEq)]
pub(crate) struct Settings {
    pub(super) uri: Url,
    pub(super) headers: HeaderMap,
    pub(super) identity: Identity,
    pub(super) stages_creation: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Identity {
    Anonymous,
    Token(String),
    Client(ClientCredentials),
    Aws { service: String, options: Properties },
}

/// RFC 6749, section 4.4.
#[derive(Clone, PartialEq)]
pub(super) struct ClientCredentials {
    pub server: Url,
    pub form: Vec<(&'static str, String)>,
    pub secret: String,
}

impl Settings {
    pub fn of(properties: &Properties) -> Result<Self> {
        let uri = web_address(URI, required(properties, URI)?)?;
        if properties
            .get(PAGE_SIZE)
            .is_some_and(|size| !size.parse().is_ok_and(|size: u32| size > 0))
        {
            return Err(Error::invalid(format!("`{PAGE_SIZE}` must be a positive number")));
        }
        let identity = identity(properties, &uri)?;
        let stages = !matches!(identity.service(), Some(GLUE | S3_TABLES));
        let stages_creation = flag(properties, STAGE_CREATE)?.unwrap_or(stages);
        Ok(Self { uri, headers: headers(properties)?, identity, stages_creation })
    }

    /// What no message may repeat.
    pub(super) fn secrets(&self) -> Vec<String> {
        let headers = self.headers.iter().filter(|(name, _)| **name != DELEGATION);
        let headers = headers.filter_map(|(_, value)| value.to_str().ok()?.rsplit(' ').next());
        let own = match &self.identity {
            Identity::Token(secret) | Identity::Client(ClientCredentials { secret, .. }) => {
                Some(secret.as_str())
            }
            Identity::Anonymous | Identity::Aws { .. } => None,
        };
        headers.chain(own).map(str::to_owned).collect()
    }
}

impl Identity {
    pub fn service(&self) -> Option<&str> {
        match self {
            Self::Aws { service, .. } => Some(service),
            _ => None,
        }
    }
}

fn identity(properties: &Properties, uri: &Url) -> Result<Identity> {
    let given = |key| properties.contains_key(key).then(|| required(properties, key)).transpose();
    let is_signed = flag(properties, SIGV4)? == Some(true);
    match (given(CREDENTIAL)?, given(TOKEN)?, is_signed) {
        (None, None, true) => {
            let service = given(SIGNING_NAME)?.unwrap_or("execute-api").into();
            let option =
                |(key, option): (_, &str)| Some((option.into(), properties.get(key)?.clone()));
            Ok(Identity::Aws {
                service,
                options: SIGNER_KEYS.into_iter().filter_map(option).collect(),
            })
        }
        (_, _, true) => {
            Err(Error::invalid(format!("`{SIGV4}` cannot go with `{CREDENTIAL}` or `{TOKEN}`")))
        }
        (Some(credential), ..) => {
            let server = match given(TOKEN_SERVER)? {
                Some(server) => server.to_owned(),
                None => format!("{}/v1/oauth/tokens", uri.as_str().trim_end_matches('/')),
            };
            let (id, secret) = credential
                .split_once(':')
                .map_or((None, credential), |(id, secret)| (Some(id), secret));
            let form = [
                ("grant_type", Some("client_credentials")),
                ("client_id", id),
                ("client_secret", Some(secret)),
                (SCOPE, given(SCOPE)?.or(Some("catalog"))),
                (AUDIENCE, given(AUDIENCE)?),
                (RESOURCE, given(RESOURCE)?),
            ];
            let form =
                form.into_iter().filter_map(|(key, it)| Some((key, it?.to_owned()))).collect();
            let server = web_address(TOKEN_SERVER, &server)?;
            Ok(Identity::Client(ClientCredentials { server, form, secret: secret.into() }))
        }
        (None, Some(token), _) => Ok(Identity::Token(token.trim().into())),
        (None, None, _) => Ok(Identity::Anonymous),
    }
}

/// An empty value takes a header away.
fn headers(properties: &Properties) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    headers.insert(DELEGATION, HeaderValue::from_static("vended-credentials"));
    for (key, text) in with_prefix(properties, HEADER_PREFIX) {
        let header = HeaderName::try_from(&key).ok().zip(HeaderValue::try_from(&text).ok());
        let Some((name, mut value)) = header.filter(|_| text.is_ascii()) else {
            return Err(Error::invalid(format!("`{HEADER_PREFIX}{key}` is no valid HTTP header")));
        };
        value.set_sensitive(true);
        if text.is_empty() {
            headers.remove(name)
        } else {
            headers.insert(name, value)
        };
    }
    Ok(headers)
}

/// Messages show it, so it must not hold a password.
fn web_address(key: &str, text: &str) -> Result<Url> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && !url.as_str().contains('@')
            && url.fragment().is_none()
            && (key != URI || url.query().is_none())
    };
    Url::parse(text).ok().filter(is_plain).ok_or_else(|| {
        Error::invalid(format!("`{key}` is not like https://host/path, with no user and no query"))
    })
}

fn flag(properties: &Properties, key: &str) -> Result<Option<bool>> {
    let flag = properties.get(key).map(|text| text.to_lowercase().parse()).transpose();
    flag.map_err(|_| Error::invalid(format!("`{key}` must be true or false")))
}
