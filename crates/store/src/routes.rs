//! Which options, and so which client, each location gets.

use std::collections::HashMap;
use std::sync::Arc;

use crate::address::{Address, BucketName, Cloud, Prefix};
use crate::bucket::{Bucket, Grant, Shared};
use crate::options::{self, Options, Settings};

pub(crate) struct Routes {
    pub shared: Arc<Shared>,
    everywhere: Options,
    configured: HashMap<Prefix, Options>,
    granted: HashMap<Prefix, Arc<Grant>>,
    /// By the prefixes of their options and their grant.
    buckets: HashMap<(BucketName, Option<Prefix>, Option<Prefix>), Arc<Bucket>>,
}

impl Routes {
    pub fn new(everywhere: Options, shared: Shared) -> Self {
        let (configured, granted, buckets) = Default::default();
        Self { shared: Arc::new(shared), everywhere, configured, granted, buckets }
    }

    pub fn configure(&mut self, prefix: Prefix, options: Options) {
        self.configured.insert(prefix, options);
        self.buckets.clear();
    }

    pub fn grant(&mut self, prefix: Prefix, grant: Grant) {
        let is_known = self.granted.get(&prefix).is_some_and(|old| {
            old.options == grant.options && old.source.is_none() && grant.source.is_none()
        });
        if !is_known {
            self.buckets.retain(|(_, _, granted), _| granted.as_ref() != Some(&prefix));
            self.granted.insert(prefix, Arc::new(grant));
        }
    }

    /// What holds for all of a cloud.
    pub fn settings(&self, cloud: Cloud, account: Option<&str>) -> Settings {
        Settings::new(cloud, account).with(&options::of_environment(cloud)).with(&self.everywhere)
    }

    pub fn bucket(&mut self, address: &Address<'_>) -> Arc<Bucket> {
        let configured = address.prefixes().find(|prefix| self.configured.contains_key(prefix));
        let granted = address.prefixes().find(|prefix| self.granted.contains_key(prefix));
        let route = (address.bucket.clone(), configured, granted);
        if let Some(bucket) = self.buckets.get(&route) {
            return bucket.clone();
        }
        let name = address.bucket.clone();
        let layers: Vec<_> = address.prefixes().filter_map(|it| self.configured.get(&it)).collect();
        let settings =
            layers.into_iter().rfold(self.settings(name.cloud, name.account()), Settings::with);
        let grant = route.2.as_ref().and_then(|prefix| self.granted.get(prefix)).cloned();
        let bucket = Arc::new(Bucket::new(name, settings, grant, self.shared.clone()));
        self.buckets.insert(route, bucket.clone());
        bucket
    }
}
