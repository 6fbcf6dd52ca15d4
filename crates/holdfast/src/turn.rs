//! Drives a call through its attempts. The guard decides; this file does the waiting.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt, stream};
use holdfast_protocol::{EventRole, Frame};
use holdfast_stream_resilience::{Guard, Policy, Recovery, Repair, Verdict};
use holdfast_transport::{Exchange, Fault};
use holdfast_types::{
    AccessToken, Cause, Chunk, Failure, Finish, FinishReason, Purpose, Reply, Request,
};
use tokio::time::{Sleep, sleep};
use tracing::{Instrument, Span};

use crate::Client;
use crate::call::{Call, Prepared};

/// One model call, as a stream of chunks that ends in exactly one [`Chunk::Finish`].
///
/// Dropping it cancels the request.
#[must_use = "a turn is sent only when it is polled"]
pub struct Turn {
    call: Box<Call>,
    guard: Box<Guard>,
    stage: Stage,
    requests: u32,
    span: Span,
    /// The instructions of a request that goes to `responses/compact`.
    compact_with: Option<String>,
}

holdfast_types::opaque_debug!(Turn);

/// What a relay sees of a turn.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// An event as it came, ahead of its chunks. A terminal event comes only if it is accepted.
    Frame(Frame),
    /// A chunk, as the turn's own stream gives it.
    Chunk(Chunk),
    /// The attempt was given up before any output, and the frames of another follow.
    Resend,
}

