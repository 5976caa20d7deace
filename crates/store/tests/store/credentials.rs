use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use async_trait::async_trait;
use rowmark_store::{CredentialSource, Options, Stores};
use rowmark_table::{Clock, Error, ErrorKind, Result, Storage};

use crate::support::{FILES, Server, options};

const HOUR_MS: i64 = 3_600_000;

/// Vends `vended-0`, `vended-1` and so on for every cloud, each for an hour.
struct Catalog {
    server: Arc<Server>,
    vended: AtomicI64,
    is_down: AtomicBool,
}

#[async_trait]
impl CredentialSource for Catalog {
    async fn fetch(&self) -> Result<Options> {
        if self.is_down.load(Relaxed) {
            return Err(Error::not_found("the catalog is down"));
        }
        let token = &format!("vended-{}", self.vended.fetch_add(1, Relaxed));
        let expiry = &(self.server.clock.now_ms() + HOUR_MS).to_string();
        Ok(options(&[
            ("s3.access-key-id", "key-id"),
            ("s3.secret-access-key", "secret"),
            ("s3.session-token", token),
            ("s3.session-token-expires-at-ms", expiry),
            ("gcs.oauth2.token", token),
            ("gcs.oauth2.token-expires-at", expiry),
            ("adls.sas-token.account.dfs.core.windows.net", &format!("sv=1&sig={token}")),
            ("adls.sas-token-expires-at-ms.account.dfs.core.windows.net", expiry),
            ("adls.sas-token.another.dfs.core.windows.net", "sig=another"),
            ("adls.sas-token.zanother", "sig=another"),
        ]))
    }
}

async fn vended(file: &str) -> (Arc<Server>, Arc<Catalog>, Stores) {
    let server = Server::start(10);
    let (vended, is_down) = Default::default();
    let catalog = Arc::new(Catalog { server: server.clone(), vended, is_down });
    let stores = server.stores(&[]).unwrap();
    let folder = file.trim_end_matches("/f.parquet");
    stores.register(folder, &catalog.fetch().await.unwrap(), Some(catalog.clone()));
    (server, catalog, stores)
}

async fn assert_uses(token: &str, file: &str, stores: &Stores, server: &Server) {
    stores.read(file).await.unwrap();
    let requests = server.requests();
    assert!(requests.len() == 1 && requests[0].contains(token), "{token} in {requests:?}");
}

#[tokio::test]
async fn vended_credentials_are_renewed_before_they_expire() {
    for file in FILES {
        let (server, catalog, stores) = vended(file).await;
        for (minute, is_down, token) in [
            (0, false, "vended-0"),
            (50, false, "vended-0"),
            (56, true, "vended-0"),
            (59, false, "vended-1"),
        ] {
            server.clock.0.store(minute * 60_000, Relaxed);
            catalog.is_down.store(is_down, Relaxed);
            assert_uses(token, file, &stores, &server).await;
        }
        server.clock.0.store(2 * HOUR_MS, Relaxed);
        catalog.is_down.store(true, Relaxed);
        let error = stores.read(file).await.unwrap_err();
        assert_eq!(error.message(), format!("cannot read {file}: the catalog is down"));
        assert_eq!(error.kind(), ErrorKind::Unavailable);
    }
}

#[tokio::test]
async fn requests_that_are_refused_together_share_one_renewal() {
    for file in FILES {
        let (server, catalog, stores) = vended(file).await;
        *server.refused.lock() = Some("vended-0".into());
        futures::future::try_join_all([file; 8].map(|file| stores.read(file))).await.unwrap();
        assert_eq!(catalog.vended.load(Relaxed), 2);

        *server.refused.lock() = Some("vended".into());
        let error = stores.read(file).await.unwrap_err().to_string();
        assert!(error.contains("answered 403") && !error.contains("vended"), "{error}");
    }
}

#[tokio::test]
async fn the_longest_prefix_gives_the_credentials_in_any_spelling() {
    let server = Server::start(10);
    let stores = server.stores(&[]).unwrap();
    let token = |token| options(&[("gcs.oauth2.token", token)]);
    stores.configure("gs://configured", &token("of-bucket")).unwrap();
    stores.register("gcs://bucket/t/", &token("of-table"), None);
    stores.register("gs://bucket/t/inner", &token("of-inner"), None);
    // A catalog's own token, and names that could lead to this machine's files.
    let others = options(&[("token", "of-catalog"), ("google_service_account", "/missing")]);
    stores.register("gs://bucket/plain", &others, None);
    stores.register(
        "wasbs://container@account.blob.core.windows.net",
        &options(&[("adls.sas-token", "sig=of-container")]),
        None,
    );
    for (file, token) in [
        ("gs://bucket/t/f", "of-table"),
        ("gs://bucket/t/inner/f", "of-inner"),
        ("gs://bucket/t2/f", "own-token"),
        ("gs://bucket/plain/f", "own-token"),
        ("gs://configured/t/f", "of-bucket"),
        (FILES[2], "of-container"),
    ] {
        assert_uses(token, file, &stores, &server).await;
    }
}

#[tokio::test]
async fn keys_do_not_inherit_the_session_token_of_other_keys() {
    let server = Server::start(10);
    let stores = server.stores(&[]).unwrap();
    let keys = options(&[("s3.access-key-id", "other-id"), ("s3.secret-access-key", "other")]);
    stores.register("s3", &keys, None);
    stores.read(FILES[0]).await.unwrap();
    let request = server.requests().remove(0);
    assert!(request.contains("other-id") && !request.contains("own-"), "{request}");
}

#[tokio::test]
async fn an_account_is_shown_no_token_of_another() {
    let server = Server::start(10);
    let stores = server.stores(&[("azure_storage_account_name", "account")]).unwrap();
    let tokens = [("adls.sas-token.account", "sig=ours"), ("adls.sas-token.other", "sig=theirs")];
    stores.configure("az://short", &options(&tokens)).unwrap();
    assert_uses("sig=ours", "az://short/f", &stores, &server).await;

    let of_other =
        [("azure_storage_account_name", "other"), ("azure_storage_sas_token", "sig=theirs")];
    stores.configure("abfss://", &options(&of_other)).unwrap();
    assert_uses("own-token", FILES[2], &stores, &server).await;
}

/// The example of a GET in Amazon's reference for S3. Nothing is sent.
#[tokio::test]
async fn a_signature_is_the_one_that_amazon_gives() {
    let server = Server::start(0);
    server.clock.0.store(1_369_353_600_000, Relaxed);
    let keys = options(&[
        ("aws_access_key_id", "AKIAIOSFODNN7EXAMPLE"),
        ("aws_secret_access_key", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"),
    ]);
    let signer = server.stores(&[]).unwrap().aws_signer("s3", &keys).unwrap();
    let url = "https://examplebucket.s3.amazonaws.com/test.txt";
    let headers = signer.sign("GET", url, &[("range", "bytes=0-9")], b"").await.unwrap();
    let signature = "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41";
    assert!(headers.iter().any(|(_, value)| value.ends_with(signature)), "{headers:?}");
}
