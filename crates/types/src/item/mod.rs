//! One entry of a history: its JSON as it was written, and the facts read from it once.

mod build;
mod call;
mod origin;
mod parts;
mod read;

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

pub use self::call::{CallKind, ToolCall};
pub use self::origin::{ItemKey, Maker, Origin};
pub use self::parts::Part;
use crate::RawObject;
use crate::object::raw_json;
use crate::word::words;

/// A message, reasoning, tool call, tool output or anything else in a history.
///
/// An item keeps its JSON byte for byte, so fields and kinds that Holdfast does not know go back
/// to the backend as they came. Cloning shares the JSON.
#[derive(Debug, Clone)]
pub struct Item {
    body: Arc<Body>,
    key: ItemKey,
    origin: Origin,
}

#[derive(Debug)]
struct Body {
    json: Box<str>,
    facts: Facts,
}

#[derive(Debug, Default)]
struct Facts {
    kind: ItemKind,
    id: Option<String>,
    call_id: Option<String>,
    name: Option<String>,
    namespace: Option<String>,
    unfinished: bool,
    sizes: Sizes,
}

/// What an item is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ItemKind {
    /// A message.
    Message(Role),
    /// The model's reasoning.
    Reasoning,
    /// A call that the caller must run.
    Call(CallKind),
    /// The result of such a call.
    Output(CallKind),
    /// The opaque item that stands for a compacted history.
    Checkpoint,
    /// The id of an item that the backend is expected to have stored.
    Reference,
    /// A hosted tool's record, or a kind that Holdfast does not know.
    #[default]
    Other,
}

words! {
    /// Who a message speaks as.
    Role {
        /// The person.
        User = "user",
        /// The model.
        Assistant = "assistant",
        /// The application's instructions.
        Developer = "developer",
        /// Instructions in the public API's spelling, which the Codex backend refuses.
        System = "system",
    }
}

/// How much an item holds, in bytes unless it says otherwise.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sizes {
    /// Text, as UTF-8: a message's or an output's parts, a summary, or a call's arguments.
    pub text: usize,
    /// Encrypted content.
    pub encrypted: usize,
    /// The number of images.
    pub images: usize,
    /// The number of parts that are neither text nor an image.
    pub other_parts: usize,
}

impl Item {
    /// Reads an item from its JSON.
    ///
    /// # Errors
    /// If it is not an object, or a kind that Holdfast knows has a field of the wrong type.
    pub fn parse(json: &str) -> Result<Self, serde_json::Error> {
        let json = json.trim_matches([' ', '\t', '\r', '\n']);
        // Reading the facts checks the syntax of the whole.
        Ok(Self::new(json.into(), read::facts(json)?))
    }

    /// As [`parse`](Self::parse), for JSON that is already checked.
    pub fn from_raw(json: Box<RawValue>) -> Result<Self, serde_json::Error> {
        let facts = read::facts(json.get())?;
        Ok(Self::new(json.into(), facts))
    }

    fn new(json: Box<str>, facts: Facts) -> Self {
        let origin = Origin::implied_by(facts.kind);
        Self { body: Arc::new(Body { json, facts }), key: ItemKey::unique(), origin }
    }

    /// A copy with some fields changed, under the same key and origin.
    ///
    /// # Errors
    /// If the change leaves a field of the wrong type.
    pub fn edit(&self, change: impl FnOnce(&mut RawObject<'_>)) -> Result<Self, serde_json::Error> {
        let mut fields = self.fields();
        change(&mut fields);
        Ok(Self { body: Self::from_raw(raw_json(&fields))?.body, ..self.clone() })
    }

    /// The same item under a key that was stored with it.
    #[must_use]
    pub fn with_key(self, key: ItemKey) -> Self {
        Self { key, ..self }
    }

    /// The same item with its origin stated.
    #[must_use]
    pub fn with_origin(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// The JSON, as it was written.
    pub fn json(&self) -> &str {
        &self.body.json
    }

    /// The top-level fields.
    pub fn fields(&self) -> RawObject<'_> {
        serde_json::from_str(self.json()).unwrap_or_default()
    }

    /// Whether two items would be the same bytes on the wire. Instant for clones of one item.
    pub fn same_json(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.body, &other.body) || self.json() == other.json()
    }

    /// The item's identity. Two messages with the same text have different keys.
    pub fn key(&self) -> ItemKey {
        self.key
    }

    /// Where the item came from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// What the item is.
    pub fn kind(&self) -> ItemKind {
        self.body.facts.kind
    }

    /// The id that a backend gave it.
    pub fn id(&self) -> Option<&str> {
        self.body.facts.id.as_deref()
    }

    /// The id that pairs a call with its output.
    pub fn call_id(&self) -> Option<&str> {
        self.body.facts.call_id.as_deref()
    }

    /// The tool that a call or an output names.
    pub fn name(&self) -> Option<&str> {
        self.body.facts.name.as_deref()
    }

    /// The namespace of that tool.
    pub fn namespace(&self) -> Option<&str> {
        self.body.facts.namespace.as_deref()
    }

    /// Whether its status says that it was cut off.
    pub fn is_unfinished(&self) -> bool {
        self.body.facts.unfinished
    }

    /// How much it holds.
    pub fn sizes(&self) -> Sizes {
        self.body.facts.sizes
    }
}

/// Items are equal when they are the same item, unchanged. Compare content with `same_json`.
impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key && self.same_json(other)
    }
}

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue =
            serde_json::from_str(self.json()).map_err(serde::ser::Error::custom)?;
        raw.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::from_raw(Deserialize::deserialize(from)?).map_err(serde::de::Error::custom)
    }
}
