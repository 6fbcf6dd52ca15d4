use std::fs;
use std::time::{Duration, SystemTime};

use holdfast_node::pi::Extension;
use holdfast_replay::{Backend, Script, Turn, made_up_token, token_for};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const NEW: &str = "gpt-6-sol";
const OLD: &str = "gpt-5.5";

/// Keeps a session as Pi and the shim do.
struct Pi {
    extension: Extension,
    backend: Backend,
    folder: TempDir,
    token: String,
    /// Whether its requests are the agent's turns.
    is_session: bool,
    marks: Vec<String>,
    messages: Vec<Value>,
    branch: Vec<Value>,
}

impl Pi {
    fn new(turns: Vec<Turn>) -> Self {
        let (backend, folder) = (Backend::start(turns).unwrap(), tempfile::tempdir().unwrap());
        Self {
            extension: Extension::default(),
            backend,
            folder,
            token: made_up_token(),
            is_session: true,
            marks: Vec::new(),
            messages: Vec::new(),
            branch: Vec::new(),
        }
    }

    fn append(&mut self, mut entry: Value) {
        entry["id"] = json!(self.branch.len().to_string());
        entry["parentId"] = self.branch.last().map_or(Value::Null, |it| it["id"].clone());
        self.branch.push(entry);
    }

    fn add(&mut self, message: Value) {
        let mark = self.branch.len().to_string();
        self.append(json!({"type": "message", "marks": [mark], "message": message}));
        self.marks.push(mark);
        self.messages.push(message);
    }

    /// Gives the finish.
    async fn say(&mut self, model: &str, text: &str) -> Value {
        self.add(json!({"role": "user", "content": text}));
        let connection =
            json!({"environment": {"proxy": "direct"}, "baseUrl": self.backend.url() + "/codex/"});
        let setup = json!({"connection": connection, "token": self.token, "folders": [self.folder.path()], "compacts": true});
        let request = json!({
            "model": {"id": model, "contextWindow": 10_000, "maxTokens": 100}, "tools": [], "session": "s",
            "marks": self.marks, });
        let mut events = events(self.extension.stream(
            &setup.to_string(),
            request.to_string(),
            held(&self.messages),
            self.is_session.then(|| json!(self.branch).to_string()),
        ))
        .await;
        for event in events.iter().filter(|it| it["type"] == "checkpoint") {
            self.append(json!({"type": "custom", "customType": event["record"]["kind"], "data": event["record"]}));
        }
        let mut content: Vec<Value> = Vec::new();
        for event in &events {
            let block = event["at"].as_u64().map(|at| &mut content[at as usize]);
            match (event["type"].as_str().unwrap(), block) {
                ("start", _) => content.push(event["block"].clone()),
                ("delta", Some(block)) if block["type"] != "toolCall" => {
                    let kind = block["type"].as_str().unwrap().to_owned();
                    block[&kind] = json!(
                        block[&kind].as_str().unwrap().to_owned() + event["text"].as_str().unwrap()
                    );
                }
                ("end", Some(block)) => {
                    block
                        .as_object_mut()
                        .unwrap()
                        .extend(event["signed"].as_object().unwrap().clone());
                    if let Some(arguments) = event["arguments"].as_str() {
                        block["arguments"] = serde_json::from_str(arguments).unwrap_or(json!({}));
                    }
                }
                _ => {}
            }
        }
        let finish = events.pop().unwrap();
        self.add(json!({
            "role": "assistant", "provider": "openai-codex", "model": model, "content": content,
            "stopReason": finish["stopReason"], "usage": finish["usage"], "holdfast": finish["stored"],
        }));
        finish
    }

    /// A session whose second prompt, the same as its first, came after a transition.
    async fn compacted() -> Self {
        let mut pi = Self::new(vec![answer("A1"), checkpoint(), answer("A2"), answer("A3")]);
        pi.say(OLD, "Hello").await;
        pi.say(NEW, "Hello").await;
        pi
    }
}

#[tokio::test]
async fn promise_6_a_prompt_that_repeats_an_older_one_follows_the_checkpoint_once() {
    let mut pi = Pi::compacted().await;
    pi.say(NEW, "U3").await;
    assert_eq!(last_request(&pi.backend), "gpt-6-sol: Hello compaction Hello A2 U3");
}

#[tokio::test]
async fn another_account_gets_pis_own_messages_in_place_of_the_checkpoint() {
    let mut pi = Pi::compacted().await;
    pi.token = token_for("another", SystemTime::now() + Duration::from_secs(3600));
    pi.say(NEW, "U3").await;
    assert_eq!(last_request(&pi.backend), "gpt-6-sol: Hello A1 Hello A2 U3");
}

#[tokio::test]
async fn a_checkpoint_that_is_stale_or_of_a_newer_version_is_never_sent() {
    for is_stale in [true, false] {
        let mut pi = Pi::compacted().await;
        match is_stale {
            true => pi.append(json!({"type": "context_edit", "targetId": "0"})),
            false => pi.branch[3]["data"]["version"] = json!(2),
        }
        pi.say(NEW, "U3").await;
        assert_eq!(last_request(&pi.backend), "gpt-6-sol: Hello A1 Hello A2 U3");
    }
}

