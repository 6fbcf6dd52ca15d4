use std::time::{Duration, SystemTime};

use holdfast_types::{Code, Failure};
use serde::{Deserialize, Serialize};

/// How long evidence with no reset time is believed.
const STALE_AFTER: Duration = Duration::from_secs(5 * 60);
/// The longest window is a week, so a reset further off than this is a mistake.
const MAX_RESET_HORIZON: Duration = Duration::from_secs(8 * 24 * 60 * 60);

/// Remembers the latest sign of whether an account has quota left.
///
/// It is for display. Never hold a request back on its word: the user may have bought more.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct QuotaObserver(QuotaState);

/// What is known of an account's quota.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum QuotaState {
    /// Nothing, or nothing recent.
    #[default]
    Unknown,
    /// A request succeeded.
    RecentSuccess {
        /// When.
        observed_at: SystemTime,
    },
    /// A request was refused for a spent quota.
    Exhausted {
        /// When.
        observed_at: SystemTime,
        /// When the quota comes back.
        resets_at: Option<SystemTime>,
    },
}

impl QuotaState {
    /// `unknown`, `recent-success` or `exhausted`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::RecentSuccess { .. } => "recent-success",
            Self::Exhausted { .. } => "exhausted",
        }
    }

    fn observed_at(self) -> Option<SystemTime> {
        match self {
            Self::Unknown => None,
            Self::RecentSuccess { observed_at } | Self::Exhausted { observed_at, .. } => {
                Some(observed_at)
            }
        }
    }
}

impl QuotaObserver {
    /// Notes that a request succeeded at `observed_at`.
    pub fn observe_success(&mut self, observed_at: SystemTime) {
        self.observe(QuotaState::RecentSuccess { observed_at });
    }

    /// Notes a failure. Only a proven `QUOTA` says anything of the account.
    pub fn observe_failure(&mut self, failure: &Failure, observed_at: SystemTime) {
        if failure.code() == Code::Quota {
            let resets_at = failure.resets_at().filter(|at| {
                at.duration_since(observed_at).is_ok_and(|wait| wait <= MAX_RESET_HORIZON)
            });
            self.observe(QuotaState::Exhausted { observed_at, resets_at });
        }
    }

    /// Takes in what another observer, such as another process's, has seen.
    pub fn merge(&mut self, other: &Self) {
        self.observe(other.0);
    }

    fn observe(&mut self, state: QuotaState) {
        if state.observed_at() >= self.0.observed_at() {
            self.0 = state;
        }
    }

    /// What still holds at `now`.
    pub fn state(&self, now: SystemTime) -> QuotaState {
        let holds_until = match self.0 {
            QuotaState::Exhausted { resets_at: Some(resets_at), .. } => Some(resets_at),
            state => state.observed_at().and_then(|at| at.checked_add(STALE_AFTER)),
        };
        if Some(now) < holds_until { self.0 } else { QuotaState::Unknown }
    }
}
