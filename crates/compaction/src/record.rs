use holdfast_types::{Cause, Finish, FinishReason, Item, Usage};
use serde::{Deserialize, Serialize};

use crate::{Baseline, Checkpoint, Target};

/// One change to a conversation. A host stores each whole or not at all, and replays them in order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// The caller added something.
    Input(Input),
    /// A request is about to go out.
    Sent(Sent),
    /// A request ended.
    Answer(Answer),
    /// A compaction finished.
    Checkpoint(Box<Checkpoint>),
    /// The backend took a remote compaction and failed to deliver it.
    Setback {},
}

impl Record {
    /// What this record adds to the raw history: the conversation as if it were never compacted.
    pub fn into_raw(self) -> Vec<Item> {
        match self {
            Self::Input(Input { items, .. }) | Self::Answer(Answer { items, .. }) => items,
            Self::Sent(_) | Self::Checkpoint(_) | Self::Setback {} => Vec::new(),
        }
    }
}

/// A new message, or the results of tool calls.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// The items, uncut.
    #[serde(with = "stored")]
    pub items: Vec<Item>,
    /// The size in tokens that tool outputs are cut to before the model sees them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_limit: Option<u64>,
}

/// Where a request goes, and the context that precedes its new message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sent {
    /// The model.
    pub target: Target,
    /// Messages that tell the model what changed.
    #[serde(with = "stored", default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<Item>,
    /// What the model then knows, if that changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
}

/// What came of a request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// How it ended.
    pub ending: Ending,
    /// The backend's token counts.
    pub usage: Option<Usage>,
    /// Whether those counts cover earlier turns' reasoning.
    pub reasoning_included: bool,
    /// Whether the request got through only without the earlier encrypted reasoning.
    pub reasoning_refused: bool,
    /// What the model wrote.
    #[serde(with = "stored")]
    pub items: Vec<Item>,
}

/// How a request ended. No error text is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The reply is whole.
    Whole,
    /// It reached the output limit.
    MaxTokens,
    /// It broke off after some text.
    Interrupted,
    /// The caller cancelled it.
    Aborted,
    /// The context did not fit.
    Overflow,
    /// The backend could not read encrypted content.
    Unreadable,
    /// It failed in another way.
    Failed,
}

impl Answer {
    /// The record of a turn's finish.
    pub fn of(finish: &Finish, usage: Option<Usage>) -> Self {
        let ending = match &finish.reason {
            FinishReason::Stop | FinishReason::ToolCalls => Ending::Whole,
            FinishReason::MaxTokens => Ending::MaxTokens,
            FinishReason::Interrupted(_) => Ending::Interrupted,
            FinishReason::Aborted => Ending::Aborted,
            FinishReason::Error(failure) => match failure.cause() {
                Cause::ContextOverflow => Ending::Overflow,
                Cause::UnreadableContent => Ending::Unreadable,
                _ => Ending::Failed,
            },
        };
        let repaired = finish.overcome.iter().any(|it| it.cause() == Cause::UnreadableContent);
        Self {
            ending,
            usage: usage.filter(|it| it.input_tokens > 0 && finish.reason.is_success()),
            reasoning_included: finish.reasoning_included,
            reasoning_refused: repaired && finish.reason.is_success(),
            items: finish.items.clone(),
        }
    }
}

/// Items at rest keep their keys and origins, which the wire form leaves out.
pub(crate) mod stored {
    use holdfast_types::{Item, ItemKey, Origin};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use serde_json::value::RawValue;

    #[derive(Serialize, Deserialize)]
    struct Stored<O, I> {
        key: ItemKey,
        origin: O,
        item: I,
    }

    /// JSON that spans lines is stored as a string, so that a record is one line and loses no byte.
    #[derive(Serialize)]
    #[serde(untagged)]
    enum Json<'a> {
        Inline(&'a Item),
        Quoted(&'a str),
    }

    pub(crate) fn serialize<S: Serializer>(items: &[Item], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(items.iter().map(|it| Stored {
            key: it.key(),
            origin: it.origin(),
            item: if it.json().contains('\n') { Json::Quoted(it.json()) } else { Json::Inline(it) },
        }))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Item>, D::Error> {
        let revive = |Stored { key, origin, item }: Stored<Origin, Box<RawValue>>| {
            let item = match item.get().starts_with('"') {
                true => Item::parse(&serde_json::from_str::<String>(item.get())?)?,
                false => Item::from_raw(item)?,
            };
            Ok(item.with_key(key).with_origin(origin))
        };
        let items: serde_json::Result<_> =
            Vec::deserialize(from)?.into_iter().map(revive).collect();
        items.map_err(Error::custom)
    }
}
