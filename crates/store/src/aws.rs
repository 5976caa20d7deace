//! AWS credentials as its own tools find them, and requests signed with them.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use aws_config::meta::region::ProvideRegion;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_sigv4::http_request::{
    PayloadChecksumKind, SignableBody, SignableRequest, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use rowmark_table::{Clock, Error, Result};
use tokio::sync::Mutex;

use crate::client::renewal_time;
use crate::failure::innermost;
use crate::options::{Settings, names};

const DEFAULT_REGION: &str = "us-east-1";

/// Signs requests to an AWS service with Signature Version 4.
pub struct AwsSigner {
    service: String,
    given: Settings,
    clock: Arc<dyn Clock>,
    /// The completed settings, and when to complete them again.
    current: Mutex<Option<(Settings, i64)>>,
}

impl AwsSigner {
    pub(crate) fn new(service: &str, given: Settings, clock: Arc<dyn Clock>) -> Self {
        Self { service: service.to_owned(), given, clock, current: Mutex::default() }
    }

    /// The headers to add to the request.
    pub async fn sign(
        &self,
        method: &str,
        url: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Vec<(String, String)>> {
        let found = self.settings().await?;
        let value = |name: &str| found.get(name).unwrap_or_default();
        let token = found.get("aws_session_token").map(str::to_owned);
        let (id, secret) = (value("aws_access_key_id"), value("aws_secret_access_key"));
        let identity = Credentials::new(id, secret, token, None, "rowmark").into();
        let mut settings = SigningSettings::default();
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(value("aws_region"))
            .name(&self.service)
            .time(UNIX_EPOCH + Duration::from_millis(self.clock.now_ms().max(0) as u64))
            .settings(settings)
            .build()
            .map_err(Error::internal)?;
        let signed =
            SignableRequest::new(method, url, headers.iter().copied(), SignableBody::Bytes(body))
                .and_then(|request| sign(request, &parameters.into()))
                .map_err(|error| Error::invalid(format!("cannot sign a request: {error}")))?;
        Ok(signed.output().headers().map(|(name, it)| (name.to_owned(), it.to_owned())).collect())
    }

    /// Makes the next signature look for new credentials.
    pub async fn forget_credentials(&self) {
        *self.current.lock().await = None;
    }

    async fn settings(&self) -> Result<Settings> {
        let (mut current, now_ms) = (self.current.lock().await, self.clock.now_ms());
        if let Some((settings, _)) = current.as_ref().filter(|(_, until)| now_ms < *until) {
            return Ok(settings.clone());
        }
        let settings = complete(self.given.clone()).await?;
        settings.check_characters()?;
        *current = Some((settings.clone(), renewal_time(now_ms, settings.expiry_ms())));
        Ok(settings)
    }
}

impl std::fmt::Debug for AwsSigner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "AwsSigner({})", self.service)
    }
}

/// Gives the settings keys and a region. The machine is only asked who it is if nothing else says.
pub(crate) async fn complete(mut settings: Settings) -> Result<Settings> {
    let profile = settings.get("aws_profile").map(str::to_owned);
    if settings.get("aws_region").is_none() {
        let mut provider = ProfileFileRegionProvider::builder();
        if let Some(profile) = &profile {
            provider = provider.profile_name(profile);
        }
        if let Some(region) = ProvideRegion::region(&provider.build()).await {
            settings.set("aws_region", region.to_string());
        }
    }
    match (settings.get("aws_access_key_id"), settings.get("aws_secret_access_key")) {
        (Some(_), Some(_)) => {}
        (None, None) if settings.is_on("aws_skip_signature") => {}
        (None, None) => Box::pin(ask_chain(&mut settings, profile)).await?,
        _ => {
            return Err(Error::invalid(
                "aws_access_key_id and aws_secret_access_key must be given together, in one place",
            ));
        }
    }
    settings.set_default("aws_region", DEFAULT_REGION);
    Ok(settings)
}

async fn ask_chain(settings: &mut Settings, profile: Option<String>) -> Result<()> {
    let http = aws_smithy_http_client::Builder::new()
        .tls_provider(Provider::Rustls(CryptoMode::Ring))
        .build_https();
    let mut loader = aws_config::defaults(BehaviorVersion::latest()).http_client(http.clone());
    // Only on EC2 is it worth asking the machine for a region, and there no profile is named.
    let is_elsewhere = profile.is_some() || settings.get("aws_endpoint").is_some();
    let region = settings.get("aws_region").or(is_elsewhere.then_some(DEFAULT_REGION));
    let region = region.map(|name| Region::new(name.to_owned()));
    if let Some(region) = &region {
        loader = loader.region(region.clone());
    }
    if let Some(profile) = profile {
        // The whole chain would prefer keys in the environment to the profile that was asked for.
        let config = ProviderConfig::without_region().with_http_client(http).with_region(region);
        let provider = ProfileFileCredentialsProvider::builder().configure(&config);
        let provider = provider.profile_name(&profile).build();
        loader = loader.profile_name(profile).credentials_provider(provider);
    }
    let config = loader.load().await;
    let provider = config.credentials_provider().ok_or_else(|| Error::internal("no AWS chain"))?;
    let found = provider.provide_credentials().await.map_err(|error| match error {
        CredentialsError::CredentialsNotLoaded(_) => Error::invalid("found no AWS credentials")
            .with_hint("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"),
        _ => Error::unavailable(format!("cannot get AWS credentials: {}", innermost(&error))),
    })?;

    settings.set("aws_access_key_id", found.access_key_id());
    settings.set("aws_secret_access_key", found.secret_access_key());
    if let Some(token) = found.session_token() {
        settings.set("aws_session_token", token);
    }
    if let Some(expiry) = found.expiry().and_then(|it| it.duration_since(UNIX_EPOCH).ok()) {
        settings.set(names::EXPIRY, expiry.as_millis().to_string());
    }
    if let Some(region) = config.region() {
        settings.set_default("aws_region", region.to_string());
    }
    if let Some(endpoint) = config.endpoint_url() {
        settings.set_default("aws_endpoint", endpoint);
    }
    Ok(())
}
