use holdfast_replay::{Backend, Matching};
use serde_json::{Value, json};

use crate::support::{connect, exchange, fixture, http};

const LOOP: &str = "tool-loop.holdfast.jsonl";

fn recorded(turn: usize) -> Value {
    fixture(LOOP).turns()[turn].request().unwrap().clone()
}

fn backend(matching: Matching) -> Backend {
    Backend::builder()
        .matching(matching)
        .ignore("input.*.call_id")
        .timing(false)
        .start(fixture(LOOP))
        .unwrap()
}

async fn send(backend: &Backend, request: &Value) -> String {
    let request = http().post(format!("{}/codex/responses", backend.url())).json(request);
    request.send().await.unwrap().text().await.unwrap()
}

#[tokio::test]
async fn a_delta_on_a_socket_matches_the_whole_request() {
    let backend = backend(Matching::InOrder);
    let mut socket = connect(&backend.url()).await.unwrap();
    exchange(&mut socket, recorded(0)).await;
    assert_eq!(backend.verify().unwrap_err().to_string(), "turns never asked for: 1");

    let mut delta = recorded(1);
    delta["previous_response_id"] = "resp_loop1".into();
    delta["prompt_cache_key"] = "new each run".into();
    delta["input"] =
        json!([{"type": "function_call_output", "call_id": "ignored", "output": "12:04"}]);
    exchange(&mut socket, delta).await;
    backend.verify().unwrap();
}

#[tokio::test]
async fn order_matters_only_if_asked() {
    for (matching, passes) in [(Matching::AnyOrder, true), (Matching::InOrder, false)] {
        let backend = backend(matching);
        assert_eq!(send(&backend, &recorded(1)).await.contains("resp_loop2"), passes);
        assert!(send(&backend, &recorded(0)).await.contains("resp_loop1"));
        assert_eq!(backend.verify().is_ok(), passes);
    }
}

#[tokio::test]
async fn drift_is_shown_against_the_nearest_turn_and_uses_none() {
    let backend = backend(Matching::AnyOrder);
    let mut request = recorded(1);
    request["input"][3]["output"] = format!("12:04{}", "潮".repeat(500)).into();
    request["temperature"] = 1.into();
    assert!(send(&backend, &request).await.contains("request_drifted"));
    let expected = format!(
        r#"request 1 differs from the recording:
  input.3.output
    recorded: "12:04"
    received: "12:04{}…
  temperature
    recorded: (absent)
    received: 1
turns never asked for: 2"#,
        "潮".repeat(74)
    );
    assert_eq!(format!("{:?}", backend.verify().unwrap_err()), expected);
}

#[tokio::test]
async fn a_request_past_the_end_fails_verification() {
    let backend = backend(Matching::Off);
    for _ in 0..3 {
        send(&backend, &json!({})).await;
    }
    assert_eq!(backend.verify().unwrap_err().to_string(), "request 3 came after the last turn");
}
