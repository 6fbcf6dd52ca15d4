use serde::Serialize;

use crate::{Chunk, Finish, FinishReason, Locale, ToolCall, Usage};

/// A turn's chunks, gathered.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// Every text delta, joined with nothing between.
    pub text: String,
    /// Every refusal delta, likewise.
    pub refusal: String,
    /// Every reasoning delta, likewise.
    pub reasoning: String,
    /// The token counts, if the backend gave them.
    pub usage: Option<Usage>,
    /// How the turn ended: aborted, until a finish is pushed.
    pub finish: Finish,
}

impl Default for Reply {
    fn default() -> Self {
        Self {
            text: String::new(),
            refusal: String::new(),
            reasoning: String::new(),
            usage: None,
            finish: Finish::new(FinishReason::Aborted),
        }
    }
}

impl Reply {
    /// Adds the next chunk.
    pub fn push(&mut self, chunk: Chunk) {
        match chunk {
            Chunk::TextDelta { text, .. } => self.text.push_str(&text),
            Chunk::RefusalDelta { text, .. } => self.refusal.push_str(&text),
            Chunk::ReasoningDelta { text, .. } => self.reasoning.push_str(&text),
            Chunk::Usage(usage) => self.usage = Some(usage),
            Chunk::Finish(finish) => self.finish = *finish,
            _ => {}
        }
    }

    /// The object that `holdfast ask --json` prints.
    pub fn to_json(&self, locale: Locale) -> impl Serialize {
        #[derive(Serialize)]
        struct ReplyJson<'a, F> {
            finish: &'static str,
            text: &'a str,
            refusal: &'a str,
            reasoning: &'a str,
            tool_calls: Vec<ToolCall>,
            usage: Option<Usage>,
            failure: Option<F>,
            requests: u32,
            #[serde(skip_serializing_if = "Option::is_none")]
            end_turn: Option<bool>,
        }

        ReplyJson {
            finish: self.finish.reason.as_str(),
            text: &self.text,
            refusal: &self.refusal,
            reasoning: &self.reasoning,
            tool_calls: self.finish.tool_calls().collect(),
            usage: self.usage,
            failure: self.finish.reason.failure().map(|failure| failure.to_json(locale)),
            requests: self.finish.requests,
            end_turn: self.finish.end_turn,
        }
    }
}

impl Extend<Chunk> for Reply {
    fn extend<I: IntoIterator<Item = Chunk>>(&mut self, chunks: I) {
        chunks.into_iter().for_each(|chunk| self.push(chunk));
    }
}
