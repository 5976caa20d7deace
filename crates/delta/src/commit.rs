//! One commit: the file that records a change, and what became of it.

mod actions;
mod creation;
mod guards;
mod info;
mod row_ids;
mod winners;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use itertools::Itertools;
use rowmark_table::{
    Attempt, Change, CommitRecord, Delete, DeleteTally, Error, History, LiveFile, Result, Storage,
    Transaction, Winners,
};
use serde_json::Value;
use uuid::Uuid;

use crate::action::Actions;
use crate::checkpoint;
use crate::history::record_of;
use crate::log::{Listing, Log, Stamp};
use crate::state::State;
use crate::vector::{self, Descriptor};
use crate::view::View;

pub(crate) struct DeltaTransaction {
    log: Arc<Log>,
    view: View,
    change: Arc<Change>,
    storage: Arc<dyn Storage>,
    /// In the commit, on whichever base, so that no other has the same bytes.
    id: Uuid,
    /// One for each of the change's marks. They depend on no base, so they are written once
    /// for each change.
    vectors: Option<Arc<[Descriptor]>>,
    /// The commit for the present base, once it has been sent.
    sent: Option<Sent>,
    record: Option<CommitRecord>,
    /// The table after the commit, if that needs a checkpoint.
    to_checkpoint: Option<Arc<State>>,
}

#[derive(Clone)]
struct Sent {
    content: Bytes,
    /// Some attempt to publish it may have worked.
    is_in_doubt: bool,
    /// Of a new table: the catalog was asked to list it, and gave no answer.
    may_be_listed: bool,
}

impl DeltaTransaction {
    pub fn new(
        log: Arc<Log>,
        view: View,
        change: Arc<Change>,
        storage: Arc<dyn Storage>,
    ) -> Result<Self> {
        guards::check(&change, &view, &log)?;
        let id = log.env.ids.uuid();
        Ok(Self {
            log,
            view,
            change,
            storage,
            id,
            vectors: None,
            sent: None,
            record: None,
            to_checkpoint: None,
        })
    }

    /// The version that the commit would be on the present base.
    fn version(&self) -> i64 {
        self.view.base.as_ref().map_or(0, |base| base.version + 1)
    }

    fn is_in_doubt(&self) -> bool {
        self.sent.as_ref().is_some_and(|sent| sent.is_in_doubt)
    }

    async fn prepare(&mut self) -> Result<Sent> {
        let vectors = match self.vectors.clone() {
            Some(written) => written,
            None => self.write_vectors().await?,
        };
        self.vectors = Some(vectors.clone());
        let content = actions::encode(self, vectors).await?;
        Ok(Sent { content, is_in_doubt: false, may_be_listed: false })
    }

    async fn write_vectors(&self) -> Result<Arc<[Descriptor]>> {
        if !self.change.has_marks() {
            return Ok(Arc::default());
        }
        let (ids, change) = (self.log.env.ids.clone(), self.change.clone());
        let files = self.log.env.workers.run(move || {
            let files = change.marks_by_vector_file().map(|marks| (ids.uuid(), marks));
            files.map(|(id, it)| Ok((id, vector::encode_file(id, it)?))).collect::<Result<Vec<_>>>()
        });
        let mut written = Vec::new();
        for (id, (content, vectors)) in files.await? {
            self.storage.write(&vector::file_location(&self.log.root, id), content).await?;
            written.extend(vectors);
        }
        Ok(written.into())
    }

    /// A name is also free once its commit has been cleaned away, or its table deleted. So a
    /// commit counts only if the entry before it is still there.
    async fn publish_after(&self, base: &State, content: Bytes) -> Result<Attempt> {
        let location = self.log.commit_location(self.version());
        Ok(match self.storage.publish(&location, content).await? {
            Attempt::Committed => match base.stamp.holds(&self.log).await {
                Ok(true) => Attempt::Committed,
                Ok(false) => Attempt::Unknown(Error::unavailable("the log was cut meanwhile")),
                Err(error) => Attempt::Unknown(error),
            },
            other => other,
        })
    }

    async fn catch_up_from(&mut self, base: Arc<State>) -> Result<History> {
        let listing = self.log.list(base.version).await?;
        // Read after the listing, so that ours is seen here if it is seen there.
        let next = match &self.sent {
            Some(_) => self.log.commit_content(self.version()).await?,
            None => None,
        };
        let is_ours = self.sent.as_ref().is_some_and(|sent| next.as_ref() == Some(&sent.content));
        let is_lost = next.is_some() && !is_ours;
        if !base.stamp.holds(&self.log).await? {
            if is_ours {
                self.withdraw_if_stray(&listing).await?;
            }
            // What has our commit's name now need not be what had it first.
            let is_clear = self.sent.is_none() || (is_lost && !self.is_in_doubt());
            return Ok(if is_clear { self.start_over() } else { History::Gap });
        }
        if is_ours {
            self.settle().await;
            return Ok(History::Ours);
        }

        let head = listing.head().unwrap_or(base.version).max(base.version + i64::from(is_lost));
        if self.sent.is_some() && !is_lost && head > base.version {
            return Ok(History::Gap);
        }
        if self.log.is_dropped().await? {
            let may_arrive = self.is_in_doubt() && !is_lost;
            return Ok(if may_arrive { History::Gap } else { self.start_over() });
        }
        if head == base.version {
            return Ok(History::Unmoved);
        }
        if self.view.intent.is_some() {
            return Ok(self.start_over());
        }
        match winners::since(&base, head, &listing, &self.log).await {
            Ok(Some((winners, head))) => {
                (self.view, self.sent) = (View::of(head), None);
                Ok(History::Moved(winners))
            }
            // Our attempts are known to have failed. A new run meets the error, if it lasts.
            Ok(None) | Err(_) => Ok(self.start_over()),
        }
    }

