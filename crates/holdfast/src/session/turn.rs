use std::path::PathBuf;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt};
use holdfast_compaction::{Checkpoint, Reason, Strategy};
use holdfast_types::{Chunk, Failure, FinishReason, Reply};
use tokio_util::sync::CancellationToken;

/// A reply with whatever had to be done for it, as events that end in one [`Chunk::Finish`].
///
/// Dropping it cancels the request, and stores the text so far.
#[must_use = "a turn is sent only when it is polled"]
pub struct Turn<'a> {
    events: BoxStream<'a, Event>,
    cancel: CancellationToken,
}

holdfast_types::opaque_debug!(Turn<'_>);

/// A step of a [`Turn`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// Another process has the session, so this turn waits.
    Waiting,
    /// The log's last line was torn, and has been moved to this file.
    SetAside(PathBuf),
    /// A compaction request is going out.
    #[non_exhaustive]
    Compacting {
        /// The model that it goes to.
        model: String,
        /// Its kind.
        strategy: Strategy,
        /// Why.
        reason: Reason,
        /// Its place among this model call's compaction requests, from 1.
        number: u32,
    },
    /// A compaction is stored, and its window is open.
    Compacted(Box<Checkpoint>),
    /// The reply broke off for this reason, and a new request asks the model to go on.
    Continuing(Failure),
    /// An event as it came, ahead of its chunks, if the driver [shows them](super::Driver::with_frames).
    Frame(holdfast_protocol::Frame),
    /// More of the reply.
    Chunk(Chunk),
}

impl Event {
    pub(super) fn finish(reason: FinishReason) -> Self {
        Self::Chunk(Chunk::finish(reason))
    }
}

impl<'a> Turn<'a> {
    /// Once their token is cancelled, the events must come to their finish without waiting.
    pub(super) fn new<S>(events: impl FnOnce(CancellationToken) -> S) -> Self
    where
        S: Stream<Item = Event> + Send + 'a,
    {
        let cancel = CancellationToken::new();
        Self { events: events(cancel.clone()).fuse().boxed(), cancel }
    }

    /// Cancels the turn. The stream still ends properly: as `aborted`, with the text so far.
    pub fn abort(&mut self) {
        self.cancel.cancel();
    }

    /// Runs the turn to its end.
    pub async fn reply(mut self) -> Reply {
        let mut reply = Reply::default();
        while let Some(event) = self.next().await {
            if let Event::Chunk(chunk) = event {
                reply.push(chunk);
            }
        }
        reply
    }
}

/// For code that shows turns of both kinds.
impl From<crate::Turn> for Turn<'_> {
    fn from(mut turn: crate::Turn) -> Self {
        Self::new(|cancel| {
            stream::poll_fn(move |context| heeding(&cancel, &mut turn).poll_next_unpin(context))
                .map(Event::Chunk)
        })
    }
}

/// Only the owner of a [`Turn`] cancels it, and polls it next, so nothing needs waking.
pub(super) fn heeding<'a>(
    cancel: &CancellationToken,
    turn: &'a mut crate::Turn,
) -> &'a mut crate::Turn {
    if cancel.is_cancelled() {
        turn.abort();
    }
    turn
}

impl Stream for Turn<'_> {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.events.poll_next_unpin(context)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.abort();
        // Events that have panicked would panic again, and end the process.
        while !std::thread::panicking() && self.next().now_or_never().flatten().is_some() {}
    }
}
