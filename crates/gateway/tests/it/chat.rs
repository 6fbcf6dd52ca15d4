use holdfast_replay::Script;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_stream_has_a_role_then_text_then_whole_calls_then_usage() {
    let script = Script::new().text("Say \"é\"\n").tool_call("add", r#"{"a":1}"#);
    let rig = Rig::new(script.custom_call("patch", "***").usage(10, 4, 5, 2));
    let mut body = hello(CHAT, true);
    body["stream_options"] = json!({"include_usage": true});
    let answer = rig.post(CHAT, body).await;
    assert_eq!(answer.all("/choices/0/delta/role"), ["assistant"]);
    assert_eq!(answer.text(), "Say \"é\"\n");
    let calls = answer.all("/choices/0/delta/tool_calls/0");
    assert_eq!(calls[0]["function"], json!({"name": "add", "arguments": r#"{"a":1}"#}));
    assert_eq!((&calls[1]["index"], &calls[1]["custom"]["input"]), (&json!(1), &json!("***")));
    assert_eq!(answer.all("/choices/0/finish_reason"), ["tool_calls"]);
    let usage = &answer.last()["usage"];
    assert_eq!([&usage["total_tokens"], &usage["prompt_tokens_details"]["cached_tokens"]], [15, 4]);
    assert!(answer.body.ends_with("data: [DONE]\n\n"));
}

#[tokio::test]
async fn a_stop_sequence_ends_the_text_however_it_is_split() {
    let text: Vec<char> = "né EN then END more".chars().collect();
    for size in 1..=text.len() {
        let deltas = text.chunks(size).map(String::from_iter);
        let turn = Script::new().deltas(deltas).tool_call("late", "{}").completed();
        let rig = Rig::new([turn.clone(), turn.clone(), turn]);
        let ask = |stream, stop| {
            let mut body = hello(CHAT, stream);
            body["stop"] = stop;
            rig.post(CHAT, body)
        };
        let streamed = ask(true, json!(["then END m", "END"])).await;
        assert_eq!(streamed.text(), "né EN then ");
        assert_eq!(streamed.all("/choices/0/finish_reason"), ["stop"]);
        assert!(!streamed.body.contains("late"));
        let whole = ask(false, json!("END")).await.json();
        assert_eq!(whole["choices"][0]["message"]["content"], "né EN then ");
        assert_eq!(ask(true, json!("more!")).await.text(), "né EN then END more");
    }
}

#[tokio::test]
async fn a_call_cut_off_by_the_output_limit_is_withheld() {
    let turn = Script::new().incomplete_call("add", "{\"a").incomplete("max_output_tokens");
    let rig = Rig::new([turn.clone(), turn]);
    for stream in [true, false] {
        let body = rig.ask(CHAT, stream).await.body;
        assert!(body.contains(r#""finish_reason":"length""#) && !body.contains("tool_calls"));
    }
}

#[tokio::test]
async fn field_fault_02_a_cut_after_text_is_an_error_after_the_text() {
    let rig = Rig::new(Script::new().open_text("Half a rep").cut());
    let answer = rig.ask(CHAT, true).await;
    assert_eq!(answer.text(), "Half a rep");
    assert_eq!(answer.last()["error"]["code"], "connection_failed");
    assert!(answer.all("/choices/0/finish_reason").is_empty() && !answer.body.contains("[DONE]"));
}

#[tokio::test]
async fn reasoning_summaries_are_set_apart_by_a_blank_line() {
    let turn = Script::new().reasoning("**One** a").reasoning("**Two** b").text("Hi").completed();
    let rig = Rig::new([turn.clone(), turn]);
    let deltas = rig.ask(CHAT, true).await.all("/choices/0/delta/reasoning_content");
    let streamed: String = deltas.iter().map(|it| it.as_str().unwrap()).collect();
    assert_eq!(streamed, "**One** a\n\n**Two** b");
    let whole = rig.ask(CHAT, false).await.json();
    assert_eq!(whole["choices"][0]["message"]["reasoning_content"], streamed);
}
