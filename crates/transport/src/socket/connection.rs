use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::SinkExt;
use holdfast_protocol::Chain;
use holdfast_types::{AccessToken, Cause};
use reqwest::Upgraded;
use reqwest::header::HeaderMap;
use tokio::time::Instant;
use yawc::close::CloseCode;
use yawc::frame::{Frame, OpCode};
use yawc::{WebSocket, WebSocketError};

/// A pong can only go out between fragments, and the backend closes a socket that sends none.
const FRAGMENT_BYTES: usize = 256 << 10;

/// An open socket, and what the backend remembers on it.
pub(crate) struct Connection {
    socket: WebSocket<Upgraded>,
    pub(super) handshake_headers: HeaderMap,
    pub(super) opened_at: Instant,
    pub(super) chain: Option<Chain>,
    account_id: Option<String>,
    conversation_id: Option<String>,
    upload: Upload,
}

enum Upload {
    Start(Bytes),
    Rest(Bytes),
    Done,
}

impl Connection {
    pub(super) fn new(
        socket: WebSocket<Upgraded>,
        handshake_headers: HeaderMap,
        token: &AccessToken,
        conversation_id: Option<String>,
    ) -> Self {
        Self {
            socket,
            handshake_headers,
            opened_at: Instant::now(),
            chain: None,
            account_id: token.account_id().map(str::to_owned),
            conversation_id,
            upload: Upload::Done,
        }
    }

    /// Whether its handshake named this account and conversation.
    pub(super) fn serves(&self, token: &AccessToken, conversation_id: Option<&str>) -> bool {
        self.account_id.as_deref() == token.account_id()
            && self.conversation_id.as_deref() == conversation_id
    }

    pub(super) fn start_sending(&mut self, message: Bytes) {
        self.upload = Upload::Start(message);
    }

    /// Writes what the socket will take, and says whether that was anything. A write error is
    /// left for the next read, which may bring the close code that explains it.
    pub(super) fn upload(&mut self, context: &mut Context<'_>) -> bool {
        let mut has_written = false;
        loop {
            let (frame, rest): (fn(Bytes) -> Frame, _) = match &mut self.upload {
                Upload::Start(rest) => (Frame::text, rest),
                Upload::Rest(rest) => (Frame::continuation, rest),
                Upload::Done => return has_written,
            };
            // Only `poll_ready` lets a pong that is due go ahead of the next fragment.
            let polled = match rest.is_empty() {
                true => self.socket.poll_flush_unpin(context),
                false => self.socket.poll_ready_unpin(context),
            };
            let Poll::Ready(result) = polled else { return has_written };
            if rest.is_empty() || result.is_err() {
                self.upload = Upload::Done;
                continue;
            }
            let fragment = rest.split_to(rest.len().min(FRAGMENT_BYTES));
            self.upload =
                match self.socket.start_send_unpin(frame(fragment).with_fin(rest.is_empty())) {
                    Ok(()) => Upload::Rest(rest.clone()),
                    Err(_) => Upload::Done,
                };
            has_written = true;
        }
    }

    /// The next text message. Reading is also what answers pings.
    pub(super) fn poll_message(&mut self, context: &mut Context<'_>) -> Poll<Result<Bytes, Cause>> {
        loop {
            let frame =
                ready!(self.socket.poll_next_frame(context)).map_err(|error| match error {
                    WebSocketError::FrameTooLarge => Cause::ReplyTooLarge,
                    _ => Cause::Cut,
                })?;
            return Poll::Ready(match (frame.opcode(), frame.close_code()) {
                (OpCode::Text, _) => Ok(frame.into_payload()),
                (OpCode::Ping | OpCode::Pong, _) => continue,
                (OpCode::Close, Some(CloseCode::Size)) => Err(Cause::FrameTooLarge),
                (OpCode::Close, _) => Err(Cause::Cut),
                _ => Err(Cause::MalformedEvent),
            });
        }
    }
}