#[tokio::test]
async fn promise_6_a_transition_that_failed_is_made_by_the_next_turn() {
    let mut pi = Pi::new(vec![
        answer("A1"),
        refusal(429, "usage_limit_reached"),
        checkpoint(),
        answer("A3"),
    ]);
    pi.say(OLD, "U1").await;
    assert_eq!(pi.say(NEW, "U2").await["stopReason"], "error");
    pi.say(NEW, "U3").await;
    assert_eq!(last_request(&pi.backend), "gpt-6-sol: U1 U2 compaction U3");
}

#[tokio::test]
async fn a_prompt_larger_than_the_window_does_not_block_the_session() {
    let mut pi = Pi::new(vec![checkpoint(), answer("A2")]);
    assert_eq!(pi.say(NEW, &"x".repeat(41_000)).await["stopReason"], "error");
    assert_eq!(pi.say(NEW, "U2").await["stopReason"], "stop");
}

#[tokio::test]
async fn a_reply_that_spent_pis_own_cap_ends_as_length_with_no_call() {
    let capped = Script::new()
        .text("A")
        .tool_call("f", "{}")
        .usage(1, 0, 100, 0)
        .incomplete("max_output_tokens");
    let finish = Pi::new(vec![capped]).say(NEW, "U1").await;
    assert_eq!((&finish["stopReason"], &finish["keepsCalls"]), (&json!("length"), &json!(false)));
    assert_eq!(finish["stored"]["items"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_summary_at_the_output_limit_fails_after_one_request() {
    let mut pi =
        Pi::new(vec![Script::new().text("Half").usage(1, 0, 9, 0).incomplete("max_output_tokens")]);
    pi.is_session = false;
    assert_eq!(pi.say(NEW, "Summarise").await["stopReason"], "error");
    assert_eq!(pi.backend.request_count(), 1);
}

#[tokio::test]
async fn a_call_goes_back_as_it_came_unless_an_extension_has_edited_the_reply() {
    type Edit = fn(&mut Vec<Value>);
    let written = r#"{ "key": "secret" }"#;
    let numbers = r#"{"wait":[10.0],"id":9007199254740993}"#;
    let cases: [(&str, Edit, &str, &str, bool); 6] = [
        (
            numbers,
            |it| it[1]["arguments"] = json!({"wait": [10], "id": 9_007_199_254_740_992_u64}),
            "reasoning f",
            numbers,
            true,
        ),
        (written, |_| {}, "reasoning f", written, true),
        ("{ broken", |_| {}, "reasoning f", "{ broken", true),
        (
            written,
            |it| it[1]["arguments"]["key"] = json!("…"),
            "reasoning f",
            r#"{"key":"…"}"#,
            true,
        ),
        (written, |it| it[1]["name"] = json!("g"), "reasoning g", r#"{"key":"secret"}"#, true),
        (written, |it| drop(it.remove(0)), "f", r#"{"key":"secret"}"#, false),
    ];
    for (arguments, edit, names, sent, keeps_id) in cases {
        let mut pi = Pi::new(vec![
            Script::new().reasoning("").tool_call("f", arguments).completed(),
            answer("A2"),
        ]);
        pi.say(NEW, "U1").await;
        edit(pi.messages[1]["content"].as_array_mut().unwrap());
        pi.say(NEW, "U2").await;
        let input = pi.backend.requests()[1].full_input();
        let reply = &input[1..input.len() - 2];
        let name =
            |item: &Value| item.get("name").unwrap_or(&item["type"]).as_str().unwrap().to_owned();
        assert_eq!(Vec::from_iter(reply.iter().map(name)).join(" "), names);
        let call = reply.last().unwrap();
        assert_eq!((call["arguments"].as_str(), call["id"].is_string()), (Some(sent), keeps_id));
    }
}

#[tokio::test]
async fn the_parts_of_a_reasoning_summary_have_a_blank_line_between_them() {
    let mut pi = Pi::new(vec![thought_in_parts()]);
    pi.say(NEW, "U1").await;
    assert_eq!(pi.messages[1]["content"][0]["thinking"], "One\n\nTwo");
}

#[tokio::test]
async fn a_settings_file_works_as_editors_save_it_or_names_its_fault() {
    let mut pi = Pi::new(vec![answer("A1"), checkpoint(), answer("A2")]);
    let file = pi.folder.path().join("holdfast.json");
    fs::write(pi.folder.path().join("pi-codex-compact.json"), "{ not JSON").unwrap();
    fs::write(&file, "\u{feff}{\r\n\"autoCompactTokenLimit\": 100.0\r\n}\r\n").unwrap();
    pi.say(NEW, "U1").await;
    pi.say(NEW, "U2").await;
    assert_eq!(last_request(&pi.backend), "gpt-6-sol: U1 compaction U2");

    for (text, cause) in [
        ("{\"autocontinue\": true}", "no setting"),
        ("{\"autoContinue\": 1}", "true or false"),
        ("{\n,", "line 2"),
    ] {
        fs::write(&file, text).unwrap();
        let said = pi.say(NEW, "U3").await["wordings"][0].to_string();
        assert!(said.contains("holdfast.json") && said.contains(cause), "{said}");
    }
}
