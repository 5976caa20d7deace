//! One commit: the files that record a change, and the swap that makes them the table.

mod applied;
mod dangling;
mod delete_files;
mod history;
mod manifests;
pub(crate) mod puffin;
mod snapshot;
mod summary;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};
use itertools::Itertools;
use rowmark_table::{
    Attempt, Change, CommitRecord, Delete, DeleteTally, Error, History, LiveFile, Result, Storage,
    Transaction, Winners, lies_within,
};

use crate::context::Context;
use crate::history::{commit_of, ours};
use crate::manifest::ContentFile;
use crate::metadata::NewMetadataFile;
use crate::properties::CommitSettings;
use crate::purge::own_folders;
use crate::snapshot::Anchor;
use crate::{MetadataFile, plan};
use history::{Fate, Sent};
use snapshot::NewSnapshot;

const CONCURRENT_WRITES: usize = 16;

pub(crate) struct IcebergTransaction {
    anchor: Anchor,
    /// The base's definition, or the draft's.
    context: Arc<Context>,
    is_draft: bool,
    change: Arc<Change>,
    storage: Arc<dyn Storage>,
    /// The id of the commit's snapshot, on whichever base. A change without rows makes none,
    /// unless it starts a branch that has nothing to point at.
    snapshot_id: Option<i64>,
    /// The sequence number of the snapshot that the change was made from, whatever the base is now.
    pinned: i64,
    tally: DeleteTally,
    record: Option<CommitRecord>,
    /// They depend on no base, so they are written once for each change.
    delete_files: Option<Vec<ContentFile>>,
    /// What has been written for the present base.
    prepared: Option<Prepared>,
}

struct Prepared {
    next: NewMetadataFile,
    snapshot: Option<NewSnapshot>,
    settings: CommitSettings,
    /// Some swap to `next` got no answer.
    is_in_doubt: bool,
}

impl IcebergTransaction {
    pub fn new(
        anchor: Anchor,
        context: Arc<Context>,
        is_draft: bool,
        change: Arc<Change>,
        storage: Arc<dyn Storage>,
    ) -> Result<Self> {
        check_marks(&change, &context)?;
        let random_id = || (context.env.ids.random() >> 1) as i64;
        let is_free = |id: &i64| *id != 0 && context.metadata.snapshot_by_id(*id).is_none();
        let snapshot_id = std::iter::repeat_with(random_id).find(is_free);
        let is_unborn = context.metadata.is_unborn(&context.branch);
        let snapshot_id = snapshot_id.filter(|_| !change.is_empty() || is_unborn);
        let pinned = context.tip().and_then(|it| it.sequence_number).unwrap_or(0);
        let (tally, record, delete_files, prepared) = Default::default();
        Ok(Self {
            anchor,
            context,
            is_draft,
            change,
            storage,
            snapshot_id,
            pinned,
            tally,
            record,
            delete_files,
            prepared,
        })
    }

    /// Encodes all the files of an attempt, and then writes them at once.
    async fn prepare(&mut self) -> Result<Prepared> {
        let context = self.context.clone();
        let settings = CommitSettings::of(&context.metadata)?;
        let mut metadata = context.metadata.as_ref().clone();
        metadata.last_updated_ms = context.env.clock.now_ms().max(metadata.last_updated_ms);

        let (delete_files, mut writes) = match self.delete_files.clone() {
            Some(written) => (written, Vec::new()),
            None if !self.change.has_marks() => Default::default(),
            None => {
                let (change, context) = (self.change.clone(), context.clone());
                self.context
                    .env
                    .workers
                    .run(move || delete_files::encode(&change, &context))
                    .await?
            }
        };
        let mut snapshot = None;
        if let Some(id) = self.snapshot_id {
            let (change, time) = (&self.change, metadata.last_updated_ms);
            let mut new =
                NewSnapshot::of(change, &delete_files, id, self.pinned, time, &settings, &context)
                    .await?;
            if context.metadata.is_unborn(&context.branch) {
                new.stored.summary.set("operation", "append");
            } else {
                ours::record(change, self.anchor.base.is_none(), &mut new.stored);
            }
            writes.extend(new.files().map(|(path, content)| (path.to_owned(), content.clone())));
            metadata.advance(&context.branch, new.stored.clone());
            snapshot = Some(new);
        }
        if let Some(number) = self.change.bookmark {
            metadata.set_bookmark(number);
        }
        let base = self.anchor.base.as_deref();
        let next = MetadataFile::following(base, metadata, &settings, &context.env)?;
        if !self.anchor.store.applies_updates() {
            writes.push((next.file.location().to_owned(), next.content.clone()));
        }

        self.write_all(writes).await?;
        self.delete_files = Some(delete_files);
        Ok(Prepared { next, snapshot, settings, is_in_doubt: false })
    }

    /// Waits for every write even after one fails, so that none lands after the clean-up.
    async fn write_all(&mut self, files: Vec<(String, Bytes)>) -> Result<()> {
        let storage = &self.storage;
        let writes: Vec<_> =
            files.iter().map(|(path, it)| storage.write(path, it.clone())).collect();
        let outcomes = stream::iter(writes).buffer_unordered(CONCURRENT_WRITES);
        outcomes.collect::<Vec<_>>().await.into_iter().collect()
    }

