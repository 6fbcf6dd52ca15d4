//! The conversations, and what the backend reports in them.

use fastrand::Rng;
use holdfast_replay::{Script, Turn};
use serde_json::json;

/// Slug, compatibility label and context window.
pub(super) const MODELS: [(&str, Option<&str>, u64); 5] = [
    ("m-a", Some("h1"), 400_000),
    ("m-b", Some("h2"), 400_000),
    ("m-small", Some("h1"), 200_000),
    ("m-unlabelled", None, 400_000),
    ("m-tiny", Some("h1"), 40_000),
];

#[derive(Default)]
pub(super) struct Scenario {
    pub(super) summarises: bool,
    pub(super) limit: Option<u64>,
    pub(super) counts_body_only: bool,
    pub(super) steps: Vec<Step>,
    /// The answers to ordinary requests, in order.
    pub(super) replies: Vec<Reply>,
    /// The answers to the first compactions. The rest succeed.
    pub(super) compactions: Vec<Turn>,
    /// Whether each model refuses to compact for its successor.
    pub(super) fails_transitions: bool,
}

pub(super) enum Step {
    Say { model: &'static str, prompt: String },
    Compact,
}

/// Each has the size of the context that the backend reports.
#[derive(Clone, Copy)]
pub(super) enum Reply {
    Text(u64),
    Call(u64),
    Overflow,
}

impl Scenario {
    fn say(mut self, model: &'static str, tokens: usize, replies: &[Reply]) -> Self {
        let prompt = format!("U{} {}", self.steps.len(), "x".repeat(tokens * 4));
        self.steps.push(Step::Say { model, prompt });
        self.replies.extend(replies);
        self
    }

    fn compacting_with(self, compaction: Turn) -> Self {
        Self { compactions: vec![compaction], ..self }
    }
}

pub(super) fn refusal(status: u16, code: &str) -> Turn {
    Turn::failure(
        status,
        json!({"error": {"code": code, "type": code, "message": code}}).to_string(),
    )
}

/// No size is within a prompt's length below a limit, since only Holdfast counts the prompt.
pub(super) fn generated(seed: u64) -> Scenario {
    let mut random = Rng::with_seed(seed);
    let (summarises, counts_body_only) = (seed % 4 == 3, seed % 5 == 4);
    let mut scenario = Scenario {
        summarises,
        counts_body_only,
        limit: counts_body_only.then_some(50_000),
        fails_transitions: !summarises && seed.is_multiple_of(3),
        ..Scenario::default()
    };
    let mut model = MODELS[0].0;
    for turn in 0..random.usize(5..9) {
        if turn > 0 && random.u8(..6) == 0 {
            scenario.steps.push(Step::Compact);
        } else if random.u8(..3) == 0 {
            model = MODELS[random.usize(..3)].0;
        }
        let (rounds, is_long) = (random.usize(..5).saturating_sub(2), random.bool());
        let mut size = || [2_000, 2_000, 120_000, 200_000, 360_000][random.usize(..5)];
        let mut replies: Vec<_> = (0..rounds).map(|_| Reply::Call(size())).collect();
        replies.push(Reply::Text(size()));
        scenario = scenario.say(model, if is_long { 18_000 } else { 3 }, &replies);
    }
    scenario
}

/// The rows of the table in `docs/compaction.md`, each with the request at which it parts.
pub(super) fn differences() -> Vec<(&'static str, usize, Scenario)> {
    use Reply::*;
    let after = |tokens| Scenario::default().say("m-a", 1, &[Text(tokens)]);
    let full = |compaction| after(360_000).say("m-a", 1, &[Text(9)]).compacting_with(compaction);
    let switch = |compaction| after(2_000).say("m-b", 1, &[Text(9)]).compacting_with(compaction);
    let overflow = refusal(400, "context_length_exceeded");
    let small_window = (0..3).fold(Scenario::default(), |it, turn| {
        it.say("m-tiny", 10_000, &[Text(if turn == 2 { 36_000 } else { 9 })])
    });
    let low_limit = Scenario { limit: Some(20), ..Scenario::default() };
    vec![
        ("A long new prompt", 2, after(350_000).say("m-a", 18_000, &[Text(9)])),
        ("A request overflows", 3, after(2_000).say("m-a", 1, &[Overflow, Text(9)])),
        ("A compaction overflows", 4, {
            let long = after(9).say("m-a", 18_000, &[Text(360_000)]);
            long.say("m-a", 1, &[Text(9)]).compacting_with(overflow)
        }),
        ("An empty checkpoint", 3, full(Script::new().compaction("").completed())),
        ("A spent quota in a transition", 3, switch(refusal(429, "usage_limit_reached"))),
        ("A sign-in or policy failure in a transition", 3, switch(refusal(400, "cyber_policy"))),
        ("A model with no hash between two", 3, {
            after(2_000).say("m-unlabelled", 1, &[Text(9)]).say("m-b", 1, &[Text(9)])
        }),
        ("Retention in a small window", 5, small_window.say("m-tiny", 1, &[Text(9)])),
        ("A fresh window that is already full", 3, low_limit.say("m-a", 1, &[Call(90), Text(9)])),
    ]
}
