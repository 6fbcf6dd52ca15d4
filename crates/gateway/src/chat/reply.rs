//! A reply as Chat Completions words it.
//!
//! Calls go out whole, with the finish. The API has no event for the end of a call, so clients run
//! one as soon as its arguments parse, and would run a call from a turn that then broke.

use std::ops::ControlFlow;
use std::time::SystemTime;

use holdfast::protocol::Frame;
use holdfast::{CallKind, Chunk, Finish, FinishReason, Item, ItemKind, Part, Reply, Usage};
use serde_json::{Value, json};

use super::Stop;
use crate::body::{Response, json_response};
use crate::error::ApiError;
use crate::relay::Dialect;
use crate::write_json;

/// Each summary opens with a title, which would otherwise run on from the one before.
const BETWEEN_SUMMARIES: &str = "\n\n";

pub(crate) struct Chat {
    /// The fields that every chunk repeats.
    head: Value,
    /// A chunk up to its `choices`, written once.
    prefix: Vec<u8>,
    stop: Stop,
    wants_usage: bool,
    usage: Option<Usage>,
    has_begun: bool,
    has_reasoned: bool,
}

impl Chat {
    pub(super) fn new(model: Option<&str>, stop: Stop, wants_usage: bool) -> Self {
        let head = json!({
            "id": crate::new_id("chatcmpl-"), "object": "chat.completion.chunk",
            "created": crate::unix_seconds(SystemTime::now()), "model": model.unwrap_or_default(),
        });
        let prefix =
            format!("data: {},\"choices\":[", head.to_string().trim_end_matches('}')).into();
        Self { head, prefix, stop, wants_usage, usage: None, has_begun: false, has_reasoned: false }
    }

    fn write_text(&mut self, field: &str, text: &str, out: &mut Vec<u8>) {
        if text.is_empty() {
            return;
        }
        self.begin(out);
        out.reserve(self.prefix.len() + text.len() + 80);
        for piece in [&self.prefix[..], br#"{"index":0,"delta":{""#, field.as_bytes(), b"\":"] {
            out.extend_from_slice(piece);
        }
        write_json(out, text);
        out.extend_from_slice(b"},\"finish_reason\":null}]}\n\n");
    }

    fn begin(&mut self, out: &mut Vec<u8>) {
        if !self.has_begun {
            self.has_begun = true;
            self.write_choice(json!({"role": "assistant", "content": ""}), None, out);
        }
    }

    fn write_choice(&self, delta: Value, finish_reason: Option<&str>, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.prefix);
        write_json(out, &json!({"index": 0, "delta": delta, "finish_reason": finish_reason}));
        out.extend_from_slice(b"]}\n\n");
    }

    /// The calls to hand over, and the finish reason.
    fn outcome(&self, finish: &Finish) -> (Vec<Value>, &'static str) {
        if self.stop.is_reached {
            return (Vec::new(), "stop");
        }
        let calls = finish.tool_calls().map(|call| {
            let (kind, field) = match call.kind {
                CallKind::Custom => ("custom", "input"),
                _ => ("function", "arguments"),
            };
            json!({"id": call.call_id, "type": kind, kind: {"name": call.name, field: call.arguments}})
        });
        let reason = match finish.reason {
            FinishReason::ToolCalls => "tool_calls",
            FinishReason::MaxTokens => "length",
            _ => "stop",
        };
        (calls.collect(), reason)
    }
}

impl Dialect for Chat {
    fn handle_frame(&mut self, frame: Frame, out: &mut Vec<u8>) {
        if self.has_reasoned && frame.event_type == "response.reasoning_summary_part.added" {
            self.write_text("reasoning_content", BETWEEN_SUMMARIES, out);
        }
    }

    fn handle_chunk(&mut self, chunk: Chunk, out: &mut Vec<u8>) -> ControlFlow<()> {
        match chunk {
            Chunk::Usage(usage) => self.usage = Some(usage),
            _ if self.stop.is_reached => {}
            Chunk::TextDelta { text, .. } => {
                let text = self.stop.pass(text);
                self.write_text("content", &text, out);
            }
            Chunk::RefusalDelta { text, .. } => self.write_text("refusal", &text, out),
            Chunk::ReasoningDelta { text, .. } => {
                self.has_reasoned = true;
                self.write_text("reasoning_content", &text, out);
            }
            _ => {}
        }
        if self.stop.is_reached { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn end(&mut self, finish: &Finish, error: Option<ApiError>, out: &mut Vec<u8>) {
        let rest = self.stop.rest();
        self.write_text("content", &rest, out);
        if let Some(error) = error {
            out.extend_from_slice(format!("data: {}\n\n", json!({"error": error})).as_bytes());
            return;
        }
        self.begin(out);
        let (calls, reason) = self.outcome(finish);
        for (index, mut call) in calls.into_iter().enumerate() {
            call["index"] = index.into();
            self.write_choice(json!({"tool_calls": [call]}), None, out);
        }
        self.write_choice(json!({}), Some(reason), out);
        if let Some(usage) = self.usage.filter(|_| self.wants_usage) {
            out.extend_from_slice(&self.prefix);
            out.extend_from_slice(format!("],\"usage\":{}}}\n\n", describe(usage)).as_bytes());
        }
        out.extend_from_slice(b"data: [DONE]\n\n");
    }

    fn whole(mut self, reply: Reply, _: &[u8]) -> Response {
        let text = self.stop.pass(reply.text) + &self.stop.rest();
        let (calls, reason) = self.outcome(&reply.finish);
        let has_content = !text.is_empty() || calls.is_empty() && reply.refusal.is_empty();
        let mut message = json!({
            "role": "assistant",
            "content": has_content.then_some(text),
            "refusal": (!reply.refusal.is_empty()).then_some(reply.refusal),
        });
        if !reply.reasoning.is_empty() {
            message["reasoning_content"] =
                summaries(&reply.finish).unwrap_or(reply.reasoning).into();
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        let mut completion = self.head;
        completion["object"] = "chat.completion".into();
        completion["choices"] =
            json!([{"index": 0, "message": message, "logprobs": null, "finish_reason": reason}]);
        completion["usage"] = reply.usage.map(describe).into();
        if let Some(model) = reply.finish.model {
            completion["model"] = model.into();
        }
        json_response(&completion)
    }
}

fn summaries(finish: &Finish) -> Option<String> {
    let thoughts = finish.items.iter().filter(|item| item.kind() == ItemKind::Reasoning);
    let texts = Vec::from_iter(thoughts.flat_map(Item::parts).filter_map(|part| match part {
        Part::Text(text) => Some(text),
        _ => None,
    }));
    (!texts.is_empty()).then(|| texts.join(BETWEEN_SUMMARIES))
}

fn describe(usage: Usage) -> Value {
    json!({
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens.saturating_add(usage.output_tokens),
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    })
}
