use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use holdfast_types::Failure;

use crate::Policy;

/// A change that may make a failed request work. Each is allowed once a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repair {
    /// Send it with a refreshed token.
    FreshToken,
    /// Send the whole history on a new socket.
    FullResend,
    /// Send it over SSE.
    OtherTransport,
    /// Compact the history first.
    Compaction,
    /// Leave out a field that the backend refused.
    RefusedField,
    /// Leave out encrypted reasoning.
    UnreadableReasoning,
    /// Leave out images.
    FewerImages,
}

/// What one turn has spent on sending its request again.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    retries: u32,
    repairs: Vec<Repair>,
}

impl Budget {
    /// Spends a retry, if `failure` deserves one, and says how long to wait first.
    pub(crate) fn take_retry(&mut self, failure: &Failure, policy: &Policy) -> Option<Duration> {
        if !failure.is_transient()
            || self.retries >= policy.max_retries
            || failure.retry_after() > Some(policy.max_retry_after)
        {
            return None;
        }
        let backoff = policy.first_backoff.saturating_mul(2_u32.saturating_pow(self.retries));
        self.retries += 1;
        Some(failure.retry_after().unwrap_or_else(|| jittered(backoff.min(policy.max_retry_after))))
    }

    pub(crate) fn has(&self, repair: Repair) -> bool {
        !self.repairs.contains(&repair)
    }

    pub(crate) fn spend(&mut self, repair: Repair) {
        self.repairs.push(repair);
    }
}

/// Between half of `wait` and all of it, so that clients cut off together come back apart.
fn jittered(wait: Duration) -> Duration {
    let random = RandomState::new().hash_one(()) % 512;
    wait / 1024 * (512 + random as u32)
}
