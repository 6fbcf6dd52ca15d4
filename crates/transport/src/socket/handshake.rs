//! Opens a socket through the HTTP client, so that it takes the same proxy and trust roots.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use holdfast_protocol::MAX_EVENT_BYTES;
use holdfast_types::{AccessToken, Cause, Code, Failure, Headers};
use reqwest::StatusCode;
use reqwest::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_EXTENSIONS, SEC_WEBSOCKET_KEY,
    SEC_WEBSOCKET_VERSION, UPGRADE,
};
use sha1::{Digest, Sha1};
use yawc::{CompressionLevel, Options, Role, WebSocket};

use super::Connection;
use crate::wire::{RESPONSES_PATH, Shared};
use crate::{http, identity};

/// From RFC 6455, section 1.3.
const ACCEPT_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

pub(crate) async fn connect(
    shared: &Shared,
    token: &AccessToken,
    conversation_id: Option<String>,
    further: &Headers,
    patience: Duration,
) -> Result<Connection, Failure> {
    let route = &shared.route;
    let refused = || Failure::new(Cause::SocketRefused);
    let mut nonce = [0; 16];
    getrandom::fill(&mut nonce).map_err(|_| refused())?;
    let key = STANDARD.encode(nonce);

    let mut options = Options::default().with_limits(MAX_EVENT_BYTES, MAX_EVENT_BYTES);
    let mut request = (route.upgrade_client()?.get(route.endpoint().join(RESPONSES_PATH)))
        .headers(identity::headers(token, conversation_id.as_deref(), further)?)
        .header("openai-beta", "responses_websockets=2026-02-06")
        .header(CONNECTION, "upgrade")
        .header(UPGRADE, "websocket")
        .header(SEC_WEBSOCKET_VERSION, "13")
        .header(SEC_WEBSOCKET_KEY, &key);
    if shared.settings.compression {
        options = options.with_compression_level(CompressionLevel::fast());
        request =
            request.header(SEC_WEBSOCKET_EXTENSIONS, "permessage-deflate; client_max_window_bits");
    }

    let response = (http::send(route, request, patience).await).map_err(|failure| {
        if failure.is_transient() { refused().with_underlying(failure) } else { failure }
    })?;
    match response.status() {
        StatusCode::SWITCHING_PROTOCOLS => {}
        // Something on the way dropped the upgrade, and its body may never end.
        status if status.is_success() => return Err(refused().with_status(Some(status.as_u16()))),
        _ => return Err(judge_refusal(http::refusal(route, response, token).await)),
    }

    let headers = response.headers().clone();
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let proof = STANDARD.encode(Sha1::digest(key + ACCEPT_SUFFIX));
    if text(SEC_WEBSOCKET_ACCEPT.as_str()) != Some(&proof) {
        return Err(refused());
    }
    if let Some(limit) = text("x-codex-websocket-max-message-bytes").and_then(|it| it.parse().ok())
    {
        shared.health.limit_messages(limit);
    }
    let stream = response.upgrade().await.map_err(|_| refused())?;
    let extensions = text(SEC_WEBSOCKET_EXTENSIONS.as_str());
    let socket = WebSocket::from_stream_with_extensions(stream, Role::Client, extensions, options)
        .map_err(|_| refused())?;
    Ok(Connection::new(socket, headers, token, conversation_id))
}

/// What is said of the account or the model would be said over SSE too. The rest is about sockets.
fn judge_refusal(failure: Failure) -> Failure {
    let is_final = matches!(
        failure.code(),
        Code::Quota | Code::RateLimit | Code::ModelUnavailable | Code::Policy
    );
    if is_final || failure.cause() == Cause::TokenRejected {
        return failure;
    }
    let refused = Failure::new(Cause::SocketRefused).with_status(failure.status());
    let refused = refused.with_retry_after(failure.retry_after());
    match (failure.cause(), failure.status()) {
        (Cause::BadRequest | Cause::Unknown, Some(status)) => {
            refused.with_reason(format!("HTTP {status}"))
        }
        _ => refused.with_underlying(failure),
    }
}
