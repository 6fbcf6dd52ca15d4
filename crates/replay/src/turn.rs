use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Fault, Refusal};

/// The backend's answer to one request: a stream of events, or an HTTP failure. Cheap to clone.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Turn {
    pub(crate) request: Option<Arc<Value>>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) events: Arc<[Event]>,
    pub(crate) faults: Vec<Fault>,
}

impl Turn {
    /// An HTTP failure. On a socket it becomes an error frame with the status and headers.
    pub fn failure(status: u16, body: impl Into<String>) -> Self {
        Refusal::new(status, body).into()
    }

    /// Adds a response header.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Makes a fault part of this turn, which is used up like any other. To give a retry the same
    /// turn whole, use [`Backend::inject`](crate::Backend::inject).
    #[must_use]
    pub fn with_fault(mut self, fault: Fault) -> Self {
        self.faults.push(fault);
        self
    }

    /// The request that this turn answered, if it was recorded.
    pub fn request(&self) -> Option<&Value> {
        self.request.as_deref()
    }

    /// Each event's JSON, as a socket would carry it.
    pub fn events(&self) -> impl Iterator<Item = &[u8]> {
        self.events.iter().filter(|event| event.is_frame()).map(|event| &event.data[..])
    }

    /// The events as an SSE body.
    pub fn to_sse(&self) -> Vec<u8> {
        self.events.iter().map(|event| &event.sse[..]).collect::<Vec<_>>().concat()
    }

    pub(crate) fn of(events: Vec<Event>) -> Self {
        Self { events: events.into(), ..Self::default() }
    }
}

impl From<Refusal> for Turn {
    fn from(refusal: Refusal) -> Self {
        Self::default().with_fault(Fault::Status(refusal))
    }
}

/// One event, ready for either transport.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Event {
    /// The whole SSE block, with its blank line.
    pub(crate) sse: Bytes,
    /// Its JSON. Empty for a block that only SSE can carry, such as a comment.
    pub(crate) data: Bytes,
    pub(crate) kind: Kind,
    /// The pause before it.
    pub(crate) delay: Duration,
}

/// The events that the backend itself must tell apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    Created,
    ItemDone,
    Terminal,
    /// What a recording holds of the event that it stops in.
    Fragment,
    #[default]
    Other,
}

impl Kind {
    pub(crate) fn of(event_type: &str) -> Self {
        match event_type {
            "response.created" => Self::Created,
            "response.output_item.done" => Self::ItemDone,
            "response.completed" | "response.done" | "response.incomplete" | "response.failed" => {
                Self::Terminal
            }
            _ => Self::Other,
        }
    }
}

impl Event {
    pub(crate) fn new(event_type: &str, json: &str) -> Self {
        let name = if event_type.is_empty() { ["", "", ""] } else { ["event: ", event_type, "\n"] };
        let json = json.replace(['\r', '\n'], " ");
        let sse = Bytes::from([name[0], name[1], name[2], "data: ", &json, "\n\n"].concat());
        let data = sse.slice(sse.len() - 2 - json.len()..sse.len() - 2);
        Self { sse, data, kind: Kind::of(event_type), delay: Duration::ZERO }
    }

    /// An event named by its own `type`, if it has one.
    pub(crate) fn from_json(json: &str) -> Self {
        Self::new(&type_of(json).unwrap_or_default(), json)
    }

    /// What is left of it when its SSE block is cut after `count` bytes.
    pub(crate) fn first_bytes(&self, count: usize) -> Self {
        let lost = self.sse.len() - count;
        Self {
            sse: self.sse.slice(..count),
            data: self.data.slice(..self.data.len().saturating_sub(lost)),
            kind: Kind::Fragment,
            delay: self.delay,
        }
    }

    pub(crate) fn is_frame(&self) -> bool {
        !self.data.is_empty() && self.kind != Kind::Fragment
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.data).unwrap_or_default()
    }

    /// The item that this event finishes, byte for byte.
    pub(crate) fn finished_item(&self) -> Option<Box<RawValue>> {
        #[derive(Deserialize)]
        struct Done {
            item: Box<RawValue>,
        }
        (self.kind == Kind::ItemDone).then_some(())?;
        serde_json::from_slice::<Done>(&self.data).ok().map(|done| done.item)
    }
}

/// A JSON object's `type`, or nothing if it has none.
pub(crate) fn type_of(json: &str) -> serde_json::Result<String> {
    #[derive(Deserialize)]
    #[serde(expecting = "an event, which is a JSON object")]
    struct Typed {
        #[serde(default)]
        r#type: String,
    }
    serde_json::from_str::<Typed>(json).map(|typed| typed.r#type)
}
