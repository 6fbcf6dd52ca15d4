//! Work that the host pulls from in batches, so that a crossing costs the same however much has come.

use std::future::poll_fn;
use std::mem::discriminant;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use futures::channel::{mpsc, oneshot};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt};
use holdfast::protocol::Frame;
use holdfast::session::{Event, Turn};
use holdfast::{Chunk, Failure, FinishReason};
use serde::Serialize;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::lock;

/// A few milliseconds of decoding, so that a backend faster than its reader still streams.
const MAX_BATCH_EVENTS: usize = 8192;
/// How long a batch waits for more: less than a frame of any screen. Without it, a burst over
/// SSE crosses in seventy times as many batches, at half again the CPU time.
const LINGER: Duration = Duration::from_millis(4);

/// A reply or a compaction in progress. Nothing runs between two calls of [`next`](Self::next).
pub struct Call {
    batches: tokio::sync::Mutex<BoxStream<'static, Batch>>,
    cancel: CancellationToken,
    question: Open,
}

type Open = Arc<Mutex<Option<Question>>>;

struct Question {
    answer: oneshot::Sender<Option<String>>,
    detail: Box<dyn Fn() -> String + Send>,
}

/// A call's own side of its link to the host.
#[derive(Clone)]
pub(crate) struct Link {
    pub(crate) cancel: CancellationToken,
    questions: mpsc::UnboundedSender<Batch>,
    question: Open,
}

/// A JSON array of events, not yet closed.
#[derive(Default)]
pub(crate) struct Batch(Vec<u8>);

impl Call {
    /// `lifetime` is that of the plugin, whose end cancels the call.
    pub(crate) fn new<S>(lifetime: &CancellationToken, work: impl FnOnce(Link) -> S) -> Self
    where
        S: Stream<Item = Batch> + Send + 'static,
    {
        let (cancel, question) = (lifetime.child_token(), Open::default());
        let (questions, asked) = mpsc::unbounded();
        let work = work(Link { cancel: cancel.clone(), questions, question: question.clone() });
        // The work ends with `None`, whoever still holds a link. What it has said goes first.
        let work = work.map(Some).chain(stream::iter([None]));
        let both = stream::select_with_strategy(work, asked.map(Some), |(): &mut ()| {
            stream::PollNext::Left
        });
        let batches =
            both.take_while(|it| std::future::ready(it.is_some())).filter_map(std::future::ready);
        Self {
            batches: batches.filter(|it| std::future::ready(!it.0.is_empty())).boxed().into(),
            cancel,
            question,
        }
    }

    /// The events that have come since the last call, as a JSON array, or `None` after the last.
    pub async fn next(&self) -> Option<String> {
        let Batch(mut json) = self.batches.lock().await.next().await?;
        json.push(b']');
        String::from_utf8(json).ok()
    }

    /// Stops the work. Its events still come to a proper end.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// The large part of the open question, which is made only if the host wants it.
    pub fn detail(&self) -> Option<String> {
        lock(&self.question).as_ref().map(|question| (question.detail)())
    }

    /// Answers the question that the last batch asked.
    pub fn answer(&self, answer: Option<String>) {
        if let Some(waiting) = lock(&self.question).take() {
            let _ = waiting.answer.send(answer);
        }
    }
}

impl Link {
    pub(crate) async fn ask(
        &self,
        question: &impl Serialize,
        detail: impl Fn() -> String + Send + 'static,
    ) -> Option<String> {
        let (sender, answer) = oneshot::channel();
        *lock(&self.question) = Some(Question { answer: sender, detail: Box::new(detail) });
        self.questions.unbounded_send(Batch::of(question)).ok()?;
        answer.await.ok().flatten()
    }

    /// Runs `work`, or says how the turn ends in its place.
    pub(crate) async fn attempt<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, FinishReason> {
        let result = self.cancel.run_until_cancelled(work).await;
        result.ok_or(FinishReason::Aborted)?.map_err(FinishReason::Error)
    }

    /// Waits for an event, and takes those that follow it closely. Adjacent deltas become one.
    pub(crate) async fn gather(&self, turn: &mut Turn<'_>) -> Option<Vec<Event>> {
        let first = match self.cancel.run_until_cancelled(turn.next()).await {
            Some(event) => event,
            None => {
                turn.abort();
                turn.next().await
            }
        };
        let mut events = vec![first?];
        let mut linger = pin!(sleep(LINGER));
        for _ in 0..MAX_BATCH_EVENTS {
            let next = poll_fn(|context| match turn.poll_next_unpin(context) {
                Poll::Pending if matches!(events.last(), Some(Event::Chunk(_))) => {
                    linger.poll_unpin(context).map(|()| None)
                }
                Poll::Pending => Poll::Ready(None),
                ready => ready,
            });
            let Some(event) = next.await else { break };
            merge(&mut events, event);
        }
        Some(events)
    }
}

impl Batch {
    pub(crate) fn of(event: &impl Serialize) -> Self {
        let mut batch = Self::default();
        batch.push(event);
        batch
    }

    pub(crate) fn push(&mut self, event: &impl Serialize) {
        self.0.push(if self.0.is_empty() { b'[' } else { b',' });
        // Writing to memory fails only for a map whose keys are not strings.
        let _ = serde_json::to_writer(&mut self.0, event);
    }
}

pub(crate) fn is_delta(frame: &Frame) -> bool {
    frame.event_type.ends_with(".delta")
}

fn merge(events: &mut Vec<Event>, mut event: Event) {
    match (&mut events[..], &mut event) {
        ([.., Event::Frame(first), Event::Chunk(_)], Event::Frame(frame))
            if is_delta(frame)
                && (&first.event_type, first.output_index)
                    == (&frame.event_type, frame.output_index) =>
        {
            return;
        }
        ([.., Event::Chunk(last)], Event::Chunk(chunk))
            if discriminant(last) == discriminant(chunk) =>
        {
            if let (Some((block, text)), Some((index, more))) = (delta(last), delta(chunk))
                && block == index
            {
                return text.push_str(more);
            }
        }
        _ => {}
    }
    events.push(event);
}

/// The block that a chunk adds text to, and the text.
pub(crate) fn delta(chunk: &mut Chunk) -> Option<(usize, &mut String)> {
    match chunk {
        Chunk::TextDelta { index, text }
        | Chunk::RefusalDelta { index, text }
        | Chunk::ReasoningDelta { index, text }
        | Chunk::ToolCallDelta { index, text } => Some((*index, text)),
        _ => None,
    }
}
