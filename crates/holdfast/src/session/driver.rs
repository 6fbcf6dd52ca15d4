use std::future::poll_fn;
use std::sync::Arc;

use async_stream::stream;
use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt};
use holdfast_compaction::{
    Call, Conversation, Goal, Job, Planner, Record, Settings, Step, Strategy,
};
use holdfast_types::{AccessToken, Chunk, Failure, Finish, FinishReason, Reply, Request};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::joiner::Joiner;
use super::turn::heeding;
use super::{Event, Journal, Turn};
use crate::{Client, Config};

/// Runs a conversation's jobs through a client. Clones are cheap.
///
/// ```
/// use holdfast::compaction::{Conversation, Planner};
/// use holdfast::session::Driver;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let backend = holdfast_replay::Backend::start([holdfast_replay::Script::new().text("Bowline").completed()])?;
/// # let config = holdfast::Config { base_url: backend.url(), ..Default::default() };
/// # let client = holdfast::Client::new(&config, holdfast::AccessToken::new(holdfast_replay::made_up_token()))?;
/// let driver = Driver::new(client);
/// let mut planner = Planner::new(Conversation::default());
/// let job = driver.job(holdfast::Request::new("Name a knot"), planner.conversation()).await?;
/// let reply = driver.run(job, &mut planner, &mut ()).reply().await;
/// assert_eq!(planner.conversation().history()[1].text(), reply.text);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Driver {
    client: Client,
    settings: Settings,
    auto_continue: bool,
    token: Option<AccessToken>,
    review: Option<Arc<Review>>,
    shows_frames: bool,
}

holdfast_types::opaque_debug!(Driver);

type Review = dyn Fn(Request) -> BoxFuture<'static, Result<Request, Failure>> + Send + Sync;

impl From<Client> for Driver {
    fn from(client: Client) -> Self {
        Self::new(client)
    }
}

impl Driver {
    /// A driver with the client's `compaction` and `auto_continue` settings.
    pub fn new(client: Client) -> Self {
        let Config { compaction: ref settings, auto_continue, .. } = client.0.config;
        let settings = settings.clone();
        Self { client, settings, auto_continue, token: None, review: None, shows_frames: false }
    }

    /// Takes those two settings from `config`, for a host whose projects share one client.
    #[must_use]
    pub fn with_settings(self, config: &Config) -> Self {
        Self { settings: config.compaction.clone(), auto_continue: config.auto_continue, ..self }
    }

    /// Sends with `token`, for a host that keeps the sign-in and its refresh itself.
    #[must_use]
    pub fn with_token(self, token: AccessToken) -> Self {
        Self { token: Some(token), ..self }
    }

