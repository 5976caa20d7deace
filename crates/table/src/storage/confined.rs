//! A storage that reaches only some folders.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use super::{Listed, Normal, Spellings, Storage, Stored, Upload, local_path};
use crate::{Attempt, Error, ErrorKind, Result};

#[derive(Debug)]
pub struct Confinement {
    folders: Vec<Normal>,
    /// Files that are out of reach even there.
    secrets: Vec<Normal>,
    spellings: Spellings,
}

#[derive(Debug)]
pub struct Confined {
    pub storage: Arc<dyn Storage>,
    pub confinement: Arc<Confinement>,
}

impl Confinement {
    pub fn new(folders: &[String], secrets: &[String]) -> Self {
        let spellings = Spellings::default();
        let [folders, secrets] =
            [folders, secrets].map(|all| all.iter().map(|it| spellings.normal(it)).collect());
        Self { folders, secrets, spellings }
    }

    /// Follows every link. The refusal is the same whether or not anything is there.
    pub fn admit(&self, location: &str) -> Result<()> {
        let normal = self.spellings.normal(location);
        // An object store takes `..` literally, and a glob may put anything before it.
        let climbs = location.split(['/', '\\']).any(|part| part == "..");
        let is_inside = self.folders.iter().any(|folder| normal.is_within(folder));
        // Writing to a link that leads nowhere yet would create its target.
        let dangles = local_path(location).is_ok_and(|path| path.is_symlink() && !path.exists());
        if is_inside && !climbs && !dangles && !self.secrets.iter().any(|it| normal.is_within(it)) {
            return Ok(());
        }
        Err(Self::refusal(location))
    }

    /// Whether one of its folders is `location`, or lies within it.
    pub fn has_folder_within(&self, location: &str) -> bool {
        let normal = self.spellings.normal(location);
        self.folders.iter().any(|folder| folder.is_within(&normal))
    }

    pub fn refusal(location: &str) -> Error {
        Error::new(ErrorKind::Forbidden, format!("{location} is outside the locations that this server may use"))
            .with_hint("those are its warehouse, and `locations` under [server] in its configuration; `..` is never allowed")
    }
}

impl Confined {
    fn at(&self, location: &str) -> Result<&dyn Storage> {
        self.confinement.admit(location).map(|()| self.storage.as_ref())
    }
}

#[async_trait]
impl Storage for Confined {
    fn confinement(&self) -> Option<Arc<Confinement>> {
        Some(self.confinement.clone())
    }

    async fn read(&self, location: &str) -> Result<Bytes> {
        self.at(location)?.read(location).await
    }

    async fn read_ranges(&self, location: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.at(location)?.read_ranges(location, ranges).await
    }

    async fn size(&self, location: &str) -> Result<u64> {
        self.at(location)?.size(location).await
    }

    fn forget(&self, location: &str) {
        self.storage.forget(location);
    }

    async fn create(&self, location: &str) -> Result<Box<dyn Upload>> {
        self.at(location)?.create(location).await
    }

    async fn write(&self, location: &str, content: Bytes) -> Result<()> {
        self.at(location)?.write(location, content).await
    }

    async fn publish(&self, location: &str, content: Bytes) -> Result<Attempt> {
        self.at(location)?.publish(location, content).await
    }

    async fn replace(&self, location: &str, content: Bytes) -> Result<()> {
        self.at(location)?.replace(location, content).await
    }

    async fn delete(&self, location: &str) -> Result<()> {
        self.at(location)?.delete(location).await
    }

    async fn delete_many(&self, locations: &[String]) -> Vec<Result<()>> {
        let verdicts: Vec<_> = locations.iter().map(|it| self.confinement.admit(it)).collect();
        let admitted = locations.iter().zip(&verdicts).filter(|(_, verdict)| verdict.is_ok());
        let admitted: Vec<_> = admitted.map(|(location, _)| location.clone()).collect();
        let mut outcomes = self.storage.delete_many(&admitted).await.into_iter();
        verdicts
            .into_iter()
            .map(|verdict| verdict.and_then(|()| outcomes.next().unwrap_or(Ok(()))))
            .collect()
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.at(folder)?.list(folder).await
    }

    async fn list_from(&self, folder: &str, first: &str) -> Result<Vec<Listed>> {
        self.at(folder)?.list_from(folder, first).await
    }

    async fn walk(&self, folder: &str) -> Result<Vec<Stored>> {
        self.at(folder)?.walk(folder).await
    }

    async fn delete_if_empty(&self, folder: &str) -> Result<()> {
        self.at(folder)?.delete_if_empty(folder).await
    }
}