    fn start_over(&mut self) -> History {
        self.sent = None;
        History::Moved(Winners { redefined: true, ..Winners::default() })
    }

    /// Our commit follows nothing, in a log that was deleted. It would be a gap in the next one.
    async fn withdraw_if_stray(&self, from_base: &Listing) -> Result<()> {
        let version = self.version();
        if from_base.checkpoints.is_empty() && from_base.commits.keys().eq([&version]) {
            self.storage.delete(&self.log.commit_location(version)).await?;
        }
        Ok(())
    }

    /// What follows a commit. None of it can fail the commit.
    async fn settle(&mut self) {
        let Some(Sent { content, .. }) = self.sent.take() else { return };
        // Our commits start with their `commitInfo`.
        let first = serde_json::Deserializer::from_slice(&content).into_iter::<Value>().next();
        self.record = first.and_then(Result::ok).map(|line| {
            let info = &line["commitInfo"];
            record_of(info, self.version(), info["timestamp"].as_i64().unwrap_or_default())
        });
        match self.remember(content).await {
            Ok(state) => self.to_checkpoint = checkpoint::is_due(&state).then_some(state),
            Err(error) => self.warn_of_no_checkpoint(&error),
        }
    }

    fn warn_of_no_checkpoint(&self, cause: &Error) {
        tracing::warn!("committed to {}, but wrote no checkpoint: {cause}", self.log.name);
    }

    async fn remember(&self, content: Bytes) -> Result<Arc<State>> {
        let (version, log, base) = (self.version(), self.log.clone(), self.view.base.clone());
        let state = self.log.env.workers.run(move || {
            let actions = Actions::parse(&content, &log.commit_location(version), version)?;
            let stamp = Stamp::of_commit(version, &content);
            State::after(base.as_deref(), vec![actions], stamp, &log).map(Arc::new)
        });
        let state = state.await?;
        self.log.remember(&state);
        Ok(state)
    }
}

#[async_trait]
impl Transaction for DeltaTransaction {
    async fn catch_up(&mut self) -> Result<History> {
        match self.view.base.clone() {
            Some(base) => self.catch_up_from(base).await,
            None => self.catch_up_creation().await,
        }
    }

    async fn deletes_of(&mut self, files: &[&LiveFile]) -> Result<HashMap<String, Vec<Delete>>> {
        let entries = files.iter().filter_map(|live| self.view.files.get(&live.file.path));
        entries.map(|it| Ok((it.location.to_string(), it.deletes(&self.log.root)?))).collect()
    }

    async fn revise(&mut self, change: Arc<Change>) -> Result<()> {
        guards::check(&change, &self.view, &self.log)?;
        let written = self.vectors.take().unwrap_or_default();
        let files = written.iter().filter_map(|vector| vector.location(&self.log.root).ok()?);
        for file in files.dedup().collect_vec() {
            if let Err(error) = self.storage.delete(&file).await {
                tracing::warn!("left an unused vector file behind: {error}");
            }
        }
        self.change = change;
        Ok(())
    }

    async fn attempt(&mut self) -> Result<Attempt> {
        let mut sent = match self.sent.clone() {
            Some(sent) => sent,
            None => self.prepare().await?,
        };
        let attempt = match &self.view.base {
            Some(base) => self.publish_after(base, sent.content.clone()).await,
            None => self.publish_first(&mut sent).await,
        };
        sent.is_in_doubt |= matches!(attempt, Ok(Attempt::Unknown(_)));
        self.sent = Some(sent);
        if matches!(attempt, Ok(Attempt::Committed)) {
            self.settle().await;
        }
        attempt
    }

    async fn tidy(&mut self) {
        if let Some(state) = self.to_checkpoint.take()
            && let Err(error) = checkpoint::write(&self.log, &state, self.storage.as_ref()).await
        {
            self.warn_of_no_checkpoint(&error);
        }
    }

    fn record(&self) -> Option<CommitRecord> {
        self.record.clone()
    }

    fn tally(&self) -> DeleteTally {
        let added = self.vectors.as_deref().unwrap_or_default();
        let touched = self.change.touched_paths().filter_map(|path| self.view.files.get(path));
        let removed: Vec<_> = touched.filter_map(|it| it.add.deletion_vector.as_ref()).collect();
        DeleteTally {
            files_added: added.len() as u64,
            bytes_added: added.iter().map(Descriptor::bytes).sum(),
            files_removed: removed.len() as u64,
            bytes_removed: removed.into_iter().map(Descriptor::bytes).sum(),
        }
    }
}
