use serde::{Deserialize, Serialize};

use crate::{CallKind, Failure, Item, RateLimits, ToolCall};

/// A step of a streamed reply. Each output item is one block, named by its `index`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Chunk {
    /// A block opens.
    BlockStart {
        /// The block.
        index: usize,
        /// What it holds.
        kind: BlockKind,
    },
    /// More of the answer.
    TextDelta {
        /// The block.
        index: usize,
        /// The new text.
        text: String,
    },
    /// More of a refusal.
    RefusalDelta {
        /// The block.
        index: usize,
        /// The new text.
        text: String,
    },
    /// More of the reasoning summary.
    ReasoningDelta {
        /// The block.
        index: usize,
        /// The new text.
        text: String,
    },
    /// More of a call's arguments, for display. Run only the calls of the [`Finish`].
    ToolCallDelta {
        /// The block.
        index: usize,
        /// The new text.
        text: String,
    },
    /// A block closes.
    BlockEnd {
        /// The block.
        index: usize,
        /// The finished item, or `None` if the block was cut off.
        item: Option<Item>,
    },
    /// How much of the account's limits is used.
    RateLimits(Box<RateLimits>),
    /// The tokens that the reply cost.
    Usage(Usage),
    /// The last chunk of every turn.
    Finish(Box<Finish>),
}

impl Chunk {
    /// The last chunk of a turn that ended for `reason`.
    pub fn finish(reason: FinishReason) -> Self {
        Self::Finish(Box::new(Finish::new(reason)))
    }
}

/// What a block holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BlockKind {
    /// A message: text or a refusal.
    Text,
    /// Reasoning.
    Reasoning,
    /// A call for the caller to run.
    ToolCall {
        /// The kind of tool.
        kind: CallKind,
        /// The tool's name.
        name: String,
        /// The id that its output must carry.
        call_id: String,
    },
    /// An item with nothing to show or run, such as a hosted search or a checkpoint.
    Opaque,
}

/// Token counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// All input, cached or not.
    pub input_tokens: u64,
    /// The part of the input that was read from the cache.
    pub cached_tokens: u64,
    /// All output, reasoning included.
    pub output_tokens: u64,
    /// The part of the output that was reasoning.
    pub reasoning_tokens: u64,
}

/// How a turn ended, and what it adds to the history.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Finish {
    /// Why it ended.
    pub reason: FinishReason,
    /// The items to append to the history. They hold no call that must not be run.
    pub items: Vec<Item>,
    /// The backend's id for the response.
    pub response_id: Option<String>,
    /// The model that the backend says it used.
    pub model: Option<String>,
    /// `Some(false)` when the model wants to be asked again with no new input.
    pub end_turn: Option<bool>,
    /// Whether the backend said that its token counts cover earlier turns' reasoning.
    pub reasoning_included: bool,
    /// How many requests the turn cost.
    pub requests: u32,
    /// The failures that a retry or a repair got past, in order.
    pub overcome: Vec<Failure>,
}

impl Finish {
    /// An ending with no items.
    pub fn new(reason: FinishReason) -> Self {
        Self {
            reason,
            items: Vec::new(),
            response_id: None,
            model: None,
            end_turn: None,
            reasoning_included: false,
            requests: 0,
            overcome: Vec::new(),
        }
    }

    /// The calls to run, in order.
    pub fn tool_calls(&self) -> impl Iterator<Item = ToolCall> {
        self.items.iter().filter_map(Item::tool_call)
    }
}

/// Why a turn ended.
#[derive(Debug, Clone, PartialEq)]
pub enum FinishReason {
    /// The reply is whole.
    Stop,
    /// The reply is whole, and has calls to run.
    ToolCalls,
    /// The reply reached the output limit.
    MaxTokens,
    /// The reply broke off after some text, which is kept.
    Interrupted(Failure),
    /// The turn failed.
    Error(Failure),
    /// The caller cancelled it.
    Aborted,
}

impl FinishReason {
    /// The reason as the JSON outputs spell it.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::ToolCalls => "tool-calls",
            Self::MaxTokens => "max-tokens",
            Self::Interrupted(_) => "interrupted",
            Self::Error(_) => "error",
            Self::Aborted => "aborted",
        }
    }

    /// Whether the backend ended the reply itself, whole or at the output limit.
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Stop | Self::ToolCalls | Self::MaxTokens)
    }

    /// What went wrong, if anything did.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Interrupted(failure) | Self::Error(failure) => Some(failure),
            _ => None,
        }
    }
}
