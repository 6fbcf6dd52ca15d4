//! Joins the client's WebSocket to the backend's, and records the turns on it.

use std::sync::Arc;

use bytes::Bytes;
use futures::SinkExt;
use http_body_util::BodyExt;
use hyper::header::SEC_WEBSOCKET_EXTENSIONS;
use hyper::http::request::Parts;
use hyper::{HeaderMap, StatusCode};
use serde_json::value::RawValue;
use yawc::frame::{Frame, OpCode};
use yawc::{HttpWebSocket, Options, Role, WebSocket};

use super::take::Take;
use super::{Shared, http};
use crate::server::{Request, Response};
use crate::{Fault, MAX_RECORDING_BYTES, Position, Received, Refusal, Via};

pub(super) async fn handshake(request: Request, shared: Arc<Shared>) -> Result<Response, Refusal> {
    let refusal =
        |status| Refusal::error(status, "bad_handshake", "The WebSocket handshake failed.");
    let options = || Options::default().with_limits(MAX_RECORDING_BYTES, MAX_RECORDING_BYTES);
    let mut request = request.map(drop);
    request.headers_mut().remove(SEC_WEBSOCKET_EXTENSIONS);
    let (mut response, upgraded) =
        WebSocket::upgrade_with_options(&mut request, options()).map_err(|_| refusal(400))?;
    let head = Arc::new(request.into_parts().0);

    let upstream = http::send(&shared, &head, Bytes::new()).await?;
    if upstream.status() != StatusCode::SWITCHING_PROTOCOLS {
        // A limit answers the turn that was to come. Any other refusal is about sockets.
        let take = (upstream.status() == StatusCode::TOO_MANY_REQUESTS).then(|| {
            Take::new(&shared.tape, &Received::new(Via::WebSocket, 0, head, Bytes::new(), 0))
        });
        return http::answer(upstream, take, None).await;
    }
    let announced = upstream.headers().clone();
    for (name, value) in &announced {
        response.headers_mut().entry(name).or_insert_with(|| value.clone());
    }
    let stream = upstream.upgrade().await.map_err(|_| refusal(502))?;
    let backend = WebSocket::from_stream_with_extensions(stream, Role::Client, None, options())
        .map_err(|_| refusal(502))?;
    let bridge = Bridge { shared, head, announced, turn: None, chain: Vec::new() };
    tokio::spawn(async move { bridge.join(upgraded.await.ok()?, backend).await });
    Ok(response.map(BodyExt::boxed_unsync))
}

struct Bridge {
    shared: Arc<Shared>,
    head: Arc<Parts>,
    /// The handshake's headers, which belong to the first turn.
    announced: HeaderMap,
    turn: Option<(Received, Take)>,
    /// What a `previous_response_id` stands for. A recorded request has its whole input.
    chain: Vec<Arc<RawValue>>,
}

impl Bridge {
    /// Each side's pings are answered where they arrive. If one side drops, so does the other.
    async fn join(
        mut self,
        mut client: HttpWebSocket,
        mut backend: WebSocket<reqwest::Upgraded>,
    ) -> Option<()> {
        loop {
            let (frame, is_the_clients) = tokio::select! {
                frame = client.next_frame() => (frame.ok()?, true),
                frame = backend.next_frame() => (frame.ok()?, false),
            };
            let (opcode, code) = (frame.opcode(), frame.close_code());
            let frame = match opcode {
                OpCode::Text if is_the_clients => {
                    Frame::text(self.handle_request(frame.into_payload()))
                }
                OpCode::Text => Frame::text(self.handle_event(frame.into_payload())),
                OpCode::Binary => Frame::binary(frame.into_payload()),
                OpCode::Close => {
                    let code = code.map_or(1000, u16::from);
                    if let Some((_, take)) = self.turn.as_mut().filter(|_| !is_the_clients) {
                        take.end(Some(Fault::Close { code, after: Position::Percent(100) }));
                    }
                    Frame::close(code.into(), "")
                }
                _ => continue,
            };
            let sent =
                if is_the_clients { backend.send(frame).await } else { client.send(frame).await };
            sent.ok().filter(|()| opcode != OpCode::Close)?;
        }
    }

    fn handle_request(&mut self, message: Bytes) -> Bytes {
        let mut request =
            Received::new(Via::WebSocket, 0, Arc::clone(&self.head), message.clone(), 0);
        if request.is_create() {
            if request.previous_response_id().is_some() {
                request.inherited = std::mem::take(&mut self.chain);
            }
            let mut take = Take::new(&self.shared.tape, &request);
            if !request.is_warm_up() {
                take.handle_headers(&std::mem::take(&mut self.announced));
            }
            self.turn = Some((request, take));
        }
        message
    }

    fn handle_event(&mut self, message: Bytes) -> Bytes {
        let Some((request, take)) = &mut self.turn else { return message };
        if is_about_the_socket(&message) {
            take.discard();
        }
        if take.handle_event(&message) {
            self.chain = request.chain(take.events());
            self.turn = None;
        }
        message
    }
}

/// The client sends such a request again in full, and a replay has no cause to refuse it.
fn is_about_the_socket(event: &[u8]) -> bool {
    const CODES: [&str; 2] = ["previous_response_not_found", "websocket_connection_limit_reached"];
    let event: serde_json::Value = serde_json::from_slice(event).unwrap_or_default();
    CODES.iter().any(|code| event["error"]["code"] == *code)
}
