use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use holdfast_failure_normalizer::Evidence;
use holdfast_protocol::{Announced, Decoder, Event, EventRole, Frame, SseFramer};
use holdfast_types::{AccessToken, Cause, Chunk, Failure, Finish};
use reqwest::Response;
use tokio::time::{Instant, Sleep, sleep};

use crate::socket::SocketTurn;
use crate::{Fault, Wire, gather, http};

/// A reply on its way in. Both transports feed the one decoder, and fail in the same way.
pub struct Exchange {
    wire: Wire,
    token: AccessToken,
    source: Source,
    decoder: Decoder,
    idle: Pin<Box<Sleep>>,
    /// The timer restarts when we next have to wait, so a slow reader is no silent server.
    has_progressed: bool,
}

holdfast_types::opaque_debug!(Exchange);

enum Source {
    Sse { body: BoxStream<'static, Bytes>, framer: SseFramer, has_ended: bool },
    Socket(Box<SocketTurn>),
}

impl Exchange {
    pub(crate) fn over_sse(wire: Wire, token: AccessToken, response: Response) -> Self {
        let mut decoder = Decoder::default();
        decoder.handle_headers(response.headers());
        let body = gather::body(response);
        let source = Source::Sse { body, framer: SseFramer::default(), has_ended: false };
        Self::new(wire, token, source, decoder)
    }

    pub(crate) fn over_socket(wire: Wire, token: AccessToken, mut turn: Box<SocketTurn>) -> Self {
        let mut decoder = Decoder::default();
        decoder.handle_headers(&turn.take_handshake_headers());
        Self::new(wire, token, Source::Socket(turn), decoder)
    }

    fn new(wire: Wire, token: AccessToken, source: Source, decoder: Decoder) -> Self {
        let idle = Box::pin(sleep(wire.0.settings.idle_timeout));
        Self { wire, token, source, decoder, idle, has_progressed: false }
    }

    /// The next event. Its chunks then wait in [`poll_chunk`](Self::poll_chunk), as do any that
    /// came with a fault. Stop at the terminal event or the first fault.
    pub fn poll_frame(&mut self, context: &mut Context<'_>) -> Poll<Result<Frame, Fault>> {
        let failure = match ready!(self.poll_event(context)) {
            Err(failure) => failure,
            Ok(event) => match self.decoder.handle_event(event) {
                Ok(frame) if frame.role != EventRole::Error => return Poll::Ready(Ok(frame)),
                Ok(frame) => {
                    Evidence::event(http::without_token(&frame.data, &self.token)).classify()
                }
                Err(failure) => failure,
            },
        };
        tracing::debug!(cause = ?failure.cause(), "the reply failed");
        Poll::Ready(Err(match &self.source {
            Source::Sse { .. } => failure.into(),
            Source::Socket(turn) => turn.fault(&self.wire.0, failure),
        }))
    }

    /// The next decoded chunk.
    pub fn poll_chunk(&mut self) -> Option<Chunk> {
        self.decoder.poll_chunk()
    }

    /// What the response has said of itself so far.
    pub fn announced(&self) -> &Announced {
        self.decoder.announced()
    }

    /// Ends a reply that the backend finished, and keeps its socket for the session's next turn.
    pub fn complete(self, finish: &Finish) {
        if let Source::Socket(turn) = self.source {
            turn.complete(&self.wire.0, finish);
        }
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Event, Failure>> {
        let polled = match &mut self.source {
            Source::Sse { body, framer, has_ended } => poll_sse(body, framer, has_ended, context),
            Source::Socket(turn) => turn.poll_event(context, &mut self.has_progressed),
        };
        if polled.is_ready() {
            self.has_progressed = true;
            return polled;
        }
        if mem::take(&mut self.has_progressed)
            && let Some(deadline) = Instant::now().checked_add(self.wire.0.settings.idle_timeout)
        {
            self.idle.as_mut().reset(deadline);
        }
        self.idle.as_mut().poll(context).map(|()| Err(Cause::IdleTimeout.into()))
    }
}

fn poll_sse(
    body: &mut BoxStream<'static, Bytes>,
    framer: &mut SseFramer,
    has_ended: &mut bool,
    context: &mut Context<'_>,
) -> Poll<Result<Event, Failure>> {
    while !*has_ended {
        if let Some(event) = framer.poll_event().transpose() {
            return Poll::Ready(event);
        }
        match ready!(body.poll_next_unpin(context)) {
            Some(bytes) => framer.handle_bytes(bytes),
            None => *has_ended = true,
        }
    }
    Poll::Ready(framer.finish().ok_or_else(|| Cause::Cut.into()))
}
