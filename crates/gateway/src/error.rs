//! Failures in OpenAI's shape.

use std::fmt::Display;
use std::time::{Duration, SystemTime};

use holdfast::{Cause, Code, Failure, Locale};
use hyper::StatusCode;
use serde::Serialize;
use serde_json::json;

use crate::body::{Response, json_response};

/// Serializes as the object under `error`.
#[derive(Debug, Serialize)]
pub(crate) struct ApiError(Box<Facts>);

#[derive(Debug, Default, Serialize)]
struct Facts {
    message: String,
    r#type: &'static str,
    param: Option<String>,
    code: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    holdfast_code: Option<Code>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resets_at: Option<u64>,
    #[serde(skip)]
    status: StatusCode,
    #[serde(skip)]
    retry_after: Option<Duration>,
    #[serde(skip)]
    request_id: Option<String>,
    #[serde(skip)]
    should_retry: bool,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        let r#type = match status.as_u16() {
            401 => "authentication_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        Self(Box::new(Facts { message: message.into(), r#type, code, status, ..Facts::default() }))
    }

    /// A 400 that blames one field.
    pub(crate) fn field(param: impl Display, code: &'static str, problem: impl Display) -> Self {
        let mut error = Self::new(StatusCode::BAD_REQUEST, code, format!("`{param}`: {problem}."));
        error.0.param = Some(param.to_string());
        error
    }

    pub(crate) fn invalid(param: impl Display, problem: impl Display) -> Self {
        Self::field(param, "invalid_value", problem)
    }

    /// A field's JSON is parsed apart from the body, so serde's line and column would mislead.
    pub(crate) fn unreadable(param: impl Display, error: &serde_json::Error) -> Self {
        let problem = error.to_string();
        match problem.rsplit_once(" at line ").map_or(&*problem, |(what, _)| what) {
            // JavaScript writes this for a string that was cut inside an emoji.
            what if what.ends_with("hex escape") => Self::invalid(
                param,
                "a string holds half of a surrogate pair; cut text between characters",
            ),
            what => Self::invalid(param, what),
        }
    }

    /// The one failure that a client should repeat: the backend has not seen the request.
    pub(crate) fn busy(limit: usize) -> Self {
        let message = format!("The gateway already has {limit} requests in progress.");
        let mut error = Self::new(StatusCode::SERVICE_UNAVAILABLE, "gateway_busy", message);
        (error.0.should_retry, error.0.retry_after) = (true, Some(Duration::from_secs(1)));
        error
    }

    pub(crate) fn of(failure: &Failure, locale: Locale) -> Self {
        let (status, code) = match (failure.code(), failure.cause()) {
            (Code::Quota, _) => (429, "insufficient_quota"),
            (Code::RateLimit | Code::QuotaOrRateLimit, _) => (429, "rate_limit_exceeded"),
            (_, Cause::Overloaded) => (503, "server_is_overloaded"),
            (Code::Timeout, _) => (504, "timeout"),
            (Code::Transport, _) => (502, "connection_failed"),
            (Code::EmptyResponse, _) => (502, "empty_response"),
            (Code::PartialResponse, _) => (502, "partial_response"),
            (Code::Server | Code::Unknown, _) => (502, "server_error"),
            (_, Cause::AccessDenied) => (403, "access_denied"),
            (Code::Auth, _) => (401, "not_signed_in"),
            (Code::ContextWindowExceeded, _) => (400, "context_length_exceeded"),
            (_, Cause::ContentFilter) => (400, "content_filter"),
            (Code::Policy, _) => (400, "invalid_prompt"),
            (Code::ModelUnavailable, _) => (404, "model_not_found"),
            (_, Cause::PayloadTooLarge) => (413, "request_too_large"),
            (Code::InvalidRequest, _) => (400, "invalid_request"),
        };
        let mut message = failure.message(locale);
        if status == 401 {
            message += locale.pick(
                ". Run `holdfast login` where the gateway runs.",
                "。请在网关所在的机器上运行 `holdfast login`。",
            );
        }
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        let Self(mut facts) = Self::new(status, code, message);
        match failure.cause() {
            // The Codex CLI shows the reset time for this type only.
            Cause::UsageLimit => facts.r#type = "usage_limit_reached",
            Cause::NoAllowance => facts.r#type = code,
            _ => {}
        }
        let until_reset = || failure.resets_at()?.duration_since(SystemTime::now()).ok();
        facts.retry_after = until_reset().or(failure.retry_after());
        facts.resets_at = failure.resets_at().map(crate::unix_seconds);
        facts.holdfast_code = Some(failure.code());
        facts.param = failure.param().map(str::to_owned);
        facts.request_id = failure.request_id().map(str::to_owned);
        Self(facts)
    }

    pub(crate) fn code(&self) -> &'static str {
        self.0.code
    }

    pub(crate) fn into_response(self) -> Response {
        let mut response = json_response(&json!({"error": self}));
        let Facts { status, retry_after, request_id, should_retry, .. } = *self.0;
        *response.status_mut() = status;
        let seconds = retry_after.map(|wait| wait.as_millis().div_ceil(1000).to_string());
        let headers = [
            ("x-should-retry", Some(should_retry.to_string())),
            ("retry-after", seconds),
            ("x-request-id", request_id),
        ];
        for (name, value) in headers {
            if let Some(value) = value.and_then(|value| value.parse().ok()) {
                response.headers_mut().insert(name, value);
            }
        }
        response
    }
}
