//! The one storage of a session.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use object_store::PutMode;
use parking_lot::Mutex;
use rowmark_table::{
    Attempt, Environment, Error, Listed, Result, Storage, Stored, StoredKind, Upload,
};

use crate::address::{Address, Cloud, Prefix};
use crate::bucket::{Bucket, Grant, ObjectUpload, Shared};
use crate::disk_cache::DiskCache;
use crate::options::{self, Options, names};
use crate::routes::Routes;
use crate::{AwsSigner, CredentialSource, client};

const DEFAULT_CACHE_BYTES: u64 = 1 << 30;

/// Sends each location to its object store, and any other to the environment's storage.
///
/// A location's options are, from weakest to strongest: environment variables, those given to
/// [`new`](Self::new), to [`configure`](Self::configure), and to [`register`](Self::register).
pub struct Stores {
    local: Arc<dyn Storage>,
    routes: Mutex<Routes>,
    cache: Arc<DiskCache>,
}

impl Stores {
    /// Connects to nothing yet.
    pub fn new(env: &Environment, options: &Options) -> Result<Self> {
        let mut options = options.clone();
        let folder =
            options.remove(names::CACHE_FOLDER).map_or_else(std::env::temp_dir, Into::into);
        let size = options.remove(names::CACHE_SIZE).map(|text| cache_size(&text)).transpose()?;
        check(&options, &Cloud::ALL)?;
        Ok(Self {
            local: env.storage.clone(),
            routes: Mutex::new(Routes::new(options, Shared::new(env))),
            cache: Arc::new(DiskCache::new(folder, size.unwrap_or(DEFAULT_CACHE_BYTES))),
        })
    }

    /// The user's options for a scheme, a bucket or a folder.
    pub fn configure(&self, prefix: &str, options: &Options) -> Result<()> {
        let prefix = Prefix::parse(prefix)?.ok_or_else(|| {
            Error::invalid(format!("'{prefix}' is no location in S3, GCS or Azure"))
        })?;
        let cloud = match &prefix {
            Prefix::Cloud(cloud) => *cloud,
            Prefix::Folder(bucket, _) => bucket.cloud,
        };
        check(options, &[cloud])?;
        self.routes.lock().configure(prefix, options.clone());
        Ok(())
    }

    /// What a catalog says about a prefix, in place of what it said before. Of several prefixes,
    /// the longest counts. Properties that are not of Iceberg's FileIO are ignored.
    pub fn register(
        &self,
        prefix: &str,
        properties: &Options,
        source: Option<Arc<dyn CredentialSource>>,
    ) {
        // A prefix that is not valid has no location that could be used.
        if let Ok(Some(prefix)) = Prefix::parse(prefix) {
            let grant = Grant { options: options::of_catalog(properties), source };
            self.routes.lock().grant(prefix, grant);
        }
    }

    /// Finds credentials as for S3, with `options` above all others.
    pub fn aws_signer(&self, service: &str, options: &Options) -> Result<AwsSigner> {
        check(options, &[Cloud::Aws])?;
        let routes = self.routes.lock();
        let settings = routes.settings(Cloud::Aws, None).with(options);
        Ok(AwsSigner::new(service, settings, routes.shared.clock.clone()))
    }

    fn route<'a>(&self, location: &'a str) -> Result<Option<(Arc<Bucket>, Address<'a>)>> {
        Ok(Address::parse(location)?.map(|address| (self.routes.lock().bucket(&address), address)))
    }

    async fn read_through_cache(
        &self,
        bucket: &Bucket,
        file: &Address<'_>,
        ranges: &[Range<u64>],
    ) -> Result<Vec<Bytes>> {
        let (cache, location, wanted) =
            (self.cache.clone(), file.location.to_owned(), ranges.to_vec());
        let look = move || wanted.iter().map(|range| cache.get(&location, range)).collect();
        let held: Vec<_> = tokio::task::spawn_blocking(look).await.map_err(Error::internal)?;
        let missing = ranges.iter().zip(&held).filter(|(_, content)| content.is_none());
        let missing: Vec<_> = missing.map(|(range, _)| range.clone()).collect();
        let fetched = bucket.read_ranges(file, &missing).await?;

        let (cache, location) = (self.cache.clone(), file.location.to_owned());
        let keep = move || {
            missing.iter().zip(&fetched).for_each(|(range, it)| cache.offer(&location, range, it));
            let mut fetched = fetched.into_iter();
            held.into_iter().filter_map(|content| content.or_else(|| fetched.next())).collect()
        };
        tokio::task::spawn_blocking(keep).await.map_err(Error::internal)
    }
}

/// Plain files, unlike a table's, may be overwritten. Whoever reads them first asks for a listing
/// or a size, and so both make the cache forget.
#[async_trait]
impl Storage for Stores {
    async fn read(&self, location: &str) -> Result<Bytes> {
        match self.route(location)? {
            Some((bucket, file)) => bucket.read(&file).await,
            None => self.local.read(location).await,
        }
    }

