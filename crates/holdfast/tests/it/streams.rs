use std::time::{Duration, Instant};

use futures::StreamExt;
use holdfast::failure_normalizer::QuotaState;
use holdfast::*;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn field_fault_01_a_cut_before_output_is_retried_within_the_bound() {
    let cut = || Script::new().cut();
    assert_eq!(run([cut(), says("Hi")]).await, "text(Hi) stop requests=2");
    let thinking = Script::new().reasoning("Hm").end();
    assert_eq!(run([thinking, says("Hi")]).await, "text(Hi) stop requests=2");

    // `auto` has one repair on top: the other transport.
    for (transport, requests) in
        [(Transport::Sse, 3), (Transport::WebSocket, 3), (Transport::Auto, 4)]
    {
        let backend = Backend::answer_with(move |_| cut()).unwrap();
        let reply = client(&backend, transport).turn(Request::new("Hello")).reply().await;
        assert_eq!(
            (transcript(&reply).as_str(), backend.request_count()),
            ("error TRANSPORT", requests)
        );
    }
}

#[tokio::test]
async fn field_fault_02_a_cut_after_text_is_kept_and_never_replayed() {
    for ending in [Script::end, Script::cut] {
        let answers = [ending(Script::new().open_text("One two three")), says("Again")];
        assert_eq!(run(answers).await, "text(One two three) interrupted TRANSPORT requests=1");
    }
}

