//! What the configuration says about catalogs. The keys are Iceberg's own, where it has any.
//!
//! Any value may be a secret, so no message here repeats one.

mod sql;

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use rowmark_table::{Error, NameCase, Result};

use crate::rest::{self, Settings};
use crate::sql::{DATABASE_FILE, LOCAL, WORKSPACE};
use crate::table_defaults::TableDefaults;
pub(crate) use sql::{SqlAddress, SqlConfig};

pub(crate) type Properties = BTreeMap<String, String>;

const TYPE: &str = "type";
pub(crate) const URI: &str = "uri";
pub(crate) const WAREHOUSE: &str = "warehouse";

#[derive(Default)]
pub struct Catalogs {
    pub configured: Vec<CatalogConfig>,
    /// The catalog in which a session starts, if not `local`.
    pub default: Option<String>,
}

pub struct CatalogConfig {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) properties: Properties,
}

pub(crate) enum Kind {
    Sql(SqlConfig),
    Rest,
}

impl Catalogs {
    /// The files of SQLite catalogs. Whoever else in the process opens one drops SQLite's locks on it.
    pub fn database_files(&self, warehouse: &Path) -> Vec<String> {
        let configured = self.configured.iter().filter_map(|config| match &config.kind {
            Kind::Sql(SqlConfig { address: SqlAddress::Sqlite(path), .. }) => Some(path.clone()),
            _ => None,
        });
        let files = configured.chain([warehouse.join(DATABASE_FILE)]);
        files
            .flat_map(|file| {
                ["", "-journal", "-wal", "-shm"].map(|end| format!("{}{end}", file.display()))
            })
            .collect()
    }

    /// The name of the default catalog, as that catalog spells it.
    pub fn home(&self) -> Result<String> {
        let names = self.configured.iter().map(|config| config.name.as_str());
        if let Some(name) = names.clone().duplicates_by(|name| name.to_lowercase()).next() {
            return Err(Error::invalid(format!("two catalogs are called {name}, but for case")));
        }
        let (wanted, names) =
            (self.default.as_deref().unwrap_or(LOCAL), names.chain([LOCAL, WORKSPACE]));
        let found = names.clone().find(|name| NameCase::Ignore.same(name, wanted));
        found.map(str::to_owned).ok_or_else(|| {
            Error::invalid("`default-catalog` names no catalog")
                .with_hint(format!("the catalogs are {}", names.sorted().dedup().join(", ")))
        })
    }
}

impl CatalogConfig {
    /// The folder of its tables, if the configuration tells.
    pub fn warehouse_location(&self) -> Option<&str> {
        match &self.kind {
            Kind::Sql(sql) => sql.warehouse.as_deref(),
            Kind::Rest => {
                self.properties.get(WAREHOUSE).map(String::as_str).filter(|it| it.contains("://"))
            }
        }
    }

    /// Connects to nothing. Relative paths start at `folder`.
    pub fn parse(name: &str, properties: Properties, folder: &Path) -> Result<Self> {
        if name.is_empty() {
            return Err(Error::invalid("a catalog needs a name"));
        }
        let kind = match required(&properties, TYPE)? {
            "rest" => {
                check_keys(&properties, &rest::KEYS, &[rest::HEADER_PREFIX])?;
                Settings::of(&properties)?;
                Kind::Rest
            }
            "sql" => {
                check_keys(&properties, &sql::KEYS, &[])?;
                Kind::Sql(SqlConfig::of(name, &properties, folder)?)
            }
            _ => return Err(Error::invalid(format!("`{TYPE}` must be \"rest\" or \"sql\""))),
        };
        Ok(Self { name: name.into(), kind, properties })
    }
}

pub(crate) fn required<'a>(properties: &'a Properties, key: &str) -> Result<&'a str> {
    let value = properties.get(key).map(String::as_str).filter(|value| !value.is_empty());
    value.ok_or_else(|| Error::invalid(format!("`{key}` is missing")))
}

/// The properties whose keys start with `prefix`, without it.
pub(crate) fn with_prefix(properties: &Properties, prefix: &str) -> Properties {
    let stripped =
        |(key, value): (&String, &String)| Some((key.strip_prefix(prefix)?.into(), value.clone()));
    properties.iter().filter_map(stripped).collect()
}

pub(crate) fn has_storage_options(properties: &Properties) -> bool {
    properties.keys().any(|key| is_storage_option(key))
}

/// A catalog has them under Iceberg's names, such as `s3.endpoint`.
fn is_storage_option(key: &str) -> bool {
    key.contains('.') && rowmark_store::is_option(key)
}

fn check_keys(properties: &Properties, own: &[&str], prefixes: &[&str]) -> Result<()> {
    let keys = own.iter().copied().chain([TYPE, URI, WAREHOUSE]);
    let is_known = |key: &str| {
        keys.clone().contains(&key)
            || prefixes.iter().chain([&TableDefaults::PREFIX]).any(|prefix| key.starts_with(prefix))
            || is_storage_option(key)
    };
    match properties.keys().find(|key| !is_known(key)) {
        Some(key) => Err(Error::invalid(format!("there is no key `{key}`")).suggesting(key, keys)),
        None => Ok(()),
    }
}
