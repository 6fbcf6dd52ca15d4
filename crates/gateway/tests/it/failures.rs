use std::time::Duration;

use holdfast::Transport;
use holdfast_gateway::Settings;
use holdfast_replay::{Fault, Position, Script, Turn};

use crate::support::*;

const QUOTA: &str = r#"{"error":{"type":"usage_limit_reached","resets_in_seconds":7200}}"#;

#[tokio::test]
async fn a_failure_before_content_has_its_own_status_and_is_not_to_be_repeated() {
    let inside = |code| Script::new().failed(code, "No.");
    for (turn, status, code, requests) in [
        (Turn::failure(429, QUOTA), 429, "insufficient_quota", 1),
        (Turn::failure(429, "").header("retry-after", "600"), 429, "rate_limit_exceeded", 1),
        (Turn::failure(500, ""), 502, "server_error", 3),
        (Turn::failure(401, ""), 401, "not_signed_in", 1),
        (Turn::failure(404, r#"{"detail":"Model not found"}"#), 404, "model_not_found", 1),
        (inside("context_length_exceeded"), 400, "context_length_exceeded", 1),
        (inside("server_is_overloaded"), 503, "server_is_overloaded", 3),
        (inside("cyber_policy"), 400, "invalid_prompt", 1),
        (Script::new().open_text("").cut(), 502, "connection_failed", 3),
    ] {
        for (path, stream) in [(CHAT, true), (CHAT, false), (RESPONSES, true), (RESPONSES, false)] {
            let rig = Rig::with(vec![turn.clone(); 3], Transport::Sse, Settings::default());
            let answer = rig.ask(path, stream).await;
            assert_eq!(answer.error(), (status, code.into()));
            assert_eq!(answer.header("x-should-retry"), "false");
            assert_eq!(rig.backend.request_count(), requests, "{code}");
            if status == 429 {
                assert!(
                    (600..=7201).contains(&answer.header("retry-after").parse::<u32>().unwrap())
                );
            }
        }
    }
}

#[tokio::test]
async fn a_request_that_does_not_stream_is_retried_wherever_it_broke() {
    for path in [CHAT, RESPONSES] {
        let rig = Rig::new(Script::new().text("Whole").tool_call("add", "{}"));
        rig.backend.inject(Fault::Cut(Position::Percent(90)));
        let answer = rig.ask(path, false).await;
        assert_eq!((answer.status, answer.body.matches("Whole").count()), (200, 1));
        assert_eq!(rig.backend.request_count(), 2);
    }
}

#[tokio::test]
async fn a_keep_alive_commits_a_slow_stream_and_its_failure_comes_inside() {
    let slow = Script::new().pause(Duration::from_millis(300)).failed("insufficient_quota", "No.");
    let settings = settings(|it| it.keep_alive = Duration::from_millis(20));
    let rig = Rig::with([slow.clone(), slow], Transport::Sse, settings);
    for (path, pointer) in [(CHAT, "/error/code"), (RESPONSES, "/response/error/code")] {
        let answer = rig.ask(path, true).await;
        assert!(answer.status == 200 && answer.body.starts_with(": keep-alive\n\n"));
        assert_eq!(answer.all(pointer), ["insufficient_quota"]);
    }
}

#[tokio::test]
async fn promise_1_and_2_hold_at_every_cut_in_both_apis() {
    let script = Script::new().reasoning("Let me see").text("One two three").tool_call("add", "{}");
    let turn = script.completed();
    for at in 0..turn.events().count() {
        for (transport, path) in TRANSPORTS.into_iter().flat_map(|it| [(it, CHAT), (it, RESPONSES)])
        {
            let rig = Rig::with(turn.clone(), transport, Settings::default());
            rig.backend.inject(Fault::Cut(Position::Event(at)));
            let answer = rig.ask(path, true).await;
            let had_come = turn.events().take(at).map(|it| serde_json::from_slice(it).unwrap());
            let had_come: String = had_come
                .filter(|it: &serde_json::Value| it["type"] == "response.output_text.delta")
                .map(|it| it["delta"].as_str().unwrap().to_owned())
                .collect();
            let is_whole = had_come.is_empty();
            let has = |marks: [&str; 2]| marks.iter().any(|mark| answer.body.contains(mark));
            assert_eq!(rig.backend.request_count(), if is_whole { 2 } else { 1 }, "{at}");
            assert_eq!(answer.text(), if is_whole { "One two three" } else { &had_come });
            assert_eq!(has(["[DONE]", "response.completed"]), is_whole, "{at}");
            assert_eq!(has(["\"tool_calls\":[", "arguments.done"]), is_whole, "{at}");
        }
    }
}
