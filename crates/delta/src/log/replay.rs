//! Finding a way through the log to the state at a version.

use std::sync::Arc;

use futures::{StreamExt, stream};
use rowmark_table::{AsOf, Environment, Error, Reservation, Result};

use super::{CONCURRENT_READS, Listing, Log, Stamp, is_damage};
use crate::action::Actions;
use crate::checkpoint;
use crate::history::Timeline;
use crate::state::State;

/// A remembered state that is this many commits behind a checkpoint is not worth advancing.
const MAX_LAG: i64 = 100;

/// The state of a table that this process saw last.
#[derive(Default)]
struct Remembered {
    state: Option<Arc<State>>,
    _excess: Option<Reservation>,
}

impl Log {
    pub async fn state_at(self: &Arc<Self>, at: &AsOf) -> Result<Arc<State>> {
        match at {
            AsOf::Head => self.head().await,
            AsOf::Version(version) => self.at_version(*version).await,
            AsOf::Time(time_ms) => {
                let head = self.head().await?;
                match Timeline::of(&head, self).await?.version_at(*time_ms).await? {
                    version if version == head.version => Ok(head),
                    version => self.at_version(version).await,
                }
            }
            AsOf::Reference(name) => {
                Err(Error::not_found(format!("{} has no branch or tag `{name}`", self.name))
                    .with_hint("the versions of a Delta table are numbers"))
            }
        }
    }

    pub async fn head(self: &Arc<Self>) -> Result<Arc<State>> {
        let known = self.remembered().await?;
        let hint = self.hinted_checkpoint().await.unwrap_or(0);
        let first = known.as_ref().map_or(hint, |known| hint.min(known.version));
        let state = match self.head_from(first, known).await {
            // The hint was wrong, older files can make up for a damaged one, or a clean-up ran.
            Err(error) if is_damage(&error) => {
                self.despite_trimming(
                    |all| async move { self.load(&all, self.head_of(&all)?).await },
                )
                .await
            }
            state => state,
        }?;
        self.remember(&state);
        Ok(state)
    }

    async fn at_version(self: &Arc<Self>, version: i64) -> Result<Arc<State>> {
        let listing = self.list(0).await?;
        let (oldest, head) = (listing.oldest_readable(), self.head_of(&listing)?);
        if !(oldest..=head).contains(&version) {
            return Err(Error::not_found(format!("{} has no version {version}", self.name))
                .with_hint(format!("its log holds the versions from {oldest} to {head}")));
        }
        self.load(&listing, version).await
    }

    /// The largest tables gain most from staying in the cache. What a state weighs beyond a quarter
    /// of that comes out of the memory for work; if there is none to spare, it is forgotten.
    pub fn remember(&self, state: &Arc<State>) {
        let (Environment { cache, memory, .. }, key) = (&self.env, self.cache_key());
        let in_cache = state.weight().min(memory.for_cache() / 4);
        let mut excess = memory.reserve(memory.for_work() / 4);
        if state.weight() > in_cache {
            // This frees the memory of the state before.
            cache.put(&key, Arc::<Remembered>::default(), 0);
        }
        if excess.try_resize(state.weight() - in_cache) {
            let remembered = Remembered { state: Some(state.clone()), _excess: Some(excess) };
            cache.put(&key, Arc::new(remembered), in_cache);
        }
    }

    /// The actions that lead from the version `after` to `target`. Commits are the record, so a
    /// log compaction is read only in place of one that is missing or damaged.
    pub async fn steps(&self, listing: &Listing, after: i64, target: i64) -> Result<Vec<Actions>> {
        let (mut steps, mut reached) = (Vec::new(), after);
        while reached < target {
            let reads = stream::iter(reached + 1..=target).map(|version| self.commit(version));
            let mut reads = reads.buffered(CONCURRENT_READS);
            while let Some(read) = reads.next().await {
                let step = match read {
                    Err(error) if is_damage(&error) => {
                        self.compacted(listing, reached + 1, target).await?.ok_or(error)?
                    }
                    read => read?,
                };
                let has_leapt = step.version != reached + 1;
                reached = step.version;
                steps.push(step);
                if has_leapt {
                    break;
                }
            }
        }
        Ok(steps)
    }

