use std::time::{Duration, SystemTime, UNIX_EPOCH};

use holdfast_failure_normalizer::{Code, Evidence};
use serde_json::json;

use crate::{http, message};

fn at(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(seconds)
}

#[test]
fn facts_come_only_from_the_envelope_that_proves_the_class() {
    let other = json!({"status": 503, "request_id": "other", "resets_at": 1_800_000_000});
    let proof = json!({"error": {"type": "usage_limit_reached"}});
    for text in [format!("first {other} then {proof}"), format!("first {proof} then {other}")] {
        let failure = message(&text);
        assert_eq!(failure.code(), Code::Quota);
        assert_eq!(
            (failure.status(), failure.request_id(), failure.resets_at()),
            (None, None, None)
        );
    }
}

#[test]
fn a_reset_is_seconds_milliseconds_or_a_date_with_an_offset() {
    for (written, expected) in [
        (json!(1_800_000_000), Some(at(1_800_000_000))),
        (json!("1800000000000"), Some(at(1_800_000_000))),
        (json!("2027-01-15T16:00:00+08:00"), Some(at(1_800_000_000))),
        (json!("2027-01-15T16:00:00"), None),
        (json!(3600), None),
        (json!(-1), None),
        (json!(1e300), None),
    ] {
        let body = json!({"error": {"type": "usage_limit_reached", "resets_at": written}});
        assert_eq!(http(429, &body.to_string()).resets_at(), expected, "{written}");
    }
    let sentence = "You exceeded the weekly quota. It will reset at 2027-01-15 16:00:00 +0800 CST.";
    assert_eq!(message(sentence).resets_at(), Some(at(1_800_000_000)));
}

#[test]
fn without_a_stated_reset_the_spent_window_tells() {
    let headers = [
        ("X-Codex-Primary-Used-Percent", "12"),
        ("X-Codex-Primary-Reset-At", "1800000000"),
        ("X-Codex-Secondary-Used-Percent", "100.0"),
        ("X-Codex-Secondary-Reset-At", "1800400000"),
    ];
    let failure = Evidence::http(429, headers, r#"{"error":{"type":"usage_limit_reached"}}"#);
    assert_eq!(failure.classify().resets_at(), Some(at(1_800_400_000)));
}

#[test]
fn a_wait_comes_from_the_most_exact_source() {
    let wait = |headers: &[(&str, &str)], body: &str| {
        let failure = Evidence::http(429, headers.to_vec(), body).classify_at(at(1_800_000_000));
        failure.retry_after().map(|wait| wait.as_millis())
    };
    assert_eq!(wait(&[("retry-after", "9"), ("retry-after-ms", "250")], ""), Some(250));
    assert_eq!(wait(&[("Retry-After", "Fri, 15 Jan 2027 08:00:07 GMT")], ""), Some(7000));
    assert_eq!(wait(&[], "Please try again in 2.5s. Thanks"), Some(2500));
    assert_eq!(wait(&[], "try again in 20 seconds"), Some(20_000));
    assert_eq!(wait(&[("retry-after", "-1")], ""), None);
    assert_eq!(wait(&[], ""), None);
}

#[test]
fn a_request_id_is_plain_or_absent() {
    let id = |value: &str| Evidence::http(500, [("x-request-id", value)], "").classify();
    assert_eq!(id("req_1:a.b-c").request_id(), Some("req_1:a.b-c"));
    assert_eq!(id("a b").request_id(), None);
    assert_eq!(id(&"a".repeat(129)).request_id(), None);
}

#[test]
fn the_refused_field_is_named() {
    let failure = http(400, r#"{"detail":"Unsupported parameter: 'temperature'."}"#);
    assert_eq!(failure.param(), Some("temperature"));
}

#[test]
fn quota_and_transport_failures_repeat_no_provider_text() {
    for text in ["usage limit reached, marker", "WebSocket closed 1011 marker"] {
        assert!(!format!("{:?}", message(text)).contains("marker"));
    }
}

#[test]
fn a_reason_keeps_its_sense_and_loses_secrets_and_control_codes() {
    let text = "Bad \u{1b}[2Jfield\r\n'x': Bearer Ab1 eyJa.b.c sk-live-1 refresh_token=Zz9 left";
    assert_eq!(
        http(400, text).reason(),
        Some(
            "Bad [2Jfield 'x': Bearer [redacted] [redacted] [redacted] refresh_token=[redacted] left"
        )
    );
}

#[test]
fn evidence_past_the_limits_is_not_read() {
    let proof = r#"{"error":{"code":"insufficient_quota"}}"#;
    assert_eq!(message(&format!("{}{proof}", "x ".repeat(32_768))).code(), Code::Unknown);
    assert_eq!(message(&format!("{} {proof}", r#"{"a":1} "#.repeat(15))).code(), Code::Quota);
    assert_eq!(message(&format!("{} {proof}", r#"{"a":1} "#.repeat(16))).code(), Code::Unknown);
}

#[test]
fn a_failed_response_is_read_whatever_it_echoes() {
    let response = json!({"a": "x".repeat(100_000), "error": {"code": "insufficient_quota"}});
    let event = json!({"type": "response.failed", "response": response});
    assert_eq!(Evidence::event(event.to_string()).classify().code(), Code::Quota);
}
