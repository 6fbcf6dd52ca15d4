use holdfast_replay::{Script, Turn};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

fn with(path: &str, fields: Value) -> Value {
    let mut body = hello(path, false);
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    body
}

#[tokio::test]
async fn field_fault_33_api_habits_are_dropped_and_named() {
    let rig = Rig::new(Script::new().text("Hi"));
    let fields = json!({
        "input": [{"role": "system", "content": "Be brief"}, user("Hello")],
        "temperature": 0.2, "user": "u1", "store": true, "top_p": null, "odd\r\nname": 1,
        "reasoning": {"effort": "high", "mode": "pro"}, "service_tier": "flex",
    });
    let answer = rig.post(RESPONSES, with(RESPONSES, fields)).await;
    let mut named: Vec<_> = answer.header("x-holdfast-dropped").split(", ").collect();
    named.sort_unstable();
    assert_eq!(
        named,
        ["odd??name", "reasoning.mode", "service_tier", "store", "temperature", "user"]
    );
    let sent = rig.sent();
    assert_eq!([&sent["store"], &sent["stream"]], [false, true]);
    assert_eq!([&sent["input"][0]["role"], &sent["reasoning"]["effort"]], ["developer", "high"]);
    assert!(["temperature", "user", "service_tier"].iter().all(|name| sent.get(name).is_none()));
}

