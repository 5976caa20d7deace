//! A catalog that has answered the config call, and the addresses of what it offers.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::Method;
use rowmark_store::Stores;
use rowmark_table::{Clock, Error, ErrorKind, Result};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::client::{Client, Request};
use super::http::Reply;
use super::settings::{PAGE_SIZE, PREFIX, Settings};
use crate::config::{Properties, WAREHOUSE};

/// A method, and a path below the prefix as the specification writes it.
#[derive(Clone, Copy)]
pub(super) struct Route(&'static str, &'static str);

pub(super) const LIST_NAMESPACES: Route = Route("GET", "namespaces");
pub(super) const CREATE_NAMESPACE: Route = Route("POST", "namespaces");
pub(super) const LOAD_NAMESPACE: Route = Route("GET", "namespaces/{namespace}");
pub(super) const DROP_NAMESPACE: Route = Route("DELETE", "namespaces/{namespace}");
pub(super) const LIST_TABLES: Route = Route("GET", "namespaces/{namespace}/tables");
pub(super) const CREATE_TABLE: Route = Route("POST", "namespaces/{namespace}/tables");
pub(super) const REGISTER_TABLE: Route = Route("POST", "namespaces/{namespace}/register");
pub(super) const LOAD_TABLE: Route = Route("GET", "namespaces/{namespace}/tables/{table}");
pub(super) const UPDATE_TABLE: Route = Route("POST", "namespaces/{namespace}/tables/{table}");
pub(super) const DROP_TABLE: Route = Route("DELETE", "namespaces/{namespace}/tables/{table}");
pub(super) const RENAME_TABLE: Route = Route("POST", "tables/rename");
/// The only one here that a catalog without a list of endpoints lacks.
pub(super) const LOAD_CREDENTIALS: Route =
    Route("GET", "namespaces/{namespace}/tables/{table}/credentials");

const SEPARATOR: &str = "namespace-separator";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) struct Service {
    pub client: Client,
    /// The catalog's defaults, then the configuration, then the catalog's overrides.
    pub properties: Properties,
    name: String,
    endpoints: HashSet<String>,
}

#[derive(Deserialize)]
struct Config {
    defaults: Option<Properties>,
    overrides: Option<Properties>,
    endpoints: Option<HashSet<String>>,
}

impl Service {
    pub async fn connect(
        name: &str,
        configured: &Properties,
        stores: &Stores,
        clock: &Arc<dyn Clock>,
    ) -> Result<Self> {
        let mut client = Client::new(name, Settings::of(configured)?, stores, clock.clone())?;
        let mut request = Request::to(Method::GET, &client.settings.uri, "config")?;
        if let Some(warehouse) = configured.get(WAREHOUSE) {
            request = request.with_query(WAREHOUSE, warehouse);
        }
        let config: Config =
            client.read(&request).await?.json().map_err(|error| match error.kind() {
                // It is not a table that is missing, and IF EXISTS must not pass over it.
                ErrorKind::NotFound | ErrorKind::InvalidInput => {
                    Error::unavailable(error.message())
                        .with_hint("check the catalog's `uri` and `warehouse`")
                }
                _ => error,
            })?;

        let mut properties = config.defaults.unwrap_or_default();
        properties.extend(configured.clone());
        properties.extend(config.overrides.unwrap_or_default());
        let settings = Settings::of(&properties);
        let settings =
            settings.map_err(|error| error.context(format!("what the catalog {name} asks for")))?;
        if settings != client.settings {
            client = Client::new(name, settings, stores, clock.clone())?;
        }
        Ok(Self {
            client,
            properties,
            name: name.into(),
            endpoints: config.endpoints.unwrap_or_default(),
        })
    }

    pub fn advertises(&self, Route(method, path): Route) -> bool {
        self.endpoints.contains(&format!("{method} /v1/{{prefix}}/{path}"))
    }

    /// Whether a name can be part of an address, and means only itself there.
    pub fn can_address(&self, namespace: &[String], table: Option<&str>) -> bool {
        let (separator, is_usable) =
            (self.separator(), |it: &str| !matches!(it, "" | "." | "..") && !it.contains('\0'));
        !namespace.is_empty()
            && namespace.iter().all(|level| is_usable(level) && !level.contains(&separator))
            && table.is_none_or(is_usable)
    }

