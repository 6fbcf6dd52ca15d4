mod refusal;
mod spelling;

use std::num::NonZeroUsize;
use std::time::Duration;

pub use self::refusal::Refusal;
pub(crate) use self::refusal::{error_object, is_header};
pub use self::spelling::BadFault;

/// Something that goes wrong. Each has a spelling for a command line, given here in brackets.
///
/// ```
/// use holdfast_replay::{Fault, Position};
///
/// assert_eq!("cut:event:7".parse(), Ok(Fault::Cut(Position::Event(7))));
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The connection drops once everything before this point is sent (`cut:50%`).
    Cut(Position),
    /// The body, or the socket, ends early but cleanly (`end:byte:900`).
    End(Position),
    /// Nothing more comes, and the connection stays open (`stall:headers`, `stall:event:3`).
    Stall(Stage),
    /// An HTTP failure; on a socket, an error frame (`status:429,retry-after=2:BODY`).
    Status(Refusal),
    /// An `error` event ends the stream (`error:event:3:server_is_overloaded`).
    Error {
        /// How much of the turn comes first.
        after: Position,
        /// The error's code, or the JSON of the whole event.
        error: String,
    },
    /// The socket closes with a code; SSE is cut (`close:1011:event:3`).
    Close {
        /// The close code.
        code: u16,
        /// How much of the turn comes first.
        after: Position,
    },
    /// The SSE body comes in pieces of this many bytes (`chunk:7`).
    Chunk(NonZeroUsize),
    /// The SSE body comes in pieces whose sizes this seed decides (`chunk:seed:42`).
    RandomChunks(u64),
    /// The socket is pinged before each event, and at this interval when quiet (`ping:500`).
    Ping(Duration),
    /// The WebSocket handshake is refused (`handshake:status:426`).
    RefuseHandshake(Refusal),
    /// The WebSocket handshake is never answered (`handshake:hang`).
    HangHandshake,
    /// The handshake announces this limit, and a larger message closes the socket with 1009
    /// (`handshake:max-message-bytes:4096`).
    MaxMessageBytes(usize),
    /// The socket is dropped once it has waited this long for a request (`drop-idle:100`).
    DropIdle(Duration),
}

/// A point in a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// After this many events (`event:3`).
    Event(usize),
    /// After this many bytes of the SSE body, or the same place on a socket (`byte:900`).
    Byte(usize),
    /// After this share of the events (`50%`).
    Percent(u8),
}

/// Where a turn stalls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Before the response headers (`headers`).
    Headers,
    /// After the headers and this much of the turn.
    After(Position),
}

impl Fault {
    /// Whether it is decided when a socket opens, and not for each request.
    pub(crate) fn is_for_handshake(&self) -> bool {
        use Fault::*;
        matches!(
            self,
            RefuseHandshake(_) | HangHandshake | MaxMessageBytes(_) | DropIdle(_) | Ping(_)
        )
    }

    /// Whether it keeps an attempt from succeeding.
    pub(crate) fn breaks(&self) -> bool {
        use Fault::*;
        !matches!(self, Chunk(_) | RandomChunks(_) | Ping(_) | MaxMessageBytes(_) | DropIdle(_))
    }
}
