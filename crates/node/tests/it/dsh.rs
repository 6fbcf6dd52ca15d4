use std::collections::HashMap;
use std::time::Duration;

use holdfast_node::Environment;
use holdfast_node::dsh::Plugin;
use holdfast_replay::{Backend, Script, Turn, made_up_token};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

struct Dsh {
    plugin: Plugin,
    backend: Backend,
    _home: TempDir,
}

impl Dsh {
    fn new(settings: Value, turns: Vec<Turn>) -> Self {
        let (backend, home) = (Backend::start(turns).unwrap(), tempfile::tempdir().unwrap());
        let environment = Environment {
            base_url: Some(backend.url()),
            auth_url: Some(backend.url()),
            access_token: Some(made_up_token()),
            proxy: Some("direct".into()),
            // As Node does, every test here passes over a file that is not there.
            extra_roots_file: Some(home.path().join("gone.pem").display().to_string()),
            ..Environment::default()
        };
        let plugin = Plugin::new(home.path().into(), environment, &settings.to_string()).unwrap();
        Self { plugin, backend, _home: home }
    }

    async fn stream(&self, mut options: Value) -> Vec<Value> {
        (options["model"], options["sessionId"]) = (json!("gpt-5.5"), json!("s"));
        let messages = held(options["messages"].as_array().unwrap());
        events(self.plugin.stream(options.to_string(), messages, HashMap::new())).await
    }

    async fn say(&self) -> Vec<Value> {
        self.stream(json!({"messages": [user("U1")]})).await
    }
}

fn message(role: &str, text: &str, source: Value) -> Value {
    json!({"role": role, "content": [{"type": "text", "text": text}], "source": source})
}

fn user(text: &str) -> Value {
    message("user", text, json!({"kind": "user"}))
}

#[tokio::test]
async fn a_burst_of_deltas_crosses_as_few_chunks_with_all_its_text() {
    let dsh = Dsh::new(
        json!({}),
        vec![Script::new().deltas(["ab"; 5_000]).usage(100, 40, 10, 0).completed()],
    );
    let chunks = dsh.say().await;
    let text: String = chunks.iter().filter_map(|it| it["text"].as_str()).collect();
    assert_eq!(text, "ab".repeat(5_000));
    assert!(chunks.len() < 2_500, "{}", chunks.len());
    assert_eq!(chunks[chunks.len() - 2]["usage"]["inputTokens"], 60);
}

#[tokio::test]
async fn the_parts_of_a_reasoning_summary_have_a_blank_line_between_them() {
    let chunks = Dsh::new(json!({}), vec![thought_in_parts()]).say().await;
    let deltas = chunks.iter().filter(|it| it["type"] == "reasoning-delta");
    assert_eq!(String::from_iter(deltas.filter_map(|it| it["text"].as_str())), "One\n\nTwo");
}

#[tokio::test]
async fn promise_5_a_reply_goes_back_as_it_came_unless_the_host_has_edited_it() {
    let thought = Script::new().reasoning("").text("A1").completed();
    let dsh = Dsh::new(json!({}), vec![thought, answer("A2"), answer("A3")]);
    let state = dsh.say().await.pop().unwrap()["replayState"].take();
    let source =
        json!({"kind": "model", "provider": "dsh-codex", "model": "gpt-5.5", "replayState": state});
    for (text, sent) in [("A1", "gpt-5.5: U1 reasoning A1 U2"), ("Edited", "gpt-5.5: U1 Edited U2")]
    {
        dsh.stream(json!({"messages": [user("U1"), message("assistant", text, source.clone()), user("U2")]})).await;
        assert_eq!(last_request(&dsh.backend), sent);
    }
}

#[tokio::test]
async fn pi_ais_joined_call_ids_are_parted_in_the_call_and_in_its_result() {
    let dsh = Dsh::new(json!({}), vec![answer("A")]);
    let state =
        json!({"response": {"kind": "pi-ai", "version": 2}, "blocks": [{"type": "tool-call"}]});
    let call = json!({
        "role": "assistant", "content": [{"type": "tool-call", "id": "call_1|fc_1", "name": "f", "arguments": "{ }"}],
        "source": {"provider": "dsh-codex", "model": "gpt-5.5", "replayState": state},
    });
    let result = json!({"role": "user", "source": {}, "content": [{"type": "tool-result", "toolCallId": "call_1|fc_1", "content": []}]});
    dsh.stream(json!({"messages": [user("U1"), call, result]})).await;
    assert_eq!(
        dsh.backend.requests()[0].full_input()[1..],
        [
            json!({"type": "function_call", "id": "fc_1", "status": "completed", "call_id": "call_1", "name": "f", "arguments": "{ }"}),
            json!({"type": "function_call_output", "call_id": "call_1", "output": "(no tool output)"}),
        ]
    );
}

#[tokio::test]
async fn promise_1_no_failure_after_text_has_a_code_that_dsh_sends_again_on() {
    let overflow = Script::new().open_text("Half").failed("context_length_exceeded", "");
    let cut = Script::new().open_text("Half").cut();
    for (settings, turn) in
        [(json!({}), overflow), (json!({"partialResponseRecovery": false}), cut)]
    {
        let finish = Dsh::new(settings, vec![turn]).say().await.pop().unwrap();
        assert_eq!(finish["reason"]["failure"]["code"], "PARTIAL_RESPONSE");
    }
}