#[tokio::test]
async fn field_fault_03_a_cut_call_is_not_handed_over_stored_or_replayed() {
    let checking = || Script::new().text("Checking");
    for (answer, expected) in [
        (checking().open_call("shell", r#"{"cmd":"r"#).cut(), "error PARTIAL_RESPONSE"),
        (checking().tool_call("shell", "{}").cut(), "error PARTIAL_RESPONSE"),
        (checking().incomplete_call("shell", "{").incomplete("max_output_tokens"), "max-tokens"),
    ] {
        let (reply, requests) = run_request(Request::new("Hello"), [answer, says("Again")]).await;
        assert_eq!((transcript(&reply), requests), (format!("text(Checking) {expected}"), 1));
        assert!(reply.finish.items.iter().all(|item| item.tool_call().is_none()));
    }
}

#[tokio::test]
async fn field_fault_04_each_stage_of_silence_ends_and_is_retried_only_before_output() {
    for transport in [Transport::Sse, Transport::WebSocket] {
        for (stall, expected, requests) in [
            ("stall:headers", "error TIMEOUT", 3),
            ("stall:event:0", "error TIMEOUT", 3),
            ("stall:event:1", "error TIMEOUT", 3),
            ("stall:event:5", "text(Hi) interrupted TIMEOUT", 1),
        ] {
            let backend = Backend::answer_with(|_| says("Hi")).unwrap();
            backend.inject_always(fault(stall));
            let config = Config { idle_timeout_ms: 400, ..config(&backend, transport) };
            let reply =
                Client::new(&config, token()).unwrap().turn(Request::new("Hello")).reply().await;
            assert_eq!(
                (transcript(&reply).as_str(), reply.finish.requests),
                (expected, requests),
                "{stall}"
            );
        }
    }
}

#[tokio::test]
async fn field_fault_04_dropping_or_aborting_a_turn_closes_its_connection_at_any_stage() {
    for transport in [Transport::Sse, Transport::Auto] {
        for (stall, aborts) in
            [("stall:headers", false), ("stall:event:1", true), ("stall:event:5", false)]
        {
            let backend = Backend::start(says("Hi")).unwrap();
            backend.inject(fault(stall));
            let client = client(&backend, transport);
            let mut turn = client.turn(Request::new("Hello"));
            tokio::select! {
                _ = turn.by_ref().count() => panic!("the turn ended"),
                () = eventually("the request came", || backend.request_count() == 1) => {}
            }
            if aborts {
                turn.abort();
                assert_eq!(turn.reply().await.finish.reason, FinishReason::Aborted);
            } else {
                drop(turn);
            }
            eventually("the connection closed", || backend.open_connections() == 0).await;
        }
    }
}

#[tokio::test]
async fn field_fault_05_a_hollow_terminal_event_loses_nothing() {
    for output in [json!([]), json!(null)] {
        let answer =
            Script::new().text("Hi").tool_call("add", "{}").response_field("output", output);
        assert_eq!(run(answer).await, "text(Hi) call(add {}) tool-calls requests=1");
    }
}

#[tokio::test]
async fn field_fault_06_an_empty_reply_is_no_answer() {
    assert_eq!(run(Script::new()).await, "error EMPTY_RESPONSE requests=1");
}

#[tokio::test]
async fn field_fault_07_arguments_without_deltas_arrive_once() {
    let call = json!({"type": "function_call", "id": "fc_1", "call_id": "c", "name": "add", "arguments": "{\"a\":1}"});
    assert_eq!(run(Script::new().item(call)).await, r#"call(add {"a":1}) tool-calls requests=1"#);
}

#[tokio::test]
async fn field_fault_08_unknown_events_are_skipped_and_are_not_output() {
    let noisy = || {
        [
            "codex.response.metadata",
            "responsesapi.websocket_timing",
            "response.metadata",
            "keepalive",
            "new.thing",
        ]
        .into_iter()
        .fold(Script::new().rate_limits(1.0, 2.0, 3), |script, kind| {
            script.event(json!({"type": kind}))
        })
    };
    assert_eq!(
        run([noisy().cut(), noisy().text("Hi").completed()]).await,
        "text(Hi) stop requests=2"
    );
}

#[tokio::test]
async fn field_fault_09_the_status_decides_how_a_body_is_read() {
    assert_eq!(run(says("Hi").header("content-type", "")).await, "text(Hi) stop requests=1");
    assert_eq!(
        run(spent_quota().header("content-type", "text/event-stream")).await,
        "error QUOTA requests=1"
    );
}

#[tokio::test]
async fn field_fault_10_overload_inside_a_200_is_one_server_failure() {
    let overloaded = || Script::new().error("server_is_overloaded", "Try later");
    let answers = [
        overloaded().failed("server_is_overloaded", "Try later"),
        overloaded().end(),
        overloaded().cut(),
    ];
    assert_eq!(run(answers.clone()).await, "error SERVER requests=3");

    let backend = Backend::start(answers).unwrap();
    let client = client(&backend, Transport::Sse);
    client.turn(Request::new("Hello")).reply().await;
    assert_eq!(client.known().quota.state(std::time::SystemTime::now()), QuotaState::Unknown);
}

#[tokio::test]
async fn field_fault_16_a_spent_quota_costs_one_request_and_never_blocks_the_next() {
    let (reply, requests) = run_request(Request::new("Hello"), [spent_quota(), says("Hi")]).await;
    assert_eq!((transcript(&reply).as_str(), requests), ("error QUOTA", 1));
    assert!(reply.finish.reason.failure().unwrap().resets_at().is_some());

    let backend = Backend::start([spent_quota(), says("Hi")]).unwrap();
    let mut chat = Chat::new(&client(&backend, Transport::Auto), "a");
    chat.say("One").await;
    assert_eq!(chat.client.known().quota.state(std::time::SystemTime::now()).as_str(), "exhausted");
    assert_eq!(chat.say("Two").await.text, "Hi");
}

#[tokio::test]
async fn field_fault_17_a_throttle_waits_as_told_and_is_no_spent_quota() {
    let throttle = |wait: &str| {
        Answer::failure(429, r#"{"detail":"Rate limit exceeded"}"#).header("retry-after", wait)
    };
    let backend = Backend::start([throttle("1"), says("Hi")]).unwrap();
    let start = Instant::now();
    let reply = client(&backend, Transport::Auto).turn(Request::new("Hello")).reply().await;
    assert_eq!(reply.text, "Hi");
    assert!(start.elapsed() >= Duration::from_secs(1));
    // Past the cap, the caller is told in place of being kept waiting.
    assert_eq!(run([throttle("3600"), says("Hi")]).await, "error RATE_LIMIT requests=1");
}

#[tokio::test]
async fn field_fault_30_an_overflow_inside_a_200_is_not_retried() {
    let overflow = Script::new().error("context_length_exceeded", "Too long").end();
    assert_eq!(run([overflow, says("Hi")]).await, "error CONTEXT_WINDOW_EXCEEDED requests=1");
}

#[tokio::test]
async fn a_damaged_event_is_a_failure_that_keeps_the_text() {
    let damaged = Script::new()
        .open_text("So far")
        .event(r#"{"type":"response.output_text.delta","delta":7}"#);
    assert_eq!(run(damaged).await, "text(So far) interrupted TRANSPORT requests=1");
}

#[tokio::test]
async fn an_event_over_the_limit_ends_the_turn_and_keeps_the_text() {
    let huge =
        format!(r#"{{"type":"new.thing","blob":"{}"}}"#, "x".repeat(protocol::MAX_EVENT_BYTES));
    let answer = Script::new().open_text("So far").event(huge).completed();
    for transport in [Transport::Sse, Transport::WebSocket] {
        let backend = Backend::start(answer.clone()).unwrap();
        let config = Config { compression: false, ..config(&backend, transport) };
        let reply =
            Client::new(&config, token()).unwrap().turn(Request::new("Hello")).reply().await;
        assert_eq!(reply.text, "So far");
        assert_eq!(
            reply.finish.reason.failure().unwrap().cause(),
            Cause::ReplyTooLarge,
            "{transport}"
        );
    }
}

#[tokio::test]
async fn structured_output_that_is_cut_is_an_error() {
    let schema = serde_json::value::to_raw_value(&json!({"type": "object"})).unwrap();
    let schema = Some(Schema { name: "out".into(), schema, strict: true });
    let request = Request { schema, ..Request::new("Hello") };
    let (reply, _) = run_request(request, Script::new().open_text("{").cut()).await;
    assert_eq!(transcript(&reply), "text({) error PARTIAL_RESPONSE");
}
