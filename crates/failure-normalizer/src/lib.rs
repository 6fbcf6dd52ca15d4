//! Turns whatever a failed Codex request left behind into one sanitized [`Failure`].
//!
//! Wrap an HTTP reply, a stream's error event or a host's bare message in [`Evidence`], and
//! classify it. A code in the error object outranks its text, and text outranks the status.
//! [`QuotaObserver`] remembers what those failures, and successes, say of the account.
//!
//! ```
//! use holdfast_failure_normalizer::{Code, Evidence};
//!
//! let spent = r#"{"error": {"type": "usage_limit_reached", "resets_at": 1800000000}}"#;
//! let failure = Evidence::http(429, [("x-request-id", "req_1")], spent).classify();
//! assert_eq!(failure.code(), Code::Quota);
//! assert!(!failure.is_transient());
//!
//! let failure = Evidence::http(429, [("retry-after", "3")], "").classify();
//! assert_eq!(failure.code(), Code::RateLimit);
//! assert_eq!(failure.retry_after().map(|wait| wait.as_secs()), Some(3));
//! ```

mod bars;
mod clean;
mod envelope;
mod evidence;
mod quota;
mod rules;
mod times;
mod verdict;
mod words;

pub use evidence::Evidence;
pub use holdfast_types::{Cause, Code, Failure, Locale};
pub use quota::{QuotaObserver, QuotaState};
