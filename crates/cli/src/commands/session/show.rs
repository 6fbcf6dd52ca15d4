use std::time::{Duration, UNIX_EPOCH};

use holdfast::compaction::{Checkpoint, Ending, Phase, Reason, Record, Strategy};
use holdfast::session_log::{Entry, Log};
use holdfast::{Item, ItemKind};
use serde::Serialize;

use super::Format;
use crate::clock;
use crate::error::Result;
use crate::progress::explain;
use crate::terminal::{locale, print, print_json};

#[derive(Serialize)]
struct Report<'a> {
    name: &'a str,
    model: Option<&'a str>,
    context_tokens: u64,
    /// The part of the model's window that input may fill.
    usable_tokens: Option<u64>,
    windows: Vec<Window>,
    #[serde(skip_serializing_if = "Option::is_none")]
    messages: Option<Vec<Message>>,
}

#[derive(Serialize)]
struct Window {
    number: usize,
    opened_at: u64,
    replies: usize,
    checkpoint: Option<Opening>,
}

/// A checkpoint without its items.
#[derive(Serialize)]
pub(super) struct Opening {
    strategy: Option<Strategy>,
    reason: Reason,
    phase: Phase,
    made_by: String,
    valid_for: String,
    tokens_before: u64,
    tokens_after: u64,
}

#[derive(Serialize)]
struct Message {
    role: &'static str,
    text: String,
    /// Whether it belongs to a reply that broke off or was cancelled.
    partial: bool,
}

impl Opening {
    pub(super) fn of(checkpoint: &Checkpoint) -> Self {
        let Checkpoint { strategy, reason, phase, tokens_before, tokens_after, .. } = *checkpoint;
        let (made_by, valid_for) =
            (checkpoint.made_by.model.clone(), checkpoint.valid_for.model.clone());
        Self { strategy, reason, phase, made_by, valid_for, tokens_before, tokens_after }
    }
}

pub(super) fn run(log: &Log, with_messages: bool, format: Format) -> Result<()> {
    let conversation = log.read()?;
    let mut report = Report {
        name: log.name(),
        model: conversation.last().map(|it| it.model.as_str()),
        context_tokens: conversation.tokens(),
        usable_tokens: conversation.last().and_then(|it| it.usable),
        windows: Vec::new(),
        messages: with_messages.then(Vec::new),
    };
    log.for_each(|entry| report.add(entry))?;
    Ok(if format.json { print_json(&report) } else { report.draw() }?)
}

impl Report<'_> {
    fn add(&mut self, Entry { at, record }: Entry) {
        let checkpoint = match &record {
            Record::Checkpoint(checkpoint) => Some(Opening::of(checkpoint)),
            _ => None,
        };
        if checkpoint.is_some() || self.windows.is_empty() {
            self.windows.push(Window {
                number: self.windows.len(),
                opened_at: at,
                replies: 0,
                checkpoint,
            });
        }
        let mut partial = false;
        if let (Record::Answer(answer), Some(window)) = (&record, self.windows.last_mut()) {
            window.replies += usize::from(!answer.items.is_empty());
            partial = answer.ending != Ending::Whole;
        }
        if let Some(messages) = &mut self.messages {
            messages.extend(record.into_raw().iter().filter_map(|item| message(item, partial)));
        }
    }

    fn draw(&self) -> std::io::Result<()> {
        let (tokens, pick) =
            (self.context_tokens, |english, chinese| locale().pick(english, chinese));
        let context = match self.usable_tokens.filter(|usable| *usable > 0) {
            Some(usable) => {
                format!("{tokens} / {usable} tokens ({}%)", tokens.saturating_mul(100) / usable)
            }
            None => format!("{tokens} tokens"),
        };
        print(format_args!("{}{}", pick("Model    ", "模型    "), self.model.unwrap_or("-")))?;
        print(format_args!("{}{context}\n", pick("Context  ", "上下文  ")))?;
        for Window { number, opened_at, replies, checkpoint } in &self.windows {
            let time = UNIX_EPOCH.checked_add(Duration::from_secs(*opened_at)).map(clock::local);
            let (window, count) = (pick("Window", "窗口"), pick("replies: ", "回复数："));
            print(format_args!(
                "{window} {number}  {}  {count}{replies}",
                time.unwrap_or_default()
            ))?;
            if let Some(Opening { reason, made_by, tokens_before, tokens_after, .. }) = checkpoint {
                let (label, why) = (pick("checkpoint by", "检查点来自"), explain(*reason));
                print(format_args!(
                    "  {label} {made_by}, {tokens_before} → {tokens_after} tokens: {why}"
                ))?;
            }
        }
        for Message { role, text, partial } in self.messages.iter().flatten() {
            let mark = if *partial { pick(" (partial)", "（不完整）") } else { "" };
            print(format_args!("\n[{role}]{mark}\n{text}"))?;
        }
        Ok(())
    }
}

fn message(item: &Item, partial: bool) -> Option<Message> {
    let (role, text) = match (item.kind(), item.tool_call()) {
        (ItemKind::Message(role), _) => (role.as_str(), item.text()),
        (ItemKind::Output(_), _) => ("tool", item.text()),
        (_, Some(call)) => ("call", format!("{} {}", call.name, call.arguments)),
        _ => return None,
    };
    Some(Message { role, text, partial })
}
