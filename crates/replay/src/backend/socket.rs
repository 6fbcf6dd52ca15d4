//! Turns over WebSocket.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::SinkExt;
use http_body_util::BodyExt;
use hyper::http::request::Parts;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use yawc::frame::{Frame, OpCode};
use yawc::{HttpWebSocket, Options, WebSocket};

use super::Shared;
use super::play::{Ending, NORMAL_CLOSE, Play, Stream};
use crate::received::{MAX_REQUEST_BYTES, not_a_request};
use crate::server::{Connection, Request, Response};
use crate::turn::{Kind, type_of};
use crate::{Fault, Received, Refusal, Via, lock};

/// Where the real backend closes a socket with 1009.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MESSAGE_TOO_BIG: u16 = 1009;
/// How long a client has to answer a close frame.
const CLOSE_WAIT: Duration = Duration::from_secs(1);

pub(super) async fn handshake(
    request: Request,
    connection: Arc<Connection>,
    shared: Arc<Shared>,
) -> Result<Response, Refusal> {
    let (head, _) = request.into_parts();
    let mut request = hyper::Request::from_parts(head, ());
    let options = Options::default()
        .with_low_latency_compression()
        .with_limits(MAX_REQUEST_BYTES, MAX_REQUEST_BYTES);
    let upgrade = WebSocket::upgrade_with_options(&mut request, options);
    let head = Arc::new(request.into_parts().0);
    let faults = {
        let mut state = lock(&shared.state);
        state.handshakes += 1;
        state.note_other(&Received::new(
            Via::WebSocket,
            connection.id,
            Arc::clone(&head),
            Bytes::new(),
            0,
        ));
        state.take_faults(true)
    };
    let Ok((mut response, upgraded)) = upgrade else {
        return Err(Refusal::error(
            400,
            "invalid_request_error",
            "This is not a WebSocket handshake.",
        ));
    };
    let mut habits = Habits { max_message_bytes: MAX_MESSAGE_BYTES, idle: None, ping: None };
    for fault in faults {
        match fault {
            Fault::RefuseHandshake(refusal) => return Err(refusal),
            Fault::HangHandshake => pending().await,
            Fault::MaxMessageBytes(limit) => {
                habits.max_message_bytes = limit;
                response.headers_mut().insert("x-codex-websocket-max-message-bytes", limit.into());
            }
            Fault::DropIdle(after) => habits.idle = Some(after),
            Fault::Ping(every) => habits.ping = Some(every),
            _ => {}
        }
    }
    connection.take_bytes_read();
    let hang_up = shared.hang_up.subscribe();
    tokio::spawn(async move {
        let wire = upgraded.await.ok()?;
        Socket { wire, head, connection, shared, hang_up, habits, chain: None }.serve().await
    });
    Ok(response.map(BodyExt::boxed_unsync))
}

struct Habits {
    max_message_bytes: usize,
    idle: Option<Duration>,
    ping: Option<Duration>,
}

/// The last response on a socket, which is the only one that a request can continue.
struct Chain {
    response_id: String,
    items: Vec<Arc<RawValue>>,
}

/// Its methods return `None` when the socket is to be dropped.
struct Socket {
    wire: HttpWebSocket,
    head: Arc<Parts>,
    connection: Arc<Connection>,
    shared: Arc<Shared>,
    hang_up: watch::Receiver<()>,
    habits: Habits,
    chain: Option<Chain>,
}

impl Socket {
    async fn serve(mut self) -> Option<()> {
        loop {
            let message = match self.habits.idle {
                Some(idle) => timeout(idle, self.message()).await.ok()??,
                None => self.message().await?,
            };
            if !is_interrupt(&message) {
                self.answer(message).await?;
            }
        }
    }

    async fn answer(&mut self, message: Bytes) -> Option<()> {
        let is_too_big = message.len() > self.habits.max_message_bytes;
        let (head, wire_bytes) = (Arc::clone(&self.head), self.connection.take_bytes_read());
        let mut request =
            Received::new(Via::WebSocket, self.connection.id, head, message, wire_bytes);

        let refusal = match (request.previous_response_id(), self.chain.take()) {
            _ if is_too_big || !request.is_create() => Some(not_a_request()),
            (None, _) => None,
            (Some(id), Some(chain)) if id == chain.response_id => {
                request.inherited = chain.items;
                None
            }
            (Some(id), _) => {
                let message = format!("Previous response with id '{id}' not found.");
                Some(Refusal::error(400, "previous_response_not_found", &message))
            }
        };
        let play = lock(&self.shared.state).answer(&request, refusal);
        match play {
            _ if is_too_big => self.close(MESSAGE_TOO_BIG).await,
            Play::Silence => self.stall(&Value::Null).await,
            Play::Refuse(refusal) => self.send(error_frame(refusal)).await,
            Play::Stream(turn) => self.play(&turn, &request).await,
        }
    }