    /// Applies `steps`, off the runtime's threads.
    async fn advance(
        self: &Arc<Self>,
        base: Option<Arc<State>>,
        steps: Vec<Actions>,
        stamp: Stamp,
    ) -> Result<Arc<State>> {
        let log = self.clone();
        let advance = move || State::after(base.as_deref(), steps, stamp, &log).map(Arc::new);
        self.env.workers.run(advance).await
    }

    async fn head_from(
        self: &Arc<Self>,
        first: i64,
        known: Option<Arc<State>>,
    ) -> Result<Arc<State>> {
        let mut listing = self.list(first).await?;
        if first > 0 && listing.checkpoints.is_empty() {
            listing = self.list(0).await?;
        }
        let head = self.head_of(&listing)?;
        match known {
            Some(known) if self.can_continue(&known, &listing).await? => {
                if known.version == head {
                    return Ok(known);
                }
                let stamp = Stamp::take(self, &listing, head).await?;
                let steps = self.steps(&listing, known.version, head).await?;
                self.advance(Some(known), steps, stamp).await
            }
            _ => self.load(&listing, head).await,
        }
    }

    async fn can_continue(&self, known: &State, listing: &Listing) -> Result<bool> {
        Ok(known.stamp.matches(listing.entry(known.version))
            && listing.is_whole_until(known.version)
            && listing.newest_checkpoint().is_none_or(|it| it - known.version <= MAX_LAG)
            && known.stamp.holds(self).await?)
    }

    fn head_of(&self, listing: &Listing) -> Result<i64> {
        listing.head().ok_or_else(|| {
            if listing.has_traces {
                return self.gap_at(&self.commit_location(0));
            }
            Error::not_found(format!("there is no Delta table at {}", self.root))
        })
    }

    /// Starts from the newest checkpoint that can be read, or else from nothing.
    async fn load(self: &Arc<Self>, listing: &Listing, target: i64) -> Result<Arc<State>> {
        // Taken first, so that it cannot vouch for a table that replaced the one that was read.
        let stamp = Stamp::take(self, listing, target).await?;
        let (mut steps, mut damage) = (Vec::new(), None);
        for candidate in listing.checkpoints.iter().rev().filter(|it| it.version <= target) {
            match checkpoint::read(self, candidate).await {
                Ok(actions) => {
                    steps.push(actions);
                    break;
                }
                Err(error) if is_damage(&error) => damage = damage.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        let start = steps.first().map_or(-1, |checkpoint| checkpoint.version);
        match (self.steps(listing, start, target).await, damage) {
            (Err(error), Some(damage)) if is_damage(&error) => {
                return Err(damage.with_hint(format!("older files cannot replace it: {error}")));
            }
            (commits, damage) => {
                steps.extend(commits?);
                damage.inspect(|damage| tracing::warn!("passed over a checkpoint: {damage}"));
            }
        }
        self.advance(None, steps, stamp).await
    }

    /// A log compaction that includes `version`. To apply its earlier commits again does no harm.
    async fn compacted(
        &self,
        listing: &Listing,
        version: i64,
        target: i64,
    ) -> Result<Option<Actions>> {
        for compaction in listing.compactions.iter().rev() {
            if compaction.first <= version && (version..=target).contains(&compaction.last) {
                match self.json_actions(&compaction.file.name, compaction.last).await {
                    Err(error) if is_damage(&error) => {}
                    read => return read.map(Some),
                }
            }
        }
        Ok(None)
    }

    async fn remembered(&self) -> Result<Option<Arc<State>>> {
        let nothing = async { Ok((Remembered::default(), 0)) };
        Ok(self.env.cache.get_or_load(&self.cache_key(), nothing).await?.state.clone())
    }

    fn cache_key(&self) -> String {
        format!("{}@{}", self.name, self.root)
    }
}
