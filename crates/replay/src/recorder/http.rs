//! Passes HTTP requests on, and records those that ask for a turn.

use std::error::Error;
use std::future::pending;
use std::iter::successors;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream;
use holdfast_protocol::SseFramer;
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::HeaderMap;
use hyper::body::Frame;
use hyper::header::{ACCEPT_ENCODING, CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use hyper::http::request::Parts;

use super::take::Take;
use super::{Shared, socket};
use crate::server::{Connection, Request, Response, Route};
use crate::{Received, Refusal};

/// More than any page that a server refuses with.
const MAX_REFUSAL_BYTES: usize = 1 << 20;

pub(super) async fn handle(
    request: Request,
    connection: Arc<Connection>,
    shared: Arc<Shared>,
) -> Result<Response, Refusal> {
    let route = Route::of(&request);
    if route == Route::Socket {
        return socket::handshake(request, shared).await;
    }
    let (received, wire) = Received::read_with_wire(request, connection.id).await?;
    let upstream = send(&shared, received.head(), wire).await?;
    let take = (route == Route::Turn).then(|| Take::new(&shared.tape, &received));
    answer(upstream, take, Some(connection)).await
}

/// Sends a request on, with the client's own credentials.
pub(super) async fn send(
    shared: &Shared,
    head: &Parts,
    body: Bytes,
) -> Result<reqwest::Response, Refusal> {
    let path = head.uri.path();
    let mut url = shared.upstream.join(match path.rsplit('/').next() {
        Some("responses") => "codex/responses",
        Some("models") => "codex/models",
        _ => path.strip_prefix("/backend-api").unwrap_or(path),
    });
    url.set_query(head.uri.query());
    let mut headers = head.headers.clone();
    // The reply has to be readable here, so nothing may compress it.
    for name in [HOST, CONTENT_LENGTH, TRANSFER_ENCODING, ACCEPT_ENCODING] {
        headers.remove(name);
    }
    let request = shared.http.request(head.method.clone(), url).headers(headers).body(body);
    request.send().await.map_err(|error| {
        // reqwest's own words say only that it failed.
        let error = error.without_url();
        let causes = successors(Some(&error as &dyn Error), |error| (*error).source());
        let cause = causes.last().unwrap_or(&error);
        let message = format!("The recorder cannot reach the backend: {cause}.");
        Refusal::error(502, "upstream_unreachable", &message)
    })
}

/// Gives the client the backend's answer as it comes, cut where that is cut.
pub(super) async fn answer(
    upstream: reqwest::Response,
    mut take: Option<Take>,
    connection: Option<Arc<Connection>>,
) -> Result<Response, Refusal> {
    let (status, mut headers) = (upstream.status(), upstream.headers().clone());
    strip_framing(&mut headers);
    take.iter_mut().for_each(|take| take.handle_headers(&headers));
    let is_page =
        headers.get("content-type").is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
    let body = match connection.filter(|_| status.is_success() && !is_page) {
        Some(connection) => {
            let tap = Tap { upstream, framer: SseFramer::default(), take, connection };
            StreamBody::new(stream::unfold(tap, Tap::next)).boxed_unsync()
        }
        None => {
            let body =
                Limited::new(reqwest::Body::from(upstream), MAX_REFUSAL_BYTES).collect().await;
            let body = body.map(|it| it.to_bytes()).unwrap_or_default();
            take.into_iter().for_each(|take| take.refuse(status.as_u16(), &body));
            http_body_util::Full::new(body).boxed_unsync()
        }
    };
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

fn strip_framing(headers: &mut HeaderMap) {
    for name in [CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING] {
        headers.remove(name);
    }
}

struct Tap {
    upstream: reqwest::Response,
    framer: SseFramer,
    take: Option<Take>,
    connection: Arc<Connection>,
}

impl Tap {
    async fn next<E>(mut self) -> Option<(Result<Frame<Bytes>, E>, Self)> {
        let Ok(chunk) = self.upstream.chunk().await else {
            drop(self.take);
            self.connection.sever();
            return pending().await;
        };
        if let Some(take) = &mut self.take {
            self.framer.handle_bytes(chunk.clone().unwrap_or_default());
            while let Ok(Some(event)) = self.framer.poll_event() {
                take.handle_event(&event.data);
            }
            if chunk.is_none() {
                self.framer.finish().map(|event| take.handle_event(&event.data));
                take.end(None);
            }
        }
        Some((Ok(Frame::data(chunk?)), self))
    }
}
