//! What words mean. A rule pairs a subject with what befell it, so it holds for new phrasings,
//! and codes are read as sentences, so it holds for new codes.

use holdfast_types::Cause::{self, *};

use crate::words::{Words, mentions};

/// Matches a sentence that mentions something from every one of `all`, and nothing in `unless`.
struct Rule {
    cause: Cause,
    all: &'static [&'static str],
    unless: &'static str,
}

const fn rule(cause: Cause, all: &'static [&'static str], unless: &'static str) -> Rule {
    Rule { cause, all, unless }
}

const SPENT: &str = "reached|exceed*|hit|exhaust*|used up|used all|spent|depleted|out of|insufficient|too low|no more|no remaining|over your";
const NOT_SPENT: &str = "not|nearly|almost|approaching|disk|storage|token budget";
const TOO_BIG: &str = "exceed*|too long|too large|too big|too many|overflow*|out of room|is full|not fit|longer than|larger than|maximum|limit";
const REFUSED: &str = "expired|invalid*|revoked|missing|incorrect|rejected|not valid|no longer valid|could not|cannot|failed|malformed|required";
const BROKEN: &str = "invalid|unsupported|not supported|corrupt*|not represent|could not|cannot|unable|failed|not a valid|parse error";

/// In order: the first rule that matches any sentence wins.
#[rustfmt::skip]
const RULES: &[Rule] = &[
    // pi-ai words every 429 this way.
    rule(AmbiguousLimit, &["hit your chatgpt usage limit"], ""),
    rule(AmbiguousLimit, &["quota or rate limit|rate limit or quota|usage limit or rate limit|rate limit or usage limit"], ""),
    rule(Throttled, &["limit*|quota|exceed*", "per min*|per sec*|tpm|rpm|concurren*"], ""),
    rule(SocketExpired, &["websocket", "connection limit"], ""),
    rule(FrameTooLarge, &["websocket|close*", "1009|message too big"], ""),
    rule(UsageLimit, &["usage limit*|usage cap|quota|allowance|weekly limit|monthly limit|daily limit|hour limit|5-hour limit|plan limit|plans limit|message cap", SPENT], NOT_SPENT),
    rule(NoAllowance, &["credit*|balance|funds|spend limit|spending limit|spend cap|hard limit|billing limit", SPENT], NOT_SPENT),
    rule(NoAllowance, &["usage not included|billing not active"], ""),
    rule(NoAllowance, &["to use codex", "upgrade"], ""),
    rule(UntrustedCertificate, &["certificate*|cert", "invalid|unknown*|untrusted|not trusted|self signed|expired|unable to|verify|verification|not valid"], ""),
    rule(ProxyRefused, &["proxy authorization required|proxy authentication required"], ""),
    rule(ProxyRefused, &["socks*", "credentials not accepted|authentication"], ""),
    rule(StaleContinuation, &["previous response*|previous_response_id", "not found|expired|unknown|no longer"], ""),
    rule(UnreadableContent, &["encrypted content|encrypted_content|encrypted reasoning", "invalid|could not|cannot|unable|failed"], ""),
    // Reasoning whose call was cut off at the output limit. It is mended in the same way.
    rule(UnreadableContent, &["without its required following item"], ""),
    rule(UnsupportedParameter, &["unsupported parameter*|unknown parameter*|unrecognized parameter*"], ""),
    rule(BadRequest, &["invalid schema|invalid type|unsupported value|string too long|array too long|above max*|below min*|missing required param*"], ""),
    rule(ContextOverflow, &["context window|context length|context size|context limit|context token*|context too|models context|maximum context", TOO_BIG], ""),
    rule(ContextOverflow, &["prompt|input|conversation|messages", "too long|too many tokens|token limit|maximum number of tokens|token count exceeds"], ""),
    rule(PayloadTooLarge, &["payload|entity|request|body", "too large|too big"], "tokens"),
    rule(InvalidPrompt, &["invalid prompt"], "cyber*|bio*|misalignment"),
    rule(ContentFilter, &["content filter*"], ""),
    rule(PolicyViolation, &["usage polic*|content polic*|safety polic*|cyber polic*|bio polic*|misalignment|policy violation*|safety system|safety reasons|moderation|flagged"], "1008|websocket"),
    rule(PolicyViolation, &["violat*", "polic*|terms|guidelines"], "1008|websocket"),
    rule(PolicyViolation, &["country|region|territory", "not supported|unsupported|not available|restricted|blocked"], ""),
    rule(InvalidImage, &["image*", BROKEN], "model*"),
    rule(Overloaded, &["overload*|at capacity|over capacity|high demand|heavy load|too busy|server busy|server is busy|servers are busy|service unavailable|temporarily unavailable|flex unavailable"], ""),
    rule(ModelUnavailable, &["model*", "not found|not exist|doesnt exist|not supported|unsupported|not available|unavailable|no access|not have access|deprecated|retired|unknown model|invalid model|newer version|not enabled|not included|no longer"], "parameter*|with this model|with the model|by this model|for this model|on this model|tool*|image*"),
    rule(GrantRejected, &["refresh token*|refresh_token|grant", "expired|invalid*|revoked|reused|already*"], ""),
    rule(AccessDenied, &["account|workspace|organization|user", "deactivated|suspended|disabled|banned|terminated|not a member|invalid workspace"], ""),
    rule(TokenRejected, &["access token|auth token|bearer|api key|credential*|authentication|authorization|jwt", REFUSED], "proxy"),
    rule(TokenRejected, &["token expired|token has expired|token is expired|token invalidated|token revoked|invalid token|expired token|unauthorized|unauthenticated|not authenticated|authentication error|sign in again|signing in again|log in again|not logged in|not signed in"], ""),
    rule(Throttled, &["rate limit*|ratelimit*|too many requests|throttl*|slow down|too quickly"], ""),
    rule(AccessDenied, &["permission denied|permission error|insufficient permission*|missing scope*|access denied|not have permission"], "os error"),
    rule(IdleTimeout, &["idle timeout|stalled|body timeout"], ""),
    rule(ConnectTimeout, &["connect|connecting", "timeout|timed out"], ""),
    rule(BadRequest, &["invalid value|no tool output|no tool call|not allowed|must be|are required|is required"], "proxy"),
    rule(ReplyTimeout, &["timeout*|timed out|time out|timedout|etimedout|deadline exceeded|deadline has elapsed"], ""),
    rule(ServerFault, &["server error|internal error|server had an error|bad gateway|error occurred while processing|went wrong on our"], "websocket"),
    rule(Empty, &["empty response|empty reply"], "from server"),
];

