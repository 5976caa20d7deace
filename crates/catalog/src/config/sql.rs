//! The keys of a SQL catalog.

use std::path::{Path, PathBuf};

use rowmark_table::{Error, Result, absolute_location, local_path};
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use url::Url;

use super::{Properties, URI, WAREHOUSE, required};

const USER: &str = "user";
const PASSWORD: &str = "password";
const CATALOG_NAME: &str = "catalog-name";
pub(super) const KEYS: [&str; 3] = [USER, PASSWORD, CATALOG_NAME];

/// The driver passes over any other, even one that asks for TLS in JDBC's words.
const PARAMETERS: [&str; 13] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "statement-cache-capacity",
    "user",
];

pub(crate) struct SqlConfig {
    pub address: SqlAddress,
    /// What its rows have as `catalog_name`.
    pub stored_name: String,
    pub warehouse: Option<String>,
}

pub(crate) enum SqlAddress {
    Sqlite(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

impl SqlConfig {
    pub(super) fn of(name: &str, properties: &Properties, folder: &Path) -> Result<Self> {
        let uri = required(properties, URI)?;
        let uri = uri.strip_prefix("jdbc:").unwrap_or(uri);
        let address = match uri.split_once(':') {
            // As in PyIceberg, three slashes start a relative path and four an absolute one.
            Some(("sqlite", path)) => {
                SqlAddress::Sqlite(folder.join(path.strip_prefix("///").unwrap_or(path)))
            }
            Some((scheme, _))
                if matches!(scheme.split('+').next(), Some("postgres" | "postgresql")) =>
            {
                SqlAddress::Postgres(postgres(uri, properties)?.into())
            }
            _ => {
                return Err(Error::invalid(format!(
                    "`{URI}` must start with postgresql:// or sqlite:"
                )));
            }
        };
        let warehouse = properties.get(WAREHOUSE).map(|location| match local_path(location) {
            Ok(path) => absolute_location(&folder.join(path).to_string_lossy()),
            Err(_) => absolute_location(location),
        });
        let stored_name = properties.get(CATALOG_NAME).map_or(name, String::as_str).into();
        Ok(Self { address, stored_name, warehouse: warehouse.transpose()? })
    }
}

fn postgres(uri: &str, properties: &Properties) -> Result<PgConnectOptions> {
    let malformed = || {
        Error::invalid(format!("`{URI}` is not like postgresql://user@host:5432/database"))
            .with_hint(format!("a password with special characters belongs in `{PASSWORD}`"))
    };
    let url = Url::parse(uri).map_err(|_| malformed())?;
    // An unescaped `/`, `?` or `#` in a password ends the host, and leaves the rest of it here.
    if url.fragment().is_some() || url.path().contains('@') {
        return Err(malformed());
    }
    if url.query_pairs().any(|(key, _)| !PARAMETERS.contains(&key.as_ref())) {
        return Err(Error::invalid(format!("`{URI}` has a parameter that is not supported"))
            .with_hint(format!("the parameters are {}", PARAMETERS.join(", "))));
    }
    let mut options = PgConnectOptions::from_url(&url).map_err(|_| malformed())?;
    if let Some(user) = properties.get(USER) {
        options = options.username(user);
    }
    if let Some(password) = properties.get(PASSWORD) {
        options = options.password(password);
    }
    Ok(options.disable_statement_logging())
}
