use holdfast::Transport;
use holdfast_replay::{Received, Script, Turn};
use serde_json::{Value, json};

use crate::support::*;

fn thinks(name: &str, text: &str) -> Turn {
    Script::named(name).reasoning(&format!("thought of {name}")).text(text).completed()
}

fn assistant(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

async fn chat(rig: &Rig, messages: Value) -> Received {
    assert_eq!(rig.post(CHAT, json!({"messages": messages})).await.status, 200);
    rig.backend.requests().pop().unwrap()
}

fn thoughts(request: &Received) -> Vec<String> {
    let summary =
        |item: &Value| Some(item["summary"][0]["text"].as_str()?.replace("thought of ", ""));
    request.full_input().iter().filter_map(summary).collect()
}

#[tokio::test]
async fn promise_5_a_chat_history_gets_its_reasoning_back_and_uploads_only_what_is_new() {
    let first = Script::named("a").reasoning("thought of a").text("One ");
    let first = first.tool_call("add", r#"{"b":1,"a":"é"}"#).text("moment").completed();
    let rig = Rig::new([first, thinks("b", "Two"), thinks("c", "Three")]);
    let mut reply =
        rig.post(CHAT, json!({"messages": [user("Add")]})).await.json()["choices"][0]["message"]
            .take();
    // As an SDK would write it again.
    reply["tool_calls"][0]["function"]["arguments"] = r#"{"a": "\u00e9", "b": 1}"#.into();
    let opening = json!({"role": "user", "content": [{"type": "text", "text": "Add"}]});
    let result =
        json!({"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "2"});

    let second = chat(&rig, json!([opening, reply, result])).await;
    assert_eq!(second.json()["input"].as_array().unwrap().len(), 1);
    let third = chat(&rig, json!([opening, reply, result, assistant("Two"), user("More")])).await;
    assert_eq!(third.json()["input"].as_array().unwrap().len(), 1);
    assert_eq!(thoughts(&third), ["a", "b"]);
    assert_eq!(rig.backend.handshakes(), 1);
    assert_eq!(
        third.json()["prompt_cache_key"],
        rig.backend.requests()[0].json()["prompt_cache_key"]
    );
}

#[tokio::test]
async fn a_responses_history_is_continued_by_id_by_reference_or_rewritten() {
    for way in ["previous", "references", "rewritten"] {
        let first = Script::named("a").reasoning("thought of a").tool_call("add", "{}").completed();
        let rig = Rig::new([first, thinks("b", "Done")]);
        let reply = rig.post(RESPONSES, json!({"input": "Add"})).await.json();
        let [mut thought, mut call] = [0, 1].map(|at| reply["output"][at].clone());
        let result =
            json!({"type": "function_call_output", "call_id": call["call_id"], "output": "2"});
        let body = match way {
            "previous" => json!({"previous_response_id": reply["id"], "input": [result]}),
            "references" => {
                let named = json!({"type": "item_reference", "id": thought["id"]});
                json!({"input": [user("Add"), named, {"id": call["id"]}, result]})
            }
            _ => {
                (thought["status"], call["parsed_arguments"]) = (Value::Null, json!({}));
                call.as_object_mut().unwrap().remove("id");
                json!({"input": [user("Add"), thought, call, result]})
            }
        };
        assert_eq!(rig.post(RESPONSES, body).await.status, 200);
        assert_eq!(rig.sent()["input"], json!([result]), "{way}");
        assert_eq!(thoughts(&rig.backend.requests()[1]), ["a"]);
    }
}

#[tokio::test]
async fn conversations_that_read_the_same_never_get_each_others_reasoning() {
    let rig = Rig::new(["a", "b", "c", "d", "e", "f"].map(|name| thinks(name, "Hello")));
    let keys = [
        chat(&rig, json!([user("Hi")])).await,
        chat(&rig, json!([user("Hi")])).await,
        chat(&rig, json!([user("Hey")])).await,
    ]
    .map(|it| it.json()["prompt_cache_key"].take());
    assert!(keys[0] == keys[1] && keys[1] != keys[2]);
    let next = |opening| json!([user(opening), assistant("Hello"), user("More")]);
    assert!(thoughts(&chat(&rig, next("Hi")).await).is_empty());
    assert_eq!(thoughts(&chat(&rig, next("Hey")).await), ["c"]);
    rig.post(CHAT, json!({"messages": next("Hey"), "user": "someone else"})).await;
    assert!(thoughts(&rig.backend.requests()[5]).is_empty());
}

#[tokio::test]
async fn an_edited_history_is_sent_as_edited_and_each_branch_keeps_its_own_past() {
    let rig = Rig::new(["a", "b", "c", "d", "e"].map(|name| thinks(name, name)));
    let start = [user("Go"), assistant("a")];
    let history = |rest: &[Value]| json!([&start[..], rest].concat());
    chat(&rig, json!([user("Go")])).await;
    chat(&rig, history(&[user("Left")])).await;
    assert_eq!(thoughts(&chat(&rig, history(&[user("Right")])).await), ["a"]);
    let left = chat(&rig, history(&[user("Left"), assistant("b"), user("On")])).await;
    assert_eq!(thoughts(&left), ["a", "b"]);
    let edited = chat(&rig, history(&[user("Right"), assistant("not c"), user("On")])).await;
    assert_eq!(thoughts(&edited), ["a"]);
    assert_eq!(edited.full_input()[4]["content"][0]["text"], "not c");
}

#[tokio::test]
async fn the_least_recent_conversation_is_forgotten_and_its_socket_closed() {
    let settings = settings(|it| it.memory_bytes = 25_000);
    let turns = ["a", "b", "c", "d", "e"].map(|name| thinks(name, "Ok"));
    let rig = Rig::with(turns, Transport::WebSocketCached, settings);
    let mut ids = Vec::new();
    for size in [10_000, 10_001, 10_002, 30_000] {
        ids.push(rig.post(RESPONSES, json!({"input": "x".repeat(size)})).await.json()["id"].take());
    }
    eventually(|| rig.backend.open_connections() == 2).await;
    let resume =
        |at: usize| rig.post(RESPONSES, json!({"previous_response_id": ids[at], "input": "On"}));
    assert_eq!(resume(0).await.error(), (400, "previous_response_not_found".into()));
    assert_eq!(resume(3).await.status, 400);
    assert_eq!(resume(1).await.status, 200);
}
