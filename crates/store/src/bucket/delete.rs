//! Deletes, as many to a request as the store takes.

use futures::{StreamExt, stream};
use rowmark_table::Result;

use super::Bucket;
use crate::address::{Address, Cloud};
use crate::failure::{Cause, describe};

const CONCURRENT_BATCHES: usize = 16;

impl Bucket {
    /// One outcome for each file, in their order.
    pub async fn delete(&self, files: &[Address<'_>]) -> Vec<Result<()>> {
        let batch_size = match self.name.cloud {
            Cloud::Aws => 1000,
            Cloud::Azure => 256,
            Cloud::Google => 1,
        };
        let batches: Vec<_> = files.chunks(batch_size).map(|it| self.delete_batch(it)).collect();
        stream::iter(batches).buffered(CONCURRENT_BATCHES).concat().await
    }

    async fn delete_batch(&self, files: &[Address<'_>]) -> Vec<Result<()>> {
        for file in files {
            self.abort_upload(file).await;
        }
        let deletion = self.request("delete", files[0].location, |store| async move {
            let keys: Vec<_> = files.iter().map(|file| Ok(file.key.clone())).collect();
            let mut outcomes: Vec<_> =
                store.delete_stream(stream::iter(keys).boxed()).collect().await;
            // A request that fails as a whole gives one error for all of its files.
            let is_whole = outcomes.len() == files.len();
            let fails_all = |error: &object_store::Error| {
                let cause = Cause::of(error);
                !is_whole || cause.may_pass() || cause == Cause::Denied
            };
            match outcomes.iter().position(|outcome| outcome.as_ref().is_err_and(fails_all)) {
                Some(index) => outcomes.swap_remove(index).map(|_| Vec::new()),
                None => Ok(outcomes),
            }
        });
        let outcomes = match deletion.await {
            Ok(outcomes) => outcomes,
            Err(failure) => return vec![Err(failure.error); files.len()],
        };
        let secrets = self.client(None).await.map(|it| it.secrets.clone()).unwrap_or_default();
        let judge = |(outcome, file): (object_store::Result<_>, &Address<'_>)| match outcome {
            Ok(_) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(describe(&error, "delete", file.location, &secrets)),
        };
        outcomes.into_iter().zip(files).map(judge).collect()
    }
}
