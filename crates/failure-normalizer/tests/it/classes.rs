use holdfast_failure_normalizer::Cause::{self, *};
use holdfast_failure_normalizer::Evidence;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{http, message};

#[track_caller]
fn check<T: std::fmt::Debug>(cases: &[(T, Cause)], classify: impl Fn(&T) -> Cause) {
    let wrong = cases.iter().map(|(case, cause)| (case, *cause, classify(case)));
    let wrong: Vec<_> = wrong.filter(|(_, expected, found)| expected != found).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn codes_are_read_by_their_words_in_any_spelling() {
    let cases = [
        ("usage_limit_reached", UsageLimit),
        ("AccountQuotaExceeded", UsageLimit),
        ("subscription_sharing_usage_limit_exceeded", UsageLimit),
        ("organization_spend_limit_exceeded", NoAllowance),
        ("credit-balance-exhausted", NoAllowance),
        ("workspace_member_credits_depleted", NoAllowance),
        ("RATE_LIMIT_EXCEEDED", Throttled),
        ("slow_down", Throttled),
        ("context_too_large", ContextOverflow),
        ("bio_policy", PolicyViolation),
        ("some_future_policy", PolicyViolation),
        ("misalignment_policy_violation", PolicyViolation),
        ("invalid_prompt", InvalidPrompt),
        ("invalid_api_key", TokenRejected),
        ("refresh_token_invalidated", GrantRejected),
        ("invalid_workspace_selected", AccessDenied),
        ("model_not_found", ModelUnavailable),
        ("unsupported_value", BadRequest),
        ("unknown_parameter", UnsupportedParameter),
        ("invalid_image_url", InvalidImage),
        ("invalid_encrypted_content", UnreadableContent),
        ("previous_response_not_found", StaleContinuation),
        ("websocket_connection_limit_reached", SocketExpired),
        ("server_is_overloaded", Overloaded),
        ("STREAM_CLOSED", Cut),
        ("never_seen_before", Unknown),
    ];
    check(&cases, |code| {
        Evidence::event(json!({"type": "error", "code": code}).to_string()).classify().cause()
    });
}

#[test]
fn sentences_are_read_by_their_meaning() {
    let cases = [
        ("Your weekly limit has been used up for now", UsageLimit),
        ("429 Too Many Requests: this team exhausted its usage cap", UsageLimit),
        ("Provider said \"your quota is exceeded\"", UsageLimit),
        ("Error: Credit balance is too low", NoAllowance),
        ("You have hit your ChatGPT usage limit (team plan).", AmbiguousLimit),
        ("Quota exceeded for requests per minute", Throttled),
        ("You are sending requests too quickly", Throttled),
        ("HTTP 429", Throttled),
        ("This model's maximum context length is 8 tokens", ContextOverflow),
        ("prompt is too long: 401000 tokens", ContextOverflow),
        ("context token limit exceeded", ContextOverflow),
        ("The model `x-9` does not exist or you do not have access to it", ModelUnavailable),
        ("Unsupported value: 'none' is not supported with the 'x-9' model", BadRequest),
        ("The model is temporarily unavailable", Overloaded),
        ("We're under heavy load", Overloaded),
        ("Rejected by the safety system", PolicyViolation),
        ("Your account has been suspended", AccessDenied),
        ("The bearer token was revoked", TokenRejected),
        ("unable to verify the first certificate", UntrustedCertificate),
        ("client error (Connect): tunnel error: proxy authorization required", ProxyRefused),
        ("error connecting to socks proxy: SOCKS error: credentials not accepted", ProxyRefused),
        (
            "error connecting to socks proxy: SOCKS error: failed to create underlying connection",
            Cut,
        ),
        ("WebSocket closed 1008 policy violation", Cut),
        ("read ECONNRESET", Cut),
        ("socket hang up", Cut),
        ("getaddrinfo ENOTFOUND example.invalid", Unreachable),
        ("deadline exceeded", ReplyTimeout),
        ("unexpected status 403 Forbidden: <html><p>rate limit</p></html>", EdgeBlocked),
        ("Disk quota exceeded (os error 122)", Unknown),
        ("usage limit not reached", Unknown),
        ("job 77-429-b lost 503 rows", Unknown),
        ("", Unknown),
    ];
    check(&cases, |text| message(text).cause());
}

#[test]
fn a_code_outranks_text_and_text_outranks_status() {
    let cases = [
        (
            (429, r#"{"error":{"code":"rate_limit_exceeded","message":"usage limit reached"}}"#),
            Throttled,
        ),
        (
            (500, r#"{"error":{"code":"context_length_exceeded","message":"overloaded"}}"#),
            ContextOverflow,
        ),
        ((429, r#"{"detail":"Your monthly limit was reached"}"#), UsageLimit),
        (
            (
                502,
                r#"{"error":{"type":"server_error","message":"up: {\"error\":{\"code\":\"insufficient_quota\"}}"}}"#,
            ),
            UsageLimit,
        ),
        ((503, "the connection was reset"), Overloaded),
        ((503, r#"{"error":{"code":"slow_down"}}"#), Overloaded),
        ((401, r#"{"error":{"type":"invalid_request_error"}}"#), TokenRejected),
        ((403, "<!doctype html><title>Sign in again</title>"), EdgeBlocked),
        ((302, ""), EdgeBlocked),
    ];
    check(&cases, |(status, body)| http(*status, body).cause());
}

#[test]
fn an_echo_of_the_request_is_not_evidence() {
    let cases = [
        (r#"{"detail":"No handler for 'usage limit reached'"}"#, BadRequest),
        (r#"{"detail":"Tool check_quota_exceeded is duplicated"}"#, BadRequest),
        (
            r#"{"error":{"param":"tools","message":"bad: {\"code\":\"insufficient_quota\"}"}}"#,
            BadRequest,
        ),
    ];
    check(&cases, |body| http(400, body).cause());
}

#[test]
#[ignore = "needs HOLDFAST_CORPUS"]
fn every_case_of_the_corpus_gets_its_label() {
    let corpus = std::path::PathBuf::from(std::env::var_os("HOLDFAST_CORPUS").unwrap());
    let cases = std::fs::read_to_string(corpus.join("failures.jsonl")).unwrap();
    assert_ne!(cases.lines().count(), 0);
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let body = case["body"].as_str().unwrap();
        let headers = case["headers"].as_object().unwrap();
        let headers = headers.iter().map(|(name, value)| (name, value.as_str().unwrap()));
        let failure = match case["status"].as_u64() {
            Some(status) => Evidence::http(status as u16, headers, body).classify(),
            None => message(body),
        };
        let found = json!([failure.code(), failure.is_transient()]);
        assert_eq!(found, json!([case["code"], case["retry"]]), "{}", case["name"]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_gives_one_short_printable_line(
        text in r#"([{}"':\\ .\x00-\x1fİé東]|"error"|"message"|request id |try again in |resets at |<html|[0-9]{1,14}|server error){0,60}"#
    ) {
        let shown = message(&text).to_string();
        prop_assert!(shown.chars().count() < 600 && !shown.contains(char::is_control));
    }
}