    async fn read_ranges(&self, location: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        match self.route(location)? {
            Some((bucket, file)) if self.cache.takes(location) => {
                self.read_through_cache(&bucket, &file, ranges).await
            }
            Some((bucket, file)) => bucket.read_ranges(&file, ranges).await,
            None => self.local.read_ranges(location, ranges).await,
        }
    }

    async fn size(&self, location: &str) -> Result<u64> {
        let Some((bucket, file)) = self.route(location)? else {
            return self.local.size(location).await;
        };
        self.cache.forget(location);
        bucket.size(&file).await
    }

    fn forget(&self, location: &str) {
        self.cache.forget(location);
    }

    async fn create(&self, location: &str) -> Result<Box<dyn Upload>> {
        match self.route(location)? {
            Some((bucket, file)) => Ok(Box::new(ObjectUpload::new(bucket, file))),
            None => self.local.create(location).await,
        }
    }

    async fn write(&self, location: &str, content: Bytes) -> Result<()> {
        match self.route(location)? {
            Some((bucket, file)) => bucket.write(file, content).await,
            None => self.local.write(location, content).await,
        }
    }

    async fn publish(&self, location: &str, content: Bytes) -> Result<Attempt> {
        match self.route(location)? {
            Some((bucket, file)) => bucket.publish(&file, content).await,
            None => self.local.publish(location, content).await,
        }
    }

    async fn replace(&self, location: &str, content: Bytes) -> Result<()> {
        match self.route(location)? {
            Some((bucket, file)) => Ok(bucket.put(&file, content, PutMode::Overwrite).await?),
            None => self.local.replace(location, content).await,
        }
    }

    async fn delete(&self, location: &str) -> Result<()> {
        let Some((bucket, file)) = self.route(location)? else {
            return self.local.delete(location).await;
        };
        self.cache.erase(location);
        bucket.delete(&[file]).await.into_iter().collect()
    }

    async fn delete_many(&self, locations: &[String]) -> Vec<Result<()>> {
        let mut outcomes = vec![Ok(()); locations.len()];
        let mut local = (Vec::new(), Vec::new());
        let mut groups: Vec<(Arc<Bucket>, Vec<usize>, Vec<Address<'_>>)> = Vec::new();
        for (index, location) in locations.iter().enumerate() {
            match self.route(location) {
                Err(error) => outcomes[index] = Err(error),
                Ok(None) => local.extend([(index, location.clone())]),
                Ok(Some((bucket, file))) => {
                    self.cache.erase(location);
                    match groups.iter_mut().find(|group| Arc::ptr_eq(&group.0, &bucket)) {
                        Some((_, indexes, files)) => (indexes.push(index), files.push(file)).1,
                        None => groups.push((bucket, vec![index], vec![file])),
                    }
                }
            }
        }
        let mut done = vec![(local.0, self.local.delete_many(&local.1).await)];
        for (bucket, indexes, files) in groups {
            done.push((indexes, bucket.delete(&files).await));
        }
        for (index, outcome) in
            done.into_iter().flat_map(|(indexes, it)| indexes.into_iter().zip(it))
        {
            outcomes[index] = outcome;
        }
        outcomes
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        match Address::parse(folder)? {
            Some(_) => Ok(self.walk(folder).await?.into_iter().map(|it| it.location).collect()),
            None => self.local.list(folder).await,
        }
    }

    async fn list_from(&self, folder: &str, first: &str) -> Result<Vec<Listed>> {
        match self.route(folder)? {
            Some((bucket, folder)) => bucket.list_from(&folder, first).await,
            None => self.local.list_from(folder, first).await,
        }
    }

    async fn walk(&self, folder: &str) -> Result<Vec<Stored>> {
        let Some((bucket, address)) = self.route(folder)? else {
            return self.local.walk(folder).await;
        };
        let stored = |Listed { name, size, modified_ms }| {
            let location = format!("{}/{name}", folder.trim_end_matches('/'));
            self.cache.forget(&location);
            Stored { location, kind: StoredKind::File, size, modified_ms }
        };
        Ok(bucket.walk(&address).await?.into_iter().map(stored).collect())
    }

    async fn delete_if_empty(&self, folder: &str) -> Result<()> {
        match Address::parse(folder)? {
            Some(_) => Ok(()),
            None => self.local.delete_if_empty(folder).await,
        }
    }
}

impl fmt::Debug for Stores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stores").field("local", &self.local).finish_non_exhaustive()
    }
}

fn check(options: &Options, clouds: &[Cloud]) -> Result<()> {
    options.get(names::MAX_RETRIES).map(|text| client::retries(text)).transpose()?;
    options.keys().try_for_each(|key| names::check(key, clouds))
}

fn cache_size(text: &str) -> Result<u64> {
    let text = text.trim().to_ascii_uppercase();
    let (number, unit) =
        text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
    let power = ["", "KB", "MB", "GB", "TB"].iter().position(|it| *it == unit.trim());
    let bytes = number.parse::<u64>().ok().zip(power);
    bytes.and_then(|(number, power)| number.checked_mul(1 << (10 * power))).ok_or_else(|| {
        Error::invalid("the storage option cache_size is no size, such as 512MB or 2GB")
    })
}