    async fn play(&mut self, turn: &Stream, request: &Received) -> Option<()> {
        if !turn.headers.is_empty() {
            self.send(json!({"type": "response.metadata", "headers": object(&turn.headers)}))
                .await?;
        }
        let response_id =
            (turn.events().find(|event| matches!(event.kind, Kind::Created | Kind::Terminal)))
                .map_or(Value::Null, |event| event.json()["response"]["id"].take());
        for event in turn.events().filter(|event| !event.data.is_empty()) {
            if let Some(pause) = turn.pause_before(event) {
                self.wire.flush().await.ok()?;
                if let Ok(interrupted) = timeout(pause, self.interrupt()).await {
                    interrupted?;
                    return self.send(interruption(&response_id)).await;
                }
            }
            if self.habits.ping.is_some() {
                self.wire.feed(Frame::ping("")).await.ok()?;
            }
            self.wire
                .feed(Frame::text(event.data.clone()).with_fin(event.is_frame()))
                .await
                .ok()?;
        }
        self.wire.flush().await.ok()?;
        let is_concluded = turn.events().any(|event| event.kind == Kind::Terminal);
        match turn.ending {
            Ending::Natural if is_concluded => {
                let items = request.chain(turn.events());
                self.chain =
                    response_id.as_str().map(|id| Chain { response_id: id.to_owned(), items });
                Some(())
            }
            Ending::Natural => self.close(NORMAL_CLOSE).await,
            Ending::Close(code) => self.close(code).await,
            Ending::Stall => self.stall(&response_id).await,
            Ending::Drop => self.drop_connection().await,
        }
    }

    async fn stall(&mut self, response_id: &Value) -> Option<()> {
        self.interrupt().await?;
        self.send(interruption(response_id)).await
    }

    async fn interrupt(&mut self) -> Option<()> {
        while !is_interrupt(&self.message().await?) {}
        Some(())
    }

    /// The next message, pinging meanwhile if asked to.
    async fn message(&mut self) -> Option<Bytes> {
        loop {
            let ping = self.habits.ping;
            let frame = tokio::select! {
                biased;
                _ = self.hang_up.changed() => return None,
                frame = self.wire.next_frame() => frame.ok()?,
                () = sleep(ping.unwrap_or_default()), if ping.is_some() => {
                    self.wire.send(Frame::ping("")).await.ok()?;
                    continue;
                }
            };
            match frame.opcode() {
                OpCode::Text | OpCode::Binary => return Some(frame.into_payload()),
                OpCode::Pong => lock(&self.shared.state).pongs += 1,
                OpCode::Close => {
                    _ = self.wire.close().await;
                    return None;
                }
                _ => {}
            }
        }
    }

    async fn send(&mut self, event: Value) -> Option<()> {
        self.wire.send(Frame::text(event.to_string())).await.ok()
    }

    async fn close(&mut self, code: u16) -> Option<()> {
        self.wire.send(Frame::close(code.into(), "")).await.ok()?;
        self.drain().await
    }

    /// Closing over unread pongs would reset the connection, and the client might lose events.
    async fn drop_connection(&mut self) -> Option<()> {
        self.habits.ping?;
        self.drain().await
    }

    async fn drain(&mut self) -> Option<()> {
        let is_open = |frame: Frame| frame.opcode() != OpCode::Close;
        _ = timeout(CLOSE_WAIT, async { while self.wire.next_frame().await.is_ok_and(is_open) {} })
            .await;
        None
    }
}

fn is_interrupt(message: &[u8]) -> bool {
    // An interrupt is tiny, and a request is not worth parsing once more.
    message.len() < 1024
        && type_of(&String::from_utf8_lossy(message)).is_ok_and(|name| name == "response.interrupt")
}

fn interruption(response_id: &Value) -> Value {
    let response = json!({
        "id": response_id, "status": "incomplete", "output": [],
        "incomplete_details": {"reason": "interrupted"},
    });
    json!({"type": "response.incomplete", "response": response})
}

fn error_frame(Refusal { status, headers, body }: Refusal) -> Value {
    let mut envelope = serde_json::from_str::<Map<String, Value>>(&body).unwrap_or_default();
    let error = envelope.remove("error").or_else(|| envelope.remove("detail"));
    let error = match error.unwrap_or(body.into()) {
        error @ Value::Object(_) => error,
        message => json!({"message": message}),
    };
    json!({"type": "error", "status": status, "error": error, "headers": object(&headers)})
}

fn object(headers: &[(String, String)]) -> Value {
    headers.iter().cloned().collect()
}
