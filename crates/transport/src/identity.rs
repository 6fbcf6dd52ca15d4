//! The headers that say who is asking.

use std::env::consts::{ARCH, OS};

use holdfast_types::{AccessToken, Failure, Headers};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, USER_AGENT};

/// These frame a request or choose its protocol. A final `-` stands for any ending.
const RESERVED: &str = "accept accept-encoding connection content- expect host keep-alive \
    openai-beta sec-websocket- te transfer-encoding upgrade";

pub(crate) fn headers(
    token: &AccessToken,
    conversation_id: Option<&str>,
    further: &Headers,
) -> Result<HeaderMap, Failure> {
    let value = |text: &str| {
        HeaderValue::from_str(text).map_err(|_| {
            Failure::invalid_input("the access token has a line break or a control character")
        })
    };
    let mut headers = checked(further)?;
    let mut bearer = value(&format!("Bearer {}", token.expose()))?;
    bearer.set_sensitive(true);
    headers.insert(AUTHORIZATION, bearer);
    let agent = format!("holdfast/{} ({OS}; {ARCH})", env!("CARGO_PKG_VERSION"));
    headers.insert(USER_AGENT, value(&agent)?);
    for (name, text) in [
        ("originator", Some("holdfast")),
        ("chatgpt-account-id", token.account_id()),
        ("session-id", conversation_id),
        ("x-client-request-id", conversation_id),
        // A socket's headers are fixed, and any conversation may come to be compacted on it.
        ("x-codex-beta-features", conversation_id.and(Some("remote_compaction_v2"))),
    ] {
        if let Some(text) = text {
            headers.insert(name, value(text)?);
        }
    }
    Ok(headers)
}

fn checked(further: &Headers) -> Result<HeaderMap, Failure> {
    /// Servers refuse a request with more than about a hundred.
    const MAX_HEADERS: usize = 64;

    if further.iter().nth(MAX_HEADERS).is_some() {
        return Err(Failure::invalid_input(format!("it has over {MAX_HEADERS} further headers")));
    }
    let mut headers = HeaderMap::new();
    for (name, value) in further.iter() {
        // A bad name stays out of the error, since it may be a whole `name: secret` line.
        let name: HeaderName = name.parse().map_err(|_| {
            Failure::invalid_input("a header's name is empty, or has a space or a `:` in it")
        })?;
        let mut value = HeaderValue::from_str(value.trim()).map_err(|_| {
            Failure::invalid_input(format!("the header `{name}` has a control character"))
        })?;
        value.set_sensitive(true);
        let is_this = |it: &str| name == it || it.ends_with('-') && name.as_str().starts_with(it);
        if !RESERVED.split(' ').any(is_this) {
            headers.append(name, value);
        }
    }
    Ok(headers)
}