    /// What follows a commit. None of it can fail the commit.
    async fn settle(&mut self) {
        let Some(Prepared { next, snapshot, settings, .. }) = self.prepared.take() else { return };
        if let Some(snapshot) = snapshot {
            self.tally = snapshot.tally;
            self.record = self.change.audit.wants_copy().then(|| commit_of(&snapshot.stored));
            snapshot.remember(&self.context);
        }
        if self.anchor.store.applies_updates() {
            return;
        }
        next.file.remember(&self.context.env.cache);
        if settings.delete_after_commit {
            let owned = own_folders(&next.file.metadata);
            let mut unlisted = next.unlisted;
            unlisted.retain(|file| owned.iter().any(|folder| lies_within(file, folder)));
            delete_all(self.storage.as_ref(), unlisted).await;
        }
    }

    /// Deletes what was written for the present base. No attempt on it did or still can commit.
    async fn discard_prepared(&mut self) {
        let Some(Prepared { next, snapshot, .. }) = self.prepared.take() else { return };
        let manifests = snapshot.iter().flat_map(NewSnapshot::files).map(|(path, _)| path);
        let written = (!self.anchor.store.applies_updates()).then(|| next.file.location());
        let files = manifests.chain(written).map(str::to_owned).collect();
        delete_all(self.storage.as_ref(), files).await;
    }

    /// Makes `head` the base, unless the table is no longer the one that the change was made for.
    async fn rebase(&mut self, head: Option<Arc<MetadataFile>>) -> Result<Winners> {
        let mut winners = Winners { redefined: true, ..Winners::default() };
        if let Some(head) = head.filter(|_| !self.is_draft) {
            let context = Context::current(self.context.origin(), head.metadata.clone())?;
            winners = history::winners(&self.context, &context).await?;
            if !winners.redefined {
                (self.anchor.base, self.context) = (Some(head), context);
            }
        }
        Ok(winners)
    }
}

#[async_trait]
impl Transaction for IcebergTransaction {
    async fn catch_up(&mut self) -> Result<History> {
        let Anchor { store, base } = &self.anchor;
        let head = store.head(base.as_ref(), &self.context.env).await?;
        if head.as_deref().map(MetadataFile::location)
            == base.as_deref().map(MetadataFile::location)
        {
            return Ok(History::Unmoved);
        }
        if let Some(Prepared { next, is_in_doubt, .. }) = &self.prepared {
            let (base, snapshot_id) = (base.as_deref(), self.snapshot_id);
            let sent = Sent { base, next: &next.file, snapshot_id, is_in_doubt: *is_in_doubt };
            let fate = match store.applies_updates() {
                true => sent.fate_of_updates(head.as_ref(), &self.context.env).await?,
                false => sent.fate(head.as_ref(), &self.context.env).await?,
            };
            match fate {
                Fate::Open => return Ok(History::Unmoved),
                Fate::Committed => {
                    self.settle().await;
                    return Ok(History::Ours);
                }
                Fate::Unknown => return Ok(History::Gap),
                Fate::Lost => self.discard_prepared().await,
            }
        }
        self.rebase(head).await.map(History::Moved)
    }

    async fn deletes_of(&mut self, files: &[&LiveFile]) -> Result<HashMap<String, Vec<Delete>>> {
        let found = plan::find(files, &self.context).await?.into_iter();
        Ok(found.map(|live| (live.file.path.clone(), live.deletes)).collect())
    }

    async fn revise(&mut self, change: Arc<Change>) -> Result<()> {
        check_marks(&change, &self.context)?;
        let written = self.delete_files.take().unwrap_or_default();
        let written = written.iter().map(|file| file.data.path.clone()).unique().collect();
        delete_all(self.storage.as_ref(), written).await;
        self.change = change;
        Ok(())
    }

    async fn attempt(&mut self) -> Result<Attempt> {
        let prepared = match self.prepared.take() {
            Some(prepared) => prepared,
            None => self.prepare().await?,
        };
        let prepared = self.prepared.insert(prepared);
        let Anchor { store, base } = &self.anchor;
        let attempt = store.swap(base.as_deref(), &prepared.next.file).await?;
        match attempt {
            Attempt::Committed => self.settle().await,
            Attempt::Unknown(_) => prepared.is_in_doubt = true,
            Attempt::Lost => {}
        }
        Ok(attempt)
    }

    fn tally(&self) -> DeleteTally {
        self.tally
    }

    fn record(&self) -> Option<CommitRecord> {
        self.record.clone()
    }
}

/// Refuses marks that would leave a table that no engine can read.
fn check_marks(change: &Change, context: &Context) -> Result<()> {
    if !change.has_marks() {
        return Ok(());
    }
    if context.format_version() == 1 {
        return Err(Error::internal("rows were marked in a table of format version 1"));
    }
    let mut paths: HashSet<&str> = change.remove.iter().map(|it| it.file.path.as_str()).collect();
    match change.all_marks().find(|marks| !paths.insert(&marks.file.file.path)) {
        Some(marks) => {
            let path = &marks.file.file.path;
            Err(Error::corrupt(&context.name, format!("it lists the data file {path} twice")))
        }
        None => Ok(()),
    }
}

/// A file that cannot be deleted is an orphan that no snapshot names, and does no harm.
async fn delete_all(storage: &dyn Storage, files: Vec<String>) {
    for error in storage.delete_many(&files).await.into_iter().filter_map(Result::err) {
        tracing::warn!("left an unused metadata file behind: {error}");
    }
}
