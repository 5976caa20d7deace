//! Put-if-absent, which is all that keeps two writers of a Delta log apart.

use bytes::Bytes;
use object_store::PutMode;
use rowmark_table::{Attempt, Error, Result};

use super::Bucket;
use crate::address::Address;
use crate::failure::{Cause, Failure};

impl Bucket {
    pub async fn publish(&self, file: &Address<'_>, content: Bytes) -> Result<Attempt> {
        self.check_honours_conditions(file).await?;
        match self.put(file, content.clone(), PutMode::Create).await {
            Ok(()) => Ok(Attempt::Committed),
            Err(Failure { cause: Cause::Taken, is_in_doubt: false, .. }) => Ok(Attempt::Lost),
            // What took the name may be an earlier try of ours, whose reply was lost.
            Err(Failure { cause: Cause::Taken, error, .. }) => Ok(match self.read(file).await {
                Ok(stored) if stored == content => Attempt::Committed,
                // Even so ours may have come first, and been cleaned away. The log tells.
                Ok(_) => Attempt::Unknown(error),
                Err(error) => Attempt::Unknown(error),
            }),
            Err(Failure { is_in_doubt: true, error, .. }) => Ok(Attempt::Unknown(error)),
            Err(failure) => Err(failure.error),
        }
    }

    pub async fn put(
        &self,
        file: &Address<'_>,
        content: Bytes,
        mode: PutMode,
    ) -> Result<(), Failure> {
        self.request("write", file.location, |store| {
            let (content, mode) = (content.clone(), mode.clone());
            async move { store.put_opts(&file.key, content.into(), mode.into()).await.map(drop) }
        })
        .await
    }

    /// Some stores and proxies accept the condition and overwrite all the same. Any but the
    /// cloud's own service has to refuse a second put of a scratch file, once in a session.
    async fn check_honours_conditions(&self, beside: &Address<'_>) -> Result<()> {
        let Some(endpoint) = self.client(None).await?.endpoint.clone() else { return Ok(()) };
        let (mut proven, store) = (self.shared.proven.lock().await, (endpoint, self.name.clone()));
        if proven.contains(&store) {
            return Ok(());
        }
        let folder = beside.location.rsplit_once('/').map_or(beside.location, |(folder, _)| folder);
        let location = format!("{folder}/.{}.tmp", self.shared.ids.uuid());
        let probe = Address::parse(&location)?.ok_or_else(|| Error::internal("no probe"))?;
        let put = || self.put(&probe, Bytes::from_static(b"probe"), PutMode::Create);
        let mut outcome = put().await;
        let may_exist = match &outcome {
            // A store that refuses every condition would make each commit lose for ever.
            Err(Failure { cause: Cause::Taken, .. }) => self.size(&probe).await.is_ok(),
            Err(failure) => failure.is_in_doubt,
            Ok(()) => true,
        };
        if outcome.is_ok() {
            outcome = put().await;
        }
        if may_exist && !outcome.as_ref().is_err_and(|it| it.cause.may_pass()) {
            // It is hidden and small, and a search for orphans takes it if this fails.
            let _ = self.delete(std::slice::from_ref(&probe)).await;
        }
        match outcome {
            Err(Failure { cause: Cause::Taken, .. }) if may_exist => {
                proven.insert(store);
                Ok(())
            }
            Ok(()) | Err(Failure { cause: Cause::NotImplemented, .. }) => {
                Err(Error::unsupported(format!(
                    "cannot write {}: the store at {} does not honour conditional puts, so one \
                     writer could overwrite another's commit",
                    beside.location, store.0
                ))
                .with_hint("upgrade the store, or use Iceberg, whose catalog orders commits"))
            }
            Err(failure) => Err(failure.error),
        }
    }
}
