//! Asking other writers to wait, so that a slow statement is not outrun by quick ones for ever.
//!
//! This is a courtesy and no lock: a commit is as safe without it, and other engines ignore it. So
//! every failure to read or write the file is ignored too.

use std::time::Duration;

use crate::{Environment, OWN_FOLDER};

/// The longest that a statement asks for, and that another waits at a time.
const LONGEST: Duration = Duration::from_secs(60);
const SPARE: Duration = Duration::from_millis(500);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
const FORMAT_VERSION: &str = "1";

/// One statement's view of the file `_rowmark/turn`.
pub(crate) struct Turn<'a> {
    env: &'a Environment,
    file: String,
    /// Who we are, once we have asked.
    claimant: Option<u64>,
}

/// In the file: the format's version and these two, with a space between them.
struct Claim {
    claimant: u64,
    until_ms: i64,
}

impl<'a> Turn<'a> {
    pub(crate) fn new(table_location: &str, env: &'a Environment) -> Self {
        let file = format!("{}/{OWN_FOLDER}/turn", table_location.trim_end_matches('/'));
        Self { env, file, claimant: None }
    }

    async fn is_anothers(&self) -> bool {
        let Some(claim) = self.read().await else { return false };
        // A claim that lasts longer than any may is from a machine with another clock.
        let left_ms = claim.until_ms.saturating_sub(self.env.clock.now_ms());
        Some(claim.claimant) != self.claimant && (1..=LONGEST.as_millis() as i64).contains(&left_ms)
    }

    /// Ends when no other statement has the turn, or after `patience`. Returns whether it waited.
    pub(crate) async fn wait(&self, patience: Duration) -> bool {
        let (mut left, mut pause) = (patience.min(LONGEST), FIRST_PAUSE);
        while !left.is_zero() && self.is_anothers().await {
            self.env.clock.sleep(pause.min(left)).await;
            left = left.saturating_sub(pause);
            pause = (2 * pause).min(LONGEST_PAUSE);
        }
        pause > FIRST_PAUSE
    }

    /// Asks for enough time to do again what took `round`. Of two who ask at once, the later has
    /// the turn. A process that dies holds the others up for no longer than this.
    pub(crate) async fn claim(&mut self, round: Duration) {
        let claimant = *self.claimant.get_or_insert_with(|| self.env.ids.random());
        let length = round.saturating_mul(3).saturating_add(SPARE).min(LONGEST);
        let until_ms = self.env.clock.now_ms().saturating_add(length.as_millis() as i64);
        let content = format!("{FORMAT_VERSION} {claimant} {until_ms}\n");
        if let Err(error) = self.env.storage.replace(&self.file, content.into()).await {
            tracing::debug!("could not ask for a turn: {error}");
        }
    }

    pub(crate) async fn release(self) {
        if self.claimant.is_some()
            && !self.is_anothers().await
            && let Err(error) = self.env.storage.delete(&self.file).await
        {
            tracing::debug!("left a turn to run out: {error}");
        }
    }

    async fn read(&self) -> Option<Claim> {
        let content = self.env.storage.read(&self.file).await.ok()?;
        let mut words = str::from_utf8(&content).ok()?.split_whitespace();
        words.next().filter(|version| *version == FORMAT_VERSION)?;
        Some(Claim { claimant: words.next()?.parse().ok()?, until_ms: words.next()?.parse().ok()? })
    }
}
