//! The wire of the Codex backend, with no I/O.
//!
//! [`Body`] encodes a request, whole or as the continuation of a [`Chain`]. [`SseFramer`] splits
//! a response body into events, and [`Decoder`] turns events, from SSE or a WebSocket, into
//! chunks. All of it is linear in bytes, and no delta is ever parsed into a JSON tree.
//!
//! ```
//! use holdfast_protocol::{Chunk, Decoder, SseFramer};
//!
//! let (mut framer, mut decoder) = (SseFramer::default(), Decoder::default());
//! for bytes in [r#"data: {"type":"response.output_text.delta","#, "\"delta\":\"Hi\"}\n\n"] {
//!     framer.handle_bytes(bytes.into());
//!     while let Some(event) = framer.poll_event()? {
//!         decoder.handle_event(event)?;
//!     }
//! }
//! let last = std::iter::from_fn(|| decoder.poll_chunk()).last();
//! assert_eq!(last, Some(Chunk::TextDelta { index: 0, text: "Hi".into() }));
//! # Ok::<(), holdfast_protocol::Failure>(())
//! ```

mod chain;
mod decode;
mod encode;
mod limits;
mod sse;

pub use chain::Chain;
pub use decode::{Announced, Decoder, Event, EventRole, Frame};
pub use encode::Body;
pub use holdfast_types::{Chunk, Failure, Item, Model, Request};
pub use limits::limits_from_usage;
pub use sse::SseFramer;

/// The largest event that is read. A generated image, the largest seen, is a few megabytes.
pub const MAX_EVENT_BYTES: usize = 64 << 20;
