use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Serialize;

use crate::{Cause, Code, Locale, messages};

/// A classified failure: safe to show, cheap to clone.
///
/// Branch on [`code`](Self::code) or [`cause`](Self::cause), never on the message.
#[derive(Clone, PartialEq)]
pub struct Failure(Arc<Facts>);

#[derive(Clone, PartialEq)]
struct Facts {
    cause: Cause,
    reason: Option<String>,
    param: Option<String>,
    route: Option<String>,
    status: Option<u16>,
    request_id: Option<String>,
    resets_at: Option<SystemTime>,
    retry_after: Option<Duration>,
    underlying: Option<Failure>,
    after_output: bool,
    bars_fallback: bool,
}

impl Failure {
    /// A failure of which only the cause is known.
    pub fn new(cause: Cause) -> Self {
        Self(Arc::new(Facts {
            cause,
            reason: None,
            param: None,
            route: None,
            status: None,
            request_id: None,
            resets_at: None,
            retry_after: None,
            underlying: None,
            after_output: false,
            bars_fallback: false,
        }))
    }

    /// A setting or an input that is refused before any request.
    pub fn invalid_input(reason: impl Into<String>) -> Self {
        Self::new(Cause::InvalidInput).with_reason(reason)
    }

    fn with(mut self, change: impl FnOnce(&mut Facts)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// Adds a reason to the message. Provider text must be cleaned first; the normalizer does so.
    #[must_use]
    pub fn with_reason(self, reason: impl Into<String>) -> Self {
        self.with(|facts| facts.reason = Some(reason.into()))
    }

    /// Names the request field at fault.
    #[must_use]
    pub fn with_param(self, param: Option<String>) -> Self {
        self.with(|facts| facts.param = param)
    }

    /// Says how the request left this machine, such as `direct` or `proxy http://host:3128`.
    #[must_use]
    pub fn with_route(self, route: impl Into<String>) -> Self {
        self.with(|facts| facts.route = Some(route.into()))
    }

    /// Sets the HTTP status.
    #[must_use]
    pub fn with_status(self, status: Option<u16>) -> Self {
        self.with(|facts| facts.status = status)
    }

    /// Sets the backend's id for the request.
    #[must_use]
    pub fn with_request_id(self, request_id: Option<String>) -> Self {
        self.with(|facts| facts.request_id = request_id)
    }

    /// Sets when a spent quota comes back.
    #[must_use]
    pub fn with_resets_at(self, resets_at: Option<SystemTime>) -> Self {
        self.with(|facts| facts.resets_at = resets_at)
    }

    /// Sets how long the server asked us to wait.
    #[must_use]
    pub fn with_retry_after(self, retry_after: Option<Duration>) -> Self {
        self.with(|facts| facts.retry_after = retry_after)
    }

    /// Keeps the failure that led to this one.
    #[must_use]
    pub fn with_underlying(self, underlying: Failure) -> Self {
        self.with(|facts| facts.underlying = Some(underlying))
    }

    /// Marks that output reached the caller first, so that nothing may resend the request.
    #[must_use]
    pub fn after_output(self) -> Self {
        self.with(|facts| facts.after_output = true)
    }

    /// Marks that the evidence names something that another model would not mend.
    #[must_use]
    pub fn barring_fallback(self) -> Self {
        self.with(|facts| facts.bars_fallback = true)
    }

    /// Whether the evidence speaks of sign-in, policy, billing or damaged input, whatever its cause.
    pub fn bars_fallback(&self) -> bool {
        self.0.bars_fallback
    }

    /// The stable class.
    pub fn code(&self) -> Code {
        self.0.cause.code()
    }

    /// The finer cause.
    pub fn cause(&self) -> Cause {
        self.0.cause
    }

    /// Whether the request may be sent again as it is.
    pub fn is_transient(&self) -> bool {
        self.0.cause.is_transient() && !self.0.after_output
    }

    /// The backend's reason, bounded and cleaned, or our own.
    pub fn reason(&self) -> Option<&str> {
        self.0.reason.as_deref()
    }

    /// The request field at fault.
    pub fn param(&self) -> Option<&str> {
        self.0.param.as_deref()
    }

    /// How the request left this machine, when the network is at fault.
    pub fn route(&self) -> Option<&str> {
        self.0.route.as_deref()
    }

    /// The HTTP status.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// The backend's id for the request.
    pub fn request_id(&self) -> Option<&str> {
        self.0.request_id.as_deref()
    }

    /// When a spent quota comes back.
    pub fn resets_at(&self) -> Option<SystemTime> {
        self.0.resets_at
    }

    /// How long the server asked us to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// The failure that led to this one.
    pub fn underlying(&self) -> Option<&Failure> {
        self.0.underlying.as_ref()
    }

    /// What happened, as one line in the reader's language.
    pub fn message(&self, locale: Locale) -> String {
        messages::describe(self, locale)
    }

    /// The `failure` object of the JSON outputs. `resets_at` is in Unix seconds.
    pub fn to_json(&self, locale: Locale) -> impl Serialize + use<> {
        FailureJson {
            code: self.code(),
            message: self.message(locale),
            retry: self.is_transient(),
            status: self.status(),
            request_id: self.0.request_id.clone(),
            resets_at: self
                .resets_at()
                .and_then(|at| Some(at.duration_since(UNIX_EPOCH).ok()?.as_secs())),
        }
    }
}

#[derive(Serialize)]
struct FailureJson {
    code: Code,
    message: String,
    retry: bool,
    status: Option<u16>,
    request_id: Option<String>,
    resets_at: Option<u64>,
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self::new(cause)
    }
}

/// Short, since this is what `unwrap` and a `main` that returns an error print.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:?}): {self}", self.code(), self.cause())?;
        self.request_id().map_or(Ok(()), |id| write!(f, " [request {id}]"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message(Locale::English))
    }
}

impl std::error::Error for Failure {}
