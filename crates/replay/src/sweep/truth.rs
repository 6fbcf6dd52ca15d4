//! What a turn has said by each event. It shares no code with any client's decoder.

use std::collections::HashSet;

use serde_json::Value;

use super::{Breach, Outcome};
use crate::Turn;

/// The first attempt and two retries.
const MAX_REQUESTS: usize = 3;
const SPENT_QUOTA: [&str; 3] = ["usage_limit_reached", "insufficient_quota", "usage_not_included"];

pub(super) struct Truth {
    text: String,
    refusal: String,
    /// The state after 0 events, after 1, and so on.
    states: Vec<Said>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Said {
    text_bytes: usize,
    refusal_bytes: usize,
    began_call: bool,
    finished_calls: usize,
    quota_is_spent: bool,
    /// Whether it ended at the output limit, which leaves finished calls runnable.
    is_limited: bool,
    is_completed: bool,
}

impl Truth {
    pub(super) fn of(turn: &Turn) -> Self {
        let (mut text, mut refusal) = (String::new(), String::new());
        let mut said = Said::default();
        let mut states = vec![said];
        let mut streamed = HashSet::new();
        for event in turn.events.iter().map(|event| event.json()) {
            let (item, at) = (&event["item"], event["output_index"].as_u64());
            match string(&event["type"]) {
                name @ ("response.output_text.delta" | "response.refusal.delta") => {
                    let lane = if name.contains("refusal") { &mut refusal } else { &mut text };
                    lane.push_str(string(&event["delta"]));
                    streamed.insert(at);
                }
                "response.output_item.added" => said.began_call |= is_for_client(item),
                "response.output_item.done" if is_for_client(item) => {
                    said.began_call = true;
                    said.finished_calls += usize::from(item["status"] != "incomplete");
                }
                "response.output_item.done"
                    if item["type"] == "message" && !streamed.contains(&at) =>
                {
                    for part in item["content"].as_array().into_iter().flatten() {
                        text.push_str(string(&part["text"]));
                        refusal.push_str(string(&part["refusal"]));
                    }
                }
                "response.completed" | "response.done" => said.is_completed = true,
                "response.incomplete" => said.is_limited = true,
                "error" => {
                    let names = [&event["code"], &event["error"]["code"], &event["error"]["type"]];
                    said.quota_is_spent |=
                        names.iter().any(|name| SPENT_QUOTA.contains(&string(name)));
                }
                _ => {}
            }
            (said.text_bytes, said.refusal_bytes) = (text.len(), refusal.len());
            states.push(said);
        }
        Self { text, refusal, states }
    }

    /// Judges a client whose first attempt was cut after `events`, and whose others were whole.
    pub(super) fn judge(
        &self,
        events: usize,
        requests: usize,
        outcome: Option<&Outcome>,
    ) -> Vec<Breach> {
        let cut = self.states[events];
        let has_output = cut.began_call || cut.text_bytes + cut.refusal_bytes > 0;
        let mut checks = vec![
            (requests > 1 && has_output, Breach::Resent),
            (requests > MAX_REQUESTS || (requests > 1 && cut.quota_is_spent), Breach::OverBudget),
            (outcome.is_none(), Breach::Hung),
        ];
        if let Some(outcome) = outcome {
            let said = if requests > 1 { self.states[self.states.len() - 1] } else { cut };
            let sent = [&self.text[..said.text_bytes], &self.refusal[..said.refusal_bytes]];
            let delivered = [&outcome.text[..], &outcome.refusal].concat();
            let is_lost = if outcome.has_other_output {
                !sent.iter().all(|text| delivered.contains(text.trim()))
            } else {
                !sent.iter().all(|text| delivered.contains(text))
            };
            let is_extra =
                !outcome.has_other_output && delivered.len() > sent[0].len() + sent[1].len();
            let runnable =
                if said.is_completed || said.is_limited { said.finished_calls } else { 0 };
            checks.extend([
                (is_lost, Breach::LostText),
                (is_extra, Breach::ExtraText),
                (outcome.tool_calls > runnable, Breach::HandedOverCall),
                (outcome.claimed_success && !said.is_completed, Breach::ClaimedSuccess),
            ]);
        }
        checks.into_iter().filter_map(|(is_broken, breach)| is_broken.then_some(breach)).collect()
    }
}

/// Whether an item is a call that the client runs, and not the backend.
fn is_for_client(item: &Value) -> bool {
    match string(&item["type"]) {
        "function_call" | "custom_tool_call" | "local_shell_call" | "shell_call" => true,
        "apply_patch_call" | "computer_call" => true,
        _ => item["execution"] == "client" && string(&item["type"]).ends_with("_call"),
    }
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
