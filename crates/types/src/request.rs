use serde::Serialize;
use serde_json::value::RawValue;

use crate::object::raw_json;
use crate::word::words;
use crate::{Headers, Item, Tool, ToolChoice};

/// One model call. What is left unset comes from the session's preferences, then the client's.
///
/// Build it with [`new`](Self::new) or `..Request::default()`, since it gains fields.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// The model's slug.
    pub model: Option<String>,
    /// The system prompt.
    pub system: Option<String>,
    /// The history, ending with what is new.
    pub input: Vec<Item>,
    /// The tools on offer.
    pub tools: Vec<Tool>,
    /// Whether the model must call one.
    pub tool_choice: ToolChoice,
    /// Whether one reply may hold several calls. It may, unless the shape forbids it.
    pub parallel_tool_calls: Option<bool>,
    /// How hard the model thinks.
    pub effort: Option<Effort>,
    /// How much of that thinking is summarised.
    pub summary: Option<Summary>,
    /// How long the answer runs.
    pub verbosity: Option<Verbosity>,
    /// The form that the answer must take.
    pub schema: Option<Schema>,
    /// Whether to ask for the Fast tier, which spends quota faster.
    pub fast: Option<bool>,
    /// A cap on output tokens.
    pub max_output_tokens: Option<u64>,
    /// The conversation that this belongs to. It keys the socket and the preferences.
    pub session: Option<String>,
    /// The prompt cache's key, in place of the one derived from the session.
    pub cache_key: Option<String>,
    /// What the reply is for.
    pub purpose: Purpose,
    /// How the request travels.
    pub transport: Option<Transport>,
    /// Further HTTP headers. A socket keeps those that it was opened with.
    pub headers: Headers,
    /// The body's layout.
    pub shape: Option<Shape>,
    /// How many times the conversation has been compacted.
    pub window: Option<u64>,
    /// JSON that tells the backend which window this is in, and why it compacts.
    pub turn_metadata: Option<String>,
}

impl Request {
    /// A request with one user message.
    pub fn new(prompt: impl AsRef<str>) -> Self {
        Self { input: vec![Item::user(prompt)], ..Self::default() }
    }
}

/// A JSON Schema for structured output.
#[derive(Debug, Clone)]
pub struct Schema {
    /// A name for the format.
    pub name: String,
    /// The schema. It is raw because the model writes properties in the schema's order.
    pub schema: Box<RawValue>,
    /// Whether the backend enforces it.
    pub strict: bool,
}

impl Schema {
    /// A schema that the backend enforces. A struct or a [`RawValue`] keeps its order.
    pub fn new(name: impl Into<String>, schema: &(impl Serialize + ?Sized)) -> Self {
        Self { name: name.into(), schema: raw_json(schema), strict: true }
    }
}

/// What a reply is for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// The conversation's next step. A reply that is cut off is still worth keeping.
    #[default]
    Turn,
    /// A title or the like: whole or nothing, and apart from the conversation's socket.
    Side,
    /// A compaction: whole or nothing.
    Compaction,
}

words! {
    /// How hard the model thinks. Each model accepts some of these.
    #[non_exhaustive]
    Effort {
        /// No reasoning.
        None = "none",
        /// Next to none.
        Minimal = "minimal",
        /// Low.
        Low = "low",
        /// Medium.
        Medium = "medium",
        /// High.
        High = "high",
        /// Extra high.
        ExtraHigh = "xhigh",
        /// The most.
        Max = "max",
    }
}

words! {
    /// How much of the reasoning is summarised.
    #[non_exhaustive]
    Summary {
        /// The model decides.
        Auto = "auto",
        /// Briefly.
        Concise = "concise",
        /// At length.
        Detailed = "detailed",
        /// Not at all.
        Off = "off",
    }
}

words! {
    /// How long the answer runs.
    #[non_exhaustive]
    Verbosity {
        /// Short.
        Low = "low",
        /// Medium.
        Medium = "medium",
        /// Long.
        High = "high",
    }
}

words! {
    /// How a request travels.
    #[non_exhaustive]
    Transport {
        /// A cached WebSocket, falling back to SSE before any output.
        Auto = "auto",
        /// An HTTP request answered with server-sent events.
        Sse = "sse",
        /// A WebSocket that carries the whole history each time.
        WebSocket = "websocket",
        /// A WebSocket kept for the session, which carries only new items.
        WebSocketCached = "websocket-cached",
    }
}

words! {
    /// The layout of a request's body.
    #[non_exhaustive]
    Shape {
        /// The shape that every model takes, with parallel tool calls.
        Plain = "plain",
        /// Responses-Lite, as the Codex CLI sends it, for the models that take it.
        Lite = "lite",
    }
}
