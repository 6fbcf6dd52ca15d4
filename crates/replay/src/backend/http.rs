//! Routing, and turns over SSE.

use std::future::pending;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::Method;
use hyper::body::Frame;
use hyper::header::UPGRADE;

use super::play::{Ending, NORMAL_CLOSE, Play, Stream};
use super::received::not_a_request;
use super::{Received, Shared, socket};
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
    let is_turn = is_generation && request.method() == Method::POST;
    let received = match Received::read(request, connection.id).await {
        Ok(received) => received,
        Err(refusal) => return refusal.into(),
    };
    if !is_turn {
        let mut state = lock(&shared.state);
        state.note_other(&received);
        let path = received.path().split('?').next().unwrap_or_default();
        return state.account.get(path, received.header("if-none-match"));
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

fn unsupported(field: &str) -> Refusal {
    Refusal::new(400, format!(r#"{{"detail":"Unsupported parameter: {field}"}}"#))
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
