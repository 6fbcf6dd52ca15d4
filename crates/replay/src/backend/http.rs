//! Routing, and turns over SSE.

use std::future::pending;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;

use super::play::{Ending, NORMAL_CLOSE, Play, Stream};
use super::{Shared, socket};
use crate::received::not_a_request;
use crate::server::{Connection, Request, Response, Route, with_headers};
use crate::{Fault, Received, Refusal, lock};

pub(super) async fn handle(
    request: Request,
    connection: Arc<Connection>,
    shared: Arc<Shared>,
) -> Result<Response, Refusal> {
    let route = Route::of(&request);
    if route == Route::Socket {
        return socket::handshake(request, connection, shared).await;
    }
    let received = Received::read(request, connection.id).await?;
    if route == Route::Other {
        let mut state = lock(&shared.state);
        state.note_other(&received);
        let path = received.path().split('?').next().unwrap_or_default();
        return Ok(state.account.get(path, received.header("if-none-match")));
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
        Play::Refuse(refusal) => Err(refusal),
        Play::Stream(turn) => Ok(sse(turn, connection)),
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
