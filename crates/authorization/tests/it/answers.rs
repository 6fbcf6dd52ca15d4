use std::time::Duration;

use holdfast_authorization::*;
use holdfast_types::{Cause, Locale};
use serde_json::json;
use wiremock::matchers::{any, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::*;

const PLANTED: &str = "planted-refresh-token";
const CHALLENGE: &str = "<!DOCTYPE html><html><title>Just a moment...</title></html>";

fn answer(status: u16, body: impl ToString) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_string(body.to_string())
}

fn coded(status: u16, code: &str) -> ResponseTemplate {
    answer(status, json!({"error": {"code": code, "message": format!("about {PLANTED}")}}))
}

async fn signed_in(answer: ResponseTemplate) -> (MockServer, Bridge, CredentialStore) {
    let server = MockServer::start().await;
    Mock::given(any()).respond_with(answer).mount(&server).await;
    let (bridge, store) = bridge_to(&server.uri());
    store_expired(&store, PLANTED).await;
    (server, bridge, store)
}

/// Why one refresh failed, once it is known to have cost one request and kept the grant.
async fn passing_fault(answer: ResponseTemplate) -> Cause {
    let (server, _, store) = signed_in(answer).await;
    let error = store.access_token().await.err().unwrap();
    let shown = format!("{error} {error:?} {}", error.message(Locale::Chinese));
    assert!(!shown.contains(PLANTED) && !shown.contains("html"), "{shown}");
    assert_eq!(server.received_requests().await.unwrap().len(), 1);
    assert!(is_signed_in(&store).await);
    let StoreError::Refresh(failure) = error else { panic!("{error:?}") };
    failure.cause()
}

#[tokio::test]
async fn only_an_explicit_rejection_asks_for_a_new_sign_in() {
    for rejection in [
        coded(401, "refresh_token_reused"),
        coded(400, "refresh_token_expired"),
        coded(403, "refresh_token_invalidated"),
        answer(400, json!({"error": "invalid_grant"})),
        answer(401, ""),
    ] {
        let (server, _, store) = signed_in(rejection).await;
        for _ in 0..2 {
            assert_eq!(store.access_token().await.err(), Some(StoreError::Rejected));
        }
        assert_eq!(server.received_requests().await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn field_fault_19_a_blip_keeps_the_grant() {
    assert_eq!(passing_fault(coded(429, "rate_limit_exceeded")).await, Cause::Throttled);
    for blip in [
        answer(503, ""),
        coded(500, "invalid_grant"),
        coded(400, "invalid_request"),
        answer(200, "{}"),
        answer(200, "x".repeat(1 << 20)),
        answer(307, "").insert_header("location", "/elsewhere"),
    ] {
        assert_ne!(passing_fault(blip).await.code(), holdfast_types::Code::Auth);
    }
}

#[tokio::test]
async fn field_fault_19_silence_keeps_the_grant_and_names_the_route() {
    let (_server, _, store) = signed_in(answer(200, "").set_delay(Duration::from_mins(5))).await;
    tokio::time::pause();
    let Some(StoreError::Refresh(failure)) = store.access_token().await.err() else { panic!() };
    assert_eq!((failure.code(), failure.route()), (holdfast_types::Code::Timeout, Some("direct")));
    assert!(is_signed_in(&store).await);
}

#[tokio::test]
async fn field_fault_22_an_edge_page_is_no_rejection() {
    for status in [401, 403] {
        assert_eq!(passing_fault(answer(status, CHALLENGE)).await, Cause::EdgeBlocked);
    }
}

#[tokio::test]
async fn an_odd_field_does_not_cost_the_rotated_token() {
    let body = json!({"access_token": "new", "refresh_token": "next", "id_token": 7, "expires_in": "3600"});
    let (_server, _, store) = signed_in(answer(200, body)).await;
    assert_eq!(store.access_token().await.unwrap().expose(), "new");
    assert_eq!(store.sign_out().await.unwrap().unwrap().refresh_token().expose(), "next");
}

#[tokio::test]
async fn sign_out_deletes_the_grant_though_revoking_fails() {
    for failure in [coded(500, "server_error"), answer(403, CHALLENGE), answer(200, CHALLENGE)] {
        let (_server, bridge, store) = signed_in(failure).await;
        assert!(matches!(bridge.sign_out().await, Ok(SignOut::NotRevoked(_))));
        assert_eq!(store.status().await, Ok(Status::SignedOut));
    }
}

async fn device_sign_in(start: ResponseTemplate, polls: Vec<ResponseTemplate>) -> Progress {
    let server = MockServer::start().await;
    let tokens = answer(200, json!({"access_token": "a", "refresh_token": "r"}));
    let steps = [("/api/accounts/deviceauth/usercode", start), ("/oauth/token", tokens)];
    let polls = polls.into_iter().map(|poll| ("/api/accounts/deviceauth/token", poll));
    for (at, answer) in steps.into_iter().chain(polls) {
        Mock::given(path(at)).respond_with(answer).up_to_n_times(1).mount(&server).await;
    }
    let (bridge, _) = bridge_to(&server.uri());
    let attempt = bridge.start(Method::Device).unwrap();
    outcome(&bridge, attempt).await;
    bridge.observe(attempt, 0).await.unwrap()
}

fn started(user_code: &str) -> ResponseTemplate {
    answer(200, json!({"device_auth_id": "d", "user_code": user_code, "interval": 0}))
}

#[tokio::test]
async fn a_device_poll_waits_out_pending_answers_and_a_blip() {
    let approved = answer(200, json!({"authorization_code": "c", "code_verifier": "v"}));
    let polls = vec![answer(404, ""), answer(503, ""), approved];
    let progress = device_sign_in(started("AB-12"), polls).await;
    assert_eq!(progress.events[1..], [Event::Notice { notice: Notice::IssuerUnsteady }]);
    assert_eq!(progress.outcome, Some(Outcome::Authorized));
}

#[tokio::test]
async fn a_device_sign_in_says_why_it_ended() {
    for (start, poll, error) in [
        (answer(404, ""), answer(403, ""), Error::DeviceDisabled),
        (started("A"), coded(400, "access_denied"), Error::Denied),
        (started("A"), coded(400, "expired_token"), Error::Expired),
    ] {
        assert_eq!(device_sign_in(start, vec![poll]).await.outcome, Some(Outcome::Failed(error)));
    }
    let blocked = device_sign_in(started("A"), vec![answer(403, CHALLENGE)]).await.outcome;
    assert!(
        matches!(blocked, Some(Outcome::Failed(Error::Issuer(it))) if it.cause() == Cause::EdgeBlocked)
    );
}

#[tokio::test]
async fn a_user_code_that_is_not_plain_is_never_shown() {
    for code in ["\u{1b}[2J", "<b>", &"A".repeat(33)] {
        let progress = device_sign_in(started(code), Vec::new()).await;
        assert!(progress.events.is_empty());
        assert!(matches!(progress.outcome, Some(Outcome::Failed(Error::Issuer(_)))));
    }
}
