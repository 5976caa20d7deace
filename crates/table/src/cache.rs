//! One bounded cache for everything that is decoded from immutable files.

use std::any::{Any, TypeId};
use std::fmt;
use std::sync::Arc;

use crate::{Error, Result};

type Key = (TypeId, String);

#[derive(Clone)]
struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

#[derive(Clone)]
struct ByBytes;

impl quick_cache::Weighter<Key, Entry> for ByBytes {
    fn weight(&self, key: &Key, entry: &Entry) -> u64 {
        (size_of::<(Key, Entry)>() + key.1.len() + entry.bytes) as u64
    }
}

/// Values of any type, by name, within a bound on their total size.
pub struct Cache(quick_cache::sync::Cache<Key, Entry, ByBytes>);

impl Cache {
    pub fn new(capacity_bytes: u64) -> Self {
        // An entry has to fit into its shard, so there are few.
        let options = quick_cache::OptionsBuilder::new()
            .shards(2)
            .estimated_items_capacity(4096)
            .weight_capacity(capacity_bytes)
            .build();
        Self(match options {
            Ok(options) => quick_cache::sync::Cache::with_options(
                options,
                ByBytes,
                Default::default(),
                Default::default(),
            ),
            Err(_) => quick_cache::sync::Cache::with_weighter(4096, capacity_bytes, ByBytes),
        })
    }

    /// The `T` called `name`. On a miss `load` gives it, with its size in memory; callers that
    /// miss together share one load. The name must cover everything that the value depends on.
    pub async fn get_or_load<T: Any + Send + Sync>(
        &self,
        name: &str,
        load: impl Future<Output = Result<(T, usize)>>,
    ) -> Result<Arc<T>> {
        let key = (TypeId::of::<T>(), name.to_owned());
        let entry =
            async { load.await.map(|(value, bytes)| Entry { value: Arc::new(value), bytes }) };
        let entry = self.0.get_or_insert_async(&key, entry).await?;
        entry.value.downcast().map_err(|_| Error::internal("a cache entry changed its type"))
    }

    /// Remembers a value that was just written, to save reading it back.
    pub fn put<T: Any + Send + Sync>(&self, name: &str, value: Arc<T>, bytes: usize) {
        self.0.insert((TypeId::of::<T>(), name.to_owned()), Entry { value, bytes });
    }

    pub fn forget<T: Any>(&self, name: &str) {
        self.0.remove(&(TypeId::of::<T>(), name.to_owned()));
    }

    pub fn clear(&self) {
        self.0.clear();
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cache({} of {} bytes)", self.0.weight(), self.0.capacity())
    }
}
