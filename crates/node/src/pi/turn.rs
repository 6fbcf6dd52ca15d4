//! One of Pi's requests: the session's turn, its compaction, or anything else.

use async_stream::stream;
use futures::Stream;
use holdfast::compaction::{Checkpoint, Conversation, Goal, Job, Phase, Planner};
use holdfast::protocol::Frame;
use holdfast::session::{Driver, Event};
use holdfast::session_log::pi::Own;
use holdfast::{
    Chunk, Effort, Failure, Finish, Item, Locale, Origin, Purpose, Request, Tool, ToolChoice,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::history::{History, Marked, all_items};
use super::reply::{self, Events, Setting};
use super::settings::Setup;
use super::{message, payload};
use crate::blocks::Blocks;
use crate::call::{Batch, Link, delta, is_delta};
use crate::{Message, parse};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    model: Model,
    system: Option<String>,
    tools: Vec<Tool>,
    #[serde(default)]
    tool_choice: ToolChoice,
    effort: Option<Effort>,
    max_tokens: Option<u64>,
    session: Option<String>,
    #[serde(default)]
    headers: Vec<(String, String)>,
    /// One for each message.
    marks: Vec<String>,
    compaction: Option<Compaction>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Model {
    id: String,
    context_window: u64,
    max_tokens: u64,
}

#[derive(Deserialize)]
struct Compaction {
    /// What the user typed after `/compact`.
    focus: Option<String>,
}

pub(super) struct Work {
    pub(super) driver: Driver,
    pub(super) setup: Setup,
    pub(super) messages: Vec<Message>,
    pub(super) branch: Option<String>,
}

struct Prepared {
    driver: Driver,
    job: Job,
    history: Option<History>,
    max_tokens: u64,
}

pub(super) fn run(
    work: Result<Work, Failure>,
    json: String,
    locale: Locale,
    link: Link,
) -> impl Stream<Item = Batch> + Send {
    stream! {
        let Prepared { driver, job, history, max_tokens } = match link.attempt(prepare(work, &json, &link)).await {
            Ok(prepared) => prepared,
            Err(reason) => {
                yield reply::finish(Blocks::default(), &Finish::new(reason), Setting { locale, ..Setting::default() });
                return;
            }
        };
        drop(json);
        let setting = Setting { locale, backend: Some(job.backend.clone()), max_tokens };
        let mut writer = Writer { locale, ..Writer::default() };
        let mut held = history.map(|it| {
            writer.input_marks = it.input_marks;
            (Planner::new(it.conversation), it.raw)
        });
        let mut turn = match &mut held {
            Some((planner, raw)) => driver.run(job, planner, raw),
            None => driver.reply(job.request),
        };
        while let Some(events) = link.gather(&mut turn).await {
            yield writer.write(events);
        }
        if let Some(finish) = writer.finish {
            yield reply::finish(writer.blocks, &finish, setting);
        }
    }
}

async fn prepare(
    work: Result<Work, Failure>,
    json: &str,
    link: &Link,
) -> Result<Prepared, Failure> {
    let (Work { driver, setup, messages, branch }, options) = (work?, parse::<Options>(json)?);
    let (client, link) = (driver.client().clone(), link.clone());
    let profile = client.profile();
    let driver = driver
        .with_frames()
        .with_review(move |it| payload::review(it, client.clone(), link.clone()));
    let request = Request {
        model: Some(options.model.id),
        system: options.system,
        tools: options.tools,
        tool_choice: options.tool_choice,
        effort: options.effort,
        max_output_tokens: options.max_tokens,
        cache_key: options.session.clone(),
        session: options.session,
        headers: options.headers.into_iter().collect(),
        purpose: if branch.is_some() { Purpose::Turn } else { Purpose::Side },
        ..Request::default()
    };
    let mut job = driver.job(request, &Conversation::default()).await?;
    // Pi shortens its tools' outputs itself.
    job.model.tool_output_token_limit = None;
    job.model.context_window = Some(options.model.context_window);
    if !setup.compacts && options.compaction.is_none() {
        (job.model.context_window, job.model.auto_compact_token_limit, job.settings.limit) =
            (None, None, None);
    }

    let marked = |(mark, message): (String, &Message)| {
        let reading = message.read(|it| message::read(it, &profile));
        Marked { mark, items: reading.items.clone(), reply: reading.reply.clone() }
    };
    let messages: Vec<_> = options.marks.into_iter().zip(&messages).map(marked).collect();

    let max_tokens = options.model.max_tokens;
    let Some(branch) = branch else {
        job.request.input = all_items(&messages);
        return Ok(Prepared { driver, job, history: None, max_tokens });
    };
    let mut history = History::new(messages, &branch, &job, &profile)?;
    job.request.input = std::mem::take(&mut history.input);
    if let Some(Compaction { focus }) = options.compaction {
        (job.goal, job.settings.portable_summary) = (Goal::Compact, true);
        cover_everything(&mut history.conversation, &mut job, focus);
    }
    Ok(Prepared { driver, job, history: Some(history), max_tokens })
}

/// Pi's compaction entry comes after every message, so none is held aside.
fn cover_everything(conversation: &mut Conversation, job: &mut Job, focus: Option<String>) {
    let focus = focus.filter(|it| !it.trim().is_empty());
    let focus = focus.map(|it| {
        Item::user(format!("In compacting this, attend to: {it}")).with_origin(Origin::Host)
    });
    let items =
        conversation.history().iter().cloned().chain(job.request.input.drain(..)).chain(focus);
    *conversation =
        Conversation::import(conversation.window(), items.collect(), conversation.last().cloned());
}

#[derive(Default)]
struct Writer {
    locale: Locale,
    blocks: Blocks,
    input_marks: Vec<String>,
    has_continued: bool,
    finish: Option<Finish>,
}

impl Writer {
    fn write(&mut self, events: Vec<Event>) -> Batch {
        let (mut batch, mut run) = (Batch::default(), None::<Frame>);
        for mut event in events {
            if let Some(first) = run.take() {
                let text = if let Event::Chunk(chunk) = &mut event { delta(chunk) } else { None };
                reply::frame(&first, text.map(|(_, text)| text.as_str()), &mut batch);
            }
            match event {
                Event::Frame(frame) if is_delta(&frame) => run = Some(frame),
                Event::Frame(frame) => {
                    self.blocks.heed(&frame);
                    reply::frame(&frame, None, &mut batch);
                }
                Event::Chunk(Chunk::Finish(finish)) => self.finish = Some(*finish),
                Event::Chunk(chunk) => self.blocks.write::<Events>(chunk, &mut batch),
                Event::Compacting { model, .. } => {
                    let text = self
                        .locale
                        .pick(format!("Compacting with {model}"), format!("正在用 {model} 压缩"));
                    batch.push(&json!({"type": "notice", "level": "info", "text": text}));
                }
                // It would cover a reply that Pi has yet to store, so the next turn makes another.
                Event::Compacted(_) if self.has_continued => {}
                Event::Compacted(checkpoint) => batch.push(&self.record(*checkpoint)),
                Event::Continuing(cause) => {
                    self.has_continued = true;
                    let next =
                        self.locale.pick(". Asking the model to go on", "。正在请模型接着写");
                    batch.push(&json!({"type": "notice", "level": "warning", "text": cause.message(self.locale) + next}));
                }
                _ => {}
            }
        }
        run.inspect(|first| reply::frame(first, None, &mut batch));
        batch
    }

    fn record(&self, checkpoint: Checkpoint) -> Value {
        let held =
            if checkpoint.phase == Phase::PreTurn { self.input_marks.clone() } else { Vec::new() };
        let (summary, usage) = (checkpoint.summary.clone(), reply::counts(checkpoint.usage));
        json!({"type": "checkpoint", "record": Own { checkpoint, held }.to_json(), "summary": summary, "usage": usage})
    }
}
