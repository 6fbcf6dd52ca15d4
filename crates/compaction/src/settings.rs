use holdfast_types::Model;
use serde::{Deserialize, Serialize};

/// How a conversation is compacted. The defaults suit the Codex backend.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// How the backend compacts. It is declared, never probed.
    pub strategy: Strategy,
    /// The size to compact at, in tokens, in place of the catalog's.
    pub limit: Option<u64>,
    /// What the limit counts.
    pub scope: Scope,
    /// Whether a remote compaction is followed by a summary that any provider can read.
    pub portable_summary: bool,
    /// Whether a history too long for [`MAX_CALLS`](crate::MAX_CALLS) loses its oldest items.
    pub may_drop_history: bool,
}

/// What replaces a history.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Strategy {
    /// An ordinary request that ends in a trigger, answered with one checkpoint item.
    #[default]
    V2,
    /// The older `responses/compact` endpoint, which answers with the whole replacement.
    V1,
    /// A summary that the model writes when asked.
    Summary,
    /// Nothing: each window starts afresh, and the model keeps its own notes.
    TokenBudget,
}

impl Strategy {
    pub(crate) fn is_remote(self) -> bool {
        matches!(self, Self::V2 | Self::V1)
    }
}

/// What a limit counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// The whole context.
    #[default]
    Total,
    /// What was added since the window's first request.
    BodyAfterPrefix,
}

/// A model's thresholds in tokens. One that is unknown is `u64::MAX`, and so is never reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Where a compaction is due, counted in the settings' scope.
    pub compact_at: u64,
    /// The part of the context window that input may fill.
    pub usable: u64,
}

impl Limits {
    /// The thresholds of `model` under `settings`.
    pub fn of(model: &Model, settings: &Settings) -> Self {
        let most = share(model.context_window, 90);
        let compact_at = match (settings.scope, settings.limit) {
            (Scope::BodyAfterPrefix, Some(limit)) => limit,
            (_, limit) => limit.or(model.auto_compact_token_limit).map_or(most, |it| it.min(most)),
        };
        Self { compact_at, usable: usable(model) }
    }
}

pub(crate) fn usable(model: &Model) -> u64 {
    share(model.context_window, model.effective_context_window_percent.unwrap_or(95))
}

fn share(window: Option<u64>, percent: u64) -> u64 {
    window.filter(|it| *it > 0).map_or(u64::MAX, |window| window.saturating_mul(percent) / 100)
}
