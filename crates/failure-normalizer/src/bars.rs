//! Terms that rule out trying another model. Unlike a cause, they count wherever they stand.

use crate::envelope::Envelope;
use crate::words::{Quotes, Words, mentions};

/// Whole phrases: a full context speaks of tokens, and a retired model's notice of the account.
const TERMS: &str = "authentication|unauthenticated|unauthorized|api key|apikey|invalid token|\
    expired token|token expired|token has expired|permission*|account suspended|suspended account|\
    account is suspended|account has been suspended|account deactivated|policy|policies|\
    invalid image|malformed|invalid compaction|quota|billing";

pub(crate) fn fallback(envelope: &Envelope) -> bool {
    let text = Words::of(&envelope.text.replace(['_', '-'], " "), Quotes::KeepSentences);
    let mut texts = envelope.codes.iter().map(|code| Words::of_code(code)).chain([text]);
    texts.any(|words| words.sentences().any(|sentence| mentions(sentence, TERMS)))
}