#[rustfmt::skip]
const CONNECTION_RULES: &[Rule] = &[
    rule(EdgeBlocked, &["cloudflare|captcha", "block*|challenge"], ""),
    rule(Unreachable, &["error sending request|fetch failed|connection refused|econnrefused|enotfound|eai_again|ehostunreach|enetunreach|unreachable|dns|getaddrinfo|could not resolve|failed to connect|unable to connect|connection error|network error|handshake|tunnel"], ""),
    rule(Cut, &["stream|connection|socket|websocket|peer|other side|body", "clos*|reset|disconnect*|lost|drop*|ended|abort*|interrupt*|broken|hang up|error|fail*"], ""),
    rule(Cut, &["terminated|econnreset|epipe|broken pipe|eof|premature*|stream_closed|und_err_socket|transport|incomplete message|empty reply from server"], ""),
];

fn first_match(rules: &[Rule], words: &Words) -> Option<Cause> {
    let matches = |rule: &Rule, sentence: &str| {
        rule.all.iter().all(|phrases| mentions(sentence, phrases))
            && !mentions(sentence, rule.unless)
    };
    let found = rules.iter().find(|rule| words.sentences().any(|it| matches(rule, it)));
    found.map(|rule| rule.cause)
}

/// Codes that say no more than "a client error".
pub(crate) fn is_generic(code: &str) -> bool {
    matches!(code, "invalid_request_error" | "invalid_request" | "invalid_value" | "bad_request")
}

pub(crate) fn of_code(code: &str) -> Option<Cause> {
    if is_generic(code) {
        return None;
    }
    let words = Words::of_code(code);
    first_match(RULES, &words).or_else(|| match words.iter().collect::<Vec<_>>()[..] {
        ["invalid" | "unsupported" | "missing" | "malformed", ..] => Some(BadRequest),
        [_, .., "policy"] => Some(PolicyViolation),
        _ => None,
    })
}

pub(crate) fn of_text(words: &Words) -> Option<Cause> {
    // Only codes known to be the backend's count in prose, where a tool's name looks the same.
    const CODES: &[&str] = &[
        "usage_limit_reached",
        "usage_not_included",
        "insufficient_quota",
        "accountquotaexceeded",
        "rate_limit_exceeded",
        "context_length_exceeded",
        "server_is_overloaded",
        "server_error",
        "model_not_found",
        "invalid_prompt",
        "cyber_policy",
        "content_policy_violation",
        "invalid_api_key",
        "invalid_grant",
        "token_expired",
        "token_invalidated",
        "refresh_token_reused",
        "deactivated_workspace",
        "invalid_encrypted_content",
        "previous_response_not_found",
        "websocket_connection_limit_reached",
    ];
    match words.iter().find(|word| CODES.contains(word)) {
        Some("accountquotaexceeded") => Some(UsageLimit),
        Some(code) => of_code(code),
        None => first_match(RULES, words),
    }
}

pub(crate) fn of_connection(words: &Words) -> Option<Cause> {
    first_match(CONNECTION_RULES, words)
}
