//! An answer from the issuer, and what it means.

use holdfast_credential_store::Issued;
use holdfast_failure_normalizer::Evidence;
use holdfast_types::{Cause, Code, Failure};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

/// Room for three tokens of the greatest length that is stored, twice over.
const MAX_BODY_LEN: usize = 128 * 1024;

/// It has no `Debug`, since it may hold tokens.
pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    /// Null if the body is not JSON.
    pub(crate) json: Value,
    headers: HeaderMap,
    body: Vec<u8>,
    route: Option<String>,
}

impl Reply {
    /// Reads no further than the limit, which leaves the start of a long page to be recognized.
    pub(crate) async fn read(
        mut response: reqwest::Response,
        route: Option<String>,
    ) -> reqwest::Result<Self> {
        let mut body = Vec::new();
        while body.len() < MAX_BODY_LEN
            && let Some(chunk) = response.chunk().await?
        {
            body.extend_from_slice(&chunk);
        }
        body.truncate(MAX_BODY_LEN);
        Ok(Self {
            status: response.status(),
            json: serde_json::from_slice(&body).unwrap_or_default(),
            headers: std::mem::take(response.headers_mut()),
            body,
            route,
        })
    }

    pub(crate) fn text(&self, field: &str) -> Option<&str> {
        self.json[field].as_str()
    }

    /// The issuer writes some numbers as strings.
    pub(crate) fn seconds(&self, field: &str) -> Option<u64> {
        self.json[field].as_u64().or_else(|| self.text(field)?.trim().parse().ok())
    }

    /// The protocol's own word for an error, such as `slow_down`.
    pub(crate) fn error_code(&self) -> Option<&str> {
        self.text("error").or_else(|| self.json["error"]["code"].as_str())
    }

    /// Takes each field by itself, so that one odd field cannot cost a rotated refresh token.
    pub(crate) fn issued(&self) -> Option<Issued> {
        let token = |field| self.text(field).unwrap_or_default();
        let issued = Issued::default()
            .access_token(token("access_token"))
            .refresh_token(token("refresh_token"))
            .id_token(token("id_token"));
        let issued = match self.seconds("expires_in") {
            Some(seconds) => issued.expires_in(seconds),
            None => issued,
        };
        (self.status.is_success() && !issued.is_empty()).then_some(issued)
    }

    /// Whether the issuer itself said that the token or code is no good. A gateway's page, a
    /// throttle or a server fault does not say so, whatever its words.
    pub(crate) fn is_rejection(&self) -> bool {
        match (self.status.as_u16(), self.classify().cause()) {
            (_, Cause::EdgeBlocked) => false,
            (401, _) | (400 | 403, Cause::GrantRejected) => true,
            _ => false,
        }
    }

    pub(crate) fn is_from_the_edge(&self) -> bool {
        self.classify().cause() == Cause::EdgeBlocked
    }

    /// This answer as a fault that is not the user's. The issuer's words stay out of it, since they
    /// may repeat a token.
    pub(crate) fn fault(&self) -> Failure {
        let seen = self.classify();
        let cause = match seen.code() {
            Code::RateLimit | Code::Server | Code::Timeout | Code::Transport => seen.cause(),
            _ if self.status == StatusCode::TOO_MANY_REQUESTS => Cause::Throttled,
            _ => Cause::ServerFault,
        };
        let failure = Failure::new(cause)
            .with_status(Some(self.status.as_u16()))
            .with_request_id(seen.request_id().map(str::to_owned))
            .with_retry_after(seen.retry_after());
        routed(failure, self.route.as_deref())
    }

    fn classify(&self) -> Failure {
        let seen = Evidence::http(self.status.as_u16(), &self.headers, &self.body).classify();
        // The issuer's API answers in JSON, so a page that asks for a sign-in is someone else's.
        let is_page = self.body.trim_ascii_start().starts_with(b"<");
        if is_page && seen.code() == Code::Auth { Cause::EdgeBlocked.into() } else { seen }
    }
}

/// A request that got no whole answer.
pub(crate) fn unanswered(error: reqwest::Error, route: Option<&str>) -> Failure {
    let cause = match (error.is_timeout(), error.is_connect()) {
        (true, true) => Cause::ConnectTimeout,
        (true, false) => Cause::ReplyTimeout,
        (false, _) => match Evidence::error(&error.without_url()).classify().cause() {
            cause @ (Cause::UntrustedCertificate | Cause::ProxyRefused) => cause,
            _ => Cause::Unreachable,
        },
    };
    routed(cause.into(), route)
}

fn routed(failure: Failure, route: Option<&str>) -> Failure {
    match (failure.code(), route) {
        (Code::Transport | Code::Timeout, Some(route)) => failure.with_route(route),
        _ => failure,
    }
}
