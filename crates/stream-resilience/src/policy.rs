use std::time::Duration;

use holdfast_types::{Code, Failure, Locale};

use crate::Observer;

/// How a [`Guard`](crate::Guard) treats failures.
#[derive(Debug, Clone)]
pub struct Policy {
    /// What becomes of a reply that breaks off after some text.
    pub recovery: Recovery,
    /// How many times a request that produced no output may be sent again.
    pub max_retries: u32,
    /// The longest wait before the first retry. It doubles for each one after.
    pub first_backoff: Duration,
    /// The longest `retry-after` to sit out. Asked to wait longer, the turn fails at once.
    pub max_retry_after: Duration,
    /// Who hears how each turn ended.
    pub observer: Option<Observer>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            recovery: Recovery::Keep,
            max_retries: 2,
            first_backoff: Duration::from_millis(500),
            // Per-minute limits clear within a minute; past that a person wants to be told.
            max_retry_after: Duration::from_secs(60),
            observer: None,
        }
    }
}

/// What becomes of a reply that breaks off after some text, with no tool call begun.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recovery {
    /// It ends as `interrupted`, with its text.
    Keep,
    /// It gains a block that tells the reader, and ends as `stop`. For chat hosts, which drop
    /// a reply that ends in any other way.
    KeepWithNotice(Locale),
    /// It fails as `PARTIAL_RESPONSE`.
    Off,
    /// Nothing is released until the reply is whole, so a break anywhere can be retried.
    Withhold,
}

/// What [`Recovery::KeepWithNotice`] tells the reader of a reply that `failure` cut off.
pub fn notice(failure: &Failure, locale: Locale) -> String {
    let next_step = match failure.code() {
        Code::Quota => locale.pick(
            ". The unfinished reply above is kept; say “continue” once the quota resets.",
            "。上方未完成的回复已保留；额度重置后发送“继续”即可。",
        ),
        _ => locale.pick(
            ". The unfinished reply above is kept, and nothing was resent; say “continue” to go on.",
            "。上方未完成的回复已保留，请求没有重发；发送“继续”即可接着写。",
        ),
    };
    // Only the fixed sentence: this text is shown as the model's own.
    format!("⚠️ {}{next_step}", Failure::new(failure.cause()).message(locale))
}
