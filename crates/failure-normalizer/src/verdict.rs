//! Ranks the evidence: codes, then wording, then status, then the weakest hints.

use holdfast_types::{Cause, Code};

use crate::envelope::Envelope;
use crate::rules;
use crate::words::{Quotes, Words};

/// The cause, and the envelope that proves it. `envelopes` starts with the outermost.
pub(crate) fn reach(envelopes: &[Envelope]) -> (&Envelope, Cause) {
    let ranks = [by_code, by_wording, by_status, by_quoted_wording, by_hint];
    let proved = ranks.into_iter().find_map(|rank| {
        let proofs = envelopes.iter().filter_map(|envelope| Some((envelope, rank(envelope)?)));
        // A proxy wraps the real error in a vague or passing one, so a lasting cause goes first.
        proofs.min_by_key(|(_, cause)| cause.is_transient())
    });
    proved.unwrap_or((&envelopes[0], Cause::Unknown))
}

fn by_code(envelope: &Envelope) -> Option<Cause> {
    let cause = envelope.codes.iter().find_map(|code| rules::of_code(code))?;
    Some(match cause {
        // The backend sheds load with the word that it also throttles with.
        Cause::Throttled
            if envelope.status >= Some(500)
                && envelope.codes.iter().any(|it| it == "slow_down") =>
        {
            Cause::Overloaded
        }
        // The text may sharpen a broad cause, but not leave its class.
        Cause::BadRequest | Cause::InvalidPrompt => {
            by_wording(envelope).filter(|finer| finer.code() == cause.code()).unwrap_or(cause)
        }
        _ => cause,
    })
}

fn by_wording(envelope: &Envelope) -> Option<Cause> {
    let cause = rules::of_text(&Words::of(&envelope.text, Quotes::Skip))?;
    let blames_the_request = matches!(
        cause.code(),
        Code::InvalidRequest | Code::ContextWindowExceeded | Code::ModelUnavailable | Code::Policy
    );
    match (cause, envelope.status()) {
        _ if envelope.param.is_some() && !blames_the_request => None,
        // These words are too common to overrule a status that says more.
        (Cause::BadRequest, Some(401 | 408 | 413 | 429 | 500..)) => None,
        (Cause::ServerFault, Some(408 | 429 | 504)) | (Cause::AccessDenied, Some(401)) => None,
        (Cause::AccessDenied, _) if envelope.is_page => None,
        _ => Some(cause),
    }
}

fn by_status(envelope: &Envelope) -> Option<Cause> {
    if envelope.header("cf-mitigated") == Some("challenge") {
        return Some(Cause::EdgeBlocked);
    }
    Some(match envelope.status()? {
        200..300 | 403 if envelope.is_page => Cause::EdgeBlocked,
        300..400 | 511 => Cause::EdgeBlocked,
        407 => Cause::ProxyRefused,
        400..500 if envelope.param.as_deref() == Some("model") => Cause::ModelUnavailable,
        401 => Cause::TokenRejected,
        402 | 403 => Cause::AccessDenied,
        408 | 504 => Cause::ReplyTimeout,
        413 => Cause::PayloadTooLarge,
        429 => Cause::Throttled,
        451 => Cause::PolicyViolation,
        400..500 => Cause::BadRequest,
        503 | 529 => Cause::Overloaded,
        500.. => Cause::ServerFault,
        _ => return None,
    })
}

/// A host may put the backend's whole sentence in quotes.
fn by_quoted_wording(envelope: &Envelope) -> Option<Cause> {
    let words = Words::of(&envelope.text, Quotes::KeepSentences);
    rules::of_text(&words).filter(|_| envelope.codes.is_empty())
}

/// Hosts prefix every failure with talk of the connection, so it counts only when nothing else does.
fn by_hint(envelope: &Envelope) -> Option<Cause> {
    let blames_the_request =
        envelope.param.is_some() || envelope.codes.iter().any(|code| rules::is_generic(code));
    if blames_the_request {
        return Some(Cause::BadRequest);
    }
    let mut texts = envelope.codes.iter().chain([&envelope.text]);
    let broken =
        texts.find_map(|text| rules::of_connection(&Words::of(text, Quotes::KeepSentences)));
    broken.or(envelope.is_page.then_some(Cause::EdgeBlocked))
}
