//! The requests that a job sends.

use std::sync::LazyLock;

use holdfast_types::{Item, Origin, Purpose, Request, ToolChoice};
use serde_json::json;

use crate::{Conversation, Job, Phase, Reason, Strategy};

const SUMMARY_PROMPT: &str = "This conversation is about to be replaced by your summary of it, \
    and another model will carry on from that alone. Write the hand-over: the goal, the user's \
    constraints and preferences, decisions and their reasons, what is done, what remains, and the \
    exact names, paths, numbers and errors that the work depends on. Fold in any earlier summary \
    or checkpoint. Reply with the summary only.";

static TRIGGER: LazyLock<Option<Item>> =
    LazyLock::new(|| Item::parse(r#"{"type":"compaction_trigger"}"#).ok());

/// One request of a compaction.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Call {
    /// What to send. Under [`Strategy::V1`] it goes to `responses/compact`.
    pub request: Request,
    /// The kind of request.
    pub strategy: Strategy,
    /// When the compaction runs.
    pub phase: Phase,
    /// Why it runs.
    pub reason: Reason,
    /// Its place among the job's compaction requests, from 1.
    pub number: u32,
}

/// The job's own request, over the whole window.
pub(crate) fn turn(job: &Job, conversation: &Conversation) -> Request {
    let mut request = with_input(job, conversation, conversation.history().to_vec());
    request.turn_metadata = Some(metadata(conversation, "turn").to_string());
    request
}

impl Call {
    /// All else stays as in a turn, so that the cached prefix serves the compaction too.
    pub(crate) fn new(
        job: &Job,
        conversation: &Conversation,
        (strategy, phase, reason): (Strategy, Phase, Reason),
        model: &str,
        input: Vec<Item>,
        number: u32,
    ) -> Self {
        let mut request = with_input(job, conversation, input);
        request.model = Some(model.to_owned());
        request.purpose = Purpose::Compaction;
        request.tool_choice = ToolChoice::Auto;
        request.max_output_tokens = None;
        request.schema = None;
        let implementation = match strategy {
            Strategy::V2 => {
                request.input.extend(TRIGGER.clone());
                "responses_compaction_v2"
            }
            Strategy::V1 => "responses_compact",
            Strategy::Summary | Strategy::TokenBudget => {
                request.input.push(Item::user(SUMMARY_PROMPT).with_origin(Origin::Host));
                request.tools.clear();
                request.parallel_tool_calls = Some(false);
                "responses"
            }
        };
        let mut metadata = metadata(conversation, "compaction");
        metadata["compaction"] = json!({
            "trigger": if phase == Phase::StandaloneTurn { "manual" } else { "auto" },
            // The backend is told only reasons that the Codex CLI also gives.
            "reason": match reason {
                Reason::CompHashChanged | Reason::ModelDownshift | Reason::UserRequested => reason,
                _ => Reason::ContextLimit,
            },
            "implementation": implementation,
            "phase": phase,
            "strategy": "memento",
        });
        request.turn_metadata = Some(metadata.to_string());
        Self { request, strategy, phase, reason, number }
    }
}

fn with_input(job: &Job, conversation: &Conversation, input: Vec<Item>) -> Request {
    Request {
        model: Some(job.model.slug.clone()),
        system: job.instructions(conversation).map(str::to_owned),
        input,
        window: Some(conversation.window().number),
        ..job.request.clone()
    }
}

fn metadata(conversation: &Conversation, kind: &str) -> serde_json::Value {
    let window = conversation.window();
    json!({"request_kind": kind, "window_number": window.number, "context_window_id": window.id})
}
