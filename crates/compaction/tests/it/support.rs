use std::collections::VecDeque;

use holdfast_compaction::{Conversation, Goal, Job, Planner, Record, Settings, Step, Strategy};
use holdfast_failure_normalizer::Evidence;
use holdfast_types::{
    Failure, Finish, FinishReason, Item, ItemKind, Model, Purpose, Request, Role, Usage,
};
use serde_json::{Value, json};

pub(crate) type Outcome = (Finish, Option<Usage>);

/// Runs jobs against a script. Unscripted requests succeed.
pub(crate) struct Host {
    pub planner: Planner,
    pub log: Vec<Record>,
    pub sent: Vec<Request>,
    pub script: VecDeque<Outcome>,
    pub settings: Settings,
    pub backend: String,
    pub keeps_raw: bool,
    /// The size above which the backend reports an overflow.
    pub capacity: u64,
}

impl Host {
    pub(crate) fn new() -> Self {
        Self {
            planner: Planner::new(Conversation::default()),
            log: Vec::new(),
            sent: Vec::new(),
            script: VecDeque::new(),
            settings: Settings::default(),
            backend: "home".into(),
            keeps_raw: true,
            capacity: u64::MAX,
        }
    }

    /// A host whose one turn so far, `U1` on model `a`, left the context at `tokens`.
    pub(crate) fn at(tokens: u64) -> Self {
        let mut host = Self::new();
        host.then(answer(tokens)).say("U1", &a()).unwrap();
        host.sent.clear();
        host
    }

    pub(crate) fn then(&mut self, outcome: Outcome) -> &mut Self {
        self.script.push_back(outcome);
        self
    }

    pub(crate) fn job(&self, input: Vec<Item>, model: &Model) -> Job {
        let mut job =
            Job::new(Request { input, ..Request::default() }, model.clone(), &self.backend);
        job.settings = self.settings.clone();
        job
    }

    pub(crate) fn say(&mut self, text: &str, model: &Model) -> Result<(), Failure> {
        self.add(vec![Item::user(text)], model)
    }

    pub(crate) fn add(&mut self, input: Vec<Item>, model: &Model) -> Result<(), Failure> {
        self.run(self.job(input, model))
    }

    pub(crate) fn compact(&mut self, model: &Model) -> Result<(), Failure> {
        let mut job = self.job(Vec::new(), model);
        job.goal = Goal::Compact;
        self.run(job)
    }

    pub(crate) fn run(&mut self, job: Job) -> Result<(), Failure> {
        self.planner.submit(job);
        self.finish_job()
    }

    pub(crate) fn finish_job(&mut self) -> Result<(), Failure> {
        loop {
            let step = self.planner.poll_step().unwrap();
            if let Some(result) = self.perform(step) {
                return result;
            }
        }
    }

    /// Stops with a compaction request in flight.
    pub(crate) fn run_to_compaction(&mut self) -> Step {
        loop {
            match self.planner.poll_step().unwrap() {
                step @ Step::Compact(_) => return step,
                step => assert!(self.perform(step).is_none()),
            }
        }
    }

    pub(crate) fn perform(&mut self, step: Step) -> Option<Result<(), Failure>> {
        match step {
            Step::Store(record) => {
                self.log.push(record);
                self.planner.handle_stored();
            }
            Step::Compact(call) => {
                let usual = match call.strategy {
                    Strategy::Summary => whole(vec![Item::assistant("SUMMARY")], 0),
                    _ => whole(vec![checkpoint(&format!("{}/C", self.backend))], 0),
                };
                let (finish, usage) = self.exchange(call.request, usual);
                self.planner.handle_compaction(&finish, usage);
            }
            Step::LoadRaw => {
                let raw = self.log.iter().cloned().flat_map(Record::into_raw).collect();
                self.planner.handle_raw(self.keeps_raw.then_some(raw));
            }
            Step::Send(request) => {
                let (finish, usage) = self.exchange(request, answer(100));
                self.planner.handle_reply(&finish, usage);
            }
            Step::Done(_, result) => return Some(result),
        }
        None
    }

    fn exchange(&mut self, request: Request, usual: Outcome) -> Outcome {
        let overflows = size(&request.input) > self.capacity;
        self.sent.push(request);
        if overflows { overflow() } else { self.script.pop_front().unwrap_or(usual) }
    }