    /// Lets `review` change or refuse each request for a reply. What is stored stays as it was.
    #[must_use]
    pub fn with_review<F>(self, review: impl Fn(Request) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Request, Failure>> + Send + 'static,
    {
        Self { review: Some(Arc::new(move |request| review(request).boxed())), ..self }
    }

    /// Puts the reply's raw events among a turn's own, as [`Event::Frame`].
    #[must_use]
    pub fn with_frames(self) -> Self {
        Self { shows_frames: true, ..self }
    }

    /// The client.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// A job for `request`. If that names no model, it goes on with the conversation's last.
    ///
    /// # Errors
    /// If there is no sign-in, since encrypted items belong to an account.
    pub async fn job(&self, request: Request, conversation: &Conversation) -> Result<Job, Failure> {
        let token = match &self.token {
            Some(token) => token.clone(),
            None => self.client.0.tokens.token().await?,
        };
        let backend = Sha256::new()
            .chain_update(self.client.0.backend.join("").as_str())
            .chain_update([0])
            .chain_update(token.account_id().unwrap_or_default())
            .finalize();
        let last = conversation.last().map(|target| target.model.as_str());
        let model = self.client.profile().resolve_model(request.model.as_deref().or(last));
        let mut job = Job::new(request, model, format!("{backend:.16x}"));
        job.settings = self.settings.clone();
        Ok(job)
    }

    /// Runs `job` on a planner that has no other queued. By the finish, all of it is in `journal`.
    pub fn run<'a>(
        &'a self,
        job: Job,
        planner: &'a mut Planner,
        journal: &'a mut dyn Journal,
    ) -> Turn<'a> {
        Turn::new(|cancel| self.events(job, planner, journal, cancel))
    }

    /// A reply to a whole history, for a host that decides itself when to compact.
    pub fn reply(&self, mut request: Request) -> Turn<'_> {
        Turn::new(|cancel| {
            stream! {
                let mut joiner = Joiner::default();
                loop {
                    for await event in self.send(request.clone(), &mut joiner, &cancel) {
                        yield event;
                    }
                    let continuation = self.auto_continue.then(|| joiner.continuation());
                    let Some((cause, items)) = continuation.flatten() else { break };
                    request.input.extend_from_slice(items);
                    yield Event::Continuing(cause);
                }
                yield Event::Chunk(joiner.finish(None));
            }
        })
    }

    pub(super) fn events<'a>(
        &'a self,
        mut job: Job,
        planner: &'a mut Planner,
        journal: &'a mut dyn Journal,
        cancel: CancellationToken,
    ) -> impl Stream<Item = Event> + Send + 'a {
        stream! {
            if cancel.is_cancelled() {
                yield Event::finish(FinishReason::Aborted);
                return;
            }
            let (mut joiner, mut ticket) = (Joiner::default(), planner.submit(job.clone()));
            let ending = loop {
                match planner.poll_step() {
                    Some(Step::Store(record)) => {
                        if let Err(failure) = journal.store(&record) {
                            break Some(FinishReason::Error(failure));
                        }
                        planner.handle_stored();
                        if let Record::Checkpoint(checkpoint) = record {
                            yield Event::Compacted(checkpoint);
                        }
                    }
                    Some(Step::LoadRaw) => match journal.raw() {
                        Ok(raw) => planner.handle_raw(raw),
                        Err(failure) => break Some(FinishReason::Error(failure)),
                    },
                    Some(Step::Compact(call)) => {
                        let Call { strategy, reason, number, .. } = call;
                        let model = call.request.model.clone().unwrap_or_default();
                        yield Event::Compacting { model, strategy, reason, number };
                        let Reply { finish, usage, .. } = self.compact(call, &cancel).await;
                        joiner.count(&finish);
                        if finish.reason == FinishReason::Aborted {
                            break Some(finish.reason);
                        }
                        planner.handle_compaction(&finish, usage);
                    }
                    Some(Step::Send(request)) => {
                        for await event in self.send(request, &mut joiner, &cancel) {
                            yield event;
                        }
                        if let Some(finish) = &joiner.latest {
                            planner.handle_reply(finish, joiner.usage);
                        }
                    }
                    Some(Step::Done(_, Err(failure))) => break Some(FinishReason::Error(failure)),
                    Some(Step::Done(_, Ok(()))) | None => {
                        let continuation = self.auto_continue.then(|| joiner.continuation());
                        let Some((cause, items)) = continuation.flatten() else { break None };
                        // The kept text is known by its keys, so only the prompt is added.
                        (job.request.input, job.goal) = (items.to_vec(), Goal::Reply);
                        ticket = planner.submit(job.clone());
                        yield Event::Continuing(cause);
                        if cancel.is_cancelled() {
                            break Some(FinishReason::Aborted);
                        }
                    }
                }
            };
            planner.cancel(ticket);
            yield Event::Chunk(joiner.finish(ending));
        }
    }

    /// One request for the reply. Its finish is left with `joiner`.
    fn send<'a>(
        &'a self,
        request: Request,
        joiner: &'a mut Joiner,
        cancel: &'a CancellationToken,
    ) -> impl Stream<Item = Event> + Send + 'a {
        stream! {
            joiner.begin_request();
            let reviewed = match &self.review {
                Some(review) => cancel.run_until_cancelled(review(request)).await,
                None => Some(Ok(request)),
            };
            let mut turn = match reviewed {
                Some(Ok(request)) => self.turn(request),
                Some(Err(failure)) => return joiner.end_request(Finish::new(FinishReason::Error(failure))),
                None => return joiner.end_request(Finish::new(FinishReason::Aborted)),
            };
            while let Some(step) = poll_fn(|context| heeding(cancel, &mut turn).poll_step(context)).await {
                match step {
                    crate::Step::Chunk(Chunk::Finish(finish)) => joiner.end_request(*finish),
                    crate::Step::Chunk(chunk) => yield Event::Chunk(joiner.pass(chunk)),
                    crate::Step::Frame(frame) if self.shows_frames => yield Event::Frame(frame),
                    _ => {}
                }
            }
        }
    }

    async fn compact(&self, mut call: Call, cancel: &CancellationToken) -> Reply {
        let mut turn = match call.strategy {
            Strategy::V1 => {
                let instructions = call.request.system.take().unwrap_or_default();
                self.turn(call.request).via_compact_endpoint(instructions)
            }
            _ => self.turn(call.request),
        };
        let mut reply = Reply::default();
        while let Some(chunk) =
            poll_fn(|context| heeding(cancel, &mut turn).poll_next_unpin(context)).await
        {
            reply.push(chunk);
        }
        reply
    }

    fn turn(&self, request: Request) -> crate::Turn {
        let turn = self.client.turn(request);
        match &self.token {
            Some(token) => turn.with_token(token.clone()),
            None => turn,
        }
    }
}
