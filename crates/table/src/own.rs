//! What we store about a table, in the table's own folder, so that every machine sees it.

mod hash_list;
mod keyring;
mod row_key;
mod secret;

use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use hash_list::{HashEntry, HashList};
pub use keyring::Keyring;
pub use row_key::RowKeys;
pub use secret::{Digest, Secret};

use crate::{Attempt, Environment, Error, ErrorKind, Result, Storage, TableInfo};

/// The folder within a table's that holds our own state about it. No clean-up touches it.
pub const OWN_FOLDER: &str = "_rowmark";

/// Of every file here. A release reads all versions up to its own, and refuses later ones.
const FORMAT_VERSION: u8 = 1;

/// Named for the table's id, so that another table in the same place has its own.
#[derive(Clone, Debug)]
pub struct OwnFolder {
    /// What messages call the table.
    pub table: String,
    pub env: Environment,
    id: String,
    location: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Versioned<T> {
    format_version: u64,
    content: T,
}

impl OwnFolder {
    pub fn of(table: &TableInfo, env: &Environment) -> Result<Self> {
        let id = table.id.as_deref().ok_or_else(|| {
            Error::unsupported(format!("{} has no UUID yet", table.name))
                .with_hint("any change by rowmark gives it one, as ALTER TABLE does")
        })?;
        Ok(Self::at(&table.name, &table.location, id, env))
    }

    pub fn at(table: &str, table_location: &str, id: &str, env: &Environment) -> Self {
        let id = id.replace(|it: char| !it.is_ascii_alphanumeric(), "-");
        let location = format!("{}/{OWN_FOLDER}/{id}", table_location.trim_end_matches('/'));
        Self { table: table.to_owned(), env: env.clone(), id, location }
    }

    pub fn storage(&self) -> &Arc<dyn Storage> {
        &self.env.storage
    }

    pub fn location_of(&self, name: &str) -> String {
        format!("{}/{name}", self.location)
    }

    /// The files below `folder`, each by its name from here on.
    pub async fn list(&self, folder: &str) -> Result<Vec<String>> {
        let files = self.storage().list(&self.location_of(folder)).await?;
        let names = files.iter().filter_map(|file| file.get(self.location.len() + 1..));
        // A hidden file is one that is still being published.
        Ok(names.filter(|name| !name.contains("/.")).map(str::to_owned).collect())
    }

    /// The locations of all, for a table that is purged.
    pub async fn all_files(&self) -> Result<Vec<String>> {
        self.storage().list(&self.location).await
    }

    pub async fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let location = self.location_of(name);
        let json = self.storage().read(&location).await?;
        let corrupt = |error| Error::corrupt(&location, error);
        let Versioned { format_version, content }: Versioned<&serde_json::value::RawValue> =
            serde_json::from_slice(&json).map_err(corrupt)?;
        check_version(format_version, &location)?;
        serde_json::from_str(content.get()).map_err(corrupt)
    }

    pub async fn read_if_present<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        match self.read(name).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }

    /// For a file that nobody looks at before a commit names it.
    pub async fn write(&self, name: &str, content: &impl Serialize) -> Result<()> {
        self.storage().write(&self.location_of(name), encode(content)?).await
    }

    /// For a file that is only a hint: of two writers, the later one wins.
    pub async fn replace(&self, name: &str, content: &impl Serialize) -> Result<()> {
        self.storage().replace(&self.location_of(name), encode(content)?).await
    }

    /// Makes the file appear whole. Returns `false` if there is one of that name.
    pub async fn publish(&self, name: &str, content: &impl Serialize) -> Result<bool> {
        match self.storage().publish(&self.location_of(name), encode(content)?).await? {
            Attempt::Committed => Ok(true),
            Attempt::Lost => Ok(false),
            Attempt::Unknown(error) => Err(error),
        }
    }

    /// Publishes under a name of its own that starts with `stem`, and returns that.
    pub async fn add(&self, stem: &str, content: &impl Serialize) -> Result<String> {
        let name = format!("{stem}.{}.json", self.env.ids.uuid().simple());
        // Only a request that was repeated on its way can have taken the name.
        self.publish(&name, content).await?;
        Ok(name)
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        self.storage().delete(&self.location_of(name)).await
    }
}

fn encode(content: &impl Serialize) -> Result<Bytes> {
    let file = Versioned { format_version: FORMAT_VERSION.into(), content };
    serde_json::to_vec(&file).map(Bytes::from).map_err(Error::internal)
}

fn check_version(version: u64, location: &str) -> Result<()> {
    if version <= FORMAT_VERSION.into() {
        return Ok(());
    }
    Err(Error::unsupported(format!(
        "{location} has the format version {version}, and this rowmark knows only {FORMAT_VERSION}"
    ))
    .with_hint("use the rowmark that wrote it, or a later one"))
}