    pub fn request(&self, route: Route, namespace: &[String], table: &str) -> Result<Request> {
        let Route(method, template) = route;
        if !self.endpoints.is_empty() && !self.advertises(route) {
            let name = &self.name;
            return Err(Error::unsupported(format!(
                "the catalog {name} does not offer {method} {template}"
            )));
        }
        let named_table = template.contains("{table}").then_some(table);
        if template.contains("{namespace}") && !self.can_address(namespace, named_table) {
            return Err(Error::invalid(format!(
                "that name is not possible in the catalog {}",
                self.name
            )));
        }
        let separator = self.properties.get(SEPARATOR).map_or("%1F", String::as_str);
        let namespace = namespace.iter().map(|level| escape(level)).join(separator);
        let path = template.replace("{namespace}", &namespace).replace("{table}", &escape(table));
        let path = match self.properties.get(PREFIX).map(|prefix| prefix.trim_matches('/')) {
            None | Some("") => path,
            Some(prefix) => format!("{prefix}/{path}"),
        };
        Request::to(method.parse().map_err(Error::internal)?, &self.client.settings.uri, &path)
    }

    pub fn separator(&self) -> String {
        let escaped = self.properties.get(SEPARATOR).map_or("%1F", String::as_str);
        percent_decode_str(escaped).decode_utf8_lossy().into()
    }

    /// The answers for all pages, up to and with the first that is no success.
    pub async fn pages(&self, first: impl Fn() -> Result<Request>) -> Result<Vec<Reply>> {
        #[derive(Deserialize)]
        struct Page {
            #[serde(rename = "next-page-token")]
            next: Option<String>,
        }
        let (mut pages, mut tokens, mut token) = (Vec::new(), HashSet::new(), String::new());
        while tokens.insert(token.clone()) {
            let mut request = first()?;
            let size = self.properties.get(PAGE_SIZE);
            if size.is_some() || !token.is_empty() {
                request = request.with_query("pageToken", &token);
            }
            if let Some(size) = size {
                request = request.with_query("pageSize", size);
            }
            let reply = self.client.read(&request).await?;
            let next = reply.json::<Page>().ok().and_then(|page| page.next);
            pages.push(reply);
            match next.filter(|next| !next.is_empty()) {
                Some(next) => token = next,
                None => return Ok(pages),
            }
        }
        Err(Error::unavailable(format!("the catalog {} lists its pages in a circle", self.name)))
    }

    /// Sends a change other than a commit. The answer is a success or a refusal.
    pub async fn change(&self, request: &Request) -> Result<Reply> {
        let doubt = match self.client.write(request).await {
            Ok(reply) if !reply.status.is_success() && !reply.is_refusal() => reply.error(),
            Err(error) if error.kind() == ErrorKind::CommitUnknown => error,
            settled => return settled,
        };
        let message = format!("the change may or may not have happened: {}", doubt.message());
        Err(Error::new(ErrorKind::CommitUnknown, message)
            .with_hint("look at the catalog before you run the statement again"))
    }
}

impl Request {
    fn to(method: Method, catalog: &Url, path: &str) -> Result<Self> {
        let url = format!("{}/v1/{path}", catalog.as_str().trim_end_matches('/'));
        let url = url
            .parse()
            .map_err(|error| Error::invalid(format!("no address in a catalog: {error}")))?;
        Ok(Self { method, url, body: None, token: None, wants_access: false })
    }

    /// A space becomes `%20`, since a signature would take `+` for itself.
    pub fn with_query(mut self, key: &str, value: &str) -> Self {
        let pair = format!("{key}={}", escape(value));
        let query = self.url.query().into_iter().chain([pair.as_str()]).join("&");
        self.url.set_query(Some(&query));
        self
    }

    pub fn with_body(self, body: &Value) -> Self {
        Self { body: Some(body.to_string().into_bytes()), ..self }
    }

    pub fn with_access(self) -> Self {
        Self { wants_access: true, ..self }
    }
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}
