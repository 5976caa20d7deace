//! The first commit of a table, which has to win both the log and the name in the catalog.

use std::future::ready;
use std::sync::atomic::{AtomicBool, Ordering};

use rowmark_table::{Attempt, History, Result};

use super::{DeltaTransaction, Sent};

impl DeltaTransaction {
    pub(super) async fn publish_first(&self, sent: &mut Sent) -> Result<Attempt> {
        let location = self.log.commit_location(0);
        let content = sent.content.clone();
        let publish = async {
            Ok(match self.storage.publish(&location, content).await? {
                Attempt::Committed => self.confirm_first().await.unwrap_or_else(Attempt::Unknown),
                other => other,
            })
        };
        let Some(registration) = &self.log.registration else { return publish.await };
        let is_published = AtomicBool::new(false);
        let first_commit = async {
            let attempt = publish.await;
            is_published.store(matches!(attempt, Ok(Attempt::Committed)), Ordering::Relaxed);
            attempt
        };
        let attempt = registration.list_with(Box::pin(first_commit)).await;
        if !is_published.into_inner() {
            return attempt;
        }
        sent.may_be_listed |= matches!(attempt, Ok(Attempt::Unknown(_)));
        // An error would claim that nothing happened, but the commit is in the log.
        Ok(attempt.unwrap_or_else(Attempt::Unknown))
    }

    pub(super) async fn catch_up_creation(&mut self) -> Result<History> {
        let is_taken = match &self.log.registration {
            Some(registration) => registration.is_listed().await?,
            None => false,
        };
        let is_late = is_taken || self.log.exists().await?;
        if let Some(sent) = &self.sent {
            match self.log.commit_content(0).await? {
                Some(first) if first == sent.content => return self.finish_creation().await,
                Some(_) => return Ok(self.start_over()),
                None if is_late && sent.is_in_doubt => return Ok(History::Gap),
                None => {}
            }
        }
        Ok(if is_late { self.start_over() } else { History::Unmoved })
    }

    /// Version 0 is also free in a table whose oldest commits were cleaned away.
    async fn confirm_first(&self) -> Result<Attempt> {
        let id = &self.view.definition.metadata.id;
        if self.log.list(0).await?.checkpoints.is_empty()
            || self.log.head().await?.definition.metadata.id == *id
        {
            return Ok(Attempt::Committed);
        }
        self.storage.delete(&self.log.commit_location(0)).await?;
        Ok(Attempt::Lost)
    }

    /// The first commit is ours, but the catalog may not list the table yet.
    async fn finish_creation(&mut self) -> Result<History> {
        if matches!(self.confirm_first().await?, Attempt::Lost) {
            return Ok(self.start_over());
        }
        let listed = match &self.log.registration {
            Some(registration) => {
                registration.list_with(Box::pin(ready(Ok(Attempt::Committed)))).await
            }
            None => Ok(Attempt::Committed),
        };
        let Some(sent) = &mut self.sent else { return Ok(History::Gap) };
        match listed {
            Ok(Attempt::Committed) => {
                self.settle().await;
                Ok(History::Ours)
            }
            Ok(Attempt::Unknown(error)) => {
                sent.may_be_listed = true;
                Err(error)
            }
            // It may have been listed and then renamed.
            Ok(Attempt::Lost) if sent.may_be_listed => Ok(History::Gap),
            Err(error) if sent.may_be_listed => Err(error),
            // The data files are about to be deleted, so the log must not go on naming them.
            Ok(Attempt::Lost) | Err(_) => {
                self.storage.delete(&self.log.commit_location(0)).await?;
                Ok(self.start_over())
            }
        }
    }
}
