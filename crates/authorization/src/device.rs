//! Sign-in by device code. It is not RFC 8628: bodies are JSON, a pending poll is a 403 or a 404,
//! and success gives a code and a verifier, which are then exchanged.

use std::time::Duration;

use holdfast_credential_store::Grant;
use holdfast_types::Failure;
use reqwest::StatusCode;
use serde_json::json;

use crate::attempt::Attempt;
use crate::issuer::CLIENT_ID;
use crate::reply::Reply;
use crate::{Error, Event, Issuer, Notice};

/// RFC 8628's default interval, and its step for `slow_down`.
const INTERVAL_STEP: Duration = Duration::from_secs(5);
const MIN_INTERVAL: Duration = Duration::from_secs(1);
const MAX_INTERVAL: Duration = Duration::from_secs(60);
/// Rides out a change of network without hiding an outage for 15 minutes.
const MAX_FAULTS_IN_A_ROW: u32 = 5;
/// Codes have nine or ten characters.
const MAX_USER_CODE_LEN: usize = 32;

enum Poll {
    Approved { code: String, verifier: String },
    Pending,
    SlowDown,
    Fault(Failure),
}

pub(crate) async fn sign_in(issuer: &Issuer, attempt: &Attempt) -> Result<Grant, Error> {
    let start = json!({ "client_id": CLIENT_ID });
    let reply = issuer.post_json("api/accounts/deviceauth/usercode", &start).await?;
    let user_code = reply.text("user_code").or(reply.text("usercode")).filter(|it| is_code(it));
    let (id, user_code) = match (reply.text("device_auth_id"), user_code) {
        (Some(id), Some(user_code)) if reply.status.is_success() => (id, user_code),
        _ if reply.status == StatusCode::NOT_FOUND => return Err(Error::DeviceDisabled),
        _ => return Err(reply.fault().into()),
    };
    let url = issuer.url("codex/device").into();
    attempt.tell(Event::Device { url, code: user_code.to_owned() });

    let body = json!({ "device_auth_id": id, "user_code": user_code });
    let mut interval = reply.seconds("interval").map_or(INTERVAL_STEP, Duration::from_secs);
    let mut faults = 0;
    loop {
        let poll = match issuer.post_json("api/accounts/deviceauth/token", &body).await {
            Ok(reply) => read_poll(&reply)?,
            Err(failure) => Poll::Fault(failure),
        };
        faults = if matches!(poll, Poll::Fault(_)) { faults + 1 } else { 0 };
        match poll {
            Poll::Approved { code, verifier } => {
                let redirect_uri = issuer.url("deviceauth/callback");
                return issuer.exchange(&code, redirect_uri.as_str(), &verifier).await;
            }
            Poll::Pending => {}
            Poll::SlowDown => interval = interval.saturating_add(INTERVAL_STEP),
            Poll::Fault(failure) if failure.is_transient() && faults < MAX_FAULTS_IN_A_ROW => {
                attempt.tell(Event::Notice { notice: Notice::IssuerUnsteady });
            }
            Poll::Fault(failure) => return Err(failure.into()),
        }
        tokio::time::sleep(interval.clamp(MIN_INTERVAL, MAX_INTERVAL)).await;
    }
}

fn read_poll(reply: &Reply) -> Result<Poll, Error> {
    if let (Some(code), Some(verifier)) =
        (reply.text("authorization_code"), reply.text("code_verifier"))
    {
        return Ok(Poll::Approved { code: code.to_owned(), verifier: verifier.to_owned() });
    }
    Ok(match (reply.error_code(), reply.status.as_u16()) {
        (Some("deviceauth_authorization_pending"), _) => Poll::Pending,
        (Some("slow_down"), _) | (_, 429) => Poll::SlowDown,
        (Some("access_denied"), _) => return Err(Error::Denied),
        (Some("expired_token"), _) => return Err(Error::Expired),
        _ if reply.is_from_the_edge() => Poll::Fault(reply.fault()),
        (_, 403 | 404) => Poll::Pending,
        (_, 400 | 401 | 410) => return Err(Error::CodeRefused),
        _ => Poll::Fault(reply.fault()),
    })
}

/// The code is the only text of the issuer's that reaches the user.
fn is_code(text: &str) -> bool {
    (1..=MAX_USER_CODE_LEN).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}
