//! Routing, and turns over SSE.

use std::future::pending;
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::Method;
use hyper::body::{Frame, Incoming};
use hyper::header::{CONTENT_ENCODING, UPGRADE};
use hyper::http::request::Parts;

use super::play::{Ending, NORMAL_CLOSE, Play, Stream};
use super::{MAX_REQUEST_BYTES, Received, Shared, Via, socket};
use crate::server::{Connection, Request, Response, lock, with_headers};
use crate::{Fault, Refusal};

pub(super) async fn handle(
    request: Request,
    connection: Arc<Connection>,
    shared: Arc<Shared>,
) -> Response {
    let is_generation = request.uri().path().ends_with("/responses");
    if is_generation && request.headers().contains_key(UPGRADE) && request.method() == Method::GET {
        return socket::handshake(request, connection, shared).await;
    }
    let (head, body) = request.into_parts();
    let (body, wire_bytes) = match read_body(&head, body).await {
        Ok(read) => read,
        Err(refusal) => return refusal.into(),
    };
    let head = Arc::new(head);
    let received = Received::new(Via::Sse, connection.id, Arc::clone(&head), body, wire_bytes);
    if !is_generation || head.method != Method::POST {
        let mut state = lock(&shared.state);
        state.note_other(&received);
        let known = state.account.get(head.uri.path(), received.header("if-none-match"));
        return known.unwrap_or_else(|| Refusal::new(404, r#"{"detail":"Not Found"}"#)).into();
    }
    let refusal = match received.fields() {
        None => Some(not_a_request()),
        Some(fields) if fields.r#type.is_some() => Some(unsupported("type")),
        Some(fields) => {
            fields.previous_response_id.as_ref().map(|_| unsupported("previous_response_id"))
        }
    };
    let play = lock(&shared.state).answer(&received, refusal);
    match play {
        Play::Silence => pending().await,
        Play::Refuse(refusal) => refusal.into(),
        Play::Stream(turn) => sse(turn, connection),
    }
}

pub(super) fn not_a_request() -> Refusal {
    Refusal::error(400, "invalid_request_error", "The body is not a JSON request.")
}

fn unsupported(field: &str) -> Refusal {
    Refusal::new(400, format!(r#"{{"detail":"Unsupported parameter: {field}"}}"#))
}

/// The body with zstd undone, and its size before.
async fn read_body(head: &Parts, body: Incoming) -> Result<(Bytes, usize), Refusal> {
    let too_large = || Refusal::error(413, "request_too_large", "The request is over 256 MiB.");
    let wire =
        Limited::new(body, MAX_REQUEST_BYTES).collect().await.map_err(|_| too_large())?.to_bytes();
    if head.headers.get(CONTENT_ENCODING).is_none_or(|encoding| encoding != "zstd") {
        return Ok((wire.clone(), wire.len()));
    }
    let mut plain = Vec::new();
    zstd::Decoder::with_buffer(&wire[..])
        .and_then(|decoder| decoder.take(MAX_REQUEST_BYTES as u64 + 1).read_to_end(&mut plain))
        .map_err(|_| not_a_request())?;
    if plain.len() > MAX_REQUEST_BYTES { Err(too_large()) } else { Ok((plain.into(), wire.len())) }
}

fn sse(mut turn: Stream, connection: Arc<Connection>) -> Response {
    let (headers, ending) = (std::mem::take(&mut turn.headers), turn.ending);
    let chunks = match turn.chunking {
        Some(Fault::Chunk(size)) => rechunked(&turn, move || size.get()),
        Some(Fault::RandomChunks(seed)) => {
            let mut random = fastrand::Rng::with_seed(seed);
            // Every scale from one byte to a few events is as likely as any other.
            rechunked(&turn, move || {
                let scale = 1 << random.u32(0..11);
                random.u32(1..=scale) as usize
            })
        }
        _ => stream::unfold((turn, 0), |(turn, index)| async move {
            let event = turn.event(index)?;
            if let Some(pause) = turn.pause_before(event) {
                tokio::time::sleep(pause).await;
            }
            Some((event.sse.clone(), (turn, index + 1)))
        })
        .boxed(),
    };
    let end = stream::once(async move {
        match ending {
            Ending::Natural | Ending::Close(NORMAL_CLOSE) => return None,
            Ending::Drop | Ending::Close(_) => connection.sever(),
            Ending::Stall => {}
        }
        pending().await
    });
    let frames =
        chunks.chain(end.filter_map(std::future::ready)).map(|bytes| Ok(Frame::data(bytes)));
    with_headers(
        Response::new(StreamBody::new(frames).boxed_unsync()),
        "text/event-stream",
        &headers,
    )
}

/// Pieces cross events, so there is no place for the turn's pauses.
fn rechunked(
    turn: &Stream,
    mut size: impl FnMut() -> usize + Send + 'static,
) -> stream::BoxStream<'static, Bytes> {
    let mut body =
        Bytes::from(turn.events().map(|event| &event.sse[..]).collect::<Vec<_>>().concat());
    let next = move || (!body.is_empty()).then(|| body.split_to(size().min(body.len())));
    stream::iter(std::iter::from_fn(next)).boxed()
}
