//! One request on a WebSocket: which socket, how much of the history, and what a failure means.

mod connection;
mod handshake;
mod health;
mod pool;

use std::mem;
use std::task::{Context, Poll};
use std::time::Duration;

use holdfast_protocol::{Body, Chain, Event};
use holdfast_stream_resilience::Repair;
use holdfast_types::{Cause, Code, Failure, Finish, FinishReason, Transport};
use reqwest::header::HeaderMap;

use self::connection::Connection;
pub(crate) use self::handshake::connect;
pub(crate) use self::health::Health;
use self::pool::Lease;
pub(crate) use self::pool::Pool;
use crate::wire::Shared;
use crate::{Exchange, Fault, Outgoing, Wire};

/// With SSE to fall back on, a slow handshake is not worth waiting for.
const AUTO_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct SocketTurn {
    connection: Connection,
    lease: Option<Lease>,
    body: Body,
    transport: Transport,
    message_bytes: usize,
    /// The socket served an earlier turn, and has said nothing in this one.
    may_be_dead: bool,
}

pub(crate) async fn send(wire: &Wire, outgoing: Outgoing) -> Result<Exchange, Fault> {
    let Outgoing { body, token, transport, conversation_id, session, headers } = outgoing;
    let shared = &*wire.0;
    let (lease, parked) = session.map(|session| shared.pool.lease(session)).unzip();
    let parked = parked.flatten().filter(|it| it.serves(&token, conversation_id.as_deref()));
    let chain = parked.as_ref().and_then(|connection| connection.chain.as_ref());
    let message = body.to_message(chain.filter(|_| transport != Transport::WebSocket));
    let message_bytes = message.len();

    let unsent = |failure: Failure| {
        // A refusal of the account or the model is the backend's answer to the request.
        let fault = judge(shared, transport, failure);
        let is_an_answer = !matches!(fault.failure.code(), Code::Transport | Code::Timeout);
        Fault { was_a_request: fault.was_a_request && is_an_answer, ..fault }
    };
    let check_size = || match shared.health.takes(message_bytes) {
        true => Ok(()),
        false => Err(unsent(Cause::FrameTooLarge.into())),
    };
    check_size()?;
    let may_be_dead = parked.is_some();
    let mut connection = match parked {
        Some(connection) => connection,
        None => {
            let patience = match transport {
                Transport::Auto => AUTO_HANDSHAKE_TIMEOUT.min(shared.route.connect_timeout),
                _ => shared.route.connect_timeout,
            };
            connect(shared, &token, conversation_id, &headers, patience).await.map_err(unsent)?
        }
    };
    // The handshake may have announced a lower limit.
    check_size()?;
    tracing::debug!(message_bytes, reused = may_be_dead, "sending over a WebSocket");
    connection.start_sending(message.into());
    let turn = SocketTurn { connection, lease, body, transport, message_bytes, may_be_dead };
    Ok(Exchange::over_socket(wire.clone(), token, Box::new(turn)))
}

impl SocketTurn {
    pub(crate) fn take_handshake_headers(&mut self) -> HeaderMap {
        mem::take(&mut self.connection.handshake_headers)
    }

    pub(crate) fn poll_event(
        &mut self,
        context: &mut Context<'_>,
        has_progressed: &mut bool,
    ) -> Poll<Result<Event, Failure>> {
        *has_progressed |= self.connection.upload(context);
        self.connection.poll_message(context).map(|message| match message {
            Ok(message) => {
                self.may_be_dead = false;
                Ok(message.into())
            }
            Err(Cause::Cut) if self.may_be_dead => Err(Cause::SocketExpired.into()),
            Err(cause) => Err(cause.into()),
        })
    }

    pub(crate) fn fault(&self, shared: &Shared, failure: Failure) -> Fault {
        if failure.cause() == Cause::FrameTooLarge {
            shared.health.limit_messages(self.message_bytes.saturating_sub(1));
        }
        judge(shared, self.transport, failure)
    }

    pub(crate) fn complete(mut self, shared: &Shared, finish: &Finish) {
        shared.health.note_success();
        let Some(lease) = self.lease else { return };
        // After a reply that was cut short, the backend holds items that the caller does not.
        let is_whole = matches!(finish.reason, FinishReason::Stop | FinishReason::ToolCalls);
        self.connection.chain = (finish.response_id.clone())
            .filter(|_| is_whole)
            .map(|response_id| Chain::new(&self.body, &finish.items, response_id));
        lease.park(self.connection);
    }
}

/// Says which repairs suit a socket's failure, and counts it against sockets if it is their own.
fn judge(shared: &Shared, transport: Transport, failure: Failure) -> Fault {
    let is_auto = transport == Transport::Auto;
    let repairs: &[Repair] = match failure.cause() {
        Cause::FrameTooLarge => &[Repair::OtherTransport],
        Cause::StaleContinuation | Cause::SocketExpired if is_auto => {
            &[Repair::FullResend, Repair::OtherTransport]
        }
        Cause::StaleContinuation | Cause::SocketExpired => &[Repair::FullResend],
        Cause::ReplyTooLarge => &[],
        cause if is_auto && matches!(cause.code(), Code::Transport | Code::Timeout) => {
            shared.health.note_failure(cause);
            &[Repair::OtherTransport]
        }
        _ => &[],
    };
    Fault { repairs, ..failure.into() }
}
