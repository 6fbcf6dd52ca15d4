//! The events as the backend writes them. One pass reads the few fields that matter.

use std::borrow::Cow;

use holdfast_types::Usage;
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Default, Deserialize)]
pub(super) struct WireEvent<'a> {
    pub(super) r#type: Option<&'a str>,
    pub(super) output_index: Option<usize>,
    pub(super) delta: Option<String>,
    #[serde(borrow)]
    pub(super) item: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(super) response: Option<Box<Response<'a>>>,
    #[serde(borrow)]
    pub(super) error: Option<&'a RawValue>,
}

/// All that can be asked of an event whose other fields may mean anything.
#[derive(Deserialize)]
pub(super) struct Typed<'a> {
    pub(super) r#type: Option<&'a str>,
}

#[derive(Default, Deserialize)]
pub(super) struct Response<'a> {
    pub(super) id: Option<String>,
    pub(super) model: Option<String>,
    pub(super) status: Option<Cow<'a, str>>,
    pub(super) end_turn: Option<bool>,
    pub(super) usage: Option<WireUsage>,
    pub(super) incomplete_details: Option<IncompleteDetails>,
    #[serde(borrow)]
    pub(super) output: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
pub(super) struct IncompleteDetails {
    pub(super) reason: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct WireUsage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    input_tokens_details: Option<TokenDetails>,
    output_tokens_details: Option<TokenDetails>,
}

#[derive(Deserialize)]
struct TokenDetails {
    cached_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl From<WireUsage> for Usage {
    fn from(usage: WireUsage) -> Self {
        Self {
            input_tokens: usage.input_tokens.unwrap_or(0),
            cached_tokens: usage.input_tokens_details.and_then(|it| it.cached_tokens).unwrap_or(0),
            output_tokens: usage.output_tokens.unwrap_or(0),
            reasoning_tokens: (usage.output_tokens_details.and_then(|it| it.reasoning_tokens))
                .unwrap_or(0),
        }
    }
}

/// What a delta adds to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Text,
    Refusal,
    Summary,
    RawReasoning,
    Arguments,
}

/// What the decoder does with an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Delta(Lane),
    ItemAdded,
    ItemDone,
    /// Says again what deltas and items say.
    Restatement,
    Opening,
    Completed,
    Incomplete,
    Failed,
    RateLimits,
    Metadata,
}

/// The commonest first.
const KNOWN: &[(&str, Meaning)] = &[
    ("response.output_text.delta", Meaning::Delta(Lane::Text)),
    ("response.function_call_arguments.delta", Meaning::Delta(Lane::Arguments)),
    ("response.custom_tool_call_input.delta", Meaning::Delta(Lane::Arguments)),
    ("response.reasoning_summary_text.delta", Meaning::Delta(Lane::Summary)),
    ("response.reasoning_text.delta", Meaning::Delta(Lane::RawReasoning)),
    ("response.refusal.delta", Meaning::Delta(Lane::Refusal)),
    ("response.output_item.added", Meaning::ItemAdded),
    ("response.output_item.done", Meaning::ItemDone),
    ("response.content_part.added", Meaning::Restatement),
    ("response.content_part.done", Meaning::Restatement),
    ("response.output_text.done", Meaning::Restatement),
    ("response.refusal.done", Meaning::Restatement),
    ("response.function_call_arguments.done", Meaning::Restatement),
    ("response.custom_tool_call_input.done", Meaning::Restatement),
    ("response.reasoning_summary_part.added", Meaning::Restatement),
    ("response.reasoning_summary_part.done", Meaning::Restatement),
    ("response.reasoning_summary_text.done", Meaning::Restatement),
    ("response.created", Meaning::Opening),
    ("response.in_progress", Meaning::Opening),
    ("response.queued", Meaning::Opening),
    ("response.completed", Meaning::Completed),
    ("response.done", Meaning::Completed),
    ("response.incomplete", Meaning::Incomplete),
    ("response.failed", Meaning::Failed),
    ("error", Meaning::Failed),
    ("codex.rate_limits", Meaning::RateLimits),
    ("codex.response.metadata", Meaning::Metadata),
    ("response.metadata", Meaning::Metadata),
];

pub(super) fn known(event_type: &str) -> Option<(&'static str, Meaning)> {
    KNOWN.iter().find(|(name, _)| *name == event_type).copied()
}