#[tokio::test]
async fn a_chat_request_is_put_in_the_backends_words() {
    let rig = Rig::new(Script::new().text("{}"));
    let grammar =
        json!({"type": "grammar", "grammar": {"syntax": "lark", "definition": "start: /a/"}});
    let fields = json!({
        "messages": [
            {"role": "user", "content": [
                {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:,"}},
                {"type": "text", "text": "Look"},
                {"type": "image_url", "image_url": {"url": "https://example.com/a.png", "detail": "low"}},
            ]},
            {"role": "assistant", "content": "", "tool_calls": [
                {"id": "c1", "type": "function", "function": {"name": "add", "arguments": {"a": 1}}},
                {"id": "c2", "type": "custom", "custom": {"name": "patch", "input": "*** a"}},
            ]},
            {"role": "tool", "tool_call_id": "c1", "content": [{"type": "text", "text": "1"}]},
            {"role": "tool", "tool_call_id": "c2", "content": "ok"},
        ],
        "tools": [
            {"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}},
            {"type": "custom", "custom": {"name": "patch", "format": grammar}},
        ],
        "tool_choice": {"type": "function", "function": {"name": "add"}},
        "response_format": {"type": "json_schema", "json_schema": {"name": "n", "strict": true, "schema": {}}},
        "reasoning_effort": "low", "max_tokens": 1, "n": 1, "service_tier": "priority",
    });
    let answer = rig.post(CHAT, with(CHAT, fields)).await;
    assert_eq!((answer.status, answer.header("x-holdfast-dropped")), (200, ""));
    let expected = json!({
        "input": [
            {"role": "user", "content": [
                {"type": "input_file", "filename": "a.pdf", "file_data": "data:,"},
                {"type": "input_text", "text": "Look"},
                {"type": "input_image", "image_url": "https://example.com/a.png", "detail": "low"},
            ]},
            {"type": "function_call", "call_id": "c1", "name": "add", "arguments": "{\"a\":1}"},
            {"type": "custom_tool_call", "call_id": "c2", "name": "patch", "input": "*** a"},
            {"type": "function_call_output", "call_id": "c1", "output": "1"},
            {"type": "custom_tool_call_output", "call_id": "c2", "output": "ok"},
        ],
        "tools": [
            {"type": "function", "name": "add", "parameters": {"type": "object"}, "strict": false},
            {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: /a/"}},
        ],
        "tool_choice": {"type": "function", "name": "add"},
        "text": {"format": {"type": "json_schema", "name": "n", "strict": true, "schema": {}}},
        "max_output_tokens": 16, "service_tier": "priority",
    });
    let sent = rig.sent();
    expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(&sent[name], value));
    assert_eq!(sent["reasoning"]["effort"], "low");
}

#[tokio::test]
async fn a_refused_token_limit_is_dropped_once_and_then_left_out() {
    let refusal = Turn::failure(400, r#"{"detail":"Unsupported parameter: max_output_tokens"}"#);
    let hi = || Script::new().text("Hi").completed();
    let rig = Rig::new([refusal, hi(), hi()]);
    for _ in 0..2 {
        assert_eq!(
            rig.post(CHAT, with(CHAT, json!({"max_completion_tokens": 99}))).await.status,
            200
        );
    }
    let limit = |it: &holdfast_replay::Received| it.json()["max_output_tokens"].as_u64();
    assert_eq!(
        rig.backend.requests().iter().map(limit).collect::<Vec<_>>(),
        [Some(99), None, None]
    );
}

#[tokio::test]
async fn a_bad_request_names_its_field_and_reaches_no_backend() {
    let rig = Rig::new(Script::new());
    for (path, fields, param) in [
        (CHAT, json!({"n": 2}), "n"),
        (CHAT, json!({"messages": []}), "messages"),
        (CHAT, json!({"messages": [user("a"), {"role": "robot"}]}), "messages[1]"),
        (CHAT, json!({"messages": [{"role": "tool", "content": "a"}]}), "messages[0]"),
        (
            CHAT,
            json!({"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}),
            "messages[0]",
        ),
        (CHAT, json!({"stop": 3}), "stop"),
        (CHAT, json!({"max_tokens": -1}), "max_tokens"),
        (CHAT, json!({"functions": [{}]}), "functions"),
        (
            CHAT,
            json!({"response_format": {"type": "json_schema", "json_schema": {}}}),
            "response_format.json_schema.schema",
        ),
        (RESPONSES, json!({"input": null}), "input"),
        (RESPONSES, json!({"input": [3]}), "input[0]"),
        (RESPONSES, json!({"tools": [{"type": "function", "name": "a b"}]}), "tools[0]"),
        (RESPONSES, json!({"reasoning": {"effort": "huge"}}), "reasoning.effort"),
        (RESPONSES, json!({"background": true}), "background"),
        (RESPONSES, json!({"previous_response_id": "resp_gone"}), "previous_response_id"),
        (
            RESPONSES,
            json!({"input": [{"type": "item_reference", "id": "msg_gone"}]}),
            "input[0].id",
        ),
    ] {
        let answer = rig.post(path, with(path, fields)).await;
        assert_eq!((answer.status, &answer.json()["error"]["param"]), (400, &json!(param)));
    }
    for body in ["", "[]", "{\"input\":", &"[".repeat(100_000)] {
        let answer = send(rig.request(Method::POST, RESPONSES).body(body.to_owned())).await;
        assert_eq!(answer.error(), (400, "invalid_json".into()));
    }
    assert_eq!(rig.backend.request_count(), 0);
}

#[tokio::test]
async fn a_clients_own_compaction_passes_through_and_comes_once() {
    let checkpoint = || Script::new().compaction("opaque");
    let rig = Rig::new([checkpoint().cut(), checkpoint().completed()]);
    let input = json!([user("Hello"), {"type": "compaction_trigger"}]);
    let answer = rig.post(RESPONSES, json!({"input": input, "stream": true})).await;
    assert_eq!(rig.sent()["input"], input);
    assert_eq!(answer.of_type("response.output_item.done").len(), 1);
    assert_eq!(answer.last()["response"]["output"][0]["encrypted_content"], "opaque");
}

#[tokio::test]
async fn what_the_sdks_add_to_a_replys_items_is_not_sent_back() {
    let rig = Rig::new(Script::new().text("Hi"));
    let text = json!({"type": "output_text", "text": "null", "annotations": []});
    let message = json!({"type": "message", "role": "assistant", "content": [text]});
    let call = json!({"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"});
    let result = json!({"type": "function_call_output", "call_id": "c", "output": "1"});
    let clean = json!([message, call, result]);
    let mut input = clean.clone();
    input[0]["content"][0]["parsed"] = json!({"name": "bowline"});
    input[0]["content"][0]["logprobs"] = json!(null);
    input[0]["phase"] = json!(null);
    input[1]["async_"] = json!(null);
    input[1]["parsed_arguments"] = json!({});
    rig.post(RESPONSES, json!({"input": input})).await;
    assert_eq!(rig.sent()["input"], clean);
}

#[tokio::test]
async fn a_prewarm_or_half_an_emoji_is_refused_by_name_and_costs_no_request() {
    let rig = Rig::new(Script::new());
    for (body, words) in [
        (
            r#"{"input":"Hi","prompt_cache_options":{"prewarm":true}}"#,
            "`prompt_cache_options.prewarm`",
        ),
        (r#"{"input":"Hi \ud83d"}"#, "`input`: a string holds half of a surrogate pair"),
        (r#"{"input":"\ude00 Hi"}"#, "`input`: a string holds half of a surrogate pair"),
    ] {
        let answer = send(rig.request(reqwest::Method::POST, RESPONSES).body(body)).await;
        assert!(answer.status == 400 && answer.body.contains(words), "{}", answer.body);
    }
    assert_eq!(rig.backend.request_count(), 0);
}
