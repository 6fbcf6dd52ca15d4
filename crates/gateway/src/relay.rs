//! Carries a turn to the client, whole or as a stream, in whichever API it speaks.

use std::future::poll_fn;
use std::mem;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use holdfast::protocol::{EventRole, Frame};
use holdfast::{Chunk, Finish, Locale, Recovery, Reply, Step, Turn};
use http_body_util::{BodyExt, StreamBody};
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderName, HeaderValue};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::{Sleep, sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::body::Response;
use crate::error::ApiError;
use crate::memory::Thread;

/// Events that are ready together go out in one write of about this size.
const BATCH_BYTES: usize = 64 << 10;

/// How one API words a reply. Until it writes to `out`, a failure can still have its own status.
pub(crate) trait Dialect: Send + 'static {
    fn handle_frame(&mut self, _frame: Frame, _out: &mut Vec<u8>) {}

    /// Breaks if it wants no more of the reply.
    fn handle_chunk(&mut self, chunk: Chunk, out: &mut Vec<u8>) -> ControlFlow<()>;

    fn handle_resend(&mut self, _out: &mut Vec<u8>) {}

    /// Ends the stream.
    fn end(&mut self, finish: &Finish, error: Option<ApiError>, out: &mut Vec<u8>);

    /// The id by which the client can continue a streamed reply.
    fn response_id(&self) -> Option<String> {
        None
    }

    /// Answers a request that did not ask for a stream.
    fn whole(self, reply: Reply, terminal: &[u8]) -> Response;
}

pub(crate) struct Call<D> {
    pub(crate) turn: Turn,
    pub(crate) dialect: D,
    pub(crate) thread: Thread,
    pub(crate) locale: Locale,
    pub(crate) place: OwnedSemaphorePermit,
}

impl<D: Dialect> Call<D> {
    /// Nothing is delivered before the end, so a break anywhere can be retried.
    pub(crate) async fn gather(self) -> Result<Response, ApiError> {
        let Self { turn, dialect, mut thread, locale, place: _place } = self;
        let mut steps = turn.with_recovery(Recovery::Withhold).steps();
        let (mut reply, mut terminal) = (Reply::default(), Bytes::new());
        while let Some(step) = steps.next().await {
            match step {
                Step::Chunk(chunk) => reply.push(chunk),
                Step::Frame(frame) if frame.role == EventRole::Terminal => terminal = frame.data,
                Step::Frame(_) | Step::Resend => {}
            }
        }
        if let Some(failure) = reply.finish.reason.failure() {
            return Err(ApiError::of(failure, locale));
        }
        thread.remember(&reply.finish, reply.finish.response_id.clone());
        Ok(dialect.whole(reply, &terminal))
    }

    /// Waits for the first bytes, and streams the rest. Dropping the future or the body cancels.
    pub(crate) async fn stream(self, keep_alive: Duration) -> Result<Response, ApiError> {
        let mut pump = Box::new(Pump {
            call: self,
            out: Vec::new(),
            keep_alive,
            timer: Box::pin(sleep(keep_alive)),
            has_written: false,
            is_committed: false,
            has_ended: false,
        });
        let first = pump.next().await?;
        // Pumping apart from the connection spares each event a turn of the HTTP state machine.
        let (sender, mut receiver) = mpsc::channel(1);
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            while !pump.has_ended
                && let Ok(room) = sender.reserve().await
                && let Ok(bytes) = pump.next().await
            {
                room.send(bytes);
            }
        }));
        let rest = stream::poll_fn(move |context| {
            let _owned_by_the_body = &task;
            receiver.poll_recv(context)
        });
        let frames = stream::iter([first]).chain(rest).map(|it| Ok(hyper::body::Frame::data(it)));
        let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
        response.headers_mut().extend([
            (CONTENT_TYPE, HeaderValue::from_static("text/event-stream; charset=utf-8")),
            (CACHE_CONTROL, HeaderValue::from_static("no-cache")),
            (HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no")),
        ]);
        Ok(response)
    }
}

struct Pump<D> {
    call: Call<D>,
    out: Vec<u8>,
    keep_alive: Duration,
    timer: Pin<Box<Sleep>>,
    /// Whether anything went out since the timer was set. That is cheaper than setting it each time.
    has_written: bool,
    is_committed: bool,
    has_ended: bool,
}

impl<D: Dialect> Pump<D> {
    /// The next bytes for the client. It fails only before the first.
    async fn next(&mut self) -> Result<Bytes, ApiError> {
        let mut yielded_at = 0;
        poll_fn(|context| {
            if let Poll::Ready(filled) = self.poll_fill(context) {
                return Poll::Ready(filled);
            }
            if self.out.is_empty() {
                return self.poll_keep_alive(context).map(Ok);
            }
            // The upstream connection hands over one HTTP chunk each time it runs. Give it a turn,
            // and write only when that brings nothing: a burst then costs few system calls.
            if mem::replace(&mut yielded_at, self.out.len()) == self.out.len() {
                return Poll::Ready(Ok(()));
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await?;
        (self.is_committed, self.has_written) = (true, true);
        let room = if self.out.len() < BATCH_BYTES { 0 } else { BATCH_BYTES + BATCH_BYTES / 8 };
        Ok(mem::replace(&mut self.out, Vec::with_capacity(room)).into())
    }

    fn poll_fill(&mut self, context: &mut Context<'_>) -> Poll<Result<(), ApiError>> {
        let Call { turn, dialect, thread, locale, .. } = &mut self.call;
        while self.out.len() < BATCH_BYTES && !self.has_ended {
            match std::task::ready!(turn.poll_step(context)) {
                Some(Step::Frame(frame)) => dialect.handle_frame(frame, &mut self.out),
                Some(Step::Resend) => dialect.handle_resend(&mut self.out),
                Some(Step::Chunk(Chunk::Finish(finish))) => {
                    self.has_ended = true;
                    let error = finish.reason.failure().map(|it| ApiError::of(it, *locale));
                    let is_unseen =
                        !self.is_committed && self.out.is_empty() && finish.items.is_empty();
                    match error {
                        Some(error) if is_unseen => return Poll::Ready(Err(error)),
                        error => dialect.end(&finish, error, &mut self.out),
                    }
                    thread.remember(&finish, dialect.response_id().or(finish.response_id.clone()));
                }
                Some(Step::Chunk(chunk)) => {
                    if dialect.handle_chunk(chunk, &mut self.out).is_break() {
                        turn.abort();
                    }
                }
                None => self.has_ended = true,
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_keep_alive(&mut self, context: &mut Context<'_>) -> Poll<()> {
        loop {
            std::task::ready!(self.timer.as_mut().poll(context));
            self.timer.set(sleep(self.keep_alive / 2));
            if !mem::take(&mut self.has_written) {
                self.out.extend_from_slice(b": keep-alive\n\n");
                return Poll::Ready(());
            }
        }
    }
}
