//! Digests a history by what it says, since SDKs and APIs each write the same history differently.
//!
//! Ids, statuses, key order, the form of a message's content and the spacing of a call's arguments
//! do not count. Nor does reasoning, nor the order of text and calls within one reply: Chat
//! Completions can carry neither.

use holdfast::{CallKind, Item, ItemKind, Part, Role};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

pub(super) type Digest = [u8; 32];

#[derive(Clone, Default)]
pub(super) struct Meaning {
    settled: Sha256,
    /// The text and the calls of the reply that the history ends in.
    reply: Option<(Sha256, Sha256)>,
}

impl Meaning {
    /// Starts a history that only one with the same `scope` can equal.
    pub(super) fn within(scope: [Option<&str>; 3]) -> Self {
        let mut meaning = Self::default();
        scope.into_iter().for_each(|it| field(&mut meaning.settled, it.unwrap_or_default()));
        meaning
    }

    /// Whether `item` would belong to the same reply as a model's item before it.
    pub(super) fn continues_a_reply(item: &Item) -> bool {
        use ItemKind::*;
        matches!(item.kind(), Message(Role::Assistant) | Reasoning | Call(_))
    }

    pub(super) fn push(&mut self, item: &Item) {
        if !Self::continues_a_reply(item) {
            self.settle();
        }
        match item.kind() {
            ItemKind::Reasoning => {}
            ItemKind::Message(Role::Assistant) if item.sizes().text == 0 => {}
            ItemKind::Message(Role::Assistant) => {
                let (text, rest) = self.reply.get_or_insert_default();
                for part in item.parts() {
                    match part {
                        Part::Text(words) | Part::Refusal(words) => text.update(&*words),
                        part => parts(rest, &[part]),
                    }
                }
            }
            ItemKind::Call(_) if let Some(call) = item.tool_call() => {
                let (_, calls) = self.reply.get_or_insert_default();
                for name in [&call.call_id, &call.name, &call.namespace.unwrap_or_default()] {
                    field(calls, name);
                }
                json(calls, &call.arguments, &[]);
            }
            ItemKind::Message(role) => {
                field(&mut self.settled, if role == Role::User { "user" } else { "developer" });
                parts(&mut self.settled, &item.parts());
            }
            ItemKind::Output(CallKind::Function | CallKind::Custom) => {
                for name in [Some("output"), item.call_id().or(item.name())] {
                    field(&mut self.settled, name.unwrap_or_default());
                }
                parts(&mut self.settled, &item.parts());
            }
            ItemKind::Output(_) => json(&mut self.settled, item.json(), &["id"]),
            _ => json(&mut self.settled, item.json(), &["id", "status"]),
        }
    }

    pub(super) fn digest(&self) -> Digest {
        let mut whole = self.clone();
        whole.settle();
        whole.settled.finalize().into()
    }

    fn settle(&mut self) {
        if let Some((text, calls)) = self.reply.take() {
            field(&mut self.settled, "reply");
            self.settled.update(text.finalize());
            self.settled.update(calls.finalize());
        }
    }
}

/// The length comes first, so that no two lists of fields hash alike.
fn field(hash: &mut Sha256, text: &str) {
    hash.update((text.len() as u64).to_le_bytes());
    hash.update(text);
}

fn parts(hash: &mut Sha256, parts: &[Part<'_>]) {
    hash.update((parts.len() as u64).to_le_bytes());
    for part in parts {
        match part {
            Part::Text(text) | Part::Refusal(text) => {
                hash.update("t");
                field(hash, text);
            }
            Part::Image { url, detail } => {
                hash.update("i");
                field(hash, url);
                field(hash, detail.as_deref().unwrap_or("auto"));
            }
            Part::Other(raw) => {
                hash.update("o");
                json(hash, raw.get(), &[]);
            }
        }
    }
}

/// Text that is not JSON counts as it is.
fn json(hash: &mut Sha256, text: &str, ignored: &[&str]) {
    let Ok(mut value) = serde_json::from_str::<Value>(text) else { return field(hash, text) };
    if let Some(fields) = value.as_object_mut().filter(|_| !ignored.is_empty()) {
        fields.retain(|name, value| !value.is_null() && !ignored.contains(&name.as_str()));
    }
    value.sort_all_objects();
    field(hash, &value.to_string());
}
