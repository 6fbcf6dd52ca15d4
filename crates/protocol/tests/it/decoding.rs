use bytes::Bytes;
use holdfast_protocol::*;
use holdfast_types::{Cause, RateLimits, Window};
use serde_json::{Value, json};

fn decode(events: &[Value]) -> (Vec<EventRole>, Vec<Chunk>) {
    let mut decoder = Decoder::default();
    let mut role = |event: &Value| decoder.handle_event(Bytes::from(event.to_string()).into());
    let roles = events.iter().map(|event| role(event).unwrap().role).collect();
    (roles, std::iter::from_fn(|| decoder.poll_chunk()).collect())
}

fn deltas(events: &[Value]) -> Vec<String> {
    let deltas = decode(events).1.into_iter().filter_map(|chunk| match chunk {
        Chunk::TextDelta { index, text } => Some(format!("text{index}:{text}")),
        Chunk::RefusalDelta { index, text } => Some(format!("refusal{index}:{text}")),
        Chunk::ToolCallDelta { index, text } => Some(format!("call{index}:{text}")),
        _ => None,
    });
    deltas.collect()
}

fn call(stage: &str, at: usize, arguments: &str) -> Value {
    let item = json!({"type": "function_call", "call_id": format!("c{at}"), "name": "f", "arguments": arguments});
    json!({"type": format!("response.output_item.{stage}"), "output_index": at, "item": item})
}

fn arguments(at: usize, delta: &str) -> Value {
    json!({"type": "response.function_call_arguments.delta", "output_index": at, "delta": delta})
}

#[test]
fn interleaved_calls_get_their_arguments_once_with_all_some_or_no_deltas() {
    let events = [
        call("added", 0, ""),
        call("added", 1, ""),
        arguments(1, "[1"),
        arguments(0, "[0]"),
        call("done", 0, "[0]"),
        call("done", 1, "[1]"),
        call("done", 2, "[2]"),
    ];
    assert_eq!(deltas(&events), ["call1:[1", "call0:[0]", "call1:]", "call2:[2]"]);
}

#[test]
fn items_that_only_the_terminal_event_lists_are_delivered() {
    let content =
        json!([{"type": "output_text", "text": "a"}, {"type": "refusal", "refusal": "b"}]);
    let message = json!({"type": "message", "role": "assistant", "content": content});
    let response = json!({"output": [call("done", 0, "{}")["item"], message]});
    let events =
        [call("done", 0, "{}"), json!({"type": "response.completed", "response": response})];
    assert_eq!(deltas(&events), ["call0:{}", "text1:a", "refusal1:b"]);
}

#[test]
fn an_unknown_item_keeps_its_bytes() {
    let item = r#"{"z": 1.50, "type":"future_call", "id":7, "content":[1], "name":{"a":"\u00e9"}}"#;
    let mut decoder = Decoder::default();
    let event = format!(r#"{{"type":"response.output_item.done","item":{item}}}"#);
    decoder.handle_event(Bytes::from(event).into()).unwrap();
    let end = std::iter::from_fn(|| decoder.poll_chunk()).last();
    assert!(matches!(end, Some(Chunk::BlockEnd { item: Some(kept), .. }) if kept.json() == item));
}

#[test]
fn an_unknown_event_is_skipped_whatever_its_fields_hold() {
    let events = [
        json!({"type": "response.future.delta", "delta": {"a": 1}, "output_index": "x"}),
        json!({"type": "responsesapi.websocket_timing", "response": 3}),
    ];
    assert_eq!(decode(&events), (vec![EventRole::Private; 2], vec![]));
}

#[test]
fn an_event_that_should_parse_and_does_not_is_a_failure() {
    let events: [&[u8]; 7] = [
        br#"{"type":"response.output_text.delta","delta":7}"#,
        br#"{"type":"response.output_text.delta"}"#,
        b"{\"type\":\"response.output_text.delta\",\"delta\":\"\xff\"}",
        br#"{"type":"response.output_item.done","item":{"type":"function_call"}}"#,
        br#"{"type":"response.completed","response":{"usage":"none"}}"#,
        br#"{"type":"response.outp"#,
        b"{}",
    ];
    for event in events {
        let result = Decoder::default().handle_event(Bytes::from(event).into());
        assert_eq!(result.unwrap_err().cause(), Cause::MalformedEvent);
    }
}

#[test]
fn each_event_is_given_its_role() {
    use EventRole::*;
    let events = [
        json!({"type": "keepalive"}),
        json!({"type": "response.created"}),
        call("added", 0, ""),
        json!({"type": "response.function_call_arguments.done", "output_index": 0}),
        call("done", 0, "{}"),
        json!({"error": {"code": "x"}}),
        json!({"type": "response.done", "response": {"status": "failed"}}),
        json!({"type": "response.completed"}),
    ];
    assert_eq!(
        decode(&events).0,
        [Private, Opening, Content, CallDone, CallDone, Error, Error, Terminal]
    );
}

#[test]
fn headers_events_and_the_usage_endpoint_give_the_same_windows() {
    let headers = [
        ("x-codex-primary-used-percent", "62.5"),
        ("x-codex-primary-window-minutes", "10080"),
        ("x-codex-primary-reset-at", "1800000000"),
        ("x-codex-secondary-used-percent", "0"),
        ("x-codex-secondary-window-minutes", "0"),
    ];
    let mut decoder = Decoder::default();
    decoder.handle_headers(headers);
    let Some(Chunk::RateLimits(limits)) = decoder.poll_chunk() else { panic!("no limits") };
    let limits: RateLimits = *limits;
    let week = Window { used_percent: 62.5, minutes: Some(10_080), resets_at: Some(1_800_000_000) };
    assert_eq!(limits.limits[0].windows, [week]);

    let window =
        json!({"used_percent": 62.5, "limit_window_seconds": 604_800, "reset_at": 1_800_000_000});
    let usage = json!({"rate_limit": {"primary_window": window, "secondary_window": null}});
    assert_eq!(limits_from_usage(&usage.to_string()).as_ref(), Some(&limits));

    let window = json!({"used_percent": 62.5, "window_minutes": 10_080, "reset_at": 1_800_000_000});
    let event = json!({"type": "codex.rate_limits", "rate_limits": {"primary": window}});
    assert_eq!(decode(&[event]).1, [Chunk::RateLimits(Box::new(limits))]);
}
