use rowmark_table::Storage;

use crate::support::{FILES, Server, options};

#[test]
fn a_key_that_means_nothing_or_too_much_is_refused() {
    let server = Server::start(0);
    for (key, value, complaint) in [
        ("s3.endpont", "x", "did you mean `s3.endpoint`?"),
        ("aws_secret_acces_key", "x", "did you mean `aws_secret_access_key`?"),
        ("token", "x", "write aws_session_token or azure_storage_token"),
        ("aws_bucket", "x", "there is no storage option"),
        ("max_retries", "-1", "no whole number"),
        ("cache_size", "99999999999TB", "no size"),
    ] {
        let error = server.stores(&[(key, value)]).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
    let stores = server.stores(&[("region", "x"), ("timeout", "5s")]).unwrap();
    stores.configure("s3://bucket", &options(&[("token", "x")])).unwrap();
    let error = stores.configure("s3://bucket", &options(&[("gcs.no-auth", "true")])).unwrap_err();
    assert!(error.message().contains("another kind of store"), "{error}");
}

#[tokio::test]
async fn an_unusable_value_is_refused_unsent_and_unquoted() {
    let server = Server::start(0);
    let with_password = server.endpoint.replace("://", "://me:hidden@");
    for (file, key, value, complaint) in [
        (FILES[0], "aws_endpoint", with_password.as_str(), "not of the form"),
        (FILES[0], "aws_session_token", "hidden\nline", "control character"),
        (FILES[0], "aws_region", "hidden/region", "no region's name"),
        (FILES[0], "allow_http", "false", "not encrypted"),
        (FILES[0], "timeout", "soon", "not usable"),
        (FILES[1], "google_service_account_key", "\"hidden\"", "not usable"),
    ] {
        let stores = server.stores(&[(key, value)]).unwrap();
        let error = stores.read(file).await.unwrap_err().to_string();
        assert!(error.contains(complaint) && !error.contains("hidden"), "{key}: {error}");
        assert!(!format!("{stores:?}").contains("own-"));
    }
    assert_eq!(server.requests(), [""; 0]);
}

#[tokio::test]
async fn a_location_is_taken_literally_in_every_spelling() {
    let server = Server::start(0);
    let stores = server.stores(&[("azure_storage_account_name", "account")]).unwrap();
    let azure =
        ["abfs://c@account.dfs.core.windows.net", "wasbs://c@account.blob.core.windows.net"];
    for root in ["s3://c", "s3a://c", "S3N://c", "gs://c", "gcs://c", "az://c"].iter().chain(&azure)
    {
        stores.read(&format!("{root}/a%20b c?d#e")).await.unwrap();
        let request = server.requests().remove(0);
        assert!(request.starts_with("GET /c/a%2520b%20c%3Fd%23e HTTP"), "{request}");
    }
}

#[tokio::test]
async fn a_location_that_no_key_can_spell_is_refused() {
    let server = Server::start(0);
    let stores = server.stores(&[("azure_storage_account_name", "account")]).unwrap();
    for (location, complaint) in [
        ("s3://bucket/a//b", "may be empty"),
        ("s3://bucket//b", "may be empty"),
        ("s3://bucket/a/../b", "may be empty"),
        ("s3:/bucket/a", "no valid bucket"),
        ("s3://key:hidden@bucket/a", "no valid bucket"),
        ("az://container/a?sv=1&sig=hidden", "holds a SAS token"),
        ("hdfs://host/a", "hdfs storage is not supported"),
    ] {
        let error = stores.read(location).await.unwrap_err().to_string();
        assert!(error.contains(complaint) && !error.contains("hidden"), "{error}");
    }
    assert_eq!(server.requests(), [""; 0]);
}
