use std::fmt;
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::header::CONTENT_ENCODING;
use hyper::http::request::Parts;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Refusal;
use crate::server::Request;
use crate::turn::Event;

/// The largest request that is read, before and after decompression. The real backend has taken 22 MB.
pub(crate) const MAX_REQUEST_BYTES: usize = 256 << 20;

/// How a request travels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Via {
    /// Plain HTTP, answered with server-sent events.
    #[default]
    Sse,
    /// A WebSocket frame.
    WebSocket,
}

/// A request as the backend got it. Its `Debug` leaves out the headers, which hold a token.
#[derive(Clone)]
#[non_exhaustive]
pub struct Received {
    /// The transport.
    pub via: Via,
    /// Which connection carried it, counted from 0.
    pub connection: usize,
    /// The body or frame, decompressed.
    pub body: Bytes,
    /// The size of the body or frame as it travelled, compressed.
    pub wire_bytes: usize,
    head: Arc<Parts>,
    fields: Option<Arc<Fields>>,
    /// The items that `previous_response_id` stands for.
    pub(crate) inherited: Vec<Arc<RawValue>>,
}

/// The fields that the backend acts on.
#[derive(Deserialize)]
pub(crate) struct Fields {
    pub(crate) r#type: Option<String>,
    pub(crate) previous_response_id: Option<String>,
    generate: Option<bool>,
}

impl Received {
    pub(crate) fn new(
        via: Via,
        connection: usize,
        head: Arc<Parts>,
        body: Bytes,
        wire_bytes: usize,
    ) -> Self {
        let fields = serde_json::from_slice(&body).ok();
        Self { via, connection, body, wire_bytes, head, fields, inherited: Vec::new() }
    }

    pub(crate) async fn read(request: Request, connection: usize) -> Result<Self, Refusal> {
        Ok(Self::read_with_wire(request, connection).await?.0)
    }

    /// As [`read`](Self::read), with the body as it travelled.
    pub(crate) async fn read_with_wire(
        request: Request,
        connection: usize,
    ) -> Result<(Self, Bytes), Refusal> {
        let (head, body) = request.into_parts();
        let (body, wire) = read_body(&head, body).await?;
        Ok((Self::new(Via::Sse, connection, head.into(), body, wire.len()), wire))
    }

    pub(crate) fn head(&self) -> &Parts {
        &self.head
    }

    pub(crate) fn is_create(&self) -> bool {
        self.fields().and_then(|it| it.r#type.as_deref()) == Some("response.create")
    }

    /// What the id of the response with these events stands for on a socket.
    pub(crate) fn chain<'a>(
        &self,
        events: impl IntoIterator<Item = &'a Event>,
    ) -> Vec<Arc<RawValue>> {
        let mut items = self.full_raw_input();
        items.extend(events.into_iter().filter_map(Event::finished_item).map(Arc::from));
        items
    }

    /// The body, with all of its input.
    pub(crate) fn whole_json(&self) -> Value {
        let mut body = self.json();
        if let Some(input @ Value::Array(_)) = body.get_mut("input") {
            *input = self.full_input().into();
        }
        body
    }

    /// The path, with its query. For a frame, that of the handshake.
    pub fn path(&self) -> &str {
        self.head.uri.path_and_query().map_or("/", |path| path.as_str())
    }

    /// A header, named in any case. For a frame, one of the handshake.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    /// Every header that is text.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.head.headers.iter())
            .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)))
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// Whether it says `generate: false`.
    pub fn is_warm_up(&self) -> bool {
        self.fields().is_some_and(|fields| fields.generate == Some(false))
    }

    /// The response that it continues.
    pub fn previous_response_id(&self) -> Option<&str> {
        self.fields()?.previous_response_id.as_deref()
    }

    /// All that the model would see: what the socket's chain holds, then this request's `input`.
    pub fn full_input(&self) -> Vec<Value> {
        let parse = |item: &Arc<RawValue>| serde_json::from_str(item.get()).unwrap_or_default();
        self.full_raw_input().iter().map(parse).collect()
    }

    /// As [`full_input`](Self::full_input), with each item byte for byte.
    pub fn full_raw_input(&self) -> Vec<Arc<RawValue>> {
        #[derive(Default, Deserialize)]
        struct Body {
            input: Vec<Box<RawValue>>,
        }
        let own = serde_json::from_slice::<Body>(&self.body).unwrap_or_default().input;
        self.inherited.iter().cloned().chain(own.into_iter().map(Arc::from)).collect()
    }

    /// `None` if the body is not a JSON request.
    pub(crate) fn fields(&self) -> Option<&Fields> {
        self.fields.as_deref()
    }
}

impl fmt::Debug for Received {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Received").field("via", &self.via))
            .field("connection", &self.connection)
            .field("path", &self.path())
            .field("body", &String::from_utf8_lossy(&self.body))
            .finish_non_exhaustive()
    }
}

pub(crate) fn not_a_request() -> Refusal {
    Refusal::error(400, "invalid_request_error", "The body is not a JSON request.")
}

/// The body with zstd undone, and as it was before.
async fn read_body(head: &Parts, body: Incoming) -> Result<(Bytes, Bytes), Refusal> {
    let too_large = || Refusal::error(413, "request_too_large", "The request is over 256 MiB.");
    let wire = match Limited::new(body, MAX_REQUEST_BYTES).collect().await {
        Ok(wire) => wire.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(too_large()),
        Err(_) => return Err(not_a_request()),
    };
    if head.headers.get(CONTENT_ENCODING).is_none_or(|encoding| encoding != "zstd") {
        return Ok((wire.clone(), wire));
    }
    let mut plain = Vec::new();
    zstd::Decoder::with_buffer(&wire[..])
        .and_then(|decoder| decoder.take(MAX_REQUEST_BYTES as u64 + 1).read_to_end(&mut plain))
        .map_err(|_| not_a_request())?;
    if plain.len() > MAX_REQUEST_BYTES { Err(too_large()) } else { Ok((plain.into(), wire)) }
}
