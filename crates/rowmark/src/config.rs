//! The configuration file. Any value may be a secret, so no message here repeats one.

mod values;

use std::collections::BTreeMap;
use std::path::Path;

use rowmark_catalog::{CatalogConfig, Catalogs};
use rowmark_store::{Options, Stores};
use rowmark_table::{Environment, Error, Result};
use toml::{Table, Value};

use crate::MemoryLimit;
use values::{flattened, text};

const CLUSTER: &str = "cluster";
const DEFAULT_CATALOG: &str = "default-catalog";
const MEMORY_LIMIT: &str = "memory-limit";
const SECRET: &str = "secret";
const SERVER: &str = "server";
const LOCATIONS: &str = "locations";
const STORAGE: &str = "storage";
const CATALOGS: &str = "catalogs";

#[derive(Default)]
pub(crate) struct Config {
    pub catalogs: Catalogs,
    pub cluster: Option<String>,
    pub memory_limit: Option<MemoryLimit>,
    pub secret: Option<String>,
    /// The keys of `[server]`, which are the server's to check, but for its `locations`.
    pub server: BTreeMap<String, String>,
    locations: Vec<String>,
    storage: Options,
    /// The options of single buckets and folders, by their URLs.
    storage_at: BTreeMap<String, Options>,
    /// What messages call the file.
    name: String,
}

impl Config {
    pub async fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let text = tokio::fs::read_to_string(path).await.map_err(|error| {
            Error::invalid(format!("cannot read the configuration file {name}: {error}"))
        })?;
        let folder = std::path::absolute(path).ok().and_then(|it| Some(it.parent()?.to_owned()));
        let config = Self::parse(&text, &folder.unwrap_or_default());
        Ok(Self { name: name.clone(), ..config.map_err(|error| error.context(name))? })
    }

    pub fn stores(&self, env: &Environment) -> Result<Stores> {
        let within =
            |section: &str, error: Error| error.context(format!("{}: [{section}]", self.name));
        let stores = Stores::new(env, &self.storage).map_err(|error| within(STORAGE, error))?;
        for (prefix, options) in &self.storage_at {
            let configured = stores.configure(prefix, options);
            configured.map_err(|error| within(&format!("{STORAGE}.\"{prefix}\""), error))?;
        }
        Ok(stores)
    }

    fn parse(source: &str, folder: &Path) -> Result<Self> {
        let mut config = Self::default();
        for (key, value) in source.parse::<Table>().map_err(|error| syntax(&error, source))? {
            match key.as_str() {
                DEFAULT_CATALOG => config.catalogs.default = Some(text(&key, value)?),
                MEMORY_LIMIT => {
                    config.memory_limit =
                        Some(text(&key, value)?.parse().map_err(|it: crate::Error| it.0)?);
                }
                CLUSTER => config.cluster = Some(text(&key, value)?),
                SECRET => config.secret = Some(text(&key, value)?),
                SERVER => config
                    .set_server(section(&key, value)?, folder)
                    .map_err(|error| error.context("[server]"))?,
                STORAGE => config
                    .set_storage(section(&key, value)?)
                    .map_err(|error| error.context("[storage]"))?,
                CATALOGS => {
                    for (name, keys) in section(&key, value)? {
                        let title = format!("{CATALOGS}.{name}");
                        let catalog = flattened(section(&title, keys)?)
                            .and_then(|keys| CatalogConfig::parse(&name, keys, folder));
                        config
                            .catalogs
                            .configured
                            .push(catalog.map_err(|error| error.context(format!("[{title}]")))?);
                    }
                }
                _ => {
                    let keys =
                        [DEFAULT_CATALOG, MEMORY_LIMIT, SECRET, CLUSTER, SERVER, STORAGE, CATALOGS];
                    return Err(Error::invalid(format!("there is no key `{key}`"))
                        .with_hint(format!("the keys are {}", keys.join(", ")))
                        .suggesting(&key, keys));
                }
            }
        }
        config.catalogs.home()?;
        Ok(config)
    }

    /// Every folder that the file names as a place of tables.
    pub fn locations(&self) -> Vec<String> {
        let of_catalogs =
            self.catalogs.configured.iter().filter_map(CatalogConfig::warehouse_location);
        let of_storage = self.storage_at.keys().filter(|prefix| !prefix.ends_with("://"));
        self.locations
            .iter()
            .chain(of_storage)
            .map(String::as_str)
            .chain(of_catalogs)
            .map(str::to_owned)
            .collect()
    }

    fn set_server(&mut self, mut keys: Table, folder: &Path) -> Result<()> {
        let locations = match keys.remove(LOCATIONS) {
            Some(Value::Array(locations)) => locations,
            one => Vec::from_iter(one),
        };
        for location in locations {
            let location = text(LOCATIONS, location)?;
            if location.is_empty() {
                return Err(Error::invalid(format!("one of the `{LOCATIONS}` is empty")));
            }
            let is_relative = !location.contains(":/");
            self.locations.push(if is_relative {
                folder.join(location).to_string_lossy().into_owned()
            } else {
                location
            });
        }
        self.server = flattened(keys)?;
        Ok(())
    }

    fn set_storage(&mut self, keys: Table) -> Result<()> {
        let (located, common): (Table, Table) =
            keys.into_iter().partition(|(key, _)| key.contains("://"));
        self.storage = flattened(common)?;
        for (prefix, keys) in located {
            let options = flattened(section(&prefix, keys)?)?;
            self.storage_at.insert(prefix, options);
        }
        Ok(())
    }
}

fn section(title: &str, value: Value) -> Result<Table> {
    match value {
        Value::Table(keys) => Ok(keys),
        _ => Err(Error::invalid(format!("`{title}` must be a section with keys of its own"))),
    }
}

/// The parser's full message quotes the line.
fn syntax(error: &toml::de::Error, source: &str) -> Error {
    let before = error.span().and_then(|span| source.get(..span.start));
    let error = Error::invalid(error.message().trim());
    match before {
        Some(before) => error.context(format!("line {}", before.matches('\n').count() + 1)),
        None => error,
    }
}
