//! The choices that are made when a session opens.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use etcetera::BaseStrategy;
use rowmark_catalog::Warehouse;
use rowmark_engine::ClusterHandle;
use rowmark_table::{Confined, Confinement, Environment, Keyring, Result, Storage};

use crate::config::Config;
use crate::service::Service;
use crate::{MemoryLimit, Session};

/// Opens a [`Session`] with more than a warehouse. [`Session::builder`] makes one.
///
/// ```no_run
/// # async fn open() -> rowmark::Result<rowmark::Session> {
/// rowmark::Session::builder("warehouse")
///     .config_file("rowmark.toml")
///     .memory_limit("2GB".parse()?)
///     .open()
///     .await
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct SessionBuilder {
    warehouse: PathBuf,
    config_file: Option<PathBuf>,
    memory_limit: Option<MemoryLimit>,
    secret: Option<String>,
    cluster: Option<String>,
    env: Option<Environment>,
}

impl SessionBuilder {
    pub(crate) fn new(warehouse: &Path) -> Self {
        Self {
            warehouse: warehouse.into(),
            config_file: None,
            memory_limit: None,
            secret: None,
            cluster: None,
            env: None,
        }
    }

    /// A TOML file that names catalogs and sets options of object stores. Its `${VARIABLE}`s come
    /// from the process's environment.
    pub fn config_file(self, path: impl AsRef<Path>) -> Self {
        Self { config_file: Some(path.as_ref().into()), ..self }
    }

    /// In place of the configuration file's. Without either, the limit is two thirds of the memory
    /// of the container, or of the machine.
    pub fn memory_limit(self, limit: MemoryLimit) -> Self {
        Self { memory_limit: Some(limit), ..self }
    }

    /// The secret that keys the hashes in audits and tombstones, and encrypts open erasure requests.
    /// In its place come the configuration file's, `ROWMARK_SECRET`, and last one that is generated
    /// in the user's configuration folder.
    pub fn secret(self, secret: impl Into<String>) -> Self {
        Self { secret: Some(secret.into()), ..self }
    }

    /// The URL of a scheduler, to which large statements are sent, in place of the configuration
    /// file's. It needs the feature `cluster`.
    pub fn cluster(self, url: impl Into<String>) -> Self {
        Self { cluster: Some(url.into()), ..self }
    }

    /// A test's own local storage, clock, ids and memory.
    #[doc(hidden)]
    pub fn environment(self, env: Environment) -> Self {
        Self { env: Some(env), ..self }
    }

    /// Reads the configuration file, but connects to no server before a statement needs it.
    pub async fn open(self) -> crate::Result<Session> {
        let session = async { self.session(self.config().await?, false).await };
        session.await.map_err(crate::Error)
    }

    /// For statements from the network, which reach only the warehouse and the configured locations.
    #[doc(hidden)]
    pub async fn open_service(self) -> crate::Result<Service> {
        let service = async {
            let mut config = self.config().await?;
            let settings = std::mem::take(&mut config.server);
            Ok(Service::new(self.session(config, true).await?, settings))
        };
        service.await.map_err(crate::Error)
    }

    /// For an executor, which has storage and memory, and no catalog.
    #[doc(hidden)]
    pub async fn open_storage(self) -> crate::Result<Environment> {
        let config = self.config().await.map_err(crate::Error)?;
        let env = self.bare_environment(&config);
        Ok(Environment { storage: Arc::new(config.stores(&env).map_err(crate::Error)?), ..env })
    }

    fn bare_environment(&self, config: &Config) -> Environment {
        self.env.clone().unwrap_or_else(|| match self.memory_limit.or(config.memory_limit) {
            Some(MemoryLimit(bytes)) => Environment::with_memory_limit(bytes),
            None => Environment::system(),
        })
    }

    async fn config(&self) -> Result<Config> {
        match &self.config_file {
            Some(path) => Config::read(path).await,
            None => Ok(Config::default()),
        }
    }

    async fn session(&self, config: Config, is_confined: bool) -> Result<Session> {
        let secret = self.secret.clone().or(config.secret.clone());
        let (secret, secret_file) = match self.env {
            // A test leaves the user's own alone.
            Some(_) => (secret, None),
            None => {
                let folders = etcetera::choose_base_strategy().ok();
                let inherited = std::env::var("ROWMARK_SECRET").ok().filter(|it| !it.is_empty());
                (secret.or(inherited), folders.map(|it| it.config_dir().join("rowmark/secret")))
            }
        };
        let cluster =
            self.cluster.as_deref().or(config.cluster.as_deref()).map(client_of).transpose()?;
        let env = self.bare_environment(&config);
        let stores = Arc::new(config.stores(&env)?);
        let mut storage: Arc<dyn Storage> = stores.clone();
        if is_confined {
            let text = |path: &PathBuf| path.to_string_lossy().into_owned();
            let folders = [config.locations(), vec![text(&self.warehouse)]].concat();
            let mut secrets = config.catalogs.database_files(&self.warehouse);
            secrets.extend(self.config_file.iter().chain(&secret_file).map(text));
            storage = Arc::new(Confined {
                storage,
                confinement: Arc::new(Confinement::new(&folders, &secrets)),
            });
        }
        let env = Environment { storage, ..env };
        let warehouse =
            Warehouse::open_with(&self.warehouse, config.catalogs, &stores, env.clone());
        let warehouse = warehouse.await?;
        let keyring = Keyring::new(secret, secret_file, &warehouse.folder);
        Session::on(warehouse, env, keyring, cluster)
    }
}

#[cfg(feature = "cluster")]
fn client_of(url: &str) -> Result<ClusterHandle> {
    Ok(ClusterHandle(Arc::new(rowmark_cluster::Client::new(url)?)))
}

#[cfg(not(feature = "cluster"))]
fn client_of(_: &str) -> Result<ClusterHandle> {
    Err(rowmark_table::Error::unsupported("this rowmark was built without the feature `cluster`"))
}

impl fmt::Debug for SessionBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionBuilder")
            .field("warehouse", &self.warehouse)
            .field("config_file", &self.config_file)
            .field("memory_limit", &self.memory_limit)
            .finish_non_exhaustive()
    }
}
