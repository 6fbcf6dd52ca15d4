//! Decides what happens when a streamed reply breaks: retry it, keep the part that came, or
//! fail closed. A request that has produced text or any part of a tool call is never resent.
//!
//! [`Guard`] is the state machine, with no clock and no I/O. [`Policy`] holds its settings, and
//! wraps a [`Stream`](futures::Stream) in one with [`retrying`](Policy::retrying) or
//! [`stabilize`](Policy::stabilize).
//!
//! ```
//! use holdfast_stream_resilience::{Cause, Chunk, Guard, Policy, Reply, Verdict};
//!
//! let mut guard = Guard::new(Policy::default());
//! assert!(matches!(guard.handle_failure(Cause::Cut.into()), Verdict::Retry(_)));
//!
//! guard.handle_chunk(Chunk::TextDelta { index: 0, text: "Half an ans".into() });
//! assert_eq!(guard.handle_failure(Cause::Cut.into()), Verdict::KeepPartial);
//!
//! let mut reply = Reply::default();
//! reply.extend(std::iter::from_fn(|| guard.poll_chunk()));
//! assert_eq!(reply.finish.reason.as_str(), "interrupted");
//! assert_eq!(reply.finish.items[0].text(), "Half an ans");
//! ```

mod blocks;
mod budget;
mod guard;
mod observer;
mod policy;
mod stream;

pub use budget::Repair;
pub use guard::{Guard, Verdict, is_interruption};
pub use holdfast_types::{
    BlockKind, Cause, Chunk, Failure, Finish, FinishReason, Item, Locale, Reply, Usage,
};
pub use observer::{Observation, Observer};
pub use policy::{Policy, Recovery, notice};
