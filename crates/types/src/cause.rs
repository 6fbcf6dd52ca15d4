//! Why a turn failed: a stable code for scripts, and a finer cause for repairs.

use crate::word::words;

words! {
    /// The class of a failure. Codes are the same in every locale and release.
    Code {
        /// The account's allowance is spent.
        Quota = "QUOTA",
        /// Requests are coming too fast.
        RateLimit = "RATE_LIMIT",
        /// A host's text that stands for either of the two above.
        QuotaOrRateLimit = "QUOTA_OR_RATE_LIMIT",
        /// The backend is overloaded or broke.
        Server = "SERVER",
        /// A stage of the request took too long.
        Timeout = "TIMEOUT",
        /// The connection failed, or carried something unreadable.
        Transport = "TRANSPORT",
        /// The reply completed with nothing in it.
        EmptyResponse = "EMPTY_RESPONSE",
        /// The reply broke off after output that cannot be kept or replayed.
        PartialResponse = "PARTIAL_RESPONSE",
        /// There is no usable sign-in.
        Auth = "AUTH",
        /// The history no longer fits the model.
        ContextWindowExceeded = "CONTEXT_WINDOW_EXCEEDED",
        /// A usage policy refused the request or its reply.
        Policy = "POLICY",
        /// The account cannot use the model.
        ModelUnavailable = "MODEL_UNAVAILABLE",
        /// The request is at fault.
        InvalidRequest = "INVALID_REQUEST",
        /// None of the above.
        Unknown = "UNKNOWN",
    }
}

/// What exactly went wrong. Each cause belongs to one [`Code`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// A usage window is spent and will reset.
    UsageLimit,
    /// The plan has no allowance, or its credits or budget are spent.
    NoAllowance,
    /// An ordinary rate limit.
    Throttled,
    /// A host's sentence that it writes for every 429.
    AmbiguousLimit,
    /// The backend is short of capacity.
    Overloaded,
    /// Any other fault of the backend.
    ServerFault,
    /// No connection was made in time.
    ConnectTimeout,
    /// The request went out, and no reply began in time.
    ReplyTimeout,
    /// The reply began, then went silent.
    IdleTimeout,
    /// The request did not reach the server.
    Unreachable,
    /// The stream ended before its terminal event.
    Cut,
    /// An event that should parse did not.
    MalformedEvent,
    /// An event or a reply passed its size limit.
    ReplyTooLarge,
    /// A page from the network edge answered in place of the server.
    EdgeBlocked,
    /// The server's certificate is not trusted.
    UntrustedCertificate,
    /// The proxy wants a user name and password, or refused those given.
    ProxyRefused,
    /// The WebSocket upgrade was refused or never answered.
    SocketRefused,
    /// The socket reached its age limit, or died while idle.
    SocketExpired,
    /// The request is too large for one WebSocket message.
    FrameTooLarge,
    /// The reply completed with no item.
    Empty,
    /// A compaction completed without exactly one usable checkpoint or summary.
    NoCheckpoint,
    /// The reply broke off; [`Failure::underlying`](crate::Failure::underlying) says why.
    Partial,
    /// No grant is stored.
    SignedOut,
    /// The backend refused the access token. A fresh one may work.
    TokenRejected,
    /// The issuer refused the grant. Only a new sign-in helps.
    GrantRejected,
    /// The account or workspace is barred.
    AccessDenied,
    /// The stored grant cannot be read or written.
    CredentialStore,
    /// The input is larger than the model's context window.
    ContextOverflow,
    /// Compacting cannot bring the history under its limit.
    NoProgress,
    /// The backend called the prompt invalid, naming no particular policy.
    InvalidPrompt,
    /// A named policy, or the region, forbids the request.
    PolicyViolation,
    /// A content filter stopped the reply.
    ContentFilter,
    /// The model is unknown, retired, or outside the plan.
    ModelUnavailable,
    /// The request is invalid in some other way.
    BadRequest,
    /// The backend refuses the field named by [`Failure::param`](crate::Failure::param).
    UnsupportedParameter,
    /// The backend no longer knows the response that the request continues.
    StaleContinuation,
    /// Encrypted content in the history cannot be read by this account.
    UnreadableContent,
    /// The backend cannot read an image.
    InvalidImage,
    /// The body has too many bytes, whatever its tokens.
    PayloadTooLarge,
    /// A setting or an input was refused before any request.
    InvalidInput,
    /// The history kept changing while it was being compacted.
    HistoryChanged,
    /// A checkpoint cannot be used here, and the history behind it is gone.
    HistoryLost,
    /// A session's log cannot be read or written.
    SessionLog,
    /// The evidence fits no class.
    Unknown,
}

impl Cause {
    /// The class that this cause belongs to.
    pub const fn code(self) -> Code {
        use Cause::*;
        match self {
            UsageLimit | NoAllowance => Code::Quota,
            Throttled => Code::RateLimit,
            AmbiguousLimit => Code::QuotaOrRateLimit,
            Overloaded | ServerFault => Code::Server,
            ConnectTimeout | ReplyTimeout | IdleTimeout => Code::Timeout,
            Unreachable | Cut | MalformedEvent | ReplyTooLarge | EdgeBlocked
            | UntrustedCertificate | ProxyRefused | SocketRefused | SocketExpired
            | FrameTooLarge => Code::Transport,
            Empty | NoCheckpoint => Code::EmptyResponse,
            Partial => Code::PartialResponse,
            SignedOut | TokenRejected | GrantRejected | AccessDenied | CredentialStore => {
                Code::Auth
            }
            ContextOverflow | NoProgress => Code::ContextWindowExceeded,
            InvalidPrompt | PolicyViolation | ContentFilter => Code::Policy,
            ModelUnavailable => Code::ModelUnavailable,
            BadRequest | UnsupportedParameter | StaleContinuation | UnreadableContent
            | InvalidImage | PayloadTooLarge | InvalidInput => Code::InvalidRequest,
            HistoryChanged | HistoryLost | SessionLog => Code::InvalidRequest,
            Unknown => Code::Unknown,
        }
    }

    /// Whether the same request may succeed if it is simply sent again.
    pub const fn is_transient(self) -> bool {
        match self {
            Self::EdgeBlocked
            | Self::UntrustedCertificate
            | Self::ProxyRefused
            | Self::ReplyTooLarge => false,
            _ => matches!(
                self.code(),
                Code::RateLimit | Code::Server | Code::Timeout | Code::Transport
            ),
        }
    }
}
