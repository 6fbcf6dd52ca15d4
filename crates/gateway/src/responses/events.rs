//! Writes Responses events: those that are relayed, and the few that the gateway makes itself.

use holdfast::{Finish, FinishReason, Item, RawObject};
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::error::ApiError;

/// Writes an event as it came.
pub(super) fn relay(event_type: &str, data: &[u8], out: &mut Vec<u8>) {
    out.reserve(event_type.len() + data.len() + 16);
    for piece in [b"event: ", event_type.as_bytes(), b"\ndata: ", data] {
        out.extend_from_slice(piece);
    }
    // In JSON a line break is only spacing, but in SSE it would end the line.
    let start = out.len() - data.len();
    memchr::memchr2_iter(b'\n', b'\r', data).for_each(|at| out[start + at] = b' ');
    out.extend_from_slice(b"\n\n");
}

pub(super) fn write(event_type: &str, mut event: RawObject<'_>, out: &mut Vec<u8>) {
    event.set("type", event_type);
    let mut data = Vec::new();
    crate::write_json(&mut data, &event);
    relay(event_type, &data, out);
}

/// The decoder has already found every event to be an object.
pub(super) fn open(data: &[u8]) -> RawObject<'_> {
    serde_json::from_slice(data).unwrap_or_default()
}

/// An object of one field.
pub(super) fn holding(name: &str, value: &impl Serialize) -> RawObject<'static> {
    let mut object = RawObject::default();
    object.set(name, value);
    object
}

/// Makes `response` say how the turn ended, and gives the event that carries it.
pub(super) fn conclude(
    response: &mut RawObject<'_>,
    finish: &Finish,
    error: Option<&ApiError>,
) -> &'static str {
    let (event_type, status) = match finish.reason {
        FinishReason::Stop | FinishReason::ToolCalls => ("response.completed", "completed"),
        FinishReason::MaxTokens | FinishReason::Interrupted(_) => {
            ("response.incomplete", "incomplete")
        }
        FinishReason::Error(_) | FinishReason::Aborted => ("response.failed", "failed"),
    };
    response.set("status", status);
    if let FinishReason::Interrupted(_) = finish.reason {
        // Never `interrupted`: the Codex CLI takes that for its own doing, and asks again without end.
        response.set("incomplete_details", &json!({"reason": error.map(ApiError::code)}));
    }
    if let Some(error) = error {
        response.set("error", error);
    }
    event_type
}

/// An item that the backend began and never finished, with what there is of it.
pub(super) fn cut_off(opened: Option<&RawValue>, text: Option<&Item>) -> Option<Box<RawValue>> {
    let mut item = open(opened.map(RawValue::get).or(text.map(Item::json))?.as_bytes());
    // What comes at the start of an item is no usable record of it.
    item.remove("encrypted_content");
    item.set("status", "incomplete");
    if let Some(text) = text {
        item.set("content", &text.fields().raw("content"));
    }
    if item.raw("id").is_none() {
        item.set("id", &crate::new_id("msg_"));
    }
    serde_json::value::to_raw_value(&item).ok()
}
