//! One of DSH's requests: a turn, a title, or a compaction's summary with a checkpoint beside it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use async_stream::stream;
use futures::Stream;
use holdfast::compaction::{Checkpoint, Conversation, Goal, Job, Planner, Window};
use holdfast::session::Event;
use holdfast::{Cause, Chunk, Effort, Failure, Finish, FinishReason, Item, Purpose, Request, Tool};
use serde::Deserialize;
use serde_json::json;

use super::reply::{self, Chunks};
use super::{Snapshot, message};
use crate::blocks::Blocks;
use crate::call::{Batch, Link};
use crate::{Environment, Message, lock, parse};

/// The type of the block that DSH stores beside a summary, and shows to no model.
const CHECKPOINT_BLOCK: &str = "holdfast-checkpoint";
/// Forgetting one costs a request.
const MAX_UNREADABLE: usize = 4096;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    model: String,
    reasoning_effort: Option<String>,
    system: Option<String>,
    #[serde(default)]
    tools: Vec<Tool>,
    max_tokens: Option<u64>,
    session_id: Option<String>,
    purpose: Option<String>,
    /// What was stored with each summary, by its place among the messages.
    #[serde(default)]
    checkpoints: HashMap<usize, Beside>,
    locale: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Beside {
    compaction_id: String,
    checkpoint: String,
}

pub(super) struct Work {
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) environment: Environment,
    pub(super) unreadable: Arc<Mutex<HashSet<String>>>,
    pub(super) messages: Vec<Message>,
    pub(super) images: HashMap<String, Arc<[u8]>>,
}

/// A request's items, and the checkpoints that stand in it for their summaries.
#[derive(Default)]
struct History {
    items: Vec<Item>,
    checkpoints: Vec<String>,
    window: Window,
}

impl Work {
    pub(super) fn run(self, json: String, link: Link) -> impl Stream<Item = Batch> + Send {
        stream! {
            let mut blocks = Blocks::default();
            let prepare = async {
                let options: Options = parse(&json)?;
                let job = self.job(&options).await?;
                Ok((options, job))
            };
            let (options, job) = match link.attempt(prepare).await {
                Ok(prepared) => prepared,
                Err(reason) => {
                    yield reply::finish(blocks, &Finish::new(reason), self.environment.locale(None));
                    return;
                }
            };
            let mut finish = Finish::new(FinishReason::Aborted);
            let history = loop {
                let history = self.history(&options, &job);
                let (input, window) = (history.items.clone(), Some(history.window.number));
                let mut turn = self.snapshot.driver.reply(Request { input, window, ..job.request.clone() });
                while let Some(events) = link.gather(&mut turn).await {
                    let mut batch = Batch::default();
                    for event in events {
                        match event {
                            Event::Chunk(Chunk::Finish(last)) => finish = *last,
                            Event::Chunk(chunk) => blocks.write::<Chunks>(chunk, &mut batch),
                            Event::Frame(frame) => blocks.heed(&frame),
                            Event::Continuing(cause) => batch.push(&warning("continuing a reply", &cause)),
                            _ => {}
                        }
                    }
                    yield batch;
                }
                if blocks.has_output() || !self.gives_up_checkpoints(&finish, &history) {
                    break history;
                }
            };
            if job.request.purpose == Purpose::Compaction && finish.reason == FinishReason::Stop {
                yield self.checkpoint(job, history, &link).await;
            }
            yield reply::finish(blocks, &finish, self.environment.locale(options.locale.as_deref()));
        }
    }

