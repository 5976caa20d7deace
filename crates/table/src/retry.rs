//! How long a statement keeps trying to commit.

use std::time::Duration;

use crate::Environment;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RetryPolicy {
    /// `None` leaves only the time limit, so that a busy table slows a writer without failing it.
    pub max_retries: Option<u32>,
    pub min_wait: Duration,
    pub max_wait: Duration,
    pub total_time: Duration,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            max_retries: None,
            min_wait: Duration::from_millis(5),
            max_wait: Duration::from_secs(1),
            total_time: Duration::from_secs(30 * 60),
        }
    }
}

/// The retries that one statement has used. The clock starts at the first setback.
#[derive(Default)]
pub(crate) struct Budget {
    first_setback_ms: Option<i64>,
    pub(crate) retries: u32,
}

impl Budget {
    /// Takes one retry and says how long to wait before it, or `None` if none is left.
    pub(crate) fn spend(&mut self, policy: &RetryPolicy, env: &Environment) -> Option<Duration> {
        let now = env.clock.now_ms();
        let elapsed = now.abs_diff(*self.first_setback_ms.get_or_insert(now));
        if policy.max_retries.is_some_and(|most| self.retries >= most)
            || Duration::from_millis(elapsed) > policy.total_time
        {
            return None;
        }
        let ceiling =
            policy.min_wait.saturating_mul(1 << self.retries.min(20)).min(policy.max_wait);
        self.retries += 1;
        // Jitter keeps writers that lost together from colliding again.
        let share = 0.5 + (env.ids.random() % 1000) as f64 / 2000.0;
        Some(ceiling.mul_f64(share))
    }
}
