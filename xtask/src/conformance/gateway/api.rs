//! The least of a client for each of the gateway's APIs.

use anyhow::Result;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Api {
    Responses,
    Chat,
}

impl Api {
    pub(crate) fn url(self, base_url: &str) -> String {
        match self {
            Self::Responses => format!("{base_url}/responses"),
            Self::Chat => format!("{base_url}/chat/completions"),
        }
    }

    /// Asks for a stream.
    pub(crate) fn request(self, messages: Vec<Value>) -> Value {
        let field = if self == Self::Responses { "input" } else { "messages" };
        json!({"model": "gpt-5.5", "stream": true, field: messages})
    }
}

/// What a stream of either API said.
pub(crate) struct Streamed {
    pub(crate) text: String,
    /// Whether it ended as a whole reply does.
    pub(crate) is_whole: bool,
}

impl Streamed {
    pub(crate) fn read(body: &str) -> Result<Self> {
        let mut text = String::new();
        for data in body.lines().filter_map(|line| line.strip_prefix("data: ")) {
            if data != "[DONE]" {
                let event: Value = serde_json::from_str(data)?;
                let is_text = event["type"] == "response.output_text.delta";
                let delta = if is_text {
                    &event["delta"]
                } else {
                    &event["choices"][0]["delta"]["content"]
                };
                text += delta.as_str().unwrap_or_default();
            }
        }
        let is_whole = body.ends_with("[DONE]\n\n") || body.contains("event: response.completed");
        Ok(Self { text, is_whole })
    }
}