#[tokio::test]
async fn field_fault_25_an_unreadable_checkpoint_gives_way_to_its_summary_for_good() {
    let unreadable = refusal(400, "invalid_encrypted_content");
    let dsh = Dsh::new(
        json!({}),
        vec![answer("Summary"), checkpoint(), unreadable, answer("A"), answer("A")],
    );
    let instruction = message("user", "Summarise", json!({"kind": "plugin"}));
    let chunks =
        dsh.stream(json!({"purpose": "compaction", "messages": [user("U1"), instruction]})).await;
    assert_eq!(last_request(&dsh.backend), "gpt-5.5: U1 compaction_trigger");

    let stored = chunks.iter().find_map(|it| it["block"].get("checkpoint")).unwrap();
    let summary = message(
        "user",
        "Summary",
        json!({"kind": "plugin", "plugin": "compact", "compactionId": "c"}),
    );
    for requests in [4, 5] {
        dsh.stream(json!({"messages": [summary, user("U2")], "checkpoints": {"0": {"compactionId": "c", "checkpoint": stored}}})).await;
        assert_eq!(
            (last_request(&dsh.backend).as_str(), dsh.backend.request_count()),
            ("gpt-5.5: Summary U2", requests)
        );
    }
}

#[tokio::test]
async fn field_fault_32_a_checkpoint_that_fails_leaves_dsh_its_summary() {
    let dsh = Dsh::new(json!({}), vec![answer("Summary"), refusal(400, "unknown")]);
    let chunks = dsh
        .stream(json!({"purpose": "compaction", "messages": [user("U1"), user("Summarise")]}))
        .await;
    assert_eq!(chunks.last().unwrap()["reason"]["kind"], "stop");
    assert!(chunks.iter().any(|it| it["type"] == "warning"));
}

#[tokio::test]
async fn a_selection_keeps_overrides_and_follows_the_catalog_when_it_can() {
    let select = async |dsh: &Dsh, ids: Value| {
        dsh.plugin.serve("select", &json!({"models": ids}).to_string()).await
    };
    let plain = Dsh::new(json!({}), Vec::new());
    let all = Value::from_iter(
        plain.plugin.route()["models"].as_array().unwrap().iter().map(|it| it["id"].clone()),
    );
    assert_eq!(select(&plain, all.clone()).await, json!({"models": null}));
    assert!(select(&plain, json!([])).await["error"].is_string());

    let entry = json!({"id": "gpt-5.5", "name": "Mine", "contextWindow": 1000, "extra": true});
    let custom = Dsh::new(json!({"models": [entry, {"id": "retired"}]}), Vec::new());
    assert!(select(&custom, all).await["models"].as_array().unwrap().contains(&entry));
    let listed = custom.plugin.route()["models"].take();
    assert_eq!(
        (&listed[0]["name"], &listed[0]["context"]["contextWindow"], &listed[1]),
        (&json!("Mine"), &json!(1000), &Value::Null)
    );
    assert_eq!(custom.plugin.model("gpt-6.2-sol")["name"], "GPT-6.2 Sol");
}

#[test]
fn settings_that_are_not_valid_are_refused_and_the_old_ones_stay() {
    let dsh = Dsh::new(json!({"models": []}), Vec::new());
    let twice = json!({"models": [{"id": "gpt-5.5"}, {"id": "gpt-5.5"}]});
    assert!(dsh.plugin.check(&twice.to_string()).unwrap_err().to_string().contains("comes twice"));
    for bad in [json!({"requestImagePixelBudget": 0.5}), json!({"proxy": "ftp://user:secret@x"})] {
        assert!(
            !dsh.plugin.configure(&bad.to_string()).unwrap_err().to_string().contains("secret")
        );
    }
    assert_eq!(dsh.plugin.route()["models"], json!([]));
}

#[test]
fn a_saved_model_that_has_left_the_catalog_blocks_no_other_change() {
    let dsh = Dsh::new(json!({"models": [{"id": "retired"}]}), Vec::new());
    let check = |id: &str| {
        dsh.plugin.check(&json!({"models": [{"id": id}], "autoContinue": true}).to_string())
    };
    assert!(check("retired").is_ok() && check("misspelt").is_err());
}

#[tokio::test]
async fn a_title_is_made_at_the_least_effort_whatever_dsh_fills_in() {
    let dsh = Dsh::new(json!({}), vec![answer("Title"), answer("A1")]);
    for (purpose, effort) in [(json!("session-title"), "low"), (Value::Null, "high")] {
        dsh.stream(
            json!({"purpose": purpose, "reasoningEffort": "high", "messages": [user("U1")]}),
        )
        .await;
        assert_eq!(dsh.backend.requests().pop().unwrap().json()["reasoning"]["effort"], effort);
    }
}

#[tokio::test]
async fn unloading_ends_a_reply_and_closes_every_connection() {
    let dsh = Dsh::new(json!({}), vec![answer("A1"), Script::new().open_text("Half").stall()]);
    dsh.say().await;
    let options = json!({"model": "gpt-5.5", "sessionId": "other"});
    let call = dsh.plugin.stream(options.to_string(), held(&[user("U1")]), HashMap::new());
    call.next().await;
    assert_eq!(dsh.backend.open_connections(), 2);

    dsh.plugin.close().await;
    assert_eq!(events(call).await.pop().unwrap()["reason"]["kind"], "aborted");
    let closed = async {
        while dsh.backend.open_connections() > 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), closed).await.unwrap();
}
