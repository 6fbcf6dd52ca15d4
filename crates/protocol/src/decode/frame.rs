use std::borrow::Cow;

use bytes::Bytes;

/// An event as a transport delivers it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Event {
    /// Its SSE `event:` line. Empty on a WebSocket.
    pub name: Bytes,
    /// Its JSON.
    pub data: Bytes,
}

impl From<Bytes> for Event {
    fn from(data: Bytes) -> Self {
        Self { name: Bytes::new(), data }
    }
}

/// A decoded event, with its bytes intact so that it can be relayed as it came.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// Its `type`.
    pub event_type: Cow<'static, str>,
    /// Its part in the response.
    pub role: EventRole,
    /// The output item that it is about.
    pub output_index: Option<usize>,
    /// Its JSON.
    pub data: Bytes,
}

/// An event's part in a response.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventRole {
    /// The backend's own traffic, which is no part of the public API.
    Private,
    /// The response exists and has no content yet.
    Opening,
    /// Anything about an output item.
    Content,
    /// A client-run call is complete. Some clients run it on sight.
    CallDone,
    /// The response completed or stopped short. The last chunk is its finish.
    Terminal,
    /// The response failed. There is no finish: classify the frame's data.
    Error,
}