enum Stage {
    Starting,
    Preparing(BoxFuture<'static, Result<Prepared, Failure>>),
    Sending(BoxFuture<'static, Result<Exchange, Fault>>),
    Reading(Box<Exchange>),
    Refreshing(BoxFuture<'static, Result<Option<AccessToken>, Failure>>, Failure),
    Waiting(Pin<Box<Sleep>>),
    /// The backend finished the reply, so its socket can serve again.
    Completed(Box<Exchange>),
    Ended,
}

impl Turn {
    pub(crate) fn new(client: Client, request: Request) -> Self {
        let recovery = match (request.purpose, &request.schema) {
            (Purpose::Turn, None) => client.0.policy.recovery,
            (Purpose::Turn, Some(_)) => Recovery::Off,
            _ => Recovery::Withhold,
        };
        Self {
            guard: Box::new(Guard::new(Policy { recovery, ..client.0.policy.clone() })),
            span: tracing::info_span!("turn", purpose = ?request.purpose, items = request.input.len()),
            call: Box::new(Call::new(client, request)),
            stage: Stage::Starting,
            requests: 0,
            compact_with: None,
        }
    }

    /// Sets what becomes of this reply if it breaks off. It has no effect once the turn is polled.
    pub fn with_recovery(mut self, recovery: Recovery) -> Self {
        if let Stage::Starting = self.stage
            && self.requests == 0
        {
            *self.guard = Guard::new(Policy { recovery, ..self.call.client.0.policy.clone() });
        }
        self
    }

    /// Sends this turn with `token`, for a host that keeps the sign-in and its refresh itself.
    pub fn with_token(mut self, token: AccessToken) -> Self {
        self.call.tokens = Arc::new(token);
        self
    }

    #[cfg(feature = "compaction")]
    pub(crate) fn via_compact_endpoint(mut self, instructions: String) -> Self {
        self.compact_with = Some(instructions);
        self
    }

    /// Cancels the request. The stream still ends properly: as `aborted`, with the text so far.
    pub fn abort(&mut self) {
        if !self.guard.has_ended() {
            self.guard.handle_chunk(Chunk::finish(FinishReason::Aborted));
            self.stage = Stage::Ended;
        }
    }

    /// Runs the turn to its end.
    pub async fn reply(mut self) -> Reply {
        let mut reply = Reply::default();
        while let Some(chunk) = self.next().await {
            reply.push(chunk);
        }
        reply
    }

    /// The turn with its raw events among the chunks.
    pub fn steps(mut self) -> impl Stream<Item = Step> + Send + Unpin {
        stream::poll_fn(move |context| self.poll_step(context))
    }

    /// The next [`Step`], for a relay that also needs to [`abort`](Self::abort).
    pub fn poll_step(&mut self, context: &mut Context<'_>) -> Poll<Option<Step>> {
        loop {
            if let Some(chunk) = self.guard.poll_chunk() {
                return Poll::Ready(Some(Step::Chunk(self.deliver(chunk))));
            }
            let step = match &mut self.stage {
                Stage::Reading(exchange) => {
                    let frame = ready!(exchange.poll_frame(context));
                    self.handle_frame(frame)
                }
                Stage::Starting => match self.call.prepare() {
                    Ok(preparing) => self.enter(Stage::Preparing(preparing)),
                    Err(failure) => self.fail(failure),
                },
                Stage::Preparing(preparing) => match ready!(preparing.poll_unpin(context)) {
                    Ok(prepared) => self.send(prepared),
                    Err(failure) => self.fail(failure),
                },
                Stage::Sending(sending) => match ready!(sending.poll_unpin(context)) {
                    Ok(exchange) => {
                        self.call.hear(exchange.announced());
                        self.enter(Stage::Reading(Box::new(exchange)))
                    }
                    Err(fault) => self.handle_fault(fault),
                },
                Stage::Refreshing(refreshing, refusal) => {
                    let (token, refusal) =
                        (ready!(refreshing.poll_unpin(context)), refusal.clone());
                    self.handle_refresh(token, refusal)
                }
                Stage::Waiting(backoff) => {
                    ready!(backoff.poll_unpin(context));
                    self.enter(Stage::Starting)
                }
                Stage::Completed(_) | Stage::Ended => return Poll::Ready(None),
            };
            if step.is_some() {
                return Poll::Ready(step);
            }
        }
    }

    fn enter(&mut self, stage: Stage) -> Option<Step> {
        self.stage = stage;
        None
    }

    fn send(&mut self, prepared: Prepared) -> Option<Step> {
        self.requests += 1;
        let (wire, outgoing) = (self.call.client.0.wire.clone(), self.call.encode(prepared));
        let span = tracing::debug_span!(parent: &self.span, "attempt", number = self.requests);
        let compact_with = self.compact_with.clone();
        let sending = async move {
            match compact_with {
                Some(instructions) => wire.compact(outgoing, &instructions).await,
                None => wire.send(outgoing).await,
            }
        };
        self.enter(Stage::Sending(sending.instrument(span).boxed()))
    }

    fn handle_frame(&mut self, frame: Result<Frame, Fault>) -> Option<Step> {
        let Stage::Reading(exchange) = &mut self.stage else { return None };
        let mut verdict = Verdict::Pass;
        while let Some(mut chunk) = exchange.poll_chunk() {
            if let Chunk::Finish(finish) = &mut chunk
                && finish.reason == FinishReason::MaxTokens
                && self.call.request.purpose != Purpose::Turn
            {
                let cut = Failure::new(Cause::Partial).with_reason("it reached the output limit");
                finish.reason = FinishReason::Error(cut);
            }
            verdict = self.guard.handle_chunk(chunk);
        }
        let frame = match frame {
            Ok(frame) => frame,
            Err(fault) => return self.handle_fault(fault),
        };
        if frame.role == EventRole::Private {
            self.call.hear(exchange.announced());
        }
        match verdict {
            Verdict::Pass => {}
            Verdict::Done => {
                if let Stage::Reading(exchange) = mem::replace(&mut self.stage, Stage::Ended) {
                    self.stage = Stage::Completed(exchange);
                }
            }
            verdict => return self.obey(verdict),
        }
        Some(Step::Frame(frame))
    }

    fn handle_fault(&mut self, fault: Fault) -> Option<Step> {
        self.requests -= u32::from(!fault.was_a_request);
        tracing::debug!(parent: &self.span, failure = %fault.failure, "an attempt failed");
        // The next attempt asks the source again, in case the user has signed out since.
        if let Some(refused) = self.call.token.take()
            && fault.failure.cause() == Cause::TokenRejected
            && self.guard.allows(Repair::FreshToken)
        {
            let tokens = self.call.tokens.clone();
            let refreshing = async move { tokens.replace(&refused).await };
            return self.enter(Stage::Refreshing(refreshing.boxed(), fault.failure));
        }
        match self.call.repair(&fault, &self.guard) {
            Some(repair) => {
                let verdict = self.guard.handle_repair(repair, fault.failure);
                self.obey(verdict)
            }
            None => self.fail(fault.failure),
        }
    }

    fn handle_refresh(
        &mut self,
        token: Result<Option<AccessToken>, Failure>,
        refusal: Failure,
    ) -> Option<Step> {
        let verdict = match token {
            Ok(Some(token)) => {
                self.call.token = Some(token);
                self.guard.handle_repair(Repair::FreshToken, refusal)
            }
            Ok(None) => self.guard.handle_failure(refusal),
            Err(failure) => self.guard.handle_failure(failure),
        };
        self.obey(verdict)
    }

    fn fail(&mut self, failure: Failure) -> Option<Step> {
        let verdict = self.guard.handle_failure(self.call.explain(failure));
        self.obey(verdict)
    }

    fn obey(&mut self, verdict: Verdict) -> Option<Step> {
        let Verdict::Retry(wait) = verdict else { return self.enter(Stage::Ended) };
        tracing::info!(parent: &self.span, ?wait, "sending the request again");
        self.stage =
            if wait.is_zero() { Stage::Starting } else { Stage::Waiting(Box::pin(sleep(wait))) };
        Some(Step::Resend)
    }

    fn deliver(&mut self, mut chunk: Chunk) -> Chunk {
        match &mut chunk {
            Chunk::RateLimits(limits) => self.call.client.0.account.note_limits(limits),
            Chunk::Finish(finish) => self.conclude(finish),
            _ => {}
        }
        chunk
    }

    fn conclude(&mut self, finish: &mut Finish) {
        finish.requests = self.requests;
        self.call.conclude(finish);
        if let Stage::Completed(exchange) = mem::replace(&mut self.stage, Stage::Ended) {
            exchange.complete(finish);
        }
        tracing::info!(parent: &self.span, finish = finish.reason.as_str(), finish.requests, "ended");
    }
}

impl Stream for Turn {
    type Item = Chunk;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Chunk>> {
        loop {
            match ready!(self.poll_step(context)) {
                Some(Step::Chunk(chunk)) => return Poll::Ready(Some(chunk)),
                Some(Step::Frame(_) | Step::Resend) => {}
                None => return Poll::Ready(None),
            }
        }
    }
}
