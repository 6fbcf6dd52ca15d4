//! Sends a request, and reads a reply that is not a stream.

use std::time::Duration;

use holdfast_failure_normalizer::Evidence;
use holdfast_types::{AccessToken, Cause, Failure};
use reqwest::{RequestBuilder, Response};
use tokio::time::timeout;

use crate::Route;

/// More than the normalizer reads of an error's body.
const MAX_REFUSAL_BYTES: usize = 256 << 10;
/// The status is evidence enough if the body never comes.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(5);

/// The reply to a request that is not streamed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Document {
    /// Its body.
    pub body: Vec<u8>,
    /// Its `etag` header.
    pub etag: Option<String>,
}

/// Sends a request and waits for its headers, whatever their status.
pub(crate) async fn send(
    route: &Route,
    request: RequestBuilder,
    patience: Duration,
) -> Result<Response, Failure> {
    match timeout(patience, request.send()).await {
        Ok(response) => response.map_err(|error| route.unanswered(error)),
        Err(_) => Err(route.name_in(Cause::ReplyTimeout.into())),
    }
}

/// Reads a body into `body` until it ends or passes `limit`, and says whether it ended.
pub(crate) async fn read(response: &mut Response, body: &mut Vec<u8>, limit: usize) -> bool {
    while body.len() <= limit {
        match response.chunk().await {
            Ok(Some(bytes)) => body.extend_from_slice(&bytes),
            end => return end.is_ok(),
        }
    }
    false
}

/// Classifies a reply that is no success.
pub(crate) async fn refusal(route: &Route, mut response: Response, token: &AccessToken) -> Failure {
    let mut body = Vec::new();
    let _ = timeout(REFUSAL_TIMEOUT, read(&mut response, &mut body, MAX_REFUSAL_BYTES)).await;
    let status = response.status().as_u16();
    route
        .name_in(Evidence::http(status, response.headers(), without_token(&body, token)).classify())
}

/// A server may quote the token back, and the normalizer knows only what tokens look like.
pub(crate) fn without_token(evidence: &[u8], token: &AccessToken) -> String {
    /// Anything shorter is a placeholder, and would match ordinary words.
    const MIN_SECRET_BYTES: usize = 12;
    let text = String::from_utf8_lossy(evidence);
    match token.expose() {
        secret if secret.len() >= MIN_SECRET_BYTES => text.replace(secret, "[redacted]"),
        _ => text.into_owned(),
    }
}