    async fn job(&self, options: &Options) -> Result<Job, Failure> {
        let Snapshot { settings, driver, .. } = &*self.snapshot;
        let model = settings.resolve(&driver.client().profile(), &options.model);
        let purpose = match options.purpose.as_deref() {
            None => Purpose::Turn,
            Some("compaction") => Purpose::Compaction,
            Some(_) => Purpose::Side,
        };
        let chosen = options.reasoning_effort.as_deref().and_then(|it| it.parse::<Effort>().ok());
        let request = Request {
            model: Some(options.model.clone()),
            system: options.system.clone(),
            tools: options.tools.clone(),
            // DSH fills in the default effort for every request, a title's too.
            effort: model.efforts.first().copied().filter(|_| purpose == Purpose::Side).or(chosen),
            // The cap counts reasoning too, so DSH's caps on a title or a summary would cut them.
            max_output_tokens: options.max_tokens.filter(|_| purpose == Purpose::Turn),
            session: options.session_id.clone(),
            purpose,
            ..Request::default()
        };
        let mut job = driver.job(request, &Conversation::default()).await?;
        job.model = model;
        Ok(job)
    }

    fn history(&self, options: &Options, job: &Job) -> History {
        let (profile, mut history) = (self.snapshot.client().profile(), History::default());
        let usable = |beside: &Beside| {
            let id =
                Some(&beside.compaction_id).filter(|id| !lock(&self.unreadable).contains(*id))?;
            let checkpoint: Checkpoint = serde_json::from_str(&beside.checkpoint).ok()?;
            let hashes = checkpoint.valid_for.comp_hash.as_ref().zip(job.model.comp_hash.as_ref());
            let is_readable =
                checkpoint.valid_for.backend == job.backend && hashes.is_none_or(|(a, b)| a == b);
            is_readable.then(|| (id.clone(), checkpoint))
        };
        for (at, held) in self.messages.iter().enumerate() {
            match options.checkpoints.get(&at).and_then(usable) {
                Some((id, checkpoint)) => {
                    history.checkpoints.push(id);
                    history.window = checkpoint.window;
                    history.items.extend(checkpoint.replacement);
                }
                None => {
                    let reading = held.read(|it| message::items(it, &profile, &self.images).into());
                    history.items.extend_from_slice(&reading.items);
                }
            }
        }
        history
    }

    /// Whether the backend refused the checkpoints, so that the summaries go in their place.
    fn gives_up_checkpoints(&self, finish: &Finish, history: &History) -> bool {
        let cause = finish.reason.failure().map(Failure::cause);
        if cause != Some(Cause::UnreadableContent) || history.checkpoints.is_empty() {
            return false;
        }
        let mut unreadable = lock(&self.unreadable);
        if unreadable.len() >= MAX_UNREADABLE {
            unreadable.clear();
        }
        unreadable.extend(history.checkpoints.iter().cloned());
        true
    }

    /// The summary is whole by now, so a checkpoint that fails costs DSH nothing.
    async fn checkpoint(&self, mut job: Job, mut history: History, link: &Link) -> Batch {
        // The last message is DSH's request for the summary.
        history.items.pop();
        job.goal = Goal::Compact;
        let mut planner = Planner::new(Conversation::import(history.window, history.items, None));
        let (mut batch, mut journal) = (Batch::default(), ());
        let mut turn = self.snapshot.driver.run(job, &mut planner, &mut journal);
        while let Some(events) = link.gather(&mut turn).await {
            for event in events {
                match event {
                    Event::Compacted(checkpoint) => {
                        let (index, text) =
                            (u32::MAX, serde_json::to_string(&checkpoint).unwrap_or_default());
                        batch.push(&json!({"type": "block-start", "index": index, "blockType": CHECKPOINT_BLOCK}));
                        let block = json!({"type": CHECKPOINT_BLOCK, "checkpoint": text});
                        batch.push(&json!({"type": "block-end", "index": index, "block": block}));
                    }
                    Event::Chunk(Chunk::Finish(finish)) => {
                        finish
                            .reason
                            .failure()
                            .inspect(|it| batch.push(&warning("keeping the summary alone", it)));
                    }
                    _ => {}
                }
            }
        }
        batch
    }
}

/// For DSH's stderr. It is no chunk.
fn warning(action: &str, cause: &Failure) -> serde_json::Value {
    json!({"type": "warning", "text": format!("{action}: {cause}")})
}