    pub(crate) fn restart(&mut self) {
        self.planner = Planner::new(replay(&self.log));
    }

    pub(crate) fn conversation(&self) -> &Conversation {
        self.planner.conversation()
    }

    /// The requests since the last call, one line each.
    pub(crate) fn take(&mut self) -> Vec<String> {
        self.sent.drain(..).map(|request| describe(&request)).collect()
    }
}

/// Restores a conversation from the JSON of its records.
pub(crate) fn replay(log: &[Record]) -> Conversation {
    let mut conversation = Conversation::default();
    let lines = log.iter().map(|record| serde_json::to_string(record).unwrap());
    conversation.extend(lines.map(|line| serde_json::from_str(&line).unwrap()));
    conversation
}

pub(crate) fn size(items: &[Item]) -> u64 {
    items.iter().map(holdfast_compaction::estimate).sum()
}

pub(crate) fn metadata(request: &Request) -> Value {
    serde_json::from_str(request.turn_metadata.as_deref().unwrap()).unwrap()
}

fn describe(request: &Request) -> String {
    let reason = match request.purpose {
        Purpose::Compaction => {
            format!(" {}", metadata(request)["compaction"]["reason"].as_str().unwrap())
        }
        _ => String::new(),
    };
    let items: Vec<_> = request.input.iter().map(label).collect();
    format!("{}{reason}: {}", request.model.as_deref().unwrap(), items.join(" "))
}

pub(crate) fn label(item: &Item) -> String {
    match item.kind() {
        ItemKind::Message(Role::User) if item.text().ends_with("\nSUMMARY") => "summary".into(),
        ItemKind::Message(_) => item.text().split(' ').next().unwrap().chars().take(24).collect(),
        ItemKind::Checkpoint => "C".into(),
        ItemKind::Reasoning => "R".into(),
        ItemKind::Call(_) => "call".into(),
        ItemKind::Output(_) if item.text().contains("left out") => "blank".into(),
        ItemKind::Output(_) => "output".into(),
        _ => "!".into(),
    }
}

pub(crate) fn model(slug: &str, hash: Option<&str>, window: u64) -> Model {
    let mut model = Model::named(slug);
    (model.comp_hash, model.context_window) = (hash.map(Into::into), Some(window));
    model
}

pub(crate) fn a() -> Model {
    model("a", Some("h1"), 100_000)
}

pub(crate) fn b() -> Model {
    model("b", Some("h2"), 100_000)
}

pub(crate) fn item(json: Value) -> Item {
    Item::parse(&json.to_string()).unwrap()
}

pub(crate) fn checkpoint(content: &str) -> Item {
    item(json!({"type": "compaction", "encrypted_content": content}))
}

pub(crate) fn reasoning(content: &str) -> Item {
    item(json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": content}))
}

pub(crate) fn call(id: &str) -> Item {
    item(json!({"type": "function_call", "call_id": id, "name": "f", "arguments": "{}"}))
}

pub(crate) fn output(id: &str, tokens: usize) -> Item {
    call(id).tool_call().unwrap().output("x".repeat(tokens * 4))
}

/// A user message of `tokens` tokens that starts with `name`.
pub(crate) fn long(name: &str, tokens: usize) -> Item {
    Item::user(format!("{name} {}", "x".repeat(tokens * 4 - name.len() - 1)))
}

pub(crate) fn whole(items: Vec<Item>, tokens: u64) -> Outcome {
    let mut finish = Finish::new(FinishReason::Stop);
    finish.items = items;
    (finish, Some(Usage { input_tokens: tokens, ..Usage::default() }))
}

pub(crate) fn answer(tokens: u64) -> Outcome {
    whole(vec![Item::assistant("A")], tokens)
}

pub(crate) fn failed(failure: impl Into<Failure>) -> Outcome {
    (Finish::new(FinishReason::Error(failure.into())), None)
}

pub(crate) fn http(status: u16, error: Value) -> Failure {
    Evidence::http(status, [("", ""); 0], json!({"error": error}).to_string()).classify()
}

pub(crate) fn event(event: Value) -> Failure {
    Evidence::event(event.to_string()).classify()
}

pub(crate) fn overflow() -> Outcome {
    failed(http(400, json!({"code": "context_length_exceeded"})))
}
