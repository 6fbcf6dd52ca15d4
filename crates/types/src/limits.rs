use serde::{Deserialize, Serialize};

/// How much of an account's limits is used.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RateLimits {
    /// The subscription plan, such as `plus`.
    pub plan: Option<String>,
    /// The account's main limit first, then any that apply to one model.
    pub limits: Vec<Limit>,
    /// Credits that can be spent past the limits.
    pub credits: Option<Credits>,
}

/// One limit and its windows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    /// What it applies to; `None` for the main limit.
    pub name: Option<String>,
    /// Its windows, shortest first.
    pub windows: Vec<Window>,
}

/// A span of time with its own allowance.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// How much is used, from 0 to 100.
    pub used_percent: f64,
    /// Its length. The backend's names, primary and secondary, say nothing of it.
    pub minutes: Option<u64>,
    /// When it starts afresh, in Unix seconds.
    pub resets_at: Option<u64>,
}

/// An account's credits.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credits {
    /// Whether any are left.
    pub has_credits: bool,
    /// Whether they are unmetered.
    pub unlimited: bool,
    /// The balance, as the backend wrote it.
    pub balance: Option<String>,
}
