//! A conversation from the messages that Pi is about to send, and the newest checkpoint on its branch.
//!
//! The messages are the truth, since other extensions may have changed them. The branch only says
//! which of them a checkpoint stands for. Each is known by its mark, never by its text.

use std::collections::{HashMap, HashSet};

use holdfast::compaction::{
    Answer, Conversation, Ending, Input, Job, Record, Sent, Target, Window,
};
use holdfast::route_adapter::{Profile, route::is_ours};
use holdfast::session::Journal;
use holdfast::session_log::pi::{Base, Branch, Entry};
use holdfast::{Failure, Item, Origin, PROVIDER};
use serde::Deserialize;

use crate::held::Reply;

/// One of Pi's messages, with its mark.
pub(super) struct Marked {
    pub(super) mark: String,
    pub(super) items: Vec<Item>,
    pub(super) reply: Option<Reply>,
}

/// Pi's messages hold a real summary or the raw entries, so they stand in for any checkpoint.
pub(super) struct Raw(Vec<Item>);

impl Journal for Raw {
    /// Pi stores the messages, and the shim stores each checkpoint as it is told of it.
    fn store(&mut self, _: &Record) -> Result<(), Failure> {
        Ok(())
    }

    fn raw(&mut self) -> Result<Option<Vec<Item>>, Failure> {
        Ok(Some(self.0.clone()))
    }
}

pub(super) struct History {
    pub(super) conversation: Conversation,
    /// What has come since the last reply, and the marks of its messages.
    pub(super) input: Vec<Item>,
    pub(super) input_marks: Vec<String>,
    pub(super) raw: Raw,
}

pub(super) fn all_items(messages: &[Marked]) -> Vec<Item> {
    messages.iter().flat_map(|message| message.items.iter().cloned()).collect()
}

impl History {
    pub(super) fn new(
        mut messages: Vec<Marked>,
        branch: &str,
        job: &Job,
        profile: &Profile,
    ) -> Result<Self, Failure> {
        let branch = Branch::of_entries(branch)?;
        let replay =
            branch.replay(&format!("{PROVIDER}:openai-codex-responses:{}", job.model.slug))?;
        let target = |model: &str, comp_hash: Option<String>, backend: Option<String>| Target {
            backend: backend.unwrap_or_else(|| job.backend.clone()),
            usable: Some(usable(model, job, profile)).filter(|it| *it != u64::MAX),
            model: model.to_owned(),
            comp_hash,
        };
        let has_checkpoint = matches!(replay.base, Base::Own(_) | Base::Native(_));
        let (mut conversation, held) = match replay.base {
            Base::Own(own) => {
                let last = Some(own.checkpoint.valid_for);
                (
                    Conversation::import(own.checkpoint.window, own.checkpoint.replacement, last),
                    own.held,
                )
            }
            Base::Native(native) => {
                let elsewhere = Some(native.provider).filter(|it| !is_ours(it));
                let last = Some(target(&native.model, native.comp_hash, elsewhere));
                (Conversation::import(Window::default(), native.items, last), Vec::new())
            }
            _ => (Conversation::default(), Vec::new()),
        };

        let Marks { mut covered, generated, uncounted } =
            Marks::of(&branch, &replay.entries, has_checkpoint);
        for mark in held {
            covered.entry(mark).and_modify(|count| *count = count.saturating_sub(1));
        }
        for message in messages.iter_mut().filter(|it| generated.contains(&it.mark)) {
            message.items.iter_mut().for_each(|it| *it = it.clone().with_origin(Origin::Host));
        }
        let raw = Raw(all_items(&messages));
        messages.retain(|message| match covered.get_mut(&message.mark) {
            Some(count @ 1..) => {
                *count -= 1;
                false
            }
            _ => true,
        });

        let (mut input, mut input_marks) = (Vec::new(), Vec::new());
        for Marked { mark, items, reply } in messages {
            let Some(Reply { maker, backend, usage, reasoning_included }) = reply else {
                input.extend(items);
                input_marks.push(mark);
                continue;
            };
            // A request that gave nothing may never have gone out, so it settles no transition.
            let target = match conversation.last() {
                _ if is_ours(&maker.provider) && !items.is_empty() => {
                    target(&maker.model, maker.comp_hash.clone(), backend)
                }
                Some(last) => last.clone(),
                None => target(&job.model.slug, None, None),
            };
            input_marks.clear();
            let usage = usage.filter(|_| !uncounted.contains(&mark));
            conversation.extend([
                Record::Input(Input { items: std::mem::take(&mut input), output_limit: None }),
                Record::Sent(Sent { target, context: Vec::new(), baseline: None }),
                Record::Answer(Answer {
                    ending: Ending::Whole,
                    usage,
                    reasoning_included,
                    reasoning_refused: false,
                    items,
                }),
            ]);
        }
        Ok(Self { conversation, input, input_marks, raw })
    }
}

fn usable(slug: &str, job: &Job, profile: &Profile) -> u64 {
    let model =
        if slug == job.model.slug { job.model.clone() } else { profile.resolve_model(Some(slug)) };
    holdfast::compaction::Limits::of(&model, &job.settings).usable
}

/// What the branch says of the messages.
#[derive(Default)]
struct Marks {
    /// How many messages with each mark are left out.
    covered: HashMap<String, usize>,
    /// Summaries and other extensions' messages, which speak as the user and are not retained.
    generated: HashSet<String>,
    /// Replies whose token counts are of a history that has since been compacted.
    uncounted: HashSet<String>,
}

impl Marks {
    fn of(branch: &Branch<'_>, kept: &[&Entry<'_>], has_checkpoint: bool) -> Self {
        #[derive(Default, Deserialize)]
        struct Outline {
            marks: Vec<String>,
        }

        let kept: HashSet<&str> = kept.iter().map(|entry| entry.id()).collect();
        let compacted_at = branch.entries().iter().rposition(|it| it.kind() == "compaction");
        let mut marks = Self::default();
        for (at, entry) in branch.entries().iter().enumerate() {
            let outline: Outline = serde_json::from_str(entry.json()).unwrap_or_default();
            let is_shown =
                kept.contains(entry.id()) || (entry.kind() == "compaction" && !has_checkpoint);
            for mark in outline.marks {
                if entry.kind() != "message" {
                    marks.generated.insert(mark.clone());
                }
                if !is_shown {
                    *marks.covered.entry(mark).or_default() += 1;
                } else if Some(at) < compacted_at {
                    marks.uncounted.insert(mark);
                }
            }
        }
        marks
    }
}
