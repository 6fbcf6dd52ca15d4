use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Duration;

use hyper::header::{HeaderName, HeaderValue};
use serde_json::{Value, json};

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
pub enum Stage {
    /// Before the response headers (`headers`).
    Headers,
    /// After the headers and this much of the turn.
    After(Position),
}

/// An HTTP failure.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: String,
}

impl Refusal {
    /// A status and its body.
    pub fn new(status: u16, body: impl Into<String>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    /// A status with the backend's usual error envelope.
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::new(status, json!({"error": error_object(code, message)}).to_string())
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

pub(crate) fn error_object(code: &str, message: &str) -> Value {
    json!({"type": code, "code": code, "message": message, "param": null})
}

pub(crate) fn is_header(name: &str, value: &str) -> bool {
    HeaderName::from_str(name).is_ok() && HeaderValue::from_str(value).is_ok()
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

/// Text that spells no [`Fault`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a fault; use cut:AT, end:AT, stall:headers, stall:AT, error:AT:CODE, \
     close:CODE:AT, status:STATUS[,HEADER=VALUE][:BODY], chunk:BYTES, chunk:seed:N, ping:MS, \
     drop-idle:MS, handshake:hang, handshake:status:STATUS[:BODY] or \
     handshake:max-message-bytes:N, where AT is event:N, byte:N or N%"
)]
pub struct BadFault(String);

impl FromStr for Fault {
    type Err = BadFault;

    fn from_str(text: &str) -> Result<Self, BadFault> {
        Words(text.trim()).fault().ok_or_else(|| BadFault(text.to_owned()))
    }
}

/// What is left of a fault's spelling.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    fn word(&mut self) -> &'a str {
        let (word, rest) = self.0.split_once(':').unwrap_or((self.0, ""));
        self.0 = rest;
        word
    }

    fn take(&mut self, keyword: &str) -> bool {
        let found = Words(self.0).word().eq_ignore_ascii_case(keyword);
        if found {
            self.word();
        }
        found
    }

    fn number<T: FromStr>(&mut self) -> Option<T> {
        self.word().parse().ok()
    }

    fn rest(&mut self) -> &'a str {
        std::mem::take(&mut self.0)
    }

    fn position(&mut self) -> Option<Position> {
        if self.take("event") {
            self.number().map(Position::Event)
        } else if self.take("byte") {
            self.number().map(Position::Byte)
        } else {
            let percent = self.word().strip_suffix('%')?.parse().ok()?;
            (percent <= 100).then_some(Position::Percent(percent))
        }
    }

    fn refusal(&mut self) -> Option<Refusal> {
        let mut head = self.word().split(',');
        let status = head.next()?.parse().ok().filter(|status| (200..600).contains(status))?;
        head.try_fold(Refusal::new(status, self.rest()), |refusal, header| {
            let (name, value) = header.split_once('=')?;
            is_header(name, value).then(|| refusal.header(name, value))
        })
    }

    fn fault(mut self) -> Option<Fault> {
        let fault = match self.word().to_ascii_lowercase().as_str() {
            "cut" => Fault::Cut(self.position()?),
            "end" => Fault::End(self.position()?),
            "stall" if self.take("headers") => Fault::Stall(Stage::Headers),
            "stall" => Fault::Stall(Stage::After(self.position()?)),
            "status" => Fault::Status(self.refusal()?),
            "error" => Fault::Error {
                after: self.position()?,
                error: Some(self.rest()).filter(|error| !error.is_empty())?.to_owned(),
            },
            "close" => Fault::Close { code: self.number()?, after: self.position()? },
            "chunk" if self.take("seed") => Fault::RandomChunks(self.number()?),
            "chunk" => Fault::Chunk(self.number()?),
            "ping" => Fault::Ping(Duration::from_millis(self.number()?)),
            "drop-idle" => Fault::DropIdle(Duration::from_millis(self.number()?)),
            "handshake" if self.take("hang") => Fault::HangHandshake,
            "handshake" if self.take("status") => Fault::RefuseHandshake(self.refusal()?),
            "handshake" if self.take("max-message-bytes") => Fault::MaxMessageBytes(self.number()?),
            _ => return None,
        };
        self.0.is_empty().then_some(fault)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cut(at) => write!(f, "cut:{at}"),
            Self::End(at) => write!(f, "end:{at}"),
            Self::Stall(Stage::Headers) => f.write_str("stall:headers"),
            Self::Stall(Stage::After(at)) => write!(f, "stall:{at}"),
            Self::Status(refusal) => write!(f, "status:{refusal}"),
            Self::Error { after, error } => write!(f, "error:{after}:{error}"),
            Self::Close { code, after } => write!(f, "close:{code}:{after}"),
            Self::Chunk(bytes) => write!(f, "chunk:{bytes}"),
            Self::RandomChunks(seed) => write!(f, "chunk:seed:{seed}"),
            Self::Ping(every) => write!(f, "ping:{}", every.as_millis()),
            Self::RefuseHandshake(refusal) => write!(f, "handshake:status:{refusal}"),
            Self::HangHandshake => f.write_str("handshake:hang"),
            Self::MaxMessageBytes(bytes) => write!(f, "handshake:max-message-bytes:{bytes}"),
            Self::DropIdle(after) => write!(f, "drop-idle:{}", after.as_millis()),
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Event(count) => write!(f, "event:{count}"),
            Self::Byte(count) => write!(f, "byte:{count}"),
            Self::Percent(share) => write!(f, "{share}%"),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.status)?;
        self.headers.iter().try_for_each(|(name, value)| write!(f, ",{name}={value}"))?;
        if self.body.is_empty() { Ok(()) } else { write!(f, ":{}", self.body) }
    }
}
