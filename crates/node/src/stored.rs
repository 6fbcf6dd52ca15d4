//! What a host stores with a reply, so that it goes back as the backend wrote it.

use std::sync::Arc;

use holdfast::{Finish, FinishReason, Item, ItemKind, Maker, Origin, RawObject, Role};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::messages::{call_id, text};

const KIND: &str = "holdfast";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stored {
    kind: String,
    version: u32,
    /// The digest of the blocks. If the host edits those, they are what counts.
    shown: String,
    pub(crate) maker: Arc<Maker>,
    /// The fingerprint of the backend and the account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) backend: Option<String>,
    pub(crate) reasoning_included: bool,
    /// Text, since a host would write JSON again in its own way.
    items: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Shown(Sha256);

impl Shown {
    pub(crate) fn add(&mut self, text: &str) {
        self.0.update(text);
        self.0.update([0]);
    }

    pub(crate) fn finish(self) -> String {
        format!("{:.16x}", self.0.finalize())
    }
}

impl Stored {
    /// Neither host runs a call from a reply that is not whole, so none is kept.
    pub(crate) fn of(finish: &Finish, shown: String) -> Option<Self> {
        let maker = finish.items.iter().find_map(|item| match item.origin() {
            Origin::Model(maker) => Some(maker.clone()),
            _ => None,
        });
        let is_kept =
            |item: &&Item| keeps_calls(finish) || !matches!(item.kind(), ItemKind::Call(_));
        Some(Self {
            kind: KIND.to_owned(),
            version: VERSION,
            shown,
            maker: maker?,
            backend: None,
            reasoning_included: finish.reasoning_included,
            items: finish.items.iter().filter(is_kept).map(|it| it.json().to_owned()).collect(),
        })
    }

    /// The items, if this is a record that we know and `blocks` are still what it was made for.
    pub(crate) fn items(&self, blocks: &[RawObject<'_>]) -> Option<Vec<Item>> {
        let (mut shown, mut calls) = (Shown::default(), Vec::new());
        for block in blocks {
            match block.get("type") {
                Some("text") => shown.add(&text(block, "text")),
                Some("tool-call" | "toolCall") => {
                    shown.add(call_id(&text(block, "id")));
                    calls.push(block);
                }
                _ => {}
            }
        }
        let revive = |json: &String| {
            let item = Item::parse(json).ok()?;
            Some(match item.kind() {
                ItemKind::Message(Role::User) => item.with_origin(Origin::Host),
                _ => item.with_origin(Origin::Model(self.maker.clone())),
            })
        };
        let is_current =
            self.kind == KIND && self.version == VERSION && self.shown == shown.finish();
        let items: Vec<Item> =
            is_current.then(|| self.items.iter().map(revive).collect::<Option<_>>())??;
        let written = items.iter().filter(|it| matches!(it.kind(), ItemKind::Call(_)));
        let was_edited = calls.into_iter().zip(written).any(|(block, item)| is_edited(block, item));
        (!was_edited).then_some(items)
    }
}

pub(crate) fn keeps_calls(finish: &Finish) -> bool {
    matches!(finish.reason, FinishReason::Stop | FinishReason::ToolCalls)
}

/// Whether a call's block no longer says what its item does.
fn is_edited(block: &RawObject<'_>, item: &Item) -> bool {
    let Some(call) = item.tool_call() else { return true };
    // Pi has no object for arguments that are not one, so it cannot have changed those.
    let has_other_arguments = match block.get::<String>("arguments") {
        Some(arguments) => arguments != call.arguments,
        None => serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok_and(|written| {
            block.get("arguments").map(as_in_javascript) != Some(as_in_javascript(written.into()))
        }),
    };
    has_other_arguments || text(block, "name") != call.name
}

/// JavaScript has one kind of number, so it writes `10.0` back as `10` and rounds a long id.
fn as_in_javascript(value: Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(all) => all.into_iter().map(as_in_javascript).collect(),
        Value::Object(all) => {
            all.into_iter().map(|(name, it)| (name, as_in_javascript(it))).collect()
        }
        other => other,
    }
}
