//! The backend's side of a scenario, and what is compared of each request.

use std::io;

use holdfast_replay::{Backend, Received, Script};
use serde_json::Value;

use super::scenarios::{Reply, Scenario, refusal};

/// What every compaction is reported to cost.
pub(super) const COMPACTION_TOKENS: u64 = 7;
/// Codex answers a call to a tool that it lacks without running anything.
const MISSING_TOOL: &str = "missing";
const SUMMARY: &str = "THE-SUMMARY";

pub(super) fn start(scenario: &Scenario) -> io::Result<Backend> {
    let (mut replies, mut compactions) =
        (scenario.replies.clone().into_iter(), scenario.compactions.clone().into_iter());
    let Scenario { summarises, fails_transitions, .. } = *scenario;
    let mut has_just_failed = false;
    Backend::answer_with(move |request| {
        let script = |tokens| Script::new().usage(tokens, 0, 0, 0);
        let Some(reason) = metadata(request)["compaction"]["reason"].as_str().map(str::to_owned)
        else {
            return match replies.next() {
                Some(Reply::Text(tokens)) => script(tokens).text("Answer").completed(),
                Some(Reply::Call(tokens)) => {
                    script(tokens).tool_call(MISSING_TOOL, "{}").completed()
                }
                Some(Reply::Overflow) => script(0).failed("context_length_exceeded", "Too long"),
                None => refusal(400, "no_reply_left"),
            };
        };
        let is_transition = ["comp_hash_changed", "model_downshift"].contains(&reason.as_str());
        has_just_failed = fails_transitions && is_transition && !has_just_failed;
        match compactions.next() {
            Some(turn) => turn,
            None if has_just_failed => refusal(404, "model_not_found"),
            None if summarises => script(COMPACTION_TOKENS).text(SUMMARY).completed(),
            None => script(COMPACTION_TOKENS).compaction(&"sealed".repeat(500)).completed(),
        }
    })
}

fn metadata(request: &Received) -> Value {
    serde_json::from_str(request.header("x-codex-turn-metadata").unwrap_or_default())
        .unwrap_or_default()
}

pub(super) fn texts(item: &Value) -> impl Iterator<Item = &str> {
    let parts = item["content"].as_array().into_iter().flatten();
    item["content"].as_str().into_iter().chain(parts.filter_map(|part| part["text"].as_str()))
}

/// A request's model, window, purpose and items, on one line.
pub(super) fn outline(request: &Received) -> String {
    let (metadata, input) = (metadata(request), request.full_input());
    let compaction = &metadata["compaction"];
    let purpose =
        ["phase", "reason", "trigger", "implementation"].map(|it| compaction[it].as_str());
    let mut items: Vec<String> = input.iter().map(label).collect();
    // Each client has its own words for asking for a summary.
    if let (Some("responses"), Some(last)) =
        (compaction["implementation"].as_str(), items.last_mut())
    {
        "summarise".clone_into(last);
    }
    let purpose = purpose.into_iter().flatten().collect::<Vec<_>>().join(",");
    let model = &request.json()["model"];
    format!("{model} #{} {purpose}: {}", metadata["window_number"], items.join(" "))
}

fn label(item: &Value) -> String {
    let text: String = texts(item).collect();
    let start = text.split([' ', '>', '\n']).next().unwrap_or_default();
    match item["role"].as_str() {
        None => item["type"].as_str().unwrap_or_default().to_owned(),
        Some("user") if text.ends_with(SUMMARY) => "summary".to_owned(),
        Some(role) => format!("{role:.1}:{start:.24}({})", text.len()),
    }
}
